"""The whole policy in a few rules (docs/policies.md).

A list's loss is the sum over its own visits of V* - Q*. Its visits are not known until it is, so we learn from those of
the optimal policy and of earlier lists (Ross, Gordon and Bagnell 2011), improve on the list's own Q, and keep whichever
list evaluates best.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Floats, Ints
from .._errors import InputError
from .._explaining.rule_lists import Attempt, Examples, Learner, RuleList
from .._limits import checkpoint, progress, zeros
from .._solving.ending import Ending, ends_of
from .._solving.evaluation import evaluate
from .._solving.fixed_point import forward
from .._solving.frequencies import spare_error
from .._solving.protocols import Chain, DecisionRule, Policy
from .listing import Listing
from .workspace import Workspace

_PERIODS, _EXAMPLES, _ROUNDS, _SINGLE_ACTIONS, _FRUITLESS = 5, 2_500, 4, 32, 4
_FADING = 0.98
"""Stands in for the discount in the weights of a goal problem, where a list may never arrive."""


class _Tried(NamedTuple):
    attempt: Attempt
    visits: Floats
    """By period and state."""
    values: Floats
    """By period: those of the next step."""
    rank: tuple[float, float]


def attempts(workspace: Workspace, most_rules: int, enough: float) -> list[Attempt]:
    """The best list that was found of each length that gains something, until the loss is small `enough`."""
    search = _Search(workspace)
    if (least := len(search.first.attempt.rules.whole)) > most_rules:
        raise InputError(f"no action is allowed everywhere, and the shortest list that we found has {least:,} rules")
    found, imitating, fruitless = [search.first], search.first, 0
    for length in range(least + 1, most_rules + 1):
        if found[-1].rank[0] <= enough or fruitless > _FRUITLESS + len(found):
            break
        progress(f"finding {length:,} rules", length / most_rules)
        best, imitating = search.of_length(length, found[-1], imitating)
        fruitless = fruitless + 1 if best is found[-1] else 0
        if not fruitless:
            found = [*(shorter for shorter in found if shorter.attempt.length < best.attempt.length), best]
    return [tried.attempt for tried in found]


class _Search:
    def __init__(self, workspace: Workspace) -> None:
        dynamics, model, self._objective = workspace.dynamics, workspace.problem.model, workspace.problem.objective
        self._listing = listing = Listing(dynamics, dynamics.start, "a summary")
        region, horizon = workspace.covering(workspace.reachable(dynamics.start)), self._objective.horizon
        self._operator, self._ends, self._error = (
            listing.operator,
            ends_of(listing.operator),
            region.accuracy.error_bound,
        )
        allowed = np.column_stack([listing.at(where) > 0 for where in dynamics.allowed])
        self._examples = Examples(listing.states, model.names.arities, allowed)
        self._optimal, valued = listing.at(region.values.value_diagram(horizon)), listing.at(region.valued(horizon))
        start = math.prod(map(listing.at, model.start or ()), start=valued)
        self._start, likeliest = start / start.sum(), workspace.problem.start
        self._state = None if likeliest is None else self._operator.blocks.block_of(likeliest.values)
        # With a horizon, one step stands for each of a few periods.
        self._period = np.arange(horizon or 1) * min(_PERIODS, horizon or 1) // (horizon or 1)
        middles = [int(np.median(np.flatnonzero(self._period == p))) for p in range(self._period[-1] + 1)]
        self._steps = [None if horizon is None else horizon - middle for middle in middles]
        self._regrets = []
        for steps in self._steps:
            values = listing.at(region.values.value_diagram(steps and steps - 1))
            self._regrets.append(self._shortfalls(np.where(listing.at(region.valued(0)) > 0, values, -np.inf)))
        advice = [listing.at(region.values.policy_diagram(steps)).astype(np.int32) for steps in self._steps]
        self._optimal_visits = self._seen = self._visits(advice)
        self._tried: dict[str, _Tried] = {}
        deciding = workspace.home.states | region.states
        self._defaults, tail = _fallbacks(deciding * (1 - dynamics.dead_ends), dynamics.allowed)
        costs = sum(visits @ regrets for visits, regrets in zip(self._optimal_visits, self._regrets, strict=True))
        singles: list[tuple[int, ...]] = [
            (action,) for action in sorted(self._defaults, key=np.asarray(costs).__getitem__)[:_SINGLE_ACTIONS]
        ]
        self.first = min((self._try(RuleList((), defaults)) for defaults in singles or [tail]), key=_rank)

    def of_length(self, length: int, best: _Tried, imitating: _Tried) -> tuple[_Tried, _Tried]:
        """The best list so far, and the best of those that were learned from the optimal Q alone."""
        latest, shorter = imitating, best
        for _ in range(2):
            self._seen = 0.7 * self._seen + 0.3 * latest.visits
            weights = 0.3 * self._optimal_visits + 0.4 * self._seen + 0.3 * latest.visits
            latest = self._learned(latest, length, weights, self._regrets.__getitem__)
            imitating = (
                latest if imitating.attempt.length < latest.attempt.length else min(imitating, latest, key=_rank)
            )
        weights = (self._optimal_visits + shorter.visits) / 2
        options = [self._polished(imitating, length), self._polished(shorter, length)]
        options.append(self._learned(shorter, length, weights, self._regrets.__getitem__))
        winner = min(options, key=_rank)
        gains = winner.rank[0] < best.rank[0] * (1 - 1e-6) or (math.isinf(best.rank[0]) and winner.rank < best.rank)
        return winner if gains else best, imitating

    def _polished(self, tried: _Tried, length: int) -> _Tried:
        """Policy iteration, within lists of this length."""
        for _ in range(_ROUNDS if math.isfinite(tried.rank[0]) else 0):
            own = [self._shortfalls(values) for values in tried.values]
            found = self._learned(tried, length, 0.9 * tried.visits + 0.1 * self._optimal_visits, own.__getitem__)
            if found.rank >= tried.rank:
                weights = (tried.visits + found.visits) / 2
                found = self._learned(tried, length, weights, own.__getitem__)
            if found.rank >= tried.rank:
                break
            tried = found
        return tried

    def _learned(self, tried: _Tried, length: int, weights: Floats, regrets: Callable[[int], Floats]) -> _Tried:
        costs = np.sum([weight[:, None] * regrets(period) for period, weight in enumerate(weights)], axis=0)
        rows, scale = _sample(costs.max(axis=1))
        examples = Examples(self._examples.states[rows], self._examples.arities, self._examples.allowed[rows])
        return self._try(
            Learner(examples, costs[rows] * scale[:, None], self._defaults).improved(tried.attempt.rules, length)
        )

    def _try(self, rules: RuleList) -> _Tried:
        used = np.unique(self._examples.places(rules)).tolist()
        rules = rules._replace(rules=tuple(rule for place, rule in enumerate(rules.rules) if place in used))
        if (key := repr(rules)) not in self._tried:
            self._tried = dict(list(self._tried.items())[-8:]) | {key: self._evaluated(rules)}
        return self._tried[key]

    def _evaluated(self, rules: RuleList) -> _Tried:
        operator, actions, horizon = self._operator, self._examples.actions(rules), self._objective.horizon
        every = np.arange(len(actions), dtype=np.int32)
        policy = Policy(operator, operator.blocks, every, [DecisionRule.certain(actions)], self._ends)
        found = evaluate(policy, spare_error(policy, self._error), horizon)
        vectors = np.empty_like(found.vectors)
        vectors[:, found.chain.policy_block] = found.vectors
        losses = self._optimal - vectors[horizon or 0]
        losses[losses <= self._error + found.errors.max()] = 0
        mean = float(self._start[self._start > 0] @ losses[self._start > 0])
        attempt = Attempt(rules, mean if self._state is None else float(losses[self._state]), mean)
        visits = self._visits([actions] * len(self._steps))
        seeming = sum(float(v @ regrets[every, actions]) for v, regrets in zip(visits, self._regrets, strict=True))
        values = vectors[[(steps or 1) - 1 for steps in self._steps]]
        return _Tried(attempt, visits, values, (max(attempt.loss, mean), seeming))

    def _shortfalls(self, values: Floats) -> Floats:
        """V - Q, by state and action, where these values follow. A risk of no value counts as a large one."""
        operator, allowed, q = self._operator, self._examples.allowed, zeros(*self._examples.allowed.shape)
        finite = values[values > -np.inf]
        values = values.clip(min=2 * finite.min(initial=0) - finite.max(initial=0) - 1)
        for action in range(q.shape[1]):
            checkpoint()
            later = 0 * values if action == self._objective.giving_up else values
            q[:, action] = operator.by_block(operator.q_of(action, later))
        q[~allowed] = 0
        q[:] = np.where(allowed, q.max(axis=1, where=allowed, initial=-np.inf)[:, None] - q, 0)
        return q

    def _visits(self, actions: Sequence[Ints]) -> Floats:
        """From the start, with the actions of each period."""
        objective, visits, distribution = self._objective, zeros(len(actions), len(self._start)), self._start
        if objective.horizon is None:
            discount = _FADING if objective.is_goal else objective.discount
            part, blocks = self._chain(actions[0]).reached_from(np.flatnonzero(self._start).astype(np.int32))
            visits[0, blocks] = forward(part, discount, self._start[blocks], 1e-3, 1e-14, 1 / (1 - discount))[0]
            return visits
        for period, steps in enumerate(np.bincount(self._period).tolist()):
            chain = self._chain(actions[period])
            for _ in range(steps):
                checkpoint()
                visits[period] += distribution
                distribution = objective.discount * chain.spread(distribution)
        return visits

    def _chain(self, actions: Ints) -> Chain:
        going = self._examples.allowed.any(axis=1) & (actions != self._objective.giving_up)
        return Ending(self._operator.transitions.following(DecisionRule.certain(actions)), going)


def _rank(tried: _Tried) -> tuple[float, float]:
    return tried.rank


def _sample(stakes: Floats) -> tuple[Ints, Floats]:
    """The rows with most at stake, and an even sample of the others, with the factor that makes up for the rest."""
    rows = np.flatnonzero(stakes > 1e-9 * stakes.sum()).astype(np.int32)
    if len(rows) <= _EXAMPLES:
        return rows, np.ones(len(rows))
    chances = np.minimum(1, _EXAMPLES * (root := np.sqrt(stakes[rows])) / root.sum())
    taken = np.random.default_rng(0).random(len(rows)) < chances
    return rows[taken], 1 / chances[taken]


def _fallbacks(states: Add, allowed: Sequence[Add]) -> tuple[list[int], tuple[int, ...]]:
    """The actions that all the states allow; and a few, of which each state allows one."""
    always, tail = [action for action, where in enumerate(allowed) if where * states == states], list[int]()
    while not always and not states.is_zero:
        checkpoint()
        tail.append(int(np.argmax([(where * states).share_of(states) for where in allowed])))
        states *= 1 - allowed[tail[-1]]
    return always, tuple(tail)
