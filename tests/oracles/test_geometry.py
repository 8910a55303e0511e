import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import dcomp
from dcomp.data.oracles import points
from dcomp.oracles import Distances, Points

POINTS = np.random.default_rng(0).integers(1, 5, size=(80, 3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", lambda one, two: abs(one - two).max()])
@pytest.mark.parametrize("questions", [5, 7000])
@pytest.mark.parametrize("most_to_tabulate", [0, 100])
def test_every_route_to_a_distance_gives_the_same_answer(metric, questions, most_to_tabulate, monkeypatch):
    monkeypatch.setattr(points, "_MOST_POINTS_TO_TABULATE", most_to_tabulate)
    a, b, c, d = np.random.default_rng(1).integers(80, size=(4, questions))
    between = cdist(POINTS, POINTS, metric)
    expected = np.sign(between[c, d] - between[a, b])
    assert_array_equal(Points(POINTS, metric).compare(a, b, c, d), expected)
    assert_array_equal(Distances(between).compare(a, b, c, d), expected)


def test_items_are_in_sorted_id_order():
    frame = pd.DataFrame({"x": [0, 1, 5]}, index=["b", "10", "9"])
    between = pd.DataFrame(cdist(frame, frame), frame.index, frame.index)
    for oracle in (Points(frame), Distances(between), Distances(between[["9", "b", "10"]])):
        assert list(oracle.items) == ["9", "10", "b"]
        assert oracle.distances(np.array([0]), np.arange(3)).tolist() == [[0, 4, 5]]


def test_rounding_does_not_make_a_matrix_asymmetric():
    between = Distances([[0, 1, 2], [1 + 1e-12, 0, 3], [2, 3, 0]]).distances(np.arange(3), np.arange(3))
    assert_array_equal(between, between.T)


def test_similarities_are_refused():
    with pytest.raises(dcomp.InputError, match="similarity matrix"):
        Distances([[1, 0.5, 0.2], [0.5, 1, 0.1], [0.2, 0.1, 1]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Points([[0, 1], [2, np.nan]]), "NaN in row 2, column 2"),
        (lambda: Points([["a", "b"]]), "table of numbers"),
        (lambda: Points([]), "one row of features"),
        (lambda: Points(POINTS, "nearness"), 'Unknown metric "nearness"'),
        (lambda: Points([1, 2, 3], ids=[7, "7.0", 8]), "repeated: 7"),
        (lambda: Points([1, 2, 3], ids=[7]), "1 ids for 3 rows"),
        (lambda: dcomp.centrality(Points([[0, 0], [1, 2], [2, 1]], "cosine")), "row of zeros"),
        (lambda: dcomp.centrality(Points(POINTS), new=[[1, 2]]), "3 features"),
        (lambda: Distances(np.zeros((3, 4))), "must be square"),
        (lambda: Distances([[0, 1], [2, 0]], ids="ab"), "from a to b it has 1, and back 2"),
        (lambda: Distances([[0, np.nan], [np.nan, 0]]), "NaN in row 1, column 2"),
    ],
)
def test_bad_geometry_is_named(make, message):
    with pytest.raises(dcomp.InputError, match=message):
        make()
