"""A given policy, and its values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._diagrams import Add, Floats, Ints
from .._limits import progress, zeros
from .._model.names import State
from .._policies.policy import ChoiceDiagrams
from .chain import PolicyChain
from .ends import last_rewards
from .error_bounds import cancelled
from .goal.arrival import Arrival
from .protocols import DecisionRule, DecisionRules, Operator, end_values


def decision_rules(operator: Operator, rules: Sequence[ChoiceDiagrams]) -> DecisionRules:
    """The rule for t steps left is at t - 1. Where a rule gives nothing, it is never asked."""
    manager = operator.dynamics.manager
    certain = [all({0, 1}.issuperset(p.leaves().tolist()) for p in rule.values()) for rule in rules]
    columns = [
        [manager.sum(action * p for action, p in rule.items())] if is_certain else list(rule.values())
        for rule, is_certain in zip(rules, certain, strict=True)
    ]
    column = {f: i for i, f in enumerate(dict.fromkeys(f for functions in columns for f in functions))}
    blocks, parent, table = operator.blocks.refined(list(column))
    parts = (table[:, [column[f] for f in functions]] for functions in columns)
    on_blocks = [
        DecisionRule.certain(part[:, 0].astype(np.int32)) if is_certain else _mixed(np.array(list(rule)), part)
        for rule, is_certain, part in zip(rules, certain, parts, strict=True)
    ]
    return DecisionRules(operator, blocks, parent, on_blocks, operator.ends)


def _mixed(actions: Ints, probabilities: Floats) -> DecisionRule:
    probabilities[~probabilities.any(axis=1), 0] = 1
    likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, : np.count_nonzero(probabilities, axis=1).max()]
    return DecisionRule(actions[likeliest].astype(np.int32), np.take_along_axis(probabilities, likeliest, axis=1))


@dataclass(frozen=True)
class PolicyTable:
    chain: PolicyChain
    vectors: Floats
    """One row without a horizon. With one, row t holds the values with t steps left."""
    errors: Floats
    """A bound on the error of each."""

    def at(self, state: Sequence[int], steps_left: int | None) -> tuple[float, float]:
        """The value, and its error."""
        place = steps_left or 0, self.chain.blocks.block_of(state)
        return float(self.vectors[place]), float(self.errors[place])

    def q(self, state: State, steps_left: int | None) -> tuple[Floats, Floats]:
        """For each action that is taken first, and their errors. It is -inf where there is no value."""
        operator, row = self.chain.policy.operator, (steps_left or 1) - 1
        values, unit = np.nan_to_num(self.vectors[row], neginf=0), operator.rounding.unit
        columns = np.column_stack([values, self.errors[row] + unit * np.abs(values), self.vectors[row] == -np.inf])
        future, error, unsure = self.chain.transitions.expectations(state, columns).T
        block, actions = np.array([operator.blocks.block_of(state)], np.int32), np.arange(len(future), dtype=np.int32)
        rewards = operator.rewards(block, actions)
        error = error + unit * np.abs(np.nan_to_num(rewards, neginf=0)) + operator.rounding.of_reward(0)
        return np.where(unsure > 0, -np.inf, rewards + self.chain.discount * future), error

    def diagram(self, steps_left: int | None) -> Add:
        return self.chain.blocks.diagram(np.nan_to_num(self.vectors[steps_left or 0], neginf=0))

    def valued(self) -> Add:
        """The states whose values are finite."""
        return self.chain.blocks.diagram(self.vectors[0] > -np.inf)


def evaluate_until_the_end(policy: DecisionRules, tolerance: float) -> PolicyTable:
    arrival = Arrival(policy)
    return PolicyTable(arrival.chain, *(vector[None, :] for vector in arrival.values(tolerance)))


def evaluate(policy: DecisionRules, tolerance: float, horizon: int | None) -> PolicyTable:
    """V = expected reward + discount * P V."""
    operator, timing = policy.operator, policy.operator.dynamics.model.timing
    chain = PolicyChain(policy, operator.lumped(policy, [])[0])
    parent, rounding, discount = policy.parent[chain.policy_block], operator.rounding, timing.discount
    unit = max(chain.unit_rounding, rounding.unit)
    cancels, at_the_end = cancelled(operator, operator.blocks, tolerance)[parent, None], end_values(operator)[parent]

    def earned(rule: DecisionRule) -> tuple[Floats, Floats]:
        """In one step, and the error of that."""
        taken = operator.rewards(parent[:, None], rule.actions)
        taken = np.where(
            (rule.probabilities > 0) & np.isfinite(taken), rule.probabilities * np.nan_to_num(taken, neginf=0), 0
        )
        taken[:, 0] += at_the_end
        return taken.sum(axis=1, keepdims=True), unit * np.abs(taken).sum(axis=1, keepdims=True) + cancels

    progress("evaluating the policy")
    if horizon is None:
        rule, step = chain.step(None)
        rewards, reward_error = earned(rule)
        column, error = chain.totals(step, rewards, tolerance)
        error = np.broadcast_to(error + reward_error.max() * timing.whole_mass, column.shape)
        if error[0, 0] > 2 * tolerance and rounding.sizes.are_wide:
            column, error = chain.sharpened(step, rewards, reward_error, column, error, tolerance)
        return PolicyTable(chain, column.T, error.T)
    (vectors, errors), last = zeros(2, horizon + 1, chain.blocks.size), None
    vectors[0] = last_rewards(operator)[parent]
    errors[0] = unit * np.abs(vectors[0]) + cancels[:, 0]
    for t in range(1, horizon + 1):
        progress(f"evaluating the policy (step {t:,} of {horizon:,})", t / horizon)
        rule, step = chain.step(t)
        if rule is not last:
            now, last = np.hstack(earned(rule)), rule
        later = np.column_stack([vectors[t - 1], errors[t - 1] + unit * np.abs(vectors[t - 1])])
        vectors[t], errors[t] = step.affine(now, discount, later).T
    return PolicyTable(chain, vectors, errors)
