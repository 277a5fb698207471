"""Fitted plans on random models: small ones are solved, and every interval holds what is exactly so."""

import numpy as np
import pytest
from conftest import slow_after
from pytest import approx
from random_models import RandomModel
from random_problems import problem

import factored_mse as fm


@pytest.mark.parametrize("name", slow_after(3, [*(f"small-{seed}" for seed in range(12)), "tangled-1"]))
def test_a_small_model_is_solved(name):
    drawn = problem(name)
    plan, oracle = fm.approximate(drawn.mdp), drawn.oracle
    live = np.flatnonzero(oracle.live)
    for steps_left in oracle.decisions if drawn.oracle.live.all() else ():
        actions = plan.actions(map(drawn.named, live), steps_left=steps_left)
        taken = oracle.q(steps_left)[[drawn.action_names.index(action) for action in actions], live]
        assert taken == approx(oracle.values(steps_left)[live], abs=1e-4)
    start = live[0] if drawn.start is None else drawn.start
    assert fm.evaluate(drawn.mdp, plan, start=drawn.named(start)).value() == approx(oracle.values()[start], abs=1e-4)


@pytest.mark.slow
def test_a_model_with_more_states_than_features_is_nearly_solved():
    drawn = problem("relay-horizon")
    plan, best = fm.approximate(drawn.mdp, effort=0.1), drawn.oracle.values()[drawn.start]
    assert plan.statistics["features"] < len(drawn.states) / 10
    assert fm.evaluate(drawn.mdp, plan).value() == approx(best, rel=0.01)


def by_step(model, plan, first_action, quantity):
    """The probability of its situation at each step, from the last state."""
    every, members, found = np.arange(len(model.states)), model.members(quantity), []
    now, actions = (every == every[-1]).astype(float), np.full(len(every), model.actions.index(first_action))
    for step in range(1, quantity["within"] + 2):
        found.append(now @ members[every, actions])
        now = now @ model.transitions[actions, every]
        chosen = plan.actions(map(model.named, every), steps_left=model.horizon and max(model.horizon - step, 1))
        actions = np.array(list(map(model.actions.index, chosen)))
    return np.array(found)


def claims(model, plan, state):
    """Each interval of `why` and of a forecast, with the exact figure that it is about."""
    exact, told = fm.evaluate(plan.mdp, plan, start=state), plan.why(state).to_dict()
    q, evenly = exact.q_values(), {"otherwise": dict.fromkeys(model.actions, 1 / len(model.actions))}
    yield told["interval"], exact.value()
    yield told["at_random"]["interval"], fm.evaluate(plan.mdp, evenly, start=state).value()
    for rival in told["rivals"]:
        yield rival["interval"], q[told["plan_action"]] - q[rival["action"]]
    if told["rival"]:
        yield told["gain"]["interval"], q[told["action"]] - q[told["rival"]]
    for quantity in (each for point in told["differences"] for each in point["quantities"]):
        if quantity["kind"] == "chance" and quantity["event"]:
            chance = exact.forecast(quantity["event"], within=quantity["within"]).chance
            yield quantity["difference_interval"], chance[told["action"]] - chance[told["rival"]]
        if quantity["kind"] == "steps_in":
            ours, theirs = (by_step(model, plan, told[side], quantity) for side in ("action", "rival"))
            either = (ours - theirs)[1:].sum(), (ours - theirs)[:-1].sum()  # as a reward counts steps, or a cost
            yield (interval := quantity["difference_interval"]), min(either, key=lambda x: abs(x - np.mean(interval)))
    simulated, true = plan.forecast("x0 = v0", state, within=3).to_dict(), exact.forecast("x0 = v0", within=3)
    for action, interval in simulated["chance_interval"].items():
        yield interval, true.chance[action]
        if simulated["steps_until"][action]:
            yield simulated["steps_until_interval"][action], true.steps_until[action]


@pytest.mark.parametrize("seed", slow_after(3, range(24)))
def test_the_intervals_hold_even_for_a_poor_plan(loads, seed):
    model = RandomModel(seed)
    plan = fm.approximate(loads(model.text), effort=1e-4, seed=seed, episodes=1_500, confidence=0.999)
    for (low, high), exact in claims(model, plan, model.named(-1)):
        assert low - 1e-6 <= exact <= high + 1e-6


@pytest.mark.slow
def test_they_hold_at_the_stated_rate_and_are_not_idle(loads):
    """Each seed has other runs. With few of them and a low confidence, the intervals are narrow enough to miss."""
    model = RandomModel(4, horizon=5, discount=1)
    mdp, best = loads(model.text), model.q_tables()[-1][:, 0].max()
    plans = [fm.approximate(mdp, effort=0.2, seed=seed, episodes=300, confidence=0.8) for seed in range(25)]
    low, high = np.transpose([plan.interval(model.named(0)) for plan in plans])
    assert ((low <= best) & (best <= high)).mean() >= 0.8
    assert (high - low).max() < np.ptp(model.net) and len(set(low)) > 20
