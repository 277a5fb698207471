"""From the builder's rules for observations to their tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from .._diagrams import Add, Manager
from .._errors import ModelError
from .._model.names import Names
from .._model.observations import Observations, joint_manager
from .moves import Layers
from .observations import checked_observations
from .tabulating import Cpt, Parent, Scope, finite

_OBSERVED = 1 << 30
"""A rule numbers observation variable j as `_OBSERVED + j`, since more state variables may yet be declared."""


def joined(states: Scope, observed: Scope) -> Scope:
    """The state variables, and then the observation variables."""
    one, other = states.names, observed.names
    names = Names(one.variables + other.variables, one.values + other.values, ())
    return Scope(names, (*states.declared, *observed.declared))


def observation_rule(
    states: Scope, observed: Scope, j: int, rule: object, parents: tuple[Parent, ...], when: str | None
) -> Cpt:
    """The `parents` are in the `joined` scope. One that is an observation is of this step, with a prime or without."""
    scope, n = joined(states, observed), len(states.declared)
    if late := [scope.names.variables[p.variable] for p in parents if p.variable >= n + j]:
        raise ModelError(f"it tests {late[0]}, but may test only observations that are declared before it")
    if when is not None:
        states.tabulated(0, (), when, finite)  # The condition may test only the state.
    kept = tuple(p if p.variable < n else Parent(_OBSERVED + p.variable - n, True) for p in parents)
    return replace(scope.cpt(n + j, rule, parents, when), variable=_OBSERVED + j, parents=kept)


def observations_from(
    names: Names, observed: Names, manager: Manager, layers: Sequence[Sequence[Layers]]
) -> Observations:
    """`layers[a][j]` are the rules for observation variable j under action a. Below them, its values are alike."""
    joint = joint_manager(manager, observed.arities)

    def number(x: int) -> int:
        return x if x < _OBSERVED else x - _OBSERVED + manager.n

    @cache
    def weights(j: int, own: Layers) -> Add:
        diagram = joint.constant(1 / observed.arities[j])
        for rule in own:
            parents = tuple(Parent(number(x), same_step) for x, same_step in rule.parents)
            numbered = replace(rule, variable=number(rule.variable), parents=parents)
            diagram = numbered.diagram(names, joint, elsewhere=diagram)
        return diagram

    cpts = [[weights(j, own) for j, own in enumerate(action)] for action in layers]
    return checked_observations(names, observed, joint, cpts)
