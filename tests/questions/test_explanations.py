"""Contrasts, the tight bound, shortening, phrases, coarse values and steps."""

import itertools
import json
import re

import numpy as np
import pytest
from conftest import FORD, FORD_WITH_A_HUGE_COST
from random_models import RandomModel, bound, places, stated

import factored_mse as fm

PHRASES = """
[actions]
walk = "walking round"
[values.place]
bank = "you are on the bank"
bridge = "you are on the bridge"
[scenarios]
"~(place != home)" = "you are home, at last"
"""


def test_why_not_wade(ford):
    explanation = ford.why_not("wade")
    contrast = explanation.to_dict()["contrast"]
    assert (contrast["gap"], contrast["bases"]) == (pytest.approx(10.21838, abs=1e-5), [0, 0, 0])
    ((reason,), (advantage,)) = contrast["reasons"], contrast["advantages"]
    assert (reason["component"], reason["scenario"], reason["difference"]) == (0, 0, pytest.approx(9.81818, abs=1e-5))
    assert advantage["difference"] == pytest.approx(-3.69, abs=0.005)
    assert "walk avoids place = river" in reason["text"]
    assert reason["text"] in str(explanation)


def test_a_tied_rival_is_as_good(ford):
    explanation = ford.why_not("wait", {"place": "home"})
    assert explanation.to_dict()["contrast"]["reasons"] == []
    assert "as good as walk" in str(explanation)


def test_shifting_a_reward_changes_no_contrast(ford, loads):
    shifted = FORD.read_text().replace(
        "(bank (0)) (bridge (0)) (home (10)) (river (-30))", "(bank (50)) (bridge (50)) (home (60)) (river (20))"
    )
    ours, theirs = (
        solution.why_not("wade").to_dict()["contrast"]["reasons"] for solution in (ford, fm.solve(loads(shifted)))
    )
    assert [reason["text"] for reason in ours] == [reason["text"] for reason in theirs]


@pytest.mark.parametrize("seed", range(120))
@pytest.mark.slow
def test_contrasts_are_minimal_and_sum_to_the_gap(loads, seed):
    model = RandomModel(seed)
    solution, state = fm.solve(loads(model.text)), model.named(seed % len(model.states))
    for rival in model.actions:
        certificate = solution.why_not(rival, state).to_dict()
        contrast, differences = certificate["contrast"], {}
        for c, (component, base) in enumerate(zip(certificate["components"], contrast["bases"], strict=True)):
            leaves = np.array([s["reward"] for s in component["scenarios"]])
            change = np.array(
                [s["frequency"][certificate["action"]] - s["frequency"][rival] for s in component["scenarios"]]
            )
            assert (
                np.abs((leaves - base) * change).sum()
                <= min(np.abs((leaves - b) * change).sum() for b in leaves) + 1e-6
            )
            differences |= {(c, i): d for i, d in enumerate((leaves - base) * change)}
        assert sum(differences.values()) == pytest.approx(contrast["gap"], abs=1e-6)
        reasons, against = stated(contrast["reasons"]), -sum(min(d, 0) for d in differences.values())
        assert bool(reasons) == (rival not in certificate["tied"])
        if reasons:
            assert sum(differences[place] for place in reasons) > against
            for fewer in itertools.combinations([d for d in differences.values() if d > 0], len(reasons) - 1):
                assert sum(fewer) <= against + 1e-6


def test_the_tight_bound_names_what_is_avoided(ford):
    first = ford.explain(bound="tight").terms[0]
    assert (first["scenario"], first["avoided"], first["direction"]) == (0, True, "low")
    assert first["text"].startswith("walk avoids place = river")
    assert first["text"].endswith("(wade: 0.33, wait: 0).")


@pytest.mark.parametrize("kind", ["paper", "tight"])
@pytest.mark.parametrize("seed", range(40))
def test_the_best_few_terms_claim_only_what_they_prove(loads, seed, kind):
    model = RandomModel(seed)
    certificate = fm.solve(loads(model.text)).explain(model.named(0), bound=kind, max_terms=2).to_dict()
    assert ("shortened" in certificate) == (len(certificate["terms"]) > 2)
    if short := certificate.get("shortened"):
        best = max(
            bound(certificate, set(pair), kind == "tight") for pair in itertools.combinations(places(certificate), 2)
        )
        assert short["bound"] == pytest.approx(best) == bound(certificate, stated(short["terms"]), kind == "tight")
        assert certificate["runner_up"] in short["open"]
        assert all(certificate["q"][action] < best for action in short["beats"])
        assert all(certificate["q"][action] > best - 1e-6 for action in short["open"])


def test_max_terms_says_what_is_left_open(ford):
    text = str(ford.explain(max_terms=2))
    assert "boots = dry about" not in text
    assert "It leaves open that wait or wade may be better, by at most 6.99" in text
    assert "Reward 10 from journey (at worst -30): earns 80.11." in text


def test_alike_terms_fold_into_one_table():
    explanation = fm.solve(fm.load("example:sysadmin")).explain()
    lines = str(explanation).splitlines()
    assert len(explanation.terms) > 5
    assert sum("likely" in line for line in lines) <= 3
    assert len(lines) <= 24
    assert [term["gain"] for term in explanation.terms] == sorted(
        (term["gain"] for term in explanation.terms), reverse=True
    )


@pytest.mark.parametrize("options", [{"epsilon": 0.5}, {"epsilon": 20}, {"max_iterations": 1}, {"max_iterations": 5}])
@pytest.mark.parametrize("seed", range(50))
@pytest.mark.slow
def test_coarse_values_claim_only_what_is_true(loads, seed, options):
    model = RandomModel(seed)
    solution, exact = fm.solve(loads(model.text), **options), model.q_tables()[-1]
    for s in range(min(len(model.states), 6)):
        explanation = solution.explain(model.named(s))
        q, chosen = exact[:, s], model.actions.index(explanation.action)
        assert np.abs(list(solution.q_values(model.named(s)).values()) - q).max() <= solution.error_bound + 1e-11
        assert q.max() - q[chosen] <= explanation.max_loss + 1e-11
        if explanation.sufficient:
            assert all(q[chosen] > q[a] for a, name in enumerate(model.actions) if name not in explanation.tied)
        assert not explanation.optimal or explanation.tied == [model.actions[q.argmax()]]
        if solution.error_bound > 1e-6:
            assert " tie" not in str(explanation)


def test_tied_actions_are_proved_together_and_their_futures_compared(loads):
    actions = " ".join(
        f"action {name} x (x{to}) endaction" for name, to in (("left", "l"), ("right", "r"), ("stay", "s"))
    )
    mdp = loads(
        f"(variables (x s l r)) init (x (s (1)) (l (0)) (r (0))) {actions} dd west (x (s (0)) (l (1)) (r (0))) enddd "
        "dd east (x (s (0)) (l (0)) (r (1))) enddd reward [+ (west) (east)] discount 0.5"
    )
    explanation = fm.solve(mdp).explain()
    (tie,) = explanation.to_dict()["ties"]
    assert (tie["action"], tie["proved"], len(tie["differences"])) == ("right", True, 2)
    assert "The same bound puts right above the rest too." in str(explanation)
    assert "x = r about 0.5 times, not 0, and to take you to x = l about 0.5 times, not 1." in str(explanation)


def test_steps_add_up_to_the_frequency(ford):
    certificate = ford.why_not("wade", steps=300).to_dict()
    assert certificate["steps"][0]["probability"]["wade"][:4] == pytest.approx([0, 0.2, 0.1, 0.05])
    for entry in certificate["steps"]:
        frequency = certificate["components"][entry["component"]]["scenarios"][entry["scenario"]]["frequency"]
        for action, series in entry["probability"].items():
            assert series @ 0.9 ** np.arange(300) == pytest.approx(frequency[action])


def test_only_discounted_frequencies_are_called_so(ford):
    assert "Frequencies are discounted" in str(ford.explain())
    assert "discounted" not in str(fm.solve(fm.load(FORD, discount=1, horizon=9)).explain())


def test_phrases(run, tmp_path):
    (path := tmp_path / "words.toml").write_bytes(PHRASES.replace("\n", "\r\n").encode("utf-8-sig"))
    terms = json.loads(run("explain", FORD, "--phrases", path, "--json").stdout)["terms"]
    assert [term["text"] for term in terms] == [
        "Walking round is likely to lead to about 8.01 steps in which you are home, at last.",
        "Walking round is likely to lead to about 1.99 steps in which you are on the bank or you are on the bridge.",
        "Walking round is likely to take you to boots = dry about 10 times, which is as high as any other action.",
    ]


@pytest.mark.parametrize(
    ("phrases", "message"),
    [
        ({"action": {}}, "did you mean 'actions'"),
        ({"actions": {"walks": "x"}}, "did you mean 'walk'"),
        ({"values": {"place": {"hme": "x"}}}, "did you mean 'home'"),
        ({"values": {"place": "x"}}, "expected a table"),
        ({"scenarios": {"boot = dry": "x"}}, "did you mean 'boots'"),
        ({"actions": {"walk": 3}}, "printable text"),
    ],
)
def test_a_phrase_for_nothing_is_an_error(ford, phrases, message):
    with pytest.raises(fm.InputError, match=message):
        ford.explain(phrases=phrases)


def test_phrases_may_hold_joiners_but_a_file_may_not_be_empty(ford, tmp_path):
    assert "\U0001f6b6\u200d\u2640 is likely" in str(
        ford.explain(phrases={"actions": {"walk": "\U0001f6b6\u200d\u2640"}})
    )
    (path := tmp_path / "words.toml").touch()
    with pytest.raises(fm.ParseError, match="empty"):
        ford.explain(phrases=path)


def test_a_policy_file(run, tmp_path):
    (path := tmp_path / "mine.toml").write_text('"place = bank" = { wade = 0.5, walk = 0.5 }\notherwise = "walk"')
    result = run("explain", FORD, "--policy", path)
    assert "Your policy chooses walk (50%) or wade (50%)" in result.stdout
    assert "It is not optimal here" in result.stdout


@pytest.mark.parametrize("cap", [1, 3, 5, 8])
def test_coarse_values_give_a_range_for_a_policys_loss(cap):
    report = fm.solve(fm.load(FORD), max_iterations=cap).evaluate("wait").explain()
    assert report.to_dict()["min_loss"] <= 80.10989 <= report.to_dict()["max_loss"] + 1e-6
    assert "Not converged" in str(report)
    assert "of the optimal" not in str(report)
    assert "the policy found so far, which may not be optimal" in str(report)


def choice_of_outcomes(rewards, **actions):
    """One step to an outcome, which stays."""
    model = fm.Builder(discount=0.5)
    outcomes = list(dict.fromkeys(outcome for chances in actions.values() for outcome in chances))
    model.variable("x", ["start", *outcomes], start="start")
    for name, chances in actions.items():
        model.action(name)
        model.cpt("x", chances, action=name, when="x = start")
    for name, leaves in rewards.items():
        model.reward(name, dict.fromkeys(["start", *outcomes], 0) | leaves, given="x")
    return fm.solve(model.build())


def test_a_contrast_shows_a_base_that_is_not_zero():
    solution = choice_of_outcomes({"pay": {"low": 5, "high": 7}}, bold={"high": 1}, timid={"low": 1})
    assert "Reward 7 from pay, instead of 5; worth 2." in str(solution.why_not("timid"))


def test_each_avoided_term_can_be_added_up():
    rewards = {"fate": {"dead": -100, "hurt": -40, "poor": 1, "fair": 2, "rich": 3}}
    careful = {"hurt": 0.01, "poor": 0.33, "fair": 0.33, "rich": 0.33}
    text = str(choice_of_outcomes(rewards, careful=careful, rash={"dead": 0.1, "rich": 0.9}).explain(bound="tight"))
    assert "Reward -100 from fate (otherwise at worst 0): earns 0." in text
    assert "Reward -40 from fate (otherwise at worst 0): earns -0.4." in text
    assert "careful avoids x = dead" in text
    assert "careful does the least to avoid x = hurt" in text


@pytest.mark.parametrize("options", [{}, {"bound": "tight"}, {"max_terms": 1}])
@pytest.mark.parametrize("seed", range(30))
def test_the_printed_sum_adds_up(loads, seed, options):
    model = RandomModel(seed)
    text = str(fm.solve(loads(model.text)).explain(model.named(0), **options))
    for terms, total in re.findall(r"^(?:Proof|Bound): (.*) = ([^ ,]+)", text, re.MULTILINE):
        figures = [float(x) for x in re.sub(r" \(.*?\)", "", terms).replace(" - ", " + -").split(" + ")]
        assert sum(figures) == pytest.approx(float(total), abs=0.005 * (len(figures) + 1))


def test_a_huge_cost_that_is_never_paid_stays_out_of_the_sum(loads):
    solution = fm.solve(loads(FORD_WITH_A_HUGE_COST))
    (line,) = (line for line in str(solution.explain()).splitlines() if "the rest, at worst" in line)
    assert "0 + 80.11 + 0" in line and "e+" not in line


def test_scenarios_that_test_actions_have_verbs_that_fit():
    def first_term(**costs):
        model = fm.Builder(discount=0.5)
        model.variable("x", ["a", "b"], start="a")
        for name, cost in costs.items():
            model.action(name, cost=cost)
        return fm.solve(model.build()).explain().terms[0]["text"]

    assert first_term(noop=0, fix=1, swap=1) == (
        "After noop, you are likely to choose it about 2 times in all, which is higher than after any other action."
    )
    assert first_term(noop=0, fix=0, swap=1) == (
        "After noop, you are likely to go without swap for about 2 steps, which is as high as after any other action."
    )


def test_tables_name_components_and_no_text_has_words_of_the_method():
    rewards = {f"prize {x}{n}": {x: n * scale} for x, scale in (("good", 2), ("bad", 1)) for n in range(1, 7)}
    solution = choice_of_outcomes(rewards, bold={"good": 1}, timid={"good": 0.99, "bad": 0.01})
    for report in (solution.explain(), solution.why_not("timid"), solution.evaluate("timid").explain()):
        assert re.search(r"component +scenario\n.* prize \w+6 +x = ", str(report))
        assert not re.search(r"(?i)\b(leaf|floor|base)\b", str(report))


def test_a_penalty_is_stated_even_where_another_component_gains_more():
    rewards = {"prize": {"home": 10}, "danger": {"pit": -4}}
    (term,) = choice_of_outcomes(rewards, safe={"home": 1}, rash={"pit": 1}).explain(bound="tight").terms
    assert (term["label"], term["avoided"]) == ("x = pit", True)


def test_an_action_named_nothing_is_not_read_as_the_pronoun():
    solution = choice_of_outcomes({"prize": {"home": 1}}, nothing={"home": 1}, go={"away": 1})
    assert solution.explain().terms[0]["text"].startswith("The action nothing is the only action")
    assert "about 1.00 times" in solution.explain().terms[0]["text"]


def test_many_steps_wrap(ford):
    lines = str(ford.why_not("walk", steps=40)).splitlines()
    assert sum(line.startswith("  step") for line in lines) == 4 * 3
    assert max(len(line) for line in lines if line.startswith("  ")) < 100
