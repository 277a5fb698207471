"""The advice for each row of a table of cases."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .._errors import Error, TimeLimitError
from .._formats.cases import CaseTable, Row
from .._limits import progress
from .._values.verdict import Decision
from .account import Account


class Answered(NamedTuple):
    row: Row
    decision: Decision | None
    account: Account | None
    """None where there is no choice to make."""
    faults: list[str]


def answered(table: CaseTable, ask: Callable[[Row], tuple[Decision, Account | None]]) -> Iterator[Answered]:
    """A row that cannot be answered spoils no other."""
    for done, row in enumerate(table.rows):
        progress(f"answering case {done + 1:,} of {len(table.rows):,}", done / len(table.rows))
        try:
            found = Answered(row, None, None, row.faults) if row.faults else Answered(row, *ask(row), [])
        except TimeLimitError:
            raise
        except Error as error:
            found = Answered(row, None, None, [f"line {row.line}: {error}"])
        yield found
