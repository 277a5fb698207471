"""A folder of results. Each model or section keeps its command and machine, so that several runs make one report."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import machine
from .report import markdown
from .tables import Result


class Results:
    def __init__(self, folder: Path) -> None:
        self._folder, self._figures = folder, folder / "benchmark.json"
        saved = json.loads(self._figures.read_text()) if self._figures.exists() else {}
        self.sections: dict[str, Result] = saved.get("sections", {})

    def save(self, name: str, section: Result) -> None:
        """Replaces that section, and leaves the others."""
        self.sections[name] = section
        self._folder.mkdir(parents=True, exist_ok=True)
        partial = self._figures.with_suffix(".partial")
        partial.write_text(json.dumps({"sections": self.sections}, indent=1) + "\n")
        partial.replace(self._figures)
        (self._folder / "benchmark.md").write_text(markdown(self.sections))

    def save_case(self, case: Result, order: Sequence[str]) -> None:
        """Replaces that model in its section, and leaves the others. Those that `order` does not name go last."""
        cases = {each["name"]: each for each in [*self.sections.get(case["section"], {}).get("cases", ()), case]}
        self.save(
            case["section"], {"cases": [cases[name] for name in dict.fromkeys([*order, *cases]) if name in cases]}
        )


def setting(module: str, peers: Iterable[str] = ()) -> Result:
    command = shlex.join(["python", "-m", module, *sys.argv[1:]])
    return {"command": command, "machine": machine.describe(peers)}
