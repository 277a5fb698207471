"""The worked example, whose figures were derived independently."""

import numpy as np
import pytest
from conftest import FORD

import factored_mse as fm

TABLE = [
    ("journey", -30, {"state": {"place": ["river"]}}, [0, 0.327273, 0]),
    ("journey", 0, {"state": {"place": ["bank", "bridge"]}}, [1.989011, 1.292927, 2.790110]),
    ("journey", 10, {"state": {"place": ["home"]}}, [8.010989, 8.379800, 7.209890]),
    ("comfort", -1, {"state": {"boots": ["wet"]}}, [0, 3.424675, 0]),
    ("comfort", 0, {"state": {"boots": ["dry"]}}, [10, 6.575325, 10]),
    ("action cost", -0.5, {"state": {}, "actions": ["wade"]}, [0, 1.327273, 0]),
    ("action cost", 0, {"state": {}, "actions": ["walk", "wait"]}, [10, 8.672727, 10]),
]


def test_the_table(ford):
    certificate = ford.explain({"place": "bank", "boots": "dry"}).to_dict()
    rows = [(c["name"], s) for c in certificate["components"] for s in c["scenarios"]]
    assert [(name, s["reward"], *s["when"]) for name, s in rows] == [row[:3] for row in TABLE]
    frequencies = np.array([list(s["frequency"].values()) for _, s in rows])
    assert frequencies == pytest.approx(np.array([row[3] for row in TABLE]), abs=1e-6)
    assert certificate["q"] == pytest.approx({"walk": 80.109890, "wade": 69.891508, "wait": 72.098901}, abs=1e-6)


def test_the_proof(ford):
    explanation = ford.explain()
    certificate = explanation.to_dict()
    assert [(t["component"], t["scenario"], t["template"], t["direction"]) for t in explanation.terms] == [
        (0, 2, 3, None),
        (0, 1, 3, None),
        (1, 1, 2, "high"),
    ]
    assert explanation.terms[0]["text"] == "walk is likely to take you to place = home about 8.01 times."
    assert (certificate["bound"], certificate["threshold"]) == pytest.approx((75.10989, 72.098901))
    assert (explanation.sufficient, explanation.optimal, explanation.max_loss) == (True, True, 0)
    assert "80.11 + 0 + 0 - 5 (the rest, at worst) = 75.11 > 72.1 (wait)" in str(explanation)


def test_ties_are_named_and_the_first_is_advised(ford):
    explanation = ford.explain({"place": "home"})
    assert (explanation.action, explanation.tied, explanation.optimal) == ("walk", ["walk", "wait"], False)
    assert "walk and wait tie" in str(explanation)
    assert "No action differs here" in str(explanation)


def test_a_horizon_ends_with_the_last_reward():
    solution = fm.solve(fm.load(FORD, horizon=2, discount=1))
    wade = -0.5 + 0.8 * (9 + 9.2) + 0.2 * (-31 - 0.5 - 16)
    assert solution.q_values() == pytest.approx({"walk": 9, "wade": wade, "wait": 0.5})
    assert solution.q_values(steps_left=1) == pytest.approx({"walk": 0, "wade": 0.5, "wait": 0})
    assert (solution.value({"place": "home"}, steps_left=0), solution.action(steps_left=0)) == (10, None)


def test_the_iteration_cap_is_reported():
    solution = fm.solve(fm.load(FORD), max_iterations=3)
    assert (solution.converged, solution.iterations) == (False, 3)
    assert 1e-6 < abs(solution.value() - 80.10989) <= solution.error_bound
    assert "Not converged" in str(solution.explain())


def test_a_higher_cap_gives_a_lower_bound():
    mdp = fm.load("example:hazard")
    bounds = [fm.solve(mdp, max_iterations=cap).error_bound for cap in (2, 5, 20, 80)]
    assert bounds == sorted(bounds, reverse=True)


def test_a_tolerance_tightens_epsilon_but_never_loosens_it(loads):
    assert fm.solve(loads(FORD.read_text().replace("0.001", "1e-10"))).error_bound <= 1e-10
    assert fm.solve(loads(FORD.read_text().replace("0.001", "5"))).error_bound <= 1e-6
