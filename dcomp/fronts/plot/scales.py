"""The plot of a scale."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.errors import InputError, check_count
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import PLAIN, axes, legend
from dcomp.fronts.plot.names import Names, names_of, short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dcomp.models.scales.estimator import Scale

_MOST_SERIES, _MOST_TICKS = 24, 30


@plain_numbers
def scale(scale: Scale, *, top: int = 30, names: Names | None = None, ax: Axes | None = None) -> Axes:
    """A fitted `Scale`, with 95% intervals. One that reaches the plot's edge has no bound there.

    Preferences are drawn from the best down: the `top` items of each end. Levels are drawn as a curve. Each group
    of `by`, or else each set of linked items, has a colour of its own, for up to 24 of them. `names` are shown
    in place of the ids.
    """
    from dcomp.models.scales.estimator import Scale, model_of

    if not isinstance(scale, Scale):
        raise InputError(f"Pass a fitted dcomp.Scale, not a {type(scale).__name__}.")
    check_count("top", top)
    model, table = model_of(scale), scale.scores_.query("answers > 0")
    keys = table.index.droplevel("item").to_flat_index() if model.entries.by else None
    if keys is None and "part" in table:
        keys = "part " + table["part"].astype(str)
    series, groups = (
        (np.zeros(len(table), int), []) if keys is None else pd.factorize(keys, use_na_sentinel=False)
    )
    table = table.assign(series=series).set_axis(table.index.get_level_values("item"))[series < _MOST_SERIES]
    ends = table[["score", "low", "high"]].to_numpy()
    least, most = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    limits = least - 0.08 * (most - least or 1), most + 0.08 * (most - least or 1)
    table = table.assign(low=table["low"].clip(lower=limits[0]), high=table["high"].clip(upper=limits[1]))

    texts = pd.Series(names_of(model.entries.items, names), model.entries.items)
    ax = _curves(table, texts, limits, ax) if model.of_levels else _ladder(table, texts, top, limits, ax)
    title = ", ".join(model.entries.by) + f" ({_MOST_SERIES} of {len(groups):,})" * (
        len(groups) > _MOST_SERIES
    )
    shown = list(groups[:_MOST_SERIES])
    legend(ax, ax.lines[len(ax.lines) - len(shown) :], shown, title)
    return ax


def _ladder(
    table: pd.DataFrame, texts: pd.Series, top: int, limits: tuple[float, float], ax: Axes | None
) -> Axes:
    # Items that groups share go by their mean score. Sets that nothing links stay apart.
    by_item = table.groupby(level=0, sort=False)
    apart = by_item["series"].first() * table.index.is_unique
    items = by_item["score"].mean().index[np.lexsort([-by_item["score"].mean(), apart])]
    hidden = max(len(items) - 2 * top, 0)
    items = items.delete(slice(top, top + hidden))
    rows = pd.Series(np.arange(len(items)) + (np.arange(len(items)) >= top) * bool(hidden), items)
    n_beside = 1 if table.index.is_unique else table["series"].nunique()
    ax = axes(ax, 6.5, 1 + (rows.iloc[-1] + 1) * min(0.13 + 0.05 * n_beside, 0.5))
    for number, (_, own) in enumerate(table.groupby("series")):
        own = own[own.index.isin(items)]
        heights = rows.loc[own.index].to_numpy() + 0.7 * ((number % n_beside + 0.5) / n_beside - 0.5)
        ax.hlines(heights, own["low"], own["high"], color=palette.colour(number), alpha=0.45, linewidth=1.6)
        ax.plot(
            own["score"].to_numpy(),
            heights,
            palette.marker(number),
            color=palette.colour(number),
            markersize=4,
        )
    if hidden:
        words, style = f"{hidden:,} more between", {"fontsize": 8, "color": palette.NEUTRAL}
        ax.text(0.5, top, words, transform=ax.get_yaxis_transform(), ha="center", va="center", fontdict=style)
    ax.set_yticks(rows, short_names(texts.loc[items]), fontsize=8, **PLAIN)
    ax.set(xlabel="score (log-odds; higher is preferred)", xlim=limits, ylim=(rows.iloc[-1] + 1, -1))
    ax.grid(axis="x", alpha=0.25)
    return ax


def _curves(table: pd.DataFrame, texts: pd.Series, limits: tuple[float, float], ax: Axes | None) -> Axes:
    levels = texts.index
    ax, places = axes(ax, 6, 4), pd.to_numeric(texts, errors="coerce").astype(float)
    if places.isna().any() or not places.is_monotonic_increasing:
        places, step = pd.Series(range(len(levels)), levels), len(levels) // _MOST_TICKS + 1
        ax.set_xticks(
            places.iloc[::step], short_names(texts.iloc[::step], 20), rotation=45, ha="right", **PLAIN
        )
    for number, (_, own) in enumerate(table.groupby("series")):
        x, colour = places.loc[own.index].to_numpy(), palette.colour(number)
        ax.vlines(x, own["low"], own["high"], color=colour, alpha=0.45, linewidth=1.6)
        ax.plot(
            x, own["score"].to_numpy(), marker=palette.marker(number), color=colour, markersize=4, linewidth=1
        )
    ax.set(xlabel="level", ylabel="scale value (standard deviations of a judgement)", ylim=limits)
    ax.grid(axis="y", alpha=0.25)
    return ax
