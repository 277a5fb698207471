"""Reading and start-up, each against a yardstick."""

import gzip
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

from .cases import FORD, ROOT
from .processes import Runner, whole_process

_LIST_IMPORTS = """
import runpy, sys
try:
    runpy.run_module("factored_mse", run_name="__main__")
finally:
    names = [name for name, module in sys.modules.copy().items() if getattr(module, "__spec__", None)]
    names = [name for name in names if sys.modules[name].__spec__.name == name and name != "runpy"]
    print("\\n" + ",".join(name for name in names if not name.startswith("factored_mse")))
"""


def reading(runner: Runner, repeats: int, packed: Path, folder: Path) -> dict[str, Any]:
    path = folder / packed.stem
    with gzip.open(packed) as source, path.open("wb") as unpacked:
        shutil.copyfileobj(source, unpacked)
    jobs = [{"solver": task, "path": str(path)} for task in ("load", "tokenise")] * repeats
    return {"bytes": path.stat().st_size, "runs": [runner.measure("reading", job) for job in jobs]}


def start_up(runner: Runner, repeats: int) -> dict[str, Any]:
    """The yardstick imports every module that the command does, except this package's own."""
    arguments = ["explain", str(FORD.relative_to(ROOT))]
    python = partial(whole_process, seconds=runner.seconds)
    modules = python(["-c", _LIST_IMPORTS, *arguments])[1].split()[-1]
    imports = f"for name in {modules.split(',')}: __import__(name)"
    commands = {"explain": ["-m", "factored_mse", *arguments], "imports": ["-c", imports]}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for name in [*commands] * (2 * repeats):
        times[name].append(python(commands[name])[0])
    libraries = {module.split(".")[0] for module in modules.split(",")} - sys.stdlib_module_names
    return times | {"libraries": sorted(name for name in libraries if not name.startswith("_"))}
