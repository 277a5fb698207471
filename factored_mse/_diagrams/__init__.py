"""Algebraic decision diagrams (ADDs). This layer knows nothing of MDPs."""

from .._kernel import Add, Circuit, Products, Regressor
from .manager import EPSILON, Floats, Ints, Listing, Manager
from .partition import Partition

__all__ = ["EPSILON", "Add", "Circuit", "Floats", "Ints", "Listing", "Manager", "Partition", "Products", "Regressor"]
