"""A search in plain Python, one state at a time. It is the quickest method where few states can be reached."""

import itertools
from functools import cache
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .iteration import Matrix
from .model import Function, Model, State

Tree = Any
"""A pair of a variable and its branches, or else a leaf: a number, or for a CPT a list of (value, probability)."""


class Trees:
    """The model as nested tuples, much as a SPUDD file writes it."""

    def __init__(self, model: Model) -> None:
        self.model, self._level = model, {variable: level for level, variable in enumerate(model.order)}
        tree = cache(self._tree)
        self.reward = [tree(term) for term in model.reward]
        self.costs = [[tree(term) for term in terms] for terms in model.costs]
        self.allowed = [1.0 if where is None else tree(where) for where in model.allowed]
        self.cpts: list[tuple[list[tuple[int, Tree]], list[tuple[int, Tree]]]] = []
        """By action, the variables that may change: those with no same-step parent, then the rest, parents first."""
        n = model.n
        keeping = [(x, [[(value, 1.0)] for value in range(model.arities[x])]) for x in range(n)]
        for action in model.cpts:
            parents = {x: {v - n for v in cpt.tested.tolist() if v >= n} - {x} for x, cpt in enumerate(action)}
            cpts = [(x, tree(action[x], n + x)) for x in TopologicalSorter(parents).static_order()]
            alone = [(x, cpt) for x, cpt in cpts if not parents[x] and cpt != keeping[x]]
            self.cpts.append((alone, [(n + x, cpt) for x, cpt in cpts if parents[x]]))

    def _tree(self, function: Function, own: int | None = None) -> Tree:
        """A CPT's variable, `own`, moves into the leaves: each of its values is followed down the tree at once."""
        arities, tested, leaves = self.model.arities, function.tested.tolist(), function.leaves.tolist()
        children = iter(function.children.tolist())
        branches = [list(itertools.islice(children, arities[variable])) for variable in tested]

        def below(node: int, variable: int | None, value: int) -> int:
            return branches[node][value] if node >= 0 and tested[node] == variable else node

        @cache
        def tree(*nodes: int) -> Tree:
            nodes = tuple(below(node, own, value) for value, node in enumerate(nodes))
            if variables := [tested[node] for node in nodes if node >= 0]:
                top = min(variables, key=self._level.__getitem__)
                return top, [tree(*(below(node, top, value) for node in nodes)) for value in range(arities[top])]
            numbers = [leaves[-1 - node] for node in nodes]
            return numbers[0] if own is None else [(value, p) for value, p in enumerate(numbers) if p]

        return tree(*[function.root] * (1 if own is None else arities[own]))


def listed(trees: Trees, start: State, all_states: bool) -> Matrix:
    others = itertools.product(*map(range, trees.model.arities[: len(start)])) if all_states else ()
    states = list(dict.fromkeys([start, *others]))
    numbers = {state: number for number, state in enumerate(states)}
    last, costs, actions, sources, targets, probabilities = [], [], [], [], [], []
    for source, state in enumerate(states):  # the list grows as states are found
        last.append(sum([_at(term, state) for term in trees.reward], 0.0))
        for action, cpts in enumerate(trees.cpts):
            if not _at(trees.allowed[action], state):
                costs.append(np.inf)
                continue
            costs.append(sum([_at(term, state) for term in trees.costs[action]], 0.0))
            for following, probability in _successors(state, *cpts):
                if (target := numbers.setdefault(following, len(states))) == len(states):
                    states.append(following)
                actions.append(action)
                sources.append(source)
                targets.append(target)
                probabilities.append(probability)
    rows = np.array(actions) * len(states) + sources
    stacked = csr_array((probabilities, (rows, targets)), shape=(len(costs), len(states)))
    rewards = np.array(last) - np.reshape(costs, (len(states), -1)).T
    return Matrix(stacked, np.array(last), list(np.ascontiguousarray(rewards)), start=0)


def _at(tree: Tree, values: State) -> Any:
    while type(tree) is tuple:
        tree = tree[1][values[tree[0]]]
    return tree


def _successors(
    state: State, alone: list[tuple[int, Tree]], linked: list[tuple[int, Tree]]
) -> list[tuple[State, float]]:
    certain, uncertain = list(state), []
    for x, tree in alone:
        while type(tree) is tuple:  # `_at`, without the cost of a call
            tree = tree[1][state[tree[0]]]
        if len(tree) == 1:
            certain[x] = tree[0][0]
        else:
            uncertain.append((x, tree))
    found = [(tuple(certain), 1.0)]
    for x, outcomes in uncertain:
        found = [((*s[:x], value, *s[x + 1 :]), p * q) for s, p in found for value, q in outcomes]
    if not linked:
        return found
    found = [(state + s, p) for s, p in found]
    for x, tree in linked:
        found = [((*s[:x], value, *s[x + 1 :]), p * q) for s, p in found for value, q in _at(tree, s)]
    return [(s[len(state) :], p) for s, p in found]
