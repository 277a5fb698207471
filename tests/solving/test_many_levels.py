"""With many reward levels, frequencies are counted forward and shares by topic. Dense arrays check both."""

import numpy as np
import pytest
from conftest import ENGINES, slow_after

import factored_mse as fm

SIDE = 30


def walker(horizon):
    model, rng = fm.Builder(discount=0.8, horizon=horizon), np.random.default_rng(0)
    height, toll = rng.normal(size=(SIDE, SIDE)).round(2), rng.random(SIDE)
    model.action("stay")
    for x in "xy":
        model.variable(x, range(SIDE), start=12)
        model.action(f"raise_{x}", cost=0.1)
        model.cpt(x, lambda v: {max(v - 1, 0): 0.3, min(v + 2, SIDE - 1): 0.7}, given=x, action=f"raise_{x}")
    model.reward("height", lambda x, y: height[x, y])
    model.cost(lambda y: toll[y], action="raise_x", name="toll")
    return model.build()


@pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("horizon", slow_after(1, [None, 6]))
def test_shares_and_frequencies(horizon, engine):
    solution = fm.solve(walker(horizon), engine=engine)
    transitions, _ = solution.mdp.to_arrays()
    why, certificate = solution.why().to_dict(), solution.explain().to_dict()
    assert len(certificate["components"][0]["scenarios"]) > 300
    every, here = np.arange(SIDE**2), 12 * SIDE + 12
    height = np.random.default_rng(0).normal(size=SIDE**2).round(2)
    future = height
    for left in range(1, horizon or 150):
        if horizon or left == 1:
            chain = transitions[solution.policy_diagram(steps_left=horizon and left).to_numpy().ravel(), every]
        future = height + 0.8 * chain @ future
    assert list(why["topics"][0]["share"].values()) == pytest.approx(height[here] + 0.8 * transitions[:, here] @ future)
    for topic in why["topics"]:
        scenarios = [s for c in topic["components"] for s in certificate["components"][c]["scenarios"]]
        earned = {a: sum(s["reward"] * s["frequency"][a] for s in scenarios) for a in why["q"]}
        assert topic["share"] == pytest.approx(earned, abs=1e-7)
    assert {a: sum(topic["share"][a] for topic in why["topics"]) for a in why["q"]} == pytest.approx(why["q"], abs=1e-7)
    assert why["sufficient"] and certificate["sufficient"]
