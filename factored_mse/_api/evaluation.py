"""A user's policy, evaluated and compared with the optimal one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from .._diagrams import Add
from .._errors import InputError
from .._explaining.evidence import frequencies_for
from .._model import user_policy
from .._model.components import Components, Split
from .._model.names import State
from .._presenting.numbers import count, number
from .._presenting.policy_report import PolicyReport
from .._solving.evaluation import PolicyValues, evaluate
from .._solving.frequencies import Frequencies
from .._solving.policy import Policy, stationary_policy
from .._solving.value_iteration import DEFAULT_EPSILON
from . import following
from .diagram import Diagram, Occupancy
from .explanation import Report
from .mdp import MDP
from .workspace import PhrasesLike, Solved, StateLike, Workspace

PolicyLike = str | Mapping[str, str | Mapping[str, float]] | Diagram | ArrayLike


def action_probabilities(mdp: MDP, policy: PolicyLike) -> list[Add]:
    model = mdp._model
    if isinstance(policy, Diagram):
        if not policy._of_actions or list(policy._mdp.variables.items()) != list(mdp.variables.items()):
            raise InputError("a policy diagram must have actions as its leaves, and this model's variables")
        numbers, defined = model.manager.transfer([policy._f, policy._defined])
        probabilities = [model.manager.zero] * len(mdp.actions)
        for action in policy.leaves:
            probabilities[model.names.action(action)] = numbers.equals(policy._mdp.actions.index(action)) * defined
        return probabilities
    if isinstance(policy, str | Mapping):
        return user_policy.from_rules(model, {user_policy.OTHERWISE: policy} if isinstance(policy, str) else policy)
    return user_policy.from_array(model, policy)


@dataclass(frozen=True)
class _Evaluated:
    solved: Solved
    policy: Policy
    values: PolicyValues
    frequencies: dict[Components, Frequencies] = field(default_factory=dict)


class Evaluation:
    """A policy's values beside the optimal ones. Get one from `Solution.evaluate`."""

    def __init__(self, mdp: MDP, workspace: Workspace, probabilities: list[Add]) -> None:
        self._mdp, self._workspace, self._probabilities = mdp, workspace, probabilities
        self._evaluated = self._evaluate(workspace.solved)

    @property
    def error_bound(self) -> float:
        """Every value and loss is within this of the true one."""
        return self._evaluated.values.error + self._evaluated.solved.values.precision

    def value(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        values = self._mdp._problem.state(state).values
        return self._covering(values).values.at(values, self._mdp._problem.steps_left(steps_left))

    def loss(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """The optimal value less the policy's; 0 where that is within the error bound."""
        loss = self._workspace.decide(state, steps_left)[2].value - self.value(state, steps_left=steps_left)
        return loss if loss > self.error_bound else 0.0

    def value_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """Subtract it from the solution's for the loss at every state."""
        solved, values = self._evaluated.solved, self._evaluated.values
        with self._workspace.working():
            f = values.blocks.diagram(values.vectors[self._mdp._problem.steps_left(steps_left) or 0])
            return Diagram(self._mdp, solved.dynamics.manager, f, solved.states)

    def occupancy(
        self, state: StateLike = None, *, first_action: str | None = None, steps_left: int | None = None
    ) -> Occupancy:
        """As `Solution.occupancy`, under this policy."""
        with self._workspace.working():
            return following.occupancy_from(self._mdp, self._policy_at, state, first_action, steps_left)

    def simulate(self, state: StateLike = None, *, steps: int | None = None, seed: int = 0) -> list[following.Step]:
        """As `Solution.simulate`, under this policy."""
        with self._workspace.working():
            return following.trajectory(self._mdp, self._policy_at, state, steps, seed)

    def explain(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        split: Split = "costs",
        phrases: PhrasesLike = None,
    ) -> Report:
        """The policy's frequencies, whether it is optimal at the state, and if not, what it loses and where."""
        with self._workspace.working():
            wording = self._workspace.wording(split, phrases)
            chosen, solved, decision = self._workspace.decide(state, steps_left)
            if not decision.tied:
                raise InputError("no step is left, so the policy has nothing to choose")
            evaluated, components, place = (
                self._covering(chosen.values),
                wording.components,
                (chosen.values, decision.steps_left),
            )
            if components not in evaluated.frequencies:
                evaluated.frequencies[components] = frequencies_for(solved.values, evaluated.policy, components)
            choice, (frequency, error) = evaluated.policy.choice(*place), evaluated.frequencies[components].at(*place)
            value = evaluated.values.at(*place), evaluated.values.error
            report = PolicyReport(
                chosen, solved.evidence(decision, components), wording, choice, *value, choice @ frequency, error
            )
            return Report(report.text(), report.summary(), report.details)

    def __repr__(self) -> str:
        solved = self._evaluated.solved
        gap = (
            solved.values.bellman.blocks.diagram(solved.values.vector(self._mdp.horizon)) - self.value_diagram()._f
        ).leaves()[-1]
        outcome = f"loses up to {number(gap)}" if gap > self.error_bound else "loses nothing"
        return f"<Evaluation: the policy {outcome} over {count(solved.states.total(), 'state')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        manager = self._mdp._model.manager
        return _unpickled, (
            self._mdp,
            self._workspace.packed(self._evaluated.solved),
            manager.list_nodes(self._probabilities),
        )

    def _evaluate(self, solved: Solved) -> _Evaluated:
        with self._workspace.working():
            policy = stationary_policy(solved.values.bellman, self._probabilities)
            return _Evaluated(solved, policy, evaluate(policy, min(solved.values.precision, DEFAULT_EPSILON) / 8))

    def _covering(self, state: State) -> _Evaluated:
        evaluated = self._evaluated
        if not evaluated.solved.values.covers(state):
            evaluated = self._evaluated = self._evaluate(self._workspace.covering(state))
        return evaluated

    def _policy_at(self, state: State) -> Policy:
        return self._covering(state).policy


def _unpickled(mdp: MDP, packed: Any, listing: Any) -> Evaluation:
    return Evaluation(
        mdp, Workspace.unpacked(mdp._problem, packed, "a pickle"), mdp._model.manager.build_nodes(listing)
    )
