"""What the tables and the plot say of a model, worked out from its runs."""

from collections.abc import Iterable
from statistics import geometric_mean
from typing import NamedTuple

from .comparison import answered, best, spent
from .processes import PEERS, Run
from .tables import Result, duration, failure, number


class Ratio(NamedTuple):
    """Another's time over ours."""

    value: float
    at_least: bool
    """The other was stopped, so the true ratio is higher."""

    def __str__(self) -> str:
        return f"{'> ' if self.at_least else ''}{number(self.value)}x"


def mean(ratios: Iterable[Ratio]) -> Ratio:
    values, bounds = zip(*ratios, strict=True)
    return Ratio(geometric_mean(values), any(bounds))


def job(case: Result, release: str = "ours") -> Run:
    """The release's fastest solve and first `why`, or else how far it got. Empty if it was not run."""
    return best(case["jobs"], release) or {}


def finished(run: Run) -> bool:
    return answered(run) and "why" in run


def job_time(run: Run) -> str:
    return duration(spent(run)) if finished(run) else failure(run)


def against_earlier(case: Result) -> Ratio | None:
    """For the solve and the first `why` together."""
    ours, earlier = job(case), job(case, "earlier")
    if not finished(ours) or not (finished(earlier) or earlier.get("status") in ("out of time", "out of memory")):
        return None
    return Ratio(spent(earlier) / spent(ours), not finished(earlier)) if spent(earlier) else None


def peer_time(run: Run) -> float | None:
    """Its solve's time, or the time at which that was stopped."""
    if answered(run):
        return float(run["solve"])
    return float(run["cap"]) if "cap" in run and run["stage"] == "solve" else None


def best_peer(case: Result) -> Run:
    """The fastest. If none finished, one that was stopped at the lowest cap. Empty if there is neither."""
    runs = [run for peer in PEERS if (run := best(case["solves"], peer)) and peer_time(run)]
    return min(runs, key=lambda run: (not answered(run), peer_time(run)), default={})


def against_peer(case: Result, run: Run | None) -> Ratio | None:
    """For the solve alone."""
    ours, theirs = best(case["solves"], "ours"), peer_time(run or {})
    return Ratio(theirs / ours["solve"], not answered(run)) if run and theirs and ours and answered(ours) else None
