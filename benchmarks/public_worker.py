"""One measurement, in a process of its own: `python -m benchmarks.public_worker JOB LOG`, where JOB is JSON.

Figures go to LOG as they are taken, a line of JSON each, so that they outlive a process that is stopped at a cap.
Earlier releases run this module too, so it and what it imports keep to the package's public interface.
"""

import gc
import json
import re
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import factored_mse as fm

from .cases import FORD

Job = dict[str, Any]

_FURTHER_STATES, _FURTHER_SECONDS = 20, 5.0
_TOKEN = re.compile(r"[()\[\]]|[^\s()\[\]]+")


def record(**figures: object) -> None:
    with open(sys.argv[2], "a") as log:
        print(json.dumps(figures), file=log)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    gc.collect()
    record(stage=stage, stage_began=time.process_time())
    began = time.process_time()
    yield
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    record(
        **{stage: seconds, f"memory_after_{stage}": peak},
        memory=peak,
        stage="finishing",
        stage_began=time.process_time(),
    )


def _solved(job: Job, question: str) -> fm.Solution:
    """A tiny model is asked the question first, so that no import falls inside a measurement."""
    import dd.autoref  # noqa: F401
    import scipy.sparse  # noqa: F401

    str(getattr(fm.solve(fm.load(FORD)), question)({"place": "bank", "boots": "dry"}))
    state = job["state"]
    scope = {"all_states": True} if job["all_states"] else {"start": state}
    with timed("read"):
        mdp = fm.load(job["path"])
    with timed("solve"):
        solution = fm.solve(mdp, **scope, max_memory=job["max_memory"])
        q = solution.q_values(state)
    record(q=dict(q), value=max(q.values()), statistics=dict(solution.statistics))
    return solution


def why(job: Job) -> None:
    """Apart from `ours`, since the two questions share caches, and each is measured cold."""
    solution = _solved(job, "why")
    with timed("why"):
        str(solution.why(job["state"]))


def ours(job: Job) -> None:
    solution, state = _solved(job, "explain"), job["state"]
    with timed("explain"):
        str(solution.explain(state))
    others = [other for other in solution.sample_states(_FURTHER_STATES, seed=0) if other != state]
    further: list[float] = []
    for other in others:
        began = time.process_time()
        str(solution.explain(other))
        further.append(time.process_time() - began)
        if sum(further) > _FURTHER_SECONDS:
            break
    if further:
        record(further=sum(further) / len(further), each_further=further)


def load(job: Job) -> None:
    fm.load(FORD)
    with timed("read"):
        fm.load(job["path"])


def tokenise(job: Job) -> None:
    text = Path(job["path"]).read_text()
    with timed("read"):
        tokens = _TOKEN.findall(text)
    record(tokens=len(tokens))


def run_job(tasks: Mapping[str, Callable[[Job], None]]) -> None:
    """Runs the job on the command line, and records how it ended."""
    job = json.loads(sys.argv[1])
    warnings.simplefilter("ignore", fm.ModelWarning)
    try:
        tasks[job["solver"]](job)
    except fm.LimitError as error:
        kinds = {fm.MemoryLimitError: "out of memory", fm.TimeLimitError: "out of time"}
        record(status=kinds.get(type(error), "too large"), detail=str(error))
    except MemoryError as error:
        record(status="out of memory", detail=str(error))
    else:
        record(status="done")


if __name__ == "__main__":
    run_job({"ours": ours, "earlier": ours, "why": why, "load": load, "tokenise": tokenise})
