"""What is measured, and the targets. A target is a ratio of CPU times for solving, with reading excluded."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from .families import Family

ROOT = Path(__file__).resolve().parents[1]
FORD = ROOT / "domains" / "ford.spudd"
LARGEST_FILE = "perseus/ver26_15_unstructured.txt.gz"

FIRST_EXPLANATION = 3.0
"""At most this many times the solve."""
FURTHER_EXPLANATION, FURTHER_SECONDS = 0.01, 0.001
"""Under this share of the solve, or under this many seconds."""
READING = 0.5
"""At most this share of the time that `re` takes to split the file into tokens."""
WHOLE_PROCESS = 1.5
"""At most this many times the time of the imports."""
LARGE_SECONDS, LARGE_BYTES = 120.0, 8e9
"""Every large file is read, solved and explained within these."""


@dataclass(frozen=True)
class Target:
    all_states: bool = False
    speedups: dict[str, float] = field(default_factory=dict)
    memory: float | None = None
    seconds: float | None = None
    """For reading, solving and the first explanation together."""
    tried_first: str | None = None
    """A peer's method that is known to be its faster one here. The order saves time, and changes no result."""


TARGETS = {
    "hoey/factory1.dat": Target(all_states=True, speedups={"flat": 300}, tried_first="sparse"),
    "perseus/cppo37c_unstructured.txt.gz": Target(all_states=True, speedups={"flat": 30}),
    LARGEST_FILE: Target(speedups={"flat": 20}, memory=3e9),
    "ippc/crossing_traffic_inst_mdp__5.spudd": Target(speedups={"flat": 100}),
    "ippc/recon_inst_mdp__1.spudd": Target(speedups={"flat": 50, "storm": 30}, tried_first="hybrid"),
    "ippc/elevators_inst_mdp__5.spudd.gz": Target(speedups={"flat": 10, "storm": 30}),
    "ippc/academic_advising_inst_mdp__2.spudd": Target(speedups={"flat": 4, "storm": 10}),
    "ippc/game_of_life_inst_mdp__1.spudd.gz": Target(all_states=True, speedups={"flat": 3}),
    "ippc/sysadmin_inst_mdp__1.spudd": Target(all_states=True, speedups={"flat": 1.5}),
    "boolean/factory6.dat": Target(seconds=60),
}


@dataclass
class Case:
    name: str
    section: str
    path: Path
    state: dict[str, str] | None
    """Where the answer is checked, and the solve starts. None stands for the file's own start."""
    target: Target
    q: dict[str, float] | None = None
    value: float | None = None
    large: bool = False
    family: str | None = None
    size: int | None = None


def public_cases(folder: Path) -> list[Case]:
    """The files with targets, then the other large files, then the frontier."""
    entries = {entry["file"]: entry for entry in json.loads((folder / "expected.json").read_text())}
    sections = dict.fromkeys(TARGETS, "targets")
    for tier in ("large", "frontier"):
        sections |= {file: tier for file, entry in entries.items() if entry["tier"] == tier and file not in TARGETS}
    cases = []
    for file, section in sections.items():
        known = (entries[file].get("cases") or [{}])[0]
        name = Path(file).name.split(".")[0].removesuffix("_unstructured")
        case = Case(name, section, folder / file, known.get("state"), TARGETS.get(file, Target()), known.get("q"))
        case.value, case.large = max(case.q.values()) if case.q else None, entries[file]["tier"] == "large"
        cases.append(case)
        if case.target.seconds:  # much harder than from one state, so it is not in the usual run
            target = replace(case.target, all_states=True)
            cases.append(replace(case, name=f"{name}_all_states", section="frontier", target=target, large=False))
    return cases


def generated_cases(family: Family, folder: Path, *, tenfold: bool) -> list[Case]:
    cases = []
    for size in (*family.sizes, 10 * family.sizes[-1]) if tenfold else family.sizes:
        text, state, value = family.generate(size)
        path = folder / f"{family.name}_{size}.spudd"
        path.write_text(text)
        target = Target(all_states=True)
        cases.append(Case(path.stem, "families", path, state, target, value=value, family=family.name, size=size))
    return cases
