"""Where the lines, dots and names of the page's tree and map go, in pixels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dcomp.hierarchy.tree import Tree
from dcomp.plot import palette
from dcomp.plot.placement import lay_out_tree, leaf_name, middle_item, plane_of, short_name, without_overlap

_WIDTH = 1000
_MOST_LEAVES = 120
_SUMMARY_LEAVES = 48
_MAP_MARGIN = 50
_MOST_POINTS = 3000
_FEW_POINTS = 200
_MAP_PICTURE = 58


class Mark(NamedTuple):
    """An item's place in a figure."""

    item: Any
    name: str
    x: float
    y: float
    colour: str


class TreeFigure:
    """A dendrogram whose leaves run down the page, in the colours of the tree's groups, or else of a cut.

    Attributes:
        origin: a sentence on where the tree comes from.
        lines: the corners of each line, as SVG writes them, and its colour.
        leaves: where each leaf's picture is centred. The names begin at `names_at`.
    """

    width = _WIDTH

    def __init__(self, tree: Tree, origin: str, with_pictures: bool) -> None:
        self.tree, self.origin = tree, origin
        labels = tree.labels
        self.has_groups = labels is not None
        self.n_clusters = min(max(len(tree.items) // 10, 2), 6) if labels is None else int(labels.max()) + 1
        most = _MOST_LEAVES if len(tree.items) <= _MOST_LEAVES else _SUMMARY_LEAVES
        self.drawn = lay_out_tree(tree, most, self.n_clusters)

        names = [leaf_name(tree, leaf) for leaf in self.drawn.leaves]
        pitch, size = (30, 48) if with_pictures else (18, 0)
        self.picture_size, self.names_at = size, _WIDTH - min(8 * max(map(len, names)), 420) - 12
        foot, top = self.names_at - 2 * size - 12, max(size, pitch) / 2
        self.height = 2 * top + (len(names) - 1) * pitch
        self.lines: list[tuple[str, str]] = []
        for link in self.drawn.links:
            corners = zip(link.heights, link.positions, strict=True)
            points = (f"{foot - height * (foot - 4):.1f},{top + row * pitch:.1f}" for height, row in corners)
            self.lines.append((" ".join(points), palette.colour(link.cluster)))
        self.leaves: list[Mark] = []
        for row, (name, leaf) in enumerate(zip(names, self.drawn.leaves, strict=True)):
            # Pictures alternate between two columns, so that each can be two rows tall.
            x, y = foot + 4 + (row % 2) * (size + 2), top + row * pitch
            colour = palette.colour(self.drawn.leaf_clusters[row])
            self.lines.append((f"{foot},{y} {x},{y}", colour))
            self.leaves.append(Mark(tree.items[middle_item(leaf)], name, x + size / 2, y, colour))

    def colours(self, items: pd.Index) -> list[str]:
        rows = self.tree.items.get_indexer(items)
        return [palette.colour(cluster) for cluster in np.where(rows < 0, -1, self.drawn.item_clusters[rows])]


class MapFigure:
    """The first two coordinates, in the colours of `tree`. `first` names the items that must be shown.

    Attributes:
        origin: a sentence on where the map comes from.
        dots: all items, or a sample of the `n_placed` that have coordinates.
        labelled: those that have room for a name or a picture.
    """

    width, height = _WIDTH, 680

    def __init__(
        self,
        coordinates: pd.DataFrame,
        origin: str,
        first: list[Any],
        tree: TreeFigure | None,
        with_pictures: bool,
    ) -> None:
        placed, points = plane_of(coordinates)
        self.origin, self.n_placed = origin, len(placed)
        leading = placed.get_indexer(first)
        rows = np.concatenate([leading[leading >= 0], np.random.default_rng(0).permutation(len(placed))])
        rows = pd.unique(rows)[:_MOST_POINTS]
        items, points = placed[rows], points[rows]
        low, high = points.min(axis=0), points.max(axis=0)
        frame = np.array([self.width, self.height])
        scale = 1 / (((high - low) / (frame - 2 * _MAP_MARGIN)).max() or 1)
        points = frame / 2 + (points - (low + high) / 2) * scale * (1, -1)

        colours = tree.colours(items) if tree else [palette.MAIN] * len(items)
        self.dots = [
            Mark(item, short_name(item, 16), x, y, colour)
            for item, (x, y), colour in zip(items, points, colours, strict=True)
        ]
        few = len(items) <= _FEW_POINTS
        self.radius, self.picture_size = 5 if few else 3, _MAP_PICTURE * (1 if few else 0.6)
        if with_pictures:
            chosen = without_overlap(points, _MAP_PICTURE + 2, _MAP_PICTURE + 2)
        else:
            chosen = without_overlap(points, [7 * len(dot.name) + 8 for dot in self.dots], 26 if few else 60)
        self.labelled = [self.dots[row] for row in chosen]
