"""A huge reward blurs nothing but what earns it, and slow chains still settle. The oracle works in fractions."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from conftest import ENGINES, FORD, slow_after

import factored_mse as fm

pytestmark = pytest.mark.parametrize("engine", ENGINES)
exact = np.vectorize(Fraction, otypes=[object])


def solve_exactly(matrix, b):
    system = np.column_stack([matrix, b])
    for i in range(len(b)):
        system[i] /= system[i, i]
        system[np.arange(len(b)) != i] -= np.outer(system[np.arange(len(b)) != i, i], system[i])
    return system[:, -1]


def exact_q(transitions, rewards, discount, horizon, policy=None):
    """By state and action, under the best policy or a given one."""
    p, r, g, every = exact(transitions), exact(rewards), Fraction(discount), np.arange(len(rewards))
    q, actions = r * 0, policy
    for _ in range(horizon or 50):
        before, actions = actions, q.argmax(axis=1) if policy is None else policy
        if horizon:
            values = q[every, actions]
        else:
            values = solve_exactly(exact(np.eye(len(r))) - g * p[actions, every], r[every, actions])
        q = r + g * (p @ values).T
        if not horizon and np.array_equal(before, actions):
            break
    return q


def wide_problem(seed):
    """States lead only to their own group of three and to earlier ones, whose rewards are far smaller."""
    rng = np.random.default_rng(seed)
    transitions, rewards = np.zeros((3, 9, 9)), rng.integers(-20, 20, (9, 3)) / 8
    for a, s in np.ndindex(3, 9):
        np.add.at(transitions[a, s], rng.integers(0, s // 3 * 3 + 3, 3), [0.5, 0.25, 0.25])
    rewards *= np.repeat([1, 10.0 ** rng.integers(0, 12), 10.0 ** rng.integers(12, 40)], 3)[:, None]
    rewards[6:] = -np.abs(rewards[6:]) - rewards.max()
    transitions[2, 0] = np.eye(9)[8]  # a cliff, which the policy avoids
    rewards[1, 0] = -1e18
    return transitions, rewards, *[(0.9, None), (0.999, None), (1.0, 12)][seed % 3]


@pytest.mark.parametrize("seed", slow_after(2, range(12)))
def test_small_values_beside_huge_ones_are_accurate_and_explained(seed, engine):
    transitions, rewards, discount, horizon = problem = wide_problem(seed)
    q = exact_q(*problem)
    solution = fm.solve(fm.from_arrays(transitions, rewards, discount=discount, horizon=horizon), engine=engine)
    for asked in solution, pickle.loads(pickle.dumps(solution)):
        for s in range(9):
            answer = asked.explain({"state": s}).to_dict()
            assert abs(Fraction(answer["value"]) - q[s].max()) <= answer["error_bound"]
            assert answer["error_bound"] <= max(1e-6, 1e-9 * float(abs(q[s].max())))
            assert str(q[s].argmax()) in answer["tied"]
            if s < 3:
                assert answer["tied"] == [str(a) for a in range(3) if q[s, a] == q[s].max()]
                assert answer["sufficient"]
                assert answer["threshold"] < answer["bound"] <= answer["value"] + 1e-6
                assert asked.why({"state": s}).to_dict()["reasons"]


@pytest.mark.parametrize("seed", range(6))
def test_a_policy_is_evaluated_as_accurately(seed, engine):
    transitions, rewards, discount, horizon = problem = wide_problem(seed)
    solution = fm.solve(fm.from_arrays(transitions, rewards, discount=discount, horizon=horizon), engine=engine)
    evaluation, best, own = solution.evaluate("1"), exact_q(*problem).max(axis=1), exact_q(*problem, np.ones(9, int))
    for s in range(3):
        assert evaluation.value({"state": s}) == pytest.approx(float(own[s, 1]), abs=1e-6)
        assert evaluation.loss({"state": s}) == pytest.approx(float(best[s] - own[s, 1]), abs=2e-6)


@pytest.mark.parametrize("cost", ["1e15", "1e18", "1e100"])
@pytest.mark.parametrize("horizon", [None, 10])
def test_a_prohibitive_cost_changes_no_answer(loads, cost, horizon, engine):
    flying = f"action fly place (placehome) boots (drying) cost ({cost}) endaction reward [+"
    plain, huge = (
        fm.solve(loads(text, horizon=horizon), engine=engine)
        for text in (FORD.read_text(), FORD.read_text().replace("reward [+", flying))
    )
    assert huge.error_bound <= 1e-6
    assert huge.value() == pytest.approx(plain.value(), abs=1e-7)
    for bound in "paper", "tight":
        proof = huge.explain(bound=bound)
        assert proof.to_dict()["optimal"]
        assert "e+" not in next(line for line in str(proof).splitlines() if line.startswith("Proof"))
    ours, theirs = (solution.why_not("wade").to_dict()["contrast"]["reasons"] for solution in (huge, plain))
    assert [reason["difference"] for reason in ours] == pytest.approx([reason["difference"] for reason in theirs])
    assert len(ours) == 1
    assert "on journey: it takes 2.1 steps on average until place = home" in str(huge.why())


def test_a_huge_q_is_printed_without_false_digits(run, tmp_path, engine):
    path = tmp_path / "fly.spudd"
    flying = "action fly place (placehome) boots (drying) cost (1e18) endaction reward [+"
    path.write_text(FORD.read_text().replace("reward [+", flying))
    assert ["fly", "-1e+18"] in map(str.split, run("solve", path, "--engine", engine).stdout.splitlines())


@pytest.mark.parametrize("as_cost", [False, True])
@pytest.mark.parametrize("horizon", [None, 6])
def test_a_jackpot_and_a_cliff_out_of_reach_hide_no_small_cost(as_cost, horizon, engine):
    model = fm.Builder(discount=0.5, horizon=horizon)
    model.variable("x", ["here", "cliff", "jackpot"], start="here")
    model.variable("lamp", [False, True], start=False)
    for action, cost in {"dear": 0.5, "cheap": 0.25, "jump": 0}.items():
        model.action(action, cost=cost)
    model.cpt("x", "cliff", action="jump")
    for name, place, reward in ("fall", "cliff", -1e18), ("luck", "jackpot", 3e17):
        if as_cost:
            model.cost(-reward, when=f"x = {place}", name=name)
        else:
            model.reward(name, reward, when=f"x = {place}")
    model.reward("light", 0.1, when="lamp = false")
    solution = fm.solve(model.build(), engine=engine)
    answer = solution.explain().to_dict()
    assert (answer["tied"], answer["optimal"]) == (["cheap"], True)
    assert answer["error_bound"] <= 1e-6
    assert answer["q"]["cheap"] - answer["q"]["dear"] == pytest.approx(0.25)
    assert solution.policy_diagram()() == solution.simulate(steps=1)[0].action == "cheap"
    assert "it costs 0.25 now, against 0.5" in solution.why(rival="dear").to_dict()["reasons"][0]["text"]


@pytest.mark.parametrize("cliff", [-1e12, -1e18])
def test_small_costs_beside_a_cliff_are_accurate_when_nothing_is_earned(cliff, engine):
    model = fm.Builder(discount=0.5)
    model.variable("x", ["a", "b", "cliff"], start="a")
    model.action("go")
    model.action("jump")
    model.cpt("x", {"a": "b", "b": "a", "cliff": "cliff"}, given="x", action="go")
    model.cpt("x", "cliff", action="jump")
    model.reward("toll", {"a": -2, "b": -1, "cliff": cliff}, given="x")
    assert fm.solve(model.build(), engine=engine).value() == pytest.approx(-10 / 3, abs=1e-7)


@pytest.mark.parametrize("period", slow_after(1, [2, 10, 97, 400]))
@pytest.mark.parametrize("discount", [0.999999, 0.9999])
def test_a_cycle_settles_in_few_iterations(period, discount, engine):
    model = fm.Builder(discount=discount)
    model.variable("x", range(period), start=0)
    model.variable("coin", [False, True], start=False)
    model.action("rest")
    model.action("go")
    model.cpt("x", lambda x: (x + 1) % period, action="go")
    model.cpt("coin", {True: 0.3, False: 0.7})
    model.reward("bell", 1, when="x = 0")
    model.reward("heads", 1, when="coin = true")
    model.cost(2, action="rest")
    solution = fm.solve(model.build(), engine=engine, max_iterations=10_000)
    bells = -1 / np.expm1(period * np.log(discount))
    assert solution.converged
    assert abs(solution.value() - bells - 0.3 * discount / (1 - discount)) <= solution.error_bound + 1e-9 < 1e-5
    assert solution.explain().to_dict()["components"][0]["scenarios"][1]["frequency"]["go"] == pytest.approx(bells)
    assert solution.evaluate("go").value() == pytest.approx(solution.value(), abs=1e-5)
    assert solution.occupancy()({"x": 0, "coin": False}) == pytest.approx(1 + 0.7 * (bells - 1))


@pytest.mark.slow
def test_a_cycle_beside_much_noise_settles(engine):
    model = fm.Builder(discount=0.999999)
    model.variable("x", range(10), start=0)
    model.action("go")
    model.cpt("x", lambda x: (x + 1) % 10)
    model.reward("bell", 1, when="x = 0")
    for i in range(8):
        model.variable(f"coin{i}", [False, True], start=False)
        model.cpt(f"coin{i}", {True: {True: 0.75, False: 0.25}, False: {True: 0.25, False: 0.75}}, given=f"coin{i}")
        model.reward(f"heads{i}", 2.0**-i, when=f"coin{i} = true")
    solution, g = fm.solve(model.build(), engine=engine, max_iterations=10_000), 0.999999
    heads = (2 - 2**-7) * (0.5 / (1 - g) - 0.5 / (1 - g / 2))
    assert solution.converged
    assert solution.value() == pytest.approx(heads - 1 / np.expm1(10 * np.log(g)), abs=solution.error_bound + 1e-8)
