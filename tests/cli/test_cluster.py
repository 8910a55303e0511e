import json

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_valid_linkage

import dcomp
from dcomp.fronts.commands.cluster import write_tree_folder
from tests.hierarchy.cases import sparse_case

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
    assert "2 clusters: they are the tree's cut." in result.stdout.splitlines()
    model, linkage = dcomp.Hierarchy().fit(dcomp.read(survey)), pd.read_csv(out / "linkage.csv")
    assert list(linkage) == ["left", "right", "height", "size"]
    assert is_valid_linkage(linkage.to_numpy())
    assert np.array_equal(linkage, model.tree_.linkage)
    assert clusters_in(out) == [["007", 0], ["NA", 0], ["it's", 0], ["x y", 1], ["zed", 1]]
    assert (out / "tree.nwk").read_text() == model.tree_.to_newick() + "\n"
    assert dcomp.Tree.load(out) == model.tree_
    summary = json.loads((out / "summary.json").read_text())
    assert summary.pop("provenance")["options"]["clusters"] == 2
    assert summary == {
        **{"linkage": "auto", "revenue": model.revenue_, "items": 5, "rows": 30},
        **{"via": "answers", "via_reason": model.via_reason_},
        **{"clusters": 2, "clusters_reason": "they are the tree's cut"},
        "clusters_summary": dcomp.Hierarchy(n_clusters=2).fit(dcomp.read(survey)).clusters_summary_,
        "separate": 0,
    }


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


def test_groups_and_support_have_files_which_a_later_run_removes(cli, survey, tmp_path):
    out = tmp_path / "tree"
    result = cli("cluster", survey, "--clusters", 2, "--resamples", 4, "--out", out)
    assert "By the answers" in result.stderr
    assert "Of its 3 branches" in result.stdout
    assert list(pd.read_csv(out / "confidence.csv")) == ["item", "cluster", "confidence"]
    assert list(pd.read_csv(out / "medoids.csv")) == [
        "cluster",
        "size",
        "medoid",
        "confidence",
        "separate",
        "nearest",
    ]
    support = pd.read_csv(out / "support.csv")
    assert list(support) == ["merge", "size", "support", "strict_support"]
    assert np.allclose(support["support"], dcomp.Tree.load(out).support)
    assert cli("cluster", survey, "--out", out).exit_code == 0
    assert sorted(path.name for path in out.glob("*.csv")) == ["items.csv", "linkage.csv"]


def test_a_later_run_goes_on_from_an_earlier_folder(cli, tmp_path):
    answers, _, fitted = sparse_case()
    answers.to_frame().compute().to_csv(source := tmp_path / "answers.csv", index=False)
    write_tree_folder(fitted, out := tmp_path / "tree", space=fitted.space_)
    labels = 7 - fitted.labels_.to_numpy()
    labels[0] = 5
    fitted.tree_._with(labels, None).save(out / "tree.json")
    result = cli("cluster", source, "--clusters", "auto", "--previous", out, "--out", out)
    assert "1 item changed group" in result.stdout
    assert pd.read_csv(out / "moves.csv").to_numpy()[:, :3].tolist() == [[0, 5, 7]]
    space = dcomp.Space.load(out / "model.space")
    assert space.raters_ is None
    assert space.embedding_.corrwith(fitted.space_.embedding_).head(2).min() > 0.99
    assert cli("cluster", source, "--via", "answers", "--out", out).exit_code == 0
    assert not {"moves.csv", "model.space"} & {path.name for path in out.iterdir()}


def test_a_space_is_a_source(cli, tmp_path):
    _, _, model = sparse_case()
    model.space_.save(space := tmp_path / "three.space")
    result = cli("cluster", space, "--clusters", "auto", "--out", tmp_path)
    assert "3 clusters" in result.stdout
    assert pd.read_csv(tmp_path / "items.csv")["cluster"].tolist() == model.labels_.tolist()
    refused = cli("cluster", space, "--resamples", 5, "--out", tmp_path)
    assert (refused.exit_code, "leave out --resamples" in refused.stderr) == (2, True)


@pytest.mark.parametrize("clusters", ["0", "-2", "2.5", "many", "6"])
def test_a_bad_number_of_clusters_is_refused(cli, survey, tmp_path, clusters):
    assert cli("cluster", survey, "--clusters", clusters, "--out", tmp_path).exit_code == 2
