"""The explorer's server, its guards and its answers, without a browser."""

import http.client
import json
import re
import signal
import subprocess
import sys
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from conftest import FORD

import factored_mse as fm


def request(url, method="GET", path="/", query=(), *, token=True, host=None, body=None):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=60)
    target = f"{path}?{urlencode(query)}&{address.query if token is True else urlencode({'token': token or ''})}"
    connection.request(method, target, body, {"Host": host} if host else {})
    with connection.getresponse() as response:
        status, text = response.status, response.read().decode()
    connection.close()
    return status, text


def ask(url, part, body=None, **query):
    return json.loads(request(url, "POST", f"/ask/{part}", query, body=body)[1])


@pytest.fixture(scope="module")
def url():
    with fm.solve(fm.load("example:ford")).explore(browser=False, wait=False) as explorer:
        yield explorer.url


@pytest.mark.parametrize(
    ("method", "path"), [("GET", "/"), ("POST", "/ask/advice"), ("GET", "/progress"), ("POST", "/cancel")]
)
def test_every_request_needs_the_token_and_a_known_host(url, method, path):
    assert urlsplit(url).hostname == "127.0.0.1"
    assert [request(url, method, path, host=host)[0] for host in (None, "localhost:1")] == [200, 200]
    assert {request(url, method, path, token=token)[0] for token in (None, "wrong", "é")} == {403}
    assert {request(url, method, path, host=host)[0] for host in ("other.test", "a@127.0.0.1", "[")} == {400}


def test_no_path_is_served_and_an_upload_is_limited(url):
    assert {request(url, path=path)[0] for path in ("/pyproject.toml", "/../README.md", "/templates/page.js")} == {404}
    assert request(url, "POST", "/ask/cases", body=b"x" * 5_000_001)[0] == 413


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"s.place": "moon"}, "moon"),
        ({"s.hat": "on"}, "hat"),
        ({"rival": "fly"}, "fly"),
        ({"w.effort": "nan"}, "must be a number"),
        ({"w.effort": "-1"}, "0 or more"),
        ({"w.fame": "2"}, "no topic 'fame'"),
        ({"event": "place ="}, "could not be answered"),
        ({"steps_left": "x"}, "steps left"),
    ],
)
def test_a_bad_question_is_answered_in_words(url, query, words):
    assert words in ask(url, "advice", **query)["error"]


def test_weights_give_the_answer_of_the_reweighted_model():
    hazard = fm.load("example:hazard")
    with fm.solve(hazard).explore(browser=False, wait=False) as explorer:
        shown = ask(explorer.url, "advice", **{"w.avoiding the pit": 0.01})["html"]
    expected = fm.solve(hazard.reweighted({"avoiding the pit": 0.01})).why()
    assert expected.action != fm.solve(hazard).action()
    assert all(each["text"] in shown for each in expected.to_dict()["differences"])


@pytest.mark.filterwarnings("ignore:in the arrays")
@pytest.mark.parametrize("name", ["sysadmin", "hazard", "road"])
def test_the_outcomes_are_the_likeliest_of_the_transition_matrix(name):
    solution = fm.solve(mdp := fm.load(f"example:{name}"))
    place = [values.index(solution.why().state[x]) for x, values in mdp.variables.items()]
    row = np.ravel_multi_index(place, [len(values) for values in mdp.variables.values()])
    chances = mdp.to_arrays(sparse=True)[0][mdp.actions.index(solution.action())][[row]].data
    with solution.explore(browser=False, wait=False) as explorer:
        shown = list(map(float, re.findall(r"<b>([\d.]+)%</b>", ask(explorer.url, "walk")["html"])))
    assert shown == pytest.approx(100 * np.sort(chances[chances > 0])[::-1][:8], abs=0.051)


def test_each_question_keeps_to_the_time_limit():
    with fm.solve(fm.load("example:sysadmin")).explore(browser=False, wait=False, time_limit=60) as explorer:
        explorer._server._site._time_limit = 1e-9
        assert "time limit" in ask(explorer.url, "policy")["error"]


def test_a_port_in_use_and_a_missing_extra_are_clear_errors(url, ford, monkeypatch):
    with pytest.raises(fm.InputError, match="port 0 picks a free one"):
        ford.explore(browser=False, wait=False, port=urlsplit(url).port)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "factored_mse._explorer.server")
    with pytest.raises(fm.InputError, match=r"factored-mse\[explore\]"):
        ford.explore(browser=False, wait=False)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT for another process")
def test_the_command_prints_its_address_and_stops_at_ctrl_c():
    command = [sys.executable, "-m", "factored_mse", "explore", FORD, "--no-browser", "--port", "0"]
    usual = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **usual) as process:
        try:
            assert "Advice: walk." in ask(process.stdout.readline().strip(), "advice")["html"]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0 and "Traceback" not in process.stderr.read()


def test_every_result_shows_in_a_notebook_and_names_stay_text():
    model = fm.Builder(discount=0.9)
    model.variable("<i>x", ["off", "<i>on"], start="off")
    model.action("<i>go")
    model.action("stay")
    model.cpt("<i>x", "<i>on", action="<i>go")
    model.reward("<i>light", {"off": 0, "<i>on": 1}, given="<i>x")
    solution = fm.solve(mdp := model.build())
    mine = solution.evaluate("stay")
    results = [mdp, mdp.info(), solution, solution.advice(), solution.why(), solution.explain(), solution.summary()]
    results += [solution.why_not("stay"), solution.forecast('"<i>x" = "<i>on"'), solution.survey(), mine, mine.why()]
    results += [mine.losses(), mine.explain(), fm.estimate(mdp, "stay", episodes=20), solution.occupancy()]
    for shown in (result._repr_html_() for result in results):
        assert shown.startswith("<style>") and "<i>" not in shown
    drawn = solution.value_diagram()._repr_html_()
    assert (drawn.count('<rect class="test"'), drawn.count('<rect class="leaf"')) == (1, 2) and "&lt;i&gt;x" in drawn
