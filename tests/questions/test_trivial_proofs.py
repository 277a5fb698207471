"""Explanations where there is nothing to prove: all actions tie, or there is only one."""

import pytest
from small_models import two_states

import factored_mse as fm


@pytest.mark.parametrize("reward", [0, 5, -5])
def test_equal_rewards_leave_nothing_to_prove(loads, reward):
    explanation = fm.solve(loads(two_states({"p": "x (xa)", "q": "x (xb)"}, (reward, reward)))).explain(steps=2)
    assert (explanation.value, explanation.terms) == (pytest.approx(10 * reward), [])
    assert "All actions tie" in str(explanation)


def test_one_state_and_one_action(loads):
    explanation = fm.solve(
        loads("(variables (x only)) init (1) action go x (1) endaction reward (2) discount 0.5")
    ).explain()
    assert (explanation.value, explanation.optimal) == (pytest.approx(4), True)
    assert "the only action" in str(explanation)
