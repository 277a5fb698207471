"""Solving, and the questions that a solution answers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._diagrams import Add
from .._errors import InputError
from .._explaining.evidence import Decision, decide
from .._explaining.mse import BoundKind, best_of_length, minimal_proof
from .._formats.files import PathLike, read_toml
from .._limits import watching
from .._model.components import Split
from .._model.names import State
from .._model.phrases import Phrases
from .._model.start import ChosenState, start_states
from .._presenting import certificate, proof_text, summary_text
from .._presenting.account import Account
from .._presenting.numbers import at_most, count
from .._presenting.wording import Wording
from .._solving.dynamics import Dynamics
from .._solving.value_iteration import DEFAULT_EPSILON, value_iteration
from . import options
from .explanation import Explanation, Report
from .mdp import MDP, StateLike
from .solved import Solved

PhrasesLike = Mapping[str, Any] | PathLike | None

FEW_STATES = 1 << 20
"""Models up to this size are solved over all states unless a start is given."""
MAX_STEPS = 10_000


@dataclass(frozen=True)
class Settings:
    epsilon: float = DEFAULT_EPSILON
    max_iterations: int | None = None
    max_memory: int | str | None = None
    time_limit: float | None = None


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

    With a `start`, only the states that it can lead to are solved. Without one, a model of more than 2^20 states
    is solved from its own start, if it has one. `all_states` overrides both. A solution extends itself when it is
    asked about any other state, so the choice changes only the time taken.

    Stopping at `max_iterations` leaves `converged` False. `max_memory` (bytes, or text such as "500MB") covers the
    solution and all that it later computes; `time_limit` (seconds) applies to this call and to each later one.
    They raise MemoryLimitError and TimeLimitError.
    """
    if not isinstance(mdp, MDP):
        raise TypeError(f"solve takes an MDP, such as load returns, not {type(mdp).__name__}")
    cap = None if max_iterations is None else options.whole(max_iterations, "max_iterations", 1)
    solution = Solution(mdp, Settings(options.positive(epsilon, "epsilon"), cap, max_memory, time_limit))
    state = None if start is None else mdp._state(start).values
    with solution._working():
        dynamics = Dynamics(mdp._model)
        if all_states or (state is None and mdp.state_count <= FEW_STATES):
            solution._solve(dynamics, dynamics.manager.one)
        elif state is None:
            solution._solve(dynamics, *dynamics.manager.transfer([start_states(mdp._model)]))
        else:
            solution._solve(dynamics, dynamics.manager.cube(dict(enumerate(state))))
    return solution


class Solution:
    """Optimal values and actions, and their explanations. Get one from `solve`.

    A state is a mapping from variables to values; the model's start fills in what it leaves out.
    With a horizon, `steps_left` defaults to the whole of it.
    """

    _solved: Solved

    def __init__(self, mdp: MDP, settings: Settings) -> None:
        self._mdp, self._model, self._settings = mdp, mdp._model, settings
        self._wordings: dict[Split, Wording] = {}
        with watching(settings.max_memory) as watch:
            self._budget = watch.budget

    @property
    def mdp(self) -> MDP:
        return self._mdp

    @property
    def error_bound(self) -> float:
        """Every value and Q is within this of the true one."""
        return self._solved.values.error_bound

    @property
    def converged(self) -> bool:
        """False if `max_iterations` stopped the solver short of `epsilon`."""
        return self._solved.values.converged

    @property
    def iterations(self) -> int:
        """The number of backups, those of a fixed policy included."""
        return self._solved.values.iterations

    @property
    def statistics(self) -> dict[str, float]:
        """The "states" covered, their "blocks", the "nodes" that tell those apart, and the "circuit_terms"."""
        backup = self._solved.values.bellman.backup
        states, nodes = backup.blocks.states().total(), backup.blocks.labels.size()
        return {
            "states": round(states) if states < 2**53 else states,
            "blocks": backup.blocks.size,
            "nodes": nodes,
            "circuit_terms": backup.circuit.terms,
        }

    def action(self, state: StateLike = None, *, steps_left: int | None = None) -> str | None:
        """The best action; among tied ones, the first declared. None when no step is left."""
        tied = self._decide(state, steps_left)[2].tied
        return self._model.names.actions[tied[0]] if tied else None

    def value(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        return self._decide(state, steps_left)[2].value

    def q_values(self, state: StateLike = None, *, steps_left: int | None = None) -> dict[str, float]:
        """Q for each action that is allowed at the state, in declared order."""
        return {self._model.names.actions[a]: q for a, q in self._decide(state, steps_left)[2].q.items()}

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
        return self._explained(state, None, bound, steps_left, split, max_terms, steps, phrases)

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
        return self._explained(state, action, bound, steps_left, split, None, steps, phrases)

    def sample_states(self, count: int, *, seed: int = 0) -> list[dict[str, str]]:
        """States drawn uniformly, with replacement, from those that the solution covers."""
        shape = options.whole(count, "count", 0, 10**7), len(self._model.names.variables)
        uniforms = np.random.default_rng(options.whole(seed, "seed", 0)).random(shape)
        return [
            self._model.names.named(row) for row in self._solved.values.bellman.blocks.states().draw(uniforms).tolist()
        ]

    def __repr__(self) -> str:
        states, outcome = count(self.statistics["states"], "state"), "" if self.converged else ", not converged"
        return f"<Solution: {states}, values within {at_most(self.error_bound)}{outcome}>"

    @contextmanager
    def _working(self) -> Iterator[None]:
        with watching(self._budget, self._settings.time_limit):
            yield

    def _solve(self, dynamics: Dynamics, start: Add) -> None:
        states = start if start == dynamics.manager.one else dynamics.reachable(start)
        settings = self._settings
        self._solved = Solved(
            value_iteration(dynamics, states, epsilon=settings.epsilon, max_iterations=settings.max_iterations)
        )

    def _covering(self, state: State) -> Solved:
        """Solve again, more widely, if the state is not covered."""
        if not self._solved.values.covers(state):
            bellman = self._solved.values.bellman
            manager = bellman.dynamics.manager
            wider = bellman.blocks.states().maximum(manager.cube(dict(enumerate(state))))
            everything = self._mdp.state_count <= FEW_STATES // 16 and not self._model.has_preconditions
            with self._working():
                self._solve(bellman.dynamics, manager.one if everything else wider)
        return self._solved

    def _steps_left(self, steps_left: int | None) -> int | None:
        if steps_left is None:
            return self._model.horizon
        if self._model.horizon is None:
            raise InputError("steps_left needs a horizon, and this model has none")
        return options.whole(steps_left, "steps_left", 0, self._model.horizon)

    def _decide(self, state: StateLike, steps_left: int | None) -> tuple[ChosenState, Solved, Decision]:
        chosen, steps_left = self._mdp._state(state), self._steps_left(steps_left)
        solved = self._covering(chosen.values)
        return chosen, solved, decide(solved.values, chosen.values, steps_left)

    def _wording(self, split: Split, phrases: PhrasesLike) -> Wording:
        if phrases is None and split in self._wordings:
            return self._wordings[split]
        scenarios, model = self._mdp._scenarios(split), self._model
        given = phrases if isinstance(phrases, Mapping) else {} if phrases is None else read_toml(phrases)
        try:
            wording = Wording(
                scenarios, Phrases.checked(model.names, scenarios.components.manager, model.phrases, given)
            )
        except InputError as error:
            raise type(error)(f"{phrases if isinstance(phrases, str | Path) else 'phrases'}: {error}") from None
        if phrases is None:
            self._wordings[split] = wording
        return wording

    def _explained(
        self,
        state: StateLike,
        rival_name: str | None,
        bound: BoundKind,
        steps_left: int | None,
        split: Split,
        max_terms: int | None,
        steps: int | None,
        phrases: PhrasesLike,
    ) -> Explanation:
        names = self._model.names
        rival = None if rival_name is None else names.action(rival_name)
        with self._working():
            wording = self._wording(split, phrases)
            chosen, solved, decision = self._decide(state, steps_left)
            if not decision.tied:
                summary = certificate.decision(names, chosen, decision) | certificate.without_decision(bound)
                return Explanation(summary_text.no_decision(names, chosen, decision), summary)
            if rival is not None and rival not in decision.q:
                raise InputError(f"{rival_name} is not allowed at this state: its precondition does not hold")
            proof = minimal_proof(solved.evidence(decision, wording.components), bound)
            short = proof if max_terms is None else best_of_length(proof, options.whole(max_terms, "max_terms", 1))
            series = None
            if steps is not None:
                steps, follow = options.whole(steps, "steps", 1, MAX_STEPS), solved.frequencies(wording.components)
                sides = [a for a in (decision.action, decision.runner_up if rival is None else rival) if a is not None]
                series = {a: follow.step_by_step(decision.state, a, decision.steps_left, steps) for a in sides}
            account = Account(chosen, proof, wording, None if short is proof else short, rival, series)
            return Explanation(
                proof_text.text(account), certificate.proof(account), lambda: certificate.details(account)
            )

    def _at(self, state: StateLike, steps_left: int | None) -> Report:
        """What `solve` prints at a state."""
        chosen, _, decision = self._decide(state, steps_left)
        names = self._model.names
        return Report(summary_text.decided(names, chosen, decision), certificate.decision(names, chosen, decision))

    def _overview(self, steps_left: int | None) -> Report:
        """What `solve` prints with no state."""
        values, steps_left = self._solved.values, self._steps_left(steps_left)
        bellman, vector, states = values.bellman, values.vector(steps_left), self.statistics["states"]
        shares = {}
        if steps_left != 0:
            actions = bellman.greedy(values.future(steps_left), values.tie_tolerance)
            shares = {
                name: bellman.backup.cells.diagram(actions == a).total() / states
                for a, name in enumerate(self._mdp.actions)
            }
        lowest, highest = float(vector.min()), float(vector.max())
        summary = {"states": states, "min_value": lowest, "max_value": highest, "action_shares": shares}
        return Report(
            summary_text.overview(values, lowest, highest, states, shares), summary | certificate.precision(values)
        )
