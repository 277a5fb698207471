"""A solution covers the states that its start reaches, and answers beyond them."""

import pickle

import pytest
from small_models import two_states

import factored_mse as fm

CHAIN = "variables ({names}) init [* {start}] action set {cpts} endaction reward (x0 (1) (0)) discount 0.5"


@pytest.fixture
def confined(loads):
    """A solution of 2^30 states that covers two of them."""
    names = [f"x{i}" for i in range(30)]
    cpts = "x0 (1) " + " ".join(f"{x} ({x} (1) (0))" for x in names[1:])
    return fm.solve(
        loads(CHAIN.format(names=" ".join(names), start=" ".join(f"({x} (0) (1))" for x in names), cpts=cpts))
    )


def test_a_given_start_becomes_the_default_state(ford):
    solution = fm.solve(ford.mdp, start={"place": "home", "boots": "wet"})
    assert solution.value() == solution.value_diagram()() == pytest.approx(100 - 1 / (1 - 0.72))
    assert (solution.statistics["states"], ford.mdp.start["place"]) == (2, "bank")
    assert solution.optimal_states("wade") == ford.optimal_states("wade")


def test_a_policy_need_cover_only_the_solved_states(ford):
    solution = fm.solve(ford.mdp, start={"place": "home"})
    evaluation = solution.evaluate(solution.policy_diagram().to_numpy())
    solution.value({"place": "river"})
    assert pickle.loads(pickle.dumps(evaluation)).value() == pytest.approx(100)
    assert solution.policy_diagram() != ford.policy_diagram() != ford.value_diagram()


def test_a_question_about_another_state_changes_nothing_and_keeps_to_the_bound(ford):
    solution = fm.solve(ford.mdp, start={"place": "home"}, max_iterations=3)
    before = solution.explain().to_dict(), solution.sample_states(9), solution.error_bound
    river = {"place": "river"}
    assert solution.value(river) == pytest.approx(ford.value(river), abs=solution.error_bound)
    assert (solution.explain().to_dict(), solution.sample_states(9), solution.error_bound) == before
    assert solution.value() == pytest.approx(95.3, abs=0.05)


def test_a_confined_solution_answers_beyond_itself_or_says_what_to_do(confined):
    assert confined.statistics["states"] == 2
    with pytest.raises(fm.InputError, match="all_states=True"):
        confined.value_diagram()({"x7": True})
    with pytest.raises(fm.InputError, match="covered_only=True"):
        confined.optimal_states("set")
    with pytest.raises(fm.LimitError, match="states for an array"):
        confined.value_diagram().to_numpy()
    assert len(confined.mdp.list_states(confined.optimal_states("set", covered_only=True))) == 2
    evaluation = confined.evaluate("set")
    assert evaluation.value({"x7": True}) == confined.value({"x7": True}) == pytest.approx(1)
    assert confined.occupancy({"x9": True}).of("x9 = true & x0 = true") == pytest.approx(1)
    assert confined.statistics["states"] == 2


def test_a_state_that_the_start_cannot_reach(loads):
    solution = fm.solve(loads(two_states({"stay": "x (SAMEx)"}, (0, 1))), start={"x": "a"})
    assert solution.statistics["states"] == 1
    assert solution.explain({"x": "b"}).value == pytest.approx(10)
