"""Short lists of rules that make the sum of some costs small (after Rivest's decision lists, 1987).

A state follows the first rule whose box holds it and whose action it allows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Floats, Ints
from .._limits import checkpoint
from .._model.sets import Cube
from .boxes import best_box, inside

_TRIED_ACTIONS, _TRIED_PLACES = 3, 6


class BoxRule(NamedTuple):
    box: Cube
    action: int


class SpeltRule(NamedTuple):
    """A rule whose condition alone decides, as `evaluate` takes it."""

    rule: BoxRule
    alternatives: list[Cube]
    """Its box, joined by the action's precondition if that is needed."""


class RuleList(NamedTuple):
    rules: tuple[BoxRule, ...]
    defaults: tuple[int, ...]
    """Actions to fall back on, in turn. Every state allows one of them."""

    @property
    def whole(self) -> list[BoxRule]:
        return [*self.rules, *(BoxRule({}, action) for action in self.defaults)]


class Attempt(NamedTuple):
    """A list, evaluated exactly."""

    rules: RuleList
    loss: float
    """The mean over the start distribution."""

    @property
    def length(self) -> int:
        return len(self.rules.whole)


class Examples(NamedTuple):
    states: Ints
    arities: Sequence[int]
    allowed: NDArray[np.bool_]
    """By state and action."""

    def places(self, rules: RuleList) -> Ints:
        """The rule that each state follows."""
        places = np.full(len(self.states), len(whole := rules.whole) - 1, dtype=np.int32)
        for place, (box, action) in reversed(list(enumerate(whole))):
            places[inside(self.states, box, self.arities) & self.allowed[:, action]] = place
        return places

    def actions(self, rules: RuleList) -> Ints:
        return np.array([rule.action for rule in rules.whole], dtype=np.int32)[self.places(rules)]


class Learner:
    """Local search. `costs` is by state and action, and `defaults` lists the actions that every state allows."""

    def __init__(self, examples: Examples, costs: Floats, defaults: Sequence[int]) -> None:
        self._examples, self._costs, self._defaults = examples, costs, defaults

    def improved(self, rules: RuleList, length: int) -> RuleList:
        while len(rules.whole) < length and (longer := self._with_one_more(rules)) != rules:
            rules = longer
        for place in reversed(range(len(rules.rules))):
            without = rules._replace(rules=rules.rules[:place] + rules.rules[place + 1 :])
            rules = min(rules, self._inserted(without, place, rules.rules[place].action), key=self._total)
        if rules.rules:  # the rule that does least may do more elsewhere
            shorter = (rules._replace(rules=rules.rules[:i] + rules.rules[i + 1 :]) for i in range(len(rules.rules)))
            rules = min(rules, self._with_one_more(min(shorter, key=self._total)), key=self._total)
        return self._with_best_default(rules)

    def _with_one_more(self, rules: RuleList) -> RuleList:
        places = np.unique(np.linspace(0, len(rules.rules), _TRIED_PLACES).round().astype(int)).tolist()
        options = [self._inserted(rules, place) for place in places[::-1]]
        if self._defaults:  # or the old default keeps some states, and another takes the rest
            costs, last = self._costs[self._examples.places(rules) == len(rules.rules)], rules.defaults[0]
            for default in sorted(self._defaults, key=lambda a: np.minimum(costs[:, a], costs[:, last]).sum())[:2]:
                options.append(self._inserted(rules._replace(defaults=(default,)), len(rules.rules), last))
        return min(rules, *options, key=self._total)

    def _inserted(self, rules: RuleList, place: int, also: int | None = None) -> RuleList:
        checkpoint()
        (states, arities, allowed), reach = self._examples, self._examples.places(rules) >= place
        gains = ((self._paid(rules)[:, None] - self._costs) * allowed)[reach]
        hopes = gains.clip(min=0).sum(axis=0)
        best, found = 0.0, rules
        for action in dict.fromkeys([*np.argsort(-hopes)[:_TRIED_ACTIONS].tolist(), *([] if also is None else [also])]):
            if hopes[action] > best:
                box, gain = best_box(states[reach], gains[:, action], arities)
                if gain > best:
                    best = gain
                    found = rules._replace(rules=(*rules.rules[:place], BoxRule(box, action), *rules.rules[place:]))
        return found

    def _with_best_default(self, rules: RuleList) -> RuleList:
        costs = self._costs[self._examples.places(rules) == len(rules.rules)].sum(axis=0)
        best = min(rules.defaults[0], *self._defaults, key=costs.__getitem__) if self._defaults else None
        return rules if best is None else rules._replace(defaults=(best,))

    def _paid(self, rules: RuleList) -> Floats:
        paid: Floats = self._costs[np.arange(len(self._costs)), self._examples.actions(rules)]
        return paid

    def _total(self, rules: RuleList) -> float:
        return float(self._paid(rules).sum())
