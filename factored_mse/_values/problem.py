"""A model under an objective, with what all its values share."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from .._diagrams import Add
from .._errors import blaming, quoted, warn
from .._formats.files import PathLike, read_toml
from .._model.conditions import states_where
from .._model.dynamics import Dynamics, dynamics_of
from .._model.phrases import Phrases
from .._model.sets import Bdd, StateSets
from .._model.start import ChosenState, Where, completed, likeliest_start
from .._objectives import Objective
from .._policies.simulator import Simulator
from .._rewards.breakdown import Breakdown
from .._rewards.components import Components, Split
from .._rewards.scenarios import Scenarios
from .._rewards.topics import find_topics

StateLike = Mapping[str, object] | None
PhrasesLike = Mapping[str, Any] | PathLike | None


class Problem:
    def __init__(self, objective: Objective, origin: "Problem | None" = None) -> None:
        """Sets of states are shared with the `origin`, which has the same variables."""
        self.objective, self.model, self._origin = objective, objective.model, origin
        self.names, self._breakdowns = self.model.names, dict[Split, Breakdown]()

    @cached_property
    def start(self) -> ChosenState | None:
        return likeliest_start(self.model)

    @cached_property
    def sets(self) -> StateSets:
        if self._origin and self._origin.names is self.names:
            return self._origin.sets
        return StateSets(self.names, self.model.manager.order)

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.model)

    @cached_property
    def dynamics(self) -> Dynamics:
        """For work on diagrams outside any solve, which has its own within its own memory limit."""
        return dynamics_of(self.model)

    def state(self, state: StateLike) -> ChosenState:
        return completed(self.names, state, self.start)

    def where(self, state: StateLike, steps_left: int | None = None) -> Where:
        return Where(self.state(state), self.model.timing.steps_left(steps_left))

    def state_set(self, members: Add) -> Bdd:
        """The `dd` function for a 0/1 diagram of any manager over the model's variables."""
        manager = self.model.manager
        return self.sets.of(manager, manager.transfer([members])[0], range(manager.n))

    def indicator(self, states: Bdd | str) -> Add:
        """The inverse, in the model's manager. It also takes a condition."""
        if isinstance(states, str):
            return states_where(self.names, self.model.manager, states)
        return self.sets.indicator(self.model.manager, states)

    def breakdown(self, split: Split = "costs", phrases: PhrasesLike = None) -> Breakdown:
        """The components for this split, in the model's own words or in a user's."""
        model, own_rewards = self.model, self.model is self.objective.given
        if split not in self._breakdowns:
            scenarios = Scenarios(Components(model, split), self.sets)
            own = Phrases.checked(model.names, scenarios.components.manager, model.phrases)
            if split == "costs" and own_rewards and not any(part.topic for part in scenarios.components.parts):
                _warn_of_idle(own, scenarios, "the model's phrases")
            self._breakdowns.setdefault(split, Breakdown(scenarios, own))
        if phrases is None:
            return self._breakdowns[split]
        scenarios, manager = self._breakdowns[split].scenarios, self._breakdowns[split].components.manager
        source, given = (
            (phrases, read_toml(phrases)) if isinstance(phrases, str | os.PathLike) else ("phrases", phrases)
        )
        with blaming(source):
            checked = Phrases.checked(model.names, manager, given)
            checked.require_observed(model.observations)
            if own_rewards:
                _warn_of_idle(checked, scenarios, source)
            if model.by_probability:
                given = {table: entries for table, entries in given.items() if table != "topics"}
            both = Phrases.checked(model.names, manager, model.phrases, given)
            if split == "costs" and both.topics[-1]:
                find_topics(scenarios.components, both.topics)  # so that its errors name their source
        return Breakdown(scenarios, both)


def _warn_of_idle(phrases: Phrases, scenarios: Scenarios, source: object) -> None:
    for states in phrases.scenarios:
        if not scenarios.includes(states):
            warn(
                f"{source}: the phrase for {quoted(phrases.conditions[states])} is not used, "
                "since no scenario is exactly those states; explain --json lists the scenarios"
            )
