"""All the solved states at once."""

from dataclasses import dataclass

from .._diagrams import Partition
from .._solving.records import Accuracy
from .._values.caveats import Caveat
from .._values.optimum import Optimum
from .._values.problem import Problem


@dataclass(frozen=True)
class Overview:
    problem: Problem
    states: float
    lowest: float
    highest: float
    shares: list[float]
    """For each action, the share of the states where it is the advice. Empty with no steps left."""
    accuracy: Accuracy
    caveats: tuple[Caveat, ...]


def overview(optimum: Optimum, steps_left: int | None) -> Overview:
    home, shares = optimum.home, []
    values = Partition.of(home.valued(steps_left), [home.value_diagram(steps_left)])[1]
    if steps_left != 0:
        advice = (1 + home.policy_diagram(steps_left)) * home.deciding(steps_left)
        shares = [advice.equals(1 + action).mean() for action in range(len(optimum.problem.names.actions))]
    lowest, highest = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    return Overview(optimum.problem, home.count, lowest, highest, shares, home.accuracy, optimum.caveats(home.accuracy))
