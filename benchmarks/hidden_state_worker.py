"""One measurement on a POMDP: `python -m benchmarks.hidden_state_worker JOB LOG`, as in `public_worker`."""

import math
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import factored_mse as fm

from .flat_pomdp import FlatPomdp, Tell
from .prism import UnsupportedError
from .processes import Run
from .public_worker import Job, record, run_job, timed


def ours(job: Job) -> None:
    """A tiny model is solved first, so that no import falls inside a measurement."""
    fm.solve(fm.load("example:tiger", horizon=2)).advice()
    try:
        with timed("read"):
            mdp = fm.load(job["path"], horizon=job["horizon"])
        with timed("solve"):
            solution = fm.solve(mdp)
            advice = solution.advice().to_dict()
    except fm.Error as error:
        if not job["refuse"]:
            raise
        record(refusal=str(error).replace(job["path"], Path(job["path"]).name))
        return
    record(lower=advice["start_value"], upper=advice["start_value_upper"], q=advice["q"], q_upper=advice["q_upper"])
    _follow(mdp, solution, job["steps"])


def _follow(mdp: fm.MDP, solution: fm.Solution, steps: int) -> None:
    """The run grows a step at a time. Or else simulating it would solve the beliefs before they are asked about."""
    for number in range(1, steps + 1):
        with timed(f"simulate_{number}"):
            run = solution.simulate(steps=number, seed=0)
        belief = mdp.belief()
        for step in run[:number]:
            belief = belief.after(step.action, step.observation)
        for question in ("advice", "why"):
            with timed(f"{question}_{number}"):
                str(getattr(solution, question)(belief))


def skdecide(job: Job) -> None:
    from . import skdecide_peer

    _peer(job, skdecide_peer.solve)


def storm(job: Job) -> None:
    from . import storm_pomdp_peer

    _peer(job, partial(storm_pomdp_peer.solve, path=Path(sys.argv[2]).with_suffix(".drn")))


def _peer(job: Job, solve: Callable[[FlatPomdp, float, Tell], None]) -> None:
    """Bounds are recorded as they change, so that the last ones stand when the process is stopped at its cap."""
    mdp = fm.load(job["path"], horizon=job["horizon"])
    loaded, last = time.monotonic(), Run()
    record(stage="hand_over", stage_began=loaded)
    pomdp = FlatPomdp(mdp)

    def tell(began: float, lower: float, upper: float) -> None:
        figures = {"stage": "solve", "stage_began": began, "hand_over": began - loaded}
        figures |= {side: pomdp.original(x) for side, x in (("lower", lower), ("upper", upper)) if math.isfinite(x)}
        if figures != last:
            last.update(figures)
            record(**figures)

    solve(pomdp, job["seconds"], tell)
    record(solve=time.monotonic() - last["stage_began"], stage="finishing", stage_began=time.monotonic())


def main() -> None:
    try:
        run_job({"ours": ours, "skdecide": skdecide, "storm": storm})
    except UnsupportedError as error:
        record(status="not exported", detail=str(error))


if __name__ == "__main__":
    main()
