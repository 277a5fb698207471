"""Topics: the components grouped into what a person would call one concern (docs/why.md)."""

import itertools
import numbers
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from .._compile.assembly import revised, weight_caveats
from .._diagrams import Add
from .._errors import InputError, quoted, suggestion, warn
from .._model.model import Model
from .._model.names import matches
from .components import ACTION_COST, Component, Components

MAX_WEIGHT = 1e30

_OBJECTS = re.compile(r"\(.*\)$|(?<=.)__.*|[\s_.-]+[A-Za-z]?\d+|\d+")
_NEARLY_ALL = 0.8
_NEARLY_HALF = 0.5 - 1e-9
"""A cost and its refund that each turn on one more Boolean undo exactly half of each other, but for rounding."""


class Topic(NamedTuple):
    name: str
    components: tuple[int, ...]
    named: bool
    """Whether the name is its author's, and not made from its variables."""
    cancels: bool
    """Whether some of its components undo each other, so that their leaves mean nothing apart."""


def stem(name: str) -> str:
    """A name without its objects or numbers: running(c4), running__c4 and running4 all give running."""
    return _OBJECTS.sub("", name).strip(" _") or name


def find_topics(components: Components, tables: Iterable[Mapping[str, str | list[str]]]) -> list[Topic]:
    """In the order of their first components. `tables` are the [topics] of the phrases; a later one overrides."""
    parts, cancelling = components.parts, list(_cancelling(components))
    graph = nx.Graph(cancelling)
    graph.add_nodes_from(range(len(parts)))
    for members in _families(components):
        nx.add_path(graph, members)
    groups = sorted(sorted(group) for group in nx.connected_components(graph))
    labels: dict[int, tuple[str, bool]] = {}
    taken: Counter[str] = Counter()
    for group in groups:
        name, named = _name(components, [parts[c] for c in group])
        taken[name] += 1
        labels |= dict.fromkeys(group, (name + f" ({taken[name]})" * (taken[name] > 1), named))
    own = dict(labels)
    for table in tables:
        labels |= _from_phrases(components, table, [own, labels])
    by_name = defaultdict(list)
    for c in range(len(parts)):
        by_name[labels[c][0]].append(c)
    undone = set(itertools.chain(*cancelling))
    return [
        Topic(name, tuple(group), any(labels[c][1] for c in group), len(undone.intersection(group)) > 1)
        for name, group in by_name.items()
    ]


def reweighted(components: Components, topics: Sequence[Topic], weights: Mapping[str, float]) -> Model:
    """The model with each named topic, or single component, multiplied by its weight."""
    if not isinstance(weights, Mapping):
        raise InputError(f"weights are a mapping from topics to numbers, not {quoted(weights)}")
    model, members = components.model, _members(components, topics)
    factors, applied = np.ones(len(components.parts)), dict(model.weights)
    for name, weight in weights.items():
        if isinstance(weight, bool) or not isinstance(weight, numbers.Real) or not _is_weight(weight):
            raise InputError(
                f"the weight of {name} must be a finite number, 0 or more, to {MAX_WEIGHT:g}, not {quoted(weight)}"
            )
        if name in members and _holds_every_term(components, members[name], name):
            factors[members[name]] *= float(weight)
            applied[name] = applied.get(name, 1.0) * float(weight)
        elif not (terms := [t for t in itertools.chain(model.reward, *model.costs) if name in (t.name, t.topic)]):
            raise InputError(f"there is no topic {quoted(name)}{suggestion(name, members)}")
        elif all(term.diagram.is_zero for term in terms):
            warn(f"the weight of {name} changes nothing, since {name} is 0 everywhere")
        else:
            raise InputError(
                f"{quoted(name)} cannot be given a weight, since it was merged with other costs; "
                f"the topics are {', '.join(quoted(topic.name) for topic in topics)}"
            )
    topic_of = {c: topic.name for topic in topics for c in topic.components}
    reward, costs = components.reweighted_terms(factors, [topic_of[c] for c in range(len(factors))])
    phrases = {table: entries for table, entries in model.phrases.items() if table != "topics"}
    caveats = [*(c for c in model.caveats if c not in weight_caveats(model.weights)), *weight_caveats(applied)]
    return revised(model, reward=reward, costs=costs, phrases=phrases, weights=applied, caveats=caveats)


def _holds_every_term(components: Components, members: list[int], name: str) -> bool:
    """Whether no cost term with this name was regrouped into some other component."""
    tested = [components.parts[c].variables for c in members]
    regrouped = (t for t in itertools.chain(*components.model.costs) if t.name == name and not (t.topic or t.apart))
    return all(term.diagram.is_zero or term.diagram.support() in tested for term in regrouped)


def _members(components: Components, topics: Sequence[Topic]) -> dict[str, list[int]]:
    """The components that each name stands for. A topic's name comes first."""
    members = defaultdict[str, list[int]](list)
    for c, part in enumerate(components.parts):
        for name in {part.name, part.label or part.name}:
            members[name].append(c)
    return {topic.name: list(topic.components) for topic in topics} | {
        name: own for name, own in members.items() if all(name != topic.name for topic in topics)
    }


def _is_weight(number: numbers.Real) -> bool:
    try:
        return 0 <= float(number) <= MAX_WEIGHT
    except OverflowError:
        return False


def _term_labels(model: Model) -> Iterator[str]:
    """A term that is 0 everywhere has no component, but its name is no misspelling."""
    for term in itertools.chain(model.reward, *model.costs):
        yield from filter(None, (term.name, term.topic))


def _families(components: Components) -> Iterable[list[int]]:
    """The groundings of one lifted term; or else components that differ only in their objects or numbers."""
    variables, families = components.model.names.variables, defaultdict[object, list[int]](list)
    for c, part in enumerate(components.parts):
        if part.label and not part.topic:
            families["label", part.label].append(c)
        if part.topic:
            families["topic", part.topic].append(c)
        elif part.families:
            for family in part.families:
                families["lifted", family].append(c)
        elif part.variables:
            stems = tuple(sorted(stem(variables[x]) for x in part.variables))
            name = stem(part.name) if part.named else None
            families[name, stems, part.source, part.tests_action, tuple(part.leaves)].append(c)
    return families.values()


def _cancelling(components: Components) -> Iterator[tuple[int, int]]:
    """Parts of one tree that, as a variable which they share changes, move in opposite ways.

    That must undo half of the smaller one, or nearly all of both wherever both move.
    Reweighting forgets the tree, but keeps the topics: there, its parts are the unnamed costs of one topic.
    """
    manager, parts = components.manager, components.parts

    def change(f: Add, x: int) -> Add:
        return f - f.sum_over(x) / manager.arities[x]

    def size(f: Add) -> float:
        mean = f.maximum(-f)
        for x in mean.support():
            mean = mean.sum_over(x) / manager.arities[x]
        return mean.at([])

    pieces = [
        (c, part.diagram, set(part.diagram.support()))
        for c, part in enumerate(parts)
        if part.from_tree or (part.topic and part.source == "cost" and not part.named)
    ]
    for (c, f, ours), (d, g, theirs) in itertools.combinations(pieces, 2):
        for x in ours & theirs if parts[c].topic == parts[d].topic else ():
            one, other = change(f, x), change(g, x)
            both = (1 - one.equals(0)) * (1 - other.equals(0))
            sizes, where_both = (size(one), size(other)), (size(one * both), size(other * both))
            undone = (sum(sizes) - size(one + other)) / 2
            most_of_the_smaller = undone > min(sizes) * _NEARLY_HALF and min(sizes) > max(sizes) / 1000
            if most_of_the_smaller or undone > max(where_both) * _NEARLY_ALL > 0:
                yield c, d
                break


def _name(components: Components, parts: list[Component]) -> tuple[str, bool]:
    first, variables = parts[0], components.model.names.variables
    if first.topic or len(parts) == 1:
        name = first.topic or first.name
        return name, any(part.named for part in parts) or not any(stem(variables[x]) in name for x in first.variables)
    if all(part.named for part in parts):
        return ", ".join(dict.fromkeys(_shared_label(parts) or stem(part.name) for part in parts)), True
    listed = ", ".join(tested_by(components, parts))
    return f"{ACTION_COST} by {listed}" if any(part.tests_action for part in parts) else listed, False


def tested_by(components: Components, parts: list[Component]) -> list[str]:
    """The variables, of which a family counts once."""
    tested = [components.model.names.variables[x] for x in sorted({x for part in parts for x in part.variables})]
    return tested if parts[0].from_tree else list(dict.fromkeys(map(stem, tested)))


def _shared_label(parts: list[Component]) -> str | None:
    return parts[0].label if all(part.label == parts[0].label for part in parts) else None


def _from_phrases(
    components: Components, table: Mapping[str, str | list[str]], so_far: list[dict[int, tuple[str, bool]]]
) -> dict[int, tuple[str, bool]]:
    """An entry is `name = [members]`, or `member = "name"`. A member is a component or a topic, and * is any text."""
    known, model = defaultdict[str, list[int]](list), components.model
    for c, part in enumerate(components.parts):
        for name in {part.name, *(labels[c][0] for labels in so_far)}:
            known[name].append(c)
    for label in _term_labels(model):
        known.setdefault(label, [])

    def matching(member: str) -> list[str]:
        return [member] if member in known else [name for name in known if matches(member, name)]

    labels: dict[int, tuple[str, bool]] = {}
    for key, entry in table.items():
        name, members = (key, entry) if isinstance(entry, list) else (entry, [key])
        if isinstance(entry, str) and not matching(key) and matching(entry):
            name, members = key, [entry]
        for member in members:
            if not matching(member):
                raise InputError(
                    f"[topics]: there is no component or topic {quoted(member)}{suggestion(member, known)}"
                )
            for c in () if name == entry == key else itertools.chain(*map(known.__getitem__, matching(member))):
                if labels.setdefault(c, (name, True))[0] != name:
                    both = f"{quoted(labels[c][0])} and {quoted(name)}"
                    raise InputError(f"[topics]: the component {quoted(components.parts[c].name)} is in both {both}")
    return labels
