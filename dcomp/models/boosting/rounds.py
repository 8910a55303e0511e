"""The rounds of TripletBoost.

The published algorithm multiplies all weights by exp(-y vote) and divides them by their sum. An
abstention is a vote of zero, so only the answering items change; and a vote depends on weights
only relative to their sum. So the kernel touches those items alone, keeps the sum in `total`, and
divides now and then.

Weights are held as y w in an array of (tile, item, lane), where label = tile DOUBLE_LANES + lane. Each is
`scale` times exp(-y score). That gives two figures for free: the mean of exp(-y score), which is
the product of the normalisers; and the Hamming loss, since a score is wrong exactly where its
weight is at least `scale`.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import (
    DOUBLE_LANES,
    by_sign,
    count_larger,
    if_greater,
    load,
    spread_double,
    store,
)

# An easy item's weight would sink to zero and never return. Rescaling lifts it to this floor, far below
# what a sum can feel, and comes before any weight can fall by a further factor of exp(LONGEST_FALL).
# Raising a weight keeps the bound a bound.
FLOOR, LONGEST_FALL = 1e-200, 200.0
# `total` is kept by subtraction, so it is summed afresh before it has lost more than a few bits.
RESCALE_BELOW = 1 / 16
# The fields of the `accumulators` array: the sum of the weights, the log of `scale`, the number of wrong
# scores, and the most by which a log weight can have fallen since the last rescaling.
TOTAL, LOG_SCALE, MISTAKES, FALL, N_ACCUMULATORS = range(5)


@kernel
def _wrong_above(log_scale: float) -> float:
    # A score of zero is wrong too, and rounding must not decide that.
    return math.exp(min(log_scale, 700.0)) * (1 - 1e-10)


@kernel
def rescale(
    weights: NDArray[np.float64], n_labels: int, accumulators: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Make the weights sum to one, recompute the accumulators, and return each item's summed weight."""
    n_items = weights.shape[1]
    summed = np.zeros(n_items)
    for label in range(n_labels):
        for item in range(n_items):
            summed[item] += abs(weights[label // DOUBLE_LANES, item, label % DOUBLE_LANES])
    total = 0.0
    for item in range(n_items):
        total += summed[item]
    factor = 1 / total
    accumulators[TOTAL], accumulators[FALL] = 1.0, 0.0
    accumulators[LOG_SCALE] -= math.log(total)
    wrong_above = _wrong_above(accumulators[LOG_SCALE])
    mistakes = 0
    for label in range(n_labels):
        for item in range(n_items):
            weight = weights[label // DOUBLE_LANES, item, label % DOUBLE_LANES] * factor
            if weight:  # A trial holds an item out by a weight of zero.
                weights[label // DOUBLE_LANES, item, label % DOUBLE_LANES] = math.copysign(
                    max(abs(weight), FLOOR), weight
                )
            mistakes += abs(weight) > wrong_above
    accumulators[MISTAKES] = mistakes
    for item in range(n_items):
        summed[item] *= factor
    return summed


@kernel
def run_rounds(
    weights: NDArray[np.float64],
    accumulators: NDArray[np.float64],
    offsets: NDArray[np.int64],
    anchors: NDArray[np.int32],
    shared: bool,
    rate: float,
    votes: NDArray[np.float64],
    history: NDArray[np.float64],
) -> None:
    """Run one round for each pair of the answers, in order.

    Updates `weights` and `accumulators`. Fills `votes` (round, side, label) and `history` (round, 2),
    with the Hamming loss and the log of its bound. Anchors past the last weight are validation
    items, and are passed over.
    """
    n_tiles, n_items, _ = weights.shape
    n_rounds, _, n_labels = votes.shape
    log_size = math.log(n_items * n_labels)
    having, lacking = np.zeros((2, n_tiles * DOUBLE_LANES)), np.zeros((2, n_tiles * DOUBLE_LANES))
    factors = np.ones((2, n_tiles * DOUBLE_LANES))
    wrong_counts = np.zeros((2, n_tiles * DOUBLE_LANES), np.int64)
    ends = np.zeros(2, np.int64)
    zero = spread_double(0.0)
    wrong_above = spread_double(_wrong_above(accumulators[LOG_SCALE]))

    for t in range(n_rounds):
        for side in range(2):
            start, end = offsets[2 * t + side], offsets[2 * t + side + 1]
            while end > start and anchors[end - 1] >= n_items:
                end -= 1
            ends[side] = end
            for tile in range(n_tiles):
                plus, minus = zero, zero
                for at in range(np.uint64(start), np.uint64(end)):
                    signed = load(weights, (tile * n_items + anchors[at]) * DOUBLE_LANES)
                    plus = plus + if_greater(signed, zero, signed, zero)
                    minus = minus - if_greater(zero, signed, signed, zero)
                store(having, (side * n_tiles + tile) * DOUBLE_LANES, plus)
                store(lacking, (side * n_tiles + tile) * DOUBLE_LANES, minus)

        smoothing = accumulators[TOTAL] / n_items
        alpha = 0.0
        if shared:
            right = wrong = 0.0
            for side in range(2):
                for label in range(n_labels):
                    right += max(having[side, label], lacking[side, label])
                    wrong += min(having[side, label], lacking[side, label])
            alpha = 0.5 * math.log((right + smoothing) / (wrong + smoothing))

        total, mistakes, largest = accumulators[TOTAL], accumulators[MISTAKES], 0.0
        for side in range(2):
            for label in range(n_labels):
                p, m = having[side, label], lacking[side, label]
                if shared:
                    vote = alpha if p > m else -alpha
                else:
                    vote = rate * 0.5 * math.log((p + smoothing) / (m + smoothing))
                votes[t, side, label] = vote
                largest = max(largest, abs(vote))
            for label in range(n_labels):
                factors[1, label] = math.exp(votes[t, side, label])
            for label in range(n_labels):
                factors[0, label] = 1 / factors[1, label]
                total += having[side, label] * (factors[0, label] - 1)
                total += lacking[side, label] * (factors[1, label] - 1)
            for tile in range(n_tiles):
                first, second = tile * DOUBLE_LANES, (n_tiles + tile) * DOUBLE_LANES
                if_having, if_lacking = load(factors, first), load(factors, second)
                before, after = zero, zero
                for at in range(np.uint64(offsets[2 * t + side]), np.uint64(ends[side])):
                    cell = (tile * n_items + anchors[at]) * DOUBLE_LANES
                    old = load(weights, cell)
                    new = old * by_sign(old, if_having, if_lacking)
                    store(weights, cell, new)
                    before = count_larger(before, old, wrong_above)
                    after = count_larger(after, new, wrong_above)
                store(wrong_counts, first, before)
                store(wrong_counts, second, after)
            for label in range(n_labels):
                mistakes += wrong_counts[1, label] - wrong_counts[0, label]

        accumulators[TOTAL], accumulators[MISTAKES] = total, mistakes
        accumulators[FALL] += largest
        if total < RESCALE_BELOW or accumulators[FALL] > LONGEST_FALL:
            rescale(weights, n_labels, accumulators)
            wrong_above = spread_double(_wrong_above(accumulators[LOG_SCALE]))
        history[t, 0] = accumulators[MISTAKES] / (n_items * n_labels)
        history[t, 1] = math.log(accumulators[TOTAL]) - accumulators[LOG_SCALE] - log_size
