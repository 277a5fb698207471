"""Arrays that forbid actions, that are large and sparse, or whose states are a product."""

import itertools
import pickle

import numpy as np
import pytest
from conftest import ENGINES, FORD
from scipy import sparse

import factored_mse as fm

every_engine = pytest.mark.parametrize("engine", ENGINES)
MOVES = np.array([[[0.7, 0.3], [0.4, 0.6]], np.eye(2), [[1, 0], [1, 0]]])
PAYS = np.array([[4, 1, -np.inf], [0.5, 1, 0]])


@every_engine
@pytest.mark.parametrize("form", ["by state", "by transition", "sparse", "no row"])
def test_minus_infinity_forbids_the_action(engine, form):
    moves, pays = MOVES.copy(), PAYS if form == "by state" else np.repeat(PAYS.T[:, :, None], 2, axis=2)
    moves[2, 0] *= form != "no row"
    if form == "sparse":
        moves, pays = list(map(sparse.csr_array, moves)), list(map(sparse.csr_array, pays))
    solution = fm.solve(fm.from_arrays(moves, pays, discount=0.9), engine=engine)
    assert solution.value_diagram().to_numpy() == pytest.approx([31.496063, 28.346457])
    assert list(solution.q_values({"state": 0})) == ["0", "1"]
    assert solution.explain({"state": 0}).to_dict()["optimal"]
    with pytest.raises(fm.InputError, match="2 is not allowed at this state: the rule that its reward is above -inf"):
        solution.why({"state": 0}, rival="2")


def test_a_state_that_forbids_everything_is_a_dead_end():
    pays = np.array([[1, 2, 3], [-np.inf] * 3])
    with pytest.raises(fm.ModelError, match="no action is allowed where state = 1: for 0, 1, 2, the rule"):
        fm.solve(fm.from_arrays(MOVES, pays, discount=0.9))
    assert fm.solve(fm.from_arrays(MOVES, pays, discount=1, horizon=1, start=0)).value() == 3
    assert fm.solve(fm.from_arrays([np.eye(2)] * 3, pays, discount=0.5, start=0)).value() == pytest.approx(6)


@pytest.mark.slow
def test_a_large_ring_stays_sparse(tmp_path):
    size = 100_000
    forward = sparse.csr_array((np.ones(size), (np.arange(size), (np.arange(size) + 1) % size)))
    rewards = np.zeros((size, 2))
    rewards[2, 0] = 1
    mdp = fm.from_arrays([forward, sparse.eye_array(size)], rewards, discount=0.9, start=0, max_memory="40MB")
    solution = fm.solve(mdp, start={"state": size - 1}, max_memory="80MB")
    assert solution.value() == pytest.approx(0.9**3, abs=1e-6)
    assert [step.state["state"] for step in solution.simulate(steps=3)] == [str(size - 1), "0", "1"]
    assert solution.why().to_dict()["next"][0]["probability"] == {"0": {"0": 1}, "1": {str(size - 1): 1}}
    solution.save(tmp_path / "ring")
    assert fm.load_solution(tmp_path / "ring").q_values() == solution.q_values()
    assert (mdp.to_arrays(sparse=True)[0][0] != forward).nnz == 0


@every_engine
def test_states_that_are_a_product_get_their_variables(engine, loads):
    ford = fm.load(FORD)
    options = {"discount": 0.9, "variables": ford.variables, "actions": ford.actions, "start": ford.start}
    mdp = pickle.loads(pickle.dumps(fm.from_arrays(*ford.to_arrays(), **options)))
    solution, expected = fm.solve(mdp, engine=engine), fm.solve(ford)
    assert (mdp.variables, mdp.start) == (ford.variables, ford.start)
    assert solution.value_diagram().to_numpy() == pytest.approx(expected.value_diagram().to_numpy())
    for key in "next", "because", "unless":
        assert solution.why().to_dict()[key] == expected.why().to_dict()[key]
    assert not mdp.dependency_graph("wade").has_edge("place'", "boots'")
    assert fm.solve(loads(mdp.to_spudd())).value() == pytest.approx(expected.value())


@every_engine
def test_variables_may_move_together(engine):
    rng = np.random.default_rng(0)
    moves = rng.random((2, 12, 12)) * (rng.random((2, 12, 12)) < 0.3) + np.eye(12)
    moves, rewards = moves / moves.sum(axis=2, keepdims=True), rng.random((12, 2))
    variables = {"a": [0, 1], "b": ["x", "y", "z"], "c": [False, True]}
    product = fm.solve(fm.from_arrays(moves, rewards, discount=0.9, variables=variables), engine=engine)
    plain = fm.solve(fm.from_arrays(moves, rewards, discount=0.9))
    for s, values in enumerate(itertools.product(*variables.values())):
        assert product.q_values(dict(zip(variables, values, strict=True))) == pytest.approx(
            plain.q_values({"state": s})
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": {"a": [0, 1], "b": [0, 1]}}, "2 x 2 = 4 states, but the transitions have 2"),
        ({"variables": {"a": [0, 1]}, "states": ["x", "y"]}, "not both"),
        ({"variables": ["a"]}, "must map"),
        ({"variables": {"a": 2}}, "variable 'a' must be a list of names"),
        ({"variables": {"a": [0, 1], "b": [0]}, "start": {"a": 0}}, "b"),
    ],
)
def test_bad_variables_are_refused(options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.from_arrays(MOVES, PAYS, discount=0.9, **options)
