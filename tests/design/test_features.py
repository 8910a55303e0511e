"""Choosing questions with features, and for groups."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.table.kinds import SHOWN

# Three groups in a row, which touch.
PLACES = np.random.default_rng(0).normal(size=(300, 2)) * [0.25, 0.1] + np.arange(300)[:, None] % 3 * [1, 0]


def chosen(trials):
    return trials[trials["purpose"] == "chosen"]


def test_a_first_batch_holds_close_calls_and_need_not_connect():
    trials = dcomp.ask(features=PLACES, n_questions=100)
    gaps = {}
    for purpose, rows in trials.groupby("purpose"):
        left, right = (
            np.linalg.norm(PLACES[rows["anchor"]] - PLACES[rows[side]], axis=1) for side in ("left", "right")
        )
        gaps[purpose] = np.median(abs(left - right))
    assert len(chosen(trials)) == 90
    assert gaps["chosen"] < gaps["random"] / 3


def test_for_groups_the_anchors_lie_at_borders_and_the_options_on_both_sides():
    trials = chosen(dcomp.ask(features=PLACES, n_questions=300, goal="groups", n_clusters=3))
    anchor, left, right = (PLACES[trials[name], 0] for name in ("anchor", "left", "right"))
    to_border = abs(PLACES[:, :1] - [0.5, 1.5]).min(axis=1)
    assert np.quantile(to_border[trials["anchor"]], 0.9) < np.median(to_border)
    assert np.mean(abs(np.round(left) - np.round(right)) == 1) > 0.9
    assert np.mean((np.round(anchor) == np.round(left)) | (np.round(anchor) == np.round(right))) > 0.95


@pytest.mark.parametrize("kind", ["triplet", "quadruplet", "odd-one-out", "most-central"])
def test_tiny_groups_and_items_without_features_still_get_distinct_questions(kind):
    features = pd.DataFrame(PLACES[:10], index=list("abcdefghij"))
    options = {"goal": "groups", "n_clusters": 7, "kind": kind, "random_share": 0}
    trials = dcomp.ask(items=list("abcdefghijkl"), features=features, n_questions=80, **options)
    shown = trials[list(SHOWN[kind])]
    assert len(shown.drop_duplicates()) == 80
    assert (shown.nunique(axis=1) >= 3).all()
    assert {"k", "l"} <= set(shown.to_numpy().ravel())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "groups"}, "go together"),
        ({"n_clusters": 3}, "go together"),
        ({"goal": "groups", "n_clusters": 300}, "below the number of items"),
        ({"goal": "medoid"}, "takes no `features=`"),
        ({"items": ["a", "b", "c"]}, "match no item"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.ask(features=PLACES, n_questions=10, **options)


def test_bad_features_cost_no_call():
    judge = dcomp.oracles.Active(lambda anchor, left, right: left, range(300), kind="triplet", budget=50)
    with pytest.raises(dcomp.InputError, match="NaN in row 1"):
        dcomp.collect(judge, features=PLACES * np.nan)
    assert judge.n_calls == 0


def test_the_commands_go_from_features_to_questions_a_space_and_a_linear_map(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("places.npy", PLACES)
    cli(
        "ask",
        "--features",
        "places.npy",
        "--goal",
        "groups",
        "--clusters",
        3,
        "--questions",
        50,
        "--out",
        "a.csv",
    )
    expected = dcomp.ask(features=PLACES, n_questions=50, goal="groups", n_clusters=3)
    assert pd.read_csv("a.csv")["anchor"].tolist() == expected["anchor"].tolist()

    assert "the features' own geometry" in cli("fit", "--features", "places.npy", "--out", "a.space").stdout
    cli("export", "a.space", "--linear-map", "map.npz")
    with np.load("map.npz") as saved:
        for name, array in dcomp.Space.load("a.space").linear_map_._asdict().items():
            np.testing.assert_array_equal(saved[name], array)

    np.save("new.npy", PLACES[:40] + 1)
    cli("place", "a.space", "--features", "new.npy", "--out", "new.csv")
    assert len(pd.read_csv("new.csv")) == 40
    np.save("new.npy", np.vstack([PLACES, PLACES]) + 1)
    assert (
        "with other features" in cli("place", "a.space", "--features", "new.npy", "--out", "b.space").stderr
    )
