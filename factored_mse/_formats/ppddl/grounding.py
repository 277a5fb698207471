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
    PlanningTask,
    Ranges,
    Schema,
    When,
    conjoined,
    inner,
    leaves,
    named,
)

MAX_BINDINGS = 2_000_000


def bindings(variables: Ranges, outer: Binding) -> Iterator[Binding]:
    if not variables:
        yield outer
        return
    for objects in itertools.product(*variables.values()):
        checkpoint()
        yield {**outer, **dict(zip(variables, objects, strict=True))}


_Action = tuple[int, tuple[str, ...]]
"""The number of a schema, since two may have one name, and its arguments."""


@dataclass
class _Pending:
    """An effect that waits for its condition to be possible. It may be a whole action."""

    when: When
    binding: Binding
    action: _Action | None = None
    done: bool = False


class Grounding:
    def __init__(self, task: PlanningTask) -> None:
        self._task, self._tried, self._doing = task, 0, ""
        self.initial: set[Atom] = {atom for atom, value in conjoined(task.init) if value}
        """The atoms that are surely true at the start."""
        self.initial |= {("=", name, name) for name in task.objects}
        self.changing: set[Atom] = set()
        self._actions: list[_Action] = []
        self._changeable = {
            leaf.atom[0] for schema in task.schemas for leaf in leaves(schema.effect) if isinstance(leaf, Literal)
        }
        self._waiting = defaultdict[Atom, list[_Pending]](list)
        self._index = defaultdict[tuple[str | int, ...], list[Atom]](list)
        """Atoms that can be true, by predicate, and by predicate, position and object."""
        self._new: deque[Atom] = deque()
        self._seen: set[_Action] = set()
        self._explore()
        if task.goal:
            self._doing = "the goal"
            self._spend(_size(task.goal))

    @property
    def actions(self) -> list[tuple[str, Schema, Binding]]:
        """With their names, in the order of their schemas, and then of their objects.

        A schema that would repeat the name of an earlier one's action gets a number: move(a,b), then move-2(a,b).
        """
        schemas, objects = self._task.schemas, self._task.objects
        ordered = sorted(self._actions, key=lambda action: (action[0], [objects[each] for each in action[1]]))
        found: dict[str, tuple[str, Schema, Binding]] = {}
        taken = {schema.name for schema in schemas}
        for number, own in itertools.groupby(ordered, key=lambda action: action[0]):
            schema, arguments = schemas[number], [each for _, each in own]
            name = schema.name
            if any(named((name, *each)) in found for each in arguments):
                name = next(other for i in itertools.count(2) if (other := f"{schema.name}-{i}") not in taken)
                taken.add(name)
            for each in arguments:
                action = named((name, *each))
                found[action] = action, schema, dict(zip(schema.parameters, each, strict=True))
        return list(found.values())

    def _explore(self) -> None:
        for leaf in leaves(self._task.init):
            if isinstance(leaf, Literal) and leaf.value and leaf.atom not in self.initial:
                self._reach(leaf.atom)
        for atom in sorted(self.initial):
            self._file(atom)
        triggers = defaultdict[str, list[tuple[int, Atom, list[Atom]]]](list)
        for number, schema in enumerate(schemas := self._task.schemas):
            required = [atom for atom, value in conjoined(schema.precondition) if value]
            for i, atom in enumerate(required):
                triggers[atom[0]].append((number, atom, required[:i] + required[i + 1 :]))
            self._join(number, required, {})
        while self._new:
            if (atom := self._new.popleft()) not in self.initial:
                self._file(atom)
                for number, pattern, others in triggers[atom[0]]:
                    if (binding := _matched(pattern, atom, {}, schemas[number].parameters)) is not None:
                        self._join(number, others, binding)
            for pending in self._waiting.pop(atom, ()):
                self._attempt(pending)

    def _file(self, atom: Atom) -> None:
        for key in [atom[:1], *((atom[0], i, atom[i]) for i in range(1, len(atom)))]:
            self._index[key].append(atom)

    def _candidates(self, pattern: Atom, binding: Binding) -> Sequence[Atom]:
        known = ((pattern[0], i, binding.get(word, word)) for i, word in enumerate(pattern) if i)
        keys = [pattern[:1], *(key for key in known if key[2][0] != "?")]
        return min((self._index.get(key, ()) for key in keys), key=len)

    def _join(self, number: int, required: list[Atom], first: Binding) -> None:
        """Try the actions that extend a binding. The required atom with the fewest candidates is matched first."""
        schema = self._task.schemas[number]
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
                if (action := (number, tuple(map(whole.__getitem__, schema.parameters)))) not in self._seen:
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
            self._doing = f"the action {self._task.schemas[pending.action[0]].name}"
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
