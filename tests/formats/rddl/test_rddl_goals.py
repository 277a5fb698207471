"""RDDL's termination as a goal."""

import pytest
from rddl_counter import path, values, written  # noqa: F401

import factored_mse as fm
from factored_mse._formats.rddl import read_rddl

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore:.*does not have a structure of")  # pyRDDLGym, making its spaces


FOREVER = "horizon = pos-inf;"
ROAD = {"n": "n + (go ^ Bernoulli(0.5))", "reward": "-1", "sections": "termination { n == 2; };"}


def goal_of(model):
    return [n for place, n in enumerate(values(model, "n")) if model.goal.at([place])]


@pytest.mark.parametrize(
    "parts",
    [
        {"horizon": FOREVER},
        {"horizon": ""},
        {"horizon": "horizon = terminate-when (n == 2)", "sections": ""},
        {"horizon": "horizon = terminate-when (n == 2);", "sections": ""},
    ],
)
def test_termination_with_no_horizon_is_the_goal(written, parts):
    model = read_rddl(written(**ROAD | parts), None)
    assert (goal_of(model), model.timing.discount, model.timing.horizon) == ([2], 1, None)
    assert [[allowed.at([n]) for n in range(3)] for allowed in model.allowed] == [[1, 1, 0]] * 2
    assert [sum(term.diagram.at([1]) for term in terms) for terms in model.costs] == [1, 1]
    assert [[cpt.at([1, n]) for n in range(3)] for (cpt,) in model.cpts] == [[0, 1, 0], [0, 0.5, 0.5]]
    assert model.caveats == ()


def test_termination_with_a_horizon_is_no_goal(written, path):
    assert read_rddl(written(**ROAD), None).goal is None
    assert read_rddl(written(**ROAD, horizon=FOREVER), None, horizon=3).goal is None
    assert fm.solve(fm.load(path, horizon=3)).value() == -2.75


def test_a_caller_may_promise_a_goal(written):
    assert goal_of(read_rddl(written(horizon=FOREVER), None, ends=True)) == []
    assert goal_of(read_rddl(written(**ROAD, horizon=FOREVER), None, ends=True)) == [2]


def test_a_broken_invariant_is_a_dead_end_and_not_the_goal(written):
    parts = {"n": "n + go + Bernoulli(0.5)", "sections": "termination { n >= 3; }; state-invariants { n ~= 2; };"}
    model = read_rddl(written(**parts, horizon=FOREVER), None)
    assert goal_of(model) == [3]
    assert [model.allowed[0].at([n]) for n in range(4)] == [1, 1, 0, 0]


def test_a_goal_problem_says_that_states_with_no_next_step_are_dead_ends(written):
    sections = "termination { n == 2; }; state-invariants { n >= 0; n <= 4; };"
    (caveat,) = read_rddl(written(**ROAD | {"sections": sections}, horizon=FOREVER), None).caveats
    assert "dead ends" in caveat
