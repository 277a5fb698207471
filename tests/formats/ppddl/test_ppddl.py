"""The PPDDL reader: against an interpreter that lists outcomes, on the competitions' files, and on bad input."""

import gzip
import json
import math
import os
import random
import re

import numpy as np
import pytest
from conftest import SHARED, slow_after
from ppddl_oracle import Program

import factored_mse as fm
from factored_mse._model.dynamics import dynamics_of
from factored_mse._rewards.components import Components

PUBLIC = SHARED.parent / "ppddl"
EXPECTED = json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.exists() else []

DOMAIN = """; A courier on icy roads.
(define (domain Courier)
  (:requirements :typing :made-up)
  (:types town - place)
  (:constants depot - place)
  (:predicates (at ?p - place) (road ?a ?b) (icy ?p -place) (intact) (shaken))
  (:action Drive
    :parameters (?from ?to - place)
    :precondition (and (at ?from) (road ?from ?to) intact)
    :effect (and (decrease (reward) 2) (not (at ?from)) (AT ?to)
                 (when (icy ?to) (probabilistic .25 (and (not (intact)) (shaken) (decrease reward 40)))))))
"""
PROBLEM = """(define (problem round) (:domain courier)
  (:objects york hull leeds - town)
  (:init (at depot) (intact) (road depot hull) (road depot york) (road york hull) (road leeds york) (icy hull))
  (:goal (and (at hull) (intact))) (:goal-reward 100) (:metric maximize (reward)))
"""


@pytest.fixture
def read(tmp_path):
    def read(domain=DOMAIN + PROBLEM, problem=None, **options):
        (tmp_path / "domain").write_text(domain, encoding="utf-8")
        if problem is not None:
            (tmp_path / "problem").write_text(problem, encoding="utf-8")
        return fm.load(
            tmp_path / "domain", instance=None if problem is None else tmp_path / "problem", **options
        )._model

    return read


def task(effect, *, parameters="", precondition="", init="", objects=2, rest="(:goal (g))"):
    return f"""(define (domain d) (:predicates (g) (h) (p ?x) (q ?x) (link ?x ?y))
      (:action act :parameters ({parameters}) :precondition (and {precondition}) :effect (and {effect})))
      (define (problem one) (:domain d) (:objects {" ".join(f"o{i}" for i in range(objects))}) (:init {init}) {rest})"""


def values(model, true):
    return [int(name not in true) for name in model.names.variables]


def reward(model, action, true=()):
    return -sum(term.diagram.at(values(model, true)) for term in model.costs[model.names.action(action)])


def distribution(model, factors):
    """Of a product over current variables, by the set of variables that are true."""
    joint = math.prod(factors, start=model.manager.one)
    rows = joint.states()
    sets = (frozenset(np.array(model.names.variables)[row == 0].tolist()) for row in rows)
    return dict(zip(sets, joint.at_each(rows).tolist(), strict=True))


def successors(model, action, true):
    manager, tables = model.manager, []
    for table in model.cpts[model.names.action(action)]:
        for x, value in enumerate(values(model, true)):
            table = table.restrict(x, value)
        tables.append(table)
    return distribution(model, manager.transfer(tables, {manager.next(x): x for x in range(manager.n)}))


def same_model(one, other):
    def described(model):
        diagrams = [*(f for row in model.cpts for f in row), *model.terms, *model.allowed, *model.start, model.goal]
        return model.names, [part.tolist() for part in model.manager.list_nodes(diagrams)]

    return described(one) == described(other)


@pytest.mark.filterwarnings("ignore:.*the goal can never hold")
@pytest.mark.parametrize("seed", slow_after(10, range(int(os.environ.get("PPDDL_SEEDS", "60")))))
def test_random_programs_mean_what_an_interpreter_says(read, seed):
    chance = random.Random(seed)
    program = Program(chance)
    model = read(program.text())
    changing, start = frozenset(model.names.variables), program.start()
    (static,) = {state - changing for state in start}
    assert distribution(model, model.start) == pytest.approx({s & changing: p for s, p in start.items()}, rel=1e-12)
    found = list(start)
    for _ in range(8):
        if not found:
            break
        moves = program.moves(state := found.pop(chance.randrange(len(found))))
        assert [a for a, f in zip(model.names.actions, model.allowed, strict=True) if f.at(values(model, state))] == [
            *moves
        ]
        for action, (after, earned) in moves.items():
            assert {successor - changing for successor in after} == {static}
            expected = {successor & changing: float(p) for successor, p in after.items()}
            assert successors(model, action, state) == pytest.approx(expected, rel=1e-12)
            assert reward(model, action, state) == pytest.approx(float(earned), abs=1e-11)
            found += (successor for successor in after if successor != state and successor not in found)


def public(entry):
    domain, *problem = (PUBLIC / file for file in entry["files"])
    return fm.load(domain, instance=problem[0] if problem else None)._model


@pytest.mark.slow
@pytest.mark.parametrize("entry", [e for e in EXPECTED if e["tier"] == "core"], ids=lambda entry: entry["files"][-1])
def test_competition_problems_have_the_right_states_and_first_actions(entry):
    dynamics = dynamics_of(model := public(entry))
    assert dynamics.count(dynamics.reachable(dynamics.start)) == entry["states"]
    first = {a for a, f in zip(model.names.actions, dynamics.allowed, strict=True) if not (f * dynamics.start).is_zero}
    assert first == set(entry["q"])


def test_only_what_can_be_reached_is_grounded_and_it_is_named_in_declared_order(read):
    model = read()
    assert model.names.variables == ("at(depot)", "at(york)", "at(hull)", "intact", "shaken")
    assert set(model.names.values) == {("true", "false")}
    assert model.names.actions == ("drive(depot,york)", "drive(depot,hull)", "drive(york,hull)")
    assert (model.timing.discount, model.timing.horizon, model.caveats) == (1, None, ())
    assert model.why_forbidden(2, values(model, {"at(depot)", "intact"})) == (
        "its precondition (at york) does not hold where at(york) = false"
    )


def test_facts_that_change_together_stay_correlated_and_the_rest_are_untouched(read):
    model = read()
    assert successors(model, "drive(depot,hull)", {"at(depot)", "intact"}) == {
        frozenset({"at(hull)", "intact"}): 0.75,
        frozenset({"at(hull)", "shaken"}): 0.25,
    }
    assert model.dependencies.same_step_arcs == [(3, 4)]
    assert [x for x in range(5) if model.cpts[0][x] == model.manager.same(x)] == [2, 3, 4]


def test_rewards_are_components_named_as_their_author_would(read):
    parts = Components(read(), "costs").parts
    assert {part.name: part.leaves.tolist() for part in parts} == {
        "action cost": [-2],
        "penalty when intact becomes false and shaken becomes true": [-10, 0],
        "goal reward": [0, 75],
    }
    each = "(forall (?x) (and (when (p ?x) (increase (reward) 1)) (probabilistic 1/2 (p ?x))))"
    parts = Components(
        read(task(f"(g) (increase (reward) 3) (probabilistic 0.5 (decrease (reward) 1)) {each}")), "costs"
    ).parts
    assert [(part.name, part.topic) for part in parts] == [
        ("reward for act", "reward for act"),
        ("penalty for act", "penalty for act"),
        ("reward while p is true (o0)", "reward while p is true"),
        ("reward while p is true (o1)", "reward while p is true"),
    ]


@pytest.mark.parametrize(
    ("effect", "metric", "earned", "caveat"),
    [
        ("(increase (reward) 3)", "", 13, None),
        ("(decrease (reward) (* 2 (/ 3 4)))", "maximize (reward)", 8.5, None),
        ("(increase (reward) 3)", "minimize (reward)", -13, None),
        ("(increase (total-cost) 3)", "", -3, "Only (total-cost) counts, so :goal-reward was ignored."),
        ("(increase (total-cost) 3)", "minimise total-cost", -3, "Only (total-cost) counts"),
        ("(increase (total-cost) 3)", "maximize (total-cost)", 3, "Only (total-cost) counts"),
        ("(increase (total-cost) 3) (increase (reward) 1)", "maximize (reward)", 11, "(total-cost) was ignored"),
        ("", "maximize (reward)", -1, "so each action costs 1, and :goal-reward was ignored."),
    ],
)
def test_metrics(read, effect, metric, earned, caveat):
    model = read(task(f"(g) {effect}", rest=f"(:goal (g)) (:goal-reward 10) {metric and f'(:metric {metric})'}"))
    assert reward(model, "act") == earned
    assert [caveat in each for each in model.caveats] == ([True] if caveat else [])


def test_deletions_come_first_and_probabilities_are_exact(read):
    tenths = " ".join(f"0.1 (and (g) (p o{i}))" for i in range(10))
    model = read(task(f"(h) (not (h)) (probabilistic {tenths})", objects=10))
    assert successors(model, "act", ()) == pytest.approx({frozenset({"g", "h", f"p(o{i})"}): 0.1 for i in range(10)})
    assert model.cpts[0][0] == model.manager.indicator(model.manager.next(0), 0)


def test_many_draws_make_no_joint_table(read):
    apart = "(probabilistic 0.3 (and (p ?x) (q ?x))) (when (p ?x) (probabilistic 0.1 (g)))"
    model = read(task(f"(forall (?x) (and {apart}))", objects=50), time_limit=60)
    assert len(model.dependencies.same_step_arcs) == 50
    true = values(model, {f"p(o{i})" for i in range(20)})
    assert model.cpts[0][0].at(true + [0] * len(true)) == pytest.approx(1 - 0.9**20, rel=1e-14)


def test_a_fact_that_reveals_the_outcome_is_the_one_parent_of_the_others(read):
    model = read(task("(probabilistic 0.5 (and (forall (?x) (p ?x)) (g)))", precondition="(not (g))", objects=50))
    assert model.dependencies.same_step_arcs == [(0, x) for x in range(1, 51)]


def test_atoms_that_a_quantifier_ties_together_are_neighbours(read):
    goal = "(:goal (exists (?x) (and (p ?x) (q ?x))))"
    model = read(task("(p ?a) (probabilistic 0.5 (q ?a))", parameters="?a", objects=50, rest=goal), time_limit=60)
    assert model.names.variables[:3] == ("p(o0)", "q(o0)", "p(o1)")
    assert model.goal.size() == 102


def test_a_goal_that_is_given_replaces_the_problems_own_and_its_reward(read):
    for text in DOMAIN + PROBLEM, DOMAIN + PROBLEM.replace("(:goal (and (at hull) (intact)))", ""):
        model = read(text, goal="at(york) = true")
        assert model.goal == model.manager.indicator(1, 0)
        assert reward(model, "drive(depot,hull)") == -12
        assert model.caveats == ("No :goal of the problem's own is in use, so :goal-reward was ignored.",)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no paths here")
def test_a_file_may_be_a_pipe(read):
    reading, writing = os.pipe()
    with open(reading), open(writing, "w") as pipe:
        pipe.write(DOMAIN + PROBLEM)
        pipe.close()
        assert same_model(fm.load(f"/dev/fd/{reading}")._model, read())


def test_an_undeclared_object_in_a_condition_is_false(read):
    with pytest.warns(fm.ModelWarning, match=r"domain:2:\d+: there is no object 'o9'"):
        model = read(task("(when (or (p o9) (= o9 o9)) (h)) (when (not (p o9)) (g))"))
    assert model.names.variables == ("g",)


def test_goals_that_are_missing_impossible_or_already_met(read):
    assert read(task("(g)", rest=""), discount=0.5).goal is None
    assert read(task("(g)", rest=""), horizon=3).timing.horizon == 3
    with pytest.warns(fm.ModelWarning, match="the goal can never hold"):
        assert read(task("(h)")).goal.is_zero
    assert read(task("(h)", init="(g)")).allowed[0].is_zero


def test_a_discounted_problem_is_solved(tmp_path):
    (path := tmp_path / "file").write_text(task("(probabilistic 1/4 (g)) (when (g) (increase (reward) 1))", rest=""))
    assert fm.solve(fm.load(path, discount=0.5)).value() == pytest.approx(0.5 * 0.25 * 2 / (1 - 0.5 * 0.75), abs=1e-6)


def test_files_in_any_arrangement_and_as_people_save_them(read, tmp_path):
    model, other = read(), PROBLEM.replace("round", "other").replace("(icy hull)", "")
    for files in [(PROBLEM + DOMAIN,), (DOMAIN, PROBLEM), (PROBLEM, DOMAIN), (DOMAIN + other, DOMAIN + PROBLEM)]:
        assert same_model(read(*files), model)
    text = DOMAIN + PROBLEM
    saved = [text.upper().encode(), text.replace("\n", "\r").encode(), gzip.compress(text.encode())]
    saved += [text.replace("\n", "\r\n").encode("utf-8-sig"), b"; caf\xe9\n(in-package 'pddl)" + text.encode()]
    for data in saved:
        (tmp_path / "saved").write_bytes(data)
        assert same_model(fm.load(tmp_path / "saved")._model, model)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("(AT ?to)", "(att ?to)", "domain:10:58: there is no predicate 'att'; did you mean 'at'?"),
        ("(AT ?to)", "(at ?to ?to)", "domain:10:57: expected at with 1 argument, found '(at ?to ?to)'"),
        ("(AT ?to)", "(at ?too)", "domain:10:61: there is no variable '?too' here"),
        ("(AT ?to)", "(at hul)", "there is no object 'hul'; did you mean 'hull'?"),
        ("(AT ?to)", "(or (at ?to))", "expected an effect, found '(or (at ?to))'"),
        ("(AT ?to)", "(oneof (at ?to) (and))", "'oneof' gives no probabilities"),
        ("(AT ?to)", "(at ?to", "domain:2:1: this bracket is never closed"),
        ("(icy hull))", "(icy hull))))", "domain:14:113: this bracket closes nothing"),
        ("(AT ?to)", "(increase (fuel ?to) 1)", "domain:10:67: the numeric fluent 'fuel' is not declared"),
        ("(reward) 2", "(reward) (length ?to)", "the numeric fluent 'length' is not declared"),
        ("(icy ?to)", "(> (fuel) 0)", "the numeric fluent 'fuel' is not supported"),
        ("(icy ?to)", "(= (reward) 0)", "a condition cannot compare numbers"),
        ("(icy hull)", "(when (intact) (icy hull))", "expected atoms, alone or under"),
        ("(:types", "(:derived (intact) (and)) (:types", "a domain cannot have ':derived'"),
        ("(decrease (reward)", "(assign (reward)", "can only be increased or decreased"),
        ("(decrease (reward)", "(decrease (total-cost)", None),
        (".25", "1.25", "expected a probability, from 0 to 1, found '1.25'"),
        (".25", "1/0", "expected a number, found '1/0'"),
        (".25", "4/5 (shaken) .25", "these probabilities sum to more than 1, by 0.05"),
        (".25", "", "expected (probabilistic PROBABILITY EFFECT ...)"),
        ("- town)", "- twon)", "there is no type 'twon'; did you mean 'town'?"),
        (":effect", ":effects", "expected :effect, found ':effects'"),
        ("maximize (reward)", "minimize (fuel)", "the metric '(fuel)' is not supported"),
        (
            "(:domain courier)",
            "(:domain post)",
            "the problem is of the domain 'post', but the domain given is 'courier'",
        ),
        ("(:goal (and (at hull) (intact)))", "", "no :goal, so it needs a discount or a horizon"),
        ("(at depot) (intact)", "(at depot)", "no action is allowed at the start"),
        (PROBLEM, "", "there is a domain but no problem"),
        (DOMAIN, "", "there is a problem but no domain"),
        (PROBLEM, PROBLEM * 2, "domain:16:1: 'round' is a second problem"),
    ],
    ids=lambda text: str(text)[:24],
)
def test_errors_give_their_cause_and_place(read, old, new, complaint):
    text = (DOMAIN + PROBLEM).replace(old, new)
    if complaint is None:
        text, complaint = text.replace("(:metric maximize (reward))", ""), "a :metric must say which counts"
    with pytest.raises(fm.InputError, match=re.escape(complaint)):
        read(text)


def test_a_task_in_which_nothing_changes_is_refused(read):
    with pytest.raises(fm.ModelError, match="there is only one state"):
        read(task("(g)", init="(g)"))


@pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")
def test_a_damaged_file_loads_or_gets_an_error_of_ours(read):
    chance, words, refused = random.Random(0), re.findall(r";.*\n|[()]|[^\s()]+", DOMAIN + PROBLEM), 0
    for _ in range(400):
        damaged = list(words)
        place = chance.choice([i for i, word in enumerate(words) if i > 2 and word not in "()"])
        damaged[place] = chance.choice(["", "()", "(())", "-", f"({words[place]})", chance.choice(words)])
        try:
            read(" ".join(damaged))
        except fm.InputError:
            refused += 1
    assert 200 < refused < 400


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (task("(g)", parameters="?a ?b ?c ?d ?e", objects=100), "ground actions is past the limit of 10,000"),
        (task("(forall (?a ?b) (link ?a ?b))", objects=100), "atoms that can change is past the limit of 2,000"),
        (task("(forall (?a ?b ?c ?d ?e) (g))", objects=100), "atoms and bindings, at the action act"),
        (task("(and " * 200 + ")" * 200), "nested past the limit of 100"),
        (task("(forall (?x) (probabilistic 0.5 (and (p ?x) (g))))", objects=40), "act changes too many atoms together"),
    ],
    ids=["actions", "variables", "bindings", "nesting", "correlation"],
)
def test_limits(read, text, complaint):
    with pytest.raises(fm.LimitError, match=complaint):
        read(text, time_limit=60)


def test_parameters_are_joined_and_not_multiplied(read):
    path = "(p ?a) (link ?a ?b) (link ?b ?c) (link ?c ?d) (link ?d ?e)"
    init = "(p o0)" + "".join(f"(link o{i} o{i + 1})" for i in range(199))
    text = task("(p ?e)", parameters="?a ?b ?c ?d ?e", precondition=path, init=init, objects=200, rest="(:goal (p o8))")
    assert len(read(text).names.actions) == 49
