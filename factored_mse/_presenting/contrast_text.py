"""A contrast between two futures, as text."""

from collections.abc import Iterator

from .._questions.contrast import LENGTH, Contrast, Difference, WhyNot
from . import sentences
from .advice_text import tie_words, voice_at
from .numbers import at_most, count, decimals_apart, leaf, number
from .wording import Wording

SAME_FUTURES = "Their futures do not differ in any scenario."
_FOLD_PAST = 3
_TABLE_ROWS = 7

Side = tuple[str, str]
"""A name as the subject of a sentence, and within one."""


def sides_of(answer: WhyNot, wording: Wording) -> tuple[Side, Side]:
    ours, theirs = ((wording.subject(a), wording.action(a)) for a in (answer.evidence.decision.action, answer.rival))
    return ours, theirs


def why_not_verdict(answer: WhyNot, wording: Wording) -> str:
    decision, rival, gap = answer.evidence.decision, answer.rival, answer.contrast.gap
    question = wording.why_not(rival)
    if rival == decision.action:
        return f"{question} It is the advice."
    if rival in decision.tied and decision.accuracy.coarse:
        within = at_most(abs(gap) + decision.q_error[rival] + decision.q_error[decision.action])
        return f"{question} The two {tie_words(decision)}: they differ by at most {within}."
    if rival in decision.tied:
        return f"{question} It is as good as {wording.action(decision.action)}: the two tie."
    decimals = decimals_apart(decision.q[rival], decision.value)
    worth = voice_at(decision, wording.units).is_worth(decision.q[rival], decimals)
    return f"{question} It {worth}, a gap of {'about ' * decision.accuracy.coarse}{number(gap, decimals)}."


def why_not_lines(answer: WhyNot, wording: Wording) -> Iterator[str]:
    decision, compared, (ours, theirs) = answer.evidence.decision, answer.contrast, sides_of(answer, wording)
    yield why_not_verdict(answer, wording)
    if answer.rival not in decision.tied:
        yield from outweighing_lines(wording, compared, ours, theirs)
    elif answer.rival != decision.action:
        yield from [SAME_FUTURES] * (not compared.merits and not compared.advantages)
        yield from difference_lines(wording, f"What {theirs[1]} does better", compared.advantages, theirs, ours)
        yield from difference_lines(wording, f"What {ours[1]} does better", compared.merits, ours, theirs)


def outweighing_lines(wording: Wording, compared: Contrast, ours: Side, theirs: Side) -> Iterator[str]:
    yield from nothing_better(compared, theirs)
    yield from difference_lines(wording, f"What {theirs[1]} does better", compared.advantages, theirs, ours)
    heading = "What outweighs it" if compared.advantages else f"What is enough to prefer {ours[1]}"
    yield from difference_lines(
        wording, f"{heading} ({count(compared.needed, 'reason')})", compared.reasons, ours, theirs
    )
    yield from balance_lines(compared, ours, theirs)


def nothing_better(compared: Contrast, theirs: Side) -> list[str]:
    return [] if compared.advantages else [f"{theirs[0]} does nothing better."]


def balance_lines(compared: Contrast, ours: Side, theirs: Side) -> Iterator[str]:
    if not compared.reasons:
        yield "The differences are too small to name reasons at this precision."
        return
    gained, lost = (abs(sum(item.difference for item in items)) for items in (compared.reasons, compared.advantages))
    decimals, rest = decimals_apart(gained, lost), compared.merits[compared.needed :]
    yield f"Proof: {number(gained, decimals)} for {ours[1]} > {number(lost, decimals)} for {theirs[1]}."
    if rest:
        worth = number(sum(item.difference for item in rest))
        yield f"{count(len(rest), 'more difference')} in favour of {ours[1]}, worth {worth}, can go unsaid."


def stake(wording: Wording, item: Difference) -> str:
    """What a reader needs to get the difference from the frequencies."""
    if item.scenario == LENGTH:
        return f"Each {wording.units.step} {'costs' if item.base < 0 else 'earns'} {number(abs(item.base), 4)}"
    return f"Reward {sentences.reward(wording, item.scenario)}" + f", instead of {leaf(item.base)}" * bool(item.base)


def difference_lines(
    wording: Wording, heading: str, items: list[Difference], better: Side, worse: Side
) -> Iterator[str]:
    if not items:
        return
    leaves = wording.components.leaves
    if told := items if len(items) <= _FOLD_PAST else [item for item in items if item.scenario == LENGTH]:
        yield f"{heading}:"
        for item in told:
            worth = f"{stake(wording, item)}; worth {number(abs(item.difference))}."
            yield f"  - {sentences.difference(wording, better[0], worse[1], item)} {worth}"
        if not (items := [item for item in items if item not in told]):
            return
        heading = "And"
    yield f"{heading}, as visits under {better[1]} against {worse[1]}:"
    shown = items if len(items) <= _TABLE_ROWS else items[: _TABLE_ROWS - 1]
    rows, labels = [("times", "against", "reward", "instead of", "worth")], []
    for item in shown:
        times = (item.ours, item.theirs) if item.difference > 0 else (item.theirs, item.ours)
        one, other = (number(f, decimals_apart(*times)) for f in times)
        rows.append((one, other, leaf(leaves[item.scenario]), leaf(item.base), number(abs(item.difference))))
        words = wording.scenario(item.scenario)
        labels.append(f"avoids {words.noun}" if item.avoided else words.label)
    if rest := items[len(shown) :]:
        rows.append(("", "", "", "", number(abs(sum(item.difference for item in rest)))))
        labels.append(f"and {len(rest)} smaller ones")
    yield from sentences.scenario_table(wording, rows, [item.scenario for item in shown], labels)
