"""The sentences of `why`, each made whole from the typed answer. Text, JSON and pages lay them out."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._questions.tipping import GREATEST_WEIGHT, LEAST_WEIGHT, TippingPoint
from .._questions.why import Argument
from .._values.verdict import Decision
from . import grounds_text, sentences, state_text
from .advice_text import voice_at
from .next_text import what_comes_next
from .numbers import count, leaf, listed, percent, significant
from .topic_words import TopicWords
from .voice import arrival, steps
from .wording import wording_of

_TOLD_COSTS = 2
_WORTH_A_MENTION = 0.1
"""The share of the largest cost, or of all the gains, below which an amount is only summed."""
_UNSEEN = 0.001
"""The share of the lead below which a gain is lost in the lead's rounding."""


def sentences_for(argument: Argument[Decision]) -> "AdviceSentences":
    return (AdviceSentences if argument.verdict.choice is None else PolicySentences)(argument)


class AdviceSentences:
    heading, facts_heading = "Why", "What decides it"

    def __init__(self, argument: Argument[Decision]) -> None:
        self.argument, self.decision, self.weighing = argument, argument.verdict, argument.weighing
        self.wording = wording_of(argument.breakdown)
        self.voice = voice_at(self.decision)
        self.topics = argument.breakdown.topics
        self.risks, self.delays, self.extra_costs = argument.setbacks
        sides = argument.leader, argument.rival or 0
        self.words = TopicWords(self.wording, self.decision.where.values, sides, argument.differences)

    # The opening

    def state_line(self) -> str:
        return f"State: {state_text.in_short(self.wording.names, self.decision.where)}"

    def advice_line(self) -> str:
        decision, line = self.decision, f"Advice: {self.wording.named_action(self.decision.action)}"
        if not self._has_rivals or not (others := decision.tied[1:]):
            return f"{line}."
        names = self.wording.actions(others) if len(others) < 3 else count(len(others), "other action")
        if decision.accuracy.coarse:
            return f"{line}; {names} cannot be told from it at this precision."
        if any(self.extra_costs.values()):
            return f"{line}; {names} would be as likely to arrive, but can cost more."
        if any(self.delays.values()):
            return f"{line}; {names} would do as well once, but can take longer."
        return f"{line}; {names} would do as well{' once, but tiny losses can add up' * decision.ties_add_up}."

    def outlook_line(self) -> str | None:
        if (outlook := self.decision.outlook) is None:
            return None
        value, told = self.decision.value, arrival(outlook, self.risks[0].probability if self.risks else None)
        if outlook.quits == "now":
            return f"Outlook: giving up costs {significant(0.0 - value)}."
        if self.voice.weighs_topics and value and abs(value + outlook.steps) > 1e-6:
            told += f", and {'costs' if value < 0 else 'earns'} {significant(abs(value))}"
        return f"Outlook: the plan {told}."

    @property
    def _has_rivals(self) -> bool:
        return self.decision.runner_up is not None or bool(self.decision.risky)

    # The verdict

    def verdict(self, *, capital: bool = False) -> str:
        """With `capital`, as a sentence of its own, and otherwise to follow the heading."""
        subject, rest = self._verdict()
        if isinstance(subject, int):
            return f"{(self.wording.subject if capital else self.wording.action)(subject)} {rest}"
        return f"{subject.capitalize() if capital else subject} {rest}"

    def _verdict(self) -> tuple[int | str, str]:
        """Its first word, or the action that it opens with; and the rest."""
        decision, rival, coarse = self.decision, self.argument.rival, self.decision.accuracy.coarse
        if not self.voice.weighs_topics and not decision.value:
            when = " in time" * (decision.where.steps_left is not None)
            return "the", f"goal cannot be reached from here{when}, whatever is done."
        if self._risk_is_the_reason:
            sure, (first, *others) = decision.outlook and decision.outlook.sure, self.risks
            whom = self.wording.action(first.action) + f" and {count(len(others), 'other action')}" * bool(others)
            return "it", f"is sure to arrive, unlike {whom}." if sure else f"is likelier to arrive than {whom}."
        if self._tie_is_broken:
            who = f"the {len(decision.q)} allowed actions are" if rival is None else f"{self.wording.action(rival)} is"
            return (
                "it",
                f"{'costs least' if self._dearer else 'ends the run soonest'}, though {who} {self.voice.alike}.",
            )
        if rival == decision.action:
            return "that", "is the advice itself; ask about another action."
        if len(decision.q) == 1:
            return "it", "is the only action that is allowed here."
        if rival is None:
            actions = f"{len(decision.q)} {'allowed ' * (len(decision.q) < len(self.wording.names.actions))}actions"
            if coarse:
                return "the", f"{actions} cannot be told apart at this precision."
            if not self.voice.weighs_topics:
                return "the", f"{actions} are all {self.voice.alike}."
            if decision.ties_add_up:
                return "the", f"{actions} do equally well for one step, but tiny losses can add up: keep to the advice."
            return "the", f"choice does not matter here: the {actions} all do equally well."
        if rival in decision.tied and coarse:
            return "it", f"cannot be told from {self.wording.action(rival)} at this precision."
        if rival in decision.tied and not self.voice.weighs_topics:
            return rival, f"is {self.voice.alike}{', and as cheap and quick' * (decision.choice is None)}."
        if rival in decision.tied:
            return (
                rival,
                f"is as good; {'the differences cancel' if self.weighing.costs(rival) else 'they earn alike'}.",
            )
        unsure = " That is too little to name sure reasons at this precision." * (rival in self.weighing.unbeaten)
        name = self.wording.action(rival) + ", the next best," * (not self.argument.asked)
        return "it", f"beats {name} by {self._lead(rival)}.{unsure}"

    def _lead(self, rival: int) -> str:
        lead = self.decision.q[self.argument.leader] - self.decision.q[rival]
        return "about " * self.decision.accuracy.coarse + significant(lead) + self.voice.unit

    # Arriving

    @property
    def _risk_is_the_reason(self) -> bool:
        return bool(self.risks) and (self.argument.rival is None or not self.voice.weighs_topics)

    @property
    def _tie_is_broken(self) -> bool:
        return bool(self._dearer or self._slower) and not self.decision.accuracy.coarse

    @cached_property
    def _slower(self) -> list[int]:
        """The tied actions in question that take longer, the least so first."""
        slower = [a for a, delay in self.delays.items() if delay > 0 and self.argument.other in (None, a)]
        return sorted(slower, key=lambda action: round(self.delays[action], 6))

    @cached_property
    def _dearer(self) -> list[int]:
        """Likewise, those that cost more, unless that is only because they take longer at 1 a step."""
        dearer = [a for a, cost in self.extra_costs.items() if cost > 0 and self.argument.other in (None, a)]
        by_time = all(math.isclose(self.extra_costs[a], self.delays[a], rel_tol=1e-6) for a in dearer)
        return [] if by_time else sorted(dearer, key=self.extra_costs.__getitem__)

    def _tie_break(self) -> str:
        first, *others = self._dearer or self._slower
        name, rest = self.wording.subject(first), f", and {count(len(others), 'other action')} at least as"
        if self._dearer:
            return (
                f"{name} costs {significant(self.extra_costs[first])} more on average{f'{rest} much' * bool(others)}."
            )
        told = f"{name} takes {steps(self.delays[first])} longer{f'{rest} long' * bool(others)}"
        if (level := [a for a, delay in self.delays.items() if not delay]) and not self.argument.asked:
            told += f"; {self.wording.actions(level, most=3)} {'are' if level[1:] else 'is'} as quick as the advice"
        return f"{told}."

    def _risk(self) -> str:
        return sentences.risk(self.wording, self.risks[0], self.decision)

    # Gains and costs

    def gains(self) -> list[str]:
        if self._risk_is_the_reason:
            return [self._risk()]
        return [self._tie_break()] if self._tie_is_broken else [sentence for sentence, _ in self._topic_gains]

    @cached_property
    def _topic_gains(self) -> list[tuple[str, bool]]:
        """The reasons that count against the rival, and what it gains besides; each with whether it has an offset."""
        if (rival := self.argument.rival) is None or not self.voice.weighs_topics:
            return []
        gains = self.weighing.gains[rival]
        gaining = sorted(np.flatnonzero(gains > 0).tolist(), key=lambda t: -gains[t])
        told = [t for t in self.weighing.reasons if gains[t] > 0] or gaining[:_TOLD_COSTS]
        told = list(dict.fromkeys(gaining[:1] + told))  # a reason against every rival need not be the largest gain
        found, rest = list(map(self._topic, told)), [t for t in gaining if t not in told]
        if rest and gains[rest[0]] > _WORTH_A_MENTION * gains[gaining].sum():
            sentence, offset = self._topic(rest.pop(0))
            found.append((f"also {sentence}", offset))
        if rest and gains[rest].sum() > _UNSEEN * gains.sum():
            found.append((f"also gains {significant(gains[rest].sum())} {self._on(rest)}.", False))
        return found

    def costs(self) -> list[str]:
        if (rival := self.argument.rival) is None or not self.voice.weighs_topics:
            return []
        costs, gains = self.weighing.costs(rival), self.weighing.gains[rival]
        told = [t for t in costs[:_TOLD_COSTS] if gains[t] <= _WORTH_A_MENTION * gains[costs[0]]]
        found, rest = [self._topic(t)[0] for t in told], costs[len(told) :]
        return [*found, f"also loses {significant(-gains[rest].sum())} {self._on(rest)}."] if rest else found

    def no_cost(self) -> str | None:
        """What stands in place of the costs, where there are gains alone."""
        if self.costs() or not self._topic_gains or self._tie_is_broken:
            return None
        return (
            "only the offset above."
            if any(offset for _, offset in self._topic_gains)
            else "nothing in that comparison."
        )

    def _topic(self, t: int) -> tuple[str, bool]:
        return self.words.sentence(self.topics[t], float(self.weighing.gains[self.argument.rival, t]))

    def _on(self, topics: list[int]) -> str:
        return f"on {listed([self.words.label(self.topics[t]) for t in topics])}" if len(topics) < 3 else "elsewhere"

    def reason(self, t: int) -> tuple[int, str]:
        """The rival that a reason is told against, which is the best one that calls for it, and its sentence."""
        weighing = self.weighing
        if not self.voice.weighs_topics:
            return self.risks[0].action, self._risk()
        if weighing.gains[weighing.rivals[0], t] > 0:
            return weighing.rivals[0], self._topic(t)[0]

        def needs_it(rival: int) -> bool:
            gains = weighing.gains[rival]
            return bool(gains[[r for r in weighing.reasons if r != t]].clip(min=0).sum() <= -gains.clip(max=0).sum())

        gaining = [rival for rival in weighing.rivals if weighing.gains[rival, t] > 0]
        rival = next(filter(needs_it, gaining), gaining[0])
        where = "There" if len(weighing.rivals) == 2 else f"Against {self.wording.action(rival)}"
        return rival, f"{where} it gains {significant(weighing.gains[rival, t])} on {self.words.label(self.topics[t])}."

    def other_rivals(self) -> list[str]:
        if self._risk_is_the_reason:
            return []
        weighing, lines = self.weighing, []
        if others := weighing.rivals[1:]:
            beaten = f"the other {len(others)}" if others[1:] else self.wording.action(others[0])
            further = [self.reason(t)[1] for t in weighing.reasons if weighing.gains[weighing.rivals[0], t] <= 0]
            same = f", for the same reason{'s' * (len(weighing.reasons) > 1)}" * (not further and not weighing.unbeaten)
            lead = (
                f"{same}; the closest by {self._lead(others[0])}"
                if others[1:]
                else f" by {self._lead(others[0])}{same}"
            )
            lines.append(" ".join([f"Other actions: it beats {beaten}{lead}.", *further]))
        if self.risks:
            more = f" {count(len(self.risks) - 1, 'other action')} may never arrive either." * bool(self.risks[1:])
            lines.append(f"Risk: {self._risk()}{more}")
        return lines

    # The closing

    def next_sentence(self) -> str | None:
        return self._next("the advice")

    def _next(self, leader: str) -> str | None:
        if (other := self.argument.other) is None or not self.argument.next_values:
            return None
        state = self.decision.where.values
        return what_comes_next(self.wording, state, self.argument.next_values, leader, self.wording.action(other))

    def deciding_facts(self) -> str | None:
        grounds = self.argument.grounds
        return (
            grounds_text.deciding_facts(self.wording, grounds, self.decision)
            if grounds and grounds.unless and self._has_rivals
            else None
        )

    def changes(self) -> str:
        grounds = self.argument.grounds
        assert grounds is not None
        if grounds.unless:
            return grounds_text.changes(
                self.wording, grounds, self.decision, "It" if self._has_rivals else "The advice", "the advice"
            )
        if any([*self.delays.values(), *self.extra_costs.values()]):
            better = "cheaper" if self._dearer else "quicker"
            return f"Elsewhere it is never worse in the end, but another action may be {better}."
        return grounds_text.no_change(self.wording, grounds, self.decision)

    def notes(self) -> list[str]:
        discount = self.decision.problem.model.timing.discount
        counts = [f"Each step counts {leaf(discount)} times the one before."]
        return self.voice.objective_lines() or counts * (discount < 1 and bool(self.argument.differences))

    def tipping_lines(self, points: Sequence[TippingPoint] | None) -> list[str]:
        if points is not None and not points:
            return ["No weights to try: there are no topics to weigh against each other here."]
        return list(map(self._tipping_line, points or ()))

    def _tipping_line(self, point: TippingPoint) -> str:
        label = self.words.label(self.topics[point.topic])
        if point.action is None:
            return f"No weight tried for {label}, from {LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g}, changes the advice."
        winner = self.wording.subject(point.action)
        return f"{winner} would win if {label} counted {point.weight:g} times as much (but not at {point.holds_at:g})."


class PolicySentences(AdviceSentences):
    """For a user's policy, by its own values."""

    facts_heading = "What decides its choice"

    def __init__(self, argument: Argument[Decision]) -> None:
        super().__init__(argument)
        self._is_beaten = argument.leader != argument.verdict.action
        self.heading = "Better" if self._is_beaten else "Why"

    def advice_line(self) -> str:
        decision, wording, choice = self.decision, self.wording, self.decision.choice or {}
        taken = sorted(choice, key=lambda action: -choice[action])
        choices = [wording.named_action(a) + f" ({percent(choice[a])})" * bool(taken[1:]) for a in taken]
        line = f"Your policy chooses {listed(choices, 'or', most=4)}, and {self.voice.is_worth(decision.value, 2)}."
        return line + f" The reasons are about {wording.action(decision.action)}." * bool(taken[1:])

    def outlook_line(self) -> str | None:
        return self.decision.outlook and f"Outlook: it {arrival(self.decision.outlook)}."

    @property
    def _has_rivals(self) -> bool:
        return True

    def _verdict(self) -> tuple[int | str, str]:
        decision, (leader, own) = self.decision, map(self.wording.action, (self.argument.leader, self.decision.action))
        if self._is_beaten:
            return "one", f"step of look-ahead finds that {leader} beats {own} by {self._lead(decision.action)}."
        if not self.voice.weighs_topics and not any(decision.q.values()):
            return "no", "first action helps: after each, the policy never arrives."
        if self.argument.rival == decision.action:
            return "that", "is the policy's own choice; ask about another action."
        return super()._verdict()

    def other_rivals(self) -> list[str]:
        decision, others = self.decision, [action for action in self.decision.better if action != self.argument.leader]
        if self._is_beaten:
            return [f"Also better than its choice: {self.wording.actions(others, most=3)}."] * bool(others)
        if not others:
            return super().other_rivals()
        gain = significant(decision.q[others[0]] - decision.q[decision.action])
        return [f"But one step of look-ahead finds a better action: {self.wording.action(others[0])}, by {gain}."]

    def next_sentence(self) -> str | None:
        return self._next(self.wording.action(self.argument.leader))

    def changes(self) -> str:
        if not ((grounds := self.argument.grounds) and grounds.unless):
            return "It makes this choice in every state that it visits."
        return grounds_text.changes(
            self.wording, grounds, self.decision, "Its choice", self.wording.action(self.decision.action)
        )

    def notes(self) -> list[str]:
        return ["Each action is valued with your policy after it.", *super().notes()]
