"""Exact answers by enumeration. It shares no code with the package, and knows nothing of names.

States are numbered in row-major order. Tables are by action and then state. `steps_left` is None without a horizon,
and defaults to the whole horizon with one. A policy is the probability of each action in each state, or a function
from the steps left to such a table; where it is optional, the default is the optimal one.
"""

import copy
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

ROUNDING = 1e-11
"""What our own numbers may be off by. Qs that are this close tie."""

SMALL = 1000
"""Up to this many states, we keep whole matrices and solve linear systems directly."""


class Cpt(NamedTuple):
    """The table has an axis for each parent, then each same-step parent, and last the variable's next value."""

    variable: int
    parents: tuple[int, ...]
    same_step: tuple[int, ...]
    table: np.ndarray


def all_states(arities):
    return np.indices(arities).reshape(len(arities), -1).T


def transition_factors(arities, cpts):
    """Sparse matrices whose product is the transition matrix. CPTs follow their same-step parents' CPTs.

    Variables take their next values in turn, and one with no CPT keeps its value. A factor ends as soon as no later CPT
    reads a value that it has overwritten, so that even a dense matrix can be a product of sparse ones.
    """
    states = all_states(arities)
    fresh = np.arange(len(states)), np.arange(len(states)), np.ones(len(states))
    factors, (old, new, probability) = [], fresh
    for i, (x, parents, same_step, table) in enumerate(cpts):
        rows = table[(*states[old][:, list(parents)].T, *states[new][:, list(same_step)].T)] * probability[:, None]
        entry, value = np.nonzero(rows)
        new = new[entry] + (value - states[new[entry], x]) * math.prod(arities[x + 1 :])
        old, probability = old[entry], rows[entry, value]
        if not {cpt.variable for cpt in cpts[: i + 1]} & {y for cpt in cpts[i + 1 :] for y in cpt.parents}:
            factors.append(sparse.csr_array((probability, (old, new)), shape=(len(states),) * 2))
            old, new, probability = fresh
    if len(states) <= SMALL:
        return [functools.reduce(lambda a, b: a @ b, factors, sparse.csr_array(sparse.identity(len(states))))]
    return factors


class Oracle:
    """Takes each action's CPTs, the reward by state, and the costs and what is allowed by action and state."""

    def __init__(self, arities, cpts, reward, costs, allowed, discount, horizon):
        self.states, self.allowed, self.discount, self.horizon = all_states(arities), allowed, discount, horizon
        self.reward, self.net = reward, reward - costs
        self.actions, self.size = range(len(cpts)), len(self.states)
        self._factors = [transition_factors(arities, each) for each in cpts]
        self._transposed = [[factor.T for factor in factors] for factors in self._factors]

    def earning(self, reward, net):
        """The same dynamics with another reward by state, and reward less cost by action and state."""
        other = copy.copy(self)
        other.reward, other.net = reward, net
        vars(other).pop("_q_tables", None)
        return other

    def expected(self, action, values):
        """By state, the expectation of `values` (a vector, or columns) after the action."""
        for factor in reversed(self._factors[action]):
            values = factor @ values
        return values

    def successors(self, action, weights):
        """Where the action takes `weights` on the states (a vector, or columns)."""
        for factor in self._transposed[action]:
            weights = factor @ weights
        return weights

    def at(self, states):
        """The indicator of a state, or of several."""
        indicator = np.zeros(self.size)
        indicator[states] = 1
        return indicator

    def marginals(self, action, state):
        """For each variable, the distribution of its next value."""
        following = self.successors(action, self.at(state))
        return [np.bincount(column, following) for column in self.states.T]

    def reachable(self, start):
        """By state: whether allowed actions can lead there from a start state, or from one of several."""
        reached = self.at(start) > 0
        while True:
            wider = reached | (sum(self.successors(a, 1.0 * reached * self.allowed[a]) for a in self.actions) > 0)
            if (wider == reached).all():
                return reached
            reached = wider

    @functools.cached_property
    def live(self):
        """By state: whether no dead end can be reached. Our numbers mean nothing at other states."""
        doomed = ~self.allowed.any(axis=0)
        while True:
            wider = doomed | (sum(self.expected(a, 1.0 * doomed) * self.allowed[a] for a in self.actions) > 0)
            if (wider == doomed).all():
                return ~doomed
            doomed = wider

    @property
    def decisions(self):
        """Each `steps_left` at which an action is chosen."""
        return [None] if self.horizon is None else list(range(1, self.horizon + 1))

    def q(self, steps_left=None):
        """Minus infinity where the action is forbidden."""
        return self._q_tables[self._left(steps_left)]

    def values(self, steps_left=None):
        return self.reward if self._left(steps_left) == 0 else self._best(self.q(steps_left))

    def tied(self, steps_left=None):
        """Whether the action is among the best."""
        return self.q(steps_left) >= self.values(steps_left) - ROUNDING

    def advice(self, steps_left=None):
        """By state, the first of the best actions."""
        return self.tied(steps_left).argmax(axis=0)

    def threshold(self, steps_left=None):
        """By state, the best Q outside the tie. Minus infinity where there is nothing to prove."""
        return np.where(self.tied(steps_left), -np.inf, self.q(steps_left)).max(axis=0)

    def taking(self, actions):
        """The policy that takes this action in each state."""
        return np.equal.outer(self.actions, actions).astype(float)

    def policy(self, steps_left=None):
        return self.taking(self.advice(steps_left))

    def evaluate(self, policy, steps_left=None):
        """The policy's value at each state."""
        if (steps_left := self._left(steps_left)) is None:
            rule = self._rule(policy, None)
            return self._discounted_sum(
                lambda v: sum(rule[a, :, None] * self.expected(a, v) for a in self.actions),
                (rule * self.net).sum(axis=0)[:, None],
            )[:, 0]
        values = self.reward
        for t in range(1, steps_left + 1):
            values = (self._rule(policy, t) * self._backup(values)).sum(axis=0)
        return values

    def distributions(self, state, steps_left=None, policy=None):
        """For each step from 0, by first action, action and state: the probability of being there and doing that.

        With a horizon, the last state comes last, spread evenly over the actions. Without one, it never ends.
        """
        steps_left = self._left(steps_left)
        now = np.eye(len(self.actions))[:, :, None] * self.at(state)
        for t in itertools.count(1):
            yield now
            if steps_left is not None and t > steps_left:
                return
            following = sum(self.successors(a, now[:, a].T) for a in self.actions).T
            left = None if steps_left is None else steps_left - t
            even = np.full(self.net.shape, 1 / len(self.actions))
            now = following[:, None] * (even if left == 0 else self._rule(policy, left))

    def visits(self, state, steps_left=None, policy=None):
        """Expected discounted visits by first action, action and state; and to the last state, by first action."""
        steps = self.distributions(state, steps_left, policy)
        if self.horizon is not None:
            *before, last = (self.discount**t * step for t, step in enumerate(steps))
            return sum(before), last.sum(axis=1)
        first, second, rule = next(steps), next(steps), self._rule(policy, None)
        later = self._discounted_sum(
            lambda w: sum(self.successors(a, rule[a, :, None] * w) for a in self.actions), second.sum(axis=1).T
        )
        return first + self.discount * later.T[:, None] * rule, np.zeros(self.net.shape)

    def _left(self, steps_left):
        return self.horizon if steps_left is None else steps_left

    def _rule(self, policy, steps_left):
        return self.policy(steps_left) if policy is None else policy(steps_left) if callable(policy) else policy

    def _backup(self, values):
        return self.net + self.discount * np.array([self.expected(a, values) for a in self.actions])

    def _best(self, q):
        return np.where(self.live, q.max(axis=0), 0)

    @property
    def _enough(self):
        """So many steps that the rest is lost in rounding."""
        return math.ceil(math.log(1e-15) / math.log(self.discount))

    @functools.cached_property
    def _q_tables(self):
        tables, values = {}, self.reward
        for steps_left in self.decisions if self.horizon is not None else [None] * self._enough:
            tables[steps_left] = np.where(self.allowed, self._backup(values), -np.inf)
            values = self._best(tables[steps_left])
        return tables

    def _discounted_sum(self, step, columns):
        """The sum over t of discount^t * step^t(columns), for a linear step."""
        if self.size <= SMALL:
            return np.linalg.solve(np.eye(self.size) - self.discount * step(np.eye(self.size)), columns)
        total = columns
        for _ in range(self._enough):
            total = columns + self.discount * step(total)
        return total


def component_bound(leaves, frequencies, stated, tight):
    """What one component adds to a proof's bound, for each row of `stated`: a flag for each of its scenarios."""
    floor = np.where(stated, leaves.max(), leaves).min(axis=-1, keepdims=True) if tight else leaves.min()
    return np.where(stated, leaves, floor) @ frequencies


def best_bounds(components, tight):
    """For each n, the highest bound that any n statements give. Components are pairs of leaves and frequencies.

    A bound is a sum over components, so we try every subset within each, and every way to share n among them.
    """
    best = np.zeros(1)
    for leaves, frequencies in components:
        assert len(leaves) <= 18, "too many scenarios to try every subset"
        subsets = all_states([2] * len(leaves)).astype(bool)
        bounds, sizes = component_bound(leaves, frequencies, subsets, tight), subsets.sum(axis=1)
        before, best = best, np.full(len(best) + len(leaves), -np.inf)
        for n, k in itertools.product(range(len(before)), range(len(leaves) + 1)):
            best[n + k] = max(best[n + k], before[n] + bounds[sizes == k].max())
    return best


def leads(differences, topics):
    """By rival: what these topics gain, less all that the rival does better. `differences` is by rival and topic."""
    return differences[:, list(topics)].clip(min=0).sum(axis=1) + differences.clip(max=0).sum(axis=1)
