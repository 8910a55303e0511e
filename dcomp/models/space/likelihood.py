"""The probability of a choice among pairs. `fitting.gradient` has its gradient.

A pair's similarity is `gain * x.y` for the dot product, and `-gain * (|x - y|^2 + SOFTENING)^power / power`
for the distance. An attentive rater picks by a softmax over the pairs on offer. With the probability of their
lapse rate, a rater guesses instead.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import LANES, load, prefetch, spread, total
from dcomp.data.table.block import frozen
from dcomp.data.table.kinds import KINDS

Codes = NDArray[np.int32]
Doubles = NDArray[np.float64]

# Keeps the slope finite where two items coincide. A typical squared distance is 1.
SOFTENING = 0.02
_LOOK_AHEAD = 12


class Choices(NamedTuple):
    """Answers as the kernels take them. Option k of a row is the pair of items in the columns `pairs[k]`.

    Option 0 was picked. `sign` is 1 if the most similar pair was asked for, and -1 if the least. A row with
    fewer options than others is filled up with the code -1. `raters` is empty if there is only one, and
    `weights` may be if all are 1.
    """

    codes: Codes
    weights: Floats
    raters: Codes
    pairs: Codes
    sign: float


def choices_of(kind: str, codes: Codes, weights: Floats, raters: Codes | None = None) -> Choices:
    """Rows in the kind's order. A triplet may have any number of far items."""
    pairs = [*KINDS[kind].pairs, *((0, at) for at in range(len(KINDS[kind].columns), codes.shape[1]))]
    return Choices(
        frozen(codes, np.int32),
        frozen(weights, np.float32),
        frozen([] if raters is None else raters, np.int32),
        frozen(pairs, np.int32),
        -1.0 if KINDS[kind].farthest else 1.0,
    )


@kernel
def pair_moments(
    codes: Codes, pairs: Codes, means: Floats, variances: Floats, dot: bool
) -> tuple[Floats, Floats]:
    """The posterior mean and variance of the dot product or squared distance, by option and row.

    Both are NaN where an item's code is negative.
    """
    width = means.shape[1]
    expected = np.empty((len(pairs), len(codes)), np.float32)
    varying = np.empty((len(pairs), len(codes)), np.float32)
    for row in range(len(codes)):
        if row + _LOOK_AHEAD < len(codes):
            for column in range(codes.shape[1]):
                prefetch(means, codes[row + _LOOK_AHEAD, column] * width)
                prefetch(variances, codes[row + _LOOK_AHEAD, column] * width)
        for option in range(len(pairs)):
            one, two = codes[row, pairs[option, 0]] * width, codes[row, pairs[option, 1]] * width
            if one < 0 or two < 0:
                expected[option, row] = varying[option, row] = np.nan
                continue
            mean = variance = spread(0.0)
            for axis in range(0, width, LANES):
                x, y = load(means, one + axis), load(means, two + axis)
                u, v = load(variances, one + axis), load(variances, two + axis)
                if dot:
                    mean += x * y
                    variance += x * x * v + y * y * u + u * v
                elif one != two:
                    square = (x - y) * (x - y)
                    mean += square + (u + v)
                    variance += (u + v) * (4.0 * square + 2.0 * (u + v))
            expected[option, row], varying[option, row] = total(mean), total(variance)
    return expected, varying


@kernel
def expected_distances(first: Codes, second: Codes, means: Floats, blur: Doubles, ceiling: float) -> Doubles:
    """For listed pairs, the root of the expected squared distance. `blur` is each item's summed variance.

    With a positive `ceiling`, it is that minus the expected dot product instead. The order within a pair
    changes no bit, and an item is at 0 from itself.
    """
    distances = np.zeros(len(first))
    for pair in range(len(first)):
        one, two, summed = np.uint64(first[pair]), np.uint64(second[pair]), 0.0
        for axis in range(means.shape[1]):
            x, y = np.float64(means[one, axis]), np.float64(means[two, axis])
            summed += x * y if ceiling > 0 else (x - y) * (x - y)
        if one != two:
            distances[pair] = ceiling - summed if ceiling > 0 else np.sqrt(summed + (blur[one] + blur[two]))
    return distances
