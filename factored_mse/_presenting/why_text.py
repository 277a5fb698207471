"""The answer to "why", as sentences (docs/why.md)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._explaining.tipping import GREATEST_WEIGHT, LEAST_WEIGHT
from .._explaining.why import TOLD_COSTS, Change, NextValue, TippingPoint, Why
from .._model.sets import Cube
from .numbers import count, leaf, listed, percent, significant
from .summary_text import short_state_line
from .topic_words import TopicWords
from .wording import Wording

MOST_WORDS = 150

_CHANGED_VARIABLES = 4
_WORTH_A_MENTION = 0.1
"""The share of the largest cost, or of the lead, below which an amount is not described."""


class _Chance(NamedTuple):
    """A next value, with its probability after one action and after the other."""

    fact: Cube
    this: float
    other: float


class _Room(NamedTuple):
    """How much there may be of each optional part."""

    changes: int = 3
    next_variables: int = 2
    details: int = 2
    asides: bool = True
    """The names of tied actions, and the figures against rivals other than the runner-up."""
    costs: int = TOLD_COSTS
    spaced: bool = True
    """Whether the state reads x = a, and not x=a as it does after --state."""


_CUTS: tuple[dict[str, Any], ...] = (
    {},
    {"changes": 2},
    {"changes": 1, "next_variables": 1},
    {"asides": False},
    {"details": 1},
    {"costs": 1},
    {"spaced": False},
    {"next_variables": 0},
)
"""What gives way, in turn, until the text is short enough."""


class WhyText:
    """It says as much as fits in `MOST_WORDS`, less those that are `reserved`. Tipping points come on top."""

    def __init__(self, why: Why, wording: Wording, reserved: int = 0) -> None:
        self.why, self.wording, self.decision, self.weighing = why, wording, why.decision, why.weighing
        self.words = TopicWords(wording, why.decision, why.rival, why.differences)
        self._room = _Room()
        for cut in _CUTS:
            self._room = self._room._replace(**cut)
            self.lines = [self.state_line(), self.advice_line(), "", *self._weighing_lines(), *self._closing_lines()]
            if len(" ".join(self.lines).split()) + reserved <= MOST_WORDS:
                break

    def text(self) -> str:
        return "\n".join([*self.lines, *self._tipping_lines()])

    def state_line(self) -> str:
        return short_state_line(
            self.wording.names, self.decision.state, self.decision.steps_left, spaced=self._room.spaced
        )

    def advice_line(self) -> str:
        decision, line = self.decision, f"Advice: {self.wording.named_action(self.decision.action)}"
        if decision.runner_up is None or not (others := decision.tied[1:]):
            return f"{line}."
        names = (
            self.wording.actions(others)
            if len(others) < 3 and self._room.asides
            else count(len(others), "other action")
        )
        if decision.accuracy.coarse:
            return f"{line}; {names} cannot be told from it at this precision."
        return f"{line}; {names} would do as well."

    def verdict(self) -> str:
        decision, rival, coarse = self.decision, self.why.rival, self.decision.accuracy.coarse
        if rival == decision.action:
            return "that is the advice itself; ask about another action."
        if len(decision.q) == 1:
            return "it is the only action that is allowed here."
        if rival is None:
            actions = f"the {len(decision.q)} {'allowed ' * (len(decision.q) < len(self.wording.names.actions))}actions"
            if coarse:
                return f"{actions} cannot be told apart at this precision."
            return f"the choice does not matter here: {actions} all do equally well."
        name = self.wording.action(rival)
        if rival in decision.tied and coarse:
            return f"it cannot be told from {name} at this precision."
        if rival in decision.tied:
            return f"{name} is as good; " + (
                "the differences cancel." if self.weighing.costs(rival) else "they earn alike."
            )
        lead = f"{'about ' * coarse}{significant(decision.q[decision.action] - decision.q[rival])}"
        unsure = " That is too little to name sure reasons at this precision." * (rival in self.weighing.unbeaten)
        return f"it beats {name}{', the next best,' * (not self.why.asked)} by {lead}.{unsure}"

    def gain_sentences(self) -> list[str]:
        """The reasons that count against the rival, and what it gains besides."""
        if (rival := self.why.rival) is None:
            return []
        weighing, gains = self.weighing, self.weighing.gains[rival]
        gaining = sorted(np.flatnonzero(gains > 0).tolist(), key=lambda t: -gains[t])
        told = [t for t in weighing.reasons if gains[t] > 0] or gaining[:TOLD_COSTS]
        told = (
            gaining[:1] * (gaining[:1] != told[:1]) + told
        )  # a reason against every rival need not be the largest gain
        sentences, rest = [self.sentence(t) for t in told], [t for t in gaining if t not in told]
        if rest and gains[rest].sum() > _WORTH_A_MENTION * gains.sum():
            sentences.append(f"also {significant(gains[rest].sum())} {self._on(rest)}.")
        return sentences

    def cost_sentences(self) -> list[str]:
        if (rival := self.why.rival) is None:
            return []
        costs, gains = self.weighing.costs(rival), self.weighing.gains[rival]
        told = [t for t in costs[: self._room.costs] if gains[t] <= _WORTH_A_MENTION * gains[costs[0]]]
        sentences, rest = [self.sentence(t) for t in told], costs[len(told) :]
        return [*sentences, f"also {significant(-gains[rest].sum())} {self._on(rest)}."] if rest else sentences

    def no_cost(self) -> str | None:
        """What stands in place of the costs, where there are gains alone."""
        if self.cost_sentences() or not (gains := self.gain_sentences()):
            return None
        offset = any(", though " in sentence or ", partly offset" in sentence for sentence in gains)
        return "only what is offset above." if offset else "nothing in that comparison."

    def other_rivals(self) -> str | None:
        decision, weighing, others = self.decision, self.weighing, self.weighing.rivals[1:]
        if not others:
            return None
        least = significant(decision.q[decision.action] - decision.q[others[0]])
        beaten = (
            f"the other {len(others)} by {least} or more"
            if others[1:]
            else f"{self.wording.action(others[0])} by {least}"
        )
        further = [self.reason(t)[1] for t in weighing.reasons if weighing.gains[weighing.rivals[0], t] <= 0]
        if not self._room.asides:
            return " ".join(
                [f"It beats the other {len(others)} too." if others[1:] else f"It also beats {beaten}.", *further]
            )
        same = f", for the same reason{'s' * (len(weighing.reasons) > 1)}" * (not further and not weighing.unbeaten)
        return " ".join([f"Other actions: it beats {beaten}{same}.", *further])

    def next_sentence(self) -> str | None:
        return f"{self._next(self.why.next_values)}." if self.why.next_values and self._room.next_variables else None

    def discount_note(self) -> str | None:
        discount = self.decision.accuracy.objective.discount
        return (
            f"Each step counts {leaf(discount)} times the one before."
            if discount < 1 and self.why.differences
            else None
        )

    def _closing_lines(self) -> Iterator[str]:
        if coming := self.next_sentence():
            yield f"Next: {coming}"
        if facts := self.deciding_facts():
            yield f"What decides it: {facts}"
        yield from filter(None, [self.changes(), self.discount_note()])

    def sentence(self, t: int) -> str:
        """One topic, against the rival."""
        gain = float(self.weighing.gains[self.why.rival, t])
        return self.words.sentence(self.weighing.topics[t], gain, briefly=self._room.details < 2)

    def reason(self, t: int) -> tuple[int, str]:
        """The rival that a reason is told against, which is the best one that calls for it, and its sentence."""
        weighing = self.weighing
        if weighing.gains[weighing.rivals[0], t] > 0:
            return weighing.rivals[0], self.sentence(t)

        def needs_it(rival: int) -> bool:
            gains = weighing.gains[rival]
            return bool(gains[[r for r in weighing.reasons if r != t]].clip(min=0).sum() <= -gains.clip(max=0).sum())

        gaining = [rival for rival in weighing.rivals if weighing.gains[rival, t] > 0]
        rival = next(filter(needs_it, gaining), gaining[0])
        gain, label = significant(weighing.gains[rival, t]), self.words.label(weighing.topics[t])
        if not self._room.asides or len(weighing.rivals) == 2:
            return rival, f"That also rests on {label}."
        return rival, f"Against {self.wording.action(rival)} it gains {gain} on {label}."

    def _weighing_lines(self) -> Iterator[str]:
        gains, costs = self.gain_sentences(), self.cost_sentences()
        yield from (f"Why: {self.verdict()}", *(f"  + {sentence}" for sentence in gains))
        if costs:
            yield from ("What it costs:", *(f"  - {sentence}" for sentence in costs))
        elif nothing := self.no_cost():
            yield f"What it costs: {nothing}"
        yield from filter(None, [self.other_rivals()])

    def _on(self, topics: list[int]) -> str:
        labels = [self.words.label(self.weighing.topics[t]) for t in topics]
        return f"on {listed(labels)}" if len(" ".join(labels).split()) <= 4 else "elsewhere"

    def _next(self, values: list[NextValue]) -> str:
        """The changes that the advice makes likelier, and then those that the rival does."""
        state, rival = self.decision.state.values, self.wording.action(self.why.rival or 0)
        rival = rival if len(rival.split()) <= 2 else "the rival" if self.why.asked else "the next best"
        ours, theirs = (self._likelier(sides) for sides in (values, [NextValue(x, q, p) for x, p, q in values]))
        if ours and theirs:
            return f"{self._chances(ours, '')}; but after {rival}, {self._chances(theirs, '')}"
        if not ours:
            return f"after {rival}, {self._chances(theirs, ' after the advice')}" + "; the advice avoids that" * bool(
                theirs[0][1:] == (1, 0)
            )
        as_now = self.wording.clause({x: (state[x],) for x in ours[0].fact})
        stays = f"; but after {rival}, {as_now} as now" if ours[0][1:] == (1, 0) else ""
        return self._chances(ours, f" after {rival}") + stays

    def _likelier(self, values: list[NextValue]) -> list[_Chance]:
        """What becomes true comes before what becomes false."""
        state, names, found = self.decision.state.values, self.wording.names.values, []
        for x, ours, theirs in values:
            gains = np.where(np.arange(len(ours)) == state[x], 0, ours - theirs)
            if gains[v := int(gains.argmax())] > 0:
                found.append((gains[v] / (1 + (names[x][v] == "false")), _Chance({x: (v,)}, ours[v], theirs[v])))
        found.sort(key=lambda item: -item[0])
        return [chance for weight, chance in found[: self._room.next_variables] if weight > found[0][0] / 2]

    def _chances(self, chances: list[_Chance], after: str) -> str:
        told = []
        for fact, ours, theirs in chances:
            odds = f" (chance {percent(ours, theirs)}, against {percent(theirs, ours)}{after})"
            told.append(self.wording.clause(fact) + odds * bool((ours, theirs) != (1, 0)))
        return listed(told)

    @property
    def _scope(self) -> str:
        return "state" if self.why.grounds.everywhere else "reachable state"

    def deciding_facts(self) -> str | None:
        grounds, state = self.why.grounds, self.decision.state.values
        if not grounds.unless or self.decision.runner_up is None:
            return None
        facts = self.wording.clause(
            {x: (state[x],) for x in (grounds.mostly.facts if grounds.mostly else grounds.because)}
        )
        if not grounds.mostly:
            return f"{facts}."
        share = "only " * (grounds.mostly.share < 0.5) + percent(grounds.mostly.share)
        return f"{len(grounds.because)} facts together. It is best in {share} of {self._scope}s where {facts}."

    def changes(self) -> str:
        grounds = self.why.grounds
        if not grounds.unless:
            return f"Nothing would change it: it is among the best in every {self._scope}."
        by_action: dict[tuple[int, bool], list[str]] = {}
        for change in grounds.unless[: self._room.changes]:
            by_action.setdefault((change.action, change.forbidden), []).append(self._change(change))
        changes = [
            f"to {self.wording.action(action)} if {'instead ' * (not place)}{', or if '.join(told)}"
            + " (which rules the advice out)" * forbidden
            for place, ((action, forbidden), told) in enumerate(by_action.items())
        ]
        return f"It would change {'; or '.join(changes)}."

    def _change(self, change: Change) -> str:
        changed = change.variables
        shown = changed if len(changed) <= _CHANGED_VARIABLES else changed[: _CHANGED_VARIABLES - 1]
        clause = self.wording.clause({x: (change.state[x],) for x in shown})
        return clause + f", with {len(changed) - len(shown)} more changes" * (shown != changed)

    def _tipping_lines(self) -> Iterator[str]:
        if self.why.tipping == []:
            yield "No weights to try: there are no topics to weigh against each other here."
        yield from map(self._tipping_line, self.why.tipping or ())

    def _tipping_line(self, point: TippingPoint) -> str:
        label = self.words.label(self.weighing.topics[point.topic])
        if point.action is None:
            return f"No weight tried for {label}, from {LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g}, changes the advice."
        winner = self.wording.subject(point.action)
        return f"{winner} would win if {label} counted {point.weight:g} times as much (but not at {point.holds_at:g})."
