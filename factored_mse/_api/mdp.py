"""A model as users see it."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, Literal, overload

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from .._compile.tabulating import finite
from .._engines.explicit import export
from .._errors import InputError, quoted
from .._formats import saved
from .._formats.files import PathLike, write_text
from .._formats.packed import Arrays
from .._formats.spudd.writer import spudd_text
from .._limits import progress, require_within, watching
from .._model.belief import observations_of
from .._model.conditions import state_from, states_where
from .._model.history import after_history
from .._model.model import Model
from .._objectives import plain
from .._presenting import advice_json, advice_text, condition_text, html, phrases_text
from .._rewards.topics import reweighted
from .._values.problem import PhrasesLike, Problem, StateLike
from .belief import Belief
from .diagram import Diagram
from .explanation import Report

MAX_LISTED_STATES = 1_000_000


class MDP:
    """A factored Markov decision process. Get one from `load`, `Builder` or `from_arrays`. It never changes."""

    def __init__(self, model: Model | Problem) -> None:
        self._problem = model if isinstance(model, Problem) else Problem(plain(model))
        self._model = self._problem.model

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """Each variable's values, in declared order."""
        return dict(zip(self._model.names.variables, self._model.names.values, strict=True))

    @property
    def actions(self) -> tuple[str, ...]:
        """Their names, in declared order."""
        return self._model.names.actions

    @property
    def has_hidden_state(self) -> bool:
        """Whether it has observations, and so is a POMDP."""
        return self._model.observations is not None

    @property
    def observations(self) -> dict[str, tuple[str, ...]]:
        """Each observation variable's values, in declared order. An MDP has none."""
        if not self.has_hidden_state:
            return {}
        observed = observations_of(self._model).names
        return dict(zip(observed.variables, observed.values, strict=True))

    def belief(self, history: str = "", *, seen: Mapping[str, object] | None = None) -> Belief:
        """For a model with observations, the belief at the start.

        Args:
            history: Give the belief after these steps instead, written as in "listen: heard=left; listen: heard=left".
            seen: The values of any variables that the model shows before the first action; by default the likeliest.

        >>> fm.load("example:tiger").belief("listen: heard=left")
        <Belief: tiger = left (85%) or right (15%)>
        """
        if not isinstance(history, str):
            raise InputError(f'a history is text such as "listen: heard=left", not {quoted(history)}')
        with watching():
            dynamics = self._problem.dynamics
            return Belief(after_history(dynamics, history, self._model.names.assignment(seen or {})), self)

    @property
    def state_count(self) -> int:
        """The number of combinations of values, reachable or not."""
        return self._model.names.states

    @property
    def discount(self) -> float:
        """How much each step counts, against the one before."""
        return self._model.timing.discount

    @property
    def horizon(self) -> int | None:
        """The number of decisions, or None if there is no last one."""
        return self._model.timing.horizon

    @property
    def start(self) -> dict[str, str] | None:
        """The likeliest start state (among equals, the first declared values), or None if the model has no start."""
        return None if self._problem.start is None else self._model.names.named(self._problem.start.values)

    @property
    def goal(self) -> Diagram | None:
        """1 in the states where the run has arrived and 0 elsewhere, or None if the model has no goal."""
        dynamics = self._problem.dynamics
        return (
            None if self._model.goal is None else Diagram(self, dynamics.manager, dynamics.goal, dynamics.manager.one)
        )

    @property
    def weights(self) -> dict[str, float]:
        """What `reweighted` has multiplied each topic by, since the model was written."""
        return dict(self._model.weights)

    def dependency_graph(self, action: str) -> nx.DiGraph:
        """For `action`, a `networkx` graph with nodes x and x', and an edge to x' from each of its parents."""
        return self._model.dependencies.graph(self._model.names.action(action))

    def states_where(self, condition: str | None = None) -> Any:
        """The states that meet a `condition` such as "x = a & y != b", or all states, as a `dd` function."""
        manager = self._model.manager
        members = manager.one if condition is None else states_where(self._model.names, manager, condition)
        return self._problem.state_set(members)

    def list_states(self, states: Any) -> list[dict[str, str]]:
        """The `states` of a condition or a `dd` function, in declared order. Refuses more than a million."""
        members = self._problem.indicator(states)
        require_within(members.total(), MAX_LISTED_STATES, "the number of states to list")
        return [self._model.names.named(row) for row in members.states().tolist()]

    def reweighted(self, weights: Mapping[str, float], *, phrases: PhrasesLike = None) -> "MDP":
        """The model with these topics, or single components, multiplied by `weights` of 0 or more.

        Topics are named as in `Solution.why`, with the same `phrases`.
        """
        breakdown = self._problem.breakdown("costs", phrases)
        return MDP(Problem(plain(reweighted(breakdown.components, breakdown.topics, weights)), self._problem))

    def diagram(self, source: Any) -> Diagram:
        """A function of the state.

        Args:
            source: A number, for a constant; or a condition, a set of states or a mapping from variables to values,
                for the function that is 1 there and 0 elsewhere.

        >>> fm.load("example:ford").diagram("place != home").sum()
        6.0
        """
        manager = self._problem.dynamics.manager
        if isinstance(source, numbers.Real):
            return Diagram(self, manager, manager.constant(finite(source)), manager.one)
        if isinstance(source, Mapping):
            return Diagram(self, manager, manager.cube(self._model.names.assignment(source)), manager.one)
        if not isinstance(source, str) and not hasattr(source, "bdd"):
            raise InputError(
                f"a diagram is made from a number, a condition, a mapping or a set of states, not {quoted(source)}"
            )
        return Diagram(self, manager, manager.transfer([self._problem.indicator(source)])[0], manager.one)

    def reward_diagram(self, action: str | None = None) -> Diagram:
        """reward(s) - cost(s) for `action`, undefined where that is forbidden; or with none, the state's own reward."""
        dynamics, number = self._problem.dynamics, None if action is None else self._model.names.action(action)
        manager, costs = dynamics.manager, () if number is None else self._model.costs[number]
        reward, cost = (
            manager.sum(dynamics.terms[term.diagram] for term in terms) for terms in (self._model.reward, costs)
        )
        return Diagram(self, manager, reward - cost, manager.one if number is None else dynamics.allowed[number])

    def expectation(self, values: Diagram | float, action: str) -> Diagram:
        """E[values(s') | s, action], as a function of s.

        It is undefined where `action` is forbidden, or can lead to a state in which `values` is undefined.

        >>> ford = fm.load("example:ford")
        >>> ford.expectation(ford.diagram("place = river"), "wade")({"place": "bank"})
        0.2
        """
        dynamics, number = self._problem.dynamics, self._model.names.action(action)
        f, defined = self.diagram(0)._operand(values)
        sure = dynamics.expectation(number, 1 - defined).equals(0) * dynamics.allowed[number]
        return Diagram(self, dynamics.manager, dynamics.expectation(number, f), sure)

    def advance(self, distribution: Diagram, action: str) -> Diagram:
        """Where the weights of `distribution` are one step after `action`, which must be allowed wherever one is not 0.

        >>> ford = fm.load("example:ford")
        >>> ford.advance(ford.diagram(ford.start), "wade")({"place": "river", "boots": "wet"})
        0.2
        """
        dynamics, number = self._problem.dynamics, self._model.names.action(action)
        weights, _ = self.diagram(0)._operand(distribution)
        if not (forbidden := weights * (1 - dynamics.allowed[number])).is_zero:
            place = self._model.names.where(dynamics.manager.witness(forbidden))
            raise InputError(f"the distribution has weight{place}, and {action} is not allowed there")
        return Diagram(self, dynamics.manager, dynamics.advance(number, weights), dynamics.manager.one)

    def info(self) -> Report:
        """What the command `info` prints: the variables, the actions and the start."""
        return Report(advice_text.info(self._problem), advice_json.info(self._problem))

    def phrases_template(self, path: PathLike | None = None) -> str:
        """A phrases file to fill in, with every name that the answers can use. It is also written to `path`."""
        with watching():
            text = phrases_text.template(self._problem.breakdown())
        if path is not None:
            write_text(path, text)
        return text

    def action_named(self, name: str) -> str:
        """The declared spelling of `name`, whose joint parts may come in any order. An unknown one is an InputError."""
        return self.actions[self._model.names.action(name)]

    def read_state(self, text: str) -> dict[str, str]:
        """The values in a `text` such as "place=bank,boots=dry", as `--state` takes it."""
        return state_from(self._model.names, text)

    def spell_state(self, state: Mapping[str, object]) -> str:
        """The text that `read_state` reads as this `state`."""
        return condition_text.assignments(self._model.names, self._model.names.assignment(state))

    def to_spudd(
        self, path: PathLike | None = None, *, max_memory: int | str | None = None, time_limit: float | None = None
    ) -> str:
        """The model as SPUDD text, which is also written to `path` if given (gzipped if that ends in .gz).

        `max_memory` and `time_limit` are as for `solve`.
        """
        with watching(max_memory, time_limit):
            text = spudd_text(self._model)
        if path is not None:
            write_text(path, text)
        return text

    @overload
    def to_arrays(
        self, *, sparse: Literal[False] = False, max_memory: int | str | None = None, time_limit: float | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    @overload
    def to_arrays(
        self, *, sparse: bool, max_memory: int | str | None = None, time_limit: float | None = None
    ) -> tuple[Any, NDArray[np.float64]]: ...
    def to_arrays(
        self, *, sparse: bool = False, max_memory: int | str | None = None, time_limit: float | None = None
    ) -> tuple[Any, NDArray[np.float64]]:
        """Transitions (A, S, S) and rewards (S, A), as pymdptoolbox has them. The last variable changes fastest.

        With `sparse`, the transitions are a list of matrices. `max_memory` and `time_limit` are as for `solve`.
        """
        with watching(max_memory, time_limit):
            progress("listing the transitions")
            return export.to_arrays(self._model, sparse=sparse)

    def __repr__(self) -> str:
        return f"<MDP: {advice_text.model_line(self._model)}>"

    def _repr_html_(self) -> str:
        return html.plain(str(self.info()))

    def _starting_at(self, state: StateLike) -> "MDP":
        if state is None:
            return self
        return MDP(Problem(plain(self._model.starting_at(self._problem.state(state).values)), self._problem))

    def __reduce__(self) -> tuple[Callable[[Arrays], "MDP"], tuple[Arrays]]:
        return _unpickled, (saved.packed(self._model),)


def require_mdp(mdp: object, caller: str) -> None:
    if not isinstance(mdp, MDP):
        raise TypeError(f"{caller} takes an MDP, such as load returns, not {type(mdp).__name__}")


def _unpickled(packed: Arrays) -> MDP:
    return MDP(saved.unpacked_model(packed, "a pickle"))
