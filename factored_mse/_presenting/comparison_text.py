"""A user's policy beside the optimal one, as text and JSON."""

from collections.abc import Iterator

import numpy as np

from .._questions.comparison import Comparison
from . import caveats, losses_text, proof_json, sentences
from .advice_json import Json, advice, finite, outlook
from .advice_text import frequency_notes, state_line, voice_at
from .contrast_text import Side, outweighing_lines
from .numbers import at_least, at_most, decimals_apart, leaf, listed, number
from .voice import arrival, voice_of
from .wording import Wording, wording_of

_OPTIMAL, _YOURS = ("The optimal policy", "the optimal policy"), ("Your policy", "your policy")
_FOUND = ("The policy found so far", "the policy found so far")
_TABLE_ROWS, _TOLD_LOSSES = 6, 3


def _ours(compared: Comparison) -> Side:
    return _FOUND if compared.evidence.decision.accuracy.coarse else _OPTIMAL


def data(compared: Comparison) -> Json:
    decision, wording = compared.evidence.decision, wording_of(compared.evidence.breakdown)
    return advice(decision) | {
        "error_bound": max(decision.accuracy.error_bound, compared.own.error) + compared.evidence.split_error,
        "policy": {wording.names.actions[a]: p for a, p in enumerate(compared.choice.tolist()) if p},
        "policy_value": finite(compared.own.value),
        **outlook(compared.outlook, "policy_"),
        "loss": finite(compared.loss),
        "min_loss": finite(compared.min_loss),
        "max_loss": finite(compared.max_loss),
        "optimal": not (compared.loss or compared.extra_cost or decision.accuracy.coarse),
        "losses": losses_text.groups(compared.groups, wording),
    }


def details(compared: Comparison) -> Json:
    columns = {"policy": compared.frequency.tolist(), "optimal": compared.evidence.advised}
    contrast = proof_json.contrast(wording_of(compared.evidence.breakdown), compared.contrast, _ours(compared), _YOURS)
    return {
        "components": proof_json.components(compared.evidence, columns),
        "contrast": contrast | {"gap": finite(compared.loss)},
    }


def text(compared: Comparison) -> str:
    decision, wording = compared.evidence.decision, wording_of(compared.evidence.breakdown)
    return "\n".join([state_line(decision, wording), *_lines(compared), *caveats.lines(decision.caveats)])


def _lines(compared: Comparison) -> Iterator[str]:
    decision, wording = compared.evidence.decision, wording_of(compared.evidence.breakdown)
    taken = np.flatnonzero(compared.choice).tolist()
    mistakes = list(losses_text.lines(compared.groups, wording, _TOLD_LOSSES))
    choice = listed([wording.action(a) + f" ({_percent(compared.choice[a])})" * (len(taken) > 1) for a in taken], "or")
    if compared.outlook and decision.outlook and np.isinf(compared.loss):
        yield f"Your policy chooses {choice}, and {arrival(compared.outlook, wording.units)}."
        ours = f"The advice is {wording.action(decision.action)}, which {arrival(decision.outlook, wording.units)}."
        yield f"It is not optimal here, since it may never arrive. {ours}"
        yield from ["", "Where it loses its chance of arriving:", *mistakes] * bool(mistakes)
        return
    decimals = max(2, decimals_apart(compared.own.value, decision.value) if compared.loss else 0)
    voice = voice_of(decision.problem.objective, decision.value, units=wording.units)
    yield f"Your policy chooses {choice}, and {voice.is_worth(compared.own.value, decimals)}."
    if compared.outlook:
        yield f"It {arrival(compared.outlook, wording.units)}."
    yield from _verdict_lines(compared, wording, taken, decimals)
    yield from ["", "Where the loss is:", *mistakes] * bool(mistakes)
    yield from _frequency_lines(compared, wording)
    if compared.loss:
        yield from ["", *outweighing_lines(wording, compared.contrast, _ours(compared), _YOURS)]
    yield from frequency_notes(decision, wording)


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
        if voice_at(decision).sign < 0:
            loses = f"costs {number(compared.loss)} more than the optimal {number(-decision.value, decimals)}"
        yield f"It is not optimal here: it {loses}. {first}"
    elif compared.extra_cost:
        more = number(compared.extra_cost)
        yield f"It is as likely to arrive as any policy, but its choice costs {more} more. {advice}"
    else:
        yield "It is optimal here." if voice_at(decision).weighs_topics else "It is as likely to arrive as any policy."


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
