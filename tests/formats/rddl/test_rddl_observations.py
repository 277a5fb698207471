"""RDDL's observ-fluents, against enumeration of the draws and against pyRDDLGym's simulator."""

import itertools
import math
import pickle
import warnings
from collections import Counter, defaultdict

import pytest
from observed import assert_same_beliefs
from rddl_models import COMPETITIONS, PICK, load, path, simulator, small  # noqa: F401

import factored_mse as fm
from factored_mse._formats.rddl import observations

# ruff: noqa: F811

BOOL = "o : {observ-fluent, bool};"
SHARED_DRAWS = {
    "pvariables": """h : {interm-fluent, bool}; k : {interm-fluent, bool}; m : {interm-fluent, bool};
        fog : {interm-fluent, bool}; both : {interm-fluent, bool};
        o : {observ-fluent, bool}; p : {observ-fluent, bool}; n : {observ-fluent, int};""",
    "x": "if (h) then Bernoulli(0.8) else m",
    "y": "if (x') then k else Bernoulli(0.3)",
    "g": "if (m) then @high else @low",
    "cpfs": """h = Bernoulli(if (go) then 0.6 else 0.2 + 0.3 * x); k = Bernoulli(if (h) then 0.9 else 0.4);
        m = Bernoulli(0.35); fog = Bernoulli(0.25); both = k ^ y;
        o = if (fog) then Bernoulli(0.5) else h; p = if (fog) then both else ~y'; n = x' + 2 * k;""",
    "reward": "x + y",
}


def steps_of_shared_draws(x, y, go):
    """Each way that a step can go: its probability, the next state, and the observation."""

    def chance(p, outcome):
        return p if outcome else 1 - p

    for h, k, m, fog, x1, y1, o in itertools.product([True, False], repeat=7):
        probability = math.prod(
            [
                chance(0.6 if go else 0.2 + 0.3 * x, h),
                chance(0.9 if h else 0.4, k),
                chance(0.35, m),
                chance(0.25, fog),
                chance(0.8 if h else m, x1),
                chance(k if x1 else 0.3, y1),
                chance(0.5 if fog else h, o),
            ]
        )
        if probability:
            yield probability, (x1, y1, "@high" if m else "@low"), (o, (k and y) if fog else not y1, x1 + 2 * k)


def test_shared_draws_against_enumeration(small):
    def check(belief, weights, actions):
        joint = defaultdict(Counter)
        for (x, y, _), weight in weights.items():
            for probability, state, seen in steps_of_shared_draws(x, y, actions[0] == "go"):
                joint[seen][state] += weight * probability
        for seen in itertools.product([True, False], [True, False], range(4)):
            named, total = dict(zip("opn", seen, strict=True)), sum(joint[seen].values())
            assert belief.chance_of_seeing(actions[0], named) == pytest.approx(total, abs=1e-12)
            if total:
                after, expected = belief.after(actions[0], named), {s: w / total for s, w in joint[seen].items()}
                assert {s: after.probability(dict(zip("xyg", s, strict=True))) for s in expected} == pytest.approx(
                    expected
                )
                if actions[1:]:
                    check(after, expected, actions[1:])

    mdp = small(**SHARED_DRAWS)
    assert mdp.observations == {"o": ("true", "false"), "p": ("true", "false"), "n": ("0", "1", "2", "3")}
    check(mdp.belief(), {(False, True, "@mid"): 1}, ["go", "noop"])


LIFTED = {
    "pvariables": PICK
    + """on(item) : {state-fluent, bool, default = false}; hit(item) : {interm-fluent, bool};
        TRUST : {non-fluent, real, default = 0.8};
        ping(item) : {observ-fluent, bool}; gauge : {observ-fluent, grade};""",
    "cpfs": """hit(?i) = Bernoulli(W(?i) + 0.4 * pick(?i)); on'(?i) = on(?i) | (hit(?i) ^ Bernoulli(0.7));
        ping(?i) = Bernoulli(if (hit(?i)) then TRUST else 0.1);
        gauge = if (exists_{?i : item} on'(?i)) then Discrete(grade, @low : 0.1, @mid : 0.2, @high : 0.7) else g';""",
    "items": "a, b",
    "reward": "sum_{?i : item} on(?i)",
}


@pytest.mark.parametrize(("parts", "action", "given"), [(SHARED_DRAWS, "go", "go"), (LIFTED, "pick(a)", "pick___a")])
def test_against_the_simulator(small, path, parts, action, given):
    def named(values):
        return tuple(
            (key.replace("___", "(") + ")" * ("___" in key), f"@{value}" if isinstance(value, str) else value.item())
            for key, value in values.items()
        )

    mdp, environment, runs, counts = small(**parts), simulator(path), 3_000, Counter()
    environment.reset(seed=0)
    for _ in range(runs):
        assert set(environment.reset()[0].values()) == {None}
        seen = named(environment.step({given: True})[0])
        counts[seen, named(environment.state)] += 1
    for (seen, state), count in counts.items():
        p = mdp.belief().chance_of_seeing(action, dict(seen))
        p *= mdp.belief().after(action, dict(seen)).probability(dict(state))
        assert abs(count - runs * p) <= 4.5 * math.sqrt(runs * p) + 2 * (p > 0)


def test_an_observation_may_read_the_state_left_and_the_action(small):
    belief = small(pvariables=BOOL, x="~x", cpfs="o = Bernoulli(0.1 + 0.2 * x + 0.4 * x' + 0.05 * go);").belief()
    assert belief.chance_of_seeing("go", True) == pytest.approx(0.55)
    assert belief.after("go", True).chance_of_seeing("noop", True) == pytest.approx(0.3)


def test_a_next_state_fluent_is_read_as_itself_and_not_as_its_causes(small):
    model = small(pvariables=BOOL, x="y ^ go", cpfs="o = x';")._model
    assert model.observations.parents == [[model.manager.next(0)]] * 2


@pytest.mark.parametrize("parts", [SHARED_DRAWS, LIFTED])
def test_round_trips(small, loads, parts):
    mdp = small(**parts)
    with warnings.catch_warnings(action="ignore"):
        assert_same_beliefs(mdp, loads(mdp.to_spudd()))
    assert_same_beliefs(mdp, pickle.loads(pickle.dumps(mdp)))


@pytest.mark.parametrize(
    ("pvariables", "cpfs", "reason"),
    [
        ("o : {observ-fluent, real};", "o = Normal(x', 1);", "continuous observations are not supported"),
        (BOOL, "o = Normal(x', 1) > 0;", "o: the Normal distribution is not supported"),
        (BOOL + "zoom : {action-fluent, real, default = 1.0};", "o = zoom > 1;", "on the action-fluent zoom, which"),
        (BOOL + "t : {state-fluent, real, default = 1.0};", "t' = t; o = t' > 1;", "on the state-fluent t, which"),
        (BOOL, "o = Bernoulli(0.5 + x');", "o: the probability of a Bernoulli is above 1 under go"),
        ("o : {observ-fluent, int};", "o = x' / 2;", "its value is not a whole number under go"),
        (BOOL, "o = xx';", "'xx' is not declared"),
        (BOOL + "p : {observ-fluent, bool};", "o = x'; p = o;", "can not depend on"),
    ],
)
def test_a_fault_in_the_observations_waits_for_a_question_about_beliefs(small, pvariables, cpfs, reason):
    plain, mdp = small(x="go", reward="x"), small(x="go", reward="x", pvariables=pvariables, cpfs=cpfs)
    assert (mdp.variables, mdp.actions) == (plain.variables, plain.actions)
    assert fm.solve(mdp).q_values(mdp.start) == fm.solve(plain).q_values()
    with pytest.raises(fm.ModelError, match=rf"small.rddl:\d+:\d+: .*{reason}"):
        mdp.belief()


@pytest.mark.parametrize(
    "parts",
    [
        {"cpfs": "o = Bernoulli(0.5 / y');"},
        {"x": "~y", "y": "y", "cpfs": "o = Bernoulli(0.5 / (x' + y'));"},
        {"x": "h", "cpfs": "h = Bernoulli(0.5); o = Bernoulli(0.5 / (h == x'));"},
    ],
)
def test_an_undefined_observation_that_no_run_meets_is_harmless(small, parts):
    pvariables = BOOL + "h : {interm-fluent, bool};" * ("h =" in parts["cpfs"])
    assert small(pvariables=pvariables, **parts).belief().chance_of_seeing("go", True) == pytest.approx(0.5)


def test_observations_that_take_too_much_are_given_up(small, monkeypatch):
    monkeypatch.setattr(observations, "_MOST_BYTES", 100)
    with pytest.raises(fm.ModelError, match=r"small.rddl:11:5: .* too much memory"):
        small(pvariables=BOOL, cpfs="o = x';").belief()


@pytest.mark.slow
@pytest.mark.parametrize("folder", sorted(COMPETITIONS.glob("*/*/POMDP")), ids=lambda f: "-".join(f.parts[-3:-1]))
def test_what_the_simulator_shows_in_a_competition_is_possible(folder):
    paths = folder / "domain.rddl", folder / "instance1.rddl"
    mdp, environment = load(*paths), simulator(*paths)
    environment.reset(seed=0)
    belief, keys = (
        mdp.belief(),
        {name.replace("(", "___").replace(",", "__").strip(")"): name for name in mdp.observations},
    )
    for _ in range(2):
        seen, *_ = environment.step({})
        belief = belief.after("noop", {keys[key]: bool(value) for key, value in seen.items()})
    assert seen.keys() == keys.keys()
    state = dict(zip(mdp.variables, map(bool, environment.state.values()), strict=True))
    assert belief.probability(state) > 0


def test_an_agent_that_keeps_a_belief_earns_the_value_in_pyrddlgym(small, path):
    """One that ignored what it sees could earn nothing."""
    parts = {"x": "if (go) then false else x | Bernoulli(0.1)", "reward": "if (go) then 7 * x - 4 else 0", "horizon": 8}
    solution = fm.solve(small(pvariables=BOOL, cpfs="o = Bernoulli(if (x') then 0.9 else 0.1);", **parts), effort=0.1)
    returns = solution.rddl_agent().evaluate(simulator(path), episodes=300, seed=0)
    margin = 4 * returns["std"] / 300**0.5
    assert margin < solution.value() == pytest.approx(returns["mean"], abs=margin)
    for shown_the_state in solution.evaluate, lambda agent: fm.estimate(solution.mdp, agent):
        with pytest.raises(fm.InputError, match="acts on beliefs"):
            shown_the_state(solution.rddl_agent())
    seeing = fm.solve(solution.mdp, fully_observed=True)
    assert "shown the state, the policy reaches" in repr(seeing.evaluate(seeing.rddl_agent()))
    with pytest.raises(fm.InputError, match="fully observed"):
        seeing.rddl_agent().evaluate(simulator(path))
