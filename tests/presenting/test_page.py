"""The HTML report, as Chromium shows it."""

import json
import os
import re
import shutil
import sys

import pytest
from conftest import FORD, FORD_WITH_A_HUGE_COST
from factored_mse.domains import sysadmin
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

import factored_mse as fm

OFF_THE_NETWORK = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver must be on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*OFF_THE_NETWORK.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}", *as_root):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        yield browser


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
        assert browser.execute_script("return [...document.images].every(image => image.naturalWidth && image.alt)")
        browser.execute_script("for (const part of document.querySelectorAll('details')) part.open = true")
        widest = """
            const page = document.documentElement, widths = [page.scrollWidth];
            const choice = document.getElementById('rival');
            for (const value of choice ? [...choice.options].map(option => option.value).concat(choice.value) : []) {
                choice.value = value;
                choice.dispatchEvent(new Event('change'));
                widths.push(page.scrollWidth);
            }
            return [innerWidth, Math.max(...widths) - page.clientWidth]"""
        assert browser.execute_script(widest) == [375, 0]
        return browser.execute_script("return document.body.innerText")

    return show


def texts(browser, selector):
    return [found.text for found in browser.find_elements(By.CSS_SELECTOR, selector) if found.is_displayed()]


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
    assert texts(browser, "#proof td") == ["-315", "5.44", "65.11", "75.11"]
    assert texts(browser, "#frequencies figure:first-child li") == ["walk\n8.01", "wait\n7.21", "wade\n8.38"]
    home = texts(browser, "#steps figure:first-child tbody tr")
    assert len(home) == 20 and home[2:4] == ["2 90.0% 0.0%", "3 99.0% 90.0%"]


@pytest.mark.parametrize("rival", [None, "wade"])
@pytest.mark.parametrize("split", ["costs", "none", "all"])
def test_the_page_opens_with_the_sentences_of_why(ford, show, browser, rival, split):
    opening, proof = show(ford.report(why_not=rival, split=split)).split("The proof\n")
    for line in str(ford.why(rival=rival)).splitlines():
        assert re.sub(r"^(Why:|Next:|What [a-z ]+:|  [-+]) ?", "", line).lower() in opening.lower()
    assert "Proof: " in proof and not re.search(r"(?i)\b(leaf|floor|base)\b", opening + proof)
    assert not texts(browser, "#caveats")


def test_gains_and_losses_diverge_from_zero_and_a_long_tail_folds(show, browser):
    model = fm.Builder(discount=0.5)
    model.variable("x", ["start", "left", "right"], start="start")
    for side in ("left", "right"):
        model.action(side)
        model.cpt("x", side, action=side, when="x = start")
    amounts = {"pay": 40, "risk": -20, "fun": 9, "rest": 8, "noise": -7, "view": 6, "dust": -3, "air": 2}
    for name, amount in amounts.items():
        model.reward(name, amount, when="x = left")
    model.reward("same", 5, when="x != start")
    show(fm.solve(model.build()).report())
    rows = "pay +40|fun +9|rest +8|view +6|noise -7|risk -20|2 smaller ones together -1|in all +35"
    assert "|".join(texts(browser, ".balance li")).replace("\n", " ") == rows
    zero = browser.find_element(By.CSS_SELECTOR, ".balance line").rect["x"]
    pay, *_, risk, _ = (bar.rect for bar in browser.find_elements(By.CSS_SELECTOR, ".balance rect"))
    assert (pay["x"], risk["x"] + risk["width"], pay["width"]) == pytest.approx((zero, zero, 2 * risk["width"]), abs=1)


@pytest.mark.parametrize("steps_left", [0, 2])
def test_caveats_are_on_the_first_screen(show, browser, steps_left):
    state = {"place": "river", "boots": "dry"}
    solution = fm.solve(fm.load(FORD, horizon=2), start={"place": "home", "boots": "dry"})
    (caveat,) = solution.why(state, steps_left=steps_left).to_dict()["caveats"]
    show(solution.report(state, steps_left=steps_left))
    assert texts(browser, "#caveats") == [f"Caveat: {caveat}"]
    assert browser.find_element(By.ID, "caveats").rect["y"] < 300


def test_without_scripts_every_rival_has_its_chart(ford, browser, tmp_path):
    ford.report(path=tmp_path / "report.html", max_terms=1)
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        browser.get((tmp_path / "report.html").as_uri())
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert texts(browser, ".balance figcaption") == ["The advice against wait", "The advice against wade"]
    assert not texts(browser, "select")


def test_a_huge_cost_does_not_drown_the_bounds(loads, show, browser):
    show(fm.solve(loads(FORD_WITH_A_HUGE_COST)).report(steps=1))
    assert texts(browser, "#proof td")[:4] == ["-1e+19", "-310", "10.44", "70.11"]


def test_a_rival_is_chosen_by_keyboard(ford, show, browser):
    reasons = {rival: ford.why_not(rival).to_dict()["contrast"]["reasons"][0]["text"] for rival in ("wait", "wade")}

    def answered():
        (panel,) = texts(browser, ".panel")
        return [rival for rival, reason in reasons.items() if reason in panel]

    show(ford.report())
    assert answered() == ["wait"]
    assert texts(browser, ".balance li") == ["journey\n+8.01"]
    for _ in range(5):
        if browser.switch_to.active_element.tag_name != "select":
            ActionChains(browser).send_keys(Keys.TAB).perform()
    assert browser.switch_to.active_element.accessible_name == "Compare with"
    ActionChains(browser).send_keys(Keys.DOWN).perform()
    assert answered() == ["wade"]
    assert texts(browser, ".balance li") == ["journey\n+6.13", "comfort\n+3.42", "action cost\n+0.66", "in all\n+10.2"]
    assert texts(browser, ".panel .bars b") == ["worth 3.69", "worth 9.82"]

    show(ford.report(why_not="wade", steps=3))
    assert answered() == ["wade"]
    assert texts(browser, "#steps figure:first-child tbody tr") == ["0 0.0% 0.0%", "1 0.0% 20.0%", "2 0.0% 10.0%"]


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
        ford.report(max_terms=1).replace("<main>", "<main><script>document.title = 'ran'</script>"), "utf-8"
    )
    browser.get(path.as_uri())
    assert "walk" in browser.title and "Content Security Policy" in str(browser.get_log("browser"))


@pytest.mark.parametrize(
    ("solved", "options", "terms", "rivals"),
    [
        pytest.param(lambda: switches(1), {}, 0, 0, id="one action"),
        pytest.param(lambda: switches(3), {}, 0, 2, id="all tie"),
        pytest.param(lambda: switches(2, cost=5), {}, 1, 1, id="one term"),
        pytest.param(lambda: switches(56, 59, cost=0.01), {}, 60, 55, id="many terms and actions"),
        pytest.param(lambda: fm.solve(fm.load(FORD, horizon=2)), {"steps_left": 0}, 0, 0, id="no steps left"),
        pytest.param(lambda: fm.solve(fm.load(FORD), max_iterations=1), {}, 0, 2, id="coarse"),
        pytest.param(lambda: fm.solve(fm.load(FORD)), {"why_not": "walk", "steps": 1}, 3, 2, id="why not the advice"),
        pytest.param(lambda: fm.solve(sysadmin.build(computers=3)), {"max_terms": 2}, 2, 3, id="max_terms"),
    ],
)
def test_odd_cases(show, browser, solved, options, terms, rivals):
    solution = solved()
    text = show(solution.report(**options))
    assert len(browser.find_elements(By.CSS_SELECTOR, "#proof li")) == terms
    assert len(browser.find_elements(By.TAG_NAME, "option")) == rivals
    explanation = solution.explain(**{key: options[key] for key in options.keys() & {"steps_left", "max_terms"}})
    closing = str(explanation).split("\n\n")[-1].splitlines()[0]
    assert closing in text
    if terms:
        alternative = browser.find_element(By.CSS_SELECTOR, "#proof img").get_attribute("alt")
        assert ("not proved" in alternative) == ("max_terms" in options)


def test_the_command_line_writes_the_same_page_every_time(run, tmp_path):
    for name in ("a.html", "b.html"):
        assert run("explain", FORD, "--max-terms", 1, "--html", tmp_path / name).exit_code == 0
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


@pytest.mark.parametrize("library", ["jinja2", "matplotlib.style"])
def test_a_missing_library_names_the_extra(ford, monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    for module in ("factored_mse._presenting.page", "factored_mse._presenting.plots"):
        monkeypatch.delitem(sys.modules, module, raising=False)
        monkeypatch.delattr(module, raising=False)
    with pytest.raises(fm.InputError, match=r"factored-mse\[plot\]"):
        ford.report()
