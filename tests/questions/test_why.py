"""`why` on examples: its topics, its words, its weights and its caveats."""

import functools
import json
import re
import warnings
from importlib.resources import files

import numpy as np
import pytest
from conftest import FORD, ROOT, SHARED

import factored_mse as fm

SAVED = ROOT / "tests" / "saved"
SYSADMIN = files("rddlrepository") / "archive" / "competitions" / "IPPC2011" / "SysAdmin" / "MDP"
METHOD = re.compile(r"\b(leaf|leaves|floors?|scenarios?|components?|frequency|frequencies)\b", re.IGNORECASE)


def topics(solution, state=None, **options):
    """Each topic's components, by name."""
    names = [component["name"] for component in solution.explain(state).to_dict()["components"]]
    found = solution.why(state, **options).to_dict()["topics"]
    return {topic["name"]: [names[c] for c in topic["components"]] for topic in found}


def reasons(why):
    answer = why.to_dict()
    return [answer["topics"][reason["topic"]]["name"] for reason in answer["reasons"]]


def opening(why):
    return str(why).split("\n\n")[1].splitlines()


def printed(result):
    assert result.exit_code == 0, result.stderr
    return result.stdout


def assert_refused(result, message):
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def choice(earnings, **objective):
    """One choice, for good. `earnings` has, for each reward, what each action then earns; the start earns nothing."""
    actions, model = list(next(iter(earnings.values()))), fm.Builder(**(objective or {"horizon": 1}))
    model.variable("chosen", ["not yet", *actions], start="not yet")
    for action in actions:
        model.action(action)
        model.cpt("chosen", action, action=action, when='chosen = "not yet"')
    for name, amounts in earnings.items():
        model.reward(name, {"not yet": 0} | amounts, given="chosen")
    return model


def lunch():
    return choice(
        {
            "taste": {"pie": 6, "soup": 2, "fast": 0},
            "health": {"pie": 1, "soup": 3, "fast": 0},
            "sunshine": {"pie": 7, "soup": 7, "fast": 7},
        }
    )


# The worked examples


def test_the_ford(ford, run):
    answer, solved = ford.why().to_dict(), json.loads(printed(run("solve", FORD, "--json")))
    assert json.loads(printed(run("why", FORD, "--json"))).keys() == answer.keys() >= solved.keys()
    assert printed(run("why", FORD)) == f"{ford.why()}\n"
    shares = pytest.approx({"walk": 80.10989, "wade": 73.97982, "wait": 72.0989}, abs=1e-5)
    assert answer["topics"][0] == {"name": "journey", "components": [0], "share": shares}
    assert reasons(ford.why()) == ["journey"]
    assert answer["reasons"][0]["text"] in str(ford.why())
    assert answer["reasons"][0]["text"] == (
        "walk does better on journey: it takes 2.1 steps on average until place = home, against 3.1 for wait."
    )
    expected = {
        "action": "walk",
        "runner_up": "wait",
        "minimal": True,
        "next": [{"variable": "place", "probability": {"walk": {"bridge": 1.0}, "wait": {"bank": 1.0}}}],
        "scope": {"kind": "reachable", "states": 8},
        "because": {"place": "bank"},
        "mostly": None,
        "unless": [{"changes": {"place": "river"}, "action": "wade", "forbidden": False}],
        "caveats": [],
    }
    assert {key: answer[key] for key in expected} == expected


def test_sysadmin_with_one_computer_down():
    solution = fm.solve(fm.load(SYSADMIN / "domain.rddl", instance=SYSADMIN / "instance1.rddl"))
    why = solution.why(state := {"running(c4)": False})
    answer = why.to_dict()
    assert (answer["action"], answer["runner_up"]) == ("reboot(c4)", "reboot(c5)")
    assert topics(solution, state) == {
        "running": [f"running(c{i})" for i in range(1, 11)],
        "action cost": ["action cost"],
    }
    gains = [topic["share"]["reboot(c4)"] - topic["share"]["reboot(c5)"] for topic in answer["topics"]]
    assert gains == pytest.approx([1.74, 0.59], abs=0.005)
    assert reasons(why) == ["running"]
    (one,) = answer["differences"][0]["quantities"]
    assert one["event"] == "running(c4) = false" and one["family"]["size"] == 10
    assert [np.ptp(list(each["amount"].values())) for each in (one, one["family"])] == pytest.approx(
        [1.31, 1.74], abs=0.005
    )
    assert answer["mostly"] and "%" not in str(why) + str(solution.why())
    assert not METHOD.search(str(why))


@pytest.mark.parametrize("name", ["course-advising", "handwashing"])
@pytest.mark.slow
def test_answers_along_runs_of_the_papers_domains_are_short_and_plain(name):
    solution = fm.solve(mdp := fm.load(f"example:{name}"))
    runs = [solution.simulate(steps=mdp.horizon or 15, seed=seed) for seed in range(6 if mdp.horizon else 2)]
    whys = [
        solution.why(step.state, steps_left=mdp.horizon and mdp.horizon - i)
        for steps in runs
        for i, step in enumerate(steps)
        if step.action is not None
    ]
    assert sum(bool(reasons(why)) for why in whys) >= 15
    assert np.mean([len(reasons(why)) <= 3 for why in whys]) >= 0.9
    assert [why for why in whys if METHOD.search(str(why))] == []


# Topics


def test_spudd_families_have_the_same_amounts_and_names_that_differ_only_in_their_objects(loads):
    amounts = {"up__c1": 1, "up__c2": 1, "up__c3": 2, "lit1": 1, "lit2": 1, "open": 1}
    reward = " ".join(f"({x} (true ({amount})) (false (0)))" for x, amount in amounts.items())
    variables, same = (" ".join(form.format(x) for x in amounts) for form in ("({} true false)", "{0} (SAME{0})"))
    mdp = loads(f"(variables {variables}) action idle {same} endaction reward [+ {reward}] discount 0.9")
    assert topics(fm.solve(mdp), dict.fromkeys(amounts, True)) == {
        "up": ["up__c1", "up__c2"],
        "up__c3": ["up__c3"],
        "lit": ["lit1", "lit2"],
        "open": ["open"],
    }


def test_rddl_families_are_the_groundings_of_one_term_whatever_their_amounts(tmp_path):
    text = (SAVED / "greenhouse.rddl").read_text()
    text = text.replace("YIELD(lamp) * moist(?b)", "SIZE(?b) * moist(?b)")
    text = text.replace("pvariables {", "pvariables { SIZE(bed) : {non-fluent, real, default = 1.0};")
    (path := tmp_path / "beds.rddl").write_text(text.replace("non-fluents { ", "non-fluents { SIZE(south) = 3.0; "))
    solution = fm.solve(fm.load(path))
    solution.save(saved := tmp_path / "beds.npz")
    expected = {"moist": ["moist(north)", "moist(south)"], "action cost": ["action cost"]}
    assert topics(solution) == topics(fm.load_solution(saved)) == expected


def refunding():
    """One tree for each action. Prompting the unaware costs 10.05 if they are keen, less 10 if they are tired."""
    model = fm.Builder(discount=0.9)
    for name in ("aware", "keen", "tired"):
        model.variable(name, [False, True], start=name != "aware")
    for action, size in (("murmur", 1), ("shout", 3)):
        model.action(action)
        model.cost(
            lambda aware, keen, tired, size=size: size * (not aware) * (10.05 * keen - 10 * tired), action=action
        )
    model.cpt("aware", {True: 0.5, False: 0.5})
    model.reward("awake", 1, when="aware = true")
    return model.build()


@pytest.mark.parametrize("weights", [None, {"awake": 2}])
def test_a_cost_and_its_refund_are_one_topic_and_are_told_as_their_sum(weights):
    solution = fm.solve(refunding().reweighted(weights) if weights else refunding())
    assert list(topics(solution).values()) == [["awake"], ["action cost by aware, keen", "action cost by aware, tired"]]
    assert "costs 0.05 now, against 0.15 for shout" in str(solution.why())
    assert "Nothing that counts goes worse" in str(solution.why())


def test_a_cost_and_its_refund_are_one_topic_though_each_is_seldom_paid():
    model = fm.Builder(discount=0.9)
    model.variable("aware", [False, True], start=False)
    for name in "kt":
        model.variable(name, range(3), start=2)
    for action, size in (("murmur", 1), ("shout", 3)):
        model.action(action)
        model.cost(lambda aware, k, t, s=size: s * (not aware) * (10.05 * (k == 2) - 10 * (t == 2)), action=action)
    model.cpt("aware", {True: 0.5, False: 0.5})
    assert "costs 0.05 now, against 0.15 for shout" in str(fm.solve(model.build()).why())


@pytest.mark.skipif(not SHARED.exists(), reason="the public files are absent")
@pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")
def test_no_cost_of_handwashing_becomes_a_larger_one_and_its_refund():
    solution = fm.solve(fm.load(SHARED / "perseus/cppo37c_unstructured.txt.gz"), fully_observed=True)
    task, *costs = solution.explain().to_dict()["components"]
    assert task["name"] == "planstep, handswashed" and len(costs) == 3
    assert max(scenario["reward"] for cost in costs for scenario in cost["scenarios"]) == 0
    assert "on the cost of acting: it costs 0.05 now, against 0.4" in str(solution.why())


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"food": ["taste", "health"]}, {"food": ["taste", "health"], "sunshine": ["sunshine"]}),
        ({"taste": "food", "health": "food"}, {"food": ["taste", "health"], "sunshine": ["sunshine"]}),
        ({"joy": ["taste", "sun*"], "health": "virtue"}, {"joy": ["taste", "sunshine"], "virtue": ["health"]}),
        ({"*e": "joy"}, {"joy": ["taste", "sunshine"], "health": ["health"]}),
        ({"life": ["*", "taste"]}, {"life": ["taste", "health", "sunshine"]}),
        ({"taste": "health"}, {"health": ["taste", "health"], "sunshine": ["sunshine"]}),
    ],
)
def test_phrases_name_and_group_topics(table, expected, tmp_path):
    model, toml, saved = lunch(), tmp_path / "words.toml", tmp_path / "lunch.npz"
    toml.write_text("\n".join(["[topics]", *(f"{json.dumps(key)} = {json.dumps(table[key])}" for key in table)]))
    plain = fm.solve(model.build())
    assert topics(plain, phrases={"topics": table}) == topics(plain, phrases=toml) == expected
    assert list(topics(plain)) == ["taste", "health", "sunshine"]
    model.phrases({"topics": table})
    (own := fm.solve(model.build())).save(saved)
    assert topics(own) == topics(fm.load_solution(saved)) == expected
    assert f"{reasons(own.why())[0]}: " in str(own.why())


def test_a_users_topics_override_the_models():
    model = lunch()
    model.phrases({"topics": {"food": ["taste", "health"]}})
    solution = fm.solve(model.build())
    assert topics(solution, phrases={"topics": {"food": "lunch"}})["lunch"] == ["taste", "health"]
    assert topics(solution, phrases={"topics": {"joy": ["taste", "sunshine"]}}) == {
        "joy": ["taste", "sunshine"],
        "food": ["health"],
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('trip = ["jorney"]', "there is no component or topic 'jorney'"),
        ('jorney = "trip"', "there is no component or topic 'jorney'"),
        ('trip = ["x*"]', "there is no component or topic 'x*'"),
        ('trip = ["jour.*"]', "there is no component or topic 'jour.*'"),
        ('trip = ["journey"]\nall = ["*"]', "'journey' is in both 'trip' and 'all'"),
        ("trip = []", "the topic trip"),
        ("trip = [0]", "the topic trip"),
        ('journey = " "', "the topic journey"),
        ("[topics.trip]", "the topic trip"),
    ],
)
def test_bad_topics_are_refused_with_their_file(run, tmp_path, table, message):
    (path := tmp_path / "words.toml").write_text(f"[topics]\n{table}")
    assert_refused(result := run("why", FORD, "--phrases", path), message)
    assert "words.toml" in result.stderr


def test_a_models_own_misspelt_topic_is_refused_when_it_is_built():
    model = lunch()
    model.phrases({"topics": {"food": ["tast"]}})
    with pytest.raises(fm.InputError, match=r"^phrases: .*no component or topic 'tast'.*taste"):
        model.build()
    model.reward("tast", 1, when="chosen = pie")
    assert topics(fm.solve(model.build()))["food"] == ["tast"]


def test_a_scenario_phrase_is_used_or_warned_of(ford, run, tmp_path):
    with warnings.catch_warnings(action="error"):
        assert "you have arrived" in str(ford.why(phrases={"scenarios": {"place in (home)": "you have arrived"}}))
    for ask in (ford.why, ford.explain):
        with pytest.warns(fm.ModelWarning, match="the phrase for 'place = bank' is not used"):
            ask(phrases={"scenarios": {"place = bank": "you dither"}})
    (path := tmp_path / "words.toml").write_text('[scenarios]\n"place = bank" = "you dither"')
    result = run("why", FORD, "--phrases", path)
    assert printed(result) == printed(run("why", FORD))
    assert result.stderr.count("words.toml: the phrase for 'place = bank' is not used") == 1
    model = lunch()
    model.phrases({"scenarios": {"chosen in (pie, soup)": "you have eaten"}})
    with pytest.warns(fm.ModelWarning, match="the model's phrases: .* is not used"):
        fm.solve(model.build()).why()


# Reasons, and their words


def test_the_text_tells_the_gain_and_the_cost_and_nothing_in_which_the_actions_are_alike():
    solution = fm.solve(lunch().build())
    gain, cost = opening(solution.why())
    assert (
        gain == "pie does better on taste: the chance that chosen = pie in the next step is 100%, against 0% for soup."
    )
    assert cost.startswith(
        "It does worse on health: the chance that chosen = soup in the next step is 0%, against 100%"
    )
    for rival in (None, *solution.mdp.actions):
        text = str(solution.why(rival=rival, tipping=True))
        assert "sunshine" not in text.split("\n\n")[1]
        assert not METHOD.search(text)


def test_every_cost_has_a_sentence_and_every_topic_a_row():
    earnings = {"pay": {"a": 10, "b": 0}, "rest": {"a": 0.5, "b": 0}} | {n: {"a": 0, "b": 1} for n in "vwxyz"}
    why = fm.solve(choice(earnings).build()).why()
    assert [re.search(r"(better|worse) on (\w+)", line).groups() for line in opening(why)] == [
        ("better", "pay"),
        *(("worse", name) for name in "vwxyz"),
    ]
    rows = [line.rsplit(maxsplit=2) for line in str(why).split("\n\n")[2].splitlines()[1:]]
    assert {name.strip(): [float(a), float(b)] for name, a, b in rows} == {
        name: list(amounts.values()) for name, amounts in earnings.items()
    } | {"in all": [10.5, 5]}


@pytest.mark.parametrize(
    ("amounts", "words"),
    [
        ({"a": 5, "b": 0, "c": -9}, "chosen = a in the next step is 100%, against 0%"),
        ({"a": 0, "b": -5, "c": -9}, "chosen is b or c in the next step is 0%, against 100%"),
        ({"a": 1001, "b": 1000, "c": 5}, "chosen = a in the next step is 100%, against 0%"),
    ],
)
def test_a_reward_with_several_levels_is_told_by_the_level_that_is_passed(amounts, words):
    assert words in str(fm.solve(choice({"pay": amounts}).build()).why(rival="b"))


def test_a_family_tells_its_foremost_member_and_the_sum():
    model = fm.Builder(horizon=1)
    model.action("east")
    model.action("west")
    for i, action in enumerate(["east", "east", "west"]):
        model.variable(f"lit{i}", [False, True], start=False)
        model.cpt(f"lit{i}", {True: 0.9 - i / 10, False: 0.1 + i / 10}, action=action)
        model.reward(f"lamp {i}", 1, when=f"lit{i} = true")
    text = str(fm.solve(model.build()).why())
    assert "lit0 = true for 0.9 steps on average, against 0 for west" in text
    assert "Added up over all 3 such conditions, that is 1.7 steps, against 0.7." in text


def switches(count, idle):
    """Going pays only if every switch is on. The idle ones do not matter."""
    model, names = fm.Builder(horizon=1), [f"s{i}" for i in range(count)]
    for name in (*names, *(f"idle{i}" for i in range(idle))):
        model.variable(name, ["on", "off"])
    model.action("stay")
    model.action("go", cost=1)
    model.cost(-2, action="go", when=" & ".join(f"{name} = on" for name in names))
    mdp = model.build()
    return fm.solve(mdp), dict.fromkeys(mdp.variables, "on")


@pytest.mark.parametrize(
    ("count", "idle", "words"),
    [
        (5, 0, None),
        (6, 1, "This advice holds whenever all 6 s variables are on."),
        (8, 4, None),
    ],
)
def test_deciding_facts_are_named_unless_they_are_too_many_or_the_whole_state(count, idle, words):
    solution, state = switches(count, idle)
    last = str(solution.why(state)).split("\n\n")[-1].splitlines()
    assert last[:-1] == ([words] if words else []) and last[-1].startswith("If instead s")


def test_other_values_of_one_variable_are_told_together():
    model = fm.Builder(horizon=1)
    model.variable("level", range(8))
    model.action("fill", cost=1)
    model.action("wait")
    model.cost(5, action="wait", when="level < 4")
    assert "If instead 4 <= level <= 6, the advice is wait." in str(fm.solve(model.build()).why({"level": 3}))


def test_the_commonest_value_of_a_long_state_is_counted():
    solution, state = switches(5, 7)
    assert str(solution.why(state)).startswith("State: all 12 variables are on;")
    assert str(solution.why(state | {"s1": "off"})).startswith("State: s1 is off; the other 11 variables are on;")
    text = str(fm.solve(fm.load("example:course-advising")).why({"theory1": "untaken"}))
    assert "you have not taken theory1; the other 11 variables* are untaken (* filled in from the start)" in text


def test_the_ford_is_told_only_in_what_differs_at_every_state(ford):
    for state in ford.mdp.list_states(ford.mdp.states_where()):
        for rival in ford.mdp.actions:
            why = ford.why(state, rival=rival)
            alike = [
                t["name"] for t in why.to_dict()["topics"] if abs(t["share"][why.action] - t["share"][rival]) < 1e-9
            ]
            assert [name for name in alike if name in " ".join(opening(why))] == []
            assert not METHOD.search(str(why))


def test_a_reason_that_only_a_lesser_rival_calls_for_is_told_against_that_one():
    solution = fm.solve(choice({"speed": {"a": 5, "b": 4, "c": 5}, "safety": {"a": 5, "b": 5, "c": 0}}).build())
    told = solution.why().to_dict()["reasons"]
    assert [(reason["topic"], reason["against"]) for reason in told] == [(0, "b"), (1, "c")]
    assert all(reason["text"] in str(solution.why()) for reason in told)
    assert (reasons(solution.why(rival="b")), reasons(solution.why(rival="c"))) == (["speed"], ["safety"])


def covering(sets, rivals):
    """Each reward beats the rivals in its set, and ties with the others."""
    actions = ["best", *(f"rival{b}" for b in range(rivals))]
    earnings = {
        "".join(chr(ord("a") + int(digit)) for digit in f"{t:03}"): {
            action: float(b - 1 not in beats) for b, action in enumerate(actions)
        }
        for t, beats in enumerate(sets)
    }
    return fm.solve(choice(earnings).build()).why().to_dict()


def test_the_search_is_exact_where_greed_would_take_more_reasons():
    answer = covering([{0, 1, 3, 4}, {0, 1, 2}, {3, 4, 5}, {2}, {5}], 6)
    assert (sorted(reason["topic"] for reason in answer["reasons"]), answer["minimal"]) == ([1, 2], True)


def test_among_very_many_topics_the_reasons_suffice_but_are_not_called_the_fewest():
    rng = np.random.default_rng(0)
    sets = [set(rng.permutation(24)[:3].tolist()) for _ in range(90)]
    answer = covering(sets, 24)
    chosen = [sets[reason["topic"]] for reason in answer["reasons"]]
    assert (len(answer["topics"]), answer["minimal"], answer["sufficient"]) == (90, False, True)
    assert set().union(*chosen) == set(range(24))
    assert all(len(set().union(*chosen[:i], *chosen[i + 1 :])) < 24 for i in range(len(chosen)))


def test_a_survey_counts_reasons_and_facts(ford):
    survey = ford.survey()
    found = survey.to_dict()
    answers = [ford.why(point["state"]).to_dict() for point in found["points"]]
    counts = {
        "reasons": [len(answer["reasons"]) for answer in answers if answer["runner_up"]],
        "facts": [len(answer["because"]) for answer in answers],
    }
    for key, amounts in counts.items():
        assert found[key] == {str(amount): amounts.count(amount) for amount in amounts}
        assert found[f"mean_{key}"] == pytest.approx(np.mean(amounts))
        assert re.search(rf"{key}.*: mean {np.mean(amounts):.2f}", str(survey), re.IGNORECASE)


# Where there is little to say


def test_with_no_step_left_there_is_no_advice(ford, run):
    solution = fm.solve(fm.load(FORD, horizon=3))
    why = solution.why({"place": "home"}, steps_left=0)
    assert (why.action, why.value, reasons(why)) == (None, 10, [])
    assert why.to_dict().keys() == ford.why().to_dict().keys()
    answer = json.loads(printed(run("why", FORD, "--horizon", 0, "--json")))
    assert (answer["action"], answer["unless"]) == (None, [])
    assert "no action to choose" in printed(run("why", FORD, "--horizon", 0))


@pytest.mark.parametrize(
    ("earnings", "words"),
    [
        ({"pay": {"a": 1, "b": 1}}, "all do equally well"),
        ({"pay": {"a": 1, "b": 0}, "rest": {"a": 0, "b": 1}}, "all do equally well"),
        ({"pay": {"a": 0, "b": 0}}, "all do equally well"),
        ({"pay": {"a": 1}}, "the only action"),
    ],
    ids=["alike", "cancelling", "no rewards", "one action"],
)
@pytest.mark.parametrize("objective", [{"horizon": 2}, {"discount": 0.5}], ids=["horizon", "discounted"])
def test_with_no_action_to_beat_there_are_no_reasons(earnings, words, objective):
    solution = fm.solve(choice(earnings, **objective).build())
    answer = (why := solution.why(tipping=True)).to_dict()
    assert (answer["action"], answer["runner_up"], answer["minimal"], answer["because"]) == ("a", None, True, {})
    assert answer["reasons"] == answer["next"] == answer["unless"] == answer["tipping"] == []
    assert words in str(why)
    assert "Nothing would change it" in str(why)
    assert reasons(solution.why(rival=solution.mdp.actions[-1])) == []
    assert solution.survey().to_dict()["mean_reasons"] is None


def test_a_model_that_declares_no_reward_has_no_topics():
    model = fm.Builder(discount=0.5)
    model.variable("x", ["a", "b"])
    model.action("stay")
    model.action("go")
    model.cpt("x", "b", action="go")
    answer = fm.solve(model.build()).why({"x": "a"}, rival="go", tipping=True).to_dict()
    assert (answer["topics"], answer["reasons"], answer["scope"]) == ([], [], {"kind": "all", "states": 2})


def test_a_tied_rival_is_not_beaten():
    earnings = {"pay": {"a": 3, "twin": 3, "other": 1, "poor": 0}, "rest": {"a": 0, "twin": 0, "other": 2, "poor": 0}}
    solution = fm.solve(choice(earnings).build())
    assert (solution.why().tied, solution.why().to_dict()["runner_up"]) == (["a", "twin", "other"], "poor")
    for rival, words in {
        "twin": "they earn alike",
        "other": "the differences cancel",
        "a": "the advice itself",
    }.items():
        assert reasons(why := solution.why(rival=rival)) == []
        assert words in str(why)


# Rivals that cannot be asked about


def test_an_unknown_rival_is_refused(run):
    assert_refused(run("why", FORD, "--why-not", "wlak"), "there is no action 'wlak'")


@pytest.mark.parametrize(
    ("condition", "named"),
    [
        ("fuel >= 1  &  door = open", "its precondition 'fuel >= 1 & door = open'"),
        (lambda fuel, door: fuel >= 1 and door == "open", "its precondition on fuel, door"),
    ],
)
def test_a_forbidden_rival_is_refused_with_the_precondition_that_fails(condition, named, run, tmp_path):
    model = fm.Builder(discount=0.5)
    model.variable("fuel", range(3), start=2)
    model.variable("door", ["shut", "open"], start="shut")
    model.action("stay")
    model.action("drive")
    model.precondition("drive", "fuel != 1")
    model.precondition("drive", condition)
    (solution := fm.solve(model.build())).save(path := tmp_path / "car.npz")
    message = f"drive is not allowed at this state: {named} does not hold where door = shut"
    with pytest.raises(fm.InputError, match=f"^{re.escape(message)}$"):
        solution.why(rival="drive")
    for command in ("why", "explain"):
        assert_refused(run(command, path, "--why-not", "drive"), message)


def test_a_forbidden_rival_in_rddl_and_in_a_file_of_the_first_format(run):
    result = run("why", SAVED / "greenhouse.rddl", "--why-not", "water(north)")
    assert_refused(result, "water(north) is not allowed at this state: action precondition 1")
    assert re.search(r"water\(\?b\) => .*does not hold where moist\(north\) = true$", result.stderr)
    result = run("why", SAVED / "preconditions-format-1.npz", "--why-not", "work")
    assert_refused(result, "work is not allowed at this state: its precondition does not hold where door = shut")


# Weights


def test_tipping_points_worked_out_by_hand():
    why = fm.solve(lunch().build()).why(tipping=True)
    assert why.to_dict()["tipping"] == [
        {"topic": 0, "holds_at": 0.5, "weight": 0.499, "action": "soup"},
        {"topic": 1, "holds_at": 2.0, "weight": 2.01, "action": "soup"},
    ]
    assert "soup would win if health counted 2.01 times as much" in str(why)


def test_weights_on_the_command_line(run, tmp_path):
    fm.solve(lunch().build()).save(saved := tmp_path / "lunch.npz")
    (words := tmp_path / "words.toml").write_text('[topics]\n"eating = joy" = ["taste", "health"]')

    def q(*options):
        return list(json.loads(printed(run("why", saved, "--json", *options)))["q"].values())

    assert q() == [14, 12, 7]
    assert q("--weight", "health=3", "--weight", " sunshine = 0 ") == [9, 11, 0]
    assert q("--phrases", words, "--weight", "eating = joy=2") == [21, 17, 7]
    assert q("--phrases", words, "--weight", "eating = joy=2", "--weight", "taste=0.5") == [15, 15, 7]
    assert "would win if health counted 2.01" in printed(run("why", saved, "--tipping"))


def test_reweighting_leaves_the_model_as_it_was_and_keeps_its_words():
    mdp = fm.load("example:ford")
    before, weighted = (
        fm.solve(mdp).q_values(),
        fm.solve(mdp.reweighted({"getting home": 2, "effort": 2, "dry boots": 2})),
    )
    assert weighted.q_values() == pytest.approx({action: 2 * q for action, q in before.items()}, abs=1e-5)
    assert fm.solve(mdp).q_values() == before
    assert topics(weighted) == topics(fm.solve(mdp))
    assert "you are home" in str(weighted.why())
    assert fm.solve(mdp.reweighted({"effort": 1})).why().to_dict()["caveats"] == []


def test_a_topic_with_no_weight_can_still_be_named():
    without = lunch().build().reweighted({"health": 0})
    assert list(topics(solution := fm.solve(without))) == ["taste", "sunshine"]
    assert list(topics(solution, phrases={"topics": {"food": ["taste", "health"]}})) == ["food", "sunshine"]
    with pytest.warns(fm.ModelWarning, match="changes nothing"):
        assert fm.solve(without.reweighted({"health": 5})).q_values() == solution.q_values()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (["jorney=2"], "there is no topic 'jorney'"),
        (["journey"], "expected TOPIC=NUMBER, found 'journey'"),
        (["journey="], "expected TOPIC=NUMBER"),
        (["=2"], "expected TOPIC=NUMBER"),
        (["2"], "expected TOPIC=NUMBER"),
        (["journey=much"], "expected TOPIC=NUMBER"),
        (["journey=-1"], "must be a finite number, 0 or more"),
        (["journey=nan"], "must be a finite number, 0 or more"),
        (["journey=inf"], "must be a finite number, 0 or more"),
        (["journey=1e308"], "weight of journey must be"),
        (["journey=2", "journey=3"], "gives 'journey' twice"),
    ],
)
def test_bad_weights_are_refused(run, weights, message):
    options = [word for weight in weights for word in ("--weight", weight)]
    assert_refused(run("why", FORD, "--tipping", *options), message)


@pytest.mark.parametrize(
    "weights", [["journey"], None, {"journey": "2"}, {"journey": True}, {"journey": None}, {0: 2}, {"journey": 10**400}]
)
def test_weights_of_the_wrong_type_are_refused(ford, weights):
    with pytest.raises(fm.InputError):
        ford.mdp.reweighted(weights)


# Caveats

LISTENING = """(variables (tiger left right))
(observations (heard left right))
init (tiger (left (1)) (right (0)))
action listen
  tiger (SAMEtiger)
  observe
    heard (tiger' (left (heard' (left (0.85)) (right (0.15)))) (right (heard' (left (0.15)) (right (0.85)))))
  endobserve
  cost (1)
endaction
action open
  tiger (0.5 0.5)
  observe heard (heard' (left (0.5)) (right (0.5))) endobserve
  cost (tiger (left (100)) (right (-10)))
endaction
discount 0.9
"""
AT_A_STATE = ["solve", "why", "explain", "explain --why-not", "explain --policy"]


@pytest.fixture
def caveats(run, tmp_path):
    """Those in a command's JSON, each of which its text must also have."""

    def of(command, file, *options):
        action = json.loads(printed(run("info", file, "--json")))["actions"][-1]
        (policy := tmp_path / "policy.toml").write_text(f'otherwise = "{action}"')
        name, *flag = command.split()
        arguments = [name, file, *options, *flag, *[policy if flag == ["--policy"] else action] * len(flag)]
        arguments += ["--max-states", 2] * (name == "survey")
        found, text = json.loads(printed(run(*arguments, "--json")))["caveats"], printed(run(*arguments))
        assert re.findall("Caveat: (.*)", text) == found
        return found

    return of


@pytest.fixture
def save(run, tmp_path):
    def saved(*arguments):
        printed(run("solve", *arguments, "--save", path := tmp_path / "saved.npz"))
        return path

    return saved


@pytest.mark.parametrize("command", ["info", *AT_A_STATE, "survey"])
def test_caveats_about_the_model(command, caveats, save, tmp_path):
    assert caveats(command, FORD) == []
    (path := tmp_path / "tiger.spudd").write_text(LISTENING)
    seen = ["--fully-observed"] * (command not in ("info", "survey"))
    for (file, *options), words in [
        ((path, *seen), "observations were ignored"),
        ((FORD, "--weight", "comfort=3"), "comfort by 3"),
    ]:
        if command == "info" and file == path:
            assert caveats(command, path) == []
            continue
        (caveat,) = caveats(command, file, *options)
        assert words in caveat
        assert caveats(command, save(file, *options)) == [caveat]
    assert len(caveats(command, path, *seen, "--weight", "action cost by tiger=2")) == 2 - (command == "info")


@pytest.mark.parametrize("command", [*AT_A_STATE, "survey"])
@pytest.mark.parametrize(
    ("solving", "words"),
    [
        ([FORD, "--max-iterations", 2], "Not converged"),
        (["example:sysadmin", "--epsilon", 50], "precision is coarse"),
    ],
    ids=["stopped", "coarse"],
)
def test_caveats_about_the_values(command, solving, words, caveats, save):
    for arguments in (solving, [save(*solving)]):
        (caveat,) = caveats(command, *arguments)
        assert words in caveat


@functools.cache
def lift():
    """It is on one floor at a time, with a variable for each."""
    model = fm.Builder(discount=0.9)
    for name in ("low", "high", "lit"):
        model.variable(name, [True, False], start=name == "low")
    model.action("stay")
    model.action("move", cost=0.1)
    model.cpt("low", lambda high: high, action="move")
    model.cpt("high", lambda low: low, action="move")
    model.cpt("lit", {True: 0.5, False: 0.5})
    model.reward("view", 1, when="high = true")
    return model.build()


@pytest.mark.parametrize("command", AT_A_STATE)
def test_a_state_that_the_start_cannot_reach_has_a_caveat(command, caveats, tmp_path):
    lift().to_spudd(path := tmp_path / "lift.spudd")
    fm.solve(lift()).save(saved := tmp_path / "lift.npz")
    for file in (path, saved):
        assert caveats(command, file, "--state", "high=true,low=false") == []
        assert caveats(command, file, "--state", "high=true") == [
            "The start cannot reach this state: it never leads to low = true and high = true together."
        ]


def test_a_state_adds_to_the_scope_but_a_start_replaces_it(run, save, tmp_path):
    lift().to_spudd(path := tmp_path / "lift.spudd")

    def scope(*arguments):
        return tuple(json.loads(printed(run("why", *arguments, "--json")))["scope"].values())

    for file in (path, save(path)):
        assert scope(file) == ("reachable", 4)
        assert scope(file, "--state", "high=true") == ("reachable", 6)
        assert scope(file, "--all-states") == ("all", 8)
    assert scope(save(path, "--all-states")) == ("all", 8)
    answer = fm.solve(lift(), start={"high": True}).why().to_dict()
    assert (answer["scope"]["states"], answer["caveats"]) == (2, [])


@pytest.mark.parametrize("words", ["learns", "it earns, though it costs", "Reward 3; worth 2."])
def test_the_users_words_change_nothing_around_them(words):
    def answers(name):
        model = fm.Builder()
        model.variable("place", ["home", "road", "town"], start="home")
        model.action("walk")
        model.action("ride", cost=3)
        model.cpt("place", {"home": "road", "road": "town", "town": "town"}, given="place", action="walk")
        model.cpt("place", "town", action="ride")
        model.reward(name, -2, when="place = road")
        model.goal("place = town")
        model.phrases({"values": {"place": {"road": f"you {name}"}}})
        solution = fm.solve(model.build())
        texts = solution.why(), solution.explain(), solution.why_not("ride"), solution.evaluate("ride").why()
        return [" ".join(str(text).split()) for text in texts]

    plain = answers("zzz")
    assert "zzz" in plain[0] and answers(words) == [text.replace("zzz", words) for text in plain]


@pytest.fixture(scope="module")
def clinic():
    return fm.solve(fm.load("example:diabetes"))


@pytest.mark.slow
def test_no_window_is_told_that_reaches_past_the_horizon(clinic):
    told = clinic.why(steps_left=3)
    assert "12 quarters" not in str(told) and {event["within"] for event in told.to_dict()["events"]} == {3}
    late = clinic.forecast("death", within=100)
    assert "death in the 40 quarters left:" in str(late) and "quarter 50" not in str(late)
    assert late.chance == pytest.approx(clinic.forecast("death").chance)


@pytest.mark.slow
def test_a_rival_is_said_to_be_taken_only_once(clinic):
    text = str(clinic.why(rival="*+none"))
    assert "Only this quarter's choice differs" in text and "Of that, it costs 300 dollars now, against 0." in text
    assert "The advice is itself the best of the 3" in str(clinic.why(rival="*+coach"))


@pytest.mark.slow
def test_a_concern_is_not_told_by_the_figure_of_another(clinic):
    state = {"sugar": "good", "adherence": "good", "treatment": "insulin", "frail": True}
    assert "worse on frailty: the expected cost" in str(clinic.why(state, rival="step_down*"))


def test_giving_up_is_not_told_by_the_chance_of_giving_up():
    text = str(fm.solve(fm.load("example:road"), dead_end_cost=50).why())
    assert "better on the cost of giving up: the expected cost, now and later, is 5 euros, against 50" in text
