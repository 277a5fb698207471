"""The sentences of `why`, each made whole from the typed answer. Text, JSON and pages lay them out."""

import math
from collections.abc import Sequence
from functools import cached_property

from .._questions.account import Account, Point
from .._questions.tipping import GREATEST_WEIGHT, LEAST_WEIGHT, TippingPoint
from . import grounds_text, lookout_text, quantity_text, sentences, state_text
from .advice_text import standing_line, voice_at
from .numbers import apart, count, leaf, listed, percent, significant, with_unit
from .voice import arrival
from .wording import wording_of


def sentences_for(account: Account) -> "AdviceSentences":
    if account.lookout:
        return BeliefSentences(account)
    return (AdviceSentences if account.argument.verdict.choice is None else PolicySentences)(account)


class AdviceSentences:
    def __init__(self, account: Account) -> None:
        self.account, self.argument = account, account.argument
        self.decision, self.weighing = self.argument.verdict, self.argument.weighing
        self.wording, self.topics = wording_of(self.argument.breakdown), self.argument.breakdown.topics
        self.voice = voice_at(self.decision, self.wording.units)
        self.risks, self.delays, self.extra_costs, self._earned = self.argument.setbacks

    def label(self, topic: int) -> str:
        return self._labels[topic]

    @cached_property
    def _labels(self) -> list[str]:
        return quantity_text.labels(self.wording, self.topics)

    # The heading

    def state_line(self) -> str:
        return state_text.heading(self.wording, self.decision.where)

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
        if decision.ties_add_up:
            return f"{line}; {names} would do as well once, but tiny losses can add up."
        return f"{line}; {names} would do as well."

    def rival_line(self) -> str | None:
        argument = self.argument
        if argument.other in (None, self.decision.action) or argument.leader != self.decision.action:
            return None
        assert argument.other is not None
        rival = self.wording.named_action(argument.other)
        if argument.among > 1:
            rival += f", the best of the {argument.among:,} allowed actions that you asked about"
        return f"Compared with: {rival}{'' if argument.asked else ', the next best'}."

    def afterwards_line(self) -> str | None:
        if not self.account.points or self.decision.where.steps_left == 1:
            return None
        return f"Only this {self.wording.units.step}'s choice differs: after either, the advice is followed."

    def outlook_line(self) -> str | None:
        if (outlook := self.decision.outlook) is None:
            return None
        value, beside = self.decision.value, self.risks[0].probability if self.risks else None
        if outlook.quits == "now":
            return f"Outlook: giving up costs {self.wording.worth(significant(0.0 - value))}."
        told = arrival(outlook, self.wording.units, beside)
        if self.voice.weighs_topics and value and abs(value + outlook.steps) > 1e-6:
            told += f", and {'costs' if value < 0 else 'earns'} {self.wording.worth(significant(abs(value)))}"
        return f"Outlook: the plan {told}."

    @property
    def _has_rivals(self) -> bool:
        return self.decision.runner_up is not None or bool(self.decision.risky)

    # What goes better, and what goes worse

    def opening(self) -> list[str]:
        """All the sentences that come before the table."""
        return [*filter(None, [self.verdict()]), *self.gains(), *self.costs(), *self.other_rivals()]

    def verdict(self) -> str | None:
        """Where no topic is the reason."""
        decision, rival, coarse = self.decision, self.argument.rival, self.decision.accuracy.coarse
        if not self.voice.weighs_topics and not decision.value:
            when = "" if decision.where.steps_left is None else " in time"
            return f"The goal cannot be reached from here{when}, whatever is done."
        if self._risk_is_the_reason:
            return self._risk()
        if self._tie_is_broken:
            return self._tie_break()
        if rival == decision.action and self.argument.among > 1:
            return f"The advice is itself the best of the {self.argument.among:,} allowed actions that you asked about."
        if rival == decision.action:
            return "That is the advice itself; ask about another action."
        if len(decision.q) == 1:
            return "It is the only action that is allowed here."
        if rival is None:
            return self._all_tie()
        name = self.wording.subject(rival)
        if rival in self.weighing.unbeaten:
            return f"{name} is behind, but by too little to name sure reasons at this precision."
        if rival not in decision.tied:
            return None
        if coarse:
            return f"{name} cannot be told from it at this precision."
        if not self.voice.weighs_topics:
            return f"{name} is {self.voice.alike}{', and as cheap and quick' if decision.choice is None else ''}."
        return f"{name} is as good: {'the differences cancel' if self.account.points else 'they earn alike'}."

    def _all_tie(self) -> str:
        allowed = len(self.decision.q)
        actions = (
            f"{allowed:,} actions" if allowed == len(self.wording.names.actions) else f"{allowed:,} allowed actions"
        )
        if self.decision.accuracy.coarse:
            return f"The {actions} cannot be told apart at this precision."
        if not self.voice.weighs_topics:
            return f"The {actions} are all {self.voice.alike}."
        if self.decision.ties_add_up:
            return f"The {actions} do equally well once, but tiny losses can add up: keep to the advice."
        return f"The choice does not matter here: the {actions} all do equally well."

    def gains(self) -> list[str]:
        return [self.told(point) for point in self.account.points if point.gain > 0 and not self._tie_is_broken]

    def costs(self) -> list[str]:
        if self._tie_is_broken or not self.account.points or self.argument.rival is None:
            return []
        told = [self.told(point) for point in self.account.points if point.gain < 0]
        if len(self.weighing.costs(self.argument.rival)) > len(told):
            return [*told, f"What {'else ' if told else ''}goes worse is too small to matter."]
        if not told and any(point.is_mixed for point in self.account.points):
            return ["Only parts of that go worse, and the rest outweighs them."]
        has_offset = any(not quantity.better for point in self.account.points for quantity in point.quantities)
        return told or ["Nothing else that counts goes worse." if has_offset else "Nothing that counts goes worse."]

    def told(self, point: Point) -> str:
        """The first names the two actions, and the others follow on from it."""
        points, topic = self.account.points, self.topics[point.topic]
        is_paid = any(self.wording.components.parts[c].tests_action for c in topic.components)
        concern = self.label(point.topic) if topic.named or is_paid or not point.quantities[0].situation else None
        if point.rival != self.argument.rival:
            subject = f"Compared with {self.wording.action(point.rival)}, it"
        elif point is points[0]:
            subject = self.wording.subject(self.argument.leader)
        else:
            subject = (
                "It also"
                if (points[[each.topic for each in points].index(point.topic) - 1].gain > 0) == (point.gain > 0)
                else "It"
            )
        is_first = bool(points) and point is points[0]
        return quantity_text.sentences(wording_of(self.account.parts), point, concern, subject, is_first=is_first)

    def reason(self, topic: int) -> tuple[int, str]:
        """The rival that it is told against, and its sentence."""
        point = self.account.reason(topic)
        return (point.rival, self.told(point)) if point else (self.risks[0].action, self._risk())

    def other_rivals(self) -> list[str]:
        if self._risk_is_the_reason:
            return self._other_risks()
        lines = list(map(self.told, self.account.further))
        return [*lines, " ".join([self._risk(), *self._other_risks()])] if self.risks else lines

    # Arriving

    @property
    def _risk_is_the_reason(self) -> bool:
        return bool(self.risks) and (self.argument.rival is None or not self.voice.weighs_topics)

    def _risk(self) -> str:
        return sentences.risk(self.wording, self.risks[0], self.decision)

    def _other_risks(self) -> list[str]:
        others = count(len(self.risks) - 1, "other action")
        return [f"{others} would arrive no more often than that."] if self.risks[1:] else []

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
        wording, outlook, (first, *others) = self.wording, self.decision.outlook, self._dearer or self._slower
        assert outlook is not None
        advice, rival = wording.subject(self.decision.action), wording.action(first)
        who = f"The {len(self.decision.q):,} allowed actions are" if self.argument.rival is None else "The two are"
        if self._dearer:
            verb, sign = ("costs", -1) if self._earned <= 0 else ("earns", 1)
            ours, theirs = apart(sign * self._earned, sign * (self._earned - self.extra_costs[first]))
            told = f"{advice} {verb} {with_unit(ours, wording.units.value)} on average, against {theirs} for {rival}"
        else:
            ours, theirs = apart(outlook.steps, outlook.steps + self.delays[first])
            told = (
                f"{advice} ends the run sooner: it takes {wording.steps(ours)} on average, against {theirs} for {rival}"
            )
        lines = [f"{who} {self.voice.alike}.", f"{told}."]
        if others:
            lines.append(f"{count(len(others), 'other action')} would do no better than that.")
        level = [a for a, delay in self.delays.items() if not delay and not self.extra_costs.get(a)]
        if level and not self.argument.asked:
            lines.append(f"{wording.actions(level, most=3, capital=True)} would do just as well as the advice.")
        return " ".join(lines)

    # The balance

    def balance(self) -> str | None:
        """The lead in all, over the rival and over the rest."""
        if not (rivals := self.weighing.rivals):
            return None
        leader, (first, *others) = self.wording.action(self.argument.leader), rivals
        told = f"In all, {leader} is ahead of {self.wording.action(first)} by {self._lead(first)}"
        if not others:
            return f"{told}."
        if not others[1:]:
            return f"{told}, and of {self.wording.action(others[0])} by {self._lead(others[0])}."
        return f"{told}, and of the other {len(others):,} by {self._lead(others[0])} or more."

    def _lead(self, rival: int) -> str:
        lead = significant(self.decision.q[self.argument.leader] - self.decision.q[rival])
        return ("about " if self.decision.accuracy.coarse else "") + self.voice.with_unit(lead)

    def notes(self) -> list[str]:
        discount, step = self.decision.problem.model.timing.discount, self.wording.units.step
        if discount < 1 and self.account.points:
            return [f"In the table, each {step} counts {leaf(discount)} times the one before."]
        return self.voice.objective_lines()

    # What decides it

    def grounds(self) -> list[str]:
        grounds = self.argument.grounds
        assert grounds is not None
        if grounds.unless:
            facts = grounds_text.deciding_facts(self.wording, grounds, self.decision) if self._has_rivals else None
            return [*filter(None, [facts]), *grounds_text.changes(self.wording, grounds, self.decision)]
        if any([*self.delays.values(), *self.extra_costs.values()]):
            better = "cheaper" if self._dearer else "quicker"
            return [f"Elsewhere it is never worse in the end, but another action may be {better}."]
        return [grounds_text.no_change(self.wording, grounds, self.decision)]

    def tipping_lines(self, points: Sequence[TippingPoint] | None) -> list[str]:
        if points is not None and not points:
            return ["No weights to try: there are no topics to weigh against each other here."]
        return list(map(self._tipping_line, points or ()))

    def _tipping_line(self, point: TippingPoint) -> str:
        label = self.topics[point.topic].name
        if point.action is None:
            return f"No weight tried for {label}, from {LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g}, changes the advice."
        winner = self.wording.subject(point.action)
        return f"{winner} would win if {label} counted {point.weight:g} times as much (but not at {point.holds_at:g})."


class BeliefSentences(AdviceSentences):
    """Where the state is hidden, each action stands for the best plan found that begins with it."""

    def outlook_line(self) -> str | None:
        return standing_line(self.decision, self.wording)

    def afterwards_line(self) -> str | None:
        return super().afterwards_line() and "After either, the best plan found for it is followed."

    def balance(self) -> str | None:
        """A rival whose ceiling is above the advice's plan may be behind only for want of a better plan."""
        balance, rivals = super().balance(), self.weighing.rivals
        if balance is None or self.decision.accuracy.converged or set(rivals).isdisjoint(self.decision.open_rivals):
            return balance
        rival = next(action for action in rivals if action in self.decision.open_rivals)
        return (
            f"{balance} That compares the plans found: a better one for {self.wording.action(rival)} is not ruled out."
        )

    def _all_tie(self) -> str:
        if self.decision.accuracy.converged:
            return super()._all_tie()
        return f"The plans found for the {len(self.decision.q):,} actions all do equally well."

    def grounds(self) -> list[str]:
        assert self.account.lookout is not None
        return lookout_text.lines(self.wording, self.account.lookout, self.argument.other)


class PolicySentences(AdviceSentences):
    """For a user's policy, by its own values."""

    @property
    def _is_beaten(self) -> bool:
        return self.argument.leader != self.decision.action

    def advice_line(self) -> str:
        decision, wording, choice = self.decision, self.wording, self.decision.choice or {}
        taken, worth = sorted(choice, key=lambda action: -choice[action]), self.voice.is_worth(decision.value, 2)
        if not taken[1:]:
            return f"Your policy chooses {wording.named_action(decision.action)}, and {worth}."
        choices = listed([f"{wording.named_action(a)} ({percent(choice[a])})" for a in taken], "or", most=4)
        return f"Your policy chooses {choices}, and {worth}. The reasons are about {wording.action(decision.action)}."

    def outlook_line(self) -> str | None:
        return self.decision.outlook and f"Outlook: it {arrival(self.decision.outlook, self.wording.units)}."

    @property
    def _has_rivals(self) -> bool:
        return True

    def verdict(self) -> str | None:
        if self._is_beaten:
            leader, own = self.wording.named_action(self.argument.leader), self.wording.action(self.decision.action)
            return f"Here {leader} would be better than {own}, even with your policy after it."
        if not self.voice.weighs_topics and not any(self.decision.q.values()):
            return "No first action helps: after each, the policy never arrives."
        if self.argument.rival == self.decision.action:
            return "That is the policy's own choice; ask about another action."
        return super().verdict()

    def other_rivals(self) -> list[str]:
        decision, others = self.decision, [action for action in self.decision.better if action != self.argument.leader]
        if self._is_beaten:
            return [f"Also better than its choice: {self.wording.actions(others, most=3)}."] if others else []
        if not others:
            return super().other_rivals()
        gain = self.voice.with_unit(significant(decision.q[others[0]] - decision.q[decision.action]))
        return [f"But {self.wording.action(others[0])} would be better than its choice, by {gain}."]

    def grounds(self) -> list[str]:
        if self.argument.grounds and self.argument.grounds.unless:
            return super().grounds()
        return ["It makes this choice in every state that it visits."]

    def afterwards_line(self) -> str | None:
        return "Each action is valued with your policy after it."
