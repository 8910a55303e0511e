"""Kernels for comparisons in a space, where "nearer to this item than to that" is one side of a plane.

A plane is a normal and, last, a constant. A point is on side 1 where their sum with it is negative. Every
kernel adds the terms in the same order and type, so that all agree about a point on the edge.
Points are columns, so that the loops over them are vectorised.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.base.runtime.hashing import draw
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import DOUBLE_LANES, load, store

GROUP = 8  # planes whose sides make one byte


@kernel(inline=True)
def _margins(points: Floats, plane: Floats, margins: Floats) -> None:
    margins[:] = plane[-1]
    for axis in range(len(points)):
        factor, values = plane[axis], points[axis]
        for at in range(len(margins)):
            margins[at] += factor * values[at]


@kernel
def blurred_signs(
    points: Floats,
    variances: Floats,
    planes: Floats,
    rounds: NDArray[np.int64],
    noise: Floats,
    seed: int,
) -> NDArray[np.int8]:
    """For each round's plane, +1 or -1 for each point, which is drawn afresh with its variances.

    Only a draw's part along the normal counts, so one number of `noise` stands for it. A plane without a
    normal gives 0.
    """
    n_points = points.shape[1]
    signs = np.zeros((len(planes), n_points), np.int8)
    margins, along = np.empty(n_points, np.float32), np.empty(n_points, np.float32)
    for r in range(len(planes)):
        if not planes[r, :-1].any():
            continue
        _margins(points, planes[r], margins)
        along[:] = 0
        for axis in range(len(points)):
            factor, values = planes[r, axis] * planes[r, axis], variances[axis]
            for at in range(n_points):
                along[at] += factor * values[at]
        drawn, row = noise[np.int64(draw(seed, rounds[r]) % np.uint64(len(noise) - n_points)) :], signs[r]
        for at in range(n_points):
            row[at] = -1 if margins[at] + np.sqrt(along[at]) * drawn[at] < 0 else 1
    return signs


@kernel
def closer_pairs(
    means: Floats,
    label_sets: NDArray[np.int32],
    pairs: NDArray[np.int32],
    rounds: NDArray[np.int64],
    n_rivals: int,
    seed: int,
) -> NDArray[np.int32]:
    """Keep one item of each pair. Its partner is the nearest of the other and some random rivals with other labels."""
    closer = np.empty((len(pairs), 2), np.int32)
    for r in range(len(pairs)):
        draws = rounds[r] * (n_rivals + 1)
        side = np.int64(draw(seed, draws) % np.uint64(2))
        kept, least = pairs[r, side], np.inf
        closer[r, 0], closer[r, 1] = kept, pairs[r, 1 - side]
        for number in range(n_rivals + 1):
            drawn = np.int32(draw(seed, draws + number) % np.uint64(len(label_sets)))
            rival, square = drawn if number else pairs[r, 1 - side], 0.0
            for axis in range(means.shape[1]):
                square += (means[kept, axis] - means[rival, axis]) ** 2
            if square < least and label_sets[rival] != label_sets[kept]:
                closer[r, 1], least = rival, square
    return closer


@kernel
def sum_votes(points: Floats, planes: Floats, votes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each point's scores. `votes` is by plane, side and label, and the labels fill whole vectors.

    A group of planes has 256 combinations of sides. Their sums are tabled, and a point adds just one.
    """
    n_points, n_labels = points.shape[1], votes.shape[2]
    scores, sums = np.zeros((n_points, n_labels)), np.zeros((1 << GROUP, n_labels))
    margins, sides = np.empty(n_points, np.float32), np.empty(n_points, np.int32)
    for start in range(0, len(planes), GROUP):
        sides[:], sums[0] = 0, 0
        for bit in range(min(GROUP, len(planes) - start)):
            _margins(points, planes[start + bit], margins)
            flag = np.int32(1 << bit)
            for at in range(n_points):
                sides[at] |= flag if margins[at] < 0 else np.int32(0)
            for label in range(0, n_labels, DOUBLE_LANES):
                first = load(votes, 2 * (start + bit) * n_labels + label)
                second = load(votes, (2 * (start + bit) + 1) * n_labels + label)
                for cell in range(label, flag * n_labels, n_labels):
                    before = load(sums, cell)
                    store(sums, cell, before + first)
                    store(sums, cell + flag * n_labels, before + second)
        for label in range(0, n_labels, DOUBLE_LANES):
            for at in range(n_points):
                cell = at * n_labels + label
                store(scores, cell, load(scores, cell) + load(sums, sides[at] * n_labels + label))
    return scores


@kernel
def first_that_hold(points: Floats, planes: Floats, sides: NDArray[np.int64], top: int) -> NDArray[np.int64]:
    """For each point, the first `top` of the `sides`, each `2 * plane + side`, that it is on. -1 fills up."""
    found = np.full((points.shape[1], top), -1, np.int64)
    for at in range(points.shape[1]):
        n_found = 0
        for side in sides:
            plane = planes[side // 2]
            margin = plane[-1]
            for axis in range(len(points)):
                margin += plane[axis] * points[axis, at]
            if (margin < 0) == side % 2:
                found[at, n_found] = side
                n_found += 1
                if n_found == top:
                    break
    return found
