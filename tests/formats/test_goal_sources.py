"""Every source of models can state a goal, and no export turns one into a model with other values."""

import json

import numpy as np
import pytest
from conftest import FORD, ROOT

import factored_mse as fm

# start, middle, home, ditch. Home has no transitions, and the ditch allows no action.
STATES = ["start", "middle", "home", "ditch"]
MOVES = np.zeros((2, 4, 4))
MOVES[0, 0, 1] = MOVES[:, 1, 2] = 1
MOVES[1, 0, 2:] = 0.9, 0.1
PAY = np.array([[-1, -1], [-1, -2], [0, 0], [-np.inf, -np.inf]])


def goal_states(mdp):
    return [tuple(mdp._model.names.named(row).values()) for row in mdp._model.goal.states().tolist()]


def trip(**options):
    model = fm.Builder(**options)
    model.variable("place", STATES, start="start")
    model.action("long", cost=1)
    model.action("short", cost=1)
    model.cpt("place", "middle", action="long", when="place = start")
    model.cpt("place", {"home": 0.9, "ditch": 0.1}, action="short", when="place = start")
    model.cpt("place", "home", when="place = middle")
    model.cpt("place", "start", when="place = home")
    model.precondition(["long", "short"], "place != ditch")
    return model


def test_a_builders_goals_are_alternatives_and_allow_no_action():
    model = trip()
    model.goal("place = home")
    first = model.build()
    model.goal(lambda place: place == "middle")
    model.goal({place: place == "home" for place in STATES}, given="place")
    assert goal_states(first) == [("home",)]
    assert goal_states(model.build()) == [("middle",), ("home",)]
    assert [allowed.at([s]) for allowed in first._model.allowed for s in range(4)] == [1, 1, 0, 0] * 2
    assert (first.discount, first.horizon, first._model.caveats) == (1, None, ())


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("place = home & place = ditch", "the goal: no state meets"),
        (lambda place: False, "the goal: no state meets"),
        ("place = hom", "did you mean 'home'"),
        (lambda place_next: True, "current state only"),
        (lambda place: 2, "True or False"),
    ],
)
def test_a_bad_goal_leaves_the_builder_without_one(goal, message):
    model = trip()
    with pytest.raises(fm.InputError, match=message):
        model.goal(goal)
    with pytest.raises(fm.ModelError, match="needs a horizon or a goal"):
        model.build()


@pytest.mark.parametrize(
    "goal",
    [
        *("home", "state = home", 2, np.int64(2), {"state": "home"}),
        *(["home"], {2}, np.array([2]), [False, False, True, False], np.arange(4) == 2),
    ],
)
def test_the_forms_of_a_goal_in_arrays(goal):
    assert goal_states(fm.from_arrays(MOVES, PAY, states=STATES, goal=goal)) == [("home",)]


@pytest.mark.parametrize("goal", ["x = 1 & y = 0", 2, [{"x": 1, "y": 0}], np.array([[False, False], [True, False]])])
def test_a_goal_over_several_variables(goal):
    assert goal_states(fm.from_arrays(MOVES, PAY, variables={"x": range(2), "y": range(2)}, goal=goal)) == [("1", "0")]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("hom", "did you mean 'home'"),
        (4, "from 0 to 3"),
        (-1, "from 0 to 3"),
        ([0, 0, 1, 0], "dtype=bool"),
        ([True, False], "4 booleans"),
        (2.0, "4 booleans"),
        (np.zeros((4, 1), dtype=bool), "4 booleans"),
        ("middle", "'home' sum to 0"),
    ],
)
def test_bad_goals_in_arrays(goal, message):
    with pytest.raises(fm.InputError, match=message):
        fm.from_arrays(MOVES, PAY, states=STATES, goal=goal)


@pytest.mark.parametrize("goal", [[], [False] * 2, "state > 5"])
def test_an_empty_goal_in_arrays(goal):
    with pytest.raises(fm.ModelError, match="no state meets the goal"):
        fm.from_arrays([np.eye(2)], [0, 0], goal=goal)


def test_ends_are_exported_as_absorbing_and_free():
    model = trip()
    model.reward("being there", 5, when="place = home")
    model.goal("place = home")
    for mdp in model.build(), fm.from_arrays(MOVES, PAY, goal=2):
        with pytest.warns(fm.ModelWarning, match="a dead end is as good as the goal"):
            moves, pay = mdp.to_arrays()
        assert moves[:, :2] == pytest.approx(MOVES[:, :2])
        assert (moves[:, 2:] == np.eye(4)[2:]).all() and not pay[2:].any() and (pay[0] == -1).all()


@pytest.fixture
def saved_ford(ford, tmp_path):
    ford.save(tmp_path / "ford.npz")
    return tmp_path / "ford.npz"


def test_a_goal_is_added_to_whatever_is_loaded(saved_ford, tmp_path):
    (bare := tmp_path / "bare.spudd").write_text(FORD.read_text().replace("discount", "// discount"))
    for path, discount in (FORD, 1), ("example:ford", 1), (saved_ford, 1), (bare, None):
        mdp = fm.load(path, goal="place = home", discount=discount)
        assert goal_states(mdp) == [("home", "dry"), ("home", "wet")] and mdp.discount == 1
        (caveat,) = mdp._model.caveats
        assert "goal states alone, and never counts" in caveat
    assert fm.load(FORD, goal="place = bridge").discount == 0.9
    assert fm.load(FORD, goal="place = bridge")._model.caveats == ()


def test_a_goal_is_added_to_rddl():
    pytest.importorskip("pyRDDLGym")
    path = ROOT / "tests" / "saved" / "greenhouse.rddl"
    name, values = next(iter(fm.load(path).variables.items()))
    assert {state[0] for state in goal_states(fm.load(path, goal=f'"{name}" = "{values[0]}"'))} == {values[0]}


def test_the_command_line_takes_a_goal(run, saved_ford, tmp_path):
    assert (
        json.loads(run("info", saved_ford, "--goal", "place = home", "--discount", 1, "--json").stdout)["discount"] == 1
    )
    for arguments, message in [
        (["info", FORD, "--goal", "place = hom"], "did you mean 'home'"),
        (["solve", saved_ford, "--goal", "place = home & place = bank"], "no state meets the goal"),
        (["convert", FORD, tmp_path / "out", "--goal", "place = home"], "it has a goal"),
    ]:
        result = run(*arguments)
        assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "out").exists()
