"""The flat engine, and the benchmark's baseline. The conformance suite checks the engine's answers."""

import json

import numpy as np
import pytest
from conftest import FORD, SHARED
from factored_mse.domains import sysadmin
from random_models import RandomModel

import factored_mse as fm
from benchmarks.flat import FlatEngine
from benchmarks.flat.numbering import Numbering
from benchmarks.flat.sparse import SparseTransitions
from benchmarks.flat.tensor import TensorTransitions
from factored_mse._model.dynamics import Dynamics
from factored_mse._solving.protocols import DecisionRule

ENTRIES = json.loads((SHARED / "expected.json").read_text()) if SHARED.exists() else []
SMALL = [entry for entry in ENTRIES if entry["tier"] == "core" and entry["states"] < 10_000]
WIDE = [entry for entry in ENTRIES if entry["tier"] == "large" and "navigation" in entry["file"]]


@pytest.mark.parametrize("method", ["sparse", "tensor"])
@pytest.mark.parametrize("seed", range(30))
def test_either_form_of_the_transitions_is_the_dense_matrix(loads, seed, method):
    model, rng = RandomModel(seed), np.random.default_rng(seed)
    dynamics = Dynamics(loads(model.text)._model)
    states = dynamics.reachable(dynamics.only(model.states[-1].tolist())) if seed % 2 else dynamics.manager.one
    transitions = FlatEngine(dynamics, states, method).operator.transitions
    numbers = np.array([transitions.blocks.block_of(state) for state in model.states])
    listed = np.argsort(numbers)[np.count_nonzero(numbers < 0) :]
    dense, (actions, size) = model.transitions[:, listed][:, :, listed], (len(model.actions), len(listed))
    x, chances = rng.random((size, 2)), rng.dirichlet(np.ones(actions), size)
    matrix = np.einsum("sa,ast->st", chances, dense)
    chain = transitions.following(DecisionRule(np.tile(np.arange(actions), (size, 1)), chances))
    assert chain.affine(x, 0.5, x) == pytest.approx(x + 0.5 * matrix @ x)
    assert chain.spread(x[:, 0]) == pytest.approx(x[:, 0] @ matrix)
    assert transitions.expectations(model.states[listed[0]], x) == pytest.approx(dense[:, 0] @ x)
    assert transitions.after(model.states[listed[0]], chances[0]) == pytest.approx(matrix[0])


def test_it_contracts_where_all_states_can_follow_and_lists_where_few_can(loads):
    names = [f"x{i}" for i in range(12)]
    for chances, form in (("(0.9) (0.3)", TensorTransitions), ("(0) (1)", SparseTransitions)):
        cpts = " ".join(f"{x} ({x} {chances})" for x in names)
        dynamics = Dynamics(loads(f"variables ({' '.join(names)}) action go {cpts} endaction discount 0.9")._model)
        assert isinstance(FlatEngine(dynamics, dynamics.manager.one).operator.transitions, form)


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


@pytest.mark.parametrize("words", [1, 3])
def test_numbering_survives_collisions(words):
    rng = np.random.default_rng(words)
    codes = np.unique(rng.integers(0, 2**62 if words == 1 else 40, (words, 30_000)), axis=1)
    numbering = Numbering(codes[:, :20_000], 2**100)
    assert numbering.find(codes).tolist() == [*range(20_000), *[-1] * (codes.shape[1] - 20_000)]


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
