"""A forecast, as text and JSON (docs/forecast.md)."""

import math
from typing import NamedTuple

from .._model.phrases import Event
from .._model.start import Where
from .._questions.forecast import Chances, Prospects
from . import caveats, state_text
from .advice_json import Json, advice
from .advice_text import standing_line, why_no_choice
from .numbers import percents, significant, table
from .wording import Wording, wording_of

_TIMES, _ROWS = 4, 20


class ToldForecast(NamedTuple):
    state: str
    title: str
    rows: list[tuple[str, ...]]
    """The first is the heading."""
    notes: list[str]


def title(prospects: Prospects) -> str:
    found = prospects.chances
    return heading(wording_of(prospects.breakdown), prospects.decision.where, found.event, found.within)


def heading(wording: Wording, where: Where, event: Event, within: int | None) -> str:
    """An event's name is a noun, and a condition is a clause. No time counts that lies past the horizon."""
    what = f"of {event.name}" if event.name != event.condition else f"that {wording.event(event)}"
    if (span := where.at_most(within)) != within:
        return f"The chance {what} in the {wording.steps(f'{span:,}')} left"
    return f"The chance {what} {wording.within(within)}"


def text(prospects: Prospects) -> str:
    state, caption, rows, notes = told(prospects)
    body = ["", f"{caption}:", *table(rows), ""] if rows else []
    return "\n".join(
        [
            state_text.line(prospects.decision.where, state),
            *body,
            *notes,
            *filter(None, [standing_line(prospects.decision, wording_of(prospects.breakdown))]),
            *caveats.lines(prospects.decision.caveats),
        ]
    )


def told(prospects: Prospects) -> ToldForecast:
    decision, found, wording = prospects.decision, prospects.chances, wording_of(prospects.breakdown)
    state = state_text.in_words(wording, decision.where)
    if not found.chance:
        return ToldForecast(state, title(prospects), [], why_no_choice(decision))
    ranked, units = decision.allowed, wording.units
    policy, own = ("the advice", "advised") if decision.choice is None else ("your policy", "its choice")
    policy = "the best plan found" if decision.q_upper else policy
    shown, span = ranked if len(ranked) <= _ROWS + 1 else ranked[:_ROWS], decision.where.at_most(found.within)
    last = span or len(prospects.by_step[decision.action])
    times = sorted({1, *(math.ceil(last * part / _TIMES) for part in range(1, _TIMES + 1))} - {span})
    columns = [percents(*(found.chance[action] for action in shown))]
    columns += ([percents(prospects.by_step[action][t - 1])[0] for action in shown] for t in times)
    until = [significant(mean) if (mean := found.steps_until[a]) else "-" for a in shown]
    names = [wording.action(a) + (f" ({own})" if a == decision.action else "") for a in shown]
    head = ("first action", "chance", f"mean {units.steps} until then", *(f"by {units.step} {t:,}" for t in times))
    rows = [(name, chance, mean, *so_far) for name, mean, chance, *so_far in zip(names, until, *columns, strict=True)]
    notes = [f"Each action is taken once, and {policy} is followed afterwards."]
    if rest := [found.chance[action] for action in ranked[len(shown) :]]:
        extremes = " to ".join(dict.fromkeys(percents(min(rest), max(rest))))
        notes.insert(0, f"For the other {len(rest):,} actions it is {extremes}.")
    return ToldForecast(
        state, title(prospects), [head, *rows], [*notes, "The mean counts only the cases in which it happens."]
    )


def event_data(wording: Wording, found: Chances) -> Json:
    names = wording.names.actions
    chance = {names[action]: chance for action, chance in found.chance.items()}
    return {"event": found.event.condition, "name": found.event.name, "within": found.within, "chance": chance}


def data(prospects: Prospects) -> Json:
    found, wording = prospects.chances, wording_of(prospects.breakdown)
    names = wording.names.actions
    return (
        advice(prospects.decision)
        | event_data(wording, found)
        | {
            "by_step": {names[action]: so_far.tolist() for action, so_far in prospects.by_step.items()},
            "steps_until": {names[action]: steps for action, steps in found.steps_until.items()},
        }
    )


def chart(prospects: Prospects) -> tuple[str, str, dict[str, str]]:
    """For a plot: its title, the unit of time, and the words for each action, the best first."""
    decision, wording = prospects.decision, wording_of(prospects.breakdown)
    actions = {wording.names.actions[a]: wording.action(a) for a in decision.allowed}
    return title(prospects), wording.units.steps, actions
