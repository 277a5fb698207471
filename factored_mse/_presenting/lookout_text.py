"""What the advice is waiting to see, and what would follow, in words and as JSON."""

import itertools

import numpy as np

from .._model.belief import observations_of
from .._model.observations import Observation
from .._values.lookout import Lookout, Sight
from .advice_json import Json
from .belief_text import marginals
from .numbers import count, listed, percent
from .wording import Wording

_TOLD_SIGHTS, _TOLD_ENDINGS, _TOLD_CHANGES = 3, 3, 2
_A_CHANGE, _INFORMATIVE = 0.02, 0.05
_TIMES = {2: "twice", 3: "three times", 4: "four times", 5: "five times", 6: "six times"}


def lines(wording: Wording, lookout: Lookout, rival: int | None) -> list[str]:
    sights, step = lookout.sights, wording.units.step
    if sights[0].advice is None:
        return []
    if lookout.possible == 1 or not lookout.learnt.max() > 1e-9:
        return [
            f"Nothing can be learnt from what is seen after {wording.action(lookout.action)}. {_next_advice(wording, lookout)}"
        ]
    told = _worth_telling(sights)
    endings = [ending for ending in lookout.endings if ending.observations[:1] in [each.observations for each in told]]
    opening = [*filter(None, [_purpose(wording, lookout, rival)])]
    if len({sight.advice for sight in sights}) == 1 and not endings:
        return [
            " ".join([*opening, _next_advice(wording, lookout)]),
            *(_sight(wording, lookout, each, advised=False) for each in told[:2] if _changes(wording, lookout, each)),
        ]
    said = [" ".join([*opening, f"What to do after this {step} depends on what is seen:"])]
    for sight in told:
        said.append(_sight(wording, lookout, sight, advised=True))
        said += (
            _sight(wording, lookout, each, advised=True)
            for each in endings[:_TOLD_ENDINGS]
            if each.observations[0] == sight.observations[0]
        )
    if rest := lookout.possible - len(told):
        chance = max(1 - sum(each.chance for each in told), 1e-11)
        said.append(
            f"- The chance of seeing {'the other thing' if rest == 1 else 'something else'} is {percent(chance)}."
        )
    return said


def _worth_telling(sights: list[Sight]) -> list[Sight]:
    """The likeliest for each next advice, and then the likeliest of the rest."""
    firsts = {sight.advice: i for i, sight in reversed(list(enumerate(sights)))}
    chosen = list(dict.fromkeys([*sorted(firsts.values()), *range(len(sights))]))
    return [sights[i] for i in sorted(chosen[: max(_TOLD_SIGHTS, min(len(firsts), _TOLD_SIGHTS + 1))])]


def _purpose(wording: Wording, lookout: Lookout, rival: int | None) -> str | None:
    """What it shows much better than the rival would."""
    if lookout.rival_learns is None or rival is None:
        return None
    x = int((lookout.learnt - lookout.rival_learns).argmax())
    if lookout.learnt[x] < max(_INFORMATIVE, 2 * lookout.rival_learns[x]):
        return None
    possible = np.flatnonzero(lookout.expected[x]).tolist()
    what = (
        f"whether {wording.clause({x: (possible[0],)})}"
        if len(possible) == 2
        else f"the value of {wording.names.variables[x]}"
    )
    less = "nothing" if lookout.rival_learns[x] < 1e-9 else "much less"
    return f"{wording.subject(lookout.action)} helps to find out {what}; what is seen after {wording.action(rival)} would tell {less} of that."


def _next_advice(wording: Wording, lookout: Lookout) -> str:
    """Where it is the same for all that were tried."""
    sights = lookout.sights
    if len(advised := sorted({sight.advice or 0 for sight in sights})) > 1:
        return f"The next advice will be {wording.actions(advised, 'or')}."
    then = _advice(wording, lookout, sights[0])
    if len(sights) == lookout.possible:
        return f"The next advice will be {then}{', whatever is seen' * (lookout.possible > 1)}."
    covered = percent(min(sum(sight.chance for sight in sights), 1 - 1e-11))
    return f"After any of the {count(len(sights), 'likeliest observation')} ({covered} in all), the next advice will be {then}."


def _advice(wording: Wording, lookout: Lookout, sight: Sight) -> str:
    return wording.action(sight.advice or 0) + " again" * (sight.advice == lookout.action)


def _sight(wording: Wording, lookout: Lookout, sight: Sight, *, advised: bool) -> str:
    runs = [(seen, len(list(run))) for seen, run in itertools.groupby(sight.observations)]
    seen = ", and then ".join(
        observed(wording, each) + (f" {_TIMES[times]}" if times > 1 else "") for each, times in runs
    )
    clauses = _changes(wording, lookout, sight) + [f"the advice is {_advice(wording, lookout, sight)}"] * advised
    return f"- If {seen} ({percent(sight.chance)} likely), {', and '.join(clauses)}."


def _changes(wording: Wording, lookout: Lookout, sight: Sight) -> list[str]:
    """The values whose chances rise most, apart from those that the observation itself names."""
    names, named = wording.names, observations_of(wording.components.model).names.variables
    rises = [after - before for after, before in zip(sight.marginals, lookout.expected, strict=True)]
    order = sorted(
        (x for x, name in enumerate(names.variables) if name not in named or sight.marginals[x].max() < 1),
        key=lambda x: -round(rises[x].max(), 9),
    )
    changes = []
    for x in order[:_TOLD_CHANGES]:
        if rises[x][v := int(rises[x].round(9).argmax())] >= max(_A_CHANGE, rises[order[0]].max() / 3):
            before, after = float(lookout.expected[x][v]), float(sight.marginals[x][v])
            changes.append(
                f"the chance that {wording.clause({x: (v,)})} rises from {percent(before, after)} to {percent(after, before)}"
            )
    return changes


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
