"""From a POMDP's observ-fluents to its observations.

They are compiled after the model and apart from it, so they cannot change it, and a fault in them does not stop it
loading. A next-state fluent is read as a variable here, so its CPF is needed only if it shares a draw with them.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from ..._compile.observations import checked_observations
from ..._diagrams import Add, Manager
from ..._errors import LimitError, MemoryLimitError, ModelError, ParseError, TimeLimitError
from ..._limits import MAX_VARIABLES, checkpoint, progress, require_within
from ..._model.model import Model
from ..._model.names import Names
from ..._model.observations import Observations, UnusableObservations, joint_manager, moved
from ..._model.ordering import within_bytes
from . import network
from .actions import JointAction, fluent_values
from .expressions import Compiler
from .faults import Fault, reached, refuse
from .integers import MAX_INTEGERS
from .ordering import Reordered, arranged
from .parsing import Mentions
from .task import Fluent, Task
from .unused import Uses

_MOST_BYTES = 200_000_000
"""For their diagrams. It takes seconds to fill so many, which is as long as a question about states should wait."""


class ObservationCompiler:
    def __init__(self, uses: Uses, task: Task, model: Model, actions: Mapping[str, JointAction]) -> None:
        """The `model` was made from the `task`, and its actions are among these."""
        self.uses, self.task, self.model = uses, task, model
        self.actions = [actions[name] for name in model.names.actions]
        self.subject = uses.observed[0]
        """The observ-fluent at whose declaration a fault is reported."""
        self.close_calls: list[str] = []

    def observations(self) -> Observations | UnusableObservations:
        progress("compiling the observations")
        try:
            return self._within_limits()
        except ParseError as error:
            return UnusableObservations(str(error))

    def _within_limits(self) -> Observations:
        try:
            task = self._task()
            with within_bytes(_MOST_BYTES):
                found = self._compiled(task)
            manager = joint_manager(self.model.manager, found.names.arities)
            return replace(found, manager=manager, cpts=tuple(tuple(manager.transfer(own)) for own in found.cpts))
        except TimeLimitError:
            raise
        except MemoryLimitError:
            self._fail("the diagrams of the observations take too much memory")
        except RecursionError:
            self._fail("the observations' expressions or intermediate fluents are nested too deeply")
        except (ModelError, LimitError) as error:
            self._fail(str(error))

    def _fail(self, cause: str) -> NoReturn:
        mentions: Mentions = self.uses.tree.mentions
        _, fail = mentions[self.subject]
        fail(cause)

    def _task(self) -> Task:
        """The model's own, with the observ-fluents and all that only they need."""
        uses, kept = self.uses, set(self.task.kept)
        declared = {p.name: p for p in uses.tree.domain.pvariables}
        for name in uses.observed:
            self.subject, needed = name, uses.with_causes([name])
            if declared[name].range == "real":
                raise ModelError(
                    f"{name} is a real-valued observ-fluent, and continuous observations are not supported"
                )
            for cause in sorted((needed - kept) & declared.keys()):
                if (kind := declared[cause].fluent_type) in ("state-fluent", "action-fluent"):
                    raise ModelError(f"{name} depends on the {kind} {cause}, which was left out of the model as unused")
            kept |= needed
        self.subject = uses.observed[0]
        task = Task(uses, kept)
        task.integers, task.leading = dict(self.task.integers), list(self.task.leading)
        return task

    def _compiled(self, task: Task) -> Observations:
        observed = task.ground("observ-fluent")
        require_within(len(observed), MAX_VARIABLES, "the number of ground observ-fluents")
        while True:  # Each round adds to the leading fluents.
            with suppress(Reordered):
                self._find_integers(task, [fluent for fluent in observed if task.is_int(fluent)])
                return self._tabulated(task, observed)

    def _compiler(self, task: Task, observed: Sequence[Fluent]) -> Compiler:
        """Its manager has the variables of a `joint_manager`, and then the random intermediate fluents."""
        fluents, n = [*task.states, *observed, *task.drawn], len(task.states)
        draws = range(n + len(observed), len(fluents))
        order = arranged(fluents, [*draws, *self.model.manager.order, *range(n, draws.start)], task.leading)
        manager = Manager([len(task.numbers(f)) for f in fluents], order=order, selector_arity=len(self.actions))
        variables = {fluent.primed: manager.next(x) for x, fluent in enumerate(task.states)}
        known = fluent_values(task, manager, self.actions)
        known |= {fluent: manager.table([x], task.numbers(fluent)) for fluent, x in variables.items()}
        variables |= {fluent: manager.next(x) for x, fluent in enumerate(observed, n)}
        return Compiler(task, manager, fluents, known, variables | dict(zip(task.drawn, draws, strict=True)))

    def _find_integers(self, task: Task, fluents: Sequence[Fluent]) -> None:
        """An int observation has the values that its expression can take, in any state."""
        if not fluents:
            return
        compiler = self._compiler(task, ())
        for fluent in fluents:
            self.subject = fluent.name
            with compiler.compiling(name := task.name(fluent)):
                value = compiler.value(*task.definition(fluent))
            outcomes = list(value) if isinstance(value, dict) else value.leaves().tolist()
            require_within(len(outcomes), MAX_INTEGERS, f"the number of values of {name}")
            task.integers[fluent] = sorted({round(outcome) for outcome in outcomes})

    def _tabulated(self, task: Task, observed: Sequence[Fluent]) -> Observations:
        compiler, faults = self._compiler(task, observed), list[tuple[str, Fault]]()
        for fluent in observed:
            self.subject = fluent.name
            compiler.fluent(fluent)
            faults += ((fluent.name, fault) for fault in dict.fromkeys(compiler.arithmetic.faults))
            compiler.arithmetic.faults.clear()
            for escape in compiler.escapes.get(fluent, ()):  # These are faults, so any value will do.
                slot = compiler.variables[fluent]
                compiler.tables[slot] += escape.probability * compiler.manager.indicator(slot, 0)
        self.subject, close_calls = observed[0].name, list(compiler.close_calls)
        for fluent in (sharing := _sharing_draws(task, observed)):
            compiler.tabulate(fluent)
        manager, draws = compiler.manager, [v for v in compiler.tables if v < compiler.manager.n]
        causes = {v: compiler.tables[v] for v in (*draws, *(compiler.variables[fluent] for fluent in sharing))}
        self._refuse_if_met([(s, f._replace(where=network.possible(f.where, causes))) for s, f in faults], manager)

        slots = [compiler.variables[fluent] for fluent in observed]
        tables = causes | {slot: compiler.tables[slot] for slot in slots}
        for draw in reversed(draws):
            tables = network.without(draw, tables)
        integers = frozenset(j for j, fluent in enumerate(observed) if task.is_int(fluent))
        names = Names(tuple(map(task.name, observed)), tuple(map(task.values, observed)), (), integers)
        joint = joint_manager(self.model.manager, names.arities)
        cpts = self._by_action([tables[slot] for slot in slots], manager, joint)
        observations = checked_observations(self.model.names, names, joint, cpts)
        self.close_calls = close_calls
        return observations

    def _by_action(self, wholes: Sequence[Add], source: Manager, target: Manager) -> list[list[Add]]:
        rows = []
        for action in range(len(self.actions)):
            checkpoint()
            rows.append([whole.restrict(source.selector, action) for whole in wholes])
        distinct = list(dict.fromkeys(f for row in rows for f in row))
        copies = dict(zip(distinct, moved(distinct, source, target), strict=True))
        return [[copies[f] for f in row] for row in rows]

    def _refuse_if_met(self, faults: Sequence[tuple[str, Fault]], source: Manager) -> None:
        """Raise if a run from the start can meet one. Each comes with its observ-fluent."""
        model, manager = self.model, self.model.manager
        if not faults:
            return
        orders = model.dependencies.summing_orders(manager.order[::-1])
        met: list[tuple[str, Fault]] = []
        for a, steps in enumerate(self._by_action([fault.where for _, fault in faults], source, manager)):
            tables = {manager.next(x): model.cpts[a][x] for x in reversed(orders[a])}
            for (subject, fault), where in zip(faults, steps, strict=True):
                states = network.possible(where, tables) * model.allowed[a]
                met.append((subject, Fault(f"{fault.complaint} under {model.names.actions[a]}", states)))
        suspects = manager.sum(fault.where for _, fault in met).minimum(1)
        if not suspects.is_zero and (state := reached(model, suspects)):
            self.subject, fault = next((subject, fault) for subject, fault in met if fault.where.at(state))
            refuse(fault, model.names, state, 0)


def _sharing_draws(task: Task, observed: Sequence[Fluent]) -> list[Fluent]:
    """The next-state fluents that tell something of the draws which the observations read, parents first."""
    drawn = {fluent.name for fluent in task.drawn}
    shared = task.intermediate_causes({fluent.name for fluent in observed}) & drawn
    draws_of = {name: task.intermediate_causes({name}) & drawn for name in {f.primed.name for f in task.states}}
    while more := {name for own in draws_of.values() if own & shared for name in own} - shared:
        shared |= more
    sharing = (fluent.primed for fluent in task.states if draws_of[fluent.primed.name] & shared)
    return sorted(sharing, key=lambda fluent: task.levels[fluent.name])
