"""A table of cases, one in each row, as spreadsheets save it (docs/explorer.md)."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._errors import InputError, quoted, suggestion
from .._limits import require_within
from .._model.names import NUMBER, Names
from .._model.phrases import Phrases

MAX_CASES, MAX_TABLE_BYTES = 10_000, 5_000_000
STEPS_LEFT = "steps_left"
RESULTS = "advice", "as good", "lead", "reason", "note", "error"
"""The columns that we add. A table that has them already is answered afresh."""

_DELIMITERS, _ROWS_ABOVE = ",;\t|", 50
_TRUTH = {"yes": "true", "no": "false", "1": "true", "0": "false"}


class Row(NamedTuple):
    line: int
    cells: list[str]
    state: dict[int, int]
    steps_left: int | None
    faults: list[str]


class CaseTable(NamedTuple):
    columns: list[str]
    rows: list[Row]
    labels: list[str]
    """The columns that are no variable, which are only carried along."""
    missing: list[int]
    """The variables that have no column."""


def read_cases(data: bytes, names: Names, phrases: Phrases) -> CaseTable:
    """The heading is the first row that names the most variables. A bad cell is a fault of its row alone."""
    from charset_normalizer import from_bytes

    if (
        text := from_bytes(data, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    ) is None or "\0" in str(text):
        raise InputError("the table is not text; save it as CSV")
    variables = _Spellings((name, x) for x, name in enumerate(names.variables))
    tables = [_rows(str(text).removeprefix("\ufeff"), delimiter) for delimiter in _DELIMITERS]
    headings = [(rows, i) for rows in tables for i in range(min(len(rows), _ROWS_ABOVE))]
    scores = [len(set(map(variables.find, rows[i][1])) - {None}) for rows, i in headings]
    if not any(scores):
        raise InputError(
            f"no row of the table names a variable; its heading needs some of {', '.join(names.variables[:8])}"
        )
    rows, first = headings[scores.index(max(scores))]
    heading, body = rows[first][1], [row for row in rows[first + 1 :] if row[1] != rows[first][1]]
    require_within(len(body), MAX_CASES, "the number of cases")
    if not body:
        raise InputError("the table has a heading, but no case below it")
    return _Reader(names, phrases, heading, variables).table(body)


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Those that are not blank, each with its line. Empty cells at the end of a row are dropped."""
    reader, rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            rows += [(reader.line_num, cells)] if cells else []
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} of the table cannot be read: {error}") from None
    return rows


def _loosely(text: str) -> object:
    """What a spreadsheet leaves of a name: not its case, nor its spacing, nor how a number is written."""
    text = (
        re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", text).removeprefix("'"))
        .strip()
        .casefold()
        .replace("\u2212", "-")
    )
    number = text if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text) else text.replace(",", ".")
    return float(number) if NUMBER.fullmatch(number) else text


class _Spellings:
    """A name as it is; or loosely, if that is only one thing's."""

    def __init__(self, spellings: Iterable[tuple[str, int]]) -> None:
        self._exact, self._loose = dict[str, int](), dict[object, int | None]()
        for text, number in spellings:
            self._exact.setdefault(text, number)
            self._loose[_loosely(text)] = number if self._loose.get(_loosely(text), number) == number else None

    def find(self, text: str) -> int | None:
        return self._exact.get(text, self._loose.get(_loosely(text)))


class _Reader:
    def __init__(self, names: Names, phrases: Phrases, heading: list[str], variables: _Spellings) -> None:
        self._names, self._heading, self._column_of = names, heading, dict[int | str, int]()
        for column, title in enumerate(heading):
            is_time = _loosely(title) in ("steps left", f"{phrases.units.steps} left".casefold())
            key = STEPS_LEFT if (x := variables.find(title)) is None and is_time else x
            if key is not None and self._column_of.setdefault(key, column) != column:
                raise InputError(f"the table has two columns for {title}")
        self._missing = [x for x in range(len(names.variables)) if x not in self._column_of]
        others = [c for c in range(len(heading)) if c not in self._column_of.values()]
        self._labels = [c for c in others if heading[c] not in RESULTS]
        for column in self._labels:
            lacking = {names.variables[x].casefold(): names.variables[x] for x in self._missing}
            for close in difflib.get_close_matches(heading[column].casefold(), lacking, 1, 0.8):
                raise InputError(
                    f"the table's column {quoted(heading[column])} is no variable; did you mean {lacking[close]!r}?"
                )
        self._values = {x: self._spellings(x, phrases) for x in self._column_of if isinstance(x, int)}

    def _spellings(self, x: int, phrases: Phrases) -> _Spellings:
        values = self._names.values[x]
        spellings = [(value, v) for v, value in enumerate(values)]
        if set(values) == {"true", "false"}:
            spellings += [(text, values.index(value)) for text, value in _TRUTH.items()]
        return _Spellings(
            [*spellings, *((phrases.values[x, v], v) for v in range(len(values)) if (x, v) in phrases.values)]
        )

    def table(self, body: list[tuple[int, list[str]]]) -> CaseTable:
        kept, labels = sorted([*self._column_of.values(), *self._labels]), [self._heading[c] for c in self._labels]
        rows = [self._row(line, cells, kept) for line, cells in body]
        return CaseTable([self._heading[c] for c in kept], rows, list(filter(None, labels)), self._missing)

    def _row(self, line: int, cells: list[str], kept: list[int]) -> Row:
        state, steps_left, faults = dict[int, int](), None, list[str]()
        if len(cells) > len(self._heading):
            faults.append(f"line {line} has {len(cells)} cells, but the heading has {len(self._heading)}")
        cells = cells + [""] * (len(self._heading) - len(cells))
        for key, column in self._column_of.items():
            text, place = cells[column], f"line {line}, column {self._heading[column]}"
            if not text:
                faults.append(f"{place}: the cell is empty")
            elif isinstance(key, str):
                if isinstance(number := _loosely(text), float) and number.is_integer():
                    steps_left = int(number)
                else:
                    faults.append(f"{place}: {quoted(text)} is not a whole number")
            elif (value := self._values[key].find(text)) is None:
                faults.append(f"{place}: there is no value {quoted(text)}{suggestion(text, self._names.values[key])}")
            else:
                state[key], cells[column] = value, self._names.values[key][value]
        return Row(line, [cells[column] for column in kept], state, steps_left, faults)


def csv_text(rows: Iterable[Sequence[str]]) -> str:
    """A cell that a spreadsheet could take for a formula gets an apostrophe, which marks it as text."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [_FORMULA.sub("'", cell) if not NUMBER.fullmatch(cell) else cell for cell in row] for row in rows
    )
    return out.getvalue()


_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])""")
"""Where a cell can begin, whichever separator the spreadsheet expects."""
