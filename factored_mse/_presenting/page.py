"""An explanation as one self-contained HTML page. The layout is in page.html, which escapes all that it is given."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import jinja2
import numpy as np

from .._diagrams import Floats
from .._limits import progress
from .._questions.account import Account
from .._questions.contrast import LENGTH, Difference, WhyNot, why_not
from .._questions.evidence import Evidence
from .._questions.explanation import Certificate
from .._questions.proof import Proof
from .._questions.tipping import TippingPoint
from .._values.verdict import Decision
from . import caveats, contrast_text, plots, proof_text, sentences, why_tables
from .advice_text import frequency_notes, model_line, precision_line, state_line, voice_at, why_no_choice
from .numbers import count, decimals_apart, number, significant
from .why_sentences import AdviceSentences, sentences_for
from .wording import Wording, wording_of

_CHARTED_SCENARIOS = 12
_CHARTED_ACTIONS = 5
_CHARTED_TOPICS = 7
_LISTED_DIFFERENCES = 6

_templates = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda name: files(__package__).joinpath(name).read_text(encoding="utf-8")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Bar(NamedTuple):
    text: str
    amount: str
    share: float | None
    """Of the longest bar in its chart."""
    side: str
    """Its colour: that of the advice, the rival or any other."""


class Panel(NamedTuple):
    """The answer to one "why not"."""

    action: int
    name: str
    topics: list[Bar]
    total: str | None
    verdict: str
    sides: list[tuple[str, list[Bar]]]
    closing: list[str]


def written(account: Account, tipping: Sequence[TippingPoint] | None, certificate: Certificate) -> str:
    """The proof may split the rewards in another way than the argument does."""
    progress("drawing the report")
    argument = account.argument
    told = sentences_for(account)
    proof = certificate.proof
    steps = certificate.steps
    evidence = certificate.proof.evidence
    decision, model, wording = evidence.decision, evidence.components.model, wording_of(evidence.breakdown)
    terms = sentences.told(proof, wording)
    ranked = decision.ranked
    rival = argument.rival if argument.asked else decision.rival
    scenarios = _followed(proof, rival, argument.asked)
    worth = f"The advice {voice_at(decision).is_worth(decision.q[decision.action], proof_text.places(proof))}."
    return rendered(
        "page",
        title=f"Advice: {wording.action(decision.action)}",
        heading=told.advice_line(),
        state=told.state_line(),
        caveats=caveats.sentences(decision.caveats),
        why=told,
        events=why_tables.events(told),
        tipping=told.tipping_lines(tipping),
        opening=[
            " ".join([worth, *proof_text.runner_up_lines(proof, wording)]),
            *proof_text.caution_lines(proof, wording),
        ],
        how_it_adds_up=proof_text.HOW_IT_ADDS_UP,
        action=wording.action(decision.action),
        terms=[(term.text, proof_text.term_note(proof, wording, term)) for term in terms],
        closing=[*proof_text.closing_lines(proof, wording), *proof_text.tie_lines(proof, wording)],
        counting=frequency_notes(decision, wording),
        discounted=model.timing.discount < 1,
        coarse=decision.accuracy.coarse,
        bound=_bound_chart(proof, wording) if terms else None,
        panels=[_panel(told, why_not(evidence, action), wording) for action in ranked[1:]],
        rival=rival,
        charts=[_charts(evidence, wording, steps, scenario, rival) for scenario in scenarios[:_CHARTED_SCENARIOS]],
        labels=[wording.scenario(scenario).label for scenario in scenarios],
        frequencies=[
            (wording.action(action), [number(f) for f in evidence.frequency[action, scenarios]]) for action in ranked
        ],
        stepped=[wording.action(action) for action in steps],
        footer=f"{model_line(model)}. {precision_line(decision.accuracy)} Bound: {proof.kind}.",
    )


def without_decision(decision: Decision) -> str:
    title = "No step is left" if decision.where.steps_left == 0 else "The run has ended"
    parts = {"state": state_line(decision), "opening": why_no_choice(decision), "action": None}
    return rendered("page", title=title, heading=title, caveats=caveats.sentences(decision.caveats), **parts)


def _signed(amount: float) -> str:
    return "+" * (amount > 0) + significant(amount)


def _topic_bars(told: AdviceSentences, rival: int) -> list[Bar]:
    """What the advice gains or loses in each topic that differs: the gains first, and the smallest ones together."""
    gains = told.weighing.gains[rival]
    differing = sorted(np.flatnonzero(gains).tolist(), key=lambda t: -abs(gains[t]))
    shown = differing if len(differing) <= _CHARTED_TOPICS else differing[: _CHARTED_TOPICS - 1]
    rows = [(told.label(t), float(gains[t])) for t in sorted(shown, key=lambda t: -gains[t])]
    if rest := differing[len(shown) :]:
        rows.append((f"{len(rest)} smaller ones together", float(gains[rest].sum())))
    longest = max((abs(gain) for _, gain in rows), default=1.0)
    return [Bar(text, _signed(gain), abs(gain) / longest, "advice" if gain > 0 else "rival") for text, gain in rows]


def _followed(proof: Proof, rival: int | None, asked: bool) -> list[int]:
    """The stated scenarios, after those that set the rival apart if one was asked about or nothing is stated."""
    scenarios = proof.scenarios
    if (asked or not scenarios) and rival is not None:
        compared = why_not(proof.evidence, rival).contrast
        apart = sorted((*(compared.reasons or compared.merits), *compared.advantages), key=lambda d: -abs(d.difference))
        scenarios = [item.scenario for item in apart if item.scenario != LENGTH] + scenarios
    return list(dict.fromkeys(scenarios))


def _bound_chart(proof: Proof, wording: Wording) -> dict[str, object]:
    decision = proof.evidence.decision
    assert decision.runner_up is not None
    # Back from the end, where the figures are of the values' own size, so that a huge floor drowns none of them.
    bounds = [proof.bound]
    for statement in proof.statements[:0:-1]:
        before = bounds[-1] - statement.gain
        bounds.append(0.0 if abs(before) < 1e-9 * statement.gain else before)
    bounds = [proof.base, *reversed(bounds)]
    decimals = decimals_apart(proof.bound, decision.threshold)
    return {
        "wide": _address(plots.rising_bound(bounds, decision.threshold, 7.4)),
        "narrow": _address(plots.rising_bound(bounds, decision.threshold, 3.6)),
        "after": [number(bound, decimals) for bound in bounds],
        "terms": count(len(proof.statements), "term"),
        "sufficient": proof.sufficient,
        "runner_up": wording.action(decision.runner_up),
        "threshold": number(decision.threshold, decimals),
    }


def _panel(told: AdviceSentences, answer: WhyNot, wording: Wording) -> Panel:
    progress("comparing the advice with each rival")
    decision, rival, compared = answer.evidence.decision, answer.rival, answer.contrast
    advice = decision.action
    merits = compared.merits if rival in decision.tied else compared.reasons
    longest = max((abs(item.difference) for item in (*merits, *compared.advantages)), default=1.0)

    def bars(items: Sequence[Difference], better: int, worse: int, side: str) -> list[Bar]:
        visible = [item for item in items[:_LISTED_DIFFERENCES] if abs(item.difference) > longest / 100] or items[:1]
        shown = visible if len(items) > len(visible) + 1 else items
        rows = [
            (
                f"{sentences.difference(wording, wording.subject(better), wording.action(worse), item)} "
                f"{contrast_text.stake(wording, item)}.",
                abs(item.difference),
            )
            for item in shown
        ]
        listed = [Bar(text, number(worth), worth / longest, side) for text, worth in rows]
        if rest := items[len(shown) :]:
            worth = abs(sum(item.difference for item in rest))
            listed.append(Bar(f"And {len(rest)} smaller differences together.", number(worth), None, side))
        return listed

    ours, theirs = contrast_text.sides_of(answer, wording)
    verdict = contrast_text.why_not_verdict(answer, wording)
    closing = [contrast_text.SAME_FUTURES] * (not merits and not compared.advantages)
    if rival not in decision.tied:
        closing = [
            *contrast_text.nothing_better(compared, theirs),
            *contrast_text.balance_lines(compared, ours, theirs),
        ]
    sides = [
        (wording.action(rival), bars(compared.advantages, rival, advice, "rival")),
        (wording.action(advice), bars(merits, advice, rival, "advice")),
    ]
    topics = _topic_bars(told, rival)
    total = _signed(compared.gap) if topics[1:] and rival not in decision.tied else None
    return Panel(rival, wording.named_action(rival), topics, total, verdict, [s for s in sides if s[1]], closing)


def _charts(
    evidence: Evidence, wording: Wording, steps: dict[int, Floats], scenario: int, rival: int | None
) -> dict[str, object]:
    """One scenario's frequencies under the best few actions, and its probabilities step by step."""
    progress("drawing the report")
    ranked, frequency = evidence.decision.ranked, evidence.frequency[:, scenario]
    sides = {rival: "rival", evidence.decision.action: "advice"}
    shown = sorted(ranked, key=lambda action: action not in sides)[:_CHARTED_ACTIONS]
    longest = float(frequency[shown].max()) or 1.0
    series = [table[:, scenario] for table in steps.values()]
    return {
        "label": wording.scenario(scenario).label,
        "reward": sentences.reward(wording, scenario),
        "bars": [
            Bar(wording.action(a), number(frequency[a]), frequency[a] / longest, sides.get(a, "other")) for a in shown
        ],
        "image": _address(plots.step_by_step(series)),
        "steps": [[f"{probability:.1%}" for probability in step] for step in zip(*series, strict=True)],
    }


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def rendered(name: str, **parts: object) -> str:
    style, script = (files(__package__).joinpath(file).read_text(encoding="utf-8") for file in ("page.css", "page.js"))
    style_hash, script_hash = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in (style, script))
    return _templates.get_template(f"{name}.html").render(
        parts, style=style, script=script, style_hash=style_hash, script_hash=script_hash
    )
