"""The paper's three templates, and the sentences for what is avoided and for a contrast."""

from .._explaining.contrast import Difference
from .._explaining.evidence import Evidence, Standing
from .._explaining.mse import Statement
from .numbers import decimals_apart, number
from .wording import Wording

_LISTED_RIVALS = 3


def comparison(standing: Standing) -> str:
    """The end of a template."""
    if standing.template == 1:
        return f", which is {standing.direction}er than any other action"
    return f", which is as {standing.direction} as any other action" if standing.template == 2 else ""


def rival_frequencies(wording: Wording, evidence: Evidence, scenario: int) -> str:
    frequency = {rival: float(evidence.frequency[rival, scenario]) for rival in evidence.rivals}
    if len(frequency) <= _LISTED_RIVALS:
        return ", ".join(f"{wording.action(rival)}: {number(f)}" for rival, f in frequency.items())
    return f"the others: {frequency_range(evidence, scenario)}"


def frequency_range(evidence: Evidence, scenario: int) -> str:
    return " to ".join(dict.fromkeys(map(number, evidence.rival_ranges[scenario])))


def term(wording: Wording, evidence: Evidence, statement: Statement, standing: Standing) -> str:
    action, words = wording.subject(evidence.decision.action), wording.scenario(statement.scenario)
    frequency = evidence.advised[statement.scenario]
    times = f"about {number(frequency)} times{comparison(standing)}"
    only = "the only action that is " if standing.template == 1 else ""
    if not statement.avoided:
        return f"{action} is {only}likely to {words.going} {times}."
    verb = "avoids"
    if frequency and (standing.all_equal or standing.direction == "high"):
        verb = "cannot avoid" if standing.all_equal else "does not avoid"
    elif frequency and words.is_choice:
        verb = "helps to avoid"  # the advice may itself be one such choice
    beside = rival_frequencies(wording, evidence, statement.scenario)
    return f"{action} {verb} {words.noun}: it is {only}likely to {words.going_there} {times} ({beside})."


def difference(wording: Wording, better: str, worse: str, item: Difference) -> str:
    """What `better` does better than `worse` in one scenario."""
    ours, theirs = (item.ours, item.theirs) if item.difference > 0 else (item.theirs, item.ours)
    decimals, words = decimals_apart(ours, theirs), wording.scenario(item.scenario)
    times = f"about {number(ours, decimals)} times, against {number(theirs, decimals)} for {worse}."
    if item.avoided:
        verb = "does more to avoid" if ours else "avoids"
        return f"{better} {verb} {words.noun}: it is likely to {words.going_there} {times}"
    return f"{better} is more likely to {words.going}: {times}"
