"""The whole policy in a few rules."""

import math

from .._formats.files import PathLike, write_text
from .._presenting import html, summary_text
from .._presenting.extra import write_plot
from .explanation import Report


class Summary(Report):
    """A short list of rules, of which the first that matches decides. Get one from `Solution.summary`."""

    @property
    def rules(self) -> dict[str, str]:
        """From conditions to actions, as `evaluate` takes them."""
        return dict(self._data["rules"])

    @property
    def loss(self) -> float:
        """Against the optimal policy, on average over the start distribution, or over all states if there is none."""
        return math.inf if self._data["loss"] is None else float(self._data["loss"])

    def to_toml(self, path: PathLike | None = None) -> str:
        """The rules as `--policy` reads them, also written to `path` if given."""
        text = summary_text.toml(self.rules)
        if path is not None:
            write_text(path, text)
        return text

    def to_html(self, path: PathLike | None = None) -> str:
        """The rules and their loss as one self-contained page, also written to `path` if given."""
        page = html.page(
            "The plan in a few rules", policy=self._shown() if self._shown else html.part("plain", text=self._text)
        )
        if path is not None:
            write_text(path, page)
        return page

    def plot(self, path: PathLike) -> None:
        """Draw the loss against the number of rules, to a .png, .svg or .pdf `path`. It needs the `plot` extra."""
        losses = {row["length"]: row["loss"] for row in self._data["by_length"]}
        write_plot(path, lambda plots, kind: plots.loss_by_rules(losses, kind))
