"""Policies given as arrays, rules or diagrams."""

import numpy as np
import pytest
from conftest import slow_after
from random_models import RandomModel

import factored_mse as fm


@pytest.mark.parametrize("seed", slow_after(10, range(60)))
def test_policy_values_match_dense_evaluation(loads, seed):
    model, rng = RandomModel(seed), np.random.default_rng(seed)
    solution, every = fm.solve(loads(model.text)), np.arange(len(model.states))
    given = rng.integers(len(model.actions), size=len(every))
    policy = np.eye(len(model.actions))[given]
    if seed % 2:
        given = policy = (
            policy + np.eye(len(model.actions))[rng.integers(len(model.actions), size=len(every))] * 3
        ) / 4
    chain, rewards = np.einsum("sa,ast->st", policy, model.transitions), (policy * model.net.T).sum(axis=1)
    values = model.reward if model.horizon else np.linalg.solve(np.eye(len(every)) - model.discount * chain, rewards)
    for _ in range(model.horizon or 0):
        values = rewards + model.discount * chain @ values
    before, evaluation, losses = given.copy(), solution.evaluate(given), model.q_tables()[-1].max(axis=0) - values
    assert (given == before).all()
    assert np.abs(evaluation.value_diagram().to_numpy().ravel() - values).max() <= evaluation.error_bound + 1e-11 < 2e-6
    s = int(rng.integers(len(every)))
    report = evaluation.explain(model.named(s)).to_dict()
    assert report["loss"] == evaluation.loss(model.named(s)) == pytest.approx(losses[s], abs=1e-5)
    assert report["optimal"] == (losses[s] < 1e-7)
    assert bool(report["contrast"]["reasons"]) != report["optimal"]
    scenarios = [scenario for component in report["components"] for scenario in component["scenarios"]]
    assert sum(sc["reward"] * sc["frequency"]["policy"] for sc in scenarios) == pytest.approx(values[s], abs=1e-6)


def test_rules_apply_in_order(ford):
    wading = ford.evaluate({"place = bank": "wade", "place != home": {"walk": 0.5, "wade": 0.5}, "otherwise": "wait"})
    same = ford.evaluate([[0, 1, 0]] * 2 + [[0.5, 0.5, 0]] * 2 + [[0, 0, 1]] * 2 + [[0.5, 0.5, 0]] * 2)
    assert wading.value() == pytest.approx(same.value())
    assert "It is not optimal here" in str(wading.explain())
    assert "avoids place = river" in str(wading.explain())
    assert "It is optimal here" in str(wading.explain({"place": "home"}))
    assert ford.evaluate("wait").value() == 0
    assert ford.evaluate(ford.policy_diagram()).loss({"place": "river"}) == 0
    assert "loses nothing" in repr(ford.evaluate(ford.policy_diagram().to_numpy()))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"place = bank": "walk"}, "gives no action where place = bridge"),
        ({"otherwise": "walk", "place = bank": "wade"}, "must be the last rule"),
        ("wak", "did you mean 'walk'"),
        ({"otherwise": {"walk": 0.5}}, "sum to 1"),
        ({"otherwise": 3}, "must give an action"),
        ([0] * 7, "shape"),
        ([3] * 8, "numbers from 0 to 2"),
        ([[0.5, 0.1, 0.1]] * 8, "do not where place = bank, boots = dry"),
    ],
)
def test_bad_policies(ford, policy, message):
    with pytest.raises(fm.InputError, match=message):
        ford.evaluate(policy)
