"""One measurement of a peer: `python -m benchmarks.peer_worker JOB LOG`, as in `public_worker`."""

import gzip
import math
import sys
import time
from pathlib import Path
from typing import Any

import factored_mse as fm

from . import flat, spudd
from .cases import FORD, FORD_STATE
from .comparison import TOLERANCE
from .flat import reader, sparse
from .prism import UnsupportedError, to_prism
from .public_worker import Job, loaded, record, run_job, state_of, timed

_SYLVAN_SHARE = 0.9
"""Of the cap on memory, on a goal problem. The rest is for the process around its tables."""


def flat_method(job: Job) -> None:
    """Like each solver that runs in Python, it first solves a tiny model."""
    ford = fm.load(FORD)
    flat.solver(reader.read(ford), job["method"])(reader.numbered(ford, FORD_STATE), False)
    with timed("read"):
        mdp = loaded(job)
        solve, state = flat.solver(reader.read(mdp), job["method"]), reader.numbered(mdp, state_of(job, mdp))
    with timed("solve"):
        q = solve(state, job["all_states"]).tolist()
    record(q={action: value for action, value in zip(mdp.actions, q, strict=True) if value > -math.inf}, value=max(q))


def textbook_spudd(job: Job) -> None:
    spudd.value(fm.load(FORD), FORD_STATE)
    with timed("read"):
        mdp = loaded(job)
        state = state_of(job, mdp)
    with timed("solve"):
        value = spudd.value(mdp, state)
    record(value=value)


def mdpsolver(job: Job) -> None:
    """Solving is listing the matrix, handing it over, and mdpsolver's own solve."""
    from . import mdpsolver_peer

    with timed("read"):
        mdp = loaded(job)
        model, state = reader.read(mdp), reader.numbered(mdp, state_of(job, mdp))
    with timed("solve"):
        matrix = sparse.listed(model, state, job["all_states"])
        theirs = mdpsolver_peer.loaded(matrix, model.discount)
        record(listed=True)
        began = time.perf_counter()
        value = mdpsolver_peer.value(theirs, matrix.start, job["method"])
        own = time.perf_counter() - began
    record(value=value, own_solve=own)


def storm(job: Job) -> None:
    """Solving is building the model and checking it. Parsing counts as reading."""
    import stormpy  # type: ignore[import-untyped]

    name, _, one_thread = job["method"].partition(" ")
    engine, environment = stormpy.Engine(name), stormpy.Environment()
    if one_thread:
        environment.dd().sylvan().number_of_threads = 1
    iteration = environment.solver().min_max()
    iteration.relative_termination_criterion = False

    def checked(source: Any, question: Any, *labels: Any) -> tuple[Any, Any]:
        """The builder has the question, so it may stop at a goal."""
        with timed("solve"):
            for_building = None if name == "sparse" else environment
            built = stormpy.build_model(source, [question, *labels], engine=engine, environment=for_building)
            options = {"only_initial_states": True, "engine": engine, "environment": environment}
            result = stormpy.model_checking(built, question, **options)
        record(statistics={"states": built.nr_states})
        return built, result

    if job["jani"]:
        environment.dd().sylvan().maximal_memory = int(_SYLVAN_SHARE * job["max_memory"] / 2**20)
        iteration.precision = stormpy.Rational(TOLERANCE)
        with timed("read"), gzip.open(job["jani"], "rt", encoding="utf-8-sig") as file:
            model, (goal,) = stormpy.parse_jani_model_from_string(file.read(), property_filter=["goal"])
        built, result = checked(model, goal)
        result.filter(stormpy.create_filter_initial_states(built))
        record(value=float(result.get_max()), probability=float(result.get_max()))
        return
    mdp = loaded(job)
    export = to_prism(mdp._model, reader.numbered(mdp, state_of(job, mdp)), all_states=job["all_states"], engine=name)
    path = Path(sys.argv[2]).with_suffix(".prism")
    path.write_text(export.program)
    scale = 1 - mdp.discount if name != "sparse" and mdp.horizon is None else 1  # Cdiscount scales the residual itself
    iteration.precision = stormpy.Rational(TOLERANCE * scale)
    with timed("read"):
        program = stormpy.parse_prism_program(path)
        question, at_start = (stormpy.parse_property(text, program) for text in (export.question, '"start"'))
    built, result = checked(program, question, at_start)
    result.filter(stormpy.model_checking(built, at_start, engine=engine, environment=environment))
    record(value=export.sign * (float(result.get_max()) - export.offset))


def main() -> None:
    try:
        run_job({"flat": flat_method, "spudd": textbook_spudd, "mdpsolver": mdpsolver, "storm": storm})
    except UnsupportedError as error:
        record(status="not exported", detail=str(error))


if __name__ == "__main__":
    main()
