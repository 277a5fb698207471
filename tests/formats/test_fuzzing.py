import pytest
from fuzzing import TARGETS, outcome


@pytest.mark.parametrize("target", [pytest.param(t, marks=pytest.mark.slow if t == "saved" else ()) for t in TARGETS])
def test_mutated_input_is_used_or_refused_in_one_line(target, tmp_path):
    assert {outcome(target, seed, tmp_path / "case") for seed in range(400)} == {"accepted", "refused"}
