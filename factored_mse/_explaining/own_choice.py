"""A user's policy, explained by its own values."""

from typing import NamedTuple

from .._diagrams import Floats
from .._solving.records import Decision
from .why import Why


class OwnChoice(NamedTuple):
    decision: Decision
    """Its action is the policy's likeliest, and its Q are the policy's own."""
    choice: Floats
    better: list[int]
    """The actions that beat that one, the best first."""
    why: Why
    """Of the policy's action against those that it beats; or of a better action against it."""

    @property
    def is_reversed(self) -> bool:
        return self.why.decision.action != self.decision.action
