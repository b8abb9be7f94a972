import json
import shutil
import subprocess
import sys
import types
from importlib import metadata
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("examples/notebooks/*.ipynb"))
each = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]


def set_up(location=""):
    source = "".join(code_cells(NOTEBOOKS[0])[0]["source"])
    exec(source.replace('LOCATION = ""', f"LOCATION = {location!r}"), {})


@each
def test_a_notebook_has_no_outputs_and_the_common_set_up(path):
    cells = code_cells(path)
    assert not any(cell["outputs"] or cell["execution_count"] for cell in cells)
    assert cells[0]["source"] == code_cells(NOTEBOOKS[0])[0]["source"]


def test_outside_a_clone_the_set_up_asks_for_a_location(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RuntimeError, match="Set LOCATION"):
        set_up()


def test_the_install_keeps_the_jax_that_it_finds(monkeypatch):
    calls = []
    found = [types.SimpleNamespace(name=name, version="0.11.1") for name in ("jax", "jaxlib")]
    monkeypatch.setattr(metadata, "distributions", lambda: found)
    monkeypatch.setattr(subprocess, "run", lambda line, **_: calls.append(line) or subprocess.CompletedProcess(line, 0))
    set_up(str(ROOT))
    assert calls == [(sys.executable, "-m", "pip", "install", ROOT.resolve(), "jax==0.11.1", "jaxlib==0.11.1")]


@pytest.mark.slow
@pytest.mark.hub
@each
def test_a_notebook_runs_in_a_clone_and_shows_pictures(path, tmp_path):
    import nbclient
    import nbformat

    for folder in "examples", "train":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("runs"))
    notebook = nbclient.execute(nbformat.read(path, as_version=4), cwd=tmp_path / "examples/notebooks")
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    figures = [data for data in shown if data.get("text/plain", "").startswith("<Figure")]
    assert len(figures) >= 2 and all("image/png" in data for data in figures)
