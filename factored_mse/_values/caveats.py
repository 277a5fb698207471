"""What a reader must know before trusting an answer. A caveat is one of these, or a sentence that came with a model."""

from typing import NamedTuple

from .._solving.records import Accuracy


class Imprecise(NamedTuple):
    accuracy: Accuracy


class OutOfReach(NamedTuple):
    facts: dict[str, str]
    """Of the state, which never occur together."""
    in_time: bool
    """Whether that is known only within the horizon."""


class AssumedSight(NamedTuple):
    facts: dict[str, str]
    """That are seen before the first action, and were not given."""


class CutShort(NamedTuple):
    limit: str
    """That stopped the making of a plan: "time" or "memory"."""
    rounds: int


class Unmet(NamedTuple):
    facts: dict[str, str]
    """Of the state, which were in none of those that a plan was fitted on."""


Caveat = str | Imprecise | OutOfReach | AssumedSight | CutShort | Unmet

FREE_DEAD_ENDS = "A dead end ends the run at no cost, so it can look as good as the goal."
FEWER_RUNS = "The time limit was reached, so these are the intervals from the runs so far. They hold, but are wider."
SEARCH_CUT_SHORT = "The time limit stopped the search, so these are the bounds so far. They hold, but may be wider."
ABOUT_CHANCES = "The policy may never arrive from here, so its cost has no value; this answer is about its chances."
