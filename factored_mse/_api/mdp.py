"""A model as users see it."""

from collections.abc import Mapping
from functools import cached_property

from .._model.components import Components, Split
from .._model.model import Model
from .._model.scenarios import Scenarios
from .._model.sets import StateSets
from .._model.start import ChosenState, completed, likeliest_start
from .._presenting import summary_text

StateLike = Mapping[str, object] | None


class MDP:
    """A factored Markov decision process. Get one from `load`. It never changes."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._scenarios_by_split: dict[Split, Scenarios] = {}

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
        return self._model.discount

    @property
    def horizon(self) -> int | None:
        return self._model.horizon

    @property
    def start(self) -> dict[str, str] | None:
        """The likeliest start state (among equals, the first declared values), or None if the model has no start."""
        return None if self._start is None else self._model.names.named(self._start.values)

    def __repr__(self) -> str:
        return f"<MDP: {summary_text.size(self._model)}; {summary_text.objective(self._model)}>"

    @cached_property
    def _start(self) -> ChosenState | None:
        return likeliest_start(self._model)

    @cached_property
    def _sets(self) -> StateSets:
        return StateSets(self._model.names)

    def _state(self, state: StateLike) -> ChosenState:
        return completed(self._model.names, state, self._start)

    def _scenarios(self, split: Split) -> Scenarios:
        if split not in self._scenarios_by_split:
            self._scenarios_by_split[split] = Scenarios(Components(self._model, split), self._sets)
        return self._scenarios_by_split[split]
