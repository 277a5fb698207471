"""Where the start is random, values and losses are means over it."""

import itertools
import json

import pytest
from conftest import ENGINES
from pytest import approx

import factored_mse as fm


def lottery(**timing):
    model = fm.Builder(**timing)
    model.variable("purse", [0, 1, 2], start={0: 0.5, 1: 0.3, 2: 0.2})
    model.variable("luck", [False, True], start={False: 0.75, True: 0.25})
    model.action("hold")
    model.action("save", cost=0.4)
    model.cpt("purse", lambda purse, luck: min(purse + 1 + luck, 2), action="save")
    model.reward("wealth", lambda purse: purse)
    return model.build()


class TestRandomStart:
    def mean(self, f):
        chances = itertools.product({0: 0.5, 1: 0.3, 2: 0.2}.items(), {False: 0.75, True: 0.25}.items())
        return sum(p * q * f({"purse": purse, "luck": luck}) for (purse, p), (luck, q) in chances)

    @pytest.mark.parametrize("engine", ENGINES)
    @pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 3}])
    def test_values_and_losses_are_means(self, solve, timing):
        solution = solve(mdp := lottery(**timing))
        assert solution.value() == approx(self.mean(solution.value)) != solution.value(mdp.start)
        for evaluation in solution.evaluate("hold"), fm.evaluate(mdp, lambda _: "hold"):
            assert evaluation.value() == approx(self.mean(evaluation.value))
            assert evaluation.loss() == approx(self.mean(evaluation.loss))
            assert sum(group["loss"] for group in evaluation.losses().to_dict()["losses"]) == approx(evaluation.loss())
            assert evaluation.why().to_dict()["start_value"] == approx(evaluation.value())
        summary = solution.summary(max_rules=1)
        assert summary.loss == approx(solution.evaluate(summary.rules).loss()) != 0

    def test_with_fewer_steps_left(self):
        solution = fm.solve(mdp := lottery(horizon=3))
        for each in solution, fm.evaluate(mdp, solution.action):
            for left in range(4):
                assert each.value(steps_left=left) == approx(
                    self.mean(lambda s, t=left: solution.value(s, steps_left=t))
                )

    def test_explanations_are_about_the_likeliest_start_and_say_so(self, run, tmp_path):
        solution = fm.solve(mdp := lottery(discount=0.9))
        solution.save(saved := tmp_path / "lottery.npz")
        for command in "solve", "why", "explain":
            data = json.loads(run(command, saved, "--json").stdout)
            assert (data["value"], data["start_value"]) == approx((solution.value(mdp.start), solution.value()))
            assert "the likeliest start" in run(command, saved).stdout

    def test_taxi_is_worth_what_its_policy_earns(self):
        mdp = fm.from_gymnasium(taxi())
        solution = fm.solve(mdp)
        assert (solution.value(), solution.expected_steps()) == approx((7.93, 13.07))
        assert fm.evaluate(mdp, solution.action).expected_steps() == approx(13.07)


def taxi():
    gymnasium = pytest.importorskip("gymnasium")
    return gymnasium.make(next(name for name in gymnasium.registry if name.startswith("Taxi")))


def test_a_start_spread_over_many_states(loads):
    names = [f"x{i}" for i in range(80)]
    start = " ".join(f"({x} ({0.3 + i / 199}) ({0.7 - i / 199}))" for i, x in enumerate(names))
    mdp = loads(
        f"variables ({' '.join(names)}) init [* {start}] action go {' '.join(f'{x} (0.5)' for x in names)} endaction"
        " reward (x0 (1) (0)) discount 0.5"
    )
    assert list(mdp.start.values()) == ["false"] * 40 + ["true"] * 40
    solution = fm.solve(mdp)
    assert (solution.value(mdp.start), solution.value()) == pytest.approx((0.5, 0.8))
    assert solution.statistics["states"] == 2**80
