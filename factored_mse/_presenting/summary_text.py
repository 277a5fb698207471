"""The text of `info` and `solve`, and the lines that every explanation shares."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from .._model.model import Model
from .._model.names import Names
from .._model.objective import Objective
from .._model.start import ChosenState
from .._solving.records import Accuracy, Decision, Overview
from . import goal_words
from .numbers import at_most, count, leaf, listed, number, table


def objective(aim: Objective) -> str:
    horizon = "no horizon" if aim.horizon is None else f"horizon {aim.horizon}"
    return f"discount {leaf(aim.discount)}, {horizon}{', a goal' * aim.ends}"


def size(model: Model) -> str:
    amounts = {"variable": len(model.names.variables), "state": model.names.states, "action": len(model.names.actions)}
    return ", ".join(count(amount, noun) for noun, amount in amounts.items())


def info(model: Model, start: ChosenState | None) -> str:
    names = model.names
    variables = [
        (name, listed(values, "or", most=12)) for name, values in zip(names.variables, names.values, strict=True)
    ]
    return "\n".join(
        [
            f"{size(model)}; {objective(model.objective)}",
            "Variables:",
            *table(variables, left=2),
            f"Actions: {', '.join(names.actions)}",
            state_line(names, start) if start else "The model has no start.",
        ]
    )


def state_line(names: Names, state: ChosenState, steps_left: int | None = None, equals: str = " = ") -> str:
    marks = _marks(state)
    tests = (
        f"{name}{equals}{value}{mark}"
        for (name, value), mark in zip(names.named(state.values).items(), marks, strict=True)
    )
    return f"State: {', '.join(tests)}{_state_notes(state, steps_left)}"


def short_state_line(names: Names, state: ChosenState, steps_left: int | None, *, spaced: bool, roomy: bool) -> str:
    """Where many variables share a value, it is given once. The largest group is only counted if it is long."""
    facts = [(*fact, mark) for fact, mark in zip(names.named(state.values).items(), _marks(state), strict=True)]
    if max(Counter(value for _, value, _ in facts).values()) < 4:
        return state_line(names, state, steps_left, " = " if spaced else "=")
    ((commonest, size),) = Counter((value, mark) for _, value, mark in facts).most_common(1)
    counted, by_value = size > (8 if roomy else 4), defaultdict[str, list[str]](list)
    for name, value, mark in facts:
        if not (counted and (value, mark) == commonest):
            by_value[value].append(name + mark)
    groups = [
        f"{listed(variables, most=len(variables))} are {value}" if variables[1:] else f"{variables[0]} is {value}"
        for value, variables in sorted(by_value.items(), key=lambda group: len(group[1]))
    ]
    if counted:
        groups.append(f"{'the other' if groups else 'all'} {size} variables{commonest[1]} are {commonest[0]}")
    return f"State: {'; '.join(groups)}{_state_notes(state, steps_left)}"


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


def precision_line(accuracy: Accuracy) -> str:
    within = f"Values are within {at_most(accuracy.error_bound)} of the true ones"
    work = f"{count(accuracy.iterations, 'iteration')} of the {accuracy.engine} engine"
    return f"{within}, after {work}."


def frequency_notes(accuracy: Accuracy, value: float = 0) -> Iterator[str]:
    if (discount := accuracy.objective.discount) < 1:
        yield f"Frequencies are discounted: a visit t steps from now counts {leaf(discount)}^t times."
    if accuracy.objective.is_about_arriving:
        yield goal_words.objective_line(accuracy.objective, value)
    if accuracy.coarse:
        yield "Frequencies follow the policy found so far, which may not be optimal."


def tie_words(decision: Decision) -> str:
    """Coarse values never show a tie, only that they cannot decide."""
    return "cannot be told apart at this precision" if decision.accuracy.coarse else "tie"


def no_decision(names: Names, decision: Decision) -> str:
    state, value = state_line(names, decision.state, decision.steps_left), number(decision.value, 6)
    if decision.outlook and decision.steps_left != 0:
        end = "The goal has been reached" if decision.outlook.sure else "This is a dead end"
        aim = goal_words.objective_line(decision.accuracy.objective, decision.value)
        return f"{state}\n{end}, so there is no action to choose. The value is {value}.\n{aim}"
    if decision.steps_left != 0:
        return f"{state}\nThe run has ended, so there is no action to choose. The value is {value}."
    return f"{state}\nThere is no action to choose. The value is the state's reward, {value}."


def start_lines(decision: Decision) -> Iterator[str]:
    if decision.state.one_of_several and decision.start_value is not None and decision.start_value > -math.inf:
        yield f"On average over all the starts: {goal_words.worth(decision, decision.start_value, 6)}."


def _q(q: float) -> str:
    """A huge Q, such as that of a prohibitive cost, has no true decimals."""
    return f"{q:.6f}" if abs(q) < 1e12 else f"{q:.12g}"


def decided(names: Names, decision: Decision) -> str:
    if not decision.tied:
        return no_decision(names, decision)
    tied = [names.actions[action] for action in decision.tied]
    ranked = decision.ranked
    ties = f" ({listed(tied)} {tie_words(decision)})" if tied[1:] else ""
    sign, total, each, aim = 1, "Value", "Q", decision.accuracy.objective
    if aim.by_probability or goal_words.in_costs(decision):
        sign, total, each = (1, "Probability", "probability") if aim.by_probability else (-1, "Expected cost", "cost")
    rows = [(names.actions[action], _q(sign * decision.q[action] + 0.0)) for action in ranked]
    rows += [(names.actions[action], "may never arrive") for action in decision.risky]
    outlook = decision.outlook
    return "\n".join(
        [
            state_line(names, decision.state, decision.steps_left),
            *([goal_words.objective_line(aim, decision.value)] if outlook else []),
            f"Action: {tied[0]}{ties}",
            f"{total}: {number(sign * decision.value, 6)}",
            *start_lines(decision),
            *([f"The policy {goal_words.arrival(outlook)}."] if outlook else []),
            *table([("action", each), *rows]),
            precision_line(decision.accuracy),
        ]
    )


def overview(names: Names, solved: Overview) -> str:
    rows = [(names.actions[action], f"{share:.1%}") for action, share in enumerate(solved.shares) if share]
    lowest, highest = number(solved.lowest, 6), number(solved.highest, 6)
    return "\n".join(
        [
            *[goal_words.objective_line(solved.accuracy.objective)] * solved.accuracy.objective.is_about_arriving,
            f"Solved {count(solved.states, 'state')}; values run from {lowest} to {highest}.",
            *(table([("recommended", "of states"), *rows]) if rows else []),
            precision_line(solved.accuracy),
        ]
    )
