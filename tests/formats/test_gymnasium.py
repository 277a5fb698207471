"""Models read from Gymnasium have the values of its own tables, where a transition ends the episode."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._rewards.components import Components
from factored_mse._rewards.topics import find_topics

gym = pytest.importorskip("gymnasium")

TAXI = next(name for name in gym.registry if name.startswith("Taxi-"))
ENVIRONMENTS = [
    (TAXI, {}),
    (TAXI, {"is_rainy": True}),
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"map_name": "8x8", "success_rate": 0.8, "reward_schedule": (10, -1, -1)}),
    ("FrozenLake-v1", {"desc": ["SFHG", "FSFG"], "success_rate": 1.0}),
    ("CliffWalking-v1", {}),
    ("CliffWalking-v1", {"is_slippery": True}),
]


def tabular(table, start=None):
    env = SimpleNamespace(P=table, initial_state_distrib=start)
    env.unwrapped = env
    return env


def random_environment(seed):
    """For odd seeds, whether an outcome ends the episode has nothing to do with where it leads."""
    random = np.random.default_rng(seed)

    def outcomes():
        pairs = zip(random.dirichlet(np.ones(3)), random.integers(6, size=3), strict=True)
        return [(p, t, random.integers(-2, 3), random.random() < 0.2 if seed % 2 else t > 3) for p, t in pairs]

    return tabular([[outcomes() for _ in range(2)] for _ in range(6)], np.eye(6)[seed % 6])


def q_of_table(env, discount, steps):
    table = env.unwrapped.P
    states, actions = len(table), len(table[0])
    listed = [(s * actions + a, *outcome) for s in range(states) for a in range(actions) for outcome in table[s][a]]
    pair, probability, target, reward, terminated = map(np.array, zip(*listed, strict=True))
    q = np.zeros((states, actions))
    for _ in range(steps):
        q = np.bincount(pair, probability * (reward + discount * ~terminated * q.max(1)[target])).reshape(q.shape)
    return q


def q_of_model(mdp, steps):
    moves, rewards = mdp.to_arrays(sparse=True)
    q = np.zeros_like(rewards)
    for _ in range(steps):
        q = rewards + mdp.discount * np.column_stack([matrix @ q.max(1) for matrix in moves])
    return q


def mask(mdp, states):
    return mdp._model.manager.to_table(states, range(len(mdp.variables))).ravel() > 0


def goals(mdp):
    return np.flatnonzero(mask(mdp, mdp._model.goal)).tolist()


def topics(mdp):
    return {topic.name for topic in find_topics(Components(mdp._model, "costs"), []) if topic.named}


def returns(env, policy, episodes):
    totals = np.zeros(episodes)
    for episode in range(episodes):
        (observation, _), terminated = env.reset(seed=None if episode else 0), False
        while not terminated:
            observation, reward, terminated, _, _ = env.step(policy(observation))
            totals[episode] += reward
    return totals


@pytest.mark.parametrize(("name", "options"), ENVIRONMENTS)
def test_known_environments_keep_their_values_and_their_start(name, options):
    env = gym.make(name, **options)
    mdp, start = fm.from_gymnasium(env, horizon=40), env.unwrapped.initial_state_distrib
    going_on, q = mask(mdp, mdp._model.allowed[0]), q_of_model(mdp, 40)
    assert mdp.state_count == env.observation_space.n and going_on[start > 0].all()
    assert q[going_on] == pytest.approx(q_of_table(env, 1, 40)[going_on]) and not q[~going_on].any()
    assert (mask(mdp, mdp._model.start[0]) == (start > 0)).all()


@pytest.mark.parametrize("seed", range(12))
def test_any_table_keeps_its_values(seed):
    env = random_environment(seed)
    mdp = fm.from_gymnasium(env, discount=0.9)
    flagged = bool(seed % 2) or seed % 6 > 3
    assert list(mdp.variables) == ["ended"] * flagged + ["state"]
    going_on = 6 if flagged else 4
    assert q_of_model(mdp, 30)[:going_on] == pytest.approx(q_of_table(env, 0.9, 30)[:going_on])
    assert topics(mdp) <= {f"reward of {level}" for level in (-2, -1, 1, 2)} and topics(mdp)


def test_taxi_has_its_own_words():
    env = gym.make(TAXI)
    mdp = fm.from_gymnasium(env)
    assert list(mdp.variables) == ["row", "column", "passenger", "destination"]
    assert mdp.actions == ("south", "north", "east", "west", "pickup", "dropoff")
    assert topics(mdp) == {"each step", "illegal pick-up or drop-off", "delivery"}
    assert mdp.list_states(mdp.states_where())[env.unwrapped.encode(3, 1, 4, 2)] == {
        "row": "3",
        "column": "1",
        "passenger": "aboard",
        "destination": "yellow",
    }
    assert goals(mdp) == [s for s in range(500) if len(set(list(env.unwrapped.decode(s))[2:])) == 1]


def test_holes_are_dead_ends_and_equal_rewards_keep_their_own_topics():
    lake = fm.from_gymnasium(gym.make("FrozenLake-v1"))
    assert goals(lake) == [15] and topics(lake) == {"reaching the goal"}
    assert np.flatnonzero(~mask(lake, lake._model.allowed[0])).tolist() == [5, 7, 11, 12, 15]
    env = gym.make("FrozenLake-v1", reward_schedule=(1, -1, -1))
    assert topics(fm.from_gymnasium(env)) == {"reaching the goal", "falling into a hole", "each step"}
    assert "best return" in fm.from_gymnasium(env)._model.caveats[-1] and "best return" not in lake._model.caveats[-1]
    either = fm.from_gymnasium(env, goal=np.isin(env.unwrapped.desc, [b"G", b"H"]))
    assert goals(either) == [5, 7, 11, 12, 15] and "best return" not in either._model.caveats[-1]
    assert topics(fm.from_gymnasium(gym.make("CliffWalking-v1"))) == {"each step", "falling off the cliff"}


def test_another_goal_leaves_the_episodes_own_ends():
    lake = fm.from_gymnasium(gym.make("FrozenLake-v1"), goal="row = 0 & column = 3")
    assert goals(lake) == [3] and not mask(lake, lake._model.allowed[0])[[3, 5, 15]].any()
    exits = tabular([[[(0.5, 1, 0, False), (0.5, 2, 0, False)]], [[(1, 1, 5, True)]], [[(1, 2, -5, True)]]])
    assert goals(fm.from_gymnasium(exits)) == [4, 5]
    chosen = fm.from_gymnasium(exits, goal=1, discount=0.5)
    assert goals(chosen) == [4] and q_of_model(chosen, 3)[:3, 0].tolist() == [0, 5, -5]


def test_many_reward_levels_make_two_topics():
    env = tabular([[[(1, (s + 1) % 20, s - 7.5, False)]] for s in range(20)])
    mdp = fm.from_gymnasium(env, discount=0.5)
    assert topics(mdp) == {"positive rewards", "negative rewards"} and mdp._model.goal is None
    assert fm.solve(mdp).value({"state": 3}) == pytest.approx(q_of_table(env, 0.5, 50)[3, 0], abs=1e-6)


def test_wrappers_that_matter_get_a_caveat():
    env = gym.make("FrozenLake-v1")
    assert "after 100 steps" in fm.from_gymnasium(env)._model.caveats[0]
    assert fm.from_gymnasium(env, horizon=100)._model.caveats == fm.from_gymnasium(env.unwrapped)._model.caveats == ()
    (caveat,) = fm.from_gymnasium(gym.wrappers.ClipReward(env, 0, 0.5), horizon=100)._model.caveats
    assert "ClipReward was ignored" in caveat


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (TAXI, "such as gymnasium.make returns"),
        (gym.make("Blackjack-v1"), "no transition table"),
        (gym.make(TAXI, fickle_passenger=True), "fickle_passenger=False"),
        (tabular({1: [[(1, 0, 0, True)]]}), "P lacks the state 0"),
        (tabular([[[(1, 1, 0, True)]]]), r"P\[0\]\[0\] .* from 0 to 0"),
        (tabular([[[(1, 0, 0)]]]), "an outcome must be"),
        (tabular([[[(-1, 0, 0, True)]]]), "the probability must be"),
        (tabular([[[(1, 0, np.nan, True)]]]), "finite number"),
        (tabular([[[(0.5, 1, 0, True)]], [[]]]), "sum to 0.5"),
        (tabular([[[(1, 0, 0, False)]]]), "needs a horizon or a goal"),
        (tabular([[[(1, 0, 0, True)]]], [0.5, 0.5]), "the start distribution"),
    ],
)
def test_what_cannot_be_read(env, message):
    with pytest.raises(fm.InputError, match=message):
        fm.from_gymnasium(env)


def test_the_policy_speaks_in_the_environments_numbers_even_when_saved(tmp_path):
    env = gym.make(TAXI).unwrapped
    taxi = fm.from_gymnasium(env, discount=0.99)
    endless = fm.from_arrays(*taxi.to_arrays(), discount=0.99, variables=taxi.variables, actions=taxi.actions)
    fm.solve(endless).save(tmp_path / "taxi.npz")
    policy = pickle.loads(pickle.dumps(fm.load_solution(tmp_path / "taxi.npz").gymnasium_policy()))
    q, starts = q_of_table(env, 0.99, 100), np.flatnonzero(env.initial_state_distrib)
    assert q[starts, list(map(policy, starts))] == pytest.approx(q[starts].max(1))
    assert returns(env, policy, 20).min() >= 3
    with pytest.raises(fm.InputError, match="from 0 to 499"):
        policy(500)


def test_the_policy_takes_the_steps_left():
    env = tabular([[[(1, 0, 1, False)], [(1, 1, 0, False)]], [[(1, 1, 3, False)]] * 2])
    policy = fm.solve(fm.from_gymnasium(env, horizon=2)).gymnasium_policy()
    assert (policy(0), policy(0, steps_left=1)) == (1, 0)
    with pytest.raises(fm.InputError, match="the run has ended"):
        policy(0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "episodes"),
    [(TAXI, {}, 400), (TAXI, {"is_rainy": True}, 400), ("FrozenLake-v1", {}, 1000)],
)
def test_policies_earn_their_values_in_gymnasium(name, options, episodes, tmp_path):
    env = gym.make(name, **options).unwrapped
    fm.solve(fm.from_gymnasium(env)).save(tmp_path / "solution.npz")
    solution = fm.load_solution(tmp_path / "solution.npz")
    states, start = solution.mdp.list_states(solution.mdp.states_where()), env.initial_state_distrib
    value = sum(start[s] * solution.value(states[s]) for s in np.flatnonzero(start))
    assert value == pytest.approx(start @ q_of_table(env, 1, 1500).max(1), abs=2e-6)
    earned = returns(env, solution.gymnasium_policy(), episodes)
    assert earned.mean() == pytest.approx(value, abs=4 * earned.std() / episodes**0.5)


@pytest.mark.parametrize("desc", [["SFF", "FHF"], ["SF", "FF"], ["SH"]])
@pytest.mark.parametrize("options", [{"discount": 0.9}, {"horizon": 6}])
@pytest.mark.parametrize("pays", [0, 1])
def test_a_lake_needs_no_goal_under_a_discount_or_a_horizon(desc, options, pays, tmp_path):
    env = gym.make("FrozenLake-v1", desc=desc).unwrapped
    for by_action in env.P.values():
        for a, outcomes in by_action.items():
            by_action[a] = [(p, t, pays * (-5 if ends else 1), ends) for p, t, _, ends in outcomes]
    lake, q = (
        fm.from_gymnasium(env, **options),
        q_of_table(env, options.get("discount", 1), options.get("horizon", 300)),
    )
    fm.solve(lake).save(tmp_path / "lake")
    solution = fm.load_solution(tmp_path / "lake")
    assert solution.value() == pytest.approx(q[0].max(), abs=1e-5)
    assert solution.why().action == lake.actions[solution.gymnasium_policy()(0)]
    assert solution.evaluate(solution.action).loss() == pytest.approx(0, abs=1e-5)
    assert str(solution.explain()) and str(fm.estimate(lake, "left", episodes=20))


def test_a_lake_with_no_goal_and_no_discount_is_told_what_it_needs():
    with pytest.raises(fm.ModelError, match="has no G, so it needs a discount below 1, a horizon or a goal"):
        fm.from_gymnasium(gym.make("FrozenLake-v1", desc=["SF", "FH"]))


@pytest.mark.parametrize("form", ["indices", "names", "rows", "list"])
def test_an_array_may_leave_out_the_flag(form):
    env = random_environment(1)
    mdp, q = fm.from_gymnasium(env, discount=0.9), q_of_table(env, 0.9, 300)
    best, value = q.argmax(1), q[1].max()
    policy = {"indices": best, "names": best.astype(str), "rows": np.eye(2)[best], "list": best.tolist()}[form]
    assert "ended" in mdp.variables
    assert fm.evaluate(mdp, policy).value() == pytest.approx(value, abs=1e-5)
    assert fm.solve(mdp).evaluate(policy).loss() == pytest.approx(0, abs=1e-5)
    low, high = fm.estimate(mdp, policy, episodes=200).interval
    assert low <= value <= high
    with pytest.raises(fm.InputError, match=r"shape \(6,\) or \(6, 2\)"):
        fm.evaluate(mdp, policy[:5])


def test_rows_for_two_observations_are_not_taken_for_actions():
    choices = [[(1, 1, 1, True)], [(1, 0, 3, True)]]
    mdp = fm.from_gymnasium(tabular([choices, choices], [1, 0]), discount=0.9)
    assert fm.evaluate(mdp, [[0.5, 0.5], [1, 0]]).value() == pytest.approx(2)
    assert fm.evaluate(mdp, [[1, 1], [0, 0]]).value() == pytest.approx(3)
    with pytest.raises(fm.InputError, match=r"ambiguous.*np.ravel.*np.argmax"):
        fm.evaluate(mdp, [[1, 0], [1, 0]])


def test_a_flag_that_does_not_end_runs_cannot_be_left_out():
    mdp = fm.from_arrays([np.eye(6)], np.zeros(6), discount=0.5, variables={"ended": [False, True], "x": range(3)})
    with pytest.raises(fm.InputError, match=r"shape \(6,\)"):
        fm.evaluate(mdp, [0, 0, 0])


@pytest.mark.parametrize("number", [int, np.int64, np.uint8, np.array, partial(np.array, dtype=np.int32)])
def test_numpy_values_serve_as_observations_values_and_actions(number):
    lake = fm.from_gymnasium(gym.make("FrozenLake-v1"), horizon=20)
    solution = fm.solve(lake)
    policy, down = solution.gymnasium_policy(), fm.evaluate(lake, "down").value()
    assert policy(number(14), number(3)) == solution.gymnasium_policy()(14, 3)
    assert solution.value({"row": number(3), "column": number(2)}) == solution.value({"row": "3", "column": "2"})
    assert fm.evaluate(lake, lambda state: number(1)).value() == pytest.approx(down)
    assert fm.evaluate(lake, [number(1)] * 16).value() == pytest.approx(down)
    assert fm.estimate(lake, lambda state: number(1), episodes=50).value == fm.estimate(lake, "down", episodes=50).value
    assert goals(fm.from_gymnasium(gym.make("FrozenLake-v1"), goal=number(3))) == [3]
    table = [[[(np.array(1.0), number(1), np.array(2.0, np.float32), np.True_)]], [[]]]
    assert fm.solve(fm.from_gymnasium(tabular(table))).value({"state": number(0)}) == pytest.approx(2)


@pytest.mark.parametrize(
    "answer", [np.array("down"), np.array([1]), np.eye(4, dtype=np.float32)[1], {np.int64(1): np.array(1.0)}]
)
def test_a_function_may_answer_as_learners_do(answer):
    lake = fm.from_gymnasium(gym.make("FrozenLake-v1"), discount=0.9)
    assert fm.evaluate(lake, lambda state: answer).value() == pytest.approx(fm.evaluate(lake, "down").value())


@pytest.mark.parametrize("answer", [np.int64(4), np.array(-1), np.array(1.5), np.True_, np.ones(3) / 3, np.ones(4)])
def test_a_numpy_value_that_is_no_action_is_refused(answer):
    with pytest.raises(fm.InputError, match="the policy, at row = 0, column = 0"):
        fm.evaluate(fm.from_gymnasium(gym.make("FrozenLake-v1"), discount=0.9), lambda state: answer).value()
