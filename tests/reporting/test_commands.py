import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dcomp
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.item_files import read_names
from dcomp.data.io.readers.oracle_files import read_coordinates
from tests.reporting.pages import Page
from tests.reporting.samples import NAMES, answers_on, noise_for, quick_space


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers_on(NAMES).to_frame().compute().to_csv("answers.csv", index=False)
    return tmp_path / "answers.csv"


def test_embed_writes_the_estimators_coordinates(cli, source):
    result = cli("embed", source, "--method", "soe", "--dim", 3, "--seed", 4, "--starts", 2)
    expected = dcomp.Embedding("soe", 3, n_init=2, random_state=4).fit_transform(dcomp.read(source))
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout), index_col="item"), expected)


def test_embed_counts_held_out_answers_by_trial_beside_chance(cli, source):
    answers_on(NAMES, "odd-one-out").to_frame().compute().to_csv(source, index=False)
    result = cli("embed", source, "--holdout", 0.2, "--out", "map.parquet")
    places, test = pd.read_parquet("map.parquet").set_index("item"), dcomp.read(source).split(0.2)[1]
    odd, one, other = (places.loc[ids].to_numpy() for _, ids in test.to_frame().compute().items())
    lengths = [np.linalg.norm(a - b, axis=1) for a, b in [(one, other), (odd, one), (odd, other)]]
    right = np.mean(np.argmin(lengths, axis=0) == 0)
    assert f"it predicts {right:.1%} of {test.n_rows} answers" in result.stderr
    assert "chance is 33.3%" in result.stderr
    assert list(pd.read_parquet("map.parquet")) == ["item", "x1", "x2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["embed", "--dim", 20, "--out", "map.csv"], "at most 19 dimensions"),
        (["embed", "--method", "pca"], "tste, forte, soe"),
        (["embed", "--holdout", 1], "between 0 and 1"),
        (["embed", "--out", "map.png"], "cannot write this format"),
        (["embed", "--kind", "points"], "table of answers"),
        (["report", "--out", "answers.csv"], "ends in .html"),
        (["report", "--out", "a.html", "--images", "absent"], "not a folder"),
        (["report", "--out", "a.html", "--names", "answers.csv"], "columns item and name"),
        (["report", "--out", "a.html", "--tree", "absent"], "no tree at"),
        (["report", "--out", "a.html", "--coordinates", "answers.csv"], "not a number"),
        (["report", "--out", "a.html", "--space", "absent.space"], "absent.space"),
        (["report", "--out", "a.html", "--by", "country"], "country"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(cli, source, arguments, message):
    result = cli(*arguments, source)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.slow
def test_report_takes_pictures_and_the_results_of_other_commands(cli, source):
    (source.parent / "pictures").mkdir()
    for name, pixels in noise_for(NAMES[6:]).items():
        Image.fromarray(pixels).save(f"pictures/{name}.jpg")
    cli("cluster", source, "--linkage", "adds", "--out", "tree")
    cli("embed", source, "--dim", 1, "--out", "map.csv")
    quick_space(dcomp.read(source)).save("a.space")
    with source.open("a") as file:
        file.write("item 00,item 01,\n")
    result = cli(
        "report",
        source,
        "--images",
        "pictures",
        "--tree",
        "tree",
        "--coordinates",
        "map.csv",
        "--space",
        "a.space",
        "--skip-bad",
        "--out",
        "a.html",
    )
    page = Page(source.with_name("a.html").read_text("utf-8"))
    skipped, no_image = (
        line.removeprefix("Warning: ") for line in result.stderr.splitlines() if "Warning" in line
    )
    assert skipped in page.cautions("data")
    assert no_image.startswith("No image for")
    assert no_image in page.cautions("items")
    assert page.root.find(".//h1").text == "Report on comparisons"
    assert len(page.pictures) == 20
    assert page.data["tree"]["newick"] == dcomp.Tree.load("tree").to_newick()
    np.testing.assert_allclose(page.sheet()["map_x"], pd.read_csv("map.csv")["x1"], rtol=1e-2)
    assert "with --nonnegative, and pass it with --space." in page.text("dimensions")


@pytest.mark.parametrize(
    "text", ["item,x1,x2\noak,1,2\nash,3,4\nyew,,\n", "X2;X1;Item\n2;1;oak\n4;3;ash\n", "oak,1,2\nash,3,4\n"]
)
def test_a_map_is_read_whatever_the_order_of_its_columns(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    found = read_coordinates(str(tmp_path / "map.csv"), ReadOptions())
    assert found.T.to_dict("list") == {"oak": [1, 2], "ash": [3, 4]}


@pytest.mark.parametrize(
    "text",
    [
        "item,name\n1,007\n2,ice cream\n3,\n",
        "1,007\n2,ice cream\n",
        "Name;ID;class\n007;1;a\nice cream ;2;b\n",
        "word,number\n007,1\nice cream,2\n",
    ],
)
def test_names_are_read_whatever_the_layout_of_their_file(tmp_path, text, caplog):
    caplog.set_level("INFO", "dcomp")
    (tmp_path / "names.csv").write_text(text)
    found = read_names(tmp_path / "names.csv", pd.Index([1, 2, 3]))
    assert found.dropna().to_dict() == {1: "007", 2: "ice cream"}
    assert "which keep their ids: 3." in caplog.text


def test_names_that_count_from_0_do_not_go_to_items_that_count_from_1(tmp_path):
    (tmp_path / "names.csv").write_text("item,name\n0,ant\n1,bee\n2,cat\n")
    with pytest.raises(dcomp.InputError, match="a shift by one"):
        read_names(tmp_path / "names.csv", pd.Index([1, 2, 3]))
