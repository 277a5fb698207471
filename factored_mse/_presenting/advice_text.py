"""The text of `info` and `solve`, and the lines that every explanation shares."""

import math

from .._model.model import Model
from .._model.observations import Observations
from .._model.phrases import Units
from .._model.start import Where
from .._questions.overview import Overview
from .._solving.records import Accuracy
from .._values.problem import Problem
from .._values.verdict import Decision
from . import caveats, state_text
from .numbers import at_most, count, leaf, listed, number, table, with_unit
from .voice import STEPS, Voice, arrival, voice_of
from .wording import Wording

_AS_GOOD_AS_PROVED = 0.001


def voice_at(decision: Decision, units: Units = STEPS) -> Voice:
    return voice_of(decision.problem.objective, decision.value, coarse=decision.accuracy.coarse, units=units)


def model_line(model: Model) -> str:
    amounts = {"variable": len(model.names.variables), "state": model.names.states, "action": len(model.names.actions)}
    size, timing = ", ".join(count(amount, noun) for noun, amount in amounts.items()), model.timing
    horizon = "no horizon" if timing.horizon is None else f"horizon {timing.horizon}"
    return f"{size}; discount {leaf(timing.discount)}, {horizon}{', a goal' * (model.goal is not None)}"


def info(problem: Problem) -> str:
    names, start = problem.names, problem.start
    variables = [(x, listed(values, "or", most=12)) for x, values in zip(names.variables, names.values, strict=True)]
    state = f"State: {state_text.in_full(names, Where(start, None))}" if start else "The model has no start."
    lines = [model_line(problem.model), "Variables:", *table(variables, left=2), f"Actions: {', '.join(names.actions)}"]
    if isinstance(observations := problem.model.observations, Observations):
        seen = zip(observations.names.variables, observations.names.values, strict=True)
        lines += [
            "The state is hidden. Observations:",
            *table([(x, listed(values, "or", most=12)) for x, values in seen], left=2),
        ]
    elif observations:
        lines.append(f"The state is hidden, but its observations cannot be used: {observations.reason}")
    return "\n".join([*lines, state, *caveats.lines(problem.model.caveats)])


def state_line(decision: Decision, wording: Wording | None = None) -> str:
    if wording:
        return state_text.line(decision.where, state_text.in_words(wording, decision.where, None))
    return state_text.line(decision.where, state_text.in_full(decision.problem.names, decision.where))


def standing_line(decision: Decision, wording: Wording | None = None) -> str | None:
    """At a belief, how far the advice is proved."""
    if not decision.q_upper:
        return None
    loss, unit = at_most(decision.max_loss), wording.units.value if wording else None
    earns = f"Following it earns at least {with_unit(_rounded_down(decision.value), unit)}"
    if len(decision.q) == 1 or not decision.open_rivals:
        later = f", and better choices later could add at most {loss}" if decision.max_loss > _AS_GOOD_AS_PROVED else ""
        return f"The advice is proved the best first action. {earns}{later}."
    if decision.max_loss <= _AS_GOOD_AS_PROVED:
        return f"The advice is the best found. {earns}, and no plan can earn over {loss} more."
    other = f"a plan that was not found could earn up to {loss} more"
    return f"The advice is the best found, and not proved best. {earns}; {other}."


def _rounded_down(value: float) -> str:
    unit = 10.0 ** min(math.floor(math.log10(abs(value) or 1)) - 2, -2)
    return leaf(math.floor(value / unit + 1e-6) * unit)


def precision_line(accuracy: Accuracy) -> str:
    within = f"Values are within {at_most(accuracy.error_bound)} of the true ones"
    return f"{within}, after {count(accuracy.iterations, 'iteration')} of the {accuracy.engine} engine."


def frequency_notes(decision: Decision, wording: Wording) -> list[str]:
    discount, left, units = decision.problem.model.timing.discount, decision.where.steps_left, wording.units
    notes = [f"Frequencies are discounted: a visit t {units.steps} from now counts {leaf(discount)}^t times."] * (
        discount < 1
    )
    if left and any(part.source == "reward" for part in wording.components.parts) and not decision.outlook:
        notes.append(
            f"A state's reward counts now and after each {units.step} that is left, so up to {left + 1:,} times."
        )
    return [
        *notes,
        *voice_at(decision).objective_lines(),
        *["The frequencies and the proof are about the plans that were found."] * bool(decision.q_upper),
        *["Frequencies follow the policy found so far, which may not be optimal."] * decision.accuracy.coarse,
    ]


def tie_words(decision: Decision) -> str:
    """Coarse values never show a tie, only that they cannot decide."""
    return "cannot be told apart at this precision" if decision.accuracy.coarse else "tie"


def how_it_ended(decision: Decision) -> str:
    if decision.outlook:
        return "The goal has been reached" if decision.outlook.sure else "This is a dead end"
    return "The run has ended"


def why_no_choice(decision: Decision) -> list[str]:
    value = number(decision.value, 6)
    if decision.where.steps_left == 0:
        reward = "expected reward" if decision.where.belief else "state's reward"
        return [f"There is no action to choose. The value is the {reward}, {value}."]
    end = how_it_ended(decision)
    return [f"{end}, so there is no action to choose. The value is {value}.", *voice_at(decision).objective_lines()]


def _q(q: float) -> str:
    """A huge Q, such as that of a prohibitive cost, has no true decimals."""
    return f"{q:.6f}" if abs(q) < 1e12 else f"{q:.12g}"


def advice(decision: Decision) -> str:
    lines = (_plan_lines if decision.q_upper else _choice_lines)(decision) if decision.tied else why_no_choice(decision)
    return "\n".join([state_line(decision), *lines, *caveats.lines(decision.caveats)])


def _plan_lines(decision: Decision) -> list[str]:
    actions, upper = decision.problem.names.actions, decision.q_upper or {}
    tied = [actions[action] for action in decision.tied]
    rows = [(actions[action], _q(decision.q[action]), _q(upper[action])) for action in decision.ranked]
    lines = [
        f"Action: {tied[0]}" + f" (the plans found for {listed(tied)} tie)" * bool(tied[1:]),
        standing_line(decision) or "",
    ]
    if decision.where.state.one_of_several and decision.start_value is not None and decision.start_upper is not None:
        lines.append(
            f"On average over all the starts, the optimum is "
            f"from {_q(decision.start_value)} to {_q(decision.start_upper)}."
        )
    return [*lines, *table([("action", "Q of the plan found", "Q at most"), *rows])]


def _choice_lines(decision: Decision) -> list[str]:
    actions, voice, mean = decision.problem.names.actions, voice_at(decision), decision.start_value
    tied = [actions[action] for action in decision.tied]
    rows = [(actions[action], _q(voice.sign * decision.q[action] + 0.0)) for action in decision.ranked]
    rows += [(actions[action], "may never arrive") for action in decision.risky]
    lines = [
        *voice.objective_lines(),
        f"Action: {tied[0]}" + f" ({listed(tied)} {tie_words(decision)})" * bool(tied[1:]),
        f"{voice.total}: {number(voice.sign * decision.value, 6)}",
    ]
    if decision.where.state.one_of_several and mean is not None and mean > -math.inf:
        lines.append(f"{voice.total} on average over all the starts: {number(voice.sign * mean, 6)}")
    if decision.outlook:
        lines.append(f"The policy {arrival(decision.outlook)}.")
    return [*lines, *table([("action", voice.each), *rows]), precision_line(decision.accuracy)]


def overview(solved: Overview) -> str:
    actions, (lowest, highest) = solved.problem.names.actions, (number(x, 6) for x in (solved.lowest, solved.highest))
    rows = [(actions[action], f"{share:.1%}") for action, share in enumerate(solved.shares) if share]
    return "\n".join(
        [
            *voice_of(solved.problem.objective).objective_lines(),
            f"Solved {count(solved.states, 'state')}; values run from {lowest} to {highest}.",
            *(table([("recommended", "of states"), *rows]) if rows else []),
            precision_line(solved.accuracy),
            *caveats.lines(solved.caveats),
        ]
    )
