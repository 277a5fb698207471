"""The Markov chain that a policy makes of the model, on blocks of states that it cannot tell apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._diagrams import EPSILON, Add, Circuit, Floats, Ints
from .._limits import checkpoint, progress, require_within, zeros
from .backup import Backup, Compiler
from .fixed_point import forward
from .policy import Policy, Rule

MAX_VISITED_STATES = 100_000_000


@dataclass(frozen=True)
class Chain:
    """Under the policy's actions, all states of a block move to each block with the same probability."""

    policy: Policy
    backup: Backup
    policy_block: Ints
    """For each of our blocks, the policy's block that holds it."""
    _last: dict[Rule, tuple[Rule, Circuit]] = field(default_factory=dict)

    @staticmethod
    def lumped(policy: Policy, functions: Sequence[Add]) -> tuple["Chain", Floats]:
        """The chain over all solved states on whose blocks the functions are constant, and their values.

        Equal values need not mean equal futures, so blocks are split until their circuit rows agree.
        """
        bellman = policy.bellman
        blocks, policy_block, table = policy.blocks.refined(functions)
        if blocks.size == bellman.blocks.size and bellman.backup.stable:
            back = np.argsort(policy.value_block[policy_block])
            return Chain(policy, bellman.backup, policy_block[back]), table[back]
        origin = np.arange(blocks.size)
        compiler = Compiler(bellman.dynamics.transitions, blocks.states())
        while not compiler.is_single(blocks):
            progress(f"following the policy ({blocks.size:,} blocks)")
            backup = compiler.compile(blocks, policy.used[policy_block[origin]])
            if backup.stable:
                break
            blocks, cells = compiler.split_by_rows(backup)
            origin = origin[backup.block[cells]]
        allowed, policy_block = bellman.allowed, policy_block[origin]
        compiler = Compiler(bellman.dynamics.transitions, blocks.states())
        backup = compiler.compile(blocks, None if allowed is None else allowed[policy.value_block[policy_block]])
        return Chain(policy, backup, policy_block), table[origin]

    @staticmethod
    def visited(policy: Policy, state: Sequence[int], first_action: int | None) -> "Chain":
        """The chain over the single states that can follow `state`."""
        dynamics = policy.bellman.dynamics
        start = dynamics.manager.cube(dict(enumerate(state)))
        regions = [policy.blocks.diagram(used) for used in policy.used.T]
        if first_action is not None:
            regions[first_action] = regions[first_action].maximum(start)
        states = dynamics.reachable(start, regions)
        require_within(states.total(), MAX_VISITED_STATES, "the number of states that the policy can visit")
        blocks, policy_block = policy.blocks.within(states).single_states()
        wanted = policy.used[policy_block]
        if first_action is not None:
            wanted[blocks.block_of(state), first_action] = True
        return Chain(policy, Compiler(dynamics.transitions, states).compile(blocks, wanted), policy_block)

    @property
    def discount(self) -> float:
        return self.policy.bellman.discount

    @property
    def size(self) -> int:
        return self.backup.blocks.size

    @property
    def unit_rounding(self) -> float:
        """A bound on the relative rounding error of one step."""
        return EPSILON * (self.backup.circuit.depth + 1 + int(self.policy.rules[0].actions.shape[1]))

    def rounding(self, sizes: Floats) -> Floats:
        return self.unit_rounding * sizes

    def step(self, steps_left: int | None) -> tuple[Rule, Circuit]:
        """The policy's rule on our blocks, and the circuit of its transition matrix."""
        rule = self.policy.rule(steps_left)
        if (known := self._last.get(rule)) is None:
            checkpoint()
            ours, lanes = rule[self.policy_block], self.policy.bellman.rewards.shape[1]
            picks = (self.backup.representative[:, None] * lanes + ours.actions).astype(np.int64)
            known = ours, self.backup.circuit.mix(picks, np.ascontiguousarray(ours.probabilities))
            self._last.clear()
            self._last[rule] = known
        return known

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        """The distribution over blocks after one action, drawn by `choice`."""
        weights = zeros(self.backup.cells.size, len(choice))
        weights[self.backup.cells.block_of(state)] = choice
        return self.backup.circuit.spread(weights.ravel())

    def distributions(self, first: Floats, steps_left: int | None) -> Iterator[tuple[int | None, Floats]]:
        """The steps left and the distribution at each step, from `first` to the horizon's last state, or for ever."""
        distribution = first
        while True:
            checkpoint()
            yield steps_left, distribution
            if steps_left == 0:
                return
            distribution = self.step(steps_left)[1].spread(distribution)
            steps_left = None if steps_left is None else steps_left - 1

    def visits(self, first: Floats, tolerance: float) -> tuple[Floats, float]:
        """Without a horizon: d = first + discount * P'd, and a bound on the sum of its errors."""
        return forward(self.step(None)[1], self.discount, first, tolerance, self.rounding)
