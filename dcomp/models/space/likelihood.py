"""The probability of a choice among pairs, and its gradient.

A pair's similarity is `gain * x.y` for the dot product, and `-gain * (|x - y|^2 + SOFTENING)^power / power`
for the distance. An attentive rater picks by a softmax over the pairs on offer. With the probability of their
lapse rate, a rater guesses instead.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import LANES, exp, larger, load, log, prefetch, spread, store, total
from dcomp.data.table.block import frozen
from dcomp.data.table.kinds import KINDS

Codes = NDArray[np.int32]
Doubles = NDArray[np.float64]
Places = NDArray[np.int64]

# Keeps the slope finite where two items coincide. A typical squared distance is 1.
SOFTENING = 0.02
# Rows are taken so many at a time, so that their items are still in the cache when the gradient is added.
_CHUNK = 64
_LOOK_AHEAD = 12


class Choices(NamedTuple):
    """Answers as the kernels take them. Option k of a row is the pair of items in the columns `pairs[k]`.

    Option 0 was picked. `sign` is 1 if the most similar pair was asked for, and -1 if the least. A row with
    fewer options than others is filled up with the code -1. `raters` is empty if there is only one.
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
def _locate(
    codes: Codes, pairs: Codes, first: int, stop: int, width: int, ones: Places, twos: Places, offered: Floats
) -> None:
    """Where the two items of each option begin, for a chunk of rows. The last row fills up a short chunk."""
    for option in range(len(pairs)):
        left, right = np.uint64(pairs[option, 0]), np.uint64(pairs[option, 1])
        for at in range(_CHUNK):
            row, cell = np.uint64(min(first + at, stop - 1)), np.uint64(option * _CHUNK + at)
            ones[cell] = codes[row, left] * width
            twos[cell] = max(codes[row, right], 0) * width
            offered[cell] = codes[row, right] >= 0


@kernel
def add_gradient(
    choices: Choices,
    start: int,
    stop: int,
    points: Floats,
    dot: bool,
    gain: float,
    power: float,
    lapses: Floats,
    gradient: Floats,
    guesses: Doubles,
) -> tuple[float, float, float]:
    """Add the gradient of the log likelihood of some rows by `points` to `gradient`.

    Adds to each rater's row of `guesses` the expected weight of their guesses, and that of all their answers.
    Returns the log likelihood, and its derivatives by the logarithm of `gain` and by `power`.
    """
    codes, weights, raters, pairs, sign = choices
    width, n_cells = points.shape[1], len(pairs) * _CHUNK
    # The tables hold `_CHUNK` numbers for each option.
    values = np.ones(n_cells, np.float32)
    offered = np.ones(n_cells, np.float32)
    scores = np.ones(n_cells, np.float32)
    logs = np.ones(n_cells, np.float32)
    odds = np.ones(n_cells, np.float32)
    slopes = np.ones(n_cells, np.float32)
    weight = np.ones(_CHUNK, np.float32)
    lapse = np.full(_CHUNK, lapses[0], np.float32)
    guessed = np.ones(_CHUNK, np.float32)
    coming_offered = np.ones(n_cells, np.float32)
    ones, twos = np.zeros(n_cells, np.int64), np.zeros(n_cells, np.int64)
    coming_ones, coming_twos = np.zeros(n_cells, np.int64), np.zeros(n_cells, np.int64)
    _locate(codes, pairs, start, stop, width, coming_ones, coming_twos, coming_offered)
    likelihood = by_gain = by_power = 0.0

    for first in range(start, stop, _CHUNK):
        size = min(_CHUNK, stop - first)
        # The places of the next chunk's items, so that they can be fetched from memory meanwhile.
        ones, twos, coming_ones, coming_twos = coming_ones, coming_twos, ones, twos
        offered, coming_offered = coming_offered, offered
        _locate(codes, pairs, first + _CHUNK, stop, width, coming_ones, coming_twos, coming_offered)
        for cell in range(n_cells):
            one, two, summed, axis = ones[cell], twos[cell], spread(0.0), 0
            while True:
                x, y = load(points, one + axis), load(points, two + axis)
                summed += x * y if dot else (x - y) * (x - y)
                prefetch(points, coming_ones[cell] + axis)
                prefetch(points, coming_twos[cell] + axis)
                axis += LANES
                if axis == width:
                    break
            values[cell] = total(summed)
        for at in range(_CHUNK):
            weight[at] = weights[np.uint64(first + at)] if at < size else 0.0
        if len(raters):
            for at in range(size):
                lapse[at] = lapses[raters[first + at]]

        sum_likelihood = sum_gain = sum_power = sum_guessed = sum_weight = spread(0.0)
        for at in range(0, _CHUNK, LANES):
            cells = range(at, n_cells, _CHUNK)
            best, count, normaliser = spread(-1e30), spread(0.0), spread(0.0)
            for cell in cells:
                if dot:
                    score, slope = load(values, cell) * (sign * gain), spread(sign * gain)
                else:
                    softened = load(values, cell) + SOFTENING
                    logarithm = log(softened)
                    score = exp(logarithm * power) * (-sign * gain / power)
                    slope = score * (2.0 * power) / softened
                    store(logs, cell, logarithm - 1.0 / power)
                store(scores, cell, score)
                store(slopes, cell, slope)
                best = larger(best, score + (load(offered, cell) - 1.0) * 1e30)
                count += load(offered, cell)
            for cell in cells:
                odd = exp(load(scores, cell) - best) * load(offered, cell)
                store(odds, cell, odd)
                normaliser += odd
            votes, guess = load(weight, at), load(lapse, at) / count
            attentive = (1.0 - load(lapse, at)) * load(odds, at) / normaliser
            meant = votes * attentive / (attentive + guess)
            store(guessed, at, votes - meant)
            sum_guessed += votes - meant
            sum_weight += votes
            sum_likelihood += votes * log(attentive + guess)
            for cell in cells:
                surprise = meant * ((1.0 if cell == at else 0.0) - load(odds, cell) / normaliser)
                store(slopes, cell, surprise * load(slopes, cell))
                sum_gain += surprise * load(scores, cell)
                sum_power += surprise * load(scores, cell) * load(logs, cell)
        likelihood += total(sum_likelihood)
        by_gain += total(sum_gain)
        by_power += 0.0 if dot else total(sum_power)
        if len(raters):
            for at in range(size):
                guesses[raters[first + at], 0] += guessed[at]
                guesses[raters[first + at], 1] += weight[at]
        else:
            guesses[0, 0] += total(sum_guessed)
            guesses[0, 1] += total(sum_weight)

        for cell in range(n_cells):
            one, two, pull, axis = ones[cell], twos[cell], spread(slopes[cell]), 0
            while True:
                x, y = load(points, one + axis), load(points, two + axis)
                store(gradient, one + axis, load(gradient, one + axis) + pull * (y if dot else x - y))
                store(gradient, two + axis, load(gradient, two + axis) + pull * (x if dot else y - x))
                prefetch(gradient, coming_ones[cell] + axis)
                prefetch(gradient, coming_twos[cell] + axis)
                axis += LANES
                if axis == width:
                    break
    return likelihood, by_gain, by_power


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
