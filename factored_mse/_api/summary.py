"""The whole policy in a few rules."""

import math
import numbers

from .._errors import InputError, quoted
from .._explaining.rule_lists import Attempt
from .._formats.files import PathLike, write_text, writing
from .._options import limited
from .._presenting import rules_text
from .._presenting.extra import plotter
from .._workspace.problem import PhrasesLike
from .._workspace.rule_conditions import spelt_out
from .._workspace.summarising import attempts
from .._workspace.workspace import Workspace
from .answers import Answers, reported
from .explanation import Report

MAX_RULES = 200
_RULES, _RULES_FOR_A_LOSS = 10, 50


class Summary(Report):
    """A short list of rules, of which the first that matches decides. Get one from `Solution.summary`."""

    @property
    def rules(self) -> dict[str, str]:
        """From conditions to actions, as `evaluate` takes them."""
        return dict(self._data["rules"])

    @property
    def loss(self) -> float:
        """Against the optimal policy, at the model's start; with no start, the mean over all states."""
        return math.inf if self._data["loss"] is None else float(self._data["loss"])

    def to_toml(self, path: PathLike | None = None) -> str:
        """The rules as `--policy` reads them, also written to `path` if given."""
        text = rules_text.toml(self.rules)
        if path is not None:
            write_text(path, text)
        return text

    def plot(self, path: PathLike) -> None:
        """Draw the loss against the number of rules, to a .png, .svg or .pdf file. Needs the `plot` extra."""
        image = plotter(path, "loss_by_rules")(self.to_dict())
        with writing(path) as file:
            file.write(image)


def summarised(
    workspace: Workspace, answers: Answers, max_rules: int | None, max_loss: float | None, phrases: PhrasesLike
) -> Summary:
    if max_loss is not None and (
        isinstance(max_loss, bool) or not isinstance(max_loss, numbers.Real) or not float(max_loss) >= 0
    ):
        raise InputError(f"max_loss must be a number, 0 or more, not {quoted(max_loss)}")
    most = None if max_rules is None else limited(max_rules, "max_rules", 1, MAX_RULES)
    wording, curve = answers.wording("costs", phrases), list[tuple[rules_text.Spelt, Attempt]]()
    workspace.steps_to_decide(None)
    for attempt in attempts(workspace, most, _RULES if max_loss is None else _RULES_FOR_A_LOSS, max_loss or 0):
        spelt = spelt_out(workspace, attempt.rules)  # a rule can make a later one idle, so this may be no longer
        curve = [*(row for row in curve if len(row[0]) < len(spelt)), (spelt, attempt)]
    accuracy, max_loss = workspace.home.accuracy, None if max_loss is None else float(max_loss)
    text = rules_text.text(wording, curve, accuracy, max_loss)
    return reported(Summary, text, rules_text.data(wording.names, curve, accuracy, max_loss), answers.caveats(accuracy))
