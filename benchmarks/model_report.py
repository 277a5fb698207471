"""The details of a section of models, as Markdown."""

from .comparison import RELEASES, SOLVERS, answered, best, releases_agree
from .families import FAMILIES
from .figures import against_earlier, against_peer, finished, job, job_time
from .processes import PEERS, Run
from .tables import LABELS, Result, Row, count, duration, failure, label, provenance, ratio, size, table, versions

_GOALS = """\
The comparison with Storm is for the probability of reaching the goal only: we find it from the PPDDL files with
`objective="probability"`, and Storm from their JANI twins. Expected cost is not compared, and no other peer is run.
The solve and first `why` have the default objective. The problems are the large ones that have a twin, so the
competitions' other goal problems are left out.

Storm's time is building plus checking, and its builder is given the property, so that it can stop at the goal. Reading
is in neither time. Our reading includes grounding the problem and making each action's diagrams, and the twin is
already ground. The zenotravel twin lacks a `forall` precondition of the PPDDL, and so has more states. The twins'
published counts for elevators and tireworld 45 are higher than those here, since they let goal states go on."""


def parts(section: Result) -> list[str]:
    found = _settings(section["cases"])
    titles = {f.name: [f"### {f.name}: {f.description}, by number of {f.unit}"] for f in FAMILIES}
    for family in dict.fromkeys(case["family"] for case in section["cases"]):
        cases = [case for case in section["cases"] if case["family"] == family]
        ours = [case for case in cases if case["jobs"]]
        found += titles.get(family, [])
        found += _goals(cases) if cases[0]["section"] == "goals" else []
        found += ["The solve and the first `why`:", _job_table(ours)] if ours else []
        if compared := [case for case in cases if job(case, "earlier")]:
            found += ["Against the earlier release:", _earlier_table(compared)]
        if with_peers := [case for case in cases if any(run["solver"] in PEERS for run in case["solves"])]:
            found += ["Each solver's best solve: its time (CPU time), peak memory, method, and time over ours."]
            found += [_solving_table(with_peers)]
        if proved := [case for case in cases if case["proofs"]]:
            found += ["The proof, from `explain`:", _proof_table(proved)]
    return found


def _settings(cases: list[Result]) -> list[str]:
    """A paragraph for each command, which names its models if there are several."""
    models: dict[str, list[str]] = {}
    for case in cases:
        options = case["options"]
        text = f"{provenance(case['settings'][0])} The caps are {options['seconds']:g} s and "
        text += f"{size(options['max_memory'])}. Runs of a short job: {options['repeats']}."
        if options["stop"]:
            text += " A peer is stopped at {:g} times our solve's time, or at {:g} s if that is more.".format(
                *options["stop"]
            )
        if case["earlier"]:
            text += f" The earlier release has {versions(case['earlier'])}."
        models.setdefault(text, []).append(case["name"])
    return [f"For {', '.join(names)}: {text}" if len(models) > 1 else text for text, names in models.items()]


def _job_table(cases: list[Result]) -> str:
    def row(case: Result) -> Row:
        run = job(case)
        return [
            *(case["name"], run.get("objective", ""), run.get("engine", ""), duration(run.get("read")), job_time(run)),
            *(duration(run.get("solve")), duration(run.get("why")), ratio(run.get("why"), run.get("solve"))),
            *(size(run.get("memory_after_solve")), size(run.get("memory_after_why"))),
            ratio(run.get("memory_after_why"), run.get("memory_after_solve")),
            *(count(run.get("statistics", {}).get(key)) for key in ("states", "blocks")),
            run.get("check", ""),
        ]

    times = ["read", "solve + why", "solve", "why", "why / solve"]
    memory = ["memory after solve", "after why", "ratio"]
    return table(["model", "objective", "engine", *times, *memory, "states", "blocks", "answer"], map(row, cases))


def _earlier_table(cases: list[Result]) -> str:
    def row(case: Result) -> Row:
        ours, earlier = (job(case, release) for release in RELEASES)
        cells = [case["name"], f"{job_time(earlier)} / {job_time(ours)}", str(against_earlier(case) or "")]
        for figure, written in (("solve", duration), ("why", duration), ("memory_after_why", size)):
            both = figure in ours and figure in earlier
            cells.append(f"{written(earlier[figure])} / {written(ours[figure])}" if both else "")
        return [*cells, {True: "same", False: "**different**", None: ""}[releases_agree(case["jobs"])]]

    return table(["earlier / ours", "solve + why", "ratio", "solve", "why", "peak memory", "answers"], map(row, cases))


def _solving_table(cases: list[Result]) -> str:
    def cell(case: Result, solver: str) -> str:
        run = best(case["solves"], solver)
        if run and answered(run):
            words = [f"{duration(run['solve'])} ({duration(run['solve_cpu'])})", size(run["memory_after_solve"])]
            words.append(run.get("engine") or run["method"])
            words.append(f"its own solve {duration(run['own_solve'])}" if "own_solve" in run else "")
        else:
            words = [failure(run)]
        against = against_peer(case, run) if solver in PEERS else None
        return ", ".join(filter(None, [*words, against and f"**{against}**"]))

    def answers(runs: list[Run]) -> str:
        wrong = {label(run) for run in runs if run.get("check") == "wrong"}
        checks = {run["check"] for run in runs if "check" in run}
        return f"**wrong: {', '.join(sorted(wrong))}**" if wrong else ", ".join(sorted(checks))

    def row(case: Result) -> Row:
        model = f"{case['name']}, {'all states' if case['all_states'] else 'from one state'}"
        return [model, *(cell(case, solver) for solver in SOLVERS), answers(case["solves"])]

    return table(["model", *(LABELS[solver] for solver in SOLVERS), "answers"], map(row, cases))


def _proof_table(cases: list[Result]) -> str:
    def row(case: Result) -> Row:
        (run,) = case["proofs"]
        first = [duration(run.get("explain")) or failure(run), ratio(run.get("explain"), run.get("solve"))]
        return [case["name"], *first, size(run.get("memory_after_explain")), duration(run.get("further"))]

    return table(["model", "first proof", "proof / solve", "memory after proof", "further proof"], map(row, cases))


def _goals(cases: list[Result]) -> list[str]:
    def row(case: Result) -> Row:
        runs = [best(case["solves"], solver) or {} for solver in ("ours", "storm")]
        value = next((f"{run['probability']:.6f}" for run in runs if answered(run) and "probability" in run), "")
        states = (count(run.get("statistics", {}).get("states")) for run in runs)
        return [case["name"], value, *states, *(duration(run.get("read")) for run in runs)]

    ours = [case for case in cases if case["jobs"]]
    troubles = [
        f"We do not {'explain' if answered(run) else 'solve'} {case['name']} ({failure(run)})."
        for case in ours
        if not finished(run := job(case))
    ]
    outcome = " ".join([f"We explain {len(ours) - len(troubles)} of these {len(ours)} problems.", *troubles])
    columns = ["model", "goal probability", "our states", "Storm's states", "our reading", "Storm's reading"]
    return [_GOALS, *([outcome] if ours else []), table(columns, map(row, cases))]
