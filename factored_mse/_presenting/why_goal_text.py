"""The answer to "why" for a goal problem, which also says how surely and how soon (docs/goals.md)."""

from . import goal_words
from .numbers import count, significant
from .why_text import WhyText


class WhyGoalText(WhyText):
    def outlook_line(self) -> str | None:
        decision, risks = self.decision, self.why.risks
        assert decision.outlook is not None
        if decision.action == decision.accuracy.objective.giving_up:
            return f"Outlook: giving up costs {significant(0.0 - decision.value)}."
        told = goal_words.arrival(decision.outlook, risks[0].probability if risks else None)
        if not self._by_probability and abs(decision.value + decision.outlook.steps) > 1e-6 and decision.value:
            told += f", and {'costs' if decision.value < 0 else 'earns'} {significant(abs(decision.value))}"
        return f"Outlook: the plan {told}."

    def _tie_caution(self) -> str | None:
        return "once, but would not end the run sooner" if self.decision.accuracy.soonest else None

    def verdict(self) -> str:
        why, decision = self.why, self.decision
        if self._by_probability and not decision.value:
            return "the goal cannot be reached from here, whatever is done."
        if why.risks and (why.rival is None or self._by_probability):
            if self._by_probability and not (decision.outlook and decision.outlook.sure):
                return f"it is likelier to arrive than {self._rivals_at_risk()}."
            return f"it is sure to arrive, unlike {self._rivals_at_risk()}."
        if why.rival is None and decision.tied[1:] and decision.accuracy.soonest and not decision.accuracy.coarse:
            alike = "are as likely to arrive" if self._by_probability else "do equally well"
            return f"the {len(decision.q)} allowed actions {alike}, and none ends the run sooner than the advice."
        if self._by_probability and why.rival in decision.tied[1:] and not decision.accuracy.coarse:
            return f"{self.wording.action(why.rival)} is as likely to arrive, but would not end the run sooner."
        return super().verdict()

    def gain_sentences(self) -> list[str]:
        return [self._risk()] if self._risk_is_the_reason else [] if self._by_probability else super().gain_sentences()

    def cost_sentences(self) -> list[str]:
        return [] if self._by_probability else super().cost_sentences()

    def no_cost(self) -> str | None:
        return None if self._risk_is_the_reason else super().no_cost()

    def other_rivals(self) -> str | None:
        if self._risk_is_the_reason:
            return None
        if not self.why.risks:
            return super().other_rivals()
        more = len(self.why.risks) - 1
        others = f" {count(more, 'other action')} may never arrive either." * bool(more)
        return "\n".join(filter(None, [super().other_rivals(), f"Risk: {self._risk()}{others}"]))

    def reason(self, t: int) -> tuple[int, str]:
        return (self.why.risks[0].action, self._risk()) if self._by_probability else super().reason(t)

    def discount_note(self) -> str | None:
        return goal_words.objective_line(self.decision.accuracy.objective)

    def _lead(self, rival: int) -> str:
        if not goal_words.in_costs(self.decision):
            return super()._lead(rival)
        return f"{super()._lead(rival)} in cost"

    @property
    def _by_probability(self) -> bool:
        return self.decision.accuracy.objective.by_probability

    @property
    def _risk_is_the_reason(self) -> bool:
        return bool(self.why.risks) and (self.why.rival is None or self._by_probability)

    def _rivals_at_risk(self) -> str:
        first, *others = self.why.risks
        name = self.wording.action(first.action)
        return f"{name} and {count(len(others), 'other action')}" if others else name

    def _risk(self) -> str:
        return goal_words.risk_sentence(self.why.risks[0], self.wording, self.decision)
