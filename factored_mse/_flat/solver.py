"""Value iteration on arrays, and the occupancy of its policy.

Q(s,a) = reward(s) - cost_a(s) + discount * E[V(s') | s,a]        V(s) = max_a Q(s,a)
"""

import math
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import splu

from .._diagrams import Floats
from .._errors import InputError, quoted
from .._limits import checkpoint
from .._model.model import Model
from .._model.names import State
from .sparse import SparseModel
from .tensor import TensorModel

_MAX_KEPT_Q = 1 << 20


class Occupancy(NamedTuple):
    """Expected discounted visits from one state, for each first action. A forbidden first action has none."""

    states: NDArray[np.int32]
    """A row for each state, with the value of each variable."""
    visits: Floats
    """`visits[first, s, a]` counts the steps at which a is taken in state s."""
    last: Floats
    """`last[first, s]` is the discounted probability that the horizon ends in s; 0 with no horizon."""


class FlatSolution:
    """The optimal values over `states` states, after `iterations` backups."""

    def __init__(self, model: Model, arrays: TensorModel | SparseModel, epsilon: float) -> None:
        self.model, self.arrays, self.states = model, arrays, arrays.states
        uses = Counter(map(id, arrays.rewards))
        self._commonest_rewards = max(arrays.rewards, key=lambda rewards: uses[id(rewards)])
        self._terminal = np.broadcast_to(arrays.reward, arrays.shape).copy()
        self._values: dict[int | None, Floats] = {0: self._terminal}
        self._q: dict[int | None, Floats] = {}
        if model.horizon is None:
            self._values[None], self.iterations = self._fixed_point(epsilon)
        else:
            # The last backup is made when Q is asked for. Earlier steps are not kept, but computed again on demand.
            values, self.iterations = self._terminal, model.horizon
            for _ in range(model.horizon - 1):
                values = self._backup(values)
            self._values[max(model.horizon - 1, 0)] = values

    def q(self, state: State, steps_left: int | None = None) -> Floats:
        """Q for each action, -inf for a forbidden one. `steps_left` defaults to the horizon."""
        steps, place = self._checked(steps_left, least=1), self.arrays.place(state)
        if self.states * len(self.model.cpts) <= _MAX_KEPT_Q:
            return np.array([q[place] for q in self._q_table(steps)])
        q, shape = np.empty(len(self.model.cpts)), self.arrays.shape
        for action, future in self.arrays.expectations(self.model.discount * self._values_after(steps)):
            q[action] = np.broadcast_to(self.arrays.rewards[action], shape)[place]
            q[action] += np.broadcast_to(future, shape)[place]
        return q

    def value(self, state: State, steps_left: int | None = None) -> float:
        if self._checked(steps_left, least=0) == 0:
            return float(self._terminal[self.arrays.place(state)])
        return float(self.q(state, steps_left).max())

    def occupancy(self, state: State, tolerance: float, steps_left: int | None = None) -> Occupancy:
        """After the first step, the policy takes the first declared action within `tolerance` of the best."""
        if not isinstance(arrays := self.arrays, SparseModel):
            raise InputError("occupancies need the sparse method")
        steps, (source,), discount = self._checked(steps_left, least=1), arrays.place(state), self.model.discount
        actions, everywhere = len(arrays.transitions), np.arange(self.states)
        visits, arriving = np.zeros((actions, self.states, actions)), np.zeros((actions, self.states))
        for first, matrix in enumerate(arrays.transitions):
            if arrays.rewards[first][source] > -np.inf:
                visits[first, source, first] = 1
                arriving[first] = discount * matrix[[source]].toarray()[0]
        for left in [None] if steps is None else range(steps - 1, 0, -1):
            q = self._q_table(left)
            policy = np.argmax(q >= q.max(axis=0) - tolerance, axis=0)
            chain = sum(diags_array(discount * (policy == a)) @ matrix for a, matrix in enumerate(arrays.transitions))
            if left is None:  # visits = arriving + visits @ chain
                visits[:, everywhere, policy] += splu((eye_array(self.states) - chain).T.tocsc()).solve(arriving.T).T
                arriving = np.zeros_like(arriving)
            else:
                visits[:, everywhere, policy] += arriving
                arriving = arriving @ chain
        return Occupancy(arrays.assignments, visits, arriving)

    def _backup(self, values: Floats) -> Floats:
        """Actions that pay alike are compared first, so that their reward is added once."""
        checkpoint()
        best, others = np.full(self.arrays.shape, -np.inf), None
        for action, future in self.arrays.expectations(self.model.discount * values):
            if (rewards := self.arrays.rewards[action]) is self._commonest_rewards:
                np.maximum(best, future, out=best)
            elif others is None:
                others = np.add(rewards, future, out=np.empty_like(best))
            else:
                np.maximum(others, rewards + future, out=others)
        best += self._commonest_rewards
        return best if others is None else np.maximum(best, others, out=best)

    def _fixed_point(self, epsilon: float) -> tuple[Floats, int]:
        """V* lies between TV + discount / (1 - discount) * (the least, and the greatest, of TV - V)."""
        discount, values, error, iterations = self.model.discount, self._terminal, math.inf, 0
        tail = discount / (1 - discount)
        while True:
            previous, values, iterations = values, self._backup(values), iterations + 1
            change = values - previous
            least, greatest = float(change.min()), float(change.max())
            # The span shrinks by the discount at least. Where it seems not to, only rounding is left.
            error = min(tail * (greatest - least) / 2, discount * error if discount else 0)
            if error <= epsilon:
                return values + tail * (greatest + least) / 2, iterations

    def _values_after(self, steps: int | None) -> Floats:
        """V at the step after the one that has `steps` left."""
        if steps is None:
            return self._values[None]
        if steps - 1 not in self._values:
            for left in range(1, steps):
                if left not in self._values:
                    self._values[left] = self._backup(self._values[left - 1])
        return self._values[steps - 1]

    def _q_table(self, steps: int | None) -> Floats:
        if steps not in self._q:
            q = np.empty((len(self.model.cpts), *self.arrays.shape))
            for action, future in self.arrays.expectations(self.model.discount * self._values_after(steps)):
                q[action] = self.arrays.rewards[action] + future
            self._q[steps] = q
        return self._q[steps]

    def _checked(self, steps_left: int | None, least: int) -> int | None:
        horizon = self.model.horizon
        if horizon is None:
            if steps_left is not None:
                raise InputError("steps_left needs a model with a horizon")
            return None
        steps = horizon if steps_left is None else steps_left
        if not least <= steps <= horizon:
            raise InputError(f"steps_left must be from {least} to the horizon, {horizon}, not {steps}")
        return steps


def solve_flat(
    model: Model, *, start: State | None = None, method: Literal["tensor", "sparse"] = "sparse", epsilon: float = 1e-6
) -> FlatSolution:
    """Solve to within `epsilon`, rounding aside.

    "tensor" covers all states, whatever the start. "sparse" covers those reachable from `start`, or all without one.
    """
    if method not in ("tensor", "sparse"):
        raise InputError(f"the method must be 'tensor' or 'sparse', not {quoted(method)}")
    if not epsilon > 0:
        raise InputError(f"epsilon must be positive, not {quoted(epsilon)}")
    return FlatSolution(model, TensorModel(model) if method == "tensor" else SparseModel(model, start), epsilon)
