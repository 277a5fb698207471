"""What is particular to the dense engine, to threads, and to the choice of an engine."""

import functools
import pickle

import numpy as np
import pytest
import reductions
from conftest import ENGINES, FORD, slow_after
from random_problems import LARGE, SMALL, problem

import factored_mse as fm
from factored_mse._engines.dense import DensePlan
from factored_mse._engines.dense.engine import DenseOperator
from factored_mse._engines.dense.transitions import DenseTransitions
from factored_mse._limits import watching
from factored_mse._model.dynamics import Dynamics


@functools.cache
def network(size, horizon=6, discount=1.0, idle=0):
    """Machines in a ring, each likelier to fail beside a broken one. No two states are alike."""
    model = fm.Builder(horizon=horizon, discount=discount)
    names = [f"m{i}" for i in range(size)]
    model.action("wait")
    for name in names:
        model.variable(name, [False, True], start=True)
    for i in range(idle):
        model.variable(f"idle{i}", [False, True], start=False)
    for i, name in enumerate(names):
        chance = {(True, True): 0.95, (True, False): 0.6 + i / 400, (False, True): 0.1, (False, False): 0.05}
        model.cpt(name, lambda *up, c=chance: {True: c[up], False: 1 - c[up]}, given=[name, names[i - 1]])
        model.reward(name, 1 + i / 64, when=f"{name} = true")
    for name in names[:3]:
        model.action(f"mend {name}", cost=0.5)
        model.cpt(name, True, action=f"mend {name}")
    return model.build()


def survey_of_sites(sites=3):
    """A one-hot position. At each site a count of tries matters only until something is found there."""
    model = fm.Builder(horizon=9)
    model.action("move")
    model.action("dig", cost=0.1)
    model.action("dig again", cost=0.1)
    for i in range(sites):
        model.variable(f"at{i}", [False, True], start=i == 0)
        model.variable(f"found{i}", [False, True], start=False)
        model.variable(f"tries{i}", range(3), start=0)
    for i in range(sites):
        here = {"action": ["dig", "dig again"], "when": f"at{i} = true"}
        model.cpt(f"at{i}", lambda before: before, given=f"at{(i - 1) % sites}", action="move")
        model.cpt(f"tries{i}", lambda tries: min(tries + 1, 2), given=f"tries{i}", **here)
        luck = lambda found, tries: found or {True: 0.5 - tries / 5, False: 0.5 + tries / 5}  # noqa: E731
        model.cpt(f"found{i}", luck, given=[f"found{i}", f"tries{i}"], **here)
        model.reward(f"find{i}", i + 1, when=f"found{i} = true")
    return model.build()


def test_groups_and_merges_change_no_answer(tmp_path):
    mdp = survey_of_sites()
    dense, flat = (fm.solve(mdp, start=mdp.start, engine=engine) for engine in ("dense", "flat"))
    assert (dense.statistics["states"], dense.statistics["blocks"]) == (3 * 5**3, 3 * 4**3)
    dense.save(tmp_path / "saved")
    policy = {"tries0 = 2": "move", "otherwise": "dig again"}  # it tells merged states apart
    for solution in dense, fm.load_solution(tmp_path / "saved"):
        for made in (
            lambda s: s.value_diagram(),
            lambda s: s.q_diagram("dig again", steps_left=4),
            lambda s: s.policy_diagram(),
            lambda s: s.occupancy(first_action="dig again"),
            lambda s: s.evaluate(policy).value_diagram(),
            lambda s: s.evaluate(policy).occupancy(),
        ):
            np.testing.assert_allclose(made(solution).to_numpy(), made(flat).to_numpy(), atol=1e-12)
        assert str(solution.why()) == str(flat.why())
        assert str(solution.explain()) == str(flat.explain())
        assert str(solution.evaluate(policy).explain()) == str(flat.evaluate(policy).explain())


@pytest.mark.parametrize("objective", [(6, 1.0), (None, 0.5)])
def test_a_question_splits_only_the_merges_that_it_needs(objective):
    mdp = network(4, *objective, idle=40)
    dense, compiled = (fm.solve(mdp, all_states=True, engine=engine) for engine in ("dense", "compiled"))
    policy = {"idle3 = true": "wait", "otherwise": "mend m1"}
    for state in mdp.start, mdp.start | {"idle3": "true", "m2": "false"}:
        for asked in (
            lambda s, at: s.occupancy(at, first_action="mend m0")(at),
            lambda s, at: s.evaluate(policy).value(at),
            lambda s, at: s.evaluate(policy).occupancy(at)(at),
        ):
            assert asked(dense, state) == pytest.approx(asked(compiled, state), rel=1e-7)


@pytest.mark.parametrize("name", slow_after(8, [*SMALL, *list(LARGE)[::3]]))
def test_values_are_right_with_the_reductions_off(name, monkeypatch):
    reductions.off(monkeypatch)
    p = problem(name)
    solution, expected = p.solve("dense"), p.solve("flat")
    assert solution.statistics["blocks"] == solution.statistics["states"]
    np.testing.assert_allclose(solution.value_diagram().to_numpy(), expected.value_diagram().to_numpy(), atol=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize("objective", [(6, 1.0), (None, 0.5)])
def test_no_result_depends_on_the_threads(objective):
    one, three = (fm.solve(network(15, *objective), engine="dense", threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.value_diagram().to_numpy(), three.value_diagram().to_numpy())
    np.testing.assert_array_equal(one.occupancy().to_numpy(), three.occupancy().to_numpy())
    assert one.why().to_dict() == three.why().to_dict()


@pytest.mark.parametrize(("engine", "size", "actions"), [("dense", 17, 2), ("compiled", 10, 256)])
def test_threads_share_the_noise_and_the_compiled_maxima(engine, size, actions):
    """Each lamp flickers after a sure switch. At much smaller sizes that work is not divided."""
    model = fm.Builder(horizon=2)
    for i in range(size):
        model.variable(f"lamp{i}", [False, True], start=True)
        model.reward(f"light{i}", 2**i, when=f"lamp{i} = true")
    for a in range(actions):
        model.action(f"a{a}")
        model.cost(a - actions / 2, action=f"a{a}", when=f"lamp{a % size} = true")
    for i in range(size):
        model.cpt(f"lamp{i}", lambda on: {on: 0.9, not on: 0.1}, given=f"lamp{(i + 1) % size}")
    one, three = (fm.solve(model.build(), engine=engine, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.value_diagram().to_numpy(), three.value_diagram().to_numpy())
    np.testing.assert_array_equal(one.policy_diagram().to_numpy(), three.policy_diagram().to_numpy())


def test_no_result_depends_on_the_instruction_set():
    dynamics = Dynamics(network(11)._model)
    plan, values = DensePlan(dynamics, dynamics.manager.one), np.random.default_rng(0).random(2**11)
    native, portable = DenseOperator(plan), DenseOperator(plan, portable=True)
    for result in (lambda o: o.maximum(values), lambda o: o.greedy(values, 0.1)[1], lambda o: o.q_of(2, values)):
        np.testing.assert_array_equal(result(native), result(portable))


def test_the_time_limit_reaches_the_threads():
    with watching(threads=2) as watch:
        dynamics = Dynamics(network(20)._model)
        operator = DenseOperator(DensePlan(dynamics, dynamics.manager.one))
        watch.deadline = 0
        with pytest.raises(fm.TimeLimitError):
            [operator.maximum(np.zeros(2**20)) for _ in range(100)]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_steps_that_do_not_fit_are_computed_again(engine):
    mdp = network(7, 3001)
    whole, thinned = (fm.solve(mdp, engine=engine, max_memory=limit) for limit in (None, "10MB"))
    assert thinned._values.home.table.vectors.stride > whole._values.home.table.vectors.stride == 1
    for solution in thinned, pickle.loads(pickle.dumps(thinned)):
        for steps in 3001, 3000, 2999, 1500, 6, 3, 2, 1:
            assert solution.q_values(steps_left=steps) == pytest.approx(whole.q_values(steps_left=steps), rel=1e-12)


def test_an_agent_looks_its_actions_up(monkeypatch):
    solution = fm.solve(network(7), engine="dense")
    asked = [(state, steps) for state in solution.sample_states(20) for steps in (6, 2)]
    wanted = [solution.why(state, steps_left=steps).action for state, steps in asked]
    monkeypatch.delattr(DenseTransitions, "expectations")
    assert [solution.action(state, steps_left=steps) for state, steps in asked] == wanted
    assert len(set(wanted)) > 2


@pytest.mark.slow
def test_auto_takes_the_dense_engine_only_where_little_merges():
    assert fm.solve(network(13)).engine == "dense"
    assert fm.solve(network(13)).value() == pytest.approx(fm.solve(network(13), engine="flat").value())
    assert fm.solve(fm.load(FORD)).engine == "compiled"
    assert fm.solve(fm.from_arrays([np.eye(2)], [0, 1], discount=0.5)).engine == "flat"


def test_auto_fits_where_the_compiled_engine_does_not():
    with pytest.raises(fm.MemoryLimitError):
        fm.solve(network(16), engine="compiled", max_memory="40MB")
    assert fm.solve(network(16), max_memory="40MB").engine == "dense"


@pytest.mark.slow
def test_a_model_that_no_engine_can_hold_is_refused_with_the_sizes():
    with pytest.raises(fm.MemoryLimitError, match=r"no engine fits.* MB.*dense engine would need at least [\d,]+ MB"):
        fm.solve(network(40), max_memory="2GB")


def test_the_size_that_would_be_needed_counts_the_states_and_can_be_read():
    with pytest.raises(fm.MemoryLimitError, match="at least 85,899 MB"):
        fm.solve(network(30), engine="dense", max_memory="8GB")
    with pytest.raises(fm.LimitError, match=r"a tensor of about 10\^33 values"):
        fm.solve(network(110), engine="dense")


def test_threads_are_an_option(run):
    assert (
        run("solve", FORD, "--threads", 2, "--engine", "dense").stdout
        == run("solve", FORD, "--threads", 1, "--engine", "dense").stdout
    )
    assert run("solve", FORD, "--threads", 0).exit_code == 2
    with pytest.raises(fm.InputError, match="threads must be a whole number"):
        fm.solve(fm.load(FORD), threads=1.5)
