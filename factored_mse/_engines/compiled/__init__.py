"""Structured value iteration (Hoey, St-Aubin, Hu and Boutilier, "SPUDD", UAI 1999), with compiled backups.

V is a partition of the states and a vector with a number for each block. A backup is one pass over the
partition's circuit. Only when it gives the cells of a block different values do we return to the diagrams.
"""

from .effort import OVERRUN
from .engine import CompiledEngine
from .foresight import require_room_for_cells

__all__ = ["OVERRUN", "CompiledEngine", "require_room_for_cells"]
