"""A model's reward as components, scenarios and topics, with the domain's words for them."""

from dataclasses import dataclass
from functools import cached_property

from .._model.phrases import Phrases
from .components import Components
from .scenarios import Scenarios
from .topics import Topic, find_topics


@dataclass(frozen=True, eq=False)
class Breakdown:
    scenarios: Scenarios
    phrases: Phrases

    @property
    def components(self) -> Components:
        return self.scenarios.components

    @cached_property
    def topics(self) -> list[Topic]:
        return find_topics(self.components, self.phrases.topics)
