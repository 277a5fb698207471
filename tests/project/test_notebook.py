"""The tutorial's notebook runs, and its results show as HTML."""

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient

NOTEBOOK = ROOT / "docs" / "tutorial.ipynb"


@pytest.mark.slow
def test_the_tutorial_runs_and_shows_its_results_as_html(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "the notebook is shipped without outputs"

    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": str(tmp_path)}}).execute()

    results = {
        cell.source.splitlines()[-1]: output.data
        for cell in cells
        for output in cell.outputs
        if output.output_type == "execute_result"
    }
    assert [line for line, data in results.items() if "text/html" not in data] == []
    html = {line: data["text/html"] for line, data in results.items()}
    assert "<table" in html['solution.why(state, rival="wade")']
    assert "<polyline" in html["hypo"]
    assert '<ol class="terms"' in html["solution.explain(state)"]
    assert '<svg class="diagram"' in html["solution.policy_diagram()"]
    assert 'href="http://127.0.0.1:' in html["explorer"]
