"""The questions behind each part of the page, whether it is live or saved."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .._model.phrases import Event
from .._presenting import belief_html, html, proof_html, why_html
from .._presenting.advice_text import model_line
from .._presenting.condition_text import condition
from .._presenting.why_sentences import sentences_for
from .._presenting.wording import Wording, wording_of
from .._questions.account import Account, account
from .._questions.explanation import explain
from .._questions.forecast import forecast
from .._questions.nearby import Alternatives, alternatives, next_states
from .._questions.proof import BoundKind
from .._questions.tipping import TippingPoint
from .._questions.why import Argument, why
from .._rewards.breakdown import Breakdown
from .._rewards.components import Split
from .._values.problem import PhrasesLike
from .._values.values import CountedValues
from .._values.verdict import Decision

_SAVED_RIVALS, _UNNAMED_EVENTS, _CHARTED_STEPS = 12, 2, 20


@dataclass(frozen=True)
class Sheet:
    """One case."""

    whole: CountedValues
    values: CountedValues
    """Those that answer at the state, which are for probability where cost has no value."""
    decision: Decision
    rivals: tuple[int, ...]
    phrases: PhrasesLike
    events: Sequence[str]
    """To chart, besides those that the phrases name."""

    @cached_property
    def breakdown(self) -> Breakdown:
        return self.values.problem.breakdown("costs", self.phrases)

    @property
    def wording(self) -> Wording:
        return wording_of(self.breakdown)

    @cached_property
    def argument(self) -> Argument[Decision]:
        return why(self.values, self.decision, self.breakdown, self.decision.contesting(self.rivals))

    @cached_property
    def versus(self) -> why_html.Versus:
        return self._versus(self.argument)

    @cached_property
    def alternatives(self) -> Alternatives | None:
        holding = self.values.holds(self.decision) if self.decision.tied else None
        return None if holding is None else alternatives(holding, self.decision.where.values)

    @property
    def deciding(self) -> tuple[int, ...]:
        grounds = self.argument.grounds if self.decision.tied else None
        return grounds.because if grounds and grounds.unless else ()

    def advice(self, remark: str | None) -> str:
        """On a live page."""
        if not self.decision.tied:
            return why_html.no_choice(self.decision, self.wording)
        return why_html.advice([self.versus], added=self.events, remark=remark)

    def walk(self, name: str | None) -> str:
        """On a live page, after the action with this name or else the advice."""
        return self.outcomes(self.wording.names.action(name) if name else None, secrets.randbits(63), live=True)

    def outcomes(self, action: int | None, seed: int, *, live: bool) -> str:
        if not self.decision.tied:
            return why_html.no_outcomes()
        taken = action if action is not None and action in self.decision.allowed else self.decision.action
        return self._outcomes(taken, seed, live=live)

    def _outcomes(self, action: int, seed: int, *, live: bool) -> str:
        found = next_states(self.values.problem, self.decision.where, action, seed)
        return why_html.outcomes(self.wording, found, self.decision.allowed, live=live)

    def _saved_case(self) -> str:
        return why_html.case(self.wording, self.decision.where, self.deciding, self.alternatives)

    def proof(
        self, split: Split = "costs", steps: int | None = None, bound: BoundKind = "paper", max_terms: int | None = None
    ) -> str:
        if not self.decision.tied:
            return html.part("remark", text="There is no choice here, and so nothing to prove.")
        breakdown, rival = self.values.problem.breakdown(split, self.phrases), self.decision.best_of(self.rivals)
        steps = _CHARTED_STEPS if steps is None else steps
        return proof_html.proof(
            explain(self.values, self.decision, breakdown, rival=rival, steps=steps, bound=bound, max_terms=max_terms)
        )

    def saved(self, tipping: Sequence[TippingPoint] | None = None, **parts: str) -> str:
        """A page that needs no server. It has the comparisons with the best few rivals, and any other `parts`."""
        decision, wording = self.decision, self.wording
        parts |= {"case": self._saved_case(), "footer": f"The model has {model_line(decision.problem.model)}."}
        at_belief = decision.where.belief is not None
        if not decision.tied:
            return html.page(
                "No choice to make", at_belief=at_belief, advice=why_html.no_choice(decision, wording), **parts
            )
        others = [a for a in decision.allowed if a not in (decision.action, self.argument.other)][: _SAVED_RIVALS - 1]
        arguments = [why(self.values, decision, self.breakdown, [rival]) for rival in others if not decision.better]
        told = sentences_for(self.versus.account)
        if tipping is not None:
            parts |= {"weights": html.part("lines", lines=told.tipping_lines(tipping))}
        advice = why_html.advice([self.versus, *map(self._versus, arguments)])
        return html.page(
            told.advice_line(), at_belief=at_belief, advice=advice, walk=self.outcomes(None, 0, live=False), **parts
        )

    def _versus(self, argument: Argument[Decision]) -> why_html.Versus:
        told = account(self.whole, argument)
        events = [
            *(self.breakdown.phrases.events.values() or _in_the_reasons(told)),
            *map(self.breakdown.event, self.events),
        ]
        distinct = {(event.states, event.within): event for event in events}.values()
        return why_html.Versus(
            told,
            [forecast(self.whole, self.decision, self.breakdown, event, None, argument.sides) for event in distinct],
        )


class BeliefSheet(Sheet):
    """One belief."""

    def case(self, *, live: bool) -> str:
        lookout = (
            self.values.lookout(self.decision.where, self.decision.action, None)
            if live and self.decision.tied
            else None
        )
        return belief_html.case(self.wording, self.decision, lookout, live=live)

    def _saved_case(self) -> str:
        return self.case(live=False)

    def _outcomes(self, action: int, seed: int, *, live: bool) -> str:
        lookout = self.values.lookout(self.decision.where, action, None)
        assert lookout is not None
        return belief_html.outcomes(self.wording, lookout, self.decision, live=live)


def _in_the_reasons(told: Account) -> list[Event]:
    """The events whose chances or times they give."""
    names, events = told.argument.verdict.problem.names, []
    for quantity in (quantity for point in told.points for quantity in point.quantities):
        if quantity.kind in ("chance", "steps_until") and quantity.situation and quantity.situation.cases:
            text = condition(names, quantity.situation.cases)
            events.append(Event(text, text, quantity.situation.members, quantity.within))
    return events[:_UNNAMED_EVENTS]
