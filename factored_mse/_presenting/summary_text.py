"""A summary of the policy, as text, JSON and TOML."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._model.names import Names
from .._questions.rule_lists import SpeltRule
from .._questions.summary import RuleSummary
from . import caveats
from .advice_json import Json, finite, precision
from .condition_text import condition
from .numbers import count, significant, table
from .voice import Voice, voice_of
from .wording import Wording, wording_of

Spelt = Sequence[SpeltRule]


class ToldRules(NamedTuple):
    heading: str
    rules: list[tuple[str, str]]
    """Where, and what to do there."""
    verdict: list[str]
    rows: list[tuple[str, ...]]
    """The loss by the number of rules, under a heading."""
    notes: list[str]


def rules(names: Names, spelt: Spelt) -> dict[str, str]:
    return {condition(names, cubes): names.actions[rule.action] for rule, cubes in spelt}


def toml(named: Mapping[str, str]) -> str:
    """JSON's strings are TOML's too."""
    lines = (" = ".join(json.dumps(text, ensure_ascii=False) for text in rule) for rule in named.items())
    return "\n".join(["# The first rule that matches decides.", *lines, ""])


def data(summary: RuleSummary) -> Json:
    def one(spelt: Spelt, loss: float) -> Json:
        return {"rules": rules(summary.problem.names, spelt), "loss": finite(loss), "mean_loss": finite(loss)}

    return {
        **one(*summary.by_length[-1]),
        "within_max_loss": None if summary.max_loss is None else summary.by_length[-1][1] <= summary.max_loss,
        "by_length": [{"length": len(spelt), **one(spelt, loss)} for spelt, loss in summary.by_length],
        **precision(summary.problem, summary.accuracy),
        "caveats": caveats.sentences(summary.caveats),
    }


def text(summary: RuleSummary) -> str:
    heading, each, verdict, rows, notes = told(summary)
    lines = [
        heading,
        *(f"  {number}. {where}: {action}." for number, (where, action) in enumerate(each, 1)),
        "",
        *verdict,
    ]
    lines += ["", *table(rows, left=0)] if rows else []
    return "\n".join([*lines, *notes, *caveats.lines(summary.caveats)])


def told(summary: RuleSummary) -> ToldRules:
    curve = summary.by_length
    wording = wording_of(summary.breakdown)
    start = summary.problem.start
    max_loss = summary.max_loss
    (spelt, last), (shortest, first), voice = curve[-1], curve[0], voice_of(summary.problem.objective, summary.value)
    place = "on average over all states" if start is None else "from the start" + ", on average" * start.one_of_several
    heading = f"The policy in {count(len(spelt), 'rule')}{'; the first that matches decides' * bool(spelt[1:])}."
    each = []
    for (box, action), cubes in spelt:
        tests = wording.clause(box)
        where = f"Where {tests}{', if it is allowed' * (cubes != [box])}" if box else "Where it is allowed"
        where = where if cubes != [{}] else "Otherwise" if spelt[1:] else "Always"
        each.append((where, wording.action(action)))
    gap = first if len(shortest) == 1 and 0 < first < math.inf else None
    verdict = [_verdict(last, place, voice, wording)]
    if max_loss is not None and last > max_loss:
        verdict.append(f"That is more than the {max_loss:g} that was asked for: no list that was found does better.")
    rows = [("rules", "loss", *["of the gap"] * bool(gap))]
    failing = [len(own) for own, loss in curve if loss == math.inf]
    for own, loss in curve[max(len(failing) - 1, 0) :]:
        rules = f"up to {len(own)}" if failing[1:] and loss == math.inf else str(len(own))
        rows.append((rules, _amount(loss), *([f"{significant(100 * loss / gap)}%"] if gap else [])))
    notes = ["The gap is that between the optimal policy and the best single action."] * bool(gap and curve[1:])
    return ToldRules(heading, each, verdict, rows if rows[2:] else [], [*notes, *voice.objective_lines()])


def _amount(loss: float) -> str:
    return significant(loss) if math.isfinite(loss) else "may never arrive"


def _verdict(loss: float, place: str, voice: Voice, wording: Wording) -> str:
    if not math.isfinite(loss):
        return "These rules may never arrive, so their cost has no value; allow more, or use a discount."
    if not loss:
        return f"These rules {'lose nothing' if voice.weighs_topics else 'are as likely to arrive as any'} {place}."
    return f"Against the optimal policy they lose {wording.worth(_amount(loss))} {place}."
