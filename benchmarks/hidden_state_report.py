"""The POMDP benchmark as Markdown: the counts, a row for each file, and the questions at later beliefs."""

from collections.abc import Iterator, Mapping
from itertools import product

from . import tables
from .hidden_state_checks import GAP, OPEN_GAP, Bounds, bounds, is_as_good, is_as_narrow, is_open
from .processes import Run
from .tables import Result, Row

PEERS = ("skdecide", "storm")
STEPS = 2
"""Of the run along which later beliefs are asked about."""

_LATER = [f"{stage}_{step}" for step, stage in product(range(1, STEPS + 1), ("simulate", "advice", "why"))]
_NOTES = f"""\
Bounds are on the value at the start belief. Solving is `fm.solve(mdp).advice()` with default options, and memory is the
process's peak by then. A file is *open* if the gap between its bounds is over {OPEN_GAP}. **APPL's figures are not from
this run**: they are what its SARSOP had after 30 CPU seconds, or at a gap of {GAP}, on a like machine."""
_PEER_NOTES = """\
A peer's time is its solve, and in brackets the time to hand it the model. It has no cells for a file that it was not
given. The counts take the better lower bound and the better upper bound of the peers, on the files where one had
a bound."""


def parts(section: Result) -> list[str]:
    files = section["files"]
    header = ["file", "states", "load", "solve", "memory", "our bounds", "APPL's SARSOP"]
    header += [column for peer in PEERS for column in (tables.LABELS[peer], "its time")]
    return [
        "\n".join(f"- {line}" for line in _summary(files)),
        tables.table(header, [_row(name, file) for name, file in files.items()]),
        _NOTES,
        *([_PEER_NOTES] if any(file["peers"] for file in files.values()) else []),
        *_later(files),
        *_mistakes(files),
        *dict.fromkeys(tables.provenance(file["setting"]) for file in files.values()),
    ]


def _summary(files: Mapping[str, Result]) -> Iterator[str]:
    runs = [file["ours"] for file in files.values() if "refuse" not in file["entry"]]
    right = [run for run in runs if bounds(run) and not run["mistakes"]]
    if runs:
        yield f"**{len(right)} of {len(runs)} files** get bounds that agree with the known answers."
    if right:
        longest, most = (max(run[figure] for run in right) for figure in ("solve", "memory_after_solve"))
        yield f"No solve of those takes over {tables.duration(longest)} or {tables.size(most)}."
    if published := [(file["ours"], file["entry"]["sarsop"]) for file in files.values() if "sarsop" in file["entry"]]:
        yield f"Against the published bounds of APPL's SARSOP, {_counts(published)}"
    if measured := [(file["ours"], best) for file in files.values() if (best := _best(file["peers"]))]:
        given = [run for file in files.values() for run in file["peers"] if "seconds" in run]
        names = " and ".join(dict.fromkeys(map(tables.label, given)))
        times = " or ".join(dict.fromkeys(tables.duration(run["seconds"]) for run in given))
        yield f"Against the best of {names}, with {times} each in this run, {_counts(measured)}"


def _sound(run: Run) -> Bounds | None:
    return None if run["mistakes"] else bounds(run)


def _best(runs: list[Run]) -> Bounds | None:
    found = list(filter(None, map(_sound, runs)))
    return (max(lower for lower, _ in found), min(upper for _, upper in found)) if found else None


def _counts(pairs: list[tuple[Run, Bounds]]) -> str:
    """A file on which we have no bounds, or wrong ones, counts against us."""
    answered = [(ours, theirs) for run, theirs in pairs if (ours := _sound(run))]
    good = sum(is_as_good(*pair) for pair in answered)
    narrow = sum(is_as_narrow(ours, theirs) for ours, theirs in answered if is_open(theirs))
    left_open = sum(is_open(theirs) for _, theirs in pairs)
    lower = f"our lower bound is at least theirs less {GAP} on **{good} of {len(pairs)}** files."
    return f"{lower} Our gap is no wider on **{narrow} of the {left_open}** left open." if left_open else lower


def _row(name: str, file: Result) -> Row:
    entry, ours, peers = file["entry"], file["ours"], {run["solver"]: run for run in file["peers"]}
    return [
        name + (f", {entry['exact']['steps']} steps" if "exact" in entry else ""),
        tables.count(entry.get("states")),
        *(tables.duration(ours.get(stage)) for stage in ("read", "solve")),
        tables.size(ours.get("memory_after_solve")),
        _outcome(ours),
        _interval(entry["sarsop"]) if "sarsop" in entry else "",
        *(cell for peer in PEERS for cell in (_peer_cells(peers[peer]) if peer in peers else ("", ""))),
    ]


def _interval(found: Bounds) -> str:
    return f"{found[0]:.6g} or more" if found[1] == float("inf") else f"{found[0]:.6g} to {found[1]:.6g}"


def _outcome(run: Run) -> str:
    if run["mistakes"]:
        return "wrong answer"
    if "refusal" in run:
        return "refused, as it should be"
    if found := bounds(run):
        return _interval(found)
    if "cap" in run:
        doing = {"read": "to load", "hand_over": "to take the model", "solve": "for a bound"}.get(
            run["stage"], "to start"
        )
        return f"over {tables.duration(run['cap'])} {doing}"
    return tables.failure(run)


def _peer_cells(run: Run) -> tuple[str, str]:
    if not bounds(run):
        return _outcome(run), ""
    time = f"{tables.duration(run.get('solve', run.get('stopped_after')))} ({tables.duration(run['hand_over'])})"
    return _outcome(run), time if run["status"] in ("done", "out of time") else f"{time}, {run['status']}"


def _later(files: Mapping[str, Result]) -> list[str]:
    def cell(run: Run, stage: str) -> str:
        return tables.duration(run.get(stage)) or (tables.failure(run) if run["stage"] == stage else "")

    rows = [
        [name, *cells, tables.size(file["ours"].get("memory"))]
        for name, file in files.items()
        if any(cells := [cell(file["ours"], stage) for stage in _LATER])
    ]
    lead = """\
After the solve, `simulate(seed=0)` takes a step. Then `advice` and `why` are asked, in that order, at the belief that
it leads to. The same is done for the next step."""
    header = ["file", *("`{}`, step {}".format(*stage.split("_")) for stage in _LATER), "memory"]
    return [lead, tables.table(header, rows)] if rows else []


def _mistakes(files: Mapping[str, Result]) -> list[str]:
    lines = [
        f"- {name}, {tables.label(run)}: {mistake}"
        for name, file in files.items()
        for run in [file["ours"], *file["peers"]]
        for mistake in run["mistakes"]
    ]
    return ["Wrong answers:", "\n".join(lines)] if lines else []
