"""The builder's observations and the domains that have them, against beliefs worked out by hand."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from factored_mse.domains import handwashing
from observed import assert_same_beliefs, drawn_observation

import factored_mse as fm

NOISY = {"a": {"hi": 0.9, "lo": 0.1}, "b": {"hi": 0.2, "lo": 0.8}}


@pytest.fixture
def model():
    builder = fm.Builder(discount=0.5)
    builder.variable("x", ["a", "b"], start={"a": 0.25, "b": 0.75})
    builder.observation("o", ["hi", "lo"])
    builder.action("swap")
    builder.action("stay")
    builder.cpt("x", {"a": "b", "b": "a"}, given="x", action="swap")
    return builder


def chances(model, seen="hi"):
    belief = model.build().belief()
    return pytest.approx([belief.chance_of_seeing(action, seen) for action in ("swap", "stay")])


@pytest.mark.parametrize(
    ("rule", "options", "expected"),
    [
        (NOISY, {"given": "x'"}, [0.725, 0.375]),
        (lambda x_next: NOISY[x_next], {}, [0.725, 0.375]),
        (NOISY, {"given": "x"}, [0.375, 0.375]),
        (lambda x, x_next: "hi" if x != x_next else "lo", {}, [1, 0]),
        ("hi", {"action": "stay"}, [0.5, 1]),
        ("hi", {"when": "x = a"}, [0.625, 0.625]),
    ],
)
def test_forms_of_a_rule(model, rule, options, expected):
    model.observe("o", rule, **options)
    assert chances(model) == expected


def test_rules_override_as_those_of_a_cpt_do(model):
    model.observe("o", "lo", action="swap", when="x = a")
    model.observe("o", {"hi": 0.8, "lo": 0.2})
    assert chances(model) == [0.75 * 0.8, 0.8]


def test_an_earlier_observation_is_a_parent_and_variables_may_follow(model, loads):
    model.observation("echo", [False, True])
    model.observe("o", NOISY, given="x'")
    model.observe("echo", lambda o, x: {True: 0.7, False: 0.3} if (o, x) == ("hi", "b") else False)
    model.variable("later", range(3), start=1)
    model.observation("count", range(3))
    model.observe("count", lambda later_next, echo_next: min(later_next + echo_next, 2))
    assert chances(model, {"o": "hi", "echo": True, "count": 2}) == [0.75 * 0.9 * 0.7, 0.75 * 0.2 * 0.7]
    mdp = model.build()
    assert mdp.observations == {"o": ("hi", "lo"), "echo": ("false", "true"), "count": ("0", "1", "2")}
    for other in loads(mdp.to_spudd()), pickle.loads(pickle.dumps(mdp)), copy.deepcopy(model).build():
        assert_same_beliefs(mdp, other)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.observation("x", ["u"]), "'x' is repeated: it is already the name of a variable"),
        (lambda m: m.variable("o", ["u"]), "'o' is repeated: it is already the name of an observation"),
        (lambda m: m.observation("q", []), "observation q: it needs at least one value"),
        (lambda m: m.observe("oo", "hi"), "there is no observation 'oo'; did you mean 'o'"),
        (lambda m: m.cpt("o", "hi"), "o is an observation, so its rule is given with observe"),
        (lambda m: m.cpt("x", lambda o: "a"), "there is no variable 'o'"),
        (lambda m: m.observe("o", "high", action="stay"), "the observation o under stay: o has no value 'high'"),
        (lambda m: m.observe("o", {"hi": 0.7, "lo": 0.7}, action="stay"), "do not sum to 1"),
        (lambda m: m.observe("o", NOISY, action="stay"), "needs given="),
        (lambda m: m.observe("o", "hi"), "it is already given"),
        (lambda m: m.observe("o", lambda p: "hi", action="stay"), "it tests p, but may test only observations"),
        (lambda m: m.observe("p", "u", when="o = hi"), "'o'"),
    ],
)
def test_a_mistake_leaves_the_builder_as_it_was(model, mistake, message):
    model.observation("p", ["u"])
    model.observe("o", NOISY, given="x")
    model.observe("p", "u")
    with pytest.raises(fm.InputError, match=message):
        mistake(model)
    assert chances(model, {"o": "hi", "p": "u"}) == [0.375, 0.375]


def test_an_observation_needs_a_rule_and_rounding_warns(model):
    with pytest.raises(fm.ModelError, match="the observation o has no rule"):
        model.build()
    with pytest.warns(fm.ModelWarning, match=r"the observation o: a row sums to 0\.999"):
        model.observe("o", {"hi": 0.333, "lo": 0.666})
    assert chances(model) == [1 / 3, 1 / 3]


def test_the_tiger():
    mdp = fm.load("example:tiger")
    assert (mdp.actions, mdp.observations) == (("listen", "open-left", "open-right"), {"heard": ("left", "right")})
    assert mdp.to_arrays()[1].tolist() == [[-1, -100, 10], [-1, 10, -100]]
    twice = mdp.belief().after("listen", "left").after("listen", "left")
    assert twice.probability("tiger = left") == pytest.approx(0.7225 / 0.745)
    assert twice.chance_of_seeing("open-right", "left") == pytest.approx(0.5)
    assert twice.after("open-right", "left").probability("tiger = left") == pytest.approx(0.5)
    weights = {"the cost of listening": 2, "meeting the tiger": 3, "finding the treasure": 4}
    assert mdp.reweighted(weights).to_arrays()[1][0].tolist() == [-2, -300, 40]


def test_the_hidden_handwashing_knows_its_own_prompts_and_little_else():
    mdp, rng = fm.load("example:handwashing-hidden"), np.random.default_rng(0)
    assert mdp.state_count == 45_360 and not handwashing.build(levels=1, memory=1).has_hidden_state
    belief = mdp.belief()
    assert belief.marginals["awareness"] == pytest.approx({"low": 0.5, "medium": 0.3, "high": 0.2})
    for action, prompts in [("hint_soap", 1), ("video_soap", 2), ("wait", 0), ("instruction_rinse", 1)]:
        seen = mdp._model.observations.names.named(drawn_observation(mdp, belief, action, rng))
        belief = belief.after(action, seen)
        assert belief.probability({"prompts": prompts}) == 1
    assert belief.probability("last_prompt = instruction") == 1
    followed, ignored = (mdp.belief().after("hint_soap", hands) for hands in ("soap", "sink"))
    assert followed.probability("step = lathered") > 0.9 > 0.1 > ignored.probability("step = lathered")
    assert followed.probability("responds_to = hint") > 0.3 > ignored.probability("responds_to = hint")


def test_a_belief_in_the_hidden_handwashing_is_that_of_its_matrices():
    mdp = handwashing.build(levels=1, memory=1, hidden=True)
    states = [dict(zip(mdp.variables, values, strict=True)) for values in itertools.product(*mdp.variables.values())]
    start = np.array(
        [mdp.belief().probability(s) if (s["step"], s["did"]) == ("running", "tap_on") else 0 for s in states]
    )
    moves, _ = mdp.to_arrays(sparse=True)
    weights = start @ moves[mdp.actions.index("hint_soap")] * [0.85 if "tap" in s["did"] else 0.03 for s in states]
    assert mdp.belief().chance_of_seeing("hint_soap", "tap") == pytest.approx(weights.sum())
    low = weights[[s["awareness"] == "low" for s in states]].sum() / weights.sum()
    assert mdp.belief().after("hint_soap", "tap").probability("awareness = low") == pytest.approx(low)
