"""The flat solver against dense matrices that are filled in one entry at a time, and against known values."""

import dataclasses
import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._diagrams import Manager
from factored_mse._errors import InputError, MemoryLimitError, ModelError
from factored_mse._flat import SparseModel, solve_flat
from factored_mse._flat.numbering import Numbering
from factored_mse._formats.spudd_reader import parse_spudd
from factored_mse._limits import watching
from factored_mse._model.model import Model, Term
from factored_mse._model.names import Names

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared" / "spudd"
ENTRIES = json.loads((SHARED / "expected.json").read_text()) if SHARED.exists() else []
SMALL = [entry for entry in ENTRIES if entry["tier"] == "core" and entry["states"] < 10_000]
WIDE = [entry for entry in ENTRIES if entry["tier"] == "large" and "navigation" in entry["file"]]
METHODS = ["tensor", "sparse"]


def random_model(seed):
    """Many-valued variables, same-step parents, shared and unchanging CPTs, costs, and forbidden actions."""
    rng = np.random.default_rng(seed)
    n, actions = int(rng.integers(1, 5)), 3
    arities = rng.integers(1 if seed % 5 == 0 else 2, 4, n).tolist()
    manager, rank = Manager(arities, order=rng.permutation(n).tolist()), rng.permutation(n)

    def some_variables():
        return [x for x in range(n) if rng.random() < 0.5]

    def cpt(x):
        if rng.random() < 0.25:
            return manager.same(x)
        axes = [*some_variables(), *(n + y for y in some_variables() if rank[y] < rank[x]), n + x]
        weights = rng.integers(0, 4, [manager.arities[v] for v in axes]) // 2 + 0.0
        weights += weights.sum(axis=-1, keepdims=True) == 0
        return manager.table(axes, weights / weights.sum(axis=-1, keepdims=True))

    def function(low, high):
        axes = some_variables()
        return manager.table(axes, rng.integers(low, high, [arities[x] for x in axes]))

    usual, barred = [cpt(x) for x in range(n)], function(0, 2)
    values = tuple(tuple(f"v{v}" for v in range(arity)) for arity in arities)
    return Model(
        names=Names(tuple(f"x{x}" for x in range(n)), values, ("a", "b", "c")),
        manager=manager,
        cpts=tuple(tuple(cpt(x) if rng.random() < 0.5 else usual[x] for x in range(n)) for _ in range(actions)),
        reward=(Term(function(-3, 4)), Term(function(-3, 4))),
        costs=tuple((Term(function(-1, 3)),) if rng.random() < 0.5 else () for _ in range(actions)),
        allowed=(1 - barred, barred, function(0, 2)) if seed % 3 == 0 else (manager.one,) * actions,
        start=None,
        discount=[0.8, 1.0, 0.0, 0.9][seed % 4],
        horizon=4 if seed % 2 else None,
    )


class Dense:
    def __init__(self, model):
        self.model = model
        self.states = states = list(itertools.product(*map(range, model.names.arities)))
        self.p = np.array(
            [[[math.prod(cpt.at(s + t) for cpt in cpts) for t in states] for s in states] for cpts in model.cpts]
        )
        self.reward = np.array([sum(term.diagram.at(s) for term in model.reward) for s in states])
        self.net = self.reward - [[sum(term.diagram.at(s) for term in cost) for s in states] for cost in model.costs]
        self.allowed = np.array([[allowed.at(s) == 1 for s in states] for allowed in model.allowed])

    def q(self, steps):
        values = self.reward
        for _ in range(steps or 200):
            q = np.where(self.allowed, self.net + self.model.discount * self.p @ values, -np.inf)
            values = q.max(axis=0)
        return q


@pytest.mark.parametrize("seed", range(40))
def test_random_models_agree_with_dense_matrices(seed):
    model = random_model(seed)
    dense = Dense(model)
    arrays = SparseModel(model)
    assert list(map(tuple, arrays.assignments.tolist())) == dense.states
    np.testing.assert_allclose([matrix.toarray() for matrix in arrays.transitions], dense.p)
    np.testing.assert_allclose(arrays.rewards, np.where(dense.allowed, dense.net, -np.inf))

    edges = (dense.p * dense.allowed[:, :, None]).any(axis=0) + np.eye(len(dense.states))
    reachable = np.flatnonzero(np.linalg.matrix_power(edges, len(edges))[-1])
    from_last = solve_flat(model, start=dense.states[-1], method="sparse")
    assert from_last.states == len(reachable)

    everywhere = np.arange(len(dense.states))
    for solution, covered in [*((solve_flat(model, method=m), everywhere) for m in METHODS), (from_last, reachable)]:
        for steps in [None] if model.horizon is None else [4, 1, 3]:
            found = [solution.q(dense.states[s], steps) for s in covered]
            np.testing.assert_allclose(found, dense.q(steps).T[covered], rtol=0, atol=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_occupancy_agrees_with_stepping_forward(seed):
    model = random_model(seed)
    dense, tolerance = Dense(model), [1e-7, 0.77][seed // 12]
    occupancy = solve_flat(model, start=dense.states[0], epsilon=1e-10).occupancy(dense.states[0], tolerance)
    places = [dense.states.index(tuple(row)) for row in occupancy.states.tolist()]
    everywhere = np.arange(len(dense.states))
    later = [dense.q(None)] * 150 if model.horizon is None else [dense.q(left) for left in (3, 2, 1)]
    policies = [np.argmax(q >= q.max(axis=0) - tolerance, axis=0) for q in later]
    for first in range(3):
        here, visits = (everywhere == 0) * float(dense.allowed[first, 0]), np.zeros((len(everywhere), 3))
        for policy in [np.full(len(everywhere), first), *policies]:
            visits[everywhere, policy] += here
            here = model.discount * here @ dense.p[policy, everywhere]
        np.testing.assert_allclose(occupancy.visits[first], visits[places], atol=1e-9)
        np.testing.assert_allclose(occupancy.last[first], here[places], atol=1e-9)


def test_the_ford():
    solution = solve_flat(fm.load(ROOT / "domains" / "ford.spudd")._model, start=(0, 0))
    assert solution.q((0, 0)) == pytest.approx([80.109890, 69.891508, 72.098901], abs=2e-6)
    states, visits, _ = solution.occupancy((0, 0), 1e-7)
    assert visits[:, states[:, 0] == 2].sum(axis=(1, 2)) == pytest.approx([8.010989, 8.379800, 7.209890], abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_no_steps_left_is_the_reward(method):
    solution = solve_flat(fm.load(ROOT / "domains" / "ford.spudd", horizon=0)._model, method=method)
    assert solution.value((3, 1)) == -31
    with pytest.raises(InputError, match="steps_left"):
        solution.q((3, 1))


def test_states_wider_than_a_word():
    """A token moves along 150 cells, and is rewarded in the last."""
    n = 150
    cpts = ["x0 (0)", *(f"x{i} (x{i - 1} (1) (0))" for i in range(1, n))]
    text = f"variables ({' '.join(f'x{i}' for i in range(n))}) action go {' '.join(cpts)} endaction"
    model = parse_spudd(f"{text} reward (x{n - 1} (1) (0)) discount 0.99", "chain")
    true, false = model.names.value(0, "true"), model.names.value(0, "false")
    start = tuple(true if i == 1 else false for i in range(n))
    solution = solve_flat(model, start=start)
    assert solution.states == n
    assert solution.value(start) == pytest.approx(0.99 ** (n - 2), abs=1e-6)
    with pytest.raises(InputError, match="cannot be reached"):
        solution.q((true,) * n)


@pytest.mark.parametrize("words", [1, 3])
def test_numbering_survives_collisions_and_growth(words):
    rng, numbering = np.random.default_rng(words), Numbering(words, 2**100)
    pool = rng.integers(0, 2**62 if words == 1 else 40, (words, 30_000))
    batches = [pool[:, rng.integers(0, 30_000, 4_000)] for _ in range(12)]
    numbers = [numbering.add(batch) for batch in batches]
    np.testing.assert_array_equal(numbering.codes[:, np.concatenate(numbers)], np.hstack(batches))
    assert numbering.count == np.unique(np.hstack(batches), axis=1).shape[1]


@pytest.mark.parametrize("method", METHODS)
def test_refusals(method):
    model = random_model(1)
    with pytest.raises(ModelError, match="no action is allowed"):
        solve_flat(dataclasses.replace(model, allowed=(model.manager.zero,) * 3), method=method)
    with watching(max_memory=64), pytest.raises(MemoryLimitError):
        solve_flat(model, method=method)


@pytest.mark.filterwarnings("ignore::factored_mse._errors.ModelWarning")
@pytest.mark.parametrize("entry", SMALL + WIDE, ids=lambda entry: entry["file"])
def test_public_files(entry):
    model, case = fm.load(SHARED / entry["file"])._model, entry["cases"][0]
    state = tuple(value for _, value in sorted(model.names.assignment(case["state"]).items()))
    expected = pytest.approx([case["q"][action] for action in model.names.actions], rel=1e-6, abs=1e-6)
    for method in METHODS if entry in SMALL else ["sparse"]:
        assert solve_flat(model, start=state, method=method).q(state) == expected
