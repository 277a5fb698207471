"""The state that an answer is about, with marks on what was filled in."""

from collections import Counter, defaultdict

from .._model.names import Names
from .._model.phrases import Units
from .._model.start import ChosenState, Where
from . import belief_text
from .numbers import listed
from .voice import STEPS
from .wording import Wording


def line(where: Where, described: str) -> str:
    return f"{_title(where)}: {described}"


def _title(where: Where) -> str:
    return "State" if where.belief is None else "Belief" if where.belief.history else "Belief at the start"


def heading(wording: Wording, where: Where) -> str:
    """A belief about several variables takes a line for each."""
    if not (where.belief and (clauses := belief_text.in_words(wording, where.belief))[2:]):
        return line(where, in_words(wording, where))
    return "\n  ".join([f"{_title(where)}{time_left(where.steps_left, wording.units)}:", *clauses])


def in_full(names: Names, where: Where, units: Units = STEPS) -> str:
    if where.belief:
        return belief_text.in_full(where.belief) + time_left(where.steps_left, units)
    facts = zip(names.named(where.values).items(), _marks(where.state), strict=True)
    return ", ".join(f"{name} = {value}{mark}" for (name, value), mark in facts) + _notes(where, units)


def in_words(wording: Wording, where: Where, most_named: int | None = 8) -> str:
    """With the domain's phrases. If over `most_named` variables have the commonest value, they are counted."""
    if where.belief:
        return "; ".join(belief_text.in_words(wording, where.belief)) + time_left(where.steps_left, wording.units)
    names, marks = wording.names, _marks(where.state)
    facts = [(names.values[x][v], marks[x]) for x, v in enumerate(where.values)]
    ((commonest, size),) = Counter(facts).most_common(1)
    counted = most_named is not None and size > most_named
    named = [x for x, fact in enumerate(facts) if not (counted and fact == commonest)]
    phrased = {x: phrase for x in named if (phrase := wording.value(x, where.values[x]))}
    bare = [x for x in named if x not in phrased]
    groups = [phrase + marks[x] for x, phrase in phrased.items()]
    if most_named is not None and (counted or max(Counter(facts[x][0] for x in bare).values(), default=0) >= 4):
        by_value = defaultdict[str, list[str]](list)
        for x in bare:
            by_value[facts[x][0]].append(names.variables[x] + marks[x])
        for value, variables in sorted(by_value.items(), key=lambda group: len(group[1])):
            groups.append(f"{listed(variables, most=len(variables))} {'are' if variables[1:] else 'is'} {value}")
    elif bare:
        groups.append(", ".join(f"{names.variables[x]} = {facts[x][0]}{marks[x]}" for x in bare))
    if counted:
        groups.append(f"{'the other' if groups else 'all'} {size} variables{commonest[1]} are {commonest[0]}")
    return "; ".join(groups) + _notes(where, wording.units)


def time_left(steps_left: int | None, units: Units) -> str:
    return "" if steps_left is None else f"; {steps_left:,} {units.step if steps_left == 1 else units.steps} left"


def _marks(state: ChosenState) -> list[str]:
    whole = len(state.filled_in) == len(state.values)
    marks = {x: "" if whole else "*" for x in state.filled_in} | dict.fromkeys(state.among_equals, "**")
    return [marks.get(x, "") for x in range(len(state.values))]


def _notes(where: Where, units: Units) -> str:
    state, whole, notes = where.state, len(where.state.filled_in) == len(where.values), []
    source = "picked as an example, since the model has no start" if state.picked else "filled in from the start"
    if whole:
        notes.append("the likeliest start" if state.one_of_several else source)
    elif "*" in _marks(state):
        notes.append(f"* {source}")
    if state.among_equals:
        notes.append(f"** {'' if whole else 'filled in from the start, '}chosen among equally likely values")
    return (f" ({'; '.join(notes)})" if notes else "") + time_left(where.steps_left, units)
