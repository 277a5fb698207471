"""Every legal name can be written, what is printed reads back, and a number with two readings is refused."""

import itertools
import json
from functools import partial

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._presenting.wording import wording_of

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")

ODD = ["a,b", 'a"b', '"', "a=b", "far away", "(", "a)", "a|b", "a & b", "~a", "a,", "or", "and", "\\", "!=", "<3", "é"]


def in_quotes(name):
    return '"' + name.replace('"', '""') + '"'


def with_names(variables, actions=("stay", "go")):
    model = fm.Builder(discount=0.5)
    for name, values in variables.items():
        model.variable(name, values, start=values[0])
    for action in actions:
        model.action(action)
    return model


@pytest.mark.parametrize("name", [*ODD, " a ", '"a"', "a or b", "a, y = b"])
def test_quotes_take_every_name(run, tmp_path, name):
    mdp = with_names({name: ["a", "b", name], "y": ["a", "b"]}).build()
    state, word = {name: name, "y": "b"}, in_quotes(name)
    for condition in (f"{word}={word}&y=b", f"({word} in ({word})) & y != a", f"{word} = {word}, y = b"):
        assert mdp.list_states(condition) == [state]
    fm.solve(mdp).save(path := tmp_path / "saved")
    for flags in (["--state", f"{word}={word},y=b"], ["--state", "y=b", "--state", f"{word} = {word}"]):
        assert json.loads(run("solve", path, "--json", *flags).stdout)["state"] == state


@pytest.mark.parametrize("name", ODD)
def test_a_printed_state_reads_back(run, tmp_path, name):
    mdp = with_names({name: ["a", *ODD], "y": ODD}).build()
    fm.solve(mdp).save(path := tmp_path / "saved")
    text = f"{name} = {name}, y = {name}"
    assert run("solve", path, "--state", text).stdout.startswith(f"State: {text}\n")
    assert mdp.list_states(text) == [{name: name, "y": name}]


def test_quotes_that_are_part_of_a_name_stay_so_in_a_state(run, tmp_path):
    fm.solve(with_names({"x": ["a", '"a"']}).build()).save(path := tmp_path / "saved")
    assert json.loads(run("solve", path, "--json", "--state", 'x="a"').stdout)["state"] == {"x": '"a"'}
    assert "x has no value 'c,d'" in run("solve", path, "--state", 'x="c,d"').stderr


@pytest.mark.parametrize("seed", range(12))
def test_printed_scenarios_read_back(seed):
    rng = np.random.default_rng(seed)
    variables = {"n": list(range(-2, 10)), "the x": rng.permutation(ODD)[:5].tolist(), "at(a,b)": ["p", "q", "r"]}
    states = list(itertools.product(*variables.values()))
    paid = set()
    for _ in range(1 + seed % 3):
        low, high = sorted(rng.integers(-2, 10, 2))
        numbers = [n for n in variables["n"] if (low <= n <= high) != (seed % 4 == 3)] or [0]
        others = (rng.choice(values, rng.integers(1, 6)).tolist() for values in list(variables.values())[1:])
        paid |= set(itertools.product(numbers, *others))
    model = with_names(variables)
    model.reward("pay", lambda *state: float(state in paid), given=list(variables))
    solution = fm.solve(model.build())
    wording = wording_of(solution._values.problem.breakdown())
    labels = {bool(leaf): wording.scenario(i).label for i, leaf in enumerate(wording.components.leaves)}
    whole = {inside: label for inside, label in labels.items() if not label.endswith(" more")}
    assert whole
    for inside, label in whole.items():
        found = [tuple(state.values()) for state in solution.mdp.list_states(label)]
        assert found == [tuple(map(str, state)) for state in states if (state in paid) == inside], label


@pytest.mark.parametrize(
    ("printed", "plain"),
    [
        ("x = 1 or 3 <= x <= 4", "x in (1, 3, 4)"),
        ("x = 1 or 2, y = 0 or x = 0", "x in (1, 2) & y = 0 | x = 0"),
        ("1 < x < 4 and y>=2,x!=3", "x = 2 & y > 1"),
        ('1 <= "x" <= 2', "x in (1, 2)"),
        ("3 >= x > 1, 3 <= y", "x in (2, 3) & y >= 3"),
    ],
)
def test_words_bind_as_their_signs_do(printed, plain):
    mdp = with_names({"x": range(5), "y": range(5)}).build()
    assert mdp.list_states(printed) == mdp.list_states(plain)


def test_a_misspelt_variable_in_a_range_is_named():
    with pytest.raises(fm.InputError, match="no variable 'levl'; did you mean 'level'"):
        with_names({"level": range(9)}).build().list_states("3 <= levl <= 5")


def numbered(actions=(1, 2, 3), states=None):
    """Each action stays, and earns its index at each step."""
    stay, rewards = np.array([np.eye(2)] * 3), np.array([[0.0, 1, 2], [0, 1, 2]])
    return fm.solve(fm.from_arrays(stay, rewards, discount=0.5, actions=actions, states=states))


@pytest.mark.parametrize("policy", [[1, 1], np.array([1.0, 1.0]), np.array([1, 2], np.uint8)])
def test_an_array_of_numbers_with_two_readings_is_refused(policy):
    solution, here = numbered(), {"state": 0}
    for ask in (solution.evaluate, partial(fm.evaluate, solution.mdp), partial(fm.estimate, solution.mdp, state=here)):
        with pytest.raises(
            fm.InputError, match=r"ambiguous.* index of '.' and the name of .*astype\(str\).*mdp.actions"
        ):
            ask(policy)
    whole = np.array(policy, int)
    assert solution.evaluate(whole.astype(str)).value(here) == pytest.approx(0)
    assert solution.evaluate(np.array(solution.mdp.actions)[whole]).value(here) == pytest.approx(2)


def test_numbers_with_one_reading_are_accepted():
    assert numbered((0, 1, 2)).evaluate([1, 2]).value({"state": 1}) == pytest.approx(4)
    assert numbered().evaluate([0, 1]).value({"state": 1}) == pytest.approx(2)
    assert numbered().q_diagram(3)({"state": 0}) == pytest.approx(4)
    with pytest.raises(fm.InputError, match="for names pass text"):
        numbered().evaluate([3, 3])
    model = with_names({"floor": [1, 2, 3]})
    model.cpt("floor", lambda floor: min(floor + 1, 3), action="go")
    model.reward("top", lambda floor: floor == 3)
    assert fm.solve(model.build(), start={"floor": 1}).value({"floor": 2}) == pytest.approx(1)


@pytest.mark.parametrize(
    "ask",
    [
        lambda s, one: s.evaluate({"otherwise": {one: 1.0}}).value({"state": "2"}),
        lambda s, one: s.evaluate(np.array([one, one], object)).value({"state": "2"}),
        lambda s, one: s.evaluate([one, "3"]).value({"state": "1"}),
        lambda s, one: s.evaluate(lambda state: one).value({"state": "2"}),
        lambda s, one: s.evaluate(fm.greedy(q=lambda state: {one: 1, "2": 0, "3": 0})).value({"state": "2"}),
        lambda s, one: s.q_diagram(one)({"state": "2"}),
        lambda s, one: str(s.why({"state": "2"}, rival=one)),
        lambda s, one: str(s.why_not(one, {"state": "2"})),
        lambda s, one: s.why({"state": one}).state,
        lambda s, one: fm.solve(s.mdp, start={"state": one}).mdp.start,
    ],
)
def test_a_number_elsewhere_with_two_readings_is_refused(ask):
    solution = numbered(states=[1, 2])
    for one in (1, np.int64(1)):
        with pytest.raises(fm.InputError, match="write '1' for that name, or '2' for the one at index 1"):
            ask(solution, one)
    ask(solution, "1")


@pytest.mark.parametrize(
    ("actions", "policy", "message"),
    [
        ((-1, 0, 1), [-1, -1], "-1 is the index of no action and the name of '-1'"),
        ((1, 2, 3), lambda state: np.array(1), "write '1' for that name"),
        ((1, 2, 3), lambda state: 0, r"no action is named 0.*mdp.actions\[i\]"),
        ((1, 2, 3), fm.batched(lambda columns: columns["state"] + 1), r"astype\(str\).*mdp.actions"),
        (("go", "0", "stay"), [0, 0], "0 is the index of 'go' and the name of '0'"),
    ],
)
def test_no_form_of_policy_guesses_between_a_name_and_an_index(actions, policy, message):
    with pytest.raises(fm.InputError, match=message):
        numbered(actions).evaluate(policy).value({"state": 0})


@pytest.mark.parametrize(("actions", "number"), [((0, 1, 2), 2), ((10, 20, 30), 2), ((10, 20, 30), 30), ((1, 2, 3), 3)])
def test_a_function_may_give_a_number_with_one_reading(actions, number):
    assert numbered(actions).evaluate(lambda state: number).value({"state": 0}) == pytest.approx(4)
