"""The measurements that need the package's internals: `python -m benchmarks.worker JOB LOG`, as in `public_worker`."""

import sys
from functools import partial
from pathlib import Path

import factored_mse as fm
from factored_mse._engines import ENGINES
from factored_mse._engines.flat import FlatEngine
from factored_mse._model.model import Model
from factored_mse._model.names import State
from factored_mse._model.start import completed, likeliest_start

from .cases import FORD
from .prism import UnsupportedError, to_prism
from .public_worker import Job, record, run_job, timed


def numbered(model: Model, state: dict[str, str] | None) -> State:
    return completed(model.names, state, None if state else likeliest_start(model)).values


def find_start(job: Job) -> None:
    model = fm.load(job["path"])._model
    record(state=model.names.named(numbered(model, None)))


def flat(job: Job) -> None:
    """The flat engine, held to one of its two methods."""
    import scipy.sparse  # noqa: F401

    ENGINES["flat"] = partial(FlatEngine, method=job["method"])
    fm.solve(fm.load(FORD), engine="flat").q_values()
    scope = {"all_states": True} if job["all_states"] else {"start": job["state"]}
    with timed("read"):
        mdp = fm.load(job["path"])
    with timed("solve"):
        solution = fm.solve(mdp, **scope, max_memory=job["max_memory"], engine="flat")
        q = solution.q_values(job["state"])
    record(q=q, value=max(q.values()), statistics=solution.statistics | {"iterations": solution.iterations})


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


def main() -> None:
    try:
        run_job({"flat": flat, "storm": storm, "find_start": find_start})
    except UnsupportedError as error:
        record(status="not exported", detail=str(error))


if __name__ == "__main__":
    main()
