"""RDDL's int fluents, checked against pyRDDLGym's simulator."""

import itertools
import math
from collections import Counter
from importlib.resources import files
from pathlib import Path

import pytest
from pyRDDLGym import RDDLEnv
from pyRDDLGym.core.compiler.model import RDDLLiftedModel
from rddl_counter import path, values, written  # noqa: F401

import factored_mse as fm
from factored_mse._formats.rddl import read_rddl
from factored_mse._formats.rddl.parsing import parsed
from factored_mse._formats.rddl.spelling import changed_by, simulator_name, simulator_value

# ruff: noqa: F811

ARCHIVE = Path(str(files("rddlrepository"))) / "archive"


pytestmark = pytest.mark.filterwarnings("ignore:.*does not have a structure of")  # pyRDDLGym, making its spaces


STEP = "step : {action-fluent, int, default = 0};"
STOCK = {
    "pvariables": STEP + "demand : {interm-fluent, int}; sold : {state-fluent, int, default = 0};",
    "cpfs": "demand = Bernoulli(0.5) + 2 * Bernoulli(0.25); sold' = n + step - n';",
    "n": "max[n + step - demand, -1]",
    "reward": "2 * sold' - abs[step] - 0.1 * demand",
    "sections": """state-invariants { n >= -1; n < 4; };
        action-preconditions { ~go; step >= -1; n + step >= -1; n + step <= 3; };""",
}


def simulator(*paths):
    return RDDLEnv(RDDLLiftedModel(parsed(paths)), None, enforce_action_constraints=True)


def assert_agrees_with_simulator(solution, environment, episodes):
    returns = solution.rddl_agent().evaluate(environment, episodes=episodes, seed=0)
    assert returns["mean"] == pytest.approx(solution.value(), abs=1e-9 + 4 * returns["std"] / math.sqrt(episodes))


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"sections": "state-invariants { n >= -2; n < 3; };"}, range(-2, 3)),
        ({"sections": "state-action-constraints { forall_{?s : shop} [0 <= n ^ n <= CAP(?s)]; };"}, range(3)),
        ({"sections": "state-invariants { abs[2 * n] <= 3.5; };"}, range(-1, 2)),
        ({"sections": "state-invariants { n >= 0; n <= 1000000; };", "n": "min[n + 1, 3]"}, range(4)),
        ({}, [0]),
        ({"n": "if (n < 37) then n + go else n"}, range(38)),
        ({"n": "if (go) then max[n - 50, -150] else n"}, [-150, -100, -50, 0]),
        ({"n": "if (n < 100000) then 10 * n + 1 else 0"}, [0, 1, 11, 111, 1111, 11111, 111111]),
        ({"n": "n + Bernoulli(0.5)", "sections": "termination { n == 5; };"}, range(6)),
        ({"n": "n + go", "sections": "action-preconditions { go => n < 4; };"}, range(5)),
        ({"n": "if (n == 3) then 1000000 * n else mod[n + 2, 6]"}, [0, 2, 4]),
        (
            {
                "pvariables": "m : {state-fluent, int, default = 0};",
                "cpfs": "m' = mod[m + 1, 7];",
                "n": "if (m == 6) then 0 else n + 2",
            },
            range(0, 13, 2),
        ),
    ],
)
def test_an_int_has_the_values_between_its_bounds_or_else_those_that_it_reaches(written, parts, expected):
    assert values(read_rddl(written(**parts), None), "n") == list(expected)


@pytest.mark.parametrize(
    ("preconditions", "expected"),
    [
        ("step >= -1; step <= 2;", [-1, 0, 1, 2]),
        ("step > 0 ^ step < 3;", [1, 2]),
        ("-step <= 0; step <= min[n, 2];", [0, 1, 2]),
        ("step >= 0; n + 2 * step + go <= 4;", [0, 1, 2]),
        ("step >= 0; forall_{?s : shop} [CAP(?s) > 2 => step <= CAP(?s)];", [0, 1, 2, 3]),
        ("step >= 0; 0.1 * step <= 0.25; step ~= 1;", [0, 2]),
        ("step == n - 1;", [-1, 0, 1, 2]),
    ],
)
def test_an_int_action_has_the_values_that_the_preconditions_allow(written, preconditions, expected):
    sections = f"state-invariants {{ n >= 0; n <= 3; }}; action-preconditions {{ ~go; {preconditions} }};"
    actions = fm.load(written(pvariables=STEP, sections=sections)).actions
    assert sorted(int(changed_by(action).get("step", 0)) for action in actions) == expected


def test_a_budget_bounds_every_action_in_it(written):
    sections = "action-preconditions { ~go; forall_{?s : shop} send(?s) >= 0; [sum_{?s : shop} send(?s)] <= 2; };"
    mdp = fm.load(written(pvariables="send(shop) : {action-fluent, int, default = 0};", sections=sections, most=2))
    assert mdp.actions == ("noop", "send(a)=1", "send(a)=2", "send(b)=1", "send(b)=2", "send(a)=1 + send(b)=1")


def test_every_step_is_the_simulators(written, path):
    model, environment = read_rddl(written(**STOCK), None), simulator(path)
    names, draws, checked = model.names, 150, 0
    environment.reset(seed=0)
    for (n, value), (action, name) in itertools.product(enumerate(values(model, "n")), enumerate(names.actions)):
        step = {simulator_name(fluent): simulator_value(v) for fluent, v in changed_by(name).items()}
        is_allowed = -1 <= value + step.get("step", 0) <= 3
        assert model.allowed[action].at([n, 0]) == is_allowed
        if is_allowed:
            outcomes, rewards = Counter(), []
            for _ in range(draws):
                environment.reset()
                environment.sampler.subs["n"] = value
                state, reward, *_ = environment.step(step)
                outcomes[names.value(0, state["n"]), names.value(1, state["sold"])] += 1
                rewards.append(reward)
            for after in itertools.product(*map(range, names.arities)):
                p = math.prod(cpt.at([n, 0, *after]) for cpt in model.cpts[action])
                assert outcomes[after] / draws == pytest.approx(p, abs=4 * math.sqrt(p * (1 - p) / draws) + 1e-9)
            cost = sum(term.diagram.at([n, 0]) for term in model.costs[action])
            assert sum(rewards) / draws == pytest.approx(-cost, abs=0.7)
            checked += 1
    assert checked == 19


def test_the_agent_of_a_saved_solution_takes_int_actions(written, path, tmp_path):
    fm.solve(fm.load(written(**STOCK))).save(tmp_path / "saved")
    solution = fm.load_solution(tmp_path / "saved")
    action = solution.rddl_agent().sample_action({"n": -1, "sold": 0})
    assert (type(action["step"]), f"step={action['step']}") == (int, solution.action({"n": -1}))
    assert_agrees_with_simulator(solution, simulator(path), episodes=200)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "instance", "episodes"),
    [
        ("rddlsim/Sidewalk", 0, 1),
        ("rddlsim/Sidewalk", 1, 1),
        ("arcade/TowerOfHanoi", 0, 1),
        ("arcade/Blackjack", 0, 300),
    ],
)
def test_published_problems_earn_their_values_in_the_simulator(folder, instance, episodes):
    paths = ARCHIVE / folder / "domain.rddl", ARCHIVE / folder / f"instance{instance}.rddl"
    solution = fm.solve(fm.load(paths[0], instance=paths[1]))
    assert solution.value() > 0
    assert_agrees_with_simulator(solution, simulator(*paths), episodes)


def test_bin_packing_earns_its_value_in_the_simulator(tmp_path):
    paths = ARCHIVE / "or/BinPacking/domain.rddl", tmp_path / "instance.rddl"
    paths[1].write_text("""non-fluents small { domain = bin_packing; objects { item : {s, l}; bin : {a, b, c}; };
        non-fluents { ITEM-PROB(s) = 0.5; ITEM-PROB(l) = 0.5; ITEM-SIZE(s) = 2; ITEM-SIZE(l) = 5;
            CAPACITY(a) = 6; CAPACITY(b) = 7; CAPACITY(c) = 7; }; }
        instance one { domain = bin_packing; non-fluents = small; init-state { current-size = 2; };
            max-nondef-actions = 1; horizon = 5; discount = 1.0; }""")
    with pytest.raises(fm.ModelError, match=r"total-size'\(a\) can leave its range \(0 to 6\)"):
        fm.load(paths[0], instance=paths[1])  # The domain overfills the emptiest bin, even if it is the smallest.
    paths[1].write_text(paths[1].read_text().replace("CAPACITY(a) = 6", "CAPACITY(a) = 7"))
    assert_agrees_with_simulator(fm.solve(fm.load(paths[0], instance=paths[1])), simulator(*paths), episodes=100)


@pytest.mark.parametrize(
    ("parts", "error", "complaint"),
    [
        (
            {"n": "n + go", "sections": "state-invariants { n >= 0; n <= 3; };"},
            fm.ModelError,
            "n' can leave its range (0 to 3) under go where n = 3",
        ),
        (
            {"n": "n - Bernoulli(0.001)", "sections": "state-invariants { n >= 0; };"},
            fm.ModelError,
            "n' can leave its range",
        ),
        ({"n": "min[n + 0.5, 3]"}, fm.ModelError, "n': it is an int, so it needs round"),
        ({"n": "n + go"}, fm.LimitError, "the int fluent n runs from 0 to 1,000 or further"),
        ({"n": "2 * n + 1"}, fm.LimitError, "the size of n can be"),
        (
            {"pvariables": STEP, "sections": "action-preconditions { step >= 0; go => step <= 3; };"},
            fm.ModelError,
            "step is an int-valued action-fluent with no upper bound",
        ),
        (
            {"pvariables": STEP, "sections": "action-preconditions { step >= 0; step <= 1000; };"},
            fm.LimitError,
            "the number of values of step is 1,001",
        ),
    ],
)
def test_an_int_is_never_clipped(written, parts, error, complaint):
    with pytest.raises(error) as caught:
        fm.load(written(**parts))
    assert complaint in str(caught.value)


def test_a_random_int_has_all_its_outcomes_even_where_only_the_reward_sees_them(written):
    parts = {"pvariables": "d : {interm-fluent, int};", "cpfs": "d = 3 * Bernoulli(0.25);"}
    mdp = fm.load(written(**parts, n="if (n < 5) then 1 else d", reward="d * d"))
    assert fm.solve(mdp).value() == pytest.approx(6 * 9 / 4)


def test_a_range_may_be_left_after_the_horizon(written):
    mdp = fm.load(written(n="n + 1", sections="state-invariants { n >= 0; n <= 6; };"))
    assert fm.solve(mdp).value() == sum(range(6))
