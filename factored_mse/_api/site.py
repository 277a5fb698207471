"""What the explorer's page asks of a solution."""

import math
import os
import secrets
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from .._errors import InputError, quoted
from .._formats.files import read_toml
from .._limits import watching
from .._model.dynamics import MANY_STATES
from .._model.names import NUMBER
from .._model.start import Where
from .._objectives import plain
from .._options import whole
from .._presenting import html, policy_html, why_html
from .._presenting.advice_text import model_line
from .._presenting.condition_text import condition
from .._presenting.quantity_text import labels
from .._presenting.wording import wording_of
from .._questions.summary import RuleSummary, summarise
from .._questions.tipping import tipping_point
from .._rewards.topics import reweighted
from .._values import optimum
from .._values.problem import PhrasesLike, Problem
from .cases import answer_cases
from .pages import Sheet

if TYPE_CHECKING:
    from .._explorer.server import Query

_KEPT_SOLUTIONS, _MOST_EVENTS, _LISTED_VALUES = 4, 12, 200

Weights = tuple[tuple[str, float], ...]


class SolutionSite:
    """It keeps nothing of any visitor: each question comes with its whole case, as the page's address has it."""

    def __init__(self, solved: optimum.Optimum, first: Where, phrases: PhrasesLike, time_limit: float | None) -> None:
        self._solved, self._first, self._time_limit = solved, first, time_limit or solved.time_limit
        self._phrases = read_toml(phrases) if isinstance(phrases, str | os.PathLike) else phrases
        self._given = Problem(plain(solved.objective.given), solved.problem)
        self._breakdown = self._given.breakdown("costs", self._phrases)
        self._weighted, self._rules, self._lock = (
            dict[Weights, optimum.Optimum](),
            dict[Weights, RuleSummary](),
            threading.Lock(),
        )
        self._page = self._empty_page()

    def page(self) -> str:
        return self._page

    def _empty_page(self) -> str:
        wording, model, topics = wording_of(self._breakdown), self._given.model, self._breakdown.topics
        groups = why_html.variables_by_kind(wording)
        facts = {
            variable: [
                (condition(model.names, [{x: (v,)}]), wording.clause({x: (v,)}))
                for v in range(min(len(values), _LISTED_VALUES))
            ]
            for group in groups.values()
            for x, variable, values in group
        }
        has_weights = len(topics) > 1 and not self._solved.problem.breakdown().components.is_arrival
        live = {
            "facts": facts,
            "unit": wording.units.steps,
            "topics": list(zip((topic.name for topic in topics), labels(wording, topics), strict=True))
            if has_weights
            else [],
            "variables": model.names.variables,
        }
        case = html.part(
            "case",
            groups=groups,
            values=self._first.values,
            deciding=(),
            hints={},
            steps_left=self._first.steps_left,
            horizon=model.timing.horizon,
            unit=wording.units.steps,
            live=True,
            picked=self._first.state.picked,
        )
        return html.page("Explorer", live=live, case=case, footer=f"The model has {model_line(model)}.")

    def answer(self, part: str, query: "Query", upload: bytes) -> dict[str, Any]:
        parts: dict[str, Callable[[_Asked], dict[str, Any]]] = {
            "advice": self._advice,
            "proof": lambda asked: {"html": self._sheet(asked).proof()},
            "walk": self._walk,
            "tipping": self._tipping,
            "policy": self._policy,
            "cases": lambda asked: self._cases(asked, upload),
            "saved": self._saved,
        }
        if part not in parts:
            raise InputError(f"there is no question {quoted(part)}")
        with self._solved.working(), watching(time_limit=self._time_limit):
            return parts[part](_Asked(query))

    def _advice(self, asked: "_Asked") -> dict[str, Any]:
        sheet, remark = self._sheet(asked), None
        if asked.rival and not sheet.rivals and sheet.decision.tied:
            unwanted = sheet.wording.names.actions_like(asked.rival)[0]
            remark = f"{sheet.wording.subject(unwanted)} is not allowed in this case."
        found = sheet.alternatives
        return {
            "html": sheet.advice(remark),
            "deciding": sheet.deciding,
            "hints": why_html.hints(sheet.wording, found) if found else {},
            "impossible": found.impossible if found else [],
        }

    def _walk(self, asked: "_Asked") -> dict[str, Any]:
        sheet, name = self._sheet(asked), asked.single.get("take")
        action = sheet.wording.names.action(name) if name else None
        return {"html": sheet.outcomes(action, secrets.randbits(63), live=True)}

    def _tipping(self, asked: "_Asked") -> dict[str, Any]:
        sheet, name = self._sheet(asked, against_all=True), asked.single.get("topic", "")
        topic = next((t for t, each in enumerate(sheet.breakdown.topics) if each.name == name), None)
        if topic is None or sheet.decision.runner_up is None or not isinstance(sheet.values, optimum.Optimum):
            return {"text": "There is nothing to tip in this case.", "weight": None}
        point = tipping_point(sheet.values, sheet.argument, topic)
        return why_html.tipping_point(sheet.wording, point, dict(asked.weights).get(name, 1.0))

    def _policy(self, asked: "_Asked") -> dict[str, Any]:
        if (summary := self._rules.get(asked.weights)) is None:
            solved = self._with_weights(asked.weights)
            summary = summarise(solved, solved.problem.breakdown("costs", self._words(asked)), None, None)
            self._rules = dict(list(self._rules.items())[-_KEPT_SOLUTIONS:]) | {asked.weights: summary}
        return {"html": policy_html.rules(summary, self._sheet(asked).decision)}

    def _cases(self, asked: "_Asked", upload: bytes) -> dict[str, Any]:
        solved = self._with_weights(asked.weights)
        state = None if self._first.state.unnamed else solved.problem.names.named(self._first.values)
        found = answer_cases(
            solved, upload, None if self._first.state.picked else state, self._first.steps_left, (), self._words(asked)
        )
        return {"html": found.html(live=True), "csv": found.csv}

    def _saved(self, asked: "_Asked") -> dict[str, Any]:
        sheet, rules = self._sheet(asked), self._rules.get(asked.weights)
        parts = ({"proof": sheet.proof()} if sheet.decision.tied else {}) | (
            {"policy": policy_html.rules(rules, sheet.decision)} if rules else {}
        )
        return {"page": sheet.saved(None, **parts)}

    def _sheet(self, asked: "_Asked", *, against_all: bool = False) -> Sheet:
        solved, names = self._with_weights(asked.weights), self._solved.problem.names
        steps_left = self._first.steps_left if asked.steps_left is None else asked.steps_left
        where = solved.problem.where(names.named(self._first.values) | asked.state, steps_left)
        decision = (values := solved.at(where)).decide(where)
        rivals = () if against_all or not asked.rival else values.problem.names.actions_like(asked.rival)
        rivals = () if decision.best_of(rivals) is None else rivals
        return Sheet(solved, values, decision, rivals, self._words(asked), asked.events)

    def _words(self, asked: "_Asked") -> PhrasesLike:
        """A model that was reweighted has taken the topics in."""
        if not asked.weights or not isinstance(self._phrases, Mapping):
            return self._phrases
        return {table: entries for table, entries in self._phrases.items() if table != "topics"}

    def _with_weights(self, weights: Weights) -> optimum.Optimum:
        if not weights:
            return self._solved
        if (found := self._weighted.get(weights)) is None:
            model = reweighted(self._breakdown.components, self._breakdown.topics, dict(weights))
            is_vast = model.start is None and model.names.states > MANY_STATES and not self._solved.all_states
            problem, states = Problem(plain(model), self._given), [self._first.values] if is_vast else None
            found = optimum.solve(problem, self._solved.settings, states, all_states=self._solved.all_states)
            with self._lock:
                self._weighted = dict(list(self._weighted.items())[1 - _KEPT_SOLUTIONS :]) | {weights: found}
        return found


class _Asked:
    """An address holds s.VARIABLE=VALUE, steps_left, rival, w.TOPIC=WEIGHT, and any number of event=CONDITION."""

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


def _weight(topic: str, text: str) -> float:
    if not NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise InputError(f"the weight of {topic} must be a number, not {quoted(text)}")
    return float(text)
