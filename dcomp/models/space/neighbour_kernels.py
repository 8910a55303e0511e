"""The kernel of the search for neighbours."""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.jit import kernel

Codes = NDArray[np.int32]
#: A set of items: their means, codes, parts and summed variances.
Arrays = tuple[Floats, Codes, Codes, Doubles]

_RUN = 64


@kernel
def keep_nearest(
    products: Floats,
    floors: tuple[Doubles, Floats],
    rows: NDArray[np.intp],
    queries: Arrays,
    candidates: Arrays,
    best: Doubles,
    found: Codes,
) -> None:
    """Offer the candidates to the queries at `rows`. Each has a heap in `best` and `found`, with its worst on top.

    A pair's two `floors` less its entry of `products` are at most its expected squared distance. That rules out
    nearly all pairs. The others' distance is computed in full, so the rounding of the products changes nothing.
    """
    means, codes, parts, variances = queries
    their_means, their_codes, their_parts, their_variances = candidates
    for at, row in enumerate(rows):
        for start in range(0, len(their_codes), _RUN):
            own, theirs = products[at, start : start + _RUN], floors[1][start : start + _RUN]
            bound, n_close = np.float32(best[row, 0] - floors[0][row]), np.int32(0)
            for step in range(len(own)):
                n_close += np.int32(theirs[step] - own[step] <= bound)
            for step in range(len(own) if n_close else 0):
                other = start + step
                if theirs[step] - own[step] > bound:
                    continue
                if their_parts[other] != parts[row] or their_codes[other] == codes[row]:
                    continue
                squared = 0.0
                for axis in range(means.shape[1]):
                    gap = np.float64(means[row, axis]) - np.float64(their_means[other, axis])
                    squared += gap * gap
                squared += variances[row] + their_variances[other]
                _offer(best[row], found[row], squared, their_codes[other])
                bound = np.float32(best[row, 0] - floors[0][row])


@kernel
def _offer(best: Doubles, found: Codes, squared: float, code: int) -> None:
    if (squared, code) >= (best[0], found[0]):
        return
    at = 0
    while 2 * at + 1 < len(best):
        child = 2 * at + 1
        if child + 1 < len(best) and (best[child + 1], found[child + 1]) > (best[child], found[child]):
            child += 1
        if (best[child], found[child]) <= (squared, code):
            break
        best[at], found[at] = best[child], found[child]
        at = child
    best[at], found[at] = squared, code
