"""The learning curves of a study's plan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dcomp.errors import InputError
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dcomp.models.design.planning import Plan

_DASHES = ("-", "--", ":", "-.")


def plan(result: Plan, *, ax: Axes | None = None) -> Axes:
    """Accuracy against answers, for a result of `dcomp.plan`. Rings mark the answers that are needed."""
    if not hasattr(result, "needed"):
        raise InputError(f"This needs the result of dcomp.plan, not {type(result).__name__}.")
    ax, curve = axes(ax, 7, 4), result.curve
    if result.answers:
        ax.plot(curve["answers"], curve["accuracy"], color=palette.MAIN, label="expected")
        band = curve["answers"], curve["low"], curve["high"]
        ax.fill_between(*band, color=palette.MAIN, alpha=0.15, lw=0, label="90% range")
        points = result.measured
        errors = points["high"] - points["accuracy"]
        ax.errorbar(
            points["answers"], points["accuracy"], errors, fmt="o", ms=4, color="black", label="pilot"
        )
    else:
        counts, shares = (sorted(set(curve[name])) for name in ("dimensions", "wrong"))
        for (count, share), study in curve.groupby(["dimensions", "wrong"]):
            style: dict[str, Any] = {
                "color": palette.colour(counts.index(count)),
                "ls": _DASHES[shares.index(share) % len(_DASHES)],
            }
            label = f"{count} dimension{'s' * (count > 1)}, {share:.0%} wrong"
            ax.plot(study["answers"], study["accuracy"], label=label, **style)
    needed = result.needed
    ax.plot(
        needed["answers"], needed["accuracy"], "o", mfc="none", ms=8, color=palette.ACCENT, label="needed"
    )
    ax.set(xscale="log", xlabel=f"answers, for {result.n_items:,} items", ylabel="accuracy on fresh answers")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")
    ax.grid(alpha=0.25, which="both")
    ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
