"""A user's policy explained by its own values, as text and JSON."""

from collections.abc import Iterator

import numpy as np

from .._explaining.own_choice import OwnChoice
from . import certificate, goal_words, why_json
from .certificate import Json
from .numbers import listed, percent, significant
from .why_goal_text import WhyGoalText
from .why_text import WhyText
from .wording import Wording


class OwnChoiceText(WhyText):
    def __init__(self, own: OwnChoice, wording: Wording, reserved: int) -> None:
        self.own, self.noun = own, wording.action(own.why.decision.action)
        self.heading, self.ruled_out = "Better" if own.is_reversed else "Why", wording.action(own.decision.action)
        super().__init__(own.why, wording, reserved)

    def advice_line(self) -> str:
        own, wording = self.own, self.wording
        taken = sorted(np.flatnonzero(own.choice).tolist(), key=lambda action: -own.choice[action])
        choices = [wording.named_action(a) + f" ({percent(own.choice[a])})" * bool(taken[1:]) for a in taken]
        worth = goal_words.worth(own.decision, own.decision.value, 2).replace("worth", "and is worth")
        line = f"Your policy chooses {listed(choices, 'or', most=4)}, {worth}."
        return line + f" The reasons are about {wording.action(own.decision.action)}." * bool(taken[1:])

    def outlook_line(self) -> str | None:
        outlook = self.own.decision.outlook
        return outlook and f"Outlook: it {goal_words.arrival(outlook)}."

    def verdict(self) -> str:
        own, decision = self.own, self.own.decision
        if own.is_reversed:
            lead, beaten = self._lead(decision.action), self.wording.action(decision.action)
            return f"one step of look-ahead finds that {self.noun} beats {beaten} by {lead}."
        if decision.accuracy.objective.by_probability and not any(decision.q.values()):
            return "no first action helps: after each, the policy never arrives."
        if self.why.rival == decision.action:
            return "that is the policy's own choice; ask about another action."
        return super().verdict()

    def other_rivals(self) -> str | None:
        own, q = self.own, self.own.decision.q
        if not (others := [action for action in own.better if action != self.decision.action]):
            return None if own.is_reversed else super().other_rivals()
        if own.is_reversed:
            return f"Also better than its choice: {self.wording.actions(others, most=3)}."
        gain = significant(q[others[0]] - q[own.decision.action])
        return f"But one step of look-ahead finds a better action: {self.wording.action(others[0])}, by {gain}."

    def _losses_add_up(self) -> bool:
        return False

    @property
    def _has_rivals(self) -> bool:
        return True

    @property
    def _scope(self) -> str:
        return "visited state"

    def _closing_lines(self) -> Iterator[str]:
        if coming := self.next_sentence():
            yield f"Next: {coming}"
        if facts := self.deciding_facts():
            yield f"What decides its choice: {facts.replace('It is best in', 'It is chosen in')}"
        if self.why.grounds.unless:
            yield self.changes().replace("It would change", "Its choice would change", 1)
        else:
            yield "It makes this choice in every state that it visits."
        yield " ".join(filter(None, ["Each action is valued with your policy after it.", self.discount_note()]))


class OwnGoalChoiceText(OwnChoiceText, WhyGoalText):
    pass


def data(told: OwnChoiceText) -> Json:
    own, names = told.own, told.wording.names
    found, weighing = why_json.why(told), own.why.weighing
    for topic, shares in zip(found["topics"], weighing.shares.T, strict=False):
        topic["share"] = {names.actions[action]: float(shares[action]) for action in own.decision.q}
    worse = [action for action in own.decision.beaten if action not in own.better]
    return (
        found
        | certificate.decision(names, own.decision)
        | {
            "error_bound": found["error_bound"],
            "policy": {names.actions[action]: p for action, p in enumerate(own.choice.tolist()) if p},
            "better": names.actions[own.better[0]] if own.better else None,
            "reasons_for": names.actions[own.why.decision.action],
            "runner_up": names.actions[worse[0]] if worse else None,
        }
    )
