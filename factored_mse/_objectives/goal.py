"""Reaching a goal: at the least cost, or with the highest probability (docs/goals.md)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from .._compile.assembly import revised
from .._diagrams import Add
from .._model.dynamics import Dynamics
from .._model.listed import ListedMoves
from .._model.model import Model, Term
from .._model.phrases import Phrases
from .._model.start import Where
from .._rewards.components import ARRIVING, GIVING_UP, Components
from .._rewards.topics import find_topics, reweighted
from .._solving.evaluation import PolicyTable, evaluate_until_the_end
from .._solving.goal.arrival import Arrival
from .._solving.goal.optimum import GoalTable
from .._solving.goal.policy_iteration import NotSureError, goal_values
from .._solving.optimum import BackupTable
from .._solving.protocols import DecisionRules, Engine
from .._solving.records import Outlook, QValues
from .._solving.rounding import largest_entry
from .._solving.settings import Settings
from .._solving.ties import within_a_horizon
from .objective import Objective, StoredTable
from .reward import FiniteHorizon


class _UntilTheEnd(Objective):
    """With no discount and no horizon."""

    def solve(self, engine: Engine, settings: Settings, sure_from: Add | None) -> GoalTable:
        return goal_values(engine, settings, sure_from)

    def restore(self, engine: Engine, settings: Settings, stored: StoredTable) -> GoalTable:
        """The policy and its proof are made again, starting from the saved values."""
        saved = engine.operator.blocks.diagram(stored.kept[0])
        table = goal_values(engine, settings, None, stored.kept[0])
        change = largest_entry((table.value_diagram(None) - saved).leaves())
        if change > stored.accuracy.value_error + table.accuracy.value_error:
            raise ValueError("its values are not those of its model")
        return replace(table, accuracy=replace(table.accuracy, iterations=stored.accuracy.iterations))

    def evaluate(self, rules: DecisionRules, tolerance: float, steps: int | None) -> PolicyTable:
        return evaluate_until_the_end(rules, tolerance)

    def may_arrive_less(self, loss: float) -> bool:
        return loss == math.inf if self.units == "cost" and self.model.timing.giving_up is None else loss > 0


class GoalCost(_UntilTheEnd):
    """The highest expected total reward among the policies that arrive for sure. It was asked for."""

    name, aim, units = "cost", "reaching the goal for sure", "cost"

    def at_risk(self, found: QValues, beaten: list[int]) -> list[int]:
        return list(found.risky)

    def sure_from(self, dynamics: Dynamics, asked: Add | None) -> Add | None:
        return dynamics.start if asked is None and self.given.start else asked

    def by_probability(self, place: str) -> Objective:
        return GoalProbability(self.given, f"it cannot be made sure from {place}")


class CostIfSure(GoalCost):
    """The same by default. The model's start settles it, whichever state is asked about."""

    def sure_from(self, dynamics: Dynamics, asked: Add | None) -> Add:
        return (
            dynamics.start
            if self.given.start
            else (dynamics.start if asked is None else asked) * (1 - dynamics.dead_ends)
        )


class CostIfNeverStuck(CostIfSure):
    """For a file whose metric has said what a dead end costs: nothing but the goal's reward."""

    takes_a_solve = True

    def sure_from(self, dynamics: Dynamics, asked: Add | None) -> Add:
        reached = dynamics.reachable(super().sure_from(dynamics, asked))
        NotSureError.check(reached * (dynamics.dead_ends - dynamics.goal))
        return reached

    def instead(self, place: str) -> Objective:
        return CostOrGivingUp(self.given, "the problem's metric makes a dead end cost only the goal's reward")


@dataclass(frozen=True, eq=False)
class CostOrGivingUp(GoalCost):
    """One more action ends the run anywhere, so every state has a value."""

    dead_end_cost: float = 0.0

    aim = "reaching the goal or giving up"

    @cached_property
    def model(self) -> Model:
        """Giving up earns nothing else, so the other actions take the reward into their costs."""
        model, manager, name = _with_settled_components(self.given), self.given.manager, "give-up"
        while name in model.names.actions:
            name += "!"
        names = replace(model.names, actions=(*model.names.actions, name))
        costs = [[*(term._replace(diagram=-term.diagram) for term in model.reward), *terms] for terms in model.costs]
        moves: object
        if isinstance(model.moves, ListedMoves):
            from scipy.sparse import eye_array

            moves = ListedMoves(names, manager, [*model.moves.matrices, eye_array(names.states, format="csr")])
        else:
            moves = [*model.cpts, list(map(manager.same, range(manager.n)))]
        return revised(
            model,
            names=names,
            timing=replace(model.timing, giving_up=len(costs)),
            cpts=moves,
            rows="exact",
            reward=[],
            costs=[*costs, [Term(manager.constant(self.dead_end_cost), GIVING_UP, topic=GIVING_UP)]],
            preconditions=[*model.preconditions, ()],
        )

    def outlook(self, arrival: Arrival, where: Where, found: QValues) -> Outlook:
        now = found.tied[:1] == (self.model.timing.giving_up,)
        return super().outlook(arrival, where, found)._replace(quits="now" if now else "possible")

    def at_risk(self, found: QValues, beaten: list[int]) -> list[int]:
        return [*found.risky] or [action for action in beaten[:1] if action != self.model.timing.giving_up]

    @property
    def option(self) -> str | None:
        return None if self.reason else self.name

    def sure_from(self, dynamics: Dynamics, asked: Add | None) -> None:
        return None


def _with_settled_components(model: Model) -> Model:
    """One more action would regroup the costs, so they first become components, where that changes no number."""
    components = Components(model, "costs")
    topics = find_topics(components, Phrases.checked(model.names, components.manager, model.phrases).topics)
    return model if components.step_split_error else reweighted(components, topics, {})


class _Probability(Objective):
    name, units = "probability", "probability"

    @cached_property
    def model(self) -> Model:
        """The only reward is 1, for arriving. The given rewards choose among the likeliest policies."""
        given = self.given
        assert given.goal is not None
        return revised(
            given,
            timing=replace(given.timing, discount=1.0),
            reward=[Term(given.goal, ARRIVING)],
            costs=[()] * len(given.costs),
            tie_breaker=given,
            unit_costs=False,
            phrases={table: entries for table, entries in given.phrases.items() if table != "topics"},
        )

    @property
    def has_free_dead_ends(self) -> bool:
        return False

    def outlook(self, arrival: Arrival, where: Where, found: QValues) -> Outlook:
        outlook = super().outlook(arrival, where, found)
        return outlook._replace(probability=found.value) if found.accuracy.converged and not outlook.sure else outlook

    def at_risk(self, found: QValues, beaten: list[int]) -> list[int]:
        return beaten


class GoalProbability(_Probability, _UntilTheEnd):
    aim = "reaching the goal"


class ProbabilityInTime(_Probability, FiniteHorizon):
    aim = "reaching the goal in time"

    def solve(self, engine: Engine, settings: Settings, sure_from: Add | None) -> BackupTable:
        return _with_ties_broken(engine, super().solve(engine, settings, sure_from))

    def restore(self, engine: Engine, settings: Settings, stored: StoredTable) -> BackupTable:
        return _with_ties_broken(engine, super().restore(engine, settings, stored))


def _with_ties_broken(engine: Engine, table: BackupTable) -> BackupTable:
    vectors, ties = within_a_horizon(engine, table.vectors)
    return BackupTable(engine.operator, vectors, replace(table.accuracy, soonest=True), table.epsilon, ties)
