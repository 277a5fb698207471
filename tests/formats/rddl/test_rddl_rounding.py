"""RDDL's arithmetic rounds as in pyRDDLGym's simulator, to the last digit."""

import itertools
import random

import pytest
from conftest import slow_after
from pyRDDLGym.core.debug.exception import RDDLTypeError
from rddl_models import path, simulator, small, text, value  # noqa: F401

import factored_mse as fm

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")


def items(n):
    return ", ".join(["a", "b", *(f"o{i}" for i in range(n - 2))])


def first_reward(path):
    environment = simulator(path)
    environment.reset()
    return environment.step({})[1]


TENTH = "P(item) : {non-fluent, real, default = 0.1};"


@pytest.mark.parametrize(
    "reward",
    [
        "[sum_{?i : item} P(?i)] >= 1.0",
        "[sum_{?i : item} P(?i) * y] == 1",
        "floor[sum_{?i : item} P(?i)]",
        "[avg_{?i : item} P(?i)] >= 0.1",
        "if (total < 1) then 0 else 1",
    ],
)
def test_ten_tenths_make_one_as_in_the_simulator(small, path, reward):
    parts = {"pvariables": TENTH + "total : {interm-fluent, real};", "cpfs": "total = sum_{?i : item} P(?i);"}
    assert value(small(**parts, items=items(10), reward=reward, horizon=1)) == first_reward(path) == 1


@pytest.mark.parametrize(
    ("size", "quantity"),
    [
        *((size, "sum_{?i : item} A(?i)") for size in (7, 8, 23, 128, 129, 300)),
        (21, "avg_{?i : item} A(?i) * y"),
        (21, "prod_{?i : item} A(?i)"),
        (11, "sum_{?i : item, ?j : item} B(?i, ?j)"),
        (11, "sum_{?i : item, ?j : item} B(?j, ?i)"),
        (11, "sum_{?i : item, ?j : item} B(?j, ?i) * A(?i)"),
        (11, "sum_{?i : item, ?j : item} B(?j, ?i) * 0.3"),
        (11, "sum_{?i : item, ?j : item} A(?j)"),
        (11, "prod_{?i : item, ?j : item} B(?j, ?i)"),
        (21, "sum_{?i : item} B(?i, ?i)"),
        (21, "sum_{?i : item} [sum_{?j : item} B(?j, ?i)]"),
        (21, "max_{?i : item} [sum_{?j : item} B(?i, ?j)]"),
        (21, "max_{?i : item} [sum_{?j : item} B(?j, ?i) * A(?j)]"),
        (21, "max_{?i : item} [sum_{?j : item} A(?j)]"),
        (21, "max_{?i : item} [sum_{?j : item} flipped(?i, ?j)]"),
        (21, "max_{?i : item} [sum_{?j : item} if (?i ~= ?j) then B(?j, ?i) else 0.0]"),
        (21, "sum_{?i : item} exp[A(?i)] / pow[A(?i), 0.3]"),
    ],
)
@pytest.mark.parametrize("seed", slow_after(1, range(2)))
def test_what_is_compared_has_the_simulators_last_digit(small, path, size, quantity, seed):
    draw, objects = random.Random(seed).random, items(size).split(", ")
    numbers = [f"A({i}) = {0.5 + draw()};" for i in objects]
    numbers += [f"B({i}, {j}) = {0.5 + draw()};" for i, j in itertools.product(objects[:21], repeat=2)]
    parts = {
        "pvariables": "A(item) : {non-fluent, real, default = 0.0}; B(item, item) : {non-fluent, real, default = 0.0};"
        "flipped(item, item) : {interm-fluent, real};",
        "cpfs": "flipped(?i, ?j) = B(?j, ?i);",
        "start": f"non-fluents {{ {' '.join(numbers)} }};",
        "items": items(size),
        "horizon": 1,
    }
    path.write_text(text(**parts, reward=quantity))
    assert value(small(**parts, reward=f"[{quantity}] == {first_reward(path)!r}")) == 1


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("0.1 + 0.2 <= 0.3", 0),
        ("0.1 * y + 0.2 - 0.3 > 0", 1),
        ("floor[(0.7 + 0.1) * 10 * y]", 7),
        ("[0.1 * Bernoulli(0.5) + 0.2] == 0.3", 0),
    ],
)
def test_a_result_that_hangs_on_rounding_is_warned_of(small, reward, expected):
    with pytest.warns(fm.ModelWarning, match="small.rddl: the reward: the result of .* hangs on rounding"):
        mdp = small(reward=reward, horizon=1)
    assert value(mdp) == expected


def test_a_sum_too_large_to_round_as_the_simulator_does_is_warned_of(small):
    parts = {"pvariables": "on(item) : {state-fluent, bool, default = false};", "cpfs": "on'(?i) = on(?i);"}
    with pytest.warns(fm.ModelWarning, match="hangs on rounding"):
        small(**parts, items=items(64), x="[sum_{?i : item} 0.1 * on(?i)] >= 0.5")


@pytest.mark.parametrize("reward", ["n", "n > 2"])
def test_an_int_with_a_fraction_is_an_error_as_in_the_simulator(small, path, reward):
    parts = {"pvariables": "n : {interm-fluent, int};", "reward": reward, "horizon": 1}
    with pytest.raises(fm.ModelError, match=r"n: it is an int, so it needs round.*not a whole number where y = true"):
        small(**parts, cpfs="n = 2.7 * y;")
    with pytest.raises(RDDLTypeError):
        first_reward(path)
    assert value(small(**parts, cpfs="n = round[2.7 * y];")) == first_reward(path)
    assert value(small(**parts, cpfs="n = 6 / 2 + 0.5 * x;")) == (3 if reward == "n" else 1)


def test_a_sum_over_state_fluents_rounds_as_in_the_simulator(small, path):
    parts = {"pvariables": TENTH + "on(item) : {state-fluent, bool, default = true};", "cpfs": "on'(?i) = on(?i);"}
    parts |= {"items": items(12), "start": "init-state { ~on(a); ~on(o3); };", "horizon": 1}
    assert value(small(**parts, reward="[sum_{?i : item} P(?i) * on(?i)] >= 1.0")) == first_reward(path) == 1
