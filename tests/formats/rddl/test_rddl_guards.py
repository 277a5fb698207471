"""In RDDL, a guard hides an expression that has no value, and nothing else does."""

import pytest
from rddl_models import path, small, value  # noqa: F401

import factored_mse as fm

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"reward": "Bernoulli(2.0 - 1.5 * x) ^ x"}, 0.5),
        ({"reward": "Bernoulli(2.0 - 1.5 * x) | ~x"}, 1.5),
        ({"reward": "Bernoulli(2.0 - 1.5 * x) => ~x"}, 1.5),
        ({"reward": "y & Bernoulli(2.0 - 1.5 * x) & y & x"}, 0.5),
        ({"reward": "Bernoulli(2.0 - 1.5 * x) ^ (y ^ x)"}, 0.5),
        ({"reward": "(1 / x) * x"}, 1),
        ({"reward": "ln[x] * 0 + (1 / PAY(@low)) * (x ^ ~x) + 1"}, 2),
        ({"reward": "exists_{?i : item} [1 / (W(?i) - 0.1) > 0]"}, 2),
        ({"reward": "go", "sections": "action-preconditions { go => 1 / x > 0; go => x; };"}, 1),
    ],
)
def test_a_guard_may_stand_anywhere(small, parts, expected):
    assert value(small(x="true", **parts)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "parts",
    [
        {"reward": "1 / x > 1 ^ 1 / x > 2"},
        {"reward": "(1 / x) * (1 / x)"},
        {"reward": "1 / x > 1 ^ y"},
        {"reward": "1 / x > 1 ^ Bernoulli(0.5)"},
        {"reward": "(1 / PAY(@low)) * y"},
        {"reward": "if (1 / x > 1) then 0 else 1"},
        {"reward": "if (~y) then 0 else " * 40 + "1 / x"},
        {"sections": "action-preconditions { go => 1 / x > 0; go => 2 / x > 0; };"},
    ],
)
def test_what_guards_nothing_hides_no_error(small, parts):
    with pytest.raises(fm.ModelError, match="division by zero"):
        small(**parts)
