"""Conditions on the state, and how sets of numbers are put back into words."""

import itertools
import operator

import pytest

import factored_mse as fm

LEVELS = ["10", "-2", "0", "0.5", "3", "1e2"]
"""Out of order, and in another order again as text."""
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def builder(variables):
    model = fm.Builder(discount=0.5)
    for name, values in variables.items():
        model.variable(name, values)
    model.action("stay")
    return model


def meeting(variables, condition):
    mdp = builder(variables).build()
    return [tuple(state.values()) for state in mdp.list_states(condition)]


def values(variable, declared, condition):
    return [value for (value,) in meeting({variable: declared}, condition)]


@pytest.mark.parametrize("sign", COMPARISONS)
@pytest.mark.parametrize("form", ["{} {} {}", "{}{}{}", "{} {}{}", "{}{} {}", ' ( "{}"{}"{}" ) ', "({}{}{})"])
@pytest.mark.parametrize("variable", ["level", "level(t1)", "flow(t1,t2)", "water-level(t1, t2)", "in"])
def test_comparisons_are_of_numbers(variable, form, sign):
    mdp = builder({variable: LEVELS}).build()
    for limit in ("3", "3.0", "-2", "+.5", "2.5", "1e2", "-7", "1000"):
        found = [state[variable] for state in mdp.list_states(form.format(variable, sign, limit))]
        assert found == [level for level in LEVELS if COMPARISONS[sign](float(level), float(limit))]


@pytest.mark.parametrize(
    "form",
    [
        "{} in (c, a)",
        "{} in(a,c)",
        "{}  in  ( a , c )",
        '{} in ("a", "c")',
        "{} in (a, c, a)",
        "~{} in (b)",
        "({} in (a,c))",
    ],
)
@pytest.mark.parametrize("variable", ["x", "at(r1,r2)", "in", "inside"])
def test_lists_of_values(variable, form):
    assert values(variable, ["a", "b", "c"], form.format(variable)) == ["a", "c"]


def test_a_list_takes_any_value():
    declared = ["<5", "5,6", "at(x1,y2)", "in", "far away", "@high", "-1"]
    assert values("x", declared, 'x in (<5, "5,6", at(x1,y2), in, "far away", @high, -1)') == declared


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("x>0&x<3", lambda x, y: 0 < x < 3),
        ("x<1|y>=2&x!=3", lambda x, y: x < 1 or (y >= 2 and x != 3)),
        ("(x<1|y>=2)&x!=3", lambda x, y: (x < 1 or y >= 2) and x != 3),
        ("~x<=1&y in(0,3)", lambda x, y: x > 1 and y in (0, 3)),
        ("x in (1, 2)|~(y>0)", lambda x, y: x in (1, 2) or y == 0),
        ("x in (1)&y in (2)", lambda x, y: (x, y) == (1, 2)),
    ],
)
def test_tests_combine(condition, holds):
    expected = [(str(x), str(y)) for x, y in itertools.product(range(4), repeat=2) if holds(x, y)]
    assert meeting({"x": range(4), "y": range(4)}, condition) == expected


ODD = {"age": ["<5", "5,6", ">6", "a<b", "<", "in"], "a": [0, 3], "a<": [0, 3], "a>b": [0, 3], "<p,q>": [0, 3]}
ODD_CONDITIONS = [
    ("age = <5", "age", ["<5"]),
    ("age=<5", "age", ["<5"]),
    ("age=>6", "age", [">6"]),
    ("age = 5,6", "age", ["5,6"]),
    ("age=a<b|age=<", "age", ["a<b", "<"]),
    ("age = in", "age", ["in"]),
    ("age!=<5&age != >6&~age=<", "age", ["5,6", "a<b", "in"]),
    ("a<=3", "a<", ["3"]),
    ("a< = 0", "a<", ["0"]),
    ("a<!=0", "a<", ["3"]),
    ("a>b=3", "a>b", ["3"]),
    ('"a>b" != 3', "a>b", ["0"]),
    ("(<p,q> = 0)", "<p,q>", ["0"]),
]


@pytest.mark.parametrize(("condition", "variable", "expected"), ODD_CONDITIONS)
def test_names_that_hold_angle_brackets_or_commas_mean_what_they_did_in_the_first_release(
    condition, variable, expected
):
    every = itertools.product(*(map(str, declared) for declared in ODD.values()))
    assert meeting(ODD, condition) == [state for state in every if state[list(ODD).index(variable)] in expected]


def test_such_names_can_be_compared_too():
    assert meeting(ODD, "a <= 0") == meeting(ODD, "a = 0")
    assert meeting(ODD, "a>b > 0") == meeting(ODD, '"a>b">0') == meeting(ODD, "a>b in (3)") == meeting(ODD, "a>b = 3")


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("colour < 3", "column 8: .*the values of colour are not all numbers"),
        ("n < red", "column 5: expected a number, found 'red'"),
        ("n <", "expected a number, found the end"),
        ("n < nan", "expected a number"),
        ("n < inf", "expected a number"),
        ("n < = 1", "expected a number"),
        ("n <> 1", "expected a number"),
        ("n < 1 < 2", "column 7: expected '&', '[|]' or the end"),
        ("0 < m", "there is no variable 'm'"),
        ("m<1", "there is no variable 'm'"),
        ("n in ()", "expected a value of n"),
        ("n in (0,)", "expected a value of n"),
        ("n in (0 1)", r"expected ',' or '\)', found '1'"),
        ("n in (0, 1", r"expected ',' or '\)', found the end"),
        ("n in (0, 7)", "n has no value '7'"),
        ("n in 0", r"expected .*'in \('"),
        ("n in (0))", "expected '&', '[|]' or the end"),
    ],
)
def test_bad_conditions_say_what_was_expected(condition, message):
    with pytest.raises(fm.InputError, match=message):
        meeting({"n": range(3), "colour": ["red", "3"]}, condition)


def test_rules_preconditions_and_policies_take_them():
    model = builder({"n": range(6)})
    model.action("climb")
    model.cpt("n", lambda n: n + 1, action="climb", when="n<5")
    model.reward("height", 1, when="n >= 4")
    model.precondition("climb", "n in (2, 3, 5)")
    solution = fm.solve(model.build())
    assert [solution.value({"n": n}) for n in range(6)] == pytest.approx([0, 0, 0.5, 1, 2, 2], abs=1e-6)
    evaluation = solution.evaluate({"n > 2 & n <= 3": "climb", "otherwise": "stay"})
    assert [evaluation.value({"n": n}) for n in range(6)] == pytest.approx([0, 0, 0, 1, 2, 2], abs=1e-6)


@pytest.mark.parametrize(
    ("declared", "paid", "words"),
    [
        (range(10), [6, 7, 8, 9], "n >= 6"),
        (range(10), [0, 1, 2], "n <= 2"),
        (range(10), [3, 4, 5], "3 <= n <= 5"),
        (range(10), [4], "n = 4"),
        (range(20), [0, 1, 2, 17, 18, 19], "(n <= 2 or n >= 17)"),
        ([10, 2, 30, 4, 100, 9, 1], [10, 30, 100], "n >= 10"),
        (["1", "2", "3", "4", "many"], ["1", "2"], "n is 1 or 2"),
    ],
)
def test_scenarios_over_numbers_are_worded_as_ranges(declared, paid, words):
    model = builder({"n": declared})
    model.action("go")
    model.cpt("n", paid[0], action="go")
    model.reward("pay", lambda n: float(n in paid))
    unpaid = next(n for n in declared if n not in paid)
    assert f"until {words}, against" in str(fm.solve(model.build()).why({"n": unpaid}, rival="stay"))
