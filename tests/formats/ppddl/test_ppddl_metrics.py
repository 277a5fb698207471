"""A PPDDL problem's metric decides what is solved."""

import pickle

import pytest
from pytest import approx
from small_models import trip  # noqa: F401

import factored_mse as fm

# ruff: noqa: F811

SHORTCUT = """(define (domain trip) (:requirements :rewards) (:predicates (home) (there) (lost))
  (:action safe :precondition (home) :effect (and (not (home)) (there) (decrease (reward) 90)))
  (:action quick :precondition (home)
   :effect (and (not (home)) (decrease (reward) 1) (probabilistic 0.99 (there) 0.01 (lost)))) EXTRA)
(define (problem go) (:domain trip) (:init (home)) (:goal (there)) (:goal-reward 100) (:metric METRIC))"""


class TestMetrics:
    @pytest.mark.parametrize("extra", ["", "(:action wander :precondition (lost) :effect (decrease (reward) 1))"])
    def test_the_files_reward_is_maximised(self, ppddl, extra):
        mdp = ppddl(SHORTCUT, "maximize (reward)", extra)
        solution = fm.solve(mdp)
        for each in solution, pickle.loads(pickle.dumps(solution)):
            assert (each.action(), each.value(), each.q_values()["safe"]) == ("quick", approx(98), approx(10))
            assert "metric" in each.why().to_dict()["objective_reason"]
        evaluation = fm.evaluate(mdp, {"home = true": "safe", "otherwise": "give-up"})
        assert (evaluation.value(), evaluation.loss()) == approx((10, 88))
        assert fm.solve(mdp, objective="cost").value() == approx(10)

    def test_nothing_is_given_up_where_no_dead_end_can_be_reached(self, ppddl):
        mdp = ppddl(SHORTCUT.replace("0.01 (lost)", "0.01 (home)"), "maximize (reward)")
        assert set(fm.solve(mdp).q_values()) == {"safe", "quick"}

    def test_goal_achieved_is_the_probability(self, ppddl):
        solution = fm.solve(ppddl(SHORTCUT, "maximize (goal-achieved)"))
        assert (solution.objective, solution.action(), solution.value()) == ("probability", "safe", 1)

    def test_total_time_counts_steps(self, ppddl):
        assert fm.solve(ppddl(SHORTCUT, "minimize (total-time)")).q_values() == {"safe": approx(-1), "quick": None}


def test_under_a_discount_the_metric_of_arriving_still_ignores_the_rewards(trip):
    solution = fm.solve(trip("(:metric maximize (goal-achieved))", discount=0.9))
    assert solution.q_values() == approx({"dash": -1 - 0.1 * 0.9 * 10, "tour": -1})
    assert "The metric is (goal-achieved), so each action costs 1, and (reward) was ignored." in str(solution.why())


def test_a_horizon_of_0(trip):
    solution = fm.solve(trip("(:metric maximize (goal-achieved))", horizon=0))
    assert (solution.value(), solution.action(), solution.why().action) == (0, None, None)
