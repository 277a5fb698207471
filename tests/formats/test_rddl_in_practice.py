"""RDDL as people write it, and its arithmetic against pyRDDLGym's simulator, to the last digit."""

import copy
import itertools
import pickle
import random

import pytest
from pyRDDLGym.core.debug.exception import RDDLTypeError
from pyRDDLGym.core.policy import BaseAgent
from test_rddl import COMPETITIONS, PICK, path, simulator, small, text, value  # noqa: F401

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
@pytest.mark.parametrize("seed", range(2))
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


@pytest.mark.parametrize("number", ["1e-3", "1E-3", "1.0e-03", ".1e-2", "1.e-3", "0.000001e+3", "+0.001", "10e-4"])
def test_numbers_are_spelt_in_every_usual_way(small, number):
    parts = {"start": f"non-fluents {{ W(c) = {number}; }};", "horizon": 1}
    parts["pvariables"] = f"D : {{non-fluent, real, default = -{number.lstrip('+')}}};"
    assert value(small(**parts, reward=f"{number} + [min_{{?i : item}} W(?i)] - D + 2.")) == pytest.approx(2.003)


@pytest.mark.parametrize(("discount", "expected"), [("1", 2), ("0", 1), ("5e-1", 1.5), ("1.", 2)])
def test_a_discount_needs_no_point(small, discount, expected):
    assert value(small(reward="y", discount=discount)) == expected


def test_a_number_past_the_largest_is_given_its_place(small):
    with pytest.raises(fm.ParseError, match=r"small.rddl:19:12: this number is too large"):
        small(reward="1e999")


BARE = """domain d {{ requirements = {{}}; types {{ }};
  pvariables {{ x : {{state-fluent, bool, default = false}}; }}; cpfs {{ x' = true;; }}; reward = x;
  action-preconditions {{ }}; state-invariants {{}}; termination {{}}; }};
{}
instance i {{ domain = d; {} horizon = 3; discount = 1.0; }}"""


@pytest.mark.parametrize(
    ("block", "sections"),
    [
        ("non-fluents n { domain = d; non-fluents { }; }", "non-fluents = n;"),
        ("non-fluents n { domain = d; objects {}; non-fluents { // none\n } }", "non-fluents = n; init-state { };"),
        ("non-fluents n { };", "non-fluents = n; objects { };"),
        ("non-fluents { }", ""),
        ("", "non-fluents { }; init-state {\n};"),
    ],
)
def test_any_section_may_be_empty(path, block, sections):
    path.write_text(BARE.format(block, sections))
    assert value(fm.load(path)) == 2


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        ("Discrete(grade, @high : 0.25, @low : 0.75)", 1.75),
        ("Discrete(grade, @high : 1)", 7),
        ("UnnormDiscrete(grade, @mid : 3, @high : 1)", 4),
    ],
)
def test_a_discrete_may_leave_out_what_cannot_happen(small, draw, expected):
    assert value(small(g=draw, reward="PAY(g')", horizon=1)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"reward": "Bernoulli(2.0 - 1.5 * x) ^ x"}, 0.5),
        ({"reward": "Bernoulli(2.0 - 1.5 * x) | ~x"}, 1.5),
        ({"reward": "Bernoulli(2.0 - 1.5 * x) => ~x"}, 1.5),
        ({"reward": "y & Bernoulli(2.0 - 1.5 * x) & y & x"}, 0.5),
        ({"reward": "Bernoulli(2.0 - 1.5 * x) ^ (y ^ x)"}, 0.5),
        ({"reward": "(1 / x) * x"}, 1),
        ({"reward": "ln[x] * 0 + (1 / PAY(@low)) * (x ^ ~x) + 1"}, 2),
        ({"reward": "exists_{?i : item} [1 / (W(?i) - 0.1) > 0]"}, 2),
        ({"reward": "go", "sections": "action-preconditions { go => 1 / x > 0; go => x; };"}, 1),
    ],
)
def test_a_guard_may_stand_anywhere(small, parts, expected):
    assert value(small(x="true", **parts)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "parts",
    [
        {"reward": "1 / x > 1 ^ 1 / x > 2"},
        {"reward": "(1 / x) * (1 / x)"},
        {"reward": "1 / x > 1 ^ y"},
        {"reward": "1 / x > 1 ^ Bernoulli(0.5)"},
        {"reward": "(1 / PAY(@low)) * y"},
        {"reward": "if (1 / x > 1) then 0 else 1"},
        {"reward": "if (~y) then 0 else " * 40 + "1 / x"},
        {"sections": "action-preconditions { go => 1 / x > 0; go => 2 / x > 0; };"},
    ],
)
def test_what_guards_nothing_hides_no_error(small, parts):
    with pytest.raises(fm.ModelError, match="division by zero"):
        small(**parts)


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        (" + ".join(["y"] * 2000), 2000),
        ("2 * (0" + " + 3 * y - y" * 200 + ")", 800),
        ("abs[0" + " + 3 - y" * 200 + "]", 400),
        ("y" + " * 3 / 3" * 200 + " / 4", 0.25),
        (" ^ ".join(["y & ~x"] * 500), 1),
        (" | ".join(["x"] * 1000) + " | Bernoulli(0.25)", 0.25),
        (" <=> ".join(["x"] * 200), 1),
        ("".join(f"if (PAY(g) * 200 == {i}) then {i} / y else " for i in range(1000)) + "1 / 0", 600),
        ("if (Bernoulli(0.01)) then 0 else " * 200 + "1", 0.99**200),
    ],
    ids=["sum", "scaled", "differences", "product", "and", "or", "equivalence", "else-if", "random else-if"],
)
def test_a_flat_chain_may_be_long(small, reward, expected):
    assert value(small(reward=reward, horizon=1)) == pytest.approx(expected)


def test_a_long_chain_is_still_checked_and_quoted(small):
    with pytest.raises(fm.ParseError, match="'yy' is not declared"):
        small(g="if (x) then @low else " * 100 + "if (yy) then @mid else " + "if (x) then @low else " * 100 + "g")
    mdp = small(
        x="true",
        reward="go",
        sections=f"action-preconditions {{ {'~go | ' * 200} x; {'if (x) then true else ' * 200} ~go; }};",
    )
    assert fm.solve(mdp).q_values() == {"noop": 1}


def test_a_joint_action_may_be_spelt_in_any_order(small, path, run):
    solution = fm.solve(small(pvariables=PICK, most=3, reward="go + sum_{?i : item} W(?i) * pick(?i)"))
    for spelling in ("pick(b) + go + pick(a)", "pick(a)+pick(b)+go"):
        assert solution.evaluate(spelling).value() == pytest.approx(2.6)
        assert str(solution.why_not(spelling)) == str(solution.why_not("go + pick(a) + pick(b)"))
        assert "go + pick(a) + pick(b)" in run("why", path, "--why-not", spelling).stdout
    with pytest.raises(fm.InputError, match="there is no action 'go \\+ go'"):
        solution.why_not("go + go")


RING = """domain ring {{
  types {{ place : object; }};
  pvariables {{
    NEXT(place, place) : {{non-fluent, bool, default = false}};
    HOME(place) : {{non-fluent, bool, default = false}};
    at(place) : {{state-fluent, bool, default = false}};
    moves : {{interm-fluent, bool}};
    go(place) : {{action-fluent, bool, default = false}};
  }};
  cpfs {{
    moves = [exists_{{?x : place}} go(?x)] ^ Bernoulli({chance});
    at'(?x) = if (moves) then go(?x) else at(?x);
  }};
  reward = sum_{{?x : place}} HOME(?x) * at(?x);
  action-preconditions {{ {precondition}; }};
}}
instance i {{
  domain = ring; objects {{ place : {{{places}}}; }}; non-fluents {{ HOME(p3); {links} }}; init-state {{ at(p0); }};
  horizon = 5; discount = 1.0;
}}"""
ONLY_NEXT = "forall_{?x : place} [go(?x) => exists_{?y : place} [at(?y) ^ NEXT(?y, ?x)]]"
NONE_BUT_NEXT = "~[exists_{?x : place, ?y : place} [go(?x) ^ NEXT(?y, ?x) ^ ~at(?y)]]"


@pytest.mark.parametrize(
    ("size", "chance", "precondition", "expected"),
    [(14, 1, ONLY_NEXT, 2), (14, 0.5, ONLY_NEXT, 1 / 8 + 5 / 16), (40, 1, NONE_BUT_NEXT, 2)],
)
def test_joint_actions_that_no_reachable_state_allows_do_not_count(path, size, chance, precondition, expected):
    places = [f"p{i}" for i in range(size)]
    links = " ".join(f"NEXT({places[i - 1]}, {place});" for i, place in enumerate(places))
    path.write_text(RING.format(places=", ".join(places), links=links, chance=chance, precondition=precondition))
    mdp = fm.load(path)
    assert mdp.actions == ("noop", *(f"go({place})" for place in places))
    solution = fm.solve(mdp)
    assert (solution.value(), list(solution.q_values())) == (pytest.approx(expected), ["noop", "go(p1)"])
    assert "go(p1)" in str(solution.why())
    assert solution.value({"at(p0)": False, "at(p3)": True}) == pytest.approx(5)
    with pytest.raises(fm.ModelError, match="no action is allowed"):  # go(p1) + go(p6) would be, and is not listed
        solution.value({"at(p5)": True})


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_an_agent_is_pickled_in_mid_episode(small, path, copied):
    agent = fm.solve(small(x="go", reward="3 * x - go")).rddl_agent()
    environment = simulator(path)
    state, _ = environment.reset()
    assert agent.sample_action(state) == {"go": True}
    twin = copied(agent)
    assert isinstance(twin, BaseAgent)
    assert twin.sample_action(state) == {}
    assert twin.evaluate(environment)["mean"] == 2


def test_the_search_for_reachable_states_gives_up_where_it_is_vast():
    folder = COMPETITIONS.parent / "rddlsim" / "Pizza"
    with pytest.raises(fm.LimitError, match="736,957 joint actions"):
        fm.load(folder / "domain.rddl", instance=folder / "instance0.rddl")


def test_a_sum_over_state_fluents_rounds_as_in_the_simulator(small, path):
    parts = {"pvariables": TENTH + "on(item) : {state-fluent, bool, default = true};", "cpfs": "on'(?i) = on(?i);"}
    parts |= {"items": items(12), "start": "init-state { ~on(a); ~on(o3); };", "horizon": 1}
    assert value(small(**parts, reward="[sum_{?i : item} P(?i) * on(?i)] >= 1.0")) == first_reward(path) == 1
