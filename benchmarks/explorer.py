"""Times the explorer's answer to a changed case, over the loopback address, and prints docs/explorer.md's table."""

import argparse
import contextlib
import io
import itertools
import json
import time
from statistics import median, quantiles
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

import factored_mse as fm

from .explanation_lengths import visited

_DIRECT = build_opener(ProxyHandler({}))


def milliseconds(url: str, state: dict[str, str], steps_left: int | None) -> float:
    """From the request to the last byte of the advice, its reasons, its charts and the marks on the case."""
    address, case = urlsplit(url), {f"s.{variable}": value for variable, value in state.items()}
    query = urlencode(case | ({} if steps_left is None else {"steps_left": str(steps_left)}))
    started = time.perf_counter()
    with _DIRECT.open(f"http://{address.netloc}/ask/advice?{address.query}&{query}", b"") as response:
        answer = json.load(response)
    if "error" in answer:
        raise RuntimeError(answer["error"])
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.explorer", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="EXAMPLE", default=["handwashing", "course-advising", "diabetes"])
    parser.add_argument("--cases", type=int, default=50, help="how many different ones to time")
    parser.add_argument("--warm-up", type=int, default=10, help="how many others to ask about first")
    options = parser.parse_args()
    print(f"| model | first case | warm, median | 9 in 10 within | slowest |\n|{' --- |' * 5}")
    for name in options.names:
        solution, cases = fm.solve(fm.load(f"example:{name}")), {}
        for state, steps_left in itertools.islice(visited(solution, 0), 100 * options.cases):
            if steps_left != 0:
                cases[*state.values(), steps_left] = state, steps_left
            if len(cases) == options.warm_up + options.cases:
                break
        with contextlib.redirect_stdout(io.StringIO()), solution.explore(browser=False, wait=False) as explorer:
            times = [milliseconds(explorer.url, *case) for case in cases.values()]
        warm = times[options.warm_up :]
        figures = times[0], median(warm), quantiles(warm, n=10, method="inclusive")[-1], max(warm)
        print(f"| {' | '.join([name, *(f'{figure:,.0f}' for figure in figures)])} |", flush=True)


if __name__ == "__main__":
    main()
