"""What an expert reads: the cause of a loss, additive parts, negations, units, and the file of phrases."""

import json
import re
import shlex
import tomllib
from importlib.resources import files

import pytest
from conftest import FORD, SHARED

import factored_mse as fm
from factored_mse._api.examples import EXAMPLES
from factored_mse._presenting.numbers import apart, number, percents

NAVIGATION = files("rddlrepository") / "archive" / "competitions" / "IPPC2011" / "Navigation" / "MDP"


def test_a_lost_robot_is_the_reason():
    solution = fm.solve(fm.load(NAVIGATION / "domain.rddl", instance=NAVIGATION / "instance1.rddl"))
    text = str(solution.why(rival="move-north"))
    assert "is 95.1%, against 7.2% for move-north" in text
    assert "once all 12 robot-at variables are false, and the chance of this is 4.9%, against 92.8%" in text


def test_an_additive_reward_is_told_by_its_parts():
    model = fm.Builder(discount=0.9)
    model.variable("served", [False, True], start=False)
    model.variable("wet", [False, True], start=False)
    model.action("rush")
    model.action("shelter")
    model.cpt("served", True, action="rush")
    model.cpt("wet", True, action="rush")
    model.cpt("served", {True: 0.5, False: 0.5}, action="shelter", when="served = false")
    model.reward("r", lambda served, wet: 0.6 * served + 0.4 * (not wet))
    told = fm.solve(model.build()).why().to_dict()["differences"][0]["quantities"]
    assert [(each["event"], each["kind"], each["better"]) for each in told] == [
        ("wet = true", "chance", True),
        ("served = true", "steps_until", False),
    ]


def clinic(**phrases):
    model = fm.Builder(horizon=12)
    model.variable("pain", ["none", "mild", "bad", "worse", "severe"], start="mild")
    model.variable("frail", [False, True], start=True)
    model.variable("alive", [True, False], start=True)
    model.action("treat", cost=500)
    model.action("wait")
    model.cpt("pain", {"severe": 0.3, "mild": 0.7}, action="wait")
    model.cpt("alive", {True: 0.99, False: 0.01}, when="alive = true")
    model.reward("life", 5000, when="alive = true")
    model.reward("comfort", 2000, when="pain != severe & frail = true & alive = true")
    values = {
        "pain": {"severe": "pain is severe"},
        "frail": {"true": "she is frail"},
        "alive": {"true": "she is alive"},
    }
    model.phrases({"values": values, "units": {"step": ["quarter", "quarters"], "value": "dollars"}})
    return fm.solve(model.build())


def test_a_negation_is_never_left_to_reach_over_an_and():
    solution, negation = clinic(), {"values": {"pain": {"not severe": "pain is not severe"}}}
    assert "pain != severe, she is frail and she is alive" in str(solution.explain())
    assert "pain is not severe, she is frail and she is alive" in str(solution.explain(phrases=negation))
    labels = str(solution.evaluate("wait").explain(phrases=negation)) + str(solution.why_not("wait", phrases=negation))
    assert "not so that" not in labels and ") or (" not in labels


def test_units_and_round_figures():
    solution = clinic()
    for answer in solution.why(), solution.explain(), solution.evaluate("wait").losses(), solution.summary(max_rules=1):
        assert not re.search(r"\bsteps?\b|\d{5,}\.\d", str(answer)), answer
    assert "12 quarters left" in str(solution.why()) and " dollars" in str(solution.explain())
    assert "counts now and after each quarter that is left, so up to 13 times" in str(solution.explain())


def test_no_time_in_why_is_longer_than_the_time_that_is_left():
    model = fm.Builder(horizon=12)
    model.variable("well", [True, False], start=True)
    model.action("care")
    model.action("neglect")
    model.cpt("well", {True: 0.6, False: 0.4}, action="neglect")
    model.cpt("well", True, action="care")
    model.reward("health", 1, when="well = true")
    model.phrases({"values": {"well": {"true": "she is well"}}})
    (told,) = fm.solve(model.build()).why().to_dict()["differences"][0]["quantities"]
    assert max(told["amount"].values()) <= 12 and told["within"] == 12


@pytest.mark.parametrize(
    ("told", "expected"),
    [
        (apart(2.111, 3.111), ("2.1", "3.1")),
        (apart(12, 13), ("12", "13")),
        (apart(7547.8, 7667.7), ("7,548", "7,668")),
        (apart(4.921, 4.987), ("4.92", "4.99")),
        (apart(0.0004, 30), ("0.0004", "30")),
        (percents(0.115, 0.2), ["11.5%", "20%"]),
        (percents(0.08451, 0.08529), ["8.45%", "8.53%"]),
        (percents(0.00002, 0.99996), ["0.002%", "99.996%"]),
        (percents(1 - 1e-9, 1), ["over 99.999%", "100%"]),
        (number(58519.855318), "58,520"),
    ],
)
def test_figures(told, expected):
    assert told == expected


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_shipped_domain_has_units_events_and_words_for_its_start(name):
    phrases = tomllib.loads((mdp := fm.load(f"example:{name}")).phrases_template())
    assert phrases["units"]["step"] != ["step", "steps"] and phrases["units"]["value"] and phrases["events"]
    assert not [x for x, value in mdp.start.items() if "=" in phrases["values"][x][value]]


@pytest.mark.parametrize("source", [FORD, "example:ford", "example:road", "example:hazard"])
def test_the_file_to_fill_in_has_every_name_and_changes_nothing(run, tmp_path, source):
    path = tmp_path / "words.toml"
    assert run("phrases", source, path).exit_code == 0
    phrases, mdp = tomllib.loads(path.read_text("utf-8")), fm.load(source)
    assert tuple(phrases["actions"]) == mdp.actions
    assert all(set(values) <= set(phrases["values"][x]) for x, values in mdp.variables.items())
    assert list(phrases["topics"]) == [
        topic["name"] for topic in fm.solve(mdp).why().to_dict()["topics"] if topic["components"]
    ]
    for command in "why", "explain", "summary":
        assert run(command, source, "--phrases", path).output == run(command, source).output
    assert run("phrases", source).stdout == path.read_text("utf-8")
    assert "would be lost" in run("phrases", source, path).stderr


def test_odd_names_survive_the_file(tmp_path):
    model = fm.Builder(discount=0.5)
    model.variable('a "b".c', ["not x", "x", "é\\"], start="x")
    model.variable("d", [0, 1], start=0)
    model.action("go = *")
    model.reward("r*", 1, when='"a ""b"".c" = x & d = 0')
    model.reward("rest", 2, when="d = 1")
    (mdp := model.build()).phrases_template(path := tmp_path / "words.toml")
    assert str(fm.solve(mdp).explain(phrases=path)) == str(fm.solve(mdp).explain())


@pytest.mark.parametrize(
    "entry", [{"a fall": "place = river"}, {"place = river": "a fall"}, {"a fall": {"when": "place = river"}}]
)
def test_every_why_gives_the_chance_of_a_named_event(ford, entry):
    why = ford.why(rival="wade", phrases={"events": entry})
    assert why.to_dict()["events"] == [
        {"event": "place = river", "name": "a fall", "within": None, "chance": {"walk": 0, "wade": 0.2}}
    ]
    assert re.search(r"a fall at some point +0% +20%", str(why))


@pytest.mark.parametrize(
    ("phrases", "message"),
    [
        ({"events": {"a fall": "place = rivr"}}, r"\[events\] 'a fall'.*did you mean 'river'"),
        ({"events": {"place = rivr": "a fall"}}, "did you mean 'river'"),
        ({"events": {"a fall": {"when": "place = river", "within": 0}}}, "within must be"),
        ({"events": {"a fall": {"if": "place = river"}}}, "expected the key when"),
        ({"units": {"step": "day"}}, "a singular and a plural"),
        ({"units": {"valeu": "euros"}}, "did you mean 'value'"),
        ({"values": {"place": {"not rivr": "dry"}}}, "did you mean 'river'"),
    ],
)
def test_bad_phrases(ford, phrases, message):
    with pytest.raises(fm.InputError, match=message):
        ford.why(phrases=phrases)


def no_start(tmp_path):
    """The choice matters in one state of 4,096."""
    model = fm.Builder(discount=0.5)
    for i in range(12):
        model.variable(f"lamp {i}", ["off", "on, bright"])
    model.action("idle")
    model.action("sell")
    model.cost(-1, action="sell", when=" & ".join(f'"lamp {i}" = "on, bright"' for i in range(12)))
    fm.solve(model.build()).save(path := tmp_path / "no start.npz")
    return path


@pytest.mark.parametrize("source", ["lamps", "factory"])
def test_a_model_with_no_start_answers_and_shows_a_command_that_works(run, tmp_path, source):
    if not (path := no_start(tmp_path) if source == "lamps" else SHARED / "hoey" / "factory.dat").exists():
        pytest.skip("the public files are absent")
    text = run("why", path, "--discount", 0.5).stdout
    assert "since the model has no start" in text and "does better" in text
    program, *arguments = shlex.split(text.splitlines()[-1])
    again = json.loads(run(*arguments, "--json").stdout)
    assert (program, again["discount"], again["filled_in"]) == ("factored-mse", 0.5, []) and again["reasons"]
    assert again["state"] == json.loads(run("why", path, "--discount", 0.5, "--json").stdout)["state"]
