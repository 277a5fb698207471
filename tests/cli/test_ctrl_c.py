"""Ctrl-C while the package is imported."""

import pytest
from conftest import FORD
from processes import posix, python

INTERRUPTING = """
import os, signal, sys

class Finder:
    def find_spec(self, name, path, target=None):
        if name == os.environ["INTERRUPT_AT"]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:
                raise ImportError("initialization failed") from error

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
"""


@pytest.mark.slow
@posix
@pytest.mark.parametrize(
    ("script", "module"), [(True, "numpy"), (False, "factored_mse._kernel"), (True, "click"), (False, "psutil")]
)
def test_ctrl_c_during_the_imports(tmp_path, script, module):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTING)
    (tmp_path / "factored-mse").write_text("from factored_mse._cli import main\nmain()")
    command = [tmp_path / "factored-mse"] if script else ["-m", "factored_mse"]
    done = python(*command, "info", FORD, PYTHONPATH=str(tmp_path), INTERRUPT_AT=module)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"error: interrupted\n")


def test_importing_the_package_leaves_ctrl_c_alone():
    code = "from signal import *; signal(2, default_int_handler); import factored_mse; print(getsignal(2).__name__)"
    assert python("-c", code).stdout.strip() == b"default_int_handler"
