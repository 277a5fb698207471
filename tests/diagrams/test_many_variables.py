"""More states than a float can count, and deeper diagrams than a small stack or Python's usual limit can hold."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._diagrams import Manager
from factored_mse._limits import MAX_NESTING, MAX_VARIABLES, watching
from factored_mse._model import sets
from factored_mse._model.facts import best_few
from factored_mse._model.names import Names

MANY = 1_100


def switch(variables, start=0):
    """`go` sets the last variable for good. That earns 1 a step, if all the others are 0."""
    builder = fm.Builder(discount=0.9)
    for i in range(variables):
        builder.variable(f"x{i}", range(2), start=0 if i == variables - 1 else start)
    builder.action("stay")
    builder.action("go", cost=0.1)
    builder.cpt(f"x{variables - 1}", 1, action="go")
    builder.reward("on", 1, when=" & ".join(f"x{i} = {int(i == variables - 1)}" for i in reversed(range(variables))))
    return builder.build()


def test_the_kernel_needs_no_extended_precision():
    sources = list((Path(__file__).parents[2] / "factored_mse" / "_kernel").glob("*.?pp"))
    assert sources and not [source.name for source in sources if "long double" in source.read_text(encoding="utf-8")]


@pytest.mark.parametrize("arity", [2, 3, 50])
def test_a_few_states_among_very_many_are_counted_and_drawn(arity):
    manager = Manager([arity] * MAX_VARIABLES)
    zeros, ones = (manager.cube(dict.fromkeys(range(MAX_VARIABLES), value)) for value in (0, 1))
    weights = zeros * 1e-300 + ones * 3e-300
    assert (zeros + ones).total() == manager.count(zeros + ones) == 2
    assert weights.total() == pytest.approx(4e-300, rel=1e-12, abs=0)
    assert zeros.share_of(zeros + ones) == 0.5
    assert manager.indicator(7, 1).mean() == pytest.approx(1 / arity)
    drawn = weights.draw(np.repeat([[0.24], [0.26]], MAX_VARIABLES, axis=1))
    assert drawn.tolist() == [[0] * MAX_VARIABLES, [1] * MAX_VARIABLES]


@pytest.mark.parametrize("free", [range(33), range(500, 533), range(MANY - 33, MANY), range(0, 990, 30)])
def test_a_count_that_fits_a_float_is_exact(free):
    states = Manager([3] * MANY).cube({x: 0 for x in range(MANY) if x not in free})
    assert states.total() == 3**33


def test_the_best_few_facts_have_their_true_share():
    manager = Manager([2] * MANY)
    scope = manager.cube(dict.fromkeys(range(5, MANY), 0))
    exceptions = scope - manager.cube(dict.fromkeys(range(MANY), 0))
    assert best_few((0, 1, 2, 3, 4), (0,) * MANY, scope, exceptions).share == 0.25


def test_a_solution_over_two_of_very_many_states():
    solution = fm.solve(switch(MANY))
    assert solution.statistics["states"] == 2
    assert solution.occupancy().of(f"x{MANY - 1} = 1") == pytest.approx(9)
    assert {"".join(state.values()) for state in solution.sample_states(20)} == {"0" * MANY, "0" * (MANY - 1) + "1"}


def test_a_scope_too_large_for_a_float_is_counted():
    builder = fm.Builder(discount=0.5)
    for i in range(400):
        builder.variable(f"x{i}", range(7), start=None if i else 0)
    builder.action("stay")
    assert fm.solve(builder.build()).why().to_dict()["scope"] == {"kind": "reachable", "states": 7**399}


def test_explaining_without_cudd(monkeypatch):
    monkeypatch.setattr(sets, "new_bdd_manager", pytest.importorskip("dd.autoref").BDD)
    limit, mdp = sys.getrecursionlimit(), switch(MANY)
    solution = fm.solve(mdp)
    assert solution.explain().action == "go" and f"x{MANY - 1} = 1" in str(solution.explain())
    assert solution.why().to_dict()["because"] == {f"x{MANY - 1}": "0"}
    assert len(mdp.list_states(solution.optimal_states("go", covered_only=True))) == 1
    assert sys.getrecursionlimit() == limit


def nested_brackets(folder):
    path = Path(folder) / "nested.spudd"
    depth = MAX_NESTING - 10
    for opening, closing in [("[* ", "]"), ("(x (a ", ") (b (2)))")]:
        reward = f"{opening * depth}(2){closing * depth}"
        path.write_text(f"(variables (x a b)) action a x (SAMEx) endaction reward {reward} discount 0.5")
        assert fm.solve(fm.load(path)).value({"x": "a"}) == pytest.approx(4)
    path.write_text("(variables (x a b)) reward " + "[* " * 2 * MAX_NESTING)
    with pytest.raises(fm.LimitError, match="nest deeper"):
        fm.load(path)


def deep_operations(_):
    n = MAX_VARIABLES
    manager = Manager([2] * n)
    state, pair = (manager.cube(dict.fromkeys(range(size), 1)) for size in (n, 2 * n))
    assert (pair + pair).sum_over(2 * n - 1).size() == 2 * n + 1
    assert pair.sum_product(pair * 2, 2 * n - 1) == pair.restrict(2 * n - 1, 1) * 2
    assert manager.build_nodes(manager.list_nodes([pair])) == [pair]
    assert manager.branch(2 * n - 1, [manager.zero, pair]) == pair
    assert Manager([2] * n).transfer([pair])[0].map_leaves(np.array([0.0, 1]), np.array([3.0, 4])).mean() == 3
    assert state.partition([state])[0].single_states()[0].states().tolist() == [[1] * n]
    assert manager.collect() >= 3 * n - 1


def deep_model(_):
    solution = fm.solve(switch(MAX_VARIABLES))
    assert solution.value() == pytest.approx(8.9)
    assert solution.explain().action == solution.why().to_dict()["action"] == "go"


def deep_sets(_):
    n, values = 1000, tuple(map(str, range(64)))
    manager, states = Manager([64] * n), sets.StateSets(Names(tuple(f"x{i}" for i in range(n)), (values,) * n, ("a",)))
    members = manager.cube(dict.fromkeys(range(n), 0)) + manager.cube({x: int(x == n - 1) for x in range(n)})
    cubes, _ = states.cover(states.of(manager, members, range(n)), range(n), 5)
    assert cubes == [{**dict.fromkeys(range(n), (0,)), n - 1: (0, 1)}]


def limits(_):
    def explode():
        manager = Manager([2] * MAX_VARIABLES)
        even, odd = (manager.sum(manager.indicator(x, 1) * 2.0**x for x in range(first, 30, 2)) for first in (0, 1))
        return even + odd

    with pytest.raises(fm.MemoryLimitError), watching("30MB"):
        explode()
    with pytest.raises(fm.TimeLimitError), watching(time_limit=0.3):
        explode()


def on_a_small_stack(work, folder):
    threading.stack_size(512 << 10)
    thread = threading.Thread(target=lambda: (work(folder), print("done")))
    thread.start()
    thread.join()


@pytest.mark.slow
@pytest.mark.parametrize("work", [nested_brackets, deep_operations, deep_model, deep_sets, limits])
def test_legal_input_fits_a_small_stack(work, tmp_path):
    """In a process of its own, which an overflow would kill."""
    result = subprocess.run([sys.executable, __file__, work.__name__, tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_interrupts_work_on_a_spare_thread():
    manager = Manager([2] * 50_000)  # more than a main thread's stack could be trusted with
    even, odd = (manager.sum(manager.indicator(x, 1) * 2.0**x for x in range(first, 32, 2)) for first in (0, 1))
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        even + odd
    assert (manager.one + 1).at([]) == 2


if __name__ == "__main__":
    on_a_small_stack(globals()[sys.argv[1]], sys.argv[2])
