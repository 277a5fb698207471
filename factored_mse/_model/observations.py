"""What is seen of a hidden state, as a conditional probability table (CPT) for each observation variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Manager
from .._errors import InputError, quoted, suggestion
from .names import Names

Observation = tuple[int, ...]
"""A value's number for each observation variable."""


class UnusableObservations(NamedTuple):
    """The file has observations that cannot be read. Its states can still be asked about."""

    reason: str
    """An error message, with its place."""


@dataclass(frozen=True, eq=False)
class Observations:
    """An observation is drawn after the next state. `_compile.observations.checked_observations` makes these."""

    names: Names
    """Of the observation variables. It has no actions."""
    manager: Manager
    """From `joint_manager`: the model's n variables, and then observation variable j as variable n + j."""
    cpts: tuple[tuple[Add, ...], ...]
    """`cpts[a][j]` is the probability of the next value of variable n + j under action a.

    It may test the state left, the state arrived in, and the next values of earlier observation variables.
    """
    revealed: tuple[int, ...] = ()
    """The state variables whose values are seen before the first action."""

    @property
    def state_variables(self) -> int:
        return self.manager.n - len(self.names.variables)

    def slot(self, j: int) -> int:
        """The diagram variable that holds what observation variable j shows."""
        return self.manager.next(self.state_variables + j)

    @cached_property
    def parents(self) -> list[list[int]]:
        """For each action, what its tables test, in the model's own numbers: x, or n + x for a next value."""
        n, width = self.state_variables, self.manager.n
        supports = {cpt: cpt.support() for cpts in self.cpts for cpt in cpts}
        tested = ({divmod(v, width) for cpt in cpts for v in supports[cpt]} for cpts in self.cpts)
        return [sorted(step * n + x for step, x in own if x < n) for own in tested]

    def numbered(self, seen: object) -> Observation:
        """From a value for each observation variable. If there is only one, its value will do."""
        variables = self.names.variables
        if not isinstance(seen, Mapping):
            if variables[1:]:
                raise InputError(
                    f"an observation is a mapping from {', '.join(variables)} to values, not {quoted(seen)}"
                )
            seen = {variables[0]: seen}
        if unknown := [name for name in seen if name not in variables]:
            raise InputError(
                f"there is no observation variable {quoted(unknown[0])}{suggestion(unknown[0], variables)}"
            )
        if lacking := [name for name in variables if name not in seen]:
            raise InputError(f"the observation lacks {', '.join(lacking)}")
        given = self.names.assignment(seen)
        return tuple(given[j] for j in range(len(variables)))

    def likelihoods(self, action: int, seen: Observation, manager: Manager) -> list[Add]:
        """The factors of P(seen | s, a, s'), in a manager over the state variables."""
        factors = []
        for cpt in self.cpts[action]:
            for j, value in enumerate(seen):
                cpt = cpt.restrict(self.slot(j), value)
            factors.append(cpt)
        return manager.transfer(moved(factors, self.manager, self._narrow))

    @cached_property
    def _narrow(self) -> Manager:
        n = self.state_variables
        return Manager(self.manager.arities[:n], order=[x for x in self.manager.order if x < n])


def joint_manager(manager: Manager, arities: Sequence[int]) -> Manager:
    """A model's variables in its own order, and below them observation variables with so many values."""
    every = (*manager.arities[: manager.n], *arities)
    return Manager(every, order=(*manager.order, *range(manager.n, len(every))))


def moved(diagrams: Sequence[Add], source: Manager, target: Manager) -> list[Add]:
    """Between a model's manager and its `joint_manager`, either way. The diagrams test only state variables."""
    listing = source.list_nodes(diagrams)
    step, x = np.divmod(listing.variables, source.n)
    return target.build_nodes(listing._replace(variables=(step * target.n + x).astype(np.int32)))
