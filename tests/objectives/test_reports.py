"""Every report speaks of the objective that was solved, and an old file is solved again under today's defaults."""

import pytest
from conftest import ROOT
from pytest import approx

import factored_mse as fm

SAVED = ROOT / "tests" / "saved"
TRIP = """(define (domain trip) (:predicates (home) (there) (lost))
  (:action dash :precondition (home)
    :effect (and (not (home)) (probabilistic 0.9 (there) 0.1 (lost)) (decrease (reward) 1)))
  (:action tour :precondition (home) :effect (and (not (home)) (there) (decrease (reward) 70))))
(define (problem p) (:domain trip) (:init (home)) (:goal (there)) {})"""
REWARD = "(:goal-reward {}) (:metric maximize (reward))"


@pytest.fixture
def trip(tmp_path):
    def load(metric, **options):
        (path := tmp_path / "trip.pddl").write_text(TRIP.format(metric))
        return fm.load(path, **options)

    return load


def jet_or_bus():
    model = fm.Builder()
    model.variable("x", ["home", "town", "lost"], start={"home": 0.9, "lost": 0.1})
    model.action("jet", cost=500)
    model.action("bus", cost=2)
    model.cpt("x", "town", action="jet")
    model.cpt("x", {"town": 0.25, "home": 0.75}, action="bus")
    model.precondition(["jet", "bus"], "x = home")
    model.goal("x = town")
    return fm.solve(model.build())


def test_under_probability_a_summary_and_a_policy_report_count_the_costs():
    solution = jet_or_bus()
    assert solution.summary().rules == {"otherwise": "bus"}
    assert "its choice costs 492 more" in str(solution.evaluate("jet").explain())
    for report in solution.summary(), solution.evaluate("jet").losses():
        assert "Objective: the highest probability" in str(report)


def test_a_goal_reward_of_0_says_what_a_dead_end_costs(trip):
    assert fm.solve(trip(REWARD.format(0))).q_values() == approx({"dash": -1, "tour": -70, "give-up": 0})


def test_under_a_discount_the_metric_of_arriving_still_ignores_the_rewards(trip):
    solution = fm.solve(trip("(:metric maximize (goal-achieved))", discount=0.9))
    assert solution.q_values() == approx({"dash": -1 - 0.1 * 0.9 * 10, "tour": -1})
    assert "The metric is (goal-achieved), so each action costs 1, and (reward) was ignored." in str(solution.why())


def test_an_estimate_agrees_with_a_solve_on_what_a_dead_end_costs(trip):
    mdp = trip(REWARD.format(100))
    assert fm.solve(mdp).q_values() == approx({"dash": 89, "tour": 30, "give-up": 0})
    low, high = (estimate := fm.estimate(mdp, "dash", episodes=4000, max_steps=3)).interval
    assert low < 89 < high and "dash does better than tour and give-up" in str(estimate.why())
    assert fm.estimate(mdp, fm.solve(mdp).summary().rules, episodes=4000, max_steps=3).interval == (low, high)


def test_an_estimate_says_when_a_dead_end_is_free(trip):
    assert any("dead end" in caveat for caveat in fm.estimate(trip(""), "dash", episodes=100).to_dict()["caveats"])


def test_a_horizon_of_0(trip):
    solution = fm.solve(trip("(:metric maximize (goal-achieved))", horizon=0))
    assert (solution.value(), solution.action(), solution.why().action) == (0, None, None)


def test_a_weight_that_an_old_file_can_only_half_apply_is_refused():
    with pytest.raises(fm.InputError, match="'fare' cannot be given a weight"):
        fm.load(SAVED / "named-costs-format-2.npz").reweighted({"fare": 10})


def test_old_files_keep_their_answers_and_are_solved_again_under_the_new_defaults():
    leap, timed = SAVED / "goal-reward-format-2.npz", SAVED / "unit-costs-horizon-format-2.npz"
    assert (fm.load_solution(leap).action(), fm.load_solution(timed).action()) == ("climb", "leap")
    assert fm.solve(fm.load(leap)).value() == approx(0.9 * 50 - 2)
    assert fm.solve(fm.load(timed)).value() == approx(1 - 0.2**2)


def test_reports_at_a_short_horizon_keep_to_the_states_in_reach():
    model = fm.Builder(horizon=2)
    for i in range(3):
        model.action(f"push {i}")
        model.variable(f"x{i}", range(110), start=0)
        model.cpt(f"x{i}", lambda x: {x: 0.5, (x + 1) % 110: 0.5}, given=f"x{i}", action=f"push {i}")
        model.reward(f"r{i}", lambda x, i=i: x % 4 * (1 + i), given=f"x{i}")
    solution = fm.solve(model.build())
    assert solution.statistics["states"] == 10 and solution.summary().rules == {"otherwise": "push 2"}
    assert solution.survey().to_dict()["states"] == 1
    assert solution.evaluate("push 0").loss() == approx(1.5 * 3 - 1.5)
