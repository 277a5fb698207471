"""What a dead end costs under each objective, and what the answers say of it."""

import pickle

import numpy as np
import pytest
from conftest import ENGINES, SHARED
from pytest import approx
from small_models import REWARD, trip  # noqa: F401

import factored_mse as fm

# ruff: noqa: F811

CLIFF = """(define (domain cliff) (:predicates (foot) (ledge) (top))
  (:action leap :precondition (foot) :effect (and (not (foot)) (probabilistic 0.6 (top))))
  (:action climb :precondition (foot) :effect (and (not (foot)) (ledge)))
  (:action finish :precondition (ledge) :effect (and (not (ledge)) (probabilistic 0.9 (top)))))
(define (problem up) (:domain cliff) (:init (foot)) (:goal (top)) METRIC)"""


class TestDeadEnds:
    @pytest.mark.parametrize("engine", ENGINES)
    @pytest.mark.parametrize(("horizon", "action", "chance"), [(1, "leap", 0.6), (2, "climb", 0.9), (10, "climb", 0.9)])
    def test_a_horizon_asks_for_the_chance_of_arriving_within_it(self, ppddl, solve, horizon, action, chance):
        mdp = ppddl(CLIFF, horizon=horizon)
        solution = solve(mdp)
        for each in solution, pickle.loads(pickle.dumps(solution)):
            assert (each.objective, each.action()) == ("probability", action)
            assert (each.value(), each.goal_probability()) == approx((chance, chance))
            assert "since the model has no rewards of its own" in str(each.why())
        evaluation = fm.evaluate(mdp, {"foot = true": "leap", "otherwise": "finish"})
        assert (evaluation.value(), evaluation.loss()) == approx((0.6, chance - 0.6))
        low, high = fm.estimate(mdp, solution.action, episodes=2000).interval
        assert chance - 0.05 < low < chance < high < chance + 0.05

    @pytest.mark.parametrize("engine", ENGINES)
    def test_under_a_discount_a_run_goes_on_paying_in_a_dead_end(self, ppddl, solve):
        mdp = ppddl(CLIFF, discount=0.9)
        solution, q = solve(mdp), {"leap": -1 - 0.4 * 9, "climb": -1.9 - 0.1 * 8.1}
        assert (solution.action(), solution.q_values()) == ("climb", approx(q))
        assert pickle.loads(pickle.dumps(solution)).value({"foot": False}) == approx(-10)
        (topic,) = solution.why().to_dict()["topics"]
        assert topic["share"] == approx(q)
        assert not any("no cost" in caveat for caveat in solution.why().to_dict()["caveats"])
        rules = {"foot = true": "leap", "otherwise": "finish"}
        assert fm.evaluate(mdp, rules).value() == solution.evaluate(rules).value() == approx(q["leap"])
        low, high = fm.estimate(mdp, rules, episodes=4000).interval
        assert q["leap"] - 0.5 < low < q["leap"] < high < q["leap"] + 0.5
        assert solve(mdp.reweighted({"action cost": 2})).value() == approx(2 * q["climb"])

    def test_arrays_and_greedy_policies_pay_there_too(self, ppddl):
        mdp = ppddl(CLIFF, discount=0.9)
        transitions, rewards = mdp.to_arrays()
        values = np.zeros(len(rewards))
        for _ in range(400):
            values = (rewards.T + 0.9 * transitions @ values).max(axis=0)
        assert values == approx(fm.solve(mdp, all_states=True).value_diagram().to_numpy().ravel())
        assert fm.evaluate(mdp, fm.greedy(values=values)).loss() == 0

    def test_triangle_tireworld_arrives_within_40_steps(self):
        if not (file := SHARED.parent / "ppddl" / "ippc2008" / "triangle-tireworld" / "p01.pddl").exists():
            pytest.skip("the public files are absent")
        solution = fm.solve(fm.load(file, horizon=40))
        assert (solution.value(), solution.expected_steps()) == approx((1, 6.25))

    def test_every_answer_about_a_policy_has_the_caveat(self):
        road = fm.load("example:road", discount=0.95)
        estimate = fm.estimate(road, "drive", episodes=50)
        for report in fm.evaluate(road, "drive").why(), estimate, estimate.why(), fm.solve(road).why():
            assert any("A dead end ends the run at no cost" in caveat for caveat in report.to_dict()["caveats"])


def test_a_goal_reward_of_0_says_what_a_dead_end_costs(trip):
    assert fm.solve(trip(REWARD.format(0))).q_values() == approx({"dash": -1, "tour": -70, "give-up": 0})


def test_an_estimate_agrees_with_a_solve_on_what_a_dead_end_costs(trip):
    mdp = trip(REWARD.format(100))
    assert fm.solve(mdp).q_values() == approx({"dash": 89, "tour": 30, "give-up": 0})
    low, high = (estimate := fm.estimate(mdp, "dash", episodes=4000, max_steps=3)).interval
    assert low < 89 < high and "dash does better than tour and giving up" in str(estimate.why())
    assert fm.estimate(mdp, fm.solve(mdp).summary().rules, episodes=4000, max_steps=3).interval == (low, high)


def test_an_estimate_says_when_a_dead_end_is_free(trip):
    assert any("dead end" in caveat for caveat in fm.estimate(trip(""), "dash", episodes=100).to_dict()["caveats"])
