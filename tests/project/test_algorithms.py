"""The algorithms that the manual writes on the public diagrams, held to the engines."""

import re

import numpy as np
import pytest
from conftest import ENGINES, ROOT
from goal_problems import random_goal_problem
from pytest import approx
from random_models import RandomModel

import factored_mse as fm


@pytest.fixture(scope="module")
def page():
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "algorithms.md").read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return names


def as_diagrams(mdp, model, component):
    table = sum(scenario["reward"] * model.members(scenario) for scenario in component["scenarios"])
    return {
        action: sum(float(reward) * mdp.diagram(model.named(s)) for s, reward in enumerate(table[:, a]))
        for a, action in enumerate(model.actions)
    }


@pytest.mark.parametrize("seed", range(24))
def test_they_find_what_the_engines_do(page, loads, seed):
    model = RandomModel(seed, horizon=None, discount=0.5)
    mdp, state = loads(model.text), model.named(-1)
    solution = fm.solve(mdp, engine=ENGINES[seed % len(ENGINES)])
    values, q = page["value_iteration"](mdp)
    assert values.to_numpy() == approx(solution.value_diagram().to_numpy(), abs=1e-6)
    assert {action: f(state) for action, f in q.items()} == approx(solution.q_values(state), abs=1e-6)

    certificate = solution.explain(state).to_dict()
    visits = page["occupancy"](mdp, page["greedy_policy"](mdp, values, q), state, certificate["action"])
    assert sum(visits.values()).to_numpy() == approx(solution.occupancy(state).to_numpy(), abs=1e-6)

    if certificate["threshold"] is not None:
        components = dict(enumerate(as_diagrams(mdp, model, each) for each in certificate["components"]))
        terms, bound = page["explanation"](mdp, components, visits, certificate["threshold"] + 1e-7)
        assert (len(terms), bound) == (len(certificate["terms"]), approx(certificate["bound"], abs=1e-5))


@pytest.mark.parametrize("seed", range(24))
def test_the_pieces_against_dense_arrays(loads, seed):
    model = RandomModel(seed)
    mdp, numbers = loads(model.text), np.random.default_rng(seed).random(len(model.states))
    f = sum(float(number) * mdp.diagram(model.named(s)) for s, number in enumerate(numbers))
    assert f.sum() == approx(numbers.sum()) and mdp.reward_diagram().to_numpy().ravel() == approx(model.reward)
    for action, matrix, net in zip(model.actions, model.transitions, model.net, strict=True):
        assert mdp.reward_diagram(action).to_numpy().ravel() == approx(net)
        assert mdp.expectation(f, action).to_numpy().ravel() == approx(matrix @ numbers)
        assert mdp.advance(f, action).to_numpy().ravel() == approx(numbers @ matrix)


@pytest.mark.parametrize("seed", range(6))
def test_forbidden_actions_and_a_goal(page, seed):
    problem = random_goal_problem(seed)
    found, (values, _) = page["goal_iteration"](problem.mdp, 30), problem.discounted(1, 30)
    for state, value, is_goal in zip(problem.states, values, problem.goal, strict=True):
        assert problem.mdp.goal(state) == is_goal and found(state) <= value + 1e-9
    if problem.allowed.any(axis=0)[~problem.goal].all():
        assert [found(state) for state in problem.states] == approx(values)


def test_bad_arguments():
    road = fm.load("example:road")
    assert fm.load("example:ford").goal is None
    with pytest.raises(fm.InputError, match="is not allowed there"):
        road.advance(road.diagram(1), road.actions[0])
    with pytest.raises(fm.InputError, match="expected a finite number, found -inf"):
        road.reward_diagram("drive").otherwise(-np.inf)
    with pytest.raises(fm.InputError, match="a number, a condition, a mapping"):
        road.diagram(None)
