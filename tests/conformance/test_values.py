"""The questions that several kinds of values can answer, of each of those kinds, against numpy.

The optimal policy is given in each form, so all must agree. So must a plan, on models this small.
Simulated runs have no frequencies, and so no proof.
"""

import numpy as np
import pytest
from conftest import slow_after
from pytest import approx
from random_models import RandomModel, bound

import factored_mse as fm
from factored_mse._presenting import proof_json
from factored_mse._questions.explanation import explain
from factored_mse._questions.losses import losses
from factored_mse._questions.visits import state_visits, trajectory
from factored_mse._questions.why import why
from factored_mse._values.policy_values import PolicyValues, ValuesBesideOptimum


def as_a_function(solution):
    return lambda state, steps_left=None: solution.action(state, steps_left=steps_left)


EXACT = {
    "optimum": lambda solution: solution._values,
    "function": lambda solution: fm.evaluate(solution.mdp, as_a_function(solution))._values,
    "function beside the optimum": lambda solution: solution.evaluate(as_a_function(solution))._values,
    "diagram beside the optimum": lambda solution: solution.evaluate(solution.policy_diagram())._values,
}
SEEDS = slow_after(2, range(12))


def case(loads, seed, kind):
    """A diagram is one rule for all steps, so it is optimal only with no horizon."""
    model = RandomModel(
        seed, **({"horizon": None, "discount": 0.5} if "diagram" in kind or seed % 2 else {"horizon": 4})
    )
    solution = fm.solve(loads(model.text), start=model.named(-1))
    if kind in EXACT:
        values = EXACT[kind](solution)
        return model, values, values.problem.where(None), values.problem.breakdown()
    if kind == "plan":
        values, where = fm.approximate(solution.mdp, episodes=2000, confidence=0.9999)._values(None, None)
        return model, values, where, values.breakdown
    question = fm.estimate(solution.mdp, as_a_function(solution), episodes=2000, confidence=0.9999)._question
    values = question.values(None, None)
    return model, values, question.problem.where(None), values.breakdown


def true_q(model):
    return model.q_tables()[-1][:, -1]


def test_the_kinds_are_all_here(loads):
    kinds = {type(case(loads, 1, kind)[1]).__name__ for kind in [*EXACT, "simulated", "plan"]}
    assert kinds == {"Optimum", PolicyValues.__name__, ValuesBesideOptimum.__name__, "SimulatedValues", "PlanValues"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [*EXACT, "simulated", "plan"])
def test_why(loads, seed, kind):
    model, values, where, breakdown = case(loads, seed, kind)
    verdict, q = values.decide(where), true_q(model)
    argument = why(values, verdict, breakdown)
    assert q[verdict.action] == approx(q.max()) and not verdict.better
    assert all(q[action] < q.max() for action in verdict.beaten)
    gains, rivals = argument.measured, list(verdict.q)
    low, high = (gains.gain - gains.below).sum(axis=1), (gains.gain + gains.above).sum(axis=1)
    assert (low[rivals] - 1e-9 <= q.max() - q[rivals]).all() and (q.max() - q[rivals] <= high[rivals] + 1e-9).all()
    for rival in set(verdict.beaten) - set(argument.weighing.unbeaten):
        assert gains.gain[rival, argument.weighing.reasons].clip(0).sum() > -gains.gain[rival].clip(max=0).sum()
    if kind in EXACT:
        assert verdict.q == approx(dict(enumerate(q)), abs=1e-6) and not argument.weighing.unbeaten


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", EXACT)
def test_the_proof(loads, seed, kind):
    model, values, where, breakdown = case(loads, seed, kind)
    found, q = explain(values, values.decide(where), breakdown), true_q(model)
    certificate = proof_json.proof(found) | proof_json.details(found)
    scenarios = [scenario for component in certificate["components"] for scenario in component["scenarios"]]
    for a, action in enumerate(model.actions):
        assert sum(each["reward"] * each["frequency"][action] for each in scenarios) == approx(q[a], abs=1e-5)
    if (worse := q[q < q.max() - 1e-6]).size:
        assert (
            bound(certificate, {(term["component"], term["scenario"]) for term in certificate["terms"]}) > worse.max()
        )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", EXACT)
def test_visits_runs_and_losses(loads, seed, kind):
    model, values, where, breakdown = case(loads, seed, kind)
    steps = np.arange((model.horizon or 100) + 1)
    assert state_visits(values, where, None).total() == approx((model.discount**steps).sum())
    for t, (state, action, reward) in enumerate(trajectory(values, where, 3, seed)[:3]):
        s, q = np.ravel_multi_index(state, model.arities), model.q_tables()[-1 - t * bool(model.horizon)]
        assert (q[action, s], reward) == approx((q[:, s].max(), model.net[action, s]))
    if kind != "optimum":
        assert losses(values, values.optimum, where, breakdown).loss == 0


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [*EXACT, "simulated", "plan"])
def test_why_not(loads, seed, kind):
    model, values, where, breakdown = case(loads, seed, kind)
    q = true_q(model)
    for rival in np.flatnonzero(q < q.max() - 1e-6).tolist():
        verdict = values.decide(where, [rival])
        gains = why(values, verdict, breakdown, [rival]).measured
        assert (
            (gains.gain - gains.below)[rival].sum() - 1e-9
            <= q.max() - q[rival]
            <= (gains.gain + gains.above)[rival].sum() + 1e-9
        )
        if kind in EXACT:
            contrast = explain(values, verdict, breakdown, rival=rival).against.contrast
            assert sum(d.difference for d in contrast.merits + contrast.advantages) == approx(
                q.max() - q[rival], abs=1e-5
            )
