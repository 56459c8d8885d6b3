"""Everything in examples/ runs, and each script draws the figure that the docs show."""

import json
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example_runs(script, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    shown = [path.name for path in ROOT.glob(f"docs/figures/{script.stem}.png")]
    assert [path.name for path in tmp_path.iterdir()] == shown
    assert shown or capsys.readouterr().out


def test_the_notebooks_cells_run_in_order(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads((ROOT / "examples/tour.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    plt.close("all")
    assert names["best"].score(names["X_test"], names["y_test"]) > 0.93
