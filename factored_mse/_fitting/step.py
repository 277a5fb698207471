"""One step of a model, in the form in which the kernel takes expectations.

The kernel needs next values that are independent, given the state and the action. Same-step arcs break that, so a
variable with such parents is replaced by its *responses*: one for each combination of the parents' next values, which
is the value that it would take after those. The responses are independent, and the variable is a function of them
(Balke and Pearl, "Counterfactual probabilities", UAI 1994). Where there would be too many, the kernel lists the
parents' outcomes instead.
"""

import itertools
import math
from collections import Counter

import networkx as nx

from .._diagrams import Add, Forest, Listing, Manager
from .._limits import checkpoint
from .._model.model import Model
from .lookahead import Lookahead, Tables

_MOST_RESPONSES = 32
"""Of one variable."""


class ModelStep:
    def __init__(self, model: Model) -> None:
        self._model, manager = model, model.manager
        arcs = nx.DiGraph(model.dependencies.same_step_arcs)
        parents = {x: sorted(arcs.pred[x]) for x in arcs if arcs.pred[x]}
        is_few = all(math.prod(manager.arities[p] for p in own) <= _MOST_RESPONSES for own in parents.values())
        self._parents = parents if is_few and nx.is_directed_acyclic_graph(arcs) else {}
        self._factors = [(x, given) for x in range(manager.n) for given in self._combinations(x)]
        """Each variable, with the next values of its parents that it responds to."""
        self._tables = self._step_tables()
        if self._parents:
            self._by_responses, self._takes = self._responses(arcs)

    def lookahead(self, features: Listing) -> Lookahead:
        """For some diagrams over the state."""
        return Lookahead(self._tables, self._of_responses(features) if self._parents else features)

    def _combinations(self, x: int) -> list[dict[int, int]]:
        parents, arities = self._parents.get(x, ()), self._model.manager.arities
        every = itertools.product(*(range(arities[parent]) for parent in parents))
        return [dict(zip(parents, values, strict=True)) for values in every]

    def _step_tables(self) -> Tables:
        """Most actions leave most variables to their usual table, and share most of their costs."""
        model, manager, columns = self._model, self._model.manager, dict[Add, int]()

        def column(f: Add) -> int:
            return columns.setdefault(f, len(columns))

        def response(cpt: Add, given: dict[int, int]) -> int:
            for parent, value in given.items():
                cpt = cpt.restrict(manager.next(parent), value)
            return column(cpt)

        usual, own = list[int](), [list[tuple[int, int]]() for _ in model.cpts]
        for factor, (x, given) in enumerate(self._factors):
            checkpoint()
            cpts = [tables[x] for tables in model.cpts]
            numbers = {cpt: response(cpt, given) for cpt in dict.fromkeys(cpts)}
            by_action = [numbers[cpt] for cpt in cpts]
            usual.append(commonest := Counter(by_action).most_common(1)[0][0])
            for tables, number in zip(own, by_action, strict=True):
                tables += [(factor, number)] * (number != commonest)
        negated = {term: column(-term) for term in model.terms}
        costs = [Counter(negated[term.diagram] for term in terms) for terms in model.costs]
        shared = costs[0].copy()
        for each in costs:
            shared &= each
        rewards = [*(column(term.diagram) for term in model.reward), *shared.elements()]
        actions = [
            (column(allowed), list((each - shared).elements()), tables)
            for allowed, each, tables in zip(model.allowed, costs, own, strict=True)
        ]
        return Tables(Forest(manager, [list(columns)]), [x for x, _ in self._factors], usual, rewards, actions)

    def _responses(self, arcs: nx.DiGraph) -> tuple[Manager, list[list[Add]]]:
        """A manager over the factors; and for each variable and value, the responses with which it takes that value."""
        model, own = self._model, [list[int]() for _ in range(self._model.manager.n)]
        for factor, (x, _) in enumerate(self._factors):
            own[x].append(factor)
        arcs.add_nodes_from(model.manager.order)
        parents_first = list(nx.lexicographical_topological_sort(arcs, key=model.manager.order.index))
        arities = [model.manager.arities[x] for x, _ in self._factors]
        manager = Manager(arities, order=[factor for x in parents_first for factor in own[x]])
        takes: list[list[Add]] = [[] for _ in own]
        for x in parents_first:
            checkpoint()
            cases = {
                factor: math.prod((takes[p][v] for p, v in self._factors[factor][1].items()), start=manager.one)
                for factor in own[x]
            }
            takes[x] = [
                manager.sum(case * manager.indicator(factor, value) for factor, case in cases.items())
                for value in range(model.manager.arities[x])
            ]
        return manager, takes

    def _of_responses(self, features: Listing) -> Listing:
        manager, children = self._by_responses, iter(features.children.tolist())
        nodes: list[Add] = []
        leaves = [manager.constant(leaf) for leaf in features.leaves.tolist()]

        def at(reference: int) -> Add:
            return nodes[reference] if reference >= 0 else leaves[-1 - reference]

        for x in features.variables.tolist():
            checkpoint()
            nodes.append(manager.sum([takes * at(next(children)) for takes in self._takes[x]]))
        return manager.list_nodes(list(map(at, features.roots.tolist())))
