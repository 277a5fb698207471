"""The HTML report, as Chromium shows it."""

import json
import os
import shutil
import sys

import pytest
from conftest import FORD
from factored_mse.domains import sysadmin
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

import factored_mse as fm

OFF_THE_NETWORK = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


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


def test_a_rival_is_chosen_by_keyboard(ford, show, browser):
    reasons = {rival: ford.why_not(rival).to_dict()["contrast"]["reasons"][0]["text"] for rival in ("wait", "wade")}

    def answered():
        (panel,) = texts(browser, ".panel")
        return [rival for rival, reason in reasons.items() if reason in panel]

    show(ford.report())
    assert answered() == ["wait"]
    for _ in range(5):
        if browser.switch_to.active_element.tag_name != "select":
            ActionChains(browser).send_keys(Keys.TAB).perform()
    assert browser.switch_to.active_element.accessible_name == "Compare with"
    ActionChains(browser).send_keys(Keys.DOWN).perform()
    assert answered() == ["wade"]
    assert texts(browser, ".panel b") == ["worth 3.69", "worth 9.82"]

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
