"""dcomp train, predict and movielens."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dcomp import TripletBoost
from tests.boosting import simulated

TRAIN = ("train", "answers.csv", "--labels", "labels.csv", "--rounds", 300, "--model", "model")
PREDICT = ("predict", "answers.csv", "--model", "model")


@pytest.fixture
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points, classes = simulated.blobs()
    rows = np.vstack([simulated.triplets(points, 12_000), [[0, 1, 99]]])
    pd.DataFrame(rows, columns=["anchor", "near", "far"]).to_csv("answers.csv", index=False)
    labels = classes.rename_axis("item").rename("label")
    labels[:30].to_csv("labels.csv")
    return labels


def test_train_and_predict(cli, labels, tmp_path):
    assert "Trained 300 rounds on 30 items" in cli(*TRAIN, "--history", "history.csv").stdout
    assert pd.read_csv("history.csv")["round"].tolist() == list(range(1, 301))

    result = cli(*PREDICT, "--top", 2, "--out", "labels.out.csv", "--explain", "why.csv")
    assert "No label for 1 of 11 items." in result.stderr
    lines = (tmp_path / "labels.out.csv").read_text().splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("item,position,label,score,votes", "99,1,,,0", 22)
    top = (
        pd.read_csv("labels.out.csv", dtype={"label": str}).query("position == 1").set_index("item")["label"]
    )
    assert (top[:10] == labels[30:].astype(str)).mean() >= 0.8
    assert pd.read_csv("why.csv").groupby("item").size().to_dict() == dict.fromkeys(range(30, 40), 5)

    (tmp_path / "items.txt").write_text("35\n3\n")
    assert pd.read_csv(io.StringIO(cli(*PREDICT, "--items", "items.txt").stdout))["item"].tolist() == [35, 3]


@pytest.mark.slow
def test_a_sparse_table_and_new_items(cli, labels, tmp_path):
    points, classes = simulated.blobs(110)
    for name, rows in {
        "answers": simulated.triplets(points[:100], 3000),
        "later": simulated.triplets(points, 2000),
    }.items():
        pd.DataFrame(rows, columns=["anchor", "near", "far"]).to_csv(f"{name}.csv", index=False)
    np.save("features.npy", points)
    pd.DataFrame(points[:100]).rename_axis("item").add_prefix("x").to_csv("known.csv")
    assert "Through a space: only a space can use features." in cli(*TRAIN, "--features", "known.csv").stderr
    for source in (["later.csv"], ["--features", "features.npy"]):
        cli("predict", *source, "--model", "model", "--out", "out.csv", "--explain", "why.csv")
        predicted = pd.read_csv("out.csv", index_col="item")
        assert list(predicted) == ["position", "label", "score", "votes", "probability"]
        assert predicted.index.tolist() == list(range(30, 110))
        assert (predicted["label"] == classes[30:])[-10:].mean() >= 0.8
        assert pd.read_csv("why.csv")["inferred"].mean() > 0.9
    assert "probability" not in cli("predict", "--model", "model", "--no-probabilities").stdout

    TripletBoost.load("model").space_.save("fitted.space")
    assert "the source is one" in cli("train", "fitted.space", *TRAIN[2:]).stderr
    refused = cli("train", "fitted.space", *TRAIN[2:], "--via", "answers")
    assert (refused.exit_code, "--via space" in refused.stderr) == (2, True)


def test_a_model_by_the_answers(cli, labels):
    assert "By the answers: the table is dense" in cli(*TRAIN).stderr
    assert cli(*PREDICT, "--probabilities").stdout.startswith("item,position,label,score,votes,probability")
    assert "needs a SOURCE" in cli("predict", "--model", "model").stderr


def test_held_out_labels_cannot_reach_the_model(cli, labels, tmp_path):
    train = (*TRAIN, "--holdout", 0.3, "--via", "answers")
    result = cli(*train)
    assert "On 9 held-out items" in result.stdout
    assert "accuracy" in result.stdout
    before, trained = (tmp_path / "model").read_bytes(), TripletBoost.load("model").items_
    labels[:30].astype(object).where(labels.index[:30].isin(trained), "a|secret").to_csv("labels.csv")
    assert "recall@5" in cli(*train).stdout
    assert (tmp_path / "model").read_bytes() == before


@pytest.mark.slow
def test_warm_start_and_early_stopping(cli, labels, tmp_path):
    cli(*TRAIN)
    cli(*TRAIN, "--rounds", 111, "--model", "first")
    cli(*TRAIN, "--warm-start", "first", "--model", "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "model").read_bytes()
    stopping = ("--rounds", 9999, "--validation", 0.3, "--early-stopping", 50, "--via", "answers")
    assert "use the first" in cli(*TRAIN, *stopping).stdout


def test_a_warm_start_keeps_the_settings_of_its_model(cli, labels, tmp_path):
    cli(*TRAIN, "--votes", "shared", "--seed", 5, "--holdout", 0.2)
    cli(*TRAIN, "--votes", "shared", "--seed", 5, "--holdout", 0.2, "--rounds", 111, "--model", "first")
    cli(*TRAIN, "--warm-start", "first", "--holdout", 0.2, "--model", "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [("item,label\n1,a\n2,a\n", "same labels"), ("item,label\nx,a\ny,b\n", "None of the")],
)
def test_bad_labels(cli, labels, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    result = cli(*TRAIN)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "model").exists()


def test_bad_output_names_are_refused_before_training(cli, labels):
    for bad in (("--model", "."), ("--history", "history.png")):
        result = cli(*TRAIN, "--checkpoint", "checkpoint", *bad)
        assert result.exit_code == 2
        assert not Path("checkpoint").exists()


def test_a_file_that_is_no_model(cli, labels):
    result = cli("predict", "answers.csv", "--model", "labels.csv")
    assert result.exit_code == 2
    assert "not a dcomp model file" in result.stderr


def test_genres_from_simulated_ratings(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    genre, taste = np.arange(60) % 3, rng.integers(1, 6, (50, 3))
    user, film = np.nonzero(rng.random((50, 60)) < 0.5)
    pd.DataFrame({"userId": user, "movieId": film, "rating": taste[user, genre[film]]}).to_csv(
        "ratings.csv", index=False
    )
    pd.DataFrame(
        {"movieId": range(60), "title": "A", "genres": np.array(["War", "Drama", "Crime"])[genre]}
    ).to_csv("movies.csv", index=False)
    result = cli("movielens", ".", "--rounds", 300, "--splits", 2)
    assert ["mean", "1.000", "1.000"] in [line.split() for line in result.stdout.splitlines()]
    reading = ("ratings.csv", "--kind", "ratings", "--min-ratings", 5, "--model", "model")
    result = cli(
        "train",
        *reading,
        "--labels",
        "movies.csv",
        "--label-columns",
        "movieId,genres",
        "--rounds",
        300,
        "--holdout",
        0.3,
    )
    assert ["accuracy", "1.000"] in [line.split()[:2] for line in result.stdout.splitlines()]
    assert len(cli("predict", *reading).stdout.splitlines()) == 1 + 18
