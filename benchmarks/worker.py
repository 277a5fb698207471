"""One measurement, in a process of its own: `python -m benchmarks.worker JOB LOG`, where JOB is JSON.

Figures go to LOG as they are taken, a line of JSON each, so that they outlive a process that is stopped at a cap.
"""

import gc
import json
import re
import resource
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import factored_mse as fm
from factored_mse._errors import LimitError, MemoryLimitError, ModelWarning, TimeLimitError
from factored_mse._limits import watching
from factored_mse._model.model import Model
from factored_mse._model.names import State
from factored_mse._model.start import completed, likeliest_start

from .cases import FORD
from .prism import UnsupportedError, to_prism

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
    record(**{stage: seconds}, memory=peak, stage="finishing", stage_began=time.process_time())


def numbered(model: Model, state: dict[str, str] | None) -> State:
    return completed(model.names, state, None if state else likeliest_start(model)).values


def find_start(job: Job) -> None:
    model = fm.load(job["path"])._model
    record(state=model.names.named(numbered(model, None)))


def ours(job: Job) -> None:
    """Through the public interface alone. A tiny model goes first, so that no import falls inside a measurement."""
    import dd.autoref  # noqa: F401
    import scipy.sparse  # noqa: F401

    str(fm.solve(fm.load(FORD)).explain({"place": "bank", "boots": "dry"}))
    state = job["state"]
    scope = {"all_states": True} if job["all_states"] else {"start": state}
    with timed("read"):
        mdp = fm.load(job["path"])
    with timed("solve"):
        solution = fm.solve(mdp, **scope, max_memory=job["max_memory"])
        q = solution.q_values(state)
    record(q=dict(q), value=max(q.values()), statistics=dict(solution.statistics))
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


def flat(job: Job) -> None:
    from factored_mse._flat import solve_flat

    solve_flat(fm.load(FORD)._model, start=(0, 0), method=job["method"]).q((0, 0))
    with timed("read"):
        model = fm.load(job["path"])._model
    state = numbered(model, job["state"])
    with watching(max_memory=job["max_memory"]), timed("solve"):
        solution = solve_flat(model, start=None if job["all_states"] else state, method=job["method"])
        q = solution.q(state).tolist()
    statistics = {"states": solution.states, "iterations": solution.iterations}
    record(q=dict(zip(model.names.actions, q, strict=True)), value=max(q), statistics=statistics)


def storm(job: Job) -> None:
    """Solving is building the model and checking it. The export is not timed, and parsing it counts as reading."""
    import stormpy  # type: ignore[import-untyped]

    model = fm.load(job["path"])._model
    text, question = to_prism(model, numbered(model, job["state"]))
    path = Path(sys.argv[2]).with_suffix(".prism")
    path.write_text(text)
    environment = stormpy.Environment()
    environment.dd().sylvan().number_of_threads = 1
    with timed("read"):
        program = stormpy.parse_prism_program(path)
        goal = stormpy.parse_property(question, program)
    with timed("solve"):
        if job["method"] == "sparse":
            built, engine = stormpy.build_model(program, [goal]), stormpy.Engine.SPARSE
        else:
            built = stormpy.build_symbolic_model(program, [goal], environment=environment)
            engine = stormpy.Engine.HYBRID
        result = stormpy.model_checking(built, goal, only_initial_states=True, engine=engine, environment=environment)
    value = stormpy.filter_initial_states(result, built).get_max()
    record(value=float(value), statistics={"states": built.nr_states})


def load(job: Job) -> None:
    fm.load(FORD)
    with timed("read"):
        fm.load(job["path"])


def tokenise(job: Job) -> None:
    text = Path(job["path"]).read_text()
    with timed("read"):
        tokens = _TOKEN.findall(text)
    record(tokens=len(tokens))


def main() -> None:
    job = json.loads(sys.argv[1])
    warnings.simplefilter("ignore", ModelWarning)
    tasks = {task.__name__: task for task in (ours, flat, storm, load, tokenise, find_start)}
    try:
        tasks[job["solver"]](job)
    except UnsupportedError as error:
        record(status="not exported", detail=str(error))
    except LimitError as error:
        kinds = {MemoryLimitError: "out of memory", TimeLimitError: "out of time"}
        record(status=kinds.get(type(error), "too large"), detail=str(error))
    except MemoryError as error:
        record(status="out of memory", detail=str(error))
    else:
        record(status="done")


if __name__ == "__main__":
    main()
