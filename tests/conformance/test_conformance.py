"""One suite for every engine: the public answers on random problems, against an oracle that shares no code."""

import functools
import itertools
import pickle
import statistics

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
from oracle import ROUNDING, best_bounds, component_bound
from random_problems import LARGE, SMALL, problem

import factored_mse as fm

every_problem = pytest.mark.parametrize("name", slow_after(4, [*SMALL, *LARGE]))
small_problems = pytest.mark.parametrize("name", slow_after(4, SMALL))


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


def states_to_ask(p, within, outside):
    rng = np.random.default_rng(1)
    return [*rng.permutation(np.flatnonzero(p.reach))[:within], *rng.permutation(p.outside)[:outside]]


def true_components(p, certificate, visits):
    """For each component, its leaves, and the oracle's frequencies by scenario and first action."""
    before, last = visits

    def frequency(pairs, source):
        return np.tensordot(before, pairs, 2) + last @ pairs[0] * (source == "reward")

    return [
        (
            np.array([scenario["reward"] for scenario in component["scenarios"]]),
            np.array([frequency(members(p, scenario), component["source"]) for scenario in component["scenarios"]]),
        )
        for component in certificate["components"]
    ]


@pytest.mark.slow
def test_the_small_problems_are_worth_solving():
    problems = [problem(name) for name in SMALL]
    assert statistics.median(p.oracle.size for p in problems) >= 100
    assert statistics.median(p.reach.sum() for p in problems) >= 60
    assert 0.4 <= np.mean([p.has_preconditions for p in problems]) <= 0.6
    features = {
        "a horizon": lambda p: p.horizon is not None,
        "no horizon": lambda p: p.horizon is None,
        "no start": lambda p: p.start is None,
        "its own start": lambda p: p.declares_start,
        "a given start": lambda p: p.start is not None and not p.declares_start,
        "states out of reach": lambda p: len(p.outside) > 0,
        "dead ends": lambda p: not p.oracle.live.all(),
        "same-step parents": lambda p: any(cpt.same_step for action in p.actions for cpt in action.cpts),
        "many values": lambda p: max(p.arities) > 3,
        "negative rewards": lambda p: p.oracle.reward.min() < 0,
        "constant costs": lambda p: any(action.cost for action in p.actions),
        "common costs": lambda p: p.common_costs,
        "costs of one action": lambda p: any(action.costs for action in p.actions),
        "a tie at a question": lambda p: any(p.oracle.tied(t)[:, s].sum() > 1 for s, t in p.questions),
    }
    assert [feature for feature, has in features.items() if sum(bool(has(p)) for p in problems) < 4] == []


@pytest.mark.slow
def test_nearly_every_question_has_something_to_prove():
    problems = map(problem, [*SMALL, *LARGE])
    assert np.mean([np.isfinite(p.oracle.threshold(t)[s]) for p in problems for s, t in p.questions]) >= 0.95


@pytest.mark.slow
def test_the_large_problems_are_dense_and_sparse():
    oracles = [problem(name).oracle for name in LARGE]
    assert all(3_000 <= oracle.size <= 60_000 for oracle in oracles)
    shares = [np.mean([oracle.successors(a, oracle.at(0)) > 0 for a in oracle.actions]) for oracle in oracles]
    assert sum(share == 1 for share in shares) >= 3
    assert sum(share < 0.01 for share in shares) >= 3


def test_the_compiled_engine_merges_states_in_most_large_problems_but_not_all():
    sizes = [solved(name, "compiled").statistics for name in LARGE]
    assert sum(size["states"] > 2_000 and size["blocks"] < size["states"] for size in sizes) >= 8
    assert any(size["blocks"] == size["states"] > 2_000 for size in sizes)


@every_problem
def test_values_and_advice(name, engine):
    p, solution = problem(name), solved(name, engine)
    assert solution.converged
    assert solution.error_bound <= 1e-6
    for s in states_to_ask(p, 20, 3):
        state = p.named(s)
        for t in p.oracle.decisions:
            q = by_action(p, p.oracle.q(t)[:, s], s)
            assert_by_action(solution.q_values(state, steps_left=t), q, solution.error_bound)
            assert_close(solution.value(state, steps_left=t), p.oracle.values(t)[s], solution.error_bound)
            assert solution.action(state, steps_left=t) == p.action_names[p.oracle.advice(t)[s]]
        if p.horizon is not None:
            assert_close(solution.value(state, steps_left=0), p.oracle.reward[s], solution.error_bound)
            assert (solution.action(state, steps_left=0), solution.q_values(state, steps_left=0)) == (None, {})


@every_problem
def test_diagrams(name, engine):
    p, solution = problem(name), solved(name, engine)
    for t in {p.oracle.decisions[0], p.questions[-1].steps_left, p.horizon}:
        assert_diagram(p, solution.value_diagram(steps_left=t), p.oracle.values(t), solution.error_bound)
        assert_diagram(p, solution.policy_diagram(steps_left=t), p.oracle.advice(t), 0)
        for action, q, allowed in zip(p.action_names, p.oracle.q(t), p.oracle.allowed, strict=True):
            assert_diagram(p, solution.q_diagram(action, steps_left=t), q, solution.error_bound, allowed)


@small_problems
def test_optimal_states(name, engine):
    p, solution = problem(name), solved(name, engine)
    t = p.questions[-1].steps_left

    def found(action, **options):
        states = solution.mdp.list_states(solution.optimal_states(action, steps_left=t, **options))
        return p.oracle.at([p.number(state) for state in states]) > 0

    for action, tied in zip(p.action_names, p.oracle.tied(t), strict=True):
        covered = found(action, covered_only=True)
        assert (covered == tied)[p.reach | covered].all()
        if p.oracle.live.all():
            assert (found(action) == tied).all()


@every_problem
def test_following_the_policy_diagram_earns_the_value(name, engine):
    p, solution = problem(name), solved(name, engine)
    earned = p.oracle.evaluate(lambda t: p.oracle.taking(solution.policy_diagram(steps_left=t).to_numpy().ravel()))
    assert_close(earned[p.reach], solution.value_diagram().to_numpy().ravel()[p.reach], solution.error_bound)
    if p.horizon is None:
        assert solution.evaluate(solution.policy_diagram()).loss(p.named(p.questions[0].state)) == 0


@pytest.mark.parametrize(
    ("name", "split"),
    slow_after(12, [*itertools.product(SMALL, ["none", "costs", "all"]), *itertools.product(LARGE, ["costs"])]),
)
def test_certificates(name, engine, split):
    p, solution = problem(name), solved(name, engine)
    for question in p.questions:
        (s, t), certificate = question, solution.explain(**place(p, question), split=split).to_dict()
        q, tied = p.oracle.q(t)[:, s], [p.action_names[a] for a in np.flatnonzero(p.oracle.tied(t)[:, s])]
        assert (certificate["state"], certificate["steps_left"]) == (p.named(s), t)
        assert (certificate["action"], certificate["tied"]) == (tied[0], tied)
        assert_by_action(certificate["q"], by_action(p, q, s), certificate["error_bound"])

        total, worth = np.zeros(p.oracle.net.shape), np.zeros(len(q))
        truth = true_components(p, certificate, optimal_visits(name, question))
        for component, (leaves, frequencies) in zip(certificate["components"], truth, strict=True):
            assert leaves.any()
            assert (np.diff(leaves) > 1e-9).all()
            assert_close(frequencies.sum(axis=0)[p.oracle.allowed[:, s]].mean(), component["mass"])
            covering = np.zeros(total.shape, dtype=int)
            for scenario, frequency in zip(component["scenarios"], frequencies, strict=True):
                assert scenario["frequency_error"] <= CLOSE
                assert_by_action(scenario["frequency"], by_action(p, frequency, s), scenario["frequency_error"])
                alternatives = np.array([p.members(alternative) for alternative in scenario["when"]])
                count = alternatives.sum(axis=0)
                assert (alternatives & (count == 1)).any(axis=(1, 2)).all(), "an alternative is redundant"
                covering += count > 0
                total += scenario["reward"] * (count > 0)
            assert (covering == 1)[p.oracle.allowed].all()
            worth += leaves @ frequencies
        assert_close(total[p.oracle.allowed], p.oracle.net[p.oracle.allowed], 1e-9)
        assert_by_action(certificate["q"], by_action(p, worth, s), CLOSE)


def assert_template(term, frequency, advice, rivals):
    """The frequency is by first action."""
    above, below = frequency[advice] - frequency[rivals].max(), frequency[rivals].min() - frequency[advice]
    if any(ROUNDING < abs(lead) < 1e-7 for lead in (above, below)):
        return  # within the frequencies' errors, so either template is right
    lead = max(above, below)
    assert term["template"] == (1 if lead > ROUNDING else 2 if lead >= -ROUNDING else 3)
    assert term["all_equal"] == (min(above, below) >= -ROUNDING)
    high = not term["avoided"] if term["all_equal"] else above >= -ROUNDING
    assert term["direction"] == (None if term["template"] == 3 else "high" if high else "low")


@every_problem
@pytest.mark.parametrize("kind", ["paper", "tight"])
def test_proofs_are_sufficient_minimal_and_rightly_worded(name, engine, kind):
    p, solution, tight = problem(name), solved(name, engine), kind == "tight"
    for question in p.questions:
        (s, t), certificate = question, solution.explain(**place(p, question), bound=kind).to_dict()
        advice, threshold, terms = p.oracle.advice(t)[s], p.oracle.threshold(t)[s], certificate["terms"]
        assert certificate["sufficient"]
        assert certificate["optimal"] == (p.oracle.tied(t)[:, s].sum() == 1)
        assert certificate["max_loss"] <= (0 if certificate["optimal"] else 4 * certificate["error_bound"])
        if threshold == -np.inf:
            assert (certificate["runner_up"], certificate["threshold"], terms) == (None, None, [])
            continue
        assert_close(certificate["threshold"], threshold, certificate["error_bound"])
        assert_close(p.oracle.q(t)[p.action_names.index(certificate["runner_up"]), s], threshold, 0)

        truth = true_components(p, certificate, optimal_visits(name, question))
        advised = [(leaves, frequencies[:, advice]) for leaves, frequencies in truth]
        stated = [np.zeros(len(leaves), dtype=bool) for leaves, _ in truth]
        rivals = [a for a in np.flatnonzero(p.oracle.allowed[:, s]) if a != advice]
        for term in terms:
            stated[term["component"]][term["scenario"]] = True
            assert_template(term, truth[term["component"]][1][term["scenario"]], advice, rivals)
        bound = sum(component_bound(*pair, flags, tight) for pair, flags in zip(advised, stated, strict=True))
        assert_close(certificate["bound"], bound)
        assert bound > threshold + ROUNDING
        assert (best_bounds(advised, tight)[: len(terms)] <= threshold + CLOSE).all(), "a shorter proof exists"


@small_problems
def test_where_all_allowed_actions_tie_there_is_nothing_to_prove(name, engine):
    p = problem(name)
    t = p.oracle.decisions[0]
    for s in np.flatnonzero(p.reach & np.isinf(p.oracle.threshold(t)))[:2]:
        certificate = solved(name, engine).explain(p.named(s), steps_left=t).to_dict()
        assert certificate["tied"] == list(by_action(p, p.action_names, s))
        assert (certificate["runner_up"], certificate["threshold"], certificate["terms"]) == (None, None, [])


def assert_contrast(contrast, changes, gap):
    """For each component, `changes` has its leaves, and our frequencies less theirs."""
    assert_close(contrast["gap"], gap)
    differences = {}
    for c, ((leaves, change), base) in enumerate(zip(changes, contrast["bases"], strict=True)):
        sizes = np.abs(np.subtract.outer(leaves, leaves)) @ np.abs(change)
        assert sizes[leaves.tolist().index(base)] <= sizes.min() + CLOSE
        differences |= {(c, i): difference for i, difference in enumerate((leaves - base) * change)}
    assert_close(sum(differences.values()), gap)
    reasons, advantages = ([entry["difference"] for entry in contrast[key]] for key in ("reasons", "advantages"))
    for entry in contrast["reasons"] + contrast["advantages"]:
        assert_close(entry["difference"], differences[entry["component"], entry["scenario"]])
    against = -sum(difference for difference in differences.values() if difference < 0)
    assert_close(-sum(advantages), against)
    if gap <= ROUNDING:
        assert reasons == []
    else:
        assert min(reasons) > 0
        assert sum(reasons) > against
        assert sum(sorted(differences.values(), reverse=True)[: len(reasons) - 1]) <= against + CLOSE


@every_problem
def test_contrasts(name, engine):
    p, solution = problem(name), solved(name, engine)
    for question in p.questions:
        s, t = question
        q, advice = p.oracle.q(t)[:, s], p.oracle.advice(t)[s]
        for rival in set(np.flatnonzero(p.oracle.allowed[:, s])) - {advice}:
            certificate = solution.why_not(p.action_names[rival], **place(p, question)).to_dict()
            contrast, truth = certificate["contrast"], true_components(p, certificate, optimal_visits(name, question))
            assert (contrast["rival"], contrast["tied"]) == (p.action_names[rival], p.oracle.tied(t)[rival, s])
            assert_contrast(
                contrast, [(leaves, f[:, advice] - f[:, rival]) for leaves, f in truth], q[advice] - q[rival]
            )


@every_problem
def test_occupancy(name, engine):
    p, solution = problem(name), solved(name, engine)
    for question in p.questions:
        (s, t), (before, last) = question, optimal_visits(name, question)
        expected = before.sum(axis=1) + last
        other = np.flatnonzero(p.oracle.allowed[:, s])[-1]
        for first, a in [(None, p.oracle.advice(t)[s]), (p.action_names[other], other)]:
            occupancy = solution.occupancy(**place(p, question), first_action=first)
            assert_close(occupancy.to_numpy().ravel(), expected[a])
            assert_close(occupancy.of("x0 = v0"), expected[a, p.states[:, 0] == 0].sum())


@every_problem
def test_step_probabilities(name, engine):
    p, solution = problem(name), solved(name, engine)
    for question in p.questions:
        certificate = solution.explain(**place(p, question), steps=4).to_dict()
        steps = list(itertools.islice(p.oracle.distributions(*question), 4))
        assert len(certificate["steps"]) >= len(certificate["terms"])
        for entry in certificate["steps"]:
            component = certificate["components"][entry["component"]]
            pairs = members(p, component["scenarios"][entry["scenario"]])
            expected = np.array([np.tensordot(step, pairs, 2) for step in steps])
            if component["source"] == "cost" and question.steps_left is not None:
                expected[question.steps_left :] = 0  # the last state pays no cost
            assert list(entry["probability"]) == [certificate["action"], certificate["runner_up"]]
            for action, probabilities in entry["probability"].items():
                assert_close(probabilities, expected[:, p.action_names.index(action)], 1e-9)


@every_problem
def test_simulations_follow_the_policy_and_the_model(name, engine):
    p = problem(name)
    first = p.questions[0].state
    steps = solved(name, engine).simulate(p.named(first), steps=p.horizon or 6, seed=3)
    states = [p.number(step.state) for step in steps]
    assert (states[0], len(steps)) == (first, 6 if p.horizon is None else p.horizon + 1)
    for i, (s, step) in enumerate(zip(states, steps, strict=True)):
        if i == p.horizon:
            assert (step.action, step.reward) == (None, pytest.approx(p.oracle.reward[s]))
            continue
        a = p.oracle.advice(p.horizon and p.horizon - i)[s]
        assert (step.action, step.reward) == (p.action_names[a], pytest.approx(p.oracle.net[a, s]))
        assert p.oracle.successors(a, p.oracle.at(s))[states[i + 1 : i + 2]].all()


@functools.cache
def random_policy(name, stochastic):
    """A policy, and the oracle's values and visits. In a large problem it tests few variables, as people's do."""
    p, rng = problem(name), np.random.default_rng(2)
    kinds = np.arange(p.oracle.size) if name in SMALL else p.states[:, 0] * max(p.arities) + p.states[:, -1]
    weights = rng.random((len(p.actions), kinds.max() + 1))[:, kinds] * (p.oracle.allowed | ~p.oracle.live)
    policy = weights / weights.sum(axis=0) if stochastic else p.oracle.taking(weights.argmax(axis=0))
    question = p.questions[-1]
    return policy, p.oracle.evaluate(policy, question.steps_left), p.oracle.visits(*question, policy)


@pytest.mark.parametrize(
    ("name", "stochastic"),
    slow_after(8, [*itertools.product(SMALL, [False, True]), *zip(LARGE, itertools.cycle([False, True]))]),
)
def test_evaluating_a_policy(name, engine, stochastic):
    p, (policy, values, visits) = problem(name), random_policy(name, stochastic)
    s, t = question = p.questions[-1]
    evaluation = solved(name, engine).evaluate(policy.T if stochastic else policy.argmax(axis=0))
    loss = p.oracle.values(t)[s] - values[s]
    assert evaluation.error_bound <= 2e-6
    assert_diagram(p, evaluation.value_diagram(steps_left=t), values, evaluation.error_bound)
    assert_close(evaluation.value(**place(p, question)), values[s], evaluation.error_bound)
    assert_close(evaluation.loss(**place(p, question)), loss, 2 * evaluation.error_bound)
    occupancy = policy[:, s] @ (visits[0].sum(axis=1) + visits[1])
    assert_close(evaluation.occupancy(**place(p, question)).to_numpy().ravel(), occupancy)

    report = evaluation.explain(**place(p, question)).to_dict()
    assert report["min_loss"] - ROUNDING <= loss <= report["max_loss"] + ROUNDING
    theirs, ours = (true_components(p, report, each) for each in (visits, optimal_visits(name, question)))
    changes = []
    for component, (leaves, followed), (_, optimal) in zip(report["components"], theirs, ours, strict=True):
        expected = {"policy": followed @ policy[:, s], "optimal": optimal[:, p.oracle.advice(t)[s]]}
        for key, frequencies in expected.items():
            assert_close([scenario["frequency"][key] for scenario in component["scenarios"]], frequencies)
        changes.append((leaves, expected["optimal"] - expected["policy"]))
    if loss > 10 * CLOSE:
        assert_contrast(report["contrast"], changes, loss)


@every_problem
def test_saved_and_pickled_solutions_give_the_same_answers(name, engine, tmp_path):
    p, solution = problem(name), solved(name, engine)
    asked = place(p, p.questions[0])
    numbers, rest = numbers_and_rest(solution.explain(**asked).to_dict())
    solution.save(path := tmp_path / "saved")
    for opened in (fm.load_solution(path), pickle.loads(pickle.dumps(solution)))[: 2 if name in SMALL else 1]:
        assert (opened.error_bound, opened.iterations) == (solution.error_bound, solution.iterations)
        assert (opened.statistics["states"], opened.mdp.start) == (solution.statistics["states"], solution.mdp.start)
        assert_diagram(p, opened.value_diagram(), p.oracle.values(), opened.error_bound)
        assert numbers_and_rest(opened.explain(**asked).to_dict()) == (pytest.approx(numbers, abs=1e-7), rest)


@every_problem
def test_a_solver_that_is_stopped_early_claims_no_more_than_is_true(name, engine):
    p = problem(name)
    for most in (1, 3, 12) if name in SMALL else (3,):
        solution = p.solve(engine, max_iterations=most)
        assert solution.iterations <= most
        assert solution.converged == (solution.error_bound <= 1e-6)
        assert_diagram(p, solution.value_diagram(), p.oracle.values(), solution.error_bound)
        for action, q, allowed in zip(p.action_names, p.oracle.q(), p.oracle.allowed, strict=True):
            assert_diagram(p, solution.q_diagram(action), q, solution.error_bound, allowed)
        for question in p.questions if most == 3 else []:
            (s, t), certificate = question, solution.explain(**place(p, question)).to_dict()
            q = by_action(p, p.oracle.q(t)[:, s], s)
            assert_by_action(certificate["q"], q, certificate["error_bound"])
            assert max(q.values()) - q[certificate["action"]] <= certificate["max_loss"] + ROUNDING
            assert max(q, key=q.get) in certificate["tied"]
            if certificate["sufficient"]:
                assert all(q[certificate["action"]] > q[b] for b in q if b not in certificate["tied"])


def assert_order_does_not_matter(solve, inside, outside):
    """Each question has one answer, whether it comes before all the others or after them."""
    questions = {
        "value": lambda solution: solution.value(),
        "certificate": lambda solution: solution.explain(inside).to_dict(),
        "samples": lambda solution: solution.sample_states(5, seed=1),
        "statistics": lambda solution: solution.statistics,
        "accuracy": lambda solution: (solution.error_bound, solution.converged, solution.iterations),
        "simulation": lambda solution: solution.simulate(steps=solution.mdp.horizon or 5, seed=1),
        "diagram": lambda solution: solution.value_diagram().to_numpy().tobytes(),
    }
    for i, state in enumerate(outside):
        questions[f"outside {i}"] = lambda solution, state=state: solution.explain(state).to_dict()
    first, second = solve(), solve()
    forwards = {key: ask(first) for key, ask in questions.items()}
    backwards = {key: ask(second) for key, ask in reversed(questions.items())}
    assert [key for key in questions if forwards[key] != backwards[key]] == []


@small_problems
def test_no_answer_depends_on_earlier_questions(name, engine):
    p, rng = problem(name), np.random.default_rng(4)
    start = p.questions[0].state
    outside = rng.permutation(np.flatnonzero(p.oracle.live & ~p.oracle.reachable(start)))[:2]
    solve = functools.partial(p.solve, engine, start=p.named(start), max_iterations=3)
    assert_order_does_not_matter(solve, p.named(start), [p.named(s) for s in [*outside, p.questions[1].state]])


def test_a_question_about_the_river_changes_nothing_at_home(engine):
    home = {"place": "home"}
    solve = functools.partial(fm.solve, fm.load("example:ford"), engine=engine, start=home, max_iterations=3)
    assert_order_does_not_matter(solve, home, [{"place": "bridge"}, {"place": "river"}])


def test_thirty_reward_components_each_get_their_frequencies():
    """Too many to tell all their combinations apart at once, and too many states for any engine that lists them."""
    n, model = 30, fm.Builder(discount=0.5)
    model.action("keep")
    model.action("spoil")
    for i in range(n):
        model.variable(f"x{i}", ["on", "off"])
        model.cpt(f"x{i}", {"on": 0.25, "off": 0.75})
        model.reward(f"r{i}", 1, when=f"x{i} = on")
    model.variable("y", ["good", "bad"])
    model.cpt("y", "bad", action="spoil")
    model.reward("good", 1, when="y = good")
    explanation = fm.solve(model.build()).explain({f"x{i}": "on" for i in range(n)} | {"y": "good"})
    on = [component["scenarios"][1]["frequency"]["keep"] for component in explanation.to_dict()["components"]]
    assert on == pytest.approx([1.25] * n + [2])
    assert explanation.value == pytest.approx(1.25 * n + 2)
