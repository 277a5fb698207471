"""A user's policy beside the optimal one, as text and JSON."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._diagrams import Floats
from .._explaining.contrast import Contrast, contrast
from .._explaining.evidence import Evidence
from .._model.start import ChosenState
from . import certificate
from .contrast_text import outweighing_lines
from .numbers import at_most, decimals_apart, leaf, listed, number, table
from .summary_text import counting_note, state_line
from .wording import Wording

_OPTIMAL, _YOURS = ("The optimal policy", "the optimal policy"), ("Your policy", "your policy")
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
            "max_loss": max(0.0, decision.value - self.value + self.error),
            "optimal": not self.loss and not decision.values.coarse,
        }

    def details(self) -> certificate.Json:
        columns = {"policy": self.frequency.tolist(), "optimal": self.evidence.advised}
        return {
            "components": certificate.components(self.wording.scenarios, self.evidence, columns),
            "contrast": certificate.contrast(self.wording, self.contrast, _OPTIMAL, _YOURS),
        }

    def text(self) -> str:
        decision, wording = self.evidence.decision, self.wording
        taken = np.flatnonzero(self.choice).tolist()
        choice = listed([wording.action(a) + f" ({self.choice[a]:.0%})" * (len(taken) > 1) for a in taken], "or")
        decimals = max(2, decimals_apart(self.value, decision.value) if self.loss else 0)
        lines = [
            state_line(wording.names, self.state, decision.steps_left),
            f"Your policy chooses {choice}, and is worth {number(self.value, decimals)}.",
        ]
        if self.loss:
            first = f"The advice is {wording.action(decision.action)}."
            if set(taken) <= set(decision.tied):
                first = "No first choice is proved better: the loss comes later."
            optimum = number(decision.value, decimals)
            lines.append(f"It is not optimal here: it loses {number(self.loss)} of the optimal {optimum}. {first}")
        elif decision.values.coarse:
            loss = at_most(decision.value - self.value + self.error)
            lines.append(f"It cannot be told from the optimal policy at this precision: it loses at most {loss}.")
        else:
            lines.append("It is optimal here.")
        lines += self._frequency_lines()
        if self.loss:
            lines += ["", *outweighing_lines(wording, self.contrast, _OPTIMAL, _YOURS)]
        return "\n".join([*lines, *counting_note(wording.components.model)])

    def _frequency_lines(self) -> list[str]:
        leaves = self.wording.components.leaves
        earned = leaves * self.frequency
        order = np.argsort(-np.abs(earned), kind="stable")[: np.count_nonzero(earned)].tolist()
        shown = order if len(order) <= _TABLE_ROWS else order[: _TABLE_ROWS - 1]
        rows = [
            (number(self.frequency[s]), number(self.evidence.advised[s]), leaf(leaves[s]), number(earned[s]))
            for s in shown
        ]
        labels = [self.wording.scenario(scenario).label for scenario in shown]
        if rest := order[len(shown) :]:
            rows.append(("", "", "", number(earned[rest].sum())))
            labels.append(f"and {len(rest)} smaller ones")
        aligned = table([("times", "optimal", "leaf", "earns"), *rows], left=0)
        lines = [f"{row}  {label}" for row, label in zip(aligned, ["scenario", *labels], strict=True)]
        return ["", "Where your policy leads:", *lines] if rows else []
