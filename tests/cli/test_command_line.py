import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from conftest import FORD, ROOT

from factored_mse._cli import main

NO_START = "(variables (x a b) (y p q)) action go x (0.5) y (SAMEy) endaction reward (y (p (1)) (q (0))) discount 0.5"


def test_info(run):
    facts = json.loads(run("info", FORD, "--json").stdout)
    assert (facts["states"], facts["actions"], facts["variables"]["boots"]) == (
        8,
        ["walk", "wade", "wait"],
        ["dry", "wet"],
    )
    assert "2 variables, 8 states, 3 actions" in run("info", FORD).stdout


def test_solve_marks_what_was_filled_in(run):
    answer = json.loads(run("solve", FORD, "--state", " place = home", "--discount", 0.5, "--json").stdout)
    assert (answer["state"], answer["filled_in"]) == ({"place": "home", "boots": "dry"}, ["boots"])
    assert (answer["value"], answer["discount"], answer["horizon"]) == (pytest.approx(20), 0.5, None)
    assert (
        "place = home, boots = dry* (* filled in from the start)" in run("solve", FORD, "--state", "place=home").stdout
    )


def test_without_a_start(run, tmp_path):
    (path := tmp_path / "m").write_text(NO_START)
    assert "Solved 4 states; values run from 0 to 2" in run("solve", path).stdout
    result = run("explain", path, "--state", "x=a")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "it lacks y" in result.stderr


def test_no_steps_left(run):
    answer = json.loads(run("explain", FORD, "--horizon", 0, "--state", "place=river", "--json").stdout)
    assert (answer["action"], answer["value"], answer["terms"]) == (None, -30, [])


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--state", "plase=home"], 2, "did you mean 'place'"),
        (["--state", "place=hme"], 2, "did you mean 'home'"),
        (["--state", "place"], 2, "expected VARIABLE=VALUE"),
        (["--state", "place=home,place=bank"], 2, "two values"),
        (["--why-not", "wadee"], 2, "did you mean 'wade'"),
        (["--discount", 1], 2, "needs a horizon"),
        (["--discount", "nan"], 2, "from 0 to 1"),
        (["--epsilon", 0], 2, "positive"),
        (["--horizon", -1], 2, "whole number"),
        (["--steps-left", 3], 2, "needs a horizon"),
        (["--max-memory", "lots"], 2, "such as 500MB"),
        (["--no-such-flag"], 2, "No such option"),
        (["--max-memory", "20kB"], 3, "memory limit"),
        (["--time-limit", 1e-9], 3, "time limit"),
        (["--horizon", 10**9], 3, "past the limit"),
    ],
)
def test_exit_codes(run, arguments, code, message):
    result = run("explain", FORD, *arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


@pytest.mark.parametrize("command", main.commands)
def test_the_examples_in_help_run(run, monkeypatch, tmp_path, command):
    (tmp_path / "domains").mkdir()
    (tmp_path / "domains" / "ford.spudd").write_bytes(FORD.read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webbrowser.open", lambda url: True)
    monkeypatch.setattr("factored_mse.Explorer.wait", lambda explorer: explorer.stop())
    examples = re.findall(r"^ +factored-mse (.*)", run(command, "--help").stdout, re.MULTILINE)
    assert examples
    for example in examples:
        assert run(*shlex.split(example)).exit_code == 0, example


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_long_work_shows_progress_on_a_terminal_only():
    import fcntl
    import pty
    import struct
    import termios

    command = [sys.executable, "-m", "factored_mse", "solve", FORD, "--horizon", "1000000", "--time-limit", "1.5"]
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 100, 0, 0))
    piped = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
    subprocess.run(command, cwd=ROOT, stderr=terminal, check=False)
    assert "| 00:00 solving (backup" in os.read(reader, 1 << 16).decode()
    assert "|" not in piped.communicate()[1]


def test_the_page_keeps_the_tipping_points(run, tmp_path):
    pytest.importorskip("jinja2")
    result = run("why", FORD, "--why-not", "wade", "--tipping", "--html", page := tmp_path / "why.html")
    lines = [line for line in result.stdout.splitlines() if "times as much" in line or "No weight" in line]
    assert lines and all(line in page.read_text() for line in lines)


def test_an_overview_gives_the_values_themselves_at_discount_0(run, tmp_path):
    (path := tmp_path / "m").write_text("(variables (x a b)) action go x (SAMEx) endaction reward (x (a (1)) (b (5)))")
    assert "values run from 1 to 5." in run("solve", path, "--discount", 0).stdout


def test_an_option_past_its_limit_exits_3(run):
    assert run("explain", FORD, "--steps", 10_001).exit_code == 3
