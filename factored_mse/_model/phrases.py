"""The domain's own words for actions, values, scenarios and topics (docs/explanations.md)."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._diagrams import Add, Manager
from .._errors import InputError, quoted, suggestion
from .conditions import states_where
from .names import Names, printable

_TABLES = ("actions", "values", "scenarios", "topics")


@dataclass(frozen=True)
class Phrases:
    actions: dict[int, str] = field(default_factory=dict)
    values: dict[tuple[int, int], str] = field(default_factory=dict)
    scenarios: dict[Add, str] = field(default_factory=dict)
    """By the indicator of the states."""
    conditions: dict[Add, str] = field(default_factory=dict)
    """How each of those was written."""
    topics: list[dict[str, str | list[str]]] = field(default_factory=list)
    """Each source's table. Only the components can tell whether its names exist."""

    @staticmethod
    def checked(names: Names, manager: Manager, *sources: Mapping[str, object]) -> "Phrases":
        """Later sources override earlier ones. Raises InputError for a name that the model lacks."""
        phrases = Phrases()
        for source in sources:
            for key in _table(source, "the phrases"):
                if key not in _TABLES:
                    raise InputError(f"phrases have no table {quoted(key)}{suggestion(key, _TABLES)}")
            for action, phrase in _table(source.get("actions", {}), "actions").items():
                phrases.actions[names.action(action)] = _text(phrase, f"the action {action}")
            for variable, values in _table(source.get("values", {}), "values").items():
                x = names.variable(variable)
                for value, phrase in _table(values, f"the values of {variable}").items():
                    phrases.values[x, names.value(x, value)] = _text(phrase, f"{variable} = {value}")
            for condition, phrase in _table(source.get("scenarios", {}), "scenarios").items():
                states = states_where(names, manager, condition)
                phrases.scenarios[states], phrases.conditions[states] = _text(phrase, condition), condition
            topics = _table(source.get("topics", {}), "topics")
            phrases.topics.append({_text(key, "a topic"): _members(entry, key) for key, entry in topics.items()})
        return phrases


def _table(table: object, what: str) -> Mapping[str, object]:
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table of phrases for {what}, found {quoted(table)}")
    return table


def _members(entry: object, key: str) -> str | list[str]:
    if isinstance(entry, list | tuple) and entry:
        return [_text(member, f"the topic {key}") for member in entry]
    return _text(entry, f"the topic {key}")


def _text(phrase: object, what: str) -> str:
    if not isinstance(phrase, str) or not phrase.strip() or not printable(" ".join(phrase.split())):
        raise InputError(f"the phrase for {what} must be some printable text, not {quoted(phrase)}")
    return " ".join(phrase.split())
