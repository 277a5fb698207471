"""Variables that share an axis, since few combinations of their values occur: a one-hot position, say."""

import math
from functools import reduce
from operator import or_

import networkx as nx
import numpy as np

from ..._diagrams import Add, project
from ..._limits import checkpoint, require_within
from ..._model.dynamics import Dynamics
from .axes import Group

_MOST_MEMBERS = 256
_MOST_WITH_FEEDERS, _WIDEST_AXIS = 32, 1 << 16
_WORTH_IT = 0.85
"""A group must have at most this share of the combinations of its parts."""
_SAMPLES = 512
_MOST_VALUES = 2_000
"""Over all variables. Past this, pairs of values are not looked at."""


def groups_in(dynamics: Dynamics, states: Add) -> list[Group]:
    """A sample only suggests which variables to join. Their members come from the set itself, so they are exact."""
    manager = dynamics.manager

    def group(variables: list[int]) -> Group:
        if states == manager.one and len(variables) == 1:
            return Group.of(variables, np.arange(manager.arities[variables[0]], dtype=np.int32)[:, None])
        members = project(states, variables)
        require_within(members.total(), _WIDEST_AXIS, "for the dense engine, the number of values on one axis")
        return Group.of(variables, members.states()[:, variables])

    owner = {x: [x] for x in manager.order}
    if states != manager.one and sum(dynamics.model.names.arities) <= _MOST_VALUES:
        _join_related(dynamics, states, owner)
    parts = list({variables[0]: variables for variables in owner.values()}.values())
    groups = [group(variables) for variables in parts]
    joins = _without_cycles(dynamics, groups, _with_feeders(dynamics, groups))
    return [groups[join[0]] if len(join) == 1 else group([x for g in join for x in parts[g]]) for join in joins]


def _join_related(dynamics: Dynamics, states: Add, owner: dict[int, list[int]]) -> None:
    count = {x: project(states, [x]).total() for x in owner}
    """By a group's first variable."""
    refused = set[tuple[int, int, float, float]]()
    for x, y in _exclusive_pairs(dynamics, states):
        ours, theirs = owner[x], owner[y]
        if ours is theirs or (trial := (ours[0], theirs[0], count[ours[0]], count[theirs[0]])) in refused:
            continue
        checkpoint()
        together = project(states, both := ours + theirs).total()
        if together <= min(_WORTH_IT * count[ours[0]] * count[theirs[0]], _MOST_MEMBERS):
            owner |= dict.fromkeys(both, both)
            count[both[0]] = together
        else:
            refused.add(trial)


def _exclusive_pairs(dynamics: Dynamics, states: Add) -> list[list[int]]:
    """Variables with two values that a sample never has together. The least likely to be chance come first."""
    arities = dynamics.model.names.arities
    first = np.cumsum([0, *arities[:-1]])
    has = np.zeros((_SAMPLES, sum(arities)), dtype=bool)
    np.put_along_axis(has, first + states.draw(np.random.default_rng(0).random((_SAMPLES, len(arities)))), 1, axis=1)
    words = np.ascontiguousarray(np.packbits(has.T, axis=1)).view(np.uint64)
    together = reduce(or_, (word[:, None] & word for word in words.T))
    times = np.maximum(has.sum(axis=0), 0.5)  # a value that is not in the sample may just be rare
    expected = np.where(together == 0, np.outer(times, times), 0)
    surprise = np.triu(np.maximum.reduceat(np.maximum.reduceat(expected, first, axis=0), first, axis=1), 1)
    pairs = np.argwhere(surprise)
    return list(pairs[np.argsort(-surprise[surprise > 0], kind="stable")].tolist())


def _with_feeders(dynamics: Dynamics, groups: list[Group]) -> list[list[int]]:
    """A group that matters only through one other joins it. Merging can then forget it wherever it stops mattering."""
    model, n = dynamics.model, dynamics.manager.n
    owner = {x: g for g, group in enumerate(groups) for x in group.variables}
    paid = {owner[x] for f in {*model.terms, *model.allowed} for x in f.support()}
    feeds: dict[int, set[int]] = {g: set() for g, group in enumerate(groups) if g not in paid and group.arity > 1}
    families = {
        family for action in dynamics.distinct.actions for family in enumerate(model.dependencies.parents[action])
    }
    for child, parents in families if feeds else ():
        for parent in parents if groups[owner[child]].arity > 1 else ():
            feeds.get(owner[parent % n], set()).add(owner[child])
    joins = {g: [g] for g in range(len(groups))}
    for g, children in feeds.items():
        if len(others := {joins[child][0] for child in children} - {joins[g][0]}) == 1:
            both = sorted(joins[g] + joins[others.pop()])
            if math.prod(groups[h].arity for h in both) <= _MOST_WITH_FEEDERS:
                joins |= dict.fromkeys(both, both)
    return [join for g, join in joins.items() if join[0] == g]


def _without_cycles(dynamics: Dynamics, groups: list[Group], joins: list[list[int]]) -> list[list[int]]:
    """One order of summing out serves all actions, so groups whose same-step arcs form a cycle become one."""
    owner = {x: j for j, join in enumerate(joins) for g in join for x in groups[g].variables}
    if not (arcs := [(owner[parent], owner[child]) for parent, child in dynamics.model.dependencies.same_step_arcs]):
        return joins
    graph = nx.DiGraph(arcs)
    graph.add_nodes_from(range(len(joins)))
    return sorted(sorted(g for j in cycle for g in joins[j]) for cycle in nx.strongly_connected_components(graph))
