"""A survey as JSON (docs/survey.md), and that JSON as text."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from .._explaining.survey import Findings
from .._model.names import Names
from .._solving.records import Accuracy
from .certificate import Json, precision
from .goal_words import objective_line
from .numbers import count, number, table

TEMPLATES = {"1": "strictly the highest or lowest", "2": "jointly the highest or lowest", "3": "neither"}

_LENGTH_ROWS = 12
_BAR = 30


def summary(findings: Findings) -> Json:
    points, lengths = findings.points, findings.lengths
    return {
        "population": "all" if findings.everywhere else "reachable",
        "states": findings.states,
        "sampled": len(points) < findings.states,
        "seed": findings.seed,
        "bound_kind": findings.bound,
        "split": findings.split,
        "surveyed": len(points),
        "steps_left": findings.steps_left,
        **precision(findings.accuracy),
        "proved": len(findings.proved),
        "insufficient": sum(not point.sufficient for point in points),
        "all_tie": sum(len(point.tied) > 1 and point.margin is None and not point.risky for point in points),
        "one_action": sum(len(point.tied) == 1 and point.margin is None and not point.risky for point in points),
        "only_risks": sum(point.margin is None and point.risky for point in points),
        "some_tie": sum(len(point.tied) > 1 for point in points),
        "lengths": {str(n): states for n, states in sorted(Counter(p.length for p in findings.proved).items())},
        "mean_length": float(np.mean(lengths)) if len(lengths) else None,
        "median_length": float(np.median(lengths)) if len(lengths) else None,
        "templates": {template: findings.templates[int(template)] for template in TEMPLATES},
        "avoided": sum(point.avoided for point in findings.proved),
        "margin_bins": [margins._asdict() for margins in findings.bins],
        "rank_correlation": findings.rank_correlation,
        **_counted("reasons", [point.reasons for point in points if point.margin is not None]),
        **_counted("facts", [point.facts for point in points]),
    }


def _counted(what: str, amounts: list[int]) -> Json:
    states = {str(amount): n for amount, n in sorted(Counter(amounts).items())}
    return {what: states, f"mean_{what}": float(np.mean(amounts)) if amounts else None}


def points(findings: Findings, names: Names) -> Json:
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


def heading(survey: Json) -> list[str]:
    """Which states, and which kind of explanation."""
    states = count(survey["states"], "reachable state" if survey["population"] == "reachable" else "state")
    which = f"all {states}" if survey["states"] > 1 else states
    if survey["sampled"]:
        which = f"a uniform sample of {survey['surveyed']:,} out of {states} (seed {survey['seed']})"
    left = "" if survey["steps_left"] is None else f"; {count(survey['steps_left'], 'step')} left"
    return [f"Survey of {which}", f"Bound: {survey['bound_kind']}; split: {survey['split']}{left}"]


def text(survey: Json, accuracy: Accuracy) -> str:
    lines = [f"{line}." for line in heading(survey)]
    lines += [objective_line(accuracy.objective)] * accuracy.objective.is_about_arriving
    lines += ["", *_outcome_lines(survey, accuracy.coarse)]
    lines += ["", *_why_lines(survey)]
    if survey["proved"]:
        lines += ["", *_length_lines(survey), "", *_template_lines(survey), "", *_margin_lines(survey)]
    return "\n".join(lines)


def _share(part: int, whole: int) -> tuple[str, str]:
    return f"{part:,}", f"{part / max(whole, 1):.1%}"


def _outcome_lines(survey: Json, coarse: bool) -> list[str]:
    tie = "cannot be told apart at this precision" if coarse else "tie"
    outcomes = {
        "proved": "the advice is proved",
        "insufficient": "the proof is insufficient",
        "all_tie": "no action stands out at this precision" if coarse else "all actions tie",
        "one_action": "there is only one action",
        "only_risks": "every rival risks never arriving",
    }
    rows = [
        (words, *_share(survey[key], survey["surveyed"]))
        for key, words in outcomes.items()
        if survey[key] or key not in ("one_action", "only_risks")
    ]
    states, share = count(survey["some_tie"], "state"), _share(survey["some_tie"], survey["surveyed"])[1]
    return [*table([("outcome", "states", "share"), *rows]), f"Two or more best actions {tie} in {states} ({share})."]


def _why_lines(survey: Json) -> Iterator[str]:
    for key, subject, few in (("reasons", "Reasons that why gives", 3), ("facts", "Facts that decide the advice", 4)):
        if states := {int(amount): n for amount, n in survey[key].items()}:
            share = _share(sum(n for amount, n in states.items() if amount <= few), sum(states.values()))[1]
            span = _span(min(states), max(states))
            yield f"{subject}: mean {survey[f'mean_{key}']:.2f} ({span}); at most {few} in {share} of states."


def _length_lines(survey: Json) -> Iterator[str]:
    lengths = {int(length): states for length, states in survey["lengths"].items()}
    least, most = min(lengths), max(lengths)
    width = (most - least) // _LENGTH_ROWS + 1
    spans = [range(first, min(first + width, most + 1)) for first in range(least, most + 1, width)]
    counts = [sum(lengths.get(length, 0) for length in span) for span in spans]
    rows = [(_span(span[0], span[-1]), *_share(n, survey["proved"])) for span, n in zip(spans, counts, strict=True)]
    bars = ["", *("#" * -(-_BAR * n // max(counts)) for n in counts)]
    yield f"Length of the proofs: mean {survey['mean_length']:.2f}, median {number(survey['median_length'])}."
    for row, bar in zip(table([("terms", "states", "share"), *rows], left=0), bars, strict=True):
        yield f"{row}  {bar}".rstrip()


def _template_lines(survey: Json) -> Iterator[str]:
    terms = sum(survey["templates"].values())
    rows = [(f"{template}: {TEMPLATES[template]}", *_share(n, terms)) for template, n in survey["templates"].items()]
    yield from table([("template, by the advice's frequency", "terms", "share"), *rows])
    if survey["bound_kind"] == "tight":
        yield "Terms about what is avoided: {} ({}).".format(*_share(survey["avoided"], terms))


def _margin_lines(survey: Json) -> Iterator[str]:
    rows = [
        (
            _span(row["min_margin"], row["max_margin"]),
            f"{row['states']:,}",
            f"{row['mean_length']:.2f}",
            _span(row["min_length"], row["max_length"]),
        )
        for row in survey["margin_bins"]
    ]
    yield "Length against the margin of the best action over the runner-up:"
    yield from table([("margin", "states", "mean terms", "range"), *rows])
    yield f"{correlation(survey)}."


def correlation(survey: Json) -> str:
    if survey["rank_correlation"] is None:
        return "No rank correlation: the lengths or the margins are all equal"
    return f"Rank correlation (Spearman): {survey['rank_correlation']:.2f}"


def _span(least: float, most: float) -> str:
    return " to ".join(dict.fromkeys([number(least), number(most)]))
