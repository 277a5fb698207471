"""The answer to `why`, as text (docs/why.md)."""

from collections.abc import Sequence

from .._questions.account import Account
from .._questions.tipping import TippingPoint
from . import caveats, why_tables
from .numbers import table
from .why_sentences import sentences_for


def text(account: Account, tipping: Sequence[TippingPoint] | None = None) -> str:
    told = sentences_for(account)
    paragraphs: list[Sequence[str | None]] = [
        [told.state_line(), told.advice_line(), told.outlook_line(), told.rival_line(), told.afterwards_line()],
        told.opening(),
        table(why_tables.events(told)),
        table(why_tables.shares(told)),
        [told.balance(), *told.notes()],
        [*told.grounds(), *told.tipping_lines(tipping), *caveats.lines(told.decision.caveats)],
    ]
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in paragraphs)))
