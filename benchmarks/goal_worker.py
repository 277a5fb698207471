"""One measurement of a goal problem: `python -m benchmarks.goal_worker JOB LOG`, as in `public_worker`.

Every run's `value` is a probability of reaching the goal.
"""

import gzip

import factored_mse as fm

from .comparison import TOLERANCE
from .public_worker import Job, record, run_job, timed

_SYLVAN_SHARE = 0.9
"""Of the cap on memory. The rest is for the process around its tables."""


def ours(job: Job) -> None:
    """For the goal probability, or under the default objective if there is a question."""
    question = job.get("question")
    objective = None if question else "probability"
    str(fm.solve(fm.load("example:road"), objective=objective).why())  # so that no import falls inside a measurement
    with timed("read"):
        mdp = fm.load(job["path"], instance=job["instance"], max_memory=job["max_memory"])
    with timed("solve"):
        solution = fm.solve(mdp, objective=objective, max_memory=job["max_memory"])
        value = solution.value()
    record(engine=solution.engine, objective=solution.objective, statistics=dict(solution.statistics))
    if question:
        with timed(question):
            str(getattr(solution, question)())
    record(value=value if solution.objective == "probability" else solution.goal_probability())


def storm(job: Job) -> None:
    """Solving is building the model and checking it. The builder has the property, so it may stop at the goal."""
    import stormpy  # type: ignore[import-untyped]

    name, _, one_thread = job["method"].partition(" ")
    engine, environment = stormpy.Engine(name), stormpy.Environment()
    environment.dd().sylvan().maximal_memory = int(_SYLVAN_SHARE * job["max_memory"] / 2**20)
    if one_thread:
        environment.dd().sylvan().number_of_threads = 1
    iteration = environment.solver().min_max()
    iteration.relative_termination_criterion = False
    iteration.precision = stormpy.Rational(TOLERANCE)
    with timed("read"), gzip.open(job["jani"], "rt", encoding="utf-8-sig") as file:
        model, (goal,) = stormpy.parse_jani_model_from_string(file.read(), property_filter=["goal"])
    with timed("solve"):
        built = stormpy.build_model(model, [goal], engine=engine, environment=None if name == "sparse" else environment)
        result = stormpy.model_checking(built, goal, only_initial_states=True, engine=engine, environment=environment)
    result.filter(stormpy.create_filter_initial_states(built))
    record(value=float(result.get_max()), statistics={"states": built.nr_states})


if __name__ == "__main__":
    run_job({"ours": ours, "storm": storm})
