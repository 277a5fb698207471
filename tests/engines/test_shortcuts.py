"""The shortcuts of large models change no answer. `pytest tests/conformance --reductions MODE` checks them all."""

import pickle
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import reductions
from conformance_checks import numbers_and_rest, place, solved
from conftest import ENGINES, slow_after
from goal_problems import random_goal_problem
from random_problems import SMALL, TANGLED, problem

import factored_mse as fm
from benchmarks.families import plant
from factored_mse._engines import choice
from factored_mse._engines.compiled import effort
from factored_mse._engines.dense.engine import DenseOperator
from factored_mse._engines.explicit import visited
from factored_mse._model import facts
from factored_mse._model.dynamics import Dynamics
from factored_mse._solving.goal import policy_iteration
from factored_mse._values import futures


def calls(monkeypatch, owner, name):
    """The results of the calls from now on."""
    results, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: results.append(function(*given)) or results[-1])
    return results


def figures(solution, event, **where):
    why = solution.why(**where).to_dict()
    told = [why[key] for key in ("action", "q", "topics", "because", "unless", "scope")]
    return numbers_and_rest([told, solution.forecast(event, within=3, **where).chance])


def assert_alike(actual, expected):
    assert actual == (pytest.approx(expected[0], abs=2e-6), expected[1])


@pytest.mark.parametrize("mode", reductions.MODES)
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", slow_after(1, [*SMALL, *TANGLED][::13]))
def test_answers_are_the_same_with_them_off_and_on(name, engine, mode, monkeypatch):
    p = problem(name)
    where, (variable, values) = place(p, p.questions[0]), next(iter(p.mdp.variables.items()))
    expected = figures(solved(name, "flat"), event := f"{variable} = {values[-1]}", **where)
    reductions.MODES[mode](monkeypatch)
    listings = calls(monkeypatch, futures, "on_visited_states")
    assert_alike(figures(p.solve(engine), event, **where), expected)
    assert {found is not None for found in listings} == {mode == "on-visited"}


@pytest.mark.parametrize("seed", range(3))
def test_a_goal_problem_is_solved_alike_by_a_search_and_a_bound_in_proportion(seed, monkeypatch):
    mdp = random_goal_problem(seed).mdp
    expected = fm.solve(mdp, dead_end_cost=9)
    reductions.on_visited(monkeypatch)
    searches = calls(monkeypatch, Dynamics, "search")
    actual = fm.solve(mdp, dead_end_cost=9, start=next(iter(expected.sample_states(1))))
    for state in expected.sample_states(4):
        assert actual.q_values(state) == pytest.approx(expected.q_values(state), abs=1e-9)
        assert actual.expected_steps(state) == pytest.approx(expected.expected_steps(state), abs=1e-7)
    assert searches


def test_the_bound_in_proportion_covers_the_error(monkeypatch):
    """Each stage takes 1 / 0.3 tries on average."""
    model = fm.Builder()
    model.variable("stage", range(30), start=0)
    model.action("try", cost=0.7)
    model.cpt("stage", lambda stage: {stage: 0.7, stage + 1: 0.3} if stage < 29 else stage, given="stage")
    model.goal("stage = 29")
    monkeypatch.setattr(policy_iteration, "MANY_ROWS", 0)
    bounds = calls(monkeypatch, policy_iteration, "in_proportion")
    solution = fm.solve(model.build())
    assert len(bounds) == 2 and all(0 < e.max() < 1e-8 for e in bounds)
    assert abs(solution.value() + 29 * 0.7 / 0.3) <= bounds[0].max() + 1e-13


def lamps(size, horizon=5, glow=0.9):
    """Each lamp surely takes the sum of its neighbours, and then flickers. Many states thus have the same future."""
    model = fm.Builder(horizon=horizon)
    model.action("wait")
    for i in range(size):
        model.variable(f"lamp{i}", [False, True], start=i % 3 == 0)
        model.reward(f"light{i}", 1 + i / 8, when=f"lamp{i} = true")
    for i in range(size):
        near = [f"lamp{(i + step) % size}" for step in (-1, 0, 1, 5)]
        model.cpt(f"lamp{i}", lambda *on: {sum(on) == 2: glow, sum(on) != 2: 1 - glow}, given=near)
        model.action(f"light {i}", cost=0.5)
        model.cpt(f"lamp{i}", {True: glow, False: 1 - glow}, action=f"light {i}")
    return model.build()


def test_look_ups_after_noise_give_the_frequencies_of_any_policy():
    dense, flat = (fm.solve(lamps(7), engine=engine) for engine in ("dense", "flat"))
    assert_alike(figures(dense, "lamp1 = false"), figures(flat, "lamp1 = false"))
    for policy in {"lamp2 = true": "wait", "otherwise": "light 3"}, lambda state: {"wait": 0.25, "light 1": 0.75}:
        ours, theirs = (solution.evaluate(policy) for solution in (dense, flat))
        np.testing.assert_allclose(ours.occupancy().to_numpy(), theirs.occupancy().to_numpy(), atol=1e-12)
        assert ours.q_values() == pytest.approx(theirs.q_values(), abs=1e-12)


def test_the_policy_is_noted_by_the_solve_and_is_that_of_a_reopened_one(monkeypatch):
    solution = fm.solve(lamps(7), engine="dense")
    reopened = pickle.loads(pickle.dumps(solution))
    expected = [reopened.policy_diagram(steps_left=steps).to_numpy() for steps in range(1, 6)]
    monkeypatch.delattr(DenseOperator, "greedy")
    np.testing.assert_array_equal([solution.policy_diagram(steps_left=t).to_numpy() for t in range(1, 6)], expected)
    assert solution.why().to_dict()["reasons"] and len(np.unique(expected)) > 3


@pytest.mark.slow
def test_a_model_whose_backup_would_never_fit_is_refused_long_before_the_memory_is_used(monkeypatch):
    monkeypatch.setattr(choice, "require_room_for_cells", lambda *_: None)  # it foresees only some kinds of reward
    with fm.limits(max_memory="8GB"), pytest.raises(fm.MemoryLimitError, match=r"on course to take [\d,]+ MB"):
        fm.solve(lamps(36))


@pytest.fixture
def workshop(loads):
    return lambda states: loads(plant(states).text)


def test_compiling_in_halves_changes_no_result_with_the_threads(workshop):
    mdp = workshop(6480)
    one, two = (fm.solve(mdp, engine="compiled", threads=threads).value_diagram().to_numpy() for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one, fm.solve(mdp, engine="flat").value_diagram().to_numpy(), atol=1e-6)


@pytest.mark.slow
def test_a_large_circuit_gives_the_same_values_on_any_number_of_threads(workshop):
    mdp = workshop(108_000)
    one, two = (fm.solve(mdp, engine="compiled", threads=threads).value_diagram().to_numpy() for threads in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize(
    ("growths", "share_in_use", "is_refused"),
    [((1.1, 2), 0.45, True), ((1.1, 2), 0.3, False), ((3, 2), 0.45, False), ((1.1, 1.5), 0.45, False)],
)
def test_only_quickening_growth_in_much_memory_is_taken_for_hopeless(monkeypatch, growths, share_in_use, is_refused):
    monkeypatch.setattr(effort, "current_budget", lambda: SimpleNamespace(limit=8e9, used=share_in_use * 8e9))
    chosen, asked_for = effort.Effort(lambda _: np.inf), effort.Effort(effort.unlimited)
    with pytest.raises(fm.MemoryLimitError, match="on course") if is_refused else nullcontext():
        for growth in growths:
            asked_for.expect_growth(growth)
            chosen.expect_growth(growth)


def test_the_same_reasons_are_told_whether_or_not_the_visited_states_are_listed(loads, monkeypatch):
    mdp = loads(plant(6480).text, horizon=3, discount=1.0)
    texts = {str(fm.solve(mdp, engine=engine).why()) for engine in ENGINES}
    texts.add(str(fm.solve(mdp, max_memory="12MB").why()))
    monkeypatch.setattr(visited, "FEWEST", np.inf)
    assert {str(fm.solve(mdp).why())} == texts


@pytest.mark.slow
def test_no_reason_is_a_wait_far_beyond_what_the_discount_counts(workshop):
    mdp = workshop(108_000)
    text = str(fm.solve(mdp, start=mdp.start).why())
    assert "the chance that raw = 0 and goods = 0 within the next 20 steps is 0.0097%, against 100%" in text


def test_what_puts_a_place_out_of_reach_is_found_among_one_hot_positions():
    """A robot crosses 60 cells. Running risks its loss, after which no cell is true."""
    model = fm.Builder(horizon=80)
    model.action("walk")
    model.action("run")
    for i in range(60):
        model.variable(f"at{i}", [False, True], start=i == 0)
    model.cpt("at0", False)
    for i in range(1, 60):
        given, stays = [f"at{i - 1}", f"at{i}"], i == 59
        model.cpt(f"at{i}", lambda before, here, stays=stays: before or (here and stays), given=given)
    model.cpt("at1", lambda before: {True: 0.8, False: 0.2} if before else False, given="at0", action="run")
    model.reward("home", 1, when="at59 = true")
    assert "That can no longer happen once" in str(fm.solve(model.build()).why())


def test_facts_that_were_chosen_from_a_sample_get_their_exact_share(monkeypatch):
    solution = fm.solve(lamps(9), all_states=True)
    monkeypatch.setattr(facts, "_SAMPLED_NODES", 0)
    why = solution.why().to_dict()
    agreeing = solution.mdp.list_states(" and ".join(f"{x} = {v}" for x, v in why["mostly"]["facts"].items()))
    holds = [why["action"] in solution.advice(state).to_dict()["tied"] for state in agreeing]
    assert len(holds) == 2**6 and why["mostly"]["share"] == pytest.approx(np.mean(holds))


def test_many_actions_that_are_mostly_idle_reach_the_same_states(monkeypatch):
    model = fm.Builder(discount=0.9)
    model.variable("place", range(70), start=0)
    model.variable("tired", [False, True], start=False)
    for here in range(69):
        model.action(name := f"leave-{here}")
        model.cpt("place", {here: 0.5, min(here + 2, 69): 0.5}, action=name, when=f"place = {here} & tired = false")
        model.cpt("tired", {True: 0.5, False: 0.5}, action=name, when=f"place = {here}")
    model.reward("far", lambda place: place)
    quick, plain = (Dynamics(model.build()._model) for _ in range(2))
    vars(plain)["_moving"] = [plain.manager.one] * 69
    assert all(moving != quick.manager.one for moving in quick._moving)
    for found in (lambda d: d.reachable(d.start)), (lambda d: d.successors(d.successors(d.start))):
        np.testing.assert_array_equal(found(quick).states(), found(plain).states())
    assert quick.successors(quick.successors(quick.start)).total() == 6
