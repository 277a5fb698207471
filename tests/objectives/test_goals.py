"""Goal problems as a user meets them: exact answers, the three traps, the errors, the words, and public problems."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pytest
from conftest import ROOT, SHARED
from scipy.sparse import csr_array

import factored_mse as fm

pytestmark = pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")

ENGINES = ["compiled", "explicit", "flat"]
SAVED, PUBLIC = ROOT / "tests" / "saved", SHARED.parent / "ppddl"
EXPECTED = json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.exists() else []
ROAD = "example:road"


def model(size, goal, *actions, start=0):
    """Each action maps the states that allow it to a reward and a distribution."""
    transitions, rewards = [], np.full((size, len(actions)), -np.inf)
    for a, action in enumerate(actions):
        rewards[list(action), a] = [reward for reward, _ in action.values()]
        entries = [(s, t, p) for s in range(size) for t, p in action.get(s, (0, {s: 1.0}))[1].items()]
        sources, targets, probabilities = zip(*entries, strict=True)
        transitions.append(csr_array((probabilities, (sources, targets)), (size, size)))
    return fm.from_arrays(transitions, rewards, goal=goal, start=start)


def assert_bounded(solution, exact, within):
    assert abs(Fraction(solution.value()) - Fraction(exact)) <= solution.error_bound <= within


def haddad_monmege(n):
    """Two ladders of n rungs, from which each step falls back half the time. The goal tops the one taken 70% of it."""
    rungs = {foot + i: (0, {foot + i + 1: 0.5, 0: 0.5}) for foot in (0, n) for i in range(1, n)}
    return model(2 * n + 1, [n], {0: (0, {1: 0.7, n + 1: 0.3}), **rungs})


@pytest.mark.parametrize("engine", ENGINES)
class TestTraps:
    @pytest.mark.parametrize("objective", ["cost", "probability"])
    def test_a_free_loop_ties_with_progress_and_is_not_taken(self, engine, objective):
        mdp = model(3, [2], {0: (0, {1: 1}), 1: (0, {0: 1})}, {0: (-3, {2: 1}), 1: (-1.5, {1: 0.25, 2: 0.75})})
        solution = fm.solve(mdp, engine=engine, objective=objective)
        value, steps = -2 if objective == "cost" else 1, 7 / 3
        assert solution.q_values({"state": "1"}) == pytest.approx({"0": value, "1": value})
        assert solution.action({"state": "1"}) == "1"
        assert (solution.goal_probability(), solution.expected_steps()) == pytest.approx((1, steps))
        assert solution.evaluate(solution.policy_diagram()).value() == pytest.approx(value)

    def test_a_small_residual_proves_nothing(self, engine):
        assert_bounded(fm.solve(haddad_monmege(20), engine=engine), 0.7, 1e-5)
        staying = model(2, [1], {0: (-1, {0: 1 - 1e-9, 1: 1e-9})})
        assert_bounded(fm.solve(staying, engine=engine), -1 / Fraction(1e-9), 1e-3)

    def test_a_mass_depends_on_the_first_action(self, engine):
        told = fm.solve(fm.load(ROAD), engine=engine).why_not("bridge", {"place": "mile5"}).to_dict()
        assert [c["masses"] for c in told["components"]] == [pytest.approx({"drive": 6, "bridge": 3})] * 2
        assert told["contrast"]["gap"] == pytest.approx(1)
        assert told["threshold"] < told["bound"] <= told["value"] + 1e-9


def test_the_goal_probability_of_a_slow_chain_is_its_value():
    solution = fm.solve(model(3, [1], {0: (-1, {0: 1 - 1e-9, 1: 2.5e-10, 2: 7.5e-10})}))
    assert solution.goal_probability() == pytest.approx(0.25, abs=1e-12)


def test_a_long_gamblers_ruin():
    size, start = 5_000, 2_000
    bets = {s: (-1, {s - 1: 0.5, s + 1: 0.5}) for s in range(1, size - 1)}
    assert_bounded(fm.solve(model(size, [size - 1], bets, start=start)), Fraction(start, size - 1), 1e-6)
    solution = fm.solve(model(size, [0, size - 1], bets, start=start))
    assert_bounded(solution, -start * (size - 1 - start), 1)
    assert solution.expected_steps() == pytest.approx(start * (size - 1 - start))


@pytest.mark.slow
def test_runs_too_long_for_doubles_are_refused():
    with pytest.raises(fm.LimitError, match="doubles cannot bound the values"):
        fm.solve(haddad_monmege(60))
    solution = fm.solve(model(2, [1], {0: (-1, {0: 1, 1: 1e-30})}))
    assert solution.value() == pytest.approx(-1e30)
    with pytest.raises(fm.LimitError, match="doubles cannot count them"):
        solution.expected_steps()


def test_a_tiny_risk_is_a_risk():
    solution = fm.solve(model(3, [1], {0: (-1, {1: 1, 2: 1e-200})}, {0: (-5, {1: 1})}))
    assert solution.q_values() == {"0": None, "1": -5}


@pytest.mark.parametrize(
    ("cost", "action", "value", "probability"),
    [(0, "give-up", 0, 0), (50, "shortcut", -6, 0.9), (500, "drive", -11, 1), (1e18, "drive", -11, 1)],
)
def test_giving_up(cost, action, value, probability):
    solution = pickle.loads(pickle.dumps(fm.solve(fm.load(ROAD), dead_end_cost=cost)))
    assert solution.action() == action
    assert (solution.value(), solution.goal_probability()) == pytest.approx((value, probability))


def test_where_cost_has_no_value_the_advice_is_by_probability():
    solution = fm.solve(model(4, [1], {0: (-1, {3: 1}), 3: (-1, {1: 0.25, 2: 0.75})}, {0: (-9, {1: 1})}))
    risky = {"state": "3"}
    assert (solution.objective, solution.q_values(risky), solution.action(risky)) == ("cost", {"0": None}, "0")
    assert "the highest probability" in str(solution.why(risky))
    with pytest.raises(fm.ModelError, match=r"best probability of reaching it is 0\.25.*--dead-end-cost"):
        solution.value(risky)


def test_a_policy_that_may_never_arrive_has_no_cost():
    evaluation = fm.solve(fm.load(ROAD)).evaluate({"place = home": "shortcut", "otherwise": "drive"})
    assert (evaluation.value(), evaluation.goal_probability()) == (-np.inf, pytest.approx(0.9))
    assert evaluation.explain().to_dict()["policy_value"] is None


def test_reward_may_be_earned_on_the_way_but_not_forever():
    assert fm.solve(model(3, [1], {0: (5, {0: 0.5, 1: 0.5})}, {0: (7, {1: 1})})).value() == pytest.approx(10)
    endless = model(3, [1], {0: (5, {0: 1})}, {0: (7, {1: 1})})
    with pytest.raises(fm.ModelError, match="forever: 0 earns 5 where state = 0"):
        fm.solve(endless)
    assert fm.solve(endless, objective="probability").action() == "1"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (f"{ROAD} --objective cost --state place=ditch", "--dead-end-cost D"),
        (f"{ROAD} --objective probability --dead-end-cost 3", "belongs to the objective cost"),
        (f"{ROAD} --dead-end-cost inf", "must be finite"),
        (f"{ROAD} --objective cost --discount 0.9", "needs a discount of 1, or a horizon"),
        (f"{ROAD} --engine dense", "needs a discount or a horizon"),
        ("example:ford --objective cost", "needs a goal"),
    ],
)
def test_errors(run, line, complaint):
    result = run("solve", *line.split())
    assert result.exit_code == 2
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("why", "only 90% of the time at best; otherwise that run is lost where you are stranded in a ditch"),
        ("why --dead-end-cost 50", "the chance of giving up is 10%, against 0%"),
        ("explain --dead-end-cost 50", "1.1 minutes, counting giving up as one"),
        ("explain --objective probability", "takes you to the goal with probability 1, which is higher"),
        ("explain --objective probability --why-not shortcut", "to the goal: probability 1, against 0.9"),
        ("explain --objective probability --state place=mile5", "The advice is the cheapest, and then the quickest."),
        ("explain --state place=mile5", 'minutes in which the cost "toll" does not apply'),
    ],
)
def test_words(run, line, words):
    assert words in run(*line.split(), ROAD).stdout


def test_advice_that_changes_only_for_speed_is_not_said_never_to_change():
    mdp = model(3, [2], {0: (0, {2: 1}), 1: (0, {0: 1})}, {0: (0, {1: 1}), 1: (0, {2: 1})})
    solution = fm.solve(mdp, objective="probability")
    assert solution.action() != solution.action({"state": "1"})
    assert "another action may be quicker" in str(solution.why())


@pytest.mark.parametrize("question", ["why", "explain"])
def test_a_reward_is_not_called_a_cost(question):
    assert "the highest expected reward" in str(getattr(fm.solve(model(2, [1], {0: (5, {1: 1})})), question)())


def test_the_page_gives_the_cost(run, tmp_path):
    run("why", ROAD, "--html", page := tmp_path / "road.html")
    assert "The advice costs 11 euros." in page.read_text(encoding="utf-8")


SAVED_Q = {
    "goal": {"drive": -11, "shortcut": None},
    "probability": {"drive": 1, "shortcut": 0.9},
    "giving-up": {"drive": -11, "shortcut": -6, "give-up": -50},
}


@pytest.mark.parametrize("name", SAVED_Q)
def test_saved_files_give_the_answers_that_they_gave(name):
    """Never write these files again."""
    assert fm.load_solution(SAVED / f"{name}-format-2.npz").q_values() == pytest.approx(SAVED_Q[name])


@pytest.mark.parametrize("name", SAVED_Q)
@pytest.mark.parametrize("option", ["--engine=flat", "--weight=the toll=2", "--goal=place = town"])
def test_a_file_that_is_solved_again_keeps_its_objective(run, name, option):
    result = run("solve", SAVED / f"{name}-format-2.npz", option, "--json")
    assert json.loads(result.stdout)["q"] == pytest.approx(SAVED_Q[name])


def test_a_saved_dead_end_cost_is_dropped_with_a_discount(run):
    result = run("solve", SAVED / "giving-up-format-2.npz", "--discount=0.5", "--json")
    assert list(json.loads(result.stdout)["q"]) == ["drive", "shortcut"]


def test_ppddl_with_no_goal_takes_one(tmp_path):
    (path := tmp_path / "coin.pddl").write_text(
        "(define (domain coin) (:predicates (heads)) (:action toss :effect (probabilistic 1/4 (heads))))"
        "(define (problem once) (:domain coin) (:init))"
    )
    assert fm.solve(fm.load(path, goal="heads = true")).value() == pytest.approx(-4)


def public(tier):
    entries = [entry for entry in EXPECTED if entry["tier"] == tier]
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry["files"][-1])


def loaded(entry):
    domain, *problem = (PUBLIC / file for file in entry["files"])
    return fm.load(domain, instance=problem[0] if problem else None)


@pytest.mark.slow
@public("core")
def test_public_problems(entry):
    mdp = loaded(entry)
    default, likeliest = fm.solve(mdp), fm.solve(mdp, objective="probability")
    assert default.goal_probability() == pytest.approx(entry["goal_probability"], abs=1e-6)
    assert likeliest.q_values() == pytest.approx(entry["probability_by_action"], abs=1e-6)
    assert default.objective == ("probability" if entry["value"] is None else "cost")
    if entry["value"] is not None:
        assert default.value() == pytest.approx(entry["value"], abs=1e-6)
        assert default.q_values() == pytest.approx(entry["q"], abs=1e-6)


@public("refuse")
def test_public_problems_that_have_no_value(entry):
    with pytest.raises(fm.ModelError, match=entry["cause"]):
        fm.solve(loaded(entry))


@pytest.mark.slow
def test_by_default_a_summary_arrives_and_no_low_count_is_offered_as_a_merit():
    solution = fm.solve(fm.from_gymnasium(pytest.importorskip("gymnasium").make("Taxi-v4")))
    summary = solution.summary()
    assert "dropoff" in summary.rules.values() and solution.evaluate(summary.rules).goal_probability() == 1
    assert summary.loss == 0 and "as low as" not in str(solution.explain())


@pytest.mark.parametrize("options", [{}, {"objective": "probability"}, {"dead_end_cost": 1000}])
def test_a_summary_arrives_where_each_state_needs_its_own_rule(options):
    model = fm.Builder()
    model.variable("door", range(15), start=0)
    for key in range(14):
        model.action(f"key {key}", cost=1)
        model.cpt("door", key + 1, action=f"key {key}", when=f"door = {key}")
    model.goal("door = 14")
    solution = fm.solve(model.build(), **options)
    assert solution.evaluate(solution.summary().rules).goal_probability() == 1
    assert len(solution.summary(max_rules=3).rules) <= 3
