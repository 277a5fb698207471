"""The hardware, the software and the commit that a run measured."""

import json
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from .cases import ROOT

_DESCRIBE_INSTALLATION = """
import factored_mse, json, platform
from importlib.metadata import version
versions = {name: version(name) for name in ("factored-mse", "numpy", "scipy")}
print(json.dumps([factored_mse.__file__, versions | {"Python": platform.python_version()}]))
"""


def describe(*, with_storm: bool) -> dict[str, Any]:
    libraries = ["numpy", "scipy", *(["stormpy"] if with_storm else [])]
    return {
        "commit": _commit(),
        "processor": _processor(),
        "cores": psutil.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"Python": platform.python_version()} | {name: version(name) for name in libraries},
    }


def describe_earlier(python: Path) -> dict[str, str]:
    """The versions that another Python has. A ValueError says why it cannot stand for an earlier release."""
    try:
        probe = subprocess.run([python, "-I", "-c", _DESCRIBE_INSTALLATION], capture_output=True, text=True)
    except OSError as error:
        raise ValueError(f"{python} does not run: {error.strerror}") from error
    if probe.returncode or not probe.stdout:
        reason = probe.stderr.strip().rpartition("\n")[2] or "it gave no answer"
        raise ValueError(f"{python} is not a Python with factored-mse installed: {reason}")
    source, versions = json.loads(probe.stdout.splitlines()[-1])
    if Path(source).resolve().parents[1] == ROOT:
        raise ValueError(f"{python} imports factored-mse from this checkout, not from an earlier release")
    return dict(versions)


def _commit() -> str:
    try:
        command = ["git", "describe", "--always", "--dirty= with uncommitted changes"]
        return subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return match[1] if match else platform.processor()
