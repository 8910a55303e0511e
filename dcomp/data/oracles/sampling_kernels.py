"""Random questions without replacement, from a seed and a row number alone.

The possible questions are numbered. A keyed permutation of those numbers says which one a row asks,
so any range of rows can be made on its own, in constant memory.
"""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import draw, uniform
from dcomp.base.runtime.jit import kernel
from dcomp.data.table.kinds import ANCHORED, TRIPLE, TWO_PAIRS

# Past this many possible questions their numbers would overflow, and repeats are too rare to matter.
MOST_NUMBERED = 2**60


@kernel
def _permuted(number: int, total: int, bits: int, key: np.uint64) -> int:
    """Each step is one-to-one on `bits` bits. Results past `total` walk on until they are in range."""
    mask = (np.uint64(1) << np.uint64(bits)) - np.uint64(1)
    value = np.uint64(number)
    while True:
        for step in range(4):
            value = ((value + (key >> np.uint64(step * 12))) * np.uint64(0xD1342543DE82EF95)) & mask
            value ^= value >> np.uint64((bits + 1) // 2)
        if value < np.uint64(total):
            return np.int64(value)  # type: ignore[return-value]


@kernel
def _pair_numbered(number: int) -> tuple[int, int]:
    high = int((1 + np.sqrt(1 + 8.0 * number)) / 2)
    # The root of a large number may be rounded to either side of a whole one.
    high += (high * (high + 1) >> 1 <= number) - (high * (high - 1) >> 1 > number)
    return number - (high * (high - 1) >> 1), high


@kernel
def _triple_numbered(number: int) -> tuple[int, int, int]:
    high = int((6.0 * number) ** (1 / 3)) + 3
    while high * (high - 1) * (high - 2) // 6 > number:
        high -= 1
    low, middle = _pair_numbered(number - high * (high - 1) * (high - 2) // 6)
    return low, middle, high


@kernel
def draw_questions(
    shape: int, n: int, total: int, repeats: int, seed: int, start: int, stop: int
) -> NDArray[np.int32]:
    """The items of the questions of rows `start` to `stop`, one row for each column of the table.

    `total` is the number of possible questions, or 0 to draw the items independently.
    """
    width = 4 if shape == TWO_PAIRS else 3
    items = np.empty((width, stop - start), np.int32)
    bits = 1
    while (1 << bits) < total:
        bits += 1
    question, repeat = divmod(start, repeats)
    # Each time that all questions have been asked, a lap begins with a new order.
    lap, place = divmod(question, max(total, 1))
    key = draw(seed, lap)
    for row in range(stop - start):
        if repeat == repeats:
            question, place, repeat = question + 1, place + 1, 0
            if place == total:
                lap, place, key = lap + 1, 0, draw(seed, lap + 1)
        repeat += 1
        if total == 0:
            stream, drawn, column = draw(seed, question) >> np.uint64(1), 0, 0
            while column < width:
                items[column, row] = draw(np.int64(stream), drawn) % np.uint64(n)
                drawn += 1
                fresh = True
                for before in range(column):
                    fresh &= items[before, row] != items[column, row]
                column += fresh
            continue
        number = _permuted(place, total, bits, key)
        if shape == ANCHORED:
            anchor = number % n
            one, two = _pair_numbered(number // n)
            items[0, row], items[1, row], items[2, row] = anchor, one + (one >= anchor), two + (two >= anchor)
        elif shape == TRIPLE:
            items[0, row], items[1, row], items[2, row] = _triple_numbered(number)
        else:
            one, two = _pair_numbered(number)
            items[0, row], items[1, row] = _pair_numbered(one)
            items[2, row], items[3, row] = _pair_numbered(two)
    return items


@kernel
def draw_numbers(total: int, repeats: int, seed: int, start: int, stop: int) -> NDArray[np.int64]:
    """Like `draw_questions`, but it gives the questions' numbers, and so serves any shape."""
    numbers, bits = np.empty(stop - start, np.int64), 1
    while (1 << bits) < total:
        bits += 1
    for row in range(start, stop):
        lap, place = divmod(row // repeats, total)
        numbers[row - start] = _permuted(place, total, bits, draw(seed, lap))
    return numbers


@kernel
def flip_answers(picked: NDArray[np.int8], n_options: int, rate: float, seed: int, start: int) -> None:
    """With this rate, replace an option by another one, each as likely. -1 stands for no answer."""
    for row in range(len(picked)):
        chance = uniform(seed, -1 - start - row)
        if chance < rate and picked[row] >= 0:
            picked[row] = (picked[row] + 1 + int(chance / rate * (n_options - 1))) % n_options
