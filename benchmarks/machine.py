"""The hardware, the software and the commit that a run measured."""

import platform
import re
import subprocess
from collections.abc import Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from .cases import ROOT


def describe(peers: Iterable[str]) -> dict[str, Any]:
    """`peers` names further libraries whose versions matter."""
    libraries = ["numpy", "scipy", *peers]
    return {
        "commit": _commit(),
        "processor": _processor(),
        "cores": psutil.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"Python": platform.python_version()} | {name: version(name) for name in libraries},
    }


def _commit() -> str:
    """Changes to the docs do not count, since an earlier section's results may be among them."""
    git = partial(subprocess.check_output, cwd=ROOT, text=True, stderr=subprocess.DEVNULL)
    try:
        changes = git(["git", "status", "--porcelain", "--untracked-files=no", "--", ":!docs", ":!README.md"])
        return git(["git", "describe", "--always"]).strip() + (" with uncommitted changes" if changes else "")
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return match[1] if match else platform.processor()
