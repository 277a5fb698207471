"""The highest probability of the goal: when it is the objective, and how costs still count under it."""

import pickle

import numpy as np
import pytest
from conftest import ENGINES, slow_after
from goal_problems import random_goal_problem
from pytest import approx

import factored_mse as fm

GOAL_ENGINES = [engine for engine in ENGINES if engine != "dense"]


def rescue(**timing):
    model = fm.Builder(**timing)
    model.variable("place", ["base", "town", "swamp"], start={"base": 0.99, "swamp": 0.01})
    model.action("helicopter", cost=1000)
    model.action("bus", cost=1)
    model.cpt("place", "town", action="helicopter")
    model.cpt("place", {"town": 0.5, "base": 0.5}, action="bus")
    model.precondition(["helicopter", "bus"], "place = base")
    model.goal("place = town")
    return model.build()


class TestCostsStillCount:
    @pytest.mark.parametrize("engine", [*GOAL_ENGINES, "blocks"])
    @pytest.mark.parametrize("objective", [None, "probability"])
    def test_the_cheapest_of_the_likeliest(self, solve, objective):
        solution = solve(rescue(), objective=objective)
        for each in solution, pickle.loads(pickle.dumps(solution)):
            assert (each.objective, each.action(), each.value()) == ("probability", "bus", approx(0.99))
            assert (each.goal_probability(), each.expected_steps()) == approx((0.99, 1.98))

    def test_the_answer_says_why(self):
        why = fm.solve(rescue()).why()
        assert "since it cannot be made sure from the start" in str(why)
        assert "on average, against 1,000 for helicopter" in str(why)
        assert why.to_dict()["extra_costs"] == approx({"helicopter": 998})

    @pytest.mark.parametrize("command", ["solve", "why", "explain", "summary", "survey"])
    def test_every_command_refuses_a_cost_that_has_no_value(self, run, tmp_path, command):
        fm.solve(rescue()).save(saved := tmp_path / "rescue.npz")
        result = run(command, saved, "--objective", "cost")
        assert result.exit_code == 2
        assert "0.99" in result.stderr and "--dead-end-cost" in result.stderr

    def test_and_so_does_python(self):
        for ask in fm.solve, lambda mdp, **options: fm.evaluate(mdp, "bus", **options):
            with pytest.raises(fm.ModelError, match=r"0\.99.*dead_end_cost"):
                ask(rescue(), objective="cost")
            assert ask(rescue(), objective="cost", start={"place": "base"}).value() == approx(-2)
            assert ask(rescue()).objective == "probability"

    @pytest.mark.parametrize("engine", ["explicit", "blocks"])
    @pytest.mark.parametrize("seed", range(25))
    def test_against_linear_programs(self, solve, seed):
        problem = random_goal_problem(seed)
        solution = solve(problem.mdp, objective="probability", all_states=True)
        chance, q = problem.probability()
        going = (chance > 1e-12) & ~problem.goal
        likeliest = (np.nan_to_num(q, nan=-1) > chance - 1e-9) & going
        best = problem.least_solution(likeliest, problem.rewards, [(None, None) if g else (0, 0) for g in going])
        arrives, earns, _ = problem.following([solution.action(state) for state in problem.states])
        assert (arrives, earns) == (approx(chance, abs=1e-8), approx(best, abs=1e-6))

    @pytest.mark.parametrize("engine", [*ENGINES, "blocks"])
    @pytest.mark.parametrize("seed", slow_after(2, range(8)))
    def test_within_a_horizon_against_backward_induction(self, solve, seed):
        problem = random_goal_problem(seed, horizon=4)
        solution = solve(problem.mdp, objective="probability", all_states=True)
        every, allowed = np.arange(len(problem.states)), problem.allowed
        ours = best = np.array([problem.goal, 0 * every, 0 * every], dtype=float)
        now = np.array([0 * problem.rewards, problem.rewards, -np.ones(allowed.shape)])
        for left in range(1, 5):
            q, rows = now + (problem.moves @ best.T).transpose(2, 0, 1), allowed
            for criterion in q:
                rows = rows & (criterion >= np.where(rows, criterion, -np.inf).max(axis=0) - 1e-9)
            best = np.where(allowed.any(axis=0), q[:, rows.argmax(axis=0), every], best)
            taken = [int((solution.action(state, steps_left=left) or "a0")[1:]) for state in problem.states]
            own = (now + (problem.moves @ ours.T).transpose(2, 0, 1))[:, taken, every]
            ours = np.where(allowed.any(axis=0), own, ours)
            assert ours == approx(best)
            assert [solution.value(state, steps_left=left) for state in problem.states] == approx(best[0])
        for s in every[:: len(every) // 3]:
            state = problem.states[s]
            assert (solution.goal_probability(state), solution.expected_steps(state)) == approx(
                (best[0, s], -best[2, s])
            )
            proof = solution.explain(state).to_dict()
            assert proof["sufficient"] and solution.why(state).to_dict()["sufficient"]
            scenarios = [scenario for component in proof["components"] for scenario in component["scenarios"]]
            for action, value in proof["q"].items():
                assert sum(sc["reward"] * sc["frequency"][action] for sc in scenarios) == approx(value)
        assert solution.evaluate(solution.action).value() == approx(best[0, 0])


def jet_or_bus():
    model = fm.Builder()
    model.variable("x", ["home", "town", "lost"], start={"home": 0.9, "lost": 0.1})
    model.action("jet", cost=500)
    model.action("bus", cost=2)
    model.cpt("x", "town", action="jet")
    model.cpt("x", {"town": 0.25, "home": 0.75}, action="bus")
    model.precondition(["jet", "bus"], "x = home")
    model.goal("x = town")
    return fm.solve(model.build())


def test_under_probability_a_summary_and_a_policy_report_count_the_costs():
    solution = jet_or_bus()
    assert solution.summary().rules == {"otherwise": "bus"}
    assert "its choice costs 492 more" in str(solution.evaluate("jet").explain())
    for report in solution.summary(), solution.evaluate("jet").losses():
        assert "Objective: the highest probability" in str(report)
