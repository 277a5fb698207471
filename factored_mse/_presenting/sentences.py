"""The paper's three templates, and the sentences for what is avoided and for a contrast."""

from typing import NamedTuple

from .._explaining.contrast import Difference
from .._explaining.evidence import Evidence, Standing
from .._explaining.proof import Proof, Statement
from .numbers import decimals_apart, number, times
from .wording import Wording

_LISTED_RIVALS = 3


class Told(NamedTuple):
    statement: Statement
    standing: Standing
    text: str


def told(proof: Proof, wording: Wording) -> list[Told]:
    standings = [proof.evidence.standing(s.scenario, avoided=s.avoided) for s in proof.statements]
    return [
        Told(statement, standing, term(wording, proof.evidence, statement, standing))
        for statement, standing in zip(proof.statements, standings, strict=True)
    ]


def comparison(standing: Standing) -> str:
    """The end of a template."""
    if standing.template == 1:
        return f", which is {standing.direction}er than any other action"
    return f", which is as {standing.direction} as any other action" if standing.template == 2 else ""


def _decimals(evidence: Evidence, scenario: int, standing: Standing) -> int:
    """Enough to show that a frequency is strictly the highest or the lowest, where it is."""
    nearest = evidence.rival_ranges[scenario][standing.direction == "high"]
    return decimals_apart(evidence.advised[scenario], nearest) if standing.template == 1 else 2


def rival_frequencies(wording: Wording, evidence: Evidence, scenario: int, places: int) -> str:
    frequency = {rival: float(evidence.frequency[rival, scenario]) for rival in evidence.rivals}
    if len(frequency) <= _LISTED_RIVALS:
        return ", ".join(f"{wording.action(rival)}: {number(f, places)}" for rival, f in frequency.items())
    return f"the others: {frequency_range(evidence, scenario, places)}"


def frequency_range(evidence: Evidence, scenario: int, places: int = 2) -> str:
    return " to ".join(dict.fromkeys(number(f, places) for f in evidence.rival_ranges[scenario]))


def term(wording: Wording, evidence: Evidence, statement: Statement, standing: Standing) -> str:
    action, words = wording.subject(evidence.decision.action), wording.scenario(statement.scenario)
    frequency = evidence.advised[statement.scenario]
    only = "the only action that is " if standing.template == 1 else ""
    if not statement.avoided:
        return f"{action} is {only}likely to {words.going} about {times(frequency)}{comparison(standing)}."
    places = _decimals(evidence, statement.scenario, standing)
    often = f"about {times(frequency, places)}{comparison(standing)}"
    beside = rival_frequencies(wording, evidence, statement.scenario, places)
    verb = _avoiding(frequency, standing)
    return f"{action} {verb} {words.noun}: it is {only}likely to {words.going_there} {often} ({beside})."


def _avoiding(frequency: float, standing: Standing) -> str:
    """A plain "avoids" only for what never happens."""
    if not frequency:
        return "avoids"
    if standing.all_equal:
        return "cannot avoid"
    return {"low": "does the most to avoid", "high": "does the least to avoid", None: "partly avoids"}[
        standing.direction
    ]


def difference(wording: Wording, better: str, worse: str, item: Difference) -> str:
    """What `better` does better than `worse` in one scenario."""
    ours, theirs = (item.ours, item.theirs) if item.difference > 0 else (item.theirs, item.ours)
    places, words = decimals_apart(ours, theirs), wording.scenario(item.scenario)
    often = f"about {times(ours, places)}, against {number(theirs, places)} for {worse}."
    if item.avoided:
        verb = "does more to avoid" if ours else "avoids"
        return f"{better} {verb} {words.noun}: it is likely to {words.going_there} {often}"
    return f"{better} is more likely to {words.going}: {often}"
