from functools import partial

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp import InputError, plot
from tests.plot.test_plots import NAMES, images_of

ITEMS = [*NAMES, *(f"item {number}" for number in range(14))]


@pytest.fixture(scope="module")
def answers():
    """Simulated answers, of which only two are about the item "rare"."""
    points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(20, 3)), ids=ITEMS)
    rows = points.sample("triplet", 1500, flip=0.05).to_frame().compute()
    rare = pd.DataFrame([["rare", *ITEMS[:2]], ["rare", *ITEMS[2:4]]], columns=rows.columns)
    return dcomp.Comparisons.from_frame(pd.concat([rows, rare]), "triplet")


@pytest.fixture(scope="module")
def space(answers):
    return dcomp.Space(3, similarity="distance", prior_weight=0.5).fit(answers)


def texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.texts]


def test_the_map_rings_a_rare_item_and_does_not_name_it(space):
    ax = plot.space_map(space, dimensions=(3, 1))
    dots, rings = (collection.get_offsets() for collection in ax.collections)
    np.testing.assert_allclose(dots, space.embedding_.drop("rare")[["x3", "x1"]])
    np.testing.assert_allclose(rings, space.embedding_.loc[["rare"], ["x3", "x1"]])
    assert "rare" not in texts(ax)
    assert ax.get_xlabel() == f"x3 ({space.dimensions_['share']['x3']:.0%} of the variance)"


def test_the_default_map_is_the_spaces_own_with_names_and_its_caption(space):
    ax, expected = plot.space_map(space, names={item: f"${item}$" for item in ITEMS[6:]}), space.map()
    np.testing.assert_allclose(ax.collections[0].get_offsets(), expected.drop("rare"))
    assert ax.get_xlabel().split() == expected.attrs["caption"].split()
    assert {text for text in texts(ax) if "item" in text} <= {f"${item}$" for item in ITEMS}
    assert any("item" in text for text in texts(ax))


@pytest.mark.parametrize("own_axes", [False, True])
@pytest.mark.parametrize("n_classes", [3, 40])
def test_a_legend_stays_inside_the_figure(n_classes, own_axes):
    from matplotlib import pyplot
    from scipy.cluster.hierarchy import linkage

    points = np.random.default_rng(0).normal(size=(40, 2))
    labels = {item: f"a class with a long name, {item % n_classes}" for item in range(40)}
    for draw in (
        partial(plot.embedding, pd.DataFrame(points * [1, 0.1])),
        partial(plot.embedding, pd.DataFrame(points * [0.3, 1])),
        partial(plot.dendrogram, dcomp.Tree(linkage(points)), max_leaves=5),
    )[: 1 if own_axes else 3]:
        ax = draw(labels=labels, ax=pyplot.subplots(figsize=(10, 6))[1] if own_axes else None)
        ax.figure.draw_without_rendering()
        drawn, page = ax.get_tightbbox(), ax.figure.bbox.padded(1)
        assert len(ax.get_legend().get_texts()) == n_classes
        assert page.contains(*drawn.min)
        assert page.contains(*drawn.max)


def test_a_dendrogram_takes_names_by_id_or_by_position():
    tree = dcomp.Tree([[0, 1, 1, 2], [2, 3, 2, 3]])
    for names, expected in [(["ant", "bee", "cat"], "cat ant bee"), ({"1": "bee", 2: None}, "2 0 bee")]:
        shown = plot.dendrogram(tree, names=names).get_yticklabels()
        assert [each.get_text() for each in shown] == expected.split()
    with pytest.raises(InputError, match="several names: 1"):
        plot.dendrogram(tree, names=pd.Series(["bee", "wasp"], [1, 1]))


def test_a_dimension_shows_both_ends_without_rare_items(space):
    ends = [column.sort_values(ascending=False).index for _, column in space.embedding_.drop("rare").items()]
    assert texts(plot.dimensions(space, top=2)) == [item for end in ends for item in [*end[:2], *end[-2:]]]

    ax = plot.dimensions(space, images=images_of(ITEMS), names={ends[0][0]: "first"}, top=1, max_dimensions=1)
    assert texts(ax) == ["first", ends[0][-1]]
    assert [ITEMS[image.get_array()[0, 0]] for image in ax.images] == [ends[0][0], ends[0][-1]]
    assert ax.get_title() == "The widest 1 of 3 dimensions"


@pytest.mark.slow
def test_a_nonnegative_dimension_shows_its_top_items_and_its_stability(answers):
    space = dcomp.Space(nonnegative=True).fit(answers)
    ax = plot.dimensions(space, top=3)
    assert texts(ax) == list(space.top_items(3)["item"])
    assert f"stability {space.dimensions_['stability'].iloc[0]:.2f}" in ax.get_yticklabels()[0].get_text()


def test_bad_arguments_are_named(space):
    with pytest.raises(InputError, match="a fitted Space, not DataFrame"):
        plot.dimensions(space.embedding_)
    for dimensions in [(0, 1), (1, 1), (1, 4), 2]:
        with pytest.raises(InputError, match="two different numbers from 1 to 3"):
            plot.space_map(space, dimensions=dimensions)
