"""The advice for many cases at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._errors import InputError
from .._formats.cases import CaseTable, Row, read_cases
from .._formats.files import PathLike, write_text
from .._presenting import cases_text, policy_html
from .._presenting.numbers import listed
from .._presenting.wording import Wording, wording_of
from .._questions.account import Account, account
from .._questions.cases import answered
from .._questions.why import why
from .._values.exact import ExactValues
from .._values.problem import PhrasesLike, StateLike
from .._values.verdict import Decision
from .explanation import Report


class Cases(Report):
    """The advice, its lead and its first reason for each row of a table. Get one from `Solution.why_cases`."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """For each case, as in the JSON: its `line`, `state`, `action`, `lead` and `reason`, or its `error`."""
        return list(self.to_dict()["cases"])

    def to_csv(self, path: PathLike | None = None) -> str:
        """The table with the answers added, which is also written to `path`. No cell of it can become a formula."""
        if path is not None:
            write_text(path, f"\ufeff{self._text}\n")  # without the mark, Excel does not take it for UTF-8
        return f"{self._text}\n"


@dataclass(frozen=True)
class CaseAnswers:
    table: CaseTable
    lines: list[cases_text.Line]
    wording: Wording

    @cached_property
    def csv(self) -> str:
        return cases_text.csv(self.table, self.lines, self.wording)

    def html(self, *, live: bool = False) -> str:
        return policy_html.cases(self.table, self.lines, self.wording, live=live)

    def report(self) -> Cases:
        return Cases(self.csv[:-1], cases_text.data(self.table, self.lines, self.wording), shown=self.html)


def answer_cases(
    whole: ExactValues,
    data: bytes,
    state: StateLike,
    steps_left: int | None,
    rivals: Sequence[int],
    phrases: PhrasesLike,
) -> CaseAnswers:
    """What the table has no column for comes from `state` and `steps_left`, and then from the model's start."""
    problem, names = whole.problem, whole.problem.names
    breakdown, given = problem.breakdown("costs", phrases), names.assignment(state or {})
    table, breakdowns = read_cases(data, names, breakdown.phrases), {problem: breakdown}
    if problem.start is None and (lacking := [names.variables[x] for x in table.missing if x not in given]):
        raise InputError(f"the model has no start, so the table needs a column for {listed(lacking, most=20)}")

    def ask(row: Row) -> tuple[Decision, Account | None]:
        named = {names.variables[x]: names.values[x][v] for x, v in (given | row.state).items()}
        where = problem.where(named, steps_left if row.steps_left is None else row.steps_left)
        decision = (values := whole.at(where)).decide(where)
        if not decision.tied:
            return decision, None
        if values.problem not in breakdowns:
            breakdowns[values.problem] = values.problem.breakdown("costs", phrases)
        return decision, account(whole, why(values, decision, breakdowns[values.problem], decision.contesting(rivals)))

    return CaseAnswers(table, list(map(cases_text.line, answered(table, ask))), wording_of(breakdown))
