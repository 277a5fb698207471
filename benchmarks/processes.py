"""Runs a measurement in a fresh process, and stops it at a cap on wall time or resident memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from .cases import ROOT

Run = dict[str, Any]
"""A process's figures. `status` is "done" or says what stopped it, and `stage` says where."""

_POLL_SECONDS = 0.05
_UNTIMED = {"starting": 120.0, "finishing": 120.0}
"""Imports, exports and the like are no part of a measurement, and are stopped only if they seem to hang."""
_STAGES = ("read", "solve", "why", "explain", "further", "simulate")
_NEED_INTERNALS = ("flat", "storm")
_RUN_EARLIER = f"""
import factored_mse, runpy, sys
sys.path.insert(0, {str(ROOT)!r})
runpy.run_module("benchmarks.public_worker", run_name="__main__")
"""
"""For an isolated Python (`-I`), which thus imports its installed package before it can see the checkout."""


@dataclass(frozen=True)
class Runner:
    seconds: float
    """The cap on each stage."""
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
            process = psutil.Popen(command, cwd=ROOT, stdout=output, stderr=output)
            stopped: Run = {}
            try:
                while not stopped and process.poll() is None:
                    time.sleep(_POLL_SECONDS)
                    with suppress(psutil.NoSuchProcess):
                        now, memory, run = time.monotonic(), process.memory_info().rss, _figures(log)
                        if memory > self.max_memory:
                            stopped = {"status": "out of memory", "memory": memory}
                        elif now - run["stage_began"] > (cap := caps.get(run["stage"], self.seconds)):
                            stopped = {"status": "out of time", "memory": max(memory, run.get("memory", 0)), "cap": cap}
            finally:
                if process.poll() is None:
                    process.kill()
                process.wait()
            run = _figures(log)
            if "status" not in run:
                output.seek(0)
                detail = f"exit code {process.returncode}: {output.read()[-2000:]}"
                run |= stopped or {"status": "failed", "detail": detail}
        del run["stage_began"]
        return run

    def _worker(self, job: dict[str, Any]) -> list[str]:
        solver = job["solver"]
        if job.get("jani"):
            return [sys.executable, "-m", "benchmarks.goal_worker"]
        if job.get("simulator"):
            return [sys.executable, "-m", "benchmarks.simulator_worker"]
        if solver == "earlier":
            return [str(self.earlier), "-I", "-c", _RUN_EARLIER]
        return [sys.executable, "-m", "benchmarks.worker" if solver in _NEED_INTERNALS else "benchmarks.public_worker"]


def _figures(log: Path) -> Run:
    run: Run = {}
    for line in log.read_text().split("\n")[:-1]:
        run |= json.loads(line)
    return run


def whole_process(arguments: list[str], *, seconds: float, bytecode: Path) -> tuple[float, str]:
    """The wall time and the output of `python ARGUMENTS`. Bytecode is kept in a folder, as an installation keeps it."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}
    began = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, *arguments], cwd=ROOT, env=environment, text=True, timeout=seconds
    )
    return time.perf_counter() - began, output
