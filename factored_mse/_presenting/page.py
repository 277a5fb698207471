"""An explanation as one self-contained HTML page. The layout is in page.html, which escapes all that it is given."""

import base64
import hashlib
import itertools
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import jinja2

from .._explaining.contrast import Difference, WhyNot, why_not
from .._explaining.evidence import Evidence
from .._explaining.proof import Proof
from .._limits import progress
from .._model.names import Names
from .._solving.records import Decision, StepByStep
from . import plots, sentences
from .contrast_text import stake, why_not_lines
from .numbers import count, decimals_apart, leaf, number
from .proof_text import advice_lines, closing_lines, term_note, tie_lines
from .summary_text import frequency_notes, no_decision, objective, precision_line, size, state_line
from .wording import Wording

_CHARTED_SCENARIOS = 12
_CHARTED_ACTIONS = 5
_LISTED_DIFFERENCES = 6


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
    verdict: str
    sides: list[tuple[str, list[Bar]]]
    closing: list[str]


def written(proof: Proof, wording: Wording, steps: StepByStep, asked: int | None) -> str:
    """`asked` is the rival that the user named."""
    progress("drawing the report")
    evidence, decision, model = proof.evidence, proof.evidence.decision, wording.components.model
    terms = sentences.told(proof, wording)
    ranked = decision.ranked
    rival = decision.rival if asked in (None, decision.action) else asked
    scenarios = _followed(proof, rival, asked is not None)
    advice, *cautions = advice_lines(proof, wording)
    return _rendered(
        title=f"Advice: {wording.action(decision.action)}",
        state=state_line(wording.names, decision.state, decision.steps_left),
        name=wording.names.actions[decision.action],
        opening=[advice.replace(f"Advice: {wording.named_action(decision.action)}, ", "It is ", 1), *cautions],
        action=wording.action(decision.action),
        terms=[(told.text, term_note(proof, told)) for told in terms],
        closing=[*closing_lines(proof, wording), *tie_lines(proof, wording)],
        counting=list(frequency_notes(decision.accuracy)),
        discounted=model.objective.discount < 1,
        coarse=decision.accuracy.coarse,
        bound=_bound_chart(proof, wording) if terms else None,
        panels=[_panel(why_not(evidence, action), wording) for action in ranked[1:]],
        rival=rival,
        charts=[_charts(evidence, wording, steps, scenario, rival) for scenario in scenarios[:_CHARTED_SCENARIOS]],
        labels=[wording.scenario(scenario).label for scenario in scenarios],
        frequencies=[
            (wording.action(action), [number(f) for f in evidence.frequency[action, scenarios]]) for action in ranked
        ],
        stepped=[wording.action(action) for action in steps],
        footer=f"{size(model)}; {objective(model.objective)}. {precision_line(decision.accuracy)} Bound: {proof.kind}.",
    )


def without_decision(names: Names, decision: Decision) -> str:
    first, *rest = no_decision(names, decision).splitlines()
    return _rendered(title="No step is left", state=first, opening=rest, action=None, footer=None)


def _followed(proof: Proof, rival: int | None, asked: bool) -> list[int]:
    """The stated scenarios, after those that set the rival apart if one was asked about or nothing is stated."""
    scenarios = proof.scenarios
    if (asked or not scenarios) and rival is not None:
        compared = why_not(proof.evidence, rival).contrast
        apart = sorted((*(compared.reasons or compared.merits), *compared.advantages), key=lambda d: -abs(d.difference))
        scenarios = [item.scenario for item in apart] + scenarios
    return list(dict.fromkeys(scenarios))


def _bound_chart(proof: Proof, wording: Wording) -> dict[str, object]:
    decision = proof.evidence.decision
    assert decision.runner_up is not None
    bounds = list(itertools.accumulate((statement.gain for statement in proof.statements), initial=proof.base))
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


def _panel(answer: WhyNot, wording: Wording) -> Panel:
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
                f"{stake(wording, item)}.",
                abs(item.difference),
            )
            for item in shown
        ]
        listed = [Bar(text, number(worth), worth / longest, side) for text, worth in rows]
        if rest := items[len(shown) :]:
            worth = abs(sum(item.difference for item in rest))
            listed.append(Bar(f"And {len(rest)} smaller differences together.", number(worth), None, side))
        return listed

    # The text's lists, which are indented under headings, give way to the bars.
    verdict, *closing = (
        line for line in why_not_lines(answer, wording) if not line.startswith("  ") and not line.endswith(":")
    )
    sides = [
        (wording.action(rival), bars(compared.advantages, rival, advice, "rival")),
        (wording.action(advice), bars(merits, advice, rival, "advice")),
    ]
    return Panel(rival, wording.named_action(rival), verdict, [side for side in sides if side[1]], closing)


def _charts(
    evidence: Evidence, wording: Wording, steps: StepByStep, scenario: int, rival: int | None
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
        "leaf": leaf(wording.components.leaves[scenario]),
        "bars": [
            Bar(wording.action(a), number(frequency[a]), frequency[a] / longest, sides.get(a, "other")) for a in shown
        ],
        "image": _address(plots.step_by_step(series)),
        "steps": [[f"{probability:.1%}" for probability in step] for step in zip(*series, strict=True)],
    }


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _rendered(**parts: object) -> str:
    layout, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    style_hash, script_hash = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in (style, script))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(layout).render(
        parts, style=style, script=script, style_hash=style_hash, script_hash=script_hash
    )
