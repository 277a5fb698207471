"""A user's policy beside the optimal one, as text and JSON."""

from collections.abc import Iterator

import numpy as np

from .._explaining.comparison import Comparison
from .._explaining.losses import Loss
from . import certificate, goal_words, losses_text, sentences
from .contrast_text import Side, outweighing_lines
from .numbers import at_least, at_most, decimals_apart, leaf, listed, number
from .summary_text import frequency_notes, state_line
from .wording import Wording

_OPTIMAL, _YOURS = ("The optimal policy", "the optimal policy"), ("Your policy", "your policy")
_FOUND = ("The policy found so far", "the policy found so far")
_TABLE_ROWS, _TOLD_LOSSES = 6, 3


def _ours(compared: Comparison) -> Side:
    return _FOUND if compared.evidence.decision.accuracy.coarse else _OPTIMAL


def _finite(x: float) -> float | None:
    """Cost has no value for a policy that may never arrive."""
    return x if np.isfinite(x) else None


def summary(compared: Comparison, wording: Wording) -> certificate.Json:
    decision, names = compared.evidence.decision, wording.names
    return certificate.decision(names, decision) | {
        "error_bound": max(decision.accuracy.error_bound, compared.outcome.value_error) + compared.evidence.split_error,
        "policy": {names.actions[a]: p for a, p in enumerate(compared.outcome.choice.tolist()) if p},
        "policy_value": _finite(compared.outcome.value),
        **certificate.outlook(compared.outcome.outlook, "policy_"),
        "loss": _finite(compared.loss),
        "min_loss": _finite(compared.min_loss),
        "max_loss": _finite(compared.max_loss),
        "optimal": not compared.loss and not decision.accuracy.coarse,
    }


def details(compared: Comparison, wording: Wording) -> certificate.Json:
    columns = {"policy": compared.frequency.tolist(), "optimal": compared.evidence.advised}
    return {
        "components": certificate.components(wording.scenarios, compared.evidence, columns),
        "contrast": certificate.contrast(wording, compared.contrast, _ours(compared), _YOURS)
        | {"gap": _finite(compared.loss)},
    }


def text(compared: Comparison, wording: Wording, losses: list[Loss]) -> str:
    where = ["", "Where the loss is:", *losses_text.lines(losses, wording, _TOLD_LOSSES)] * bool(losses)
    decision = compared.evidence.decision
    taken = np.flatnonzero(compared.outcome.choice).tolist()
    choice = listed(
        [wording.action(a) + f" ({_percent(compared.outcome.choice[a])})" * (len(taken) > 1) for a in taken], "or"
    )
    decimals = max(2, decimals_apart(compared.outcome.value, decision.value) if compared.loss else 0)
    state, outlook = state_line(wording.names, decision.state, decision.steps_left), compared.outcome.outlook
    worth = goal_words.worth(decision, compared.outcome.value, decimals).replace("worth", "and is worth")
    if outlook and decision.outlook and np.isinf(compared.loss):
        ours = f"The advice is {wording.action(decision.action)}, which {goal_words.arrival(decision.outlook)}."
        yours = f"Your policy chooses {choice}, and {goal_words.arrival(outlook)}."
        where[1:2] = ["Where it loses its chance of arriving:"] * bool(losses)
        return "\n".join([state, yours, f"It is not optimal here, since it may never arrive. {ours}", *where])
    lines = [
        state,
        f"Your policy chooses {choice}, {worth.replace('about ', '')}.",
        *([f"It {goal_words.arrival(outlook)}."] if outlook else []),
        *_verdict_lines(compared, wording, taken, decimals),
        *where,
        *_frequency_lines(compared, wording),
    ]
    if compared.loss:
        lines += ["", *outweighing_lines(wording, compared.contrast, _ours(compared), _YOURS)]
    return "\n".join([*lines, *frequency_notes(decision.accuracy)])


def _verdict_lines(compared: Comparison, wording: Wording, taken: list[int], decimals: int) -> Iterator[str]:
    decision, least, most = compared.evidence.decision, compared.min_loss, compared.max_loss
    coarse, advice = decision.accuracy.coarse, f"The advice is {wording.action(decision.action)}."
    if coarse and compared.loss:
        yield f"It is not optimal here: it loses between {at_least(least)} and {at_most(most)}. {advice}"
    elif coarse:
        yield f"It cannot be told from the optimal policy at this precision: it loses at most {at_most(most)}."
    elif compared.loss:
        first = "Its first choice is optimal: the loss comes later." if set(taken) <= set(decision.tied) else advice
        loses = f"loses {number(compared.loss)} of the optimal {number(decision.value, decimals)}"
        if goal_words.in_costs(decision):
            loses = f"costs {number(compared.loss)} more than the optimal {number(-decision.value, decimals)}"
        yield f"It is not optimal here: it {loses}. {first}"
    else:
        yield "It is optimal here."


def _frequency_lines(compared: Comparison, wording: Wording) -> list[str]:
    leaves, advised = wording.components.leaves, compared.evidence.advised
    earned, weight = leaves * compared.frequency, np.abs(leaves) * np.maximum(compared.frequency, advised)
    order = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)].tolist()
    shown = order if len(order) <= _TABLE_ROWS else order[: _TABLE_ROWS - 1]
    rows = [(number(compared.frequency[s]), number(advised[s]), leaf(leaves[s]), number(earned[s])) for s in shown]
    labels = [wording.scenario(scenario).label for scenario in shown]
    if rest := order[len(shown) :]:
        rows.append(("", "", "", number(earned[rest].sum())))
        labels.append(f"and {len(rest)} smaller ones")
    heading = ("times", "optimal" if _ours(compared) is _OPTIMAL else "found", "reward", "earns")
    lines = sentences.scenario_table(wording, [heading, *rows], shown, labels)
    return ["", "Where your policy leads:", *lines] if rows else []


def _percent(probability: float) -> str:
    return f"{number(100 * probability, decimals_apart(100 * probability, 100))}%"
