"""What stands behind a solution: its values, what has been derived from them so far, and its limits."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._diagrams import Add
from .._errors import InputError, blaming
from .._explaining.evidence import Decision, Evidence, decide, frequencies_for
from .._formats.files import PathLike, read_toml
from .._formats.packed import Arrays
from .._kernel import Budget
from .._limits import current_budget, watching
from .._model.components import Components, Split
from .._model.model import Model
from .._model.names import State
from .._model.phrases import Phrases
from .._model.scenarios import Scenarios
from .._model.sets import StateSets
from .._model.start import ChosenState, completed, likeliest_start, start_states
from .._presenting.wording import Wording
from .._solving.dynamics import Dynamics
from .._solving.frequencies import Frequencies
from .._solving.policy import Policy, greedy_policy
from .._solving.value_iteration import Settings, Values, value_iteration
from . import options, saved

StateLike = Mapping[str, object] | None
PhrasesLike = Mapping[str, Any] | PathLike | None

FEW_STATES = 1 << 20
"""Models up to this size are solved over all states unless a start is given."""


class Problem:
    """A model, with what all its solutions share."""

    def __init__(self, model: Model, origin: "Problem | None" = None) -> None:
        self.model, self.names, self._origin = model, model.names, origin

    @cached_property
    def start(self) -> ChosenState | None:
        return likeliest_start(self.model)

    @cached_property
    def sets(self) -> StateSets:
        return self._origin.sets if self._origin else StateSets(self.names)

    def state(self, state: StateLike) -> ChosenState:
        return completed(self.names, state, self.start)

    def starting_at(self, state: State) -> "Problem":
        """The same model with another start. Sets of states serve both."""
        return Problem(self.model.with_start((self.model.manager.cube(dict(enumerate(state))),)), self)

    def steps_left(self, steps_left: int | None) -> int | None:
        if steps_left is None:
            return self.model.horizon
        if self.model.horizon is None:
            raise InputError("steps_left needs a horizon, and this model has none")
        return options.whole(steps_left, "steps_left", 0, self.model.horizon)


@dataclass(frozen=True, eq=False)
class Solved:
    """The values on one set of states."""

    values: Values
    _frequencies: dict[Components, Frequencies] = field(default_factory=dict)

    @staticmethod
    def starting(dynamics: Dynamics, start: Add, settings: Settings) -> "Solved":
        everywhere = start == dynamics.manager.one
        with watching() as watch:
            watch.remedies = (
                *["solve from one state instead of all states"] * everywhere,
                *["shorten the horizon"] * (dynamics.model.horizon is not None),
                "make the model smaller",
            )
            return Solved(value_iteration(dynamics, start if everywhere else dynamics.reachable(start), settings))

    @property
    def dynamics(self) -> Dynamics:
        return self.values.bellman.dynamics

    @cached_property
    def states(self) -> Add:
        return self.values.bellman.blocks.states()

    @cached_property
    def count(self) -> float:
        """The number of states: exact up to 2^53, and for a whole model."""
        if self.states == self.dynamics.manager.one:
            return self.dynamics.model.names.states
        total = self.states.total()
        return round(total) if total < 2**53 else total

    @cached_property
    def policy(self) -> Policy:
        return greedy_policy(self.values)

    def frequencies(self, components: Components) -> Frequencies:
        if components not in self._frequencies:
            self._frequencies[components] = frequencies_for(self.values, self.policy, components)
        return self._frequencies[components]

    def evidence(self, decision: Decision, components: Components) -> Evidence:
        return Evidence(decision, components, *self.frequencies(components).at(decision.state, decision.steps_left))


@dataclass(eq=False)
class Workspace:
    problem: Problem
    settings: Settings
    solved: Solved
    budget: Budget
    time_limit: float | None
    _wordings: dict[Split, Wording] = field(default_factory=dict)

    @staticmethod
    def unpacked(problem: Problem, packed: Arrays, source: object, time_limit: float | None = None) -> "Workspace":
        with watching():
            values, settings = saved.unpacked_values(problem.model, packed, source)
            return Workspace(problem, settings, Solved(values), current_budget(), time_limit)

    def packed(self, solved: Solved | None = None) -> Arrays:
        return saved.packed(self.problem.model, ((solved or self.solved).values, self.settings))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Every public call runs in this: one memory budget for them all, and the time limit afresh for each."""
        with watching(self.budget, self.time_limit):
            yield

    def including(self, states: Add) -> Solved:
        """Solve again, more widely, unless these states (a diagram of the solver's manager) are covered."""
        solved = self.solved
        if (wider := solved.states | states) != solved.states:
            # One state after another would mean a solve for each, so a small model is finished at once.
            at_once = self.problem.names.states <= FEW_STATES // 16 and not self.problem.model.has_preconditions
            with self.working():
                solved = Solved.starting(
                    solved.dynamics, solved.dynamics.manager.one if at_once else wider, self.settings
                )
            self.solved = solved
        return solved

    def including_start(self) -> Solved:
        """The same for every state that the model can start in."""
        return self.including(*self.solved.dynamics.manager.transfer([start_states(self.problem.model)]))

    def covering(self, state: State) -> Solved:
        solved = self.solved
        return (
            solved
            if solved.values.covers(state)
            else self.including(solved.dynamics.manager.cube(dict(enumerate(state))))
        )

    def decide(self, state: StateLike, steps_left: int | None) -> tuple[ChosenState, Solved, Decision]:
        chosen, steps_left = self.problem.state(state), self.problem.steps_left(steps_left)
        solved = self.covering(chosen.values)
        return chosen, solved, decide(solved.values, chosen.values, steps_left)

    def wording(self, split: Split = "costs", phrases: PhrasesLike = None) -> Wording:
        model = self.problem.model
        if split not in self._wordings:
            scenarios = Scenarios(Components(model, split), self.problem.sets)
            self._wordings[split] = Wording(
                scenarios, Phrases.checked(model.names, scenarios.components.manager, model.phrases)
            )
        if phrases is None:
            return self._wordings[split]
        scenarios = self._wordings[split].scenarios
        source, given = (
            (phrases, read_toml(phrases)) if isinstance(phrases, str | os.PathLike) else ("phrases", phrases)
        )
        with blaming(source):
            return Wording(scenarios, Phrases.checked(model.names, scenarios.components.manager, model.phrases, given))
