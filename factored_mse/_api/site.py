"""What the explorer's page asks at a state."""

import threading
from typing import Any

from .._model.dynamics import MANY_STATES
from .._model.start import Where
from .._presenting import policy_html, why_html
from .._questions.summary import RuleSummary, summarise
from .._questions.tipping import tipping_point
from .._values import optimum
from .._values.problem import PhrasesLike
from .base_site import KEPT_SOLUTIONS, Address, BaseSite, Part, Weights, sheet_parts
from .cases import answer_cases
from .pages import Sheet


class SolutionSite(BaseSite):
    def __init__(self, solved: optimum.Optimum, first: Where, phrases: PhrasesLike, time_limit: float | None) -> None:
        super().__init__(solved.problem, solved.working, phrases, time_limit or solved.time_limit)
        self._solved, self._first = solved, first
        self._weighted, self._rules, self._lock = (
            dict[Weights, optimum.Optimum](),
            dict[Weights, RuleSummary](),
            threading.Lock(),
        )
        sections = "proof", "tipping", "policy", "cases"
        self._page = self._empty_page(sections=sections, case=self._controls(first, marks=True))

    def _parts(self, upload: bytes) -> dict[str, Part]:
        return {
            **sheet_parts(self._sheet),
            "advice": self._advice,
            "tipping": self._tipping,
            "policy": self._policy,
            "cases": lambda asked: self._cases(asked, upload),
            "saved": self._saved,
        }

    def _advice(self, asked: Address) -> dict[str, Any]:
        sheet = self._sheet(asked)
        found = sheet.alternatives
        return {
            "html": sheet.advice(asked.remark(sheet.wording, sheet.decision.allowed)),
            "deciding": sheet.deciding,
            "hints": why_html.hints(sheet.wording, found) if found else {},
            "impossible": found.impossible if found else [],
        }

    def _tipping(self, asked: Address) -> dict[str, Any]:
        sheet, name = self._sheet(asked, against_all=True), asked.single.get("topic", "")
        topic = next((t for t, each in enumerate(sheet.breakdown.topics) if each.name == name), None)
        if topic is None or sheet.decision.runner_up is None or not isinstance(sheet.values, optimum.Optimum):
            return {"text": "There is nothing to tip in this case.", "weight": None}
        point = tipping_point(sheet.values, sheet.argument, topic)
        return why_html.tipping_point(sheet.wording, point, dict(asked.weights).get(name, 1.0))

    def _policy(self, asked: Address) -> dict[str, Any]:
        if (summary := self._rules.get(asked.weights)) is None:
            solved = self._with_weights(asked.weights)
            summary = summarise(solved, solved.problem.breakdown("costs", self._words(asked)), None, None)
            self._rules = dict(list(self._rules.items())[-KEPT_SOLUTIONS:]) | {asked.weights: summary}
        return {"html": policy_html.rules(summary, self._sheet(asked).decision)}

    def _cases(self, asked: Address, upload: bytes) -> dict[str, Any]:
        solved = self._with_weights(asked.weights)
        state = None if self._first.state.unnamed else solved.problem.names.named(self._first.values)
        found = answer_cases(
            solved, upload, None if self._first.state.picked else state, self._first.steps_left, (), self._words(asked)
        )
        return {"html": found.html(live=True), "csv": found.csv}

    def _saved(self, asked: Address) -> dict[str, Any]:
        sheet, rules = self._sheet(asked), self._rules.get(asked.weights)
        parts = ({"proof": sheet.proof()} if sheet.decision.tied else {}) | (
            {"policy": policy_html.rules(rules, sheet.decision)} if rules else {}
        )
        return {"page": sheet.saved(None, **parts)}

    def _sheet(self, asked: Address, *, against_all: bool = False) -> Sheet:
        solved = self._with_weights(asked.weights)
        where = asked.where(solved.problem, self._first)
        decision = (values := solved.at(where)).decide(where)
        rivals = () if against_all else asked.rivals(decision.problem.names, decision.allowed)
        return Sheet(solved, values, decision, rivals, self._words(asked), asked.events)

    def _with_weights(self, weights: Weights) -> optimum.Optimum:
        if not weights:
            return self._solved
        if (found := self._weighted.get(weights)) is None:
            model = (problem := self._reweighted(weights)).model
            is_vast = model.start is None and model.names.states > MANY_STATES and not self._solved.all_states
            states = [self._first.values] if is_vast else None
            found = optimum.solve(problem, self._solved.settings, states, all_states=self._solved.all_states)
            with self._lock:
                self._weighted = dict(list(self._weighted.items())[1 - KEPT_SOLUTIONS :]) | {weights: found}
        return found
