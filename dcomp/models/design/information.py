"""How much the answer to a question would teach a space.

To first order, the scores of a question's options are normal under the posterior. An answer then removes a share
of their variance: the trace of its Fisher information times their covariance. That share is high where the
options are tied and the items are in doubt. It ranks questions much as the mutual information between the answer
and the coordinates does, and needs no draws from the posterior.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.base.runtime.hashing import uniform
from dcomp.base.runtime.jit import kernel
from dcomp.data.table.block import Codes
from dcomp.models.space.posterior import SOFTENING, Link, Posterior

Given = tuple[Floats, Floats, Link, float]
"""A posterior's means, variances, link and lapse rate."""

TRIPLET, QUADRUPLET, NEAREST_PAIR, FARTHEST_PAIR = range(4)
SHAPES = {
    "triplet": TRIPLET,
    "quadruplet": QUADRUPLET,
    "odd-one-out": NEAREST_PAIR,
    "most-central": FARTHEST_PAIR,
}


def for_kernels(posterior: Posterior) -> Given:
    """The link's sharpness goes into its gain."""
    # Copies that arrive from another process may be read-only, and numba would compile again for them.
    means, variances = (
        np.require(each, np.float32, ["C", "W"]) for each in (posterior.means, posterior.variances)
    )
    dot, gain, power, sharpness = posterior.link
    return means, variances, Link(bool(dot), float(gain * sharpness), float(power)), float(posterior.lapse)


@kernel(fastmath=True, inline=True)
def _pair(given: Given, one: int, two: int) -> tuple[Any, Any, Any]:
    """A pair's score, its variance, and the factor that turns `_together` into a covariance."""
    means, variances, link, _ = given
    value = varying = np.float32(0)
    if link.dot:
        for axis in range(means.shape[1]):
            x, y, u, v = means[one, axis], means[two, axis], variances[one, axis], variances[two, axis]
            value += x * y
            varying += u * y * y + v * x * x
        return link.gain * value, link.gain**2 * varying, link.gain
    for axis in range(means.shape[1]):
        gap, blur = means[one, axis] - means[two, axis], variances[one, axis] + variances[two, axis]
        value += gap * gap + blur
        varying += blur * gap * gap
    raised = link.gain * (value + SOFTENING) ** link.power
    slope = 2 * raised / (value + SOFTENING)
    return -raised / link.power, slope * slope * varying, slope


@kernel(fastmath=True, inline=True)
def _together(given: Given, shared: int, one: int, two: int) -> float:
    """How two pairs vary together through the item that they share."""
    means, variances, link, _ = given
    total = np.float32(0)
    for axis in range(means.shape[1]):
        origin = np.float32(0) if link.dot else means[shared, axis]
        total += variances[shared, axis] * (means[one, axis] - origin) * (means[two, axis] - origin)
    return float(total)


@kernel(fastmath=True)
def _information(given: Given, shape: int, a: int, b: int, c: int, d: int) -> float:
    """`first` and `second` are the scores of the other options, less that of the pair a, b."""
    score, variance, slope = _pair(given, a, b)
    if shape == QUADRUPLET:
        other, other_variance, _ = _pair(given, c, d)
        shared = 0.0
    else:
        other, other_variance, other_slope = _pair(given, a, c)
        shared = slope * other_slope * _together(given, a, b, c)
    first, of_first = other - score, variance + other_variance - 2 * shared
    lapse = given[3]
    attentive = 1 - lapse
    if shape <= QUADRUPLET:
        # Averaging over the posterior flattens the choice by this factor (MacKay, 1992).
        flat = 1 / (1 + np.pi / 8 * of_first)
        p = 1 / (1 + np.exp(min(abs(first) * np.sqrt(flat), 50.0)))
        seen = attentive * p + lapse / 2
        return float(flat * of_first * (attentive * p * (1 - p)) ** 2 / (seen * (1 - seen)))

    third, third_variance, third_slope = _pair(given, b, c)
    with_ab = slope * third_slope * _together(given, b, a, c)
    with_ac = other_slope * third_slope * _together(given, c, a, b)
    second, of_second = third - score, variance + third_variance - 2 * with_ab
    of_both = variance - shared - with_ab + with_ac
    flat = 1 / (1 + np.pi / 8 * 2 * (of_first + of_second - of_both) / 3)
    scale = np.sqrt(flat) * (-1 if shape == FARTHEST_PAIR else 1)
    top = max(0.0, scale * first, scale * second)
    odds = np.exp(-top), np.exp(scale * first - top), np.exp(scale * second - top)
    whole, total = odds[0] + odds[1] + odds[2], 0.0
    for option in range(3):
        p = odds[option] / whole
        u, v = (option == 1) - odds[1] / whole, (option == 2) - odds[2] / whole
        moved = u * u * of_first + 2 * u * v * of_both + v * v * of_second
        total += (attentive * p) ** 2 * moved / (attentive * p + lapse / 3 + 1e-12)
    return float(flat * total)


@kernel
def information(given: Given, shape: int, questions: Codes) -> NDArray[np.float64]:
    values = np.empty(len(questions))
    for row in range(len(questions)):
        shown = questions[row]
        values[row] = _information(given, shape, shown[0], shown[1], shown[2], shown[-1])
    return values


@kernel
def best_of_random(
    given: Given, shape: int, focus: Codes, partners: Codes, n_candidates: int, seed: int, start: int
) -> Codes:
    """For each item in `focus`, the best of some questions that have it first, and random partners after it.

    The draws depend on the row's number, which counts from `start`. There must be at least three partners.
    """
    best = np.empty((len(focus), 4 if shape == QUADRUPLET else 3), np.int32)
    for row in range(len(focus)):
        a, most, tried, index = focus[row], -np.inf, 0, (start + row) << 20
        while tried < n_candidates:
            b = partners[int(uniform(seed, index) * len(partners))]
            c = partners[int(uniform(seed, index + 1) * len(partners))]
            d = partners[int(uniform(seed, index + 2) * len(partners))] if shape == QUADRUPLET else c
            index += 3
            if shape == QUADRUPLET:
                if a == b or c == d or (min(a, b) == min(c, d) and max(a, b) == max(c, d)):
                    continue
            elif b in (a, c) or a == c:
                continue
            tried += 1
            value = _information(given, shape, a, b, c, d)
            if tried == 1 or value > most:
                most = value
                best[row, 0], best[row, 1], best[row, 2], best[row, -1] = a, b, c, d
    return best
