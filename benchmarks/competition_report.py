"""The competition count as Markdown, with the rules by which an instance is solved, explained and confirmed."""

from . import tables
from .cases import DOMAINS, INSTANCES
from .comparison import spent
from .processes import Run
from .tables import Result, Row

FEWEST_EPISODES = 30
_STANDARD_ERRORS = 4


def solved(run: Run, seconds: float) -> bool:
    return "value" in run and run["solve"] <= seconds


def explained(run: Run, seconds: float) -> bool:
    return "why" in run and spent(run) <= seconds


def verdict(run: Run) -> str:
    """What the simulation says of the value. An outcome rarer than 3 in n may be missing from n episodes."""
    if "simulation" not in run:
        return str(run.get("simulation_failure", ""))
    mean, error, episodes = (run["simulation"][key] for key in ("mean", "error", "episodes"))
    if episodes < FEWEST_EPISODES:
        return "too few episodes"
    allowance = max(_STANDARD_ERRORS * error, 3 / episodes * max(abs(run["value"]), 1))
    return "confirmed" if abs(mean - run["value"]) <= allowance else "differs"


def parts(section: Result) -> list[str]:
    seconds, memory = section["options"]["seconds"], tables.size(section["options"]["max_memory"])
    domains = {domain: section["domains"][domain] for domain in DOMAINS if domain in section["domains"]}
    counts = {
        domain: [*(sum(test(run, seconds) for run in runs) for test in (explained, solved)), len(runs)]
        for domain, runs in domains.items()
    }
    totals = [sum(column) for column in zip(*counts.values(), strict=True)]
    by_domain = [[domain, str(DOMAINS[domain]), *map(str, row)] for domain, row in counts.items()]
    headline = f"""\
**{totals[0]} of the {len(DOMAINS) * INSTANCES} instances are explained**: the solve and the first `why` together
take at most {seconds:g} s and {memory}, from the start state, with default options. {totals[1]} are solved within those
caps."""
    rules = f"""\
Each domain's instances are taken in order until the number unsolved reaches {section["failures"]}. The rest count
as failures.
Reading is not timed. Memory is the process's peak, and its ratio is the peak after the `why` over that after the solve.
For a failure, the time and memory are those at which it was stopped or gave up."""
    columns = ["instance", "variables", "actions", "outcome", "engine", "start value", "solve + why", "solve", "why"]
    columns += ["why / solve", "memory", "memory ratio", "simulated"]
    rows = [_row(domain, run, seconds) for domain, runs in domains.items() for run in runs]
    simulation = f"""\
A simulation is the agent's mean return in pyRDDLGym over n episodes, seeded from 0, with its standard error. It is not
timed. With n at least {FEWEST_EPISODES}, it *confirms* a value within {_STANDARD_ERRORS} standard errors, or within 3/n
of its size, which allows for rare outcomes."""
    return [
        headline,
        tables.table(["domain", "year", "explained", "solved", "tried"], [*by_domain, ["all", "", *map(str, totals)]]),
        *map(tables.provenance, section["settings"]),
        rules,
        tables.table(columns, rows),
        *([simulation] if any(row[-1] for row in rows) else []),
    ]


def _row(domain: str, run: Run, seconds: float) -> Row:
    simulated = verdict(run)
    if simulation := run.get("simulation"):
        simulated = "{mean:.2f} ± {error:.2f}, n = {episodes}: ".format(**simulation) + simulated
    return [
        *(f"{domain} {run['instance']}", tables.count(run.get("variables")), tables.count(run.get("actions"))),
        *(_outcome(run, seconds), run.get("engine", ""), f"{run['value']:.6f}" if "value" in run else ""),
        *map(tables.duration, (spent(run) or None, run.get("solve"), run.get("why"))),
        tables.ratio(run.get("why"), run.get("solve")),
        tables.size(run.get("memory_after_why", run.get("memory"))),
        tables.ratio(run.get("memory_after_why"), run.get("memory_after_solve")),
        simulated,
    ]


def _outcome(run: Run, seconds: float) -> str:
    if explained(run, seconds):
        return "explained"
    if "why" in run or run.get("solve", 0) > seconds:
        trouble = "out of time"
    else:
        trouble = run["status"] + (f": {tables.cause(run)}" if "detail" in run else "")
    if solved(run, seconds):
        return f"solved, then {trouble}"
    return (
        f"after reading for {tables.duration(run['stopped_after'])}, {trouble}" if run["stage"] == "read" else trouble
    )
