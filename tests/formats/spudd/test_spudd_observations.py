"""POMDPs in both dialects, with beliefs worked out by hand, and written back."""

import dataclasses
import pickle
import warnings

import numpy as np
import pytest
from conftest import SHARED
from observed import assert_same_beliefs

import factored_mse as fm
from factored_mse._compile.observations import checked_observations
from factored_mse._model.names import Names
from factored_mse._model.observations import joint_manager

pytestmark = pytest.mark.filterwarnings("error")

INIT, BELIEF = "init (x (a (1)) (b (3)))", "belief x (0.25 0.75) endbelief"
VECTORS = "({x} (a (0.9 0.1)) (b (0.2 0.8)))"
SPLITS = "({x} (a (o' (hi (0.9)) (lo (0.1)))) (b (o' (lo (0.8)) (hi (0.2)))))"
BUILT_INS = "({x} (a [+ [* (0.9) (ohi)] [* (0.1) (olo)]]) (b [+ [* (0.2) (ohi)] [* (0.8) (olo)]]))"
OF_STATE_LEFT, OF_STATE_ARRIVED_IN = 0.25 * 0.9 + 0.75 * 0.2, 0.75 * 0.9 + 0.25 * 0.2


def swapping(observe, more=INIT, declared="(o hi lo)", tail=""):
    """The one action swaps x, so the state left and the state arrived in always differ."""
    return f"""(variables (x a b))
(observations {declared})
{more}
action swap x (x (a (xb)) (b (xa)))
  observe {observe} endobserve
{tail} endaction discount 0.5"""


@pytest.mark.parametrize(
    ("table", "x", "start", "expected"),
    [
        (SPLITS, "x", INIT, OF_STATE_LEFT),
        (SPLITS, "x'", INIT, OF_STATE_ARRIVED_IN),
        (SPLITS, "x", BELIEF, OF_STATE_LEFT),
        (BUILT_INS, "x", BELIEF, OF_STATE_LEFT),
        (VECTORS, "x", INIT, OF_STATE_LEFT),
        (VECTORS, "x", BELIEF, OF_STATE_ARRIVED_IN),
        (VECTORS, "x'", BELIEF, OF_STATE_ARRIVED_IN),
        (VECTORS, "x", BELIEF + " // o' (ohi) init", OF_STATE_ARRIVED_IN),
        (VECTORS, "x", BELIEF + " dd even (o' (hi (0.5)) (lo (0.5))) enddd", OF_STATE_LEFT),
        (VECTORS.replace("(0.", "(observe 0."), "x", BELIEF, OF_STATE_ARRIVED_IN),
        (VECTORS, "x", "", 0.55),
    ],
)
def test_an_unprimed_variable_depends_on_the_dialect(loads, table, x, start, expected):
    mdp = loads(swapping("o " + table.format(x=x), start))
    assert mdp.observations == {"o": ("hi", "lo")}
    assert mdp.belief().chance_of_seeing("swap", "hi") == pytest.approx(expected)
    assert_same_beliefs(mdp, loads(mdp.to_spudd()))
    assert_same_beliefs(mdp, pickle.loads(pickle.dumps(mdp)))


@pytest.mark.parametrize(
    ("observe", "more", "declared"),
    [
        ("o (x' (a (9 1)) (b (1 4)))", INIT + " unnormalised", "(o hi lo)"),
        ("o (seen)", f"{INIT} dd seen {SPLITS.format(x='''x' ''')} enddd", "(o hi lo)"),
        (
            "o [# o' (outer)]",
            f"{INIT} dd odds (x' (a (9)) (b (0.25))) enddd dd inner [* (odds) (ohi)] enddd "
            "dd outer [+ (inner) (olo)] enddd",
            "(o hi lo)",
        ),
        ("o (z)", f"{BELIEF} obsdd z o {VECTORS.format(x='x')} enddd", "(o hi lo)"),
        ("o' " + SPLITS.format(x="x'"), INIT, "(o' hi lo)"),
        (f"o {VECTORS.format(x='x')} " * 2, BELIEF, "(o hi lo)"),
    ],
)
def test_forms_of_a_table(loads, observe, more, declared):
    after = loads(swapping(observe, more, declared)).belief().after("swap", {"o": "hi"})
    assert after.probability("x = a") == pytest.approx(0.75 * 0.9 / OF_STATE_ARRIVED_IN)


def test_values_that_have_no_names_are_counted(loads):
    table = "(x (a (observe 0.5 0.3 0.2)) (b (observe 0 0 1)))"
    mdp = loads(swapping("o (z) p (observe 0.5 0.5)", f"{BELIEF} obsdd z o {table} enddd", "(o 0) (p 0)"))
    assert mdp.observations == {"o": ("0", "1", "2"), "p": ("0", "1")}
    assert mdp.belief().chance_of_seeing("swap", {"o": "2", "p": "0"}) == pytest.approx((0.75 * 0.2 + 0.25) / 2)


def test_an_observation_may_test_an_earlier_one(loads):
    mdp = loads(swapping(f"p (o' (hi (pu)) (lo (0.5))) o {SPLITS.format(x='x')}", declared="(o hi lo) (p u v)"))
    assert mdp.belief().chance_of_seeing("swap", {"o": "lo", "p": "v"}) == pytest.approx((1 - OF_STATE_LEFT) / 2)
    assert mdp.belief().chance_of_seeing("swap", {"o": "hi", "p": "v"}) == 0
    assert_same_beliefs(mdp, loads(mdp.to_spudd()))


def test_rounded_rows_and_missing_branches_warn(loads):
    with pytest.warns(fm.ModelWarning, match="5:11: action swap: a row of o sums to 0.999 and was rescaled"):
        assert loads(swapping("o (0.333 0.666)")).belief().chance_of_seeing("swap", "hi") == pytest.approx(1 / 3)
    with pytest.warns(fm.ModelWarning, match="5:17: a missing branch is taken as 0$"):
        assert loads(swapping("o (o' (lo (1)))")).belief().chance_of_seeing("swap", "hi") == 0


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (swapping("o (observe 0 1)", BELIEF, "(o 1)"), "2:16: o is made of real numbers, and continuous observations"),
        (swapping("o (0.7 0.7)"), "5:11: action swap: the probabilities of o do not sum to 1"),
        (swapping("o (1 0 0)"), "5:14: expected 2 numbers, one for each value of o', found 3"),
        (swapping("o (o' (mid (1)))"), "5:18: expected a value of o', found 'mid'"),
        (swapping("oo (1 0)"), "5:11: expected an observation variable, found 'oo'; did you mean 'o'"),
        (swapping("o (sen)", INIT + " dd seen (ohi) enddd"), "5:14: .* found 'sen'; did you mean 'seen'"),
        (swapping("o (z)", INIT + " dd z (ohi) (olo) enddd"), "3:37: expected 'enddd', found '\\('"),
        (swapping(""), "4:8: action swap omits the observation o"),
        (swapping("o (1 0) o (0 1)"), "5:19: action swap defines the observation o twice"),
        (swapping("o (o (hi (1 0)) (lo (0 1)))"), "5:11: action swap: the observation o tests o, but"),
        (swapping("o (p' (u (ohi)) (v (olo))) p (pu)", declared="(o hi lo) (p u v)"), "5:11: .* o tests p'"),
        (swapping("x (1 0)", declared="(x' a b)"), "2:16: the observation 'x' needs a name that no other"),
        (swapping("", declared=""), "2:2: expected at least one observation variable"),
        ("// Seen before the first action: y\n" + swapping("o (1 0)"), "1:1: there is no variable 'y'"),
        (
            "variables (x) (observations (o u)) action swap x (1) observe o (1) endobserve endaction discount 0.5",
            "1:30: the boolean dialect has no observations",
        ),
    ],
)
def test_a_fault_in_the_observations_waits_for_a_question_about_beliefs(loads, text, reason):
    mdp = loads(text + " reward (1)")
    assert fm.solve(mdp, all_states=True).value({"x": mdp.variables["x"][0]}) == pytest.approx(2, abs=1e-5)
    for model in mdp, pickle.loads(pickle.dumps(mdp)):
        with pytest.raises(fm.ModelError, match=f"model.spudd:{reason}"):
            model.belief()
    written = mdp.to_spudd()
    assert written.startswith("// This POMDP's observations were ignored") and not loads(written).has_hidden_state


def test_rewards_and_costs_of_the_next_state_are_averaged(loads):
    mdp = loads("""(variables (x a b) (y a b)) (observations (o u)) dd prize (y' (a (10)) (b (0))) enddd
        action go x (0.2 0.8) y (x' (a (1 0)) (b (0.5 0.5))) observe o (1) endobserve cost [+ (1) (xa)] endaction
        action stay x (SAMEx) y (SAMEy) observe o (1) endobserve endaction
        reward [+ (prize) (x (a (100)) (b (0)))] discount 0""")
    solution = fm.solve(mdp, all_states=True)
    assert solution.q_values({"x": "a", "y": "a"}) == pytest.approx({"go": 100 + 6 - 1.2, "stay": 110})
    assert solution.q_values({"x": "b", "y": "b"}) == pytest.approx({"go": 6 - 1.2, "stay": 0})


# Writing


@pytest.mark.parametrize("name", ["tiger", "handwashing-hidden"])
def test_the_examples_read_back(loads, name):
    mdp = fm.load(f"example:{name}")
    with warnings.catch_warnings(action="ignore"):
        copy = loads(text := mdp.to_spudd())
    assert copy.observations == mdp.observations and "ignored" not in text and "(0.5 0.5)" not in text
    assert_same_beliefs(mdp, copy)


def test_a_revealed_variable_and_listed_moves_read_back(loads):
    moves = np.array([[[0.5, 0.5, 0, 0], [0, 0.2, 0.8, 0], [0, 0, 0, 1], [0.3, 0, 0, 0.7]]])
    variables = {"at": ["in", "out"], "x": ["a", "b"]}
    model = fm.from_arrays(moves, np.arange(4.0), discount=0.5, variables=variables, start=[0.1, 0.2, 0.3, 0.4])._model
    observed = Names(("at", "n"), (("in", "out"), ("2",)), ())
    joint = joint_manager(model.manager, observed.arities)
    tables = [joint.table([joint.next(0), joint.next(2)], np.eye(2)), joint.one]
    observations = checked_observations(model.names, observed, joint, [tables], revealed=[0])
    mdp = fm.MDP(dataclasses.replace(model, observations=observations))
    with pytest.warns(fm.ModelWarning, match="variable 'at' is now at_2"):
        copy = loads(mdp.to_spudd())
    assert copy.observations == {"at_2": ("in", "out"), "n": ("_2",)}
    assert copy.belief(seen={"at": "in"}).probability("x = a") == pytest.approx(1 / 3)
    assert_same_beliefs(mdp, copy)


# Other people's files

PUBLIC = ["hoey/tiger1.txt", "hoey/coffee2po.dat", "other/robot.txt", "other/tiger.95.SPUDD", "perseus/cppo3.txt"]
PUBLIC += ["perseus/coffee3po.txt", "perseus/cycle7.txt", "../pomdp/RockSample_7_8.SPUDD"]
LARGE = ["perseus/cppo37c_unstructured.txt.gz", "perseus/ver26_15_unstructured.txt.gz"]


def public(file):
    if not (SHARED / file).exists():
        pytest.skip("the public files are absent")
    with warnings.catch_warnings(action="ignore"):
        return fm.load(SHARED / file)


@pytest.mark.parametrize("file", [*PUBLIC, *(pytest.param(file, marks=pytest.mark.slow) for file in LARGE)])
def test_public_files_read_back(loads, file):
    mdp = public(file)
    assert_same_beliefs(mdp, loads(mdp.to_spudd()), steps=2 if file in LARGE else 6)


def test_public_beliefs():
    for file in "hoey/tiger1.txt", "other/tiger.95.SPUDD":
        mdp = public(file)
        ((left, _),), ((sides),) = mdp.observations.values(), mdp.belief().marginals
        twice = mdp.belief().after("listen", left).after("listen", left)
        assert max(twice.marginals[sides].values()) == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))
    heavy, light, dry = 0.1 * 0.9 + 0.3 * 0.1, 0.1 * 0.1 + 0.3 * 0.8 + 0.6 * 0.1, 0.3 * 0.1 + 0.6 * 0.9
    wet = public("hoey/coffee2po.dat").belief().chance_of_seeing("nothing", "wet")
    assert wet == pytest.approx(0.9 * heavy + 0.6 * light + 0.2 * dry)
    with pytest.raises(fm.ModelError, match=r"tiger2.2D.co.txt:2:16: .*continuous observations"):
        public("hoey/tiger2.2D.co.txt").belief()
