"""Counting triangles against a set of reference items."""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

Singles = NDArray[np.float32]


@kernel
def _count_pairs(firsts: Singles, seconds: Singles, sides: Singles) -> tuple[int, int, int]:
    """The pairs that do not hold x itself, and among them those in which x is nearer to both, and farther."""
    valid, nearer, farther = np.int32(0), np.int32(0), np.int32(0)  # In 32 bits, so that the loop vectorises.
    for y in range(len(sides)):
        first, second, side = firsts[y], seconds[y], sides[y]
        valid = np.int32(valid + ((first == first) & (second == second)))
        nearer = np.int32(nearer + ((first < side) & (second < side)))
        farther = np.int32(farther + ((first > side) & (second > side)))
    return int(valid), int(nearer), int(farther)


@kernel
def score_against(to_references: Singles, sides: Singles) -> NDArray[np.float64]:
    """Each item's rank, central and outlier score, over some pairs of r references.

    `to_references[x, y]` is d(x, y), or NaN where y is x itself. `sides[k, y]` is the distance from reference y
    to the one k + 1 places after it, in a circle. With all r - 1 rows, the scores are exact.
    """
    n_steps, r = sides.shape
    scores, twice = np.empty((3, len(to_references))), np.empty(2 * r, np.float32)
    for item, distances in enumerate(to_references):
        for y in range(r):  # Assigning a slice would take seconds to compile.
            twice[y] = twice[r + y] = distances[y]
        pairs = central = outlying = 0
        for step in range(n_steps):
            valid, nearer, farther = _count_pairs(distances, twice[step + 1 :], sides[step])
            pairs, central, outlying = pairs + valid, central + nearer, outlying + farther
        # Drawn coordinates have no ties, so 2 rank = 1 + central - outlier.
        scores[0, item] = (pairs + central - outlying) / (2 * pairs)
        scores[1, item], scores[2, item] = central / pairs, outlying / pairs
    return scores
