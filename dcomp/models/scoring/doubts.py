"""Signs that counted scores mislead: questions that were not drawn at random, and scores that differ by chance."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.statistics.intervals import trials_behind
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import n_options
from dcomp.data.table.questions import question_hashes
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import Tally, tally
from dcomp.models.scoring.scores_by_kind import IDENTIFIED

_THROUGH_A_SPACE = 'Scores through a space are free of that bias: pass `via="space"`.'
_MOST_QUESTIONS, _FEWEST_QUESTIONS = 2**15, 100
_DEVIATIONS = 5
# Items' shares of the answers may vary by half their mean, and questions may share pairs a quarter more often.
_UNEVEN_ITEMS, _UNEVEN_PAIRS = 1.25, 1.25
# The correlation between the scores of a question's two options may be this high, or this many deviations.
_MATCHED_SCORES, _MATCHED_DEVIATIONS = 0.02, 4


def sampling_doubt(
    sample: Columns, kind: str, picked: NDArray[np.int64], votes: NDArray[np.int64]
) -> str | None:
    """`sample` has the ballots on some of the questions. Each item was `picked` in some of its `votes` as an option."""
    block = Block([sample[f"item{position}"] for position in range(3)])
    hashes = question_hashes(block, kind)
    rows = np.flatnonzero(hashes * 2.0**-64 <= _MOST_QUESTIONS / max(len(hashes), 1))
    distinct = rows[np.unique(hashes[rows], return_index=True)[1]]
    if len(distinct) < _FEWEST_QUESTIONS:
        return None
    asked = votes[votes > 0] * (len(distinct) / sample["votes"][rows].sum())
    if _stands_out((asked * (asked - 1)).sum() / 2, asked.sum() ** 2 / 2 / len(asked), _UNEVEN_ITEMS):
        return (
            "Some items were asked about far more often than others. A counted score then mostly compares an item "
            f"with those. {_THROUGH_A_SPACE}"
        )
    first, second, third = (column.astype(np.int64) for column in block.take(distinct).codes)
    n = len(asked)
    # Adaptive tools choose an anchor's options to be hard to tell apart, so the same pairs keep coming up.
    sides = (
        [[(first, second), (first, third)], [(second, third)]]
        if kind == "triplet"
        else [[(first, second), (first, third), (second, third)]]
    )
    for pairs in sides:
        keys = np.concatenate([np.minimum(one, two) << 32 | np.maximum(one, two) for one, two in pairs])
        counts = np.unique(keys, return_counts=True)[1]
        if _stands_out((counts * (counts - 1)).sum() / 2, len(keys) ** 2 / (n * (n - 1)), _UNEVEN_PAIRS):
            return (
                "The questions were not drawn at random: the same pairs of items come up together, as under "
                f"adaptive sampling. That biases counted scores. {_THROUGH_A_SPACE}"
            )
    if kind == "triplet" and _pits_equals(
        tally({name: column[rows] for name, column in sample.items()}, 2), picked, votes
    ):
        return (
            "The questions were not drawn at random: their two options tend to have similar scores, as under "
            f"adaptive sampling. That biases counted scores. {_THROUGH_A_SPACE}"
        )
    return None


def _pits_equals(questions: Tally, picked: NDArray[np.int64], votes: NDArray[np.int64]) -> bool:
    """Whether the options' scores, each without the question's own votes, go together.

    In many dimensions, close calls seldom share a pair. But their options are still about equally central.
    """
    one, other = (
        (picked[items] - own + 2) / (votes[items] - questions.votes.sum(axis=1) + 4)
        for items, own in zip(questions.items[1:], questions.votes.T, strict=True)
    )
    products = (one - one.mean()) * (other - other.mean())
    least = max(_MATCHED_DEVIATIONS / np.sqrt(len(products)), _MATCHED_SCORES)
    return bool(products.mean() > least * one.std() * other.std())


def chance_doubt(scores: pd.DataFrame, score: str, kind: str) -> str | None:
    """A chi-squared test of whether the scores lie further from chance than those of guesses would."""
    share, low, high = (scores[f"{score}_{part}"].to_numpy() for part in ("score", "low", "high"))
    if score != IDENTIFIED[kind][0]:
        return None
    chance, trials = 1 / n_options(kind), trials_behind(share, low, high)
    squares = ((share - chance) ** 2 * trials / (chance * (1 - chance)))[np.isfinite(trials)]
    if trials[np.isfinite(trials)].sum() < 2 * _FEWEST_QUESTIONS or _chi_squared_deviations(squares) > 2.6:
        return None
    return (
        "These scores differ no more than those of guesses would, so their order is noise. Either the answers are "
        "guesses or too few, or no item is more typical than another. dcomp.describe, or dcomp info, can tell."
    )


def _stands_out(found: float, expected: float, factor: float) -> bool:
    """Whether questions meet on an item, or on a pair, clearly more often than if drawn at random."""
    return bool(found > factor * expected + _DEVIATIONS * np.sqrt(expected + 1))


def _chi_squared_deviations(squares: NDArray[np.float64]) -> float:
    """A sum of squared normal values as one normal value (Wilson and Hilferty), which spares importing SciPy."""
    variance = 2 / (9 * len(squares))
    return float((np.cbrt(squares.mean()) - 1 + variance) / np.sqrt(variance))
