"""The hardware, the software and the commit that a run measured."""

import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from .cases import ROOT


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
