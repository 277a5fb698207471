"""With a short horizon, only the states within it are solved."""

import itertools
import json
import pickle

import pytest
from conftest import slow_after
from pytest import approx

import factored_mse as fm


def counter(bits, horizon):
    """Each step adds 1, or with `skip` may add 2, so that the start leads to every number."""
    model = fm.Builder(horizon=horizon)
    for i in range(bits):
        model.variable(f"b{i}", [False, True], start=False)
    model.action("add")
    model.action("skip", cost=0.25)
    for action, lowest in ("add", 0), ("skip", 1):
        model.cpt(f"b{lowest}", {False: {True: 0.5, False: 0.5}, True: False}, given=f"b{lowest}", action=action)
        for i in range(lowest + 1, bits):
            carry = " & ".join(f"b{j} = true" for j in range(lowest, i))
            model.cpt(f"b{i}", lambda b: not b, given=f"b{i}", action=action, when=carry)
    for i in range(3):
        model.reward(f"bit {i}", lambda b, i=i: b * 2**i, given=f"b{i}")
    return model.build()


class TestShortHorizons:
    @pytest.mark.parametrize("engine", ["auto", "compiled", "explicit", "flat"])
    @pytest.mark.parametrize("horizon", slow_after(2, [0, 1, 3]))
    def test_only_the_states_within_it_are_solved(self, solve, horizon):
        solution, small = solve(counter(40, horizon)), fm.solve(counter(6, horizon))
        assert solution.statistics["states"] <= 2 * horizon + 1
        for each in solution, pickle.loads(pickle.dumps(solution)):
            for state, left in itertools.product([None, {"b0": True}, {"b2": True, "b4": True}], range(horizon + 1)):
                assert each.value(state, steps_left=left) == approx(small.value(state, steps_left=left))
                found, expected = (s.why(state, steps_left=left).to_dict() for s in (each, small))
                assert (found["action"], found["q"]) == (expected["action"], approx(expected["q"]))
                assert [t["share"] for t in found["topics"]] == [approx(t["share"]) for t in expected["topics"]]
            assert each.evaluate("add").loss() == approx(small.evaluate("add").loss())
            assert each.occupancy().of("b1 = true") == approx(small.occupancy().of("b1 = true"))

    def test_a_diagram_is_undefined_where_the_horizon_was_not_followed(self):
        values = fm.solve(counter(40, 3)).value_diagram()
        with pytest.raises(fm.InputError, match="undefined"):
            values({"b0": True})

    @pytest.mark.slow
    @pytest.mark.parametrize(("domain", "instance"), [("Traffic_CTM_MDP_ippc2011", 5), ("SysAdmin_MDP_ippc2011", 9)])
    def test_large_competition_instances(self, run, domain, instance):
        problem = pytest.importorskip("rddlrepository").RDDLRepoManager().get_problem(domain)
        files = problem.get_domain(), "--instance", problem.get_instance(str(instance))
        result = run("why", *files, "--horizon", 1, "--max-memory", "500MB", "--json")
        mdp = fm.load(files[0], instance=files[2], horizon=1)
        data = json.loads(result.stdout)
        assert data["value"] == approx(fm.estimate(mdp, data["action"], episodes=1).value)
        assert data["scope"] == {"kind": "horizon", "states": 1}


def test_reports_at_a_short_horizon_keep_to_the_states_in_reach():
    model = fm.Builder(horizon=2)
    for i in range(3):
        model.action(f"push {i}")
        model.variable(f"x{i}", range(110), start=0)
        model.cpt(f"x{i}", lambda x: {x: 0.5, (x + 1) % 110: 0.5}, given=f"x{i}", action=f"push {i}")
        model.reward(f"r{i}", lambda x, i=i: x % 4 * (1 + i), given=f"x{i}")
    solution = fm.solve(model.build())
    assert solution.statistics["states"] == 10 and solution.summary().rules == {"otherwise": "push 2"}
    assert solution.survey().to_dict()["states"] == 1
    assert solution.evaluate("push 0").loss() == approx(1.5 * 3 - 1.5)
