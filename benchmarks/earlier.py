"""An earlier release to compare with: a Python that has one, or a commit of this repository."""

import json
import subprocess
import sys
from pathlib import Path

from .cases import ROOT

_DESCRIBE_INSTALLATION = """
import factored_mse, json, platform
from importlib.metadata import version
versions = {name: version(name) for name in ("factored-mse", "numpy", "scipy")}
print(json.dumps([factored_mse.__file__, versions | {"Python": platform.python_version()}]))
"""


def prepared(python_or_commit: str) -> tuple[Path, dict[str, str]]:
    """Its Python and versions. A ValueError says why the argument cannot stand for an earlier release."""
    if (python := Path(python_or_commit)).is_file():
        python = python.absolute()  # not resolved: a virtual environment's Python is a link that leads out of it
        return python, _versions(python)
    lookup = ["git", "rev-parse", "--verify", "--short", "--end-of-options", f"{python_or_commit}^{{commit}}"]
    commit = _output(lookup, f"{python_or_commit} is neither a Python nor a commit of this repository").strip()
    python = _installed(commit)
    return python, {"commit": commit} | _versions(python)


def _installed(commit: str) -> Path:
    folder = ROOT / "build" / "earlier" / commit
    python, archive, finished = folder / "bin" / "python", folder / "source.tar.gz", folder / "installed"
    if not finished.exists():
        print(f"Installing {commit} in {folder}.", file=sys.stderr)
        failure = f"{commit} could not be installed"
        _output([sys.executable, "-m", "venv", "--clear", str(folder)], failure)
        _output(["git", "archive", "--prefix=source/", "--output", str(archive), commit], failure)
        _output([str(python), "-I", "-m", "pip", "install", "--disable-pip-version-check", f"{archive}[rddl]"], failure)
        finished.touch()
    return python


def _versions(python: Path) -> dict[str, str]:
    failure = f"{python} is not a Python with factored-mse installed"
    if not (answer := _output([str(python), "-I", "-c", _DESCRIBE_INSTALLATION], failure)):
        raise ValueError(f"{failure}: it gave no answer")
    source, versions = json.loads(answer.splitlines()[-1])
    if Path(source).resolve().parents[1] == ROOT:
        raise ValueError(f"{python} imports factored-mse from this checkout, not from an earlier release")
    return dict(versions)


def _output(command: list[str], failure: str) -> str:
    try:
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    except OSError as error:
        raise ValueError(f"{failure}: {command[0]}: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        raise ValueError(f"{failure}: {error.stderr.strip()[-2000:]}") from error
