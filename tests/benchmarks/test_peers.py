"""The benchmark's own peers agree with exact answers, and the flat baseline stands apart from the package."""

import ast
import itertools
from pathlib import Path

import numpy as np
import pytest
from random_models import RandomModel

import factored_mse as fm
from benchmarks import flat, spudd
from benchmarks.flat import iteration, reader, sparse
from benchmarks.flat.numbering import Numbering

SEEDS = range(16)


def guarded(seed, **timing):
    """Each action but the first has a precondition, and each variable but the first a same-step parent."""
    rng, builder = np.random.default_rng(seed), fm.Builder(**timing)
    for name in "xyz":
        builder.variable(name, range(3), start=0)
    for action, tested in zip("abc", [None, "x", "z"], strict=True):
        builder.action(action, cost=rng.random())
        if tested:
            builder.precondition(action, lambda value: value != 1, given=tested)
        for name, parents in {"x": ["x", "z"], "y": ["y", "x'"], "z": ["y'", "z"]}.items():
            rows = {
                values: dict(zip(rng.permutation(3).tolist(), (0.7, 0.3), strict=False))
                for values in itertools.product(range(3), repeat=2)
            }
            builder.cpt(name, rows, given=parents, action=action)
    builder.reward("gain", {values: rng.normal() for values in itertools.product(range(3), repeat=2)}, given=["x", "y"])
    return builder.build()


def assert_peers_find(q, mdp, state):
    model, start = reader.read(mdp), reader.numbered(mdp, state)
    for method, all_states in itertools.product(flat.METHODS, [False, True]):
        assert flat.solver(model, method)(start, all_states) == pytest.approx(q, abs=1e-6), method
    assert spudd.value(mdp, state) == pytest.approx(max(q), abs=1.1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_models(loads, seed):
    model = RandomModel(seed)
    s = seed % len(model.states)
    assert_peers_find(model.q_tables()[-1][:, s], loads(model.text), model.named(s))


@pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 5}, {"discount": 0.8, "horizon": 1}], ids=str)
def test_preconditions_and_same_step_arcs(timing, monkeypatch):
    monkeypatch.setattr(iteration, "_ENTRIES_FOR_THREADS", 0)
    monkeypatch.setattr(sparse, "_BATCH_ENTRIES", 16)
    mdp, state = guarded(0, **timing), {"x": "1", "y": "0", "z": "2"}
    q = fm.solve(mdp, start=state, epsilon=1e-9).q_values(state)
    assert_peers_find([q["a"], -np.inf, q["c"]], mdp, state)


@pytest.mark.parametrize("method", ["mpi standard on one thread", "mpi gs"])
def test_mdpsolver(method):
    pytest.importorskip("mdpsolver")
    from benchmarks import mdpsolver_peer

    mdp = guarded(1, discount=0.9)
    matrix = sparse.listed(reader.read(mdp), (0, 0, 0), False)
    value = mdpsolver_peer.value(mdpsolver_peer.loaded(matrix, 0.9), matrix.start, method)
    assert value == pytest.approx(fm.solve(mdp).value(), abs=2e-6)


@pytest.mark.parametrize(("words", "possible"), [(1, 2**20), (1, 2**60), (3, 2**150)])
def test_states_keep_their_numbers_as_the_table_grows(words, possible):
    codes = np.random.default_rng(words).integers(0, 2**17 if words == 1 else 50, (words, 90_000))
    numbering = Numbering(words, possible)
    numbers = np.concatenate([numbering.numbers(batch) for batch in np.split(codes, 9, axis=1)])
    assert (numbering.codes[:, numbers] == codes).all()
    assert numbering.size == np.unique(codes, axis=1).shape[1]


@pytest.mark.parametrize("path", sorted(Path(flat.__file__).parent.glob("*.py")), ids=lambda path: path.name)
def test_the_flat_baseline_only_reads_the_package(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    imports = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imports += ["." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)]
    outside = [name for name in imports if name.startswith(("factored_mse", "benchmarks", ".."))]
    assert outside == (["factored_mse"] if path.name == "reader.py" else [])
    if outside:
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        assert {each.attr for each in called if isinstance(each, ast.Attribute)} <= {
            "list_nodes",
            "index",
            "items",
            "values",
        }
