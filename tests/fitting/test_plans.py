"""A fitted plan, as users have it."""

import itertools
import json
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from importlib.resources import files
from multiprocessing import get_context

import browsing
import exploring
import numpy as np
import pytest
from conftest import FORD, ROOT, slow_after
from pytest import approx

import factored_mse as fm
from factored_mse._fitting import rounds

browser, explore = browsing.browser, exploring.explore


@pytest.fixture(scope="module")
def plan():
    return fm.approximate(fm.load("example:ford"), episodes=2_000)


def ring(size, at_once=1, horizon=8):
    """Machines that fail sooner beside one that is down. The first is down, and it is worth the most."""
    model = fm.Builder(horizon=horizon)
    model.action("noop")
    for i in range(size):
        model.variable(f"up{i}", [False, True], start=i > 0)
        model.reward(f"work{i}", 1 + 4 * (i == 0), when=f"up{i} = true")
    for i in range(size):
        chances = lambda own, other: {True: (p := 0.02 + own * (0.7 + 0.27 * other)), False: 1 - p}  # noqa: E731
        model.cpt(f"up{i}", chances, given=[f"up{i}", f"up{(i - 1) % size}"])
    for mended in itertools.combinations(range(size), at_once):
        model.action(name := "mend" + "_".join(map(str, mended)), cost=0.5)
        for i in mended:
            model.cpt(f"up{i}", True, action=name)
    return model.build()


def test_why_tells_what_goes_better_beside_doing_nothing_and_acting_at_random(plan):
    why = plan.why(rival="wade")
    data, text = why.to_dict(), str(why)
    assert (why.action, data["rival"], data["doing_nothing"]["action"]) == ("walk", "wade", "wait")
    assert data["gain"]["interval"][0] < 80.1099 - 69.8915 < data["gain"]["interval"][1]
    assert (
        "your boots are wet within the next 10 hours is 0%, against 100%" in text
        and "The difference is between" in text
    )
    assert "for doing nothing (wait)" in text and "for acting at random" in text
    for said in text, json.dumps(data), str(plan.advice()), str(plan.forecast("place = river")), repr(plan):
        assert "optimal" not in said and "proved" not in said


def test_a_better_first_action_is_advised(plan):
    myopic = pickle.loads(pickle.dumps(plan))
    myopic._policy.values.weights[:] = 0
    river = {"place": "river", "boots": "wet"}
    assert myopic.action(river) == "walk" and plan.action(river) == "wade"
    for why in myopic.why(river), myopic.why(river, rival="wait"), myopic.advice(river):
        assert (why.action, why.to_dict()["plan_action"]) == ("wade", "walk")
        assert "The plan itself would begin with walking (walk)" in str(why)
        assert "beginning with wading adds" in str(why) and "the plan without that change earns" in str(why)


@pytest.mark.slow
def test_a_model_of_forty_uncertain_variables():
    mdp = ring(40)
    with pytest.raises(fm.LimitError, match="--approximate"):
        fm.solve(mdp, max_memory="200MB")
    told = fm.approximate(mdp, effort=0.02, episodes=600).why(rival="noop").to_dict()
    assert told["action"] == "mend0" and told["gain"]["interval"][0] > 0
    assert told["interval"][0] > max(told[other]["interval"][1] for other in ("doing_nothing", "at_random"))


@pytest.mark.slow
def test_of_a_thousand_actions_a_few_are_simulated_and_the_rest_are_counted(monkeypatch):
    monkeypatch.setattr("factored_mse._values.simulated._WORK_FOR_WHY", 1e7)
    why = fm.approximate(ring(20, 3, horizon=3), effort=0.01, episodes=50).why()
    assert why.action.startswith("mend0_") and "noop" in [rival["action"] for rival in why.to_dict()["rivals"]]
    assert "1,136 other allowed actions were not simulated" in str(why)


def test_a_goal_problem_needs_a_discount_or_a_horizon():
    with pytest.raises(fm.ModelError, match="needs a discount or a horizon"):
        fm.approximate(fm.load("example:road"))
    mdp = fm.load(FORD, goal="place = home", horizon=4)
    plan = fm.approximate(mdp, episodes=500)
    assert fm.evaluate(mdp, plan).value() == approx(fm.solve(mdp).value())
    assert plan.action({"place": "home"}) is None and plan.why({"place": "home"}).action is None
    assert plan.action(steps_left=0) is None and "No step is left" in str(plan.why(steps_left=0))


def test_the_chance_of_arriving_in_time(ppddl):
    mdp = ppddl(
        """(define (domain d) (:requirements :probabilistic-effects) (:predicates (near) (there) (lost))
          (:action step :precondition (not (lost)) :effect (and (near) (when (near) (there))))
          (:action leap :precondition (not (lost)) :effect (probabilistic 0.6 (there) 0.4 (lost))))
        (define (problem p) (:domain d) (:init) (:goal (there)))""",
        horizon=2,
    )
    plan = fm.approximate(mdp, episodes=2_000)
    assert (plan.action(), plan.action(steps_left=1)) == ("step", "leap")
    assert plan.value() == 1 and "reaches the goal in time with probability 1" in str(plan.why())


def test_it_is_a_policy_of_its_own_model_only(plan):
    assert fm.evaluate(plan.mdp, plan).loss() == approx(0, abs=1e-6)
    low, high = fm.estimate(plan.mdp, plan, episodes=500).interval
    assert low < 80.11 < high and [step.action for step in plan.simulate(steps=1)] == ["walk"]
    with pytest.raises(fm.InputError, match="for another model"):
        fm.evaluate(fm.load("example:hazard"), plan)


def test_a_saved_plan_gives_the_same_answers(plan, tmp_path, monkeypatch):
    plan.save(path := tmp_path / "plan.npz")
    monkeypatch.setattr(rounds._Rounds, "run", lambda _: pytest.fail("fitted again"))
    for opened in fm.load_solution(path), pickle.loads(pickle.dumps(plan)):
        assert opened.advice().to_dict() == plan.advice().to_dict() and opened.options == plan.options
    arrays = dict(np.load(path))
    for change in (
        {"weights": arrays["weights"][:, 1:]},
        {"weights": arrays["weights"] * np.nan},
        {"met": np.ones(1, bool)},
    ):
        np.savez(path, **arrays | change)
        with pytest.raises(fm.InputError, match="damaged"):
            fm.load_solution(path)


def test_a_plan_of_format_3_opens():
    """This fixture is a promise to users: never write it again."""
    plan = fm.load_solution(ROOT / "tests" / "saved" / "plan-format-3.npz")
    assert fm.evaluate(plan.mdp, plan).value() == approx(fm.solve(fm.load(FORD, horizon=6)).value())


def executor_of(kind):
    if kind == "dask":
        options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
        return pytest.importorskip("distributed").Client(**options)
    return ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(1, get_context("spawn"))


@pytest.mark.parametrize("kind", slow_after(1, ["threads", "processes", "dask"]))
def test_an_executor_changes_no_result(kind):
    mdp, options = ring(12, horizon=4), {"effort": 0.01, "episodes": 100, "seed": 3}
    here = fm.approximate(mdp, **options)
    with executor_of(kind) as executor:
        spread = fm.approximate(mdp, executor=executor, **options)
        np.testing.assert_equal(spread._policy.values, here._policy.values)
        assert spread.why(executor=executor).to_dict() == here.why().to_dict()
    assert spread.value() == here.value()
    assert fm.approximate(mdp, **options | {"seed": 4}).value() != here.value()


@pytest.mark.parametrize(("error", "limit"), [(fm.TimeLimitError, "time"), (fm.MemoryLimitError, "memory")])
def test_a_limit_gives_the_best_plan_so_far(error, limit):
    def stopping_in(number):
        def progress(stage, _):
            if f"in round {number} of" in stage:
                raise error("enough")

        return fm.limits(progress=progress)

    with stopping_in(2):
        plan = fm.approximate(ring(12, horizon=4), episodes=50)
    assert plan.action() == "mend0" and plan.statistics["rounds"] == 1
    assert f"The {limit} limit stopped the making of the plan" in str(plan.advice())
    with pytest.raises(error), stopping_in(1):
        fm.approximate(ring(12, horizon=4))


def test_a_huge_cost_rounds_no_figure_away_and_earning_is_not_doing_nothing():
    model = fm.Builder(horizon=3)
    model.variable("x", ["a"], start="a")
    for name, cost in {"sell": -6, "rest": 0, "burn": 1e12}.items():
        model.action(name, cost=cost)
    text = str(fm.approximate(model.build(), episodes=300).advice())
    assert "the plan earns 18 (-" in text and "doing nothing (rest)" in text and "a precondition in its" in text


def test_a_fact_that_the_plan_never_met_is_named():
    model = fm.Builder(horizon=2)
    model.action("stay")
    for i in range(12):
        model.variable(f"x{i}", [False, True], start=False)
    mdp = model.build()
    assert "fitted on no state with x3 = true" in str(fm.approximate(mdp, episodes=9).why({"x3": True}))
    assert not fm.approximate(mdp, episodes=9, for_states=[{"x3": True}]).why({"x3": True}).to_dict()["caveats"]


@pytest.mark.parametrize(
    "options", [{"effort": 0}, {"effort": 1e9}, {"seed": -1}, {"confidence": 1}, {"executor": 3}, {"for_states": 5}]
)
def test_bad_options(options):
    with pytest.raises(fm.InputError, match=next(iter(options))):
        fm.approximate(fm.load(FORD), **options)


def test_the_agent_earns_the_value_in_pyrddlgym():
    gym = pytest.importorskip("pyRDDLGym")
    pytest.importorskip("rddlrepository")
    folder = files("rddlrepository") / "archive" / "competitions" / "IPPC2011" / "CrossingTraffic" / "MDP"
    domain, instance = str(folder / "domain.rddl"), str(folder / "instance1.rddl")
    plan = fm.approximate(fm.load(domain, instance=instance), effort=0.1, episodes=1_000)
    returns = plan.rddl_agent().evaluate(gym.make(domain, instance), episodes=20, seed=0)
    assert returns["mean"] == approx(-4.4286, abs=1) and plan.value() == approx(-4.4286, abs=0.2)


def test_the_commands(run, plan, tmp_path):
    saved, page, flags = tmp_path / "plan.npz", tmp_path / "why.html", ["--approximate", "--episodes", 2_000]
    assert run("solve", "example:ford", *flags, "--save", saved).stdout == f"{plan.advice()}\n"
    assert (
        json.loads(run("why", saved, "--why-not", "wade", "--json", "--html", page).stdout)
        == plan.why(rival="wade").to_dict()
    )
    assert (
        "Advice: walking (walk)." in page.read_text()
        and "proof" not in page.read_text().partition("<main")[2].partition("<script")[0]
    )
    assert run("forecast", saved, "--event", "place = river").stdout == f"{plan.forecast('place = river')}\n"
    assert json.loads(run("solve", saved, "--horizon", 1, "--json").stdout)["steps_left"] == 1
    more = json.loads(run("solve", saved, "--episodes", 300, "--json").stdout)
    assert more == plan.advice(episodes=300).to_dict() and more["episodes"] == 300
    assert "Proof:" in run("explain", saved).stdout
    for given, complaint in [
        (["--approximate", "--tipping"], "--tipping does not combine with --approximate"),
        (["--approximate", "--engine", "dense"], "--engine does not combine"),
        (["--seed", 0], "--seed needs --approximate"),
    ]:
        result = run("why", FORD, *given)
        assert result.exit_code == 2 and complaint in result.stderr


@pytest.mark.slow
def test_the_explorer(explore, plan):
    page = explore(plan)
    assert page.advice == "Advice: walking (walk)." and "the plan earns" in page.read("header")[0]
    assert not page.read("#proof, #policy, #cases") and page.read(".outcomes li")
    assert "Compared with: wading" in page.choose("#rival", "wade").settled().read(".panel")[0]
    assert page.choose("#x0", "river").advice == "Advice: wading (wade)."
    assert "Advice: wading (wade)." in page.click("#save").downloaded("advice.html").read_text()
    page.go(f"{page.browser.current_url}&s.place=bank&w.journey=0")
    assert "the plan earns 0 points" in page.read("header")[0]
