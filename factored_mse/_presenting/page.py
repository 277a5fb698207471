"""An explanation as one self-contained HTML page. The layout is in page.html, which escapes all that it is given."""

import base64
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from typing import NamedTuple

import jinja2

from .._explaining.contrast import Difference
from .._explaining.evidence import Decision
from .._limits import progress
from .._model.names import Names
from .._model.start import ChosenState
from . import plots, sentences
from .account import Account
from .contrast_text import stake, why_not_lines
from .numbers import count, decimals_apart, leaf, number
from .proof_text import advice_lines, closing_lines, term_note, tie_lines
from .summary_text import frequency_notes, no_decision, objective, precision_line, size, state_line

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


def written(account: Account) -> str:
    """The account must have steps."""
    progress("drawing the report")
    decision, wording = account.decision, account.wording
    model, proof = wording.components.model, account.shortened or account.proof
    terms = account.told(proof)
    ranked = decision.ranked
    rival = decision.rival if account.rival in (None, decision.action) else account.rival
    scenarios = _followed(account, rival)
    advice, *cautions = advice_lines(account)
    return _rendered(
        title=f"Advice: {wording.action(decision.action)}",
        state=state_line(wording.names, account.state, decision.steps_left),
        name=wording.names.actions[decision.action],
        opening=[advice.replace(f"Advice: {wording.named_action(decision.action)}, ", "It is ", 1), *cautions],
        action=wording.action(decision.action),
        terms=[(told.text, term_note(account, told)) for told in terms],
        closing=[*closing_lines(account), *tie_lines(account)],
        counting=list(frequency_notes(decision.values)),
        discounted=model.discount < 1,
        coarse=decision.values.coarse,
        bound=_bound_chart(account) if terms else None,
        panels=[_panel(account, action) for action in ranked[1:]],
        rival=rival,
        charts=[_charts(account, scenario, ranked, rival) for scenario in scenarios[:_CHARTED_SCENARIOS]],
        labels=[wording.scenario(scenario).label for scenario in scenarios],
        frequencies=[
            (wording.action(action), [number(f) for f in account.evidence.frequency[action, scenarios]])
            for action in ranked
        ],
        stepped=[wording.action(action) for action in account.steps or ()],
        footer=f"{size(model)}; {objective(model)}. {precision_line(decision.values)} Bound: {proof.kind}.",
    )


def without_decision(names: Names, state: ChosenState, decision: Decision) -> str:
    first, *rest = no_decision(names, state, decision).splitlines()
    return _rendered(title="No step is left", state=first, opening=rest, action=None, footer=None)


def _followed(account: Account, rival: int | None) -> list[int]:
    """The stated scenarios, after those that set the rival apart if one was asked about or nothing is stated."""
    scenarios = [statement.scenario for statement in (account.shortened or account.proof).statements]
    if (account.rival is not None or not scenarios) and (compared := replace(account, rival=rival).contrast):
        apart = sorted((*(compared.reasons or compared.merits), *compared.advantages), key=lambda d: -abs(d.difference))
        scenarios = [item.scenario for item in apart] + scenarios
    return list(dict.fromkeys(scenarios))


def _bound_chart(account: Account) -> dict[str, object]:
    decision, proof = account.decision, account.shortened or account.proof
    assert decision.runner_up is not None
    bounds = list(itertools.accumulate((statement.gain for statement in proof.statements), initial=proof.base))
    decimals = decimals_apart(proof.bound, decision.threshold)
    return {
        "wide": _address(plots.rising_bound(bounds, decision.threshold, 7.4)),
        "narrow": _address(plots.rising_bound(bounds, decision.threshold, 3.6)),
        "after": [number(bound, decimals) for bound in bounds],
        "terms": count(len(proof.statements), "term"),
        "sufficient": proof.sufficient,
        "runner_up": account.wording.action(decision.runner_up),
        "threshold": number(decision.threshold, decimals),
    }


def _panel(account: Account, rival: int) -> Panel:
    progress("comparing the advice with each rival")
    asked, wording, advice = replace(account, rival=rival), account.wording, account.decision.action
    compared = asked.contrast
    assert compared is not None
    merits = compared.merits if rival in account.decision.tied else compared.reasons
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
    verdict, *closing = (line for line in why_not_lines(asked) if not line.startswith("  ") and not line.endswith(":"))
    sides = [
        (wording.action(rival), bars(compared.advantages, rival, advice, "rival")),
        (wording.action(advice), bars(merits, advice, rival, "advice")),
    ]
    return Panel(rival, wording.named_action(rival), verdict, [side for side in sides if side[1]], closing)


def _charts(account: Account, scenario: int, ranked: list[int], rival: int | None) -> dict[str, object]:
    """One scenario's frequencies under the best few actions, and its probabilities step by step."""
    progress("drawing the report")
    wording, frequency = account.wording, account.evidence.frequency[:, scenario]
    sides = {rival: "rival", account.decision.action: "advice"}
    shown = sorted(ranked, key=lambda action: action not in sides)[:_CHARTED_ACTIONS]
    longest = float(frequency[shown].max()) or 1.0
    series = [steps[:, scenario] for steps in (account.steps or {}).values()]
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
