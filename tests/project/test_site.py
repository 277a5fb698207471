"""The manual builds as a site with no broken link or anchor, and its reference has every public name."""

import inspect
import re
import subprocess
import sys

import pytest
from conftest import ROOT

import factored_mse as fm


def public_names():
    """`Occupancy` points to `Diagram` for what it inherits, and other classes list it."""
    for name in fm.__all__:
        yield name
        thing = getattr(fm, name)
        if inspect.isclass(thing) and not issubclass(thing, (tuple, Exception)):
            members = vars(thing) if thing is fm.Occupancy else dir(thing)
            yield from (f"{name}.{member}" for member in members if not member.startswith("_"))


@pytest.mark.slow
def test_the_site_builds_with_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr

    pages = {page.name: page.read_text(encoding="utf-8") for page in tmp_path.glob("*.html")}
    documented = set(re.findall(r'id="factored_mse\.([\w.]+)"', pages["reference.html"]))
    assert "Solution.q_values" in documented
    assert set(public_names()) - documented == set()
    assert "<blockquote>" not in pages["reference.html"], "an example's >>> was read as a quotation"
    assert [name for name, html in pages.items() if re.search(r"```|<code>(toml|lisp) ", html)] == []
