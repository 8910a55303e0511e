import json
import shutil
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))

# Run in each notebook's kernel after its last cell, so that a notebook cannot pass with wrong results.
CHECKS = {
    "tour": """
assert dcomp.medoid(scores) == 44 and {21, 48, 53} <= set(dcomp.outliers(scores).index)
assert os.path.getsize("cars.html") > 500_000
""",
    "study": """
assert set(pilot_raters.index[pilot_raters["doubtful"]]) == {1, 2}
assert 10 <= raters["doubtful"].sum() <= 20 and raters["pattern"][16] == "opposite"
assert space.held_out_["accuracy"] > 0.72 and (explained["accuracy"] < 1 / 3 + 0.02).all()
assert groups.differ and groups.weights["x1"]["quick"] > groups.weights["x1"]["slow"]
assert hierarchy.support_ is not None and len(list(OUT.glob("*.pdf"))) == 4
""",
    "centrality": """
assert (spearman.mean() * [-1, -1, 1] > 0.99).all()
assert all(result["least central"] == [300, 301] for result in found.values())
assert medoids["rank"] == medoids["central"] == 0 != medoids["outlier"]
assert (16 * rank.loc[[0, 2]]).round(1).tolist() == [8, 9]
assert {name: len(files) for name, files in own.items()} == {"first": 12, "second": 12}
""",
    "clustering": """
by_delta = planted.query("p == 0.01").pivot_table("AARI", "linkage", "delta")
assert len(by_delta) == 7 and (by_delta[0.2] > by_delta[0.06]).all()
assert revenues.loc["4al", "all answers"] == 152_198
""",
    "boosting": """
assert all(model.history_["validation_error"].dropna().iloc[-1] < 0.3 for model in models.values())
assert quality["per-label"]["precision@1"] > quality["commonest genres"]["precision@1"] + 0.2
""",
    "features": """
assert (results["before"].drop("labels") < 0.5).all() and (results["after"] > 0.9).all()
assert results.loc["labels", "after"] > results.loc["labels", "before"]
""",
    "scale": """
assert (answers.n_rows, answers.version) == (400_000, 2)
assert adjusted_rand_score(clusters, tree.cut(8)) > 0.95
""",
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_is_stored_without_outputs_and_has_one_size_parameter(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    (parameters,) = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    assert 'SIZE = os.environ.get("DCOMP_SIZE", "small")' in "".join(parameters["source"])


@pytest.mark.notebook
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_runs_whole_at_the_small_size(path, shared, tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    for car in range(1, 25):
        category = tmp_path / "pictures" / ("first" if car % 2 else "second")
        category.mkdir(parents=True, exist_ok=True)
        shutil.copy(shared / f"data/car/images/{car}.jpg", category)
    settings = {
        "DCOMP_SIZE": "small",
        "DCOMP_DATA": shared / "data",
        "DCOMP_GLASS": shared / "data/glass/glass.csv",
        "DCOMP_MOVIELENS": shared / "data/movielens-small",
        "DCOMP_IMAGES": tmp_path / "pictures",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    for name in ("DCOMP_STORE", "DASK_SCHEDULER_ADDRESS", "MPLBACKEND"):
        monkeypatch.delenv(name, raising=False)

    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[path.stem]))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "Dashboard: http://127.0.0.1:" in printed
    assert "Skipped" not in printed
    assert "Sending large graph" not in printed
    assert any("image/png" in output.get("data", {}) for output in outputs)
