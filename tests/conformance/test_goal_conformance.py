"""Every engine against linear programs, on random goal problems."""

import json
import os
import pickle

import numpy as np
import pytest
from conftest import ENGINES, slow_after
from goal_problems import random_goal_problem

import factored_mse as fm
from factored_mse._engines.compiled import refinement

SEEDS = range(int(os.environ.get("GOAL_SEEDS", "6")))
GOAL_ENGINES = [*(engine for engine in ENGINES if engine != "dense"), "blocks"]


@pytest.fixture
def solve(engine, monkeypatch):
    """For "blocks", the compiled engine is kept from the single states that it prefers for so small a model."""
    if engine == "blocks":
        monkeypatch.setattr(refinement, "_SINGLE_STATES_UP_TO", 0)
        monkeypatch.setattr(refinement.Refiner, "_little_merges", lambda *_: False)
        monkeypatch.setattr(refinement.Refiner, "_single_states_are_cheaper", lambda *_: False)
    return lambda mdp, **options: fm.solve(mdp, engine=engine.replace("blocks", "compiled"), all_states=True, **options)


def check_values(problem, solution, values, q):
    for s, state in enumerate(problem.states):
        expected = {name: q[a, s] for a, name in enumerate([*problem.mdp.actions, "give-up"][: len(q)])}
        found = {name: -np.inf if x is None else x for name, x in solution.q_values(state).items()}
        assert found == pytest.approx({name: x for name, x in expected.items() if not np.isnan(x)}, abs=1e-8, rel=1e-8)
        if values[s] > -np.inf:
            assert solution.value(state) == pytest.approx(values[s], abs=1e-8, rel=1e-8)
        else:
            with pytest.raises(fm.ModelError, match="--dead-end-cost"):
                solution.value(state)
    assert solution.error_bound <= 1e-6


def check_answers(problem, solution):
    for state in problem.states[:: len(problem.states) // 4 + 1]:
        proof, why = solution.explain(state, bound="tight").to_dict(), solution.why(state).to_dict()
        json.dumps([proof, why], allow_nan=False)
        assert proof["sufficient"] and why["sufficient"]
        assert proof["action"] == why["action"] == solution.action(state)
        scenarios = [scenario for component in proof["components"] for scenario in component["scenarios"]]
        for action, q in proof["q"].items():
            contrast = solution.why_not(action, state).to_dict()["contrast"]
            assert bool(contrast["reasons"]) == (action not in proof["tied"])
            assert bool(solution.why(state, rival=action).to_dict()["reasons"]) == (action not in proof["tied"])
            if q is not None:
                assert sum(sc["reward"] * sc["frequency"][action] for sc in scenarios) == pytest.approx(q, abs=1e-6)
                assert sum(topic["share"][action] for topic in why["topics"]) == pytest.approx(q, abs=1e-6)


@pytest.mark.parametrize("engine", GOAL_ENGINES)
@pytest.mark.parametrize("seed", slow_after(1, SEEDS))
class TestWithoutDiscount:
    def test_probability(self, seed, solve):
        problem = random_goal_problem(seed)
        solution, (values, q) = solve(problem.mdp, objective="probability"), problem.probability()
        check_values(problem, solution, values, q)
        arrives, earned, steps = problem.following(list(map(solution.action, problem.states)))
        assert arrives == pytest.approx(values, abs=1e-8)
        assert list(map(solution.goal_probability, problem.states)) == pytest.approx(arrives, abs=1e-8)
        assert list(map(solution.expected_steps, problem.states)) == pytest.approx(steps, rel=1e-7)
        tied, going = problem.allowed & (q >= values - 1e-12), (values > 1e-12) & ~problem.goal
        bounds = [(None, None) if on else (0, 0) for on in going]
        best = problem.least_solution(tied & going, problem.rewards, bounds)
        assert earned == pytest.approx(best, abs=1e-6)
        tied &= problem.rewards + problem.moves @ best >= best - 1e-8
        assert steps == pytest.approx(-problem.least_solution(tied & going, 0 * problem.rewards - 1, bounds), rel=1e-6)
        check_answers(problem, solution)

    def test_cost(self, seed, solve):
        problem = random_goal_problem(seed)
        values, q = problem.cost()
        assert solve(problem.mdp).objective == ("cost" if values[0] > -np.inf else "probability")
        solution, sure = solve(problem.mdp, start=problem.states[np.argmax(values > -np.inf)]), values > -np.inf
        check_values(problem, solution, values, q)
        arrives, earned, _ = problem.following(list(map(solution.action, problem.states)))
        assert arrives == pytest.approx(problem.probability()[0], abs=1e-8)
        assert earned[sure] == pytest.approx(values[sure], abs=1e-8, rel=1e-8)
        check_answers(problem, solution)
        numbers = [problem.mdp.actions.index(a) if (a := solution.action(state)) else -1 for state in problem.states]
        again, evaluation = pickle.loads(pickle.dumps(solution)), solution.evaluate(numbers)
        for s in np.flatnonzero(sure):
            assert again.action(problem.states[s]) == solution.action(problem.states[s])
            assert evaluation.value(problem.states[s]) == pytest.approx(values[s], abs=1e-7, rel=1e-8)

    def test_giving_up(self, seed, solve):
        problem, cost = random_goal_problem(seed), [0, 4, 50][seed % 3]
        solution, (values, q) = solve(problem.mdp, dead_end_cost=cost), problem.giving_up(cost)
        check_values(problem, solution, values, q)
        arrives, earned, steps = problem.following(list(map(solution.action, problem.states)), cost)
        assert earned == pytest.approx(values, abs=1e-8)
        assert list(map(solution.goal_probability, problem.states)) == pytest.approx(arrives, abs=1e-8)
        assert list(map(solution.expected_steps, problem.states)) == pytest.approx(steps, abs=1e-7)
        check_answers(problem, pickle.loads(pickle.dumps(solution)))

    def test_any_policy(self, seed, solve):
        problem, random = random_goal_problem(seed), np.random.default_rng(seed)
        numbers = [random.choice(np.flatnonzero(ok)) if ok.any() else -1 for ok in problem.allowed.T]
        arrives, earned, _ = problem.following([problem.mdp.actions[a] if a >= 0 else None for a in numbers])
        by_cost = solve(problem.mdp, start=problem.states[-1]).evaluate(numbers)
        by_probability = solve(problem.mdp, objective="probability").evaluate(numbers)
        assert list(map(by_probability.value, problem.states)) == pytest.approx(arrives, abs=1e-7)
        expected = np.where(arrives > 1 - 1e-11, earned, -np.inf)
        assert list(map(by_cost.value, problem.states)) == pytest.approx(expected, abs=1e-6, rel=1e-7)


@pytest.mark.parametrize("engine", [*ENGINES, "blocks"])
@pytest.mark.parametrize(("discount", "horizon"), [(0.9, None), (1, 5)])
@pytest.mark.parametrize("seed", slow_after(1, SEEDS[::2]))
def test_with_a_discount_or_a_horizon_ends_earn_nothing_more(seed, discount, horizon, solve):
    problem = random_goal_problem(seed, discount, horizon)
    solution = solve(problem.mdp)
    check_values(problem, solution, *problem.discounted(discount, horizon))
    check_answers(problem, pickle.loads(pickle.dumps(solution)))
