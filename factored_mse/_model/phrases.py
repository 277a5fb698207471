"""The domain's own words for actions, values, scenarios, topics, events and units (docs/phrases.md)."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from .._diagrams import Add, Manager
from .._errors import InputError, blaming, quoted, suggestion
from .._limits import MAX_HORIZON
from .._options import whole
from .conditions import states_where
from .names import Names, printable, spelt
from .observations import Observations, UnusableObservations

_TABLES = ("actions", "values", "scenarios", "topics", "events", "units", "observations")
NOT = "not "
"""Before a value, as the key of its negation."""


class Units(NamedTuple):
    step: str = "step"
    steps: str = "steps"
    value: str | None = None


class Event(NamedTuple):
    name: str
    condition: str
    states: Add
    within: int | None = None


@dataclass
class Phrases:
    """A phrase that only repeats our own wording counts as none."""

    actions: dict[int, str] = field(default_factory=dict)
    values: dict[tuple[int, int], str] = field(default_factory=dict)
    negations: dict[tuple[int, int], str] = field(default_factory=dict)
    scenarios: dict[Add, str] = field(default_factory=dict)
    """By the indicator of the states."""
    conditions: dict[Add, str] = field(default_factory=dict)
    """How each of those was written."""
    topics: list[dict[str, str | list[str]]] = field(default_factory=list)
    """Each source's table. Only the components can tell whether its names exist."""
    events: dict[str, Event] = field(default_factory=dict)
    units: Units = field(default_factory=Units)
    observations: dict[tuple[str, str], str] = field(default_factory=dict)
    """By the names of an observation variable and its value. `require_observed` checks those."""

    @staticmethod
    def checked(names: Names, manager: Manager, *sources: Mapping[str, object]) -> "Phrases":
        """Later sources override earlier ones. Raises InputError for a name that the model lacks."""
        phrases = Phrases()
        for source in sources:
            for key in _table(source, "the phrases"):
                if key not in _TABLES:
                    raise InputError(f"phrases have no table {quoted(key)}{suggestion(key, _TABLES)}")
            actions, values, scenarios, topics, events, units, seen = (_table(source.get(t, {}), t) for t in _TABLES)
            for action, phrase in actions.items():
                _put(phrases.actions, names.action(action), _text(phrase, f"the action {action}"), action)
            for variable, own in values.items():
                phrases._add_values(names, names.variable(variable), _table(own, f"the values of {variable}"))
            for condition, phrase in scenarios.items():
                phrases.conditions[states := states_where(names, manager, condition)] = condition
                _put(phrases.scenarios, states, _text(phrase, condition), condition)
            phrases.topics.append({_text(key, "a topic"): _members(entry, key) for key, entry in topics.items()})
            for key, entry in events.items():
                with blaming(f"[events] {quoted(key)}"):
                    event = _event(names, manager, _text(key, "an event"), entry)
                phrases.events[event.name] = event
            phrases.units = _units(phrases.units, units)
            for variable, own in seen.items():
                for value, phrase in _table(own, f"the observations of {variable}").items():
                    ours = f"{variable} = {spelt(value)}"
                    _put(phrases.observations, (variable, spelt(value)), _text(phrase, ours), ours)
        return phrases

    def require_observed(self, observations: Observations | UnusableObservations | None) -> None:
        for variable, value in self.observations:
            if not isinstance(observations, Observations):
                raise InputError(f"[observations] names {quoted(variable)}, but the model has no observations to use")
            with blaming("[observations]"):
                observations.names.assignment({variable: value})

    def event_for(self, states: Add) -> Event | None:
        return next((event for event in self.events.values() if event.states == states), None)

    def has_words_for(self, x: int, values: Sequence[int], arity: int) -> bool:
        """That x has one of these values."""
        others = set(range(arity)).difference(values)
        return all((x, v) in self.values for v in values) or all((x, v) in self.negations for v in others)

    def _add_values(self, names: Names, x: int, table: Mapping[str, object]) -> None:
        for key, phrase in table.items():
            negated = isinstance(key, str) and key.startswith(NOT) and key not in names.values[x]
            v = names.value(x, key.removeprefix(NOT) if negated else key)
            ours = f"{names.variables[x]} {'!=' if negated else '='} {names.values[x][v]}"
            _put(self.negations if negated else self.values, (x, v), _text(phrase, ours), ours)
            if negated and names.arities[x] == 2 and (x, v) in self.negations:
                self.values.setdefault((x, 1 - v), self.negations[x, v])


Key = TypeVar("Key")


def _put(table: dict[Key, str], key: Key, phrase: str, ours: str) -> None:
    if phrase == ours:
        table.pop(key, None)
    else:
        table[key] = phrase


def _event(names: Names, manager: Manager, key: str, entry: object) -> Event:
    """An entry is `name = condition`, `name = {when = condition, within = steps}`, or `condition = name`."""
    if isinstance(entry, Mapping):
        if "when" not in entry or not entry.keys() <= {"when", "within"}:
            raise InputError(f"expected the key when, and perhaps within, but found {quoted(list(entry))}")
        within = whole(entry["within"], "within", 1, MAX_HORIZON) if "within" in entry else None
        return Event(key, when := _text(entry["when"], key), states_where(names, manager, when), within)
    text = _text(entry, key)
    try:
        return Event(key, text, states_where(names, manager, text))
    except InputError as error:
        with suppress(InputError):
            return Event(text, key, states_where(names, manager, key))
        if "=" in key and "=" not in text:
            states_where(names, manager, key)
        raise error


def _units(units: Units, table: Mapping[str, object]) -> Units:
    for key, entry in table.items():
        if key == "value":
            units = units._replace(value=_text(entry, "the unit of value"))
        elif key != "step":
            raise InputError(f"[units] has no key {quoted(key)}{suggestion(key, ['step', 'value'])}")
        elif isinstance(entry, list | tuple) and len(entry) == 2:
            units = units._replace(step=_text(entry[0], "a step"), steps=_text(entry[1], "steps"))
        else:
            raise InputError(f'[units] step takes a singular and a plural, as in ["day", "days"], not {quoted(entry)}')
    return units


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
