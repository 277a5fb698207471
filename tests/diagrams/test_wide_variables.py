"""Variables with many values, whose nodes are packed where their children come in a few runs."""

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._compile import moves
from factored_mse._diagrams import Manager
from factored_mse._limits import MAX_VALUES, watching
from factored_mse._model.listed import ListedMoves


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


@pytest.mark.slow
@pytest.mark.parametrize("idle", [[], [2], [MAX_VALUES, 3]])
def test_a_chain_over_the_widest_variable_stays_sparse(idle):
    last = MAX_VALUES - 1
    with watching("100MB"):
        builder = fm.Builder()
        builder.variable("x", range(MAX_VALUES), start=0)
        for y, size in enumerate(idle):
            builder.variable(f"y{y}", range(size), start=1)
        builder.action("stay", cost=1)
        builder.action("go", cost=1)
        builder.cpt("x", lambda x: {x: 0.2, x + 1: 0.8} if x < last else x, action="go")
        builder.goal(f"x = {last}")
        solution = fm.solve(builder.build())
    assert solution.value() == pytest.approx(-last / 0.8) and solution.why().action == "go"


def test_rows_with_many_outcomes_are_listed():
    steps = {step: step / 55 for step in range(1, 11)}
    with watching("100MB"):
        builder = fm.Builder(horizon=3)
        builder.variable("x", range(MAX_VALUES), start=0)
        builder.variable("idle", ["a", "b"], start="a")
        builder.action("stay")
        builder.action("go")
        builder.cpt("x", lambda x: {(x + step) % MAX_VALUES: p for step, p in steps.items()}, action="go")
        builder.reward("height", lambda x: x)
        solution = fm.solve(builder.build())
    assert solution.value() == pytest.approx(7 + 14 + 21) and solution.why().action == "go"


@pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")
def test_listed_rules_mean_what_their_diagrams_do(monkeypatch):
    builder = fm.Builder(discount=0.9)
    for name, size in {"a": 3, "x": 300, "kept": 2, "b": 2}.items():
        builder.variable(name, range(size))
    builder.action("one")
    builder.action("other")
    builder.cpt("b", {0: 0.333, 1: 0.666}, when="a > 0")
    builder.cpt("x", lambda b_next, x, a: {(x * a + k * k + b_next) % 300: 0.125 for k in range(8)}, when="x != 7")
    builder.cpt("x", 5, action="other", when="kept = 1 & x < 100")
    builder.cpt("a", lambda x_next, b: (x_next + b) % 3, action="other")
    factored = builder.build()
    monkeypatch.setattr(moves, "_MANY_BRANCHES", 0)
    listed = builder.build()
    assert isinstance(listed._model.moves, ListedMoves) and not isinstance(factored._model.moves, ListedMoves)
    for one, other in zip(listed.to_arrays(sparse=True)[0], factored.to_arrays(sparse=True)[0], strict=True):
        assert abs(one - other).max() < 1e-15
    assert listed.dependency_graph("other").edges == factored.dependency_graph("other").edges


@pytest.mark.slow
def test_a_rule_is_refused_for_its_nonzero_probabilities_after_a_few_rows():
    builder, asked = fm.Builder(discount=0.5), []
    builder.variable("x", range(MAX_VALUES))
    anywhere = dict.fromkeys(range(MAX_VALUES), 1 / MAX_VALUES)
    with pytest.raises(
        fm.LimitError, match="the CPT of x: the rule has about 100,000,000 probabilities that are not 0"
    ):
        builder.cpt("x", lambda x: asked.append(x) or anywhere)
    assert len(asked) < 100
    builder.cpt("x", lambda x: anywhere if x < 60 else x)


@pytest.mark.slow
def test_rows_too_many_for_diagrams_and_for_matrices_are_refused():
    builder = fm.Builder(discount=0.5)
    for name, size in {"x": MAX_VALUES, "y": 11, "idle": MAX_VALUES}.items():
        builder.variable(name, range(size))
    builder.action("go")
    builder.cpt("x", lambda x, y: {(x + k * (y + 1)) % MAX_VALUES: 0.125 for k in range(8)})
    with pytest.raises(fm.LimitError, match="too many distinct rows with over 7 outcomes"):
        builder.build()


@pytest.mark.slow
def test_a_variable_with_a_thousand_values():
    n, builder = 1000, fm.Builder(discount=0.999)
    builder.variable("x", range(n), start=0)
    builder.action("stay")
    builder.action("up")
    builder.cpt("x", lambda x: min(x + 1, n - 1), action="up")
    builder.reward("height", lambda x: x)
    explanation = fm.solve(builder.build()).explain()
    expected = np.arange(n) @ 0.999 ** np.arange(n) + (n - 1) * 0.999**n / 0.001
    assert (explanation.value, explanation.optimal) == (pytest.approx(expected, rel=1e-10), True)
