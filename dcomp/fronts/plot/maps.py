"""Plots over the plane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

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
)
from dcomp.fronts.plot.names import Names, names_of, short_names
from dcomp.fronts.plot.pictures import Images, Pictures, largest_box
from dcomp.fronts.plot.placement import beside_the_points, plane_of, without_overlap
from dcomp.fronts.plot.scores import axis_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED, _MOST_TRIED = 200, 1000
_WIDEST_INCHES = 7


def embedding(
    coordinates: pd.DataFrame,
    *,
    images: Images | None = None,
    labels: Labels | None = None,
    names: Names | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The first two columns of `coordinates`, at one scale, with names or pictures.

    `labels` maps items to classes, which give the points their colours and shapes, and `names` to the text shown in
    place of their ids. Up to 200 items, every picture is shown, tied to its point by a line. Beyond that, as many
    pictures are drawn as fit, and some of the `names`.
    """
    items, points = plane_of(coordinates)
    texts = None if names is None else names_of(items, names)
    return draw_map(items, points, points[:0], images, labels, texts, ax)


def draw_map(
    items: pd.Index,
    points: NDArray[np.float64],
    others: NDArray[np.float64],
    images: Images | None,
    labels: Labels | None,
    texts: pd.Index | None,
    ax: Axes | None,
) -> Axes:
    """The view also holds the points `others`, which the caller draws."""
    numbers, names = categories(labels, items)
    span = float(np.ptp(points, axis=0).max()) or 1.0
    few = len(items) <= _MOST_NAMED
    size = span / (max(1.9 * np.sqrt(len(items)), 8) if few else 28)

    rows, centres, thumbnails = np.zeros(0, np.intp), points[:0], []
    if images is not None:
        rows = np.arange(len(items)) if few else np.array(without_overlap(points, 1.1 * size, 1.1 * size))
        thumbnails = Pictures(images).thumbnails(items[rows], THUMBNAIL_SIZE)
        centres = beside_the_points(points, size * (largest_box(thumbnails) + 0.14)) if few else points[rows]
    drawn = np.concatenate([points, centres, others])
    low, high = drawn.min(axis=0) - 0.6 * size, drawn.max(axis=0) + 0.6 * size

    width, height = np.maximum(_WIDEST_INCHES * (high - low) / (high - low).max(), 2)
    ax = axes(ax, width + 0.6, height + 0.6)
    draw_categories(ax, points, numbers, names, float(np.clip(20_000 / len(items), 1, 30)))
    for row, (x, y), pixels in zip(rows, centres, thumbnails, strict=True):
        colour = palette.colour(numbers[row])
        ax.plot([points[row, 0], x], [points[row, 1], y], color=colour, lw=0.6, zorder=2)
        draw_picture(ax, pixels, x, y, size, colour if names else "")
    if images is None and (few or texts is not None):
        # On a crowded map, a random few stand for their surroundings.
        some = (
            np.arange(len(items)) if few else np.random.default_rng(0).permutation(len(items))[:_MOST_TRIED]
        )
        shown = short_names((items if texts is None else texts)[some], 20)
        widths = [span / 80 * (len(text) + (1 if few else 4)) for text in shown]
        halo = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.75, "lw": 0}
        style: dict[str, Any] = PLAIN | {
            "textcoords": "offset points",
            "ha": "center",
            "fontsize": 7,
            "bbox": None if few else halo,
        }
        for named in without_overlap(points[some], widths, span / (40 if few else 16)):
            ax.annotate(shown[named], tuple(points[some[named]]), (0, 4), **style)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    if names and (engine := ax.figure.figure.get_layout_engine()):
        # The legend moves the Axes so far that their ticks change, which one round of layout would miss.
        engine.execute(ax.figure.figure)
    return ax


@plain_numbers
def score_map(
    points: ArrayLike,
    *,
    score: str = "rank",
    metric: str = "euclidean",
    resolution: int = 80,
    ax: Axes | None = None,
) -> Axes:
    """The score that a new point would get at each place in the plane, among these 2-D points.

    The scores come from a grid of `resolution` places a side. Bright is central, for every score.
    """
    from dcomp.data.oracles.points import Points
    from dcomp.models.scoring.front import centrality

    check_count("resolution", resolution, 2)
    reference = Points(points, metric=metric)
    known = np.asarray(points, float)
    if known.ndim != 2 or known.shape[1] != 2:
        raise InputError(
            f"A score map needs points with two coordinates, not an array of shape {known.shape}."
        )
    ax = axes(ax, 5.5, 4.5)
    margin = 0.12 * (np.ptp(known, axis=0).max() or 1)
    xs, ys = np.linspace(known.min(axis=0) - margin, known.max(axis=0) + margin, resolution).T
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    values = centrality(reference, scores=[score], new=grid)[f"{score}_score"].to_numpy()

    colours = palette.SEQUENTIAL + ("_r" if score == "outlier" else "")
    heat = ax.contourf(xs, ys, values.reshape(resolution, resolution), levels=16, cmap=colours)
    ax.scatter(known[:, 0], known[:, 1], s=9, color="white", edgecolors="black", linewidths=0.4)
    ax.figure.colorbar(heat, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=axis_title(score))
    ax.set_aspect("equal")
    return ax
