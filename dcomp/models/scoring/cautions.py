"""Signs that counted scores mislead: questions that were not drawn at random, and scores that differ by chance."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.statistics.intervals import trials_behind
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import n_options
from dcomp.data.table.resampling import Stream, as_numbers
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import Tally, tally
from dcomp.models.scoring import tuning
from dcomp.models.scoring.scores_by_kind import IDENTIFIED

_STREAM = Stream("sampling check")
_THROUGH_A_SPACE = 'Scores through a space are free of that bias: pass `via="space"`.'


def caution_by_group(
    sample: Columns,
    kind: str,
    n_items: int,
    cells: NDArray[np.int64] | None,
    picked: NDArray[np.int64],
    votes: NDArray[np.int64],
) -> str | None:
    """Like `sampling_caution`, for sums by group and item, or by item if there are no `cells`.

    Random groups with the same items make a random table. So they are told apart only if the whole fails, as when
    each has its own items. A group that is too sparse to show which items those are stays with others of its kind.
    """
    if cells is None:
        return sampling_caution(sample, kind, picked, votes)
    labels, items = np.divmod(cells, n_items)

    def check(chosen: NDArray[np.bool_]) -> str | None:
        rows, own = chosen[sample["label"]], chosen[labels]
        sums = (np.bincount(items[own], each[own], n_items).astype(np.int64) for each in (picked, votes))
        return sampling_caution({name: column[rows] for name, column in sample.items()}, kind, *sums)

    n_groups = int(max(labels.max(initial=0), sample["label"].max(initial=0))) + 1
    if check(np.ones(n_groups, bool)) is None:
        return None
    sizes = np.bincount(labels, votes, n_groups)
    dense = sizes >= tuning.VOTES_TO_CHECK_A_GROUP * np.maximum(np.bincount(labels, minlength=n_groups), 1)
    largest = np.argsort(-sizes * dense, kind="stable")[: min(dense.sum(), tuning.CHECKED_GROUPS)]
    apart = [np.arange(n_groups) == group for group in largest]
    return next(filter(None, map(check, [*apart, ~dense])), None)


def sampling_caution(
    sample: Columns, kind: str, picked: NDArray[np.int64], votes: NDArray[np.int64]
) -> str | None:
    """A warning if the questions do not look like a uniform random sample.

    `sample` has the ballots on some of them. Each item was `picked` in some of its `votes` as an option.
    """
    block = Block([sample[f"item{position}"] for position in range(3)])
    hashes = _STREAM.hashes(block, kind)
    rows = np.flatnonzero(as_numbers(hashes) <= tuning.CHECKED_QUESTIONS / max(len(hashes), 1))
    distinct = rows[np.unique(hashes[rows], return_index=True)[1]]
    if len(distinct) < tuning.FEWEST_CHECKED_QUESTIONS:
        return None
    # The sum and the sum of squares of how often each item is in these questions. They need no array by item.
    scale, n = len(distinct) / sample["votes"][rows].sum(), np.count_nonzero(votes)
    asked, squares = scale * votes.sum(), scale**2 * np.einsum("i,i", votes, votes, dtype=float)
    if _stands_out((squares - asked) / 2, asked**2 / 2 / n, tuning.UNEVEN_ITEMS):
        return (
            "Some items were asked about far more often than others. A counted score then mostly compares an item "
            f"with those. {_THROUGH_A_SPACE}"
        )
    first, second, third = (column.astype(np.int64) for column in block.take(distinct).codes)
    # Adaptive tools choose an anchor's options to be hard to tell apart, so the same pairs keep coming up.
    sides = (
        [[(first, second), (first, third)], [(second, third)]]
        if kind == "triplet"
        else [[(first, second), (first, third), (second, third)]]
    )
    for pairs in sides:
        keys = np.concatenate([np.minimum(one, two) << 32 | np.maximum(one, two) for one, two in pairs])
        counts = np.unique(keys, return_counts=True)[1]
        if _stands_out(
            (counts * (counts - 1)).sum() / 2, len(keys) ** 2 / (n * (n - 1)), tuning.UNEVEN_PAIRS
        ):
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
    # The options are in order of their codes. With a mean for each, a trend over the codes would pass for a match.
    both = np.concatenate([one, other])
    products = (one - both.mean()) * (other - both.mean())
    least = max(tuning.MATCHED_DEVIATIONS / np.sqrt(len(products)), tuning.MATCHED_CORRELATION)
    return bool(products.mean() > least * both.var())


def noise_caution(scores: pd.DataFrame, score: str, kind: str) -> str | None:
    """A warning, unless a chi-squared test finds the scores further from chance than those of guesses."""
    if score != IDENTIFIED[kind][0]:
        return None
    step = len(scores) // tuning.FIRST_TESTED_ITEMS
    # A signal that a few of the items show far beyond doubt spares the test of all.
    if step > 1 and _spread(scores.iloc[::step], score, kind) > 3 * tuning.SPREAD_DEVIATIONS:
        return None
    if not _spread(scores, score, kind) <= tuning.SPREAD_DEVIATIONS:
        return None
    return (
        "These scores differ no more than those of guesses would, so their order is noise. Either the answers are "
        "guesses or too few, or no item is more typical than another. dcomp.describe, or dcomp info, can tell."
    )


def _spread(scores: pd.DataFrame, score: str, kind: str) -> float:
    """By how many standard deviations the scores spread more than those of guesses. NaN if there are too few."""
    share, low, high = (scores[f"{score}_{part}"].to_numpy() for part in ("score", "low", "high"))
    chance, trials = 1 / n_options(kind), trials_behind(share, low, high)
    known = np.isfinite(trials)
    if trials[known].sum() < 2 * tuning.FEWEST_CHECKED_QUESTIONS:
        return np.nan
    return _chi_squared_deviations(((share - chance) ** 2 * trials)[known] / (chance * (1 - chance)))


def _stands_out(found: float, expected: float, factor: float) -> bool:
    """Whether questions meet on an item, or on a pair, clearly more often than if drawn at random."""
    return bool(found > factor * expected + tuning.UNEVEN_DEVIATIONS * np.sqrt(expected + 1))


def _chi_squared_deviations(squares: NDArray[np.float64]) -> float:
    """A sum of squared normal values as one normal value (Wilson and Hilferty), which spares importing SciPy."""
    variance = 2 / (9 * len(squares))
    return float((np.cbrt(squares.mean()) - 1 + variance) / np.sqrt(variance))
