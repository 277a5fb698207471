"""Rewards of any size, side by side, give the right value or a clear refusal."""

import pytest
from pytest import approx
from small_models import two_states

import factored_mse as fm


def beside_a_pit(penalty, **timing):
    """Working earns 1 more than idling. The pit is never entered by either."""
    model = fm.Builder(**timing)
    model.variable("place", ["field", "pit", "home"], start="field")
    model.action("idle", cost=2)
    model.action("work", cost=1)
    model.action("jump", cost=1)
    model.cpt("place", "pit", action="jump", when="place = field")
    model.reward("pit", penalty, when="place = pit")
    if ends := timing.get("discount") != 0.99 and "horizon" not in timing:
        model.cpt(
            "place", lambda place: {"home": 0.01, place: 0.99} if place != "home" else place, action=["idle", "work"]
        )
        model.goal("place = home")
    return model.build(), 1 / (1 - 0.99 * timing.get("discount", 1)) if ends else timing.get("horizon", 100)


@pytest.mark.parametrize("penalty", [-1e12, -1e18])
@pytest.mark.parametrize("timing", [{"discount": 0.99}, {"horizon": 30}, {"discount": 0.95}, {}])
def test_a_huge_penalty_that_is_never_paid_hides_nothing(penalty, timing):
    mdp, loss = beside_a_pit(penalty, **timing)
    solution = fm.solve(mdp)
    assert solution.why().tied == ["work"]
    for evaluation in solution.evaluate("idle"), fm.evaluate(mdp, "idle"), solution.evaluate(lambda _: "idle"):
        assert evaluation.loss() == approx(loss)
        (group,) = evaluation.losses().to_dict()["losses"]
        assert (group["took"], group["better"], group["loss"]) == ("idle", "work", approx(loss))
        why = evaluation.why().to_dict()
        assert why["better"] == "work" and why["sufficient"] and why["reasons"]
    assert solution.summary(max_rules=1).rules == {"otherwise": "work"}


@pytest.mark.parametrize(
    "rewards", [(-2, -1), (1e-12, 2e-12), (1e-12, 1e12), (-1e12, 1e-12), (1e-300, 2e-300), (1e200, 2e200)]
)
def test_rewards_of_any_size(loads, rewards):
    solution = fm.solve(loads(two_states({"p": "x (xa)", "q": "x (xb)"}, rewards)))
    explanation = solution.explain()
    assert (explanation.action, explanation.optimal) == ("q", True)
    assert explanation.value == pytest.approx(rewards[0] + 9 * rewards[1], rel=1e-9, abs=0)


def test_a_small_value_survives_beside_a_huge_one(loads):
    solution = fm.solve(loads(two_states({"stay": "x (SAMEx)"}, (1e-12, 1e12))))
    assert (solution.value(), solution.value({"x": "b"})) == pytest.approx((1e-11, 1e13), rel=1e-6, abs=0)


def test_rewards_that_would_overflow_are_refused(loads):
    with pytest.raises(fm.ModelError, match="overflow"):
        fm.solve(loads(two_states({"stay": "x (SAMEx)"}, (0, 1e308))))


def test_a_prohibitive_cost_does_not_blur_the_other_actions(loads):
    solution = fm.solve(
        loads(two_states({"p": "x (SAMEx) cost (1)", "q": "x (SAMEx)", "never": "x (SAMEx) cost (1e15)"}))
    )
    explanation = solution.explain()
    assert (explanation.tied, explanation.max_loss) == (["q"], 0)
    assert explanation.optimal


@pytest.mark.parametrize("tail", ["discount 0.5", "discount 0.5 horizon 60"])
def test_a_tiny_chance_of_a_large_reward(loads, tail):
    actions = {"safe": "x (xa)", "gamble": "x (x (a (0.999999999999 1e-12)) (b (1 0))) cost (1)"}
    explanation = fm.solve(loads(two_states(actions, (0, 1e13), tail))).explain()
    assert (explanation.action, explanation.value) == ("gamble", pytest.approx(8, abs=0.05))
