"""The example notebook, in a real kernel."""

import nbformat
import polars as pl
import pytest
from nbclient import NotebookClient

from primetime import api
from support import FEW_TREES, ROOT


@pytest.mark.slow
def test_the_example_notebook_runs_and_its_ideas_outlive_the_kernel(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "competition.ipynb", as_version=4)
    sizes = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    sizes.source += f"\nUSERS, FOLDS = 40, 2\nPARAMS |= {FEW_TREES | {'pretrain_rows': 0}}"
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert printed.count("train and 8 test users") == 1
    assert printed.count("95% interval") == 4
    tables = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert any("vs best" in table for table in tables)

    folder = tmp_path / "competition"
    assert pl.read_csv(folder / "submission.csv").shape == (8, 29)
    taste = next(entry.name for entry in api.leaderboard(folder) if "+taste" in entry.name)
    tested = api.export(folder, f"test:{taste}")
    again = api.predict(folder, folder / "events.parquet", run=taste)
    assert again.join(tested, "user_id", "semi").sort("user_id").equals(tested)
