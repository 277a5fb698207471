"""What comes of following a policy: frequencies, first passages and arrival, each kept for the next question."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Generic, TypeVar

from .._diagrams import Add
from .._engines import on_visited_states
from .._limits import current_budget
from .._model.start import Where
from .._rewards.components import Components
from .._solving.chain import PolicyChain
from .._solving.frequencies import Frequencies
from .._solving.goal.arrival import Arrival
from .._solving.passage import Passage
from .._solving.protocols import DecisionRules

Key = TypeVar("Key")
Kept = TypeVar("Kept")


class Recent(Generic[Key, Kept]):
    """A cache of large things, which gives way when a quarter of the memory budget is in use."""

    def __init__(self, most: int = 64) -> None:
        self._kept, self._most = dict[Key, Kept](), most

    def get(self, key: Key, make: Callable[[], Kept]) -> Kept:
        if (found := self._kept.get(key)) is None:
            budget = current_budget()
            self._kept = dict(list(self._kept.items())[-self._most :]) if 4 * budget.used < budget.limit else {}
            found = self._kept[key] = make()
        return found


class Acting:
    """A policy that goes on even where it can no longer arrive, and what has been forecast for it."""

    def __init__(self, rules: DecisionRules, counted: Callable[[], list[PolicyChain]]) -> None:
        """`counted` gives the chains on which its frequencies have been counted."""
        self.rules, self._counted, self._passages = rules, counted, Recent[Add, Passage]()

    def passage(self, event: Add) -> Passage:
        return self._passages.get(event, lambda: Passage.of(self.rules, event, self._counted()))


class Futures(ABC):
    def __init__(self, error_bound: float) -> None:
        self._error_bound, self._frequencies = error_bound, dict[Components, Frequencies]()
        self._near = Recent[object, list[Futures]](2)

    @property
    @abstractmethod
    def rules(self) -> DecisionRules: ...

    def near(self, where: Where) -> "Futures":
        """Those that serve one place: on just the states that can follow, if they are few, or else these."""

        def listed() -> list[Futures]:
            rules = on_visited_states(self.rules, where.values, where.steps_left)
            return [] if rules is None else [_Visited(rules, self._error_bound)]

        return next(iter(self._near.get((where.values, where.steps_left), listed)), self)

    @cached_property
    def arrival(self) -> Arrival:
        return Arrival(self.rules)

    @cached_property
    def acting(self) -> Acting:
        if self.rules.operator.dynamics.model.timing.is_goal:
            return Acting(replace(self.rules, ends=self.rules.operator.ends), list)
        counted = self._frequencies
        return Acting(self.rules, lambda: [chain for each in list(counted.values()) for chain in each.chains])

    def frequencies(self, components: Components) -> Frequencies:
        if components not in self._frequencies:
            self._frequencies[components] = Frequencies(self.rules, components, self._error_bound)
        return self._frequencies[components]


class _Visited(Futures):
    def __init__(self, rules: DecisionRules, error_bound: float) -> None:
        super().__init__(error_bound)
        self._rules = rules

    @property
    def rules(self) -> DecisionRules:
        return self._rules
