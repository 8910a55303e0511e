import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

SURVEY = ["--kind", "most-central", "--choice", "chosen_center"]
SURVEY += ["--columns", "triplet_object_1,triplet_object_2,triplet_object_3"]


def frame_of(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.mark.parametrize("where", [[], ["--workers", "2"]])
def test_the_cars_get_their_known_scores(cli, shared, where):
    found = frame_of(cli("score", shared / "data/car/survey_data.csv", *SURVEY, "--via", "answers", *where))
    assert list(found.columns) == ["item", "central_score", "central_low", "central_high", "central_n"]
    assert (found["item"][0], list(found["item"][:-5:-1])) == (44, [48, 21, 53, 23])
    expected, found = pd.read_csv(shared / "expected/car_central_scores.csv"), found.sort_values("item")
    assert list(found.central_n) == list(expected.times_shown)
    assert list(found.central_score) == pytest.approx(list(expected.central_score), abs=1e-11)


def test_the_summary_keeps_a_car_with_one_much_repeated_question(cli, shared, tmp_path):
    result = cli(
        "score",
        shared / "data/car/survey_data.csv",
        *SURVEY,
        "--via",
        "answers",
        "--top",
        4,
        "--out",
        tmp_path / "s.csv",
    )
    lines = result.stdout
    assert lines.startswith("Medoid: 44,")
    assert (
        result.stderr.count("The question on 15, 18 and 53 has") == result.stderr.count("--cap-repeats") == 1
    )
    assert [line.split()[0] for line in lines.splitlines()[-4:]] == ["48", "21", "53", "23"]


def test_simulated_answers_recover_the_exact_scores(cli, tmp_path):
    points, answers = tmp_path / "points.csv", tmp_path / "answers"
    assert cli("simulate", "--items", 12, "--share", 1, "--truth", points, "--out", answers).exit_code == 0
    exact = frame_of(cli("score", points, "--kind", "points", "--id", "item"))
    counted = frame_of(cli("score", answers, "--scores", "rank,central,outlier", "--via", "answers"))
    pd.testing.assert_frame_equal(counted.filter(regex="item|score"), exact.filter(regex="item|score"))
    again = frame_of(cli("simulate", points, "--kind", "points", "--id", "item", "--share", 1))
    pd.testing.assert_frame_equal(again, pd.read_parquet(answers), check_dtype=False)


def test_the_planted_model_is_simulated_with_its_truth(cli, tmp_path):
    planted = [
        "--model",
        "planted",
        "--levels",
        1,
        "--cluster-size",
        4,
        "--sigma",
        0,
        "--truth",
        tmp_path / "t.csv",
    ]
    rows = frame_of(cli("simulate", *planted, "--ask", "quadruplet", "--share", 1)).to_numpy()
    clusters = pd.read_csv(tmp_path / "t.csv").level_1.to_numpy()[rows]
    assert len(rows) == 12 * 16
    assert np.all((clusters[:, 0] == clusters[:, 1]) & (clusters[:, 2] != clusters[:, 3]))


@pytest.mark.parametrize("by", [["--by", "site"], ["--by", "SITE"], ["--rater", "site", "--by", "site"]])
def test_scores_by_group(cli, tmp_path, by):
    (tmp_path / "a.csv").write_text("odd,other1,other2,Site\n1,2,3,y\n3,1,2,x\n")
    found = frame_of(cli("score", tmp_path / "a.csv", *by))
    assert found.iloc[:, :3].to_numpy().tolist() == [
        ["x", 1, 0], ["x", 2, 0], ["x", 3, 1], ["y", 2, 0], ["y", 3, 0], ["y", 1, 1],
    ]  # fmt: skip
    assert ": y ==\nMedoid: 2," in cli("score", tmp_path / "a.csv", *by, "--out", tmp_path / "s.csv").stdout


def test_ids_are_shown_as_text(cli, tmp_path):
    (tmp_path / "a.csv").write_text("center,other1,other2\n\x1b[2Jx,[bold]y,:smile:\n")
    shown = cli("score", tmp_path / "a.csv", "--out", tmp_path / "s.parquet").stdout
    assert "\x1b" not in shown
    assert all(text in shown for text in ("\\x1b[2Jx", "[bold]y", ":smile:"))


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (None, [], "in.csv"),
        ("anchor,near,far\n1,2,3\n", ["--kind", "pairs"], 'Unknown kind "pairs"'),
        ("a,b,c\n1,2,3\n", ["--kind", "triplet", "--columns", "a,b,zed"], "zed"),
        ("anchor,near,far\n", [], "empty"),
        ("anchor,near,far\n1,2,3\n1,,3\n", [], "row 3"),
        ("x,y\n1,2\n3,NaN\n4,5\n", ["--kind", "points"], "NaN"),
        ("0,1,2\n1,0,3\n", ["--kind", "distances", "--no-header"], "square"),
        (
            "center,other1,other2\n1,2,3\n",
            ["--scores", "rank", "--via", "answers"],
            "cannot identify the rank score",
        ),
        ("anchor,near,far\n1,2,3\n", ["--by", "site"], "site"),
    ],
)
def test_bad_input_is_named_and_spares_the_output(cli, tmp_path, content, options, cause):
    if content:
        (tmp_path / "in.csv").write_text(content)
    (tmp_path / "out.csv").write_text("before")
    result = cli("score", tmp_path / "in.csv", *options, "--out", tmp_path / "out.csv")
    assert (result.exit_code, result.stdout, (tmp_path / "out.csv").read_text()) == (2, "", "before")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--questions or --share"),
        (["--questions", 5, "--kind", "triplet"], "--ask"),
        (["--questions", 5, "--delta", 0.2], "--delta does not apply"),
        (["--questions", 5, "--metric", "cosine"], "--metric does not apply"),
    ],
)
def test_simulate_refuses_options_that_would_be_ignored(cli, options, cause):
    result = cli("simulate", *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_info_gives_json(cli, tmp_path):
    (tmp_path / "a.csv").write_text("anchor,near,far\n1,2,3\n1,3,2\n4,5,6\n4,4,6\n")
    found = json.loads(cli("info", tmp_path / "a.csv", "--json").stdout)
    expected = {
        "kind": "triplet",
        "rows": 3,
        "items": 6,
        "skipped": {"catch trial": 1},
        "components": 2,
        "agreement": 0,
    }
    assert {name: found[name] for name in expected} == expected
    assert found["coverage"] == 2 / 60


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dcomp", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "score" in done.stdout
    assert "typer" in imported
    assert not imported & {"dask", "numba", "numpy", "pandas", "pyarrow"}


def test_a_forgotten_choice_is_refused(cli, tmp_path):
    rows = ["1,2,3,2,2,3", "2,3,4,4,4,3", "3,4,1,4,1,4", "4,1,2,2,1,2"]
    (tmp_path / "a.csv").write_text("\n".join(["a,b,c,l,r", *(row[:6] + row[8:] for row in rows)]))
    (tmp_path / "b.csv").write_text("\n".join(["a,b,c,picked", *(row[:7] for row in rows)]))
    options = ["--kind", "triplet", "--columns", "a,b,c"]
    assert "--choice picked" in cli("score", tmp_path / "b.csv", *options).stderr
    assert "Warning" not in cli("score", tmp_path / "b.csv", *options, "--choice", "picked").stderr
    assert "Warning" not in cli("score", tmp_path / "a.csv", *options).stderr
