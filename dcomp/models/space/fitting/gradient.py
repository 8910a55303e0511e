"""The gradient of the log likelihood by the coordinates of one block of items, and by the link.

Nearly all of a fit's time is spent here. Rows are taken a chunk at a time, in four steps: their items' draws are
gathered into a buffer that stays in the cache, the pairs are compared, the link gives each option's pull, and the
pulls are added to the items that belong to the block. Every innermost loop runs over the chunk's rows, because
entering a loop over a few axes or options costs more than its work.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import (
    LANES,
    Lanes,
    exp,
    larger,
    load,
    load_whole,
    log,
    neighbour_sums,
    prefetch,
    spread,
    store,
    total,
)
from dcomp.models.space.likelihood import SOFTENING, Choices, Codes

# Draws are whole multiples of this, in 16 bits. That halves what a round sends and what it fetches from memory.
DRAW_UNIT = 2.0**-12
Draws = NDArray[np.int16]
Places = NDArray[np.int64]
# The entries of `Sums.link`: the slopes by the gain's logarithm and by the power, and the sums of their products.
BY_GAIN, BY_POWER, GAIN_GAIN, GAIN_POWER, POWER_POWER = range(5)
N_LINK_SUMS = 5

_CHUNK = 104
# Fewer numbers than this stay in the processor's cache, and fetching them ahead only costs time.
_CACHED_DRAWS = 2**17
# The rows of the table that holds a number for each row of a chunk.
_VOTES, _LAPSE, _BEST, _COUNT, _TOTAL, _MEANT, _ROW_GAIN, _ROW_POWER = range(0, 8 * _CHUNK, _CHUNK)


class Sums(NamedTuple):
    """What `add_gradient` adds to.

    Attributes:
        items: for each item of the block, its gradient, and then the sum of each answer's squared gradient.
        guesses: for each rater, the expected weight of their guesses, and that of all their answers.
    """

    items: Floats
    link: Doubles
    guesses: Doubles


@kernel
def add_gradient(
    choices: Choices,
    start: int,
    stop: int,
    draws: Draws,
    first_item: int,
    dot: bool,
    gain: float,
    power: float,
    lapses: Floats,
    sums: Sums,
) -> None:
    """Add what some rows say at the items' `draws`. The block begins with the item `first_item`."""
    codes, weights, raters, pairs, sign = choices
    width, n_cells = draws.shape[1], len(pairs) * _CHUNK
    points = np.zeros(codes.shape[1] * width * _CHUNK, np.float32)
    places = np.zeros((codes.shape[1], _CHUNK), np.int64)
    # These hold `_CHUNK` numbers for each option. One more option, without a pull, fills up short lists.
    values, offered = np.zeros(n_cells, np.float32), np.ones(n_cells, np.float32)
    pulls = np.zeros(n_cells + _CHUNK, np.float32)
    scratch = np.zeros(3 * n_cells, np.float32)
    by_row = np.zeros(_ROW_POWER + _CHUNK, np.float32)
    by_row[_VOTES:_LAPSE], by_row[_LAPSE:_BEST] = 1, lapses[0]
    partners, n_partners = _partners(pairs, codes.shape[1])
    owned, n_owned = np.zeros((codes.shape[1], _CHUNK + 1), np.int64), np.zeros(codes.shape[1], np.int64)

    for first in range(start, stop, _CHUNK):
        size = min(_CHUNK, stop - first)
        _locate(codes[first : first + size], width, first_item, len(sums.items), places, owned, n_owned)
        _gather(draws, places, size, points)
        _compare(
            points, pairs, width, dot, values, codes[first + size : min(first + size + _CHUNK, stop)], draws
        )
        if len(weights):
            for at in range(size):
                by_row[uint64(_VOTES + at)] = weights[uint64(first + at)]
        by_row[_VOTES + size : _LAPSE] = 0
        if len(raters):
            for at in range(size):
                by_row[uint64(_LAPSE + at)] = lapses[np.uint32(raters[uint64(first + at)])]
        # Only "pick k of n" has rows of different lengths.
        for option in range(len(pairs) if n_partners[0] > 2 else 0):
            for at in range(size):
                offered[uint64(option * _CHUNK + at)] = places[pairs[option, 1], at] >= 0

        _pull(values, offered, len(pairs), dot, sign * gain, power, by_row, scratch, pulls, sums.link)
        _add_guesses(by_row, raters[first : first + size], sums.guesses)
        for column in range(codes.shape[1]):
            mine, rows = partners[column, : max(n_partners[column], 2)], owned[column, : n_owned[column]]
            _scatter(points, column, mine, dot, pulls, by_row, rows, places[column], first_item, sums.items)


@kernel
def _partners(pairs: Codes, n_columns: int) -> tuple[Places, Places]:
    """For each column, where the cells of its options begin, each with the other column, and their number."""
    partners, counts = np.zeros((n_columns, len(pairs), 2), np.int64), np.zeros(n_columns, np.int64)
    partners[:, 1, 0] = len(pairs) * _CHUNK
    for option in range(len(pairs)):
        for end in range(2):
            column = pairs[option, end]
            partners[column, counts[column], 0] = option * _CHUNK
            partners[column, counts[column], 1] = pairs[option, 1 - end]
            counts[column] += 1
    return partners, counts


@kernel
def _locate(
    codes: Codes, width: int, first_item: int, n_items: int, places: Places, owned: Places, n_owned: Places
) -> None:
    """By column, where each item's draw begins, and the rows in which the item is of the block.

    A place is negative where a row is short.
    """
    for column in range(codes.shape[1]):
        own, rows, count = places[column], owned[column], uint64(0)
        for at in range(len(codes)):
            code = codes[uint64(at), uint64(column)]
            own[uint64(at)], rows[count] = code * width, at
            # Without a branch, which no processor could foresee.
            count += uint64(uint64(code - first_item) < uint64(n_items))
        n_owned[column] = count


@kernel
def _gather(draws: Draws, places: Places, size: int, points: Floats) -> None:
    width = draws.shape[1]
    for column in range(len(places)):
        own = places[column]
        for axis in range(0, width, LANES):
            slab = (column * width + axis) * _CHUNK
            for at in range(size):
                store(points, slab + at * LANES, load_whole(draws, max(own[uint64(at)], 0) + axis))


@kernel(inline=True)
def _two_terms(points: Floats, one: int, two: int, dot: bool) -> Lanes:
    x, y, u, v = load(points, one), load(points, two), load(points, one + LANES), load(points, two + LANES)
    return neighbour_sums(x * y, u * v) if dot else neighbour_sums((x - y) * (x - y), (u - v) * (u - v))


@kernel
def _compare(
    points: Floats, pairs: Codes, width: int, dot: bool, values: Floats, coming: Codes, draws: Draws
) -> None:
    """Each option's dot product or squared distance. The `coming` rows' draws are fetched from memory meanwhile."""
    flat, fetched = coming.reshape(-1), 0
    values[:] = 0
    for option in range(len(pairs)):
        for axis in range(0, width, LANES):
            one, two = (pairs[option, 0] * width + axis) * _CHUNK, (pairs[option, 1] * width + axis) * _CHUNK
            for at in range(0, _CHUNK, LANES):
                x, y, cell = one + at * LANES, two + at * LANES, option * _CHUNK + at
                low = neighbour_sums(_two_terms(points, x, y, dot), _two_terms(points, x + 16, y + 16, dot))
                x, y = x + 32, y + 32
                high = neighbour_sums(_two_terms(points, x, y, dot), _two_terms(points, x + 16, y + 16, dot))
                store(values, cell, load(values, cell) + neighbour_sums(low, high) * DRAW_UNIT**2)
                if fetched + LANES <= len(flat) and draws.size > _CACHED_DRAWS:
                    for ahead in range(LANES):
                        prefetch(draws, flat[uint64(fetched + ahead)] * width)
                    fetched += LANES


@kernel
def _pull(
    values: Floats,
    offered: Floats,
    n_options: int,
    dot: bool,
    gain: float,
    power: float,
    by_row: Floats,
    scratch: Floats,
    pulls: Floats,
    link_sums: Doubles,
) -> None:
    """The slope of an answer's log likelihood by an item is each of its options' pull times the other item.

    For the distance, that is times the difference between the other item and itself.
    """
    n_cells = n_options * _CHUNK
    scores, logs, odds = 0, n_cells, 2 * n_cells
    if dot:
        for cell in range(0, n_cells, LANES):
            store(scratch, scores + cell, load(values, cell) * gain)
            store(pulls, cell, gain * DRAW_UNIT)
    else:
        for cell in range(0, n_cells, LANES):
            store(scratch, logs + cell, log(load(values, cell) + SOFTENING))
        for cell in range(0, n_cells, LANES):
            raised = exp(load(scratch, logs + cell) * power)
            store(scratch, scores + cell, raised * (-gain / power))
            store(pulls, cell, raised * (2.0 * gain * DRAW_UNIT) / (load(values, cell) + SOFTENING))
    by_row[_BEST:_COUNT] = -1e30
    by_row[_COUNT:] = 0
    for option in range(n_options):
        for at in range(0, _CHUNK, LANES):
            is_offered = load(offered, option * _CHUNK + at)
            score = load(scratch, scores + option * _CHUNK + at) + (is_offered - 1.0) * 1e30
            store(by_row, _BEST + at, larger(load(by_row, _BEST + at), score))
            store(by_row, _COUNT + at, load(by_row, _COUNT + at) + is_offered)
    for option in range(n_options):
        for at in range(0, _CHUNK, LANES):
            cell = option * _CHUNK + at
            odd = exp(load(scratch, scores + cell) - load(by_row, _BEST + at)) * load(offered, cell)
            store(scratch, odds + cell, odd)
            store(by_row, _TOTAL + at, load(by_row, _TOTAL + at) + odd)
    for at in range(0, _CHUNK, LANES):
        lapse, inverse = load(by_row, _LAPSE + at), 1.0 / load(by_row, _TOTAL + at)
        attentive = (1.0 - lapse) * load(scratch, odds + at) * inverse * load(by_row, _COUNT + at)
        store(by_row, _TOTAL + at, inverse)
        store(by_row, _MEANT + at, attentive / (attentive + lapse))
    for option in range(n_options):
        picked = spread(1.0 if option == 0 else 0.0)
        for at in range(0, _CHUNK, LANES):
            cell = option * _CHUNK + at
            chance = load(scratch, odds + cell) * load(by_row, _TOTAL + at)
            surprise = load(by_row, _MEANT + at) * (picked - chance)
            store(pulls, cell, surprise * load(pulls, cell))
            by_gain = surprise * load(scratch, scores + cell)
            by_power = by_gain * (load(scratch, logs + cell) - 1.0 / power)
            store(by_row, _ROW_GAIN + at, load(by_row, _ROW_GAIN + at) + by_gain)
            store(by_row, _ROW_POWER + at, load(by_row, _ROW_POWER + at) + by_power)
    by_gain = by_power = gain_gain = gain_power = power_power = spread(0.0)
    for at in range(0, _CHUNK, LANES):
        votes, row_gain, row_power = (
            load(by_row, at),
            load(by_row, _ROW_GAIN + at),
            load(by_row, _ROW_POWER + at),
        )
        by_gain += votes * row_gain
        by_power += votes * row_power
        gain_gain += votes * row_gain * row_gain
        gain_power += votes * row_gain * row_power
        power_power += votes * row_power * row_power
    link_sums[BY_GAIN] += total(by_gain)
    link_sums[BY_POWER] += total(by_power)
    link_sums[GAIN_GAIN] += total(gain_gain)
    link_sums[GAIN_POWER] += total(gain_power)
    link_sums[POWER_POWER] += total(power_power)


@kernel
def _add_guesses(by_row: Floats, raters: Codes, guesses: Doubles) -> None:
    for at in range(len(raters)):
        rater, votes = np.uint32(raters[uint64(at)]), by_row[uint64(_VOTES + at)]
        guesses[rater, 0] += votes - votes * by_row[uint64(_MEANT + at)]
        guesses[rater, 1] += votes
    if not len(raters):
        meant = seen = spread(0.0)
        for at in range(0, _CHUNK, LANES):
            seen += load(by_row, _VOTES + at)
            meant += load(by_row, _VOTES + at) * load(by_row, _MEANT + at)
        guesses[0, 0] += total(seen - meant)
        guesses[0, 1] += total(seen)


@kernel
def _scatter(
    points: Floats,
    column: int,
    partners: Places,
    dot: bool,
    pulls: Floats,
    by_row: Floats,
    owned: Places,
    places: Places,
    first_item: int,
    item_sums: Floats,
) -> None:
    """Add the slopes of the item in one column, and their squares, for the rows in which it is of the block."""
    width, own_share = item_sums.shape[1] // 2, spread(0.0 if dot else 1.0)
    cell_one, cell_two = partners[0, 0], partners[1, 0]
    for axis in range(0, width, LANES):
        own, offset = (column * width + axis) * _CHUNK, axis - 2 * first_item * width
        one, two = (partners[0, 1] * width + axis) * _CHUNK, (partners[1, 1] * width + axis) * _CHUNK
        for number in range(len(owned)):
            at = owned[uint64(number)]
            x, row = load(points, own + at * LANES) * own_share, at * LANES
            slope = (load(points, one + row) - x) * pulls[uint64(cell_one + at)]
            slope += (load(points, two + row) - x) * pulls[uint64(cell_two + at)]
            further = 2
            while further < len(partners):
                y = load(points, (partners[uint64(further), 1] * width + axis) * _CHUNK + row)
                slope += (y - x) * pulls[uint64(partners[uint64(further), 0] + at)]
                further += 1
            target, voted = 2 * places[uint64(at)] + offset, slope * by_row[uint64(_VOTES + at)]
            store(item_sums, target, load(item_sums, target) + voted)
            store(item_sums, target + width, load(item_sums, target + width) + voted * slope)
