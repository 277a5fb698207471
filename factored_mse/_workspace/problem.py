"""A model, with what all its solutions share."""

import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from .._diagrams import Add
from .._errors import ModelWarning, blaming, quoted
from .._formats.files import PathLike, read_toml
from .._model.conditions import states_where
from .._model.model import Model
from .._model.names import State
from .._model.phrases import Phrases
from .._model.sets import Bdd, StateSets
from .._model.start import ChosenState, completed, likeliest_start
from .._presenting.wording import Wording
from .._rewards.components import Components, Split
from .._rewards.scenarios import Scenarios
from .._rewards.topics import find_topics

StateLike = Mapping[str, object] | None
PhrasesLike = Mapping[str, Any] | PathLike | None


class Problem:
    def __init__(self, model: Model, origin: "Problem | None" = None) -> None:
        self.model, self.names, self.objective, self._origin = model, model.names, model.objective, origin

    @cached_property
    def start(self) -> ChosenState | None:
        return likeliest_start(self.model)

    @cached_property
    def sets(self) -> StateSets:
        if self._origin and self._origin.names is self.names:
            return self._origin.sets
        return StateSets(self.names, self.model.manager.order)

    @property
    def given(self) -> "Problem":
        """The user's own, if this one stands for an objective of it."""
        is_posed = self.objective.by_probability or self.objective.giving_up is not None
        return self._origin if self._origin and is_posed else self

    def state(self, state: StateLike) -> ChosenState:
        return completed(self.names, state, self.start)

    def is_random(self, state: StateLike) -> bool:
        """Whether a question with this argument is about a start distribution over several states."""
        return state is None and self.start is not None and self.start.one_of_several

    def starting_at(self, state: State) -> "Problem":
        """The same model with another start. Sets of states serve both."""
        return Problem(self.model.starting_at(state), self)

    def state_set(self, members: Add) -> Bdd:
        """The `dd` function for a 0/1 diagram of any manager over the model's variables."""
        manager = self.model.manager
        return self.sets.of(manager, manager.transfer([members])[0], range(manager.n))

    def indicator(self, states: Bdd | str) -> Add:
        """The inverse, in the model's manager. It also takes a condition."""
        if isinstance(states, str):
            return states_where(self.names, self.model.manager, states)
        return self.sets.indicator(self.model.manager, states)


class Wordings:
    """A model's components for each split, in the model's own words or in a user's."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._own = problem, dict[Split, Wording]()

    def get(self, split: Split, phrases: PhrasesLike = None) -> Wording:
        model, own_rewards = self._problem.model, self._problem.given is self._problem
        if split not in self._own:
            scenarios = Scenarios(Components(model, split), self._problem.sets)
            own = Phrases.checked(model.names, scenarios.components.manager, model.phrases)
            if split == "costs" and own_rewards and not any(part.topic for part in scenarios.components.parts):
                _warn_of_idle(own, scenarios, "the model's phrases")
            self._own.setdefault(split, Wording(scenarios, own))
        if phrases is None:
            return self._own[split]
        scenarios, manager = self._own[split].scenarios, self._own[split].components.manager
        source, given = (
            (phrases, read_toml(phrases)) if isinstance(phrases, str | os.PathLike) else ("phrases", phrases)
        )
        with blaming(source):
            checked = Phrases.checked(model.names, manager, given)
            if own_rewards:
                _warn_of_idle(checked, scenarios, source)
            if model.objective.by_probability:
                given = {table: entries for table, entries in given.items() if table != "topics"}
            both = Phrases.checked(model.names, manager, model.phrases, given)
            if split == "costs" and both.topics[-1]:
                find_topics(scenarios.components, both.topics)  # so that its errors name their source
        return Wording(scenarios, both)


def _warn_of_idle(phrases: Phrases, scenarios: Scenarios, source: object) -> None:
    for states, condition in phrases.conditions.items():
        if not scenarios.includes(states):
            message = (
                f"{source}: the phrase for {quoted(condition)} is not used, since no scenario is exactly those states; "
                "explain --json lists the scenarios"
            )
            warnings.warn(message, ModelWarning, stacklevel=4)
