"""Runs the solvers on a case, checks their answers, and takes the two measurements that involve no solver."""

import gzip
import math
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from .cases import FORD, ROOT, Case
from .processes import Run, measure, whole_process

PEERS = ("flat", "storm")
SOLVERS = ("ours", *PEERS)
RELEASES = ("ours", "earlier")
TOLERANCE = 1e-6
"""Relative, or absolute below 1."""
SHORT_SECONDS = 2.0
"""On the main files, a solve that takes less is repeated."""

_STAGES = ("read", "solve", "why", "explain", "further")
_HEAD_START = 1.2
"""A solver's second method is stopped when it has taken this many times as long as the first."""
_LIST_IMPORTS = """
import runpy, sys
try:
    runpy.run_module("factored_mse", run_name="__main__")
finally:
    names = [name for name, module in sys.modules.copy().items() if getattr(module, "__spec__", None)]
    names = [name for name in names if sys.modules[name].__spec__.name == name and name != "runpy"]
    print("\\n" + ",".join(name for name in names if not name.startswith("factored_mse")))
"""


def answered(run: Run) -> bool:
    """Whether the run gave an answer that is not wrong. No other run's time counts."""
    return "value" in run and run.get("check") != "wrong"


def best(runs: list[Run], solver: str) -> Run | None:
    """A solver's fastest run that was not wrong, or else the run that best says why there is none."""
    own = [run for run in runs if run["solver"] == solver]
    if solved := [run for run in own if answered(run)]:
        return min(solved, key=lambda run: (run["status"] != "done", run["solve"]))
    return min(own, key=lambda run: (run.get("check") != "wrong", run.get("cap", math.inf)), default=None)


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
    solvers: Collection[str]
    seconds: float
    peer_seconds: float
    """The cap on flat enumeration and Storm outside the main files."""
    max_memory: int
    repeats: int
    earlier: Path | None = None
    """A Python that has an earlier release installed."""
    _given_up: dict[tuple[str, str, str | None], Run] = field(default_factory=dict)

    def run_case(self, case: Case) -> dict[str, Any]:
        job = {"path": str(case.path), "state": case.state, "all_states": case.all_states}
        if case.state is None:
            job["state"] = self._measure(job | {"solver": "find_start"}).get("state")
        runs: list[Run] = []
        if "ours" in self.solvers:
            self._run_in_turn(case, job, RELEASES if self.earlier else ("ours",), runs)
        for peer in (peer for peer in PEERS if peer in self.solvers):
            self._run_in_turn(case, job, (peer,), runs)
        check(case, runs)
        solved = sum(run["solver"] == "ours" and answered(run) for run in runs)
        why_runs = [self._measure(job | {"solver": "why"}, None, case.name) for _ in range(solved)]
        return asdict(case) | {"path": case.path.name, "state": job["state"], "runs": runs, "why_runs": why_runs}

    def run_reading(self, packed: Path, folder: Path) -> dict[str, Any]:
        path = folder / packed.stem
        with gzip.open(packed) as source, path.open("wb") as unpacked:
            shutil.copyfileobj(source, unpacked)
        jobs = [{"solver": task, "path": str(path)} for task in ("load", "tokenise")] * self.repeats
        return {"bytes": path.stat().st_size, "runs": [self._measure(job, None, "reading") for job in jobs]}

    def run_start_up(self, folder: Path) -> dict[str, Any]:
        """The yardstick imports every module that the command does, except this package's own."""
        arguments = ["explain", str(FORD.relative_to(ROOT))]
        python = partial(whole_process, seconds=self.seconds, bytecode=folder)
        modules = python(["-c", _LIST_IMPORTS, *arguments])[1].split()[-1]
        imports = f"for name in {modules.split(',')}: __import__(name)"
        commands = {"explain": ["-m", "factored_mse", *arguments], "imports": ["-c", imports]}
        times: dict[str, list[float]] = {name: [] for name in commands}
        for name in [*commands] * (2 * self.repeats):
            times[name].append(python(commands[name])[0])
        libraries = {module.split(".")[0] for module in modules.split(",")} - sys.stdlib_module_names
        return times | {"libraries": sorted(name for name in libraries if not name.startswith("_"))}

    def _run_in_turn(self, case: Case, job: dict[str, Any], solvers: Sequence[str], runs: list[Run]) -> None:
        """Adds to `runs`. The solvers are repeated alike and take turns to go first, so that drift favours none."""
        for solver in solvers:
            self._try_methods(case, job, solver, runs)
        fastest = [run for solver in solvers if (run := best(runs, solver))]
        longest = max(run.get("solve", math.inf) for run in fastest)
        if case.section == "main" and longest < (SHORT_SECONDS if len(solvers) == 1 else math.inf):
            for _ in range(self.repeats - 1):
                fastest.reverse()
                for run in fastest:
                    again = job | {"solver": run["solver"], "method": run["method"]}
                    runs.append(self._measure(again, None, case.name))

    def _try_methods(self, case: Case, job: dict[str, Any], solver: str, runs: list[Run]) -> None:
        """Adds to `runs` one for each of the solver's methods."""
        cap = self.peer_seconds if solver in PEERS and case.section != "main" else self.seconds
        for method in _methods(case, solver):
            if case.family and (failure := self._given_up.get((case.family, solver, method))):
                runs.append({"solver": solver, "method": method, "status": "not run", "detail": failure["status"]})
                continue
            runs.append(run := self._measure(job | {"solver": solver, "method": method}, cap, case.name))
            check(case, runs)
            if answered(run):
                cap = min(cap, _HEAD_START * run["solve"] + 0.1)
            elif case.family and (run["status"] == "out of memory" or run.get("cap", 0) >= self.peer_seconds):
                self._given_up[case.family, solver, method] = run
            elif run["status"] == "not exported":
                break

    def _measure(self, job: dict[str, Any], solve_seconds: float | None = None, name: str | None = None) -> Run:
        run = measure(
            job, seconds=self.seconds, solve_seconds=solve_seconds, max_memory=self.max_memory, earlier=self.earlier
        )
        if name:
            times = [f"{stage} {run[stage]:.3g} s" for stage in _STAGES if stage in run]
            ending = [] if run["status"] == "done" else [run["status"], run.get("detail", f"in {run['stage']}")]
            print(f"{name}: {run['solver']} {run['method'] or ''}".strip(), *times, *ending, sep=", ", file=sys.stderr)
        return run


def _methods(case: Case, solver: str) -> list[str | None]:
    """The likelier winner goes first, so that the other can be stopped early."""
    methods: dict[str, list[str | None]] = {
        "flat": ["tensor", "sparse"] if case.all_states else ["sparse", "tensor"],
        "storm": ["sparse", "hybrid"],
    }
    return sorted(methods.get(solver, [None]), key=lambda method: method != case.tried_first)
