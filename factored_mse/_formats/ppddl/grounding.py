"""The actions that may come to be allowed, and the atoms that may change.

Reachability is relaxed: once an atom can have a value, it can have it for ever, whatever the others have. Each atom
that can newly be true is joined with the earlier ones, through the atoms that a precondition requires.
"""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._errors import LimitError
from ..._limits import MAX_ACTIONS, MAX_VARIABLES, checkpoint
from .syntax import (
    Atom,
    Binding,
    Chance,
    Condition,
    Each,
    Effect,
    Junction,
    Literal,
    Ranges,
    Schema,
    Task,
    When,
    conjoined,
    inner,
    leaves,
)

MAX_BINDINGS = 2_000_000


def bindings(variables: Ranges, outer: Binding) -> Iterator[Binding]:
    if not variables:
        yield outer
        return
    for objects in itertools.product(*variables.values()):
        checkpoint()
        yield {**outer, **dict(zip(variables, objects, strict=True))}


@dataclass
class _Pending:
    """An effect that waits for its condition to be possible. It may be a whole action."""

    when: When
    binding: Binding
    action: Atom | None = None
    done: bool = False


class Grounding:
    def __init__(self, task: Task) -> None:
        self._task, self._tried, self._doing = task, 0, ""
        self.initial: set[Atom] = {atom for atom, value in conjoined(task.init) if value}
        """The atoms that are surely true at the start."""
        self.initial |= {("=", name, name) for name in task.objects}
        self.changing: set[Atom] = set()
        self._actions: list[Atom] = []
        self._changeable = {
            leaf.atom[0] for schema in task.schemas for leaf in leaves(schema.effect) if isinstance(leaf, Literal)
        }
        self._waiting = defaultdict[Atom, list[_Pending]](list)
        self._index = defaultdict[tuple[str | int, ...], list[Atom]](list)
        """Atoms that can be true, by predicate, and by predicate, position and object."""
        self._new: deque[Atom] = deque()
        self._seen: set[Atom] = set()
        self._explore()
        if task.goal:
            self._doing = "the goal"
            self._spend(_size(task.goal))

    @property
    def actions(self) -> list[tuple[Schema, Binding]]:
        """In the order of their schemas, and then of their objects."""
        schemas, objects = {schema.name: schema for schema in self._task.schemas}, self._task.objects
        rank = {name: number for number, name in enumerate(schemas)}
        ordered = sorted(self._actions, key=lambda action: (rank[action[0]], [objects[each] for each in action[1:]]))
        return [(schemas[name], dict(zip(schemas[name].parameters, rest, strict=True))) for name, *rest in ordered]

    def _explore(self) -> None:
        for leaf in leaves(self._task.init):
            if isinstance(leaf, Literal) and leaf.value and leaf.atom not in self.initial:
                self._reach(leaf.atom)
        for atom in sorted(self.initial):
            self._file(atom)
        triggers = defaultdict[str, list[tuple[Schema, Atom, list[Atom]]]](list)
        for schema in self._task.schemas:
            required = [atom for atom, value in conjoined(schema.precondition) if value]
            for i, atom in enumerate(required):
                triggers[atom[0]].append((schema, atom, required[:i] + required[i + 1 :]))
            self._join(schema, required, {})
        while self._new:
            if (atom := self._new.popleft()) not in self.initial:
                self._file(atom)
                for schema, pattern, others in triggers[atom[0]]:
                    if (binding := _matched(pattern, atom, {}, schema.parameters)) is not None:
                        self._join(schema, others, binding)
            for pending in self._waiting.pop(atom, ()):
                self._attempt(pending)

    def _file(self, atom: Atom) -> None:
        for key in [atom[:1], *((atom[0], i, atom[i]) for i in range(1, len(atom)))]:
            self._index[key].append(atom)

    def _candidates(self, pattern: Atom, binding: Binding) -> Sequence[Atom]:
        known = ((pattern[0], i, binding.get(word, word)) for i, word in enumerate(pattern) if i)
        keys = [pattern[:1], *(key for key in known if key[2][0] != "?")]
        return min((self._index.get(key, ()) for key in keys), key=len)

    def _join(self, schema: Schema, required: list[Atom], first: Binding) -> None:
        """Try the actions that extend a binding. The required atom with the fewest candidates is matched first."""
        self._doing = f"the action {schema.name}"
        stack = [(required, first)]
        while stack:
            patterns, binding = stack.pop()
            if patterns:
                found, i = min(((self._candidates(p, binding), i) for i, p in enumerate(patterns)), key=_fewest)
                self._spend(len(found) + len(patterns))
                others = patterns[:i] + patterns[i + 1 :]
                matches = (_matched(patterns[i], atom, binding, schema.parameters) for atom in found)
                stack += ((others, wider) for wider in matches if wider is not None)
                continue
            free = {name: objects for name, objects in schema.parameters.items() if name not in binding}
            each = _size(schema.precondition)
            for whole in bindings(free, binding):
                self._spend(1 + each)
                if (action := (schema.name, *map(whole.__getitem__, schema.parameters))) not in self._seen:
                    self._seen.add(action)
                    self._attempt(_Pending(When(schema.precondition, schema.effect), whole, action))

    def _attempt(self, pending: _Pending) -> None:
        if pending.done or not self._can_hold(pending.when.condition, pending.binding, pending):
            return
        pending.done = True
        if pending.action:
            self._actions.append(pending.action)
            if len(self._actions) > MAX_ACTIONS:
                raise LimitError(f"the number of ground actions is past the limit of {MAX_ACTIONS:,}")
            self._doing = f"the action {pending.action[0]}"
            self._spend(_size(pending.when.effect))
        self._apply(pending.when.effect, pending.binding)

    def _can_hold(self, condition: Condition, binding: Binding, pending: _Pending) -> bool:
        """If not, `pending` waits for each atom that stood in the way."""
        if isinstance(condition, Literal):
            atom = condition.ground(binding)
            if atom in self.changing or (atom in self.initial) == condition.value:
                return True
            if atom[0] in self._changeable:
                self._waiting[atom].append(pending)
            return False
        wider = bindings(condition.variables, binding)
        parts = (self._can_hold(part, each, pending) for each in wider for part in condition.parts)
        return all(parts) if condition.every else any(parts)

    def _apply(self, effect: Effect, binding: Binding) -> None:
        if isinstance(effect, Literal):
            if ((atom := effect.ground(binding)) in self.initial) != effect.value:
                self._reach(atom)
        elif isinstance(effect, When):
            self._attempt(_Pending(effect, binding))
        else:
            for each in bindings(effect.variables if isinstance(effect, Each) else {}, binding):
                for part in inner(effect):
                    self._apply(part, each)

    def _reach(self, atom: Atom) -> None:
        if atom not in self.changing:
            self.changing.add(atom)
            self._new.append(atom)
            if len(self.changing) > MAX_VARIABLES:
                raise LimitError(f"the number of atoms that can change is past the limit of {MAX_VARIABLES:,}")

    def _spend(self, tries: int) -> None:
        checkpoint()
        self._tried += tries
        if self._tried > MAX_BINDINGS:
            raise LimitError(f"grounding passes the limit of {MAX_BINDINGS:,} atoms and bindings, at {self._doing}")


def _fewest(option: tuple[Sequence[Atom], int]) -> int:
    return len(option[0])


def _matched(pattern: Atom, atom: Atom, binding: Binding, parameters: Ranges) -> Binding | None:
    wider = dict(binding)
    for word, name in zip(pattern, atom, strict=True):
        if word != name and (name not in parameters.get(word, ()) or wider.setdefault(word, name) != name):
            return None
    return wider


def _size(part: Condition | Effect) -> int:
    """About how many atoms it has, once its quantifiers are written out."""
    if isinstance(part, When):
        return _size(part.condition) + _size(part.effect)
    if isinstance(part, Chance):
        return sum(map(_size, part.outcomes))
    if isinstance(part, Each | Junction):
        return math.prod(map(len, part.variables.values())) * max(sum(map(_size, part.parts)), 1)
    return 1
