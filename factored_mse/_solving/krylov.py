"""GMRES (Saad and Schultz 1986) with an incomplete LU factorisation, for chains that iteration cannot settle.

A chain of period p has p modes that fade no faster than the discount, and GMRES needs about p steps for them.
Chains with long periods are mostly so sparse that the factorisation is complete, and then one step solves them.
scipy is imported where it is used, to keep it out of start-up.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._diagrams import Floats
from .._limits import checkpoint, current_budget, held_by, reserving
from .protocols import Chain

_RESTART, _RESTARTS = 100, 2
MOST_KRYLOV_STEPS = 2 * (_RESTART + 1) * _RESTARTS
_FILL = 10
_BYTES_A_TERM = 24 * _FILL
_MOST_TERMS = 5_000_000
"""A factorisation cannot be interrupted, so it has to be short."""


class Krylov:
    def __init__(self, chain: Chain, discount: float, transposed: bool) -> None:
        self._chain, self._discount, self._transposed = chain, discount, transposed
        self._preconditioned = discount == 1  # a slow chain that ends is a long one, which GMRES alone cannot cross

    def solve(self, future: Callable[[Floats], Floats], b: Floats, goal: float) -> tuple[Floats, int]:
        """Nearly x = b + future(x) for one column, where `future` is discount * P or its transpose. And the steps."""
        x, steps, settled = self._restarted(future, b, goal)
        if not settled and not self._preconditioned:
            self._preconditioned = True
            if self._factors is not None:
                x, more, _ = self._restarted(future, b, goal)
                steps += more
        return x, steps

    def _restarted(self, future: Callable[[Floats], Floats], b: Floats, goal: float) -> tuple[Floats, int, bool]:
        from scipy.sparse.linalg import LinearOperator, gmres

        steps, size = 0, len(b)

        def left_side(y: Floats) -> Floats:
            nonlocal steps
            checkpoint()
            x, steps = self._nearly_solved(y), steps + 1
            return x - future(x)

        if not (scale := float(np.abs(b).max())):
            return b, 0, True
        restart = int(np.clip(self._room() // (4 * b.nbytes), 1, _RESTART))
        with reserving((restart + 6) * b.nbytes):
            system = LinearOperator((size, size), left_side, dtype=float)
            y, unsettled = gmres(system, b / scale, rtol=1e-7, atol=goal / scale, restart=restart, maxiter=_RESTARTS)
        return scale * self._nearly_solved(y), steps, not unsettled

    def _nearly_solved(self, b: Floats) -> Floats:
        if not self._preconditioned or self._factors is None:
            return b
        x: Floats = self._factors.solve(np.pad(b, (0, self._factors.shape[0] - len(b))), "NT"[self._transposed])
        return x[: len(b)]

    @cached_property
    def _factors(self) -> Any:
        from scipy.sparse import diags_array, eye_array
        from scipy.sparse.linalg import spilu

        if (
            equations := self._chain.equations(most := int(min(_MOST_TERMS, self._room() / _BYTES_A_TERM / 2)))
        ) is None:
            return None
        matrix, blocks = equations
        terms = matrix.nnz + matrix.shape[0]
        if terms > most:
            return None
        held_by(self, terms * _BYTES_A_TERM)
        discounts = diags_array(np.where(np.arange(matrix.shape[0]) < blocks, self._discount, 1))
        system = (eye_array(matrix.shape[0]) - discounts @ matrix).tocsc()
        try:  # the diagonal of an M-matrix makes safe pivots, whatever is dropped
            return spilu(system, 1e-12, _FILL, diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # singular: the chance of leaving some loop is below the rounding of 1
            return None

    @staticmethod
    def _room() -> int:
        budget = current_budget()
        return budget.limit - budget.used
