"""The expected discounted total of the model's own rewards: for ever, or up to a horizon."""

import math

from .._diagrams import Add
from .._solving.discounted import discounted_values, is_solution
from .._solving.finite_horizon import are_backups, finite_horizon_values
from .._solving.optimum import BackupTable
from .._solving.protocols import Engine, Operator
from .._solving.records import QValues
from .._solving.settings import Settings
from .._solving.steps import Steps
from .objective import Objective, StoredTable


class _TotalReward(Objective):
    def restore(self, engine: Engine, settings: Settings, stored: StoredTable) -> BackupTable:
        operator = engine.operator
        vectors = Steps(operator, stored.kept, stored.steps, stored.stride)
        if not self._bears_out(operator, vectors, stored.accuracy.value_error):
            raise ValueError("its values are not those of its model")
        epsilon = settings.epsilon_for(self.model, operator.rounding.sizes)
        return BackupTable(operator, vectors, stored.accuracy, epsilon)

    @staticmethod
    def _bears_out(operator: Operator, vectors: Steps, value_error: float) -> bool:
        raise NotImplementedError

    @property
    def has_free_dead_ends(self) -> bool:
        model = self.model
        if not model.timing.ends or model.end_values[1]:
            return False
        costs = [*(-term.diagram for term in model.reward), *(term.diagram for terms in model.costs for term in terms)]
        return any(cost.leaves()[-1] > 0 for cost in set(costs))


class Discounted(_TotalReward):
    _bears_out = staticmethod(is_solution)

    def solve(self, engine: Engine, settings: Settings, sure_from: Add | None) -> BackupTable:
        return discounted_values(engine, settings)

    def ties_add_up(self, found: QValues) -> bool:
        loss = found.q[found.tied[0]] - min(found.q[action] for action in found.tied)
        return loss > max((1 - self.model.timing.discount) * found.accuracy.error_bound, 16 * math.ulp(found.value))


class FiniteHorizon(_TotalReward):
    _bears_out = staticmethod(are_backups)

    def solve(self, engine: Engine, settings: Settings, sure_from: Add | None) -> BackupTable:
        return finite_horizon_values(engine, settings)
