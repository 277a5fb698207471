"""V as a dense tensor, with only the CPTs compiled: a trie of their distributions (docs/method.md, "The dense engine").

`grouping` and `merging` choose the tensor's axes, `tables` puts the CPTs on them, and `plan` orders them.
"""

from .engine import DenseEngine
from .plan import DensePlan

__all__ = ["DenseEngine", "DensePlan"]
