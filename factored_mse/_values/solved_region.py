"""A set of states that no allowed action leaves, solved."""

from functools import partial

import numpy as np

from .._diagrams import Add
from .._engines import DEFAULT_ENGINE, ENGINES, solve_with
from .._formats.saved import SavedValues
from .._limits import watching, zeros
from .._model.dead_ends import DeadEnds
from .._model.dynamics import Dynamics
from .._model.names import State
from .._objectives import Objective, OptimalTable, StoredTable
from .._solving.protocols import DecisionRules
from .._solving.records import Accuracy, QValues
from .._solving.settings import Settings
from .._solving.steps import kept_steps
from .._solving.ties import telling_rewards_apart
from .exact import Region


class SolvedRegion(Region):
    def __init__(self, table: OptimalTable, dead_ends: DeadEnds, dynamics: Dynamics, layers: list[Add]) -> None:
        """Where a short horizon confined the solve, `layers` are the states within 0, 1, ... steps of its start."""
        super().__init__(table.accuracy.error_bound)
        self.table, self.dead_ends, self.dynamics, self.layers = table, dead_ends, dynamics, layers
        self.states, self.accuracy = table.operator.states, table.accuracy

    @staticmethod
    def solved(
        objective: Objective,
        dynamics: Dynamics,
        start: Add,
        settings: Settings,
        steps: int | None,
        sure_from: Add | None = None,
    ) -> "SolvedRegion":
        """All that `start` can lead to, or perhaps only what it can within so many `steps`.

        Within those it must meet no dead end, unless runs end there. Raises NotSureError if cost is the objective,
        and the goal cannot be made sure from all of `sure_from`.
        """
        horizon = dynamics.model.timing.horizon
        with watching() as watch:
            watch.remedies = (
                *["solve from one state instead of all states"] * (start == dynamics.manager.one),
                *["shorten the horizon"] * ((horizon or 0) > 1),
                *["let the engine be chosen"] * (settings.engine != DEFAULT_ENGINE),
                "make the model smaller",
            )
            layers = [] if steps is None else dynamics.layers(start, steps)
            states, confined = layers[-1] if layers else dynamics.reachable(start), _confined(dynamics, layers)
            dead_ends = DeadEnds(confined, states)
            if steps is not None or horizon is None:  # otherwise each question looks within its own steps
                dead_ends.refuse_from(start, steps)
            labels = telling_rewards_apart(dynamics, states * (1 + dynamics.goal))
            solve = partial(objective.solve, settings=settings, sure_from=sure_from)
            return SolvedRegion(solve_with(settings.engine, confined, labels, solve), dead_ends, dynamics, layers)

    @staticmethod
    def restored(objective: Objective, saved: SavedValues, settings: Settings) -> "SolvedRegion":
        dynamics, states = _confined(saved.dynamics, saved.layers), saved.labels.minimum(1)
        dead_ends = DeadEnds(dynamics, states)
        dead_ends.refuse_from(states, dynamics.model.timing.horizon and 0)
        if len(saved.vectors) != len(kept_steps(saved.steps, saved.stride)):
            raise ValueError("the values have the wrong form")
        engine = ENGINES[saved.engine](
            dynamics, telling_rewards_apart(dynamics, 2 * saved.labels - states * dynamics.goal)
        )
        _, ours, labels = engine.operator.blocks.refined([saved.labels])
        kept = zeros(len(saved.vectors), engine.operator.blocks.size)
        kept[:, ours] = saved.vectors[:, labels[:, 0].astype(int) - 1]
        accuracy = Accuracy(saved.engine, saved.value_error, saved.error_bound, saved.converged, saved.iterations)
        table = objective.restore(engine, settings, StoredTable(kept, saved.steps, saved.stride, accuracy))
        return SolvedRegion(table, dead_ends, saved.dynamics, saved.layers)

    def saved(self, settings: Settings, all_states: bool) -> SavedValues:
        accuracy, blocks, vectors = self.accuracy, self.table.operator.blocks, self.table.vectors
        return SavedValues(
            self.dynamics,
            blocks.diagram(range(1, blocks.size + 1)),
            self.layers,
            vectors.kept,
            len(vectors),
            vectors.stride,
            accuracy.engine,
            settings.engine,
            all_states,
            settings.epsilon,
            settings.max_iterations,
            accuracy.value_error,
            accuracy.error_bound,
            accuracy.converged,
            accuracy.iterations,
        )

    @property
    def count(self) -> float:
        return self.dynamics.count(self.states)

    @property
    def statistics(self) -> dict[str, float]:
        return {"states": self.count, "blocks": self.table.operator.blocks.size, **self.table.operator.statistics}

    @property
    def rules(self) -> DecisionRules:
        return self.table.rules

    def q_values(self, state: State, steps_left: int | None) -> QValues:
        return self.table.q_values(state, steps_left)

    def value(self, state: State, steps_left: int | None) -> float:
        return self.table.value(state, steps_left)

    def error(self, state: State, steps_left: int | None) -> float:
        return self.q_values(state, steps_left).accuracy.error_bound

    def covered(self, steps_left: int | None) -> Add:
        """The states from which it has all that can follow in so many steps, or in any number."""
        if not self.layers:
            return self.states
        return self.layers[-1 - (steps_left or 0)] if steps_left in range(len(self.layers)) else 0 * self.states

    def valued(self, steps_left: int | None) -> Add:
        valued = self.table.valued() if self.dynamics.model.timing.ends else self.dead_ends.safe(steps_left)
        return valued * self.covered(steps_left)

    def deciding(self, steps_left: int | None) -> Add:
        """The states that have a value, and in which the run has not ended."""
        valued = self.valued(steps_left)
        return valued * self.table.going_on() if self.dynamics.model.timing.ends else valued

    def value_diagram(self, steps_left: int | None) -> Add:
        return self.table.value_diagram(steps_left)

    def error_diagram(self, steps_left: int | None) -> Add:
        if steps_left == 0:
            return self.states * self.accuracy.error_bound
        return self.table.operator.cells.diagram(self.table.bound_by_cell(steps_left))

    def q_diagram(self, action: int, steps_left: int | None) -> tuple[Add, Add]:
        """One action's Q, and where it has one."""
        q, cells = self.table.q_by_cell(action, steps_left), self.table.operator.cells
        return cells.diagram(np.nan_to_num(q, neginf=0)), cells.diagram(q > -np.inf) * self.valued(steps_left)

    def policy_diagram(self, steps_left: int | None) -> Add:
        return self.table.operator.cells.diagram(self.table.advice(steps_left))


def _confined(dynamics: Dynamics, layers: list[Add]) -> Dynamics:
    """With no choice in the outermost layer."""
    if not layers:
        return dynamics
    return dynamics.deciding_only(layers[-2] if layers[1:] else dynamics.manager.zero)
