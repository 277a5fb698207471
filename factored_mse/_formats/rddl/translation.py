"""From an RDDL task to a model.

All joint actions are compiled at once, with the selector as the action. RDDL's horizon H is H rewards with none for
the last state, which is what a model's costs are, so the reward's terms go there, negated.
"""

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._compile.assembly import assemble
from ..._diagrams import Add, Manager
from ..._errors import LimitError, MemoryLimitError, ModelError, ModelWarning, TimeLimitError
from ..._limits import checkpoint, progress
from ..._model.dynamics import Dynamics
from ..._model.model import Model, Precondition, Term
from ..._model.names import Names
from ..._model.ordering import within_bytes
from ..._model.timing import Timing
from ..files import PathLike
from . import network
from .actions import fluent_values, joint_actions
from .expressions import Compiler
from .faults import Fault, reached, refuse
from .integers import find_integers
from .observations import ObservationCompiler
from .ordering import Reordered, arranged
from .parsing import parsed
from .spelling import action_name
from .syntax import Expr
from .task import Task
from .unused import Uses

_BYTES_AS_DECLARED = 8 << 20
_NO_ACTION = "the constraints allow no action in any state"
_UNDEFINED_ENDS = "Some states that init-state does not lead to have no defined next step, and count as dead ends."


def translated(paths: Sequence[PathLike], discount: float | None, horizon: int | None, ends: bool) -> Model:
    tree, place = parsed(paths), " with ".join(map(str, paths))
    progress("grounding the fluents")
    try:
        translation, model = _within_limits(uses := Uses(tree), discount, horizon, ends)
        close_calls = translation.compiler.close_calls
        if uses.observed:
            actions = dict(zip(translation.names.actions, translation.actions, strict=True))
            compiler = ObservationCompiler(uses, translation.task, model, actions)
            model = replace(model, observations=compiler.observations())
            close_calls = close_calls or compiler.close_calls
    except (ModelError, LimitError) as error:
        raise type(error)(f"{place}: {error}") from None
    except RecursionError:
        raise LimitError(f"{place}: brackets, expressions or intermediate fluents are nested too deeply") from None
    for call in close_calls:
        warnings.warn(f"{place}: {call}; simulators may differ, so allow a tolerance", ModelWarning, stacklevel=5)
    return model


def _within_limits(uses: Uses, discount: float | None, horizon: int | None, ends: bool) -> tuple["_Translation", Model]:
    """If the model is past a limit on its size, try it without state and action fluents that nothing uses."""
    *fuller, least = dict.fromkeys(frozenset(uses.kept(spared)) for spared in ((), *uses.spare()))
    for kept in fuller:
        try:
            return _compiled(Task(uses, kept), discount, horizon, ends)
        except (MemoryLimitError, TimeLimitError):
            raise
        except LimitError:
            continue
    return _compiled(Task(uses, least), discount, horizon, ends)


def _compiled(task: Task, discount: float | None, horizon: int | None, ends: bool) -> tuple["_Translation", Model]:
    timing = _objective(task, discount, horizon, ends)
    while True:  # Each round adds to the leading fluents.
        with suppress(Reordered):
            find_integers(task)
            translation = _Translation(task)
            return translation, translation.model(timing)


def _objective(task: Task, discount: float | None, horizon: int | None, ends: bool) -> Timing:
    if (discount := task.discount if discount is None else discount) is None:
        raise ModelError("the instance gives no discount")
    if horizon is None and task.horizon != "pos-inf":
        horizon = task.horizon
    return Timing.checked(
        discount, horizon, ends=ends or (horizon is None and discount == 1 and bool(task.terminations))
    )


class _Translation:
    """Its manager has the state fluents, and then the random intermediate ones, which the model will not have."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.actions, self.only_for_reachable = joint_actions(task)
        if not self.actions:
            raise ModelError(_NO_ACTION)
        fluents = [*task.states, *task.drawn]
        self.names = Names(
            tuple(map(task.name, fluents)),
            tuple(map(task.values, fluents)),
            tuple(
                action_name({task.name(task.actions[i]): task.values(task.actions[i])[v] for i, v in action.items()})
                for action in self.actions
            ),
        )
        n = len(task.states)
        self.hidden = range(n, len(fluents))
        order = arranged(fluents, [*self.hidden, *range(n)], task.leading)  # a draw often chooses which states matter
        self.manager = manager = Manager(self.names.arities, order=order, selector_arity=len(self.actions))
        known = fluent_values(task, manager, self.actions)
        variables = {fluent.primed: manager.next(x) for x, fluent in enumerate(task.states)}
        variables |= zip(task.drawn, self.hidden, strict=True)
        self.compiler = Compiler(task, manager, fluents, known, variables)
        self.start = [task.given_value(fluent) for fluent in task.states]

    def model(self, timing: Timing) -> Model:
        task, manager, compiler = self.task, self.manager, self.compiler
        progress("compiling the constraints")
        self._holding_at_start(task.assertions)
        invariants = self._holding_at_start(task.invariants)
        ended = manager.zero
        for subject, expr in task.terminations:
            with compiler.compiling(subject):
                ended |= compiler.condition(expr, {})
            compiler.watch_joined(ended, "|", task.terminations)
        goal = ended if timing.horizon is None else manager.zero
        faults = self._faults(manager.one)
        allowed, constraints, unsure = manager.one, dict[str, Add](), list[Fault]()
        unrefuted = 1 - ended  # One constraint guards the others, where it has a value itself.
        for subject, holds in self._conjuncts(task.action_constraints):
            unsure += (own := self._faults(unrefuted))
            unrefuted *= manager.sum([holds, *(fault.where for fault in own)]).minimum(1)
            allowed *= holds
            compiler.watch_joined(allowed, "^", task.action_constraints)
            constraints[subject] = constraints.get(subject, manager.one) * holds
        compiler.arithmetic.faults += unsure
        faults += self._faults(unrefuted)

        for x, fluent in enumerate(task.states):
            progress(f"compiling {task.name(fluent.primed)}", x / len(task.states))
            compiler.fluent(fluent.primed)
        progress("compiling the reward")
        with compiler.compiling("the reward"):
            families: dict[int, str] = {}
            terms = [
                Term(
                    network.expectation(term, compiler.tables), family=families.setdefault(id(expr), str(len(families)))
                )
                for term, expr in compiler.terms(task.lifted.reward, {})
            ]
        self._fault_the_escapes()

        # pyRDDLGym ends an episode where an invariant fails. That costs speed, so it is done only if one can.
        valid = manager.one
        for invariant in invariants:
            valid *= invariant
            compiler.watch_joined(valid, "^", task.invariants)
        if any(self._can_break(invariant, valid * allowed * (1 - ended)) for invariant in invariants):
            ended, valid = ended | (1 - valid), manager.one
        faults += self._faults(allowed * (1 - ended))
        undefined = manager.sum(fault.where for fault in faults).minimum(1).max_over(manager.selector)
        self._refuse(faults, self.start)

        progress("summing out the intermediate fluents")
        tables = compiler.tables
        for variable in reversed(list(tables)):
            if variable in self.hidden:
                tables = network.without(variable, tables)
        # Where the episode has ended, a goal problem allows no action. Any other allows all, which do nothing.
        idle = manager.zero if timing.ends and timing.horizon is None else ended
        cpts = [idle * manager.same(x) + (1 - idle) * tables[manager.next(x)] for x in range(len(task.states))]
        costs = [term._replace(diagram=-term.diagram * (1 - idle)) for term in terms]
        kept = [a for a in range(len(self.actions)) if not allowed.restrict(manager.selector, a).is_zero]
        guards = [Precondition(holds | ended, task.described(subject)) for subject, holds in constraints.items()]
        guards.append(Precondition(1 - ended + idle, "the condition that the episode has not ended"))
        in_range = " in its range" if compiler.escapes else ""
        guards.append(Precondition(1 - undefined, f"the condition that every expression has a value{in_range}"))
        model = self._by_action(kept, cpts, costs, guards, goal, timing)
        (suspects,) = self._moved([undefined * valid], model.manager)
        if not suspects.is_zero and (state := reached(model, suspects)):
            self._refuse(faults, state)
        if self.only_for_reachable:  # Other states may allow actions that were not listed, so they get no value.
            dynamics = Dynamics(model)
            (reachable,) = model.manager.transfer([dynamics.reachable(dynamics.start)])
            guard = Precondition(reachable, "the condition that init-state can lead to the state")
            model = replace(
                model,
                allowed=tuple(allowed * reachable for allowed in model.allowed),
                preconditions=tuple((*own, guard) for own in model.preconditions),
            )
        if timing.ends and (self.only_for_reachable or not suspects.is_zero):
            model = replace(model, caveats=(*model.caveats, _UNDEFINED_ENDS))
        return model

    def _fault_the_escapes(self) -> None:
        """A step that takes an int out of its range has no value. The CPT is made whole with the first value."""
        compiler, manager = self.compiler, self.manager
        for fluent, escapes in compiler.escapes.items():
            values, variable = self.task.numbers(fluent), compiler.variables[fluent]
            p = manager.sum(escape.probability for escape in escapes)
            complaint = f"{self.task.name(fluent)} can leave its range ({values[0]:,} to {values[-1]:,})"
            compiler.arithmetic.fault(complaint, 1 - p.equals(0))
            compiler.tables[variable] += p * manager.indicator(variable, 0)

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

    def _can_break(self, invariant: Add, steps: Add) -> bool:
        manager = self.manager
        (broken,) = manager.transfer([1 - invariant], {x: manager.next(x) for x in invariant.support()})
        return not (network.possible(broken, self.compiler.tables) * steps).is_zero

    def _faults(self, steps: Add) -> list[Fault]:
        """The faults noted since the last call, as far as these (state, action) pairs can meet them."""
        noted, tables = self.compiler.arithmetic.faults, self.compiler.tables
        faults = [
            Fault(complaint, network.possible(where, tables) * steps) for complaint, where in dict.fromkeys(noted)
        ]
        noted.clear()
        return [fault for fault in faults if not fault.where.is_zero]

    def _refuse(self, faults: Sequence[Fault], state: Sequence[int]) -> None:
        """Raise if this state has a fault."""
        here = self.manager.cube(dict(enumerate(state)))
        for fault in faults:
            if not (met := fault.where * here).is_zero:
                refuse(fault, self.names, state, self.manager.witness(met).get(self.manager.selector, 0))

    def _moved(self, diagrams: Sequence[Add], manager: Manager) -> list[Add]:
        """Into a manager that lacks the intermediate fluents."""
        listing = self.manager.list_nodes(diagrams)
        variables = np.where(listing.variables < manager.n, listing.variables, listing.variables - len(self.hidden))
        return manager.build_nodes(listing._replace(variables=variables))

    def _final_order(self, names: Names, diagrams: Iterable[Add]) -> Sequence[int]:
        """The declared one if the diagrams fit in it, since conditions are worded in the model's order."""
        declared = range(len(names.variables))
        if self.task.leading:
            try:
                with within_bytes(_BYTES_AS_DECLARED):
                    self._moved(list(diagrams), Manager(names.arities))
            except MemoryLimitError:
                return [x for x in self.manager.order if x in declared]
        return declared

    def _by_action(
        self,
        kept: list[int],
        cpts: list[Add],
        costs: list[Term],
        guards: list[Precondition],
        goal: Add,
        timing: Timing,
    ) -> Model:
        if not kept:
            raise ModelError(_NO_ACTION)
        progress("separating the actions")
        selector, n = self.manager.selector, len(cpts)
        actions = tuple(self.names.actions[a] for a in kept)
        integers = frozenset(x for x, fluent in enumerate(self.task.states) if self.task.is_int(fluent))
        names = Names(self.names.variables[:n], self.names.values[:n], actions, integers, self.task.action_fluents)
        wholes = [*cpts, *(term.diagram for term in costs), *(guard.holds for guard in guards)]
        rows, first_guard = [], n + len(costs)
        for action in kept:
            checkpoint()
            rows.append([whole.restrict(selector, action) for whole in wholes])

        distinct = list(dict.fromkeys(f for row in rows for f in row))
        allowed = (math.prod(row[first_guard:], start=self.manager.one) for row in rows)
        manager = Manager(names.arities, order=self._final_order(names, itertools.chain(distinct, allowed, [goal])))
        moved = dict(zip(distinct, self._moved(distinct, manager), strict=True))
        return assemble(
            names,
            manager,
            timing,
            cpts=[[moved[table] for table in row[:n]] for row in rows],
            reward=(),
            costs=[
                [t._replace(diagram=moved[f]) for t, f in zip(costs, row[n:], strict=False) if not f.is_zero]
                for row in rows
            ],
            preconditions=[
                [g._replace(holds=moved[f]) for g, f in zip(guards, row[first_guard:], strict=True)] for row in rows
            ],
            goal=self._moved([goal], manager)[0] if timing.ends else None,
            start=[manager.indicator(x, v) for x, v in enumerate(self.start)],
        )
