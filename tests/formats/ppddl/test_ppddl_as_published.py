"""PPDDL as people write it: tables of costs, repeated names, `either`, spare declarations, and long corridors."""

import cProfile
import itertools
import random
import re

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import factored_mse as fm
from factored_mse._model.dynamics import dynamics_of

ROADS = """(define (domain roads)
  (:requirements :typing :action-costs)
  (:types place)
  (:predicates (at ?p - place) (road ?a ?b - place) (ferry ?a ?b - place))
  (:functions (toll ?a ?b - place) (rate) - number (total-cost) - number)
  (:action drive
    :parameters (?a ?b - place)
    :precondition (and (at ?a) (road ?a ?b))
    :effect (and (not (at ?a)) (at ?b) (increase (total-cost) (toll ?a ?b)))))
(define (problem trip) (:domain roads)
  (:objects a b c - place)
  (:init (at a) (road a b) (road b c) (road a c) (ferry a c)
         (= (toll a b) 3) (= (toll b c) 4) (= (toll a c) 10) (= (rate) 1/2) (= (total-cost) 0))
  (:goal (at c)) (:metric minimize (total-cost)))
"""
PAYMENT, METRIC = "(increase (total-cost) (toll ?a ?b))", "(:metric minimize (total-cost))"
JUMP = "(:action jump :precondition (and (at a) (at b)) :effect (and (at c) (increase total-cost (toll b a))))"


@pytest.fixture
def load(tmp_path):
    def load(changes=None, text=ROADS):
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new, 1)
        (tmp_path / "file").write_text(text, encoding="utf-8")
        return fm.load(tmp_path / "file")

    return load


def q(mdp):
    return pytest.approx(list(fm.solve(mdp).q_values().values()))


@pytest.mark.parametrize(
    ("payment", "by_b", "direct"),
    [
        (PAYMENT, 7, 10),
        ("(decrease (total-cost) (- (toll ?a ?b)))", 7, 10),
        ("(decrease (reward) (toll ?a ?b))", 7, 10),
        ("(increase (reward) (- 1 (toll ?a ?b)))", 5, 9),
        ("(increase (total-cost) (rate))", 1, 0.5),
        ("(increase total-cost (+ 1 (* rate (toll ?a ?b))))", 5.5, 6),
        ("(increase (total-cost) (/ (toll a ?b) (rate)))", 26, 20),
        (f"(probabilistic 1/4 {PAYMENT})", 1.75, 2.5),
        (f"(when (at a) {PAYMENT})", 3, 10),
        ("(forall (?x - place) (when (road ?a ?x) (increase (total-cost) (toll ?a ?x))))", 17, 13),
        ("(forall (?a - place) (when (road ?a ?b) (increase (total-cost) (toll ?a ?b))))", 17, 14),
    ],
)
def test_costs_come_from_a_table(load, payment, by_b, direct):
    assert q(load({PAYMENT: payment, METRIC: ""})) == [-by_b, -direct]


def test_the_goal_reward_may_come_from_a_function(load):
    changes = {PAYMENT: "(decrease (reward) (toll ?a ?b))", METRIC: "(:goal-reward (* 100 (rate)))"}
    assert q(load(changes)) == [43, 40]


def test_an_entry_is_a_gain_or_a_loss_by_its_own_sign(load):
    model = load({"(toll a b) 3": "(toll a b) -3"})._model
    paid = [[term.topic for term in terms if not term.diagram.is_zero] for terms in model.costs]
    assert paid == [["reward for drive"], ["action cost"], ["action cost"]]


@pytest.mark.parametrize(
    "changes",
    [
        {"(at a)": "(at a) (road c a)"},
        {"(road ?a ?b))": "(road ?a ?b) (not (at ?b)))", "(at a)": "(at a) (road a a)"},
        {PAYMENT: f"{PAYMENT} (when (and (at a) (at b)) (increase (total-cost) (toll c c)))"},
        {"(:action": f"{JUMP} (:action"},
    ],
    ids=["from the goal", "contradictory", "under a condition", "from no reachable state"],
)
def test_a_table_needs_no_entry_that_no_run_can_pay(load, changes):
    assert q(load(changes)) == [-7, -10]


def test_a_missing_entry_is_never_taken_for_nothing(load):
    model = load({"(:action": f"{JUMP} (:action"})._model
    assert model.allowed[0].is_zero
    assert "give its cost a value" in model.why_forbidden(0, (0, 0, 1))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"(= (toll b c) 4)": ""}, "file:9:63: the action drive(b,c) can be taken, and needs (toll b c), which has no"),
        ({"(toll ?a ?b))": "(/ 1 (- (toll ?a ?b) 4)))"}, "needs (/ 1 (- (toll b c) 4)), which divides by zero"),
        ({"(toll ?a ?b))": "(/ 1 0))"}, "file:9:63: '(/ 1 0)' divides by zero"),
        ({"(toll ?a ?b))": "(/ (rate)))"}, "expected (/ NUMBER NUMBER), found '(/ (rate))'"),
        ({"(toll ?a ?b))": "(tol ?a ?b))"}, "'tol' is not declared in :functions; did you mean 'toll'?"),
        ({"(toll ?a ?b))": "(toll ?a))"}, "expected toll with 2 arguments, found '(toll ?a)'"),
        ({"(toll ?a ?b))": "(toll ?a ?c))"}, "there is no variable '?c' here"),
        ({"(toll ?a ?b))": "(toll ?a d))"}, "there is no object 'd'"),
        ({"(toll ?a ?b))": "(total-cost))"}, "'total-cost' is not supported here"),
        ({"(at ?b)": "(at ?b) (scale-up (toll ?b ?a) 2)"}, "'toll' is not supported here: actions change it"),
        ({"(rate) -": "(toll) -"}, "the function 'toll' is declared twice"),
        ({"(= (rate)": "(= (toll a b)"}, "file:13:62: '(toll a b)' is given two different values"),
        ({"(= (rate)": "(= (toll a)"}, "expected toll with 2 arguments, found '(toll a)'"),
        ({"(= (rate)": "(= (toll a d)"}, "there is no object 'd'"),
        ({"(toll a b) 3": "(toll a b) c"}, "expected a number, found 'c'"),
        ({"(road ?a ?b))": "(= rate 1))"}, "a condition cannot compare numbers"),
        ({METRIC: "(:goal-reward (toll c c))"}, "the :goal-reward needs (toll c c), which has no value in :init"),
        ({"(at ?b)": "(probabilistic (0.5 (at ?b)))"}, "file:9:47: a probability and its effect take no brackets"),
        ({"(at ?b)": "(probabilistic (0.5 (at ?b)) (0.5 (at ?a)))"}, "take no brackets of their own"),
        ({"(at ?b)": "(probabilistic 0.5 (at ?a) ((/ 1 2) (at ?b)))"}, "take no brackets of their own"),
        ({"(at ?b)": "(probabilistic (at ?b) 0.5)"}, "expected a number, found '(at ?b)'"),
        ({"(at ?b)": "(probabilistic (0.5) (at ?b))"}, "expected a number, found '(0.5)'"),
        ({"(:types": "(:derived (road ?a ?b) (ferry ?a ?b)) (:types"}, "predicates that are used, as 'road' is"),
        ({"(:predicates": "(:predicates (road)"}, "the predicate 'road' is declared twice"),
        ({METRIC: "(:metric maximize (total-time))"}, "write (:metric minimize (total-time))"),
        ({METRIC: "(:metric minimize goal-achieved)"}, "write (:metric maximize (goal-achieved))"),
        ({"c - place": "c - place A - lorry", "(:types": "(:types lorry"}, "case does not tell names apart"),
        (
            {"(:types": "(:constants c - depot) (:types depot"},
            "file:11:17: the object 'c' is declared twice, with the type 'place' here and the type 'depot' at ",
        ),
    ],
    ids=lambda each: each[-30:] if isinstance(each, str) else "",
)
def test_errors_give_their_cause_and_place(load, changes, complaint):
    with pytest.raises(fm.InputError, match=re.escape(complaint)):
        load(changes)


@pytest.mark.parametrize(
    "changes",
    [
        {":typing": ":typing :numeric-fluents :durative-actions :derived-predicates"},
        {"(:functions": "(:functions (fuel ?t - lorry) -number (home ?t) - place speed (speed ?t) (reward)"},
        {"(at a)": "(at a) (= (fuel nobody) 3) (= (fuel nobody) 4) (= (home a) b) (= (reward) 5) (= total-time 0)"},
        {"(at a)": "(and (at a) (= (toll a b) 3))"},
        {"(:types": "(:constants spare - lorry) (:types lorry - (either vehicle asset) asset - lorry"},
        {"(:types": "(:constants c - place) (:types", "a b c": "a b A c"},
        {"(:predicates": "(:predicates (spare ?x - nothing) (spare) (increase) (toll)"},
        {"(:types": "(:derived (back ?a ?b) (road ?b ?a)) (:types", "(:predicates": "(:predicates (back ?a ?b)"},
    ],
    ids=["requirements", "functions", "values", "repeated value", "types", "objects", "predicates", "derived"],
)
def test_what_is_declared_and_not_used_does_no_harm(load, changes):
    mdp = load(changes)
    assert (fm.solve(mdp).value(), mdp._model.caveats) == (pytest.approx(-7), ())


def test_a_fluent_that_nothing_reads_is_ignored(load):
    mdp = load({"(at ?b)": "(at ?b) (assign (rate) (* 2 (rate)))"})
    assert q(mdp) == [-7, -10]
    assert mdp._model.caveats == ("Only (total-cost) counts, so (rate) was ignored.",)


@pytest.mark.parametrize(
    ("metric", "payment", "costs", "caveat"),
    [
        ("minimize (total-time)", "", [1, 1, 1], None),
        ("minimize total-time", PAYMENT, [1, 1, 1], "so each action costs 1, and (total-cost) was ignored."),
        ("minimize total-time", "(decrease reward (toll c c))", [1, 1, 1], "and (reward) was ignored."),
        ("maximize (goal-achieved)", PAYMENT, [3, 10, 4], None),
        ("maximize goal-achieved", "", [1, 1, 1], "so each action costs 1."),
        ("maximize goal-achieved", f"{PAYMENT} (decrease reward 2)", [2, 2, 2], "(total-cost) was ignored."),
    ],
)
def test_the_metrics_of_time_and_arrival(load, metric, payment, costs, caveat):
    model = load({METRIC: f"(:metric {metric})", PAYMENT: payment})._model
    assert [sum(term.diagram.at((0, 1, 1)) for term in terms) for terms in model.costs] == costs
    assert [caveat in each for each in model.caveats] == ([True] if caveat else [])


def sailing(name):
    effect = "(and (not (at ?a)) (at ?b) (increase (total-cost) 5))"
    return f"(:action {name} :parameters (?a ?b - place) :precondition (and (at ?a) (ferry ?a ?b)) :effect {effect})"


def test_schemas_of_one_name_are_numbered_only_where_their_actions_would_clash(load):
    def first_actions(*names, changes=None):
        mdp = load({f"{PAYMENT})))": f"{PAYMENT})) {' '.join(map(sailing, names))})", **(changes or {})})
        return fm.solve(mdp).q_values()

    assert first_actions("drive") == pytest.approx({"drive(a,b)": -7, "drive(a,c)": -10, "drive-2(a,c)": -5})
    assert first_actions("drive", changes={"(road a c)": ""}) == pytest.approx({"drive(a,b)": -7, "drive(a,c)": -5})
    assert list(first_actions("drive", "drive-2", "drive"))[2:] == ["drive-3(a,c)", "drive-2(a,c)", "drive-4(a,c)"]


@pytest.mark.parametrize(
    ("kind", "fitting"),
    [
        ("car", "c"),
        ("(either car boat)", "c b o d"),
        ("(either car plane)", "c p"),
        ("(either vehicle plane)", "c b p o d"),
        ("vehicle", "c b o d"),
        ("duck", "d"),
        ("object", "c b p o d"),
    ],
)
def test_an_object_of_either_type_fits_only_what_takes_both(load, kind, fitting):
    text = f"""(define (domain d) (:types car boat - vehicle plane - object duck - (either car boat))
      (:predicates (done)) (:action use :parameters (?x - {kind}) :effect (done)))
      (define (problem p) (:domain d) (:objects c - car b - boat p - plane o - (either car boat) d - duck)
      (:goal (done)))"""
    assert list(load(text=text).actions) == [f"use({name})" for name in fitting.split()]


def corridor(places):
    roads = " ".join(f"(road p{i} p{i + 1}) (road p{i + 1} p{i})" for i in range(places - 1))
    return f"""(define (domain d) (:predicates (at ?a) (road ?a ?b))
      (:action go :parameters (?a ?b) :precondition (and (at ?a) (road ?a ?b))
        :effect (probabilistic 0.8 (and (not (at ?a)) (at ?b)))))
      (define (problem p) (:domain d) (:objects {" ".join(f"p{i}" for i in range(places))})
      (:init (at p0) {roads}) (:goal (at p{places - 1})))"""


def test_ordering_an_actions_tables_takes_no_more_calls_in_a_longer_corridor(load):
    def calls(places):
        dependencies = load(text=corridor(places))._model.dependencies
        with cProfile.Profile() as profile:
            orders = dependencies.summing_orders(range(places))
        return sum(entry.callcount for entry in profile.getstats()) / len(orders)

    assert calls(100) < 1.5 * calls(20)


@pytest.mark.parametrize("seed", range(20))
def test_tables_are_summed_in_the_preferred_order_as_far_as_their_arcs_allow(load, seed):
    chance, atoms = random.Random(seed), [f"(p{i})" for i in range(9)]
    shuffled = iter(chance.sample(atoms, 9))
    draws = " ".join(f"(probabilistic 0.5 (and {' '.join(itertools.islice(shuffled, k))}))" for k in (3, 2, 2, 1, 1))
    text = f"""(define (domain d) (:predicates {" ".join(atoms)}) (:action act :effect (and {draws})))
      (define (problem p) (:domain d) (:goal (p0)))"""
    dependencies, preferred = load(text=text)._model.dependencies, chance.sample(range(9), 9)
    graph = nx.DiGraph((child, parent) for parent, child in dependencies.same_step_arcs)
    graph.add_nodes_from(preferred)
    assert dependencies.summing_orders(preferred) == [list(nx.lexicographical_topological_sort(graph, preferred.index))]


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
