"""A forecast, as text and JSON (docs/forecast.md)."""

import math

from .._questions.forecast import Chances, Prospects
from . import caveats, state_text
from .advice_json import Json, advice
from .advice_text import why_no_choice
from .numbers import percents, significant, table
from .wording import Wording, wording_of

_TIMES, _ROWS = 4, 20


def title(wording: Wording, found: Chances) -> str:
    """An event's name is a noun, and a condition is a clause."""
    event = found.event
    if event.name != event.condition:
        return f"The chance of {event.name} {wording.within(found.within)}"
    return f"The chance that {wording.event(event)} {wording.within(found.within)}"


def text(prospects: Prospects) -> str:
    decision, found, wording = prospects.decision, prospects.chances, wording_of(prospects.breakdown)
    lines = [f"State: {state_text.in_words(wording, decision.where)}"]
    if not found.chance:
        return "\n".join([*lines, *why_no_choice(decision), *caveats.lines(decision.caveats)])
    ranked, units = decision.allowed, wording.units
    policy, own = ("the advice", "advised") if decision.choice is None else ("your policy", "its choice")
    shown, last = ranked if len(ranked) <= _ROWS + 1 else ranked[:_ROWS], len(prospects.by_step[decision.action])
    times = sorted({1, *(math.ceil(last * part / _TIMES) for part in range(1, _TIMES + 1))} - {found.within})
    columns = [percents(*(found.chance[action] for action in shown))]
    columns += ([percents(prospects.by_step[action][t - 1])[0] for action in shown] for t in times)
    until = [significant(mean) if (mean := found.steps_until[a]) else "-" for a in shown]
    names = [wording.action(a) + (f" ({own})" if a == decision.action else "") for a in shown]
    heading = ("first action", "chance", f"mean {units.steps} until then", *(f"by {units.step} {t:,}" for t in times))
    rows = [(name, chance, mean, *so_far) for name, mean, chance, *so_far in zip(names, until, *columns, strict=True)]
    lines += ["", f"{title(wording, found)}:", *table([heading, *rows])]
    if rest := [found.chance[action] for action in ranked[len(shown) :]]:
        span = " to ".join(dict.fromkeys(percents(min(rest), max(rest))))
        lines.append(f"  For the other {len(rest):,} actions it is {span}.")
    lines += ["", f"Each action is taken once, and {policy} is followed afterwards."]
    return "\n".join([*lines, "The mean counts only the cases in which it happens.", *caveats.lines(decision.caveats)])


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
    return title(wording, prospects.chances), wording.units.steps, actions
