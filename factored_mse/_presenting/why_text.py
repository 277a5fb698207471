"""The answer to "why", as sentences (docs/why.md)."""

import math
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
"""The share of the largest cost, or of all the gains, below which an amount is only summed."""
_UNSEEN = 0.001
"""The share of the lead below which a gain is lost in the lead's rounding."""
_NAMED_FACTS, _NAMED_EXCEPTIONS = 7, 3


class _Chance(NamedTuple):
    """A next value, with its probability after one action and after the other."""

    fact: Cube
    this: float
    other: float


class _Room(NamedTuple):
    """How much there may be of each optional part."""

    roomy_state: bool = True
    """Whether several variables that share the state's commonest value are named, and not only counted."""
    many_facts: bool = True
    """Whether the variables that decide are named, where the best three facts mostly fail to."""
    extras: bool = True
    """Whether the largest gain that the argument does not need is described."""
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
    {"roomy_state": False},
    {"changes": 2},
    {"many_facts": False},
    {"changes": 1, "next_variables": 1},
    {"extras": False},
    {"asides": False},
    {"details": 1},
    {"costs": 1},
    {"spaced": False},
    {"next_variables": 0},
)
"""What gives way, in turn, until the text is short enough."""


class WhyText:
    """It says as much as fits in `MOST_WORDS`, less those that are `reserved`. Tipping points come on top."""

    noun, ruled_out, heading = "the advice", "the advice", "Why"

    def __init__(self, why: Why, wording: Wording, reserved: int = 0) -> None:
        self.why, self.wording, self.decision, self.weighing = why, wording, why.decision, why.weighing
        self.words = TopicWords(wording, why.decision, why.rival, why.differences)
        self._room = _Room()
        for cut in _CUTS:
            self._room = self._room._replace(**cut)
            opening = filter(None, [self.state_line(), self.advice_line(), self.outlook_line()])
            self.lines = [*opening, "", *self._weighing_lines(), *self._closing_lines()]
            if len(" ".join(self.lines).split()) + reserved <= MOST_WORDS:
                break

    def text(self) -> str:
        return "\n".join([*self.lines, *self.tipping_lines()])

    def state_line(self) -> str:
        names, decision, room = self.wording.names, self.decision, self._room
        return short_state_line(names, decision.state, decision.steps_left, spaced=room.spaced, roomy=room.roomy_state)

    def advice_line(self) -> str:
        decision, line = self.decision, f"Advice: {self.wording.named_action(self.decision.action)}"
        if not self._has_rivals or not (others := decision.tied[1:]):
            return f"{line}."
        names = (
            self.wording.actions(others)
            if len(others) < 3 and self._room.asides
            else count(len(others), "other action")
        )
        if decision.accuracy.coarse:
            return f"{line}; {names} cannot be told from it at this precision."
        return f"{line}; {names} would do as well{f' {caution}' if (caution := self._tie_caution()) else ''}."

    def outlook_line(self) -> str | None:
        return None

    def _tie_caution(self) -> str | None:
        return "once, but tiny losses can add up" if self._losses_add_up() else None

    @property
    def _is_runner_up(self) -> bool:
        return not self.why.asked and self.why.rival is not None

    @property
    def _has_rivals(self) -> bool:
        return self.decision.runner_up is not None or bool(self.decision.risky)

    def _losses_add_up(self) -> bool:
        """Whether the policy is stricter than the tie here: an action in it may lose much if taken at every step."""
        decision, accuracy = self.decision, self.decision.accuracy
        if accuracy.objective.horizon is not None or accuracy.objective.is_goal:
            return False
        loss = decision.q[decision.action] - min(decision.q[action] for action in decision.tied)
        harmless = max((1 - accuracy.objective.discount) * accuracy.error_bound, 16 * math.ulp(decision.value))
        return loss > harmless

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
            if self._losses_add_up():
                return f"{actions} do equally well for one step, but tiny losses can add up: keep to the advice."
            return f"the choice does not matter here: {actions} all do equally well."
        name = self.wording.action(rival)
        if rival in decision.tied and coarse:
            return f"it cannot be told from {name} at this precision."
        if rival in decision.tied:
            return f"{name} is as good; " + (
                "the differences cancel." if self.weighing.costs(rival) else "they earn alike."
            )
        unsure = " That is too little to name sure reasons at this precision." * (rival in self.weighing.unbeaten)
        return f"it beats {name}{', the next best,' * (not self.why.asked)} by {self._lead(rival)}.{unsure}"

    def _lead(self, rival: int) -> str:
        q = self.decision.q
        return "about " * self.decision.accuracy.coarse + significant(q[self.decision.action] - q[rival])

    def gain_sentences(self) -> list[str]:
        """The reasons that count against the rival, and what it gains besides."""
        if (rival := self.why.rival) is None:
            return []
        weighing, gains = self.weighing, self.weighing.gains[rival]
        gaining = sorted(np.flatnonzero(gains > 0).tolist(), key=lambda t: -gains[t])
        told = [t for t in weighing.reasons if gains[t] > 0] or gaining[:TOLD_COSTS]
        # A reason against every rival need not be the largest gain.
        told = list(dict.fromkeys(gaining[:1] + told))
        sentences, rest = [self.sentence(t) for t in told], [t for t in gaining if t not in told]
        if rest and self._room.extras and gains[rest[0]] > _WORTH_A_MENTION * gains[gaining].sum():
            sentences.append(f"also {self.sentence(rest.pop(0))}")
        if rest and gains[rest].sum() > _UNSEEN * gains.sum():
            sentences.append(f"also gains {significant(gains[rest].sum())} {self._on(rest)}.")
        return sentences

    def cost_sentences(self) -> list[str]:
        if (rival := self.why.rival) is None:
            return []
        costs, gains = self.weighing.costs(rival), self.weighing.gains[rival]
        told = [t for t in costs[: self._room.costs] if gains[t] <= _WORTH_A_MENTION * gains[costs[0]]]
        sentences, rest = [self.sentence(t) for t in told], costs[len(told) :]
        return [*sentences, f"also loses {significant(-gains[rest].sum())} {self._on(rest)}."] if rest else sentences

    def no_cost(self) -> str | None:
        """What stands in place of the costs, where there are gains alone."""
        if self.cost_sentences() or not (gains := self.gain_sentences()):
            return None
        offset = any(", though " in sentence or ", partly offset" in sentence for sentence in gains)
        return "only the offset above." if offset else "nothing in that comparison."

    def other_rivals(self) -> str | None:
        weighing, others = self.weighing, self.weighing.rivals[1:]
        if not others:
            return None
        least = self._lead(others[0])
        beaten = f"the other {len(others)}" if others[1:] else self.wording.action(others[0])
        further = [self.reason(t)[1] for t in weighing.reasons if weighing.gains[weighing.rivals[0], t] <= 0]
        if not self._room.asides:
            return " ".join([f"It beats {beaten}{' actions' * bool(others[1:])} too.", *further])
        same = f", for the same reason{'s' * (len(weighing.reasons) > 1)}" * (not further and not weighing.unbeaten)
        lead = f"{same}; the closest by {least}" if others[1:] else f" by {least}{same}"
        return " ".join([f"Other actions: it beats {beaten}{lead}.", *further])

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
        if len(weighing.rivals) == 2:
            return rival, f"There it gains {gain} on {label}."
        if not self._room.asides:
            return rival, f"Against some, it gains on {label}."
        return rival, f"Against {self.wording.action(rival)} it gains {gain} on {label}."

    def _weighing_lines(self) -> Iterator[str]:
        gains, costs = self.gain_sentences(), self.cost_sentences()
        yield from (f"{self.heading}: {self.verdict()}", *(f"  + {sentence}" for sentence in gains))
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
        state, rival = self.decision.state.values, self.wording.action(self.why.other or 0)
        rival = rival if len(rival.split()) <= 2 else "the next best" if self._is_runner_up else "the rival"
        ours, theirs = (self._likelier(sides) for sides in (values, [NextValue(x, q, p) for x, p, q in values]))
        if ours and theirs:
            return f"after {self.noun}, {self._chances(ours, '')}; after {rival}, {self._chances(theirs, '')}"
        if not ours:
            avoided = all(chance.other == 0 for chance in theirs)
            told = self._chances(theirs, "" if avoided else f" after {self.noun}")
            return f"after {rival}, {told}{f'; {self.noun} avoids that' * avoided}"
        if ours[0][1:] != (1, 0):
            return f"after {self.noun}, {self._chances(ours, f' after {rival}')}"
        as_now = self.wording.clause({x: (state[x],) for x in ours[0].fact})
        return f"after {self.noun}, {self._chances(ours, '')}; after {rival}, {as_now} as now"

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
        return (" and " if all(chance[1:] == (1, 0) for chance in chances) else ", and ").join(told)

    @property
    def _scope(self) -> str:
        return {"all": "state", "reachable": "reachable state", "horizon": "possible state"}[self.why.grounds.kind]

    def deciding_facts(self) -> str | None:
        grounds, state = self.why.grounds, self.decision.state.values
        if not grounds.unless or not self._has_rivals:
            return None
        facts = self.wording.clause(
            {x: (state[x],) for x in (grounds.mostly.facts if grounds.mostly else grounds.because)}
        )
        if not grounds.mostly:
            return f"{facts}."
        share, needed = f"{percent(grounds.mostly.share)} of {self._scope}s", len(grounds.because)
        if grounds.mostly.share >= 0.5:
            return f"mostly {facts}. It is best in {share} with those three facts; a guarantee takes {needed}."
        many = self._many_facts() if self._room.many_facts else f"{needed} facts"
        return f"{many}. It is best in only {share} where {facts}."

    def _many_facts(self) -> str:
        names, because = self.wording.names.variables, self.why.grounds.because
        others = [name for x, name in enumerate(names) if x not in because]
        if not others:
            return f"all {len(because)} variables together"
        if len(others) <= min(_NAMED_EXCEPTIONS, len(because) // 2):
            return f"{len(because)} variables together, all but {listed(others)}"
        if len(because) <= _NAMED_FACTS:
            return f"{listed([names[x] for x in because], most=_NAMED_FACTS)} together"
        return f"{len(because)} variables together"

    def changes(self) -> str:
        grounds = self.why.grounds
        if not grounds.unless and grounds.kind == "horizon":
            if grounds.states == 1:
                return "What would change it is not known: the model is too large to solve for other states."
            return f"It is among the best in all {count(grounds.states, 'state')} that a run can be in by now."
        if not grounds.unless:
            objective = self.decision.accuracy.objective
            sure = objective.is_goal and not objective.by_probability and objective.giving_up is None
            choice = " on the way to a sure arrival" if sure else " before the run ends" * objective.ends
            return f"Nothing would change it: it is among the best in every {self._scope}{choice}."
        by_action: dict[tuple[int, bool], list[Change]] = {}
        # In a planning problem nearly any change forbids the advice, so one example of that is enough.
        dull = self.decision.accuracy.objective.is_goal and grounds.unless[0].forbidden
        for change in grounds.unless[: 1 if dull else self._room.changes]:
            by_action.setdefault((change.action, change.forbidden), []).append(change)
        changes = [
            f"to {self.wording.action(action)}{' or an equal' * any(change.tied for change in told)} "
            f"if {'instead ' * (not place)}{self._alternatives(told)}"
            + f" (which rules {self.ruled_out} out)"
            * forbidden
            for place, ((action, forbidden), told) in enumerate(by_action.items())
        ]
        return f"{'It' if self._has_rivals else 'The advice'} would change {'; or '.join(changes)}."

    def _alternatives(self, changes: list[Change]) -> str:
        """Other values of one variable are told together."""
        x, *others = {x for change in changes for x in change.variables}
        if others:
            return ", or if ".join(map(self._change, changes))
        return self.wording.clause({x: tuple(sorted(change.state[x] for change in changes))})

    def _change(self, change: Change) -> str:
        changed = change.variables
        shown = changed if len(changed) <= _CHANGED_VARIABLES else changed[: _CHANGED_VARIABLES - 1]
        clause = self.wording.clause({x: (change.state[x],) for x in shown})
        return clause + f", with {len(changed) - len(shown)} more changes" * (shown != changed)

    def tipping_lines(self) -> Iterator[str]:
        if self.why.tipping == []:
            yield "No weights to try: there are no topics to weigh against each other here."
        yield from map(self._tipping_line, self.why.tipping or ())

    def _tipping_line(self, point: TippingPoint) -> str:
        label = self.words.label(self.weighing.topics[point.topic])
        if point.action is None:
            return f"No weight tried for {label}, from {LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g}, changes the advice."
        winner = self.wording.subject(point.action)
        return f"{winner} would win if {label} counted {point.weight:g} times as much (but not at {point.holds_at:g})."
