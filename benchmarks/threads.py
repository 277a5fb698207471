"""What a second thread gains, against what the machine gives to two separate processes."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .cases import Case
from .comparison import check
from .processes import Run, Runner

ONE, TWO, APART = "one thread", "two threads", "two one-thread processes at once"


def threads(runner: Runner, repeats: int, case: Case) -> dict[str, Any]:
    """The three arrangements take turns. A trial holds the runs that were started together."""

    def trial(method: str, processes: int, threads: int) -> list[Run]:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(processes) as pool:
            job = case.job | {"solver": "ours", "method": method, "options": {"engine": "dense", "threads": threads}}
            job["meeting"] = {"folder": folder, "processes": processes}
            runs = list(pool.map(runner.measure, [case.name] * processes, [job] * processes))
        check(case, runs)
        return runs

    trials = [trial(*arrangement) for arrangement in [(ONE, 1, 1), (TWO, 1, 2), (APART, 2, 1)] * repeats]
    return {"model": case.name, "trials": trials}
