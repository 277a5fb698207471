"""Forecasts as a user meets them: the worked example, rare and slow events, the table and the plot."""

import json
import pickle
from fractions import Fraction

import pytest
from conftest import ENGINES, FORD
from pytest import approx

import factored_mse as fm


def test_the_ford(ford, run):
    found = json.loads(run("forecast", FORD, "--event", "place = river", "--within", 3, "--json").stdout)
    assert (found["event"], found["within"], found["by_step"]["wade"]) == ("place = river", 3, [0.2, 0.2, 0.2])
    assert found["chance"] == {"walk": 0, "wade": 0.2, "wait": 0}
    assert found["steps_until"] == {"walk": None, "wade": 1, "wait": None}
    home = ford.forecast("place = home")
    assert home.chance == {"walk": 1, "wade": 1, "wait": 1} and len(home.to_dict()["by_step"]["walk"]) == 20
    assert home.steps_until == approx({"walk": 1 + 1 / 0.9, "wade": 1 + 0.2 * (3 + 1 / 0.9), "wait": 2 + 1 / 0.9})
    assert pickle.loads(pickle.dumps(home)).to_dict() == home.to_dict()


def test_the_state_now_does_not_count(ford):
    assert ford.forecast("place = bank").chance == approx({"walk": 0, "wade": 0.2, "wait": 1})


def test_the_table_is_in_the_domains_words():
    text = str(fm.solve(fm.load("example:ford")).forecast("place = home", within=3))
    assert "The chance that you are home within the next 3 hours:" in text
    assert ["walking", "(advised)", "99%", "2.09", "0%", "90%"] in map(str.split, text.splitlines())


def test_a_named_event_has_its_own_time_and_a_policy_its_own_forecast(run, tmp_path):
    (words := tmp_path / "words.toml").write_text('[events]\n"a soaking" = { when = "place = river", within = 2 }')
    (rules := tmp_path / "rules.toml").write_text('otherwise = "wade"')
    result = run("forecast", FORD, "--event", "a soaking", "--phrases", words, "--policy", rules, "--json")
    assert json.loads(result.stdout)["chance"] == approx({"walk": 0, "wade": 0.2, "wait": 0.2})


def ladder(slip, rungs=6):
    """Each rung is climbed with the chance `slip`; otherwise the run falls off for good."""
    model = fm.Builder(discount=0.5)
    model.variable("rung", [*range(rungs + 1), "off"], start=0)
    model.action("climb")
    model.cpt("rung", lambda rung: {rung + 1: slip, "off": 1 - slip}, when=f"~(rung in ({rungs}, off))")
    return model.build()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("slip", [1e-2, 1e-9, 1e-30])
def test_a_tiny_chance_has_all_its_digits(engine, slip):
    found = fm.solve(ladder(slip), engine=engine).forecast("rung = 6")
    assert found.chance["climb"] == approx(float(Fraction(slip) ** 6), rel=1e-8, abs=0)
    assert found.steps_until["climb"] == approx(6)


def wear(rate):
    model = fm.Builder(discount=0.9)
    model.variable("part", ["new", "worn", "broken", "retired"], start="new")
    model.action("use")
    model.cpt("part", {"new": 1 - rate, "worn": rate}, when="part = new")
    model.cpt("part", {"worn": 1 - 4 * rate, "broken": rate, "retired": 3 * rate}, when="part = worn")
    return model.build()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rate", [1e-2, 1e-7])
def test_a_slow_event(engine, rate):
    found = fm.solve(wear(rate), engine=engine).forecast("part = broken")
    assert (found.chance["use"], found.steps_until["use"]) == approx((0.25, 1.25 / rate))


def test_one_that_is_too_slow_for_doubles_is_refused():
    with pytest.raises(fm.LimitError, match="so many steps"):
        fm.solve(wear(1e-15)).forecast("part = broken")


def test_where_the_run_has_ended_there_is_nothing_to_forecast(tmp_path):
    found = fm.solve(fm.load("example:road")).forecast("being stranded", {"place": "town"})
    assert found.chance == {} and "The goal has been reached" in str(found)
    found.plot(tmp_path / "empty.svg")


def test_the_plot_keeps_names_as_text(ford, run, tmp_path):
    ford.forecast("place = home", phrases={"actions": {"walk": r"$\\bad{ $"}}).plot(path := tmp_path / "a.png")
    assert path.read_bytes().startswith(b"\x89PNG")
    assert run("forecast", FORD, "--event", "place = home", "--plot", tmp_path / "b.svg").exit_code == 0
    assert "chance so far" in (tmp_path / "b.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--event", "place = rivr"], "did you mean 'river'"),
        (["--event", "falling in teh river"], "did you mean 'falling in the river'"),
        (["--event", "place = river", "--within", 0], "within must be"),
        (["--event", "place = river", "--plot", "a.jpg"], "must end in .png"),
    ],
)
def test_bad_questions(run, options, message):
    result = run("forecast", "example:ford", *options)
    assert result.exit_code == 2 and message in result.stderr
