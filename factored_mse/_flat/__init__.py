"""Value iteration over listed states, in numpy and scipy: the reference for tests, and the benchmark's baseline.

It takes the model out as plain data, and shares no arithmetic with the diagrams.
"""

from .solver import FlatSolution, Occupancy, solve_flat
from .sparse import SparseModel

__all__ = ["FlatSolution", "Occupancy", "SparseModel", "solve_flat"]
