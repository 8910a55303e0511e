"""The similarities that a value of a column sees, and the sums that fit its terms.

A value sees item i at `sqrt(weights) * (means[i] + offset)`. A cell is an item as one value sees it. `cells` has
one for each of a row's codes, or is empty if there are no offsets. Cell 0 stands for all that have none.

With P[k] the probability of option k, a row's score is grad P[0] / P[0], and its information is the sum of
grad P[k] grad P[k]' / P[k].
"""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import LANES, load, spread, store, total
from dcomp.data.table.block import Codes
from dcomp.models.space.likelihood import Choices

# The terms of a value begin with the logarithm of its sharpness and a shift of its lapse rate's log odds. The
# logarithms of its weights follow.
SHARPNESS, LAPSE, FIRST_WEIGHT = range(3)


class PersonalSpaces(NamedTuple):
    """The common space, and what changes it. `owners` gives each row of answers its row of `weights`."""

    means: Floats
    variances: Floats
    dot: bool
    owners: Codes
    weights: Floats
    cells: Codes
    offsets: Floats


class Odds(NamedTuple):
    """By option and row. An option that a row lacks has 0 in all.

    Attributes:
        scores: the logarithm of the odds that an attentive rater picks the option.
        slopes: its derivative by the pair's dot product or squared distance.
        attentive, chances: the probability of that pick for an attentive rater, and with guesses.
        lapses: by row.
    """

    scores: Floats
    slopes: Floats
    attentive: Floats
    chances: Floats
    lapses: Floats


@kernel
def pair_values(codes: Codes, pairs: Codes, spaces: PersonalSpaces) -> Floats:
    """The expected dot product or squared distance, by option and row. NaN where a code is negative."""
    means, variances, dot, owners, weights, cells, offsets = spaces
    width, values = means.shape[1], np.empty((len(pairs), len(codes)), np.float32)
    for row in range(len(codes)):
        for option in range(len(pairs)):
            left, right = pairs[option, 0], pairs[option, 1]
            one, two, summed = codes[row, left] * width, codes[row, right] * width, spread(0.0)
            if one < 0 or two < 0:
                values[option, row] = np.nan
                continue
            for axis in range(0, width, LANES):
                x, y = load(means, one + axis), load(means, two + axis)
                if len(cells):
                    x += load(offsets, cells[row, left] * width + axis)
                    y += load(offsets, cells[row, right] * width + axis)
                weight = load(weights, owners[row] * width + axis)
                if dot:
                    summed += weight * x * y
                elif one != two:
                    blur = load(variances, one + axis) + load(variances, two + axis)
                    summed += weight * ((x - y) * (x - y) + blur)
            values[option, row] = total(summed)
    return values


@kernel
def add_term_sums(
    choices: Choices, spaces: PersonalSpaces, odds: Odds, score: Doubles, information: Floats
) -> None:
    """Add each row to its owner's score and information for as many terms as `score` has. Offsets are ignored.

    The rows of each matrix of information are filled up to whole lanes.
    """
    codes, votes, _, pairs, _ = choices
    means, variances, dot, owners, weights, _, _ = spaces
    scores, slopes, attentive, chances, lapses = odds
    (n_terms, width), n_axes = information.shape[1:], means.shape[1]
    by_option, slope = np.zeros((len(pairs) + 1, width), np.float32), np.zeros(width, np.float32)
    for row in range(len(codes)):
        owner, lapse, n_options = owners[row], lapses[row], 0
        for option in range(len(pairs)):
            one, two = codes[row, pairs[option, 0]], codes[row, pairs[option, 1]]
            if two < 0:
                break
            n_options += 1
            by_option[option, SHARPNESS] = scores[option, row]
            # Lanes that pass the last term are 0, and land in the next option's row before it is written.
            for axis in range(0, n_terms - FIRST_WEIGHT, LANES):
                x, y = load(means, one * n_axes + axis), load(means, two * n_axes + axis)
                blur = load(variances, one * n_axes + axis) + load(variances, two * n_axes + axis)
                part = (x * y if dot else (x - y) * (x - y) + blur) * load(weights, owner * n_axes + axis)
                store(by_option, option * width + FIRST_WEIGHT + axis, part * slopes[option, row])
        # Of two options, each has the other's slope with the sign changed.
        for option in range(n_options if n_options > 2 else 1):
            for at in range(0, width, LANES):
                ahead = load(by_option, option * width + at)
                for other in range(n_options):
                    ahead = ahead - load(by_option, other * width + at) * attentive[other, row]
                store(slope, at, ahead * ((1 - lapse) * attentive[option, row]))
            slope[LAPSE] = lapse * (1 - lapse) * (1 / n_options - attentive[option, row])
            share = votes[row] / chances[option, row]
            for term in range(n_terms if option == 0 else 0):
                score[np.uint64(owner), np.uint64(term)] += share * slope[np.uint64(term)]
            if n_options == 2:
                share += votes[row] / chances[1, row]
            for term in range(n_terms):
                factor, start = share * slope[np.uint64(term)], (owner * n_terms + term) * width
                for at in range(0, width, LANES):
                    store(information, start + at, load(information, start + at) + load(slope, at) * factor)


@kernel
def add_offset_sums(
    choices: Choices, spaces: PersonalSpaces, odds: Odds, score: Floats, information: Floats, squares: Floats
) -> None:
    """Add each row to its cells' scores, to the diagonals of their information, and to their squared scores."""
    codes, votes, _, pairs, _ = choices
    means, _, dot, owners, weights, cells, offsets = spaces
    _, slopes, attentive, chances, lapses = odds
    width, n_columns = means.shape[1], codes.shape[1]
    by_option = np.zeros((len(pairs), n_columns, LANES), np.float32)
    for row in range(len(codes)):
        n_options = 0
        while n_options < len(pairs) and codes[row, pairs[n_options, 1]] >= 0:
            n_options += 1
        for axis in range(0, width, LANES):
            for option in range(n_options):
                left, right = pairs[option, 0], pairs[option, 1]
                x = load(means, codes[row, left] * width + axis) + load(
                    offsets, cells[row, left] * width + axis
                )
                y = load(means, codes[row, right] * width + axis)
                y += load(offsets, cells[row, right] * width + axis)
                pull = load(weights, owners[row] * width + axis) * slopes[option, row]
                store(by_option, (option * n_columns + left) * LANES, pull * (y if dot else (x - y) * 2.0))
                store(by_option, (option * n_columns + right) * LANES, pull * (x if dot else (y - x) * 2.0))
            for column in range(n_columns):
                if cells[row, column] == 0:
                    continue
                at, usual = cells[row, column] * width + axis, spread(0.0)
                for option in range(n_options):
                    usual += load(by_option, (option * n_columns + column) * LANES) * attentive[option, row]
                for option in range(n_options):
                    ahead = load(by_option, (option * n_columns + column) * LANES) - usual
                    slope = ahead * ((1 - lapses[row]) * attentive[option, row])
                    own = slope * (votes[row] / chances[option, row])
                    store(information, at, load(information, at) + own * slope)
                    if option == 0:
                        store(score, at, load(score, at) + own)
                        store(squares, at, load(squares, at) + own * own)
