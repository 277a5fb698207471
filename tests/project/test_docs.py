"""The examples in the README and the docs run, and what they show is what is printed."""

import re
import shlex
import shutil

import pytest
from conftest import FORD, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.filterwarnings("ignore::factored_mse.ModelWarning")


def blocks(page):
    return re.findall(r"^```(\w+)(?: (\S+))?\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"python", "console"} & {b[0] for b in blocks(page)}], ids=lambda p: p.name
)
@pytest.mark.slow
def test_examples(page, run, tmp_path, monkeypatch):
    (tmp_path / "domains").mkdir()
    shutil.copy(FORD, tmp_path / "domains")
    monkeypatch.chdir(tmp_path)
    names, ran = {"__name__": "__main__"}, 0
    for language, file, code in blocks(page):
        if file:
            (tmp_path / file).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
            ran += 1
        elif language == "console":
            for command, shown in re.findall(r"^\$ factored-mse (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                result = run(*shlex.split(command))
                assert result.exit_code == 0, result.stderr
                assert re.fullmatch(re.escape(shown).replace(re.escape("...\n"), "(?s:.*)"), result.stdout) or not shown
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
