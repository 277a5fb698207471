"""What fitted plans earn, as Markdown."""

import math
from statistics import fmean

from .cases import DOMAINS, INSTANCES
from .processes import Run
from .tables import Result, Row, duration, provenance, size, table

PROST = {
    "SysAdmin_9": (696, 14),
    "GameOfLife_10": (567, 13),
    "Tamarisk_4": (-821, 25),
    "Wildfire_3": (-4005, 801),
    "Traffic_4": (-54.6, 3.4),
    "AcademicAdvising_5": (-210, 1),
    "CrossingTraffic_9": (-14.9, 1.1),
}
"""Its mean return and standard error: the 2014 configuration, with 0.1 s a step, over 30 runs on a like machine."""
_STANDARD_ERRORS = 4

_OF_PROST = """PROST won both competitions. **Its figures are not from this run**: they are its mean and standard error
over 30 runs, in its 2014 configuration with 0.1 s for each step, on one core of a like machine."""
_METHOD = """Each instance is planned for from its start, with default options. What a policy earns is the mean of
simulated runs, which `why` reports with its interval. So a share of the gap can pass 100%. The optima are from
[the exact solves](../competitions/benchmark.md). A decision's time is that of `Plan.actions` on the distinct states of
some runs, for each state. Reading is not timed."""
_COLUMNS = "instance", "earns", "from", "to", "optimum", "share of the gap", "at random", "doing nothing", "features"
_COLUMNS += "plan", "why", "decision", "memory", "outcome"


def verdict(run: Run) -> str:
    """What the optimum and pyRDDLGym say of the interval. A rare outcome may be missing from a few episodes."""
    if "interval" not in run:
        return ""
    low, high = run["interval"]
    if run["optimum"] is not None and low > run["optimum"] + 1e-6:
        return "above the optimum"
    if "simulation" not in run:
        return ""
    mean, error, episodes = (run["simulation"][key] for key in ("mean", "error", "episodes"))
    allowance = max(_STANDARD_ERRORS * error, 3 / episodes * abs(run["value"]))
    return "confirmed" if low - allowance <= mean <= high + allowance else "differs"


def share(run: Run) -> float | None:
    """Of the gap from the random policy to the optimum."""
    if "value" not in run or run["optimum"] is None or run["optimum"] <= run["at_random"]:
        return None
    return float((run["value"] - run["at_random"]) / (run["optimum"] - run["at_random"]))


def parts(section: Result) -> list[str]:
    order = (f"{domain}_{number + 1}" for domain in DOMAINS for number in range(INSTANCES))
    runs = {name: section["instances"][name] for name in order if name in section["instances"]}
    done = [run for run in runs.values() if run["status"] == "done"]
    unsolved, shares = [run for run in runs.values() if run["optimum"] is None], _shares(runs)
    lines = [
        f"- **{len(done)} of {len(runs)} instances** get a plan within 60 s and 4 GB, and a `why` within 30 s more. "
        f"That includes {sum(run['status'] == 'done' for run in unsolved)} of the {len(unsolved)} that are not solved."
    ]
    if done:
        plan, why, memory, decision = (max(run[key] for run in done) for key in ("plan", "why", "memory", "decision"))
        lines.append(
            f"- None of those takes over {duration(plan)} for its plan, {duration(why)} for `why`, {size(memory)} of "
            f"memory, or {duration(decision)} for each decision of a batch."
        )
    if shares:
        worst = min(shares, key=shares.__getitem__)
        lines.append(
            f"- On the {len(shares)} whose optimum is known, the plan closes **{fmean(shares.values()):.1%}** of the "
            f"gap from the random policy to the optimum on average. The least is {shares[worst]:.1%}, on "
            f"{_name(worst)}."
        )
    settings = {str(run["setting"]): run["setting"] for run in runs.values()}
    return [
        "\n".join(lines),
        *_beside_prost(runs),
        *_confirmations(runs),
        _METHOD,
        table(_COLUMNS, (_row(name, run) for name, run in runs.items())),
        *map(provenance, settings.values()),
    ]


def _shares(runs: dict[str, Run]) -> dict[str, float]:
    return {name: found for name, run in runs.items() if (found := share(run)) is not None}


def _name(name: str) -> str:
    return name.replace("_", " ")


def _amount(value: float | None) -> str:
    return "" if value is None else f"{value:,.{max(3 - math.floor(math.log10(max(abs(value), 1))), 0)}f}"


def _row(name: str, run: Run) -> Row:
    figures = run.get("value"), *run.get("interval", [None] * 2), run["optimum"]
    outcome = verdict(run) if run["status"] == "done" else f"{run['status']}, in {run['stage']}"
    return [
        *(_name(name), *map(_amount, figures), "" if (closed := share(run)) is None else f"{closed:.1%}"),
        *(_amount(run.get("at_random")), _amount(run.get("doing_nothing")), f"{run.get('features', 0):,}"),
        *(*(duration(run.get(key)) for key in ("plan", "why", "decision")), size(run.get("memory")), outcome),
    ]


def _beside_prost(runs: dict[str, Run]) -> list[str]:
    rows = [
        [
            _name(name),
            _amount(run["at_random"]),
            f"{mean:,} ± {error:,}",
            _amount(run["value"]),
            " to ".join(map(_amount, run["interval"])),
        ]
        for name, (mean, error) in PROST.items()
        if "value" in (run := runs.get(name, {}))
    ]
    return [table(["instance", "at random", "PROST", "the plan", "its interval"], rows), _OF_PROST] if rows else []


def _confirmations(runs: dict[str, Run]) -> list[str]:
    rows = [
        [
            _name(name),
            _amount(run["value"]),
            f"{_amount(own['mean'])} ± {own['error']:.2g}",
            f"{own['episodes']:,}",
            verdict(run),
        ]
        for name, run in runs.items()
        if (own := run.get("simulation"))
    ]
    return (
        [table(["instance", "said to earn", "in pyRDDLGym, with its standard error", "episodes", "verdict"], rows)]
        if rows
        else []
    )
