"""The measurements of `simulator`: `python -m benchmarks.simulator_worker JOB LOG`, as in `public_worker`."""

import time
from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any

import numpy as np

import factored_mse as fm

from .public_worker import Job, loaded, record, run_job, timed
from .simulator import FORMS, PEER, interval_of


def ours(job: Job) -> None:
    with timed("read"):
        mdp = loaded(job)
    reboots = {running: running.replace("running", "reboot") for running in mdp.variables}
    numbers = np.array([mdp.actions.index(action) for action in [*reboots.values(), "noop"]])

    def plain(state: Mapping[str, str]) -> str:
        return next((reboot for running, reboot in reboots.items() if state[running] == "false"), "noop")

    def batched(columns: Mapping[str, Any]) -> Any:
        down = ~np.array([columns[running] for running in reboots])
        return numbers[np.where(down.any(axis=0), down.argmax(axis=0), -1)]

    rules = {f"{running} = false": reboot for running, reboot in reboots.items()} | {"otherwise": "noop"}
    policy = dict(zip(FORMS, [rules, fm.batched(batched), plain], strict=True))[job["method"]]
    with timed("simulate"):
        estimate = fm.estimate(mdp, policy, max_memory=job["max_memory"])
    data = estimate.to_dict()
    record(value=data["value"], interval=data["interval"], episodes=data["episodes"])
    record(steps=data["episodes"] * data["steps"])
    with timed("why"):
        str(estimate.why())


def peer(job: Job) -> None:
    """In its faster, vectorized form, and without checking the actions."""
    import pyRDDLGym

    with timed("read"):
        environment = pyRDDLGym.make(job["path"], job["instance"], vectorized=True)
    environment.reset(seed=0)
    returns, steps, deadline = list[float](), 0, time.monotonic() + job["seconds"]
    with timed("simulate"):
        while len(returns) < 2 or time.monotonic() < deadline:
            (state, _), total = environment.reset(), 0.0
            for step in range(environment.horizon):
                down = ~state["running"]
                state, reward, *_ = environment.step({"reboot": down & (down.cumsum() == 1)})
                total += environment.discount**step * float(reward)
            returns.append(total)
            steps += environment.horizon
    mean, error = fmean(returns), stdev(returns) / len(returns) ** 0.5
    record(value=mean, interval=interval_of(mean, error), episodes=len(returns), steps=steps)


if __name__ == "__main__":
    run_job({"ours": ours, PEER: peer})
