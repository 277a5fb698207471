"""An explanation as text for people."""

from collections.abc import Iterator

import numpy as np

from .._questions.contrast import LENGTH, why_not
from .._questions.explanation import Certificate
from .._questions.proof import Proof
from . import caveats, sentences
from .advice_text import frequency_notes, standing_line, state_line, tie_words, voice_at
from .contrast_text import why_not_lines
from .numbers import at_most, count, decimals_apart, leaf, number, table
from .sentences import Told
from .voice import arrival
from .wording import Wording, wording_of

_FOLD_PAST = 5
"""Up to this many terms, each gets its sentence."""
_TABLE_ROWS = 12
_LISTED_TERMS = 6
_STEPS_ACROSS = 12

HOW_IT_ADDS_UP = "A term earns its reward at each visit. All other visits count at their component's worst reward."


def text(certificate: Certificate) -> str:
    """The proof; or if a rival was asked about, the contrast with it."""
    proof, decision, wording = certificate.proof, certificate.decision, wording_of(certificate.proof.evidence.breakdown)
    worth = voice_at(decision, wording.units).worth(decision.q[decision.action], places(proof))
    advice = f"Advice: {wording.named_action(decision.action)}, {worth}."
    lines = [
        state_line(decision, wording),
        " ".join([advice, *runner_up_lines(proof, wording)]),
        *caution_lines(proof, wording),
        "",
    ]
    if certificate.rival is None:
        lines += [*_term_lines(proof, wording), ""] * bool(proof.statements)
        lines += [*closing_lines(proof, wording), *tie_lines(proof, wording), *_step_lines(certificate, wording)]
        lines += [HOW_IT_ADDS_UP] * bool(proof.statements)
        if proof.statements or decision.outlook or (decision.accuracy.coarse and decision.tied[1:]):
            lines += frequency_notes(decision, wording)
    else:
        risky = [f"{wording.why_not(certificate.rival)} It risks never arriving."]
        lines += why_not_lines(certificate.against, wording) if certificate.against else risky
        lines += (sentences.risk(wording, risk, decision) for risk in certificate.risks)
        lines += [*_step_lines(certificate, wording), *frequency_notes(decision, wording)]
    return "\n".join([*lines, *caveats.lines(decision.caveats)])


def places(proof: Proof) -> int:
    """The decimals of the advice's value and the runner-up's."""
    decision = proof.evidence.decision
    apart = 2 if decision.runner_up is None else decimals_apart(decision.value, decision.threshold)
    return apart


def runner_up_lines(proof: Proof, wording: Wording) -> list[str]:
    if (runner_up := (decision := proof.evidence.decision).runner_up) is None:
        return []
    worth = voice_at(decision, wording.units).worth(decision.threshold, places(proof))
    return [f"The runner-up is {wording.named_action(runner_up)}, {worth}."]


def caution_lines(proof: Proof, wording: Wording) -> Iterator[str]:
    decision = proof.evidence.decision
    if decision.outlook and decision.outlook.quits != "now":
        yield f"The advice {arrival(decision.outlook, wording.units)}."
    if decision.risky:
        risky = wording.actions(decision.risky, capital=True)
        yield f"{risky} {'are' if decision.risky[1:] else 'is'} ruled out by the risk of never arriving."
    if len(decision.tied) > 1 and decision.runner_up is not None:
        which = "the first declared" if decision.action == min(decision.tied) else "the policy's choice among them"
        which = voice_at(decision).preferred if decision.accuracy.soonest else which
        yield f"{wording.actions(decision.tied, capital=True)} {tie_words(decision)}; {which} is advised."
    if standing := standing_line(decision, wording):
        yield standing
    elif decision.accuracy.coarse or not decision.accuracy.converged:
        loss = f"Following the advice here loses at most {at_most(decision.max_loss)}."
        yield "The advice is still proved optimal." if proof.whole.optimal else loss


def term_note(proof: Proof, wording: Wording, told: Told) -> str:
    """The reward beside a sentence, so that a reader can add the proof up."""
    scenario = told.statement.scenario
    is_cost = voice_at(proof.evidence.decision).sign < 0 and wording.components.leaves[scenario] <= 0
    sign, noun, verb = (-1, "Cost", "adds") if is_cost else (1, "Reward", "earns")
    worst = f"{'otherwise ' * told.statement.avoided}at worst {leaf(sign * proof.floor_beside(scenario))}"
    note = (
        f"{noun} {sentences.reward(wording, scenario, sign)} ({worst}): {verb} {number(sign * proof.earned[scenario])}."
    )
    return note + " No action differs here." * told.standing.all_equal


def _term_lines(proof: Proof, wording: Wording) -> Iterator[str]:
    groups: dict[object, list[Told]] = {}
    for place, told in enumerate(sentences.told(proof, wording)):
        words = wording.scenario(told.statement.scenario)
        alike = (told.statement.avoided, words.is_choice)
        groups.setdefault(alike if len(proof.whole.statements) > _FOLD_PAST else place, []).append(told)
    blocks = [block for group in groups.values() for block in ([group] if len(group) > 2 else [[t] for t in group])]
    blocks.sort(key=lambda block: -sum(told.statement.gain for told in block))
    for place, block in enumerate(blocks, 1):
        if len(block) == 1:
            yield from (f"{place}. {block[0].text}", f"   {term_note(proof, wording, block[0])}")
        else:
            sentence, *rows = _folded(proof, wording, block)
            yield from (f"{place}. {sentence}", *rows)


def _folded(proof: Proof, wording: Wording, terms: list[Told]) -> Iterator[str]:
    """Alike terms as one sentence and a table."""
    evidence = proof.evidence
    action, avoided = evidence.decision.action, terms[0].statement.avoided
    chooses = wording.scenario(terms[0].statement.scenario).is_choice
    these = f"these {len(terms)} {'choices' if chooses else 'scenarios'}"
    if avoided:
        yield f"{wording.subject(action)} avoids {these}, except about this often."
    elif chooses:
        yield f"After {wording.action(action)}, you are likely to make each of {these} about this often."
    else:
        yield f"{wording.subject(action)} is likely to take you to each of {these} about this often."
    shown = terms if len(terms) <= _TABLE_ROWS else terms[: _TABLE_ROWS - 1]
    scenarios = [told.statement.scenario for told in shown]
    labels = [wording.scenario(scenario).label for scenario in scenarios]
    rows = [("times", "other actions", "reward", "otherwise at worst" if avoided else "at worst", "earns")]
    for scenario, told in zip(scenarios, shown, strict=True):
        ours, pays = number(evidence.advised[scenario]), leaf(evidence.components.leaves[scenario])
        others = "no different" if told.standing.all_equal else sentences.frequency_range(evidence, scenario)
        rows.append((ours, others, pays, leaf(proof.floor_beside(scenario)), number(proof.earned[scenario])))
    if rest := [told.statement.scenario for told in terms[len(shown) :]]:
        labels.append(f"and {len(rest)} weaker ones")
        rows.append(("", "", "", "", number(proof.earned[rest].sum())))
    yield from sentences.scenario_table(wording, rows, scenarios, labels, indent="   ")


def _arithmetic(proof: Proof, decimals: int) -> str:
    """What the terms earn, and the rest at worst. Summing up from the floors instead would let a huge one drown all."""
    sign = voice_at(proof.evidence.decision).sign
    parts = [(amount, "") for amount in sign * proof.earned[proof.scenarios]]
    if len(parts) > _LISTED_TERMS:
        parts = [(sum(amount for amount, _ in parts), f" ({len(parts)} terms)")]
    rest = sign * np.delete(proof.earned, proof.scenarios).sum()
    (first, note), *others = *parts, (rest, f" ({'the rest' if parts else 'everything'}, at worst)")
    added = "".join(f" {'-' if amount < 0 else '+'} {number(abs(amount), decimals)}{note}" for amount, note in others)
    return f"{number(first, decimals)}{note}{added} = {number(sign * proof.bound, decimals)}"


def closing_lines(proof: Proof, wording: Wording) -> Iterator[str]:
    decision = proof.evidence.decision
    if decision.runner_up is None:
        if decision.risky:
            yield "Every action that is not as good risks never arriving, so there is nothing more to prove."
        elif len(decision.q) == 1:
            yield "It is the only action here, so there is nothing to prove."
        elif decision.accuracy.coarse:
            yield f"The actions {tie_words(decision)}, so nothing can be proved."
        else:
            soonest = f" The advice is {voice_at(decision).preferred}." * bool(
                decision.accuracy.soonest and decision.outlook and decision.outlook.probability
            )
            yield f"All actions tie, so there is nothing to prove.{soonest}"
        return
    decimals = decimals_apart(proof.bound, decision.threshold)
    costs, outlook = (voice := voice_at(decision)).sign < 0, decision.outlook
    threshold = f"{number(voice.sign * decision.threshold, decimals)} ({wording.action(decision.runner_up)})"
    if not wording.components.fixed_mass and voice.weighs_topics and len(masses := proof.evidence.masses):
        counted = ", discounted" * (decision.problem.model.timing.discount < 1)
        counted += ", counting giving up as one" * bool(outlook and outlook.quits and not outlook.sure)
        yield f"The run is expected to last {wording.steps(number(masses.min(), decimals))}{counted}."
    if proof.sufficient:
        yield f"Proof{', in costs' * costs}: {_arithmetic(proof, decimals)} {'<' if costs else '>'} {threshold}."
        return
    beaten, open_ = [a for a in decision.beaten if proof.beats(a)], [a for a in decision.beaten if not proof.beats(a)]
    yield f"Bound: {_arithmetic(proof, decimals)}, which is not proved {'below' if costs else 'above'} {threshold}."
    if (
        not proof.whole.sufficient
        and decision.q[decision.action] - decision.threshold > 2 * decision.accuracy.value_error
    ):
        yield "The values show that the advice beats the runner-up, but the frequencies are too coarse to prove it."
        return
    proved = (
        f"proves {wording.action(decision.action)} better than {wording.actions(beaten)}"
        if beaten
        else "rules out no action"
    )
    shortfall = at_most(-proof.lead)
    yield f"This {proved}. It leaves open that {wording.actions(open_, 'or')} may be better, by at most {shortfall}."
    if proof.shortened_from and proof.whole.sufficient:
        yield f"The whole proof takes {count(len(proof.whole.statements), 'term')}."
    else:
        yield "The values are too close for a proof at this precision."


def tie_lines(proof: Proof, wording: Wording) -> Iterator[str]:
    decision = proof.evidence.decision
    others = decision.tied[1:]
    if decision.runner_up is not None and (carried := [a for a in others if proof.carries_over_to(a)]):
        yield f"The same bound puts {wording.actions(carried)} above the rest too."
    if proof.sufficient and (left := [a for a in others if not proof.carries_over_to(a)]):
        yield f"The bound is too close to put {wording.actions(left, 'or')} above the rest too."
    ours, frequency = decision.action, proof.evidence.frequency
    differing = [a for a in others if (abs(frequency[a] - frequency[ours]) > 2 * proof.evidence.scenario_error).any()]
    if same := [a for a in others if a not in differing]:
        yield f"The futures of {wording.actions([ours, *same])} do not differ in any scenario."
    for action in differing[:2]:
        compared = why_not(proof.evidence, action).contrast
        places = [
            f"to {sentences.leading(wording, words, item.theirs, d)}, not {number(item.ours, d)}"
            for item in (*compared.advantages[:1], *compared.merits[:1])
            if item.scenario != LENGTH
            for words, d in [(wording.scenario(item.scenario), decimals_apart(item.ours, item.theirs))]
        ]
        if places:
            yield f"Where the futures differ most, {wording.action(action)} is likely {', and '.join(places)}."
    if rest := differing[2:]:
        yield f'Ask "why not" to see where the future differs under {wording.actions(rest, "or", most=3)}.'


def _step_lines(certificate: Certificate, wording: Wording) -> Iterator[str]:
    for scenario in certificate.scenarios if certificate.steps else ():
        series = {wording.action(a): steps[:, scenario] for a, steps in certificate.steps.items()}
        steps = range(len(next(iter(series.values()))))
        yield from ("", f"Probability of {wording.scenario(scenario).noun} at each {wording.units.step}:")
        for first in steps[::_STEPS_ACROSS]:
            span = slice(first, first + _STEPS_ACROSS)
            rows = [(name, *(f"{p:.3f}" for p in row[span])) for name, row in series.items()]
            yield from table([(wording.units.step, *map(str, steps[span])), *rows])
