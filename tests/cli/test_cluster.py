import json

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_valid_linkage

import dcomp
from dcomp.workflows.cluster import write_tree_folder

PLACES = {"007": 0, "NA": 1, "it's": 3, "x y": 50, "zed": 54}


@pytest.fixture
def survey(tmp_path):
    points = dcomp.oracles.Points([[place] for place in PLACES.values()], ids=list(PLACES))
    points.sample("triplet", share=1).to_frame().compute().to_csv(tmp_path / "survey.csv", index=False)
    return tmp_path / "survey.csv"


def clusters_in(folder):
    return pd.read_csv(folder / "items.csv", dtype={"item": str}, keep_default_na=False).to_numpy().tolist()


def test_the_folder_holds_one_tree_in_every_form(cli, survey, tmp_path):
    out = tmp_path / "new" / "tree"
    result = cli("cluster", survey, "--clusters", 2, "--out", out)
    assert result.exit_code == 0, result.stderr
    assert "007, NA, it's" in result.stdout
    model, linkage = dcomp.Hierarchy().fit(dcomp.read(survey)), pd.read_csv(out / "linkage.csv")
    assert list(linkage) == ["left", "right", "height", "size"]
    assert is_valid_linkage(linkage.to_numpy())
    assert np.array_equal(linkage, model.tree_.linkage)
    assert clusters_in(out) == [["007", 0], ["NA", 0], ["it's", 0], ["x y", 1], ["zed", 1]]
    assert (out / "tree.nwk").read_text() == model.tree_.to_newick() + "\n"
    assert dcomp.Tree.load(out) == model.tree_
    summary = json.loads((out / "summary.json").read_text())
    assert summary == {"linkage": "regraft", "revenue": model.revenue_, "items": 5, "rows": 30}


@pytest.mark.parametrize(
    "text",
    [
        "item,cluster\n007,a\nzed,a\nNA,\n",
        "Cluster;note;Item\r\n1;;007\r\n1;far;zed\r\n",
        "name,group\n007,a\nzed,a\n",
        "007,a\nzed,a\n",
        "NA,b\nzed,a\n007,a\n",
        "zed,a\n007,a\nNA,b\n",
    ],
)
def test_initial_clusters_stay_whole(cli, survey, tmp_path, text):
    (tmp_path / "init.csv").write_text(text)
    result = cli("cluster", survey, "--init", tmp_path / "init.csv", "--clusters", 4, "--out", tmp_path)
    assert result.exit_code == 0, result.stderr
    assert [cluster for _, cluster in clusters_in(tmp_path)] == [0, 1, 2, 3, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,cluster\nzed,a\nzed,b\n", "overlap in these items: zed"),
        ("item,cluster\nzed,a\n7,a\n", "does not have: 7"),
        ("item,cluster\nzed,a\n,b\n", "has no item"),
        ("item,cluster\nzed,\nNA,\n", "no item has a cluster"),
        ("name,group,note\nzed,a,1\n", "two columns"),
    ],
)
def test_bad_initial_clusters_write_nothing(cli, survey, tmp_path, text, message):
    (tmp_path / "init.csv").write_text(text)
    result = cli("cluster", survey, "--init", tmp_path / "init.csv", "--out", tmp_path / "tree")
    assert (result.exit_code, (tmp_path / "tree").exists()) == (2, False)
    assert message in result.stderr


def test_points_with_a_budget(cli, tmp_path):
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((30, 2)))
    arguments = ["cluster", tmp_path / "points.npy", "--kind", "points", "--budget", 300, "--out", tmp_path]
    assert cli(*arguments, "--linkage", "4kal-active").exit_code == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["revenue"] is None
    assert 200 < summary["rows"] <= 300
    stopped = cli(*arguments, "--linkage", "complete")
    assert stopped.exit_code == 1
    assert "budget of 300" in stopped.stderr


def test_a_file_is_no_folder(cli, survey):
    before = survey.read_bytes()
    assert cli("cluster", survey, "--out", survey).exit_code == 2
    assert survey.read_bytes() == before


def test_an_interrupted_write_leaves_no_summary(survey, tmp_path, monkeypatch):
    model = dcomp.Hierarchy().fit(dcomp.read(survey))
    write_tree_folder(model, tmp_path)
    monkeypatch.setattr(dcomp.Tree, "save", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_tree_folder(model, tmp_path)
    assert not (tmp_path / "summary.json").exists()
