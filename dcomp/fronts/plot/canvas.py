"""What all plots do with matplotlib: new Axes, text that stays text, pictures and legends."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.errors import InputError, require
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.names import short_names
from dcomp.fronts.plot.pictures import Pixels

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

Labels: TypeAlias = Mapping[Any, Any] | pd.Series

# Without these, matplotlib would typeset whatever stands between two dollar signs in an id.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
THUMBNAIL_SIZE = 192
# More classes than this would share a colour and a shape.
_LONGEST_LEGEND = len(palette.CATEGORIES) * len(palette.MARKERS)
_OWN_FIGURE, _FEWEST_LEGEND_ROWS = "dcomp-figure", 12


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's Axes, or new ones on a figure of this many inches."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
        ax.figure.set_gid(_OWN_FIGURE)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_picture(ax: Axes, pixels: Pixels, x: float, y: float, width: float, edge: str = "") -> None:
    """Centre a picture on a point, in a square of `width` data units, on Axes with y upward."""
    from matplotlib.patches import Rectangle

    half_height, half_width = np.array(pixels.shape[:2]) / max(pixels.shape[:2]) * width / 2
    left, bottom = x - half_width, y - half_height
    extent = (left, x + half_width, bottom, y + half_height)
    ax.imshow(pixels, extent=extent, origin="upper", cmap="gray", vmin=0, vmax=255, zorder=3)
    if edge:
        size = 2 * half_width, 2 * half_height
        ax.add_patch(Rectangle((left, bottom), *size, fill=False, color=edge, lw=1.6, zorder=4))


def categories(labels: Labels | None, items: pd.Index) -> tuple[NDArray[np.intp], list[Any]]:
    """Each item's category by number (-1 for none), and the categories."""
    if labels is None:
        return np.full(len(items), -1), []
    from dcomp.data.table.ids import codes_of

    series = labels if isinstance(labels, pd.Series) else pd.Series(dict(labels))
    codes = codes_of(pd.Index(items), series.index)
    if not (codes >= 0).any():
        raise InputError("labels names none of the items. Index it by item, as the results are.")
    numbers, names = pd.factorize(series[codes >= 0], sort=True)
    by_item = np.full(len(items), -1)
    by_item[codes[codes >= 0]] = numbers
    return by_item, list(names)


def legend(
    ax: Axes,
    handles: Sequence[Artist],
    names: Sequence[Any],
    title: str | None = None,
    *,
    beside: bool = True,
) -> None:
    """A legend of users' names, which may hold dollar signs or begin with an underscore."""
    if not 0 < len(names) <= _LONGEST_LEGEND:
        return
    figure = ax.get_figure()
    assert figure is not None
    figure = figure.figure
    tallest = ax.get_position(original=True).height * figure.get_figheight()
    columns = math.ceil(len(names) / max(int(tallest / 0.2), _FEWEST_LEGEND_ROWS))
    place: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": columns} if beside else {}
    )
    box = ax.legend(
        handles, [" "] * len(names), title=title, frameon=False, fontsize=8, columnspacing=1, **place
    )
    for text, name in zip(box.get_texts(), short_names(names), strict=True):
        text.set(text=name, **PLAIN)
    box.get_title().set(**PLAIN)
    if not beside:
        return

    # Axes of a fixed shape shrink within their place. Only at its corner do they leave the legend where room was made.
    ax.set_anchor("NE")
    width, height = np.array(box.get_window_extent().size) / figure.dpi + 0.15
    if figure.get_gid() == _OWN_FIGURE:
        figure.set_size_inches(figure.get_figwidth() + width, max(figure.get_figheight(), height + 0.4))
    elif figure.get_layout_engine() is None:
        left, bottom, own_width, own_height = ax.get_position(original=True).bounds
        ax.set_position(
            (left, bottom, max(own_width - width / figure.get_figwidth(), own_width / 4), own_height)
        )


def draw_categories(
    ax: Axes, points: NDArray[Any], numbers: NDArray[np.intp], names: Sequence[Any], area: float
) -> None:
    """Scatter points in the colour and shape of their category, with a legend at the side."""
    style_of = np.where(numbers < 0, -1, numbers % _LONGEST_LEGEND)
    for style in np.unique(style_of).tolist():
        ax.scatter(
            points[style_of == style, 0],
            points[style_of == style, 1],
            s=area,
            color=palette.colour(style) if names else palette.MAIN,
            marker=palette.marker(style),
            linewidths=0,
            rasterized=len(points) > 5000,
            clip_on=False,
            zorder=2.5,
        )
    from matplotlib.lines import Line2D

    handles = [
        Line2D([], [], color=palette.colour(number), marker=palette.marker(number), linestyle="")
        for number in range(min(len(names), _LONGEST_LEGEND))
    ]
    legend(ax, handles, names)
