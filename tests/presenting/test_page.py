"""The saved page, as Chromium shows it."""

import json
import re

import browsing
import pytest
from browsing import texts
from conftest import FORD, FORD_WITH_A_HUGE_COST
from factored_mse.domains import sysadmin
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

import factored_mse as fm

pytestmark = pytest.mark.slow
browser = browsing.browser


@pytest.fixture
def show(browser, tmp_path):
    """Open a page at a phone's width, check what must hold of every page, and give its text."""

    def show(html):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        browser.get("about:blank")
        browser.get_log("performance"), browser.get_log("browser")
        browser.get(path.as_uri())
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        requests = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
        assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
        assert browser.get_log("browser") == []  # where errors and breaches of the security policy go
        browser.execute_script("for (const part of document.querySelectorAll('details')) part.open = true")
        widest = """
            const page = document.documentElement, widths = [page.scrollWidth];
            const choice = document.getElementById('rival');
            for (const value of choice ? [...choice.options].map(option => option.value).concat(choice.value) : []) {
                choice.value = value;
                choice.dispatchEvent(new Event('change', {bubbles: true}));
                widths.push(page.scrollWidth);
            }
            return [innerWidth, Math.max(...widths) - page.clientWidth]"""
        assert browser.execute_script(widest) == [375, 0]
        return browser.execute_script("return document.body.innerText")

    return show


def switches(actions, variables=1, cost=0.0):
    """Each action sets every switch, and costs `cost` more than the one before."""
    model = fm.Builder(discount=0.5)
    for a in range(actions):
        model.action(f"a{a}", cost=a * cost)
    for x in range(variables):
        model.variable(f"x{x}", ["off", "on"], start="off")
        model.cpt(f"x{x}", "on")
        model.reward(f"light {x}", 1, when=f"x{x} = on")
    return fm.solve(model.build())


def test_the_ford_has_its_sentences_and_the_numbers_of_its_charts(ford, show, browser):
    text = show(ford.report())
    assert "walk" in browser.title
    assert all(term["text"] in text for term in ford.explain().terms)
    assert texts(browser, "#proof td")[:4] == ["-315", "5.44", "65.11", "75.11"]
    frequencies = texts(browser, '[aria-label="The frequencies under each action"] tbody tr')
    assert [row.split()[:2] for row in frequencies] == [["walk", "8.01"], ["wait", "7.21"], ["wade", "8.38"]]
    home = texts(browser, "#steps figure:first-child tbody tr")
    assert len(home) == 20 and home[2:4] == ["2 90% 0%", "3 99% 90%"]


@pytest.mark.parametrize("rival", [None, "wade"])
@pytest.mark.parametrize("split", ["costs", "none", "all"])
def test_the_page_opens_with_the_sentences_of_why(ford, show, browser, rival, split):
    opening, proof = show(ford.report(why_not=rival, split=split)).split("The proof, for")
    for line in str(ford.why(rival=rival)).splitlines()[1:]:
        assert " ".join(line.split()) in " ".join(opening.split())
    assert "Proof: " in proof and not re.search(r"(?i)\b(leaf|floor|base)\b", opening + proof)
    assert not texts(browser, ".caveat")


def test_gains_and_losses_diverge_from_zero_and_a_long_tail_folds(show, browser):
    model = fm.Builder(discount=0.5)
    model.variable("x", ["start", "left", "right"], start="start")
    for side in ("left", "right"):
        model.action(side)
        model.cpt("x", side, action=side, when="x = start")
    amounts = {"pay": 40, "risk": -20, "fun": 9, "rest": 8, "noise": -7, "view": 6, "dust": -3, "air": 2}
    amounts |= {"dirt": -1.5, "sun": 1}
    for name, amount in amounts.items():
        model.reward(name, amount, when="x = left")
    model.reward("same", 5, when="x != start")
    show(fm.solve(model.build()).report())
    rows = "pay +40|fun +9|rest +8|view +6|air +2|dust -3|noise -7|risk -20|2 smaller ones together -0.5"
    assert "|".join(texts(browser, ".balance li")) == rows
    zero = browser.find_element(By.CSS_SELECTOR, ".balance line").rect["x"]
    pay, *_, risk, _ = (bar.rect for bar in browser.find_elements(By.CSS_SELECTOR, ".balance rect"))
    assert (pay["x"], risk["x"] + risk["width"], pay["width"]) == pytest.approx((zero, zero, 2 * risk["width"]), abs=1)


@pytest.mark.parametrize("steps_left", [0, 2])
def test_caveats_are_on_the_first_screen(show, browser, steps_left):
    state = {"place": "river", "boots": "dry"}
    solution = fm.solve(fm.load(FORD, horizon=2), start={"place": "home", "boots": "dry"})
    told = "This case is impossible to reach from the model's starting case: no run comes to where place = river."
    told += " What is said here is worked out for it all the same."
    show(solution.report(state, steps_left=steps_left))
    assert texts(browser, ".caveat") == [told]
    assert browser.find_element(By.CLASS_NAME, "caveat").rect["y"] < 300


def test_without_scripts_every_rival_has_its_chart(ford, browser, tmp_path):
    ford.report(path=tmp_path / "report.html", max_terms=1)
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        browser.get((tmp_path / "report.html").as_uri())
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert [panel[:19] for panel in texts(browser, ".panel")] == ["Compared with: wait", "Compared with: wade"]
    assert not texts(browser, "select")


def test_a_huge_cost_does_not_drown_the_bounds(loads, show, browser):
    show(fm.solve(loads(FORD_WITH_A_HUGE_COST)).report(steps=1))
    assert texts(browser, "#proof td")[:4] == ["-1e+19", "-310", "10.44", "70.11"]


def test_a_rival_is_chosen_by_keyboard(ford, show, browser):
    reasons = {rival: ford.why(rival=rival).to_dict()["reasons"][0]["text"] for rival in ("wait", "wade")}

    def answered():
        (panel,) = texts(browser, ".panel")
        return [rival for rival, reason in reasons.items() if reason in panel]

    show(ford.report())
    assert answered() == ["wait"]
    assert texts(browser, ".balance li") == ["journey +8.01"]
    for _ in range(5):
        if browser.switch_to.active_element.tag_name != "select":
            ActionChains(browser).send_keys(Keys.TAB).perform()
    assert browser.switch_to.active_element.accessible_name == "I would rather choose"
    ActionChains(browser).send_keys(Keys.DOWN).perform()
    assert answered() == ["wade"]
    assert texts(browser, ".balance li") == ["journey +6.13", "comfort +3.42", "the cost of wade +0.66"]

    show(ford.report(why_not="wade", steps=3))
    assert answered() == ["wade"]
    assert texts(browser, "#steps figure:first-child tbody tr") == ["0 0% 0%", "1 0% 20%", "2 0% 10%"]


def test_names_and_phrases_stay_text(show, browser):
    good, bad, variable, value, component, phrase = names = [
        f"{tag}</script></title></option><i>\"'&amp;{{{{7*7}}}}$\\frac$日本{'w' * 60}" for tag in "ABCDEF"
    ]
    model = fm.Builder(discount=0.9)
    model.variable(variable, ["plain", value], start="plain")
    for action in (good, bad, "phrased"):
        model.action(action)
    model.cpt(variable, value, action=good)
    model.reward(component, {"plain": 0, value: 1}, given=variable)
    model.phrases({"actions": {"phrased": phrase}})
    text = show(fm.solve(model.build()).report())
    assert all(name in text for name in names) and good in browser.title
    assert not browser.find_elements(By.TAG_NAME, "i") and len(browser.find_elements(By.TAG_NAME, "script")) == 1


def test_the_security_policy_stops_any_other_script(ford, browser, tmp_path):
    path = tmp_path / "changed.html"
    path.write_text(
        ford.report(max_terms=1).replace("</main>", "</main><script>document.title = 'ran'</script>"), "utf-8"
    )
    browser.get(path.as_uri())
    assert "walk" in browser.title and "Content Security Policy" in str(browser.get_log("browser"))


@pytest.mark.parametrize(
    ("solved", "options", "terms", "rivals"),
    [
        pytest.param(lambda: switches(1), {}, 0, 0, id="one action"),
        pytest.param(lambda: switches(3), {}, 0, 2, id="all tie"),
        pytest.param(lambda: switches(2, cost=5), {}, 1, 1, id="one term"),
        pytest.param(lambda: switches(56, 59, cost=0.01), {}, 60, 12, id="many terms and actions"),
        pytest.param(lambda: fm.solve(fm.load(FORD, horizon=2)), {"steps_left": 0}, 0, 0, id="no steps left"),
        pytest.param(lambda: fm.solve(fm.load(FORD), max_iterations=1), {}, 0, 2, id="coarse"),
        pytest.param(lambda: fm.solve(fm.load(FORD)), {"why_not": "walk", "steps": 1}, 3, 2, id="why not the advice"),
        pytest.param(lambda: fm.solve(sysadmin.build(computers=3)), {"max_terms": 2}, 2, 3, id="max_terms"),
    ],
)
def test_odd_cases(show, browser, solved, options, terms, rivals):
    solution = solved()
    text = show(solution.report(**options))
    assert len(browser.find_elements(By.CSS_SELECTOR, ".terms li")) == terms
    assert len(browser.find_elements(By.CSS_SELECTOR, 'option:not([value=""])')) == rivals
    explanation = solution.explain(**{key: options[key] for key in options.keys() & {"steps_left", "max_terms"}})
    closing = str(explanation).split("\n\n")[-1].splitlines()[0].removeprefix("State: ")
    assert closing in text


def test_the_command_line_writes_the_same_page_every_time(run, tmp_path):
    for name in ("a.html", "b.html"):
        assert run("explain", FORD, "--max-terms", 1, "--html", tmp_path / name).exit_code == 0
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_policy_and_a_summary_have_pages_too(ford, show, run, tmp_path):
    assert "Where the loss is" in (text := show(ford.evaluate("wade").report())) and "Your policy chooses wade" in text
    assert run("summary", "example:hazard", "--html", tmp_path / "rules.html").exit_code == 0
    text = show((tmp_path / "rules.html").read_text(encoding="utf-8"))
    printed = run("summary", "example:hazard").output.split("\n\n")[0].splitlines()
    assert len(printed) > 2 and all(re.sub(r"^ +\d+\. ", "", line) in text for line in printed)


def test_any_event_is_charted(ford, show, browser):
    show(ford.report(why_not="wade", events=["place = river"]))
    assert "walk 0% wade 20%" in texts(browser, ".panel .legend")


def test_a_probability_is_not_given_in_the_unit_of_value(show):
    text = show(fm.evaluate(fm.load("example:road"), {"place = home": "shortcut", "otherwise": "drive"}).report())
    assert "0.1 in probability" in text and "in euros" not in text and "leaves out" not in text


def test_a_goal_and_a_dead_end_have_their_own_headings(show, browser):
    road = fm.solve(fm.load("example:road"))
    for place, heading in ("town", "The goal has been reached"), ("ditch", "This is a dead end"):
        show(road.report({"place": place}))
        assert texts(browser, "h1") == [heading]
