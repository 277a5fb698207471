"""An explanation as text for people."""

from collections.abc import Iterator

import numpy as np

from .._explaining.contrast import LENGTH, WhyNot, why_not
from .._explaining.proof import Proof
from .._explaining.risk import Risk
from .._solving.records import Decision, StepByStep
from . import goal_words, sentences
from .contrast_text import why_not_lines
from .numbers import at_most, count, decimals_apart, leaf, number, table
from .sentences import Told
from .summary_text import frequency_notes, state_line, tie_words
from .wording import Wording

_FOLD_PAST = 5
"""Up to this many terms, each gets its sentence."""
_TABLE_ROWS = 12
_LISTED_TERMS = 6
_STEPS_ACROSS = 12

HOW_IT_ADDS_UP = "A term earns its reward at each visit. All other visits count at their component's worst reward."


def proof_text(proof: Proof, wording: Wording, steps: StepByStep) -> str:
    decision, lines = proof.evidence.decision, _opening_lines(proof, wording)
    if proof.statements:
        lines += ["", *_term_lines(proof, wording)]
    lines += [
        "",
        *closing_lines(proof, wording),
        *tie_lines(proof, wording),
        *_step_lines(steps, proof.scenarios, wording),
    ]
    if proof.statements:
        lines.append(HOW_IT_ADDS_UP)
    if proof.statements or decision.outlook or (decision.accuracy.coarse and decision.tied[1:]):
        lines += frequency_notes(decision.accuracy, decision.value)
    return "\n".join(lines)


def why_not_text(answer: WhyNot | None, risks: list[Risk], proof: Proof, wording: Wording, steps: StepByStep) -> str:
    """There is no `answer` for a rival that has no Q."""
    decision = proof.evidence.decision
    against = (
        why_not_lines(answer, wording) if answer else [f"{wording.why_not(risks[0].action)} It risks never arriving."]
    )
    lines = [*_opening_lines(proof, wording), "", *against]
    lines += (goal_words.risk_sentence(risk, wording, decision) for risk in risks)
    lines += _step_lines(steps, (answer and answer.scenarios) or proof.scenarios, wording)
    return "\n".join([*lines, *frequency_notes(decision.accuracy, decision.value)])


def _opening_lines(proof: Proof, wording: Wording) -> list[str]:
    decision = proof.evidence.decision
    return [state_line(wording.names, decision.state, decision.steps_left), *advice_lines(proof, wording)]


def advice_lines(proof: Proof, wording: Wording) -> Iterator[str]:
    decision = proof.evidence.decision
    runner_up, coarse = decision.runner_up, decision.accuracy.coarse
    decimals = max(2 if coarse else 6, 2 if runner_up is None else decimals_apart(decision.value, decision.threshold))

    def worth(action: int, value: float) -> str:
        return f"{wording.named_action(action)}, {goal_words.worth(decision, value, decimals)}."

    second = "" if runner_up is None else f" The runner-up is {worth(runner_up, decision.threshold)}"
    yield f"Advice: {worth(decision.action, decision.q[decision.action])}{second}"
    if decision.outlook and decision.action != decision.accuracy.objective.giving_up:
        yield f"The advice {goal_words.arrival(decision.outlook)}."
    if decision.risky:
        risky = wording.actions(decision.risky, capital=True)
        yield f"{risky} {'are' if decision.risky[1:] else 'is'} ruled out by the risk of never arriving."
    if len(decision.tied) > 1 and runner_up is not None:
        which = "the first declared" if decision.action == min(decision.tied) else "the policy's choice among them"
        which = _preferred(decision) if decision.accuracy.soonest else which
        yield f"{wording.actions(decision.tied, capital=True)} {tie_words(decision)}; {which} is advised."
    if coarse or not decision.accuracy.converged:
        loss = f"Following the advice here loses at most {at_most(decision.max_loss)}."
        yield "The advice is still proved optimal." if proof.whole.optimal else loss


def _preferred(decision: Decision) -> str:
    cheapest = decision.accuracy.objective.by_probability
    return "the cheapest, and then the quickest" if cheapest else "one that ends the run soonest"


def term_note(proof: Proof, wording: Wording, told: Told) -> str:
    """The reward beside a sentence, so that a reader can add the proof up."""
    scenario = told.statement.scenario
    worst = f"{'otherwise ' * told.statement.avoided}at worst {leaf(proof.floor_beside(scenario))}"
    note = f"Reward {sentences.reward(wording, scenario)} ({worst}): earns {number(proof.earned[scenario])}."
    if goal_words.in_costs(proof.evidence.decision) and wording.components.leaves[scenario] <= 0:
        note = note.replace("Reward -", "Reward ").replace("Reward", "Cost").replace("worst -", "worst ")
        note = note.replace("earns -", "earns ").replace("earns", "adds")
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
    sign = -1 if goal_words.in_costs(proof.evidence.decision) else 1
    earned = sign * proof.earned[proof.scenarios]
    parts = [number(amount, decimals) for amount in earned]
    if len(parts) > _LISTED_TERMS:
        parts = [f"{number(earned.sum(), decimals)} ({len(parts)} terms)"]
    rest = number(sign * np.delete(proof.earned, proof.scenarios).sum(), decimals)
    parts.append(f"{rest} ({'the rest' if parts else 'everything'}, at worst)")
    return f"{' + '.join(parts).replace('+ -', '- ')} = {number(sign * proof.bound, decimals)}"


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
            soonest = f" The advice is {_preferred(decision)}." * bool(
                decision.accuracy.soonest and decision.outlook and decision.outlook.probability
            )
            yield f"All actions tie, so there is nothing to prove.{soonest}"
        return
    decimals = decimals_apart(proof.bound, decision.threshold)
    costs, objective = goal_words.in_costs(decision), decision.accuracy.objective
    threshold = f"{number(decision.threshold * (-1) ** costs, decimals)} ({wording.action(decision.runner_up)})"
    if objective.ends and not objective.by_probability and len(masses := proof.evidence.masses):
        discounted = ", discounted" * (objective.discount < 1)
        stops = objective.giving_up is not None and not (decision.outlook and decision.outlook.sure)
        counted = discounted + ", counting giving up as one" * stops
        yield f"The run is expected to last {number(masses.min(), decimals)} steps{counted}."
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
            f"to {sentences.leading(wording.scenario(item.scenario), item.theirs, d)}, not {number(item.ours, d)}"
            for item in (*compared.advantages[:1], *compared.merits[:1])
            if item.scenario != LENGTH
            for d in [decimals_apart(item.ours, item.theirs)]
        ]
        if places:
            yield f"Where the futures differ most, {wording.action(action)} is likely {', and '.join(places)}."
    if rest := differing[2:]:
        yield f'Ask "why not" to see where the future differs under {wording.actions(rest, "or", most=3)}.'


def _step_lines(by_action: StepByStep, scenarios: list[int], wording: Wording) -> Iterator[str]:
    for scenario in scenarios if by_action else ():
        series = {wording.action(a): steps[:, scenario] for a, steps in by_action.items()}
        steps = range(len(next(iter(series.values()))))
        yield from ("", f"Probability of {wording.scenario(scenario).noun} at each step:")
        for first in steps[::_STEPS_ACROSS]:
            span = slice(first, first + _STEPS_ACROSS)
            rows = [(name, *(f"{p:.3f}" for p in row[span])) for name, row in series.items()]
            yield from table([("step", *map(str, steps[span])), *rows])
