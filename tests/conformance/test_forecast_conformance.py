"""Forecasts, and the quantities that `why` tells, on every engine and objective, against dense arrays."""

import json
import re

import numpy as np
import pytest
from conftest import ENGINES, slow_after
from goal_problems import random_goal_problem
from pytest import approx
from random_models import RandomModel

import factored_mse as fm

WHOLE_RUN = [{"state": {}}]
"""Giving up counts as one of its steps."""
KINDS = {
    "discount or horizon": None,
    "cost": ({}, {}),
    "probability": ({}, {"objective": "probability"}),
    "giving up": ({}, {"dead_end_cost": 6}),
    "goal and discount": ({"discount": 0.8}, {}),
    "goal and horizon": ({"horizon": 5}, {}),
    "probability in time": ({"horizon": 5}, {"objective": "probability"}),
}


class Futures:
    """A run that has ended stays as it is. The states after the model's own are those of runs that were given up."""

    def __init__(self, mdp, states, moves, policy):
        self.mdp, self.states, self.policy, n = mdp, states, policy, len(states)
        self.moves = dict(zip(mdp.actions, np.pad(moves, ((0, 0), (0, n), (0, n))), strict=True))
        self.moves["give-up"] = np.eye(2 * n, k=n)
        self._choices = {}

    def choices(self, left):
        if left not in self._choices:
            rows = [self.policy(state, left) for state in self.states]
            taken = {a: [(row or {}).get(a, 0) for row in rows] + [0] * len(rows) for a in self.moves}
            self._choices[left] = {a: np.array(p, float) for a, p in taken.items()}
        return self._choices[left]

    def step(self, left, *, staying=True):
        chain = sum(p[:, None] * self.moves[a] for a, p in self.choices(left).items())
        return chain + np.diag(1 - chain.sum(axis=1)).round(12) if staying else chain

    def holds(self, condition):
        members = self.mdp.list_states(condition)
        return np.array([state in members for state in self.states] * 2)

    def chance(self, s, action, holds, left, within):
        """The chance, the mean first step and the chance so far."""
        waiting, first = self.moves[action][s], []
        for t in range(1, (within or 20) + 1):
            first.append(waiting @ holds)
            waiting = (waiting * ~holds) @ self.step(left and left - t) if t < (left or np.inf) else 0 * waiting
        chance, total = sum(first), np.arange(1, len(first) + 1) @ first
        if within is None:
            chain, hopeful = self.step(None) * ~holds[:, None], holds
            for _ in holds:
                hopeful = hopeful | (chain @ hopeful > 0)
            inverse = np.linalg.inv(np.eye(len(holds)) - chain * hopeful[:, None])
            chance, total = (self.moves[action][s] @ x for x in (inverse @ holds, inverse @ inverse @ holds))
        return chance, total / chance if chance > 1e-13 else None, np.cumsum(first)

    def steps_in(self, s, action, when, left, within):
        """Counting from now, and counting the states after each step."""
        named = self.states * 2

        def meets(case, action):
            fits = [all(state[x] in values for x, values in case["state"].items()) for state in named]
            return np.array(fits) & (action in case.get("actions", self.moves))

        members = {
            a: np.any([meets(case, a) for case in when], axis=0) * (a != "give-up" or when is WHOLE_RUN)
            for a in self.moves
        }
        now, series = self.moves[action][s], [members[action][s]]
        for t in range(1, (within or 30_000) + 1):
            rule = self.choices(max(left - t, 1) if left else None)
            series.append(sum(now @ (p * members[a]) for a, p in rule.items()))
            if t >= (left or np.inf) or now.sum() < 1e-14:
                break
            now = now @ self.step(left and left - t, staying=False)
        return sum(series[:within]), sum(series[1:])


def case(kind, seed, loads, solve):
    if KINDS[kind] is None:
        model = RandomModel(seed)
        states, moves, options = list(map(model.named, range(len(model.states)))), model.transitions, {}
        mdp = loads(model.text)
    else:
        problem = random_goal_problem(seed, **KINDS[kind][0])
        mdp, states, moves, options = problem.mdp, problem.states, problem.moves, KINDS[kind][1]
    solution = solve(mdp, **options)

    def advice(state, left):
        return (action := solution.action(state, steps_left=left)) and {action: 1}

    return solution, Futures(mdp, states, moves, advice)


def some_events(mdp, random):
    tests = [f"{x} = {random.choice(values)}" for x, values in mdp.variables.items()]
    return [random.choice(tests), f"{tests[0]} & {tests[-1]}", f"~({tests[0]}) | {random.choice(tests)}"]


def check_forecasts(answers, futures, seed):
    random, horizon = np.random.default_rng(seed), futures.mdp.horizon
    for s in random.permutation(len(futures.states))[:3]:
        for event, within in zip(some_events(futures.mdp, random), random.permutation([None, None, 7]), strict=True):
            left = horizon and int(random.integers(1, horizon + 1))
            report = answers.forecast(event, futures.states[s], within=within, steps_left=left)
            found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
            assert found["within"] == (within or left) and found["event"] == event
            assert found["chance"].keys() == answers.q_values(futures.states[s], steps_left=left).keys()
            for action, chance in found["chance"].items():
                expected = futures.chance(s, action, futures.holds(event), left, within or left)
                assert chance == approx(expected[0], abs=1e-10)
                assert found["steps_until"][action] == (expected[1] and approx(expected[1], rel=1e-8))
                assert found["by_step"][action] == approx(expected[2], abs=1e-12)


def every_case(test):
    cases = [(k, e) for k in KINDS for e in [*ENGINES, "blocks"] if e != "dense" or not KINDS[k] or KINDS[k][0]]
    return pytest.mark.parametrize("seed", slow_after(1, range(4)))(
        pytest.mark.parametrize("kind, engine", cases)(test)
    )


@every_case
def test_forecasts_of_the_advice(kind, engine, seed, loads, solve):
    seed = 5 * seed + [*ENGINES, "blocks"].index(engine)
    check_forecasts(*case(kind, seed, loads, solve), seed)


@pytest.mark.parametrize("seed", slow_after(1, range(6)))
@pytest.mark.parametrize("kind", KINDS)
def test_forecasts_of_a_random_policy(kind, seed, loads):
    solution, futures = case(kind, seed, loads, fm.solve)

    def policy(state, steps_left=None):
        s = futures.states.index(state)
        allowed = [a for a in futures.mdp.actions if futures.moves[a][s].any()]
        weights = (
            np.random.default_rng([s, steps_left or 0]).choice([0.0, 1, 3], len(allowed)) + np.eye(1, len(allowed))[0]
        )
        return dict(zip(allowed, (weights / weights.sum()).tolist(), strict=True)) if allowed else None

    futures.policy = policy
    check_forecasts(solution.evaluate(policy), futures, seed)


def check_quantity(quantity, futures, s, left):
    kind, within = quantity["kind"], quantity.get("within")
    for action, amount in quantity["amount"].items():
        if kind in ("chance", "steps_until"):
            chance, steps, _ = futures.chance(s, action, futures.holds(quantity["event"]), left, within)
            assert amount == approx(chance if kind == "chance" else steps, abs=1e-8)
            assert kind == "chance" or quantity["chance"][action] == approx(chance, abs=1e-8)
        elif kind in ("steps_in", "run_length"):
            counts = futures.steps_in(s, action, quantity.get("when", WHOLE_RUN), left, within)
            assert min(abs(amount - count) for count in counts) < 1e-5, quantity
            assert within is None or amount <= within + 1e-9
    if "cause" in quantity:
        check_quantity(quantity["cause"], futures, s, left)


def figures(data):
    if isinstance(data, dict | list):
        return [x for entry in (data.values() if isinstance(data, dict) else data) for x in figures(entry)]
    return [data] if isinstance(data, int | float) and not isinstance(data, bool) else []


def assert_figures_are_among(text, numbers):
    """Each rounds to its own last digit."""
    for figure, percent in re.findall(
        r"(?<![\w.=-])(?<!= )(?<!over )(-?\d[\d,]*(?:\.\d+)?(?:e-\d+)?)(%?)(?![\w(])", text
    ):
        value, digits = float(figure.replace(",", "")), len(figure.partition(".")[2])
        near = abs(value) * 0.06 if "e" in figure else 0.5000001 * 10.0**-digits
        assert any(abs(abs(x) * (100 if percent else 1) - abs(value)) <= near for x in numbers), (figure, text)


@pytest.mark.parametrize("seed", slow_after(2, range(20)))
@pytest.mark.parametrize("kind", [kind for kind in KINDS if "probability" not in kind])
def test_each_quantity_of_why_is_true_and_is_the_one_in_the_text(kind, seed, loads):
    solution, futures = case(kind, seed, loads, fm.solve)
    random, left = np.random.default_rng(seed), futures.mdp.horizon
    for s in random.permutation(len(futures.states))[:4]:
        events = {f"event {name}": when for name, when in zip("abc", some_events(futures.mdp, random), strict=True)}
        why = solution.why(futures.states[s], phrases={"events": events})
        found = json.loads(json.dumps(why.to_dict(), allow_nan=False))
        for event in found["events"]:
            for action, chance in event["chance"].items():
                assert chance == approx(
                    futures.chance(s, action, futures.holds(event["event"]), left, left)[0], abs=1e-9
                )
        told = {difference["topic"] for difference in found["differences"] if difference["gain"] > 0}
        assert (
            found.get("objective") == "probability"
            or found.get("risks")
            or told >= {r["topic"] for r in found["reasons"]}
        )
        for difference in found["differences"]:
            shares = found["topics"][difference["topic"]]["share"]
            assert difference["gain"] == approx(shares[found["action"]] - shares[difference["against"]])
            assert difference["quantities"][0]["better"] == (difference["gain"] > 0)
            for quantity in difference["quantities"]:
                assert len(set(quantity["amount"].values())) == 2
                check_quantity(quantity, futures, s, left)
            assert_figures_are_among(difference["text"].partition(": ")[2], figures(difference["quantities"]))
        for table in (part for part in str(why).split("\n\n") if part.startswith("  ")):
            rows = [re.split(r"  +", row.strip()) for row in table.splitlines()[1:] if "alike for all" not in row]
            assert_figures_are_among(" ".join(cell for row in rows for cell in row[1:]), figures(found))
