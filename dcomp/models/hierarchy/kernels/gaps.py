"""The test for a gap between two sets of points. A search makes thousands, mostly on a few dozen points."""

from __future__ import annotations

import math

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import Floats, Ints, Whole

#: Bins from one centre to the other. There is one more beyond each centre.
BINS = 12


@kernel(fastmath=True)
def project(points: Floats, n_first: int, ridge: float, places: Floats) -> float:
    """Place each point on Fisher's discriminant of the first `n_first` against the rest. Centres `points`.

    The discriminant is a ridge regression on the side, with each point left out of its own. With it in, a few points
    in many dimensions would always show a gap. Returns the share of a set's own spread that lies along the step
    between the two, for the set where that is less.
    """
    n, width = points.shape
    low, step, factor, solved = (n_first - n) / n, np.zeros(width), np.zeros((width, width)), np.zeros(width)
    for row in range(n):
        for j in range(width):
            solved[j] += points[row, j] / n
    for row in range(n):
        for j in range(width):
            points[row, j] -= solved[j]
            step[j] += (low + (row >= n_first)) * points[row, j]
            for k in range(j + 1):
                factor[j, k] += points[row, j] * points[row, k]
    total = length = 0.0
    for j in range(width):
        total += factor[j, j]
        length += step[j] ** 2
    between = length * n / (n_first * (n - n_first))
    if not between > 1e-12 * total:
        return 1.0
    within = max(total - between, 1e-9 * total)
    along, spread = np.zeros(2), np.zeros(2)
    for row in range(n):
        side, reach = int(row >= n_first), 0.0
        for j in range(width):
            off = points[row, j] - step[j] / (n - n_first if side else -n_first)
            reach += off * step[j]
            spread[side] += off**2
        along[side] += reach**2 / length
    lengthwise = min(along[0] / (spread[0] + 1e-9 * total), along[1] / (spread[1] + 1e-9 * total))
    # For sets that lie end to end, the discriminant would blow a slight bend up into a gap.
    penalty = within * (ridge / n + lengthwise**4)

    # Cholesky's factor, and the step solved by it.
    for j in range(width):
        factor[j, j] += penalty
        for k in range(j + 1):
            rest = factor[j, k]
            for m in range(k):
                rest -= factor[j, m] * factor[k, m]
            factor[j, k] = rest / factor[k, k] if k < j else math.sqrt(max(rest, 1e-12 * total / n))
        for m in range(j):
            step[j] -= factor[j, m] * step[m]
        step[j] /= factor[j, j]
    for row in range(n):
        fitted = leverage = 0.0
        for j in range(width):
            rest = points[row, j]
            for m in range(j):
                rest -= factor[j, m] * solved[m]
            solved[j] = rest / factor[j, j]
            fitted += solved[j] * step[j]
            leverage += solved[j] ** 2
        places[row] = (fitted - leverage * (low + (row >= n_first))) / max(1 - leverage, 1e-9)
    return float(lengthwise)


@kernel
def _thinner(below: Ints, start: int, end: int, first: Whole, last: Whole, depth: float) -> float:
    """The log likelihood ratio that the stretch from `start` to `end` is thinner than one between the other edges."""
    best, gap, width = 0.0, below[end] - below[start], depth * (end - start)
    for left in range(first, last):
        for right in range(left + 1, last + 1):
            side = below[right] - below[left]
            expected = (gap + side) * width / (width + right - left)
            if gap < expected:
                ratio = side * math.log(side / (gap + side - expected))
                best = max(best, ratio + (gap * math.log(gap / expected) if gap else 0.0))
    return best


@kernel
def clearest_gap(places: Floats, n_first: int, depth: float, stronger_side: float) -> float:
    """The highest log likelihood ratio of a stretch between the two centres, against a stretch on each side."""
    origin = far = 0.0
    for row in range(len(places)):
        origin += places[row] * (row < n_first) / n_first
        far += places[row] * (row >= n_first) / (len(places) - n_first)
    if not far > origin:
        return 0.0
    below = np.zeros(BINS + 3, np.int64)
    for place in places:
        edge = (place - origin) / (far - origin) * BINS + 2
        if 1 <= edge < BINS + 3:
            below[int(edge)] += 1
    for at in range(1, BINS + 3):
        below[at] += below[at - 1]
    best = 0.0
    for start in range(1, BINS + 1):
        for end in range(start + 1, BINS + 2):
            one = _thinner(below, start, end, np.int64(0), start, depth)
            other = _thinner(below, start, end, end, np.int64(BINS + 2), depth)
            weaker = min(one, other)
            best = max(best, weaker + stronger_side * min(abs(one - other), weaker))
    return best


@kernel(fastmath=True)
def count_central(points: Floats, radius: float) -> int:
    """How many points lie within the radius of their own centre."""
    n, width = points.shape
    centre, count = np.zeros(width), 0
    for row in range(n):
        for j in range(width):
            centre[j] += points[row, j] / n
    for row in range(n):
        square = 0.0
        for j in range(width):
            square += (points[row, j] - centre[j]) ** 2
        count += square <= radius**2
    return count
