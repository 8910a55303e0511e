import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist

from dcomp import InputError
from dcomp.models.space import item_map as module
from dcomp.models.space.item_map import item_map
from dcomp.models.space.posterior import Posterior

LABELS = np.arange(240) % 8
CLOUDS = 8 * np.eye(8)[LABELS] + np.random.default_rng(0).normal(size=(240, 8))


def posterior_at(means, **others):
    return Posterior.of(means.astype(np.float32), np.full(means.shape, 1e-4, np.float32), **others)


def nearest(points, top=10):
    return cdist(points, points).argsort(axis=1)[:, 1 : top + 1]


def kept(points, truth):
    return (
        np.mean([len({*one} & {*other}) for one, other in zip(nearest(points), nearest(truth), strict=True)])
        / 10
    )


@pytest.mark.parametrize("widths", [[1], [2, 1], [3, 2, 0.01]])
def test_a_flat_space_keeps_its_distances(widths):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(len(widths),) * 2))[0]
    means = (np.random.default_rng(2).normal(size=(80, len(widths))) * widths) @ turn
    found = item_map(posterior_at(means))
    assert found.method == "plane"
    np.testing.assert_allclose(pdist(found.points), pdist(means), atol=0.03)


@pytest.mark.parametrize("most_sampled", [240, 100])
def test_a_wide_space_keeps_its_neighbours_and_says_how_many(most_sampled, monkeypatch):
    monkeypatch.setattr(module, "MOST_SAMPLED", most_sampled)
    found = item_map(posterior_at(CLOUDS))
    assert (found.method, found.deviations) == ("t-SNE", None)
    assert found.kept == pytest.approx(kept(found.points, CLOUDS), abs=0.005)
    assert found.kept > 0.5 > 0.3 > kept(CLOUDS[:, :2], CLOUDS)
    assert (LABELS[nearest(found.points)] == LABELS[:, None]).mean() > 0.99
    assert f"keeps {found.kept:.0%} of each item's 10 nearest" in found.caption
    assert np.array_equal(item_map(posterior_at(CLOUDS)).points, found.points)


def test_clouds_stay_apart_where_any_map_keeps_few_neighbours(monkeypatch):
    monkeypatch.setattr(module, "MOST_SAMPLED", 80)
    labels = np.arange(4000) % 8
    found = item_map(
        posterior_at(12 * np.eye(8, 40)[labels] + np.random.default_rng(0).normal(size=(4000, 40)))
    )
    assert found.kept < 0.08
    assert (labels[KDTree(found.points).query(found.points, [2])[1][:, 0]] == labels).mean() > 0.99


def test_unconnected_parts_lie_in_boxes_of_their_own_whatever_their_coordinates():
    parts = np.repeat(np.int32([0, 2, 5]), [150, 87, 3])
    found = item_map(posterior_at(CLOUDS, parts=parts))
    corners, sides = found.boxes[:, None, :2], found.boxes[:, None, 2:]
    inside = ((corners < found.points) & (found.points < corners + sides)).all(axis=2)
    assert np.array_equal(inside, np.unique(parts)[:, None] == parts)
    assert "Each box is a map of its own" in found.caption


def test_only_well_answered_items_shape_the_map_and_unknown_ones_have_no_place():
    means = np.vstack([CLOUDS[:20, :3], [[0, 0, 500], [0, 0, 0]]])
    answers = np.array([50.0] * 20 + [1, 0])
    found = item_map(posterior_at(means, answers=answers, well_answered=answers > 1))
    np.testing.assert_allclose(found.points[:20], item_map(posterior_at(means[:20])).points)
    assert np.isnan(found.points).any(axis=1).tolist() == [False] * 21 + [True]
    with pytest.raises(InputError, match="no map"):
        item_map(posterior_at(means, lapse=1.0))


def test_items_at_one_place_get_a_map():
    means = np.repeat(np.eye(4), 30, axis=0)
    assert np.isfinite(item_map(posterior_at(means)).points).all()
