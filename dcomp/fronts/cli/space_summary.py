"""A space on the terminal."""

from typing import TYPE_CHECKING

from dcomp.fronts.cli.display import print_table, say

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

_TOP_ITEMS = 6


def show_space(space: "Space") -> None:
    """What was chosen, how well it predicts, and the meaning of non-negative dimensions."""
    from dcomp.fronts.workflows.space import dimension_table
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
        say("Share is of the variance. Stability is near 1 if fits from other seeds find the same dimension.")
