"""A model's reward as components, scenarios and topics, with the domain's words for them."""

from dataclasses import dataclass, replace
from functools import cached_property

from .._errors import InputError, quoted, suggestion
from .._model.conditions import states_where
from .._model.phrases import Event, Phrases
from .components import Component, Components
from .scenarios import Scenarios
from .splitting import separate_parts
from .topics import Topic, find_topics

_FEW_LEAVES = 64


@dataclass(frozen=True, eq=False)
class Breakdown:
    scenarios: Scenarios
    phrases: Phrases
    given_topics: list[Topic] | None = None

    @property
    def components(self) -> Components:
        return self.scenarios.components

    @cached_property
    def topics(self) -> list[Topic]:
        return self.given_topics or find_topics(self.components, self.phrases.topics)

    def event(self, text: str) -> Event:
        """By its name in the phrases, or from a condition."""
        if not isinstance(text, str):
            raise InputError(f'an event is a condition such as "x = a", or the name of one, not {quoted(text)}')
        if text in self.phrases.events:
            return self.phrases.events[text]
        try:
            return Event(text, text, states_where(self.components.model.names, self.components.manager, text))
        except InputError:
            if "=" in text or not self.phrases.events:
                raise
            raise InputError(f"there is no event {quoted(text)}{suggestion(text, self.phrases.events)}") from None

    @cached_property
    def in_parts(self) -> "Breakdown":
        """The same topics, with each component that is exactly additive replaced by its parts."""
        parts, owner = list[Component](), list[int]()
        for c, whole in enumerate(self.components.parts):
            is_simple = whole.tests_action or len(whole.variables) < 2 or len(whole.leaves) < 3
            is_worded = any(whole.diagram.equals(leaf) in self.phrases.scenarios for leaf in whole.leaves[:_FEW_LEAVES])
            pieces = [whole.diagram] if is_simple or is_worded else separate_parts(whole.manager, whole.diagram)
            parts += [replace(whole, diagram=piece) for piece in pieces] if pieces[1:] else [whole]
            owner += [c] * (len(parts) - len(owner))
        if len(parts) == len(self.components.parts):
            return self
        topics = [
            t._replace(components=tuple(p for p, c in enumerate(owner) if c in t.components)) for t in self.topics
        ]
        return Breakdown(Scenarios(self.components.with_parts(parts), self.scenarios.sets), self.phrases, topics)
