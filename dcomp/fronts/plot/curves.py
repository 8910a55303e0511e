"""Learning curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from dcomp.errors import InputError, name_some
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import PLAIN, axes, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A range wider than this factor gets a logarithmic axis.
_WIDE_RANGE = 25
_MOST_MARKERS = 25
_MOST_NAMES_INSIDE = 3


def learning_curve(
    results: pd.DataFrame, *, x: str, y: str, by: str | None = None, ax: Axes | None = None
) -> Axes:
    """Column `y` against column `x`, with one curve for each value of column `by`.

    `results` has one row a run. Runs at the same `x`, such as those with different seeds, are
    drawn as their mean, in a band of one standard deviation. `x` may name the index, as "round"
    does in a boosted model's `history_`.
    """
    if x == results.index.name and x not in results:
        results = results.reset_index()
    if missing := [name for name in (x, y, by) if name is not None and name not in results]:
        raise InputError(
            f"results has no column {name_some(missing)}. Choose from {name_some(list(results))}."
        )
    ax = axes(ax, 5.5, 3.6)
    groups = [("", results)] if by is None else list(results.groupby(by, sort=False))
    lines = []
    for number, (_, runs) in enumerate(groups):
        values = runs.groupby(x)[y]
        mean, spread, colour = values.mean(), values.std().fillna(0), palette.colour(number)
        if spread.any():
            ax.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0)
        marker = palette.marker(number) if len(mean) <= _MOST_MARKERS else ""
        lines += ax.plot(mean.index, mean.to_numpy(), color=colour, marker=marker, markersize=4)
    if by is not None:
        legend(ax, lines, [name for name, _ in groups], title=str(by), beside=len(lines) > _MOST_NAMES_INSIDE)
    steps = results[x]
    if pd.api.types.is_numeric_dtype(steps) and 0 < _WIDE_RANGE * steps.min() < steps.max():
        ax.set_xscale("log")
    ax.set_xlabel(str(x), **PLAIN)
    ax.set_ylabel(str(y), **PLAIN)
    ax.grid(alpha=0.25)
    return ax
