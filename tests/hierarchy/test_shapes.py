"""The default linkage: groups of any shape as branches, their gaps and confidence, and parts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks import shapes
from dcomp import Comparisons, Hierarchy, Tree
from dcomp.errors import DcompWarning
from dcomp.models.hierarchy import inferred, tuning
from dcomp.models.hierarchy.gaps import gap_between
from dcomp.models.hierarchy.groups import Request, find_groups
from dcomp.models.hierarchy.holding import counterparts
from dcomp.models.hierarchy.kernels.pairs import row_starts
from dcomp.models.hierarchy.kernels.regraft import cross_sums, improve, node_sizes
from dcomp.models.hierarchy.nesting import nested_merges
from dcomp.models.space.posterior import Posterior
from dcomp.oracles import Points
from tests.hierarchy.cases import blobs, space_of
from tests.reference import trees as reference


def groups_in(points, count=None):
    return find_groups(Posterior.of(points, 0 * points), np.ones(len(points), int), Request(count, 0)).labels


def are_branches(labels, tree):
    made = set(reference.clusters_made(tree.linkage))
    return all(frozenset(np.flatnonzero(labels == label)) in made for label in set(labels) - {-1})


@pytest.mark.parametrize(("apart", "width"), [(0, 1), (3, 2), (6, 5), (9, 40)])
def test_a_gap_follows_its_definition(apart, width):
    generator = np.random.default_rng(width)
    first, second = (
        generator.normal(size=(12, width)),
        generator.normal(size=(19, width)) + apart / width**0.5,
    )
    ratio, lengthwise = reference.gap_between(
        first, second, tuning.GAP_RIDGE, tuning.GAP_DEPTH, tuning.STRONGER_SIDE
    )
    price = tuning.GAP_PRICE + tuning.LENGTHWISE_PRICE * lengthwise * 31 / tuning.LONG_ENOUGH
    assert gap_between(first, second) == pytest.approx(ratio - price, abs=1e-5)


@pytest.mark.parametrize(
    "shape", [each for each in shapes.SEVERAL if each is not shapes.small_clouds] + [*shapes.SINGLE]
)
def test_groups_of_any_shape_are_found_without_their_number(shape):
    points, truth = shape(np.random.default_rng(0), 1000 if shape is shapes.moons_and_clouds else 600)
    assert adjusted_rand_score(truth, groups_in(points)) > 0.9


def test_a_chance_gap_does_not_split_one_of_many_clouds():
    assert groups_in(shapes.ten_clouds(np.random.default_rng(500), 600)[0]).max() + 1 == 10


def test_curves_beside_clouds_are_parted_by_a_gap_that_no_tie_crosses():
    points, truth = shapes.moons_and_clouds(np.random.default_rng(12), 800)
    assert adjusted_rand_score(truth, groups_in(points)) > 0.95


@pytest.mark.parametrize("shape", [shapes.rings, shapes.bars, shapes.small_clouds])
def test_groups_of_any_shape_are_found_with_their_number(shape):
    points, truth = shape(np.random.default_rng(1), 450)
    assert adjusted_rand_score(truth, groups_in(points, int(truth.max()) + 1)) > 0.95


@pytest.mark.parametrize(("sizes", "apart"), [([10] * 3, 6), ([30, 20, 10], 6), ([16] * 5, 5)])
def test_clouds_of_few_items_are_found(sizes, apart):
    drawn = [blobs(sizes, apart, seed) for seed in range(6)]
    assert sum(groups_in(points).max() == truth.max() for points, truth in drawn) >= 5


def test_faint_groups_that_only_bind_a_tree_must_recur_when_the_items_move_by_their_uncertainty():
    points, _ = blobs([16] * 5, 4.5)

    def count(variance, firm_only=True):
        positions = Posterior.of(points, np.full(points.shape, variance))
        return (
            find_groups(positions, np.ones(80, int), Request(None, 0, firm_only=firm_only)).labels.max() + 1
        )

    assert (count(0.01), count(3.0), count(3.0, firm_only=False)) == (5, 1, 5)


@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_one_long_cloud_of_few_items_is_one_group(draw):
    sample = getattr(np.random.default_rng(0), draw)
    assert sum(groups_in(sample(size=(40, 8)) * 0.6 ** np.arange(8)).any() for _ in range(10)) <= 1


def test_groups_that_are_really_unequal_stay_so():
    points, truth = blobs([300, 8, 8, 8], apart=8)
    assert adjusted_rand_score(truth, groups_in(points, 4)) == 1


def test_equal_points_still_give_as_many_groups_as_asked():
    points = np.repeat([[0.0], [1.0]], 6, axis=0)
    assert [len(set(groups_in(points, count))) for count in (5, 12)] == [5, 12]
    assert not groups_in(0 * points).any()


def test_in_many_dimensions_groups_are_as_good_as_those_of_k_means():
    generator = np.random.default_rng(0)
    truth, fading = np.arange(400) % 12, 1 / np.sqrt(1 + np.arange(120) / 10)
    points = (0.4 * generator.normal(size=(12, 120))[truth] + generator.normal(size=(400, 120))) * fading
    rival = adjusted_rand_score(truth, KMeans(12, n_init=3, random_state=0).fit_predict(points))
    assert adjusted_rand_score(truth, groups_in(points, 12)) > rival - 0.03


@pytest.mark.parametrize("pooled", [False, True])
def test_each_group_is_a_branch_and_the_cut_gives_them(monkeypatch, pooled):
    if pooled:
        monkeypatch.setattr(tuning, "MOST_UNPOOLED", 50)
        monkeypatch.setattr(tuning, "CELLS", 20)
        monkeypatch.setattr(inferred, "_LEAVES_A_TASK", 100)
    points, truth = shapes.cloud_in_ring(np.random.default_rng(0), 300)
    space = space_of(points)
    model = Hierarchy(n_clusters="auto").fit(space)
    assert adjusted_rand_score(truth, model.labels_) > 0.95
    assert model.labels_.equals(Tree(model.tree_.linkage).cut(np.int64(2)))
    assert Hierarchy().fit(space).tree_ == model.tree_
    assert model.clusters_[["separate", "nearest"]].to_numpy().tolist() == [[True, 1], [True, 0]]
    assert model.clusters_summary_ == "Gaps part both groups from each other."


def test_no_move_that_keeps_the_groups_improves_the_tree():
    generator = np.random.default_rng(0)
    matrix, sizes, labels = generator.integers(-9, 9, 66), generator.integers(1, 4, 12), np.arange(12) % 3

    def revenue(children):
        return -cross_sums(matrix, row_starts(12), children) @ node_sizes(children, sizes)[12:]

    # So large a bonus within groups makes regrafting keep them.
    children = nested_merges(matrix, sizes, [labels])
    rows, columns = np.triu_indices(12, 1)
    bonus = 10**6 * sizes[rows] * sizes[columns] * (labels[rows] == labels[columns])
    assert revenue(improve(matrix + bonus, children.copy(), np.ones(12, int) * sizes)[0]) <= revenue(children)
    tree = Tree(np.column_stack([children, np.arange(1, 12), node_sizes(children, np.ones(12, int))[12:]]))
    assert tree.cut(3).tolist() == labels.tolist()


def test_slices_of_a_cloud_are_not_called_separate():
    points, _ = blobs([150, 60], apart=12)
    model = Hierarchy(n_clusters=3).fit(space_of(points))
    assert model.clusters_[["separate", "nearest"]].head(2).to_numpy().tolist() == [[False, 1], [False, 0]]
    assert model.clusters_summary_.startswith("Gaps part 1 of the 3 groups")


@pytest.mark.parametrize(("apart", "noise"), [(0, 0.05), (3, 0.25)], ids=["slices", "blurred"])
def test_confidence_is_the_share_that_stays_in_other_studies(apart, noise):
    points, _ = blobs([70] * 3, apart)
    model = Hierarchy(n_clusters=3).fit(space_of(points, noise))
    others = [groups_in(space_of(points, noise, seed).embedding_.to_numpy(), 3) for seed in range(1, 7)]
    stays = np.mean(
        [counterparts(each, model.labels_.to_numpy())[each] == model.labels_ for each in others], axis=0
    )
    assert stays.mean() < 0.93
    assert model.confidence_.mean() == pytest.approx(stays.mean(), abs=0.1)
    # A round cloud may be sliced at any angle, so its items differ little.
    assert np.corrcoef(model.confidence_, stays)[0, 1] > (0.5 if apart else 0.25)


@pytest.mark.parametrize(
    ("count", "sizes"), [("auto", [40, 40, 40]), (2, [80, 40]), (3, [40, 40, 40]), (1, [80])]
)
def test_no_group_spans_parts_that_no_answer_connects(count, sizes, tmp_path):
    points, _ = blobs([40, 40], apart=9)
    parts = np.repeat([0, 1, 2], [80, 40, 1])
    with pytest.warns(DcompWarning, match="No answer connects 41"):
        model = Hierarchy(n_clusters=count).fit(space_of(np.vstack([points, points[:41]]), parts=parts))
    assert model.clusters_["size"].tolist() == sizes
    assert model.labels_.tolist() == np.repeat([*range(len(sizes)), -1], [*sizes, 121 - sum(sizes)]).tolist()
    assert model.confidence_.isna().equals(model.labels_ == -1)
    assert are_branches(model.labels_, model.tree_)
    model.tree_.save(tmp_path / "tree.json")
    assert Tree.load(tmp_path / "tree.json").cut(len(sizes)).equals(model.labels_)


@pytest.mark.filterwarnings("ignore:The items fall into")
@pytest.mark.parametrize("options", [{}, {"via": "answers"}, {"linkage": "regraft"}])
def test_a_counted_tree_keeps_parts_apart_too(options):
    rows = Points(blobs([7, 7], apart=9)[0]).sample("triplet", share=1).to_frame().compute().to_numpy()[:, :3]
    answers = Comparisons.from_array(
        np.vstack([rows, rows + 14]), "triplet", counts=np.full(2 * len(rows), 2)
    )
    with pytest.warns(DcompWarning, match="No answer connects 14"):
        labels = Hierarchy(n_clusters=3, **options).fit_predict(answers)
    assert (labels.nunique(), pd.Series(labels.index // 14).groupby(labels).nunique().max()) == (3, 1)
