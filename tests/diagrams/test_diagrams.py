"""Every operator against dense arrays, in one manager with a tiny cache and forced collections."""

import operator
import os
import signal
import threading

import numpy as np
import pytest
from conftest import slow_after

import factored_mse as fm
from factored_mse._diagrams import Manager, Partition
from factored_mse._limits import MAX_VARIABLES, watching

BINARY = [
    (operator.add, np.add),
    (operator.sub, np.subtract),
    (operator.mul, np.multiply),
    (lambda f, g: f.minimum(g), np.minimum),
    (lambda f, g: f.maximum(g), np.maximum),
    (lambda f, g: f.equals(1) | g.below(1), lambda f, g: (f == 1) | (g < 1)),
    (lambda f, g: f.equals(g), np.equal),
    (lambda f, g: f.below(g), np.less),
    (lambda f, g: f / (g * g + 1), lambda f, g: f / (g * g + 1)),
    (lambda f, g: (2 - f) * np.float64(0.5) + -g, lambda f, g: (2 - f) * 0.5 - g),
]


def random_manager(rng, **options):
    arities = rng.integers(1, 4, rng.integers(1, 4)).tolist()
    return Manager(arities, order=rng.permutation(len(arities)).tolist(), selector_arity=2, **options)


def random_table(rng, shape):
    """Constant along some axes, with 0, 1, negatives and many equal leaves."""
    small = [size if rng.random() < 0.6 else 1 for size in shape]
    return np.broadcast_to(rng.choice([0, 0, 1, 1, -1, 2, 0.5, -0.0, 3e9], small), shape).astype(float)


@pytest.mark.parametrize("seed", slow_after(10, range(60)))
def test_operators_match_dense_arrays(seed):
    rng = np.random.default_rng(seed)
    manager = random_manager(rng, cache_slots=16 if seed % 2 else 1 << 16)
    axes, shape = range(len(manager.arities)), manager.arities
    empty = manager.collect()

    def check(diagram, expected):
        expected = np.broadcast_to(expected, shape).astype(float)
        np.testing.assert_allclose(manager.to_table(diagram, axes), expected, rtol=1e-14)
        assert diagram == manager.table(axes, manager.to_table(diagram, axes)), "equal functions are one diagram"
        if rng.random() < 0.2:
            manager.collect()

    for _ in range(6):
        a, b = random_table(rng, shape), random_table(rng, shape)
        f, g = manager.table(axes, a), manager.table(axes, b)
        for ours, theirs in BINARY:
            check(ours(f, g), theirs(a, b))
            check(ours(f, f), theirs(a, a))
        x = int(rng.integers(len(shape)))
        check(f.sum_over(x), a.sum(x, keepdims=True))
        check(f.min_over(x), a.min(x, keepdims=True))
        check(f.max_over(x), a.max(x, keepdims=True))
        check(f.sum_product(g, x), (a * b).sum(x, keepdims=True))
        check(f.restrict(x, shape[x] - 1), a.take([-1], x))
        first = np.indices(shape)[x] == 0
        check(manager.branch(x, [f] + [g] * (shape[x] - 1)), np.where(first, a, b))
        check(f.map_leaves(f.leaves(), np.abs(f.leaves())), np.abs(a))
        assert f.mean() == pytest.approx(a.mean())
        assert f.leaves().tolist() == np.unique(a).tolist()
        assert f.support() == [x for x in axes if np.ptp(a, x).any()]
        assert manager.build_nodes(manager.list_nodes([f, g])) == [f, g]
        other = Manager(shape[: manager.n], order=manager.order[::-1], selector_arity=2)
        assert (other.to_table(other.transfer([f])[0], axes) == a).all()
    del f, g
    assert manager.collect() == empty, "no node leaked"


@pytest.mark.parametrize("seed", range(30))
def test_partitions_match_dense_arrays(seed):
    rng = np.random.default_rng(seed)
    manager = random_manager(rng)
    axes, shape = range(manager.n), manager.arities[: manager.n]
    inside = rng.random(shape) < 0.7
    inside.flat[0] = True
    tables = [random_table(rng, shape) for _ in range(2)]
    within = manager.table(axes, inside)
    blocks, values = Partition.of(within, [manager.table(axes, table) for table in tables])
    assert blocks.size == len(set(zip(*(table[inside] for table in tables), strict=True)))
    for column, table in zip(values.T, tables, strict=True):
        assert (manager.to_table(blocks.diagram(column), axes) == table * inside).all()
    singles, parents = blocks.single_states()
    assert singles.size == within.total() == inside.sum()
    assert singles.diagram(parents + 1) == blocks.labels
    assert sorted(within.states().tolist()) == np.argwhere(inside).tolist()
    weights = inside * rng.integers(1, 4, shape)
    drawn = manager.table(axes, weights).draw(rng.random((4000, manager.n)))
    shares = np.bincount(np.ravel_multi_index(drawn.T, shape), minlength=weights.size) / 4000
    assert shares == pytest.approx(weights.ravel() / weights.sum(), abs=0.04)


def test_managers_do_not_mix():
    with pytest.raises(ValueError, match="different managers"):
        Manager([2]).one + Manager([2]).one


def test_leaves_are_finite():
    manager = Manager([2])
    for work in (lambda: manager.constant(np.nan), lambda: manager.constant(1e300) * 1e300, lambda: manager.one / 0):
        with pytest.raises(fm.ModelError, match="not a finite number"):
            work()


def test_the_most_variables_allowed_fit_on_the_stack():
    manager = Manager([2] * MAX_VARIABLES)
    cube = manager.cube(dict.fromkeys(range(2 * MAX_VARIABLES), 1))
    assert (cube + cube).sum_over(2 * MAX_VARIABLES - 1).size() == 2 * MAX_VARIABLES + 1


def exploding_sum(manager):
    return manager.sum(manager.indicator(x, 1) * 2.0**x for x in range(manager.n))


def test_a_spent_budget_raises_and_leaves_the_manager_usable():
    with watching("5MB") as watch:
        manager = Manager([2] * 40)
        with pytest.raises(fm.MemoryLimitError, match="5 MB"):
            exploding_sum(manager)
        assert watch.budget.used <= 5e6
        assert (manager.indicator(0, 1) + manager.indicator(1, 1)).leaves().tolist() == [0, 1, 2]


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_interrupts_one_long_operation():
    manager = Manager([2] * 40)
    halves = [manager.sum(manager.indicator(x, 1) * 2.0**x for x in range(first, 32, 2)) for first in (0, 1)]
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()  # runs only if the GIL is released
    with pytest.raises(KeyboardInterrupt):
        halves[0] + halves[1]
    assert (manager.one + 1).at([]) == 2
