"""Runs the solvers on a case, and checks their answers."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from .cases import Case
from .processes import PEERS, Run, Runner

SOLVERS = ("ours", *PEERS)
RELEASES = ("ours", "earlier")
LIBRARIES = {"mdpsolver": "mdpsolver", "storm": "stormpy"}
"""What the peers from outside this repository need."""
TOLERANCE = 1e-6
"""Relative, or absolute below 1."""
SHORT_SECONDS = 3.0
"""A run that takes less is repeated."""
CLOSE = 2
"""A peer is repeated only if its time is within this multiple of the best peer's."""

Measure = Callable[[str, str | None, float], Run]
"""Runs a solver by a method, with a cap on its solve."""

_GRACE_SECONDS = 0.1
"""How far a method may fall behind the same peer's best before it is stopped."""
_LEFT_OUT = {"dense": {"storm"}, "goals": {"flat", "spudd"}}
"""The peers that a section does not run."""
_METHODS: dict[str, list[str | None]] = {
    "flat": ["sparse", "tensor", "search"],
    "spudd": [None],
    "mdpsolver": ["mpi standard", "mpi gs"],
    "storm": ["sparse", "hybrid", "dd"],
}
_THREADED = ("hybrid", "dd", "mpi standard")
"""A method that finishes on all the cores is also tried on one."""


def answered(run: Run) -> bool:
    """Whether the run gave an answer that is not wrong. No other run's time counts."""
    return "value" in run and run.get("check") != "wrong"


def spent(run: Run) -> float:
    """On the solve and the `why`, up to their end or to where the run stopped."""
    stopped = run.get("stopped_after", 0) if run.get("stage") in ("solve", "why") else 0
    return float(run.get("solve", 0) + run.get("why", 0) + stopped)


def best(runs: list[Run], solver: str) -> Run | None:
    """A solver's fastest run that was not wrong, or else the run that best says why there is none."""
    own = [run for run in runs if run["solver"] == solver]
    if solved := [run for run in own if answered(run)]:
        return min(solved, key=lambda run: ("why" not in run, run["solve"] + run.get("why", 0)))
    return max(own, key=lambda run: (run.get("check") == "wrong", "cap" in run, "stage" in run), default=None)


def agrees(run: Run, value: float, q: dict[str, float] | None, tolerance: float, figure: str = "value") -> bool:
    pairs = [(run[figure], value)]
    if q and run.get("q"):
        pairs += [(run["q"].get(action, math.nan), q[action]) for action in q]
    return all(math.isclose(found, wanted, rel_tol=tolerance, abs_tol=tolerance) for found, wanted in pairs)


def releases_agree(runs: list[Run]) -> bool | None:
    """Whether all our answers match all the earlier release's. None if either gave no answer."""
    ours, earlier = ([run for run in runs if run["solver"] == solver and "value" in run] for solver in RELEASES)
    matches = [agrees(run, other["value"], other["q"], 2 * TOLERANCE) for run in ours for other in earlier]
    return all(matches) if matches else None


def check(case: Case, runs: list[Run]) -> None:
    """Against the known answer. Where there is none, a run is right if another solver's agrees with it.

    Two releases are one solver here: they may share a mistake.
    """
    figure = "probability" if case.jani else "value"
    answers = [run for run in runs if figure in run]
    for run in answers:
        same = RELEASES if run["solver"] in RELEASES else (run["solver"],)
        if case.value is not None:
            run["check"] = "right" if agrees(run, case.value, case.q, TOLERANCE, figure) else "wrong"
        elif not (others := [other for other in answers if other["solver"] not in same]):
            run["check"] = "unchecked"
        else:
            confirmed = any(agrees(run, other[figure], other.get("q"), 2 * TOLERANCE, figure) for other in others)
            run["check"] = "agreed" if confirmed else "wrong"


@dataclass
class Comparison:
    runner: Runner
    solvers: Collection[str]
    repeats: int
    stop_peers: tuple[float, float] | None = None
    """A peer is stopped at this multiple of our solve's time, or after these seconds if that is more."""
    _given_up: set[tuple[str | None, str, str | None]] = field(default_factory=set)
    """A family, a solver and its method."""

    def run_case(self, case: Case) -> dict[str, Any]:
        """`jobs` are the releases' solves and whys, `solves` ours beside the peers', and `proofs` our `explain`."""
        runs: list[Run] = []

        def measure(solver: str, method: str | None = None, cap: float = self.runner.seconds) -> Run:
            job = case.job | {"solver": solver, "method": method}
            if solver in RELEASES:
                job |= {"options": {"objective": method}} if method == "probability" else {"question": method or "why"}
            runs.append(run := self.runner.measure(case.name, job, {"solve": cap}))
            check(case, runs)
            return run

        peers = [peer for peer in PEERS if peer in self.solvers and _takes(peer, case)]
        first = [measure("ours")] if "ours" in self.solvers else []
        if first and case.jani and peers and first[0].get("objective") != "probability":
            first.append(measure("ours", "probability"))
        ours = first[-1] if first else {}
        first += [measure("earlier")] if self.runner.earlier else []
        first += self._try_peers(case, peers, self._cap_for_peers(ours), measure, runs)
        short = [run for run in first if run["status"] == "done" and answered(run) and spent(run) < SHORT_SECONDS]
        for _ in range(self.repeats - 1):
            short.reverse()  # so that drift favours none
            for run in short:
                measure(run["solver"], run["method"])
        proofs = [measure("ours", "explain")] if case.section == "main" and answered(ours) else []

        facts = {key: getattr(case, key) for key in ("name", "section", "all_states", "value", "family", "size")}
        jobs = [run for run in runs if run["solver"] in RELEASES and not run["method"]]
        own = [run for run in runs if run["solver"] == "ours" and run["method"] == ours["method"]]
        return facts | {"jobs": jobs, "solves": own + [run for run in runs if run["solver"] in PEERS], "proofs": proofs}

    def _cap_for_peers(self, ours: Run) -> float:
        if not self.stop_peers or not answered(ours):
            return self.runner.seconds
        multiple, floor = self.stop_peers
        return min(self.runner.seconds, max(multiple * float(ours["solve"]), floor))

    def _try_peers(self, case: Case, peers: list[str], cap: float, measure: Measure, runs: list[Run]) -> list[Run]:
        """Tries each method once, and returns the best run of each peer that is close to the best of all."""
        tried = [run for peer in peers for run in self._try_methods(case, peer, cap, measure)]
        runs += [run for run in tried if run["status"] == "not run"]
        finished = [run for peer in peers if (run := best(tried, peer)) and answered(run)]
        for run in tried if case.family else ():
            if run["status"] == "out of memory" or (run.get("cap") == cap and (finished or cap == self.runner.seconds)):
                self._given_up.add((case.family, run["solver"], run["method"]))
        return [run for run in finished if run["solve"] <= CLOSE * min(other["solve"] for other in finished)]

    def _try_methods(self, case: Case, peer: str, cap: float, measure: Measure) -> Iterator[Run]:
        methods = _methods(case, peer)
        while methods:
            method = methods.pop(0)
            if (case.family, peer, method) in self._given_up:
                yield {"solver": peer, "method": method, "status": "not run", "detail": "a smaller one was stopped"}
                continue
            yield (run := measure(peer, method, cap))
            if answered(run):
                cap = min(cap, run["solve"] + _GRACE_SECONDS)
                methods[:0] = [f"{method} on one thread"] if method in _THREADED else []
            elif run["status"] == "not exported" or (peer == "mdpsolver" and "listed" not in run):
                return  # its other methods would fail in the same place


def _takes(peer: str, case: Case) -> bool:
    return peer not in _LEFT_OUT.get(case.section, ()) and (peer != "mdpsolver" or case.discounted)


def _methods(case: Case, peer: str) -> list[str | None]:
    """The likeliest winner goes first, so that the others can be stopped early."""
    first = [words.partition(" ")[2] for words in case.tried_first if words.startswith(f"{peer} ")]
    first += ["tensor"] if peer == "flat" and case.all_states else []
    return list(dict.fromkeys([*first, *_METHODS[peer]]))
