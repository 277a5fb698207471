"""Markdown tables, and the way that figures are written in them."""

import shlex
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from .processes import Run

Result = dict[str, Any]
Row = Sequence[str]

LABELS = {
    "ours": "factored-mse",
    "earlier": "earlier release",
    "flat": "flat",
    "spudd": "SPUDD",
    "mdpsolver": "mdpsolver",
    "storm": "Storm",
    "skdecide": "scikit-decide",
}

_PLACEHOLDERS = {
    "--files": "SPUDD",
    "--ppddl": "PPDDL",
    "--pomdp": "POMDP",
    "--earlier": "EARLIER",
    "--output": "OUTPUT",
}


def table(header: Row, rows: Iterable[Row]) -> str:
    """Columns with nothing in them are left out."""
    columns = [column for column in zip(header, ["---"] * len(header), *rows, strict=True) if any(column[2:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def ratio(above: float | None, below: float | None) -> str:
    return f"{number(above / below)}x" if above and below else ""


def count(value: int | None) -> str:
    return "" if value is None else f"{value:,}" if value < 10**12 else f"{value:.2e}"


def duration(seconds: float | None) -> str:
    return "" if seconds is None else f"{number(seconds)} s" if seconds >= 1 else f"{number(1000 * seconds)} ms"


def size(value: float | None) -> str:
    return "" if value is None else f"{number(value / 1e9)} GB" if value >= 1e9 else f"{value / 1e6:.0f} MB"


def without_paths(command: str) -> str:
    """Paths mean nothing on another machine. A commit stays, and so does an output folder below the current one."""

    def shown(option: str, value: str) -> str:
        path = Path(value)
        commit = option == "--earlier" and path.name == value
        below = option == "--output" and not path.is_absolute() and ".." not in path.parts
        return value if commit or below else _PLACEHOLDERS.get(option, value)

    words = [word for each in shlex.split(command) for word in (each.split("=", 1) if each[:2] == "--" else [each])]
    return shlex.join(shown(option, value) for option, value in pairwise(["", *words]))


def versions(numbers: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in numbers.items())


def provenance(setting: Result) -> str:
    """A run's command, commit and machine."""
    machine = setting["machine"]
    return (
        f"`{without_paths(setting['command'])}` at commit {machine['commit']}, on {machine['processor']} "
        f"({machine['cores']} cores, {size(machine['memory'])}), {machine['system']}, "
        f"with {versions(machine['versions'])}."
    )


def label(run: Run) -> str:
    return f"{LABELS.get(run['solver'], run['solver'])} {run['method'] or ''}".strip()


def failure(run: Run | None) -> str:
    """Why a run has no time."""
    if not run:
        return ""
    if run.get("check") == "wrong":
        return "wrong answer"
    if "cap" in run:
        return f"over {duration(run['cap'])}" + ("" if "read" in run else " before solving")
    return f"{run['status']}: {run['detail']}" if run["status"] in ("not exported", "not run") else str(run["status"])


def cause(run: Run) -> str:
    """The last line of a run's message, less the path of the file."""
    return str(run["detail"]).strip().rpartition("\n")[2].rpartition(".rddl: ")[2].replace("|", "\\|")
