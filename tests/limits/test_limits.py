"""Limits on size, memory and time stop the work, and say so clearly."""

import json
import tracemalloc

import pytest
from conftest import FORD
from small_models import still

import factored_mse as fm
from factored_mse import _limits
from factored_mse._model import sets
from factored_mse._model.names import Names


def test_the_most_variables_allowed(run, tmp_path):
    names = [f"x{i}" for i in range(_limits.MAX_VARIABLES)]
    keep = " ".join(f"{x} (SAME{x})" for x in names[1:])
    actions = f"action off x0 (0) {keep} endaction action on x0 (1) {keep} endaction"
    (path := tmp_path / "wide").write_text(f"variables ({' '.join(names)}) {actions} reward (x0 (1) (0)) discount 0.5")
    overview = json.loads(run("solve", path, "--json").stdout)
    assert (overview["states"], overview["action_shares"]) == (2**2000, {"off": 0, "on": 1})
    state = ",".join(f"{x}=false" for x in names)
    assert json.loads(run("explain", path, "--state", state, "--json").stdout)["value"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("limit", "error"), [({"max_memory": "30MB"}, MemoryError), ({"time_limit": 0.3}, TimeoutError)]
)
def test_limits_stop_the_work_and_leave_the_process_usable(ford, limit, error):
    from factored_mse.domains import sysadmin

    with pytest.raises(error, match=r"reached while .*; raise the limit") as caught:
        fm.solve(sysadmin.build(computers=40), all_states=True, **limit)
    assert isinstance(caught.value, fm.LimitError)
    assert ford.explain().action == "walk"


def test_a_limit_comes_with_advice_that_applies():
    from factored_mse.domains import sysadmin

    for all_states in (True, False):
        with pytest.raises(fm.MemoryLimitError) as caught:
            fm.solve(sysadmin.build(computers=40), all_states=all_states, max_memory="30MB")
        assert ("solve from one state" in str(caught.value)) == all_states
        assert "horizon" not in str(caught.value)


@pytest.mark.slow
def test_solving_gives_back_all_its_memory():
    with _limits.watching() as watch:
        mdp = fm.load(FORD)
        for _ in range(100):  # the model's own cache grows to a fixed size
            fm.solve(mdp).explain().to_dict()
        used = watch.budget.used
        for _ in range(100):
            fm.solve(mdp).explain().to_dict()
        assert watch.budget.used == used


def test_the_explicit_engine_keeps_to_the_memory_limit():
    """30 million states, whose numbers alone would take 120 MB."""
    model = fm.Builder(discount=0.5)
    for i in range(25):
        model.variable(f"x{i}", [False, True])
    model.action("wait")
    tracemalloc.start()
    with pytest.raises(fm.MemoryLimitError):
        fm.solve(model.build(), engine="explicit", max_memory="30MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.parametrize(
    ("count", "words"),
    [
        (1.01e6, "1,010,000"),
        (2**64, "18,446,744,073,709,551,616"),
        (1e40, "about 10^40"),
        (float("inf"), "over 10^308"),
    ],
)
def test_refusals_count_in_whole_numbers(count, words):
    with pytest.raises(fm.LimitError) as caught:
        _limits.require_within(count, 10, "it")
    assert str(caught.value) == f"it is {words}, past the limit of 10"


def test_too_many_states_to_list():
    with pytest.raises(fm.LimitError, match="is 1,010,000, past"):
        still(101, 100, 100).list_states("x0 >= 0")


@pytest.mark.parametrize("export", ["to_spudd", "to_arrays"])
def test_exports_take_limits(export):
    export = getattr(still(30, 30), export)
    with pytest.raises(fm.TimeLimitError):
        export(time_limit=1e-9)
    with pytest.raises(fm.MemoryLimitError):
        export(max_memory=1000)
    assert len(export(time_limit=600, max_memory="1GB")) > 0


@pytest.mark.parametrize(("engine", "pairs"), [("cudd", 17), ("autoref", 12)])
def test_sets_of_states_are_inside_the_memory_limit(monkeypatch, engine, pairs):
    module = pytest.importorskip(f"dd.{engine}")
    if engine == "autoref":
        monkeypatch.setattr(sets, "new_bdd_manager", module.BDD)
    states = sets.StateSets(Names(tuple(f"x{x}" for x in range(2 * pairs)), (("a", "b"),) * 2 * pairs, ("stay",)))

    def far_apart():
        with states.lock:
            members = states.bdd.true
            for x in range(pairs):
                members &= states.span(x, 0) | states.span(x + pairs, 0)
            return members.count(2 * pairs)

    with pytest.raises(fm.MemoryLimitError, match="limit of 1 MB"), _limits.watching("1MB"):
        far_apart()
    with _limits.watching("1GB") as watch:
        assert far_apart() == 3**pairs
    assert engine == "autoref" or watch.budget.used > 32 * 2**pairs
