"""A user's questions at a belief."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from conftest import FORD, ROOT
from factored_mse.domains import tiger as domain
from pytest import approx

import factored_mse as fm
from factored_mse._beliefs import classes, controller, narrowing, search

TWICE = "listen: heard=left; listen: heard=left"


@pytest.fixture(scope="module")
def tiger():
    return fm.solve(fm.load("example:tiger"))


def safe(*, goal=None, needs=None, horizon=None):
    """A dial drifts unseen. Resetting it leaves two of its twelve positions possible."""
    model = fm.Builder(discount=0.9, horizon=horizon)
    model.variable("dial", range(12), start=dict.fromkeys(range(12), 1 / 12))
    model.observation("click", ["no", "yes"])
    for action in "turn", "reset", "pull":
        model.action(action)
    if needs:
        model.precondition("pull", needs)
    model.cpt(
        "dial",
        lambda dial: {min(dial + 1, 3) if dial < 4 else dial: 0.7, dial // 2: 0.3} if dial else {1: 1},
        action="turn",
    )
    model.cpt("dial", {0: 0.6, 1: 0.4}, action="reset")
    model.cpt("dial", dict.fromkeys(range(12), 1 / 12), action="pull")
    model.observe("click", lambda dial_next: {"yes": 0.8, "no": 0.2} if dial_next == 3 else {"yes": 0.1, "no": 0.9})
    model.observe("click", "no", action="reset")
    model.cost(lambda dial: -10 if dial == 3 else 4, action="pull")
    if goal:
        model.goal(goal)
    return model.build()


def test_the_tiger_listens_until_it_has_heard_enough(tiger):
    mdp = tiger.mdp
    assert [tiger.action(each) for each in (None, mdp.belief("listen: left"), mdp.belief(TWICE))] == [
        "listen",
        "listen",
        "open-right",
    ]
    assert 19.3711 - 0.001 <= tiger.value() <= tiger.q_upper()["listen"] <= tiger.value() + 0.001 <= 19.3731
    text = str(tiger.why())
    assert "Listening helps to find out whether the tiger is on the left" in text
    assert "If you hear it on the left twice, the advice is opening the right door" in text
    assert "proved the best" in text and "Caveat" not in text


def test_a_named_state_is_taken_as_seen(tiger, run):
    assert tiger.action({"tiger": "left"}) == "open-right" and tiger.value({"tiger": "left"}) == approx(200)
    answer = json.loads(run("solve", "example:tiger", "--fully-observed", "--json").stdout)
    assert answer["value"] == approx(200) and "observations were ignored" in answer["caveats"][0]
    assert run("solve", FORD, "--fully-observed").stdout == run("solve", FORD).stdout


def test_an_advice_that_is_not_proved_says_so():
    answer = fm.solve(safe(), effort=1e-4).advice(safe().belief("reset: no; turn: yes"))
    found = answer.to_dict()
    assert not found["optimal"] and found["max_loss"] == approx(max(found["q_upper"].values()) - found["value"])
    assert "the best found, and not proved best" in str(answer)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["example:tiger", "--history", "listen"], "step 1 of the history"),
        (["example:tiger", "--history", "listen: left; sniff: left"], "step 2 of the history"),
        (["example:tiger", "--history", "listen: heard=up"], "up"),
        (["example:tiger", "--history", TWICE, "--horizon", 1], "more than the horizon"),
        (["example:tiger", "--history", TWICE, "--state", "tiger=left"], "--history"),
        (["example:tiger", "--effort", 0], "effort"),
        ([FORD, "--history", "walk: x=y"], "no observations"),
    ],
)
def test_a_bad_question_is_refused(run, arguments, words):
    result = run("why", *arguments)
    assert result.exit_code == 2 and words in result.stderr


def test_an_impossible_observation_is_named():
    with pytest.raises(fm.InputError, match="click = yes is impossible after reset at step 2"):
        safe().belief("turn: no; reset: yes")


def test_a_belief_of_another_model_is_refused(tiger):
    with pytest.raises(fm.InputError, match="another model"):
        tiger.action(safe().belief())


@pytest.mark.parametrize(
    ("options", "words"), [({"goal": "dial = 3"}, "goal"), ({"needs": "dial = 3"}, "what is hidden")]
)
def test_what_needs_the_state_names_the_way_out(options, words):
    solution = fm.solve(safe(**options))
    with pytest.raises(fm.ModelError, match=f"{words}.*--fully-observed"):
        solution.action(solution.mdp.belief())
    assert solution.action({"dial": 0}) in solution.mdp.actions


def test_a_model_that_is_out_of_reach_names_the_way_out(monkeypatch):
    monkeypatch.setattr(classes, "MAX_PAIRS", 30)
    with pytest.raises(fm.LimitError, match=r"12 states or more, with 3 actions; .*--fully-observed"):
        fm.solve(safe()).action()


def test_a_time_limit_gives_the_bounds_so_far(monkeypatch, tiger):
    def out_of_time(*_):
        raise fm.TimeLimitError("out of time")

    monkeypatch.setattr(search._Search, "_searched", out_of_time)
    answer = fm.solve(tiger.mdp, time_limit=600).advice().to_dict()
    assert answer["value"] <= 19.3721 and answer["q_upper"]["listen"] >= 19.3711 and not answer["converged"]
    assert "time limit" in answer["caveats"][0]


@pytest.mark.parametrize("horizon", [None, 7])
def test_narrower_classes_change_no_value(monkeypatch, horizon):
    mdp = safe(horizon=horizon)
    beliefs = [
        mdp.belief(history) for history in ("", "reset: no", "reset: no; turn: no; turn: yes", "turn: no; pull: no")
    ]
    whole = fm.solve(mdp)
    answers = [whole.advice(belief).to_dict() for belief in beliefs]
    monkeypatch.setattr(narrowing, "LARGE", 4)
    narrow = fm.solve(mdp)
    for belief, answer in zip(beliefs, answers, strict=True):
        for action, q in narrow.q_values(belief).items():
            assert (
                q <= answer["q_upper"][action] + 1e-6 and answer["q"][action] <= narrow.q_upper(belief)[action] + 1e-6
            )
    assert narrow.value() == approx(whole.value(), abs=0.01)
    assert sorted(narrow._beliefs._listed.classes.sizes) == [2, 4, 12]
    assert pickle.loads(pickle.dumps(narrow)).q_values(beliefs[2]) == narrow.q_values(beliefs[2])


def test_a_large_controller_tells_amounts_that_its_frequencies_confirm(monkeypatch, tiger):
    monkeypatch.setattr(controller, "LARGE_STEP", 0)
    found, exact = fm.solve(tiger.mdp).why().to_dict(), tiger.why().to_dict()
    assert {quantity["kind"] for each in found["differences"] for quantity in each["quantities"]} == {"in_all"}
    for ours, theirs in zip(found["topics"], exact["topics"], strict=True):
        assert ours["share"] == approx(theirs["share"], abs=3 * found["error_bound"])


def test_a_saved_solution_needs_no_search(run, tmp_path, monkeypatch, tiger):
    run("solve", "example:tiger", "--save", path := tmp_path / "tiger.npz")
    expected = tiger.why(tiger.mdp.belief(TWICE)).to_dict()
    monkeypatch.delattr(search, "_Search")
    assert json.loads(run("why", path, "--history", TWICE, "--json").stdout) == expected
    kept = fm.load_solution(ROOT / "tests" / "saved" / "beliefs-format-3.npz")
    assert kept.action(kept.mdp.belief(TWICE)) == "open-right" and kept.value() == approx(19.3714, abs=1e-4)


def test_a_saved_plan_whose_values_were_changed_is_refused(tmp_path, tiger):
    tiger.value()
    tiger.save(path := tmp_path / "tiger.npz")
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"beliefs_values": arrays["beliefs_values"] + 1})
    with pytest.raises(fm.InputError, match="values are not those of its model"):
        fm.load_solution(path)


def test_a_model_whose_runs_are_slow_names_the_effort_that_goes_on(monkeypatch, tiger):
    monkeypatch.setattr(search, "_MOST_RUN", 1_000)
    with pytest.raises(fm.LimitError, match=r"--effort (\d+) goes on") as refusal:
        fm.solve(tiger.mdp).action()
    assert fm.solve(tiger.mdp, effort=int(str(refusal.value).split("--effort ")[1].split()[0])).action() == "listen"


def test_a_weak_sensor_is_followed_until_the_advice_changes():
    text = str(fm.solve(domain.build(accuracy=0.6)).why())
    assert "helps to find out" in text and re.search(
        r"on the left, \d+ times in a row, the advice is opening the right door", text
    )


def test_many_observations_are_summed_up_by_their_advice():
    model = fm.Builder(discount=0.9)
    model.variable("side", ["left", "right"], start={"left": 0.5, "right": 0.5})
    model.observation("pitch", range(200))
    for action in "listen", "left", "right":
        model.action(action)
    model.observe(
        "pitch", lambda side_next: dict.fromkeys(range(100) if side_next == "left" else range(100, 200), 0.01)
    )
    for door in "left", "right":
        model.cost(lambda side, door=door: -1 if side == door else 50, action=door)
    text = str(fm.solve(model.build(), effort=0.1).why())
    assert "it is then certain that side = left" in text
    assert "Over all that may be seen, the next advice is left (50%) or right (50%)." in text


def test_tiny_rewards_are_solved_as_well_as_large_ones(tiger):
    weights = dict.fromkeys(["the cost of listening", "meeting the tiger", "finding the treasure"], 1e-6)
    assert fm.solve(tiger.mdp.reweighted(weights)).value() == approx(19.37e-6, rel=0.01)


def test_an_impossible_observation_names_the_start_that_was_assumed():
    assumed = replace(safe().belief()._posterior, first_seen={0: 3}, assumed=(0,))
    with pytest.raises(fm.InputError, match=r"probability 0 if it starts .*dial = 3, as was assumed"):
        assumed.after(1, (1,))


def test_a_controller_of_beliefs_steps_in_where_that_of_the_vectors_falls_short(monkeypatch):
    monkeypatch.setattr(search, "linked", lambda pomdp, nodes, tolerance: search.blind(pomdp, 1e6, tolerance))
    assert fm.solve(fm.load("example:tiger")).value() == approx(19.3714, abs=1e-3)
