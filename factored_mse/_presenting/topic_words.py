"""What one topic's gain or loss consists of, in its own units: steps in a situation, or spent on an action."""

from functools import cached_property
from typing import NamedTuple

from .._model.names import State
from .._model.sets import Cube
from .._questions.contrast import Difference
from .._rewards.components import GIVING_UP
from .._rewards.topics import Topic, stem, tested_by
from .numbers import leaf, listed, percent, significant
from .wording import Wording

_SHOWN_CASES, _COUNTED_CASES = 2, 30
_LONG_CASE = _NAMED_ACTIONS = 3
_SAME_AMOUNT = 1e-9
_WORTH_A_MENTION = 0.2
"""A second difference is told if it is at least this share of the first."""
_ADDS_UP = 0.1
"""The differences that are told may miss the topic's worth by this share before the text says so."""


class _Detail(NamedTuple):
    scenario: int
    more: float
    """The advice's frequency less the rival's."""
    worth: float
    reward: float
    instead_of: float
    """The reward that those steps would otherwise have."""


class TopicWords:
    """For one state. What can no longer change from there is left out of every situation."""

    def __init__(self, wording: Wording, state: State, sides: tuple[int, int], differences: list[Difference]) -> None:
        self._wording, self._components, self._differences = wording, wording.components, differences
        self._state, self._sides = state, sides
        self._cases: dict[int, tuple[list[Cube], bool]] = {}

    def label(self, topic: Topic) -> str:
        """After "on"."""
        parts = [self._components.parts[c] for c in topic.components]
        if topic.named or len(parts[0].variables) < 2 or any(part.tests_action for part in parts):
            return topic.name
        if parts[1:]:
            return listed(tested_by(self._components, parts), most=4)
        return listed([self._wording.names.variables[x] for x in parts[0].variables], most=4)

    def sentence(self, topic: Topic, gain: float) -> tuple[str, bool]:
        """Of the advice, whether it gains or loses; and whether that tells of something which goes the other way."""
        worth = f"{'worth' if gain > 0 else 'a loss of'} {significant(abs(gain))}"
        if topic.cancels:
            return f"{self.label(topic)}: {self._now(topic)}; {worth} with later steps.", False
        largest = (d for c in topic.components for d in self._by_component.get(c, [])[:2])
        differences = sorted(largest, key=lambda d: (d.difference * gain < 0, -abs(d.difference)))
        if not differences or differences[0].difference * gain < 0:
            return f"{self.label(topic)}: {worth}.", False
        if not differences[1:] and (chances := self._once(differences[0])):
            return f"{self.label(topic)}: {chances}; {worth}.", False
        told, offset = self._summed(topic, differences) or self._largest(differences, gain)
        return f"{self.label(topic)}: " * (topic.named or len(topic.components) > 1) + f"{told}; {worth}.", offset

    def _once(self, item: Difference) -> str | None:
        """That happens at most once, so its frequency is a probability."""
        if self._components.ending(item.scenario) != GIVING_UP:
            return None
        cost = significant(abs(self._components.leaves[item.scenario]))
        return (
            f"in {percent(item.ours, item.theirs)} of runs, against {percent(item.theirs, item.ours)} (costing {cost})"
        )

    def _now(self, topic: Topic) -> str:
        """Parts that undo each other are only ever told together."""
        places = ([*self._state, *self._state, action] for action in self._sides)
        ours, theirs = (sum(self._components.parts[c].diagram.at(place) for c in topic.components) for place in places)
        if abs(ours - theirs) < _SAME_AMOUNT:
            return "the same now, but not later"
        verb, sign = ("costs", -1) if max(ours, theirs) < _SAME_AMOUNT else ("earns", 1)
        return "it {} {} now, against {}".format(verb, *(significant(round(sign * x, 9) + 0.0) for x in (ours, theirs)))

    @cached_property
    def _by_component(self) -> dict[int, list[Difference]]:
        found: dict[int, list[Difference]] = {}
        for difference in self._differences:
            found.setdefault(self._owner(difference), []).append(difference)
        return found

    def _owner(self, item: Difference) -> int:
        return int(self._components.owner[item.scenario])

    def _is_either_or(self, item: Difference) -> bool:
        """Not where runs end, since a step in neither is then possible."""
        return len(self._components.parts[self._owner(item)].leaves) == 2 and self._components.fixed_mass

    def _plainest(self, difference: Difference) -> _Detail:
        """Where a component has two scenarios, more of one is as much less of the other. Tell the simpler."""
        scenario, more = difference.scenario, difference.ours - difference.theirs
        reward = float(self._components.leaves[scenario])
        if self._is_either_or(difference):
            other = 2 * int(self._components.first[self._owner(difference)]) + 1 - scenario
            if self._effort(other) < self._effort(scenario):
                return _Detail(other, -more, difference.difference, difference.base, reward)
        return _Detail(scenario, more, difference.difference, reward, difference.base)

    def _effort(self, scenario: int) -> tuple[float, int]:
        if self._wording.phrase(scenario) is not None:
            return 0, 0
        cubes, complete = self._cover(scenario)
        values, selector = self._wording.names.values, self._components.manager.selector
        tests = [(x, chosen) for cube in cubes for x, chosen in cube.items() if x != selector]
        return len(tests) + len(cubes) if complete else float("inf"), sum(
            values[x][chosen[0]] == "false" for x, chosen in tests
        )

    def _summed(self, topic: Topic, differences: list[Difference]) -> tuple[str, bool] | None:
        """For three or more of one situation, each for another object, the largest differences and then their sum."""
        names = self._wording.names.variables
        kinds = {
            (part.tests_action, *part.leaves, *(stem(names[x]) for x in part.variables))
            for part in map(self._components.parts.__getitem__, topic.components)
        }
        if len(differences) < 3 or len(kinds) > 1 or not self._is_either_or(differences[0]):
            return None
        top = self._plainest(differences[0])
        total = top.more * sum(d.difference for d in differences) / top.worth
        told = self._told(top) + _price(top) * (abs(top.reward - top.instead_of) != 1)
        joint, against = "and", min(differences, key=lambda d: d.difference / top.worth)
        if against.difference / top.worth < -_WORTH_A_MENTION:
            joint, told = "for", f"{told}, though {self._told(self._plainest(against))}"
        direction = "more" if total > 0 else "fewer"
        net = f"a net {significant(abs(total))} {direction} over all {len(topic.components)} of that kind"
        return f"{told}, {joint} {net}", joint == "for"

    def _largest(self, differences: list[Difference], gain: float) -> tuple[str, bool]:
        top, second = differences[0], max(differences[1:], key=lambda d: abs(d.difference), default=None)
        details = [self._plainest(top)]
        if second and abs(second.difference) >= _WORTH_A_MENTION * abs(top.difference):
            details.append(self._plainest(second))
        evident = self._is_either_or(top) and all(abs(d.reward - d.instead_of) == 1 for d in details)
        joint = ", and " if details[-1].worth * gain > 0 else ", though "
        told = joint.join(self._told(detail) + _price(detail) * (not evident) for detail in details)
        worth = sum(detail.worth for detail in details)
        if abs(worth - gain) > abs(gain) * _ADDS_UP:
            more = (gain - worth) * gain > 0
            return told + (", and more besides" if more else ", partly offset"), not more or details[
                -1
            ].worth * gain < 0
        return told, details[-1].worth * gain < 0

    def _told(self, detail: _Detail) -> str:
        amount, wording, selector = significant(abs(detail.more)), self._wording, self._components.manager.selector
        direction, plural = "more" if detail.more > 0 else "fewer", "s" * (amount != "1")
        if (phrase := wording.phrase(detail.scenario)) is not None:
            return f"{amount} {direction} step{plural} where {phrase}"
        cubes, complete = self._cover(detail.scenario)
        if wording.goes_by_its_name(detail.scenario):
            return f"{amount} {direction} step{plural}"
        if not self._components.fixed_mass and len(cubes) == 1 and cubes[0].keys() <= {selector}:
            kinds = {stem(wording.names.actions[action]) for action in cubes[0].get(selector, ())}
            if not 0 < len(kinds) <= _NAMED_ACTIONS:  # their price tells them apart better than their names
                return f"{amount} {direction} step{plural}"
        chooses = any(selector in cube for cube in cubes)
        shown = cubes[: 1 if len(cubes[0]) > _LONG_CASE else _SHOWN_CASES] if cubes else [{}]
        cases = [wording.choice(cube) if chooses else wording.clause(cube) or "it applies" for cube in shown]
        others = len(cubes) - len(shown)
        more = f", or in {others if complete else 'many'} other case{'s' * (others > 1)}" * (others > 0)
        return f"{amount} {direction} step{plural} {'spent on' if chooses else 'where'} {', or '.join(cases)}{more}"

    def _cover(self, scenario: int) -> tuple[list[Cube], bool]:
        if scenario not in self._cases:
            scenarios, model = self._wording.scenarios, self._components.model
            members = scenarios.indicator(scenario)
            for x in self._components.parts[int(self._components.owner[scenario])].variables:
                if model.moves.is_settled(x, self._state[x]):
                    members = members.restrict(x, self._state[x])
            cubes, complete = scenarios.cover_of(members, _COUNTED_CASES)
            every = self._components.manager.selector, self._components.earning_actions  # what all pay is the state's
            cubes = [dict(test for test in cube.items() if test != every) for cube in cubes]
            self._cases[scenario] = cubes, complete
        return self._cases[scenario]


def _price(detail: _Detail) -> str:
    """What turns the steps into their worth."""
    reward, other = detail.reward, detail.instead_of
    if not reward:
        return f" ({'forgoing' if other > 0 else 'saving'} {significant(abs(other))} each)"
    close = abs(reward - other) < abs(reward) / 10
    amount, verb = leaf if close else significant, {True: "earning", False: "costing"}
    instead = f", not {f'{verb[other > 0]} ' * (reward * other < 0)}{amount(abs(other))}" if other else ""
    return f" ({verb[reward > 0]} {amount(abs(reward))} each{instead})"
