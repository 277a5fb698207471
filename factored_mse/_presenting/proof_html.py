"""The proof, as a part of a page."""

from .._questions.contrast import Difference, WhyNot, why_not
from .._questions.explanation import Certificate
from .._questions.proof import Proof
from . import charts, contrast_text, html, proof_text, sentences
from .advice_text import frequency_notes, precision_line, state_line, voice_at
from .numbers import decimals_apart, number
from .wording import Wording, wording_of

_CHARTED_SCENARIOS, _LISTED_DIFFERENCES, _LISTED_ACTIONS = 12, 6, 200


def proof(certificate: Certificate) -> str:
    proved, evidence, decision = certificate.proof, certificate.proof.evidence, certificate.decision
    wording, rival = wording_of(evidence.breakdown), decision.rival if certificate.rival is None else certificate.rival
    against = why_not(evidence, rival) if rival in decision.q and rival not in (None, decision.action) else None
    is_apart = against is not None and (certificate.rival is not None or not proved.scenarios)
    scenarios = list(dict.fromkeys([*(against.scenarios if against and is_apart else ()), *proved.scenarios]))
    worth = voice_at(decision, wording.units).is_worth(decision.q[decision.action], proof_text.places(proved))
    labels = [wording.scenario(scenario).label for scenario in scenarios]
    rows = [
        (wording.action(a), *map(number, evidence.frequency[a, scenarios])) for a in decision.ranked[:_LISTED_ACTIONS]
    ]
    precision = [] if decision.where.belief else [precision_line(decision.accuracy)]
    return html.part(
        "proof",
        belief=decision.where.belief and state_line(decision, wording),
        opening=[
            " ".join([f"The advice {worth}.", *proof_text.runner_up_lines(proved, wording)]),
            *proof_text.caution_lines(proved, wording),
        ],
        terms=[(term.text, proof_text.term_note(proved, wording, term)) for term in sentences.told(proved, wording)],
        closing=[*proof_text.closing_lines(proved, wording), *proof_text.tie_lines(proved, wording)],
        bounds=_bounds(proved),
        notes=[proof_text.HOW_IT_ADDS_UP, *frequency_notes(decision, wording), *precision],
        contrast=against and _contrast(against, wording),
        frequencies=[("action", *labels), *rows] if scenarios else [],
        curves=[
            charts.curves(
                label,
                wording.units.steps,
                [(wording.action(a), "", steps[:, s]) for a, steps in certificate.steps.items()],
            )
            for s, label in zip(scenarios[:_CHARTED_SCENARIOS], labels, strict=False)
            if certificate.steps
        ],
    )


def _bounds(proof: Proof) -> list[tuple[str, str]]:
    """Worked back from the end, where the figures are of the values' own size, so that a huge floor drowns none."""
    if not proof.statements:
        return []
    bounds, decimals = [proof.bound], decimals_apart(proof.bound, proof.evidence.decision.threshold)
    for statement in proof.statements[:0:-1]:
        before = bounds[-1] - statement.gain
        bounds.append(0.0 if abs(before) < 1e-9 * statement.gain else before)
    rows = [(str(terms), number(bound, decimals)) for terms, bound in enumerate([proof.base, *reversed(bounds)])]
    return [("terms stated", "the least that the advice is worth"), *rows]


def _contrast(answer: WhyNot, wording: Wording) -> dict[str, object]:
    decision, compared, (ours, theirs) = (
        answer.evidence.decision,
        answer.contrast,
        contrast_text.sides_of(answer, wording),
    )
    is_tied = answer.rival in decision.tied

    def told(items: list[Difference], better: contrast_text.Side, worse: contrast_text.Side) -> list[str]:
        lines = [
            f"{sentences.difference(wording, better[0], worse[1], item)} "
            f"{contrast_text.stake(wording, item)}; worth {number(abs(item.difference))}."
            for item in items[:_LISTED_DIFFERENCES]
        ]
        rest = items[_LISTED_DIFFERENCES:]
        worth = number(abs(sum(item.difference for item in rest)))
        return [*lines, f"{len(rest)} smaller differences are worth {worth} together."] if rest else lines

    return {
        "verdict": contrast_text.why_not_verdict(answer, wording),
        "sides": [
            (theirs[1], told(compared.advantages, theirs, ours)),
            (ours[1], told(compared.merits if is_tied else compared.reasons, ours, theirs)),
        ],
        "closing": [] if is_tied else list(contrast_text.balance_lines(compared, ours, theirs)),
    }
