"""Scores from answers: the sum of the votes of the sides on which an item falls."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel


@kernel
def add_votes(
    offsets: NDArray[np.int64],
    anchors: NDArray[np.int32],
    votes: NDArray[np.float64],
    voters: NDArray[np.int64],
    first: int,
    scores: NDArray[np.float64],
    n_voting: NDArray[np.int64],
) -> None:
    """Add each side's `votes` (side, label) to its anchors' scores, and its `voters` to `n_voting`.

    Row 0 of the results belongs to anchor `first`; anchors outside the rows are passed over.
    """
    for side in range(len(votes)):
        for at in range(offsets[side + 1] - 1, offsets[side] - 1, -1):
            row = anchors[at] - first
            if row < 0:
                break
            if row >= len(scores):
                continue
            n_voting[row] += voters[side]
            for label in range(votes.shape[1]):
                scores[row, label] += votes[side, label]


@kernel
def keep_heaviest(
    offsets: NDArray[np.int64],
    anchors: NDArray[np.int32],
    votes: NDArray[np.float64],
    sides: NDArray[np.int64],
    labels: NDArray[np.int64],
    kept_sides: NDArray[np.int64],
    kept_votes: NDArray[np.float64],
) -> None:
    """Keep for each anchor the sides whose votes on its label are largest, for or against."""
    last = kept_votes.shape[1] - 1
    for side in range(len(votes)):
        for at in range(offsets[side], offsets[side + 1]):
            row = anchors[at]
            vote, rank = votes[side, labels[row]], last
            if abs(vote) <= abs(kept_votes[row, last]):
                continue
            while rank > 0 and abs(vote) > abs(kept_votes[row, rank - 1]):
                kept_sides[row, rank] = kept_sides[row, rank - 1]
                kept_votes[row, rank] = kept_votes[row, rank - 1]
                rank -= 1
            kept_sides[row, rank], kept_votes[row, rank] = sides[side], vote


def top_labels(scores: NDArray[np.float64], k: int) -> NDArray[np.intp]:
    """Rank each row's k best labels, or give -1 where the scores say nothing.

    They say nothing where they are missing, or all the same and none positive: only the order of
    the labels would pick one then.
    """
    ranked = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    highest = scores.max(axis=1)
    ranked[~((highest > scores.min(axis=1)) | (highest > 0))] = -1
    return ranked
