"""Runs a measurement in a fresh process, on one thread, and stops it at a cap on CPU time or resident memory."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from .cases import ROOT

Run = dict[str, Any]
"""A process's figures. `status` is "done" or says what stopped it, and `stage` says where."""

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_ENVIRONMENT = os.environ | dict.fromkeys(_ONE_THREAD, "1")
_POLL_SECONDS = 0.05
_NEED_INTERNALS = ("flat", "storm", "find_start")
_RUN_EARLIER = f"""
import factored_mse, runpy, sys
sys.path.insert(0, {str(ROOT)!r})
runpy.run_module("benchmarks.public_worker", run_name="__main__")
"""
"""For an isolated Python (`-I`), which thus imports its installed package before it can see the checkout."""


def measure(
    job: dict[str, Any], *, seconds: float, max_memory: int, solve_seconds: float | None, earlier: Path | None
) -> Run:
    """`seconds` caps each stage. `solve_seconds` replaces it for the solve. `earlier` is that solver's Python."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        log = Path(folder, "log")
        log.touch()
        command = [*_worker(job["solver"], earlier), json.dumps(job | {"max_memory": max_memory}), str(log)]
        process = psutil.Popen(command, cwd=ROOT, env=_ENVIRONMENT, stdout=output, stderr=output)
        stopped: Run = {}
        try:
            while not stopped and process.poll() is None:
                time.sleep(_POLL_SECONDS)
                with suppress(psutil.NoSuchProcess):
                    used, memory, run = sum(process.cpu_times()[:2]), process.memory_info().rss, _figures(log)
                    cap = solve_seconds if solve_seconds and run["stage"] == "solve" else seconds
                    if memory > max_memory:
                        stopped = {"status": "out of memory", "memory": memory}
                    elif used - run["stage_began"] > cap:
                        stopped = {"status": "out of time", "memory": max(memory, run.get("memory", 0)), "cap": cap}
        finally:
            if process.poll() is None:
                process.kill()
            process.wait()
        run = _figures(log)
        if "status" not in run:
            output.seek(0)
            run |= stopped or {"status": "failed", "detail": f"exit code {process.returncode}: {output.read()[-2000:]}"}
    del run["stage_began"]
    return {"solver": job["solver"], "method": job.get("method")} | run


def _worker(solver: str, earlier: Path | None) -> list[str]:
    if solver == "earlier":
        return [str(earlier), "-I", "-c", _RUN_EARLIER]
    return [sys.executable, "-m", "benchmarks.worker" if solver in _NEED_INTERNALS else "benchmarks.public_worker"]


def _figures(log: Path) -> Run:
    run: Run = {"stage": "starting", "stage_began": 0.0}
    for line in log.read_text().split("\n")[:-1]:
        run |= json.loads(line)
    return run


def whole_process(arguments: list[str], *, seconds: float, bytecode: Path) -> tuple[float, str]:
    """The CPU time and the output of `python ARGUMENTS`. Bytecode is kept in a folder, as an installation keeps it."""
    environment = _ENVIRONMENT | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *arguments]
    output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True, timeout=seconds)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output
