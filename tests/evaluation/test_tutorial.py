"""The tutorial runs in a real kernel, where the toys stand in for the weather datasets."""

import json

import pytest

from workspaces import REPOSITORY

TUTORIAL = REPOSITORY / "docs/tutorial.ipynb"
MOST_LINES = 15


def test_the_experiment_is_short():
    cells = json.loads(TUTORIAL.read_text())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    experiment = [cell for cell in code if "method" not in cell["metadata"].get("tags", [])]
    lines = [line for cell in experiment for line in cell["source"] if line.strip()]
    assert len(experiment) == len(code) - 1
    assert 0 < len(lines) <= MOST_LINES


@pytest.mark.slow
def test_it_tunes_a_new_method_and_writes_a_table_and_a_figure(built, tmp_path):
    nbclient = pytest.importorskip("nbclient")
    nbformat = pytest.importorskip("nbformat")
    text = TUTORIAL.read_text().replace("../release/candidate", str(built.candidate))
    notebook = nbformat.reads(text.replace("weather", "toy"), as_version=4)
    nbformat.validate(notebook)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    results, frame, figure = (output["data"] for output in outputs if "data" in output)
    assert "ridge=" in results["text/html"]
    assert "false_edge_share" in frame["text/html"]
    assert "image/png" in figure
    assert "\nours & " in (tmp_path / "leaderboard/table.tex").read_text()
    assert (tmp_path / "leaderboard/scores.pdf").read_bytes().startswith(b"%PDF")
    for board in json.loads((tmp_path / "leaderboard/leaderboard.json").read_text())["boards"]:
        (ours,) = (result for result in board["standings"] if result["method"] == "ours")
        assert (ours["runs"], ours["tuning"]["tried"]) == ({"answered": 1}, 4)
