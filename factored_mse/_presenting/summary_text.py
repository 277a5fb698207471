"""The text of `info` and `solve`, and the lines that every explanation shares."""

from collections.abc import Iterator

from .._explaining.evidence import Decision
from .._model.model import Model
from .._model.names import Names
from .._model.start import ChosenState
from .._solving.value_iteration import Values
from .numbers import at_most, count, leaf, listed, number, table


def objective(model: Model) -> str:
    return f"discount {leaf(model.discount)}, {'no horizon' if model.horizon is None else f'horizon {model.horizon}'}"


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
            f"{size(model)}; {objective(model)}",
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


def precision_line(values: Values) -> str:
    within = f"Values are within {at_most(values.error_bound)} of the true ones"
    if values.converged:
        return f"{within}, after {count(values.iterations, 'iteration')}."
    return f"Not converged: stopped at the cap of {count(values.iterations, 'iteration')}. {within}."


def frequency_notes(values: Values) -> Iterator[str]:
    if (discount := values.bellman.discount) < 1:
        yield f"Frequencies are discounted: a visit t steps from now counts {leaf(discount)}^t times."
    if values.coarse:
        yield "Frequencies follow the policy found so far, which may not be optimal."


def tie_words(decision: Decision) -> str:
    """Coarse values never show a tie, only that they cannot decide."""
    return "cannot be told apart at this precision" if decision.values.coarse else "tie"


def no_decision(names: Names, state: ChosenState, decision: Decision) -> str:
    value = number(decision.value, 6)
    return f"{state_line(names, state, 0)}\nThere is no action to choose. The value is the state's reward, {value}."


def decided(names: Names, state: ChosenState, decision: Decision) -> str:
    if not decision.tied:
        return no_decision(names, state, decision)
    tied = [names.actions[action] for action in decision.tied]
    ranked = decision.ranked
    ties = f" ({listed(tied)} {tie_words(decision)})" if tied[1:] else ""
    return "\n".join(
        [
            state_line(names, state, decision.steps_left),
            f"Action: {tied[0]}{ties}",
            f"Value: {number(decision.value, 6)}",
            *table([("action", "Q"), *((names.actions[action], f"{decision.q[action]:.6f}") for action in ranked)]),
            precision_line(decision.values),
        ]
    )


def overview(values: Values, lowest: float, highest: float, states: float, shares: dict[str, float]) -> str:
    rows = [(action, f"{share:.1%}") for action, share in shares.items() if share]
    return "\n".join(
        [
            f"Solved {count(states, 'state')}; values run from {number(lowest, 6)} to {number(highest, 6)}.",
            *(table([("recommended", "of states"), *rows]) if rows else []),
            precision_line(values),
        ]
    )
