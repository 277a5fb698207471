"""What every objective supplies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from .._diagrams import Add, Floats
from .._model.dynamics import Dynamics
from .._model.model import Model
from .._model.start import Where
from .._rewards.components import Components
from .._solving.evaluation import PolicyTable, evaluate
from .._solving.goal.arrival import Arrival
from .._solving.goal.optimum import GoalTable
from .._solving.optimum import BackupTable
from .._solving.protocols import DecisionRules, Engine
from .._solving.records import Accuracy, Outlook, QValues
from .._solving.settings import Settings

OptimalTable = BackupTable | GoalTable


class StoredTable(NamedTuple):
    """Saved values, on the blocks of an engine that was built for them."""

    kept: Floats
    steps: int
    stride: int
    accuracy: Accuracy


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    given: Model
    """The user's model."""
    reason: str | None = None
    """Why it was chosen, in words that follow "since"; or None if it was asked for, or is the usual one."""

    name: ClassVar[str | None] = None
    """As the option `objective` has it, if it is about reaching a goal."""
    aim: ClassVar[str | None] = None
    """The same in words that follow "the probability of" or "the cost of"."""
    units: ClassVar[Literal["reward", "cost", "probability"]] = "reward"
    takes_a_solve: ClassVar[bool] = False
    """Whether even a policy that is sure to arrive leaves open if it is to be replaced."""

    @cached_property
    def model(self) -> Model:
        """The model whose expected total reward is the objective."""
        return self.given

    @property
    def option(self) -> str | None:
        """What to ask for, to be given it again."""
        return self.name

    @abstractmethod
    def solve(self, engine: Engine, settings: Settings, sure_from: Add | None) -> OptimalTable:
        """Raises NotSureError if some of `sure_from` have no value."""

    @abstractmethod
    def restore(self, engine: Engine, settings: Settings, stored: StoredTable) -> OptimalTable:
        """Raises ValueError unless the values are those of the model."""

    def evaluate(self, rules: DecisionRules, tolerance: float, steps: int | None) -> PolicyTable:
        return evaluate(rules, tolerance, steps)

    def masses(self, components: Components, frequency: Floats, steps_left: int | None) -> Floats:
        """What each component's frequencies sum to. Where runs end, that depends on the first action."""
        return components.masses(steps_left) if components.fixed_mass else components.summed(frequency)

    def ties_add_up(self, found: QValues) -> bool:
        """Whether an action that is tied with the policy's may lose much if it is taken at every step."""
        return False

    # What the end of a run means

    @property
    def has_free_dead_ends(self) -> bool:
        """Whether getting stuck would spare a run some cost, with nothing to set against that."""
        return False

    def outlook(self, arrival: Arrival, where: Where, found: QValues) -> Outlook:
        """For an objective that has an `aim`."""
        return arrival.outlook(where.values, where.steps_left)

    def at_risk(self, found: QValues, beaten: list[int]) -> list[int]:
        """The actions whose fault may be that they arrive less often."""
        return []

    def may_arrive_less(self, loss: float) -> bool:
        """Whether a policy with this loss may reach the goal less often than the optimal one."""
        return False

    def sure_from(self, dynamics: Dynamics, asked: Add | None) -> Add | None:
        """The states from which the goal must be sure, for a question about those `asked` or else about the start."""
        return None

    def instead(self, place: str) -> "Objective":
        """The objective to take if the goal cannot be made sure from this place."""
        return self.by_probability(place)

    def by_probability(self, place: str) -> "Objective":
        """The one for the probability of arriving, since cost has no value at this place. Only cost has one."""
        return self
