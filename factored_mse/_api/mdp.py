"""A model as users see it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, overload

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from .._engines.explicit import export
from .._formats import saved
from .._formats.files import PathLike, write_text
from .._formats.packed import Arrays
from .._formats.spudd.writer import spudd_text
from .._limits import progress, require_within, watching
from .._model.conditions import states_where
from .._model.model import Model
from .._presenting import summary_text
from .._rewards.topics import reweighted
from .._workspace.problem import PhrasesLike, Problem, Wordings

MAX_LISTED_STATES = 1_000_000


class MDP:
    """A factored Markov decision process. Get one from `load`, `Builder` or `from_arrays`. It never changes."""

    def __init__(self, model: Model | Problem) -> None:
        self._problem = model if isinstance(model, Problem) else Problem(model)
        self._model = self._problem.model

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """Each variable's values, in declared order."""
        return dict(zip(self._model.names.variables, self._model.names.values, strict=True))

    @property
    def actions(self) -> tuple[str, ...]:
        return self._model.names.actions

    @property
    def state_count(self) -> int:
        return self._model.names.states

    @property
    def discount(self) -> float:
        return self._model.objective.discount

    @property
    def horizon(self) -> int | None:
        return self._model.objective.horizon

    @property
    def start(self) -> dict[str, str] | None:
        """The likeliest start state (among equals, the first declared values), or None if the model has no start."""
        return None if self._problem.start is None else self._model.names.named(self._problem.start.values)

    def dependency_graph(self, action: str) -> nx.DiGraph:
        """A `networkx` graph with nodes x and x', and an edge from each parent to the variable that it bears on."""
        return self._model.dependencies.graph(self._model.names.action(action))

    def states_where(self, condition: str | None = None) -> Any:
        """The states that meet a condition such as "x = a & y != b", or all states, as a `dd` function."""
        manager = self._model.manager
        members = manager.one if condition is None else states_where(self._model.names, manager, condition)
        return self._problem.state_set(members)

    def list_states(self, states: Any) -> list[dict[str, str]]:
        """The states of a condition or a `dd` function, in declared order. Refuses more than a million."""
        members = self._problem.indicator(states)
        require_within(members.total(), MAX_LISTED_STATES, "the number of states to list")
        return [self._model.names.named(row) for row in members.states().tolist()]

    def reweighted(self, weights: Mapping[str, float], *, phrases: PhrasesLike = None) -> "MDP":
        """The model with these topics, or single components, multiplied by weights of 0 or more.

        Topics are named as in `Solution.why`, with the same `phrases`.
        """
        wording = Wordings(self._problem).get("costs", phrases)
        return MDP(Problem(reweighted(wording.components, wording.topics, weights), self._problem))

    def to_spudd(
        self, path: PathLike | None = None, *, max_memory: int | str | None = None, time_limit: float | None = None
    ) -> str:
        """The model as SPUDD text, which is also written to `path` if given (gzipped if that ends in .gz)."""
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
        """Transitions (A, S, S) and rewards (S, A), as pymdptoolbox has them. The last variable changes fastest."""
        with watching(max_memory, time_limit):
            progress("listing the transitions")
            return export.to_arrays(self._model, sparse=sparse)

    def __repr__(self) -> str:
        return f"<MDP: {summary_text.size(self._model)}; {summary_text.objective(self._model.objective)}>"

    def __reduce__(self) -> tuple[Callable[[Arrays], "MDP"], tuple[Arrays]]:
        return _unpickled, (saved.packed(self._model),)


def _unpickled(packed: Arrays) -> MDP:
    return MDP(saved.unpacked_model(packed, "a pickle"))
