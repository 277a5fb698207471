"""Sets of (action, state) pairs, for the searches that must be done before the actions can be listed."""

import functools
from collections.abc import Iterator, Sequence

from ..._diagrams import Add, Manager, Products
from ..._limits import MAX_VARIABLES, checkpoint, require_within
from ..._model.dynamics import possible_steps
from .expressions import Compiler
from .ordering import arranged
from .syntax import Expr
from .task import Task

MOST_NODES = 40_000
"""In one layer of a search for reachable states. Beyond it, a refusal would be minutes in coming."""


class Pairs:
    """The variables are the action fluents, the state fluents, and the draws."""

    def __init__(self, task: Task) -> None:
        what = "with max-nondef-actions above 1, or with int fluents, the number of ground action-fluents"
        require_within(n := len(task.actions), MAX_VARIABLES, what)
        self.task, self.most = task, min(task.lifted.max_allowed_actions, n)
        self.fluents = fluents = [*task.actions, *task.states, *task.drawn]
        self.actions, self.states = range(n), range(n, n + len(task.states))
        self.drawn = range(self.states.stop, len(fluents))
        # The fluents of one object are kept together, since constraints mostly tie them to each other.
        places = [[task.index[obj] for obj in fluent.objects] for fluent in fluents]
        order = arranged(fluents, sorted(range(len(fluents)), key=places.__getitem__), task.leading)
        self.manager = manager = Manager([len(task.numbers(fluent)) for fluent in fluents], order=order)
        changed = manager.zero
        for i in filter(self.actions.__contains__, reversed(order)):
            changed = (changed + (1 - manager.indicator(i, task.given_value(fluents[i])))).minimum(self.most + 1)
        self.within_concurrency = changed.below(self.most + 1)
        self.one_state = manager.cube(dict.fromkeys([*self.states, *self.drawn], 0))
        self.start = manager.cube({i: task.given_value(fluents[i]) for i in self.states})
        known = {fluents[i]: manager.table([i], task.numbers(fluents[i])) for i in (*self.actions, *self.states)}
        variables = {fluents[i].primed: manager.next(i) for i in self.states}
        variables |= {fluents[i]: manager.next(i) for i in self.drawn}
        self.compiler = Compiler(task, manager, fluents, known, variables)

    def count(self, actions: Add) -> float:
        return (actions * self.one_state).total()

    def actions_of(self, pairs: Add) -> Add:
        return self._without(pairs, self.states)

    def conditions(self, constraints: Sequence[tuple[str, Expr]]) -> Iterator[Add]:
        """Where each conjunct holds, or has no value."""
        compiler = self.compiler
        compiler.arithmetic.faults.clear()
        for subject, constraint in constraints:
            for expr, binding in compiler.conjuncts(constraint, {}):
                with compiler.compiling(subject):
                    holds = compiler.condition(expr, binding)
                while compiler.arithmetic.faults:
                    holds |= compiler.arithmetic.faults.pop().where
                yield holds

    def conditions_for_a_step(self) -> list[Add]:
        """The action is allowed, and the episode has not ended."""
        conditions = [*self.conditions(self.task.action_constraints), *self.conditions(self.task.invariants)]
        for subject, expr in self.task.terminations:
            with self.compiler.compiling(subject):
                conditions.append(1 - self.compiler.condition(expr, {}))
        return conditions

    @functools.cached_property
    def network(self) -> Compiler:
        """The compiler, once it has the CPTs of the next state, of the draws that those use, and of every int draw."""
        for fluent in self.task.states:
            self.compiler.fluent(fluent.primed)
        for fluent in filter(self.task.is_int, self.task.drawn):
            self.compiler.fluent(fluent)
        return self.compiler

    def successors(self, steps: Add) -> Add:
        return self._without(self._transitions.successors(0, steps), self.drawn)

    @functools.cached_property
    def _transitions(self) -> Products:
        tables = reversed(self.network.tables.items())
        return possible_steps(self.manager, [(x - self.manager.n, table) for x, table in tables])

    def _without(self, pairs: Add, variables: range) -> Add:
        tested = set(pairs.support())
        for variable in reversed(self.manager.order):
            if variable in variables and variable in tested:
                checkpoint()
                pairs = pairs.max_over(variable)
        return pairs
