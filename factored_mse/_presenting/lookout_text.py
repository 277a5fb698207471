"""What the advice is waiting to see, and what would follow, in words and as JSON."""

import itertools
import math

import numpy as np

from .._model.belief import observations_of
from .._model.observations import Observation
from .._values.lookout import Lookout, Sight
from .advice_json import Json
from .belief_text import marginals
from .numbers import listed, percent
from .wording import Wording

_TOLD_SIGHTS, _MOST_SIGHTS, _TOLD_ENDINGS, _TOLD_CHANGES = 3, 5, 2, 2
_A_CHANGE, _INFORMATIVE, _MUCH_LEFT = 0.02, 0.05, 1 / 3
_TIMES = {1: "", 2: " twice", 3: " three times", 4: " four times", 5: " five times", 6: " six times"}


def lines(wording: Wording, lookout: Lookout, rival: int | None) -> list[str]:
    sights = lookout.sights
    if sights[0].advice is None:
        return []
    if lookout.possible == 1 or not lookout.learnt.max() > 1e-9:
        nothing = f"Nothing can be learnt from what is seen after {wording.action(lookout.action)}."
        return [f"{nothing} {_next_advice(wording, lookout)}"]
    purpose = _purpose(wording, lookout, rival)
    if not _matters(lookout):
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
        rest = max(1 - sum(each.chance for each in told), 1e-11)
        said.append(f"- Something else is seen {percent(rest)} of the time.")
        said += [_in_all(wording, lookout)] * (rest > _MUCH_LEFT and sum(lookout.next_advice.values()) > 1 - rest / 2)
    return said


def _matters(lookout: Lookout) -> bool:
    """Whether what is seen can change the advice."""
    return len({sight.advice for sight in lookout.sights}) > 1 or bool(lookout.endings) or len(_likely(lookout)) > 1


def _likely(lookout: Lookout) -> list[tuple[int, float]]:
    """The next advice, with its chance. The likeliest is first."""
    likely = [(action or 0, chance) for action, chance in lookout.next_advice.items() if chance >= _A_CHANGE]
    return sorted(likely, key=lambda each: -round(each[1], 12))[:_MOST_SIGHTS]


def _in_all(wording: Wording, lookout: Lookout) -> str:
    told = [f"{_advice(wording, lookout, action)} ({percent(chance)})" for action, chance in _likely(lookout)]
    return f"Over all that may be seen, the next advice is {listed(told, 'or', most=len(told))}."


def _worth_telling(sights: list[Sight]) -> list[Sight]:
    """The likeliest; and past the first few, only those that call for yet another advice."""
    told = sights[:_TOLD_SIGHTS]
    for sight in sights[_TOLD_SIGHTS:]:
        if sight.advice not in [each.advice for each in told] and len(told) < _MOST_SIGHTS:
            told.append(sight)
    return told


def _purpose(wording: Wording, lookout: Lookout, rival: int | None) -> list[str]:
    """What it shows much better than the rival would, if that is uncertain already and bears on what to do."""
    if lookout.rival_learns is None or rival is None or not _matters(lookout):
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
    then = _advice(wording, lookout, sights[0].advice)
    if (chance := lookout.next_advice[sights[0].advice]) > 1 - 1e-12:
        return f"The next advice will be {then}{', whatever is seen' * (lookout.possible > 1)}."
    return f"At least {percent(math.floor(100 * chance) / 100 or chance)} of the time, the next advice will be {then}."


def _advice(wording: Wording, lookout: Lookout, advice: int | None) -> str:
    return wording.action(advice or 0) + " again" * (advice == lookout.action)


def _sight(wording: Wording, lookout: Lookout, sight: Sight, *, advised: bool) -> str:
    runs = [(seen, len(list(run))) for seen, run in itertools.groupby(sight.observations)]
    seen = ", and then ".join(observed(wording, each) + _TIMES.get(n, f", {n} times in a row") for each, n in runs)
    changes, advice = _changes(wording, lookout, sight), f"the advice is {_advice(wording, lookout, sight.advice)}"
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
            row = sight.marginals[x]
            sure = "certain" if np.count_nonzero(row) == 1 else f"{percent(min(float(row[v]), 1 - 1e-11))} likely"
            facts.append(f"{sure} that {wording.clause({x: (v,)})}")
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
