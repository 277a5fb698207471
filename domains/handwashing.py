"""Prompt a person with dementia through washing their hands, as little as will do, or call their carer.

Someone who is aware of what comes next does it unprompted. Otherwise a prompt helps if it is specific enough for them,
but each one takes away some independence, and prompts that have not worked make the next less likely to. At the start
the person has just turned the tap on. The state is fully observed, or else a camera shows roughly where the hands are.
The probabilities are illustrative, and come from no clinical data.

Our own model, after the published descriptions by Boger, Hoey, Poupart, Boutilier, Fernie and Mihailidis, and in Khan,
Poupart and Black, "Minimal Sufficient Explanations for Factored Markov Decision Processes" (ICAPS 2009).
"""

from functools import partial

import factored_mse as fm

_PLAN: dict[str, dict[str, str]] = {  # At each step, the behaviours that make progress, and where they lead.
    "dirty": {"tap_on": "running", "soap": "soapy"},
    "running": {"soap": "lathered"},
    "soapy": {"tap_on": "lathered"},
    "lathered": {"rinse": "rinsed"},
    "rinsed": {"tap_off": "wet", "dry": "dried"},
    "wet": {"dry": "clean"},
    "dried": {"tap_off": "clean"},
    "clean": {},
    "helped": {},
}
_SLIPS = {("running", "tap_off"): "dirty", ("lathered", "tap_off"): "soapy", ("rinsed", "soap"): "lathered"}
_TASKS = {
    "tap_on": "to turn the tap on",
    "soap": "to use the soap",
    "rinse": "to rinse",
    "tap_off": "to turn the tap off",
    "dry": "to use the towel",
}
_LEVELS = {"hint": "a hint", "instruction": "an instruction", "video": "a video prompt"}
_UNPROMPTED = {"low": 0.02, "medium": 0.3, "high": 0.85}  # The chance of progress, by awareness.
_FORGETTING = {"mild": 0.05, "moderate": 0.15, "severe": 0.3}  # The chance that awareness falls, by dementia.
_AWARENESS = list(_UNPROMPTED)
_WASHING = "step != clean & step != helped"
_STEPS = {
    "dirty": "your hands are dirty and the tap is off",
    "running": "the tap is running",
    "soapy": "your hands are soapy and the tap is off",
    "lathered": "your hands are lathered",
    "rinsed": "your hands are rinsed",
    "wet": "your hands are wet and the tap is off",
    "dried": "your hands are dry and the tap is running",
    "clean": "your hands are clean",
    "helped": "your carer has taken over",
}
_BEHAVIOURS = {
    "nothing": "done nothing",
    "wander": "wandered off",
    "tap_on": "turned the tap on",
    "soap": "used the soap",
    "rinse": "rinsed",
    "tap_off": "turned the tap off",
    "dry": "used the towel",
}
_HANDS = {  # Where each behaviour takes the hands.
    "nothing": "sink",
    "wander": "away",
    "tap_on": "tap",
    "soap": "soap",
    "rinse": "water",
    "tap_off": "tap",
    "dry": "towel",
}
_PLACES = list(dict.fromkeys(_HANDS.values()))
_CAMERA = 0.85  # The chance that it is right.


def build(*, levels: int = 3, memory: int = 4, hidden: bool = False) -> fm.MDP:
    """Prompts come at `levels` levels of detail. Prompts and idle steps since the last progress count to `memory`.

    If the person's state is `hidden`, the assistant cannot be sure of progress. It counts its prompts in a row instead.
    """
    if not 1 <= levels <= len(_LEVELS) or memory < 1:
        raise fm.InputError(f"levels must be from 1 to {len(_LEVELS)}, and memory at least 1")
    kinds = list(_LEVELS)[:levels]
    model = fm.Builder(discount=0.95)
    model.variable("step", list(_PLAN), start="running")
    model.variable("did", ["nothing", "wander", *_TASKS], start="tap_on")
    if hidden:
        model.variable("dementia", list(_FORGETTING), start={"mild": 0.3, "moderate": 0.4, "severe": 0.3})
        model.variable("awareness", _AWARENESS, start={"low": 0.5, "medium": 0.3, "high": 0.2})
        model.variable("responds_to", [*kinds, "none"], start=dict.fromkeys(kinds, 0.9 / levels) | {"none": 0.1})
    else:
        model.variable("dementia", list(_FORGETTING), start="moderate")
        model.variable("awareness", _AWARENESS, start="low")
        model.variable("responds_to", [*kinds, "none"], start=kinds[levels // 2])
    model.variable("last_prompt", ["none", *kinds], start="none")
    model.variable("prompts", range(memory + 1), start=0)

    model.action("wait")
    attention = {False: "did != wander", True: "did = wander"}
    for away, condition in attention.items():
        model.cpt("did", partial(_unprompted, away), when=condition)
    model.cpt("step", lambda step, did_next: _PLAN[step].get(did_next) or _SLIPS.get((step, did_next), step))
    model.cpt("last_prompt", "none")

    prompts = {f"{kind}_{task}": (kind, task) for kind in kinds for task in _TASKS}
    for name, (kind, task) in prompts.items():
        model.action(name)
        for away, condition in attention.items():
            model.cpt("did", partial(_prompted, kind, task, away), action=name, when=f"{condition} & {_WASHING}")
        model.cpt("last_prompt", kind, action=name)
    (_watch_by_camera if hidden else _count_since_progress)(model, list(prompts), memory)

    model.action("call_carer")
    model.cpt("step", "helped", action="call_carer", when=_WASHING)

    model.reward("task", lambda step: {"clean": 10, "helped": 4}.get(step, 0))
    model.reward("independence", {"none": 0} | {kind: -1 - i for i, kind in enumerate(kinds)}, given="last_prompt")
    model.phrases(
        {
            "actions": {"wait": "waiting", "call_carer": "calling the carer"}
            | {name: f"{_LEVELS[kind]} {_TASKS[task]}" for name, (kind, task) in prompts.items()},
            "units": {"step": ["turn", "turns"], "value": "points"},
            "events": {
                "clean hands": {"when": "step = clean", "within": 5},
                "needing the carer": "step = helped",
            },
            "values": {
                "step": _STEPS | {"not clean": "your hands are not yet clean"},
                "did": {name: f"you have just {words}" for name, words in _BEHAVIOURS.items()}
                | {"not wander": "you are at the sink"},
                "dementia": {level: f"the dementia is {level}" for level in _FORGETTING},
                "awareness": {level: f"your awareness is {level}" for level in _AWARENESS}
                | {f"not {level}": f"your awareness is not {level}" for level in _AWARENESS},
                "responds_to": {kind: f"it usually takes {_LEVELS[kind]}" for kind in kinds}
                | {"none": "no prompt usually works"},
                "last_prompt": {"none": "you are left to yourself", "not none": "you have just been prompted"}
                | {kind: f"you have just had {_LEVELS[kind]}" for kind in kinds},
            },
            "scenarios": {_WASHING: "you are still washing"},
            "topics": {"getting washed": ["task"]},
        }
    )
    return model.build()


def _count_since_progress(model: fm.Builder, prompting: list[str], memory: int) -> None:
    def counted(count: int, step: str, did_next: str) -> int:
        return 0 if did_next in _PLAN[step] or not _PLAN[step] else min(count, memory)

    model.variable("idle", counts := range(memory + 1), start=0)
    model.cpt("awareness", _awareness)
    model.cpt("prompts", counted, given=["prompts", "step", "did'"])
    model.cpt("prompts", lambda prompts, step, did_next: counted(prompts + 1, step, did_next), action=prompting)
    model.cpt("idle", lambda idle, step, did_next: counted((idle + 1) * (did_next not in _TASKS), step, did_next))
    words = {
        "prompts": {n: f"{_counted(n, 'prompt', memory)} failed so far" for n in counts},
        "idle": {n: f"you have been idle for {_counted(n, 'turn', memory)}" for n in counts},
    }
    model.phrases({"values": words})


def _watch_by_camera(model: fm.Builder, prompting: list[str], memory: int) -> None:
    mistaken = dict.fromkeys(_PLACES, (1 - _CAMERA) / (len(_PLACES) - 1))
    model.observation("hands", _PLACES)
    model.observe("hands", lambda did_next: mistaken | {_HANDS[did_next]: _CAMERA})
    model.cpt(
        "awareness", lambda awareness, dementia, step, did_next: _awareness(awareness, dementia, 0, step, did_next)
    )
    model.cpt("prompts", 0)
    model.cpt("prompts", lambda prompts: min(prompts + 1, memory), action=prompting)
    words = {n: f"you have had {_counted(n, 'prompt', memory)} in a row" for n in range(memory + 1)}
    places = {place: f"the camera shows your hands at the {place}" for place in _PLACES}
    places |= {"water": "the camera shows your hands in the water", "away": "the camera shows you away from the sink"}
    model.phrases({"values": {"prompts": words}, "observations": {"hands": places}})


def _counted(n: int, noun: str, most: int) -> str:
    return f"{n} or more {noun}s" if n == most else f"{n} {noun}{'' if n == 1 else 's'}"


def _unprompted(away: bool, step: str, awareness: str) -> dict[str, float]:
    """What the person does next, left alone. `away` is whether they have wandered off."""
    if not _PLAN[step]:
        return {"nothing": 1.0}
    right = _UNPROMPTED[awareness] / (2 if away else 1)
    wrong, wanders = [task for task in _TASKS if task not in _PLAN[step]], 0.6 if away else 0.1
    return (
        {task: right / len(_PLAN[step]) for task in _PLAN[step]}
        | {task: (1 - right) * 0.1 / len(wrong) for task in wrong}
        | {"wander": (1 - right) * wanders, "nothing": (1 - right) * (0.9 - wanders)}
    )


def _prompted(
    kind: str, task: str, away: bool, step: str, awareness: str, responds_to: str, last_prompt: str, prompts: int
) -> dict[str, float]:
    """They follow the prompt, or else carry on as if left alone."""
    rank = [*_LEVELS, "none"].index
    follows = (0.85 if rank(kind) >= rank(responds_to) else 0.1) * 0.85**prompts
    if away:
        follows *= 0.5
    if prompts and last_prompt != "none" and rank(kind) <= rank(last_prompt):
        follows *= 0.6  # It says no more than the prompt that has just failed.
    chances = {behaviour: (1 - follows) * p for behaviour, p in _unprompted(away, step, awareness).items()}
    return chances | {task: chances.get(task, 0) + follows}


def _awareness(awareness: str, dementia: str, idle: int, step: str, did_next: str) -> dict[str, float]:
    """Progress may raise awareness. Otherwise it may fall, and more so the longer the person has been idle."""
    now, progress = _AWARENESS.index(awareness), did_next in _PLAN[step]
    chance = 0.6 - _FORGETTING[dementia] if progress else 1 - (1 - _FORGETTING[dementia]) ** (1 + idle)
    then = _AWARENESS[min(now + 1, 2) if progress else max(now - 1, 0)]
    return {awareness: 1.0} if then == awareness else {then: chance, awareness: 1 - chance}
