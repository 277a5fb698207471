"""The kernel's expectations and products, against numpy."""

import numpy as np
import pytest
from conftest import slow_after
from pytest import approx
from random_models import RandomModel

import factored_mse as fm
from factored_mse._diagrams import bit_rows
from factored_mse._fitting import step


@pytest.mark.parametrize("seed", slow_after(6, range(30)))
@pytest.mark.parametrize("most_responses", [0, 32], ids=["listed parents", "responses"])
def test_the_lookahead_is_exact(loads, monkeypatch, seed, most_responses):
    monkeypatch.setattr(step, "_MOST_RESPONSES", most_responses)
    drawn, rng = RandomModel(seed), np.random.default_rng(seed)
    model, states = loads(drawn.text)._model, drawn.states.astype(np.int32)
    tables, weights = rng.integers(0, 2, (7, len(states))), rng.normal(size=7)
    features = model.manager.list_nodes([model.manager.table(range(drawn.n), table) for table in tables])
    lookahead, q = step.ModelStep(model).lookahead(features), drawn.net + 0.9 * drawn.transitions @ (weights @ tables)
    best, every = q.max(axis=0), np.arange(len(states))
    assert lookahead.backup(states, 0.9)[0](weights) == approx(best, abs=1e-5)
    assert q[lookahead.best(states, weights, 0.9), every] == approx(best, abs=1e-5)
    explored = lookahead.explored(states, weights, 0.9, -weights, rng.random(len(states)))
    assert explored.q == approx(q[explored.actions, every], abs=1e-5)
    assert explored.here == approx(-weights @ tables, abs=1e-5)
    actions, own = lookahead.q(states[-1].tolist(), weights, 0.9)
    assert own == approx(q[actions, -1], abs=1e-5) and own.max() == approx(best[-1], abs=1e-5)


def chain(length):
    """Each coin copies the one before it, in the same step, nine times in ten."""
    model = fm.Builder(discount=0.5)
    model.action("toss")
    for i in range(length):
        model.variable(f"c{i}", [False, True], start=False)
    model.cpt("c0", {True: 0.8, False: 0.2})
    for i in range(1, length):
        model.cpt(f"c{i}", lambda before: {before: 0.9, not before: 0.1}, given=f"c{i - 1}'")
    return model.build()._model


@pytest.mark.parametrize(("most_responses", "tolerance"), [(32, 1e-6), (0, 0.15)])
def test_a_long_chain_of_same_step_arcs(monkeypatch, most_responses, tolerance):
    """It has too many outcomes to list, so without responses they are drawn."""
    monkeypatch.setattr(step, "_MOST_RESPONSES", most_responses)
    model = chain(40)
    agree = model.manager.table([30, 33], np.eye(2))
    lookahead = step.ModelStep(model).lookahead(model.manager.list_nodes([agree]))
    assert lookahead.q([0] * 40, np.ones(1), 1)[1] == approx([(1 + 0.8**3) / 2], abs=tolerance)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 64), (70, 1_300)])
def test_products_of_bits(rows, columns):
    rng = np.random.default_rng(rows)
    a, b, x = rng.random((rows, columns)) < 0.3, rng.random((5, columns)) < 0.5, rng.normal(size=(columns, 70))
    bits = bit_rows.packed(a)
    assert (bit_rows.unpacked(bits, columns) == a).all()
    assert (bit_rows.overlaps(bits, bit_rows.packed(b)) == a.astype(int) @ b.T).all()
    assert bit_rows.totals(bits, x[:, 0]) == approx(a @ x[:, 0])
    assert bit_rows.rough_totals(bits, x) == approx(a @ x, abs=1e-3)
    assert bit_rows.combinations(bits, y := rng.normal(size=(rows, 3)), columns) == approx(a.T @ y)
