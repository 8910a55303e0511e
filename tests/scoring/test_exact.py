import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform

import dcomp
from dcomp.models.scoring import exact
from dcomp.oracles import Distances, Points
from tests.reference import scoring as naive

# A small grid gives duplicate points, and isosceles and equilateral triangles.
grids = arrays(int, st.tuples(st.integers(3, 10), st.just(2)), elements=st.integers(0, 3))
metrics = st.sampled_from(["euclidean", "cityblock", "chebyshev", "hamming"])


def scores_of(*arguments, **options):
    return dcomp.centrality(*arguments, **options).filter(like="_score").to_numpy()


@given(grids, metrics)
def test_scores_equal_the_definition_under_ties(points, metric):
    distances = cdist(points, points, metric)
    expected = naive.all_triples(distances)
    assert_allclose(scores_of(Points(points, metric)), expected)
    assert_allclose(scores_of(Distances(distances)), expected)
    assert_allclose(naive.all_triples_vectorised(distances), expected)


@pytest.mark.parametrize("levels", [1, 2, 5, 40, 10**9])
@pytest.mark.parametrize("band_edges", [400, 10**6])
def test_stripes_and_bands_do_not_change_the_scores(levels, band_edges, monkeypatch):
    monkeypatch.setattr(exact, "STRIPE_CELLS", 1)
    monkeypatch.setattr(exact, "BAND_EDGES", band_edges)
    distances = squareform(np.random.default_rng(levels).integers(levels, size=150 * 149 // 2) - 1.0)
    expected = naive.all_triples_vectorised(distances)
    assert_array_equal(scores_of(Distances(distances - np.eye(150) * 2)), expected)
    assert_array_equal(scores_of(Distances(distances - np.eye(150) * 2), "rank"), expected[:, :1])


def test_infinite_distances_are_longer_than_all_others():
    distances = squareform([1, np.inf, np.inf, np.inf, 2, 3])
    assert_allclose(scores_of(Distances(distances)), naive.all_triples(distances))


@pytest.mark.parametrize("metric", ["cosine", "correlation", "jensenshannon", "seuclidean", "mahalanobis"])
def test_every_stripe_uses_the_same_metric(metric, monkeypatch):
    monkeypatch.setattr(exact, "STRIPE_CELLS", 1)
    points = np.random.default_rng(0).random((70, 5))
    assert_allclose(
        scores_of(Points(points, metric)), naive.all_triples_vectorised(squareform(pdist(points, metric)))
    )


@given(grids, grids, metrics)
def test_new_points_equal_the_definition(reference, new, metric):
    between, from_new = cdist(reference, reference, metric), cdist(new, reference, metric)
    expected = np.array([naive.shares(row, between, range(len(reference))) for row in from_new])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "STRIPE_CELLS", 20)
        assert_allclose(scores_of(Points(reference, metric), new=new), expected)
    backwards = Distances(between, ids=range(len(reference), 0, -1))
    assert_allclose(scores_of(backwards, "rank", new=from_new), expected[:, :1])


def test_new_points_keep_their_ids_and_match_features_by_name():
    reference = pd.DataFrame({"x": [0, 1, 2, 9], "y": [0, 0, 0, 0]})
    scores = dcomp.centrality(
        Points(reference), new=pd.DataFrame({"y": [0, 50], "x": [3, 0]}, index=["in", "far"])
    )
    assert scores.central_score.to_dict() == {"in": 0.5, "far": 0}
    assert list(scores.central_n) == [12, 12]


def test_worker_processes_give_the_same_scores(client, monkeypatch):
    monkeypatch.setattr(exact, "STRIPE_CELLS", 20_000)
    points = np.random.default_rng(0).integers(9, size=(300, 3))
    distances = cdist(points, points)
    assert_array_equal(scores_of(Distances(distances)), naive.all_triples_vectorised(distances))
    with dask.config.set(scheduler="sync"):
        expected = scores_of(Points(points), new=points[:9])
    assert_array_equal(scores_of(Points(points), new=points[:9]), expected)


@pytest.mark.parametrize(("n", "message"), [(2, "at least 3 items"), (50_001, "at most 50,000 items")])
def test_too_few_or_too_many_items_are_refused(n, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.centrality(Points(np.arange(n)))
