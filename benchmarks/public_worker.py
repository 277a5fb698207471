"""One measurement, in a process of its own: `python -m benchmarks.public_worker JOB LOG`, where JOB is JSON.

Figures go to LOG as they are taken, a line of JSON each, so that they outlive a process that is stopped at a cap.
Earlier releases run this module too, so it and what it imports keep to the package's public interface.
"""

import gc
import json
import os
import re
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import factored_mse as fm

from .cases import FORD, FORD_STATE

Job = dict[str, Any]
State = dict[str, str]

_FURTHER_STATES, _FURTHER_SECONDS, _RUNS_FOR_STATES = 20, 2.0, 12
_TOKEN = re.compile(r"[()\[\]]|[^\s()\[\]]+")


def record(**figures: object) -> None:
    with open(sys.argv[2], "a") as log:
        print(json.dumps(figures), file=log)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    gc.collect()
    record(stage=stage, stage_began=time.monotonic())
    began, cpu_began = time.perf_counter(), time.process_time()
    try:
        yield
    except BaseException:
        record(stopped_after=time.perf_counter() - began, memory=_peak_memory())
        raise
    seconds, cpu, peak = time.perf_counter() - began, time.process_time() - cpu_began, _peak_memory()
    figures = {stage: seconds, f"{stage}_cpu": cpu, f"memory_after_{stage}": peak}
    record(**figures, memory=peak, stage="finishing", stage_began=time.monotonic())


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def loaded(job: Job) -> fm.MDP:
    return fm.load(job["path"], instance=job["instance"], max_memory=job["max_memory"])


def state_of(job: Job, mdp: fm.MDP) -> State:
    state = job["state"] or mdp.start
    assert state, "the model has no start"
    return state


def solved(job: Job, **options: Any) -> tuple[fm.Solution, State]:
    """A tiny model is solved and asked the question first, so that no import falls inside a measurement."""
    import scipy.sparse  # noqa: F401

    goal = bool(job["jani"])
    tiny = fm.solve(fm.load("example:road" if goal else FORD), **options)
    str(getattr(tiny, job.get("question", "q_values"))(None if goal else FORD_STATE))
    with timed("read"):
        mdp = loaded(job)
    record(variables=len(mdp.variables), actions=len(mdp.actions))
    state = state_of(job, mdp)
    if not goal:
        options |= {"all_states": True} if job["all_states"] else {"start": state}
    if "meeting" in job:
        _meet(**job["meeting"])
    with timed("solve"):
        solution = fm.solve(mdp, **options, max_memory=job["max_memory"])
        q = None if goal else dict(solution.q_values(state))
        value = max(q.values()) if q else solution.value(state)
    record(q=q, value=value, engine=getattr(solution, "engine", None), statistics=dict(solution.statistics))
    if goal:
        record(objective=solution.objective, **({"probability": value} if solution.objective == "probability" else {}))
    return solution, state


def _meet(folder: str, processes: int) -> None:
    """Waits for the other processes, so that their solves begin together."""
    Path(folder, str(os.getpid())).touch()
    while len(os.listdir(folder)) < processes:
        time.sleep(0.001)


def ours(job: Job) -> None:
    """A process asks one question at most, since the questions share caches, and each is measured cold."""
    solution, state = solved(job, **job.get("options", {}))
    if question := job.get("question"):
        with timed(question):
            str(getattr(solution, question)(state))
    if job["jani"] and solution.objective != "probability":
        record(probability=solution.goal_probability())
    if question == "explain":
        _explain_further(solution, state)
    if "simulation" in job:
        with timed("simulate"):
            _simulate(solution, job, **job["simulation"])


def plan(job: Job) -> None:
    fm.approximate(fm.load(FORD), episodes=100).why()
    with timed("read"):
        mdp = loaded(job)
    with timed("plan"):
        made = fm.approximate(mdp, max_memory=job["max_memory"])
    record(features=made.statistics["features"])
    with timed("why"):
        told = made.why().to_dict()
    others = {key: told[key] and told[key]["value"] for key in ("doing_nothing", "at_random")}
    record(value=told["value"], interval=told["interval"], **others)
    met = {tuple(step.state.items()): None for seed in range(_RUNS_FOR_STATES) for step in made.simulate(seed=seed)}
    states, began = list(map(dict, met)), time.perf_counter()
    made.actions(states)
    record(decision=(time.perf_counter() - began) / len(states))
    if "simulation" in job:
        with timed("simulate"):
            _simulate(made, job, **job["simulation"])


def _explain_further(solution: fm.Solution, state: State) -> None:
    others = [other for other in solution.sample_states(_FURTHER_STATES, seed=0) if other != state]
    further: list[float] = []
    for other in others:
        began = time.perf_counter()
        str(solution.explain(other))
        further.append(time.perf_counter() - began)
        if sum(further) > _FURTHER_SECONDS:
            break
    if further:
        record(further=fmean(further), each_further=further)


def _simulate(solution: Any, job: Job, episodes: int, fewest: int, seconds: float) -> None:
    """The agent's mean return in pyRDDLGym, and its standard error."""
    agent = solution.rddl_agent()
    import pyRDDLGym

    environment = pyRDDLGym.make(job["path"], job["instance"], enforce_action_constraints=True)
    returns: list[float] = []
    deadline = time.monotonic() + seconds
    while len(returns) < episodes and (len(returns) < fewest or time.monotonic() < deadline):
        returns.append(float(agent.evaluate(environment, episodes=1, seed=len(returns))["mean"]))
    record(simulation={"mean": fmean(returns), "error": stdev(returns) / len(returns) ** 0.5, "episodes": len(returns)})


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
    run_job({"ours": ours, "earlier": ours, "plan": plan, "load": load, "tokenise": tokenise})
