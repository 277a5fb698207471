"""What is measured: the public files, by section, and the generated models."""

import json
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .families import Family

ROOT = Path(__file__).resolve().parents[1]
FORD = ROOT / "domains" / "ford.spudd"
FORD_STATE = {"place": "bank", "boots": "dry"}
LARGEST_FILE = "perseus/ver26_15_unstructured.txt.gz"
DOMAINS = {
    **dict.fromkeys(("CooperativeRecon", "CrossingTraffic", "Elevators", "GameOfLife"), 2011),
    **dict.fromkeys(("Navigation", "SkillTeaching", "SysAdmin", "Traffic"), 2011),
    **dict.fromkeys(("AcademicAdvising", "Tamarisk", "TriangleTireworld", "Wildfire"), 2014),
}
"""The competitions' MDPs, each with the year in which it first appeared."""
INSTANCES = 10

_DENSE = {("GameOfLife", 4): 364.5371959365, ("Tamarisk", 1): -131.2986027867, ("SysAdmin", 3): 562.8757619784}
"""Instances in which few states merge, with their values at the start."""
_MAIN_FILES: dict[str, dict[str, Any]] = {
    "hoey/factory1.dat": {"all_states": True, "tried_first": ("flat sparse",)},
    "perseus/cppo37c_unstructured.txt.gz": {"all_states": True},
    LARGEST_FILE: {},
    "ippc/crossing_traffic_inst_mdp__5.spudd": {},
    "ippc/recon_inst_mdp__1.spudd": {"tried_first": ("storm hybrid",)},
    "ippc/elevators_inst_mdp__5.spudd.gz": {},
    "ippc/academic_advising_inst_mdp__2.spudd": {},
    "ippc/game_of_life_inst_mdp__1.spudd.gz": {"all_states": True},
    "ippc/sysadmin_inst_mdp__1.spudd": {"all_states": True},
}
"""Each with the settings of its `Case`."""
_FEW_STATES = ("ippc/navigation_inst_mdp__5.spudd", "ippc/navigation_inst_mdp__10.spudd")
_ALL_STATES_ON_FRONTIER = "boolean/factory6.dat"
"""Much harder over all states than from one, so that is not in the usual run."""


@dataclass
class Case:
    name: str
    section: str
    path: Path
    state: dict[str, str] | None
    """Where the answer is checked, and the solve starts. None stands for the file's own start."""
    all_states: bool = False
    discounted: bool = False
    """Whether it has neither a horizon nor a goal."""
    tried_first: tuple[str, ...] = ()
    """Peers' methods that are likely to be their fastest here, so that the others can be stopped early."""
    q: dict[str, float] | None = None
    value: float | None = None
    family: str | None = None
    size: int | None = None
    instance: Path | None = None
    jani: Path | None = None
    """A goal problem's twin, for Storm. With one, the known `value` is the probability of reaching the goal."""

    @property
    def job(self) -> dict[str, Any]:
        paths = {"path": self.path, "instance": self.instance, "jani": self.jani}
        job = {key: path and str(path) for key, path in paths.items()}
        return job | {"state": self.state, "all_states": self.all_states}


def public_cases(folder: Path) -> list[Case]:
    """The main files, then the other large files, then the frontier."""
    entries = {entry["file"]: entry for entry in json.loads((folder / "expected.json").read_text())}
    sections = dict.fromkeys(_MAIN_FILES, "main")
    for tier in ("large", "frontier"):
        sections |= {file: tier for file, entry in entries.items() if entry["tier"] == tier and file not in sections}
    cases = []
    for file, section in sections.items():
        known = (entries[file].get("cases") or [{}])[0]
        name = Path(file).name.split(".")[0].removesuffix("_unstructured")
        case = Case(name, section, folder / file, known.get("state"), q=known.get("q"), **_MAIN_FILES.get(file, {}))
        case.value = max(case.q.values()) if case.q else None
        case.discounted = "discount" in entries[file] and entries[file]["horizon"] is None
        case.tried_first += ("flat search",) if file in _FEW_STATES else ()
        cases.append(case)
        if file == _ALL_STATES_ON_FRONTIER:
            cases.append(replace(case, name=f"{name}_all_states", section="frontier", all_states=True))
    return cases


def goal_cases(folder: Path) -> list[Case]:
    """The large and frontier PPDDL problems, each named after its JANI twin."""
    cases = []
    for entry in json.loads((folder / "expected.json").read_text()):
        if entry["tier"] in ("large", "frontier"):
            domain, problem, jani = (folder / file for file in (*entry["files"], entry["jani"]))
            name, value = jani.name.removesuffix(".jani.gz"), entry.get("goal_probability")
            cases.append(Case(name, "goals", domain, None, value=value, instance=problem, jani=jani))
    return cases


def generated_cases(family: Family, folder: Path, *, tenfold: bool) -> list[Case]:
    cases = []
    for size in (*family.sizes, 10 * family.sizes[-1]) if tenfold else family.sizes:
        text, state, value = family.generate(size)
        path = folder / f"{family.name}_{size}.spudd"
        path.write_text(text)
        case = Case(path.stem, "families", path, state, family.all_states, value=value, family=family.name, size=size)
        cases.append(replace(case, discounted=family.discounted, tried_first=family.tried_first))
    return cases


def have_competitions() -> bool:
    return all(map(find_spec, ("pyRDDLGym", "rddlrepository")))


def competition_case(domain: str, number: int, section: str) -> Case:
    package = find_spec("rddlrepository")  # not imported: a child's peak memory starts from its parent's
    assert package and package.origin
    folder = Path(package.origin).parent / "archive" / "competitions" / f"IPPC{DOMAINS[domain]}" / domain / "MDP"
    return Case(f"{domain}_{number}", section, folder / "domain.rddl", None, instance=folder / f"instance{number}.rddl")


def dense_case(domain: str, number: int) -> Case:
    return replace(
        competition_case(domain, number, "dense"), value=_DENSE[domain, number], tried_first=("flat tensor",)
    )


def dense_cases() -> list[Case]:
    return [dense_case(*instance) for instance in _DENSE]
