"""The page's scores, and the items that it names as the medoid and as outliers."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.models.evidence.facts import Evidence
from dcomp.models.scoring.routes import score_answers
from dcomp.models.scoring.scores_by_kind import IDENTIFIED
from dcomp.models.scoring.selection import in_order, leading_score, medoid_ties, most_central, outliers
from dcomp.models.space.estimator import Space

Codes = NDArray[np.intp]

_CARDS = 6


class Scores(NamedTuple):
    """A table's leading score. If its order is noise, the items have no places and none is named.

    Attributes:
        frame: what `dcomp.centrality` gives.
        places: each item's place from 1, or NaN.
        central, odd: the few items of each end that get a card.
        ties: the items that cannot be told from the medoid.
        n_apart: how many of the oddest items a clear gap sets apart.
    """

    name: str
    frame: pd.DataFrame
    counted: bool
    places: NDArray[np.float64]
    central: Codes
    odd: Codes
    ties: Codes
    n_apart: int

    def part(self, part: str) -> NDArray[np.float64]:
        """Each item's "score", "low", "high" or "n"."""
        return np.asarray(self.frame[f"{self.name}_{part}"], float)


def find_scores(evidence: Evidence, via: str | None, space: Space | None, has_signal: bool) -> Scores | None:
    """`space` is the evidence's, if that found a signal."""
    if not IDENTIFIED[evidence.table.asked]:
        if space is None:
            return None
        via = "space"
    logging.getLogger("dcomp").info("Scoring the items.")  # The next notice gives a way, but not of what.
    frame, way, is_noise = score_answers(evidence, via=via)
    return ranked(frame, counted=way.name == "answers", is_noise=is_noise or not has_signal)


def ranked(frame: pd.DataFrame, *, counted: bool, is_noise: bool) -> Scores:
    name, places, nobody = leading_score(frame), np.full(len(frame), np.nan), np.zeros(0, np.intp)
    n_cards = 0 if is_noise else len(most_central(frame, 2 * _CARDS))
    if not n_cards:
        return Scores(name, frame, counted, places, nobody, nobody, nobody, 0)

    def codes(rows: pd.DataFrame) -> Codes:
        return np.asarray(frame.index.get_indexer(rows.index))

    scored = codes(in_order(frame).dropna(subset=f"{name}_score"))
    places[scored] = np.arange(1, len(scored) + 1)
    central = most_central(frame, (n_cards + 1) // 2)
    odd = outliers(frame, n_cards).drop(central.index, errors="ignore").head(n_cards // 2)
    n_apart = len(outliers(frame, len(frame), only_apart=True))
    return Scores(
        name, frame, counted, places, codes(central), codes(odd), codes(medoid_ties(frame)), n_apart
    )
