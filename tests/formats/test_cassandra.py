"""Cassandra's .pomdp format, against numbers worked by hand and against dense arrays."""

import gzip
import pickle
import time
import warnings

import numpy as np
import pytest

import factored_mse as fm

PUMP = """# A pump wears out, and we can only listen to it.
discount: 0.5
values: reward
states: sound worn broken
actions: run mend
observations: hum rattle
start: 0.5 0.5 0

T: run
0.8 0.2 0
0   0.5 0.5
0   0   1
T: mend : * : sound 1   # always works

O: * : sound
0.9 0.1
O: * : worn : hum 0.4
O: * : worn : rattle 0.6
O: * : broken uniform

R: run : * : * : * 10
R: run : * : broken : * -2
R: mend : * : * : * -3
"""
STILL = "discount: 0.5 states: a b c actions: wait observations: 1 {} T: * identity O: * uniform"

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (path := tmp_path / "model").write_bytes(content if isinstance(content, bytes) else content.encode())
        return fm.load(path, **options)

    return load


def chances(belief):
    return list(belief.marginals["state"].values())


def assert_is_the_pump(mdp):
    assert mdp.variables == {"state": ("sound", "worn", "broken")}
    assert (mdp.actions, mdp.observations) == (("run", "mend"), {"observation": ("hum", "rattle")})
    assert mdp.to_arrays()[1].tolist() == [[10, -3], [4, -3], [-2, -3]]
    assert mdp.belief().chance_of_seeing("run", "rattle") == pytest.approx(0.04 + 0.21 + 0.125)
    assert chances(mdp.belief().after("run", "rattle")) == pytest.approx(np.array([0.04, 0.21, 0.125]) / 0.375)


def test_the_pump(load):
    assert_is_the_pump(mdp := load(PUMP))
    assert (mdp.discount, mdp.horizon) == (0.5, None)


def test_the_last_state_of_a_horizon_earns_nothing(load):
    solution = fm.solve(load(PUMP, horizon=2))
    assert solution.q_values({"state": "worn"}) == pytest.approx({"run": 4 + 0.5 * (2 - 1), "mend": -3 + 0.5 * 10})


def test_costs_are_negated(load):
    assert load(PUMP.replace("reward", "cost")).to_arrays()[1].tolist() == [[-10, 3], [-4, 3], [2, 3]]


def test_a_reward_for_what_is_seen_is_averaged(load):
    rewards = load(PUMP + "R: mend : worn : * : rattle 7").to_arrays()[1]
    assert rewards[:, 1] == pytest.approx([-3, 0.9 * -3 + 0.1 * 7, -3])


def test_a_pickle_keeps_the_observations(load):
    assert_is_the_pump(pickle.loads(pickle.dumps(load(PUMP))))


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + PUMP,
        PUMP.replace("\n", "\r\n"),
        PUMP.replace("\n", "\r"),
        PUMP.replace(" ", "\t"),
        PUMP.replace(" ", "\xa0"),
        PUMP.replace(" : ", ":").replace(": ", ":"),
        PUMP.replace(": ", "\n:\n"),
        " ".join(line.partition("#")[0] for line in PUMP.splitlines()),
        PUMP.replace("0.5", "+5e-1").replace("0.8", ".8").replace("10", "10."),
        PUMP.replace("values: reward", "").replace("discount: 0.5", "").replace("T: run", "discount: 0.5 T: 0"),
        PUMP.replace(": worn", ": 1").replace(": rattle", ": 1"),
        PUMP.replace("A pump", "Une pompe usée: T: 1").encode("latin-1"),
        gzip.compress(PUMP.encode()),
    ],
    ids=range(13),
)
def test_other_ways_to_save_it(load, content):
    assert_is_the_pump(load(content))


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("", [1 / 3] * 3),
        ("start: uniform", [1 / 3] * 3),
        ("start: 0.25 0 0.75", [0.25, 0, 0.75]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [0.5, 0, 0.5]),
        ("start include: a 2", [0.5, 0, 0.5]),
        ("start exclude: a", [0, 0.5, 0.5]),
    ],
)
def test_starts(load, start, expected):
    assert chances(load(STILL.format(start)).belief()) == pytest.approx(expected)


@pytest.mark.parametrize("start", ["0", "1", "1.0"])
def test_one_state(load, start):
    mdp = load(f"discount: 0.5 states: 1 actions: 1 start: {start} T: 0 1 R: 0 3")
    assert fm.solve(mdp).value() == pytest.approx(6, abs=1e-4)


def test_names_may_be_keywords(load):
    mdp = load("discount: 0 states: T start actions: O R T: * identity R: R : T : * 1 R: O : start : * 2")
    assert (mdp.actions, mdp.to_arrays()[1].tolist()) == (("O", "R"), [[0, 1], [2, 0]])


@pytest.mark.parametrize(
    "rewards", ["R: 0 : 0 : 1 8 R: 0 : 1 : * 2", "R: 0 : 0 0 8 R: 0 : 1 2 2", "R: 0 0 8 2 2", "R:*:*:*:* 2 R:0:0 0 8"]
)
def test_without_observations_it_is_an_mdp(load, rewards):
    mdp = load(f"discount: 0.9 states: 2 actions: 1 T: 0 uniform {rewards}")
    assert (mdp.has_hidden_state, mdp.variables, mdp.actions) == (False, {"state": ("0", "1")}, ("0",))
    assert mdp.to_arrays()[1].tolist() == [[4], [2]]


def random_statement(rng, letter, dense, start):
    """Its text. It is also applied to the dense array, whose rows then sum to 1 as before."""
    given = rng.integers(1 + (letter == "R"), dense.ndim + 1)
    indices = [slice(None) if rng.random() < 0.4 else int(rng.integers(size)) for size in dense.shape[:given]]

    def write(indices, values, text=None):
        dense[tuple(indices)] = values
        head = " : ".join("*" if isinstance(index, slice) else str(index) for index in indices)
        return f"{letter}: {head} {text or ' '.join(map(str, np.ravel(values).tolist()))}\n"

    shape = dense.shape[given:]
    if letter == "R":
        return write(indices, rng.integers(-3, 4, shape))
    if not shape:
        row, width = indices[:-1], dense.shape[-1]
        return write([*row, slice(None)], 0) + "".join(write([*row, int(i)], 0.5) for i in rng.permutation(width)[:2])
    if rng.random() < 0.2:
        return write(indices, 1 / shape[-1], "uniform")
    if letter == "T" and rng.random() < 0.4:
        return write(indices, np.eye(shape[0]), "identity") if shape[1:] else write(indices, start, "reset")
    return write(indices, rng.multinomial(4, np.full(shape[-1], 1 / shape[-1]), shape[:-1]) / 4)


@pytest.mark.parametrize("seed", range(40))
def test_later_entries_replace_earlier_ones(load, seed):
    rng, start = np.random.default_rng(seed), np.array([0.125, 0.375, 0, 0.5])
    dense = {"T": np.full((2, 4, 4), 1 / 4), "O": np.full((2, 4, 3), 1 / 3), "R": np.zeros((2, 4, 4, 3))}
    text = "discount: 0.9 states: 4 actions: 2 observations: 3 start: 0.125 0.375 0 0.5 T: * uniform O: * uniform\n"
    for letter in rng.choice(list(dense), 20):
        text += random_statement(rng, letter, dense[letter], start)
    transitions, rewards = (mdp := load(text)).to_arrays()
    assert transitions == pytest.approx(dense["T"])
    assert rewards == pytest.approx(np.einsum("ast,ato,asto->sa", *dense.values()))
    for action, seen in np.ndindex(2, 3):
        joint = start @ dense["T"][action] * dense["O"][action, :, seen]
        assert mdp.belief().chance_of_seeing(str(action), str(seen)) == pytest.approx(joint.sum())
        if joint.any():
            assert chances(mdp.belief().after(str(action), str(seen))) == pytest.approx(joint / joint.sum())


def test_rounded_rows_are_rescaled(load):
    transitions, _ = load(PUMP.replace("0.8 0.2 0", "0.333333 0.333333 0.333333")).to_arrays()
    assert transitions[0, 0] == pytest.approx([1 / 3] * 3, abs=1e-15)
    with pytest.warns(fm.ModelWarning, match=r"model:9:1: action 'run': .* from state 'sound' sum to 0.999; all such"):
        transitions, _ = load(PUMP.replace("0.8 0.2 0", "0.333 0.333 0.333")).to_arrays()
    assert transitions[0, 0] == pytest.approx([1 / 3] * 3, abs=1e-15)


def test_a_discount_of_1_needs_a_horizon(load):
    text = PUMP.replace("discount: 0.5", "discount: 1.0")
    with pytest.raises(fm.ModelError, match="model:2:11: a discount of 1 needs a horizon"):
        load(text)
    assert (load(text, horizon=3).horizon, load(text, discount=0.9).discount) == (3, 0.9)
    assert load(text, goal="state = broken").goal({"state": "broken"}) == 1
    assert load(PUMP.replace("discount: 0.5", ""), horizon=3).discount == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("discount: 0.5", "", "9:1: expected 'discount:', found 'T'"),
        ("discount: 0.5", "discount: 0,5", "2:11: expected a finite number, found '0,5'"),
        ("discount: 0.5", "discount: 2", "2:11: the discount must be a number from 0 to 1"),
        ("values: reward", "discount: 1", "3:1: 'discount' is given twice"),
        ("values: reward", "values: gain", "3:9: expected 'reward' or 'cost', found 'gain'"),
        ("states:", "states", "4:1: expected a keyword and its colon, found 'states'"),
        ("actions:", "action:", "5:1: expected a keyword .* found 'action'; did you mean 'actions'"),
        ("actions: run mend", "", "9:1: expected 'actions:'"),
        ("actions: run mend", "actions: 0", "5:10: expected the names of the actions, or how many there are"),
        ("actions: run mend", "actions:", "6:1: expected the names of the actions, .* found 'observations'"),
        ("run mend", "run run", "5:14: 'run' is repeated"),
        ("run mend", "run *", r"5:14: expected a name, found '\*'"),
        ("observations: hum rattle", "", "15:1: found 'O', but the file declares no observations"),
        ("start: 0.5 0.5 0", "start: 0.5 0.5", "7:8: expected 3 numbers, found 2"),
        ("start: 0.5 0.5 0", "start: 0.5 0.4 0", "7:8: the probabilities of the start sum to 0.9, not 1"),
        ("start: 0.5 0.5 0", "start: new", "7:8: expected one of the states, found 'new'"),
        ("start: 0.5 0.5 0", "start exclude: 0 1 2", "7:16: the start excludes every state"),
        ("0.8 0.2 0", "0.8 0.2", "10:1: expected 9 numbers, found 8"),
        ("0.8 0.2 0", "0.8 0.2 nan", "10:9: expected a finite number, found 'nan'"),
        ("0.8 0.2 0", "0.8 0.4 -0.2", "10:9: expected a probability from 0 to 1, found '-0.2'"),
        ("0.8 0.2 0", "0.8 0.1 0", "9:1: action 'run': the probabilities of T from state 'sound' sum to 0.9, not 1"),
        ("T: mend : * : sound 1", "", " action 'mend': the probabilities of T from state 'sound' sum to 0, not 1"),
        ("T: run", "T run", "9:1: expected a finite number, found 'T'"),
        (": sound 1", ": suond 1", "13:15: expected one of the states, found 'suond'; did you mean 'sound'"),
        (": sound 1", ": 3 1", "13:15: expected one of the states, found '3'; they are numbered from 0 to 2"),
        (": sound 1", ": sound", "15:1: expected a number, found 'O'"),
        (": sound 1", ": sound : hum 1", "13:21: expected a number, found ':'"),
        ("rattle 0.6", "rattle 0.7", "18:1: action 'run': .* of O on arriving in state 'worn' sum to 1.1, not 1"),
        ("broken uniform", "broken reset", "19:15: expected numbers, found 'reset', which stands for a row of T"),
        ("broken uniform", "broken uniform 1", "19:23: expected 'T', 'O' or 'R', found '1'"),
        ("R: mend", "start: 0 R: mend", "23:1: expected 'T', 'O' or 'R', found 'start', which must come before"),
        ("* : * -3", "", "23:14: expected one of the states, found the end of the file"),
    ],
)
def test_errors_give_the_place(load, old, new, message):
    with pytest.raises(fm.InputError, match=f"model:{message}"):
        load(PUMP.replace(old, new))


def test_every_beginning_of_a_file_is_read_or_refused(load):
    for length in range(len(PUMP)):
        try:
            with warnings.catch_warnings(action="ignore"):
                load(PUMP[:length])
        except fm.InputError as error:
            assert "model:" in str(error)


def test_it_takes_no_instance(load):
    with pytest.raises(fm.InputError, match="only an RDDL or PPDDL domain takes an instance"):
        load(PUMP, instance="other")


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("states: 99999999999 actions: 1", "the number of states is"),
        ("states: 2 actions: 10001", "the number of actions is"),
        ("states: 100000 actions: 10000", "states times that of actions"),
        ("states: 100000 actions: 2", "the number of probabilities in T is 20,000,000,000"),
        ("states: 10000 actions: 1", "memory limit"),
    ],
)
def test_what_is_too_large_is_refused_at_once(load, sizes, message):
    began = time.process_time()
    with pytest.raises(fm.LimitError, match=message):
        load(f"discount: 0.9 {sizes} T: * uniform", max_memory="200MB")
    assert time.process_time() - began < 2


def test_stars_are_not_spread_over_what_cannot_happen(load):
    mdp = load(
        "discount: 0.5 states: 20000 actions: 2 observations: 5000 start: 7 T: * : * : * 0 T: * identity "
        "O: * : * : * 0 O: * : * : 3 1 R: * : * : * : * 1 R: 1 : * : 7 : 3 5",
        max_memory="100MB",
    )
    assert [mdp.reward_diagram(action)({"state": "7"}) for action in mdp.actions] == [1, 5]


def test_the_command_line_reads_it(run, tmp_path):
    (path := tmp_path / "pump.pomdp").write_text(PUMP)
    assert "mend" in run("info", path).stdout
    path.write_text(PUMP.replace("0.8", "x"))
    assert (result := run("info", path)).exit_code == 2
    assert "pump.pomdp:10:1: expected a finite number" in result.stderr
