"""The optimal values of a goal problem, with proved bounds (docs/method.md, "With a goal").

We solve an optimistic MDP on the engine's blocks, in which a block has the choices of all its cells. Where a cell
cannot do as well as its block, the block is split and we solve again.
"""

import math
from dataclasses import replace

import numpy as np

from ..._diagrams import EPSILON, Add, Floats, Ints, Mask
from ..._errors import LimitError, ModelError
from ..._limits import progress
from ..choices import first_rows, greatest
from ..protocols import Engine, Operator
from ..records import Accuracy
from ..rounding import largest_entry
from ..settings import Settings
from ..ties import EQUAL, TieBreak, given_rewards
from .graph import Graph
from .optimum import GoalTable, stated_error
from .totals import best_totals, excess, in_proportion

_TIE = 64
"""Gaps within this many roundings count as equal."""
MANY_ROWS, _LEAST_HEADROOM = 10_000, 16
_WIDENING, _MOST_WIDENINGS = 1_000, 4


class NotSureError(Exception):
    """The goal cannot be made sure from these states."""

    def __init__(self, states: Add) -> None:
        self.states = states

    @staticmethod
    def check(states: Add) -> None:
        if not states.is_zero:
            raise NotSureError(states)


class _TooCoarseError(Exception):
    def __init__(self, groups: Floats) -> None:
        self.groups = groups
        """Cells that must be told apart have different numbers."""


def goal_values(engine: Engine, settings: Settings, sure_from: Add | None, guess: Floats | None = None) -> GoalTable:
    """The engine's labels must tell the goal apart. Raises NotSureError if cost has no value in `sure_from`."""
    operator, rounds, endless = engine.operator, 0, None
    _, block, table = operator.blocks.refined([operator.dynamics.goal])
    goal = np.bincount(block, table[:, 0], operator.blocks.size) > 0
    values = np.zeros(len(goal)) if guess is None else guess
    while True:
        progress(f"solving ({len(goal):,} blocks)")
        blocks = _Blocks(engine.operator, goal, values, (settings.max_iterations or math.inf) - rounds)
        try:
            blocks.require_sure(sure_from)
            if endless := endless or blocks.endless_reward():
                blocks.rewards = -blocks.graph.repeats  # the error can wait until we know that cost is the objective
            solved = blocks.solved(engine.name, settings, rounds)
        except _TooCoarseError as error:
            parent = engine.hold(error.groups).parent
            goal, values, rounds = goal[parent], blocks.values[parent], rounds + blocks.rounds
            continue
        if endless:
            raise endless
        return solved


class _Blocks:
    """The optimistic MDP. One more node, after the blocks, is where giving up leads."""

    def __init__(self, operator: Operator, goal: Mask, guess: Floats, most_rounds: float) -> None:
        self.operator, self.timing, self.choices = operator, operator.dynamics.model.timing, operator.choices()
        self.by_probability = operator.dynamics.model.by_probability
        matrix, rewards = self.choices.matrix, self.choices.reward.copy()
        targets, rewards[np.abs(rewards) <= operator.rounding.of_reward(0)] = matrix.indices, 0
        if self.timing.giving_up is not None:
            rows, targets = self.choices.of(self.timing.giving_up), targets.copy()
            targets[matrix.indptr[rows.start] : matrix.indptr[rows.stop]] = len(goal)
        matrix = type(matrix)((matrix.data, targets, matrix.indptr), (matrix.shape[0], len(goal) + 1))
        self.graph = graph = Graph(operator.block[self.choices.cell], matrix)
        self.goal, self.rewards = np.append(goal, True), rewards * graph.repeats
        self.rounds, self._most_rounds, every = 0, most_rounds, np.ones(len(rewards), dtype=bool)
        self.soonest, self._totals = False, np.zeros((graph.nodes, 2))
        """The policy's expected reward as the model gives it, and its steps, where those have broken ties."""
        self._unit = 2 * operator.rounding.unit + EPSILON * 2 * int(np.diff(matrix.indptr).max(initial=0))
        self.sure, self.usable = graph.surely_reach(self.goal, every)
        if self.by_probability:
            self.going = graph.can_reach(self.sure, every) & ~self.goal
            self.open = self.going & ~self.sure
            self.usable = self.usable | (self.open[graph.owner] & graph.leaves)
            self.values = np.where(self.open, np.append(guess, 0), self.sure)
        else:
            self.going = self.open = self.sure & ~self.goal
            self.values = np.where(self.open, np.append(guess, 0), 0.0)
        """The policy matters at the nodes that are `going`, and the graph has not settled the `open` ones' values."""

    def require_sure(self, states: Add | None) -> None:
        if states is not None and not self.sure.all():
            NotSureError.check(self.operator.blocks.diagram(~self.sure[:-1]) * states)

    def _endless(self, rows: Mask, rewards: Floats) -> Mask:
        """The rows that earn within an end component. One is true only if each of its blocks is one cell."""
        component, inside = self.graph.end_components(rows)
        on_loop = np.isin(component, component[self.graph.owner[earning := inside & (rewards > 0)]])[
            self.operator.block
        ]
        if np.bincount(self.operator.block[on_loop]).max(initial=0) > 1:
            raise _TooCoarseError(np.where(on_loop, np.arange(1.0, len(on_loop) + 1), 0))
        return np.asarray(earning)

    def endless_reward(self) -> ModelError | None:
        """An end component with a positive reward."""
        if not (self.rewards > 0).any():
            return None
        if not (earning := np.flatnonzero(self._endless(np.ones(len(self.rewards), dtype=bool), self.rewards))).size:
            return None
        operator, choices = self.operator, self.choices
        manager, names, row = operator.dynamics.manager, operator.dynamics.model.names, earning[0]
        facts = manager.witness(operator.cells.diagram(np.arange(operator.cells.size) == choices.cell[row]))
        return ModelError(
            f"reward can be earned forever: {names.actions[choices.action[row]]} earns {choices.reward[row]:.6g}"
            f"{names.where(facts)}, and a run can return there without end; give a discount below 1, or a horizon"
        )

    def solved(self, engine: str, settings: Settings, rounds: int) -> GoalTable:
        """A loop that costs less than the rounding of the values defeats the proof, so then it is taken for free."""
        negligible, epsilon = 0.0, settings.epsilon_for(self.operator.dynamics.model, self.operator.rounding.sizes)
        for _ in range(_MOST_WIDENINGS):
            if found := self._bounded(negligible, epsilon / _LEAST_HEADROOM):
                advice, errors = found
                break
            negligible = _WIDENING * max(negligible, self._unit * largest_entry(self.values))
        else:
            raise LimitError("runs can take so many steps that doubles cannot bound the values; give a discount")
        values = self.values if self.by_probability else np.where(self.sure, self.values, -np.inf)
        accuracy = Accuracy(engine, 0.0, 0.0, True, rounds + self.rounds, self.soonest)
        ties = TieBreak([], [self._totals[:-1]]) if self.by_probability else None
        solved = GoalTable(
            self.operator, self.choices, accuracy, epsilon, values, errors, self.sure, self.goal, advice, ties
        )
        value_error = solved.largest_error()
        converged = self.rounds < self._most_rounds or value_error <= epsilon
        error_bound = float(stated_error(np.array(value_error), epsilon))
        return replace(
            solved, accuracy=replace(accuracy, value_error=value_error, error_bound=error_bound, converged=converged)
        )

    def _bounded(self, negligible: float, aim: float) -> tuple[Ints, Floats] | None:
        """The policy's row in each cell, and a bound on each value's error."""
        graph, deciding = self.graph, self.usable & self.open[self.graph.owner]
        node, merged, rewards = self._without_free_loops(self.rewards, deciding, negligible)

        def margin(values: Floats) -> Floats:
            return self._margin(merged, rewards, values)

        most = max(self._most_rounds - self.rounds, 1)
        values, policy, rounds = best_totals(merged, rewards, ~self.open, self.values, margin, most=most)
        self.values, self.rounds = values[node], self.rounds + rounds
        gaps, rounding, tie = merged.gaps(rewards, values), margin(values), np.zeros(graph.nodes)
        taken = policy[policy >= 0]
        tie[policy >= 0] = _TIE * rounding[taken] + 2 * np.abs(gaps[taken])

        own_gaps = np.where(self.usable, np.where(deciding, graph.gaps(self.rewards, self.values), 0), -np.inf)
        tied = self._best_rows(own_gaps, tie[node] + negligible)
        self.soonest = bool((self.rewards[tied] >= -negligible).any())
        if self.soonest:
            if (preferred := self._preferred(tied)) is None:
                return None
            tied = preferred
        advice, chosen = first_rows(self.choices.cell, tied, self.operator.cells.size), np.zeros(len(tied), dtype=bool)
        chosen[advice[advice >= 0]] = True
        if not graph.cannot_avoid(~self.going, chosen).all():
            return None

        # No policy that arrives is worth more than V + above, and ours is worth at least V - below.
        above = self._excess(merged, gaps, rounding, aim, policy)
        shortfalls = np.where(chosen & deciding, -own_gaps, -np.inf)
        below = self._excess(graph, shortfalls, self._margin(graph, self.rewards, self.values), aim)
        return None if above is None or below is None else (advice, np.maximum(above[node], below).clip(min=0))

    def _excess(
        self, graph: Graph, gaps: Floats, margin: Floats, aim: float, policy: Ints | None = None
    ) -> Floats | None:
        """Where every step has a cost, a small share of the cost to go will do. The least excess takes a solve."""
        if len(gaps) >= MANY_ROWS and not self.by_probability:
            e = in_proportion(graph, gaps, margin, np.abs(self.values) * self.open)
            if e is not None and largest_entry(e) <= aim:
                return e
        return excess(graph, gaps, margin, ~self.open, policy)

    def _margin(self, graph: Graph, rewards: Floats, values: Floats) -> Floats:
        """A bound on the rounding of each row's gap, which is never 0."""
        margin = graph.sizes(rewards, values)
        margin += max(1e-9 * largest_entry(values), 1e-200)
        margin *= self._unit
        if cancelled := self.operator.rounding.of_reward(0):
            margin += 2 * cancelled * self.graph.repeats * (rewards != 0)
        return np.asarray(margin)

    def _without_free_loops(self, rewards: Floats, rows: Mask, negligible: float) -> tuple[Ints, Graph, Floats]:
        """A free loop ties with progress. Within one, every node is worth as much as the best way out.

        Gives the node that stands for each, the graph on those, and its rewards, which are -inf outside the rows.
        """
        graph, node = self.graph, np.arange(self.graph.nodes, dtype=np.int32)
        free = rows & (rewards <= 0) & (rewards >= -negligible)
        if free.any() and (components := graph.end_components(free))[1].any():
            graph = graph.collapsed(node := components[0])
            rewards = rewards * graph.repeats
        return node, graph, np.where(rows & graph.leaves, rewards, -np.inf)

    def _preferred(self, tied: Mask) -> Mask | None:
        """Of these rows, those that end the run soonest; but under probability, first those that earn most.

        None if they cannot end every run.
        """
        graph, steps = self.graph, -self.graph.repeats
        stages = [(1, steps)]
        if self.by_probability:
            stages.insert(0, (0, given_rewards(self.operator, self.choices) * graph.repeats))
        for column, rewards in stages:
            sure, rows = graph.surely_reach(~self.going, tied)
            if not sure.all():
                return None
            if (rewards[rows] > 0).any():  # what could be earned again and again has no best total, and counts as 0
                rewards = np.where(self._endless(rows, rewards), 0, rewards)
            tied, totals = self._best_by(rewards, rows)
            self._totals[:, column] = -totals if column else totals
        return tied

    def _best_by(self, rewards: Floats, rows: Mask) -> tuple[Mask, Floats]:
        """Those of the rows that give the highest total until the run ends, and that total."""
        node, merged, merged_rewards = self._without_free_loops(rewards, rows, 0.0)
        least = float(np.abs(rewards).min(initial=1, where=rows & (rewards != 0)))

        def tolerance(values: Floats) -> Floats:
            return np.asarray(EQUAL / 8 * (least + np.abs(values))[merged.owner])

        values = best_totals(merged, merged_rewards, ~self.going, np.zeros(merged.nodes), tolerance).values[node]
        gaps = self.graph.gaps(np.where(rows, rewards, -np.inf), values)
        return self._best_rows(
            gaps, np.minimum(EQUAL * (least + np.abs(values)), np.maximum(least / 4, 1e-13 * np.abs(values)))
        ), values

    def _best_rows(self, gaps: Floats, tie: Floats) -> Mask:
        """Those within their node's `tie` of its best. Each cell of a block that is going must have one."""
        graph, block, cell = self.graph, self.operator.block, self.choices.cell
        enough = greatest(graph.owner, gaps, graph.nodes) - tie
        if len(block) >= graph.nodes:
            best = greatest(cell, gaps, len(block))
            if (lagging := np.flatnonzero(self.going[block] & (best < enough[block]))).size:
                lagging = lagging[np.lexsort((best[lagging], block[lagging]))]
                apart = np.diff(best[lagging].clip(min=-1e300)) > tie[block[lagging[1:]]]
                groups = np.zeros(len(block))
                groups[lagging] = np.cumsum(np.append(True, apart))
                raise _TooCoarseError(groups)
        rows: Mask = (gaps > -np.inf) & (gaps >= enough[graph.owner])
        return rows
