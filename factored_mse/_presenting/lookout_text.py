"""What the advice is waiting to see, and what would follow, in words and as JSON."""

import itertools

import numpy as np

from .._model.belief import observations_of
from .._model.observations import Observation
from .._values.lookout import Lookout, Sight
from .advice_json import Json
from .belief_text import marginals
from .numbers import listed, percent
from .wording import Wording

_TOLD_SIGHTS, _MOST_SIGHTS, _TOLD_ENDINGS, _TOLD_CHANGES = 3, 5, 2, 2
_A_CHANGE, _INFORMATIVE = 0.02, 0.05
_TIMES = {2: "twice", 3: "three times", 4: "four times", 5: "five times", 6: "six times"}


def lines(wording: Wording, lookout: Lookout, rival: int | None) -> list[str]:
    sights = lookout.sights
    if sights[0].advice is None:
        return []
    if lookout.possible == 1 or not lookout.learnt.max() > 1e-9:
        nothing = f"Nothing can be learnt from what is seen after {wording.action(lookout.action)}."
        return [f"{nothing} {_next_advice(wording, lookout)}"]
    purpose = _purpose(wording, lookout, rival)
    if len({sight.advice for sight in sights}) == 1 and not lookout.endings:
        telling = (each for each in sights[:2] if _changes(wording, lookout, each))
        return [
            *purpose,
            _next_advice(wording, lookout),
            *(f"- {_sight(wording, lookout, each, advised=False)}" for each in telling),
        ]
    said, told = [*purpose, "What to do next depends on what is seen:"], _worth_telling(sights)
    for sight in told:
        then = [each for each in lookout.endings if each.observations[0] == sight.observations[0]][:_TOLD_ENDINGS]
        said.append(f"- {' '.join(_sight(wording, lookout, each, advised=True) for each in [sight, *then])}")
    if len(told) < lookout.possible:
        said.append(
            f"- Something else is seen {percent(max(1 - sum(each.chance for each in told), 1e-11))} of the time."
        )
    return said


def _worth_telling(sights: list[Sight]) -> list[Sight]:
    """The likeliest; and past the first few, only those that call for yet another advice."""
    told = sights[:_TOLD_SIGHTS]
    for sight in sights[_TOLD_SIGHTS:]:
        if sight.advice not in [each.advice for each in told] and len(told) < _MOST_SIGHTS:
            told.append(sight)
    return told


def _purpose(wording: Wording, lookout: Lookout, rival: int | None) -> list[str]:
    """What it shows much better than the rival would, if that is uncertain already and bears on what to do."""
    if (
        lookout.rival_learns is None
        or rival is None
        or (len({s.advice for s in lookout.sights}) == 1 and not lookout.endings)
    ):
        return []
    learnt = np.minimum(lookout.learnt, lookout.doubt)
    x = int((learnt - lookout.rival_learns).argmax())
    if learnt[x] < max(_INFORMATIVE, 2 * lookout.rival_learns[x]):
        return []
    moved = sum(sight.chance * np.abs(sight.marginals[x] - lookout.expected[x]) for sight in lookout.sights)
    fact = wording.clause({x: (int(np.round(moved, 9).argmax()),)})
    finds, less = f"helps to find out whether {fact}", "nothing" if lookout.rival_learns[x] < 1e-9 else "much less"
    return [
        f"{wording.subject(lookout.action)} {finds}; "
        f"what is seen after {wording.action(rival)} would tell {less} of that."
    ]


def _next_advice(wording: Wording, lookout: Lookout) -> str:
    """Where what is seen makes no difference to the belief, or none to the advice."""
    sights = lookout.sights
    if len(advised := sorted({sight.advice or 0 for sight in sights})) > 1:
        return f"The next advice will be {wording.actions(advised, 'or')}."
    then = _advice(wording, lookout, sights[0])
    if len(sights) == lookout.possible:
        return f"The next advice will be {then}{', whatever is seen' * (lookout.possible > 1)}."
    covered = percent(min(sum(sight.chance for sight in sights), 1 - 1e-11))
    likeliest = f"any of the {len(sights)} likeliest observations" if sights[1:] else "the likeliest observation"
    return f"After {likeliest} ({covered} of the time), the next advice will be {then}."


def _advice(wording: Wording, lookout: Lookout, sight: Sight) -> str:
    return wording.action(sight.advice or 0) + " again" * (sight.advice == lookout.action)


def _sight(wording: Wording, lookout: Lookout, sight: Sight, *, advised: bool) -> str:
    runs = [(seen, len(list(run))) for seen, run in itertools.groupby(sight.observations)]
    seen = ", and then ".join(
        observed(wording, each) + (f" {_TIMES[times]}" if times > 1 else "") for each, times in runs
    )
    changes, advice = _changes(wording, lookout, sight), f"the advice is {_advice(wording, lookout, sight)}"
    if sight.observations[1:]:
        return f"If {seen}, {advice}{f', as {changes}' if changes else ''}."
    told = f"{changes}, and {advice}" if changes and advised else changes or advice
    return f"If {seen} ({percent(sight.chance)} of the time), {told}."


def _changes(wording: Wording, lookout: Lookout, sight: Sight) -> str:
    """The values that the sight makes likelier by most, apart from those that it names itself."""
    names, named = wording.names, observations_of(wording.components.model).names.variables
    rises = [after - before for after, before in zip(sight.marginals, lookout.expected, strict=True)]
    unnamed = (x for x, name in enumerate(names.variables) if name not in named or sight.marginals[x].max() < 1)
    order, facts = sorted(unnamed, key=lambda x: -round(rises[x].max(), 9)), []
    for x in order[:_TOLD_CHANGES]:
        if rises[x][v := int(rises[x].round(9).argmax())] >= max(_A_CHANGE, rises[order[0]].max() / 3):
            facts.append(f"{percent(float(sight.marginals[x][v]))} likely that {wording.clause({x: (v,)})}")
    return f"it is then {' and '.join(facts)}" if facts else ""


def observed(wording: Wording, seen: Observation) -> str:
    facts = observations_of(wording.components.model).names.named(seen)
    return listed([wording.sight(variable, value) for variable, value in facts.items()], most=len(facts))


def data(wording: Wording, lookout: Lookout) -> Json:
    names, observed_names = wording.names, observations_of(wording.components.model).names

    def entry(sight: Sight) -> Json:
        action = None if sight.advice is None else names.actions[sight.advice]
        return {"probability": sight.chance, "belief": marginals(names, sight.marginals), "action": action}

    return {
        "observations": [
            {"observation": observed_names.named(each.observations[0])} | entry(each) for each in lookout.sights
        ],
        "repeats": [
            {"observations": list(map(observed_names.named, each.observations))} | entry(each)
            for each in lookout.endings
        ],
    }
