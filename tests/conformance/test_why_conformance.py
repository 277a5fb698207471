"""`why` and reweighting on every engine: the public answers on random problems, against brute force."""

import functools
import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from conformance_checks import (
    CLOSE,
    assert_by_action,
    assert_close,
    assert_diagram,
    by_action,
    members,
    numbers_and_rest,
    optimal_visits,
    place,
    solved,
)
from conftest import ENGINES, slow_after
from oracle import ROUNDING, leads
from random_problems import SMALL, TANGLED, Question, problem

import factored_mse as fm

MODEST = [*SMALL, *TANGLED]
EVERY = [*MODEST, "bystanders-guarded", "relay", "relay-horizon"]

every_problem = pytest.mark.parametrize("name", slow_after(4, EVERY))
some_problems = pytest.mark.parametrize("name", slow_after(1, MODEST[::11]))


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@functools.cache
def questions(name):
    p, rng = problem(name), np.random.default_rng(5)
    more = rng.permutation(np.flatnonzero(p.oracle.live))[: 3 * (name in TANGLED)]
    return [*p.questions, *(Question(int(s), p.oracle.decisions[-1 - bool(p.horizon)]) for s in more)]


@functools.cache
def answers(name, engine):
    p = problem(name)
    return [(question, solved(name, engine).why(**place(p, question)).to_dict()) for question in questions(name)]


@functools.cache
def components(name):
    """Each one's source, and its amount by action and state, as `explain` lists them."""
    p = problem(name)
    listed = solved(name, ENGINES[0]).explain(**place(p, p.questions[0])).to_dict()["components"]
    found = [(c["source"], sum(each["reward"] * members(p, each) for each in c["scenarios"])) for c in listed]
    assert_close(sum(amounts for _, amounts in found), p.oracle.net)
    return found


@functools.cache
def component_shares(name, question):
    """By first action and component."""
    before, last = optimal_visits(name, question)
    return np.transpose(
        [np.tensordot(before, f, 2) + last @ f[0] * (source == "reward") for source, f in components(name)]
    )


def true_shares(name, question, answer):
    """By first action and topic."""
    shares = component_shares(name, question)
    return np.transpose([shares[:, topic["components"]].sum(axis=1) for topic in answer["topics"]])


def beaten(p, question):
    s, t = question
    return np.flatnonzero(p.oracle.allowed[:, s] & ~p.oracle.tied(t)[:, s])


def true_scope(p, s):
    return p.oracle.live if p.start is None else p.oracle.reachable([p.start, s])


def assert_reasons(name, question, answer, rivals):
    p, shares = problem(name), true_shares(name, question, answer)
    advice = p.oracle.advice(question.steps_left)[question.state]
    differences, reasons = shares[advice] - shares, [reason["topic"] for reason in answer["reasons"]]
    assert (answer["minimal"], answer["sufficient"]) == (True, True)
    if not len(rivals):
        assert reasons == []
        return
    assert len(set(reasons)) == len(reasons)
    assert (leads(differences[rivals], reasons) > ROUNDING).all()
    for fewer in itertools.combinations(range(shares.shape[1]), len(reasons) - 1):
        assert leads(differences[rivals], fewer).min() <= CLOSE, f"the topics {fewer} would do"
    for reason in answer["reasons"]:
        against = p.action_names.index(reason["against"])
        assert against in rivals
        assert reason["gain"] > 0
        assert_close(reason["gain"], differences[against, reason["topic"]])
    assert answer["reasons"][0]["against"] == answer["rival"]


def assert_next(p, s, answer):
    pair = [answer["action"], answer["rival"]]
    ours, theirs = (p.oracle.marginals(p.action_names.index(action), s) for action in pair)
    distances = np.array([np.abs(one - other).sum() / 2 for one, other in zip(ours, theirs, strict=True)])
    listed = [int(entry["variable"][1:]) for entry in answer["next"]]
    assert sorted(listed) == np.flatnonzero(distances > ROUNDING).tolist()
    assert (np.diff(distances[listed]) <= ROUNDING).all()
    for x, entry in zip(listed, answer["next"], strict=True):
        assert entry["probability"] == {
            action: pytest.approx({f"v{v}": row[x][v] for v in np.flatnonzero(row[x])}, abs=ROUNDING)
            for action, row in zip(pair, (ours, theirs), strict=True)
        }


def assert_because(p, question, answer, scope):
    s, t = question
    holds, same = p.oracle.tied(t)[p.oracle.advice(t)[s]], p.states == p.states[s]

    def share(facts):
        return holds[scope & same[:, list(facts)].all(axis=1)].mean()

    def variables(facts):
        assert facts.items() <= p.named(s).items()
        return [int(variable[1:]) for variable in facts]

    because = variables(answer["because"])
    assert answer["scope"]["states"] == scope.sum()
    assert share(because) == 1
    assert all(share({*because} - {x}) < 1 for x in because), "a fact can be dropped"
    if because:
        fewer = itertools.combinations(range(len(p.arities)), min(len(because) - 1, 4))
        assert all(share(facts) < 1 for facts in fewer), "fewer facts would do"
    if len(because) <= 4:
        assert answer["mostly"] is None
        return
    mostly = variables(answer["mostly"]["facts"])
    assert len(mostly) == 3
    assert_close(answer["mostly"]["share"], share(mostly), 0)
    assert_close(share(mostly), max(map(share, itertools.combinations(because, 3))), 0)


def assert_unless(p, question, answer, scope):
    s, t = question
    advice, changes = p.oracle.advice(t)[s], (p.states != p.states[s]).sum(axis=1)
    exceptions, allowed = scope & ~p.oracle.tied(t)[advice], p.oracle.allowed[advice]
    nearest = exceptions & (changes == changes[exceptions].min(initial=len(p.arities)))
    listed = [p.number(p.named(s) | entry["changes"]) for entry in answer["unless"]]
    assert len(set(listed)) == len(listed) == min(3, nearest.sum())
    assert nearest[listed].all()
    assert allowed[listed].tolist() == sorted(allowed[nearest].tolist(), reverse=True)[:3]
    for there, entry in zip(listed, answer["unless"], strict=True):
        assert len(entry["changes"]) == changes[there]
        assert (entry["action"], entry["forbidden"]) == (p.action_names[p.oracle.advice(t)[there]], not allowed[there])


@pytest.mark.slow
def test_the_questions_are_worth_asking():
    seen = Counter()
    for name in EVERY:
        p = problem(name)
        for (s, t), answer in answers(name, ENGINES[0]):
            forbidden = {entry["forbidden"] for entry in answer["unless"]}
            rivals = [p.action_names.index(answer[key] or answer["action"]) for key in ("action", "rival")]
            following = {f"x{cpt.variable}" for a in rivals for cpt in p.actions[a].cpts if cpt.same_step}
            features = {
                "two reasons": len(answer["reasons"]) == 2,
                "three reasons or more": len(answer["reasons"]) >= 3,
                "a reason for a lesser rival": any(r["against"] != answer["rival"] for r in answer["reasons"]),
                "a topic of several components": any(topic["components"][1:] for topic in answer["topics"]),
                "a tie": len(answer["tied"]) > 1,
                "a same-step parent": any(entry["variable"] in following for entry in answer["next"]),
                "four facts": len(answer["because"]) == 4,
                "mostly": answer["mostly"] is not None,
                "nothing would change it": not answer["unless"],
                "two changes or more": any(len(entry["changes"]) >= 2 for entry in answer["unless"]),
                "worse here and forbidden there": len(forbidden) == 2,
                "a state out of reach": not p.reach[s],
                "fewer steps left": t != p.horizon,
            }
            seen.update({feature: int(has) for feature, has in features.items()})
    assert {feature: times for feature, times in seen.items() if times < 5} == {}


@every_problem
def test_topics_partition_the_components_and_their_shares_add_up_to_q(name, engine):
    p = problem(name)
    for question, answer in answers(name, engine):
        (s, t), topics = question, answer["topics"]
        tied = [p.action_names[a] for a in np.flatnonzero(p.oracle.tied(t)[:, s])]
        assert (answer["state"], answer["steps_left"]) == (p.named(s), t)
        assert (answer["action"], answer["tied"]) == (tied[0], tied)
        assert sorted(c for topic in topics for c in topic["components"]) == list(range(len(components(name))))
        assert len({topic["name"] for topic in topics}) == len(topics)
        for topic, shares in zip(topics, true_shares(name, question, answer).T, strict=True):
            assert_by_action(topic["share"], by_action(p, shares, s), CLOSE)
        total = {action: sum(topic["share"][action] for topic in topics) for action in answer["q"]}
        assert_by_action(total, by_action(p, p.oracle.q(t)[:, s], s), CLOSE)


@every_problem
def test_no_fewer_reasons_beat_every_rival(name, engine):
    p = problem(name)
    for question, answer in answers(name, engine):
        s, t = question
        assert_reasons(name, question, answer, beaten(p, question))
        assert answer["rival"] == answer["runner_up"]
        if answer["rival"] is None:
            assert (p.oracle.threshold(t)[s], answer["next"]) == (-np.inf, [])
        else:
            assert_close(p.oracle.q(t)[p.action_names.index(answer["rival"]), s], p.oracle.threshold(t)[s], 0)
            assert_next(p, s, answer)


@pytest.mark.parametrize("name", slow_after(1, MODEST[::5]))
def test_no_fewer_reasons_beat_the_one_rival_asked_about(name, engine):
    p = problem(name)
    question, general = answers(name, engine)[1]
    for rival in general["q"]:
        answer = solved(name, engine).why(**place(p, question), rival=rival).to_dict()
        assert answer["rival"] == rival
        assert_reasons(name, question, answer, [a for a in beaten(p, question) if p.action_names[a] == rival])
        assert_next(p, question.state, answer)
        for key in ("action", "runner_up", "scope", "because", "mostly", "unless"):
            assert answer[key] == general[key]


@every_problem
def test_because_and_unless(name, engine):
    p = problem(name)
    for question, answer in answers(name, engine):
        assert answer["scope"]["kind"] == ("all" if p.start is None else "reachable")
        assert_because(p, question, answer, scope := true_scope(p, question.state))
        assert_unless(p, question, answer, scope)
        assert len(answer["caveats"]) == (not p.reach[question.state])


@pytest.mark.parametrize("name", slow_after(1, [name for i, name in enumerate(MODEST) if i % 12 >= 4 and i % 7 == 0]))
def test_the_scope_follows_the_options_of_solve(name, engine):
    p = problem(name)
    question, start = p.questions[0], p.questions[1].state
    cases = [({"start": p.named(start)}, "reachable", p.oracle.reachable([start, question.state]))]
    if p.oracle.live.all():
        cases.append(({"all_states": True}, "all", p.oracle.live))
    for options, kind, scope in cases:
        solution = p.solve(engine, **options)
        for each in (solution, pickle.loads(pickle.dumps(solution))):
            answer = each.why(**place(p, question)).to_dict()
            assert answer["scope"]["kind"] == kind
            assert_because(p, question, answer, scope)
            assert_unless(p, question, answer, scope)


@some_problems
def test_a_solver_that_is_stopped_early_gives_only_reasons_against_truly_worse_actions(name, engine):
    p = problem(name)
    s, t = question = p.questions[0]
    answer, q = p.solve(engine, max_iterations=8).why(**place(p, question)).to_dict(), p.oracle.q(t)[:, s]
    assert_by_action(answer["q"], by_action(p, q, s), answer["error_bound"])
    assert any("Not converged" in caveat for caveat in answer["caveats"]) == (not answer["converged"])
    for reason in answer["reasons"]:
        assert q[p.action_names.index(answer["action"])] > q[p.action_names.index(reason["against"])]


def reweighted_oracle(name, topics, weights):
    p, factors = problem(name), np.ones(len(components(name)))
    for topic in topics:
        factors[topic["components"]] = weights.get(topic["name"], 1)
    parts = [(source, factor * f) for factor, (source, f) in zip(factors, components(name), strict=True)]
    reward = sum((f[0] for source, f in parts if source == "reward"), np.zeros(p.oracle.size))
    return p.oracle.earning(reward, sum(f for _, f in parts))


@pytest.mark.parametrize("name", slow_after(1, MODEST[::5]))
def test_reweighted_models_have_the_values_of_their_weights(name, engine, tmp_path):
    p, rng = problem(name), np.random.default_rng(6)
    question, answer = answers(name, engine)[0]
    topics = answer["topics"]
    first, second = ({topic["name"]: float(rng.choice([0.25, 1, 3])) for topic in topics} for _ in range(2))
    second[topics[rng.integers(len(topics))]["name"]] = 0

    def solved_with(mdp, weights):
        solution, oracle = fm.solve(mdp, engine=engine), reweighted_oracle(name, topics, weights)
        assert_diagram(p, solution.value_diagram(), oracle.values(), CLOSE)
        return solution

    once = solved_with(solved(name, engine).mdp.reweighted(first), first)
    again = once.why(**place(p, question)).to_dict()["topics"]
    assert [(t["name"], t["components"]) for t in again] == [(t["name"], t["components"]) for t in topics]
    once.save(path := tmp_path / "saved")
    solved_with(fm.load(path).reweighted(second), {topic: first[topic] * second[topic] for topic in first})


@functools.cache
def tipping_points(name, engine):
    p = problem(name)
    return solved(name, engine).why(**place(p, p.questions[0]), tipping=True).to_dict()


TIPPED = [*list(SMALL)[1::10], "small-6"]


@pytest.mark.parametrize("name", slow_after(1, TIPPED))
def test_the_advice_holds_on_one_side_of_a_tipping_point_and_not_on_the_other(name, engine):
    p, answer = problem(name), tipping_points(name, engine)
    (s, t), topics, advice = p.questions[0], answer["topics"], p.action_names.index(answer["action"])

    def shortfalls(point, weight):
        q = reweighted_oracle(name, topics, {topics[point["topic"]]["name"]: weight}).q(t)[:, s]
        return q.max() - q

    if len(topics) > 1:
        assert {reason["topic"] for reason in answer["reasons"]} <= {point["topic"] for point in answer["tipping"]}
    for point in answer["tipping"]:
        if point["weight"] is None:
            assert (point["holds_at"], point["action"]) == (None, None)
            assert all(shortfalls(point, weight)[advice] <= CLOSE for weight in (0.001, 1000))
            continue
        assert point["holds_at"] == pytest.approx(point["weight"], rel=0.0101)
        assert abs(point["holds_at"] - 1) < abs(point["weight"] - 1)
        assert shortfalls(point, point["holds_at"])[advice] <= CLOSE
        beyond = shortfalls(point, point["weight"])
        assert beyond[advice] > ROUNDING
        assert beyond[p.action_names.index(point["action"])] <= CLOSE


def test_tipping_points_lie_above_one_below_one_and_nowhere():
    weights = [point["weight"] for name in TIPPED for point in tipping_points(name, ENGINES[0])["tipping"]]
    sides = Counter(weight and weight > 1 for weight in weights)
    assert min(sides[True], sides[False], sides[None]) >= 2


@some_problems
def test_saved_and_pickled_solutions_give_the_same_answers(name, engine, tmp_path):
    p, solution = problem(name), solved(name, engine)
    solution.save(path := tmp_path / "saved")
    for opened in (fm.load_solution(path), pickle.loads(pickle.dumps(solution))):
        for question, answer in answers(name, engine)[:2]:
            numbers, rest = numbers_and_rest(answer)
            why = opened.why(**place(p, question))
            assert numbers_and_rest(why.to_dict()) == (pytest.approx(numbers, abs=1e-7), rest)
            assert str(why) == str(solution.why(**place(p, question)))
    copied = pickle.loads(pickle.dumps(why))
    assert (type(copied), str(copied), copied.to_dict()) == (type(why), str(why), why.to_dict())


@some_problems
def test_no_answer_depends_on_earlier_questions(name, engine):
    p = problem(name)
    asked = [*questions(name)[:2], *(Question(int(s), p.horizon) for s in p.outside[:2])]
    first, second = p.solve(engine), p.solve(engine)
    forwards = [first.why(**place(p, question)) for question in asked]
    second.explain(**place(p, asked[0]), split="all")
    second.why(**place(p, asked[0]), phrases={"topics": {"everything": ["*"]}})
    backwards = [second.why(**place(p, question)) for question in reversed(asked)]
    assert [(str(why), why.to_dict()) for why in forwards] == [(str(why), why.to_dict()) for why in backwards[::-1]]


@some_problems
def test_a_survey_counts_the_reasons_and_facts_that_why_gives(name, engine):
    solution = solved(name, engine)
    for point in solution.survey(max_states=3).to_dict()["points"]:
        answer = solution.why(point["state"]).to_dict()
        assert (point["reasons"], point["facts"]) == (len(answer["reasons"]), len(answer["because"]))
