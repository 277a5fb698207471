"""Python in a process of its own, and the mark of tests that need POSIX."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, modes and file names")


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, cwd=ROOT, check=False)
