"""Answers under default settings, on the cases where a wrong default is easiest to fall into."""

import itertools
import json
import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ENGINES, FORD, ROOT, SHARED
from goal_problems import random_goal_problem

import factored_mse as fm
from factored_mse._engines.compiled import refinement
from factored_mse._model.dynamics import dynamics_of

approx = pytest.approx
GOAL_ENGINES = [engine for engine in ENGINES if engine != "dense"]


def test_the_version_is_the_distributions():
    assert f'version = "{fm.__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert f"## {fm.__version__}" in (ROOT / "docs" / "changelog.md").read_text()


def commute(fuel_by_weather=False):
    model = fm.Builder(discount=0.9)
    model.variable("weather", ["dry", "wet"], start="dry")
    for action in "drive", "walk", "ride":
        model.action(action)
    model.cost(3, action="drive", name="fuel")
    model.cost(5, action="walk", name="effort")
    model.cost({"dry": 6, "wet": 7}, given="weather", action="ride", name="fuel" if fuel_by_weather else "fare")
    return model


class TestWeights:
    def test_a_named_cost_takes_its_weight(self):
        solution = fm.solve(commute().build().reweighted({"fuel": 10}))
        assert (solution.action(), solution.value()) == ("walk", approx(-50))

    def test_named_costs_are_topics(self):
        why = fm.solve(commute().build()).why()
        assert [topic["name"] for topic in why.to_dict()["topics"]] == ["fuel", "effort", "fare"]
        assert "action cost" not in str(why)

    def test_a_name_is_weighted_under_every_action_and_rule(self):
        model = commute(fuel_by_weather=True)
        model.cost(1, action="drive", name="fuel", when="weather = dry")
        model.reward("fuel", -1)
        q = fm.solve(model.build().reweighted({"fuel": 10})).q_values()
        assert q == approx({"drive": -50 - 135, "walk": -150, "ride": -70 - 135})

    def test_named_costs_survive_saving(self):
        mdp = pickle.loads(pickle.dumps(commute().build()))
        assert fm.solve(mdp.reweighted({"fuel": 10})).value() == approx(-50)

    def test_a_weight_on_nothing_warns_and_claims_nothing(self):
        model = commute()
        model.cost(0, name="toll")
        with pytest.warns(fm.ModelWarning, match="toll changes nothing"):
            assert fm.solve(model.build().reweighted({"toll": 2})).why().to_dict()["caveats"] == []

    def test_a_weight_on_a_merged_term_is_refused(self, loads):
        mdp = loads(
            "(variables (x a b)) dd fuel (3) enddd dd same (SAMEx) enddd "
            "action go x (same) cost (fuel) endaction action stay x (same) cost (5) endaction reward (0) discount 0.9"
        )
        with pytest.raises(fm.InputError, match=r"merged with other costs.*'action cost'"):
            mdp.reweighted({"fuel": 10})

    @pytest.mark.parametrize("again", [3, 2, 1])
    def test_a_weight_replaces_that_of_a_saved_file(self, run, tmp_path, again):
        run("solve", FORD, "--weight", "journey=3", "--save", saved := tmp_path / "ford.npz")
        found, fresh = (
            json.loads(run("solve", file, "--weight", f"journey={again}", "--json").stdout) for file in (saved, FORD)
        )
        assert (found["q"], found["caveats"]) == (approx(fresh["q"]), fresh["caveats"])

    def test_a_topic_that_was_saved_at_0_cannot_come_back(self, run, tmp_path):
        run("solve", FORD, "--weight", "comfort=0", "--save", saved := tmp_path / "ford.npz")
        assert run("solve", saved, "--weight", "comfort=0").exit_code == 0
        assert "saved with comfort at weight 0" in run("solve", saved, "--weight", "comfort=2").stderr

    def test_the_weights_of_a_format_2_file_are_known(self, run):
        file = ROOT / "tests" / "saved" / "reweighted-format-2.npz"
        found, fresh = (json.loads(run("solve", f, "--weight", "journey=3", "--json").stdout) for f in (file, FORD))
        assert (found["q"], found["caveats"]) == (approx(fresh["q"]), fresh["caveats"])


def rescue(**timing):
    model = fm.Builder(**timing)
    model.variable("place", ["base", "town", "swamp"], start={"base": 0.99, "swamp": 0.01})
    model.action("helicopter", cost=1000)
    model.action("bus", cost=1)
    model.cpt("place", "town", action="helicopter")
    model.cpt("place", {"town": 0.5, "base": 0.5}, action="bus")
    model.precondition(["helicopter", "bus"], "place = base")
    model.goal("place = town")
    return model.build()


@pytest.fixture
def solve(engine, monkeypatch):
    """For "blocks", the compiled engine is kept from the single states that it prefers for so small a model."""
    if engine == "blocks":
        monkeypatch.setattr(refinement, "_SINGLE_STATES_UP_TO", 0)
        monkeypatch.setattr(refinement.Refiner, "_single_states_are_cheaper", lambda *_: False)
    return lambda mdp, **options: fm.solve(mdp, engine=engine.replace("blocks", "compiled"), **options)


class TestCostsStillCount:
    @pytest.mark.parametrize("engine", [*GOAL_ENGINES, "blocks"])
    @pytest.mark.parametrize("objective", [None, "probability"])
    def test_the_cheapest_of_the_likeliest(self, solve, objective):
        solution = solve(rescue(), objective=objective)
        for each in solution, pickle.loads(pickle.dumps(solution)):
            assert (each.objective, each.action(), each.value()) == ("probability", "bus", approx(0.99))
            assert (each.goal_probability(), each.expected_steps()) == approx((0.99, 1.98))

    def test_the_answer_says_why(self):
        why = fm.solve(rescue()).why()
        assert "since it cannot be made sure from the start" in str(why)
        assert "helicopter costs 998 more" in str(why)
        assert why.to_dict()["extra_costs"] == approx({"helicopter": 998})

    @pytest.mark.parametrize("command", ["solve", "why", "explain", "summary", "survey"])
    def test_every_command_refuses_a_cost_that_has_no_value(self, run, tmp_path, command):
        fm.solve(rescue()).save(saved := tmp_path / "rescue.npz")
        result = run(command, saved, "--objective", "cost")
        assert result.exit_code == 2
        assert "0.99" in result.stderr and "--dead-end-cost" in result.stderr

    def test_and_so_does_python(self):
        for ask in fm.solve, lambda mdp, **options: fm.evaluate(mdp, "bus", **options):
            with pytest.raises(fm.ModelError, match=r"0\.99.*dead_end_cost"):
                ask(rescue(), objective="cost")
            assert ask(rescue(), objective="cost", start={"place": "base"}).value() == approx(-2)
            assert ask(rescue()).objective == "probability"

    @pytest.mark.parametrize("engine", ["explicit", "blocks"])
    @pytest.mark.parametrize("seed", range(25))
    def test_against_linear_programs(self, solve, seed):
        problem = random_goal_problem(seed)
        solution = solve(problem.mdp, objective="probability", all_states=True)
        chance, q = problem.probability()
        going = (chance > 1e-12) & ~problem.goal
        likeliest = (np.nan_to_num(q, nan=-1) > chance - 1e-9) & going
        best = problem.least_solution(likeliest, problem.rewards, [(None, None) if g else (0, 0) for g in going])
        arrives, earns, _ = problem.following([solution.action(state) for state in problem.states])
        assert (arrives, earns) == (approx(chance, abs=1e-8), approx(best, abs=1e-6))

    @pytest.mark.parametrize("engine", [*ENGINES, "blocks"])
    @pytest.mark.parametrize("seed", range(8))
    def test_within_a_horizon_against_backward_induction(self, solve, seed):
        problem = random_goal_problem(seed, horizon=4)
        solution = solve(problem.mdp, objective="probability", all_states=True)
        every, allowed = np.arange(len(problem.states)), problem.allowed
        ours = best = np.array([problem.goal, 0 * every, 0 * every], dtype=float)
        now = np.array([0 * problem.rewards, problem.rewards, -np.ones(allowed.shape)])
        for left in range(1, 5):
            q, rows = now + (problem.moves @ best.T).transpose(2, 0, 1), allowed
            for criterion in q:
                rows = rows & (criterion >= np.where(rows, criterion, -np.inf).max(axis=0) - 1e-9)
            best = np.where(allowed.any(axis=0), q[:, rows.argmax(axis=0), every], best)
            taken = [int((solution.action(state, steps_left=left) or "a0")[1:]) for state in problem.states]
            own = (now + (problem.moves @ ours.T).transpose(2, 0, 1))[:, taken, every]
            ours = np.where(allowed.any(axis=0), own, ours)
            assert ours == approx(best)
            assert [solution.value(state, steps_left=left) for state in problem.states] == approx(best[0])
        for s in every[:: len(every) // 3]:
            state = problem.states[s]
            assert (solution.goal_probability(state), solution.expected_steps(state)) == approx(
                (best[0, s], -best[2, s])
            )
            proof = solution.explain(state).to_dict()
            assert proof["sufficient"] and solution.why(state).to_dict()["sufficient"]
            scenarios = [scenario for component in proof["components"] for scenario in component["scenarios"]]
            for action, value in proof["q"].items():
                assert sum(sc["reward"] * sc["frequency"][action] for sc in scenarios) == approx(value)
        assert solution.evaluate(solution.action).value() == approx(best[0, 0])


CLIFF = """(define (domain cliff) (:predicates (foot) (ledge) (top))
  (:action leap :precondition (foot) :effect (and (not (foot)) (probabilistic 0.6 (top))))
  (:action climb :precondition (foot) :effect (and (not (foot)) (ledge)))
  (:action finish :precondition (ledge) :effect (and (not (ledge)) (probabilistic 0.9 (top)))))
(define (problem up) (:domain cliff) (:init (foot)) (:goal (top)) METRIC)"""
SHORTCUT = """(define (domain trip) (:requirements :rewards) (:predicates (home) (there) (lost))
  (:action safe :precondition (home) :effect (and (not (home)) (there) (decrease (reward) 90)))
  (:action quick :precondition (home)
   :effect (and (not (home)) (decrease (reward) 1) (probabilistic 0.99 (there) 0.01 (lost)))) EXTRA)
(define (problem go) (:domain trip) (:init (home)) (:goal (there)) (:goal-reward 100) (:metric METRIC))"""


@pytest.fixture
def ppddl(tmp_path):
    def load(text, metric="", extra="", **options):
        (path := tmp_path / "model.pddl").write_text(text.replace("METRIC", metric).replace("EXTRA", extra))
        return fm.load(path, **options)

    return load


class TestDeadEnds:
    @pytest.mark.parametrize("engine", ENGINES)
    @pytest.mark.parametrize(("horizon", "action", "chance"), [(1, "leap", 0.6), (2, "climb", 0.9), (10, "climb", 0.9)])
    def test_a_horizon_asks_for_the_chance_of_arriving_within_it(self, ppddl, solve, horizon, action, chance):
        mdp = ppddl(CLIFF, horizon=horizon)
        solution = solve(mdp)
        for each in solution, pickle.loads(pickle.dumps(solution)):
            assert (each.objective, each.action()) == ("probability", action)
            assert (each.value(), each.goal_probability()) == approx((chance, chance))
            assert "since the model has no rewards of its own" in str(each.why())
        evaluation = fm.evaluate(mdp, {"foot = true": "leap", "otherwise": "finish"})
        assert (evaluation.value(), evaluation.loss()) == approx((0.6, chance - 0.6))
        low, high = fm.estimate(mdp, solution.action, episodes=2000).interval
        assert chance - 0.05 < low < chance < high < chance + 0.05

    @pytest.mark.parametrize("engine", ENGINES)
    def test_under_a_discount_a_run_goes_on_paying_in_a_dead_end(self, ppddl, solve):
        mdp = ppddl(CLIFF, discount=0.9)
        solution, q = solve(mdp), {"leap": -1 - 0.4 * 9, "climb": -1.9 - 0.1 * 8.1}
        assert (solution.action(), solution.q_values()) == ("climb", approx(q))
        assert pickle.loads(pickle.dumps(solution)).value({"foot": False}) == approx(-10)
        (topic,) = solution.why().to_dict()["topics"]
        assert topic["share"] == approx(q)
        assert not any("no cost" in caveat for caveat in solution.why().to_dict()["caveats"])
        rules = {"foot = true": "leap", "otherwise": "finish"}
        assert fm.evaluate(mdp, rules).value() == solution.evaluate(rules).value() == approx(q["leap"])
        low, high = fm.estimate(mdp, rules, episodes=4000).interval
        assert q["leap"] - 0.5 < low < q["leap"] < high < q["leap"] + 0.5
        assert solve(mdp.reweighted({"action cost": 2})).value() == approx(2 * q["climb"])

    def test_arrays_and_greedy_policies_pay_there_too(self, ppddl):
        mdp = ppddl(CLIFF, discount=0.9)
        transitions, rewards = mdp.to_arrays()
        values = np.zeros(len(rewards))
        for _ in range(400):
            values = (rewards.T + 0.9 * transitions @ values).max(axis=0)
        assert values == approx(fm.solve(mdp, all_states=True).value_diagram().to_numpy().ravel())
        assert fm.evaluate(mdp, fm.greedy(values=values)).loss() == 0

    def test_triangle_tireworld_arrives_within_40_steps(self):
        if not (file := SHARED.parent / "ppddl" / "ippc2008" / "triangle-tireworld" / "p01.pddl").exists():
            pytest.skip("the public files are absent")
        solution = fm.solve(fm.load(file, horizon=40))
        assert (solution.value(), solution.expected_steps()) == approx((1, 6.25))

    def test_every_answer_about_a_policy_has_the_caveat(self):
        road = fm.load("example:road", discount=0.95)
        estimate = fm.estimate(road, "drive", episodes=50)
        for report in fm.evaluate(road, "drive").why(), estimate, estimate.why(), fm.solve(road).why():
            assert any("A dead end ends the run at no cost" in caveat for caveat in report.to_dict()["caveats"])


class TestMetrics:
    @pytest.mark.parametrize("extra", ["", "(:action wander :precondition (lost) :effect (decrease (reward) 1))"])
    def test_the_files_reward_is_maximised(self, ppddl, extra):
        mdp = ppddl(SHORTCUT, "maximize (reward)", extra)
        solution = fm.solve(mdp)
        for each in solution, pickle.loads(pickle.dumps(solution)):
            assert (each.action(), each.value(), each.q_values()["safe"]) == ("quick", approx(98), approx(10))
            assert "metric" in each.why().to_dict()["objective_reason"]
        evaluation = fm.evaluate(mdp, {"home = true": "safe", "otherwise": "give-up"})
        assert (evaluation.value(), evaluation.loss()) == approx((10, 88))
        assert fm.solve(mdp, objective="cost").value() == approx(10)

    def test_nothing_is_given_up_where_no_dead_end_can_be_reached(self, ppddl):
        mdp = ppddl(SHORTCUT.replace("0.01 (lost)", "0.01 (home)"), "maximize (reward)")
        assert set(fm.solve(mdp).q_values()) == {"safe", "quick"}

    def test_goal_achieved_is_the_probability(self, ppddl):
        solution = fm.solve(ppddl(SHORTCUT, "maximize (goal-achieved)"))
        assert (solution.objective, solution.action(), solution.value()) == ("probability", "safe", 1)

    def test_total_time_counts_steps(self, ppddl):
        assert fm.solve(ppddl(SHORTCUT, "minimize (total-time)")).q_values() == {"safe": approx(-1), "quick": None}


def lottery(**timing):
    model = fm.Builder(**timing)
    model.variable("purse", [0, 1, 2], start={0: 0.5, 1: 0.3, 2: 0.2})
    model.variable("luck", [False, True], start={False: 0.75, True: 0.25})
    model.action("hold")
    model.action("save", cost=0.4)
    model.cpt("purse", lambda purse, luck: min(purse + 1 + luck, 2), action="save")
    model.reward("wealth", lambda purse: purse)
    return model.build()


class TestRandomStart:
    def mean(self, f):
        chances = itertools.product({0: 0.5, 1: 0.3, 2: 0.2}.items(), {False: 0.75, True: 0.25}.items())
        return sum(p * q * f({"purse": purse, "luck": luck}) for (purse, p), (luck, q) in chances)

    @pytest.mark.parametrize("engine", ENGINES)
    @pytest.mark.parametrize("timing", [{"discount": 0.9}, {"horizon": 3}])
    def test_values_and_losses_are_means(self, solve, timing):
        solution = solve(mdp := lottery(**timing))
        assert solution.value() == approx(self.mean(solution.value)) != solution.value(mdp.start)
        for evaluation in solution.evaluate("hold"), fm.evaluate(mdp, lambda _: "hold"):
            assert evaluation.value() == approx(self.mean(evaluation.value))
            assert evaluation.loss() == approx(self.mean(evaluation.loss))
            assert sum(group["loss"] for group in evaluation.losses().to_dict()["losses"]) == approx(evaluation.loss())
            assert evaluation.why().to_dict()["start_value"] == approx(evaluation.value())
        summary = solution.summary(max_rules=1)
        assert summary.loss == approx(solution.evaluate(summary.rules).loss()) != 0

    def test_with_fewer_steps_left(self):
        solution = fm.solve(mdp := lottery(horizon=3))
        for each in solution, fm.evaluate(mdp, solution.action):
            for left in range(4):
                assert each.value(steps_left=left) == approx(
                    self.mean(lambda s, t=left: solution.value(s, steps_left=t))
                )

    def test_explanations_are_about_the_likeliest_start_and_say_so(self, run, tmp_path):
        solution = fm.solve(mdp := lottery(discount=0.9))
        solution.save(saved := tmp_path / "lottery.npz")
        for command in "solve", "why", "explain":
            data = json.loads(run(command, saved, "--json").stdout)
            assert (data["value"], data["start_value"]) == approx((solution.value(mdp.start), solution.value()))
            assert "the likeliest start" in run(command, saved).stdout

    def test_taxi_is_worth_what_its_policy_earns(self):
        mdp = fm.from_gymnasium(taxi())
        solution = fm.solve(mdp)
        assert (solution.value(), solution.expected_steps()) == approx((7.93, 13.07))
        assert fm.evaluate(mdp, solution.action).expected_steps() == approx(13.07)


def taxi():
    gymnasium = pytest.importorskip("gymnasium")
    return gymnasium.make(next(name for name in gymnasium.registry if name.startswith("Taxi")))


def beside_a_pit(penalty, **timing):
    """Working earns 1 more than idling. The pit is never entered by either."""
    model = fm.Builder(**timing)
    model.variable("place", ["field", "pit", "home"], start="field")
    model.action("idle", cost=2)
    model.action("work", cost=1)
    model.action("jump", cost=1)
    model.cpt("place", "pit", action="jump", when="place = field")
    model.reward("pit", penalty, when="place = pit")
    if ends := timing.get("discount") != 0.99 and "horizon" not in timing:
        model.cpt(
            "place", lambda place: {"home": 0.01, place: 0.99} if place != "home" else place, action=["idle", "work"]
        )
        model.goal("place = home")
    return model.build(), 1 / (1 - 0.99 * timing.get("discount", 1)) if ends else timing.get("horizon", 100)


@pytest.mark.parametrize("penalty", [-1e12, -1e18])
@pytest.mark.parametrize("timing", [{"discount": 0.99}, {"horizon": 30}, {"discount": 0.95}, {}])
def test_a_huge_penalty_that_is_never_paid_hides_nothing(penalty, timing):
    mdp, loss = beside_a_pit(penalty, **timing)
    solution = fm.solve(mdp)
    assert solution.why().tied == ["work"]
    for evaluation in solution.evaluate("idle"), fm.evaluate(mdp, "idle"), solution.evaluate(lambda _: "idle"):
        assert evaluation.loss() == approx(loss)
        (group,) = evaluation.losses().to_dict()["losses"]
        assert (group["took"], group["better"], group["loss"]) == ("idle", "work", approx(loss))
        why = evaluation.why().to_dict()
        assert why["better"] == "work" and why["sufficient"] and why["reasons"]
    assert solution.summary(max_rules=1).rules == {"otherwise": "work"}


def test_the_page_keeps_the_tipping_points(run, tmp_path):
    pytest.importorskip("jinja2")
    result = run("why", FORD, "--why-not", "wade", "--tipping", "--html", page := tmp_path / "why.html")
    lines = [line for line in result.stdout.splitlines() if "times as much" in line or "No weight" in line]
    assert lines and all(line in page.read_text() for line in lines)


def counter(bits, horizon):
    """Each step adds 1, or with `skip` may add 2, so that the start leads to every number."""
    model = fm.Builder(horizon=horizon)
    for i in range(bits):
        model.variable(f"b{i}", [False, True], start=False)
    model.action("add")
    model.action("skip", cost=0.25)
    for action, lowest in ("add", 0), ("skip", 1):
        model.cpt(f"b{lowest}", {False: {True: 0.5, False: 0.5}, True: False}, given=f"b{lowest}", action=action)
        for i in range(lowest + 1, bits):
            carry = " & ".join(f"b{j} = true" for j in range(lowest, i))
            model.cpt(f"b{i}", lambda b: not b, given=f"b{i}", action=action, when=carry)
    for i in range(3):
        model.reward(f"bit {i}", lambda b, i=i: b * 2**i, given=f"b{i}")
    return model.build()


class TestShortHorizons:
    @pytest.mark.parametrize("engine", ["auto", "compiled", "explicit", "flat"])
    @pytest.mark.parametrize("horizon", [0, 1, 3])
    def test_only_the_states_within_it_are_solved(self, solve, horizon):
        solution, small = solve(counter(40, horizon)), fm.solve(counter(6, horizon))
        assert solution.statistics["states"] <= 2 * horizon + 1
        for each in solution, pickle.loads(pickle.dumps(solution)):
            for state, left in itertools.product([None, {"b0": True}, {"b2": True, "b4": True}], range(horizon + 1)):
                assert each.value(state, steps_left=left) == approx(small.value(state, steps_left=left))
                found, expected = (s.why(state, steps_left=left).to_dict() for s in (each, small))
                assert (found["action"], found["q"]) == (expected["action"], approx(expected["q"]))
                assert [t["share"] for t in found["topics"]] == [approx(t["share"]) for t in expected["topics"]]
            assert each.evaluate("add").loss() == approx(small.evaluate("add").loss())
            assert each.occupancy().of("b1 = true") == approx(small.occupancy().of("b1 = true"))

    def test_a_diagram_is_undefined_where_the_horizon_was_not_followed(self):
        values = fm.solve(counter(40, 3)).value_diagram()
        with pytest.raises(fm.InputError, match="undefined"):
            values({"b0": True})

    @pytest.mark.parametrize(("domain", "instance"), [("Traffic_CTM_MDP_ippc2011", 5), ("SysAdmin_MDP_ippc2011", 9)])
    def test_large_competition_instances(self, run, domain, instance):
        problem = pytest.importorskip("rddlrepository").RDDLRepoManager().get_problem(domain)
        files = problem.get_domain(), "--instance", problem.get_instance(str(instance))
        result = run("why", *files, "--horizon", 1, "--max-memory", "500MB", "--json")
        mdp = fm.load(files[0], instance=files[2], horizon=1)
        data = json.loads(result.stdout)
        assert data["value"] == approx(fm.estimate(mdp, data["action"], episodes=1).value)
        assert data["scope"] == {"kind": "horizon", "states": 1}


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


def test_a_corridor_is_searched_with_one_image_for_each_move(ppddl):
    places = [f"p{i}" for i in np.random.default_rng(0).permutation(100)]
    links = " ".join(f"(next p{i} p{i + 1}) (next p{i + 1} p{i})" for i in range(99))
    mdp = ppddl(
        "(define (domain corridor) (:predicates (at ?p) (next ?a ?b)) (:action go :parameters (?a ?b) "
        ":precondition (and (at ?a) (next ?a ?b)) :effect (and (not (at ?a)) (at ?b)))) (define (problem walk) "
        f"(:domain corridor) (:objects {' '.join(places)}) (:init (at p0) {links}) (:goal (at p99)))"
    )
    dynamics = dynamics_of(mdp._model)
    assert [states.total() for states in dynamics.reaching(dynamics.start)] == [*range(1, 101), 100]
    assert fm.solve(mdp).value() == approx(-99)


def test_an_agent_that_draws_at_random_is_refused():
    pytest.importorskip("pyRDDLGym")
    mdp = fm.load(ROOT / "tests" / "saved" / "greenhouse.rddl")
    answers = itertools.cycle([{}, {mdp.actions[1].replace("(", "___").removesuffix(")"): True}])
    with pytest.raises(fm.InputError, match="draws at random"):
        fm.estimate(mdp, SimpleNamespace(sample_action=lambda _: next(answers)))


@pytest.mark.parametrize("name", ["weights", "layers", "in-time"])
def test_files_of_format_3_open(name):
    solution = fm.load_solution(ROOT / "tests" / "saved" / f"{name}-format-3.npz")
    expected = fm.solve(solution.mdp, objective=solution.objective)
    assert (solution.action(), solution.value()) == (expected.action(), approx(expected.value()))
