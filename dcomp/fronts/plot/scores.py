"""Plots of centrality scores."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.errors import InputError, check_count, name_some
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import PLAIN, THUMBNAIL_SIZE, axes, draw_picture
from dcomp.fronts.plot.names import short_name, short_names
from dcomp.fronts.plot.pictures import Images, Pictures, largest_box
from dcomp.models.scoring.selection import in_order, leading_score, most_central, outliers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@plain_numbers
def ranked_scores(
    scores: pd.DataFrame, *, score: str | None = None, top: int = 30, ax: Axes | None = None
) -> Axes:
    """Items from the most central down, each with its score and 95% interval.

    Shows the `top` items of each end, and says how many lie between. `score` is `"rank"`,
    `"central"` or `"outlier"`; by default, the first in `scores`.
    """
    check_count("top", top)
    score, table = _ranked(scores, score)
    hidden = max(len(table) - 2 * top, 0)
    if hidden:
        table = pd.concat([table.head(top), table.tail(top)])
    rows = np.arange(len(table))
    rows[top:] += bool(hidden)

    ax = axes(ax, 6, 1 + 0.16 * (rows[-1] + 1))
    ax.hlines(rows, table["low"], table["high"], color=palette.MAIN, alpha=0.45, linewidth=2)
    ax.plot(table["score"].to_numpy(), rows, "o", color=palette.MAIN, markersize=4)
    ax.set_yticks(rows, short_names(table.index), fontsize=8, **PLAIN)
    if hidden:
        ax.text(
            0.5,
            top,
            f"{hidden:,} more between",
            transform=ax.get_yaxis_transform(),
            ha="center",
            va="center",
            fontsize=8,
            color=palette.NEUTRAL,
        )
    ax.set(xlabel=axis_title(score), ylim=(rows[-1] + 1, -1))
    ax.grid(axis="x", alpha=0.25)
    return ax


@plain_numbers
def gallery(
    scores: pd.DataFrame,
    images: Images,
    *,
    score: str | None = None,
    top: int = 5,
    ax: Axes | None = None,
) -> Axes:
    """Pictures of the `top` most central items, above those of the `top` least central.

    `images` is a folder of files named after the items, a mapping from item to array or path,
    or an array of pictures that whole-number items index. As in `dcomp.most_central`, items with
    little evidence are passed over.
    """
    check_count("top", top)
    score, _ = _ranked(scores, score)
    central, odd = (end(scores, 2 * top, score=score)[f"{score}_score"] for end in (most_central, outliers))
    top = (len(central) + 1) // 2
    shown = pd.concat([central.head(top), odd.drop(central.index[:top], errors="ignore").head(top)])
    thumbnails = Pictures(images).thumbnails(shown.index, THUMBNAIL_SIZE)
    height = 0.92 * largest_box(thumbnails)[1]
    pitch = height + 0.42

    ax = axes(ax, 1 + 1.25 * top, 0.2 + 2.5 * pitch)
    for place, (name, value) in enumerate(zip(short_names(shown.index, 16), shown, strict=True)):
        x, y = place % top, -(place // top) * pitch
        draw_picture(ax, thumbnails[place], x, y, 0.92)
        caption = f"{name}\n{value:.3f}"
        ax.text(x, y - height / 2 - 0.04, caption, ha="center", va="top", fontsize=8, **PLAIN)
    ax.set(xlim=(-0.5, top - 0.5), ylim=(height / 2 - 2 * pitch, height / 2 + 0.02), xticks=[])
    ax.set_yticks([0, -pitch], ["most\ncentral", "least\ncentral"])
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    return ax


@plain_numbers
def score_histogram(
    scores: pd.DataFrame,
    *,
    score: str | None = None,
    mark: Iterable[Any] = (),
    bins: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """How the scores are spread, with a named line at each item in `mark`."""
    check_count("bins", bins)
    score, table = _ranked(scores, score)
    marked = [mark] if isinstance(mark, str) else list(mark)
    if unknown := [item for item in marked if item not in table.index]:
        raise InputError(f"Cannot mark {name_some(unknown)}: no {score} score. Check the ids.")

    ax = axes(ax, 5, 3.2)
    ax.hist(table["score"].to_numpy(), bins=bins, color=palette.MAIN, edgecolor="white", lw=0.4)
    middle = np.mean(ax.get_xlim())
    for place, (item, value) in enumerate(table["score"].loc[marked].items()):
        ax.axvline(value, color=palette.ACCENT, linestyle="--", linewidth=1)
        ax.text(
            value,
            0.98 - 0.08 * (place % 10),
            f" {short_name(item)} ",
            transform=ax.get_xaxis_transform(),
            ha="right" if value > middle else "left",
            va="top",
            fontsize=8,
            **PLAIN,
        )
    ax.set(xlabel=axis_title(score), ylabel="items")
    return ax


def axis_title(score: str) -> str:
    return f"{score} score ({'low' if score == 'outlier' else 'high'} is central)"


def _ranked(scores: pd.DataFrame, score: str | None) -> tuple[str, pd.DataFrame]:
    """The score's name, and the scored items' `score`, `low` and `high`, most central first."""
    if not isinstance(scores, pd.DataFrame):
        raise InputError(f"Pass the table that dcomp.centrality returns, not a {type(scores).__name__}.")
    if scores.index.nlevels > 1:
        raise InputError("These scores are by group. Plot one at a time, with scores.loc[group].")
    score = leading_score(scores, score)
    parts = {f"{score}_{part}": part for part in ("score", "low", "high")}
    table = in_order(scores, score)[list(parts)].rename(columns=parts).dropna(subset="score")
    if table.empty:
        raise InputError(f"No item has a {score} score. Collect more answers, or plot another score.")
    return score, table
