import gc
from pathlib import Path

import pytest
import reductions
from click.testing import CliRunner

import factored_mse as fm
from factored_mse._cli import main
from factored_mse._engines.compiled import refinement

pytest.register_assert_rewrite("conformance_checks")

gc.set_threshold(20_000, 20, 100)  # the suite keeps many solutions, which the collector need not scan so often

ROOT = Path(__file__).parent.parent
FORD = ROOT / "domains" / "ford.spudd"
FORD_WITH_A_HUGE_COST = FORD.read_text().replace(
    "reward [+", "action fly place (placehome) boots (drying) cost (1e18) endaction reward [+"
)
SHARED = ROOT.parent / "shared" / "spudd"
ENGINES = ["compiled", "dense", "explicit", "flat"]


def pytest_addoption(parser):
    help = "Turn the engines' reductions and shortcuts off, or use them on even the smallest models."
    parser.addoption("--reductions", choices=list(reductions.MODES), help=help)


def pytest_configure(config):
    if mode := config.getoption("--reductions"):
        reductions.MODES[mode](pytest.MonkeyPatch())


def slow_after(count, cases):
    """Cases for `parametrize`, of which the quick run takes only the first few."""
    rows = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [pytest.param(*row, marks=pytest.mark.slow if i >= count else ()) for i, row in enumerate(rows)]


@pytest.fixture
def ford():
    return fm.solve(fm.load(FORD))


@pytest.fixture
def loads(tmp_path):
    """Load a model from SPUDD text."""

    def load(text, **options):
        path = tmp_path / "model.spudd"
        path.write_text(text, encoding="utf-8")
        return fm.load(path, **options)

    return load


@pytest.fixture
def run():
    """Run the command line. An exception that is not an exit fails the test."""
    return lambda *arguments: CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )


@pytest.fixture
def solve(engine, monkeypatch):
    """For "blocks", the compiled engine is kept from the single states that it prefers for so small a model."""
    if engine == "blocks":
        monkeypatch.setattr(refinement, "_SINGLE_STATES_UP_TO", 0)
        monkeypatch.setattr(refinement.Refiner, "_little_merges", lambda *_: False)
        monkeypatch.setattr(refinement.Refiner, "_single_states_are_cheaper", lambda *_: False)
    return lambda mdp, **options: fm.solve(mdp, engine=engine.replace("blocks", "compiled"), **options)


@pytest.fixture
def ppddl(tmp_path):
    def load(text, metric="", extra="", **options):
        (path := tmp_path / "model.pddl").write_text(text.replace("METRIC", metric).replace("EXTRA", extra))
        return fm.load(path, **options)

    return load
