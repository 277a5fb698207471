"""Policies as people have them, the batched simulator, and intervals that cover the truth."""

import json
import math
import pickle
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from importlib.resources import files
from multiprocessing import get_context

import numpy as np
import pytest
from conftest import FORD
from random_models import RandomModel

import factored_mse as fm
from factored_mse._limits import watching
from factored_mse._policies.simulator import Simulator, keys_of
from factored_mse._values.intervals import Moments, interval
from factored_mse._values.policy_forms import policy_from

RULES = {"place = river": "wade", "otherwise": {"walk": 0.7, "wade": 0.3}}


def asked(mdp, form, memory=None):
    return policy_from(mdp._problem, form, memory)


def every_state(mdp):
    arities = [len(values) for values in mdp.variables.values()]
    return np.indices(arities, np.int32).reshape(len(arities), -1).T


def covers(entry, truth):
    return entry["interval"][0] - 1e-9 <= truth <= entry["interval"][1] + 1e-9


def gamble(**objective):
    """From 0, safe reaches the goal in two steps, and risky in one or never. At 1, only safe is allowed."""
    moves = np.array([np.eye(4)[[1, 2, 2, 3]], [[0, 0, 0.7, 0.3], *np.eye(4)[1:]]])
    rewards = np.array([[-2, -1], [-2, -np.inf], [5, 5], [-np.inf, -np.inf]])
    return fm.from_arrays(moves, rewards, actions=["safe", "risky"], start=0, goal=[2], **objective)


@pytest.mark.filterwarnings("ignore:there are 4 states and 4 actions")
@pytest.mark.parametrize("seed", range(12))
def test_next_states_have_the_models_probabilities(loads, seed):
    model = RandomModel(seed)
    factored = loads(model.text)
    listed = fm.from_arrays(model.transitions, model.net.T, discount=0.5, variables=factored.variables)
    states, draws = every_state(factored), 1000
    for mdp in (factored, listed):
        batches, counts = pickle.loads(pickle.dumps(Simulator(mdp._model))), np.zeros_like(model.transitions)
        actions, sources = np.indices(counts.shape[:2], np.int32).reshape(2, -1).repeat(draws, axis=1)
        drawn = batches.successors(states[sources], actions, keys_of(seed, 0, len(actions)), 3)
        np.add.at(counts, (actions, sources, np.ravel_multi_index(drawn.T, model.arities)), 1)
        assert not counts[model.transitions == 0].any()
        assert (np.abs(counts - draws * model.transitions) <= 5 * np.sqrt(draws * model.transitions) + 2).all()
        values = np.random.default_rng(seed).normal(size=len(states))
        ahead = asked(mdp, fm.greedy(values=values)).look_ahead(states, mdp.horizon)
        assert pytest.approx(model.net + mdp.discount * model.transitions @ values) == ahead.T


@pytest.mark.parametrize("seed", range(16))
def test_every_interval_covers_the_exact_figure(loads, seed):
    mdp = loads(RandomModel(seed, **({} if seed % 2 else {"discount": 0.5})).text)
    solution, state = fm.solve(mdp), {name: values[-1] for name, values in mdp.variables.items()}
    exact = solution.why(state).to_dict()
    max_steps = 3 if seed % 4 == 0 else None
    estimate = fm.estimate(mdp, solution.action, state=state, episodes=400, max_steps=max_steps, seed=seed)
    data, action = estimate.to_dict(), exact["action"]
    assert covers(data, exact["value"])
    assert sum(topic["share"] for topic in data["topics"]) == pytest.approx(estimate.value, abs=1e-6)
    for topic, truth in zip(data["topics"], exact["topics"], strict=True):
        assert topic["name"] == truth["name"] and covers(topic, truth["share"][action])
    why = estimate.why()
    assert {rival["action"] for rival in why.to_dict()["rivals"]} == set(mdp.actions) - {action}
    for rival in why.to_dict()["rivals"]:
        assert covers(rival, exact["value"] - exact["q"][rival["action"]])
        assert rival["verdict"] in ([None] if rival["action"] in exact["tied"] else [None, "worse"])
        for topic, truth in zip(rival["topics"], exact["topics"], strict=True):
            assert covers(topic, truth["share"][action] - truth["share"][rival["action"]])
    assert not any(word in f"{estimate}{why}" for word in ("optimal", "prove"))


@pytest.mark.parametrize("chance", [0.001, 0.03, 0.5])
def test_intervals_miss_no_more_often_than_they_may_even_when_watched(chance):
    samples = 1000.0 * (np.random.default_rng(0).random((1000, 512, 1)) < chance)
    missed = np.zeros((1000, 1), bool)
    for size in (8, 64, 512):
        low, high = interval(Moments.of(samples[:, :size]), np.array(0.0), np.array(1000.0), np.array(0.1))
        missed |= (low > 1000 * chance) | (high < 1000 * chance)
    assert missed.mean() <= 0.1
    assert np.median(high - low) < 1000 * (8 * math.sqrt(chance / 512) + 10 / 512)


def test_a_rare_prize_is_covered_over_many_seeds():
    moves, rewards = np.array([[[0.998, 0.002], [1, 0]]]), np.array([0, 1000.0])
    mdp = fm.from_arrays(moves, rewards, horizon=2, start=0)
    truth = fm.solve(mdp).value()
    estimates = [fm.estimate(mdp, mdp.actions[0], episodes=100, seed=seed, confidence=0.9) for seed in range(60)]
    assert truth > 1 and sum(estimate.value == 0 for estimate in estimates) > 30
    assert sum(covers(estimate.to_dict(), truth) for estimate in estimates) >= 54


def test_by_default_a_random_policy_is_measured_closely_and_its_flaw_is_found():
    ford = fm.solve(fm.load(FORD, horizon=12))
    estimate = fm.estimate(ford.mdp, RULES, confidence=0.9)
    assert covers(estimate.to_dict(), ford.evaluate(RULES).value())
    assert estimate.interval == pytest.approx((estimate.value,) * 2, rel=0.01)
    assert "walk, its likeliest choice (probability 0.7)" in str(estimate.why(rival="wade"))
    why = fm.estimate(ford.mdp, {"place = bank": "wait", "otherwise": "walk"}, episodes=2000).why()
    assert "A better choice is walk" in str(why) and why.to_dict()["rivals"][0]["verdict"] == "better"


def test_starts_are_drawn_unless_a_state_is_given():
    mdp = fm.from_arrays(np.eye(2)[None], np.array([0, 1.0]), discount=0.5, start=[0.75, 0.25])
    drawn = fm.estimate(mdp, mdp.actions[0], episodes=4000)
    assert covers(drawn.to_dict(), 0.5) and drawn.interval[0] > 0.4 and "drawn from the start" in str(drawn)
    assert fm.estimate(mdp, mdp.actions[0], state=mdp.start, episodes=10).value == 0


@pytest.mark.parametrize("objective", [{"discount": 0.9}, {"horizon": 1}, {"horizon": 2}, {"horizon": 5}])
def test_a_run_that_has_ended_earns_nothing_and_is_not_asked_about(objective):
    mdp, seen = gamble(**objective), set()
    estimate = fm.estimate(mdp, lambda state: seen.add(state["state"]) or "safe", episodes=2000)
    q = fm.solve(mdp).q_values()
    assert estimate.value == pytest.approx(q["safe"]) and seen <= set(mdp.variables["state"][:2])
    assert estimate.why().to_dict()["rivals"][0]["gain"] == pytest.approx(q["safe"] - q["risky"])


def test_with_only_a_goal_no_bound_is_claimed_for_longer_runs():
    estimate = fm.estimate(gamble(), "safe", episodes=2000, max_steps=10)
    data = estimate.to_dict()
    assert estimate.value == -4 and estimate.interval == (-math.inf, math.inf) and data["interval"] == [None, None]
    assert data["interval_of_steps"] == pytest.approx([-4, -4], abs=0.3) and data["goal_probability"]["value"] == 1
    assert "nothing bounds" in str(estimate) and "safe is surer of the goal" in str(estimate.why())
    assert fm.estimate(gamble(), fm.greedy(q=fm.solve(gamble()).q_values), episodes=5).value == -4
    (rival,) = estimate.why().to_dict()["rivals"]
    assert (rival["verdict"], rival["gain"]) == ("worse", -3) and covers(rival["goal_probability"], 0.3)


def test_every_form_of_one_policy_gives_one_estimate(ford):
    mdp = ford.mdp
    states = mdp.list_states(mdp.states_where())
    q = np.array([list(ford.q_values(state).values()) for state in states])
    by_place = {(state["place"], state["boots"]): ford.action(state) for state in states}

    def names(columns):
        return np.array([by_place[pair] for pair in zip(columns["place"], columns["boots"], strict=True)])

    forms = [
        ford.policy_diagram(),
        lambda state: np.str_(ford.action(state)),
        lambda state: {ford.action(state): 1},
        fm.batched(names),
        fm.batched(lambda columns: [mdp.actions.index(name) for name in names(columns)]),
        fm.batched(lambda columns: names(columns)[:, None] == np.array(mdp.actions)),
        fm.greedy(q=q),
        fm.greedy(q=ford.q_values),
        fm.greedy(q=lambda state, action: ford.q_values(state)[action]),
        fm.greedy(q=fm.batched(lambda columns: names(columns)[:, None] == np.array(mdp.actions))),
        fm.greedy(values=q.max(axis=1)),
        fm.greedy(values=ford.value),
    ]
    expected = fm.estimate(mdp, ford.action, episodes=50, max_steps=12).to_dict()
    assert all(fm.estimate(mdp, form, episodes=50, max_steps=12).to_dict() == expected for form in forms)


def test_a_function_is_asked_once_about_each_state_and_step():
    mdp, calls = fm.load(FORD, horizon=4), Counter()

    def timed(state, left):
        calls[*state.values(), left] += 1
        return "walk"

    fm.estimate(mdp, timed, episodes=500).why()
    assert set(calls.values()) == {1} and {key[-1] for key in calls} == {1, 2, 3, 4}
    forgetful, before = asked(mdp, timed, memory=500), calls.total()
    for _ in range(2):
        forgetful.choices(every_state(mdp), 1)
    assert calls.total() - before == 16


def test_a_batched_function_sees_booleans_integers_and_text():
    variables, seen = {"on": ["true", "false"], "level": [5, -1], "code": ["07", "8"]}, {}
    mdp = fm.from_arrays(np.eye(8)[None], np.zeros(8), discount=0.5, variables=variables)
    asked(mdp, fm.batched(lambda columns: seen.update(columns) or [0, 0])).choices(every_state(mdp)[[0, 7]], None)
    assert repr({name: column.tolist() for name, column in seen.items()}) == repr(
        {"on": [True, False], "level": [5, -1], "code": ["07", "8"]}
    )


def test_greedy_keeps_to_allowed_actions_and_to_gymnasiums_observations():
    assert asked(gamble(), fm.greedy(q=[[0, 0], [0, 9], [0, 0], [0, 0]])).choices(
        np.array([[0], [1]]), None
    ).tolist() == [0, 0]
    gymnasium = pytest.importorskip("gymnasium")
    mdp = fm.from_gymnasium(gymnasium.make("CliffWalking-v1"), discount=0.9, goal=[47])
    solution = fm.solve(mdp)
    assert fm.estimate(mdp, solution.gymnasium_policy(), episodes=2).value == pytest.approx(solution.value())
    variables = {"ended": ["false", "true"], "cell": [0, 1]}
    flagged = fm.from_arrays([np.eye(4)] * 2, np.zeros(4), variables=variables, goal="ended = true")
    assert asked(flagged, fm.greedy(q=[[0, 1], [1, 0]])).choices(every_state(flagged)[:2], None).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda state: "wlak", "at place = bank, boots = dry: there is no action 'wlak'; did you mean 'walk'"),
        (lambda state: 3, "at place = bank.*index is from 0 to 2"),
        (lambda state: None, "at place = bank.*not None"),
        (lambda state: {"walk": 0.5}, "at place = bank.*sum to 1"),
        (lambda state: {"bank": "walk"}[state["place"]], "raised KeyError.* at place = bridge"),
        (lambda state, steps_left: "walk", "the model has no horizon"),
        ({"place = bank": "walk"}, "no action at place = bridge"),
        (fm.batched(lambda columns: "walk"), r"shape \(20,\) or \(20, 3\), not \(\)"),
        (fm.batched(lambda columns: np.full(20, 3)), "gave 3 at place = bank"),
        (fm.batched(lambda columns: np.ones(20)), "indices as integers"),
        (fm.batched(lambda columns: np.ones((20, 3))), "at place = bank.*sum to 1"),
        (fm.batched(lambda columns: [None] * 20), "at place = bank.*not None"),
        (fm.batched(lambda c: [{"bank": "walk"}[p] for p in c["place"]]), "KeyError.*such as at place = bridge"),
        (fm.greedy(q=np.zeros((3, 8))), r"shape \(8, 3\), not \(3, 8\)"),
        (fm.greedy(q=lambda state: {"walk": 1}), "no number for wade at place = bank"),
        (fm.greedy(values=np.full(8, np.nan)), "values has nan at place"),
    ],
)
def test_a_faulty_policy_is_reported_with_the_state(policy, message):
    with pytest.raises(fm.InputError, match=message) as caught:
        fm.estimate(fm.load(FORD), policy, episodes=20)
    assert isinstance(caught.value.__cause__, KeyError) == ("KeyError" in message)


def test_bad_questions_and_limits():
    with pytest.raises(fm.InputError, match=r"takes risky at state = \w*1, where it is not allowed"):
        fm.estimate(gamble(), lambda state: "risky" if state["state"].endswith("1") else "safe")
    mdp = fm.load(FORD)
    for options in ({"episodes": 0}, {"confidence": 95}, {"seed": -1}, {"executor": 4}, {"max_steps": 0}):
        with pytest.raises(fm.InputError, match=next(iter(options))):
            fm.estimate(mdp, "walk", **options)
    with pytest.raises(fm.InputError, match="own choice"):
        fm.estimate(mdp, "walk", episodes=5).why(rival="walk")
    with pytest.raises(fm.TimeLimitError, match="simulating"):
        fm.estimate(mdp, "walk", max_steps=10**6, time_limit=0.1)
    with pytest.raises(fm.MemoryLimitError):
        fm.estimate(mdp, "walk", episodes=10**6, max_memory="8MB")


@pytest.mark.slow
def test_the_seed_alone_decides_the_result():
    mdp, fractions = fm.load(FORD, horizon=3), []

    def answers(executor, seed=0):
        estimate = fm.estimate(mdp, RULES, episodes=50_000, seed=seed, executor=executor)
        return estimate.to_dict(), pickle.loads(pickle.dumps(estimate)).why(executor=executor).to_dict()

    with watching(on_progress=lambda stage, fraction: fractions.append(fraction)):
        expected = answers(None)
    assert any(0 < (fraction or 0) < 1 for fraction in fractions) and answers(None, 1) != expected
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1, get_context("spawn")) as processes:
        assert answers(threads) == answers(processes) == expected
        with pytest.raises(fm.InputError, match="cannot be sent to another process"):
            fm.estimate(mdp, lambda state: "walk", executor=processes)
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert answers(client) == expected


def test_agents_of_pyrddlgym():
    agents = pytest.importorskip("pyRDDLGym.core.policy")
    pytest.importorskip("rddlrepository")
    folder = files("rddlrepository") / "archive" / "competitions" / "IPPC2011" / "SysAdmin" / "MDP"
    mdp = fm.load(str(folder / "domain.rddl"), instance=str(folder / "instance1.rddl"), horizon=6)
    solution = fm.solve(mdp)

    class Mender(agents.BaseAgent):
        def sample_action(self, state):
            return {"reboot___c1": not state["running___c1"], "reboot___c2": np.False_}

    def estimated(policy):
        return fm.estimate(mdp, policy, episodes=200)

    assert estimated(solution.rddl_agent()).to_dict() == estimated(solution.action).to_dict()
    mended = estimated(Mender())
    assert mended.value == estimated({"running(c1) = false": "reboot(c1)", "otherwise": "noop"}).value
    assert "function of the state alone" in str(mended)
    with pytest.raises(fm.InputError, match="random agent"):
        estimated(agents.RandomAgent(action_space={}))


def test_the_command(run, tmp_path):
    (rules := tmp_path / "rules.toml").write_text('"place = river" = "wade"\notherwise = "walk"\n')
    command = "estimate", FORD, "--policy", rules, "--episodes", 300, "--seed", 4, "--state", "boots=wet"
    policy = {"place = river": "wade", "otherwise": "walk"}
    estimate = fm.estimate(fm.load(FORD), policy, state={"boots": "wet"}, episodes=300, seed=4)
    assert run(*command).stdout == f"{estimate}\n"
    data = json.loads(run(*command, "--why-not", "wait", "--json").stdout)
    assert data == estimate.to_dict() | {"why": estimate.why(rival="wait").to_dict()}
    rules.write_text('otherwise = "run"')
    result = run(*command)
    assert result.exit_code == 2 and "rules.toml: there is no action 'run'" in result.stderr
