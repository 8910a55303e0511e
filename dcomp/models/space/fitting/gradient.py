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

from dcomp.base.runtime.arrays import Doubles, Floats, aligned_zeros
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import (
    WIDE_LANES,
    exp,
    larger,
    load_whole,
    load_wide,
    log,
    padded,
    prefetch,
    spread_wide,
    store,
    total,
    wide_totals,
)
from dcomp.models.space.likelihood import SOFTENING, Choices, Codes

# Draws are whole multiples of this, in 16 bits. That halves what a round sends and what it fetches from memory.
DRAW_UNIT = 2.0**-12
Draws = NDArray[np.int16]
Places = NDArray[np.int64]
# The entries of `Sums.link`: the slopes by the gain's logarithm and by the power, and the sums of their products.
BY_GAIN, BY_POWER, GAIN_GAIN, GAIN_POWER, POWER_POWER = range(5)
N_LINK_SUMS = 5

_CHUNK = 144
# Fewer numbers than this stay in the processor's cache, and fetching them ahead only costs time.
_CACHED = 2**17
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

    @classmethod
    def zeros(cls, n_items: int, width: int, n_raters: int) -> "Sums":
        items = aligned_zeros(n_items, 2 * padded(width, WIDE_LANES))
        return cls(items, np.zeros(N_LINK_SUMS), np.zeros((n_raters, 2)))


def zero_draws(n_items: int, width: int) -> Draws:
    """Draws and sums are filled up to whole wide lanes."""
    return aligned_zeros(n_items, padded(width, WIDE_LANES), dtype=np.int16)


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
    width, n_columns, n_cells = draws.shape[1], codes.shape[1], len(pairs) * _CHUNK
    # The last column of points takes the slopes from a first item's further partners.
    points, terms = _buffer((n_columns + 1) * width * _CHUNK), _buffer(WIDE_LANES**2)
    # These hold `_CHUNK` numbers for each option. One more option, without a pull, fills up short lists.
    values, offered, pulls = _buffer(n_cells), _buffer(n_cells), _buffer(n_cells + _CHUNK)
    scratch, by_row = _buffer(3 * n_cells), _buffer(_ROW_POWER + _CHUNK)
    offered[:], by_row[_VOTES:_LAPSE], by_row[_LAPSE:_BEST] = 1, 1, lapses[0]
    partners, n_partners = _partners(pairs, n_columns)
    owned, n_owned = np.zeros((n_columns, _CHUNK + 1), np.int64), np.zeros(n_columns, np.int64)
    n_ahead = _CHUNK if draws.size > _CACHED else 0

    for first in range(start, stop, _CHUNK):
        size = min(_CHUNK, stop - first)
        chunk = codes[first : first + size]
        coming = codes[first + size : min(first + size + n_ahead, stop)].reshape(-1)
        _gather(chunk, draws, points, first_item, len(sums.items), owned, n_owned)
        _compare(points, pairs, width, dot, terms, values)
        if len(weights):
            for at in range(size):
                by_row[uint64(_VOTES + at)] = weights[uint64(first + at)]
        for at in range(size, _CHUNK):
            by_row[uint64(_VOTES + at)] = 0
        if len(raters):
            for at in range(size):
                by_row[uint64(_LAPSE + at)] = lapses[np.uint32(raters[uint64(first + at)])]
        if 2 * sums.items.size > _CACHED:
            _fetch_sums(chunk, owned, n_owned, first_item, sums.items)
        # Only "pick k of n" has rows of different lengths.
        for option in range(len(pairs) if n_partners[0] > 2 else 0):
            for at in range(size):
                offered[uint64(option * _CHUNK + at)] = chunk[at, pairs[option, 1]] >= 0

        _pull(
            values,
            offered,
            len(pairs),
            dot,
            sign * gain,
            power,
            by_row,
            scratch,
            pulls,
            sums.link,
            coming,
            draws,
        )
        _add_guesses(by_row, raters[first : first + size], sums.guesses)
        if n_partners[0] > 2:
            _further_slopes(points, width, n_columns, partners[0], dot, pulls)
        for column in range(n_columns):
            _scatter(
                points,
                column,
                partners,
                n_partners[column],
                dot,
                pulls,
                by_row,
                owned,
                n_owned[column],
                chunk,
                first_item,
                sums.items,
            )


@kernel
def _buffer(size: int) -> Floats:
    """Zeros, of which no wide value straddles two cache lines."""
    room = np.zeros(size + WIDE_LANES, np.float32)
    start = -np.int64(room.ctypes.data) // 4 % WIDE_LANES
    return room[start : start + size]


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
def _gather(
    codes: Codes, draws: Draws, points: Floats, first_item: int, n_items: int, owned: Places, n_owned: Places
) -> None:
    """By column, the items' draws, and the rows in which the item is of the block. A short row has the code -1."""
    width = draws.shape[1]
    for column in range(codes.shape[1]):
        for axis in range(0, width, WIDE_LANES):
            slab, count = (column * width + axis) * _CHUNK, uint64(0)
            for at in range(len(codes)):
                code = codes[uint64(at), uint64(column)]
                store(points, slab + at * WIDE_LANES, load_whole(draws, max(code, 0) * width + axis))
                owned[uint64(column), count] = at
                # Without a branch, which no processor could foresee.
                count += uint64(uint64(code - first_item) < uint64(n_items))
            n_owned[column] = count


@kernel
def _compare(points: Floats, pairs: Codes, width: int, dot: bool, terms: Floats, values: Floats) -> None:
    """Each option's dot product or squared distance."""
    for option in range(len(pairs)):
        one, two = pairs[option, 0] * width * _CHUNK, pairs[option, 1] * width * _CHUNK
        for at in range(0, _CHUNK, WIDE_LANES):
            for slab in range(at * WIDE_LANES, width * _CHUNK, WIDE_LANES * _CHUNK):
                for row in range(0, WIDE_LANES**2, WIDE_LANES):
                    x, y = load_wide(points, one + slab + row), load_wide(points, two + slab + row)
                    term = x * y if dot else (x - y) * (x - y)
                    store(terms, row, term if slab == at * WIDE_LANES else term + load_wide(terms, row))
            store(values, option * _CHUNK + at, wide_totals(terms, 0) * DRAW_UNIT**2)


@kernel(inline=True)
def _fetch_draws(items: Codes, first: int, count: int, draws: Draws) -> int:
    stop = min(first + count, len(items))
    for at in range(first, stop):
        prefetch(draws, items[uint64(at)] * draws.shape[1])
    return stop


@kernel
def _fetch_sums(codes: Codes, owned: Places, n_owned: Places, first_item: int, item_sums: Floats) -> None:
    stride = item_sums.shape[1]
    for column in range(codes.shape[1]):
        for number in range(n_owned[column]):
            item = codes[uint64(owned[uint64(column), uint64(number)]), uint64(column)] - first_item
            prefetch(item_sums, item * stride)
            prefetch(item_sums, item * stride + stride // 2)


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
    coming: Codes,
    draws: Draws,
) -> None:
    """The slope of an answer's log likelihood by an item is each of its options' pull times the other item.

    For the distance, that is times the difference between the other item and itself.
    These loops compute much and read little, so the draws of the `coming` items are fetched from memory meanwhile.
    """
    n_cells, fetched = n_options * _CHUNK, 0
    n_at_once = -(-len(coming) * WIDE_LANES // (n_cells * (2 if dot else 4)))
    scores, logs, odds = 0, n_cells, 2 * n_cells
    if dot:
        for cell in range(0, n_cells, WIDE_LANES):
            store(scratch, scores + cell, load_wide(values, cell) * gain)
            store(pulls, cell, spread_wide(gain * DRAW_UNIT))
    else:
        for cell in range(0, n_cells, WIDE_LANES):
            store(scratch, logs + cell, log(load_wide(values, cell) + SOFTENING))
            fetched = _fetch_draws(coming, fetched, n_at_once, draws)
        for cell in range(0, n_cells, WIDE_LANES):
            raised = exp(load_wide(scratch, logs + cell) * power)
            fetched = _fetch_draws(coming, fetched, n_at_once, draws)
            store(scratch, scores + cell, raised * (-gain / power))
            store(pulls, cell, raised * (2.0 * gain * DRAW_UNIT) / (load_wide(values, cell) + SOFTENING))
    by_row[_BEST:_COUNT] = -1e30
    by_row[_COUNT:] = 0
    for option in range(n_options):
        for at in range(0, _CHUNK, WIDE_LANES):
            is_offered = load_wide(offered, option * _CHUNK + at)
            score = load_wide(scratch, scores + option * _CHUNK + at) + (is_offered - 1.0) * 1e30
            store(by_row, _BEST + at, larger(load_wide(by_row, _BEST + at), score))
            store(by_row, _COUNT + at, load_wide(by_row, _COUNT + at) + is_offered)
    for option in range(n_options):
        for at in range(0, _CHUNK, WIDE_LANES):
            cell = option * _CHUNK + at
            odd = exp(load_wide(scratch, scores + cell) - load_wide(by_row, _BEST + at)) * load_wide(
                offered, cell
            )
            store(scratch, odds + cell, odd)
            fetched = _fetch_draws(coming, fetched, n_at_once, draws)
            store(by_row, _TOTAL + at, load_wide(by_row, _TOTAL + at) + odd)
    for at in range(0, _CHUNK, WIDE_LANES):
        lapse, inverse = load_wide(by_row, _LAPSE + at), 1.0 / load_wide(by_row, _TOTAL + at)
        attentive = (1.0 - lapse) * load_wide(scratch, odds + at) * inverse * load_wide(by_row, _COUNT + at)
        store(by_row, _TOTAL + at, inverse)
        store(by_row, _MEANT + at, attentive / (attentive + lapse))
    for option in range(n_options):
        picked = spread_wide(1.0 if option == 0 else 0.0)
        for at in range(0, _CHUNK, WIDE_LANES):
            cell = option * _CHUNK + at
            chance = load_wide(scratch, odds + cell) * load_wide(by_row, _TOTAL + at)
            surprise = load_wide(by_row, _MEANT + at) * (picked - chance)
            store(pulls, cell, surprise * load_wide(pulls, cell))
            fetched = _fetch_draws(coming, fetched, n_at_once, draws)
            by_gain = surprise * load_wide(scratch, scores + cell)
            by_power = by_gain * (load_wide(scratch, logs + cell) - 1.0 / power)
            store(by_row, _ROW_GAIN + at, load_wide(by_row, _ROW_GAIN + at) + by_gain)
            store(by_row, _ROW_POWER + at, load_wide(by_row, _ROW_POWER + at) + by_power)
    by_gain = by_power = gain_gain = gain_power = power_power = spread_wide(0.0)
    for at in range(0, _CHUNK, WIDE_LANES):
        votes, row_gain, row_power = (
            load_wide(by_row, at),
            load_wide(by_row, _ROW_GAIN + at),
            load_wide(by_row, _ROW_POWER + at),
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
        meant = seen = spread_wide(0.0)
        for at in range(0, _CHUNK, WIDE_LANES):
            seen += load_wide(by_row, _VOTES + at)
            meant += load_wide(by_row, _VOTES + at) * load_wide(by_row, _MEANT + at)
        guesses[0, 0] += total(seen - meant)
        guesses[0, 1] += total(seen)


@kernel
def _further_slopes(
    points: Floats, width: int, n_columns: int, partners: Places, dot: bool, pulls: Floats
) -> None:
    """Only the first item of "pick k of n" has more than two partners. A loop over them would slow all others."""
    slab, own_share = width * _CHUNK, spread_wide(0.0 if dot else 1.0)
    for place in range(0, slab, WIDE_LANES):
        x, slope = load_wide(points, place) * own_share, spread_wide(0.0)
        for partner in range(2, len(partners)):
            pull = pulls[partners[partner, 0] + place // WIDE_LANES % _CHUNK]
            slope += (load_wide(points, partners[partner, 1] * slab + place) - x) * pull
        store(points, n_columns * slab + place, slope)


@kernel
def _scatter(
    points: Floats,
    column: int,
    partners: Places,
    n_partners: int,
    dot: bool,
    pulls: Floats,
    by_row: Floats,
    owned: Places,
    n_owned: int,
    codes: Codes,
    first_item: int,
    item_sums: Floats,
) -> None:
    """Add the slopes of the item in one column, and their squares, for the rows in which it is of the block."""
    stride, own_share = item_sums.shape[1], spread_wide(0.0 if dot else 1.0)
    width, cell_one, cell_two = stride // 2, partners[column, 0, 0], partners[column, 1, 0]
    for axis in range(0, width, WIDE_LANES):
        own, offset = (column * width + axis) * _CHUNK, axis - first_item * stride
        one = (partners[column, 0, 1] * width + axis) * _CHUNK
        two = (partners[column, 1, 1] * width + axis) * _CHUNK
        further = (codes.shape[1] * width + axis) * _CHUNK
        for number in range(n_owned):
            at = owned[uint64(column), uint64(number)]
            row = at * WIDE_LANES
            x = load_wide(points, own + row) * own_share
            slope = (load_wide(points, one + row) - x) * pulls[uint64(cell_one + at)]
            slope += (load_wide(points, two + row) - x) * pulls[uint64(cell_two + at)]
            if n_partners > 2:
                slope += load_wide(points, further + row)
            target = codes[uint64(at), uint64(column)] * stride + offset
            voted = slope * by_row[uint64(_VOTES + at)]
            store(item_sums, target, load_wide(item_sums, target) + voted)
            store(item_sums, target + width, load_wide(item_sums, target + width) + voted * slope)
