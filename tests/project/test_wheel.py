"""A quick check of an installed package, which needs none of its extras. cibuildwheel runs it on each wheel."""

import json
import subprocess
import sys
from importlib.resources import files

import pytest
from conftest import ENGINES, FORD

import factored_mse as fm


@pytest.mark.parametrize("engine", ENGINES)
def test_the_ford_is_solved_explained_and_saved(engine, tmp_path):
    fm.solve(fm.load(FORD), engine=engine).save(tmp_path / "ford.npz")
    solution = fm.load_solution(tmp_path / "ford.npz")
    assert solution.q_values() == pytest.approx({"walk": 80.109890, "wade": 69.891508, "wait": 72.098901})
    assert len(solution.explain().to_dict()["terms"]) == 3


def test_the_command_line_says_why():
    result = subprocess.run([sys.executable, "-m", "factored_mse", "why", FORD, "--json"], capture_output=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["because"] == {"place": "bank"}


def test_data_files_are_installed():
    assert all((files(fm) / name).is_file() for name in ("py.typed", "_kernel.pyi", "_presenting/templates/page.html"))


def test_numbers_are_read_alike_by_every_standard_library(loads):
    model = "(variables (x a)) action a x (SAMEx) endaction reward ({}) discount 0.5 horizon 0".format
    for number in ("+1.5", ".5", "5.", "-2E+3", "1e-310", "1e-400"):
        assert fm.solve(loads(model(number))).value({"x": "a"}) == float(number)
    for slip in ("1e", "1e-", "e-5", "-e-5", "1.2.3e-400", "1e400", "1e-4-0"):
        with pytest.raises(fm.InputError, match=r"model\.spudd:1:"):
            loads(model(slip))
