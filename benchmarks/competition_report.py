"""The competition count as Markdown, with the rules by which an instance is solved and confirmed."""

from . import tables
from .cases import DOMAINS
from .processes import Run
from .tables import Result, Row

FAILURES = 2
"""A domain is left after this many."""
_STANDARD_ERRORS, _FEWEST_EPISODES = 4, 30


def solved(run: Run, seconds: float) -> bool:
    return "value" in run and run["solve"] <= seconds


def verdict(run: Run) -> str:
    """What the simulation says of the value. An outcome rarer than 3 in n may be missing from n episodes."""
    if "simulation" not in run:
        return str(run.get("simulation_failure", ""))
    mean, error, episodes = (run["simulation"][key] for key in ("mean", "error", "episodes"))
    if episodes < _FEWEST_EPISODES:
        return "too few episodes"
    allowance = max(_STANDARD_ERRORS * error, 3 / episodes * max(abs(run["value"]), 1))
    return "confirmed" if abs(mean - run["value"]) <= allowance else "differs"


def parts(section: Result) -> list[str]:
    seconds, memory = section["options"]["seconds"], tables.size(section["options"]["max_memory"])
    domains = {domain: section["domains"][domain] for domain in DOMAINS if domain in section["domains"]}
    counts = {domain: sum(solved(run, seconds) for run in runs) for domain, runs in domains.items()}
    totals = [[str(DOMAINS[domain]), domain, str(counts[domain]), str(len(domains[domain]))] for domain in domains]
    columns = ["instance", "variables", "actions", "outcome", "engine", "start value", "solve", "CPU", "peak memory"]
    rows = [_row(domain, run, seconds) for domain, runs in domains.items() for run in runs]
    rules = f"""\
**{sum(counts.values())} instances are solved** within {seconds:g} s and {memory} each, from their starts, with default
options. Each domain's instances are taken in order until {FAILURES} fail. A simulation is the agent's mean return in
pyRDDLGym over n seeded episodes, with its standard error, and is not timed. With n at least {_FEWEST_EPISODES}, it
*confirms* a value within {_STANDARD_ERRORS} standard errors, or within 3/n of its size, which allows
for rare outcomes."""
    summary = tables.table(["year", "domain", "solved", "tried"], totals)
    return [rules, summary, tables.table([*columns, "simulated"], rows)]


def _row(domain: str, run: Run, seconds: float) -> Row:
    model = [f"{domain} {run['instance']}", tables.count(run.get("variables")), tables.count(run.get("actions"))]
    if not solved(run, seconds):
        outcome = "out of time" if "value" in run else run["status"]
        where = " while reading" if run["stage"] == "read" else ""
        return [*model, outcome + where + (f": {tables.cause(run)}" if "detail" in run else ""), *[""] * 6]
    simulated = verdict(run)
    if simulation := run.get("simulation"):
        simulated = "{mean:.2f} ± {error:.2f}, n = {episodes}: ".format(**simulation) + simulated
    costs = [tables.duration(run["solve"]), tables.duration(run["solve_cpu"]), tables.size(run["memory_after_solve"])]
    return [*model, "solved", run["engine"], f"{run['value']:.6f}", *costs, simulated]
