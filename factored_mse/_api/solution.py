"""Solving, and the questions that a solution answers."""

from typing import Any

import numpy as np

from .._errors import InputError
from .._explaining.mse import BoundKind
from .._formats.files import PathLike, write_text
from .._formats.packed import Arrays
from .._limits import watching
from .._model.components import Split
from .._model.names import State
from .._model.start import start_states
from .._presenting.numbers import at_most, count
from .._solving.dynamics import Dynamics
from .._solving.policy import Policy
from .._solving.value_iteration import DEFAULT_EPSILON, Settings
from . import following, options, questions, saved
from .agent import agent_for
from .diagram import Diagram, Occupancy
from .evaluation import Evaluation, PolicyLike, action_probabilities
from .explanation import Explanation
from .mdp import MDP, state_set
from .page import page
from .questions import Question
from .survey import Survey, survey
from .workspace import FEW_STATES, PhrasesLike, Solved, StateLike, Workspace


def solve(
    mdp: MDP,
    *,
    start: StateLike = None,
    all_states: bool = False,
    epsilon: float = DEFAULT_EPSILON,
    max_iterations: int | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> "Solution":
    """Find the optimal values, each within `epsilon` or as near as doubles allow.

    A `start` replaces the model's own in the solution, and only the states that it can lead to are solved. Without one,
    a model is solved from its own start if it has one and also preconditions or more than 2^20 states. `all_states`
    overrides both. A solution extends itself when asked about any other state, so that costs time, never accuracy.

    Stopping at `max_iterations` leaves `converged` False. `max_memory` (bytes, or text such as "500MB") covers the
    solution and all that it later computes; `time_limit` (seconds) applies to this call and to each later one.
    They raise MemoryLimitError and TimeLimitError.
    """
    if not isinstance(mdp, MDP):
        raise TypeError(f"solve takes an MDP, such as load returns, not {type(mdp).__name__}")
    settings, state = (
        options.settings(epsilon, max_iterations),
        None if start is None else mdp._problem.state(start).values,
    )
    started = mdp if state is None else MDP(mdp._problem.starting_at(state))
    return solution_of(started, state, all_states, settings, max_memory, time_limit)


def solution_of(
    mdp: MDP,
    state: State | None,
    all_states: bool,
    settings: Settings,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> "Solution":
    """As `solve`, but the model keeps its own start."""
    model = mdp._model
    with watching(max_memory, time_limit) as watch:
        dynamics = Dynamics(model)
        if all_states or (state is None and mdp.state_count <= FEW_STATES and not model.has_preconditions):
            first = dynamics.manager.one
        elif state is None:
            (first,) = dynamics.manager.transfer([start_states(model)])
        else:
            first = dynamics.manager.cube(dict(enumerate(state)))
        solved = Solved.starting(dynamics, first, settings)
    return Solution(mdp, Workspace(mdp._problem, settings, solved, watch.budget, time_limit))


class Solution:
    """Optimal values and actions, and their explanations. Get one from `solve` or `load_solution`.

    A state is a mapping from variables to values; the model's start fills in what it leaves out.
    With a horizon, `steps_left` defaults to the whole of it.
    """

    def __init__(self, mdp: MDP, workspace: Workspace) -> None:
        self._mdp, self._workspace = mdp, workspace

    @property
    def mdp(self) -> MDP:
        return self._mdp

    @property
    def error_bound(self) -> float:
        """Every value and Q is within this of the true one."""
        return self._workspace.solved.values.error_bound

    @property
    def converged(self) -> bool:
        """False if `max_iterations` stopped the solver short of `epsilon`."""
        return self._workspace.solved.values.converged

    @property
    def iterations(self) -> int:
        """The number of backups, those of a fixed policy included."""
        return self._workspace.solved.values.iterations

    @property
    def statistics(self) -> dict[str, float]:
        """The "states" covered, their "blocks", the "nodes" that tell those apart, and the "circuit_terms"."""
        solved = self._workspace.solved
        blocks, circuit = solved.values.bellman.blocks, solved.values.bellman.backup.circuit
        return {
            "states": solved.count,
            "blocks": blocks.size,
            "nodes": blocks.labels.size(),
            "circuit_terms": circuit.terms,
        }

    def action(self, state: StateLike = None, *, steps_left: int | None = None) -> str | Any:
        """The best action; among tied ones, the first declared. None when no step is left, which the type omits."""
        tied = self._workspace.decide(state, steps_left)[2].tied
        return self._mdp.actions[tied[0]] if tied else None

    def value(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        return self._workspace.decide(state, steps_left)[2].value

    def q_values(self, state: StateLike = None, *, steps_left: int | None = None) -> dict[str, float]:
        """Q for each action that is allowed at the state, in declared order."""
        return {self._mdp.actions[a]: q for a, q in self._workspace.decide(state, steps_left)[2].q.items()}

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
        question = Question(state, steps_left, bound, split, phrases, max_terms=max_terms, steps=steps)
        return questions.explanation(self._workspace, question)

    def why_not(
        self,
        action: str,
        state: StateLike = None,
        *,
        bound: BoundKind = "paper",
        steps_left: int | None = None,
        split: Split = "costs",
        steps: int | None = None,
        phrases: PhrasesLike = None,
    ) -> Explanation:
        """What `action` does better than the advice, the fewest reasons that outweigh that, and the gap."""
        question = Question(state, steps_left, bound, split, phrases, rival=action, steps=steps)
        return questions.explanation(self._workspace, question)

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
    ) -> str:
        """The explanation as one self-contained HTML page, also written to `path` if given. Needs the `plot` extra."""
        html = page(self._workspace, Question(state, steps_left, bound, split, phrases, why_not, max_terms, steps))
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
        how: dict[str, Any] = {"bound": bound, "split": split, "steps_left": steps_left, "all_states": all_states}
        return survey(self._workspace, max_states=max_states, seed=seed, **how)

    def rddl_agent(self) -> Any:
        """The policy of a model read from RDDL, as a pyRDDLGym agent. Needs the `rddl` extra."""
        return agent_for(self)

    def evaluate(self, policy: PolicyLike) -> Evaluation:
        """Evaluate a policy that does not change with time, to compare it with the optimal one.

        It is one action; or a mapping from conditions to actions or to {action: probability}, where the first
        condition met decides and "otherwise" is met by all; or a policy diagram; or an array with an action, or
        a row of probabilities, for each state.
        """
        return Evaluation(self._mdp, self._workspace, action_probabilities(self._mdp, policy))

    def occupancy(
        self, state: StateLike = None, *, first_action: str | None = None, steps_left: int | None = None
    ) -> Occupancy:
        """The expected discounted visits to each state from this one, the horizon's last state included."""
        with self._workspace.working():
            return following.occupancy_from(self._mdp, self._policy_at, state, first_action, steps_left)

    def simulate(self, state: StateLike = None, *, steps: int | None = None, seed: int = 0) -> list[following.Step]:
        """One trajectory, to the horizon or for `steps`. With no state, the first is drawn from the model's start."""
        with self._workspace.working():
            if state is None and self._mdp.start:
                self._workspace.including_start()
            return following.trajectory(self._mdp, self._policy_at, state, steps, seed)

    def sample_states(self, count: int, *, seed: int = 0) -> list[dict[str, str]]:
        """States drawn uniformly, with replacement, from those that the solution covers."""
        names = self._mdp._model.names
        shape = options.limited(count, "count", 0, 10**6), len(names.variables)
        uniforms = np.random.default_rng(options.whole(seed, "seed", 0)).random(shape)
        return [names.named(row) for row in self._workspace.solved.states.draw(uniforms).tolist()]

    def value_diagram(self, *, steps_left: int | None = None) -> Diagram:
        solved, steps_left = self._workspace.solved, self._mdp._problem.steps_left(steps_left)
        with self._workspace.working():
            return Diagram(self._mdp, solved.dynamics.manager, solved.values.diagram(steps_left), solved.states)

    def q_diagram(self, action: str, *, steps_left: int | None = None) -> Diagram:
        solved, number = self._workspace.solved, self._mdp._model.names.action(action)
        with self._workspace.working():
            q, cells = solved.values.q_of(number, self._deciding(steps_left)), solved.values.bellman.backup.cells
            allowed = np.isfinite(q)
            return Diagram(
                self._mdp, solved.dynamics.manager, cells.diagram(np.where(allowed, q, 0)), cells.diagram(allowed)
            )

    def policy_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """The recommended action at each state."""
        solved = self._workspace.solved
        with self._workspace.working():
            actions = solved.values.bellman.backup.cells.diagram(solved.values.recommended(self._deciding(steps_left)))
            return Diagram(self._mdp, solved.dynamics.manager, actions, solved.states, of_actions=True)

    def optimal_states(self, action: str, *, steps_left: int | None = None, covered_only: bool = False) -> Any:
        """The states where the action is best or tied for best, as a `dd` function.

        That needs all states solved. For a large model, `covered_only` keeps to those that the solution covers.
        """
        solved, number, steps_left = (
            self._workspace.solved,
            self._mdp._model.names.action(action),
            self._deciding(steps_left),
        )
        with self._workspace.working():
            if not covered_only and solved.states != solved.dynamics.manager.one:
                if self._mdp.state_count > FEW_STATES:
                    raise InputError(
                        "not all states were solved: pass covered_only=True, or solve with all_states=True"
                    )
                solved = self._workspace.including(solved.dynamics.manager.one)
            values = solved.values
            tied = (
                values.q_of(number, steps_left)
                >= values.bellman.maximum(values.future(steps_left)) - values.tie_tolerance
            )
            return state_set(
                self._mdp._problem, *self._mdp._model.manager.transfer([values.bellman.backup.cells.diagram(tied)])
            )

    def save(self, path: PathLike) -> None:
        """Write the model and its values to one file, atomically. `load_solution` and every command can open it."""
        saved.write(path, self._workspace.packed())

    def __repr__(self) -> str:
        states, outcome = count(self._workspace.solved.count, "state"), "" if self.converged else ", not converged"
        return f"<Solution: {states}, values within {at_most(self.error_bound)}{outcome}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return opened, (self._workspace.packed(), "a pickle")

    def _policy_at(self, state: State) -> Policy:
        return self._workspace.covering(state).policy

    def _deciding(self, steps_left: int | None) -> int | None:
        if (steps_left := self._mdp._problem.steps_left(steps_left)) == 0:
            raise InputError("no step is left, so there is no action and no Q")
        return steps_left


def opened(packed: Arrays, source: object, time_limit: float | None = None) -> Solution:
    with watching():
        mdp = MDP(saved.unpacked_model(packed, source))
        return Solution(mdp, Workspace.unpacked(mdp._problem, packed, source, time_limit))
