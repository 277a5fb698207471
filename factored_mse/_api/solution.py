"""Solving, and the questions that a solution answers."""

from operator import methodcaller
from typing import Any

import numpy as np

from .._engines import DEFAULT_ENGINE
from .._errors import InputError
from .._explaining.proof import BoundKind
from .._formats import saved
from .._formats.files import PathLike, write_text
from .._formats.gymnasium import ObservationPolicy
from .._formats.packed import Arrays
from .._formats.rddl.agent import agent_for
from .._limits import watching
from .._model.names import State
from .._options import limited, whole
from .._presenting.goal_words import objective_name
from .._presenting.numbers import at_most, count
from .._rewards.components import Split
from .._solving.protocols import Policy
from .._solving.records import DEFAULT_EPSILON, Outlook
from .._workspace.objectives import with_objective
from .._workspace.problem import PhrasesLike, StateLike
from .._workspace.region import checked_settings
from .._workspace.workspace import ALL_STATES_UP_TO, Workspace
from . import following
from .answers import Answers
from .diagram import Diagram, Occupancy
from .evaluation import Evaluation, beside
from .explanation import Explanation, Why
from .mdp import MDP
from .summary import Summary, summarised
from .survey import Survey


def solve(
    mdp: MDP,
    *,
    start: StateLike = None,
    all_states: bool = False,
    epsilon: float = DEFAULT_EPSILON,
    max_iterations: int | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
    engine: str = DEFAULT_ENGINE,
    threads: int | None = None,
    objective: str | None = None,
    dead_end_cost: float | None = None,
) -> "Solution":
    """Find the optimal values, each within `epsilon` or as near as doubles allow.

    A `start` replaces the model's own in the solution, and only the states that it can lead to are solved. Without one,
    a model is solved from its own start if it has one and also preconditions or more than 2^20 states. `all_states`
    overrides both. A question about any other state takes a solve of its own, so it costs time, never accuracy.

    The `engine` is "compiled", on decision diagrams; "dense", on a tensor; "explicit", on a list of the allowed
    choices; "flat", which lists every state in numpy; or "auto", which chooses.
    `threads` defaults to one for each core, and changes no result.

    For a goal problem, the `objective` is "cost" or "probability": by default cost, if the goal can be made sure from
    the start. With a `dead_end_cost`, one more action gives up at that cost.

    Stopping at `max_iterations` leaves `converged` False. `max_memory` (bytes, or text such as "500MB") covers the
    solution and all that it later computes; `time_limit` (seconds) applies to this call and to each later one.
    They raise MemoryLimitError and TimeLimitError.
    """
    if not isinstance(mdp, MDP):
        raise TypeError(f"solve takes an MDP, such as load returns, not {type(mdp).__name__}")
    settings = with_objective(checked_settings(engine, epsilon, max_iterations), mdp._model, objective, dead_end_cost)
    state = None if start is None else mdp._problem.state(start).values
    from_state = None if state is None else methodcaller("only", state)
    mdp = mdp if state is None else MDP(mdp._problem.starting_at(state))
    with watching(max_memory, time_limit, threads=threads):
        return Solution(
            mdp, Workspace.solved(mdp._problem, settings, from_state, all_states=all_states, time_limit=time_limit)
        )


class Solution:
    """Optimal values and actions, and their explanations. Get one from `solve` or `load_solution`.

    A state is a mapping from variables to values; the model's start fills in what it leaves out.
    With a horizon, `steps_left` defaults to the whole of it.
    """

    def __init__(self, mdp: MDP, workspace: Workspace) -> None:
        self._mdp, self._workspace, self._answers = mdp, workspace, Answers(workspace)
        self._acting = mdp if workspace.problem.objective.giving_up is None else MDP(workspace.problem)
        """With the action of giving up, if there is one."""

    @property
    def mdp(self) -> MDP:
        return self._mdp

    @property
    def engine(self) -> str:
        """The one that found the values."""
        return self._workspace.home.accuracy.engine

    @property
    def objective(self) -> str | None:
        """For a goal problem, "cost" or "probability"."""
        return objective_name(self._workspace.problem.objective)

    @property
    def error_bound(self) -> float:
        """Every value is within this of the true one. So is every Q, apart from the rounding of a prohibitive cost."""
        return self._workspace.home.accuracy.error_bound

    @property
    def converged(self) -> bool:
        """False if `max_iterations` stopped the solver short of `epsilon`."""
        return self._workspace.home.accuracy.converged

    @property
    def iterations(self) -> int:
        """The number of backups, those of a fixed policy included."""
        return self._workspace.home.accuracy.iterations

    @property
    def statistics(self) -> dict[str, float]:
        """The "states" covered, their "blocks", the "nodes" that tell those apart, and the "circuit_terms".

        For the dense engine, the last two are the nodes of its trie and about how many numbers one backup computes.
        """
        return self._workspace.home.statistics

    def action(self, state: StateLike = None, *, steps_left: int | None = None) -> str | Any:
        """The policy's action, which is one of the tied best. None when no step is left or the run has ended."""
        action = self._workspace.answering(state).action(state, steps_left)
        return None if action is None else self._acting.actions[action]

    def value(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        if self._mdp._problem.is_random(state):
            return self._workspace.start_value(self._mdp._model.objective.steps_left(steps_left))
        region, values, steps_left = self._workspace.locate(state, steps_left)
        self._workspace.require_value(values, value := region.values.value(values, steps_left))
        return value

    def q_values(self, state: StateLike = None, *, steps_left: int | None = None) -> dict[str, float | Any]:
        """Q for each action that is allowed at the state, in declared order. None if cost has no value after it."""
        region, values, steps_left = self._workspace.locate(state, steps_left)
        return {
            self._acting.actions[a]: q if q > -np.inf else None for a, q in region.values.q(values, steps_left).items()
        }

    def goal_probability(self, state: StateLike = None) -> float:
        """For a goal problem, the probability that the policy arrives."""
        return self._outlook(state).probability

    def expected_steps(self, state: StateLike = None) -> float:
        """For a goal problem, until the policy arrives or no longer can."""
        return self._outlook(state).steps

    def why(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        rival: str | None = None,
        phrases: PhrasesLike = None,
        tipping: bool = False,
    ) -> Why:
        """The fewest topics that outweigh all that each rival does better, what decides it, and what would change it.

        `rival` confines the reasons to one other action, which must be allowed here. `tipping` adds, for each topic in
        the answer, a weight at which the advice changes; that takes several more solves for each.
        """
        with self._workspace.working():
            wording = (answers := self._answers.at(state)).wording("costs", phrases)
            return answers.why(wording, state, steps_left, rival=rival, tipping=tipping)

    def explain(
        self,
        state: StateLike = None,
        *,
        bound: BoundKind = "paper",
        steps_left: int | None = None,
        split: Split = "costs",
        max_terms: int | None = None,
        steps: int | None = None,
        phrases: PhrasesLike = None,
    ) -> Explanation:
        """The fewest statements about where the best action leads that prove it best.

        `bound="tight"` also counts what the action avoids. `split` chooses the reward components. `max_terms` cuts
        the text to the best so many terms. `steps` adds each stated scenario's probability at that many steps.
        `phrases`, a mapping or a TOML file, gives the domain's own words.
        """
        with self._workspace.working():
            wording = (answers := self._answers.at(state)).wording(split, phrases)
            return answers.explanation(
                wording, state, steps_left, bound=bound, max_terms=max_terms, steps=steps, rival=None
            )

    def why_not(
        self,
        action: str,
        state: StateLike = None,
        *,
        bound: BoundKind = "paper",
        steps_left: int | None = None,
        split: Split = "costs",
        max_terms: int | None = None,
        steps: int | None = None,
        phrases: PhrasesLike = None,
    ) -> Explanation:
        """What `action` does better than the advice, the fewest reasons that outweigh that, and the gap."""
        with self._workspace.working():
            wording = (answers := self._answers.at(state)).wording(split, phrases)
            return answers.explanation(
                wording, state, steps_left, bound=bound, max_terms=max_terms, steps=steps, rival=action
            )

    def report(
        self,
        state: StateLike = None,
        *,
        path: PathLike | None = None,
        why_not: str | None = None,
        bound: BoundKind = "paper",
        steps_left: int | None = None,
        split: Split = "costs",
        max_terms: int | None = None,
        steps: int | None = None,
        phrases: PhrasesLike = None,
        tipping: bool = False,
    ) -> str:
        """`why` and the proof as one self-contained HTML page, also written to `path`. Needs the `plot` extra."""
        with self._workspace.working():
            wording = (answers := self._answers.at(state)).wording(split, phrases)
            html = answers.page(
                wording,
                answers.wording("costs", phrases),
                state,
                steps_left,
                bound=bound,
                max_terms=max_terms,
                steps=steps,
                rival=why_not,
                tipping=tipping,
            )
        if path is not None:
            write_text(path, html)
        return html

    def survey(
        self,
        *,
        bound: BoundKind = "paper",
        split: Split = "costs",
        steps_left: int | None = None,
        all_states: bool = False,
        max_states: int = 1000,
        seed: int = 0,
    ) -> Survey:
        """How long the explanations are over the reachable states, or over a seeded sample of `max_states` of them."""
        with self._workspace.working():
            return self._answers.survey(bound, split, steps_left, all_states, max_states, seed)

    def rddl_agent(self) -> Any:
        """The policy of a model read from RDDL, as a pyRDDLGym agent. Needs the `rddl` extra."""
        return agent_for(self._mdp._model.names, self._mdp.horizon, self.action)

    def gymnasium_policy(self) -> ObservationPolicy:
        """For a model from Gymnasium: a function from an observation, and any `steps_left`, to an action's number."""
        return ObservationPolicy(self._mdp._model.names, self.action)

    def evaluate(self, policy: Any) -> Evaluation:
        """Evaluate a policy, to compare it with the optimal one.

        It is one action; or a mapping from conditions to actions or to {action: probability}, where the first
        condition met decides and "otherwise" is met by all; or a policy diagram; or an array with an action, or
        a row of probabilities, for each state. Or else it is asked about the states that it reaches: a function of
        the state, and of `steps_left` if it takes that; one from `batched` or `greedy`; or a pyRDDLGym agent.
        """
        return beside(self._workspace, self._mdp, policy)

    def summary(
        self, *, max_rules: int | None = None, max_loss: float | None = None, phrases: PhrasesLike = None
    ) -> Summary:
        """The policy as a short list of rules, with their exact loss from the start.

        It adds rules until they lose at most `max_loss`, or number `max_rules`: by default 10, or with `max_loss`, 50.
        """
        with self._workspace.working():
            return summarised(self._workspace, self._answers, max_rules, max_loss, phrases)

    def occupancy(
        self, state: StateLike = None, *, first_action: str | None = None, steps_left: int | None = None
    ) -> Occupancy:
        """The expected discounted visits to each state from this one, the horizon's last state included."""
        with self._workspace.working():
            return following.occupancy_from(self._acting, self._policy_at, state, first_action, steps_left)

    def simulate(self, state: StateLike = None, *, steps: int | None = None, seed: int = 0) -> list[following.Step]:
        """One trajectory, to its end or for `steps`. With no state, the first is drawn from the model's start."""
        with self._workspace.working():
            return following.trajectory(self._acting, self._policy_at, state, steps, seed)

    def sample_states(self, count: int, *, seed: int = 0) -> list[dict[str, str]]:
        """States drawn uniformly, with replacement, from those that the solution covers."""
        names = self._mdp._model.names
        shape = limited(count, "count", 0, 10**6), len(names.variables)
        uniforms = np.random.default_rng(whole(seed, "seed", 0)).random(shape)
        states = self._workspace.home.valued(self._mdp.horizon)
        return [names.named(row) for row in states.draw(uniforms).tolist()]

    def value_diagram(self, *, steps_left: int | None = None) -> Diagram:
        home, steps_left = self._workspace.home, self._mdp._model.objective.steps_left(steps_left)
        with self._workspace.working():
            return Diagram(
                self._mdp, home.dynamics.manager, home.values.value_diagram(steps_left), home.valued(steps_left)
            )

    def q_diagram(self, action: str, *, steps_left: int | None = None) -> Diagram:
        home, number = self._workspace.home, self._acting._model.names.action(action)
        with self._workspace.working():
            q, allowed = home.values.q_diagram(number, steps_left := self._workspace.steps_to_decide(steps_left))
            return Diagram(self._mdp, home.dynamics.manager, q, allowed * home.valued(steps_left))

    def policy_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """The recommended action at each state."""
        home = self._workspace.home
        with self._workspace.working():
            actions = home.values.policy_diagram(steps_left := self._workspace.steps_to_decide(steps_left))
            return Diagram(self._acting, home.dynamics.manager, actions, home.deciding(steps_left), of_actions=True)

    def optimal_states(self, action: str, *, steps_left: int | None = None, covered_only: bool = False) -> Any:
        """The states where the action is best or tied for best, as a `dd` function.

        That needs all states solved. For a large model, `covered_only` keeps to those that the solution covers.
        """
        workspace, number = self._workspace, self._acting._model.names.action(action)
        steps_left, every = workspace.steps_to_decide(steps_left), workspace.dynamics.manager.one
        if not covered_only and workspace.home.states != every and self._mdp.state_count > ALL_STATES_UP_TO:
            raise InputError("not all states were solved: pass covered_only=True, or solve with all_states=True")
        with workspace.working():
            region = workspace.home if covered_only else workspace.covering(every)
            best = region.values.optimal_states(number, steps_left)
            return self._mdp._problem.state_set(best * region.valued(steps_left))

    def save(self, path: PathLike) -> None:
        """Write the model and its values to one file, atomically. `load_solution` and every command can open it."""
        saved.write(path, self._workspace.packed())

    def __repr__(self) -> str:
        states, outcome = count(self._workspace.home.count, "state"), "" if self.converged else ", not converged"
        return f"<Solution: {states}, values within {at_most(self.error_bound)}{outcome}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return opened, (self._workspace.packed(), "a pickle")

    def _policy_at(self, state: State, steps_left: int | None) -> Policy:
        named = self._mdp._model.names.named(state)
        workspace = self._workspace.answering(named)
        return (
            workspace.decide(named, None)[0]
            if workspace.problem.objective.is_goal
            else workspace.region_of(state, steps_left)
        ).values.policy

    def _outlook(self, state: StateLike) -> Outlook:
        workspace, horizon = self._workspace.answering(state), self._mdp.horizon
        outlook = following.told(workspace.decide_fully(state, None)[1].outlook)
        with workspace.working():
            return (
                workspace.from_start(horizon).arrival.mean_outlook(horizon)
                if self._mdp._problem.is_random(state)
                else outlook
            )


def opened(packed: Arrays, source: object, time_limit: float | None = None) -> Solution:
    """Pickles of every release call this, and the `_unpickled` of other modules, by name."""
    with watching():
        mdp = MDP(saved.unpacked_model(packed, source))
        return Solution(mdp, Workspace.unpacked(mdp._problem, packed, source, time_limit))
