"""Other people's models, with right answers. They are not ours to ship, so these tests skip without them."""

import json

import pytest
from conftest import SHARED
from random_models import bound, stated

import factored_mse as fm

ENTRIES = json.loads((SHARED / "expected.json").read_text()) if SHARED.exists() else []

pytestmark = pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")


def tier(*tiers):
    chosen = [entry for entry in ENTRIES if entry["tier"] in tiers]
    return pytest.mark.parametrize("entry", chosen, ids=[entry["file"] for entry in chosen])


@pytest.mark.slow
@tier("core", "large")
def test_values_and_proofs(entry):
    mdp = fm.load(SHARED / entry["file"])
    assert (len(mdp.variables), mdp.state_count, len(mdp.actions)) == (
        entry["variables"],
        entry["states"],
        entry["actions"],
    )
    solution = fm.solve(mdp, all_states=True) if entry["tier"] == "core" else None
    for case in entry["cases"]:
        certificate = (solution or fm.solve(mdp, start=case["state"])).explain(case["state"]).to_dict()
        assert certificate["q"] == pytest.approx(case["q"], rel=1e-6, abs=1e-6)
        scenarios = [scenario for component in certificate["components"] for scenario in component["scenarios"]]
        total = {a: sum(s["reward"] * s["frequency"][a] for s in scenarios) for a in mdp.actions}
        assert total == pytest.approx(case["q"], rel=1e-6, abs=1e-6)
        assert certificate["sufficient"]
        if certificate["threshold"] is not None:
            assert bound(certificate, stated(certificate["terms"])) > certificate["threshold"]


@tier("refuse")
def test_refusals(run, entry):
    result = run("info", SHARED / entry["file"])
    assert result.exit_code == 2
    assert entry["cause"].replace(" with ", " has ") in result.stderr


@pytest.mark.skipif(not ENTRIES, reason="the public files are absent")
def test_the_handwashing_task_reward_is_recovered():
    certificate = (
        fm.solve(fm.load(SHARED / "perseus/cppo37c_unstructured.txt.gz"), fully_observed=True).explain().to_dict()
    )
    assert (certificate["action"], certificate["value"]) == ("use_soap_min", pytest.approx(9.127772, abs=1e-6))
    task = next(c for c in certificate["components"] if c["name"] == "planstep, handswashed")
    assert [scenario["reward"] for scenario in task["scenarios"]] == [0, 20]
    assert task["scenarios"][1]["when"] == [{"state": {"planstep": ["k"], "handswashed": ["false"]}}]
