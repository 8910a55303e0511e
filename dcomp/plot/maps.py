"""Plots over the plane."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcomp.errors import InputError, check_count
from dcomp.plot import palette
from dcomp.plot.canvas import PLAIN, THUMBNAIL_SIZE, Labels, axes, categories, draw_categories, draw_picture
from dcomp.plot.pictures import Images, Pictures
from dcomp.plot.placement import plane_of, short_name, without_overlap
from dcomp.plot.scores import axis_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 200


def embedding(
    coordinates: pd.DataFrame,
    *,
    images: Images | None = None,
    labels: Labels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The first two columns of `coordinates`, at one scale, with as many names or pictures as fit.

    `labels` maps items to classes, which give the points their colours and shapes. Beyond 200 items,
    no names are drawn.
    """
    items, points = plane_of(coordinates)
    numbers, names = categories(labels, items)
    span = float(np.ptp(points, axis=0).max()) or 1.0
    few = len(items) <= _MOST_NAMED
    size = span / (16 if few else 28)

    width, height = np.maximum(9 * np.ptp(points, axis=0) / span, 2)
    ax = axes(ax, width + (2 if names else 0.6), height + 0.6)
    draw_categories(ax, points, numbers, names, float(np.clip(20_000 / len(items), 1, 30)))
    if images is not None:
        rows = without_overlap(points, 1.1 * size, 1.1 * size)
        for row, pixels in zip(rows, Pictures(images).thumbnails(items[rows], THUMBNAIL_SIZE), strict=True):
            x, y = points[row]
            draw_picture(ax, pixels, x, y, size, palette.colour(numbers[row]) if names else "")
    elif few:
        texts = [short_name(item, 20) for item in items]
        for row in without_overlap(points, [span / 100 * (len(text) + 1) for text in texts], span / 45):
            x, y = points[row]
            ax.annotate(
                texts[row], (x, y), (0, 4), textcoords="offset points", ha="center", fontsize=7, **PLAIN
            )
    low, high = points.min(axis=0) - 0.6 * size, points.max(axis=0) + 0.6 * size
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    return ax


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
    from dcomp.oracles.points import Points
    from dcomp.scoring.front import centrality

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
