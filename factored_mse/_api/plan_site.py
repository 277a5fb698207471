"""What the explorer's page asks of a fitted plan."""

import secrets
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from .._model.start import Where
from .._policies.executors import Workers
from .._presenting import html, plan_html, why_html
from .._presenting.advice_text import model_line
from .._presenting.plan_text import PlanSentences
from .._presenting.wording import wording_of
from .._questions.nearby import next_states
from .._questions.plan_account import PlanAccount, PlanAdvice, plan_account, plan_advice
from .._values import planning
from .._values.futures import Recent
from .._values.planned import PlanValues
from .._values.planning import Planned
from .._values.problem import PhrasesLike, Problem
from .base_site import KEPT_SOLUTIONS, Address, BaseSite, Part, Weights


class PlanSite(BaseSite):
    def __init__(
        self,
        plan: Planned,
        first: Where,
        phrases: PhrasesLike,
        working: Callable[[], AbstractContextManager[object]],
        executor: Any,
        time_limit: float | None,
    ) -> None:
        super().__init__(plan.problem, working, phrases, time_limit)
        self._plan, self._first, self._workers, self._lock = plan, first, Workers(executor), threading.Lock()
        self._weighted, self._advised = Recent[Weights, Planned](KEPT_SOLUTIONS), Recent[object, PlanAdvice]()
        self._page = self._empty_page(sections=(), case=self._controls(first, marks=False))

    def _parts(self, upload: bytes) -> dict[str, Part]:
        return {"advice": self._advice, "walk": self._walk, "saved": self._saved}

    def _advice(self, asked: Address) -> dict[str, Any]:
        account = self._account(asked)
        remark = asked.remark(wording_of(account.advice.standing.breakdown), account.advice.standing.allowed)
        return {"html": plan_html.advice(account, added=asked.events, remark=remark)}

    def _walk(self, asked: Address) -> dict[str, Any]:
        action = self._plan.problem.names.action(name) if (name := asked.single.get("take")) else None
        return {"html": _outcomes(self._plan.problem, self._at(asked)[1], action, secrets.randbits(63), live=True)}

    def _saved(self, asked: Address) -> dict[str, Any]:
        return {"page": saved_page(self._plan.problem, self._account(asked))}

    def _account(self, asked: Address) -> PlanAccount:
        values, advice = self._at(asked)
        events = [*values.breakdown.phrases.events.values(), *map(values.breakdown.event, asked.events)]
        distinct = {(event.states, event.within): event for event in events}.values()
        rivals = asked.rivals(self._plan.problem.names, advice.standing.allowed)
        return plan_account(values, advice, rivals, list(distinct))

    def _at(self, asked: Address) -> tuple[PlanValues, PlanAdvice]:
        plan = self._with_weights(asked.weights)
        where = asked.where(plan.problem, self._first)
        values = PlanValues(plan, plan.problem.breakdown("costs", self._words(asked)), where.steps_left, self._workers)
        advice = self._advised.get((asked.weights, where.values, where.steps_left), lambda: plan_advice(values, where))
        return values, advice

    def _with_weights(self, weights: Weights) -> Planned:
        if not weights:
            return self._plan
        options = self._plan.options
        if self._plan.problem.start is None:
            options = replace(options, for_states=(*options.for_states, self._first.values))
        with self._lock:  # so that the parts of a page share one plan
            return self._weighted.get(
                weights, lambda: planning.planned(self._reweighted(weights), options, self._workers)
            )


def _outcomes(problem: Problem, advice: PlanAdvice, action: int | None, seed: int, *, live: bool) -> str:
    standing = advice.standing
    if advice.action is None:
        return why_html.no_outcomes()
    found = next_states(problem, standing.where, action if action in standing.allowed else advice.action, seed)
    return why_html.outcomes(wording_of(standing.breakdown), found, standing.allowed, live=live)


def saved_page(problem: Problem, account: PlanAccount) -> str:
    said = PlanSentences(account.advice)
    return html.page(
        said.advice_line(),
        advice=plan_html.advice(account),
        case=why_html.case(said.wording, said.standing.where, (), None, marks=False),
        walk=_outcomes(problem, account.advice, None, 0, live=False),
        footer=f"The model has {model_line(problem.model)}.",
    )
