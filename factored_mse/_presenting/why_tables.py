"""The tables of `why`: each topic's share of the best few actions' values, and the chances of the named events."""

import math

import numpy as np

from .numbers import percents
from .why_sentences import AdviceSentences

Rows = list[tuple[str, ...]]
"""The first is the heading."""

_WIDEST = 72
"""Of the phrases that head the columns. Past it, they give way to names."""


def shares(told: AdviceSentences) -> Rows:
    """Topics in which the actions do not differ are one row. Where the voice speaks of costs, they are positive."""
    argument, voice, decision = told.argument, told.voice, told.decision
    if argument.rival in (None, argument.leader) or argument.measured.shares is None:
        return []
    actions = list(dict.fromkeys([*argument.in_view, *(point.rival for point in told.account.further)]))
    share, gains = voice.sign * argument.measured.shares.share[actions].T, argument.weighing.gains[actions].T
    differing = sorted(np.flatnonzero(gains.any(axis=1)).tolist(), key=lambda t: -gains[t, 1])
    rows = [(told.label(t), share[t]) for t in differing]
    if same := [t for t in range(len(share)) if t not in differing and share[t].any()]:
        rows.append((told.label(same[0]) if len(same) == 1 else "the rest, alike for all", share[same].sum(axis=0)))
    if len(rows) != 1:
        rows.append(("in all", voice.sign * np.array([decision.q[action] for action in actions])))
    lead = abs(decision.q[actions[0]] - decision.q[actions[1]]) * (actions[1] not in decision.tied[1:])
    gains_told = [abs(point.gain) for point in told.account.points]
    finest = min(size for size in (lead / 100, *gains_told, max([lead, *gains_told]) / 100 or 0.01) if size)
    decimals = min(max(-math.floor(math.log10(finest)), 0), 9)
    heading = voice.column + (f", in {told.wording.units.value}" if voice.has_unit else "")
    return [(heading, *_headings(told, actions)), *((name, *(_cell(x, decimals) for x in row)) for name, row in rows)]


def events(told: AdviceSentences) -> Rows:
    if not (found := told.account.events):
        return []
    rows = [
        (f"{each.event.name} {told.wording.within(each.within)}", *percents(*each.chance.values())) for each in found
    ]
    return [("Chance of", *_headings(told, list(found[0].chance))), *rows]


def _headings(told: AdviceSentences, actions: list[int]) -> list[str]:
    phrases = list(map(told.wording.action, actions))
    return phrases if sum(map(len, phrases)) <= _WIDEST else [told.wording.names.actions[a] for a in actions]


def _cell(amount: float, decimals: int) -> str:
    if not round(amount, decimals):
        return "0"
    return f"{amount:,.{decimals}f}" if abs(amount) < 1e12 else f"{amount:.12g}"
