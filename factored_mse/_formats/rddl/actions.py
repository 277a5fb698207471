"""The joint actions: assignments to the action fluents with at most max-nondef-actions of them off their default."""

import math
from collections.abc import Iterator, Sequence

from ..._diagrams import Add, Manager, Products
from ..._errors import LimitError
from ..._limits import MAX_ACTIONS, MAX_VARIABLES, checkpoint, counted, progress, require_within
from ..._model.dynamics import possible_steps
from .expressions import Compiler
from .syntax import Expr
from .task import Task

JointAction = dict[int, int]
"""The value of each action fluent that is not at its default, both by number."""

_FEW = 100
_MOST_NODES = 40_000
"""In one layer of the search for reachable states. Beyond it, a refusal would be minutes in coming."""


def joint_actions(task: Task) -> tuple[list[JointAction], bool]:
    """The smallest first, and then in declared order. Some may still turn out to be allowed nowhere.

    Where they are too many, only those that a reachable state allows are listed, and the second result is true.
    """
    progress("listing the joint actions")
    defaults, most = [task.given_value(fluent) for fluent in task.actions], task.lifted.max_allowed_actions
    if len(defaults) > MAX_VARIABLES and most == 1:  # too many for a diagram, but easily listed
        changes = [(i, v) for i, fluent in enumerate(task.actions) for v in range(len(task.values(fluent)))]
        singles = [{i: v} for i, v in changes if v != defaults[i]]
        require_within(len(singles) + 1, MAX_ACTIONS, "the number of actions")
        return [{}, *singles], False
    require_within(len(defaults), MAX_VARIABLES, "with max-nondef-actions above 1, the number of ground action-fluents")
    pairs = _Pairs(task, defaults, min(most, len(defaults)))
    candidates = pairs.within_concurrency
    # Many domains bound concurrency by constraints alone, so those are applied before counting.
    if pairs.count(candidates) > _FEW:
        candidates = math.prod(map(pairs.actions_of, pairs.conditions(task.action_constraints)), start=candidates)
    if narrowed := pairs.count(candidates) > MAX_ACTIONS:
        candidates = pairs.allowed_when_reachable(candidates)
    rows = (candidates * pairs.one_state).states()[:, : len(defaults)].tolist()
    actions = [{i: v for i, v in enumerate(row) if v != defaults[i]} for row in rows]
    return sorted(actions, key=lambda action: (len(action), list(action.items()))), narrowed


class _Pairs:
    """Sets of (action, state) pairs. The variables are the action fluents, the state fluents, and the draws."""

    def __init__(self, task: Task, defaults: Sequence[int], most: int) -> None:
        self.task, self.most = task, most
        fluents = [*task.actions, *task.states, *task.drawn]
        self.actions = range(len(defaults))
        self.states = range(len(defaults), len(defaults) + len(task.states))
        self.drawn = range(self.states.stop, len(fluents))
        # The fluents of one object are kept together, since constraints mostly tie them to each other.
        places = [[task.index[obj] for obj in fluent.objects] for fluent in fluents]
        order = sorted(range(len(fluents)), key=places.__getitem__)
        self.manager = manager = Manager([len(task.values(fluent)) for fluent in fluents], order=order)
        changed = manager.zero
        for i in filter(self.actions.__contains__, reversed(order)):
            changed = (changed + (1 - manager.indicator(i, defaults[i]))).minimum(most + 1)
        self.within_concurrency = changed.below(most + 1)
        self.one_state = manager.cube(dict.fromkeys([*self.states, *self.drawn], 0))
        known = {fluents[i]: manager.table([i], task.numbers(fluents[i])) for i in (*self.actions, *self.states)}
        variables = {fluents[i].primed: manager.next(i) for i in self.states}
        self.compiler = Compiler(task, manager, known, variables | {fluents[i]: manager.next(i) for i in self.drawn})

    def count(self, actions: Add) -> float:
        return (actions * self.one_state).total()

    def actions_of(self, pairs: Add) -> Add:
        return self._without(pairs, self.states)

    def conditions(self, constraints: Sequence[tuple[str, Expr]]) -> Iterator[Add]:
        """Where each conjunct holds, or has no value."""
        compiler = self.compiler
        for subject, constraint in constraints:
            for expr, binding in compiler.conjuncts(constraint, {}):
                with compiler.compiling(subject):
                    holds = compiler.condition(expr, binding)
                while compiler.arithmetic.faults:
                    holds |= compiler.arithmetic.faults.pop().where
                yield holds

    def allowed_when_reachable(self, candidates: Add) -> Add:
        """Those of the joint actions that some state allows which the start can lead to."""
        task, manager = self.task, self.manager
        conditions = [candidates, *self.conditions(task.action_constraints), *self.conditions(task.invariants)]
        for subject, expr in task.terminations:
            with self.compiler.compiling(subject):
                conditions.append(1 - self.compiler.condition(expr, {}))
        self.compiler.arithmetic.faults.clear()
        reached = new = manager.cube(dict(zip(self.states, map(task.given_value, task.states), strict=True)))
        allowed, transitions = manager.zero, None
        while not new.is_zero:
            progress("finding the joint actions that reachable states allow")
            steps = math.prod(conditions, start=new)
            allowed |= self.actions_of(steps)
            if self.count(allowed) > MAX_ACTIONS or steps.size() > _MOST_NODES:
                raise LimitError(
                    f"{len(self.actions):,} action fluents, up to {self.most:,} at a time, make "
                    f"{counted(self.count(candidates))} joint actions, past the limit of {MAX_ACTIONS:,}; "
                    "lower max-nondef-actions"
                )
            transitions = transitions or self._transitions()
            new = self._without(transitions.successors(0, steps), self.drawn) * (1 - reached)
            reached |= new
        return allowed

    def _transitions(self) -> Products:
        for fluent in self.task.states:
            self.compiler.fluent(fluent.primed)
        tables = reversed(self.compiler.tables.items())
        return possible_steps(self.manager, [(x - self.manager.n, table) for x, table in tables])

    def _without(self, pairs: Add, variables: range) -> Add:
        tested = set(pairs.support())
        for variable in reversed(self.manager.order):
            if variable in variables and variable in tested:
                checkpoint()
                pairs = pairs.max_over(variable)
        return pairs
