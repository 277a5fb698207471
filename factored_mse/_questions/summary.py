"""The whole policy in a few rules (docs/policies.md).

A list's loss is the sum over its own visits of V* - Q*. Its visits are not known until it is, so we learn from those of
the optimal policy and of earlier lists (Ross, Gordon and Bagnell 2011), improve on the list's own Q, and keep whichever
list evaluates best.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._diagrams import Add, Floats, Ints
from .._errors import InputError, TimeLimitError
from .._limits import checkpoint, lift_time_limit, progress, zeros
from .._model.names import State
from .._rewards.breakdown import Breakdown
from .._solving.ends import Ending
from .._solving.fixed_point import forward
from .._solving.frequencies import spare_error
from .._solving.goal.arrival import Arrival
from .._solving.protocols import Chain, DecisionRule, DecisionRules
from .._solving.records import Accuracy
from .._solving.ties import net_rewards
from .._values.caveats import Caveat
from .._values.optimum import Optimum
from .._values.problem import Problem
from .._values.solved_region import SolvedRegion
from .._values.state_list import StateList
from .imitation import imitation
from .rule_conditions import spelt_out
from .rule_lists import Attempt, Examples, Learner, RuleList, SpeltRule

MAX_RULES = 200
_RULES, _RULES_FOR_A_LOSS = 10, 50
_RULES_SO_FAR = "The time limit was reached, so these are the rules found so far. More time may find better ones."
_PERIODS, _EXAMPLES, _ROUNDS, _SINGLE_ACTIONS, _FRUITLESS = 5, 2_500, 4, 32, 4
_TIE_BREAKING = 1e-6
_ROUGHLY = 0.01
"""The share of the loss to which a candidate is evaluated. Only the winner is evaluated exactly."""
_FADING = 0.98
"""Stands in for the discount in the weights of a goal problem, where a list may never arrive."""


@dataclass(frozen=True, eq=False)
class _Tried:
    attempt: Attempt
    values: Floats
    """By period: those of the next step."""
    count_visits: Callable[[], Floats]
    rank: tuple[float, float]

    @cached_property
    def visits(self) -> Floats:
        """By period and state."""
        return self.count_visits()


@dataclass(frozen=True)
class RuleSummary:
    problem: Problem
    breakdown: Breakdown
    by_length: list[tuple[list[SpeltRule], float]]
    """Ever longer lists, each with its loss. The last is the summary."""
    max_loss: float | None
    value: float
    """The optimal policy's mean, against which the losses are taken."""
    accuracy: Accuracy
    caveats: tuple[Caveat, ...]

    def action_at(self, state: State) -> int | None:
        """That of the first rule that matches."""
        for rule, cubes in self.by_length[-1][0]:
            if any(all(state[x] in values for x, values in cube.items()) for cube in cubes):
                return rule.action
        return None


def summarise(optimum: Optimum, breakdown: Breakdown, most_rules: int | None, max_loss: float | None) -> RuleSummary:
    by_length, accuracy = list[tuple[list[SpeltRule], float]](), optimum.home.accuracy
    search = _ListSearch(optimum)
    found, caveats = [search.first], optimum.caveats(accuracy)
    try:
        for tried in _longer_lists(
            search, most_rules, _RULES if max_loss is None else _RULES_FOR_A_LOSS, max_loss or 0
        ):
            found = [*(shorter for shorter in found if shorter.attempt.length < tried.attempt.length), tried]
        if most_rules is None and optimum.objective.may_arrive_less(found[-1].attempt.loss):
            found += search.arriving(found[-1])
    except TimeLimitError:
        caveats += (_RULES_SO_FAR,)
    lift_time_limit()
    for attempt in (tried.attempt for tried in found):
        spelt = spelt_out(optimum, attempt.rules)  # a rule can make a later one idle, so this may be no longer
        by_length = [*(row for row in by_length if len(row[0]) < len(spelt)), (spelt, attempt.loss)]
    return RuleSummary(optimum.problem, breakdown, by_length, max_loss, search.value, accuracy, caveats)


def _longer_lists(search: "_ListSearch", most_rules: int | None, usual: int, enough: float) -> Iterator[_Tried]:
    """The best list that was found of each length that gains something, until the loss is small `enough`.

    With no `most_rules`, the `usual` number is allowed, counting as one those that only make the list complete.
    """
    least = search.first.attempt.length
    if least > (most_rules := most_rules or usual + least - 1):
        raise InputError(
            f"no action is allowed everywhere, and the shortest list that we found with an allowed one for each state "
            f"has {least:,} rules; raise max_rules (--max-rules), or leave it out"
        )
    found, imitating, fruitless = [search.first], search.first, 0
    for length in range(least + 1, most_rules + 1):
        if (found[-1].rank[0] <= enough and not found[-1].rank[1]) or fruitless > _FRUITLESS + len(found):
            break
        progress(f"finding {length:,} rules", length / most_rules)
        best, imitating = search.of_length(length, found[-1], imitating)
        fruitless = fruitless + 1 if best is found[-1] else 0
        if not fruitless:
            found = [*(shorter for shorter in found if shorter.attempt.length < best.attempt.length), best]
            yield best


class _ListSearch:
    def __init__(self, optimum: Optimum) -> None:
        dynamics, model, self._objective = optimum.dynamics, optimum.problem.model, optimum.objective
        self._timing, self._earning = model.timing, optimum.problem.breakdown().components.earning_actions
        (region, reached), horizon = optimum.from_start(), self._timing.horizon
        listing = StateList(region.table.operator.dynamics, reached, "a summary")
        self._operator = listing.operator
        self._error = region.accuracy.error_bound
        allowed = np.column_stack([listing.at(where) > 0 for where in listing.dynamics.allowed])
        self._examples, self._going = Examples(listing.states, model.names.arities, allowed), allowed.any(axis=1)
        self._optimal, valued = listing.at(region.value_diagram(horizon)), listing.at(region.valued(horizon))
        start = math.prod(map(listing.at, model.start or ()), start=valued)
        self._start = start / start.sum()
        self.value = float(self._start @ self._optimal)
        self._optimal_error = listing.at(region.error_diagram(horizon))
        # With a horizon, one step stands for each of a few periods.
        self._period = np.arange(horizon or 1) * min(_PERIODS, horizon or 1) // (horizon or 1)
        middles = [int(np.median(np.flatnonzero(self._period == p))) for p in range(self._period[-1] + 1)]
        self._steps = [None if horizon is None else horizon - middle for middle in middles]
        finite = listing.at(region.valued(0)) > 0
        later = (listing.at(region.value_diagram(steps and steps - 1)) for steps in self._steps)
        self._later = np.array([np.where(finite, values, -np.inf) for values in later])
        advice = [listing.at(region.policy_diagram(steps)).astype(np.int32) for steps in self._steps]
        self._advice = advice[0]
        self._optimal_visits = self._seen = self._visits(advice)
        self._extra_costs = None if region.table.ties is None else _extra_costs(listing, region, self._steps)
        self._tried: dict[str, _Tried] = {}
        deciding = (optimum.home.states | region.states) * (1 - dynamics.dead_ends)
        self._defaults, tail = _fallbacks(deciding, dynamics.allowed)
        costs = self._costs(self._optimal_visits, self._later)[1].sum(axis=0)
        singles: list[tuple[int, ...]] = [(a,) for a in sorted(self._defaults, key=costs.__getitem__)[:_SINGLE_ACTIONS]]
        self._tolerance = _ROUGHLY * float(costs.min(initial=costs.max(), where=costs > 0))
        self.first = self._exactly(min((self._try(RuleList((), tried)) for tried in singles or [tail]), key=_rank))

    def of_length(self, length: int, best: _Tried, imitating: _Tried) -> tuple[_Tried, _Tried]:
        """The best list so far, and the best of those that were learned from the optimal Q alone."""
        latest, self._tolerance = imitating, _ROUGHLY * np.nan_to_num(best.rank[0], posinf=0)
        for _ in range(2):
            self._seen = 0.7 * self._seen + 0.3 * latest.visits
            weights = 0.3 * self._optimal_visits + 0.4 * self._seen + 0.3 * latest.visits
            latest = self._learned(latest, length, weights, self._later)
            longer = imitating.attempt.length < latest.attempt.length
            imitating = latest if longer else min(imitating, latest, key=_rank)
        grown = self._learned(best, length, (self._optimal_visits + best.visits) / 2, self._later)
        options = [self._polished(tried, length) for tried in (min(imitating, grown, key=_rank), best)]
        winner = self._exactly(min(options, key=_rank))
        gains = winner.rank[0] < best.rank[0] * (1 - 1e-6) or (
            winner.rank < best.rank and winner.rank[1] < 0.999 * best.rank[1]
        )
        return winner if gains else best, imitating

    def arriving(self, best: _Tried) -> list[_Tried]:
        """A list that does what the optimal policy does, if the `best` so far arrives less often and one is found."""
        own = self._examples.actions(best.attempt.rules)
        if math.isfinite(best.attempt.loss) and self._chance(own) > self._chance(self._advice) - 1e-9:
            return []
        progress("finding rules that arrive")
        _, rows = self._chain(self._advice).reached_from(np.flatnonzero(self._start).astype(np.int32))
        states, arities, allowed = self._examples
        rows = rows[allowed[rows].any(axis=1)]
        rules = imitation(Examples(states[rows], arities, allowed[rows]), self._advice[rows], MAX_RULES)
        return [] if rules is None else [self._exactly(self._try(best.attempt.rules._replace(rules=tuple(rules))))]

    def _polished(self, tried: _Tried, length: int) -> _Tried:
        """Policy iteration, within lists of this length."""
        for _ in range(_ROUNDS if math.isfinite(tried.rank[0]) else 0):
            found = self._learned(tried, length, 0.9 * tried.visits + 0.1 * self._optimal_visits, tried.values)
            if found.rank >= tried.rank and found is not tried:
                found = self._learned(tried, length, (tried.visits + found.visits) / 2, tried.values)
            if found.rank >= tried.rank:
                break
            tried = found
        return tried

    def _learned(self, tried: _Tried, length: int, weights: Floats, later: Floats) -> _Tried:
        rows, costs = self._costs(weights, later)
        examples = Examples(self._examples.states[rows], self._examples.arities, self._examples.allowed[rows])
        rules = Learner(examples, costs, self._defaults).improved(tried.attempt.rules, length)
        return tried if rules == tried.attempt.rules else self._try(rules)

    def _try(self, rules: RuleList) -> _Tried:
        used = np.unique(self._examples.places(rules)).tolist()
        rules = rules._replace(rules=tuple(rule for place, rule in enumerate(rules.rules) if place in used))
        if (key := repr(rules)) not in self._tried:
            self._tried = dict(list(self._tried.items())[-8:]) | {key: self._evaluated(rules, self._tolerance)}
        return self._tried[key]

    def _exactly(self, tried: _Tried) -> _Tried:
        if self._timing.horizon is not None:
            return tried
        return replace(self._evaluated(tried.attempt.rules, 0), count_visits=lambda: tried.visits)

    def _policy(self, actions: Ints) -> DecisionRules:
        operator, every = self._operator, np.arange(len(actions), dtype=np.int32)
        return DecisionRules(operator, operator.blocks, every, [DecisionRule.certain(actions)], operator.ends)

    def _chance(self, actions: Ints) -> float:
        """Of arriving from the start."""
        arrival = Arrival(self._policy(actions))
        return float(self._start[arrival.chain.policy_block] @ arrival.outlooks(None)[:, 0])

    def _evaluated(self, rules: RuleList, tolerance: float) -> _Tried:
        actions, horizon = self._examples.actions(rules), self._timing.horizon
        policy = self._policy(actions)
        found = self._objective.evaluate(policy, max(tolerance, spare_error(policy, self._error)), horizon)
        vectors, errors = np.empty_like(found.vectors), np.empty(len(actions))
        vectors[:, found.chain.policy_block] = found.vectors
        errors[found.chain.policy_block] = found.errors[horizon or 0]
        losses = self._optimal - vectors[horizon or 0]
        losses[losses <= self._optimal_error + errors] = 0
        mean, seeming = float(self._start[self._start > 0] @ losses[self._start > 0]), 0.0
        attempt = Attempt(rules, mean)
        visits = partial(self._visits, [actions] * len(self._steps))
        if math.isinf(mean):  # what it loses on the way tells how near it is to arriving
            rows, costs = self._costs(visits(), self._later)
            seeming = float(costs[np.arange(len(rows)), actions[rows]].sum())
        elif self._extra_costs is not None:
            seeming = float((visits() * self._extra_costs[:, policy.parent, actions]).sum())
        values = vectors[[(steps or 1) - 1 for steps in self._steps]]
        return _Tried(attempt, values, visits, (mean, seeming))

    def _costs(self, weights: Floats, later: Floats) -> tuple[Ints, Floats]:
        """For a sample of the states: each action's V - Q, summed over the periods with these weights."""
        rows, scale = _sample(weights.sum(axis=0), 4 * _EXAMPLES)
        shortfalls = np.array([self._shortfalls(values, rows) for values in later])
        if self._extra_costs is not None:
            shortfalls += self._extra_costs[:, rows]
        costs = (weights[:, rows, None] * shortfalls).sum(axis=0)
        kept, factor = _sample(costs.max(axis=1, initial=0) * scale, _EXAMPLES)
        return rows[kept], costs[kept] * (scale[kept] * factor)[:, None]

    def _shortfalls(self, values: Floats, rows: Ints) -> Floats:
        """V - Q, by row and action, where these values follow. A risk of no value counts as a large one."""
        operator, allowed, finite = self._operator, self._examples.allowed[rows], values[values > -np.inf]
        values, q = values.clip(min=2 * finite.min(initial=0) - finite.max(initial=0) - 1), zeros(*allowed.shape)
        for action in np.flatnonzero(allowed.any(axis=0)).tolist():
            checkpoint()
            later = values if action in self._earning else 0 * values
            q[:, action] = np.where(allowed[:, action], operator.by_block(operator.q_of(action, later))[rows], 0)
        return np.where(allowed, q.max(axis=1, where=allowed, initial=-np.inf)[:, None] - q, 0)

    def _visits(self, actions: Sequence[Ints]) -> Floats:
        """From the start, with the actions of each period."""
        timing, visits, distribution = self._timing, zeros(len(actions), len(self._start)), self._start
        if timing.horizon is None:
            discount = timing.discount if timing.discount < 1 else _FADING
            mass = 1 / (1 - discount)
            part, blocks = self._chain(actions[0]).reached_from(np.flatnonzero(self._start).astype(np.int32))
            visits[0, blocks] = forward(part, discount, self._start[blocks], 0.02 * mass, 1e-14, mass)[0]
            return visits
        for period, steps in enumerate(np.bincount(self._period).tolist()):
            chain = self._chain(actions[period])
            for _ in range(steps):
                checkpoint()
                visits[period] += distribution
                distribution = timing.discount * chain.spread(distribution)
        return visits

    def _chain(self, actions: Ints) -> Chain:
        going = self._going & np.isin(actions, self._earning)
        return Ending(self._operator.transitions.following(DecisionRule.certain(actions)), going)


def _extra_costs(listing: StateList, region: SolvedRegion, periods: list[int | None]) -> Floats:
    """By period, state and action: how much less it earns than the advice, scaled so that it only breaks ties."""
    dynamics, ties, operator = listing.dynamics, region.table.ties, listing.operator
    assert ties is not None
    earned = zeros(len(periods), operator.blocks.size, len(dynamics.allowed))
    for period, steps in zip(earned, periods, strict=True):
        later = listing.at(
            region.table.operator.blocks.diagram(ties.totals[min(steps or 1, len(ties.totals)) - 1][:, 0])
        )
        for net, actions in net_rewards(dynamics, range(len(dynamics.allowed))).items():
            period[:, actions] = listing.at(net)[:, None]
        for action, column in enumerate(period.T):
            column += np.nan_to_num(operator.by_block(operator.q_of(action, ties.discount * later)), neginf=0)
        advice = listing.at(region.policy_diagram(steps)).astype(np.intp)
        period[:] = np.take_along_axis(period, advice[:, None], axis=1) - period
    largest = float(earned.max(initial=0))
    return np.asarray(np.where(earned > 1e-7 * largest, _TIE_BREAKING * earned / (largest or 1), 0))


def _rank(tried: _Tried) -> tuple[float, float]:
    return tried.rank


def _sample(stakes: Floats, size: int) -> tuple[Ints, Floats]:
    """The rows with most at stake, and an even sample of the others, with the factor that makes up for the rest."""
    rows = np.flatnonzero(stakes > 1e-9 * stakes.sum()).astype(np.int32)
    if len(rows) <= size:
        return rows, np.ones(len(rows))
    chances = np.minimum(1, size * (root := np.sqrt(stakes[rows])) / root.sum())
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
