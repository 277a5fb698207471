"""Weights on named rewards and costs, in models and in saved files."""

import json
import pickle

import pytest
from conftest import FORD, ROOT
from pytest import approx

import factored_mse as fm

SAVED = ROOT / "tests" / "saved"


def commute(fuel_by_weather=False):
    model = fm.Builder(discount=0.9)
    model.variable("weather", ["dry", "wet"], start="dry")
    for action in "drive", "walk", "ride":
        model.action(action)
    model.cost(3, action="drive", name="fuel")
    model.cost(5, action="walk", name="effort")
    model.cost({"dry": 6, "wet": 7}, given="weather", action="ride", name="fuel" if fuel_by_weather else "fare")
    return model


class TestWeights:
    def test_a_named_cost_takes_its_weight(self):
        solution = fm.solve(commute().build().reweighted({"fuel": 10}))
        assert (solution.action(), solution.value()) == ("walk", approx(-50))

    def test_named_costs_are_topics(self):
        why = fm.solve(commute().build()).why()
        assert [topic["name"] for topic in why.to_dict()["topics"]] == ["fuel", "effort", "fare"]
        assert "action cost" not in str(why)

    def test_a_name_is_weighted_under_every_action_and_rule(self):
        model = commute(fuel_by_weather=True)
        model.cost(1, action="drive", name="fuel", when="weather = dry")
        model.reward("fuel", -1)
        q = fm.solve(model.build().reweighted({"fuel": 10})).q_values()
        assert q == approx({"drive": -50 - 135, "walk": -150, "ride": -70 - 135})

    def test_named_costs_survive_saving(self):
        mdp = pickle.loads(pickle.dumps(commute().build()))
        assert fm.solve(mdp.reweighted({"fuel": 10})).value() == approx(-50)

    def test_a_weight_on_nothing_warns_and_claims_nothing(self):
        model = commute()
        model.cost(0, name="toll")
        with pytest.warns(fm.ModelWarning, match="toll changes nothing"):
            assert fm.solve(model.build().reweighted({"toll": 2})).why().to_dict()["caveats"] == []

    def test_a_weight_on_a_merged_term_is_refused(self, loads):
        mdp = loads(
            "(variables (x a b)) dd fuel (3) enddd dd same (SAMEx) enddd "
            "action go x (same) cost (fuel) endaction action stay x (same) cost (5) endaction reward (0) discount 0.9"
        )
        with pytest.raises(fm.InputError, match=r"merged with other costs.*'action cost'"):
            mdp.reweighted({"fuel": 10})

    @pytest.mark.parametrize("again", [3, 2, 1])
    def test_a_weight_replaces_that_of_a_saved_file(self, run, tmp_path, again):
        run("solve", FORD, "--weight", "journey=3", "--save", saved := tmp_path / "ford.npz")
        found, fresh = (
            json.loads(run("solve", file, "--weight", f"journey={again}", "--json").stdout) for file in (saved, FORD)
        )
        assert (found["q"], found["caveats"]) == (approx(fresh["q"]), fresh["caveats"])

    def test_a_topic_that_was_saved_at_0_cannot_come_back(self, run, tmp_path):
        run("solve", FORD, "--weight", "comfort=0", "--save", saved := tmp_path / "ford.npz")
        assert run("solve", saved, "--weight", "comfort=0").exit_code == 0
        assert "saved with comfort at weight 0" in run("solve", saved, "--weight", "comfort=2").stderr

    def test_the_weights_of_a_format_2_file_are_known(self, run):
        file = ROOT / "tests" / "saved" / "reweighted-format-2.npz"
        found, fresh = (json.loads(run("solve", f, "--weight", "journey=3", "--json").stdout) for f in (file, FORD))
        assert (found["q"], found["caveats"]) == (approx(fresh["q"]), fresh["caveats"])


def test_a_weight_that_an_old_file_can_only_half_apply_is_refused():
    with pytest.raises(fm.InputError, match="'fare' cannot be given a weight"):
        fm.load(SAVED / "named-costs-format-2.npz").reweighted({"fare": 10})
