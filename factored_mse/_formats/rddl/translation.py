"""From an RDDL task to a model.

All joint actions are compiled at once, with the selector as the action. RDDL's horizon H is H rewards with none for
the last state, which is what a model's costs are, so the reward's terms go there, negated.
"""

import math
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from ..._diagrams import Add, Manager
from ..._errors import LimitError, ModelError, ModelWarning
from ..._limits import checkpoint, progress
from ..._model.checks import normalised
from ..._model.model import Model, Term, checked_objective
from ..._model.names import Names
from ..._model.start import factored
from ..files import PathLike
from . import network
from .actions import joint_actions
from .expressions import Compiler
from .parsing import parsed
from .spelling import action_name
from .task import Expr, Task
from .values import Fault


def translated(paths: Sequence[PathLike], discount: float | None, horizon: int | None) -> Model:
    tree, place = parsed(paths), " with ".join(map(str, paths))
    try:
        task = Task(tree)
        model = _Translation(task).model(*_objective(task, discount, horizon))
    except (ModelError, LimitError) as error:
        raise type(error)(f"{place}: {error}") from None
    except RecursionError:
        raise LimitError(f"{place}: brackets, expressions or intermediate fluents are nested too deeply") from None
    if observed := task.lifted.observ_fluents:
        note = f"{paths[0]}: this is a POMDP; its observations ({', '.join(observed)}) are ignored"
        warnings.warn(f"{note}, and the state is taken to be fully observed", ModelWarning, stacklevel=4)
    return model


def _objective(task: Task, discount: float | None, horizon: int | None) -> tuple[float, int | None]:
    if discount is None and task.discount is None:
        raise ModelError("the instance gives no discount")
    own_horizon = None if task.horizon == "pos-inf" else task.horizon
    return checked_objective(
        task.discount if discount is None else discount, own_horizon if horizon is None else horizon
    )


class _Translation:
    """Its manager has the state fluents, and then the random intermediate ones, which the model will not have."""

    def __init__(self, task: Task) -> None:
        self.task, self.actions = task, joint_actions(task)
        if not self.actions:
            raise ModelError("the constraints allow no action in any state")
        fluents = [*task.states, *task.drawn]
        self.names = Names(
            tuple(map(task.name, fluents)),
            tuple(map(task.values, fluents)),
            tuple(
                action_name({task.name(task.actions[i]): task.values(task.actions[i])[v] for i, v in action.items()})
                for action in self.actions
            ),
        )
        self.manager = manager = Manager(self.names.arities, selector_arity=len(self.actions))
        known = {fluent: manager.table([x], task.numbers(fluent)) for x, fluent in enumerate(task.states)}
        for i, fluent in enumerate(task.actions):
            numbers, default = task.numbers(fluent), task.given_value(fluent)
            known[fluent] = manager.table([manager.selector], [numbers[a.get(i, default)] for a in self.actions])
        drawn = [*(fluent.primed for fluent in task.states), *task.drawn]
        self.compiler = Compiler(task, manager, known, {fluent: manager.next(x) for x, fluent in enumerate(drawn)})
        self.start = [task.given_value(fluent) for fluent in task.states]

    def model(self, discount: float, horizon: int | None) -> Model:
        task, manager, compiler = self.task, self.manager, self.compiler
        progress("compiling the constraints")
        self._holding_at_start(task.assertions)
        invariants = self._holding_at_start(task.invariants)
        ended = manager.zero
        for subject, expr in task.terminations:
            with compiler.compiling(subject):
                ended |= compiler.condition(expr, {})
        self._refuse(self._take_faults(), manager.one)
        allowed = self._allowed(1 - ended)

        for x, fluent in enumerate(task.states):
            progress(f"compiling {task.name(fluent.primed)}", x / len(task.states))
            compiler.fluent(fluent.primed)
        progress("compiling the reward")
        with compiler.compiling("the reward"):
            terms = [network.expectation(term, compiler.tables) for term in compiler.terms(task.lifted.reward, {})]

        # pyRDDLGym ends an episode where an invariant fails. That costs speed, so it is left out where it cannot happen.
        faults, valid = self._take_faults(), math.prod(invariants, start=manager.one)
        if faults or any(self._can_break(invariant, valid * allowed * (1 - ended)) for invariant in invariants):
            ended |= 1 - valid
        self._refuse(faults, allowed * (1 - ended))

        progress("summing out the intermediate fluents")
        tables = compiler.tables
        for variable in reversed(list(tables)):
            if variable >= manager.next(len(task.states)):
                tables = network.without(variable, tables)
        cpts = [ended * manager.same(x) + (1 - ended) * tables[manager.next(x)] for x in range(len(task.states))]
        costs = [-term * (1 - ended) for term in terms]
        return self._by_action(cpts, costs, allowed, ended, discount, horizon)

    def _conjuncts(self, constraints: Sequence[tuple[str, Expr]]) -> Iterator[tuple[str, Add]]:
        for subject, constraint in constraints:
            for expr, binding in self.compiler.conjuncts(constraint, {}):
                with self.compiler.compiling(subject):
                    holds = self.compiler.condition(expr, binding)
                yield subject, holds

    def _holding_at_start(self, constraints: Sequence[tuple[str, Expr]]) -> list[Add]:
        conjuncts = list(self._conjuncts(constraints))
        for subject, holds in conjuncts:
            if not holds.at(self.start):
                raise ModelError(f"{subject} does not hold for the instance's non-fluents and init-state")
        return [holds for _, holds in conjuncts if not holds.is_constant]

    def _allowed(self, running: Add) -> Add:
        """Each constraint is asked only about what the earlier ones allow."""
        allowed = self.manager.one
        for _, holds in self._conjuncts(self.task.action_constraints):
            self._refuse(self._take_faults(), allowed * running)
            allowed *= holds
        if allowed.is_zero:
            raise ModelError("the constraints allow no action in any state")
        return allowed

    def _can_break(self, invariant: Add, steps: Add) -> bool:
        manager = self.manager
        (broken,) = manager.transfer([1 - invariant], {x: manager.next(x) for x in invariant.support()})
        return not (network.possible(broken, self.compiler.tables) * steps).is_zero

    def _take_faults(self) -> list[Fault]:
        faults = list(dict.fromkeys(self.compiler.arithmetic.faults))
        self.compiler.arithmetic.faults.clear()
        return faults

    def _refuse(self, faults: Sequence[Fault], steps: Add) -> None:
        """Raise for the first fault that one of these (state, action) pairs can meet."""
        for complaint, where in faults:
            if not (met := network.possible(where, self.compiler.tables) * steps).is_zero:
                place = self.manager.witness(met)
                action = place.pop(self.manager.selector, None)
                under = "" if action is None else f" under {self.names.actions[action]}"
                raise ModelError(complaint + under + self.names.where(place))

    def _by_action(
        self, cpts: list[Add], costs: list[Add], allowed: Add, ended: Add, discount: float, horizon: int | None
    ) -> Model:
        """The model, without the actions that are never allowed. Once the episode has ended, any action will do."""
        progress("separating the actions")
        selector, n = self.manager.selector, len(cpts)
        kept = [a for a in range(len(self.actions)) if not allowed.restrict(selector, a).is_zero]
        names = Names(self.names.variables[:n], self.names.values[:n], tuple(self.names.actions[a] for a in kept))
        manager, wholes, rows = Manager(names.arities), [allowed | ended, *cpts, *costs], []
        for action in kept:
            checkpoint()
            rows.append([whole.restrict(selector, action) for whole in wholes])

        distinct = list(dict.fromkeys(f for row in rows for f in row))
        listing = self.manager.list_nodes(distinct)
        variables = np.where(listing.variables < n, listing.variables, listing.variables - len(self.task.drawn))
        moved = dict(zip(distinct, manager.build_nodes(listing._replace(variables=variables)), strict=True))
        tables = dict.fromkeys(table for row in rows for table in enumerate(row[1 : 1 + n]))
        checked = {(x, table): normalised(names, manager, x, moved[table])[0] for x, table in tables}
        return Model(
            names,
            manager,
            cpts=tuple(tuple(checked[table] for table in enumerate(row[1 : 1 + n])) for row in rows),
            reward=(),
            costs=tuple(tuple(Term(moved[f]) for f in row[1 + n :] if not f.is_zero) for row in rows),
            allowed=tuple(moved[row[0]] for row in rows),
            start=factored(names, manager, [manager.indicator(x, v) for x, v in enumerate(self.start)]),
            discount=discount,
            horizon=horizon,
        )
