"""The states that "because" and "unless" range over, and what the start can reach, as `dd` sets."""

from collections.abc import Callable
from functools import cached_property

from .._diagrams import Add
from .._explaining.grounds import MOST_FACTS, Neighbourhood, best_few
from .._explaining.why import Change, Grounds
from .._limits import progress
from .._model.dynamics import Dynamics
from .._model.names import State
from .._model.sets import Bdd, StateSets
from .._model.start import ChosenState
from .._solving.records import Decision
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
        everywhere: bool,
    ) -> Grounds:
        """The action does not hold in the `exceptions`. In the `examples` among them, another does."""
        progress("finding the facts that decide the advice")
        with self._sets.lock:
            around = self._around(state := decision.state.values)
            because = around.enough_facts(self._set(exceptions))
            nearest = around.nearest_exceptions(self._set(examples), self._set(self._dynamics.allowed[decision.action]))
        mostly = best_few(because, state, scope, exceptions) if len(because) > MOST_FACTS else None
        unless = [change(other, sorted(around.changed(other))) for other in nearest]
        return Grounds(everywhere, self._dynamics.count(scope), because, mostly, unless)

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
        if start.at(state) or (reachable := self._workspace.reachable(start)).at(state):
            return None
        return self.facts_that_exclude(state, reachable)

    def deciding_facts(self, decision: Decision, scope: Add) -> tuple[int, ...]:
        return self.facts_that_exclude(decision.state.values, self._exceptions_to(decision, scope))

    def grounds(self, decision: Decision) -> Grounds:
        workspace, state, advice, steps_left = (
            self._workspace,
            decision.state.values,
            decision.action,
            decision.steps_left,
        )
        everywhere = workspace.all_states or workspace.problem.model.start is None
        scope = self._dynamics.manager.one if everywhere else workspace.reachable(self._dynamics.start)
        if not scope.at(state):
            scope = workspace.reachable(self._dynamics.start | self._dynamics.only(state))
        region = workspace.covering(scope)
        scope = scope * region.dead_ends.safe(steps_left)
        values, exceptions = region.values, self._exceptions_to(decision, scope)

        def change(other: State, variables: list[int]) -> Change:
            there = values.decide(ChosenState(other), steps_left)
            return Change(other, variables, there.action, advice not in (*there.q, *there.risky), bool(there.tied[1:]))

        examples = exceptions * region.deciding(steps_left) if decision.accuracy.objective.ends else exceptions
        return self.grounds_among(scope, exceptions, examples, decision, change, everywhere=everywhere)

    def _exceptions_to(self, decision: Decision, scope: Add) -> Add:
        """Where the advice does not hold. The scope's own solve may see a near tie otherwise, but not at the state."""
        values, state, key = (
            self._workspace.covering(scope).values,
            decision.state.values,
            (decision.action, decision.steps_left),
        )
        exceptions = self._exceptions.get((scope, *key), lambda: scope * (1 - values.optimal_states(*key)))
        return exceptions - self._dynamics.only(state) if exceptions.at(state) else exceptions
