"""The states that "because" and "unless" range over, and what the start can reach, as `dd` sets."""

from functools import cached_property

from .._diagrams import Add
from .._explaining.grounds import MOST_FACTS, Neighbourhood, best_few
from .._explaining.why import Change, Grounds
from .._limits import progress
from .._model.names import State
from .._model.sets import Bdd, StateSets
from .._model.start import ChosenState
from .._solving.records import Decision
from .workspace import Recent, Workspace


class Scope:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._dynamics = workspace, workspace.dynamics
        self._exceptions = Recent[tuple[Add, int, int | None], Add]()

    def facts_out_of_reach(self, state: State) -> tuple[int, ...] | None:
        """None if the start can reach the state. Otherwise a few of its facts that never occur together."""
        start = self._dynamics.start
        if start.at(state) or (reachable := self._workspace.reachable(start)).at(state):
            return None
        return self.facts_that_exclude(state, reachable)

    def facts_that_exclude(self, state: State, others: Add) -> tuple[int, ...]:
        """A few variables whose values in the state none of the others has."""
        with self._sets.lock:
            return self._around(state).enough_facts(self._set(others))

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
        progress("finding the facts that decide the advice")
        with self._sets.lock:
            around, members = self._around(state), self._set(exceptions)
            because = around.enough_facts(members)
            if decision.accuracy.objective.ends:  # only where there is other advice
                members = self._set(exceptions * region.deciding(steps_left))
            nearest = around.nearest_exceptions(members, self._set(self._dynamics.allowed[advice]))
        mostly = best_few(because, state, scope, exceptions) if len(because) > MOST_FACTS else None
        there = (values.decide(ChosenState(other), steps_left) for other in nearest)
        unless = [
            Change(
                other.state.values,
                sorted(around.changed(other.state.values)),
                other.action,
                advice not in (*other.q, *other.risky),
                bool(other.tied[1:]),
            )
            for other in there
        ]
        return Grounds(everywhere, self._dynamics.count(scope), because, mostly, unless)

    def _exceptions_to(self, decision: Decision, scope: Add) -> Add:
        """Where the advice does not hold. The scope's own solve may see a near tie otherwise, but not at the state."""
        values, state, key = (
            self._workspace.covering(scope).values,
            decision.state.values,
            (decision.action, decision.steps_left),
        )
        exceptions = self._exceptions.get((scope, *key), lambda: scope * (1 - values.optimal_states(*key)))
        return exceptions - self._dynamics.only(state) if exceptions.at(state) else exceptions

    @cached_property
    def _sets(self) -> StateSets:
        return StateSets(self._dynamics.model.names, self._dynamics.manager.order)

    def _around(self, state: State) -> Neighbourhood:
        return Neighbourhood(self._sets, self._dynamics.manager.order, state)

    def _set(self, members: Add) -> Bdd:
        return self._sets.kept(self._dynamics.manager, members)
