import copy
import itertools
import json
import pickle

import numpy as np
import pytest

import factored_mse as fm


@pytest.fixture
def model():
    builder = fm.Builder(discount=0.5)
    builder.variable("place", ["bank", "home"], start="bank")
    builder.variable("count", range(3), start=0)
    builder.variable("lit", [False, True], start=False)
    builder.action("walk")
    builder.action("wait")
    return builder


def row(mdp, action, variable, state, following=None):
    """The probabilities of a variable's next values. `following` gives its same-step parents."""
    names, n = mdp._model.names, len(mdp.variables)
    x, now = names.variable(variable), names.assignment(mdp.start | state)
    then = names.assignment(mdp.start | (following or {}))
    cpt = mdp._model.cpts[names.action(action)][x]
    return [
        cpt.at([*(now[y] for y in range(n)), *((then | {x: v})[y] for y in range(n))])
        for v in range(len(names.values[x]))
    ]


def test_functions_get_the_values_as_declared(model):
    seen = []
    model.reward("r", lambda count, lit, place: seen.append((count, lit, place)) or 0)
    assert seen == list(itertools.product(range(3), [False, True], ["bank", "home"]))
    assert {tuple(map(type, values)) for values in seen} == {(int, bool, str)}
    assert model.build().variables == {"place": ("bank", "home"), "count": ("0", "1", "2"), "lit": ("false", "true")}


def test_a_function_and_a_table_give_the_same_cpt(model):
    def rule(lit, count):
        return {0: 0.25, 2: 0.75} if lit else count

    model.cpt("count", rule, action="walk")
    table = {(lit, count): rule(lit, count) for count in range(3) for lit in (True, False)}
    model.cpt("count", table, given=["lit", "count"], action="wait")
    mdp = model.build()
    assert mdp._model.cpts[0] == mdp._model.cpts[1]
    assert row(mdp, "walk", "count", {"lit": True}) == [0.25, 0, 0.75]
    assert row(mdp, "walk", "count", {"count": 1}) == [0, 1, 0]


def test_rules_are_layered(model):
    model.action("run")
    model.cpt("count", 0, action="walk", when="lit = true")
    model.cpt("count", lambda count: count + 1, when="count != 2 & place = bank")
    model.cpt("count", 2, action="run")
    model.cpt("count", 1, action="run", when="lit = true")
    mdp = model.build()
    for place, count, lit in itertools.product(["bank", "home"], range(3), [False, True]):
        default = count + (count != 2 and place == "bank")
        for action, value in {"wait": default, "walk": 0 if lit else default, "run": 1 if lit else 2}.items():
            assert row(mdp, action, "count", {"place": place, "count": count, "lit": lit}) == list(np.eye(3)[value])


def test_same_step_parents(model):
    model.cpt("lit", {True: 0.25, False: 0.75})
    model.cpt("count", lambda lit_next: 2 * lit_next, action="walk")
    model.cpt("count", {False: 2, True: 0}, given="lit'", action="wait")
    model.reward("both", 1, when="lit = true & count = 2")
    assert fm.solve(model.build()).q_values() == pytest.approx({"walk": 0.25, "wait": 0.125}, abs=1e-6)


def test_a_cycle_is_refused_by_the_call_that_closes_it(model):
    model.cpt("lit", lambda count_next: count_next > 0, action="walk")
    model.cpt("count", lambda lit_next: int(lit_next), action="wait")
    with pytest.raises(fm.ModelError, match=r"cycle under walk: count' -> lit' -> count'"):
        model.cpt("count", lambda lit_next: int(lit_next))
    model.cpt("count", 0, action="walk")
    model.cpt("count", lambda lit_next: int(lit_next))
    assert row(model.build(), "wait", "count", {}, {"lit": True}) == [0, 1, 0]


def test_costs_add_up_and_reach_actions_declared_later():
    model = fm.Builder(horizon=1)
    model.variable("n", range(3), start=2)
    model.action("a", cost=0.5)
    model.cost(lambda n: n, name="upkeep")
    model.cost(10, action="a", when="n = 2")
    model.action("b")
    model.reward("size", {0: 0, 1: 0, 2: 100}, given="n")
    solution = fm.solve(model.build())
    assert solution.q_values() == {"a": 187.5, "b": 198}
    assert solution.q_values({"n": 1}) == {"a": -1.5, "b": -1}
    assert {"size", "upkeep"} <= {c["name"] for c in solution.explain().to_dict()["components"]}


def test_preconditions_must_all_hold(model):
    model.cost(-1, action="walk")
    model.precondition("walk", "place = bank")
    model.precondition(["walk"], lambda count: count < 2)
    model.precondition("walk", {False: True, True: False}, given="lit")
    solution = fm.solve(model.build())
    assert solution.action() == "walk"
    for state in ({"place": "home"}, {"count": 2}, {"lit": True}):
        assert list(solution.q_values(state)) == ["wait"]


def test_starts():
    model = fm.Builder(discount=0.5)
    model.action("a")
    model.variable("x", ["a", "b"])
    assert model.build().start is None
    model.variable("y", ["a", "b"], start={"a": 0.3, "b": 0.7})
    assert model.build().start == {"x": "a", "y": "b"}


def test_it_scales_with_the_rules_and_not_the_states():
    model, bits = fm.Builder(discount=0.5), [f"b{i}" for i in range(100)]
    for bit in bits:
        model.variable(bit, [False, True], start=bit != "b0")
    model.action("set")
    model.cpt("b0", True, when=" & ".join(f"{bit} = true" for bit in bits[1:]))
    model.reward("all", 1, when=" & ".join(f"{bit} = true" for bit in bits))
    with pytest.raises(fm.LimitError, match=r"the reward sum: .* about 10\^30 combinations .* when="):
        model.reward("sum", lambda *values: pytest.fail("enumerated"), given=bits)
    mdp = model.build()
    assert (mdp.state_count, fm.solve(mdp).value()) == (2**100, pytest.approx(1, abs=1e-6))


def test_inputs_are_copied_and_models_stay_as_built(model):
    values, table = ["a", "b"], {"a": {"a": 0.5, "b": 0.5}, "b": "b"}
    phrases = {"values": {"lit": {True: "it is light"}}}
    inputs, before = (values, table, phrases), copy.deepcopy((values, table, phrases))
    model.variable("x", values, start="a")
    model.cpt("x", table, given="x")
    model.phrases(phrases)
    assert inputs == before
    for changed in (values, table["a"], phrases["values"]["lit"]):
        changed.clear()
    mdp = model.build()
    model.cpt("x", "a", action="walk")
    model.phrases({"values": {"lit": {False: "it is dark"}}})
    assert row(mdp, "walk", "x", {}) == [0.5, 0.5]
    assert (
        json.loads(json.dumps(mdp._model.phrases)) == mdp._model.phrases == {"values": {"lit": {"true": "it is light"}}}
    )
    twin = pickle.loads(pickle.dumps(model)).build()
    assert row(twin, "walk", "x", {}) == [1, 0]
    assert twin._model.phrases == {"values": {"lit": {"true": "it is light", "false": "it is dark"}}}


def test_phrases_from_a_file(model, tmp_path):
    path = tmp_path / "words.toml"
    path.write_text('[actions]\nwalk = "strolling"\n')
    model.phrases(path)
    assert "strolling" in str(fm.solve(model.build()).explain())
    path.write_text('[actions]\nwalks = "strolling"\n')
    with pytest.raises(fm.InputError, match=r"words\.toml: there is no action 'walks'"):
        model.phrases(path)


def test_rounded_rows_are_rescaled_with_a_warning(model):
    with pytest.warns(fm.ModelWarning, match="the CPT of count: a row sums to 0.999 ") as caught:
        model.cpt("count", dict.fromkeys(range(3), 0.333))
    assert caught[0].filename == __file__
    assert row(model.build(), "walk", "count", {}) == pytest.approx([1 / 3] * 3, abs=1e-15)


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), fm.InputError("mine")])
def test_an_exception_in_a_rule_propagates_with_the_parent_values(model, error):
    def rule(place, count):
        if (place, count) == ("home", 1):
            raise error
        return 0

    with pytest.raises(type(error)) as caught:
        model.reward("r", rule)
    assert caught.value is error
    assert error.__notes__ == ["The builder called this rule where place = home, count = 1."]


MISTAKES = [
    (lambda m: m.variable("place", ["a"]), "'place' is repeated"),
    (lambda m: m.variable(" ", ["a"]), "printable text"),
    (lambda m: m.variable("x'", ["a"]), "a prime"),
    (lambda m: m.variable("x", "abc"), "variable x: the values must be in order"),
    (lambda m: m.variable("x", {"a", "b"}), "in order"),
    (lambda m: m.variable("x", []), "at least one value"),
    (lambda m: m.variable("x", [1, "1"]), "'1' is repeated"),
    (lambda m: m.variable("x", [0.5]), "a string, an integer or a bool"),
    (lambda m: m.variable("x", ["a\n"]), "printable text"),
    (lambda m: m.variable("x", ["dry"], start="dyr"), "the start of x: x has no value 'dyr'; did you mean 'dry'"),
    (lambda m: m.action("walk"), "'walk' is repeated"),
    (lambda m: m.action("run", cost=float("nan")), "the cost of run: expected a finite number"),
    (lambda m: m.cpt("plaec", "home"), "did you mean 'place'"),
    (lambda m: m.cpt("place", "home", action=["walk", "wiat"]), "did you mean 'wait'"),
    (lambda m: m.cpt("place", "home", action=[]), "empty list"),
    (lambda m: m.cpt("place", lambda cuont_next: "home"), "did you mean 'count'"),
    (lambda m: m.cpt("place", lambda lit: "hme", action="walk"), "of place under walk: where lit = false: .*'home'"),
    (lambda m: m.cpt("place", lambda lit: None), "where lit = false: expected a value .* found None"),
    (lambda m: m.cpt("count", lambda count: count + 1), "where count = 2: count has no value 3"),
    (lambda m: m.cpt("place", {"home": 0.5, "bank": 0.4}), "sums to 0.9"),
    (lambda m: m.cpt("count", {0: 0.6, 1: 0.6, 2: -0.2}), "probability of 2 must be a number from 0 to 1"),
    (lambda m: m.cpt("place", {"home": float("nan")}), "from 0 to 1"),
    (lambda m: m.cpt("place", {"bank": "home", "home": "home"}), "needs given="),
    (lambda m: m.cpt("count", {0: 1, 1: 0, 2: 0}), "needs given= if it is a table, or floats"),
    (lambda m: m.cpt("lit", {False: True, True: False}), "needs given="),
    (lambda m: m.cpt("place", {"bank": 0.5, "home": 0.5}, given="place"), "expected a value .* found 0.5"),
    (lambda m: m.cpt("place", {"bank": "home"}, given="place"), "no row where place = home"),
    (lambda m: m.cpt("lit", {True: True, "true": True}, given="lit"), "two rows where lit = true"),
    (lambda m: m.cpt("place", {"bank": "home"}, given=["place", "lit"]), r"one value for each .*\(place, lit\)"),
    (lambda m: m.cpt("place", "home", given="place"), "a function or a table"),
    (lambda m: m.cpt("place", lambda a: a, given=["place", "lit"]), "cannot be called"),
    (lambda m: m.cpt("place", lambda a, b: a, given=["place", "place"]), "repeated"),
    (lambda m: m.cpt("place", lambda a, b: a, given={"place", "lit"}), "a set has no order"),
    (lambda m: m.cpt("place", lambda *values: "home"), "name them with given="),
    (lambda m: m.cpt("place", lambda place_next: place_next), "cycle: place' -> place'"),
    (lambda m: m.cpt("place", "home", when="lit = true & lit = false"), "no state meets"),
    (lambda m: m.reward("r", 1, when="lit true"), "the reward r: condition .* column 5"),
    (lambda m: m.reward("r", lambda lit_next: 1), "next-step variable lit'"),
    (lambda m: m.reward("r", {"bank": 0, "home": 1}), "needs given="),
    (lambda m: m.reward("r", 10**400), "too large"),
    (lambda m: m.cost(lambda lit: "1", action="walk"), "the cost under walk: where lit = false: expected a finite"),
    (lambda m: m.precondition("walk", lambda place: place), "precondition of walk: .* True or False"),
    (lambda m: m.precondition("walk", "lit = true", given="lit"), "takes no given="),
    (lambda m: m.phrases({"actions": {"walk": "walking"}, "values": {"place": {"hom": "x"}}}), "did you mean 'home'"),
    (lambda m: m.phrases(3), "a mapping or the path"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_reported_by_its_call_and_changes_nothing(model, mistake, message):
    before = repr(vars(model))
    with pytest.raises(fm.InputError, match=message):
        mistake(model)
    assert repr(vars(model)) == before


def test_mistakes_that_take_two_calls(model):
    model.cpt("lit", True, action="walk")
    with pytest.raises(fm.ModelError, match="already given under walk"):
        model.cpt("lit", False, action=["wait", "walk"])
    model.reward("r", 1)
    with pytest.raises(fm.InputError, match="'r' is repeated"):
        model.reward("r", 2)
    model.variable("lit_next", [False, True])
    with pytest.raises(fm.InputError, match="could mean the variable lit_next or lit'"):
        model.cpt("count", lambda lit_next: 0)


def test_incomplete_models_and_limits(model):
    endless = fm.Builder()
    endless.variable("x", [0])
    endless.action("wait")
    with pytest.raises(fm.ModelError, match="needs a horizon"):
        endless.build()
    with pytest.raises(fm.ModelError, match="at least one variable"):
        fm.Builder(horizon=1).build()
    with pytest.raises(fm.LimitError, match="the number of values"):
        model.variable("x", itertools.count())
    with pytest.raises(fm.LimitError, match="the number of variables is 2,001"):
        for i in range(2000):
            model.variable(f"x{i}", [0])
    with pytest.raises(fm.LimitError, match="the number of actions is 10,001"):
        for i in range(10_000):
            model.action(f"a{i}")
