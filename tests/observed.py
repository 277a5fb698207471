"""Comparing the beliefs of two models, along runs drawn from the first."""

import numpy as np
import pytest


def drawn_observation(mdp, belief, action, rng):
    """One that is possible, found through the tables, since the observations may be too many to list."""
    model, posterior = mdp._model, belief._posterior
    observations, n, a = model.observations, model.manager.n, model.names.action(action)
    width, now = observations.manager.n, posterior.weights.draw(rng.random((1, n)))[0].tolist()
    after = posterior.dynamics.advance(a, posterior.dynamics.manager.cube(dict(enumerate(now))))
    row = [*now, *[0] * (width - n), *after.draw(rng.random((1, n)))[0].tolist(), *[0] * (width - n)]
    for j, (cpt, arity) in enumerate(zip(observations.cpts[a], observations.names.arities, strict=True)):
        slot = observations.slot(j)
        row[slot] = int(rng.choice(arity, p=[cpt.at([*row[:slot], v, *row[slot + 1 :]]) for v in range(arity)]))
    return row[width + n :]


def assert_same_beliefs(mdp, copy, steps=6):
    """Names may differ, so actions, variables and values are matched by their places."""
    rng, ours, theirs = np.random.default_rng(0), mdp.belief(), copy.belief()
    for _ in range(steps):
        action = rng.integers(len(mdp.actions))
        seen = drawn_observation(mdp, ours, mdp.actions[action], rng)
        one, other = ((m.actions[action], m._model.observations.names.named(seen)) for m in (mdp, copy))
        assert theirs.chance_of_seeing(*other) == pytest.approx(ours.chance_of_seeing(*one), rel=1e-9)
        ours, theirs = ours.after(*one), theirs.after(*other)
        for row, copied in zip(ours.marginals.values(), theirs.marginals.values(), strict=True):
            assert list(copied.values()) == pytest.approx(list(row.values()), abs=1e-12)
