"""What is maximised. Each objective is a class that knows how it is solved, its mass and its units."""

from .choice import OBJECTIVES, chosen, for_simulation, plain, restored, with_objective
from .objective import Objective, OptimalTable, StoredTable

__all__ = [
    "OBJECTIVES",
    "Objective",
    "OptimalTable",
    "StoredTable",
    "chosen",
    "for_simulation",
    "plain",
    "restored",
    "with_objective",
]
