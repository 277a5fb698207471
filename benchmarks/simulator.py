"""One policy on SysAdmin, estimated by factored-mse and simulated by pyRDDLGym."""

from .cases import Case
from .processes import Run, Runner
from .tables import Result, count, duration, number, ratio, size, table

FORMS = ("rules", "batched function", "plain function")
PEER = "pyRDDLGym"
_STANDARD_ERRORS = 3


def measured(runner: Runner, case: Case) -> Result:
    shared = case.job | {"simulator": True, "seconds": min(runner.seconds / 2, 20)}
    jobs = [{"solver": "ours", "method": form} for form in FORMS] + [{"solver": PEER}]
    return {"model": case.name, "simulations": [runner.measure(case.name, shared | job) for job in jobs]}


def agree(section: Result) -> bool | None:
    """Whether each of our intervals meets pyRDDLGym's. None if there is nothing to compare."""
    *ours, theirs = (run.get("interval") for run in section["simulations"])
    if not theirs or not any(ours):
        return None
    return all(low <= theirs[1] and theirs[0] <= high for low, high in filter(None, ours))


def interval_of(mean: float, standard_error: float) -> list[float]:
    return [mean - _STANDARD_ERRORS * standard_error, mean + _STANDARD_ERRORS * standard_error]


def _speed(run: Run) -> float | None:
    return run["steps"] / run["simulate"] if "steps" in run else None


def parts(section: Result) -> list[str]:
    runs = section["simulations"]

    def row(run: Run) -> list[str]:
        speed, ours = _speed(run), run["solver"] != PEER
        return [
            f"factored-mse, {run['method']}" if ours else PEER,
            "{:.1f} ({:.1f} to {:.1f})".format(run["value"], *run["interval"]) if speed else "",
            count(run.get("episodes")),
            duration(run.get("simulate")),
            number(speed) if speed else "",
            ratio(speed, _speed(runs[-1])) if ours else "",
            duration(run.get("why")),
            size(run.get("memory")),
            "" if run["status"] == "done" else run["status"],
        ]

    header = ["simulator", "mean return", "runs", "time", "steps a second", "over pyRDDLGym", "why", "memory", "ended"]
    verdict = {True: "The means agree.", False: "**The means differ.**", None: "The means could not be compared."}
    return [
        f"{section['model']}, rebooting the first computer that is down. Each has one thread. Its time includes the "
        "policy's but not reading the files. Ours is all of `estimate`, with its default options and 95% interval; "
        f"pyRDDLGym's interval is {_STANDARD_ERRORS} standard errors each way.",
        table(header, map(row, runs)),
        verdict[agree(section)],
    ]
