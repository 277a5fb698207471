"""Where a loss at each step is too small to see, every face of the policy still takes the action that earns."""

import numpy as np
import pytest
from conftest import ENGINES

import factored_mse as fm


@pytest.mark.parametrize("engine", ENGINES)
def test_the_advice_earns_its_value_where_idling_almost_ties(engine):
    discount = 0.9999999
    model = fm.Builder(discount=discount)
    model.variable("at", ["start", "prize", "end"], start="start")
    model.action("idle")
    model.action("go")
    model.cpt("at", "end", when="at != start")
    model.cpt("at", "prize", action="go", when="at = start")
    model.reward("prize", 1, when="at = prize")
    solution = fm.solve(model.build(), engine=engine)
    earned = pytest.approx(discount, abs=1e-6)
    certificate, policy, run = solution.explain().to_dict(), solution.policy_diagram(), solution.simulate(steps=5)

    assert {solution.action(), solution.why().action, certificate["action"], policy(), run[0].action} == {"go"}
    assert solution.value() == earned and solution.evaluate(policy).value() == earned
    assert np.dot([step.reward for step in run], discount ** np.arange(5)) == earned
    assert "tiny losses can add up: keep to the advice" in str(solution.why())
    assert "The choice does not matter" in str(solution.why({"at": "end"}))
    assert solution.occupancy().of("at = prize") == earned
    assert certificate["components"][0]["scenarios"][1]["frequency"] == {"idle": earned, "go": earned}
