"""The measurements that need the package's internals: `python -m benchmarks.worker JOB LOG`, as in `public_worker`."""

import sys
from functools import partial
from pathlib import Path

import factored_mse as fm
from factored_mse._engines import ENGINES

from .comparison import TOLERANCE
from .flat import FlatEngine
from .prism import UnsupportedError, to_prism
from .public_worker import Job, record, run_job, solved, timed


def flat(job: Job) -> None:
    """The baseline, held to one of its two methods."""
    ENGINES["flat"] = partial(FlatEngine, method=job["method"])
    solved(job, engine="flat")


def storm(job: Job) -> None:
    """Solving is building the model and checking it. The export is not timed, and parsing it counts as reading."""
    import stormpy  # type: ignore[import-untyped]

    name, _, one_thread = job["method"].partition(" ")
    engine, symbolic = stormpy.Engine(name), name != "sparse"
    mdp = fm.load(job["path"], instance=job["instance"])
    start = mdp._problem.state(job["state"]).values
    export = to_prism(mdp._model, start, all_states=job["all_states"], engine=name)
    path = Path(sys.argv[2]).with_suffix(".prism")
    path.write_text(export.program)
    environment = stormpy.Environment()
    if one_thread:
        environment.dd().sylvan().number_of_threads = 1
    iteration = environment.solver().min_max()
    iteration.relative_termination_criterion = False
    scale = 1 - mdp.discount if symbolic and mdp.horizon is None else 1  # Cdiscount scales the residual itself
    iteration.precision = stormpy.Rational(TOLERANCE * scale)
    with timed("read"):
        program = stormpy.parse_prism_program(path)
        goal = stormpy.parse_property(export.question, program)
        at_start = stormpy.parse_property('"start"', program)
    with timed("solve"):
        built = stormpy.build_model(
            program, [goal, at_start], engine=engine, environment=environment if symbolic else None
        )
        result = stormpy.model_checking(built, goal, only_initial_states=True, engine=engine, environment=environment)
    result.filter(stormpy.model_checking(built, at_start, engine=engine, environment=environment))
    record(value=export.sign * (float(result.get_max()) - export.offset), statistics={"states": built.nr_states})


def main() -> None:
    try:
        run_job({"flat": flat, "storm": storm})
    except UnsupportedError as error:
        record(status="not exported", detail=str(error))


if __name__ == "__main__":
    main()
