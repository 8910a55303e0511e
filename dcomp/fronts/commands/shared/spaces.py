"""What commands and job steps say of a space."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from dcomp.fronts.commands.shared.display import print_table, say

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.models.space.estimator import Space

_TOP_ITEMS = 6


def dimension_table(space: Space, top: int = 10) -> pd.DataFrame:
    """The `top` items of each dimension, beside its share of the variance and, if non-negative, its stability."""
    return space.dimensions_.reset_index().merge(space.top_items(top), on="dimension")


def measure_in_words(space: Space) -> str:
    """How exported coordinates are to be compared."""
    if space.similarity_ == "distance":
        return "Compare these coordinates by their Euclidean distance."
    return (
        "The similarity of two items is the dot product of these coordinates. To find an item's neighbors, "
        "use their Euclidean distance."
    )


def space_facts(space: Space) -> dict[str, Any]:
    """What a fit chose and how well it predicts, as plain values for JSON."""
    import pandas as pd

    return {
        "items": len(space.items),
        "found_signal": bool(space.found_signal_),
        "dimensions": int(space.n_components_),
        "nonnegative": bool(space.nonnegative),
        "similarity": space.similarity_,
        "prior_weight": float(space.prior_weight_),
        "lapse": float(space.lapse_),
        "held_out": json.loads(pd.Series(space.held_out_, dtype=object).to_json()),
    } | ({} if space.by is None else {"by": space.by})


def show_space(space: Space) -> None:
    """What was chosen, how well it predicts, and the meaning of non-negative dimensions."""
    from dcomp.models.space.estimator import facts_of

    for name, value in facts_of(space).items():
        say(f"{name:<20}{value}")
    if space.found_signal_ and "stability" in space.dimensions_:
        rows = [
            (
                name,
                f"{top['share'].iloc[0]:.0%}",
                f"{top['stability'].iloc[0]:.2f}",
                ", ".join(map(str, top["item"])),
            )
            for name, top in dimension_table(space, _TOP_ITEMS).groupby("dimension", sort=False)
        ]
        print_table("Dimensions", ["dimension", "share", "stability", "top items"], rows, words=["top items"])
        say()
        say(
            "Share is of the variance. Stability is near 1 if fits to resampled answers find the same dimension."
        )
