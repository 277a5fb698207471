"""The opening of the report: one table and one plot of the public models, and what they come to."""

from collections.abc import Mapping

from .comparison import answered, best
from .figures import Ratio, against_earlier, against_peer, best_peer, finished, job, job_time, mean
from .tables import Result, Row, duration, label, number, table

_PUBLIC = ("main", "large", "dense", "goals")
_WITH_EARLIER = ("main", "dense", "goals")


def public_models(sections: Mapping[str, Result]) -> list[Result]:
    """Those on which we were run, and the largest of each generated family."""
    public = [case for name in _PUBLIC for case in sections.get(name, {}).get("cases", ()) if case["jobs"]]
    generated = (case for case in sections.get("families", {}).get("cases", ()) if case["jobs"])
    return public + list({case["name"].rpartition("_")[0]: case for case in generated}.values())


def short_name(case: Result) -> str:
    return str(case["name"]).replace("_inst_mdp__", "_")


def parts(sections: Mapping[str, Result]) -> list[str]:
    if not (cases := public_models(sections)):
        return []
    columns = [
        "model",
        "solve + first why",
        "of which solve",
        "earlier release / ours",
        "best peer",
        "its solve / ours",
    ]
    everything = [case for section in sections.values() for case in section.get("cases", ())]
    facts = [*_earlier(cases), *_peers(everything), *_whys(everything)]
    return [
        "The time from a loaded model to its first explanation. The peers only solve, so they are set against our "
        "solve. A ratio above 1 is in our favour, and > marks one whose other side was stopped.",
        table(columns, map(_row, cases)),
        "![Our time to the first explanation, and the best peer's solve over ours](benchmark.png)",
        "\n".join(f"- {fact}" for fact in facts),
    ]


def _row(case: Result) -> Row:
    ours, peer = job(case), best_peer(case)
    name = label(peer) if answered(peer) else "none finished" if case["solves"][-1]["solver"] != "ours" else ""
    if name and case["section"] == "goals" and (alike := best(case["solves"], "ours")):
        name += f", for the goal's probability, which takes us {duration(alike.get('solve'))}"
    times = job_time(ours), duration(ours.get("solve"))
    return [short_name(case), *times, str(against_earlier(case) or ""), name, str(against_peer(case, peer) or "")]


def _earlier(cases: list[Result]) -> list[str]:
    ratios = {short_name(c): against_earlier(c) for c in cases if c["section"] in _WITH_EARLIER and c["earlier"]}
    if not (found := {name: ratio for name, ratio in ratios.items() if ratio}):
        return []
    lowest = min(found, key=found.__getitem__)
    text = (
        f"Against the earlier release, over {len(found)} main, dense and goal files, the geometric mean for solve + "
        f"first `why` is **{mean(found.values())}**. The lowest is {found[lowest]}, on {lowest}."
    )
    if missing := [name for name in ratios if name not in found]:
        text += f" There is no ratio for {', '.join(missing)}, where we did not finish or it crashed."
    return [text]


def _peers(cases: list[Result]) -> list[str]:
    ratios: dict[str, Ratio] = {}
    losses = []
    for case in cases:
        if ratio := against_peer(case, peer := best_peer(case)):
            ratios[short_name(case)] = ratio
        if answered(peer) and case["jobs"] and (not ratio or ratio.value < 1):
            losses.append(f"{short_name(case)} ({label(peer)}, {ratio or 'we did not finish'})")
    if not ratios:
        return []
    wins = sum(ratio.value >= 1 for ratio in ratios.values())
    text = f"On **{wins} of {len(ratios)}** models, generated ones too, our solve beats every peer that was run."
    return [text + (f" A peer is faster on {', '.join(losses)}." if losses else "")]


def _whys(cases: list[Result]) -> list[str]:
    def span(above: str, below: str) -> str:
        ratios = {name: run[above] / run[below] for name, run in runs.items()}
        highest = max(ratios, key=ratios.__getitem__)
        return f"{number(min(ratios.values()))} to {number(ratios[highest])} times (the most on {highest})"

    if not (runs := {short_name(case): run for case in cases if finished(run := job(case))}):
        return []
    return [
        f"The first `why` takes {span('why', 'solve')} the solve's time. "
        f"Peak memory after it is {span('memory_after_why', 'memory_after_solve')} that after the solve."
    ]
