"""Every question at a belief, on random POMDPs, against expectimax on dense arrays."""

import pickle

import numpy as np
import pytest
from conftest import slow_after
from pytest import approx
from random_pomdps import RandomPomdp

import factored_mse as fm
from factored_mse._beliefs import controller, narrowing, search

SEEDS = slow_after(4, range(16))


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """As "large", a model gets narrowed classes, swept controllers, and a share that is implied."""
    if request.param == "large":
        monkeypatch.setattr(narrowing, "LARGE", 0)
        monkeypatch.setattr(narrowing, "NARROWER", 1.01)
        monkeypatch.setattr(controller, "MANY_BLOCKS", 0)
        monkeypatch.setattr(controller, "LARGE_STEP", 0)
        monkeypatch.setattr(search._Search, "tolerance", lambda _: 1e-7)


def case(loads, seed, effort=0.1):
    model = RandomPomdp(seed, discount=(0.6, 1.0, 0.9, 0.8)[seed % 4], horizon=3 if seed % 2 else None)
    mdp = loads(model.text)
    return model, mdp, fm.solve(mdp, effort=effort)


@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs_are_exact(loads, seed):
    model = RandomPomdp(seed, discount=0.9, horizon=None)
    belief, vector = model.walk(loads(model.text), 4)
    for x, (variable, size) in enumerate(model.variables.items()):
        expected = np.bincount([state[x] for state in model.states], vector, size)
        assert list(belief.marginals[variable].values()) == approx(expected, abs=1e-12)
    assert belief.probability("x0 != v0") == approx(vector @ [state[0] != 0 for state in model.states], abs=1e-12)
    for o in range(len(model.observations)):
        assert belief.chance_of_seeing("a1", model.named(o)) == approx((vector @ model.joint[1, o]).sum(), abs=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_bounds_enclose_expectimax(loads, seed, size):
    """With a horizon, the default effort also finds the optimum."""
    model, mdp, solution = case(loads, seed, effort=1 if seed % 2 else 0.1)
    for steps in range(3):
        belief, vector = model.walk(mdp, steps)
        answer = solution.advice(belief).to_dict()
        q, upper = (np.array(list(answer[key].values())) for key in ("q", "q_upper"))
        if model.horizon:
            least = most = model.expectimax(vector, model.horizon - steps)
        else:
            least, most = model.q_between(vector, model.depth)
        assert (q <= most + 1e-6).all() and (least <= upper + 1e-9).all()
        assert answer["value"] == q.max() and answer["max_loss"] == approx(upper.max() - q.max())
        advice = model.actions.index(answer["action"])
        assert answer["optimal"] == (q[advice] - answer["error_bound"] > np.delete(upper, advice)).all()
        if steps == 0:
            assert q.max() >= least.max() - (0.001 if model.horizon else 0.02)


@pytest.mark.parametrize("seed", SEEDS)
def test_shares_and_frequencies_add_up_to_q(loads, seed, size):
    model, mdp, solution = case(loads, seed)
    belief, _ = model.walk(mdp, seed % 3)
    why, proof = solution.why(belief).to_dict(), solution.explain(belief).to_dict()
    for action, q in why["q"].items():
        assert sum(topic["share"][action] for topic in why["topics"]) == approx(q, abs=2e-6)
        scenarios = [each for component in proof["components"] for each in component["scenarios"]]
        assert sum(each["reward"] * each["frequency"][action] for each in scenarios) == approx(q, abs=2e-6)
        for component in proof["components"]:
            assert sum(each["frequency"][action] for each in component["scenarios"]) == approx(component["mass"])
    assert proof["sufficient"] and why["sufficient"] and "state" not in why and "because" not in why


def earned(model, solution, belief, vector, steps):
    """By following the advice for so many steps, and then the plan of the last."""
    if steps == 0:
        return solution.value(belief)
    action = model.actions.index(solution.action(belief))
    later = [(o, joint) for o, joint in enumerate(vector @ model.joint[action]) if joint.sum() > 0]
    return vector @ model.reward[action] + model.discount * sum(
        joint.sum()
        * earned(model, solution, belief.after(f"a{action}", model.named(o)), joint / joint.sum(), steps - 1)
        for o, joint in later
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_following_the_advice_earns_at_least_the_value(loads, seed, size):
    model, mdp, solution = case(loads, seed, effort=0.002)
    steps = 3 if len(model.observations) < 7 else 1
    assert earned(model, solution, mdp.belief(), model.start, steps) >= solution.value() - 1e-6


@pytest.mark.parametrize("seed", slow_after(2, range(8)))
def test_simulated_runs_earn_the_value(loads, seed):
    model, _, solution = case(loads, seed)
    runs = [solution.simulate(steps=model.horizon or 60, seed=run) for run in range(300)]
    returns = np.array([sum(model.discount**t * step.reward for t, step in enumerate(run)) for run in runs])
    error = 4 * returns.std() / len(returns) ** 0.5 + 0.3 * (model.horizon is None)
    assert solution.value() - error <= returns.mean() <= max(solution.q_upper().values()) + error
    belief = solution.mdp.belief()
    for step in runs[0][:3]:
        assert step.action == solution.action(belief) and belief.probability(step.state) > 0
        belief = belief.after(step.action, step.observation)


@pytest.mark.parametrize("seed", SEEDS)
def test_what_would_follow_each_observation(loads, seed):
    model, mdp, solution = case(loads, seed)
    why = solution.why().to_dict()
    assert why["observations"]
    for entry in [*why["observations"], *why["repeats"]]:
        belief, chance = mdp.belief(), 1.0
        for seen in entry.get("observations") or [entry["observation"]]:
            chance *= belief.chance_of_seeing(why["action"], seen)
            belief = belief.after(why["action"], seen)
        assert entry["probability"] == approx(chance) and entry["action"] == solution.action(belief)
        assert all(entry["belief"][x] == approx(belief.marginals[x]) for x in model.variables)


@pytest.mark.parametrize("seed", slow_after(3, range(1, 30, 2)))
def test_forecasts_with_two_steps_left(loads, seed, size):
    """The second action is then the best for what was seen, so the plans are known."""
    model = RandomPomdp(seed, discount=0.9, horizon=2)
    solution, holds = fm.solve(loads(model.text), effort=0.1), np.array([state[0] == 1 for state in model.states])
    found = solution.forecast("x0 = v1").to_dict()
    for a, action in enumerate(model.actions):
        first, least, most = model.start @ model.joint[a], 0.0, 0.0
        for joint in first:
            q = model.expectimax(joint, 1)
            then = [(joint * ~holds) @ model.joint[b].sum(axis=0) @ holds for b in np.flatnonzero(q >= q.max() - 2e-3)]
            least, most = least + min(then), most + max(then)
        assert found["by_step"][action][0] == approx(now := first.sum(axis=0) @ holds)
        assert now + least - 1e-9 <= found["chance"][action] <= now + most + 1e-9


@pytest.mark.parametrize("seed", slow_after(2, range(8)))
def test_no_answer_depends_on_threads_earlier_questions_or_saving(loads, seed, size):
    model, mdp, solution = case(loads, seed)
    belief, _ = model.walk(mdp, 1)
    unasked = pickle.loads(pickle.dumps(solution))
    solution.explain(), solution.why(model.walk(mdp, 2)[0])
    others = [fm.solve(mdp, effort=0.1, threads=1), unasked, pickle.loads(pickle.dumps(solution))]
    assert all(other.why(belief).to_dict() == solution.why(belief).to_dict() for other in others)


@pytest.mark.parametrize("seed", slow_after(2, range(8)))
def test_a_named_state_is_fully_observed(loads, seed):
    model, mdp, solution = case(loads, seed)
    known = model.last if model.horizon else 0 * model.last
    for _ in range(model.horizon or 400):
        known = (q := model.reward + model.discount * model.joint.sum(axis=1) @ known).max(axis=0)
    state = {x: "v1" for x in model.variables}
    answer = solution.advice(state).to_dict()
    assert list(answer["q"].values()) == approx(q[:, model.states.index((1,) * len(state))], abs=1e-6)
    assert "observations were ignored" in answer["caveats"][0] and "q_upper" not in answer
    assert fm.solve(mdp, fully_observed=True).value() == approx(model.start @ known, abs=1e-6)
