"""A survey, as text and as JSON (docs/survey.md)."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean, median

from .._questions.survey import Findings, Lengths
from . import caveats
from .advice_json import Json, precision
from .numbers import count, number, table
from .voice import voice_of

_TEMPLATES = {1: "strictly the highest or lowest", 2: "jointly the highest or lowest", 3: "neither"}
_LENGTH_ROWS = 12
_BAR = 30


def data(findings: Findings) -> Json:
    lengths, result = findings.proved.lengths, Json()
    for what, amounts in {**findings.amounts, "lengths": lengths}.items():
        result[what] = {str(amount): states for amount, states in sorted(Counter(amounts).items())}
        result["mean_length" if amounts is lengths else f"mean_{what}"] = fmean(amounts) if amounts else None
    return {
        "population": "all" if findings.everywhere else "reachable",
        "states": findings.states,
        "sampled": len(findings.points) < findings.states,
        "seed": findings.seed,
        "bound_kind": findings.bound,
        "split": findings.split,
        "surveyed": len(findings.points),
        "steps_left": findings.steps_left,
        **precision(findings.problem, findings.accuracy),
        **findings.outcomes,
        "some_tie": findings.some_tie,
        **result,
        "median_length": float(median(lengths)) if lengths else None,
        "templates": {str(template): findings.templates[template] for template in _TEMPLATES},
        "avoided": findings.avoided,
        "margin_bins": [margins._asdict() for margins in findings.proved.bins],
        "rank_correlation": findings.proved.rank_correlation,
        "caveats": caveats.sentences(findings.caveats),
    }


def points(findings: Findings) -> Json:
    names = findings.problem.names
    return {
        "points": [
            {
                "state": names.named(point.state),
                "action": names.actions[point.tied[0]],
                "tied": [names.actions[action] for action in sorted(point.tied)],
                "margin": point.margin,
                "sufficient": point.sufficient,
                "length": point.length,
                "reasons": point.reasons,
                "facts": point.facts,
                "templates": list(point.templates),
            }
            for point in findings.points
        ]
    }


def heading(states: float, surveyed: int, everywhere: bool, seed: int) -> str:
    among = count(states, "state" if everywhere else "reachable state")
    if surveyed < states:
        return f"Survey of a uniform sample of {surveyed:,} out of {among} (seed {seed})"
    return f"Survey of {'all ' * (states > 1)}{among}"


def text(findings: Findings) -> str:
    left = "" if findings.steps_left is None else f"; {count(findings.steps_left, 'step')} left"
    lines = [
        f"{heading(findings.states, len(findings.points), findings.everywhere, findings.seed)}.",
        f"Bound: {findings.bound}; split: {findings.split}{left}.",
        *voice_of(findings.problem.objective, findings.value).objective_lines(),
    ]
    lines += ["", *_outcome_lines(findings), "", *_why_lines(findings)]
    if findings.proved.lengths:
        lines += ["", *_length_lines(findings.proved.lengths), "", *_template_lines(findings)]
        lines += ["", *_margin_lines(findings.proved)]
    return "\n".join([*lines, *caveats.lines(findings.caveats)])


def _share(part: int, whole: int) -> tuple[str, str]:
    return f"{part:,}", f"{part / max(whole, 1):.1%}"


def _outcome_lines(findings: Findings) -> list[str]:
    coarse, surveyed = findings.accuracy.coarse, len(findings.points)
    words = {
        "proved": "the advice is proved",
        "insufficient": "the proof is insufficient",
        "all_tie": "no action stands out at this precision" if coarse else "all actions tie",
        "one_action": "there is only one action",
        "only_risks": "every rival risks never arriving",
    }
    shown = {key: n for key, n in findings.outcomes.items() if n or key not in ("one_action", "only_risks")}
    rows = table([("outcome", "states", "share"), *((words[key], *_share(n, surveyed)) for key, n in shown.items())])
    tie, ties = "cannot be told apart at this precision" if coarse else "tie", findings.some_tie
    return [*rows, f"Two or more best actions {tie} in {count(ties, 'state')} ({_share(ties, surveyed)[1]})."]


def _why_lines(findings: Findings) -> Iterator[str]:
    for key, subject, few in (("reasons", "Reasons that why gives", 3), ("facts", "Facts that decide the advice", 4)):
        if amounts := findings.amounts[key]:
            share, span = _share(sum(n <= few for n in amounts), len(amounts))[1], _span(min(amounts), max(amounts))
            yield f"{subject}: mean {fmean(amounts):.2f} ({span}); at most {few} in {share} of states."


def _length_lines(lengths: list[int]) -> Iterator[str]:
    least, most, states = min(lengths), max(lengths), Counter(lengths)
    width = (most - least) // _LENGTH_ROWS + 1
    spans = [range(first, min(first + width, most + 1)) for first in range(least, most + 1, width)]
    counts = [sum(states[length] for length in span) for span in spans]
    rows = [(_span(span[0], span[-1]), *_share(n, len(lengths))) for span, n in zip(spans, counts, strict=True)]
    bars = ["", *("#" * -(-_BAR * n // max(counts)) for n in counts)]
    yield f"Length of the proofs: mean {fmean(lengths):.2f}, median {number(median(lengths))}."
    for row, bar in zip(table([("terms", "states", "share"), *rows], left=0), bars, strict=True):
        yield f"{row}  {bar}" if bar else row


def _template_lines(findings: Findings) -> Iterator[str]:
    terms = findings.templates.total()
    rows = [
        (f"{template}: {words}", *_share(findings.templates[template], terms)) for template, words in _TEMPLATES.items()
    ]
    yield from table([("template, by the advice's frequency", "terms", "share"), *rows])
    if findings.bound == "tight":
        yield "Terms about what is avoided: {} ({}).".format(*_share(findings.avoided, terms))


def _margin_lines(proved: Lengths) -> Iterator[str]:
    rows = [
        (_span(b.min_margin, b.max_margin), f"{b.states:,}", f"{b.mean_length:.2f}", _span(b.min_length, b.max_length))
        for b in proved.bins
    ]
    yield "Length against the margin of the best action over the runner-up:"
    yield from table([("margin", "states", "mean terms", "range"), *rows])
    yield f"{correlation(proved)}."


def correlation(proved: Lengths) -> str:
    if proved.rank_correlation is None:
        return "No rank correlation: the lengths or the margins are all equal"
    return f"Rank correlation (Spearman): {proved.rank_correlation:.2f}"


def _span(least: float, most: float) -> str:
    return " to ".join(dict.fromkeys([number(least), number(most)]))
