"""A user's policy beside the optimal one, as text and JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._diagrams import Floats
from .._explaining.contrast import Contrast, contrast
from .._explaining.evidence import Evidence
from .._model.start import ChosenState
from . import certificate
from .contrast_text import Side, outweighing_lines
from .numbers import at_least, at_most, decimals_apart, leaf, listed, number, table
from .summary_text import frequency_notes, precision_line, state_line
from .wording import Wording

_OPTIMAL, _YOURS = ("The optimal policy", "the optimal policy"), ("Your policy", "your policy")
_FOUND = ("The policy found so far", "the policy found so far")
_TABLE_ROWS = 6


@dataclass(frozen=True)
class PolicyReport:
    state: ChosenState
    evidence: Evidence
    """The optimal policy's."""
    wording: Wording
    choice: Floats
    """The probability of each action at the state."""
    value: float
    value_error: float
    frequency: Floats
    frequency_error: Floats

    @property
    def error(self) -> float:
        return self.value_error + self.evidence.decision.values.precision

    @property
    def loss(self) -> float:
        loss = self.evidence.decision.value - self.value
        return loss if loss > self.error else 0.0

    @property
    def loss_range(self) -> tuple[float, float]:
        loss = self.evidence.decision.value - self.value
        return max(0.0, loss - self.error), max(0.0, loss + self.error)

    @property
    def ours(self) -> Side:
        return _FOUND if self.evidence.decision.values.coarse else _OPTIMAL

    @cached_property
    def contrast(self) -> Contrast:
        ours, error = np.array(self.evidence.advised), self.evidence.error + self.frequency_error
        return contrast(self.evidence, ours, self.frequency, error, self.loss, tied=not self.loss)

    def summary(self) -> certificate.Json:
        decision, names = self.evidence.decision, self.wording.names
        return certificate.decision(names, self.state, decision) | {
            "error_bound": max(decision.values.error_bound, self.value_error) + self.evidence.dropped,
            "policy": {names.actions[a]: p for a, p in enumerate(self.choice.tolist()) if p},
            "policy_value": self.value,
            "loss": self.loss,
            "min_loss": self.loss_range[0],
            "max_loss": self.loss_range[1],
            "optimal": not self.loss and not decision.values.coarse,
        }

    def details(self) -> certificate.Json:
        columns = {"policy": self.frequency.tolist(), "optimal": self.evidence.advised}
        return {
            "components": certificate.components(self.wording.scenarios, self.evidence, columns),
            "contrast": certificate.contrast(self.wording, self.contrast, self.ours, _YOURS),
        }

    def text(self) -> str:
        decision, wording = self.evidence.decision, self.wording
        taken = np.flatnonzero(self.choice).tolist()
        choice = listed([wording.action(a) + f" ({_percent(self.choice[a])})" * (len(taken) > 1) for a in taken], "or")
        decimals = max(2, decimals_apart(self.value, decision.value) if self.loss else 0)
        lines = [
            state_line(wording.names, self.state, decision.steps_left),
            f"Your policy chooses {choice}, and is worth {number(self.value, decimals)}.",
            *self._verdict_lines(taken, decimals),
            *self._frequency_lines(),
        ]
        if self.loss:
            lines += ["", *outweighing_lines(wording, self.contrast, self.ours, _YOURS)]
        return "\n".join([*lines, *frequency_notes(decision.values)])

    def _verdict_lines(self, taken: list[int], decimals: int) -> Iterator[str]:
        decision, (least, most) = self.evidence.decision, self.loss_range
        coarse, advice = decision.values.coarse, f"The advice is {self.wording.action(decision.action)}."
        if coarse or not decision.values.converged:
            yield precision_line(decision.values)
        if coarse and self.loss:
            yield f"It is not optimal here: it loses between {at_least(least)} and {at_most(most)}. {advice}"
        elif coarse:
            yield f"It cannot be told from the optimal policy at this precision: it loses at most {at_most(most)}."
        elif self.loss:
            first = "Its first choice is optimal: the loss comes later." if set(taken) <= set(decision.tied) else advice
            optimum = number(decision.value, decimals)
            yield f"It is not optimal here: it loses {number(self.loss)} of the optimal {optimum}. {first}"
        else:
            yield "It is optimal here."

    def _frequency_lines(self) -> list[str]:
        leaves, advised = self.wording.components.leaves, self.evidence.advised
        earned, weight = leaves * self.frequency, np.abs(leaves) * np.maximum(self.frequency, advised)
        order = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)].tolist()
        shown = order if len(order) <= _TABLE_ROWS else order[: _TABLE_ROWS - 1]
        rows = [(number(self.frequency[s]), number(advised[s]), leaf(leaves[s]), number(earned[s])) for s in shown]
        labels = [self.wording.scenario(scenario).label for scenario in shown]
        if rest := order[len(shown) :]:
            rows.append(("", "", "", number(earned[rest].sum())))
            labels.append(f"and {len(rest)} smaller ones")
        aligned = table([("times", "optimal" if self.ours is _OPTIMAL else "found", "leaf", "earns"), *rows], left=0)
        lines = [f"{row}  {label}" for row, label in zip(aligned, ["scenario", *labels], strict=True)]
        return ["", "Where your policy leads:", *lines] if rows else []


def _percent(probability: float) -> str:
    return f"{number(100 * probability, decimals_apart(100 * probability, 100))}%"
