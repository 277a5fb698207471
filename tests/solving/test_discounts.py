"""Discounts and horizons at their extremes give the right values and frequencies."""

import numpy as np
import pytest
from conftest import FORD, slow_after
from random_models import RandomModel
from small_models import two_states

import factored_mse as fm


def identity_error(certificate):
    scenarios = [scenario for component in certificate["components"] for scenario in component["scenarios"]]
    return max(abs(sum(s["reward"] * s["frequency"][a] for s in scenarios) - q) for a, q in certificate["q"].items())


@pytest.mark.parametrize(
    ("discount", "horizon"), [(0, None), (0, 3), (0.9999, None), (0.9999, 50), (1, 1), (1, 10_000)]
)
@pytest.mark.parametrize("seed", slow_after(1, range(4)))
def test_discounts_and_horizons(loads, seed, discount, horizon):
    model = RandomModel(seed, discount=discount, horizon=horizon)
    certificate = fm.solve(loads(model.text)).explain(model.named(0)).to_dict()
    exact = model.q_tables()[-1][:, 0]
    assert list(certificate["q"].values()) == pytest.approx(exact, abs=certificate["error_bound"], rel=1e-11)
    assert certificate["error_bound"] < 1e-4
    assert identity_error(certificate) < 1e-4
    assert certificate["sufficient"]


@pytest.mark.parametrize("discount", [0.9999, 0.999999])
def test_frequencies_hold_at_a_discount_near_1(discount):
    certificate = fm.solve(fm.load(FORD, discount=discount)).explain().to_dict()
    away = 1 + discount / (1 - 0.1 * discount)
    assert certificate["components"][0]["scenarios"][2]["frequency"]["walk"] == pytest.approx(
        1 / (1 - discount) - away, abs=1e-6
    )
    assert (certificate["optimal"], identity_error(certificate) < 1e-5) == (True, True)


def test_values_that_settle_in_span_long_before_size(loads):
    solution = fm.solve(loads(two_states({"mix": "x (0.5)"}, (1, 3), "discount 0.9999")))
    assert solution.value() == pytest.approx(1 + 0.9999 * 2 / (1 - 0.9999), abs=1e-6)


def test_a_periodic_chain_with_a_discount_near_1(loads):
    solution = fm.solve(loads(two_states({"swap": "x (x (a (0 1)) (b (1 0)))"}, (1, 0), "discount 0.9999")))
    assert [solution.value(), solution.occupancy().of("x = a")] == pytest.approx([1 / (1 - 0.9999**2)] * 2)


def test_an_extrapolation_with_a_singular_system_is_skipped(monkeypatch):
    def singular(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "solve", singular)
    assert fm.solve(fm.load("example:ford")).value() == pytest.approx(80.1099, abs=1e-3)
    assert fm.solve(fm.load("example:tiger")).value() == pytest.approx(19.3714, abs=1e-3)
