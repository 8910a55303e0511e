"""Plots of how groups or raters differ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dcomp.base.arguments import plain_numbers
from dcomp.errors import check_count, check_type, counted
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import PLAIN, Labels, axes, legend
from dcomp.fronts.plot.names import short_name, short_names

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from dcomp.models.differences.result import Differences

_MOST_WRITTEN, _MOST_DIMENSIONS = 8, 20


def prediction_matrix(differences: Differences, *, ax: Axes | None = None) -> Axes:
    """How well each value's view predicts each value's held-out answers, against the common view.

    Raters of one kind stand together. With few values, each cell also has the accuracy itself.
    """
    order = _shown(differences).index
    accuracy = differences.accuracy.loc[order, order].to_numpy()
    gains = 100 * (accuracy - differences.values.loc[order, "common_accuracy"].to_numpy())
    side = float(np.clip(1.8 + 0.4 * len(order), 3.6, 7.5))
    ax, reach = axes(ax, side + 1.5, side), max(np.abs(np.nan_to_num(gains)).max(), 1.0)
    image = ax.imshow(gains, cmap=palette.DIVERGING, vmin=-reach, vmax=reach)
    ax.figure.colorbar(
        image, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label="Points of accuracy above the common view"
    )
    few, names = len(order) <= _MOST_WRITTEN, short_names(order, 16)
    upright = len(order) * max(map(len, names)) <= 24
    ax.set_xticks(range(len(order)), names, fontsize=9 if few else 6, rotation=0 if upright else 90, **PLAIN)
    ax.set_yticks(range(len(order)), names, fontsize=9 if few else 6, **PLAIN)
    for (row, column), share in np.ndenumerate(accuracy) if few else ():
        colour = "white" if abs(gains[row, column]) > 0.6 * reach else "black"
        text = "" if np.isnan(share) else f"{share:.1%}"
        ax.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
    ax.set_xlabel(f"Held-out answers of {short_name(differences.by, 30)}", **PLAIN)
    ax.set_ylabel(f"View of {short_name(differences.by, 30)}", **PLAIN)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


@plain_numbers
def moved_items(
    differences: Differences, *, top: int = 10, names: Labels | None = None, ax: Axes | None = None
) -> Axes:
    """The common space in grey, and where each value sees the `top` items that move beyond chance.

    It shows the two dimensions in which those items move most. `names` maps items to the text shown for them.
    """
    shown = _shown(differences)
    check_count("`top`", top)
    common, all_moved = differences.space.embedding_, differences.items.index[differences.items["moved"]]
    moved = common.index.get_indexer(all_moved[:top])
    views = np.stack([differences.coordinates.loc[value].to_numpy()[moved] for value in shown.index])
    plane = np.sort(np.argsort(-views.var(axis=0).sum(axis=0), kind="stable")[:2])
    points, views = (_in_plane(each, plane) for each in (common.to_numpy(), views))

    ax = axes(ax, 7, 5.5)
    area = float(np.clip(2000 / len(points), 2, 16))
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=area,
        color=palette.NEUTRAL,
        alpha=0.45,
        lw=0,
        rasterized=len(points) > 5000,
    )
    numbers, groups = _styles(shown)
    centres, size = views.mean(axis=0), 40 if len(shown) <= _MOST_WRITTEN else 10
    for view, number in zip(views, numbers, strict=True):
        colour = palette.colour(number)
        ax.plot(*np.stack([centres, view]).transpose(2, 0, 1), color=colour, lw=size / 40, alpha=0.6)
        ax.scatter(
            view[:, 0], view[:, 1], s=size, color=colour, marker=palette.marker(number), lw=0, zorder=3
        )
    for item, centre in zip(common.index[moved], centres, strict=True):
        text = short_name(item if names is None else names.get(item, item), 20)
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        ax.annotate(
            text, centre, (0, 7), textcoords="offset points", ha="center", fontsize=8, bbox=box, **PLAIN
        )
    title = f"{counted(len(all_moved), 'item moves', 'items move')} beyond chance"
    title += f"; the clearest {top} are shown" if len(all_moved) > top else ""
    ax.set_title(title if len(moved) else "No item moves beyond chance", fontsize=10, loc="left")
    ax.set(**dict(zip(["xlabel", "ylabel"], common.columns[plane], strict=False)))
    ax.set_aspect("equal", adjustable="datalim")
    _legend(ax, groups if len(moved) else [], differences)
    return ax


def dimension_weights(differences: Differences, *, ax: Axes | None = None) -> Axes:
    """Each value's weight on each dimension, as a line. The common space has 1 on all."""
    from matplotlib.ticker import LogLocator, NullFormatter

    shown = _shown(differences)
    weights = differences.weights.loc[shown.index].iloc[:, :_MOST_DIMENSIONS]
    ax, (numbers, groups) = axes(ax, max(3.5 + 0.4 * weights.shape[1], 5.5), 4), _styles(shown)
    ax.axhline(1, color="black", lw=0.8)
    few = len(shown) <= _MOST_WRITTEN
    style: dict[str, Any] = {"lw": 1.6, "ms": 6} if few else {"lw": 0.7, "ms": 3, "alpha": 0.6}
    for row, number in zip(weights.to_numpy(), numbers, strict=True):
        ax.plot(row, color=palette.colour(number), marker=palette.marker(number), **style)
    # A fixed least range, so that differences of a few percent do not look large.
    reach = max(1.1 * np.exp(np.abs(np.log(weights.to_numpy())).max()), 2.1)
    ax.set(yscale="log", ylim=(1 / reach, reach), ylabel="Weight (1 is the common one)", xlabel="Dimension")
    ax.yaxis.set(major_locator=LogLocator(2), minor_formatter=NullFormatter())
    ax.yaxis.set_major_formatter("{x:.3g}")
    ax.set_xticks(range(weights.shape[1]), weights.columns)
    ax.tick_params(which="minor", length=0)
    _legend(ax, groups, differences)
    return ax


def _shown(differences: Differences) -> pd.DataFrame:
    """The rows of the values that have coordinates, by kind."""
    from dcomp.models.differences.result import Differences

    check_type(differences, Differences, "the result of dcomp.compare")
    values = differences.values.loc[differences.accuracy.index.rename(differences.by)]
    return values.sort_values("kind", kind="stable") if (differences.n_kinds or 0) > 1 else values


def _styles(shown: pd.DataFrame) -> tuple[list[int], list[Any]]:
    """Each value's colour by number, and the names for the legend. Many values share their kind's colour."""
    if len(shown) <= len(palette.CATEGORIES):
        return list(range(len(shown))), list(shown.index)
    if "kind" in shown and shown["kind"].nunique() > 1:
        kinds = shown["kind"].fillna(0)
        return (kinds - 1).tolist(), [f"kind {kind + 1}" for kind in range(kinds.max())]
    return [0] * len(shown), []


def _legend(ax: Axes, names: list[Any], differences: Differences) -> None:
    from matplotlib.lines import Line2D

    handles = [
        Line2D([], [], color=palette.colour(at), marker=palette.marker(at)) for at in range(len(names))
    ]
    legend(ax, handles, names, title=short_name(differences.by, 20))


def _in_plane(points: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """A space of one dimension is drawn on a line."""
    return np.pad(points[..., plane], [*[(0, 0)] * (points.ndim - 1), (0, 2 - len(plane))])
