from pathlib import Path

import pytest
from click.testing import CliRunner

import factored_mse as fm
from factored_mse._cli import main

ROOT = Path(__file__).parent.parent
FORD = ROOT / "domains" / "ford.spudd"
FORD_WITH_A_HUGE_COST = FORD.read_text().replace(
    "reward [+", "action fly place (placehome) boots (drying) cost (1e18) endaction reward [+"
)
SHARED = ROOT.parent / "shared" / "spudd"
ENGINES = ["compiled", "dense", "explicit", "flat"]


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
