"""Which items the page shows as the medoid, as outliers, and in its table of scores."""

import numpy as np
import pandas as pd

from dcomp.errors import name_some
from dcomp.plot.placement import short_name
from dcomp.scoring.selection import (
    in_order,
    leading_score,
    medoid_ties,
    most_central,
    outliers,
)

_CARDS = 6
_ROWS_AN_END = 1000
_MEANINGS = {
    "rank": "how often an item was picked as the nearer one. High is central",
    "central": "how often an item was picked as the most central of three. High is central",
    "outlier": "how often an item was picked as the odd one out. Low is central",
}


class ShownScores:
    """The leading score of a table. The frames have the columns `score`, `low`, `high` and `n`.

    Attributes:
        central, odd: the few items of each end that get a card, which together are `featured`.
        rows: those of the page's table, with each item's `place` by score and its `code`.
        extremes_first: the items of `rows`, in the order in which they get pictures.
        ties: the names of the items that cannot be told from the medoid.
    """

    def __init__(self, scores: pd.DataFrame) -> None:
        self.name = leading_score(scores)
        self.meaning = _MEANINGS[self.name]
        parts = {f"{self.name}_{part}": part for part in ("score", "low", "high", "n")}
        supported = len(most_central(scores, 2 * _CARDS))
        self.central = most_central(scores, (supported + 1) // 2).rename(columns=parts)
        odd = outliers(scores, supported).drop(self.central.index, errors="ignore")
        self.odd = odd.head(supported // 2).rename(columns=parts)
        self.featured = [*self.central.index, *self.odd.index]
        self.ties = name_some(medoid_ties(scores).index.map(short_name)) if supported else ""

        ranked = in_order(scores).rename(columns=parts).assign(place=np.arange(1, len(scores) + 1))
        self.n_items, self.n_scored = len(scores), int(ranked["score"].notna().sum())
        if len(scores) > 2 * _ROWS_AN_END:
            ranked = ranked.head(self.n_scored)
            at_an_end = np.minimum(ranked["place"], self.n_scored + 1 - ranked["place"]) <= _ROWS_AN_END
            # Items with little evidence can crowd the medoid out of the top.
            ranked = ranked[at_an_end | ranked.index.isin(self.featured)]
        self.rows = ranked.assign(code=scores.index.get_indexer(ranked.index))
        from_an_end = np.minimum(np.arange(len(ranked)), np.arange(len(ranked))[::-1])
        self.extremes_first = list(ranked.index[np.argsort(from_an_end, kind="stable")])
