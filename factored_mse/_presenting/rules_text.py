"""A summary of the policy, as text, JSON and TOML."""

import json
import math
from collections.abc import Mapping, Sequence

from .._explaining.rule_lists import Attempt, SpeltRule
from .._model.names import Names
from .._model.start import likeliest_start
from .._solving.records import Accuracy
from . import goal_words
from .certificate import Json, precision
from .condition_text import condition
from .numbers import count, significant, table
from .wording import Wording

Spelt = Sequence[SpeltRule]


def rules(names: Names, spelt: Spelt) -> dict[str, str]:
    return {condition(names, cubes): names.actions[rule.action] for rule, cubes in spelt}


def toml(named: Mapping[str, str]) -> str:
    """JSON's strings are TOML's too."""
    lines = (" = ".join(json.dumps(text, ensure_ascii=False) for text in rule) for rule in named.items())
    return "\n".join(["# The first rule that matches decides.", *lines, ""])


def data(names: Names, curve: Sequence[tuple[Spelt, Attempt]], accuracy: Accuracy, max_loss: float | None) -> Json:
    def losses(attempt: Attempt) -> Json:
        return dict.fromkeys(("loss", "mean_loss"), attempt.loss if math.isfinite(attempt.loss) else None)

    spelt, last = curve[-1]
    return {
        "rules": rules(names, spelt),
        **losses(last),
        "within_max_loss": None if max_loss is None else last.loss <= max_loss,
        "by_length": [{"length": len(own), **losses(attempt), "rules": rules(names, own)} for own, attempt in curve],
        **precision(accuracy),
    }


def text(wording: Wording, curve: Sequence[tuple[Spelt, Attempt]], accuracy: Accuracy, max_loss: float | None) -> str:
    (spelt, last), (shortest, first), objective = curve[-1], curve[0], accuracy.objective
    start = likeliest_start(wording.components.model)
    place = "on average over all states" if start is None else "from the start" + ", on average" * start.one_of_several
    lines = [f"The policy in {count(len(spelt), 'rule')}{'; the first that matches decides' * bool(spelt[1:])}."]
    for number, ((box, action), cubes) in enumerate(spelt, 1):
        # Phrases for several values of one variable would run into the other tests.
        plain = all(len(values) == 1 for values in box.values())
        tests = wording.clause(box) if plain else condition(wording.names, [box]).replace(" & ", " and ")
        where = f"Where {tests}{', if it is allowed' * (cubes != [box])}" if box else "Where it is allowed"
        where = where if cubes != [{}] else "Otherwise" if spelt[1:] else "Always"
        lines.append(f"  {number}. {where}: {wording.action(action)}.")
    gap = first.loss if len(shortest) == 1 and 0 < first.loss < math.inf else None
    lines += ["", _verdict(last, place)]
    if max_loss is not None and last.loss > max_loss:
        lines.append(f"That is more than the {max_loss:g} that was asked for: no list that was found does better.")
    rows = [("rules", "loss", *["of the gap"] * bool(gap))]
    for own, attempt in curve:
        rows.append(
            (str(len(own)), _amount(attempt.loss), *([f"{significant(100 * attempt.loss / gap)}%"] if gap else []))
        )
    lines += ["", *table(rows, left=0)] * bool(curve[1:])
    lines += ["The gap is that between the optimal policy and the best single action."] * bool(gap and curve[1:])
    return "\n".join([*lines, *[goal_words.objective_line(objective)] * objective.is_about_arriving])


def _amount(loss: float) -> str:
    return significant(loss) if math.isfinite(loss) else "may never arrive"


def _verdict(attempt: Attempt, place: str) -> str:
    if not math.isfinite(attempt.loss):
        return "These rules may never arrive, so their cost has no value; allow more, or use a discount."
    if not attempt.loss:
        return f"These rules lose nothing {place}."
    return f"Against the optimal policy they lose {_amount(attempt.loss)} {place}."
