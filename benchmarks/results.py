"""A folder of results. Each section keeps its own command and machine, so that separate runs make one report."""

import json
import shlex
import sys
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


def setting(module: str, *, with_storm: bool = False) -> Result:
    command = shlex.join(["python", "-m", module, *sys.argv[1:]])
    return {"command": command, "machine": machine.describe(with_storm=with_storm)}
