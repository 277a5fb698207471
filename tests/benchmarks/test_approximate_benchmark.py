"""The benchmark of fitted plans reads the optima, and notices a plan that is said to earn too much."""

from conftest import ROOT

from benchmarks.approximate import optima_in
from benchmarks.approximate_report import share, verdict

RUN = {"value": 8.0, "interval": [7.0, 9.0], "optimum": 10.0, "at_random": 0.0}


def test_the_optima_are_those_of_the_solved_instances():
    optima = optima_in((ROOT / "docs" / "benchmark" / "competitions" / "benchmark.md").read_text())
    assert optima["SysAdmin_1"] == 342.680464 and optima["Navigation_10"] < 0 and "SysAdmin_5" not in optima


def test_the_verdicts():
    assert (verdict(RUN), share(RUN), verdict(RUN | {"optimum": 6.0})) == ("", 0.8, "above the optimum")
    simulated = [RUN | {"simulation": {"mean": mean, "error": 0.1, "episodes": 100}} for mean in (9.3, 9.5)]
    assert list(map(verdict, simulated)) == ["confirmed", "differs"]
