"""The paper's three templates, and the sentences for what is avoided, for a contrast and for a risk."""

from collections.abc import Sequence
from typing import NamedTuple

from .._questions.contrast import LENGTH, Difference
from .._questions.evidence import Evidence, Standing
from .._questions.proof import Proof, Statement
from .._rewards.components import ARRIVING
from .._values.values import Risk
from .._values.verdict import Decision
from .numbers import decimals_apart, leaf, number, table, times
from .voice import how_often
from .wording import Wording, Words

_LISTED_RIVALS = 3
_AFTER_STEPS = {
    "phrased": "in which",
    "rest": "other than those in which",
    "choice": "spent on",
    "abstention": "without",
}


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


def _comparison(standing: Standing, other: str = "any other action") -> str:
    """The end of a template."""
    if standing.template == 1:
        return f", which is {standing.direction}er than {other}"
    return f", which is as {standing.direction} as {other}" if standing.template == 2 else ""


def _steps(wording: Wording, frequency: float, places: int = 2) -> str:
    return wording.steps(number(frequency, places))


def leading(wording: Wording, words: Words, frequency: float, places: int = 2) -> str:
    """After "is likely to"."""
    if words.kind == "bare":
        return f"take you to {words.text} about {times(frequency, places)}"
    return f"lead to about {_steps(wording, frequency, places)} {_AFTER_STEPS[words.kind]} {words.text}"


def _leading_there(wording: Wording, words: Words, frequency: float, places: int) -> str:
    """The same, once the scenario has been named."""
    if words.kind == "bare":
        return f"take you there about {times(frequency, places)}"
    return f"lead to about {_steps(wording, frequency, places)} like that"


def _choosing(wording: Wording, words: Words, frequency: float, first: str) -> str:
    """After "you are likely to", when `first` is taken first."""
    if words.kind == "abstention":
        return f"go without {words.text} for about {_steps(wording, frequency)}"
    if words.text == first:
        return f"choose it about {times(frequency)} in all"
    return f"spend about {_steps(wording, frequency)} on {words.text}"


def component_name(wording: Wording, scenario: int) -> str:
    """Nothing, if it is named only after the variables that the scenario shows anyway."""
    part = wording.components.parts[wording.components.owner[scenario]]
    shown = ", ".join(wording.names.variables[x] for x in part.variables)
    return "" if part.name == shown and wording.scenario(scenario).kind != "phrased" else part.name


def reward(wording: Wording, scenario: int, sign: int = 1) -> str:
    """Such as "10 from journey"."""
    name = component_name(wording, scenario)
    return leaf(sign * wording.components.leaves[scenario]) + f" from {name}" * bool(name)


def scenario_table(
    wording: Wording, rows: Sequence[Sequence[str]], scenarios: list[int], labels: list[str], indent: str = "  "
) -> list[str]:
    """Figures, of which the first row is the heading, then each scenario's component and label, which may be long.

    There is one more label than scenarios if the last row sums up the rest.
    """
    names = [component_name(wording, scenario) for scenario in scenarios] + [""] * (len(labels) - len(scenarios))
    words = [("component", "scenario"), *zip(names, labels, strict=True)]
    ends = table(words if any(names) else [row[1:] for row in words], left=2)
    return [figures + end for figures, end in zip(table(rows, left=0, indent=indent), ends, strict=True)]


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
    if not statement.avoided and wording.components.ending(statement.scenario) == ARRIVING:
        chance = number(frequency, _decimals(evidence, statement.scenario, standing))
        return f"{action} takes you to the goal with probability {chance}{_comparison(standing)}."
    if not statement.avoided and not wording.components.fixed_mass and standing.direction == "low":
        part = _out_of_the_run(wording, evidence, statement)
        return f"{action} is likely to {leading(wording, words, frequency)}{part}."
    if not statement.avoided and words.is_choice:
        first, compared = wording.action(evidence.decision.action), _comparison(standing, "after any other action")
        return f"After {first}, you are likely to {_choosing(wording, words, frequency, first)}{compared}."
    if not statement.avoided:
        return f"{action} is {only}likely to {leading(wording, words, frequency)}{_comparison(standing)}."
    places = _decimals(evidence, statement.scenario, standing)
    often = _leading_there(wording, words, frequency, places) + _comparison(standing)
    beside = rival_frequencies(wording, evidence, statement.scenario, places)
    return f"{action} {_avoiding(frequency, standing)} {words.noun}: it is {only}likely to {often} ({beside})."


def _out_of_the_run(wording: Wording, evidence: Evidence, statement: Statement) -> str:
    """Where runs end, a count may be the lowest only because the run is the shortest, which says nothing of it."""
    whole = number(evidence.masses[wording.components.owner[statement.scenario]])
    return (
        ", which is the whole run"
        if whole == number(evidence.advised[statement.scenario])
        else f", out of the run's {whole}"
    )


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
    against = f"against {number(theirs, places := decimals_apart(ours, theirs))} for {worse}."
    if item.scenario == LENGTH:
        length = "ends the run sooner" if item.avoided else "keeps the run going longer"
        return f"{better} {length}: it takes about {_steps(wording, ours, places)}, {against}"
    words = wording.scenario(item.scenario)
    if wording.components.ending(item.scenario) == ARRIVING:
        return f"{better} is more likely to take you to the goal: probability {number(ours, places)}, {against}"
    if item.avoided:
        verb = "does more to avoid" if ours else "avoids"
        return (
            f"{better} {verb} {words.noun}: it is likely to {_leading_there(wording, words, ours, places)}, {against}"
        )
    if words.kind == "bare":
        return f"{better} is more likely to take you to {words.text}: about {times(ours, places)}, {against}"
    more = f"more {wording.units.steps} {_AFTER_STEPS[words.kind]} {words.text}"
    return f"{better} leads to {more}: about {number(ours, places)}, {against}"


def risk(wording: Wording, told: Risk, decision: Decision) -> str:
    ours, chance = decision.outlook.probability if decision.outlook else 1.0, told.probability
    only = "only " * (1e-9 < chance < 1 - 1e-11)
    arrives = f"arrives {only}{how_often(chance, ours)}{' at best' * told.at_best}" if chance else "never arrives"
    is_sure = decision.outlook is None or decision.outlook.sure
    own = "is sure to arrive" if is_sure else f"arrives {how_often(ours, chance)}" if ours else "never arrives"
    both = f"{wording.subject(decision.action)} {own}, while {wording.action(told.action)} {arrives}"
    if not told.facts:
        return f"{both}."
    lost = "given up" if decision.outlook and decision.outlook.quits else "lost"
    always = told.lost_there >= (1 - 1e-6) * (1 - chance)
    when = "otherwise " * bool(chance) if always else f"{how_often(told.lost_there)} "
    where = wording.clause({x: (v,) for x, v in told.facts.items()})
    return f"{both}; {when}that run is {lost} where {where}."
