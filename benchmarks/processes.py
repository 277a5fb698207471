"""Runs a measurement in a fresh process, and stops it at a cap on wall time or resident memory."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from .cases import ROOT

Run = dict[str, Any]
"""A process's figures. `status` is "done" or says what stopped it, `stage` says where, and `stopped_after` how
long that stage had run."""

PEERS = ("flat", "spudd", "mdpsolver", "storm")

_POLL_SECONDS = 0.05
_UNTIMED = {"starting": 120.0, "finishing": 120.0}
"""Imports, exports and the like are no part of a measurement, and are stopped only if they seem to hang."""
_STAGES = ("read", "hand_over", "solve", "plan", "why", "explain", "further", "simulate")
_RUN_EARLIER = f"""
import factored_mse, runpy, sys
sys.path.insert(0, {str(ROOT)!r})
runpy.run_module("benchmarks.public_worker", run_name="__main__")
"""
"""For an isolated Python (`-I`), which thus imports its installed package before it can see the checkout."""


@dataclass(frozen=True)
class Runner:
    seconds: float
    """The cap on each stage. The solve and the first `why` share one."""
    max_memory: int
    earlier: Path | None = None
    """A Python that has an earlier release installed."""

    def measure(self, name: str, job: dict[str, Any], caps: Mapping[str, float] | None = None) -> Run:
        """Also prints a line of progress. `caps` replaces `seconds` for the stages that it names."""
        run = {"solver": job["solver"], "method": job.get("method")} | self._watched(job, {**_UNTIMED, **(caps or {})})
        title = f"{name}: {run['solver']} {run['method'] or run.get('engine') or ''}".strip()
        times = [f"{stage} {run[stage]:.3g} s" for stage in _STAGES if stage in run]
        ending = [] if run["status"] == "done" else [run["status"], run.get("detail", f"in {run['stage']}")]
        print(", ".join([title, *times, *ending]), file=sys.stderr)
        return run

    def _watched(self, job: dict[str, Any], caps: Mapping[str, float]) -> Run:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
            log = Path(folder, "log")
            log.write_text(json.dumps({"stage": "starting", "stage_began": time.monotonic()}) + "\n")
            command = [*self._worker(job), json.dumps(job | {"max_memory": self.max_memory}), str(log)]
            process = psutil.Popen(command, cwd=ROOT, env=_environment(), stdout=output, stderr=output)
            stopped: Run = {}
            figures: Run = {}
            peak = 0
            try:
                while not stopped and process.poll() is None:
                    time.sleep(_POLL_SECONDS)
                    with suppress(psutil.NoSuchProcess):
                        peak, run = max(peak, process.memory_info().rss), _figures(log)
                        cap, spent = caps.get(run["stage"], self.seconds), time.monotonic() - run["stage_began"]
                        figures = {"stopped_after": spent, "memory": max(peak, run.get("memory", 0))}
                        if peak > self.max_memory:
                            stopped = figures | {"status": "out of memory"}
                        elif spent + (run.get("solve", 0) if run["stage"] == "why" else 0) > cap:
                            stopped = figures | {"status": "out of time", "cap": cap}
            finally:
                if process.poll() is None:
                    process.kill()
                process.wait()
            run = _figures(log)
            if "status" not in run:
                output.seek(0)
                detail = f"exit code {process.returncode}: {output.read()[-2000:]}"
                run |= stopped or figures | {"status": "failed", "detail": detail}
        del run["stage_began"]
        return run

    def _worker(self, job: dict[str, Any]) -> list[str]:
        solver = job["solver"]
        if job.get("simulator"):
            return [sys.executable, "-m", "benchmarks.simulator_worker"]
        if job.get("hidden_state"):
            return [sys.executable, "-m", "benchmarks.hidden_state_worker"]
        if solver == "earlier":
            return [str(self.earlier), "-I", "-c", _RUN_EARLIER]
        return [sys.executable, "-m", "benchmarks.peer_worker" if solver in PEERS else "benchmarks.public_worker"]


def _figures(log: Path) -> Run:
    run: Run = {}
    for line in log.read_text().split("\n")[:-1]:
        run |= json.loads(line)
    return run


@cache
def _environment() -> dict[str, str]:
    """Bytecode is kept, as an installation keeps it. Or else each process might spend seconds compiling its imports."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    environment = {"PYTHONPYCACHEPREFIX": folder, **os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-c", "import benchmarks.peer_worker"], cwd=ROOT, env=environment, check=False)
    return environment


def whole_process(arguments: list[str], *, seconds: float) -> tuple[float, str]:
    """The wall time and the output of `python ARGUMENTS`."""
    environment, began = _environment(), time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, *arguments], cwd=ROOT, env=environment, text=True, timeout=seconds
    )
    return time.perf_counter() - began, output
