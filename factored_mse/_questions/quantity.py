"""One quantity under two actions."""

from dataclasses import dataclass
from typing import Literal

from .situations import Situation

Kind = Literal["chance", "steps_until", "steps_in", "run_length", "giving_up", "now", "in_all"]


@dataclass(frozen=True)
class Quantity:
    kind: Kind
    ours: float
    theirs: float
    better: bool
    """Whether it speaks for our action."""
    situation: Situation | None = None
    within: int | None = None
    """The steps that it looks ahead; None for all of them."""
    chance: tuple[float, float] | None = None
    """For `steps_until`, the chance that it happens at all."""
    family: tuple[int, float, float] | None = None
    """For `steps_in`: how many alike situations there are, and the sum over them under each action."""
    now: tuple[float, float] | None = None
    """For `in_all`: the part that the two actions themselves earn, if they differ in it."""
    cause: "Quantity | None" = None
    """For a chance: that of a state from which it can no longer happen."""
    interval: tuple[float, float] | None = None
    """If the two are means of simulated runs: that of ours less theirs."""


def relative(ours: float, theirs: float) -> float:
    return (ours - theirs) / max(ours, theirs) if ours != theirs else 0.0


def differ(ours: float, theirs: float) -> bool:
    """By enough to be read in six digits."""
    return abs(relative(ours, theirs)) > 1e-5
