"""The sections on the medoid, the outliers and every item's score."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from dcomp.errors import name_some
from dcomp.plot.layout import short_name
from dcomp.reporting.album import Album
from dcomp.reporting.markup import name_cell, note, number_cell, section, sortable_table, tag
from dcomp.scoring.selection import (
    in_order,
    leading_score,
    medoid_ties,
    most_central,
    much_repeated,
    outliers,
)

_CARDS = 6
_ROWS_AN_END = 1000
_MEANINGS = {
    "rank": "how often an item was picked as the nearer one. High is central",
    "central": "how often an item was picked as the most central of three. High is central",
    "outlier": "how often an item was picked as the odd one out. Low is central",
}


class ScoreSections:
    def __init__(self, scores: pd.DataFrame) -> None:
        self.scores, self.name = scores, leading_score(scores)
        self.columns = [f"{self.name}_{part}" for part in ("score", "low", "high", "n")]
        supported = len(most_central(scores, 2 * _CARDS))
        self.central = most_central(scores, (supported + 1) // 2)
        self.odd = outliers(scores, supported).drop(self.central.index, errors="ignore").head(supported // 2)
        self.featured = [*self.central.index, *self.odd.index]

        self.n_scored = int(scores[self.columns[0]].notna().sum())
        ranked = in_order(scores).assign(place=np.arange(1, len(scores) + 1))
        if len(scores) > 2 * _ROWS_AN_END:
            ranked = ranked.head(self.n_scored)
            at_an_end = np.minimum(ranked["place"], self.n_scored + 1 - ranked["place"]) <= _ROWS_AN_END
            # Items with little evidence can crowd the medoid out of the top.
            ranked = ranked[at_an_end | ranked.index.isin(self.featured)]
        self.rows = ranked
        from_an_end = np.minimum(np.arange(len(ranked)), np.arange(len(ranked))[::-1])
        self.extremes_first = list(ranked.index[np.argsort(from_an_end, kind="stable")])

    def extremes(self, album: Album) -> Element:
        if self.central.empty:
            return section("medoid", "Medoid and outliers", note("No item has enough answers for a score."))
        ties = medoid_ties(self.scores).index
        verdict = "No other item's interval overlaps its own."
        if len(ties):
            verdict = f"The answers cannot tell it from {name_some([short_name(item) for item in ties[:5]])}"
            verdict += f" and {len(ties) - 5:,} more." if len(ties) > 5 else "."
        elif self.central[self.columns[1]].isna().all():
            verdict = 'Scores from "pick k of n" trials only rank the items, and have no interval.'
        medoid = tag("strong", tag("bdi", short_name(self.central.index[0])))
        cards = self._cards(self.central, album)
        cards[0].set("class", "medoid")
        return section(
            "medoid",
            "Medoid and outliers",
            tag("p", "The most typical item, the medoid, is ", medoid, f". {verdict}"),
            tag("h3", "Most central"),
            cards,
            tag("h3", "Least central"),
            self._cards(self.odd, album),
            note(
                "Scores rank the items. They do not tell whether any is a true outlier. "
                "Items with few answers are passed over here."
            ),
        )

    def table(self, album: Album) -> Element:
        text = f"The {self.name} score is {_MEANINGS[self.name]}."
        if self.n_scored < len(self.scores):
            text += f" Items without a score, for lack of answers: {len(self.scores) - self.n_scored:,}."
        if album.left_out:
            text += " To keep the page small, only the rows near each end have pictures."
        shortened = None
        if len(self.rows) < len(self.scores):
            shortened = tag(
                "p",
                f"Showing {len(self.rows):,} of {len(self.scores):,} items: the most and the least central. "
                "The search covers only these. For all scores, run dcomp score.",
                class_="caution",
            )
        swayed = None
        if len(repeated := much_repeated(self.scores)):
            names = name_some([short_name(item) for item in repeated])
            caution = f"A much repeated question sways the scores, and widens the intervals, of: {names}."
            swayed = tag("p", caution, class_="caution")
        codes = self.scores.index.get_indexer(self.rows.index)
        rows = (
            [
                number_cell(place, "" if np.isnan(score) else f"{place:,}"),
                name_cell(item, code, album.inline(item)),
                number_cell(score, f"{score:.3f}"),
                number_cell(low, f"{low:.3f} to {high:.3f}", _interval_bar(low, high)),
                number_cell(votes, f"{votes:,}"),
            ]
            for code, (item, place, score, low, high, votes) in zip(
                codes, self.rows[["place", *self.columns]].itertuples(), strict=True
            )
        )
        search = tag(
            "input", id="search", type="search", placeholder="Search items", aria_label="Search items"
        )
        return section(
            "scores",
            "Scores",
            note(text),
            swayed,
            shortened,
            tag("p", search, tag("span", id="matches", class_="note", role="status")),
            sortable_table(
                ["place", "item", f"{self.name} score", "95% interval", "answers"], rows, "score-table"
            ),
        )

    def _cards(self, chosen: pd.DataFrame, album: Album) -> Element:
        def card(item: Any, score: float, low: float, high: float) -> Element:
            interval = "" if np.isnan(low) else f" ({low:.2f} to {high:.2f})"
            return tag(
                "li", album.inline(item), tag("bdi", short_name(item)), tag("small", f"{score:.2f}{interval}")
            )

        return tag("ol", *(card(*row) for row in chosen[self.columns[:3]].itertuples()), class_="cards")


def _interval_bar(low: float, high: float) -> Element:
    return tag("span", class_="interval", style=f"--low:{low:.1%};--high:{high:.1%}")
