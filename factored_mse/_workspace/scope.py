"""The states that "because" and "unless" range over, and what the start can reach, as `dd` sets."""

from collections.abc import Callable
from functools import cached_property

from .._diagrams import Add
from .._explaining.grounds import MOST_FACTS, Neighbourhood, best_few
from .._explaining.why import Change, Grounds, ScopeKind
from .._limits import progress
from .._model.dynamics import Dynamics
from .._model.names import State
from .._model.sets import Bdd, StateSets
from .._model.start import ChosenState
from .._solving.records import Decision
from .region import Region
from .workspace import Recent, Workspace


class Facts:
    """Searches for facts among sets of states that are diagrams of the solver's."""

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics

    def facts_that_exclude(self, state: State, others: Add) -> tuple[int, ...]:
        """A few variables whose values in the state none of the others has."""
        with self._sets.lock:
            return self._around(state).enough_facts(self._set(others))

    def grounds_among(
        self,
        scope: Add,
        exceptions: Add,
        examples: Add,
        decision: Decision,
        change: Callable[[State, list[int]], Change],
        *,
        kind: ScopeKind,
    ) -> Grounds:
        """The action does not hold in the `exceptions`. In the `examples` among them, another does."""
        progress("finding the facts that decide the advice")
        with self._sets.lock:
            around = self._around(state := decision.state.values)
            because = around.enough_facts(self._set(exceptions))
            nearest = around.nearest_exceptions(self._set(examples), self._set(self._dynamics.allowed[decision.action]))
        mostly = best_few(because, state, scope, exceptions) if len(because) > MOST_FACTS else None
        unless = [change(other, sorted(around.changed(other))) for other in nearest]
        return Grounds(kind, self._dynamics.count(scope), because, mostly, unless)

    @cached_property
    def _sets(self) -> StateSets:
        return StateSets(self._dynamics.model.names, self._dynamics.manager.order)

    def _around(self, state: State) -> Neighbourhood:
        return Neighbourhood(self._sets, self._dynamics.manager.order, state)

    def _set(self, members: Add) -> Bdd:
        return self._sets.kept(self._dynamics.manager, members)


class Scope(Facts):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.dynamics)
        self._workspace, self._exceptions = workspace, Recent[tuple[Add, int, int | None], Add]()

    def facts_out_of_reach(self, state: State) -> tuple[int, ...] | None:
        """None if the start can reach the state. Otherwise a few of its facts that never occur together."""
        start = self._dynamics.start
        if start.at(state):
            return None
        reachable = layers[-1] if (layers := self._workspace.layers(start)) else self._workspace.reachable(start)
        return None if reachable.at(state) else self.facts_that_exclude(state, reachable)

    def _scope(self, state: State, steps_left: int | None) -> tuple[Add, ScopeKind]:
        workspace, dynamics = self._workspace, self._dynamics
        if workspace.all_states or dynamics.model.start is None:
            return dynamics.manager.one, "all"
        for start in dynamics.start, dynamics.start | dynamics.only(state):
            layers = workspace.layers(start)
            scope = layers[-1 - (steps_left or 0)] if layers else workspace.reachable(start)
            if scope.at(state):
                break
        return scope, "horizon" if layers else "reachable"

    def deciding_facts(self, decision: Decision, scope: Add) -> tuple[int, ...]:
        return self.facts_that_exclude(
            decision.state.values, self._exceptions_to(decision, scope, self._workspace.covering(scope))
        )

    def grounds(self, decision: Decision) -> Grounds:
        workspace, state, advice, steps_left = (
            self._workspace,
            decision.state.values,
            decision.action,
            decision.steps_left,
        )
        scope, kind = self._scope(state, steps_left)
        region = workspace.covering(scope, steps_left if kind == "horizon" else None)
        scope = scope * region.dead_ends.safe(steps_left)
        values, exceptions = region.values, self._exceptions_to(decision, scope, region)

        def change(other: State, variables: list[int]) -> Change:
            there = values.decide(ChosenState(other), steps_left)
            return Change(other, variables, there.action, advice not in (*there.q, *there.risky), bool(there.tied[1:]))

        examples = exceptions * region.deciding(steps_left) if decision.accuracy.objective.ends else exceptions
        return self.grounds_among(scope, exceptions, examples, decision, change, kind=kind)

    def _exceptions_to(self, decision: Decision, scope: Add, region: Region) -> Add:
        """Where the advice does not hold. The scope's own solve may see a near tie otherwise, but not at the state."""
        values, state, key = (
            region.values,
            decision.state.values,
            (decision.action, decision.steps_left),
        )
        exceptions = self._exceptions.get((scope, *key), lambda: scope * (1 - values.optimal_states(*key)))
        return exceptions - self._dynamics.only(state) if exceptions.at(state) else exceptions
