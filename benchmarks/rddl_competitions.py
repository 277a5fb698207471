"""The command `python -m benchmarks.rddl_competitions`: how many instances of IPPC 2011 and 2014 are explained."""

import sys
from pathlib import Path

import click

from .cases import DOMAINS, INSTANCES, competition_case, have_competitions
from .competition_report import FEWEST_EPISODES, solved, verdict
from .processes import Run, Runner
from .report import section_markdown
from .results import Results, setting

_SECTION = "competitions"
_POSITIVE = click.FloatRange(0, min_open=True)
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("domains", nargs=-1, type=click.Choice(list(DOMAINS), case_sensitive=False), metavar="[DOMAIN]...")
@click.option("--instances", default=INSTANCES, type=click.IntRange(1, INSTANCES), help="The last instance to try.")
@click.option("--failures", default=2, type=click.IntRange(1), help="Leave a domain once this many are not solved.")
@click.option("--seconds", default=60.0, type=_POSITIVE, help="The cap on wall time, for reading, and for solve + why.")
@click.option("--gigabytes", default=8.0, type=_POSITIVE, help="The cap on a process's resident memory.")
@click.option("--resume", is_flag=True, help="Keep the instances that the output folder has, and run the rest.")
@click.option("--again", is_flag=True, help="Run these domains afresh, and keep the others that the folder has.")
@click.option("--confirm", default="", metavar="LIST", help="Simulate these: all, or such as SysAdmin_3,Tamarisk.")
@click.option("--episodes", default=500, type=click.IntRange(2), help="The most episodes in a simulation.")
@click.option("--simulation-seconds", default=30.0, type=_POSITIVE, help="The time for episodes beyond the first 30.")
@click.option("--output", default="build/benchmark", type=_FOLDER, help="For benchmark.md and .json.")
def main(
    domains: tuple[str, ...],
    instances: int,
    failures: int,
    seconds: float,
    gigabytes: float,
    resume: bool,
    again: bool,
    confirm: str,
    episodes: int,
    simulation_seconds: float,
    output: Path,
) -> None:
    """Solve each DOMAIN's instances in order, and ask each for a first `why`.

    The default is all twelve domains. The exit code is 1 if a run crashed, or a simulation disagrees with the value.
    """
    if not have_competitions():
        raise click.UsageError("the instances need pyRDDLGym and rddlrepository: pip install '.[benchmark]'")
    to_confirm = instances_named(confirm, "--confirm")
    results, runner = Results(output), Runner(seconds, int(gigabytes * 1e9))
    options, now = {"seconds": seconds, "max_memory": runner.max_memory}, setting("benchmarks.rddl_competitions")
    section = results.sections.get(_SECTION) if resume or again else None
    if section and section["options"] != options:
        caps = f"--seconds {section['options']['seconds']:g} --gigabytes {section['options']['max_memory'] / 1e9:g}"
        raise click.UsageError(f"the instances in {output} were run with other caps: give {caps}")
    section = section or {"settings": [], "options": options, "domains": {}}
    section["failures"] = failures
    if now not in section["settings"]:
        section["settings"].append(now)

    def attempt(domain: str, number: int, saved: Run | None) -> Run:
        """One that is saved, or was stopped in its `why`, is solved again to be simulated. Its first figures stand."""
        case = competition_case(domain, number, _SECTION)
        job, caps = case.job | {"solver": "ours"}, {"simulate": simulation_seconds + 10 * seconds}
        if wanted := case.name in to_confirm:
            job["simulation"] = {"episodes": episodes, "fewest": FEWEST_EPISODES, "seconds": simulation_seconds}
        run = last = saved or runner.measure(case.name, job | {"question": "why"}, caps) | {"instance": number}
        if not wanted or not solved(run, seconds) or "simulation" in run:
            return run
        if saved or "why" not in run:
            last = runner.measure(case.name, job, caps | {"solve": 2 * seconds})
        return run | (
            {"simulation": last["simulation"]} if "simulation" in last else {"simulation_failure": last["status"]}
        )

    for domain in domains or DOMAINS:
        if again:
            section["domains"].pop(domain, None)
        runs = section["domains"].setdefault(domain, [])
        for i in range(instances):
            if sum(not solved(run, seconds) for run in runs[:i]) >= failures:
                break
            runs[i : i + 1] = [attempt(domain, i + 1, runs[i] if i < len(runs) else None)]
            results.save(_SECTION, section)
    click.echo(section_markdown(_SECTION, section))
    runs = [run for runs in section["domains"].values() for run in runs]
    sys.exit(any(run["status"] == "failed" or verdict(run) in ("differs", "failed") for run in runs))


def instances_named(given: str, option: str) -> set[str]:
    """The instances that a list of names of instances and domains stands for."""
    names = given.replace(",", " ").split()
    groups = {domain: {f"{domain}_{i + 1}" for i in range(INSTANCES)} for domain in DOMAINS}
    groups["all"] = set().union(*groups.values())
    groups |= {name: {name} for name in groups["all"]}
    if unknown := [name for name in names if name not in groups]:
        advice = f"give all, an instance such as SysAdmin_3, or one of {', '.join(DOMAINS)}"
        raise click.BadParameter(f"there is no {unknown[0]!r}: {advice}", param_hint=option)
    return set().union(*(groups[name] for name in names))


if __name__ == "__main__":
    main()
