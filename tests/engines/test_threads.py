"""No answer depends on the number of threads, to the last bit.

The kernel divides only large jobs, so each model is about the least that makes it divide those that its test names.
These are also the tests to run under ThreadSanitizer.
"""

import math

import numpy as np
import pytest
from test_dense import network

import factored_mse as fm
from factored_mse._engines.dense import DensePlan
from factored_mse._engines.dense.engine import DenseOperator
from factored_mse._engines.explicit import visited
from factored_mse._limits import watching
from factored_mse._model.dynamics import Dynamics
from factored_mse._solving.protocols import DecisionRule


@pytest.fixture(autouse=True)
def _policies_are_followed_on_the_blocks(monkeypatch):
    monkeypatch.setattr(visited, "FEWEST", math.inf)


def assert_same_on_any_threads(mdp, ask, **options):
    one, three = (ask(fm.solve(mdp, threads=threads, **options)) for threads in (1, 3))
    np.testing.assert_equal(three, one)


def values_and_why(solution):
    return solution.value_diagram().to_numpy(), solution.why().to_dict()


def lamps(size, read, *, first_step_apart=False):
    """Each lamp copies one of the first `read`, and flickers."""
    model = fm.Builder(horizon=2)
    for i in range(size):
        model.variable(f"lamp{i}", [False, True], start=True)
        model.reward(f"light{i}", 1.1**i, when=f"lamp{i} = true")
    for a in range(2):
        model.action(f"a{a}")
        model.cost(a - 0.5, action=f"a{a}", when=f"lamp{a} = true")
    for i in range(size):
        model.cpt(f"lamp{i}", lambda on: {on: 0.9, not on: 0.1}, given=f"lamp{(i + 1) % read}")
    if first_step_apart:
        model.variable("new", [False, True], start=True)
        model.cpt("new", False)
        model.reward("novelty", 1, when="new = true")
    return model.build()


def test_threads_share_the_sums_over_a_tensor():
    assert_same_on_any_threads(network(17, 2), values_and_why, engine="dense")


def test_threads_share_the_look_ups_in_a_tensor_with_gaps():
    mdp = lamps(17, 17, first_step_apart=True)
    assert_same_on_any_threads(mdp, values_and_why, engine="dense", start=mdp.start)


def test_threads_share_blocks_that_have_the_same_future():
    assert_same_on_any_threads(lamps(17, 9), values_and_why, engine="dense")


@pytest.mark.slow
def test_threads_add_up_the_weights_of_millions_of_blocks_in_halves():
    def spread(threads):
        with watching(threads=threads):
            dynamics = Dynamics(mdp._model)
            transitions = DenseOperator(DensePlan(dynamics, dynamics.manager.one, merge=False)).transitions
            return transitions.following(DecisionRule.certain(np.zeros(2**22, dtype=np.int32))).spread(weights)

    mdp, weights = lamps(22, 17), np.random.default_rng(0).random(2**22)
    np.testing.assert_array_equal(spread(3), spread(1))


def test_threads_share_the_listing_and_the_backups_of_a_goal_problem():
    model = fm.Builder()
    for i in range(13):
        model.variable(f"done{i}", [False, True], start=False)
    for i in range(13):
        model.action(f"try{i}", cost=1 + i / 7)
        luck = lambda done, helped, i=i: done or {True: (p := 0.3 + 0.4 * helped + i / 70), False: 1 - p}  # noqa: E731
        model.cpt(f"done{i}", luck, given=[f"done{i}", f"done{(i + 1) % 13}"], action=f"try{i}")
    model.goal(" & ".join(f"done{i} = true" for i in range(13)))
    assert_same_on_any_threads(model.build(), values_and_why, engine="explicit")


def test_threads_share_a_circuit_that_follows_a_policy():
    assert_same_on_any_threads(lamps(17, 4), values_and_why, engine="compiled")


def hidden_ring(size, discount, horizon):
    """Two of the machines can be heard. The shift is known, so even without a horizon there are two sets of vectors."""
    model = fm.Builder(horizon=horizon, discount=discount)
    names = [f"m{i}" for i in range(size)]
    model.action("wait")
    model.variable("shift", ["day", "night"], start="day")
    model.cpt("shift", lambda shift: "day" if shift == "night" else "night", given="shift")
    for name in names:
        model.variable(name, [False, True], start=True)
    for i, name in enumerate(names):
        chance = {(True, True): 0.95, (True, False): 0.6 + i / 400, (False, True): 0.1, (False, False): 0.05}
        model.cpt(name, lambda *up, c=chance: {True: c[up], False: 1 - c[up]}, given=[name, names[i - 1]])
        model.reward(name, 1 + i / 64, when=f"{name} = true")
        model.action(f"mend {name}", cost=0.5)
        model.cpt(name, True, action=f"mend {name}")
    model.reward("night work", 0.3, when="shift = night & m0 = true")
    for name in names[0], names[size // 2]:
        model.observation(f"hum_{name}", [False, True])
        model.observe(f"hum_{name}", lambda up: {up: 0.8, not up: 0.2}, given=f"{name}'")
    return model.build()


@pytest.mark.parametrize(("discount", "horizon"), [(0.9, None), (1.0, 8)])
def test_threads_share_the_search_of_beliefs_and_the_controller(discount, horizon):
    def ask(solution):
        advice, forecast = solution.advice().to_dict(), solution.forecast("m1 = false", within=3)
        return advice["q"], advice["q_upper"], solution.why().to_dict(), forecast.to_dict()

    assert_same_on_any_threads(hidden_ring(7, discount, horizon), ask, effort=0.05)


def test_threads_share_the_fitting_of_a_plan():
    mdp = lamps(14, 14)
    one, three = (fm.approximate(mdp, effort=0.02, episodes=100, threads=threads) for threads in (1, 3))
    np.testing.assert_equal(three._policy.values, one._policy.values)
    assert three.why().to_dict() == one.why().to_dict()
