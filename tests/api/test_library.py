"""Policies, occupancy, diagrams and sets of states."""

import pickle

import networkx as nx
import numpy as np
import pytest
from conftest import FORD
from random_models import RandomModel

import factored_mse as fm

CHAIN = "variables ({names}) init [* {start}] action set {cpts} endaction reward (x0 (1) (0)) discount 0.5"


@pytest.fixture
def confined(loads):
    """A solution of 2^30 states that covers two of them."""
    names = [f"x{i}" for i in range(30)]
    cpts = "x0 (1) " + " ".join(f"{x} ({x} (1) (0))" for x in names[1:])
    return fm.solve(
        loads(CHAIN.format(names=" ".join(names), start=" ".join(f"({x} (0) (1))" for x in names), cpts=cpts))
    )


@pytest.mark.parametrize(
    ("condition", "first_action", "expected"),
    [
        ("place = home & boots != wet", None, 8.010989),
        ("place=river", "wade", 0.327273),
        ("~(place = home | place = river)", "wait", 2.790110),
        ('place = bank | place = "bridge" & boots = wet', None, 1),
        ("~ ~boots = wet", "wade", 3.424675),
    ],
)
def test_occupancy(ford, condition, first_action, expected):
    occupancy = ford.occupancy(first_action=first_action)
    assert (
        occupancy.of(condition) == occupancy.of(ford.mdp.states_where(condition)) == pytest.approx(expected, abs=1e-6)
    )


@pytest.mark.parametrize(
    ("condition", "error", "message"),
    [
        ("place = hom", fm.InputError, "did you mean 'home'"),
        ("plce = home", fm.InputError, "did you mean 'place'"),
        ("place home", fm.ParseError, "column 7: expected '=', '!=', .* found 'home'"),
        ("(place = home", fm.ParseError, "found the end"),
        ("place = home &", fm.ParseError, "expected a variable"),
        ("place == home", fm.ParseError, "expected a value of place, found '='"),
        ("", fm.ParseError, "expected a variable"),
        ("(" * 10**6, fm.LimitError, "nests deeper"),
        (3, fm.InputError, "a condition, or a dd function"),
    ],
    ids=range(9),
)
def test_bad_conditions(ford, condition, error, message):
    with pytest.raises(error, match=message):
        ford.occupancy().of(condition)


@pytest.mark.parametrize("seed", range(60))
def test_policy_values_match_dense_evaluation(loads, seed):
    model, rng = RandomModel(seed), np.random.default_rng(seed)
    solution, every = fm.solve(loads(model.text)), np.arange(len(model.states))
    given = rng.integers(len(model.actions), size=len(every))
    policy = np.eye(len(model.actions))[given]
    if seed % 2:
        given = policy = (
            policy + np.eye(len(model.actions))[rng.integers(len(model.actions), size=len(every))] * 3
        ) / 4
    chain, rewards = np.einsum("sa,ast->st", policy, model.transitions), (policy * model.net.T).sum(axis=1)
    values = model.reward if model.horizon else np.linalg.solve(np.eye(len(every)) - model.discount * chain, rewards)
    for _ in range(model.horizon or 0):
        values = rewards + model.discount * chain @ values
    before, evaluation, losses = given.copy(), solution.evaluate(given), model.q_tables()[-1].max(axis=0) - values
    assert (given == before).all()
    assert np.abs(evaluation.value_diagram().to_numpy().ravel() - values).max() <= evaluation.error_bound + 1e-11 < 2e-6
    s = int(rng.integers(len(every)))
    report = evaluation.explain(model.named(s)).to_dict()
    assert report["loss"] == evaluation.loss(model.named(s)) == pytest.approx(losses[s], abs=1e-5)
    assert report["optimal"] == (losses[s] < 1e-7)
    assert bool(report["contrast"]["reasons"]) != report["optimal"]
    scenarios = [scenario for component in report["components"] for scenario in component["scenarios"]]
    assert sum(sc["reward"] * sc["frequency"]["policy"] for sc in scenarios) == pytest.approx(values[s], abs=1e-6)


def test_rules_apply_in_order(ford):
    wading = ford.evaluate({"place = bank": "wade", "place != home": {"walk": 0.5, "wade": 0.5}, "otherwise": "wait"})
    same = ford.evaluate([[0, 1, 0]] * 2 + [[0.5, 0.5, 0]] * 2 + [[0, 0, 1]] * 2 + [[0.5, 0.5, 0]] * 2)
    assert wading.value() == pytest.approx(same.value())
    assert "It is not optimal here" in str(wading.explain())
    assert "avoids place = river" in str(wading.explain())
    assert "It is optimal here" in str(wading.explain({"place": "home"}))
    assert ford.evaluate("wait").value() == 0
    assert ford.evaluate(ford.policy_diagram()).loss({"place": "river"}) == 0
    assert "loses nothing" in repr(ford.evaluate(ford.policy_diagram().to_numpy()))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"place = bank": "walk"}, "gives no action where place = bridge"),
        ({"otherwise": "walk", "place = bank": "wade"}, "must be the last rule"),
        ("wak", "did you mean 'walk'"),
        ({"otherwise": {"walk": 0.5}}, "sum to 1"),
        ({"otherwise": 3}, "must give an action"),
        ([0] * 7, "shape"),
        ([3] * 8, "numbers from 0 to 2"),
        ([[0.5, 0.1, 0.1]] * 8, "do not where place = bank, boots = dry"),
    ],
)
def test_bad_policies(ford, policy, message):
    with pytest.raises(fm.InputError, match=message):
        ford.evaluate(policy)


def test_simulation_is_seeded_and_averages_to_the_value(loads):
    model = next(
        m for m in (RandomModel(seed, horizon=4, discount=1) for seed in range(99)) if "'" in m.text and m.n > 2
    )
    solution, state = fm.solve(loads(model.text)), model.named(0)
    assert solution.simulate(state, seed=1) == solution.simulate(state, seed=1)
    assert [step.action is None for step in solution.simulate(state)] == [False] * 4 + [True]
    for source in (solution, solution.evaluate({"otherwise": dict.fromkeys(model.actions, 1 / len(model.actions))})):
        returns = [sum(step.reward for step in source.simulate(state, seed=seed)) for seed in range(600)]
        assert np.mean(returns) == pytest.approx(source.value(state), abs=4 * np.std(returns) / 600**0.5 + 1e-9)


def test_a_given_start_becomes_the_default_state(ford):
    solution = fm.solve(ford.mdp, start={"place": "home", "boots": "wet"})
    assert solution.value() == solution.value_diagram()() == pytest.approx(100 - 1 / (1 - 0.72))
    assert (solution.statistics["states"], ford.mdp.start["place"]) == (2, "bank")
    assert solution.optimal_states("wade") == ford.optimal_states("wade")


def test_a_policy_need_cover_only_the_solved_states(ford):
    solution = fm.solve(ford.mdp, start={"place": "home"})
    evaluation = solution.evaluate(solution.policy_diagram().to_numpy())
    solution.value({"place": "river"})
    assert pickle.loads(pickle.dumps(evaluation)).value() == pytest.approx(100)
    assert solution.policy_diagram() != ford.policy_diagram() != ford.value_diagram()


def test_a_question_about_another_state_changes_nothing_and_keeps_to_the_bound(ford):
    solution = fm.solve(ford.mdp, start={"place": "home"}, max_iterations=3)
    before = solution.explain().to_dict(), solution.sample_states(9), solution.error_bound
    river = {"place": "river"}
    assert solution.value(river) == pytest.approx(ford.value(river), abs=solution.error_bound)
    assert (solution.explain().to_dict(), solution.sample_states(9), solution.error_bound) == before
    assert solution.value() == pytest.approx(95.3, abs=0.05)


def test_an_overview_gives_the_values_themselves_at_discount_0(run, tmp_path):
    (path := tmp_path / "m").write_text("(variables (x a b)) action go x (SAMEx) endaction reward (x (a (1)) (b (5)))")
    assert "values run from 1 to 5." in run("solve", path, "--discount", 0).stdout


def test_sets_of_states_are_dd_functions(ford):
    walk, wait = ford.optimal_states("walk"), ford.optimal_states("wait")
    assert type(walk).__module__.startswith("dd.")
    assert ford.mdp.list_states(walk & wait) == ford.mdp.list_states("place = home")
    assert ford.optimal_states("wade") == ford.mdp.states_where("place = river")
    assert ford.mdp.states_where() & ~walk == ford.optimal_states("wade")
    assert walk.bdd.count(walk, nvars=3) == 6
    with pytest.raises(fm.InputError, match="same model"):
        fm.load(FORD).list_states(walk)


def test_diagrams(ford):
    value, q = ford.value_diagram(), {action: ford.q_diagram(action) for action in ford.mdp.actions}
    assert value.to_numpy().shape == (4, 2)
    assert value() == value.to_numpy()[0, 0] == ford.value()
    assert q["walk"].maximum(q["wade"]).maximum(q["wait"]).to_numpy() == pytest.approx(value.to_numpy())
    assert (1 - 2 * abs(-value) / 4 + q["wait"])() == pytest.approx(1 - 80.10989 / 2 + 72.098901)
    assert value.restrict({"place": "home"}).variables == ("boots",)
    assert (value - fm.solve(fm.load(FORD, discount=0)).value_diagram())({"place": "home"}) == pytest.approx(90)
    assert ford.mdp.list_states(value.where(lambda v: v > 99)) == [{"place": "home", "boots": "dry"}]
    assert np.isnan((1 / ford.occupancy()).to_numpy()).sum() == 5

    policy = ford.policy_diagram()
    assert (policy.leaves, policy.size, policy({"place": "river"})) == (["walk", "wade"], 3, "wade")
    assert (
        repr(policy)
        == "<Diagram: 3 nodes; walk and wade>\n  place = bank or bridge or home: walk\n  place = river: wade"
    )
    graph = policy.to_networkx()
    assert (graph.nodes[0]["variable"], nx.is_arborescence(graph)) == ("place", True)
    assert '[label="bank, bridge, home"]' in policy.to_dot()
    with pytest.raises(fm.InputError, match="no arithmetic"):
        policy + 1


def test_dot_keeps_names_as_text(loads):
    mdp = loads(r'(variables (x a"\ &lt;)) action go x (SAMEx) endaction reward (x (a"\ (1)) (&lt; (0))) discount 0')
    dot = fm.solve(mdp).value_diagram().to_dot()
    assert r'label="a\"\\"' in dot
    assert 'label="&amp;lt;"' in dot


def test_dependency_graph(ford):
    assert set(ford.mdp.dependency_graph("wade").edges) == {("place", "place'")}


def test_a_confined_solution_answers_beyond_itself_or_says_what_to_do(confined):
    assert confined.statistics["states"] == 2
    with pytest.raises(fm.InputError, match="all_states=True"):
        confined.value_diagram()({"x7": True})
    with pytest.raises(fm.InputError, match="covered_only=True"):
        confined.optimal_states("set")
    with pytest.raises(fm.LimitError, match="states for an array"):
        confined.value_diagram().to_numpy()
    assert len(confined.mdp.list_states(confined.optimal_states("set", covered_only=True))) == 2
    evaluation = confined.evaluate("set")
    assert evaluation.value({"x7": True}) == confined.value({"x7": True}) == pytest.approx(1)
    assert confined.occupancy({"x9": True}).of("x9 = true & x0 = true") == pytest.approx(1)
    assert confined.statistics["states"] == 2
