"""What the explorer's page asks at a belief."""

import json
import threading
from typing import Any

from .._errors import InputError, quoted
from .._model.belief import Posterior, observations_of
from .._model.observations import Observation
from .._model.start import Where
from .._values.beliefs import BeliefValues
from .._values.futures import Recent
from .._values.problem import PhrasesLike
from .base_site import KEPT_SOLUTIONS, Address, BaseSite, Part, Weights, sheet_parts
from .pages import BeliefSheet

_KEPT_BELIEFS = 8

History = tuple[tuple[int, Observation], ...]


class BeliefSite(BaseSite):
    """Every history has the horizon of the `first`, so that one search serves them all."""

    def __init__(self, values: BeliefValues, first: Where, phrases: PhrasesLike, time_limit: float | None) -> None:
        super().__init__(values.problem, values.working, phrases, time_limit or values.time_limit)
        assert first.belief is not None
        self._values, self._first = values, first.belief
        self._horizon = None if first.steps_left is None else first.steps_left + len(first.belief.history)
        self._weighted, self._lock = Recent[Weights, BeliefValues](KEPT_SOLUTIONS), threading.Lock()
        self._beliefs = Recent[object, Posterior](_KEPT_BELIEFS)
        self._page = self._empty_page(sections=["proof"], at_belief=True, case="")

    def _parts(self, upload: bytes) -> dict[str, Part]:
        return {
            **sheet_parts(self._sheet),
            "advice": self._advice,
            "case": lambda asked: {"html": self._sheet(asked).case(live=True)},
            "step": self._check,
            "saved": self._saved,
        }

    def _advice(self, asked: Address) -> dict[str, Any]:
        sheet = self._sheet(asked)
        return {"html": sheet.advice(asked.remark(sheet.wording, sheet.decision.allowed))}

    def _check(self, asked: Address) -> dict[str, Any]:
        """The page asks this before it changes its address, so that an impossible step loses nothing."""
        self._where(asked)
        return {}

    def _saved(self, asked: Address) -> dict[str, Any]:
        sheet = self._sheet(asked)
        return {"page": sheet.saved(None, **({"proof": sheet.proof()} if sheet.decision.tied else {}))}

    def _sheet(self, asked: Address) -> BeliefSheet:
        values = self._with_weights(asked.weights)
        decision = values.decide(self._where(asked))
        rivals = asked.rivals(decision.problem.names, decision.allowed)
        return BeliefSheet(values, values, decision, rivals, self._words(asked), asked.events)

    def _where(self, asked: Address) -> Where:
        first, text = self._first, asked.single.get("history")
        given = {x: v for x, v in first.first_seen.items() if x not in first.assumed}
        seen = given | self._given.names.assignment(asked.state)
        history = first.history if text is None else self._history(text)

        def replayed() -> Posterior:
            belief = Posterior.at_start(first.dynamics, seen)
            for step in history:
                belief = belief.after(*step)
            return belief

        belief = self._beliefs.get((frozenset(seen.items()), history), replayed)
        return self._values.where(belief, None if self._horizon is None else belief.steps_left(self._horizon))

    def _history(self, text: str) -> History:
        """It is JSON, which any name can be written in: for each step, the action and then each value seen."""
        names, observations = self._given.names, observations_of(self._given.model)
        observed = observations.names.variables
        try:
            steps = json.loads(text)
        except (ValueError, RecursionError):
            steps = None
        if not isinstance(steps, list) or not all(_is_step(step, len(observed)) for step in steps):
            example = json.dumps([[names.actions[0], *(values[0] for values in observations.names.values)]])
            raise InputError(f"the history in the address must be like {example}, not {quoted(text)}")
        return tuple(
            (names.action(action), observations.numbered(dict(zip(observed, seen, strict=True))))
            for action, *seen in steps
        )

    def _with_weights(self, weights: Weights) -> BeliefValues:
        if not weights:
            return self._values
        effort, time_limit = self._values.effort, self._values.time_limit
        with self._lock:  # so that the parts of a page share one search
            return self._weighted.get(weights, lambda: BeliefValues(self._reweighted(weights), effort, time_limit))


def _is_step(step: object, observed: int) -> bool:
    return isinstance(step, list) and len(step) == 1 + observed and all(isinstance(name, str) for name in step)
