"""Other people's POMDPs, against the bounds that are known for them."""

import json

import pytest
from conftest import SHARED

import factored_mse as fm

PUBLIC = SHARED.parent / "pomdp"
ENTRIES = json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.exists() else []
CASES = [
    pytest.param(entry, id=entry["file"], marks=pytest.mark.slow if entry.get("states", 0) > 20 else ())
    for entry in ENTRIES
    if entry.get("states", 0) < 20_000
]


@pytest.mark.parametrize("entry", CASES)
def test_a_short_search_overlaps_the_known_bounds(entry):
    solution = fm.solve(fm.load(PUBLIC / entry["file"], horizon=entry.get("exact", {}).get("steps")), effort=0.02)
    if "refuse" in entry:
        with pytest.raises(fm.ModelError, match=entry["refuse"]):
            solution.advice()
        return
    answer = solution.advice().to_dict()
    known = entry.get("q_between", {}) | {action: [q, q] for action, q in entry.get("exact", {}).get("q", {}).items()}
    pairs = [((answer["q"][action], answer["q_upper"][action]), between) for action, between in known.items()]
    if "value_between" in entry:
        pairs.append(((answer["start_value"], answer["start_value_upper"]), entry["value_between"]))
    assert pairs
    for (lower, upper), (least, most) in pairs:
        assert lower <= most + 1e-5 * max(abs(most), 1) and upper >= least - 1e-5 * max(abs(least), 1)


@pytest.mark.slow
@pytest.mark.parametrize("entry", [entry for entry in ENTRIES if "machine" in entry["file"]])
def test_a_policy_that_must_count_steps_passes_the_known_lower_bound(entry):
    assert fm.solve(fm.load(PUBLIC / entry["file"]), effort=0.5).value() >= entry["value_between"][0]
