"""`engine="flat"`. The conformance suite checks its answers."""

import json

import pytest
from conftest import FORD, SHARED
from factored_mse.domains import sysadmin

import factored_mse as fm

ENTRIES = json.loads((SHARED / "expected.json").read_text()) if SHARED.exists() else []
SMALL = [entry for entry in ENTRIES if entry["tier"] == "core" and entry["states"] < 10_000]
WIDE = [entry for entry in ENTRIES if entry["tier"] == "large" and "navigation" in entry["file"]]


def test_results_and_saved_files_name_their_engine(run, tmp_path):
    path = tmp_path / "ford.npz"
    assert "of the flat engine" in run("solve", FORD, "--engine", "flat", "--save", path).stdout
    assert (fm.load_solution(path).engine, fm.solve(fm.load(path)).engine) == ("flat", "compiled")
    for command in ("solve", "explain", "survey"):
        assert json.loads(run(command, path, "--json").stdout)["engine"] == "flat"
        assert json.loads(run(command, path, "--engine", "compiled", "--json").stdout)["engine"] == "compiled"
    with pytest.raises(fm.InputError, match="no engine 'flta'; did you mean 'flat'"):
        fm.solve(fm.load(FORD), engine="flta")


def test_states_wider_than_a_word(loads):
    """A token moves along 150 cells, and is rewarded in the last."""
    n = 150
    cpts = ["x0 (0)", *(f"x{i} (x{i - 1} (1) (0))" for i in range(1, n))]
    text = f"variables ({' '.join(f'x{i}' for i in range(n))}) action go {' '.join(cpts)} endaction"
    mdp = loads(f"{text} reward (x{n - 1} (1) (0)) discount 0.99")
    solution = fm.solve(mdp, start={f"x{i}": i == 1 for i in range(n)}, engine="flat")
    assert solution.statistics["states"] == n
    assert solution.value() == pytest.approx(0.99 ** (n - 2), abs=1e-6)
    with pytest.raises(fm.LimitError, match="states to list"):
        fm.solve(mdp, engine="flat")


def test_it_keeps_to_the_memory_limit():
    with pytest.raises(fm.MemoryLimitError):
        fm.solve(sysadmin.build(computers=22), engine="flat", max_memory="30MB")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")
@pytest.mark.parametrize("entry", SMALL + WIDE, ids=lambda entry: entry["file"])
def test_public_files(entry):
    case = entry["cases"][0]
    solution = fm.solve(fm.load(SHARED / entry["file"]), start=case["state"], engine="flat")
    assert solution.q_values() == pytest.approx(case["q"], rel=1e-6, abs=1e-6)
    assert solution.explain().sufficient
