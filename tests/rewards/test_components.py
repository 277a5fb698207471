import sys

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._model import sets
from factored_mse._presenting.wording import wording_of
from factored_mse._rewards.noise import denoised

X, Y = "(x (a ({})) (b ({})))", "(y (p ({})) (q ({})) (r ({})))"


def text(costs, reward="(0)", dds=""):
    actions = (f"action a{i} x (0.5) y (0.2 0.3 0.5) cost {cost} endaction" for i, cost in enumerate(costs))
    return f"(variables (x a b) (y p q r)) init (1) {dds} {' '.join(actions)} reward {reward} discount 0.5"


def components(mdp, **options):
    listed = fm.solve(mdp).explain(**options).to_dict()["components"]
    return {c["name"]: (c["source"], [s["reward"] for s in c["scenarios"]]) for c in listed}


def tree(f):
    return X.replace("({})", "{}").format(*(Y.format(*(f(x, y) for y in range(3))) for x in range(2)))


def test_reward_terms_are_named_after_their_dd_or_variables(loads):
    mdp = loads(text(["(0)"], f"[+ (fun) [+ {Y.format(0, 1, 1)} (0)] (2)]", f"dd fun {X.format(3, -1)} enddd"))
    assert components(mdp) == {"fun": ("reward", [-1, 3]), "y": ("reward", [0, 1]), "constant reward": ("reward", [2])}


def test_costs_are_regrouped_across_actions(loads):
    common, other = X.format(-1, 0), Y.format(0, 0, 2)
    costs = [f"[+ {common} {other}]", f"[+ {X.format(-0.25, 0.75)} {Y.format(4, 0, 0)}]", f"[+ {common} (0.5)]"]
    assert components(loads(text(costs))) == {
        "x": ("cost", [0, 1]),
        "action cost by y": ("cost", [-4, -2, 0]),
        "action cost": ("cost", [-0.75, -0.5, 0]),
    }


def test_costs_written_as_one_tree_are_split_despite_noise(loads):
    effort = [(0, 0), (0.1, 0.3), (0, 0.7)]
    costs = [tree(lambda x, y, e=e: (e[x] - 0.3) + (0.3 - 20 * (y == 2))) for e in effort]
    assert components(loads(text(costs))) == {
        "y": ("cost", [0, 20]),
        "action cost by x": ("cost", [-0.7, -0.3, -0.1, 0]),
    }
    assert list(components(loads(text(costs)), split="none")) == ["action cost by x, y"]


def test_only_split_all_splits_the_reward(loads):
    mdp = loads(text(["(0)"], tree(lambda x, y: 5 * x + (y == 1))))
    assert components(mdp) == {"x, y": ("reward", [0, 1, 5, 6])}
    assert components(mdp, split="all") == {"x": ("reward", [0, 5]), "y": ("reward", [0, 1])}


def test_a_real_interaction_beside_a_huge_leaf_is_not_dropped(loads):
    mdp = loads(text([tree(lambda x, y: 1e12 * (x == 0) + (x == 1 and y == 1))]))
    assert components(mdp) == {"x, y": ("cost", [-1e12, -1, 0])}


def test_noise_is_relative():
    assert denoised(np.array([-19.999999999999996, -20, 0.1 + 0.2, 0.3, 5e-17])).tolist() == [-20, -20, 0.3, 0.3, 0]
    for distinct in ([0, 1e-12, 1e12], [0, 1, 1e18], [0, 1e-20, 2e-20]):
        assert denoised(np.array(distinct)).tolist() == distinct


@pytest.mark.parametrize("engine", ["cudd", "autoref"])
def test_scenarios_read_as_short_covers_on_either_engine(loads, monkeypatch, engine):
    monkeypatch.setattr(sets, "new_bdd_manager", pytest.importorskip(f"dd.{engine}").BDD)
    solution = fm.solve(loads(text(["(0)", "(0.1)"], tree(lambda x, y: 1 * (x == 0 or y == 2)))))
    wording = wording_of(solution._values.problem.breakdown())
    assert [wording.scenario(i).label for i in range(4)] == [
        "x = b, y != r",
        "(x = a) or (y = r)",
        "choosing a1",
        "choosing a0",
    ]
    assert isinstance(solution.mdp._problem.sets.bdd, sys.modules[f"dd.{engine}"].BDD)


def test_text_shows_three_alternatives(loads):
    names = "abcde"
    keep = " ".join(f"{x} ({x} (1) (0))" for x in names)
    any_true = "(a (1) (b (1) (c (1) (d (1) (e (1) (0))))))"
    mdp = loads(f"variables ({' '.join(names)}) action go {keep} endaction reward {any_true} discount 0.5")
    assert wording_of(mdp._problem.breakdown()).scenario(1).label == "(a = true) or (b = true) or (c = true) and 2 more"
