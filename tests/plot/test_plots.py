import sys
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.cluster import hierarchy

import dcomp
from dcomp import DcompError, InputError, plot
from dcomp.fronts.plot.placement import lay_out_tree, without_overlap

NAMES = ["$5 or $6", r"$\nonsense{$", "<b>&amp;", "_hidden", "plain", "zebra"]


def scores_of(items, name="rank"):
    values = np.linspace(0.9, 0.1, len(items))
    columns = {"score": values, "low": values - 0.05, "high": values + 0.02, "n": 50}
    return pd.DataFrame({f"{name}_{part}": column for part, column in columns.items()}, index=items)


def points_of(items):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(items), 2)), index=items)


def tree_of(items):
    return dcomp.Tree(hierarchy.linkage(points_of(items), "average"), pd.Index(items))


def images_of(items):
    return {item: np.full((4, 6), number, np.uint8) for number, item in enumerate(items)}


def tick_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


LABELS = dict(zip(NAMES, NAMES, strict=True))
PLOTS = {
    "ranked": lambda ax: plot.ranked_scores(scores_of(NAMES), ax=ax),
    "gallery": lambda ax: plot.gallery(scores_of(NAMES), images_of(NAMES), ax=ax),
    "histogram": lambda ax: plot.score_histogram(scores_of(NAMES), mark=NAMES, ax=ax),
    "names": lambda ax: plot.dendrogram(tree_of(NAMES), labels=LABELS, n_clusters=2, ax=ax),
    "pictures": lambda ax: plot.dendrogram(tree_of(NAMES), images=images_of(NAMES), labels=LABELS, ax=ax),
    "matrix": lambda ax: plot.similarity_matrix(tree_of(NAMES), np.arange(36).reshape(6, 6), ax=ax),
    "embedding": lambda ax: plot.embedding(points_of(NAMES), labels=LABELS, ax=ax),
    "curve": lambda ax: plot.learning_curve(
        pd.DataFrame({"a": 1, "b": 2, "c": NAMES}), x="a", y="b", by="c", ax=ax
    ),
}


@pytest.mark.parametrize("name", PLOTS)
def test_draws_on_the_given_axes_and_keeps_names_as_text(name):
    figure, ax = plt.subplots()
    assert PLOTS[name](ax) is ax
    figure.canvas.draw()
    assert plt.get_fignums() == [figure.number]
    for item in NAMES:
        texts = [text for text in figure.findobj(Text) if item in text.get_text()]
        assert texts
        assert not any(text.get_parse_math() for text in texts)


@pytest.mark.parametrize("name", PLOTS)
def test_a_missing_extra_gets_its_install_command(monkeypatch, name):
    for module in [module for module in sys.modules if module.split(".")[0] == "matplotlib"]:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DcompError, match=r'pip install "\.\[plot\]"'):
        PLOTS[name](None)


def test_ranked_scores_shows_both_ends_with_their_intervals():
    scores = scores_of(range(100), "outlier")
    scores.loc[0] = np.nan
    ax = plot.ranked_scores(scores, top=2)
    assert tick_names(ax) == ["99", "98", "2", "1"]
    assert ax.texts[0].get_text() == "95 more between"
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], [0.05, 0.12])


def test_gallery_puts_the_extremes_first():
    ax = plot.gallery(scores_of(range(20)), images_of(range(20)), top=3)
    assert [image.get_array()[0, 0] for image in ax.images] == [0, 1, 2, 19, 18, 17]


def test_histogram_counts_every_item_and_marks_the_named():
    ax = plot.score_histogram(scores_of(range(50)), mark=[49])
    assert sum(bar.get_height() for bar in ax.patches) == 50
    assert ax.lines[0].get_xdata()[0] == pytest.approx(0.1)


def test_layout_matches_scipys():
    tree = tree_of(range(40))
    drawn, expected = lay_out_tree(tree, 64, 4), hierarchy.dendrogram(tree.linkage, no_plot=True)
    assert np.concatenate(drawn.leaves).tolist() == expected["leaves"]
    assert sorted(link.positions for link in drawn.links) == sorted(
        tuple((x - 5) / 10 for x in xs) for xs in expected["icoord"]
    )
    assert len(set(zip(drawn.item_clusters, tree.cut(4), strict=True))) == len(set(drawn.item_clusters)) == 4
    assert sum(link.cluster < 0 for link in drawn.links) == 3


def test_sixty_names_do_not_overlap():
    ax = plot.dendrogram(tree_of([f"item {number:02}" for number in range(60)]))
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 60
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))


@pytest.mark.parametrize("count", [5, 16, 17, 60])
def test_each_picture_stands_at_the_end_of_its_own_leaf(count):
    tree = tree_of(range(count))
    ax = plot.dendrogram(tree, images=images_of(range(count)))
    ax.figure.canvas.draw()
    assert [image.get_array()[0, 0] for image in ax.images] == hierarchy.leaves_list(tree.linkage).tolist()
    boxes = [image.get_window_extent() for image in ax.images]
    assert all(box.count_overlaps(boxes) == 1 and box.width > 24 for box in boxes)
    assert max(ax.figure.get_size_inches()) < 8
    links = [path.transformed(ax.transData) for path in ax.collections[0].get_paths()]
    ends = np.concatenate([link.vertices[[0, -1]] for link in links])
    assert not any(link.intersects_bbox(box, filled=False) for link in links for box in boxes)
    for line, own in zip(ax.lines, boxes, strict=True):
        stem = line.get_path().transformed(ax.transData)
        assert np.abs(ends - stem.vertices[0]).sum(axis=1).min() < 1e-6
        assert [box for box in boxes if stem.intersects_bbox(box, filled=False)] == [own]


@pytest.mark.parametrize("spread", [1, 0.01, 0])
def test_the_map_shows_every_picture_beside_its_point(spread):
    points = points_of(range(60)) * spread + np.arange(60)[:, None] % 3
    ax = plot.embedding(points, images=images_of(range(60)))
    ax.figure.canvas.draw()
    assert [image.get_array()[0, 0] for image in ax.images] == list(range(60))
    boxes, dots = [image.get_window_extent() for image in ax.images], ax.transData.transform(points)
    assert all(box.count_overlaps(boxes) == 1 and not box.count_contains(dots) for box in boxes)
    for line, box, dot in zip(ax.lines, boxes, dots, strict=True):
        np.testing.assert_allclose(
            ax.transData.transform(line.get_xydata()), [dot, box.get_points().mean(axis=0)]
        )
        assert ax.bbox.count_contains(box.corners()) == 4


def test_a_chain_of_ten_thousand_is_summarised():
    n = 10_000
    merges = [[n + step - 1 if step else 0, step + 1, step + 1, step + 2] for step in range(n - 1)]
    tree = dcomp.Tree(np.array(merges, float), pd.RangeIndex(n))
    assert sorted(np.concatenate(lay_out_tree(tree, 64).leaves)) == list(range(n))
    ax = plot.dendrogram(tree)
    assert len(tick_names(ax)) == 64
    assert sum(name.endswith("and 9,936 more") for name in tick_names(ax)) == 1
    assert ax.get_title() == "10,000 items in 64 subtrees"


def test_similarity_matrix_is_in_tree_order_whatever_the_frames_order():
    tree = tree_of(range(8))
    values = np.random.default_rng(0).normal(size=(8, 8))
    order = hierarchy.leaves_list(tree.linkage)
    drawn = plot.similarity_matrix(tree, pd.DataFrame(values)[::-1]).images[0].get_array()
    np.testing.assert_array_equal(drawn.filled(np.nan), np.where(np.eye(8), np.nan, values[order][:, order]))


def test_a_large_matrix_is_averaged_without_its_diagonal():
    drawn = plot.similarity_matrix(tree_of(range(2000)), 3 + 99 * np.eye(2000)).images[0].get_array()
    assert drawn.shape == (1000, 1000)
    assert (drawn == 3).all()


def test_embedding_takes_one_dimension_and_skips_items_without_coordinates():
    ax = plot.embedding(pd.DataFrame({"item": list("abc"), "x1": [1, np.nan, 3]}), images=images_of("abc"))
    assert ax.collections[0].get_offsets().tolist() == [[1, 0], [3, 0]]
    assert [image.get_array()[0, 0] for image in ax.images] == [0, 2]


def test_chosen_boxes_do_not_overlap():
    points = points_of(range(3000)).to_numpy()
    chosen = points[without_overlap(points, 0.5, 0.25)] / (0.5, 0.25)
    assert len(chosen) > 50
    assert (np.abs(chosen[:, None] - chosen).max(axis=2) < 1).sum() == len(chosen)


@pytest.mark.parametrize("score", ["rank", "central", "outlier"])
def test_score_map_is_brightest_in_the_middle_of_a_cloud(score):
    points = points_of(range(150)).to_numpy() + np.array([10, -4])
    heat = plot.score_map(points, score=score, resolution=25).collections[0]
    bands = [
        (colour[:3].sum(), path.vertices)
        for colour, path in zip(heat.get_facecolor(), heat.get_paths(), strict=True)
        if len(path)
    ]
    assert np.abs(max(bands, key=lambda band: band[0])[1].mean(axis=0) - (10, -4)).max() < 0.4


def test_learning_curve_averages_runs():
    runs = pd.DataFrame({"rounds": [1000, 10, 10], "accuracy": [0.9, 0.5, 0.7]})
    ax = plot.learning_curve(runs, x="rounds", y="accuracy")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[10, 0.6], [1000, 0.9]])
    assert ax.get_xscale() == "log"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.ranked_scores(scores_of(NAMES), score="central"), "Its scores: rank"),
        (lambda: plot.ranked_scores(points_of(NAMES)), "no centrality score"),
        (lambda: plot.ranked_scores(scores_of(NAMES) * np.nan), "No item has a rank score"),
        (lambda: plot.ranked_scores(pd.concat({"a": scores_of(NAMES)})), "one at a time"),
        (lambda: plot.gallery(scores_of(NAMES), {}, top=0), "at least 1"),
        (lambda: plot.score_histogram(scores_of(NAMES), mark="absent"), "Cannot mark absent"),
        (lambda: plot.dendrogram(tree_of(NAMES), labels={"absent": 1}), "none of the items"),
        (lambda: plot.dendrogram(np.eye(4)), "needs a Tree"),
        (lambda: plot.similarity_matrix(tree_of(NAMES), np.eye(3)), "does not match"),
        (lambda: plot.embedding(points_of(NAMES) * np.nan), "No item has coordinates"),
        (lambda: plot.score_map(np.eye(5)), "two coordinates"),
        (lambda: plot.learning_curve(scores_of(NAMES), x="a", y="rank_score"), "no column a"),
    ],
)
def test_refuses_bad_input_before_it_opens_a_figure(call, message):
    with pytest.raises(InputError, match=message):
        call()
    assert plt.get_fignums() == []


def test_one_long_name_does_not_crowd_out_the_short_ones():
    points = np.array([[0.0, 0], [3, 0], [10, 0], [12, 0]])
    assert without_overlap(points, [8, 1, 1, 1], 1) == [0, 2, 3]


def test_a_dendrogram_shows_the_trees_own_groups_and_support():
    plain = dcomp.Tree([[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 3, 4]])
    tree = plain._with(np.array([0, 1, 1, 1]), np.array([0.25, 0.9, 1.0]))
    assert lay_out_tree(tree, 4).leaf_clusters == lay_out_tree(tree, 4, 2).leaf_clusters == [0, 1, 1, 1]
    assert [link.cluster for link in lay_out_tree(tree, 4).links] == [-1, 1, -1]
    assert lay_out_tree(tree, 4, 3).leaf_clusters == [0, 0, 1, 2]
    assert [text.get_text() for text in dcomp.plot.dendrogram(tree).texts] == ["25", "90"]
    assert not dcomp.plot.dendrogram(plain).texts
