"""RDDL as people write it: the spelling of numbers, parts left empty or out, and long chains."""

import pytest
from rddl_models import path, small, value  # noqa: F401

import factored_mse as fm

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")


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


@pytest.mark.slow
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
