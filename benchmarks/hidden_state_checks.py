"""Whether a run's bounds agree with an entry of the POMDPs' `expected.json`, and how two pairs of bounds compare."""

from collections.abc import Iterator, Sequence
from typing import Any

from .processes import Run

Entry = dict[str, Any]
Bounds = Sequence[float]
"""A lower and an upper bound."""

GAP = 0.001
"""At which every solver stops."""
OPEN_GAP = 0.0011
"""Published bounds are rounded, so a gap that was closed can show as a little over `GAP`."""
_RELATIVE = 1e-5


def bounds(run: Run) -> Bounds | None:
    """At the start. An upper bound that it lacks is infinite."""
    return (run["lower"], run.get("upper", float("inf"))) if "lower" in run else None


def mistakes(entry: Entry, run: Run) -> list[str]:
    """A run that was stopped before it had an answer has made none."""
    if "refuse" in entry:
        is_right = entry["refuse"] in run.get("refusal", "")
        return [] if is_right else [f"it was not refused for {entry['refuse']}"]
    return [
        f"{name} is given as [{found[0]:.9g}, {found[1]:.9g}], and is known to be in [{known[0]:.9g}, {known[1]:.9g}]"
        for name, found, known in _comparisons(entry, run)
        if not _overlap(found, known)
    ]


def _comparisons(entry: Entry, run: Run) -> Iterator[tuple[str, Bounds, Bounds]]:
    if not (found := bounds(run)):
        return
    exact = entry.get("exact", {}).get("q", {})
    yield "the value", found, [max(exact.values())] * 2 if exact else entry["value_between"]
    if "q" in run:
        for action, known in (entry.get("q_between", {}) | {action: (q, q) for action, q in exact.items()}).items():
            yield f"Q({action})", (run["q"][action], run["q_upper"][action]), known


def _overlap(found: Bounds, known: Bounds) -> bool:
    """Bounds that cross each other overlap nothing."""
    slack = _RELATIVE * max(map(abs, known))
    return found[0] <= known[1] + slack and known[0] - slack <= found[1] and found[0] <= found[1] + slack


def is_as_good(ours: Bounds, theirs: Bounds) -> bool:
    return ours[0] >= theirs[0] - GAP


def is_open(found: Bounds) -> bool:
    return found[1] - found[0] > OPEN_GAP


def is_as_narrow(ours: Bounds, theirs: Bounds) -> bool:
    return ours[1] - ours[0] <= theirs[1] - theirs[0]
