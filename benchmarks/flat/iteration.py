"""Value iteration for a horizon, and modified policy iteration for a discount (Puterman 1994, chapters 4 and 6)."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from .model import Floats, Indices

TOLERANCE = 1e-6

Step = Callable[[Floats], Floats]
"""From values to their expectations one step earlier."""

_THREADS = os.cpu_count() or 1
_ENTRIES_FOR_THREADS = 1_500_000
_POOL = ThreadPoolExecutor(_THREADS)
_POLICY_STEPS, _POLICY_GAIN = 60, 0.03
"""A policy is left after this many steps, or when its residual has shrunk by this factor."""


class Listed(Protocol):
    """A model over numbered states."""

    start: int
    shape: tuple[int, ...]
    """Of the states. An expectation broadcasts to it."""
    last: Floats
    """The reward of each state at the horizon."""
    rewards: Sequence[Floats]
    """By action and state, and -inf where it is forbidden. Actions that pay alike may share an array."""

    def expectations(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        """Each action with E[values(s') | s, a], in any order."""

    def following(self, policy: Indices) -> Step: ...


class Matrix:
    """Row a * states + s of `stacked` is where action a takes state s. It is empty if a is forbidden there."""

    def __init__(self, stacked: csr_array, last: Floats, rewards: Sequence[Floats], start: int) -> None:
        self.stacked, self.last, self.rewards, self.start = stacked, last, rewards, start
        self.shape: tuple[int, ...] = (len(last),)
        self._by_action = _shares(stacked, range(0, stacked.shape[0] + 1, len(last)))

    def expectations(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        if self._by_action:
            return enumerate(_products(self._by_action, values))
        return enumerate((self.stacked @ values).reshape(len(self.rewards), -1))

    def following(self, policy: Indices) -> Step:
        chain = self.stacked[policy * len(policy) + np.arange(len(policy))]
        if shares := _shares(chain, [len(policy) * i // _THREADS for i in range(_THREADS + 1)]):
            return lambda values: np.concatenate(list(_products(shares, values)))
        return chain.__matmul__


def _shares(matrix: csr_array, cuts: Sequence[int]) -> list[csr_array]:
    """Views of the rows between these cuts, for the cores to share. There are none if the matrix is too small."""
    firsts, shares = matrix.indptr, []
    for low, high in pairwise(cuts if matrix.nnz >= _ENTRIES_FOR_THREADS else ()):
        share, entries = csr_array((high - low, matrix.shape[1])), slice(firsts[low], firsts[high])
        share.data, share.indices = matrix.data[entries], matrix.indices[entries]  # the constructor might copy them
        share.indptr = firsts[low : high + 1] - firsts[low]
        shares.append(share)
    return shares


def _products(shares: list[csr_array], values: Floats) -> Iterator[Floats]:
    return _POOL.map(lambda share: share @ values, shares)


def q_values(model: Listed, discount: float, horizon: int | None) -> Floats:
    """By action, at the start."""
    values = _discounted(model, discount) if horizon is None else _before_horizon(model, discount, horizon - 1)
    q, place = np.array([rewards[model.start] for rewards in model.rewards]), np.unravel_index(model.start, model.shape)
    for action, future in model.expectations(discount * values):
        q[action] += np.broadcast_to(future, model.shape)[place]
    return q


def remainder(lowest: float, highest: float, discount: float) -> float | None:
    """What to add to a backup that changed the values by amounts in this range, to be within the tolerance.

    None if the range is too wide (Puterman 1994, theorem 6.6.3).
    """
    steps = discount / (1 - discount)
    return steps * (lowest + highest) / 2 if steps * (highest - lowest) / 2 <= TOLERANCE else None


def _before_horizon(model: Listed, discount: float, steps: int) -> Floats:
    """The actions with the commonest reward are compared first, so that it is added once."""
    usual = Counter(map(id, model.rewards)).most_common(1)[0][0]
    shared = next(rewards for rewards in model.rewards if id(rewards) == usual).reshape(model.shape)
    values = model.last
    for _ in range(steps):
        best, others = np.full(model.shape, -np.inf), np.full(model.shape, -np.inf)
        for action, future in model.expectations(discount * values):
            if id(rewards := model.rewards[action]) == usual:
                np.maximum(best, future, out=best)
            else:
                np.maximum(others, rewards.reshape(model.shape) + future, out=others)
        best += shared
        values = np.maximum(best, others, out=best).ravel()
    return values


def _discounted(model: Listed, discount: float) -> Floats:
    values = np.zeros(len(model.last))
    while True:
        best, policy = _greedy(model, discount * values)
        change = best - values
        lowest, highest = change.min(), change.max()
        if (rest := remainder(lowest, highest, discount)) is not None:
            return best + rest
        values += _correction(model.following(policy), discount, change - (lowest + highest) / 2)


def _greedy(model: Listed, values: Floats) -> tuple[Floats, Indices]:
    best, policy = np.full(model.shape, -np.inf), np.zeros(model.shape, dtype=np.intp)
    for action, future in model.expectations(values):
        q = model.rewards[action].reshape(model.shape) + future
        np.putmask(policy, q > best, action)
        np.maximum(best, q, out=best)
    return best.ravel(), policy.ravel()


def _correction(step: Step, discount: float, residual: Floats) -> Floats:
    """Roughly the x for which x = residual + discount * step(x), up to a constant."""
    total, goal = residual.copy(), _POLICY_GAIN * np.ptp(residual)
    for done in range(_POLICY_STEPS):
        residual = step(residual)
        residual *= discount
        total += residual
        if done % 4 == 0 and np.ptp(residual) <= goal:
            break
    return total
