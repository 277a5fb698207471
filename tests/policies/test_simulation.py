"""Simulated runs of a solution and of a policy."""

import numpy as np
import pytest
from random_models import RandomModel

import factored_mse as fm


def test_simulation_is_seeded_and_averages_to_the_value(loads):
    model = next(
        m for m in (RandomModel(seed, horizon=4, discount=1) for seed in range(99)) if "'" in m.text and m.n > 2
    )
    solution, state = fm.solve(loads(model.text)), model.named(0)
    assert solution.simulate(state, seed=1) == solution.simulate(state, seed=1)
    assert [step.action is None for step in solution.simulate(state)] == [False] * 4 + [True]
    for source in (solution, solution.evaluate({"otherwise": dict.fromkeys(model.actions, 1 / len(model.actions))})):
        returns = [sum(step.reward for step in source.simulate(state, seed=seed)) for seed in range(600)]
        assert np.mean(returns) == pytest.approx(source.value(state), abs=4 * np.std(returns) / 600**0.5 + 1e-9)
