"""How much the score vectors differ between values, under one labelling or one set of simulated answers.

A segment is an item, or the metric. Each kernel gives a statistic for each segment.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.hashing import uniform
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import LANES, exp, larger, load, log, spread, store, total
from dcomp.data.table.block import Codes
from dcomp.models.space.posterior import SOFTENING, Choices


class Segments(NamedTuple):
    """Segment s has the entries from `starts[s]` to `starts[s + 1]`.

    Attributes:
        sources: each entry's block of answers, or its row.
        scores: by entry, option picked and axis, filled up to whole lanes. Blocks have only what was picked.
        sizes: how much each entry weighs. Its score's variance is about proportional to that.
    """

    starts: NDArray[np.int64]
    sources: Codes
    scores: Floats
    sizes: Floats


class Moves(NamedTuple):
    """Steps that an item might take, and what it takes to judge them.

    Attributes:
        steps: by axis and step.
        values: the dot product or squared distance before any step, by option and row.
        scales, lapses: by row, the factor on its similarities, and its lapse rate.
    """

    steps: Floats
    means: Floats
    dot: bool
    power: float
    values: Floats
    scales: Floats
    lapses: Floats


@kernel
def add_move_likelihoods(choices: Choices, moves: Moves, cells: Codes, sums: Floats) -> None:
    """For each of a row's items and each step, add the row's log likelihood after that step to the item's cell."""
    codes, votes, _, pairs, _ = choices
    steps, means, dot, power, values, scales, lapses = moves
    n_steps, scores = steps.shape[1], np.zeros((len(pairs), LANES), np.float32)
    for row in range(len(codes)):
        n_options = 0
        while n_options < len(pairs) and codes[row, pairs[n_options, 1]] >= 0:
            n_options += 1
        for column in range(codes.shape[1]):
            item = codes[row, column]
            for first in range(0, n_steps if item >= 0 else 0, LANES):
                best, odds = spread(-1e30), spread(0.0)
                for option in range(n_options):
                    left, right, value = pairs[option, 0], pairs[option, 1], spread(values[option, row])
                    other = codes[row, left + right - column] if column in (left, right) else -1
                    for axis in range(len(steps) if other >= 0 else 0):
                        step, y = load(steps, axis * n_steps + first), means[other, axis]
                        value += step * y if dot else step * (step + 2 * (means[item, axis] - y))
                    if not dot:
                        value = exp(log(larger(value, 0.0) + SOFTENING) * power) * (-1 / power)
                    store(scores, option * LANES, value * scales[row])
                    best = larger(best, value * scales[row])
                for option in range(n_options):
                    odds += exp(load(scores, option * LANES) - best)
                own = exp(load(scores, 0) - best) / odds * (1 - lapses[row]) + lapses[row] / n_options
                at = cells[row, column] * n_steps + first
                store(sums, at, load(sums, at) + log(own) * votes[row])


@kernel
def exchanged(labels: Codes, order: Codes, strata: Codes, seed: int) -> Codes:
    """The labels, shuffled within each stratum. `order` sorts the strata."""
    shuffled, first = labels.copy(), 0
    for at in range(len(order)):
        if strata[order[at]] != strata[order[first]]:
            first = at
        one, two = order[at], order[first + int(uniform(seed, at) * (at - first + 1))]
        shuffled[one], shuffled[two] = shuffled[two], shuffled[one]
    return shuffled


@kernel
def between_labels(segments: Segments, labels: Codes, n_labels: int, best_step: bool) -> Doubles:
    """The sum over labels of their squared summed scores, each divided by its size.

    With `best_step` the scores are log likelihoods after steps, and each label adds the largest of its sums.
    """
    starts, sources, scores, sizes = segments
    width, found = scores.shape[2], np.zeros(len(starts) - 1)
    sums, weights = np.zeros((n_labels, width), np.float32), np.zeros(n_labels)
    met = np.zeros(n_labels, np.int32)
    for segment in range(len(found)):
        n_met = 0
        for entry in range(starts[segment], starts[segment + 1]):
            label = labels[sources[entry]]
            if weights[label] == 0:
                met[n_met] = label
                n_met += 1
            weights[label] += sizes[entry]
            for axis in range(0, width, LANES):
                at = label * width + axis
                store(sums, at, load(sums, at) + load(scores, entry * width + axis))
        # In the order met, so that labels which only swap their names give the same bits.
        for number in range(n_met):
            label, best = met[number], -np.inf
            for step in range(width if best_step else 0):
                best = max(best, sums[label, step])
            square = _take_square(sums, label * width, width)
            found[segment] += best if best_step else square / weights[label]
            weights[label] = 0
    return found


@kernel
def within_raters(segments: Segments, picks: Codes, raters: Codes, questions: Codes) -> Doubles:
    """The sum of the products of centred scores over all pairs of one rater's questions, and the pairs' size.

    The sum is in units of the questions' products with themselves, which tell only how well the probabilities are
    calibrated, and is about 0 by chance. The arguments after the first are by row.
    """
    starts, sources, scores, sizes = segments
    n_options, width = scores.shape[1:]
    found = np.zeros((2, len(starts) - 1))
    centre = np.zeros(width, np.float32)
    of_question, of_rater = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for segment in range(len(starts) - 1):
        first, end, size = starts[segment], starts[segment + 1], 0.0
        for entry in range(first, end):
            size += sizes[entry]
            place = (entry * n_options + picks[sources[entry]]) * width
            for axis in range(0, width, LANES):
                store(centre, axis, load(centre, axis) + load(scores, place + axis))
        squares = rater_squares = pairs = question_size = rater_size = 0.0
        for entry in range(first, end):
            row, share = sources[entry], sizes[entry] / size
            place = (entry * n_options + picks[row]) * width
            for axis in range(0, width, LANES):
                score = load(scores, place + axis) - load(centre, axis) * share
                store(of_question, axis, load(of_question, axis) + score)
                store(of_rater, axis, load(of_rater, axis) + score)
            question_size += sizes[entry]
            last = entry + 1 == end or raters[sources[entry + 1]] != raters[row]
            if last or questions[sources[entry + 1]] != questions[row]:
                squares += _take_square(of_question, 0, width)
                pairs += 2 * rater_size * question_size
                rater_size, question_size = rater_size + question_size, 0.0
            if last:
                rater_squares += _take_square(of_rater, 0, width)
                rater_size = 0.0
        _take_square(centre, 0, width)
        if pairs > 0 and squares > 0:
            found[0, segment] = (rater_squares / squares - 1) * size + pairs / size
            found[1, segment] = pairs
    return found


@kernel(inline=True)
def _take_square(sums: Floats, start: int, width: int) -> float:
    """The squared length of a vector, which is then cleared."""
    square = spread(0.0)
    for at in range(start, start + width, LANES):
        square += load(sums, at) * load(sums, at)
        store(sums, at, 0.0)
    return float(total(square))
