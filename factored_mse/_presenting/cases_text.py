"""The advice for many cases, as CSV and JSON, and as rows for a page."""

from typing import NamedTuple

from .._formats.cases import RESULTS, CaseTable, csv_text
from .._questions.cases import Answered
from . import caveats
from .advice_json import Json
from .advice_text import why_no_choice
from .numbers import listed
from .why_sentences import sentences_for
from .wording import Wording


class Line(NamedTuple):
    answered: Answered
    tied: tuple[int, ...]
    """The advice, and then the actions that are as good."""
    lead: float | None
    """Over the rival; None if there is none, or it has no value."""
    reason: str
    notes: list[str]


def line(answered: Answered) -> Line:
    if (decision := answered.decision) is None:
        return Line(answered, (), None, "", [])
    notes = caveats.sentences(caveat for caveat in decision.caveats if not isinstance(caveat, str))
    if answered.account is None:
        return Line(answered, (), None, why_no_choice(decision)[0], notes)
    rival = answered.account.argument.rival
    lead = None if rival is None else 0.0 if rival in decision.tied else decision.q[decision.action] - decision.q[rival]
    return Line(
        answered._replace(account=None), decision.tied, lead, sentences_for(answered.account).opening()[0], notes
    )


def remarks(table: CaseTable, lines: list[Line], wording: Wording) -> list[str]:
    """What holds for the whole table."""
    decisions = (each.answered.decision for each in lines if each.answered.decision)
    told = list(
        dict.fromkeys(caveat for decision in decisions for caveat in decision.caveats if isinstance(caveat, str))
    )
    if table.missing:
        lacking = listed([wording.names.variables[x] for x in table.missing], most=12)
        told.append(
            f"The table has no column for {lacking}, so every case has the value that was given or is the start's."
        )
    if table.labels:
        told.append(f"These columns are no variable of the model, and change nothing: {listed(table.labels, most=12)}.")
    return told


def csv(table: CaseTable, lines: list[Line], wording: Wording) -> str:
    def cells(each: Line) -> list[str]:
        advice, *others = [wording.names.actions[action] for action in each.tied] or [""]
        lead, faults = "" if each.lead is None else f"{each.lead:.6g}", "; ".join(each.answered.faults)
        return [*each.answered.row.cells, advice, listed(others), lead, each.reason, " ".join(each.notes), faults]

    return csv_text([[*table.columns, *RESULTS], *map(cells, lines)])


def data(table: CaseTable, lines: list[Line], wording: Wording) -> Json:
    names = wording.names

    def case(each: Line) -> Json:
        decision = each.answered.decision
        return {
            "line": each.answered.row.line,
            "cells": each.answered.row.cells,
            "state": decision and names.named(decision.where.values),
            "steps_left": decision and decision.where.steps_left,
            "action": names.actions[each.tied[0]] if each.tied else None,
            "tied": [names.actions[action] for action in sorted(each.tied)],
            "lead": each.lead,
            "reason": each.reason or None,
            "caveats": each.notes,
            "error": "; ".join(each.answered.faults) or None,
        }

    return {"columns": table.columns, "cases": list(map(case, lines)), "caveats": remarks(table, lines, wording)}
