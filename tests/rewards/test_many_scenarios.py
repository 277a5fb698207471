"""Certificates of rewards with many levels, or with too many alternatives, take work in proportion to their size."""

import numpy as np
import pytest

import factored_mse as fm
from factored_mse._model.sets import StateSets
from factored_mse._rewards import scenarios


@pytest.fixture
def searches(monkeypatch):
    """The number of cubes that each search for a cover was allowed."""
    allowed, cover = [], StateSets.cover
    monkeypatch.setattr(StateSets, "cover", lambda *arguments: allowed.append(arguments[-1]) or cover(*arguments))
    return allowed


def model_of(*arities):
    model = fm.Builder(discount=0.5)
    for x, arity in enumerate(arities):
        model.variable(f"x{x}", range(arity), start=0)
    model.action("stay")
    return model


def listed(model):
    return fm.solve(model.build()).explain().to_dict()["components"][0]["scenarios"]


def test_a_level_for_each_value(searches):
    model = model_of(3000)
    model.reward("level", lambda x0: x0)
    assert [s["when"] for s in listed(model)] == [[{"state": {"x0": [str(v)]}}] for v in range(3000)]
    assert searches == []


def test_a_cost_for_each_action(searches):
    model = model_of(2)
    for action in range(1, 300):
        model.action(f"a{action}", cost=action)
    found = listed(model)
    assert [s["when"][0]["actions"] for s in found[:-1]] == [[f"a{action}"] for action in range(299, 0, -1)]
    assert found[0]["frequency"] == {"stay": 0} | {f"a{action}": action == 299 for action in range(1, 300)}
    assert searches == []


@pytest.mark.parametrize(
    "reward",
    [
        lambda x0, x1, x2: x0 + x1 + x2,
        lambda x0, x1, x2: x0 // 2 * 2 + (x1 > 0) * x2 * 0.5,
        lambda x0, x1, x2: max(x0, 40 * x1),
        lambda x0, x1, x2: x0 * (x1 != 1) + (x0 > 90) * x2,
        lambda x0, x1, x2: hash((x0, x1, x2)) % 90,
    ],
)
def test_covers_read_from_a_table_are_those_of_the_search(monkeypatch, reward):
    model = model_of(100, 3, 2)
    model.reward("level", reward)
    from_table = listed(model)
    assert len(from_table) > scenarios._FEW_LEVELS
    monkeypatch.setattr(scenarios, "_TABLE_ENTRIES", 0)
    assert from_table == listed(model)


@pytest.mark.parametrize(
    ("arity", "test"), [(2, "x{} = 0 | x{} = 0"), (2, "x{} = 1 | x{} = 0"), (3, "x{} = 1 | x{} != 2")]
)
def test_too_many_alternatives_are_refused_without_listing_them(searches, arity, test):
    model = model_of(*[arity] * 30)
    model.reward("pairs", 1, when=" & ".join(f"({test.format(x, x + 1)})" for x in range(0, 30, 2)))
    with pytest.raises(fm.LimitError, match="more than 20,000 alternatives"):
        listed(model)
    assert max(searches) <= 300


@pytest.mark.parametrize("seed", range(5))
def test_a_cover_within_the_limit_is_never_refused(seed):
    model, paid = model_of(3, 2, 4, 3), np.random.default_rng(seed).random((3, 2, 4, 3)) < 0.5
    model.reward("pay", lambda x0, x1, x2, x3: float(paid[x0, x1, x2, x3]))
    covers = model.build()._problem.breakdown().scenarios
    assert covers._needs_more_than(2, covers.indicator(1))
    assert not covers._needs_more_than(len(covers.whole_cover(1)), covers.indicator(1))


def test_each_dictionary_is_the_callers_own(ford):
    explanation = ford.explain()
    first, second = explanation.to_dict(), explanation.to_dict()
    first["components"][0]["scenarios"][0]["frequency"].clear()
    first["tied"].clear()
    assert explanation.to_dict() == second != first


def test_costs_that_depend_on_the_state_are_not_compared_pair_by_pair(monkeypatch):
    model, calls, ptp = model_of(2), [], np.ptp
    for action in range(1, 200):
        model.action(f"a{action}")
        model.cost({0: action, 1: 1.37 * action}, given="x0", action=f"a{action}")
    solution = fm.solve(model.build())
    monkeypatch.setattr(np, "ptp", lambda *arguments, **options: calls.append(1) or ptp(*arguments, **options))
    assert solution.explain().optimal and len(calls) < 1000
