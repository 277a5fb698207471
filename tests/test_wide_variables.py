"""Variables with many values, whose nodes are packed where their children come in a few runs."""

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._diagrams import Manager
from factored_mse._limits import MAX_VALUES, watching


def in_runs(rng, shape):
    """A table that changes at up to 20 places along each axis, so on both sides of what can be packed."""
    pieces = [np.sort(rng.integers(rng.integers(1, 22), size=size)) for size in shape]
    return rng.choice([0, 0, 0, 1, 2, -0.5], [21] * len(shape))[np.ix_(*pieces)]


@pytest.mark.parametrize("seed", range(12))
def test_operators_match_dense_arrays(seed):
    rng = np.random.default_rng(seed)
    shape, axes = [127 + seed % 3, 2, 140], range(3)
    manager, other = (Manager(shape, order=rng.permutation(3).tolist()) for _ in range(2))

    def check(diagram, expected):
        expected = np.broadcast_to(expected, shape)
        assert diagram == manager.table(axes, expected), "equal functions are one diagram"
        manager.collect()
        assert (manager.to_table(diagram, axes) == expected).all()

    for x in (0, 2):
        a, b = in_runs(rng, shape), in_runs(rng, shape)
        f, g = manager.table(axes, a), manager.table(axes, b)
        check(f + g, a + b)
        check(f * g, a * b)
        check(f.below(g), a < b)
        check(f.sum_over(x), a.sum(x, keepdims=True))
        check(f.max_over(x), a.max(x, keepdims=True))
        check(f.sum_product(g, x), (a * b).sum(x, keepdims=True))
        check(f.restrict(x, 70), a.take([70], x))
        check(f.map_leaves(f.leaves(), np.abs(f.leaves())), np.abs(a))
        check(manager.transfer(other.transfer([f]))[0], a)
        check(manager.build_nodes(manager.list_nodes([f]))[0], a)
        for value in (0, 1, shape[x] - 1):
            check(manager.indicator(x, value), np.indices(shape)[x] == value)
        assert (f.total(), f.leaves().tolist()) == (a.sum(), np.unique(a).tolist())
        assert manager.count(f.equals(0)) == (a == 0).sum()


def test_the_widest_variable_takes_little_memory():
    with watching("30MB"):
        builder = fm.Builder(discount=0.9)
        builder.variable("x", range(MAX_VALUES))
        builder.action("stay")
        builder.reward("five", 1, when="x = 5")
        solution = fm.solve(builder.build())
    assert [solution.value({"x": x}) for x in (4, 5)] == pytest.approx([0, 10], abs=1e-6)


@pytest.mark.parametrize("stride", [2, 74])
def test_a_long_ring_is_followed_from_its_start(stride):
    size, builder = 600, fm.Builder(discount=0.99)
    builder.variable("x", range(size), start=0)
    builder.action("stay")
    builder.action("go")
    builder.cpt("x", lambda x: {x: 0.5, (x + stride) % size: 0.5}, action="go")
    builder.reward("end", 1, when=f"x = {size - stride}")
    solution = fm.solve(builder.build(), start={"x": 0})
    assert solution.statistics["states"] == size // 2
    assert solution.value() == pytest.approx(100 * (0.495 / 0.505) ** (size // 2 - 1), abs=1e-6)


def test_leaves_far_apart_take_little_memory():
    with watching("20MB"):
        manager = Manager([2] * 30)
        steps = [manager.indicator(x, 1) * 2.0**x for x in range(30)]
    assert [step.leaves()[-1] for step in steps] == [2**x for x in range(30)]
