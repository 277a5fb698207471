"""Edges where solvers go wrong. Each gives the right value or a clear refusal."""

import gzip
import json

import numpy as np
import pytest
from conftest import FORD
from random_models import RandomModel

import factored_mse as fm
from factored_mse import _limits
from factored_mse._formats import files


def two_states(actions, reward=(0, 0), tail="discount 0.9"):
    written = " ".join(f"action {name} {body} endaction" for name, body in actions.items())
    return (
        f"(variables (x a b)) init (x (a (1)) (b (0))) {written} reward (x (a ({reward[0]})) (b ({reward[1]}))) {tail}"
    )


def identity_error(certificate):
    scenarios = [scenario for component in certificate["components"] for scenario in component["scenarios"]]
    return max(abs(sum(s["reward"] * s["frequency"][a] for s in scenarios) - q) for a, q in certificate["q"].items())


@pytest.mark.parametrize(
    ("discount", "horizon"), [(0, None), (0, 3), (0.9999, None), (0.9999, 50), (1, 1), (1, 10_000)]
)
@pytest.mark.parametrize("seed", range(4))
def test_discounts_and_horizons(loads, seed, discount, horizon):
    model = RandomModel(seed, discount=discount, horizon=horizon)
    certificate = fm.solve(loads(model.text)).explain(model.named(0)).to_dict()
    exact = model.q_tables()[-1][:, 0]
    assert list(certificate["q"].values()) == pytest.approx(exact, abs=certificate["error_bound"], rel=1e-11)
    assert certificate["error_bound"] < 1e-4
    assert identity_error(certificate) < 1e-4
    assert certificate["sufficient"]


@pytest.mark.parametrize("discount", [0.9999, 0.999999])
def test_frequencies_hold_at_a_discount_near_1(discount):
    certificate = fm.solve(fm.load(FORD, discount=discount)).explain().to_dict()
    away = 1 + discount / (1 - 0.1 * discount)
    assert certificate["components"][0]["scenarios"][2]["frequency"]["walk"] == pytest.approx(
        1 / (1 - discount) - away, abs=1e-6
    )
    assert (certificate["optimal"], identity_error(certificate) < 1e-5) == (True, True)


def test_values_that_settle_in_span_long_before_size(loads):
    solution = fm.solve(loads(two_states({"mix": "x (0.5)"}, (1, 3), "discount 0.9999")))
    assert solution.value() == pytest.approx(1 + 0.9999 * 2 / (1 - 0.9999), abs=1e-6)


def test_a_periodic_chain_with_a_discount_near_1(loads):
    solution = fm.solve(loads(two_states({"swap": "x (x (a (0 1)) (b (1 0)))"}, (1, 0), "discount 0.9999")))
    assert [solution.value(), solution.occupancy().of("x = a")] == pytest.approx([1 / (1 - 0.9999**2)] * 2)


@pytest.mark.parametrize("reward", [0, 5, -5])
def test_equal_rewards_leave_nothing_to_prove(loads, reward):
    explanation = fm.solve(loads(two_states({"p": "x (xa)", "q": "x (xb)"}, (reward, reward)))).explain(steps=2)
    assert (explanation.value, explanation.terms) == (pytest.approx(10 * reward), [])
    assert "All actions tie" in str(explanation)


@pytest.mark.parametrize(
    "rewards", [(-2, -1), (1e-12, 2e-12), (1e-12, 1e12), (-1e12, 1e-12), (1e-300, 2e-300), (1e200, 2e200)]
)
def test_rewards_of_any_size(loads, rewards):
    solution = fm.solve(loads(two_states({"p": "x (xa)", "q": "x (xb)"}, rewards)))
    explanation = solution.explain()
    assert (explanation.action, explanation.optimal) == ("q", True)
    assert explanation.value == pytest.approx(rewards[0] + 9 * rewards[1], rel=1e-9, abs=0)


def test_a_small_value_survives_beside_a_huge_one(loads):
    solution = fm.solve(loads(two_states({"stay": "x (SAMEx)"}, (1e-12, 1e12))))
    assert (solution.value(), solution.value({"x": "b"})) == pytest.approx((1e-11, 1e13), rel=1e-6, abs=0)


def test_rewards_that_would_overflow_are_refused(loads):
    with pytest.raises(fm.ModelError, match="overflow"):
        fm.solve(loads(two_states({"stay": "x (SAMEx)"}, (0, 1e308))))


def test_a_prohibitive_cost_does_not_blur_the_other_actions(loads):
    solution = fm.solve(
        loads(two_states({"p": "x (SAMEx) cost (1)", "q": "x (SAMEx)", "never": "x (SAMEx) cost (1e15)"}))
    )
    explanation = solution.explain()
    assert (explanation.tied, explanation.max_loss) == (["q"], 0)
    assert explanation.optimal


@pytest.mark.parametrize("tail", ["discount 0.5", "discount 0.5 horizon 60"])
def test_a_tiny_chance_of_a_large_reward(loads, tail):
    actions = {"safe": "x (xa)", "gamble": "x (x (a (0.999999999999 1e-12)) (b (1 0))) cost (1)"}
    explanation = fm.solve(loads(two_states(actions, (0, 1e13), tail))).explain()
    assert (explanation.action, explanation.value) == ("gamble", pytest.approx(8, abs=0.05))


def test_one_state_and_one_action(loads):
    explanation = fm.solve(
        loads("(variables (x only)) init (1) action go x (1) endaction reward (2) discount 0.5")
    ).explain()
    assert (explanation.value, explanation.optimal) == (pytest.approx(4), True)
    assert "the only action" in str(explanation)


def test_a_variable_with_a_thousand_values():
    n, builder = 1000, fm.Builder(discount=0.999)
    builder.variable("x", range(n), start=0)
    builder.action("stay")
    builder.action("up")
    builder.cpt("x", lambda x: min(x + 1, n - 1), action="up")
    builder.reward("height", lambda x: x)
    explanation = fm.solve(builder.build()).explain()
    expected = np.arange(n) @ 0.999 ** np.arange(n) + (n - 1) * 0.999**n / 0.001
    assert (explanation.value, explanation.optimal) == (pytest.approx(expected, rel=1e-10), True)


def test_a_start_spread_over_many_states(loads):
    names = [f"x{i}" for i in range(80)]
    start = " ".join(f"({x} ({0.3 + i / 199}) ({0.7 - i / 199}))" for i, x in enumerate(names))
    mdp = loads(
        f"variables ({' '.join(names)}) init [* {start}] action go {' '.join(f'{x} (0.5)' for x in names)} endaction"
        " reward (x0 (1) (0)) discount 0.5"
    )
    assert list(mdp.start.values()) == ["false"] * 40 + ["true"] * 40
    solution = fm.solve(mdp)
    assert (solution.value(mdp.start), solution.value()) == pytest.approx((0.5, 0.8))
    assert solution.statistics["states"] == 2**80


def test_the_most_variables_allowed(run, tmp_path):
    names = [f"x{i}" for i in range(_limits.MAX_VARIABLES)]
    keep = " ".join(f"{x} (SAME{x})" for x in names[1:])
    actions = f"action off x0 (0) {keep} endaction action on x0 (1) {keep} endaction"
    (path := tmp_path / "wide").write_text(f"variables ({' '.join(names)}) {actions} reward (x0 (1) (0)) discount 0.5")
    overview = json.loads(run("solve", path, "--json").stdout)
    assert (overview["states"], overview["action_shares"]) == (2**2000, {"off": 0, "on": 1})
    state = ",".join(f"{x}=false" for x in names)
    assert json.loads(run("explain", path, "--state", state, "--json").stdout)["value"] == pytest.approx(1)


def test_a_state_that_the_start_cannot_reach(loads):
    solution = fm.solve(loads(two_states({"stay": "x (SAMEx)"}, (0, 1))), start={"x": "a"})
    assert solution.statistics["states"] == 1
    assert solution.explain({"x": "b"}).value == pytest.approx(10)


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (b"", 2, "empty"),
        (FORD.read_bytes()[:500], 2, "unbalanced brackets"),
        (gzip.compress(FORD.read_bytes())[:200], 2, "cut short"),
        (FORD.read_text().encode("utf-16"), 2, "not UTF-8 text"),
        (bytes(range(128, 256)), 2, "not UTF-8 text"),
        (None, 2, "is a directory"),
        (b"(variables (x a)) reward " + b"[+" * 10**6, 3, "nest deeper"),
        (b"(variables (x a)) reward " + b"(x (a " * 10**6, 3, "nest deeper"),
        (b"(" * 10**6, 2, "expected"),
        (b"variables (%b)" % b" ".join(b"x%d" % i for i in range(2001)), 3, "number of variables"),
        (b"(variables (x %b))" % b" ".join(b"v%d" % i for i in range(10001)), 3, "number of values"),
        (
            b"(variables (x a))" + b" ".join(b"action a%d x (1) endaction" % i for i in range(10001)),
            3,
            "number of actions",
        ),
    ],
    ids=range(12),
)
def test_bad_files_get_one_line(run, tmp_path, content, code, message):
    path = tmp_path / "bad"
    path.mkdir() if content is None else path.write_bytes(content)
    result = run("solve", path)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (code, "", 1)
    assert message in result.stderr


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10**6)
    (path := tmp_path / "bomb").write_bytes(gzip.compress(b" " * 10**7))
    with pytest.raises(fm.LimitError, match="past the limit"):
        fm.load(path)


@pytest.mark.parametrize(
    ("limit", "error"), [({"max_memory": "30MB"}, MemoryError), ({"time_limit": 0.3}, TimeoutError)]
)
def test_limits_stop_the_work_and_leave_the_process_usable(ford, limit, error):
    from factored_mse.domains import sysadmin

    with pytest.raises(error, match=r"reached while .*; raise the limit") as caught:
        fm.solve(sysadmin.build(computers=40), all_states=True, **limit)
    assert isinstance(caught.value, fm.LimitError)
    assert ford.explain().action == "walk"


def test_a_limit_comes_with_advice_that_applies():
    from factored_mse.domains import sysadmin

    for all_states in (True, False):
        with pytest.raises(fm.MemoryLimitError) as caught:
            fm.solve(sysadmin.build(computers=40), all_states=all_states, max_memory="30MB")
        assert ("solve from one state" in str(caught.value)) == all_states
        assert "horizon" not in str(caught.value)


def test_an_option_past_its_limit_exits_3(run):
    assert run("explain", FORD, "--steps", 10_001).exit_code == 3


def test_solving_gives_back_all_its_memory():
    with _limits.watching() as watch:
        mdp = fm.load(FORD)
        for _ in range(100):  # the model's own cache grows to a fixed size
            fm.solve(mdp).explain().to_dict()
        used = watch.budget.used
        for _ in range(100):
            fm.solve(mdp).explain().to_dict()
        assert watch.budget.used == used
