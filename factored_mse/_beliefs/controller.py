"""A finite-state controller, and what its nodes earn.

A node takes one action, and the observation chooses the next node. A *block* is a node with a state. The blocks form a
Markov chain, so the nodes' values, which are their alpha vectors, solve a linear system:

    alpha(n, s) = reward(s, a_n) + discount * the sum over s' and o of P(s', o | s, a_n) * alpha(next(n, o), s')
"""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._diagrams import EPSILON, Floats, Ints, KernelController, KernelPlans
from .._limits import checkpoint, current_threads, held_by, zeros
from .._solving.fixed_point import System, backward, forward
from .._solving.protocols import Chain
from .._solving.rounding import largest_entry
from .hastening import settle
from .pomdp import ListedPomdp, Place

MANY_BLOCKS, LARGE_STEP = 100_000, 8_000_000
_COLUMNS_AT_ONCE, _MOST_SWEEPS, _ROUGH_STEPS = 4, 400, 35


class Controller:
    """It is a `Chain` on its blocks. With a horizon, the nodes are in order of their steps left."""

    is_listed = False

    def __init__(self, pomdp: ListedPomdp, stages: Ints, actions: Ints, successors: Ints) -> None:
        self.pomdp, self.stages, self.actions, self.successors = pomdp, stages, actions, successors
        if (np.diff(stages // pomdp.classes.count) < 0).any():
            raise ValueError("the nodes are out of order")
        self.kernel = KernelController(pomdp.kernel, stages, actions, successors)
        self.sizes = pomdp.classes.sizes[stages % pomdp.classes.count]
        self.first = self.sizes.cumsum() - self.sizes
        self.size, self.unit_rounding = int(self.sizes.sum()), EPSILON * (self.kernel.depth + 4)
        self.work_done = 0
        held_by(self, 16 * self.size)

    @property
    def is_large(self) -> bool:
        """Whether following it through some tens of steps takes seconds."""
        return self.kernel.work > LARGE_STEP

    @property
    def rewards(self) -> Floats:
        return self.by_block(self.pomdp.listed.rewards, self.pomdp.listed.last_reward)

    def by_block(self, by_action: Sequence[np.ndarray] | np.ndarray, at_the_end: np.ndarray) -> np.ndarray:
        """Of a function of the action and the state, and one of the state in which no step is left."""
        classes, is_last = self.pomdp.classes, self.pomdp.is_last(self.stages).tolist()
        nodes = zip((self.stages % classes.count).tolist(), self.actions.tolist(), is_last, strict=True)
        spans = [classes.span(number) for number in range(classes.count)]
        return np.concatenate([(at_the_end if last else by_action[a])[spans[c]] for c, a, last in nodes])

    # The chain

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        self.work_done += self.kernel.work
        return self.kernel.affine(b, discount, x, current_threads())

    def spread(self, d: Floats) -> Floats:
        self.work_done += self.kernel.work
        return self.kernel.spread(d.reshape(len(d), -1), current_threads()).reshape(d.shape)

    def reached_from(self, seeds: Ints) -> tuple[Chain, Ints]:
        reached = np.bincount(seeds, minlength=self.size) > 0
        frontier = reached
        while frontier.any():
            checkpoint()
            frontier = (self.spread(frontier.astype(float)) > 0) & ~reached
            reached = reached | frontier
        blocks = np.flatnonzero(reached).astype(np.int32)
        return _Part(self, blocks), blocks

    def equations(self, most: int) -> None:
        return None

    def first_step(self, place: Place, action: int, successors: Ints) -> Floats:
        """The distribution over the blocks after this action, if the outcomes lead to these nodes."""
        blocks, weights = self.kernel.first_step(place, action, successors)
        return np.bincount(blocks, weights, self.size).astype(float)

    # Totals

    def totals(self, added: Floats, tolerance: float, guess: Floats | None = None) -> tuple[Floats, Floats]:
        """x = added + discount * P x for each column, and a bound on each column's error."""
        discount, horizon = self.pomdp.discount, self.pomdp.horizon
        if horizon is not None:
            self._sweep(added, sums := zeros(*added.shape))
            return sums, (horizon + 1) * self.unit_rounding * np.abs(sums).max(axis=0)
        sums, errors = zeros(*added.shape), np.zeros(added.shape[1])
        step = 1 if self.is_large else _COLUMNS_AT_ONCE
        for own in (slice(first, first + step) for first in range(0, len(errors), step)):
            b = np.ascontiguousarray(added[:, own])
            x = self._swept(b, np.zeros_like(b) if guess is None else guess[:, own].copy(), tolerance / 2)
            rounding = 2 * self.unit_rounding * (largest_entry(x) + largest_entry(b))
            residual = self.affine(b, discount, x)
            residual -= x
            errors[own] = error = largest_entry(residual) / (1 - discount)
            if error > tolerance:
                more, errors[own] = backward(self, discount, residual, tolerance, self.unit_rounding)
                x += more
            sums[:, own] = x
            errors[own] += rounding / (1 - discount)
        return sums, errors

    def _sweep(self, b: Floats, x: Floats) -> float:
        """A Gauss-Seidel step, in place, which with a horizon is backward induction. Returns the largest change."""
        self.work_done += self.kernel.work
        return self.kernel.sweep(b, self.pomdp.discount, x, current_threads())

    def _swept(self, b: Floats, x: Floats, tolerance: float, most: int = _MOST_SWEEPS) -> Floats:
        """Nearer to the totals, if there are enough blocks for that to be the quicker way."""
        if self.size >= MANY_BLOCKS:
            settle(partial(self._sweep, b), x, tolerance * (1 - self.pomdp.discount), most)
        return x

    def visits(self, first: Floats, tolerance: float) -> tuple[Floats, float]:
        """d = first + discount * P'd, and a bound on the sum of its errors."""
        discount, horizon = self.pomdp.discount, self.pomdp.horizon
        if horizon is None:
            return forward(self, discount, first, tolerance, self.unit_rounding, 1 / (1 - discount))
        visits = first.copy()
        for _ in itertools.takewhile(lambda _: first.any(), range(horizon)):
            checkpoint()
            visits += (first := discount * self.spread(first))
        return visits, (horizon + 1) * (self.unit_rounding + EPSILON * self.size) * float(visits.sum())

    def rough_values(self, guess: Floats, tolerance: float) -> Floats:
        """With no bound on their error."""
        rewards, discount, x = self.rewards[:, None], self.pomdp.discount, guess[:, None].copy()
        if self.pomdp.horizon is not None:
            return self.totals(rewards, tolerance)[0][:, 0]
        most = int(_ROUGH_STEPS / (1 - discount) ** 0.5)
        if self.size >= MANY_BLOCKS:
            return self._swept(rewards, x, tolerance, most)[:, 0]
        residual = self.affine(rewards, discount, x) - x
        return guess + System(self, discount).approach(residual, tolerance * (1 - discount), most=most)[0][:, 0]

    def rough_visits(self, first: Floats, most_steps: int) -> Floats:
        """They leave out the weights that are too small to matter."""
        if self.pomdp.horizon is None and self.size < MANY_BLOCKS:
            system = System(self, self.pomdp.discount, transposed=True)
            return system.approach(first, 1e-3, most=most_steps)[0].clip(min=0)
        waiting, visits = first.copy(), zeros(self.size)
        for _ in range(most_steps):
            self.work_done += self.kernel.work // 4
            if self.kernel.push(waiting, 0.1 / self.size, self.pomdp.discount, visits) < 1e-2:
                break
        return visits + waiting


class _Part(NamedTuple):
    """A controller's chain, on some blocks that lead to no others."""

    whole: Controller
    blocks: Ints

    @property
    def is_listed(self) -> bool:
        return False

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        return self.whole.affine(self._among_all(b), discount, self._among_all(x))[self.blocks]

    def spread(self, d: Floats) -> Floats:
        return self.whole.spread(self._among_all(d))[self.blocks]

    def reached_from(self, seeds: Ints) -> tuple[Chain, Ints]:
        return self, np.arange(len(self.blocks), dtype=np.int32)

    def equations(self, most: int) -> None:
        return None

    def _among_all(self, x: Floats) -> Floats:
        every = np.zeros((self.whole.size, *x.shape[1:]))
        every[self.blocks] = x
        return every


class Look(NamedTuple):
    """For each first action, the best plan that goes on with a controller's nodes."""

    q: Floats
    """-inf where the action is forbidden."""
    successors: Ints
    """By action and outcome."""


class Evaluated:
    """A controller with its alpha vectors."""

    def __init__(self, controller: Controller, values: Floats) -> None:
        self.controller, self.values = controller, values
        self.plans = KernelPlans(controller.pomdp.kernel, controller.stages, values)

    def look(self, place: Place) -> Look:
        return Look(*self.plans.look(place))
