"""A phrases file to fill in. Each entry has today's wording, so the file changes nothing until it is edited."""

import json
from collections.abc import Iterator, Mapping

from .._model.observations import Observations
from .._model.phrases import NOT
from .._rewards.breakdown import Breakdown
from .condition_text import condition
from .quantity_text import labels
from .wording import wording_of

_NEGATED_VALUES, _ALTERNATIVES, _SCENARIOS = 12, 3, 200


def template(breakdown: Breakdown) -> str:
    names, phrases, units = breakdown.components.model.names, breakdown.phrases, breakdown.phrases.units
    actions = {name: phrases.actions.get(a, name) for a, name in enumerate(names.actions)}
    lines = ["# Replace the text on the right with the domain's own words. Any entry may be deleted."]
    lines += ["", "[units]", _entry("step", [units.step, units.steps])]
    lines.append(_entry("value", units.value) if units.value else '# value = "dollars"')
    lines += _table("actions", 'Each can open a sentence, as in "Walking does better".', actions)
    lines += ["", "[topics]", '# Each is a concern, as in "It does better on getting home".', *_topics(breakdown)]
    lines += ["", "[events]", '# Every `why` gives their chances. Each name follows "the chance of".']
    for event in phrases.events.values():
        when = _text(event.condition)
        lines.append(
            f"{_text(event.name)} = " + (f"{{ when = {when}, within = {event.within} }}" if event.within else when)
        )
    example = condition(names, [{0: (names.arities[0] - 1,)}])
    lines.append(f'# "an event" = {{ when = {_text(example)}, within = 10 }}')
    lines += [
        "",
        '# A value or a scenario is a clause, as in "you are home". A key that starts with "not" is a negation.',
    ]
    for x, (variable, values) in enumerate(zip(names.variables, names.values, strict=True)):
        entries = {value: phrases.values.get((x, v), f"{variable} = {value}") for v, value in enumerate(values)}
        for v, value in enumerate(values):
            if (x, v) in phrases.negations or 2 < len(values) <= _NEGATED_VALUES:
                entries.setdefault(NOT + value, phrases.negations.get((x, v), f"{variable} != {value}"))
        lines += _table(f"values.{_text(variable)}", None, entries)
    if isinstance(observations := breakdown.components.model.observations, Observations):
        for variable, values in zip(observations.names.variables, observations.names.values, strict=True):
            entries = {value: wording_of(breakdown).sight(variable, value) for value in values}
            lines += _table(f"observations.{_text(variable)}", 'Each follows "If", as in "If you hear it".', entries)
    lines += _table(
        "scenarios", "Conditions on several variables that a reward tells apart.", dict(_scenarios(breakdown))
    )
    return "\n".join([*lines, ""])


def _topics(breakdown: Breakdown) -> Iterator[str]:
    for topic, label in zip(breakdown.topics, labels(wording_of(breakdown), breakdown.topics), strict=True):
        yield _entry(topic.name, topic.name) + f"  # until you name it: {_text(label)}" * (label != topic.name)


def _scenarios(breakdown: Breakdown) -> Iterator[tuple[str, str]]:
    phrases, components = breakdown.phrases, breakdown.components
    yield from ((phrases.conditions[states], phrase) for states, phrase in phrases.scenarios.items())
    joint = [c for c, part in enumerate(components.parts) if part.variables[1:] and not part.tests_action]
    for scenario in [s for c in joint for s in range(*components.first[c : c + 2])][:_SCENARIOS]:
        cubes, complete = breakdown.scenarios.cover(scenario, _ALTERNATIVES + 1)
        if complete and not cubes[_ALTERNATIVES:] and breakdown.scenarios.indicator(scenario) not in phrases.scenarios:
            text = condition(components.model.names, cubes)
            yield text, text


def _table(name: str, comment: str | None, entries: Mapping[str, str]) -> list[str]:
    return ["", f"[{name}]", *([f"# {comment}"] if comment else []), *map(_entry, entries, entries.values())]


def _entry(key: str, value: object) -> str:
    return f"{_text(key)} = {_text(value)}"


def _text(value: object) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
