"""What the explorer's page asks alike of a state and of a belief."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from .._errors import InputError, quoted
from .._formats.files import read_toml
from .._limits import watching
from .._model.names import NUMBER, Names
from .._model.start import Where
from .._objectives import plain
from .._options import whole
from .._presenting import html
from .._presenting.advice_text import model_line
from .._presenting.condition_text import condition
from .._presenting.quantity_text import labels
from .._presenting.why_html import variables_by_kind
from .._presenting.wording import Wording, wording_of
from .._rewards.topics import reweighted
from .._values.problem import PhrasesLike, Problem
from .pages import Sheet

if TYPE_CHECKING:
    from .._explorer.server import Query

KEPT_SOLUTIONS = 4
_MOST_EVENTS, _LISTED_VALUES = 12, 200

Weights = tuple[tuple[str, float], ...]
Part = Callable[["Address"], dict[str, Any]]


class BaseSite(ABC):
    """It keeps nothing of any visitor: each question comes with its whole case, as the page's address has it."""

    _page: str

    def __init__(
        self,
        problem: Problem,
        working: Callable[[], AbstractContextManager[object]],
        phrases: PhrasesLike,
        time_limit: float | None,
    ) -> None:
        self._working, self._time_limit = working, time_limit
        self._phrases = read_toml(phrases) if isinstance(phrases, str | os.PathLike) else phrases
        self._given = Problem(plain(problem.objective.given), problem)
        self._breakdown = self._given.breakdown("costs", self._phrases)
        self._has_weights = len(self._breakdown.topics) > 1 and not problem.breakdown().components.is_arrival

    @abstractmethod
    def _parts(self, upload: bytes) -> dict[str, Part]:
        """The questions that it answers."""

    def page(self) -> str:
        return self._page

    def _controls(self, first: Where, *, marks: bool) -> str:
        wording = wording_of(self._breakdown)
        return html.part(
            "case",
            groups=variables_by_kind(wording),
            values=first.values,
            deciding=(),
            hints={},
            steps_left=first.steps_left,
            horizon=self._given.model.timing.horizon,
            unit=wording.units.steps,
            live=True,
            picked=first.state.picked,
            marks=marks,
        )

    def _empty_page(self, *, sections: Sequence[str], at_belief: bool = False, **parts: str) -> str:
        """`sections` are those that it has of proof, tipping, policy and cases."""
        wording, model, topics = wording_of(self._breakdown), self._given.model, self._breakdown.topics
        facts = {
            variable: [
                (condition(model.names, [{x: (v,)}]), wording.clause({x: (v,)}))
                for v in range(min(len(values), _LISTED_VALUES))
            ]
            for group in variables_by_kind(wording).values()
            for x, variable, values in group
        }
        live = {
            "sections": sections,
            "facts": facts,
            "unit": wording.units.steps,
            "topics": list(zip((topic.name for topic in topics), labels(wording, topics), strict=True))
            if self._has_weights
            else [],
            "variables": model.names.variables,
        }
        footer = f"The model has {model_line(model)}."
        return html.page("Explorer", live=live, at_belief=at_belief, footer=footer, **parts)

    def answer(self, part: str, query: "Query", upload: bytes) -> dict[str, Any]:
        if part not in (parts := self._parts(upload)):
            raise InputError(f"there is no question {quoted(part)}")
        with self._working(), watching(time_limit=self._time_limit):
            return parts[part](Address(query))

    def _words(self, asked: "Address") -> PhrasesLike:
        """A model that was reweighted has taken the topics in."""
        if not asked.weights or not isinstance(self._phrases, Mapping):
            return self._phrases
        return {table: entries for table, entries in self._phrases.items() if table != "topics"}

    def _reweighted(self, weights: Weights) -> Problem:
        model = reweighted(self._breakdown.components, self._breakdown.topics, dict(weights))
        return Problem(plain(model), self._given)


def sheet_parts(sheet: Callable[["Address"], Sheet]) -> dict[str, Part]:
    """The questions that are the same at a state and at a belief."""
    return {
        "proof": lambda asked: {"html": sheet(asked).proof()},
        "walk": lambda asked: {"html": sheet(asked).walk(asked.single.get("take"))},
    }


class Address:
    """It holds s.VARIABLE=VALUE, steps_left or history, rival, w.TOPIC=WEIGHT, and any number of event=CONDITION."""

    def __init__(self, query: "Query") -> None:
        self.single = dict(query)
        self.state = {key[2:]: value for key, value in query if key.startswith("s.")}
        self.rival, left = self.single.get("rival"), self.single.get("steps_left")
        self.steps_left = (
            None
            if left is None
            else whole(int(left) if left.isdecimal() and len(left) < 10 else left, "the steps left", 0)
        )
        weights = {key[2:]: _weight(key[2:], value) for key, value in query if key.startswith("w.")}
        self.weights: Weights = tuple(sorted(item for item in weights.items() if item[1] != 1))
        self.events = list(dict.fromkeys(value for key, value in query if key == "event"))
        if len(self.events) > _MOST_EVENTS:
            raise InputError(f"at most {_MOST_EVENTS} events can be added")

    def where(self, problem: Problem, first: Where) -> Where:
        """What it leaves out is as in the `first`."""
        steps_left = first.steps_left if self.steps_left is None else self.steps_left
        return problem.where(problem.names.named(first.values) | self.state, steps_left)

    def rivals(self, names: Names, allowed: Sequence[int]) -> tuple[int, ...]:
        """There are none unless one of them is allowed."""
        rivals = names.actions_like(self.rival) if self.rival else ()
        return () if set(rivals).isdisjoint(allowed) else rivals

    def remark(self, wording: Wording, allowed: Sequence[int]) -> str | None:
        if not self.rival or not allowed or self.rivals(wording.names, allowed):
            return None
        return f"{wording.subject(wording.names.actions_like(self.rival)[0])} is not allowed in this case."


def _weight(topic: str, text: str) -> float:
    if not NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise InputError(f"the weight of {topic} must be a number, not {quoted(text)}")
    return float(text)
