"""A <Parameter> of type TBL as a diagram.

The entries are sorted down the variables, from the top, so that a star is never spread over its values.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._diagrams import Add, Manager
from ..._limits import checkpoint
from .elements import XmlElement
from .variables import DeclaredName

_EVERY, _STEPPING = -1, -2
_MARKS = {"*": _EVERY, "-": _STEPPING}

_Pieces = tuple[tuple[int, int], ...]
"""The entries that still apply, earliest first, each with the offset that its numbers have reached."""


class _Entry(NamedTuple):
    indices: list[int]
    """For each variable from the top down: a value or a mark."""
    numbers: list[float]
    """With an axis for each dash, in the same order."""
    covers_from: int
    """The depth from which it has only marks."""


class TableParameter:
    def __init__(
        self, manager: Manager, parameter: XmlElement, written: Sequence[DeclaredName], defined: Sequence[DeclaredName]
    ) -> None:
        """An <Instance> has a word for each of `written`. They end with those `defined`, which a reward lacks."""
        self._manager, self._written, self._defined = manager, written, defined
        self._order = sorted(range(len(written)), key=lambda axis: written[axis].slot)
        self._variables = [written[axis] for axis in self._order]
        self._entries = [entry for element in parameter.holding("Entry") for entry in self._read(element)]
        self._splits: dict[tuple[int, _Pieces], list[_Pieces]] = {}
        self._diagrams: dict[tuple[int, _Pieces], Add] = {}
        self._all = tuple((number, 0) for number in range(len(self._entries)))

    def diagram(self, action: Sequence[int]) -> Add:
        """Where the action variables have these values."""
        pieces, depth = self._all, 0
        while depth < len(self._variables) and (slot := self._variables[depth].slot) < 0:
            if (depth, pieces) not in self._splits:
                self._splits[depth, pieces] = self._by_value(depth, pieces)
            pieces, depth = self._splits[depth, pieces][action[slot]], depth + 1
        return self._below(depth, pieces)

    def _read(self, element: XmlElement) -> Iterator[_Entry]:
        checkpoint()
        tag = "ProbTable" if self._defined else "ValueTable"
        element.holding("Instance", tag)
        instance, table, written = element.one("Instance"), element.one(tag), self._written
        if len(words := instance.words()) != len(written):
            names = " ".join(variable.name for variable in written)
            instance.fail(f"expected {len(written)} words in <Instance> ({names}), found {len(words)}")
        indices = [_MARKS.get(word) or x.value(word, instance) for word, x in zip(words, written, strict=True)]
        dashes = [axis for axis, index in enumerate(indices) if index == _STEPPING]
        shape, keyword = [len(written[axis].values) for axis in dashes], table.words() if self._defined else []
        everywhere = [max(index, _EVERY) for index in indices]
        if keyword == ["uniform"]:
            yield self._entry(everywhere, [1 / math.prod(len(x.values) for x in self._defined)])
        elif keyword == ["identity"]:
            if len(dashes) < 2 or shape[-1] != shape[-2]:
                instance.fail("for identity, expected a '-' for each of two variables with as many values")
            yield self._entry(everywhere, [0])
            for value in range(shape[-1]):
                everywhere[dashes[-2]] = everywhere[dashes[-1]] = value
                yield self._entry(everywhere, [1])
        else:
            numbers = table.numbers(math.prod(shape), probabilities=bool(self._defined))
            wide = [axis for axis, length in zip(dashes, shape, strict=True) if length > 1]
            if wide[1:]:
                block = np.reshape(numbers, [length for length in shape if length > 1])
                numbers = block.transpose(np.argsort([written[axis].slot for axis in wide])).ravel().tolist()
            yield self._entry(indices, numbers)

    def _entry(self, as_written: list[int], numbers: list[float]) -> _Entry:
        indices = [as_written[axis] for axis in self._order]
        return _Entry(indices, numbers, max((depth + 1 for depth, i in enumerate(indices) if i >= 0), default=0))

    def _stepping(self, entry: _Entry, depth: int) -> list[DeclaredName]:
        return [x for x, i in zip(self._variables[depth:], entry.indices[depth:], strict=True) if i == _STEPPING]

    def _by_value(self, depth: int, pieces: _Pieces) -> list[_Pieces]:
        """What applies under each value of the variable at this depth."""
        checkpoint()
        arity, shared, own = len(self._variables[depth].values), [], defaultdict(list)
        for number, offset in pieces:
            entry = self._entries[number]
            if (index := entry.indices[depth]) == _EVERY:
                shared.append((number, offset))
            elif index == _STEPPING:
                stride = math.prod(len(x.values) for x in self._stepping(entry, depth + 1))
                for value in range(arity):
                    own[value].append((number, offset + value * stride))
            else:
                own[index].append((number, offset))
        by_value = [tuple(shared)] * arity
        for value, applying in own.items():
            by_value[value] = tuple(sorted(shared + applying))
        return by_value

    def _below(self, depth: int, pieces: _Pieces) -> Add:
        for last in range(len(pieces) - 1, 0, -1):
            if self._entries[pieces[last][0]].covers_from <= depth:
                pieces = pieces[last:]
                break
        if not pieces:
            return self._manager.zero
        if (found := self._diagrams.get((depth, pieces))) is not None:
            return found
        entry, offset = self._entries[pieces[0][0]], pieces[0][1]
        if len(pieces) == 1 and entry.covers_from <= depth:
            stepping = self._stepping(entry, depth)
            numbers = entry.numbers[offset : offset + math.prod(len(x.values) for x in stepping)]
            diagram = self._manager.table([x.slot for x in stepping], numbers)
        else:
            by_value = self._by_value(depth, pieces)
            children = {own: self._below(depth + 1, own) for own in dict.fromkeys(by_value)}
            diagram = self._manager.branch(self._variables[depth].slot, list(map(children.__getitem__, by_value)))
        self._diagrams[depth, pieces] = diagram
        return diagram
