"""Rules written in Python (functions, tables and constants), checked and tabulated over their parents.

A tabulated rule is plain data, so it outlives the user's objects, and more variables can be declared after it.
"""

import inspect
import itertools
import math
import numbers
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from .._diagrams import Add, Floats, Ints, Manager
from .._errors import InputError, LimitError, ModelError, quoted
from .._limits import checkpoint
from .._model.conditions import states_where
from .._model.names import Names, plain, spelt
from .._model.ordering import order_for
from .checks import AUTHOR_ROUNDING

_T = TypeVar("_T")

MAX_ROWS = 1_000_000
"""The most combinations of parent values in one rule."""
MAX_ENTRIES = 25_000_000
"""The most probabilities in one rule that are not 0."""
FEW_OUTCOMES = 7
"""The kernel packs a row with no more than these, however many values its variable has."""

_NEXT = "_next"
_SAMPLE = 50
"""A rule's size is judged once one part in so many of the limit has been read."""
_GOLDEN = (math.sqrt(5) - 1) / 2


class Parent(NamedTuple):
    variable: int
    same_step: bool

    def numbered(self, n: int) -> int:
        """Its variable in diagrams over n state variables."""
        return self.variable + n * self.same_step


@dataclass(frozen=True, eq=False)
class Rule:
    parents: tuple[Parent, ...]
    table: Floats
    """An entry for each combination of the parents' values."""
    when: str | None = None

    def diagram(self, names: Names, manager: Manager) -> Add:
        diagram = manager.table([parent.numbered(manager.n) for parent in self.parents], self.table)
        return diagram if self.when is None else states_where(names, manager, self.when) * diagram


@dataclass(frozen=True, eq=False)
class Cpt:
    """A rule for a variable's next value. Its distinct rows are kept one after another, without their zeros."""

    variable: int
    parents: tuple[Parent, ...]
    rows: Ints
    """An axis for each parent, and the number of a row at each place. Row 0 is empty, for what `when` rules out."""
    ends: Ints
    """Row r runs from `ends[r]` to `ends[r + 1]` in the next two."""
    values: Ints
    probabilities: Floats
    when: str | None

    @property
    def sums(self) -> Floats:
        return np.append(0.0, np.add.reduceat(self.probabilities, self.ends[1:-1]))

    def diagram(self, names: Names, manager: Manager, *, elsewhere: Add) -> Add:
        variables = [parent.numbered(manager.n) for parent in self.parents]
        distinct = [self._row(manager, slice(*ends)) for ends in itertools.pairwise(self.ends.tolist())]
        below = [distinct[row] for row in self.rows.transpose(np.argsort(variables).tolist()).ravel().tolist()]
        for variable in sorted(variables, reverse=True):
            arity = manager.arities[variable]
            below = [manager.branch(variable, below[first : first + arity]) for first in range(0, len(below), arity)]
        if self.when is None:
            return below[0]
        applies = states_where(names, manager, self.when)
        return applies * below[0] + (1 - applies) * elsewhere

    def _row(self, manager: Manager, part: slice) -> Add:
        checkpoint()
        variable, values, probabilities = manager.next(self.variable), self.values[part], self.probabilities[part]
        if len(values) <= FEW_OUTCOMES:
            outcomes = zip(values.tolist(), probabilities.tolist(), strict=True)
            return manager.sum(manager.indicator(variable, value) * probability for value, probability in outcomes)
        return manager.table([variable], np.bincount(values, probabilities, manager.arities[variable]))


@dataclass(frozen=True, eq=False)
class Scope:
    """The variables declared so far, against which rules are checked."""

    names: Names
    declared: Sequence[Sequence[object]]
    """Each variable's values as the user gave them, which is how functions receive them."""

    @cached_property
    def manager(self) -> Manager:
        return Manager(self.names.arities)

    def __reduce__(self) -> tuple[object, ...]:
        """Copies and pickles leave the manager behind."""
        return Scope, (self.names, self.declared)

    def variable(self, name: object) -> int:
        return self.names.variable(spelt(name))

    def parents(self, rule: object, given: str | Iterable[str] | None) -> tuple[Parent, ...]:
        if given is None:
            if not callable(rule):
                return ()
            parents = tuple(map(self._parameter, _parameters(rule)))
        elif isinstance(given, set | frozenset):
            raise InputError("given must be a list of names, since a set has no order")
        else:
            parents = tuple(map(self._parent, one_or_several(given, "given")))
        if len(set(parents)) < len(parents):
            raise InputError(f"a parent is repeated in {self._listed(parents)}")
        if callable(rule) and not _takes(rule, len(parents)):
            raise InputError(f"the function cannot be called with one argument for each of {self._listed(parents)}")
        return parents

    def tabulated(
        self, rule: object, parents: tuple[Parent, ...], when: str | None, entry: Callable[[object], float]
    ) -> Rule:
        """Pass each result of the rule through `entry`. Rows that `when` rules out are not asked for, and stay 0."""
        table = np.zeros(math.prod(self._shape(parents)))
        for place, number in self._entries(rule, parents, self._rows(parents, when), entry):
            table[place] = number
        return Rule(parents, table, when)

    def cpt(self, x: int, rule: object, parents: tuple[Parent, ...], when: str | None) -> Cpt:
        """Each result of the rule is an outcome for x. Rows that `when` rules out are not asked for."""
        shape = self._shape(parents)
        asked, numbers = list(self._rows(parents, when)), np.zeros(math.prod(shape), np.int32)
        if len(asked) * self.names.arities[x] > MAX_ENTRIES:
            # In this order the rows read so far are a fair sample, so that a rule that is too large is refused soon.
            asked.sort(key=lambda row: row[0] * _GOLDEN % 1)
        distinct, count = {(b"", b""): 0}, 0
        rows = self._entries(rule, parents, asked, partial(distribution, self.names, x))
        for done, (place, row) in enumerate(rows, 1):
            packed = array("i", row).tobytes(), array("d", row.values()).tobytes()
            numbers[place], count = distinct.setdefault(packed, len(distinct)), count + len(row)
            _require_sparse(count, done, len(asked))
        values, probabilities = map(b"".join, zip(*distinct, strict=True))
        ends = np.cumsum([0, *(len(own) // 4 for own, _ in distinct)], dtype=np.int32)
        return Cpt(
            x,
            parents,
            numbers.reshape(shape),
            ends,
            np.frombuffer(values, np.int32),
            np.frombuffer(probabilities),
            when,
        )

    def _shape(self, parents: tuple[Parent, ...]) -> list[int]:
        shape = [self.names.arities[parent.variable] for parent in parents]
        if (count := math.prod(shape)) > MAX_ROWS:
            size = f"{count:,}" if count < 10**15 else f"about 10^{math.log10(count):.0f}"
            raise LimitError(
                f"the rule has {size} combinations of parent values, past the limit of {MAX_ROWS:,}; "
                "give it fewer parents, and test the other variables with when="
            )
        return shape

    def _entries(
        self,
        rule: object,
        parents: tuple[Parent, ...],
        rows: Iterable[tuple[int, tuple[int, ...]]],
        entry: Callable[[object], _T],
    ) -> Iterator[tuple[int, _T]]:
        result_at = self._reader(rule, parents)
        for place, row in rows:
            checkpoint()
            result = result_at(row)
            try:
                yield place, entry(result)
            except InputError as error:
                raise type(error)(f"{self._where(parents, row)}: {error}" if parents else str(error)) from None

    def _rows(self, parents: tuple[Parent, ...], when: str | None) -> Iterator[tuple[int, tuple[int, ...]]]:
        rows = enumerate(itertools.product(*(range(self.names.arities[parent.variable]) for parent in parents)))
        if when is None:
            return rows
        order = order_for(self.names, [when])
        manager = Manager(self.names.arities, order=order) if order else self.manager
        variables = [parent.numbered(manager.n) for parent in parents]
        possible = states_where(self.names, manager, when)
        if possible.is_zero:
            raise ModelError(f"no state meets the condition {quoted(when)}")
        if not parents:
            return rows
        for other in set(possible.support()) - set(variables):
            possible = possible.max_over(other)
        return itertools.compress(rows, manager.to_table(possible, variables).flat)

    def _reader(self, rule: object, parents: tuple[Parent, ...]) -> Callable[[tuple[int, ...]], object]:
        """The rule's result, by the numbers of its parents' values."""
        if callable(rule):
            return lambda row: self._call(rule, parents, row)
        if not parents:
            return lambda row: rule
        if not isinstance(rule, Mapping):
            raise InputError(f"a rule with parents is a function or a table, not {quoted(rule)}")
        table: dict[tuple[int, ...], object] = {}
        for key, result in rule.items():
            values = key if isinstance(key, tuple) else (key,)
            if len(values) != len(parents):
                raise InputError(f"the key {quoted(key)} must have one value for each of {self._listed(parents)}")
            row = tuple(self.names.value(p.variable, _named(value)) for p, value in zip(parents, values, strict=True))
            if row in table:
                raise InputError(f"the table has two rows {self._where(parents, row)}")
            table[row] = result

        def look_up(row: tuple[int, ...]) -> object:
            if row not in table:
                raise ModelError(f"the table has no row {self._where(parents, row)}")
            return table[row]

        return look_up

    def _call(self, rule: Callable[..., object], parents: tuple[Parent, ...], row: tuple[int, ...]) -> object:
        try:
            return rule(*(self.declared[parent.variable][v] for parent, v in zip(parents, row, strict=True)))
        except Exception as error:
            error.add_note(f"The builder called this rule {self._where(parents, row) or 'with no parents'}.")
            raise

    def _parent(self, name: str) -> Parent:
        return Parent(self.variable(name.removesuffix("'")), name.endswith("'"))

    def _parameter(self, name: str) -> Parent:
        stem, known = name.removesuffix(_NEXT), self.names.variables
        if stem != name and name in known and stem in known:
            raise InputError(f"the parameter {name} could mean the variable {name} or {stem}'; say which with given=")
        return self._parent(name if name in known or stem == name else stem + "'")

    def _listed(self, parents: tuple[Parent, ...]) -> str:
        n = len(self.names.variables)
        return f"the parents ({', '.join(self.names.of_diagram_variable(parent.numbered(n)) for parent in parents)})"

    def _where(self, parents: tuple[Parent, ...], row: tuple[int, ...]) -> str:
        n = len(self.names.variables)
        return self.names.where({parent.numbered(n): v for parent, v in zip(parents, row, strict=True)}).lstrip()


def distribution(names: Names, x: int, outcome: object) -> dict[int, float]:
    """The probability of each possible value of x, from one value or a mapping. They sum to 1, up to rounding."""
    if not isinstance(outcome, Mapping):
        return {names.value(x, _named(outcome)): 1.0}
    probabilities: dict[int, float] = {}
    total = 0.0
    for value, probability in outcome.items():
        if not _is_probability(probability):
            raise ModelError(
                f"the probability of {quoted(value)} must be a number from 0 to 1, not {quoted(probability)}"
            )
        number = names.value(x, _named(value))
        if probability:
            probabilities[number] = probabilities.get(number, 0.0) + float(probability)
        total += float(probability)
    if abs(total - 1) > AUTHOR_ROUNDING:
        raise ModelError(f"the probabilities do not sum to 1: {quoted(dict(outcome))} sums to {total:.10g}")
    return probabilities


def could_be_table(values: Sequence[str], mapping: Mapping[object, object]) -> bool:
    """Whether the entries are outcomes, as a table's are. Those of {0: 1, 1: 0} are probabilities too."""
    return bool(mapping) and all(
        isinstance(entry, Mapping | str) or (is_value(entry) and spelt(entry) in values) for entry in mapping.values()
    )


def finite(number: object) -> float:
    try:
        if isinstance(number, numbers.Real | np.bool_) and math.isfinite(number):
            return float(number)
    except OverflowError:
        raise ModelError("expected a finite number, found one too large for a float") from None
    raise ModelError(f"expected a finite number, found {quoted(number)}")


def truth(answer: object) -> float:
    if not isinstance(answer, numbers.Integral | np.bool_) or int(answer) not in (0, 1):
        raise ModelError(f"expected True or False, found {quoted(answer)}")
    return float(answer)


def is_value(value: object) -> bool:
    return isinstance(value, str | numbers.Integral | np.bool_)


def one_or_several(names: object, what: str) -> list[str]:
    several = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in several):
        raise InputError(f"{what} must be a name or a list of names, not {quoted(names)}")
    return [spelt(name) for name in several]


def _is_probability(p: object) -> bool:
    if isinstance(p, float):  # The usual case, and far quicker to test for than an abstract class.
        return 0 <= p <= 1 + AUTHOR_ROUNDING
    return isinstance(p, numbers.Real) and not isinstance(p, bool) and 0 <= finite(p) <= 1 + AUTHOR_ROUNDING


def _named(value: object) -> object:
    if type(value) is int:  # The usual case for a variable with many values, and far quicker to test for.
        return value
    if isinstance(value := plain(value), str):
        return str(value)
    if not is_value(value):
        raise InputError(f"expected a value (a string, an integer or a bool), found {quoted(value)}")
    return value


def _parameters(function: Callable[..., object]) -> list[str]:
    """Those without defaults, so that `lambda x, i=i: ...` can bind a loop's variable."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        parameters = None
    if parameters is None or any(p.kind is p.VAR_POSITIONAL for p in parameters):
        raise InputError("the function's parameters do not name its parents; name them with given=")
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]


def _takes(function: Callable[..., object], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # Some built-in functions do not say, and then the call will tell.
        pass
    return True


def _require_sparse(count: int, done: int, rows: int) -> None:
    """So many probabilities are in the rows done so far. An estimate from them must pass the limit by a fifth."""
    if count > MAX_ENTRIES or (count > MAX_ENTRIES / _SAMPLE and count * rows / done > 1.2 * MAX_ENTRIES):
        raise LimitError(
            f"the rule has about {count * rows // done:,} probabilities that are not 0, past the limit of "
            f"{MAX_ENTRIES:,}; give it fewer parents, and test the other variables with when="
        )
