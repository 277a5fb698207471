"""A variable that selects among many others must not end up below them, wherever it is declared."""

import math
import pickle

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._formats.rddl import expressions, translation
from factored_mse._model import ordering
from factored_mse._model.dynamics import Dynamics
from factored_mse._rewards.components import Components
from factored_mse._rewards.scenarios import Scenarios

MEMORY = "60MB"
DOMAIN = """domain marks {{
  types {{ box : {{{boxes}}}; }};
  pvariables {{
    NEXT(box, box) : {{non-fluent, bool, default = false}};
    NUMBER(box) : {{non-fluent, int, default = 0}};
    {fluents}
    go : {{action-fluent, bool, default = false}};
    coin(box) : {{interm-fluent, bool}};
  }};
  cpfs {{
    coin(?b) = Bernoulli(if (marked(?b)) then 1.0 else 0.0);
    marked'(?b) = if (go) then ({here}) | (marked(?b) ^ ~({selected})) else marked(?b);
    {cpfs}
  }};
  reward = {reward};
  {sections}
}}
instance one {{
  domain = marks; non-fluents {{ {numbers} }}; {start}
  max-nondef-actions = 1; horizon = 4; discount = 1.0;
}}
"""
MARKED = "marked(box) : {state-fluent, bool, default = false};"
LAST = {
    "selector": "last : {state-fluent, box, default = @b0};",
    "cpfs": "last' = if (go) then last else Discrete_{?c : box}(exists_{?d : box} [last == ?d ^ NEXT(?d, ?c)]);",
    "here": "last == ?b",
    "selected": "exists_{?c : box} [last == ?c ^ marked(?c)]",
    "reward": "sum_{?b : box} marked(?b)",
    "sections": "",
    "start": "",
}
"""`go` marks the selected box, and clears the others if it was marked. `noop` moves on among the first three."""
WAYS = {
    "exists": {},
    "flag first": {"selected": "exists_{?c : box} [marked(?c) ^ last == ?c]"},
    "sum": {"selected": "[sum_{?c : box} (last == ?c) * marked(?c)] > 0"},
    "nested": {"selected": "marked(last)"},
    "drawn flags": {"selected": "exists_{?c : box} [last == ?c ^ coin(?c)]"},
    "precondition": {
        "selected": "false",
        "sections": "action-preconditions { forall_{?c : box} [go ^ last == ?c => ~marked(?c)]; };",
    },
    "invariant": {
        "selected": "false",
        "sections": "state-invariants { forall_{?c : box} [last == ?c ^ NUMBER(?c) > 2 => ~marked(?c)]; };",
    },
    "reward": {"selected": "false", "reward": "marked(last)"},
    "terms": {
        "selected": "exists_{?c : box} [NUMBER(?c) > 2 ^ marked(?c)]",
        "reward": "sum_{?c : box} [(last == ?c) * marked(?c)]",
    },
    "int": {
        "selector": "last : {state-fluent, int, default = 0};",
        "cpfs": "last' = if (go) then last else mod[last + 1, 3];",
        "here": "last == NUMBER(?b)",
        "selected": "exists_{?c : box} [last == NUMBER(?c) ^ marked(?c)]",
        "sections": "state-invariants { last >= 0; last <= 29; };",
    },
    "one flag for each value": {
        "selector": "at(box) : {state-fluent, bool, default = false};",
        "cpfs": "at'(?b) = if (go) then at(?b) else exists_{?c : box} [NEXT(?c, ?b) ^ at(?c)];",
        "here": "at(?b)",
        "selected": "exists_{?c : box} [at(?c) ^ marked(?c)]",
        "start": "init-state { at(@b0); };",
    },
    "two selectors": {
        "selector": LAST["selector"] + "first : {state-fluent, box, default = @b2};",
        "cpfs": LAST["cpfs"] + "first' = first;",
        "selected": "marked(last) | marked(first)",
    },
}


def written(path, n, selector_first, **changes):
    parts = LAST | changes
    fluents = parts["selector"] + MARKED if selector_first else MARKED + parts["selector"]
    numbers = " ".join(f"NEXT(@b{i}, @b{(i + 1) % 3}); NUMBER(@b{i}) = {i};" for i in range(n))
    boxes = ", ".join(f"@b{i}" for i in range(n))
    path.write_text(DOMAIN.format(**parts, fluents=fluents, numbers=numbers, boxes=boxes))
    return path


def nodes(mdp):
    return sum(cpt.size() for cpts in Dynamics(mdp._model).distinct_cpts for cpt in cpts)


@pytest.mark.slow
@pytest.mark.parametrize("selector_first", [True, False])
@pytest.mark.parametrize("way", WAYS)
def test_a_selector_in_rddl(tmp_path, way, selector_first):
    small = fm.solve(fm.load(written(tmp_path / "small", 3, selector_first, **WAYS[way])))
    mdp = fm.load(written(tmp_path / "large", 30, selector_first, **WAYS[way]), max_memory=MEMORY)
    solution = fm.solve(mdp, max_memory=MEMORY)
    assert solution.q_values() == pytest.approx(small.q_values())
    assert solution.value() > 0
    assert solution.why().to_dict()["action"] == small.action()


def test_a_model_that_was_read_in_another_order_keeps_it(tmp_path):
    mdp = fm.load(written(tmp_path / "model", 30, False, **WAYS["reward"]), max_memory=MEMORY)
    assert list(mdp.variables)[-1] == "last"
    (solution := fm.solve(mdp, max_memory=MEMORY)).save(tmp_path / "saved")
    assert fm.load_solution(tmp_path / "saved", max_memory=MEMORY).value() == solution.value()
    assert nodes(pickle.loads(pickle.dumps(mdp))) == nodes(mdp)


def test_arrays_are_in_declared_order_however_the_model_was_read(tmp_path, monkeypatch):
    path = written(tmp_path / "model", 7, False)
    declared = fm.load(path)
    monkeypatch.setattr(expressions, "_FEW_NODES", 50)
    monkeypatch.setattr(translation, "_BYTES_AS_DECLARED", 1)
    other = fm.load(path)
    assert other._model.manager.order != declared._model.manager.order
    for ours, theirs in zip(other.to_arrays(), declared.to_arrays(), strict=True):
        assert np.array_equal(ours, theirs)


def test_conditions_are_true_however_the_model_was_read(tmp_path, monkeypatch):
    path = written(tmp_path / "model", 7, False, **WAYS["precondition"] | {"reward": "marked(last)"})
    monkeypatch.setattr(expressions, "_FEW_NODES", 50)
    monkeypatch.setattr(translation, "_BYTES_AS_DECLARED", 1)
    mdp = fm.load(path)
    assert mdp._model.manager.order[0] == 7
    components = Components(mdp._model, "costs")
    scenarios, manager = Scenarios(components, mdp._problem.sets), components.manager
    for scenario in range(len(components.leaves)):
        boxes = (
            math.prod(manager.sum(manager.indicator(x, v) for v in values) for x, values in cube.items())
            for cube in scenarios.whole_cover(scenario)
        )
        assert manager.sum(boxes).minimum(1) == scenarios.indicator(scenario)


def built(n, selector_first):
    builder, flags = fm.Builder(discount=0.9), [f"m{i}" for i in range(n)]
    for name in ["last", *flags] if selector_first else [*flags, "last"]:
        values = range(n) if name == "last" else [False, True]
        builder.variable(name, values, start=values[0])
    builder.action("go")
    builder.action("wait")
    for i, flag in enumerate(flags):
        for other in flags[:3]:
            builder.cpt(other, lambda value: not value, given=flag, when=f"last = {i}", action="go")
        builder.cpt(flag, lambda value: value, given="m0", when=f"last = {i}", action="wait")
    builder.reward("marked", lambda m0: float(m0))
    return builder.build()


def spudd(path, n):
    """The selector is two digits, so that it has no more values than the flags have."""
    values, flags = "abcde", [f"m{i}" for i in range(n)]
    declared = " ".join(f"({name} {' '.join(values)})" for name in ["row", "column", *flags])

    def copy(source):
        return f"({source} " + " ".join(f"({v} ({' '.join(str(int(v == w)) for w in values)}))" for v in values) + ")"

    rows = (" ".join(f"({c} {copy(flags[(5 * i + j) % n])})" for j, c in enumerate(values)) for i in range(5))
    selected = "(row " + " ".join(f"({r} (column {row}))" for r, row in zip(values, rows, strict=True)) + ")"
    tables = [f"row {copy('row')}", f"column {copy('column')}", *(f"{flag} {selected}" for flag in flags)]
    action = "action go\n" + "\n".join(tables) + "\nendaction"
    reward = "(m0 (a (1)) (b (0)) (c (0)) (d (0)) (e (0)))"
    path.write_text(f"(variables {declared})\n{action}\nreward {reward}\ndiscount 0.9\ntolerance 0.01\n")
    return fm.load(path)


@pytest.mark.parametrize(("n", "selector_first"), [(30, True), (13, False)])
def test_a_selector_in_a_built_model(n, selector_first):
    mdp = built(n, selector_first)
    fm.solve(mdp, max_memory=MEMORY)
    assert nodes(mdp) < 2_000


@pytest.mark.parametrize("selector_first", [True, False])
def test_a_selector_among_the_terms_of_the_reward(selector_first):
    builder, flags = fm.Builder(discount=1, horizon=3), [f"m{i}" for i in range(26)]
    for name in ["last", *flags] if selector_first else [*flags, "last"]:
        builder.variable(name, range(26) if name == "last" else [False, True])
    builder.action("turn")
    for i, flag in enumerate(flags):
        builder.cpt(flag, lambda value: value, given=flags[i - 1])
        builder.reward(f"at {flag}", float, given=flag, when=f"last = {i}")
    solution = fm.solve(builder.build(), all_states=True, max_memory=MEMORY)
    assert solution.value(dict.fromkeys(flags, True) | {"last": 0}) == 4


def test_the_declared_order_is_the_last_resort(tmp_path):
    mdp = spudd(tmp_path / "model.spudd", 25)
    with fm._limits.watching(MEMORY):
        assert nodes(mdp) < 2_000


def test_an_order_in_which_nothing_swells_is_kept():
    model = built(5, True)._model
    assert ordering.variable_order(model) == ordering._by_dependencies(model) != list(model.manager.order)


def test_the_builder_puts_a_selector_above_the_flags_that_its_conditions_select_among():
    n, model = 26, fm.Builder(discount=0.9)
    for i in range(n):
        model.variable(f"f{i}", [False, True], start=i == 0)
    model.variable("p", range(n), start=0)
    model.action("set")
    model.action("turn")
    selected = " | ".join(f"(p = {i} & f{i} = true)" for i in range(n))
    for i in range(n):
        model.cpt(f"f{i}", i < 3, when=selected, action="set")
    model.cpt("p", lambda p, f1: (p + f1) % 3, action="turn")
    model.reward("r", 1, when="p = 2 & f2 = true")
    with fm.limits(max_memory="100MB"):
        assert fm.solve(model.build()).value() == pytest.approx(0.9**3 / 0.1)
