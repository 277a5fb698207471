"""The answer to "why" for a goal problem, which also says how surely and how soon (docs/goals.md)."""

import math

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
        if any(self.why.dearer.values()):
            return "at arriving, but can cost more"
        return "once, but can take longer" if any(self.why.delays.values()) else None

    def verdict(self) -> str:
        why, decision = self.why, self.decision
        if self._by_probability and not decision.value:
            when = " in time" * (decision.steps_left is not None)
            return f"the goal cannot be reached from here{when}, whatever is done."
        if why.risks and (why.rival is None or self._by_probability):
            if self._by_probability and not (decision.outlook and decision.outlook.sure):
                return f"it is likelier to arrive than {self._rivals_at_risk()}."
            return f"it is sure to arrive, unlike {self._rivals_at_risk()}."
        alike = "as likely to arrive" if self._by_probability else "as good in the end"
        if self._time_is_the_reason:
            who = (
                f"the {len(decision.q)} allowed actions are"
                if why.rival is None
                else f"{self.wording.action(why.rival)} is"
            )
            return f"it {'costs least' if self._dearer else 'ends the run soonest'}, though {who} {alike}."
        if self._by_probability and why.rival in decision.tied[1:] and not decision.accuracy.coarse:
            return f"{self.wording.action(why.rival)} is {alike}, and as cheap and quick."
        return super().verdict()

    def gain_sentences(self) -> list[str]:
        if self._risk_is_the_reason:
            return [self._risk()]
        if self._time_is_the_reason:
            return [self._delay()]
        return [] if self._by_probability else super().gain_sentences()

    def cost_sentences(self) -> list[str]:
        return [] if self._by_probability else super().cost_sentences()

    def no_cost(self) -> str | None:
        return None if self._risk_is_the_reason or self._time_is_the_reason else super().no_cost()

    def other_rivals(self) -> str | None:
        if self._risk_is_the_reason:
            return None
        if not self.why.risks:
            return super().other_rivals()
        more = len(self.why.risks) - 1
        others = f" {count(more, 'other action')} may never arrive either." * bool(more)
        return "\n".join(filter(None, [super().other_rivals(), f"Risk: {self._risk()}{others}"]))

    def changes(self) -> str:
        if self.why.grounds.unless or not any([*self.why.delays.values(), *self.why.dearer.values()]):
            return super().changes()
        better = "cheaper" if self._dearer else "quicker"
        return f"Elsewhere it is never worse in the end, but another action may be {better}."

    def reason(self, t: int) -> tuple[int, str]:
        return (self.why.risks[0].action, self._risk()) if self._by_probability else super().reason(t)

    def discount_note(self) -> str | None:
        return goal_words.objective_line(self.decision.accuracy.objective, self.decision.value)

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

    @property
    def _slower(self) -> list[int]:
        """The tied actions in question that take longer, the least so first."""
        why = self.why
        slower = [a for a, delay in why.delays.items() if delay > 0 and why.other in (None, a)]
        return sorted(slower, key=lambda action: round(why.delays[action], 6))

    @property
    def _dearer(self) -> list[int]:
        """Likewise, those that cost more, unless that is only because they take longer at 1 a step."""
        why = self.why
        dearer = [a for a, cost in why.dearer.items() if cost > 0 and why.other in (None, a)]
        by_time = all(math.isclose(why.dearer[a], why.delays[a], rel_tol=1e-6) for a in dearer)
        return [] if by_time else sorted(dearer, key=why.dearer.__getitem__)

    @property
    def _time_is_the_reason(self) -> bool:
        return bool(self._dearer or self._slower) and not self.decision.accuracy.coarse

    def _delay(self) -> str:
        if self._dearer:
            first, *others = self._dearer
            told = f"{self.wording.subject(first)} costs {significant(self.why.dearer[first])} more on average"
            return told + f", and {count(len(others), 'other action')} at least as much" * bool(others) + "."
        delays, (first, *others) = self.why.delays, self._slower
        told = f"{self.wording.subject(first)} takes {goal_words.steps(delays[first])} longer"
        told += f", and {count(len(others), 'other action')} at least as long" * bool(others)
        if (level := [a for a, delay in delays.items() if not delay]) and not self.why.asked:
            told += f"; {self.wording.actions(level, most=3)} {'are' if level[1:] else 'is'} as quick as the advice"
        return f"{told}."

    def _rivals_at_risk(self) -> str:
        first, *others = self.why.risks
        name = self.wording.action(first.action)
        return f"{name} and {count(len(others), 'other action')}" if others else name

    def _risk(self) -> str:
        return goal_words.risk_sentence(self.why.risks[0], self.wording, self.decision)
