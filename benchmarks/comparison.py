"""Runs the solvers on a case, and checks their answers."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from .cases import Case
from .processes import Run, Runner

PEERS = ("flat", "storm")
SOLVERS = ("ours", *PEERS)
RELEASES = ("ours", "earlier")
TOLERANCE = 1e-6
"""Relative, or absolute below 1."""
SHORT_SECONDS = 3.0
"""A solve that takes less is repeated."""

_GRACE_SECONDS = 0.1
"""How far a method may fall behind the same peer's best before it is stopped."""
_LEFT_OUT = {"dense": {"storm"}, "goals": {"flat", "earlier"}}
"""The solvers that a section does not run."""
_WITHOUT_PROOF = ("dense", "goals")


def answered(run: Run) -> bool:
    """Whether the run gave an answer that is not wrong. No other run's time counts."""
    return "value" in run and run.get("check") != "wrong"


def best(runs: list[Run], solver: str) -> Run | None:
    """A solver's fastest run that was not wrong, or else the run that best says why there is none."""
    own = [run for run in runs if run["solver"] == solver]
    if solved := [run for run in own if answered(run)]:
        return min(solved, key=lambda run: run["solve"])
    return max(own, key=lambda run: (run.get("check") == "wrong", "cap" in run, "stage" in run), default=None)


def agrees(run: Run, value: float, q: dict[str, float] | None, tolerance: float) -> bool:
    pairs = [(run["value"], value)]
    if q and "q" in run:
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
    answers = [run for run in runs if "value" in run]
    for run in answers:
        same = RELEASES if run["solver"] in RELEASES else (run["solver"],)
        if case.value is not None:
            run["check"] = "right" if agrees(run, case.value, case.q, TOLERANCE) else "wrong"
        elif not (others := [other for other in answers if other["solver"] not in same]):
            run["check"] = "unchecked"
        else:
            confirmed = any(agrees(run, other["value"], other.get("q"), 2 * TOLERANCE) for other in others)
            run["check"] = "agreed" if confirmed else "wrong"


@dataclass
class Comparison:
    runner: Runner
    solvers: Collection[str]
    repeats: int
    _given_up: set[tuple[str | None, str, str | None]] = field(default_factory=set)
    """A family, a solver and its method."""

    def run_case(self, case: Case) -> dict[str, Any]:
        """Questions are repeated only on the main files."""
        main = case.section == "main"
        wanted = {*self.solvers, *(["earlier"] if self.runner.earlier else [])} - _LEFT_OUT.get(case.section, set())
        solvers = [solver for solver in (*RELEASES, *PEERS) if solver in wanted]
        proof = case.job if case.section in _WITHOUT_PROOF else case.job | {"question": "explain"}
        runs: list[Run] = []
        for solver in solvers:
            self._try_methods(case, proof | {"solver": solver}, runs)
        fastest = [run for solver in solvers if (run := best(runs, solver)) and answered(run)]
        short = [{key: run[key] for key in ("solver", "method")} for run in fastest if run["solve"] < SHORT_SECONDS]
        for _ in range(self.repeats - 1):
            short.reverse()  # so that drift favours none
            runs += [self.runner.measure(case.name, (proof if main else case.job) | who) for who in short]
        check(case, runs)
        solves = sum(run["solver"] == "ours" and answered(run) for run in runs)
        whys = solves if main else min(solves, 1)
        if case.section == "goals" and "ours" in solvers:
            whys = 1  # its objective differs, so it may finish where the solves above did not
        why = case.job | {"solver": "ours", "question": "why"}
        why_runs = [self.runner.measure(case.name, why) for _ in range(whys)]
        check(case, why_runs)
        facts = {key: getattr(case, key) for key in ("name", "section", "all_states", "value", "family", "size")}
        return facts | {"runs": runs, "why_runs": why_runs}

    def _try_methods(self, case: Case, job: dict[str, Any], runs: list[Run]) -> None:
        """Adds to `runs` one for each of the solver's methods."""
        solver, cap = job["solver"], self.runner.seconds
        methods = _methods(case, solver)
        while methods:
            method = methods.pop(0)
            if (case.family, solver, method) in self._given_up:
                runs.append({"solver": solver, "method": method, "status": "not run", "detail": "a smaller one failed"})
                continue
            runs.append(run := self.runner.measure(case.name, job | {"method": method}, {"solve": cap}))
            check(case, runs)
            if answered(run):
                cap = min(cap, run["solve"] + _GRACE_SECONDS)
                if method in ("hybrid", "dd"):
                    methods.insert(0, f"{method} on one thread")
            elif case.family and (run["status"] == "out of memory" or run.get("cap") == self.runner.seconds):
                self._given_up.add((case.family, solver, method))
            elif run["status"] == "not exported":
                break


def _methods(case: Case, solver: str) -> list[str | None]:
    """The likeliest winner goes first, so that the others can be stopped early."""
    methods: dict[str, list[str | None]] = {
        "flat": ["tensor", "sparse"] if case.all_states else ["sparse", "tensor"],
        "storm": ["sparse", "hybrid", "dd"],
    }
    return sorted(methods.get(solver, [None]), key=lambda method: f"{solver} {method}" not in case.tried_first)
