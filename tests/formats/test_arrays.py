"""Arrays in and out, against plain numpy."""

import dataclasses
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from conftest import FORD
from random_models import RandomModel
from scipy import sparse

import factored_mse as fm
from factored_mse._engines.explicit import export
from factored_mse._engines.explicit.export import to_arrays
from factored_mse._formats.arrays import model_from_arrays
from factored_mse._formats.spudd.reader import parse_spudd
from factored_mse._formats.spudd.writer import spudd_text
from factored_mse._limits import MAX_VALUES, watching
from factored_mse._rewards.components import Components

pytestmark = pytest.mark.filterwarnings("error")

# A forest of three ages, which may burn. The actions are to wait and to cut.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
R = np.array([[0, 0], [0, 1], [4, 2]])
VALUES = [26.244, 29.484, 33.484]


def build(transitions=P, rewards=R, **options):
    return model_from_arrays(transitions, rewards, **{"discount": 0.9, **options})


def solved_q(model):
    solution = fm.solve(fm.MDP(model))
    return np.array([list(solution.q_values({"state": state}).values()) for state in model.names.values[0]])


def iterated_q(transitions, rewards, discount=0.9, steps=400, last=0.0):
    values = np.broadcast_to(last, len(rewards))
    for _ in range(steps):
        q = rewards + discount * (transitions @ values).T
        values = q.max(axis=1)
    return q


def objects(matrices):
    array = np.empty(len(matrices), dtype=object)
    for a, matrix in enumerate(matrices):
        array[a] = matrix
    return array


def untidy(matrix):
    """Unsorted float32 entries, each given in two halves, with the zeros stored too."""
    size = len(matrix)
    data, columns = np.tile(matrix[:, ::-1] / 2, 2).ravel(), np.tile(np.arange(size)[::-1], 2 * size)
    return sparse.csr_matrix((data.astype(np.float32), columns, 2 * size * np.arange(size + 1)), shape=matrix.shape)


FORMS = {
    "array": np.array,
    "float32": lambda stack: stack.astype(np.float32),
    "fortran": np.asfortranarray,
    "nested lists": np.ndarray.tolist,
    "tuple": tuple,
    "objects": objects,
    "sparse objects": lambda stack: objects([sparse.csr_matrix(matrix) for matrix in stack]),
    "mixed": lambda stack: [stack[0], sparse.csr_array(stack[1])],
    "untidy": lambda stack: [untidy(matrix) for matrix in stack],
    **{
        kind.__name__: lambda stack, kind=kind: [kind(matrix) for matrix in stack]
        for kind in (sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix, sparse.dok_array, sparse.dia_array)
    },
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_values_and_is_left_as_it_was(form):
    by_next_state = np.random.default_rng(0).integers(-5, 5, P.shape)
    given = form(P), form(by_next_state)
    before = pickle.dumps(given)
    assert solved_q(build(given[0], R)).max(axis=1) == pytest.approx(VALUES, abs=1e-5)
    assert solved_q(build(*given)) == pytest.approx(iterated_q(P, (P * by_next_state).sum(axis=2).T), abs=1e-5)
    assert pickle.dumps(given) == before


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16])
def test_narrow_and_read_only_arrays(dtype):
    transitions, rewards = np.array([np.eye(3), np.eye(3)[[1, 2, 0]]], dtype), R.astype(dtype)
    transitions.flags.writeable = rewards.flags.writeable = False
    expected = iterated_q(transitions.astype(float), rewards.astype(float))
    assert solved_q(build(transitions, rewards)) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("rewards", [R.tolist(), sparse.csr_matrix(R), list(R)])
def test_other_forms_of_rewards_by_state_and_action(rewards):
    assert solved_q(build(P, rewards)).max(axis=1) == pytest.approx(VALUES, abs=2e-6)


def test_only_rewards_by_state_are_earned_in_the_last_state():
    by_state = np.array([1.0, -2, 5])
    by_action = np.column_stack([by_state] * 2)
    objective = {"discount": 1, "horizon": 3}
    assert solved_q(build(P, by_state, **objective)) == pytest.approx(iterated_q(P, by_action, 1, 3, last=by_state))
    assert solved_q(build(P, by_action, **objective)) == pytest.approx(iterated_q(P, by_action, 1, 3))


def test_one_state_and_one_action():
    assert solved_q(build([[[1]]], [[2]])) == pytest.approx(20, abs=2e-6)


def test_the_reward_of_an_impossible_move_is_ignored():
    rewards = np.where(P > 0, R.T[:, :, None], np.nan)
    assert np.array_equal(to_arrays(build(P, rewards), sparse=False)[1], R)


def test_components_and_explanation():
    def components(rewards):
        return {part.name: part.leaves.tolist() for part in Components(build(P, rewards), "costs").parts}

    assert components([0, 0, 4]) == {"state": [0, 4]}
    assert components(np.array([[0], [0], [4]]) - [0, 1]) == {"state": [0, 4], "action cost": [-1, 0]}
    assert components(R) == {"action cost by state": [0, 1, 2, 4]}
    model = build(states=["young", "grown", "old"], actions=["wait", "cut"], start="grown")
    certificate = fm.solve(fm.MDP(model)).explain().to_dict()
    assert (certificate["action"], certificate["sufficient"]) == ("wait", True)
    assert "state = old" in certificate["terms"][0]["text"]


@pytest.mark.parametrize("start", ["b", 1, np.int64(1), [0, 1, 0], np.float32([0.1, 0.7, 0.2])])
def test_start(start):
    assert fm.MDP(build(states=["a", "b", "c"], start=start)).start == {"state": "b"}


def test_as_many_states_as_actions():
    transitions, rewards = np.array([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]]), np.array([[5, 10], [-1, 2]])
    expected = iterated_q(transitions, rewards)
    with pytest.warns(fm.ModelWarning, match=r"rewards\[state, action\]"):
        assert solved_q(build(transitions, rewards)) == pytest.approx(expected, abs=2e-6)
    in_full = np.broadcast_to(rewards.T[:, :, None], transitions.shape)
    assert solved_q(build(transitions, in_full)) == pytest.approx(expected, abs=2e-6)
    for rows in (rewards.tolist(), tuple(rewards), objects(rewards)):
        with pytest.raises(fm.InputError, match=r"ambiguous.*np.array\(rewards\).*np.transpose\(rewards\)"):
            build(transitions, rows)


def with_row(row):
    transitions = P.copy()
    transitions[1, 2] = row
    return {"transitions": transitions, "states": ["young", "grown", "old"], "actions": ["wait", "cut"]}


def test_rounded_rows_are_rescaled_with_a_warning():
    with pytest.warns(fm.ModelWarning, match="'cut'.*'old' sum to 0.999;"):
        model = build(**with_row([0.333] * 3))
    assert to_arrays(model, sparse=False)[0][1, 2] == pytest.approx([1 / 3] * 3, abs=1e-15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transitions": P.transpose(1, 0, 2)}, r"not \(3, 2, 3\).*\(1, 0, 2\)"),
        ({"transitions": P.transpose(1, 2, 0)}, r"not \(3, 3, 2\).*\(2, 0, 1\)"),
        ({"transitions": P.transpose(0, 2, 1)}, "transposed"),
        ({"transitions": sparse.csr_matrix(P[0])}, r"pass \[transitions\]"),
        ({"transitions": []}, r"shape \(A, S, S\)"),
        ({"transitions": np.zeros((2, 0, 0))}, "at least 1"),
        ({"transitions": [P[0], np.eye(2)]}, r"transitions\[1\] has shape \(2, 2\)"),
        ({"transitions": [[[1, 0], [1]]]}, "differ in length"),
        ({"transitions": P.astype(complex)}, "real numbers.*complex"),
        ({"transitions": {0: P[0]}}, "real numbers, not dict"),
        (with_row([0.5, 0.4, 0]), "action 'cut'.*state 'old' sum to 0.9, not 1"),
        (with_row([0, 0, 0]), "action 'cut'.*state 'old' sum to 0.*final state"),
        (with_row([1.5, -0.5, 0]), "action 'cut'.*state 'old' to state 'grown' is -0.5"),
        (with_row([np.nan, 1, 0]), "action 'cut'.*state 'old' to state 'young' is nan"),
        ({"rewards": R.T}, r"not \(2, 3\).*np.transpose\(rewards\)"),
        ({"rewards": [R[:, 0], R[:, 1]]}, r"np.transpose\(rewards\)"),
        ({"rewards": [1, 2]}, "a reward for each action"),
        ({"rewards": np.eye(3)}, "by state and next state"),
        ({"rewards": np.zeros((3, 1))}, r"not \(3, 1\)"),
        ({"rewards": np.zeros((3, 2, 3))}, r"\(1, 0, 2\)"),
        ({"rewards": None}, "real numbers"),
        ({"rewards": np.ma.masked_equal(R, 4)}, "masked"),
        ({"rewards": np.where(R == 1, np.inf, R)}, "action '1' in state '1' is inf"),
        ({"rewards": [0, 0, np.nan]}, "reward in state '2' is nan"),
        ({"rewards": np.where(P == 1, np.nan, 0)}, "action '1' in state '0' is nan"),
        ({"states": ["a", "b"]}, "2 names, but the transitions have 3"),
        ({"states": "abc"}, "list of names"),
        ({"states": {"a", "b", "c"}}, "list of names"),
        ({"actions": [1, "1"]}, "'1' more than once"),
        ({"actions": ["", "a"]}, "empty"),
        ({"start": "3"}, "state has no value '3'"),
        ({"start": -1}, "from 0 to 2"),
        ({"start": 1, "states": [1, 2, 3]}, "ambiguous"),
        ({"start": 1.0}, "name, its index or 3 probabilities"),
        ({"start": [1, 1, 0]}, "sum to 2"),
        ({"start": [2, -1, 0]}, "state '1' the probability -1"),
        ({"discount": 1}, "needs a horizon"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(fm.InputError, match=message):
        build(**arguments)


def test_the_most_states():
    """As diagrams, equal rows share a node. Rows that all differ do not, which is known before any is built."""
    size = MAX_VALUES
    every = np.arange(size)
    rounding_down = sparse.csr_array((np.ones(size), (every, every // 100 * 100)), shape=(size, size))
    with watching(max_memory="200MB"):
        solution = fm.solve(fm.MDP(build([rounding_down], every // 100)), engine="compiled")
        with pytest.raises(fm.MemoryLimitError, match="10,000 or more distinct rows"):
            fm.solve(fm.MDP(build([sparse.eye_array(size)], every)), engine="compiled")
    assert solution.value({"state": "9999"}) == pytest.approx(990, abs=2e-6)
    with pytest.raises(fm.LimitError, match="number of states"):
        build([sparse.coo_array((20_000_001,) * 2)], [0])


def test_arrays_can_be_written_as_spudd():
    assert solved_q(parse_spudd(spudd_text(build()), "forest")).max(axis=1) == pytest.approx(VALUES, abs=2e-6)


@pytest.mark.parametrize("seed", range(25))
def test_export_and_import_of_random_models(seed):
    random = RandomModel(seed, horizon=None)
    model = parse_spudd(random.text, "random")
    (dense, rewards), (matrices, same_rewards) = to_arrays(model, sparse=False), to_arrays(model, sparse=True)
    assert dense == pytest.approx(random.transitions, abs=1e-14)
    assert rewards == pytest.approx(random.net.T, abs=1e-13)
    assert all(type(matrix) is sparse.csr_matrix and matrix.has_canonical_format for matrix in matrices)
    assert np.array_equal([matrix.toarray() for matrix in matrices], dense)
    assert np.array_equal(same_rewards, rewards)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*order of the axes")
        copy = build(matrices, rewards, discount=random.discount)
    assert solved_q(copy) == pytest.approx(random.q_tables()[-1].T, abs=2e-6)


def test_export_says_when_it_leaves_out_the_last_reward():
    with pytest.warns(fm.ModelWarning, match="last state"):
        to_arrays(fm.load(FORD, horizon=3)._model, sparse=False)
    assert np.array_equal(to_arrays(build(horizon=3), sparse=False)[1], R)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_a_forbidden_action_is_never_best(as_sparse):
    model = build()
    may_wait = model.manager.table([0], [1, 1, 0])
    transitions, rewards = to_arrays(
        dataclasses.replace(model, allowed=(may_wait, model.manager.one)), sparse=as_sparse
    )
    transitions = np.array([matrix.toarray() for matrix in transitions]) if as_sparse else transitions
    assert np.array_equal(transitions, [[*P[0, :2], P[1, 2]], P[1]])
    assert rewards.tolist() == [[0, 0], [0, 1], [0, 2]]
    q, masked = iterated_q(transitions, rewards), iterated_q(P, np.where(R == 4, -np.inf, R))
    assert q.max(axis=1) == pytest.approx(masked.max(axis=1))
    assert q[2, 0] < q[2, 1]


def coins(count, cpt):
    declared, cpts = (" ".join(form.format(x) for x in range(count)) for form in ("(x{0} a b)", "x{0} " + cpt))
    return parse_spudd(f"(variables {declared}) action toss {cpts} endaction discount 0.5", "coins")


@pytest.mark.parametrize(
    ("count", "as_sparse", "message"),
    [(14, False, "entries.*try sparse=True"), (14, True, "nonzero"), (24, True, "rows"), (2000, False, "entries")],
)
def test_large_exports_are_refused(count, as_sparse, message):
    with pytest.raises(fm.LimitError, match=message):
        to_arrays(coins(count, "(0.5)"), sparse=as_sparse)


@pytest.mark.parametrize("seed", range(10))
def test_nonzeros_are_counted_exactly_beforehand(seed, monkeypatch):
    random = RandomModel(seed, horizon=None)
    model, nonzeros = parse_spudd(random.text, "random"), np.count_nonzero(random.transitions)
    monkeypatch.setattr(export, "MAX_NONZEROS", nonzeros)
    assert sum(matrix.nnz for matrix in to_arrays(model, sparse=True)[0]) == nonzeros
    monkeypatch.setattr(export, "MAX_NONZEROS", nonzeros - 1)
    with pytest.raises(fm.LimitError, match="nonzero"):
        to_arrays(model, sparse=True)


@pytest.mark.slow
def test_importing_does_not_load_scipy():
    code = "import sys, factored_mse._formats.arrays; sys.exit('scipy.sparse' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_exporting_wide_rows_is_within_the_memory_limit():
    model = fm.Builder(discount=0.5)
    model.variable("x", range(2000))
    model.action("go")
    model.cpt("x", dict.fromkeys(range(2000), 1 / 2000))
    scatter = model.build()
    with watching(max_memory="25MB"), pytest.raises(fm.MemoryLimitError):
        scatter.to_arrays(sparse=True)
