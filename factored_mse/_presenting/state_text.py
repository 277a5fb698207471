"""The state that an answer is about, with marks on what was filled in."""

from collections import Counter, defaultdict

from .._model.names import Names
from .._model.start import ChosenState, Where
from .numbers import count, listed


def in_full(names: Names, where: Where) -> str:
    state, steps_left = where
    marks = _marks(state)
    tests = (
        f"{name} = {value}{mark}" for (name, value), mark in zip(names.named(state.values).items(), marks, strict=True)
    )
    return f"{', '.join(tests)}{_state_notes(state, steps_left)}"


def in_short(names: Names, where: Where, most_named: int = 8) -> str:
    """Where many variables share a value, it is given once. The largest group is only counted if it is long."""
    state, steps_left = where
    facts = [(*fact, mark) for fact, mark in zip(names.named(state.values).items(), _marks(state), strict=True)]
    if max(Counter(value for _, value, _ in facts).values()) < 4:
        return in_full(names, where)
    ((commonest, size),) = Counter((value, mark) for _, value, mark in facts).most_common(1)
    counted, by_value = size > most_named, defaultdict[str, list[str]](list)
    for name, value, mark in facts:
        if not (counted and (value, mark) == commonest):
            by_value[value].append(name + mark)
    groups = [
        f"{listed(variables, most=len(variables))} are {value}" if variables[1:] else f"{variables[0]} is {value}"
        for value, variables in sorted(by_value.items(), key=lambda group: len(group[1]))
    ]
    if counted:
        groups.append(f"{'the other' if groups else 'all'} {size} variables{commonest[1]} are {commonest[0]}")
    return f"{'; '.join(groups)}{_state_notes(state, steps_left)}"


def _marks(state: ChosenState) -> list[str]:
    whole = len(state.filled_in) == len(state.values)
    marks = {x: "" if whole else "*" for x in state.filled_in} | dict.fromkeys(state.among_equals, "**")
    return [marks.get(x, "") for x in range(len(state.values))]


def _state_notes(state: ChosenState, steps_left: int | None) -> str:
    whole = len(state.filled_in) == len(state.values)
    notes = (
        ["the likeliest start" if state.one_of_several else "filled in from the start"]
        if whole
        else ["* filled in from the start"] * ("*" in _marks(state))
    )
    if state.among_equals:
        notes.append(f"** {'' if whole else 'filled in from the start, '}chosen among equally likely values")
    left = "" if steps_left is None else f"; {count(steps_left, 'step')} left"
    return (f" ({'; '.join(notes)})" if notes else "") + left
