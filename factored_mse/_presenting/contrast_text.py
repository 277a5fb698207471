"""A contrast between two futures, as text."""

from collections.abc import Iterator

from .._explaining.contrast import LENGTH, Contrast, Difference, WhyNot
from . import goal_words, sentences
from .numbers import at_most, count, decimals_apart, leaf, number
from .summary_text import tie_words
from .wording import Wording

_FOLD_PAST = 3
_TABLE_ROWS = 7

Side = tuple[str, str]
"""A name as the subject of a sentence, and within one."""


def why_not_lines(answer: WhyNot, wording: Wording) -> Iterator[str]:
    decision, rival, compared = answer.evidence.decision, answer.rival, answer.contrast
    ours, theirs = ((wording.subject(a), wording.action(a)) for a in (decision.action, rival))
    question = wording.why_not(rival)
    if rival == decision.action:
        yield f"{question} It is the advice."
    elif rival in decision.tied:
        within = at_most(abs(compared.gap) + decision.q_error[rival] + decision.q_error[decision.action])
        coarse = f"The two {tie_words(decision)}: they differ by at most {within}."
        yield f"{question} " + (coarse if decision.accuracy.coarse else f"It is as good as {ours[1]}: the two tie.")
        if not compared.merits and not compared.advantages:
            yield "Their futures do not differ in any scenario."
        yield from difference_lines(wording, f"What {theirs[1]} does better", compared.advantages, theirs, ours)
        yield from difference_lines(wording, f"What {ours[1]} does better", compared.merits, ours, theirs)
    else:
        decimals = decimals_apart(decision.q[rival], decision.value)
        worth = goal_words.worth(decision, decision.q[rival], decimals)
        worth = worth.replace("worth", "is worth").replace("costing", "costs").replace("arriving", "arrives")
        yield f"{question} It {worth}, a gap of {'about ' * decision.accuracy.coarse}{number(compared.gap, decimals)}."
        yield from outweighing_lines(wording, compared, ours, theirs)


def outweighing_lines(wording: Wording, compared: Contrast, ours: Side, theirs: Side) -> Iterator[str]:
    if not compared.advantages:
        yield f"{theirs[0]} does nothing better."
    yield from difference_lines(wording, f"What {theirs[1]} does better", compared.advantages, theirs, ours)
    if not compared.reasons:
        yield "The differences are too small to name reasons at this precision."
        return
    reasons = count(len(compared.reasons), "reason")
    heading = (
        f"What outweighs it ({reasons})" if compared.advantages else f"What is enough to prefer {ours[1]} ({reasons})"
    )
    yield from difference_lines(wording, heading, compared.reasons, ours, theirs)
    gained, lost = (abs(sum(item.difference for item in items)) for items in (compared.reasons, compared.advantages))
    decimals, rest = decimals_apart(gained, lost), compared.merits[compared.needed :]
    yield f"Proof: {number(gained, decimals)} for {ours[1]} > {number(lost, decimals)} for {theirs[1]}."
    if rest:
        worth = number(sum(item.difference for item in rest))
        yield f"{count(len(rest), 'more difference')} in favour of {ours[1]}, worth {worth}, can go unsaid."


def stake(wording: Wording, item: Difference) -> str:
    """What a reader needs to get the difference from the frequencies."""
    if item.scenario == LENGTH:
        return f"A step {'costs' if item.base < 0 else 'earns'} {number(abs(item.base), 4)}"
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
