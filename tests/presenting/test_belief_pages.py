"""The explorer, saved pages and notebooks, where the state is hidden."""

import json
from urllib.parse import parse_qsl, quote, urlsplit

import browsing
import exploring
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

import factored_mse as fm
from domains import tiger

browser, explore = browsing.browser, exploring.explore
LISTEN, RIGHT_DOOR = "Advice: listening (listen).", "Advice: opening the right door (open-right)."

ROOMS = """
<pomdpx version="1.0"><Discount>0.9</Discount>
<Variable>
  <StateVar vnamePrev="room_0" vnameCurr="room_1" fullyObs="true"><ValueEnum>hall cellar</ValueEnum></StateVar>
  <StateVar vnamePrev="damp_0" vnameCurr="damp_1"><ValueEnum>no yes</ValueEnum></StateVar>
  <ObsVar vname="smell"><ValueEnum>fresh musty</ValueEnum></ObsVar>
  <ActionVar vname="act"><ValueEnum>wait air</ValueEnum></ActionVar>
  <RewardVar vname="r"/>
</Variable>
<InitialStateBelief>{room}{damp}</InitialStateBelief>
<StateTransitionFunction>{stays}{stays_damp}</StateTransitionFunction>
<ObsFunction>{smell}</ObsFunction>
<RewardFunction><Func><Var>r</Var><Parent>act damp_0</Parent><Parameter>
  <Entry><Instance>- -</Instance><ValueTable>0 -2 -1 0</ValueTable></Entry>
</Parameter></Func></RewardFunction></pomdpx>
"""


def _table(variable, parents, instance, numbers):
    entry = f"<Entry><Instance>{instance}</Instance><ProbTable>{numbers}</ProbTable></Entry>"
    return f"<CondProb><Var>{variable}</Var><Parent>{parents}</Parent><Parameter>{entry}</Parameter></CondProb>"


def add(page, action, *seen):
    page.choose("#done", action)
    for number, value in enumerate(seen, 1):
        page.choose(f"#seen{number}", value)
    return amend(page, "#add-step")


def amend(page, button):
    before = page.browser.current_url
    page.click(button).until(lambda: page.browser.current_url != before or page.read("#refusal"))
    return page.settled()


def chances(page):
    return page.read(".marginal b")


@pytest.mark.slow
def test_listening_twice_turns_the_advice_and_can_be_undone(explore):
    page = explore("example:tiger", phrases={"observations": {"heard": {"left": "a growl comes from the left"}}})
    assert (page.advice, chances(page)) == (LISTEN, ["50%", "50%"])
    assert page.read("h2") == ["Why", "What was done and seen", "What is believed now", *page.read(".rest h2")]
    assert page.read(".rest h2") == ["What if I cared more?", "What may be seen next"]
    assert "proved the best first action" in page.read("header")[0]
    assert (add(page, "listen", "left").advice, chances(page)) == (LISTEN, ["85%", "15%"])
    assert (add(page, "listen", "left").advice, chances(page)) == (RIGHT_DOOR, ["97%", "3%"])
    assert page.read(".marginal span") == ["the tiger is on the left", "the tiger is on the right"]
    assert page.one("#done").get_attribute("value") == "open-right"
    assert page.read("#history li") == ["listening; then a growl comes from the left"] * 2
    assert json.loads(dict(parse_qsl(urlsplit(page.browser.current_url).query))["history"]) == [["listen", "left"]] * 2
    assert page.go(page.browser.current_url).advice == RIGHT_DOOR
    assert (amend(page, "#undo").advice, chances(page)) == (LISTEN, ["85%", "15%"])
    assert chances(page.click("#restart")) == ["50%", "50%"] and not page.read("#undo")


@pytest.mark.slow
def test_it_opens_at_a_belief_and_goes_on_by_a_likely_observation(explore):
    mdp = fm.load("example:tiger")
    page = explore(mdp, state=mdp.belief("listen: heard=left"))
    first, second = page.read(".outcomes small")
    assert "97%" in first and "opening the right door" in first and "listening" in second
    assert amend(page, "#go1").advice == RIGHT_DOOR
    assert chances(amend(amend(page, "#undo"), "#undo")) == ["50%", "50%"]
    assert chances(page.click("#restart")) == ["85%", "15%"]
    assert chances(amend(page.choose("#take", "open-left").settled(), "#go2")) == ["50%", "50%"]


@pytest.mark.slow
def test_an_impossible_observation_is_told_and_loses_nothing(explore):
    page = add(explore(tiger.build(accuracy=1)), "listen", "left")
    address, before = page.browser.current_url, page.read("#advice, #history, .marginal")
    assert "heard = right is impossible after listen at step 2" in add(page, "listen", "right").read("#refusal")[0]
    assert (page.browser.current_url, page.read("#advice, #history, .marginal")) == (address, before)
    assert page.read(".certain li") == ["the tiger is on the left"]
    assert not page.click("#restart").read("#refusal")


@pytest.mark.slow
@pytest.mark.parametrize("history", ["listen", "[1]", '[["listen"]]', '[["shout", "left"]]', '[["listen", "up"]]'])
def test_a_bad_history_in_the_address_is_told(explore, history):
    page = explore("example:tiger")
    page.go(f"{page.browser.current_url}&history={quote(history)}")
    assert "fault" not in page.read("#advice [role=alert]")[0] and page.click("#restart").advice == LISTEN


@pytest.mark.slow
def test_the_history_uses_up_the_horizon(explore):
    page = add(explore(fm.load("example:tiger", horizon=5), steps_left=2), "listen", "left")
    assert "1 turn left." in page.read("#case .note")
    assert add(page, "listen", "left").advice == "No turn is left" and not page.read("#add-step")
    assert amend(page, "#undo").advice == LISTEN


@pytest.mark.slow
def test_what_is_seen_at_the_start_can_be_set(explore, tmp_path):
    tables = {
        "room": _table("room_0", "null", "-", "0.7 0.3"),
        "damp": _table("damp_0", "room_0", "- -", "0.9 0.1 0.2 0.8"),
        "stays": _table("room_1", "room_0", "- -", "identity"),
        "stays_damp": _table("damp_1", "damp_0", "- -", "identity"),
        "smell": _table("smell", "damp_1", "- -", "0.8 0.2 0.2 0.8"),
    }
    (path := tmp_path / "rooms.pomdpx").write_text(ROOMS.format(**tables))
    page = explore(str(path))
    assert (page.advice, chances(page)) == ("Advice: wait.", ["90%", "10%"]) and page.read("#advice .caveat")
    amend(page.click(".at-start summary").choose("#start1", "cellar"), "#set-start")
    assert (page.advice, chances(page)) == ("Advice: air.", ["20%", "80%"]) and not page.read("#advice .caveat")
    assert chances(add(page, "air", "fresh", "cellar")) == ["50%", "50%"]


@pytest.mark.slow
def test_a_rival_a_weight_and_the_proof(explore):
    page = add(explore("example:tiger"), "listen", "left")
    assert "opening the left door" in page.choose("#rival", "open-left").settled().read(".panel .note")[0]
    assert page.click("#proof > summary").until(lambda: page.read(".terms li"))
    page.one('.weight[data-topic="meeting the tiger"] input').send_keys(Keys.HOME)
    assert (page.advice, chances(page)) == (RIGHT_DOOR, ["85%", "15%"])
    assert page.click("#reset").advice == LISTEN


@pytest.mark.slow
def test_steps_are_added_by_keyboard_and_names_stay_text(explore):
    action, variable, value, sense, sight = names = [f"{tag};:,=</option><i>\"'&amp;{{{{7*7}}}}" for tag in "ABCDE"]
    model = fm.Builder(discount=0.5)
    model.variable(variable, ["plain", value], start={"plain": 0.5, value: 0.5})
    model.observation(sense, [sight, "none"])
    model.action(action)
    model.observe(sense, {sight: 0.75, "none": 0.25})
    model.reward("prize", {"plain": 0, value: 1}, given=variable)
    page = amend(explore(model.build()), "#add-step")
    ActionChains(page.browser).send_keys(Keys.ENTER).perform()
    page.until(lambda: len(page.read("#history li")) == 2)
    assert all(name in page.settled().read("#case")[0] for name in names) and not page.read("[role=alert]")
    assert not page.browser.find_elements(By.TAG_NAME, "i")


@pytest.mark.slow
def test_save_writes_the_report(explore):
    page, mdp = add(explore("example:tiger"), "listen", "left"), fm.load("example:tiger")
    path = page.click("#save").downloaded("advice.html")
    assert path.read_text(encoding="utf-8") == fm.solve(mdp).report(mdp.belief("listen: heard=left"))
    page.browser.get(path.as_uri())
    assert page.read("h1") == [LISTEN] and chances(page) == ["85%", "15%"] and not page.read("button")
    assert "proved the best first action" in page.read("header")[0] and len(page.read("#history li")) == 1


@pytest.mark.slow
def test_with_a_state_named_the_page_is_about_states(explore):
    page = explore("example:tiger", state={"tiger": "left"})
    assert page.advice == RIGHT_DOOR and page.read(".variable label") == ["tiger"] and not page.read(".marginal")


def test_html_says_how_far_the_advice_is_proved_and_calls_no_belief_a_state():
    solution = fm.solve(mdp := fm.load("example:tiger"))
    belief = mdp.belief("listen: heard=left")
    answers = [solution.why(belief), solution.explain(belief), solution.forecast("tiger = left", belief)]
    for html in [solution.report(belief), *(answer._repr_html_() for answer in answers)]:
        assert "is proved the best first action" in html and "Belief: the tiger is on the left (85%)" in html
        assert not any(words in html for words in ("State:", "The case", "of the true ones"))
    assert "<span>the tiger is on the left</span> <b>85%</b>" in belief._repr_html_()
    with pytest.raises(fm.InputError, match="tipping"):
        solution.report(belief, tipping=True)
