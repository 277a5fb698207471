"""Other people's files in Cassandra's format and in POMDPX."""

import json

import numpy as np
import pytest
from conftest import SHARED

import factored_mse as fm

PUBLIC = SHARED.parent / "pomdp"
ENTRIES = json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.exists() else []
FILES = [
    pytest.param(entry, id=entry["file"], marks=pytest.mark.slow if entry["states"] > 20_000 else ())
    for entry in ENTRIES
    if ".pomdp" in entry["file"]
]

pytestmark = pytest.mark.skipif(not ENTRIES, reason="the public files are not here")


@pytest.mark.parametrize("entry", FILES)
def test_the_start_reaches_the_known_states(entry):
    mdp = fm.load(PUBLIC / entry["file"], horizon=entry.get("exact", {}).get("steps"))
    solution = fm.solve(mdp, for_states=[None], fully_observed=True)
    assert mdp.has_hidden_state
    assert solution.statistics["states"] == entry["states"]
    if "value_between" in entry:
        assert solution.value() >= entry["value_between"][0], "seeing the state cannot be worse"


def test_two_steps_of_expectimax_give_the_known_values():
    entry = next(entry for entry in ENTRIES if entry["file"] == "bridge-repair.pomdp")
    mdp = fm.load(PUBLIC / entry["file"], horizon=2)
    rewards, start = mdp.to_arrays()[1], mdp.belief()

    def earned(belief):
        return np.array(list(belief.marginals["state"].values())) @ rewards

    for action, now in zip(mdp.actions, earned(start), strict=True):
        chances = {seen: start.chance_of_seeing(action, seen) for seen in mdp.observations["observation"]}
        later = sum(chance * earned(start.after(action, seen)).max() for seen, chance in chances.items() if chance)
        assert now + later == pytest.approx(entry["exact"]["q"][action])


def test_the_tiger_is_the_same_in_both_formats():
    flat, factored = fm.load(PUBLIC / "tiger.95.pomdp"), fm.load(PUBLIC / "Tiger.pomdpx")
    for ours, theirs in zip(flat.to_arrays(), factored.to_arrays(), strict=True):
        assert ours == pytest.approx(theirs)
    heard = flat.belief().after("listen", "tiger-left"), factored.belief().after("listen", "obs-left")
    assert [belief.probability("state = tiger-left") for belief in heard] == pytest.approx([0.85, 0.85])
