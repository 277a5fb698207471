"""Policies as people have them, against dense linear algebra on random models."""

import itertools
import json
import os
import pickle
import tomllib
from collections import Counter

import numpy as np
import pytest
from conftest import FORD, slow_after
from goal_problems import GoalProblem, random_goal_problem

import factored_mse as fm
from factored_mse._engines.explicit import ListingCost

SEEDS = range(int(os.environ.get("POLICY_SEEDS", "4")))
OBJECTIVES = [(0.9, None), (1, 4)]


def without_a_goal(seed, discount, horizon):
    """Listed moves, in which every state allows the first action."""
    problem = random_goal_problem(seed, 0.5)
    moves, rewards = problem.moves.copy(), problem.rewards.copy()
    stuck = np.flatnonzero(~problem.allowed[0])
    moves[0, stuck, (stuck + 1) % len(problem.states)] = 1
    forbidden = moves.sum(axis=2) < 0.5
    mdp = fm.from_arrays(
        moves + forbidden[:, :, None] * np.eye(len(problem.states)),
        np.where(forbidden, -np.inf, rewards).T,
        discount=discount,
        horizon=horizon,
        variables=problem.mdp.variables,
        actions=problem.mdp.actions,
        start=problem.states[0],
    )
    return GoalProblem(mdp, problem.states, moves, rewards, 0 * problem.goal)


@pytest.fixture(params=["listed", "explicit", "dense", "compiled"])
def make(request, monkeypatch):
    """A random problem, and the engine that will follow the policy."""
    if request.param in ("dense", "compiled"):
        monkeypatch.setattr(ListingCost, "fits", False)
        monkeypatch.setattr(ListingCost, "seconds", 1e9 if request.param == "dense" else 0)
    return without_a_goal if request.param == "listed" else random_goal_problem


class RandomPolicy:
    """By steps left, state and action. It counts how often it is asked."""

    def __init__(self, problem, seed, steps):
        random, self.problem, self.asked = np.random.default_rng(seed), problem, Counter()
        weights = random.random((steps, *problem.allowed.T.shape)) * problem.allowed.T
        weights *= weights >= weights.max(axis=2, keepdims=True) * (0.6 if seed % 2 else 1)
        self.table = weights / weights.sum(axis=2, keepdims=True).clip(min=1e-9)

    def __call__(self, state, steps_left=1):
        self.asked[s := self.problem.states.index(state), steps_left] += 1
        return dict(zip(self.problem.mdp.actions, self.table[steps_left - 1, s].tolist(), strict=True))

    def function(self):
        return self if len(self.table) > 1 else lambda state: self(state)

    def rule(self, steps_left):
        return self.table[min(steps_left, len(self.table)) - 1]

    def q(self, discount, steps):
        values = np.zeros(len(self.problem.states))
        for t in range(1, steps + 1):
            q = self.problem.rewards + discount * self.problem.moves @ values
            values = (self.rule(t) * q.T).sum(axis=1)
        return values, q

    def reached(self, steps):
        here, found = np.arange(len(self.problem.states)) == 0, set()
        for t in range(steps, 0, -1):
            found |= {(s, t if len(self.table) > 1 else 1) for s in np.flatnonzero(here * self.rule(t).any(axis=1))}
            here = np.einsum("s,sa,ast->t", here, self.rule(t), self.problem.moves) > 0
        return found


def meets(mdp, condition, state):
    return state in mdp.list_states(condition)


@pytest.mark.parametrize(("discount", "horizon"), OBJECTIVES)
@pytest.mark.parametrize("seed", slow_after(1, SEEDS))
def test_values_reasons_and_losses_of_a_function(make, seed, discount, horizon):
    problem = make(seed, discount, horizon)
    policy = RandomPolicy(problem, seed, horizon if horizon and seed % 4 < 2 else 1)
    evaluation = fm.evaluate(problem.mdp, policy.function())
    assert set(policy.asked) == policy.reached(horizon or 70)
    for s in range(0, len(problem.states), len(problem.states) // 3 + 1):
        state, steps = problem.states[s], horizon and horizon - s % 3
        (values, q), how = policy.q(discount, steps or 400), {"steps_left": steps}
        expected = {name: q[a, s] for a, name in enumerate(problem.mdp.actions) if problem.allowed[a, s]}
        assert evaluation.value(state, **how) == pytest.approx(values[s], abs=evaluation.error_bound)
        assert evaluation.q_values(state, **how) == pytest.approx(expected, abs=1e-7)
        why = evaluation.why(state, **how).to_dict()
        for action in expected:
            assert sum(topic["share"][action] for topic in why["topics"]) == pytest.approx(expected[action], abs=1e-6)
            contrast = evaluation.why_not(action, state, **how).to_dict()["contrast"]
            assert contrast["gap"] == pytest.approx(expected[why["action"]] - expected[action], abs=1e-7)
        if expected:
            assert (why["better"] is not None) == (max(expected.values()) > expected[why["action"]] + 1e-7)
        if expected or problem.goal.any():
            report, best = evaluation.losses(state, **how).to_dict(), problem.discounted(discount, steps)[0][s]
            assert sum(group["loss"] for group in report["losses"]) == pytest.approx(best - values[s], abs=1e-6)
            assert all(meets(problem.mdp, group["when"], group["example"]) for group in report["losses"])
            json.dumps([why, report], allow_nan=False)
    assert max(policy.asked.values(), default=1) == 1


@pytest.mark.parametrize("objective", [None, "probability"])
@pytest.mark.parametrize("seed", slow_after(1, range(2 * len(SEEDS))))
def test_towards_a_goal_the_losses_add_up_though_the_policy_may_loop(seed, objective):
    problem = random_goal_problem(seed)
    policy = RandomPolicy(problem, 2 * seed, 1)
    actions = [problem.mdp.actions[row.argmax()] if row.any() else None for row in policy.table[0]]
    (arrives, earned, _), evaluation = problem.following(actions), fm.evaluate(problem.mdp, policy, objective=objective)
    assert evaluation.objective == (objective or fm.solve(problem.mdp).objective)
    for s, state in list(enumerate(problem.states))[:: len(problem.states) // 4 + 1]:
        by_cost = evaluation.objective == "cost" and arrives[s] > 1 - 1e-11
        value = earned[s] if by_cost else arrives[s]
        assert evaluation.value(state) == pytest.approx(value if by_cost or evaluation.objective != "cost" else -np.inf)
        assert evaluation.goal_probability(state) == pytest.approx(arrives[s], abs=1e-8)
        best, report = (problem.cost() if by_cost else problem.probability())[0][s], evaluation.losses(state).to_dict()
        assert sum(group["loss"] for group in report["losses"]) == pytest.approx(best - value, abs=1e-6)
        assert evaluation.why(state).action == actions[s]


@pytest.mark.parametrize(("discount", "horizon"), OBJECTIVES)
@pytest.mark.parametrize("seed", slow_after(1, SEEDS))
def test_the_bellman_residual_bounds_the_loss(make, seed, discount, horizon):
    problem, random = make(seed, discount, horizon), np.random.default_rng(seed)
    values, q = problem.discounted(discount, horizon)
    for noise in (0, 0.3, 3):
        learned = (values + noise * random.random(len(values))) * problem.allowed.any(axis=0)
        for policy in fm.greedy(values=learned), fm.greedy(q=np.nan_to_num(q.T) + noise * random.random(q.T.shape)):
            evaluation = fm.evaluate(problem.mdp, policy)
            assert evaluation.loss_bound() >= values[0] - evaluation.value() - 1e-9
            assert horizon or evaluation.loss_bound() <= 2 * noise * 1.9 / 0.1 + 1e-7


@pytest.mark.parametrize(("discount", "horizon"), [*OBJECTIVES, (1, None)])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_summarys_loss_is_what_evaluating_its_rules_gives(seed, discount, horizon):
    make = without_a_goal if seed % 2 and (horizon or discount < 1) else random_goal_problem
    solution = fm.solve(make(seed, discount, horizon).mdp)
    summary = solution.summary(max_rules=6)
    assert len(summary.rules) <= 6 and tomllib.loads(summary.to_toml()) == summary.rules
    losses = [np.inf if row["loss"] is None else row["loss"] for row in summary.to_dict()["by_length"]]
    assert losses == sorted(losses, reverse=True) and losses[-1] == summary.loss
    for row, loss in zip(summary.to_dict()["by_length"], losses, strict=True):
        assert solution.evaluate(row["rules"]).loss() == pytest.approx(loss, abs=1e-6)


@pytest.mark.slow
def test_a_summary_stops_at_the_loss_asked_for_and_the_command_line_reads_it_back(run, tmp_path):
    rules, plot = tmp_path / "rules.toml", tmp_path / "loss.svg"
    found = json.loads(
        run("summary", "example:sysadmin", "--max-loss", 9, "--toml", rules, "--plot", plot, "--json").stdout
    )
    assert found["by_length"][-2]["loss"] > 9 >= found["loss"] and found["within_max_loss"] and plot.stat().st_size
    again = json.loads(run("explain", "example:sysadmin", "--policy", rules, "--json").stdout)
    assert again["loss"] == pytest.approx(found["loss"], abs=1e-6)
    assert sum(group["loss"] for group in again["losses"]) == pytest.approx(found["loss"], abs=1e-6)


def test_the_ford_in_words(run, tmp_path):
    def hasty(state):
        return "wade" if state["place"] in ("bank", "river") else "walk"

    evaluation = fm.evaluate(fm.load(FORD), hasty)
    assert "In all, walk is ahead of wade by 11.5." in str(evaluation.why())
    assert "Taking wade where place = bank, when walk is better, is 100% of the loss" in str(evaluation.losses())
    assert evaluation._values.solved is not None
    (tmp_path / "p.toml").write_text('"place = bank" = "wade"\notherwise = "walk"')
    assert run("explain", FORD, "--policy", tmp_path / "p.toml", "--html", tmp_path / "p.html").exit_code == 0
    assert "Where the loss is" in (tmp_path / "p.html").read_text()
    assert json.loads(run("why", FORD, "--policy", tmp_path / "p.toml", "--json").stdout)["better"] == "walk"


def test_values_and_reasons_need_no_solve():
    evaluation = fm.evaluate(fm.load(FORD), "walk")
    assert evaluation.value() == pytest.approx(80.10989) and evaluation.why().to_dict()["better"] is None
    assert evaluation._values.solved is None
    assert pickle.loads(pickle.dumps(evaluation)).q_values() == evaluation.q_values()


def test_a_solution_takes_functions_too(ford):
    assert ford.evaluate(ford.action).loss() == 0
    assert ford.evaluate(lambda state: "wait").loss() == pytest.approx(ford.value())


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        (lambda state: "fly", "place = bank, boots = dry.*no action 'fly'"),
        (lambda state: {"bank": "walk"}[state["place"]], "KeyError.*place = bridge"),
        ({"place = bank": "walk"}, "gives no action where place = bridge"),
    ],
)
def test_a_faulty_policy_is_reported_with_the_state(policy, complaint):
    with pytest.raises(fm.InputError, match=complaint):
        fm.evaluate(fm.load(FORD), policy)


def test_a_solution_or_summary_given_as_a_policy_is_told_what_to_pass():
    solution = fm.solve(mdp := fm.load(FORD))
    for take in (solution.evaluate, lambda p: fm.evaluate(mdp, p), lambda p: fm.estimate(mdp, p)):
        with pytest.raises(fm.InputError, match=r"pass solution\.action"):
            take(solution)
        with pytest.raises(fm.InputError, match=r"pass its \.rules"):
            take(solution.summary())


def test_a_policy_diagram_is_evaluated_wherever_the_solution_is():
    solution = fm.solve(fm.load(FORD))
    values = solution.evaluate(solution.policy_diagram()).value_diagram()
    assert values.to_numpy() == pytest.approx(solution.value_diagram().to_numpy(), abs=1e-5)


@pytest.mark.parametrize("policy", ["wait", lambda state: "wait"], ids=["rules", "function"])
def test_a_policy_that_reaches_too_much_is_pointed_to_estimate(policy):
    model = fm.Builder(discount=0.9)
    model.action("wait")
    for i in range(50):
        model.variable(f"x{i}", ["up", "down"], start="up")
    for i in range(50):
        model.cpt(f"x{i}", {"up": 0.9, "down": 0.1}, when=f"x{i} = up")
        model.cpt(f"x{i}", {"up": 0.2, "down": 0.8}, when=f"x{i} = down")
        model.reward(f"r{i}", 1, when=f"x{i} = up")
    with pytest.raises(fm.LimitError, match=r"use `estimate`$"):
        fm.evaluate(model.build(), policy, max_memory="200MB", time_limit=20)


def test_a_summary_takes_the_rules_that_preconditions_call_for():
    builder, places = fm.Builder(), [f"p{i}" for i in range(13)]
    builder.variable("place", places, start="p0")
    for here, there in itertools.pairwise(places):
        builder.action(f"leave_{here}", cost=1)
        builder.precondition(f"leave_{here}", f"place = {here}")
        builder.cpt("place", there, action=f"leave_{here}")
    builder.goal("place = p12")
    summary = (solution := fm.solve(builder.build())).summary()
    assert len(summary.rules) == 12 and summary.loss == solution.evaluate(summary.rules).loss() == 0
    with pytest.raises(fm.InputError, match="12 rules; raise max_rules"):
        solution.summary(max_rules=4)
