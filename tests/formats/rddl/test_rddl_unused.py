"""What an RDDL file declares and does not use does no harm."""

import pytest
from rddl_models import PICK, path, small, text  # noqa: F401

import factored_mse as fm

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")

USED = {"x": "Bernoulli(0.2 + 0.5 * go)", "reward": "3 * x - go + PAY(g) + (g == @mid)"}
MANY = ", ".join(["a", "b", *(f"o{i}" for i in range(200))])
TRUCK = "truck : object;"


def answers(path, types="", objects="", **parts):
    source = text(**USED | parts).replace("types {", "types {" + types).replace("objects {", "objects {" + objects)
    path.write_text(source)
    solution = fm.solve(mdp := fm.load(path), fully_observed=True)
    return dict(mdp.variables), mdp.actions, solution.q_values(), str(solution.why())


@pytest.mark.parametrize(
    "parts",
    [
        {"types": TRUCK},
        {"types": TRUCK, "objects": "truck : { };"},
        {"types": "nothing : { };"},
        {"types": "tide : {@low, @high};"},
        {"types": "verb : object;", "objects": "verb : {go, x, a};"},
        {"types": "tide : {@low, @full};", "pvariables": "T(tide) : {non-fluent, real, default = 1.0};"},
        {"pvariables": "R : {non-fluent, real};"},
        {"pvariables": "R(item) : {non-fluent, int};", "start": "non-fluents { R(a) = 2; };"},
        {"pvariables": "R : {non-fluent, real, default = pos-inf};"},
        {"pvariables": "R : {non-fluent, real, default = 0.0};", "start": "non-fluents { R = neg-inf; };"},
        {"pvariables": "R : {non-fluent, int, default = 0.5};"},
        {"pvariables": "R : {non-fluent, int, default = 100000000000000000000000};"},
        {"pvariables": "R : {non-fluent, item};"},
        {"pvariables": "R(item, item, item, item) : {non-fluent, real, default = 1.0};", "items": MANY},
        {"pvariables": "n : {interm-fluent, real};"},
        {"pvariables": "n : {observ-fluent, real};"},
        {"pvariables": "n(item, item) : {interm-fluent, bool};", "cpfs": "n(?i, ?j) = Bernoulli(0.5);", "items": MANY},
        {"pvariables": "n : {derived-fluent, int}; m : {interm-fluent, int};", "cpfs": "n = m; m = n + Poisson(2);"},
        {"pvariables": "push(item) : {action-fluent, real, default = 0.0};"},
        {"pvariables": "push : {action-fluent, int, default = 0};"},
        {"pvariables": "push : {action-fluent, item, default = a};"},
        {"pvariables": PICK, "items": MANY, "most": "pos-inf"},
        {"pvariables": "h : {state-fluent, int, default = 0};", "cpfs": "h' = h + 1;"},
        {
            "pvariables": "h(item, item) : {state-fluent, bool, default = false};",
            "cpfs": "h'(?i, ?j) = x;",
            "items": MANY,
        },
        {
            "pvariables": """h : {state-fluent, real, default = 0.0}; hot : {state-fluent, bool, default = false};
                push : {action-fluent, real, default = 0.0}; noise : {interm-fluent, real};""",
            "cpfs": "noise = Normal(0, 1); h' = h + push + noise; hot' = h > 1;",
            "start": "init-state { h = 2.5; };",
        },
        {
            "types": TRUCK,
            "pvariables": """full(truck) : {state-fluent, bool, default = false}; BOSS : {non-fluent, truck};
                send(truck) : {action-fluent, bool, default = false}; seen(truck) : {observ-fluent, bool};""",
            "cpfs": "full'(?t) = full(?t) ^ ~send(?t); seen(?t) = full'(?t);",
            "y": "y | exists_{?t : truck, ?i : item} full(?t)",
            "reward": USED["reward"] + " + [sum_{?t : truck} full(?t)] * [prod_{?t : truck} send(?t)]",
            "sections": "action-preconditions { forall_{?t : truck} [send(?t) => full(?t)]; };",
        },
        {"sections": "requirements = { continuous, object, reward };"},
    ],
    ids=lambda parts: str(parts)[:60],
)
def test_the_answers_are_as_without_it(path, parts):
    plain = answers(path)
    if "h(item, item)" in parts.get("pvariables", ""):
        del plain[0]["y"]  # Past a limit, every unused state fluent goes.
        plain = plain[:3]
    assert answers(path, **parts)[: len(plain)] == plain


def test_a_file_may_hold_non_fluents_of_other_instances(path):
    other = "non-fluents {} {{ domain = small; objects {{ item : {{z}}; }}; non-fluents {{ PAY(@mid) = 9; }}; }}\n"
    source = text(reward="PAY(g)").replace("non-fluents few", other.format("more") + "non-fluents few")
    path.write_text(source + other.format("most"))
    assert fm.solve(fm.load(path)).value() == 6
    path.write_text(source + other.format("few"))
    with pytest.raises(fm.ParseError, match="a second non-fluents block named 'few'"):
        fm.load(path)
    path.write_text(source.replace("non-fluents = few;", ""))
    with pytest.raises(fm.ParseError, match="must name its non-fluents block"):
        fm.load(path)


def test_what_only_an_observation_uses_is_not_used(path):
    parts = {"pvariables": "o : {observ-fluent, real}; zoom : {action-fluent, real, default = 1.0};"}
    found = answers(path, **parts, cpfs="o = Normal(x', zoom);")
    assert found[:3] == answers(path)[:3]


def test_an_unused_fluent_that_is_supported_stays(small):
    mdp = small(pvariables=PICK + "t : {state-fluent, int, default = 0};", cpfs="t' = min[t + 1, 2];")
    assert list(mdp.variables) == ["x", "y", "g", "t"]
    assert "pick(a)" in mdp.actions


def test_what_is_used_is_still_refused(path):
    with pytest.raises(fm.ModelError, match="the reward: the type truck has no objects"):
        answers(path, types=TRUCK, reward="max_{?t : truck} 1")
    with pytest.raises(fm.ModelError, match="push is a real-valued action-fluent"):
        answers(path, pvariables="push : {action-fluent, real, default = 0.0};", x="push > 1")
    with pytest.raises(fm.ParseError, match="did you mean 'cost'"):
        answers(path, pvariables="cost : {interm-fluent, real};", cpfs="cost = go;", reward="cots")
