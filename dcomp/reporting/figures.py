"""The tree and the map, as SVG."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from dcomp.plot import palette
from dcomp.plot.layout import lay_out_tree, leaf_name, middle_item, plane_of, short_name, without_overlap
from dcomp.reporting.album import Album
from dcomp.reporting.markup import note, section, tag

if TYPE_CHECKING:
    from dcomp.hierarchy.tree import Tree

_WIDTH = 1000
_MOST_LEAVES = 120
_SUMMARY_LEAVES = 48
_MAP_HEIGHT = 680
_MAP_MARGIN = 50
_MOST_POINTS = 3000
_MAP_PICTURE = 58


class TreeFigure:
    """Leaves run down the page. Branches take the colours of a cut into a few clusters."""

    def __init__(self, tree: Tree, origin: str) -> None:
        self.tree, self.origin = tree, origin
        self.n_clusters = min(max(len(tree.items) // 10, 2), 6)
        leaves = _MOST_LEAVES if len(tree.items) <= _MOST_LEAVES else _SUMMARY_LEAVES
        self.drawn = lay_out_tree(tree, leaves, self.n_clusters)
        self.pictured = list(tree.items[[middle_item(leaf) for leaf in self.drawn.leaves]])

    def section(self, album: Album) -> Element:
        names = [leaf_name(self.tree, leaf) for leaf in self.drawn.leaves]
        pitch, size = (30, 48) if album else (18, 0)
        name_width = min(8 * max(map(len, names)), 420) + 12
        foot = _WIDTH - name_width - 2 * size - 12
        top = max(size, pitch) / 2
        shapes: list[Element | None] = []
        for link in self.drawn.links:
            corners = zip(link.heights, link.positions, strict=True)
            points = " ".join(
                f"{foot - height * (foot - 4):.1f},{top + row * pitch:.1f}" for height, row in corners
            )
            shapes.append(tag("polyline", points=points, stroke=palette.colour(link.cluster)))
        for row, (name, item) in enumerate(zip(names, self.pictured, strict=True)):
            # Pictures alternate between two columns, so that each can be two rows tall.
            y, x = top + row * pitch, foot + 4 + (row % 2) * (size + 2)
            stem = tag(
                "polyline", points=f"{foot},{y} {x},{y}", stroke=palette.colour(self.drawn.leaf_clusters[row])
            )
            label = tag("text", name, x=foot + 2 * size + 12, y=y)
            shapes += [stem, album.at(item, x + size / 2, y, size), label]
        summary = (
            f"The {len(self.tree.items):,} items are summarised as {len(names)} subtrees. "
            if self.drawn.summarised
            else ""
        )
        return section(
            "tree",
            "Tree",
            note(
                f"{self.origin} {summary}Merges further right come earlier. Colours mark a cut into "
                f"{self.n_clusters} clusters, a number chosen only for display."
            ),
            _figure("Dendrogram of the items", 2 * top + (len(names) - 1) * pitch, shapes),
        )


class MapFigure:
    """The first two coordinates. `first` names the items that must be shown, most important first."""

    def __init__(self, coordinates: pd.DataFrame, origin: str, first: list[Any], with_pictures: bool) -> None:
        self.origin = origin
        placed, points = plane_of(coordinates)
        self.n_placed = len(placed)
        leading = placed.get_indexer(first)
        rows = np.concatenate([leading[leading >= 0], np.random.default_rng(0).permutation(len(placed))])
        rows = pd.unique(rows)[:_MOST_POINTS]
        self.items, points = placed[rows], points[rows]
        low, high = points.min(axis=0), points.max(axis=0)
        frame = np.array([_WIDTH, _MAP_HEIGHT])
        scale = 1 / (((high - low) / (frame - 2 * _MAP_MARGIN)).max() or 1)
        self.points = frame / 2 + (points - (low + high) / 2) * scale * (1, -1)

        self.names = [short_name(item, 16) for item in self.items]
        if with_pictures:
            self.labelled = without_overlap(self.points, _MAP_PICTURE + 2, _MAP_PICTURE + 2)
        else:
            widths = [7 * len(name) + 8 for name in self.names]
            self.labelled = without_overlap(self.points, widths, 26 if len(rows) <= 200 else 60)
        self.pictured = list(self.items[self.labelled])

    def section(self, album: Album, tree: TreeFigure | None) -> Element:
        clusters = np.full(len(self.items), -1)
        if tree is not None:
            rows = tree.tree.items.get_indexer(self.items)
            clusters = np.where(rows < 0, -1, tree.drawn.item_clusters[rows])
        colours = [palette.colour(cluster) if tree else palette.MAIN for cluster in clusters]
        radius = 5 if len(self.items) <= 200 else 3
        shapes = [
            tag("circle", tag("title", short_name(item)), cx=x, cy=y, r=radius, fill=colour)
            for item, (x, y), colour in zip(self.items, self.points, colours, strict=True)
        ]
        size = _MAP_PICTURE if len(self.items) <= 200 else 0.6 * _MAP_PICTURE
        for row in self.labelled:
            item, (x, y) = self.items[row], self.points[row]
            if album:
                shapes.append(tag("g", tag("title", short_name(item)), album.at(item, x, y, size)))
                shapes.append(
                    tag("circle", cx=x - size / 2, cy=y, r=radius, fill=colours[row], stroke="#fff")
                )
            else:
                shapes.append(tag("text", self.names[row], x=x, y=y - 12))
        text = f"{self.origin} Only distances have meaning, not the axes. Point at an item for its name."
        if tree is not None:
            text += " Colours are the tree's."
        if len(self.items) < self.n_placed:
            text += f" Shown is a sample of {len(self.items):,} of the {self.n_placed:,} items."
        return section("map", "Map", note(text), _figure("Map of the items", _MAP_HEIGHT, shapes))


def _figure(label: str, height: float, shapes: list[Any]) -> Element:
    return tag(
        "figure", tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height:.0f}", role="img", aria_label=label)
    )
