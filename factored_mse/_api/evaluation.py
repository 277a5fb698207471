"""A user's policy, evaluated and compared with the optimal one."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from .._diagrams import Add
from .._errors import InputError
from .._explaining.comparison import compare
from .._model import user_policy
from .._model.names import State
from .._presenting import policy_report
from .._presenting.numbers import count, number
from .._rewards.components import Split
from .._solving.protocols import Policy
from .._solving.records import Outlook
from .._workspace import questions
from .._workspace.evaluated import Evaluated
from .._workspace.problem import PhrasesLike, StateLike
from .._workspace.workspace import Recent, Workspace
from . import following
from .answers import Answers, reported
from .diagram import Diagram, Occupancy
from .explanation import Report
from .mdp import MDP

PolicyLike = str | Mapping[str, str | Mapping[str, float]] | Diagram | ArrayLike


def action_probabilities(given: MDP, mdp: MDP, policy: PolicyLike) -> list[Add]:
    """`mdp` is the `given` one, with the action of giving up if there is one. Any policy takes that at a dead end."""
    model = mdp._model
    probabilities = _as_given(mdp if isinstance(policy, Diagram | str | Mapping) else given, policy)
    if model.objective.giving_up is None:
        return probabilities
    stuck = model.manager.sum(model.allowed[:-1]).equals(0)
    *own, giving_up = [*probabilities, model.manager.zero][: len(mdp.actions)]
    return [*(p * (1 - stuck) for p in own), giving_up.maximum(stuck)]


def _as_given(mdp: MDP, policy: PolicyLike) -> list[Add]:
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


class Evaluation:
    """A policy's values beside the optimal ones. Get one from `Solution.evaluate`."""

    def __init__(self, mdp: MDP, workspace: Workspace, probabilities: list[Add]) -> None:
        self._mdp, self._workspace, self._probabilities = mdp, workspace, probabilities
        self._answers = Answers(workspace)
        with workspace.working():
            self._home, self._elsewhere = Evaluated(workspace.home, probabilities), Recent[Add, Evaluated]()

    @property
    def error_bound(self) -> float:
        """Every value and loss is within this of the true one."""
        return self._home.error_bound

    def value(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        _, values, steps_left = self._workspace.locate(state, steps_left)
        return self._covering(values, steps_left).values.at(values, steps_left)[0]

    def goal_probability(self, state: StateLike = None) -> float:
        """As `Solution.goal_probability`, under this policy."""
        return self._outlook(state).probability

    def expected_steps(self, state: StateLike = None) -> float:
        return self._outlook(state).steps

    def loss(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """The optimal value less the policy's; 0 where that is within the error bound."""
        _, best = self._workspace.decide(state, steps_left)
        value, error = self._covering(best.state.values, best.steps_left).values.at(best.state.values, best.steps_left)
        return best.value - value if best.value - value > error + best.accuracy.error_bound else 0.0

    def value_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """Subtract it from the solution's for the loss at every state."""
        with self._workspace.working():
            f = self._home.values.diagram(steps_left := self._mdp._model.objective.steps_left(steps_left))
            return Diagram(
                self._mdp,
                self._workspace.dynamics.manager,
                f,
                self._workspace.home.dead_ends.safe(steps_left) * self._home.values.valued(),
            )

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
            wording = self._workspace.wordings.get(split, phrases)
            evidence = questions.evidence_at(self._workspace, state, steps_left, wording.components)
            decision = evidence.decision
            outcome = self._covering(decision.state.values, decision.steps_left).outcome(decision, wording.components)
            compared = compare(evidence, outcome)
            text, summary = policy_report.text(compared, wording), policy_report.summary(compared, wording)
            return reported(
                Report,
                text,
                summary,
                self._answers.caveats_at(evidence.decision),
                self._workspace.working()(lambda: policy_report.details(compared, wording)),
            )

    def __repr__(self) -> str:
        gap = self._home.largest_loss(self._mdp.horizon)
        outcome = f"loses up to {number(gap)}" if gap > self.error_bound else "loses nothing"
        return f"<Evaluation: the policy {outcome} over {count(self._workspace.home.count, 'state')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        listing = self._mdp._model.manager.list_nodes(self._probabilities)
        return _unpickled, (MDP(self._mdp._problem.given), self._workspace.packed(), listing)

    def _covering(self, state: State, steps_left: int | None) -> Evaluated:
        if (region := self._workspace.region_of(state, steps_left)) is self._workspace.home:
            return self._home
        with self._workspace.working():
            return self._elsewhere.get(region.states, lambda: Evaluated(region, self._probabilities))

    def _outlook(self, state: StateLike) -> Outlook:
        values = self._mdp._problem.state(state).values
        with self._workspace.working():
            return following.told(self._covering(values, self._mdp.horizon).outlook(values))

    def _policy_at(self, state: State, steps_left: int | None) -> Policy:
        return self._covering(state, steps_left).policy


def _unpickled(mdp: MDP, packed: Any, listing: Any) -> Evaluation:
    workspace = Workspace.unpacked(mdp._problem, packed, "a pickle")
    acting = mdp if workspace.problem.objective.giving_up is None else MDP(workspace.problem)
    return Evaluation(acting, workspace, mdp._model.manager.build_nodes(listing))
