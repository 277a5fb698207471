"""At the time limit, a summary gives its rules so far and an estimate its intervals. The clock here is made up."""

import time
from types import SimpleNamespace

import pytest
from conftest import FORD

import factored_mse as fm
from factored_mse import _limits


@pytest.fixture
def until(monkeypatch):
    """Limits under which the time is up once a stage with these words begins."""
    clock = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(_limits, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def limits(words):
        def tick(stage, _):
            clock.now += 100 * (words in stage)

        return fm.limits(time_limit=10, progress=tick)

    return limits


def test_a_summary(until):
    solution = fm.solve(fm.load("example:sysadmin"))
    with until("finding 4 rules"):
        summary = solution.summary()
    assert summary.rules == solution.summary(max_rules=3).rules and "rules found so far" in str(summary)
    assert summary.loss == pytest.approx(solution.evaluate(summary.rules).loss())


@pytest.mark.parametrize("episodes", [None, 10**9])
def test_an_estimate(until, episodes):
    with until("runs 513 to"):
        estimate = fm.estimate(fm.load(FORD), "walk", episodes=episodes)
    assert estimate.to_dict()["episodes"] == 512 and "from the runs so far" in str(estimate)
    assert estimate.interval == pytest.approx(fm.estimate(fm.load(FORD), "walk", episodes=512).interval)


def test_its_reasons(until):
    estimate = fm.estimate(fm.load(FORD), "walk", episodes=2000)
    with until("on runs 257 to"):
        why = estimate.why().to_dict()
    assert {rival["episodes"] for rival in why["rivals"]} == {256} and "time limit" in why["caveats"][0]


def test_a_limit_that_is_not_reached_changes_nothing(until):
    with until("never"):
        found = fm.estimate(fm.load(FORD), "walk")
    assert (
        found.interval == pytest.approx(fm.estimate(fm.load(FORD), "walk").interval) and not found.to_dict()["caveats"]
    )


def test_the_command_line_prints_the_intervals_so_far(run):
    result = run("estimate", FORD, "--policy", "walk", "--episodes", 10**9, "--time-limit", 2, "--why")
    assert result.exit_code == 0 and "from the runs so far" in result.stdout and "no time to compare" in result.stderr
