"""An explanation as text for people."""

from collections.abc import Iterator

from .._explaining.contrast import against_action
from .._explaining.mse import Proof
from . import sentences
from .account import Account, Told
from .contrast_text import why_not_lines
from .numbers import at_most, count, decimals_apart, leaf, number, share, table, times
from .summary_text import frequency_notes, precision_line, state_line, tie_words

_FOLD_PAST = 5
"""Up to this many terms, each gets its sentence."""
_TABLE_ROWS = 12
_LABEL_WIDTH = 48
_LISTED_GAINS = 6
_STEPS_ACROSS = 12


def text(account: Account) -> str:
    decision = account.decision
    lines = [state_line(account.wording.names, account.state, decision.steps_left), *advice_lines(account)]
    if account.contrast is not None:
        lines += ["", *why_not_lines(account)]
    else:
        proof = account.shortened or account.proof
        if proof.statements:
            lines += ["", *_term_lines(account, account.told(proof) if account.shortened else account.terms)]
        lines += ["", *closing_lines(account), *tie_lines(account)]
    if account.steps is not None:
        lines += _step_lines(account)
    if account.proof.statements and account.contrast is None:
        lines.append("A leaf is what one visit pays. Unstated visits count at the floor, their component's worst leaf.")
    if account.proof.statements or account.contrast is not None or (decision.values.coarse and decision.tied[1:]):
        lines += frequency_notes(decision.values)
    return "\n".join(lines)


def advice_lines(account: Account) -> Iterator[str]:
    decision, wording = account.decision, account.wording
    runner_up, coarse = decision.runner_up, decision.values.coarse
    decimals = max(2 if coarse else 6, 2 if runner_up is None else decimals_apart(decision.value, decision.threshold))

    def worth(action: int, value: float) -> str:
        return f"{wording.named_action(action)}, worth {'about ' * coarse}{number(value, decimals)}."

    second = "" if runner_up is None else f" The runner-up is {worth(runner_up, decision.threshold)}"
    yield f"Advice: {worth(decision.action, decision.q[decision.action])}{second}"
    if len(decision.tied) > 1 and runner_up is not None:
        yield f"{wording.actions(decision.tied, capital=True)} {tie_words(decision)}; the first declared is advised."
    if coarse or not decision.values.converged:
        yield precision_line(decision.values)
        loss = f"Following the advice here loses at most {at_most(decision.max_loss)}."
        yield "The advice is still proved optimal." if account.proof.optimal else loss


def term_note(account: Account, told: Told) -> str:
    """The leaf beside a sentence, so that a reader can add the proof up."""
    components, (scenario, gain, _, floor, avoided) = account.evidence.components, told.statement
    name, pays = components.parts[components.owner[scenario]].name, components.leaves[scenario]
    other = f"floor {leaf(floor)}"
    if avoided:
        other = f"lifts the floor to {leaf(floor)} for {number(gain / (floor - pays))} other visits"
    note = f"Leaf {leaf(pays)} of {name} ({other}): adds {number(gain)}, {_share(account, gain)} of the proof."
    return note + " No action differs here." * told.standing.all_equal


def _share(account: Account, gain: float) -> str:
    """Of the whole proof, even where the text has only some of it."""
    return share(gain / (account.proof.bound - account.proof.base or 1.0))


def _term_lines(account: Account, terms: list[Told]) -> Iterator[str]:
    groups: dict[object, list[Told]] = {}
    for place, told in enumerate(terms):
        words = account.wording.scenario(told.statement.scenario)
        alike = (told.statement.avoided, words.is_choice)
        groups.setdefault(alike if len(account.proof.statements) > _FOLD_PAST else place, []).append(told)
    blocks = [block for group in groups.values() for block in ([group] if len(group) > 2 else [[t] for t in group])]
    blocks.sort(key=lambda block: -sum(told.statement.gain for told in block))
    for place, block in enumerate(blocks, 1):
        if len(block) == 1:
            yield from (f"{place}. {block[0].text}", f"   {term_note(account, block[0])}")
        else:
            sentence, *rows = _folded(account, block)
            yield from (f"{place}. {sentence}", *rows)


def _folded(account: Account, terms: list[Told]) -> Iterator[str]:
    """Alike terms as one sentence and a table."""
    evidence, wording = account.evidence, account.wording
    action, avoided = account.decision.action, terms[0].statement.avoided
    chooses = wording.scenario(terms[0].statement.scenario).is_choice
    these = f"these {len(terms)} {'choices' if chooses else 'scenarios'}"
    if avoided:
        yield f"{wording.subject(action)} avoids {these}, except about this often."
    else:
        going = "lead to" if chooses else "take you to"
        yield f"{wording.subject(action)} is likely to {going} each of {these} about this often."
    shown = terms if len(terms) <= _TABLE_ROWS else terms[: _TABLE_ROWS - 1]
    labels = [wording.scenario(told.statement.scenario).label for told in shown]
    rows = [("times", "other actions", "leaf", "new floor" if avoided else "floor", "adds", "share")]
    for (scenario, gain, _, floor, _), standing, _ in shown:
        ours, pays = number(evidence.advised[scenario]), leaf(evidence.components.leaves[scenario])
        others = "no different" if standing.all_equal else sentences.frequency_range(evidence, scenario)
        rows.append((ours, others, pays, leaf(floor), number(gain), _share(account, gain)))
    if rest := terms[len(shown) :]:
        gain = sum(told.statement.gain for told in rest)
        labels.append(f"and {len(rest)} weaker ones")
        rows.append(("", "", "", "", number(gain), _share(account, gain)))
    labels.insert(0, "scenario")
    if max(map(len, labels)) <= _LABEL_WIDTH:
        yield from table([(label, *row) for label, row in zip(labels, rows, strict=True)], indent="   ")
    else:
        yield from (f"{row}  {label}" for label, row in zip(labels, table(rows, left=0, indent="   "), strict=True))


def _arithmetic(proof: Proof, decimals: int) -> str:
    gains = [statement.gain for statement in proof.statements]
    added = " + ".join(number(gain, decimals) for gain in gains)
    if len(gains) > _LISTED_GAINS:
        added = f"{number(sum(gains), decimals)} ({len(gains)} terms)"
    return f"{number(proof.base, decimals)} (all at the floor) + {added or 0} = {number(proof.bound, decimals)}"


def closing_lines(account: Account) -> Iterator[str]:
    decision, wording, proof = account.decision, account.wording, account.shortened or account.proof
    if decision.runner_up is None:
        if len(decision.q) == 1:
            yield "It is the only action here, so there is nothing to prove."
        elif decision.values.coarse:
            yield f"The actions {tie_words(decision)}, so nothing can be proved."
        else:
            yield "All actions tie, so there is nothing to prove."
        return
    decimals = decimals_apart(proof.bound, decision.threshold)
    threshold = f"{number(decision.threshold, decimals)} ({wording.action(decision.runner_up)})"
    if proof.sufficient:
        yield f"Proof: {_arithmetic(proof, decimals)} > {threshold}."
        return
    beaten, open_ = [a for a in decision.beaten if proof.beats(a)], [a for a in decision.beaten if not proof.beats(a)]
    yield f"Bound: {_arithmetic(proof, decimals)}, which is not proved above {threshold}."
    if not account.proof.sufficient and decision.q[decision.action] - decision.threshold > 2 * decision.values.error:
        yield "The values show that the advice beats the runner-up, but the frequencies are too coarse to prove it."
        return
    proved = (
        f"proves {wording.action(decision.action)} better than {wording.actions(beaten)}"
        if beaten
        else "rules out no action"
    )
    shortfall = at_most(decision.threshold + proof.margin - proof.bound)
    yield f"This {proved}. It leaves open that {wording.actions(open_, 'or')} may be better, by at most {shortfall}."
    if account.shortened and account.proof.sufficient:
        yield f"The whole proof takes {count(len(account.proof.statements), 'term')}."
    else:
        yield "The values are too close for a proof at this precision."


def tie_lines(account: Account) -> Iterator[str]:
    decision, wording, proof = account.decision, account.wording, account.shortened or account.proof
    others = decision.tied[1:]
    if decision.runner_up is not None and (carried := [a for a in others if proof.carries_over_to(a)]):
        yield f"The same bound puts {wording.actions(carried)} above the rest too."
    if proof.sufficient and (left := [a for a in others if not proof.carries_over_to(a)]):
        yield f"The bound is too close to put {wording.actions(left, 'or')} above the rest too."
    ours, frequency = decision.action, account.evidence.frequency
    differing = [a for a in others if (abs(frequency[a] - frequency[ours]) > 2 * account.evidence.error).any()]
    if same := [a for a in others if a not in differing]:
        yield f"The futures of {wording.actions([ours, *same])} do not differ in any scenario."
    for action in differing[:2]:
        compared = against_action(account.evidence, action)
        places = [
            f"to {wording.scenario(item.scenario).going} about {times(item.theirs, d)}, not {number(item.ours, d)}"
            for item in (*compared.advantages[:1], *compared.merits[:1])
            for d in [decimals_apart(item.ours, item.theirs)]
        ]
        if places:
            yield f"Where the futures differ most, {wording.action(action)} is likely {', and '.join(places)}."
    if rest := differing[2:]:
        yield f'Ask "why not" to see where the future differs under {wording.actions(rest, "or", most=3)}.'


def _step_lines(account: Account) -> Iterator[str]:
    for scenario in account.followed:
        series = {account.wording.action(a): steps[:, scenario] for a, steps in (account.steps or {}).items()}
        steps = range(len(next(iter(series.values()))))
        yield from ("", f"Probability of {account.wording.scenario(scenario).noun} at each step:")
        for first in steps[::_STEPS_ACROSS]:
            span = slice(first, first + _STEPS_ACROSS)
            rows = [(name, *(f"{p:.3f}" for p in row[span])) for name, row in series.items()]
            yield from table([("step", *map(str, steps[span])), *rows])
