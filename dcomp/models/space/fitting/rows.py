"""Answers in the one order and form that a fit sees, whichever way they were partitioned.

Rows are sorted by a seeded hash of their question. So any range of them is a random batch, or a random set of
questions to hold out.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import mix
from dcomp.base.runtime.jit import kernel
from dcomp.data.table.block import Codes
from dcomp.data.table.kinds import KINDS

Columns = dict[str, NDArray[Any]]
Hashes = NDArray[np.uint64]

# No model fits a question exactly, so further answers to it measure mostly the misfit.
MOST_VOTES = 16
SKETCH_SIZE = 8


def arranged(
    kind: str,
    codes: Sequence[Codes],
    hashes: Hashes,
    votes: NDArray[Any] | None,
    raters: Codes | None,
    trials: NDArray[np.int64] | None,
) -> Columns:
    """The arrays `codes`, `weights`, `questions` (32 bits of the hash) and, if there are raters, `raters`.

    Equal rows become one. A question's votes are scaled down to `MOST_VOTES`. With `trials`, the triplets of one
    pick become one row: the anchor, the pick, and all that it was preferred to.
    """
    context = [column for column in (raters, trials) if column is not None]
    columns = [hashes, *context, *_in_fixed_order(kind, codes)]
    order = _order(columns)
    columns = [column[order] for column in columns]
    starts = _starts(columns)
    weights = _sums(np.ones(len(order)) if votes is None else votes[order].astype(float), starts)
    if len(starts) < len(order):
        columns = [column[starts] for column in columns]

    shares: Any = 1
    if trials is None:
        matrix = np.column_stack(columns[-len(codes) :])
    else:
        starts = _starts(columns[:-1])
        sizes = np.diff(starts, append=len(weights))
        matrix = np.full((len(starts), 2 + sizes.max(initial=1)), -1, np.int32)
        matrix[:, 2:][np.arange(matrix.shape[1] - 2) < sizes[:, None]] = columns[-1]
        columns, weights = [column[starts] for column in columns], _sums(weights, starts) / sizes
        matrix[:, 0], matrix[:, 1] = columns[-3:-1]
        picks = np.diff(_starts(columns[:-2]), append=len(weights))
        shares = 1 / picks.repeat(picks)

    starts = _starts(columns[:1])
    asked = _sums(weights * shares, starts)
    if asked.max(initial=0) > MOST_VOTES:
        weights = weights * np.minimum(1, MOST_VOTES / asked).repeat(np.diff(starts, append=len(weights)))
    questions = (columns[0] >> np.uint64(32)).astype(np.uint32)
    rows = {"codes": matrix, "weights": weights.astype(np.float32), "questions": questions}
    return rows if raters is None else rows | {"raters": columns[1]}


def _in_fixed_order(kind: str, codes: Sequence[Codes]) -> list[Codes]:
    """The columns whose order says nothing, sorted: the items of a pair, or the items that were not picked."""
    columns, options = list(codes), KINDS[kind].options
    for group in [sum(options[1:], ())] if KINDS[kind].picks_an_item else options:
        for one, two in itertools.combinations(group, 2):
            pair = columns[one], columns[two]
            columns[one], columns[two] = np.minimum(*pair), np.maximum(*pair)
    return columns


def _order(columns: list[NDArray[Any]]) -> NDArray[np.intp]:
    """Sorts by all columns. Most rows differ in the first, and need no more."""
    order = np.argsort(columns[0])
    same = np.diff(columns[0][order]) == 0
    if same.any():
        tied = np.append(same, False) | np.append(False, same)
        rows = order[tied]
        order[tied] = rows[np.lexsort([column[rows] for column in reversed(columns)])]
    return order


def _starts(columns: Sequence[NDArray[Any]]) -> NDArray[np.intp]:
    """The rows that differ from the one before."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)


def _sums(values: NDArray[Any], starts: NDArray[np.intp]) -> NDArray[Any]:
    return values if len(starts) == len(values) else np.add.reduceat(values, starts)


@kernel
def count_by_item(
    codes: Codes, weights: NDArray[np.float32], questions: NDArray[np.uint32], n_items: int
) -> NDArray[np.float64]:
    """Each item's answers, and its distinct questions, in arranged rows."""
    counts = np.zeros((n_items, 2))
    for row in range(len(codes)):
        first = row == 0 or questions[row] != questions[row - 1]
        for item in codes[row]:
            if item >= 0:
                counts[item, 0] += weights[row]
                counts[item, 1] += first
    return counts


@kernel
def lower_sketches(items: Codes, hashes: Hashes, sketches: NDArray[np.float32]) -> None:
    """Keep for each item the least of a random number of its questions, in each of a few buckets."""
    for row in range(len(items)):
        bits = mix(hashes[row])
        bucket, number = bits % np.uint64(SKETCH_SIZE), (bits >> np.uint64(11)) * 2.0**-53
        sketches[items[row], bucket] = min(sketches[items[row], bucket], number)


def distinct_questions(sketches: NDArray[np.float32]) -> NDArray[np.float64]:
    """About how many each item has, within a third. Neither repeats nor the rows' order change it."""
    return np.asarray(SKETCH_SIZE * (SKETCH_SIZE - 1) / sketches.sum(axis=1, dtype=float))
