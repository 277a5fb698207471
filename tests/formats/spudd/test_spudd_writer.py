"""What is written reads back as the same model."""

import dataclasses
import json
import re
import warnings

import numpy as np
import pytest
from conftest import FORD, SHARED
from random_models import RandomModel

import factored_mse as fm
from factored_mse._formats.spudd import writer as spudd_writer
from factored_mse._formats.spudd.reader import parse_spudd
from factored_mse._formats.spudd.writer import spudd_text
from factored_mse._model.model import Term
from factored_mse._model.names import Names
from factored_mse._rewards.components import Components

ENTRIES = json.loads((SHARED / "expected.json").read_text()) if SHARED.exists() else []
CORE = [entry for entry in ENTRIES if entry["tier"] == "core"]

pytestmark = pytest.mark.filterwarnings("error")


def parse(text):
    return parse_spudd(text, "written")


def assert_same_numbers(model, copy):
    """Exactly, except that reading rescales a row whose sum is off in its last bit."""

    def moved(diagrams):
        return copy.manager.transfer(list(diagrams))

    assert copy.timing == model.timing
    assert copy.names.arities == model.names.arities
    assert copy.start == (None if model.start is None else tuple(moved(model.start)))
    for ours, theirs in zip(model.cpts, copy.cpts, strict=True):
        for before, after in zip(moved(ours), theirs, strict=True):
            assert np.abs((before - after).leaves()).max() < 1e-15
    reward = model.reward or (Term(model.manager.zero),)
    for ours, theirs in zip((reward, *model.costs), (copy.reward, *copy.costs), strict=True):
        assert moved(term.diagram for term in ours) == [term.diagram for term in theirs]


def assert_round_trip(model):
    copy = parse(spudd_text(model))
    assert copy.names == model.names
    assert_same_numbers(model, copy)
    ours, theirs = Components(model, "costs"), Components(copy, "costs")
    assert [(part.name, part.source) for part in theirs.parts] == [(part.name, part.source) for part in ours.parts]
    assert [part.diagram for part in theirs.parts] == theirs.manager.transfer([part.diagram for part in ours.parts])
    assert term_names(copy) == term_names(model)
    return copy


def term_names(model):
    return [
        [term.name for term in terms if term.name or not term.diagram.is_zero] for terms in (model.reward, *model.costs)
    ]


def test_the_ford():
    model = fm.load(FORD)._model
    copy = assert_round_trip(model)
    assert copy.tolerance == 0.001
    assert fm.solve(fm.MDP(copy)).value() == pytest.approx(80.109890, abs=1e-6)
    text = spudd_text(model)
    for part in ("place (SAMEplace)", "(0 0.1 0.9 0)", "cost (0.5)", "reward [+ (journey) (comfort)]"):
        assert part in text
    assert text.count("(wet (0.8))") == 1
    assert spudd_text(copy) == text


@pytest.mark.parametrize("seed", range(60))
def test_random_models(seed):
    random = RandomModel(seed)
    solution = fm.solve(fm.MDP(assert_round_trip(parse(random.text))))
    for s, q in enumerate(random.q_tables()[-1].T):
        assert list(solution.q_values(random.named(s)).values()) == pytest.approx(q, abs=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize("entry", CORE, ids=[entry["file"] for entry in CORE])
def test_public_files(entry):
    with warnings.catch_warnings(action="ignore"):
        model = fm.load(SHARED / entry["file"])._model
    solution = fm.solve(fm.MDP(assert_round_trip(model)), all_states=True)
    for case in entry["cases"]:
        assert solution.q_values(case["state"]) == pytest.approx(case["q"], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("reward", "cost", "names"),
    [
        ("(f)", "(f)", [["f"], ["f"]]),
        ("[* (f)]", "[* (f)]", [[None], [None]]),
        ("[+ (f) [* (f)] (alias)]", "[* (f)]", [["f", None, "alias"], [None]]),
        ("(both)", "[+ (both) (one)]", [["f", "g"], ["both", "one"]]),
        ("[+ [+ (f) [+ (g)]] (2)]", "(one)", [["f", "g", None], ["one"]]),
    ],
)
def test_terms_keep_their_names_and_gain_none(reward, cost, names):
    model = parse(f"""(variables (x a b) (y a b))
        dd f (x (a (1)) (b (2))) enddd  dd g (y (a (3)) (b (f))) enddd  dd one (1) enddd
        dd alias (f) enddd  dd both [+ (f) (g)] enddd
        action go x (SAMEx) y (0.5) cost {cost} endaction reward {reward} discount 0.5""")
    assert term_names(assert_round_trip(model)) == names


def test_numbers_are_exact():
    leaves = [5e-324, 1e-12, 0.1 + 0.2, -1 / 3, 1e16, 1e22, 100.0, 1.7976931348623157e308]
    branches = " ".join(f"({v} ({leaf!r}))" for v, leaf in enumerate(leaves))
    model = parse(f"(variables (x 0 1 2 3 4 5 6 7)) action 0 x (SAMEx) endaction reward (x {branches}) horizon 0")
    assert parse(spudd_text(model)).reward[0].diagram.leaves().tolist() == sorted(leaves)


def test_deep_and_shared_diagrams_stay_small():
    """Parity has 2^2000 paths, and a conjunction is one path of 2000 tests."""
    n = 2000
    declared, same = (" ".join(form.format(x) for x in range(n)) for form in ("(x{0}_ a b)", "x{0}_ (SAMEx{0}_)"))
    model = parse(f"(variables {declared}) action wait {same} endaction discount 0.5")
    manager = model.manager
    even, odd = manager.one, manager.zero
    for x in reversed(range(n)):
        even, odd = manager.branch(x, [even, odd]), manager.branch(x, [odd, even])
    model = dataclasses.replace(model, reward=(Term(even),), start=(manager.cube(dict.fromkeys(range(n), 1)),))
    text = spudd_text(model)
    assert len(text) < 400 * n
    assert_same_numbers(model, parse(text))


def ford_named(variables=("place", "boots"), boots=("dry", "wet"), actions=("walk", "wade", "wait"), terms=("j", "c")):
    model = fm.load(FORD)._model
    return dataclasses.replace(
        model,
        names=Names(variables, (model.names.values[0], boots), actions),
        reward=tuple(Term(term.diagram, name) for term, name in zip(model.reward, terms, strict=True)),
    )


def test_names_change_predictably_with_one_warning():
    model = ford_named(("at(x1,y2)", "1"), ("a b", "a_b"), ("go round", "reboot(c1)", "cost"), ("time left",) * 2)
    with pytest.warns(fm.ModelWarning, match=r"variable 'at\(x1,y2\)' is now at__x1_y2.* and 4 more") as caught:
        text = spudd_text(model)
    assert len(caught) == 1
    copy = parse(text)
    assert (copy.names.variables, copy.names.values[1]) == (("at__x1_y2", "_1"), ("a_b_2", "a_b"))
    assert copy.names.actions == ("go round", "reboot__c1", "_cost")
    assert [term.name for term in copy.reward] == ["time_left", "time_left_2"]
    assert len(re.findall(r"(?m)^//.* is now ", text)) == 7
    assert_same_numbers(model, copy)


@pytest.mark.parametrize(
    "changes",
    [
        {"variables": ("d1", "d"), "boots": ("2", "3"), "terms": ("d4", "d5")},
        {"variables": ("x", "SAMEx")},
        {"variables": ("x", "SAME"), "boots": ("x", "y")},
        {"variables": ("xb", "x"), "boots": ("bhome", "bbridge")},
        {"variables": ("place", "-"), "boots": ("1", "2")},
        {"variables": ("place", "a/"), "boots": ("/b", "/c")},
        {"variables": ("été", "+"), "actions": ("0", "1.5", " ")},
        {"terms": ("SAMEplace", "bootsdry")},
        {"terms": ("place", "boots")},
    ],
    ids=str,
)
def test_names_that_look_like_built_in_or_generated_ones_are_kept(changes):
    assert_round_trip(ford_named(**changes))


def test_no_name_reads_back_wrong():
    awkward = ["", " ", "_", "x", "x'", "x_", "'", '"', '"x"', 'x"', "a//b", "a\nreward (9)", "a\rb", "\0", "\ufffd"]
    awkward += ["\ud800", "1", "_1", "-1e5", "1e999", ".5", "(", ")", "[+", "a,b", "a(b)", "a__b", "d1", "SAMEx", "xx"]
    awkward += ["cost", "_cost", "endaction", "observe", "enddd", "variables", "IRaction", "1)", "é é", "*", "#"]
    rng = np.random.default_rng(0)
    for _ in range(300):
        model = ford_named(*(tuple(awkward[i] for i in rng.permutation(len(awkward))[:k]) for k in (2, 2, 3, 2)))
        with warnings.catch_warnings(record=True, action="always") as caught:
            text = spudd_text(model)
        copy = parse(text.encode().decode())
        assert_same_numbers(model, copy)
        kept = copy.names == model.names and [t.name for t in copy.reward] == [t.name or None for t in model.reward]
        assert len(caught) == (not kept)


def test_preconditions_are_refused():
    model = fm.load(FORD)._model
    one = model.manager.one
    with pytest.raises(fm.ModelError, match=r"SPUDD cannot express.*'wade' has a precondition"):
        spudd_text(dataclasses.replace(model, allowed=(one, model.manager.indicator(1, 0), one)))


def test_text_too_long_to_read_back_is_refused(monkeypatch):
    monkeypatch.setattr(spudd_writer, "MAX_FILE_BYTES", 500)
    with pytest.raises(fm.LimitError, match="past the limit of 500"):
        spudd_text(fm.load(FORD)._model)
