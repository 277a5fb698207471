"""Tries instance 1 of each MDP of the planning competitions in `rddlrepository`, and prints docs/rddl.md's table.

python -m benchmarks.rddl_competitions [--seconds 30] [--max-memory 4GB] [--episodes 500] [YEAR ...]
"""

import argparse
import math
import time
import warnings
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import factored_mse as fm

COMPETITIONS = Path(str(files("rddlrepository"))) / "archive" / "competitions"
COLUMNS = ("year", "domain", "variables", "actions", "outcome", "start value", "simulated", "seconds")


def problems(year: str) -> Iterator[tuple[str, Path]]:
    for folder in sorted((COMPETITIONS / f"IPPC{year}").iterdir()):
        places = (place for place in (folder / "MDP", folder / "p1", folder) if (place / "domain.rddl").exists())
        if place := next(places, None):
            yield folder.name, place


def simulated(solution: fm.Solution, domain: Path, instance: Path, episodes: int) -> str:
    """The agent's mean return in pyRDDLGym, and its standard error."""
    agent = solution.rddl_agent()
    import pyRDDLGym

    with warnings.catch_warnings(action="ignore"):
        environment = pyRDDLGym.make(str(domain), str(instance), enforce_action_constraints=True)
        returns = agent.evaluate(environment, episodes=episodes, seed=0)
    return f"{returns['mean']:.2f} ± {returns['std'] / math.sqrt(episodes):.2f}"


def attempt(folder: Path, options: argparse.Namespace) -> dict[str, str]:
    domain, instance = folder / "domain.rddl", folder / "instance1.rddl"
    limits, row = {"max_memory": options.max_memory, "time_limit": options.seconds}, {}
    try:
        mdp = fm.load(domain, instance=instance, **limits)
        row = {"variables": str(len(mdp.variables)), "actions": str(len(mdp.actions))}
        began = time.process_time()
        solution = fm.solve(mdp, start=mdp.start, **limits)
        row |= {"seconds": f"{time.process_time() - began:.2f}", "start value": f"{solution.value():.6f}"}
    except fm.LimitError as error:
        limit = {fm.TimeLimitError: "time", fm.MemoryLimitError: "memory"}.get(type(error), _cause(error))
        return row | {"outcome": f"too large ({limit})"}
    except fm.InputError as error:
        return row | {"outcome": f"refused ({_cause(error)})"}
    return row | {"outcome": "solved", "simulated": simulated(solution, domain, instance, options.episodes)}


def _cause(error: Exception) -> str:
    return str(error).rpartition(".rddl: ")[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("years", nargs="*", default=["2011", "2014"], metavar="YEAR")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--max-memory", default="4GB")
    parser.add_argument("--episodes", type=int, default=500)
    options = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|")
    print("|", " | ".join("---" for _ in COLUMNS), "|")
    for year in options.years:
        for name, folder in problems(year):
            row = {"year": year, "domain": name} | attempt(folder, options)
            print("|", " | ".join(row.get(column, "") for column in COLUMNS), "|", flush=True)


if __name__ == "__main__":
    main()
