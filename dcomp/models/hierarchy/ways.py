"""When `via="auto"` builds a tree from the answers themselves, and when it goes through a space."""

from __future__ import annotations

from typing import NamedTuple

from dcomp.errors import counted
from dcomp.models.evidence.via import Way
from dcomp.models.hierarchy.kernels.pairs import pair_count

#: A dense table has this many votes for each pair of items, and this share of the pairs have a net vote.
VOTES_A_PAIR, COVERED_SHARE = 4, 0.6
#: With fewer items or votes, held-out answers could not vouch for a space.
FEWEST_ITEMS, FEWEST_VOTES = 13, 300


class Density(NamedTuple):
    """Votes as quadruplets, and the share of the pairs of items or initial clusters that they bear on."""

    votes: int
    n_clusters: int
    covered: float = 1.0

    @property
    def is_tiny(self) -> bool:
        return self.n_clusters < FEWEST_ITEMS or self.votes < FEWEST_VOTES

    @property
    def suffices(self) -> bool:
        return self.way.name == "answers"

    @property
    def way(self) -> Way:
        if self.is_tiny:
            return Way(
                "answers", f"the table of {counted(self.votes, 'vote')} is too small to gain from a space"
            )
        each = self.votes / pair_count(self.n_clusters)
        figure = f"{each:,.0f}" if each >= 10 else f"{each:.2g}"
        if each < VOTES_A_PAIR:
            return Way(
                "space",
                f"the table has {figure} votes for each pair of items, and counting needs {VOTES_A_PAIR}",
            )
        if self.covered < COVERED_SHARE:
            return Way("space", f"the votes bear on only {self.covered:.0%} of the pairs of items")
        return Way(
            "answers", f"the table has {figure} votes for each pair of items, which is enough to count"
        )
