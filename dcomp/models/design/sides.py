"""Putting each item on every side equally often, so that a liking for one side favours no item."""

import itertools

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel
from dcomp.data.oracles.judge import option_columns
from dcomp.models.design.questions import Questions, Random

_SWEEPS = 4


def with_balanced_sides(questions: Questions, kind: str, n_items: int, random: Random) -> Questions:
    """The same questions with their options in another order."""
    columns = option_columns(kind)
    orders = np.array(list(itertools.permutations(range(len(columns)))))
    rows = np.arange(len(questions))[:, None]
    # Ties go to the first order, which must then be a random one.
    options = questions[:, columns][rows, orders[random.integers(len(orders), size=len(questions))]]
    options = np.ascontiguousarray(random.permuted(options, axis=2))
    shown = questions.copy()
    shown[:, columns] = options[rows, orders[_best_orders(options, orders, n_items)]]
    return shown


@kernel
def _best_orders(options: NDArray[np.int32], orders: NDArray[np.int64], n_items: int) -> NDArray[np.int64]:
    """Each question in turn takes the order that puts its items where they have been least."""
    n_sides = orders.shape[1]
    times = np.zeros((n_items, n_sides), np.int64)
    picked = np.zeros(len(options), np.int64)
    for sweep in range(_SWEEPS):
        for row in range(len(options)):
            if sweep:
                for side in range(n_sides):
                    for item in options[row, orders[picked[row], side]]:
                        times[item, side] -= 1
            least = 2**62
            for order in range(len(orders)):
                cost = 0
                for side in range(n_sides):
                    for item in options[row, orders[order, side]]:
                        cost += times[item, side]
                if cost < least:
                    least, picked[row] = cost, order
            for side in range(n_sides):
                for item in options[row, orders[picked[row], side]]:
                    times[item, side] += 1
    return picked
