"""The answer to `why`, as text (docs/why.md)."""

from collections.abc import Sequence

from .._questions.tipping import TippingPoint
from .._questions.why import Argument
from .._values.verdict import Decision
from . import caveats
from .why_sentences import sentences_for


def text(argument: Argument[Decision], tipping: Sequence[TippingPoint] | None = None) -> str:
    told = sentences_for(argument)
    costs, no_cost, coming, facts = told.costs(), told.no_cost(), told.next_sentence(), told.deciding_facts()
    return "\n".join(
        [
            *filter(None, [told.state_line(), told.advice_line(), told.outlook_line()]),
            "",
            f"{told.heading}: {told.verdict()}",
            *(f"  + {sentence}" for sentence in told.gains()),
            *["What it costs:"] * bool(costs),
            *(f"  - {sentence}" for sentence in costs),
            *[f"What it costs: {no_cost}"] * bool(no_cost),
            *told.other_rivals(),
            *[f"Next: {coming}"] * bool(coming),
            *[f"{told.facts_heading}: {facts}"] * bool(facts),
            told.changes(),
            *filter(None, [" ".join(told.notes())]),
            *told.tipping_lines(tipping),
            *caveats.lines(argument.verdict.caveats),
        ]
    )
