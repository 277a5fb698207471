"""The explorer, as an expert uses it in Chromium at a phone's width."""

import csv
import threading
import time
from urllib.parse import parse_qsl, urlsplit

import browsing
import exploring
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

import factored_mse as fm
from factored_mse._api.site import SolutionSite
from factored_mse._limits import progress

pytestmark = pytest.mark.slow
browser, explore = browsing.browser, exploring.explore


def test_the_case_is_changed_and_shows_what_would_change_the_advice(explore):
    page = explore("example:ford")
    assert page.advice == "Advice: walking (walk)."
    assert page.read(".deciding label") == ["place"] and page.read(".hints li") == ["If you are in the river: wading"]
    assert page.choose("#x0", "river").advice == "Advice: wading (wade)."
    assert not page.read(".caveat")


def test_an_impossible_case_is_said_to_be_so(explore):
    page = explore(fm.solve(fm.load("example:ford"), start={"place": "home", "boots": "dry"}).mdp)
    assert page.one('#x0 [value="river"]').get_attribute("label") == "you are in the river (cannot be reached)"
    assert "This case is impossible" in page.choose("#x0", "river").settled().read(".caveat")[0]


def test_the_steps_left_are_a_control_and_a_bad_number_is_told(explore):
    page = explore(fm.load("example:ford", horizon=5))
    for keys, expected in ("0", "No hour is left"), ("9", "could not be answered"), ("2", "2 hours left"):
        page.one("#steps-left").send_keys(Keys.CONTROL, "a", Keys.NULL, keys, Keys.TAB)
        assert expected in page.settled().read("#advice")[0]


def test_many_variables_and_actions_are_grouped_and_searched(explore):
    model = fm.Builder(discount=0.5)
    for kind in ("lamp", "door"):
        for x in range(50):
            model.variable(f"{kind}{x}", ["off", "on"], start="off")
    for a in range(2000):
        model.action(f"{'push' if a % 2 else 'pull'}{a}", cost=a / 100)
    model.reward("light", 1, when="lamp7 = on")
    page = explore(model.build())
    assert page.read(".family summary") == ["lamp (50)", "door (50)"] and not page.read(".variable")
    page.one("#find-fact").send_keys("door49")
    assert page.read(".variable label") == ["door49"]
    page.one("#find-rival").send_keys("1999")
    shown = "return [...byId('rival').options].filter(option => !option.hidden).map(option => option.value)"
    assert page.browser.execute_script(shown) == ["push1999"]
    assert "Compared with: push1999." in page.choose("#rival", "push1999").settled().read(".panel")[0]


def test_i_would_rather_and_an_event_of_my_own(explore):
    page, why = explore("example:ford"), fm.solve(fm.load("example:ford")).why(rival="wade").to_dict()
    page.choose("#rival", "wade").settled()
    assert page.read(".points .gain") == [each["text"] for each in why["differences"]]
    assert page.read(".balance li") == ["getting home +6.13", "dry boots +3.42", "effort +0.66"]
    assert page.read(".panel .legend") == ["walking 0% wading 20%"]
    page.click("#new-event summary").choose(".fact", "boots = wet").click("#add-event")
    assert page.read(".panel .legend")[1] == "walking 0% wading 100%"
    assert len(page.click("[data-remove]").read(".panel .legend")) == 1
    page.click("#proof > summary")
    assert len(page.until(lambda: page.read(".terms li"))) == 3


def test_a_slider_passes_its_tipping_point_and_is_reset(explore):
    page, hazard = explore("example:hazard"), fm.solve(fm.load("example:hazard"))
    answer = hazard.why(tipping=True).to_dict()
    point = next(each for each in answer["tipping"] if each["weight"] and each["weight"] < 1)
    row = f'.weight[data-topic="{answer["topics"][point["topic"]]["name"]}"]'
    first, slider = page.advice, page.one(f"{row} input")
    (note,) = page.until(lambda: list(filter(None, page.read(f"{row} .note"))))
    assert f"Turned down to {point['weight']:g} times" in note and page.one(f"{row} .mark").is_displayed()
    slider.send_keys(Keys.HOME)
    assert page.advice != first and page.read(f"{row} output") == ["0.01 times as much"]
    again = page.advice
    assert page.go(page.browser.current_url).advice == again
    assert page.click("#reset").advice == first and "w." not in page.browser.current_url


def test_walking_forward_and_back(explore):
    page = explore("example:ford")
    page.choose("#take", "wade").settled()
    assert [row.split("%")[0] for row in page.read(".outcomes li")] == [
        "you are home and your boots are wet 80",
        "you are in the river and your boots are wet 20",
    ]
    assert page.click("#go2").advice == "Advice: wading (wade)." and len(page.read("#trail li")) == 1
    assert len(page.click("#draw").read("#trail li")) == 2
    assert page.click("#back").click("#back").advice == "Advice: walking (walk)." and not page.read("#trail li")


def test_the_whole_policy(explore):
    page = explore("example:hazard")
    page.one("#policy")
    printed = str(fm.solve(fm.load("example:hazard")).summary())
    rules = page.until(lambda: page.read(".rules li"))
    assert len(rules) > 2 and all(line in printed for line in [*rules, *page.read("#policy .lead")])


def test_rules_that_go_against_the_advice_for_the_case_say_so(explore):
    page = explore("example:ford")
    page.one("#policy")
    assert page.until(lambda: page.read(".rules li")) == ["Always: walking."] and not page.read("#policy .caveat")
    page.choose("#x0", "river").settled().one("#policy")
    assert "the rules give walking, but the advice, wading," in page.until(lambda: page.read("#policy .caveat"))[0]


def test_many_cases_are_sorted_opened_and_downloaded(explore, tmp_path):
    (table := tmp_path / "in.csv").write_text("who;place;boots\n=1+1;river;wet\n<i>b;moon;dry\nc;bank;dry\n")
    page = explore("example:ford")
    page.one("#file").send_keys(str(table))
    assert page.until(lambda: page.read(".cases td:nth-child(3)")) == ["wading", "", "walking"]
    assert "line 3, column place: there is no value 'moon'" in page.read(".faulty")[0]
    page.click(".cases th:nth-child(3) button")
    assert page.click(".cases th:nth-child(3) button").read(".cases td:nth-child(2)") == ["c", "=1+1", "<i>b"]
    with page.click("#download").downloaded("advice.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["who"], row["advice"]) for row in csv.DictReader(file)][::2] == [("'=1+1", "wade"), ("c", "walk")]
    assert page.click('[aria-label="Open the case on line 2"]').advice == "Advice: wading (wade)."
    table.write_bytes(b"place\n" + b"bank\n" * 1_100_000)
    page.browser.execute_script("byId('file').value = ''")
    page.one("#file").send_keys(str(table))
    assert "large" in page.until(lambda: page.read("#cases [role=alert]"))[0]


def test_the_address_holds_the_question_and_save_writes_the_report(explore):
    page = explore("example:ford")
    page.choose("#x1", "wet").settled().choose("#rival", "wait").settled()
    asked = dict(parse_qsl(urlsplit(address := page.browser.current_url).query))
    assert (asked["s.boots"], asked["rival"]) == ("wet", "wait")
    before = page.read("#advice")
    assert page.go(address).read("#advice") == before
    saved = page.click("#save").downloaded("advice.html").read_text(encoding="utf-8")
    assert saved == fm.solve(fm.load("example:ford")).report({"place": "bank", "boots": "wet"}, why_not="wait")
    assert asked["token"] not in saved


def test_it_works_by_keyboard(explore):
    page, names = explore("example:ford"), []
    for _ in range(30):
        ActionChains(page.browser).send_keys(Keys.TAB).perform()
        focused = page.settled().browser.switch_to.active_element
        names.append(focused.accessible_name)
        if (name := focused.get_attribute("id")) == "rival":
            ActionChains(page.browser).send_keys(Keys.DOWN).perform()
            assert "wading" in page.settled().read(".panel")[0]
            assert page.browser.switch_to.active_element.get_attribute("id") == "rival"
        if name == "go1":
            break
    assert all(names) and {"Save", "I would rather choose", "place", "dry boots", "Take"} <= set(names)
    ActionChains(page.browser).send_keys(Keys.ENTER).perform()
    assert page.settled().read("#trail li") == ["walking; then you are on the bridge"]


def test_names_stay_text(explore):
    good, bad, variable, value, topic = names = [f"{tag}</script></option><i>\"'&amp;{{{{7*7}}}}" for tag in "ABCDE"]
    model = fm.Builder(discount=0.9)
    model.variable(variable, ["plain", value], start="plain")
    model.action(good)
    model.action(bad, cost=1)
    model.cpt(variable, value, action=good)
    model.reward(topic, {"plain": 0, value: 1}, given=variable)
    page = explore(model.build()).click("#proof > summary").click("#go1").click("#back")
    assert all(name in page.read("body")[0] for name in names) and not page.read("[role=alert]")
    assert not page.browser.find_elements(By.TAG_NAME, "i")


def test_without_the_token_the_browser_gets_nothing(explore):
    page = explore("example:ford")
    page.browser.get(page.browser.current_url.replace("token=", "token=x"))
    assert page.read("body") == ["The token is missing or wrong. Open the whole address that was printed."]


def test_a_long_solve_shows_progress_blocks_nothing_and_is_cancelled(explore, monkeypatch):
    stopped = threading.Event()

    def endless(*_):
        try:
            while True:
                progress("trying rules", 0.5)
                time.sleep(0.01)
        finally:
            stopped.set()

    monkeypatch.setattr("factored_mse._api.site.summarise", endless)
    page = explore("example:ford")
    page.one("#policy")
    page.until(lambda: page.read("#policy [role=status]") == ["Working: trying rules"])
    page.choose("#rival", "wade").until(lambda: "Compared with: wading" in page.read(".panel")[0])
    assert page.click("#policy .status button").read("#policy [role=alert]") == ["Cancelled. Try again"]
    assert stopped.wait(30)


def test_a_late_answer_never_replaces_a_newer_one(explore, monkeypatch):
    answer, asked, release, sent = SolutionSite.answer, *(threading.Event() for _ in range(3))

    def held_back(self, part, query, upload):
        found = answer(self, part, query, upload)
        if ("s.place", "river") in query:
            asked.set()
            release.wait(30)
            sent.set()
        return found

    monkeypatch.setattr(SolutionSite, "answer", held_back)
    page = explore("example:ford").choose("#x0", "river")
    assert asked.wait(30) and "on the bridge" in page.choose("#x0", "bridge").settled().read("header")[0]
    release.set()
    assert sent.wait(30)
    time.sleep(0.5)
    assert "on the bridge" in page.read("header")[0]
