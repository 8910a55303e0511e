"""Plots of trees."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.errors import InputError, check_count
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import (
    PLAIN,
    THUMBNAIL_SIZE,
    Labels,
    axes,
    categories,
    draw_categories,
    draw_picture,
    legend,
)
from dcomp.fronts.plot.names import Names, names_of, short_names
from dcomp.fronts.plot.pictures import Images, Pictures, largest_box
from dcomp.fronts.plot.placement import Dendrogram, lay_out_tree, leaf_names, leaf_order, middle_item

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dcomp.models.hierarchy.tree import Tree

_MOST_PICTURES_IN_A_ROW = 16
_WIDEST_INCHES = 7.5
_POINTS_AN_ARC = 33
_NAMED_MATRIX_ROWS = 60
_MATRIX_CELLS = 1000
_WEAK_SUPPORT = 0.5


@plain_numbers
def dendrogram(
    tree: Tree,
    *,
    images: Images | None = None,
    labels: Labels | None = None,
    names: Names | None = None,
    n_clusters: int | None = None,
    max_leaves: int = 64,
    ax: Axes | None = None,
) -> Axes:
    """The tree, with names down its side or, given `images`, a picture at the end of each leaf.

    Up to 16 pictures stand in a row. More stand in a ring around the tree, which gives each more room.

    Branches have the colours of the tree's own groups, or of the cut into `n_clusters` if that is another number.
    If the tree has support, each branch shows it in per cent, and is dotted below 50. `labels` maps items to
    known classes, which mark the leaves. A tree of more than `max_leaves` items is summarised: a leaf then
    stands for a subtree, and shows one of its items, its size and its commonest class. Only the branching
    has meaning, and not the lengths of the lines. `names` maps items to the text shown in place of their ids.
    """
    check_count("max_leaves", max_leaves, 2)
    drawn = lay_out_tree(tree, max_leaves, n_clusters)
    texts, (numbers, class_names) = names_of(tree.items, names), categories(labels, tree.items)
    classes = np.array([_commonest(numbers[leaf]) for leaf in drawn.leaves])
    if images is None:
        ax = _with_names(texts, drawn, bool(class_names), ax)
        if class_names:
            leaves = np.column_stack([np.zeros(len(classes)), np.arange(len(classes))])
            draw_categories(ax, leaves, classes, class_names, 30)
        elif max(drawn.leaf_clusters) >= 0:
            # With some linkages a group need not be a branch, so a leaf's colour may be on no link.
            colours = [palette.colour(cluster) for cluster in drawn.leaf_clusters]
            ax.scatter(np.zeros(len(colours)), range(len(colours)), 14, colours, clip_on=False, zorder=2.5)
    else:
        ax = _with_pictures(tree, texts, drawn, Pictures(images), classes, class_names, ax)
    ax.set_frame_on(False)
    if drawn.summarised:
        ax.set_title(f"{len(tree.items):,} items in {len(drawn.leaves)} subtrees", fontsize=10)
    return ax


def similarity_matrix(tree: Tree, similarity: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A matrix with rows and columns in the tree's order, so that clusters appear as blocks.

    `similarity` is a space's `similarity_matrix()`, or any square table indexed by item,
    or an array in the order of `tree.items`. Beyond 1,000 items, neighbours are averaged.
    """
    order = leaf_order(tree)
    values = np.asarray(similarity)
    rows = columns = order
    if isinstance(similarity, pd.DataFrame):
        rows, columns = (index.get_indexer(tree.items[order]) for index in similarity.axes)
        fits = min(rows.min(), columns.min()) >= 0
    else:
        fits = values.shape == (len(order), len(order))
    if not fits:
        raise InputError(
            f"similarity has shape {values.shape} and does not match the tree's {len(order):,} "
            "items. Pass similarity_matrix() of a space of the same answers."
        )
    cells = _averaged(values, rows, columns)
    low, high = np.nanpercentile(cells, [0.5, 99.5])
    signed = low < 0 < high
    if signed:
        low, high = -max(-low, high), max(-low, high)

    named = len(order) <= _NAMED_MATRIX_ROWS
    ax = axes(ax, *((8.5, 7.5) if named else (6, 5)))
    edge = len(order) - 0.5
    image = ax.imshow(
        cells,
        cmap=palette.DIVERGING if signed else palette.SEQUENTIAL,
        vmin=low,
        vmax=high,
        origin="upper",
        extent=(-0.5, edge, edge, -0.5),
    )
    if named:
        names = short_names(tree.items[order], 24)
        ax.set_xticks(range(len(order)), names, fontsize=7, rotation=90, **PLAIN)
        ax.set_yticks(range(len(order)), names, fontsize=7, **PLAIN)
    else:
        ax.set_xlabel("items, in the tree's order")
    ax.figure.colorbar(image, ax=ax, label="similarity", shrink=0.7)
    return ax


def _averaged(values: NDArray[Any], rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    """The reordered matrix without its diagonal, in bands, so that it is never copied whole."""
    edges = np.linspace(0, len(rows), min(len(rows), _MATRIX_CELLS) + 1).astype(int)
    cells = np.empty((len(edges) - 1, len(edges) - 1))
    for band, (first, last) in enumerate(pairwise(edges)):
        block = values[rows[first:last]][:, columns].astype(float)
        np.fill_diagonal(block[:, first:], 0)
        pairs = (last - first) * np.diff(edges)
        pairs[band] -= last - first
        cells[band] = np.add.reduceat(block.sum(axis=0), edges[:-1]) / np.where(pairs, pairs, np.nan)
    return cells


def _commonest(numbers: NDArray[np.intp]) -> int:
    known = numbers[numbers >= 0]
    return int(np.bincount(known).argmax()) if len(known) else -1


def _branch_colour(cluster: int, with_classes: bool) -> str:
    """Where colours mark classes, the clusters are black."""
    return "black" if with_classes and cluster >= 0 else palette.colour(cluster)


def _draw_links(ax: Axes, drawn: Dendrogram, corners: list[Any], with_classes: bool) -> None:
    from matplotlib.collections import LineCollection

    colours = [_branch_colour(link.cluster, with_classes) for link in drawn.links]
    styles = [":" if link.support < _WEAK_SUPPORT else "-" for link in drawn.links]
    ax.add_collection(LineCollection(corners, colors=colours, linewidths=1.3, linestyles=styles))
    for link, points in zip(drawn.links, corners, strict=True):
        if not math.isnan(link.support):
            ax.annotate(
                f"{100 * link.support:.0f}",
                points[(len(points) - 1) // 2 : len(points) // 2 + 1].mean(axis=0),
                xytext=(1.5, 1.5),
                textcoords="offset points",
                fontsize=6,
                color=palette.NEUTRAL if link.support < _WEAK_SUPPORT else "black",
            )


def _with_names(texts: pd.Index, drawn: Dendrogram, with_classes: bool, ax: Axes | None) -> Axes:
    count = len(drawn.leaves)
    ax = axes(ax, 7, 0.8 + 0.16 * count)
    corners = [np.column_stack([link.heights, link.positions]) for link in drawn.links]
    _draw_links(ax, drawn, corners, with_classes)
    ax.set_yticks(range(count), leaf_names(texts, drawn.leaves), **PLAIN)
    ax.tick_params(axis="y", labelsize=8, length=0, pad=6)
    ax.set(xlim=(0, 1.02), ylim=(count - 0.5, -0.5), xticks=[])
    return ax


def _with_pictures(
    tree: Tree,
    texts: pd.Index,
    drawn: Dendrogram,
    pictures: Pictures,
    classes: NDArray[np.intp],
    names: list[Any],
    ax: Axes | None,
) -> Axes:
    """Each picture stands at the end of its own leaf, and no line passes behind one."""
    items = tree.items[codes := [middle_item(leaf) for leaf in drawn.leaves]]
    thumbnails = pictures.thumbnails(items, THUMBNAIL_SIZE)
    captions = short_names(texts[codes], 12)
    if drawn.summarised:
        captions = [f"\N{MULTIPLICATION SIGN}{len(leaf):,}" for leaf in drawn.leaves]
    lay_out = _in_a_row if len(items) <= _MOST_PICTURES_IN_A_ROW else _in_a_ring
    layout = lay_out(drawn, largest_box(thumbnails), max(map(len, captions)))

    extent = layout.high - layout.low
    inches = min(0.9, _WIDEST_INCHES / extent[0]) * extent
    ax = axes(ax, inches[0] + 0.1, inches[1] + (0.6 if drawn.summarised else 0.1))
    from matplotlib.patches import Patch

    _draw_links(ax, drawn, layout.links, bool(names))
    for leaf, (tip, centre) in enumerate(zip(layout.tips, layout.centres, strict=True)):
        colour = _branch_colour(drawn.leaf_clusters[leaf], bool(names))
        ax.plot(*np.transpose([tip, centre]), color=colour, lw=1.3)
        draw_picture(
            ax, thumbnails[leaf], centre[0], centre[1], 1, palette.colour(classes[leaf]) if names else ""
        )
        ax.text(s=captions[leaf], fontsize=7, **layout.captions[leaf], **PLAIN)
    handles = [Patch(color=palette.colour(number)) for number in range(len(names))]
    legend(ax, handles, names)
    ax.set(xlim=(layout.low[0], layout.high[0]), ylim=(layout.low[1], layout.high[1]), xticks=[], yticks=[])
    return ax


class _Layout(NamedTuple):
    """In units of a picture's longer side. Each leaf's line goes from its tip to the centre of its picture."""

    links: list[NDArray[np.float64]]
    tips: NDArray[np.float64]
    centres: NDArray[np.float64]
    captions: list[dict[str, Any]]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def _in_a_row(drawn: Dendrogram, box: NDArray[np.float64], letters: int) -> _Layout:
    count, pitch = len(drawn.leaves), box[0] + 0.14
    crown, xs, turned = 0.3 * (count + 4), pitch * np.arange(count), letters * count > 110
    links = [np.column_stack([link.positions, link.heights]) * (pitch, crown) for link in drawn.links]
    below = {"y": -box[1] - 0.18, "ha": "center", "va": "top", "rotation": 90 * turned}
    return _Layout(
        links,
        np.column_stack([xs, np.zeros(count)]),
        np.column_stack([xs, np.full(count, -0.1 - box[1] / 2)]),
        [below | {"x": x} for x in xs],
        np.array([-pitch / 2, -box[1] - 0.5 - turned * letters * count / 110]),
        np.array([xs[-1] + pitch / 2, 1.02 * crown]),
    )


def _in_a_ring(drawn: Dendrogram, box: NDArray[np.float64], letters: int) -> _Layout:
    # Pictures stay upright, so neighbours must be a diagonal apart.
    count, diagonal = len(drawn.leaves), float(np.hypot(*box))
    radius = 1.01 * diagonal / (2 * math.sin(math.pi / count))
    inner = radius - 0.7 * diagonal

    def at(positions: Any, radii: Any) -> NDArray[np.float64]:
        angles = 2 * np.pi * np.asarray(positions) / count
        return np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])

    links = []
    for (first, _, _, last), (start, height, _, end), *_ in drawn.links:
        positions = [first, *np.linspace(first, last, _POINTS_AN_ARC), last]
        # Each step of height takes the same area, which keeps the last merges from crowding in the middle.
        radii = inner * np.sqrt(1 - 0.99 * np.array([start, *[height] * _POINTS_AN_ARC, end]))
        links.append(at(positions, radii))
    leaves, captions = np.arange(count), []
    for leaf, (x, y) in enumerate(at(leaves, radius + 0.55 * diagonal)):
        on_the_left = 2 * leaf >= count
        turn = {"rotation": 90 - 360 * leaf / count + 180 * on_the_left, "rotation_mode": "anchor"}
        captions.append({"x": x, "y": y, "ha": "right" if on_the_left else "left", "va": "center"} | turn)
    reach = np.full(2, (radius + 0.6 * diagonal) * (1.01 + 0.02 * letters))
    return _Layout(links, at(leaves, inner), at(leaves, radius), captions, -reach, reach)
