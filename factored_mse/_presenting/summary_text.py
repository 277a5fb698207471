"""The text of `info` and `solve`, and the lines that every explanation shares."""

from collections.abc import Iterator

from .._model.model import Model
from .._model.names import Names
from .._model.objective import Objective
from .._model.start import ChosenState
from .._solving.records import Accuracy, Decision, Overview
from .numbers import at_most, count, leaf, listed, number, table


def objective(aim: Objective) -> str:
    return f"discount {leaf(aim.discount)}, {'no horizon' if aim.horizon is None else f'horizon {aim.horizon}'}"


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


def state_line(names: Names, state: ChosenState, steps_left: int | None = None) -> str:
    whole = len(state.filled_in) == len(names.variables)
    marks = {x: "" if whole else "*" for x in state.filled_in} | dict.fromkeys(state.among_equals, "**")
    tests = [
        f"{variable} = {value}{marks.get(x, '')}"
        for x, (variable, value) in enumerate(names.named(state.values).items())
    ]
    notes = ["filled in from the start"] if whole else ["* filled in from the start"] if "*" in marks.values() else []
    if state.among_equals:
        notes.append(f"** {'' if whole else 'filled in from the start, '}chosen among equally likely values")
    left = "" if steps_left is None else f"; {count(steps_left, 'step')} left"
    noted = f" ({'; '.join(notes)})" if notes else ""
    return f"State: {', '.join(tests)}{noted}{left}"


def precision_line(accuracy: Accuracy) -> str:
    within = f"Values are within {at_most(accuracy.error_bound)} of the true ones"
    work = f"{count(accuracy.iterations, 'iteration')} of the {accuracy.engine} engine"
    if accuracy.converged:
        return f"{within}, after {work}."
    return f"Not converged: stopped after {work}. {within}."


def frequency_notes(accuracy: Accuracy) -> Iterator[str]:
    if (discount := accuracy.objective.discount) < 1:
        yield f"Frequencies are discounted: a visit t steps from now counts {leaf(discount)}^t times."
    if accuracy.coarse:
        yield "Frequencies follow the policy found so far, which may not be optimal."


def tie_words(decision: Decision) -> str:
    """Coarse values never show a tie, only that they cannot decide."""
    return "cannot be told apart at this precision" if decision.accuracy.coarse else "tie"


def no_decision(names: Names, decision: Decision) -> str:
    state, value = state_line(names, decision.state, 0), number(decision.value, 6)
    return f"{state}\nThere is no action to choose. The value is the state's reward, {value}."


def decided(names: Names, decision: Decision) -> str:
    if not decision.tied:
        return no_decision(names, decision)
    tied = [names.actions[action] for action in decision.tied]
    ranked = decision.ranked
    ties = f" ({listed(tied)} {tie_words(decision)})" if tied[1:] else ""
    return "\n".join(
        [
            state_line(names, decision.state, decision.steps_left),
            f"Action: {tied[0]}{ties}",
            f"Value: {number(decision.value, 6)}",
            *table([("action", "Q"), *((names.actions[action], f"{decision.q[action]:.6f}") for action in ranked)]),
            precision_line(decision.accuracy),
        ]
    )


def overview(names: Names, solved: Overview) -> str:
    rows = [(names.actions[action], f"{share:.1%}") for action, share in enumerate(solved.shares) if share]
    lowest, highest = number(solved.lowest, 6), number(solved.highest, 6)
    return "\n".join(
        [
            f"Solved {count(solved.states, 'state')}; values run from {lowest} to {highest}.",
            *(table([("recommended", "of states"), *rows]) if rows else []),
            precision_line(solved.accuracy),
        ]
    )
