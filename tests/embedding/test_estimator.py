import pickle

import dask
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial import procrustes
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import dcomp
from dcomp import Comparisons, DcompWarning, Embedding, InputError
from dcomp.data.table import cache
from dcomp.models.embedding import graph
from dcomp.models.embedding.kernels import LOSSES
from tests.reference import embedding as reference


def simulate(n=25, size=1500, dim=2, flip=0.1, width=3, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, dim))
    rows = rng.random((size, n)).argsort(axis=1)[:, :4]
    if width == 3:
        rows[:, 2] = rows[:, 0]
    near, far = reference.squared_distances(points, rows)
    swap = (near > far) ^ (rng.random(size) < flip)
    rows[swap] = rows[swap][:, [2, 3, 0, 1]]
    return points, rows, rng.integers(1, 4, size)


def table_of(rows, votes=None, **options):
    return Comparisons.from_array(rows, "quadruplet", counts=votes, **options)


@pytest.mark.parametrize("width", [3, 4])
@pytest.mark.parametrize("method", LOSSES)
def test_recovers_the_points_behind_noisy_answers(method, width):
    points, rows, votes = simulate(width=width, size=4000)
    table = table_of(rows, votes)
    model = Embedding(method).fit(table.to_kind("triplet") if width == 3 else table)
    found = model.embedding_.to_numpy()
    # Random flips distort FORTE most: its loss grows with the squared distance of a wrong answer.
    assert procrustes(points, found)[2] < (0.12 if method == "forte" else 0.05)
    truth = min(reference.loss(method, scale * points, rows, votes) for scale in np.geomspace(0.1, 100, 30))
    assert model.loss_ < truth / votes.sum()
    assert model.loss_ == pytest.approx(reference.loss(method, found, rows, votes) / votes.sum())
    assert model.score(table) == reference.agreement(found, rows, votes)


def test_forte_reaches_the_loss_of_projected_gradient_descent():
    _, rows, votes = simulate(n=15, size=600)
    projected = reference.forte_by_projection(rows, votes, 15, 2)
    expected = reference.loss("forte", projected, rows, votes) / votes.sum()
    assert Embedding("forte").fit(table_of(rows, votes)).loss_ == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", LOSSES)
def test_material_agrees_with_the_test_votes(shared, method):
    train, test = (dcomp.read(shared / f"data/material/{name}.csv") for name in ("train", "test"))
    assert Embedding(method).fit(train).score(test) >= 0.775


@pytest.mark.parametrize("method", LOSSES)
def test_one_dimension_orders_the_levels_of_a_difference_scale(shared, method):
    scale = Embedding(method, 1).fit_transform(dcomp.read(shared / "data/mlds/kktriad.csv"))
    assert abs(scale.reset_index().corr("spearman").loc["item", "x1"]) > 0.9


def test_a_small_table_gets_enough_starts_to_leave_a_common_local_minimum(shared):
    table = dcomp.read(shared / "data/mlds/kk1.csv")
    assert Embedding("forte", 1, n_init=1).fit(table).loss_ > 0.37
    assert Embedding("forte", 1).fit(table).loss_ < 0.36


@pytest.mark.parametrize("sample_rows", [100, 600, 10_000], ids=["all-rows", "refined", "one-task"])
def test_order_partitions_and_repeats_change_no_bit(monkeypatch, sample_rows):
    monkeypatch.setattr(graph, "SAMPLE_ROWS", sample_rows)
    points, rows, votes = simulate()
    model = Embedding(n_init=1)
    expected = model.fit_transform(table_of(rows, votes))
    assert model.loss_ == pytest.approx(
        reference.loss("tste", expected.to_numpy(), rows, votes) / votes.sum()
    )
    assert procrustes(points, expected)[2] < 0.1
    shuffled = np.random.default_rng(0).permutation(rows.repeat(votes, axis=0))
    pd.testing.assert_frame_equal(
        model.fit_transform(table_of(shuffled, npartitions=9)), expected, check_exact=True
    )


def test_a_table_beyond_memory_goes_through_scratch_and_cleans_up(monkeypatch, tmp_path):
    monkeypatch.setattr(graph, "SAMPLE_ROWS", 600)
    table = table_of(*simulate()[1:], npartitions=3)
    expected = Embedding().fit_transform(table)
    monkeypatch.setattr(cache, "worker_memory", lambda: 1)
    with dask.config.set({"dcomp.scratch": str(tmp_path / "scratch")}):
        assert Embedding().fit_transform(table).equals(expected)
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(("sample_rows", "memory"), [(10_000, 10**9), (600, 10**9), (600, 1)])
def test_a_cluster_gives_the_same_bits(request, monkeypatch, sample_rows, memory):
    monkeypatch.setattr(graph, "SAMPLE_ROWS", sample_rows)
    monkeypatch.setattr(cache, "worker_memory", lambda: memory)
    table = table_of(*simulate()[1:], npartitions=4)
    local = Embedding().fit(table)
    score = local.score(table)
    request.getfixturevalue("client")
    assert Embedding().fit_transform(table).equals(local.embedding_)
    assert local.score(table) == score


def test_more_starts_never_do_worse_and_seeds_differ():
    table = table_of(*simulate(dim=5, size=400, seed=1)[1:])
    losses = [Embedding(n_components=1, n_init=starts).fit(table).loss_ for starts in (1, 3, 12)]
    assert losses[0] >= losses[1] >= losses[2]
    assert losses[0] > losses[2]
    assert not Embedding(random_state=1).fit_transform(table).equals(Embedding().fit_transform(table))


def test_follows_scikit_learn():
    table = table_of(*simulate()[1:])
    model = Embedding("soe", 3, n_init=1)
    with pytest.raises(NotFittedError):
        model.score(table)
    coordinates = model.fit_transform(table)
    assert list(coordinates.columns) == ["x1", "x2", "x3"]
    assert coordinates.index.name == "item"
    assert coordinates.std().is_monotonic_decreasing
    assert clone(model).fit_transform(table).equals(coordinates)
    assert pickle.loads(pickle.dumps(model)).score(table) == model.score(table)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_fit_tree_is_average_linkage_on_the_coordinates(metric):
    model = Embedding()
    tree = model.fit_tree(table_of(*simulate()[1:]), metric=metric)
    expected = linkage(model.embedding_, "average", metric)
    np.testing.assert_array_equal(np.sort(tree.linkage[:, :2]), np.sort(expected[:, :2]))
    assert tree.items.equals(model.embedding_.index)


def test_fit_tree_by_angle_takes_an_item_without_answers_and_no_other_metric():
    table = Comparisons.from_array(simulate()[1], "quadruplet", items=range(26))
    with pytest.warns(DcompWarning, match="no coordinates: 25"):
        assert len(Embedding().fit_tree(table, metric="cosine").items) == 26
    with pytest.raises(InputError, match="not 'angle'"):
        Embedding().fit_tree(table, metric="angle")


def test_score_matches_items_by_id_and_leaves_out_strangers():
    _, rows, votes = simulate()
    model = Embedding().fit(table_of(rows, votes))
    kept = (rows > 4).all(axis=1)
    frame = pd.DataFrame([*rows[kept].astype(str), ["5", "new", "6", "7"]]).assign(count=[*votes[kept], 99])
    frame.columns = ["near1", "near2", "far1", "far2", "count"]
    with pytest.warns(DcompWarning, match="no coordinates: new"):
        score = model.score(Comparisons.from_frame(frame, "quadruplet"))
    assert score == reference.agreement(model.embedding_.to_numpy(), rows[kept], votes[kept])
    with pytest.raises(InputError, match="ids match"):
        model.score(table_of(rows + 100))


def test_an_item_without_answers_has_no_coordinates():
    table = table_of(simulate()[1], items=range(26))
    with pytest.warns(DcompWarning, match="no answers, and so no coordinates: 25"):
        coordinates = Embedding().fit_transform(table)
    assert coordinates.isna().any(axis=1).tolist() == [False] * 25 + [True]


def test_warns_where_the_answers_cannot_fix_the_result():
    rows = simulate()[1]
    with pytest.warns(DcompWarning, match="2 groups"):
        Embedding().fit(table_of(np.vstack([rows, rows + 25])))
    with pytest.warns(DcompWarning, match="1 distinct answers cannot fix 8"):
        Embedding().fit(table_of(rows[:1] * 0 + [0, 1, 2, 3]))
    with pytest.warns(DcompWarning, match="still improving after 1 "):
        Embedding(max_iter=1).fit(table_of(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "tsne"}, "tste, forte, soe"),
        ({"n_components": 25}, "at most 24 dimensions"),
        ({"n_components": 10**12}, "at most 24 dimensions"),
        ({"n_components": 0}, "dimensions must be a whole number"),
        ({"n_components": 2.5}, "dimensions must be a whole number"),
        ({"n_init": 0}, "starts"),
        ({"tol": float("nan")}, "tol"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_refuses_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        Embedding(**options).fit(table_of(simulate()[1]))


def test_refuses_what_is_no_table_of_votes():
    rows = simulate()[1]
    with pytest.raises(InputError, match="not ndarray"):
        Embedding().fit(rows)
    with pytest.raises(InputError, match="no votes"):
        Embedding().fit(dcomp.oracles.Points(np.ones((5, 2))).sample("triplet", 9))
    with pytest.raises(InputError, match="at most 3 dimensions"):
        Embedding(n_components=4).fit(table_of(np.array([[0, 1, 2, 3]]), items=range(9)))
