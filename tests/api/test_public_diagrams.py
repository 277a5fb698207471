"""The diagrams, sets of states and graphs that the API hands out."""

import networkx as nx
import numpy as np
import pytest
from conftest import FORD

import factored_mse as fm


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
