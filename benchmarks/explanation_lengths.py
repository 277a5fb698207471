"""Measures the answers of `why` and `explain` along simulated runs of the policy, and prints docs/why.md's table."""

import argparse
import itertools
import sys
import warnings
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import factored_mse as fm

RUN_STEPS = 20
"""The length of a run, where no horizon sets it."""

_EXAMPLES = ("course-advising", "handwashing")
_FILES = {"cppo37c": "perseus/cppo37c_unstructured.txt.gz", "factory": "hoey/factory.dat", "taxi": "other/taxi.dat"}
_COMPETITIONS = {
    "SysAdmin": 2011,
    "GameOfLife": 2011,
    "Elevators": 2011,
    "SkillTeaching": 2011,
    "CrossingTraffic": 2011,
    "AcademicAdvising": 2014,
}
_COLUMNS = (
    "model",
    "no rival",
    "reasons, mean",
    "most",
    "words, mean",
    "proof's terms, mean",
    "most",
    "proof's words, mean",
)


class Lengths(NamedTuple):
    has_rival: bool
    reasons: int
    words: int
    terms: int
    proof_words: int


def models(spudd: Path) -> Iterator[tuple[str, str | Path, Path | None]]:
    """Each one's name, file and RDDL instance."""
    yield from ((name, f"example:{name}", None) for name in _EXAMPLES)
    if spudd.is_dir():
        yield from ((name, spudd / file, None) for name, file in _FILES.items())
    else:
        print(f"The public SPUDD files are left out, since there is no folder {spudd}.", file=sys.stderr)
    for name, year in _COMPETITIONS.items():
        folder = Path(str(files("rddlrepository")), "archive", "competitions", f"IPPC{year}", name)
        folder = folder / "MDP" if (folder / "MDP").is_dir() else folder
        yield name, folder / "domain.rddl", folder / "instance1.rddl"


def visited(solution: fm.Solution, seed: int) -> Iterator[tuple[dict[str, str], int | None]]:
    """The states of one run after another, each with its steps left."""
    horizon = solution.mdp.horizon
    for run in itertools.count(seed):
        first = solution.sample_states(1, seed=run)[0] if solution.mdp.start is None else None
        for taken, step in enumerate(solution.simulate(first, steps=horizon or RUN_STEPS, seed=run)):
            yield step.state, None if horizon is None else horizon - taken


def measured(solution: fm.Solution, state: dict[str, str], steps_left: int | None) -> Lengths:
    why, proof = solution.why(state, steps_left=steps_left), solution.explain(state, steps_left=steps_left)
    answer, words, proof_words = why.to_dict(), len(str(why).split()), len(str(proof).split())
    return Lengths(answer["runner_up"] is not None, len(answer["reasons"]), words, len(proof.terms), proof_words)


def cells(lengths: list[Lengths]) -> list[str]:
    """Means leave out the states with no rival to beat, which would flatter both methods."""
    contested = [at for at in lengths if at.has_rival]

    def mean(field: str, digits: int) -> str:
        return f"{fmean(getattr(at, field) for at in contested):.{digits}f}" if contested else ""

    return [
        f"{fmean(not at.has_rival for at in lengths):.1%}",
        mean("reasons", 2),
        str(max(at.reasons for at in lengths)),
        mean("words", 0),
        mean("terms", 2),
        str(max(at.terms for at in lengths)),
        mean("proof_words", 0),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.explanation_lengths", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help="only these rows")
    parser.add_argument("--files", type=Path, default=Path("../shared/spudd"), help="the public SPUDD files")
    parser.add_argument("--states", type=int, default=200, help="how many to explain in each model")
    parser.add_argument("--seed", type=int, default=0, help="the first run's seed")
    options = parser.parse_args()
    known = (*_EXAMPLES, *_FILES, *_COMPETITIONS)
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no model {unknown[0]!r}; choose from {', '.join(known)}")
    if options.states < 1:
        parser.error("--states must be 1 or more")
    warnings.simplefilter("ignore", fm.ModelWarning)
    print(f"| {' | '.join(_COLUMNS)} |\n|{' --- |' * len(_COLUMNS)}")
    for name, path, instance in models(options.files):
        if name in options.names or not options.names:
            solution = fm.solve(fm.load(path, instance=instance), fully_observed=True)
            states = itertools.islice(visited(solution, options.seed), options.states)
            print(f"| {' | '.join([name, *cells([measured(solution, *at) for at in states])])} |", flush=True)


if __name__ == "__main__":
    main()
