"""A rival may be a list of actions, or a pattern."""

import json

import pytest

import factored_mse as fm


@pytest.fixture(scope="module")
def clinic():
    return fm.solve(fm.load("example:diabetes", horizon=12))


def test_it_means_the_best_allowed_one(clinic):
    q = clinic.q_values()
    best = max((action for action in q if action.endswith("+sensor")), key=q.get)
    for rival in "*+sensor", [action for action in q if "sensor" in action], ("keep+sensor", "step_*sor"):
        assert clinic.why(rival=rival).to_dict() == clinic.why(rival=best).to_dict()
        assert clinic.why_not(rival).to_dict()["contrast"]["rival"] == best
    assert "the best of the 3 allowed actions that you asked about" in str(clinic.why(rival="*+sensor"))


def test_forbidden_ones_are_passed_over(clinic):
    state = {"treatment": "insulin"}
    assert clinic.why(state, rival=["step_up+none", "keep+sensor"]).to_dict()["rival"] == "keep+sensor"
    with pytest.raises(fm.InputError, match="none of those 3 actions is allowed at this state"):
        clinic.why(state, rival="step_up*")
    for rival, message in ("*+couch", "no action matches"), ([], "is empty"), (["wlak"], "there is no action"):
        with pytest.raises(fm.InputError, match=message):
            clinic.why(rival=rival)


def test_of_a_policy_and_on_the_command_line(ford, run):
    assert ford.evaluate("walk").why(rival="wa*e").to_dict()["rival"] == "wade"
    assert [r["action"] for r in fm.estimate(ford.mdp, "walk", episodes=50).why(rival="*e").to_dict()["rivals"]] == [
        "wade"
    ]
    result = run("why", "example:ford", "--why-not", "wade", "--why-not", "wai*", "--json")
    assert json.loads(result.stdout)["rival"] == "wait"


def test_a_name_is_never_a_pattern():
    model = fm.Builder(horizon=1)
    model.variable("x", [0], start=0)
    for cost, action in enumerate(["best", "a[1]?", "ab", "a*"]):
        model.action(action, cost=cost)
    solution = fm.solve(model.build())
    assert [solution.why(rival=rival).to_dict()["rival"] for rival in ("a*", "*[1]?", "a*b")] == ["a*", "a[1]?", "ab"]
