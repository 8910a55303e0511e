"""Rounds of mean-field variational Bayes, in which each item moves by itself.

The aim is the expected log likelihood minus `prior_weight` times the divergence of the posterior from the prior.
Each coordinate's best variance is then `prior_weight / (curvature + prior_weight * prior precision)`. The
curvature of the log likelihood is estimated by the running sum of the answers' squared gradients, as in Khan et al.
(2018), "Fast and scalable Bayesian deep learning by weight-perturbation in Adam". A round draws every item once.
Against those frozen draws, each item takes the gradient of one batch of its rows, and a share of its Newton step.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.hashing import draw
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import LANES, larger, load, smaller, spread, sqrt, store, store_whole, total
from dcomp.models.space.fitting.gradient import (
    BY_GAIN,
    BY_POWER,
    DRAW_UNIT,
    GAIN_GAIN,
    GAIN_POWER,
    POWER_POWER,
    Draws,
    Sums,
    add_gradient,
)
from dcomp.models.space.likelihood import Choices

MOST_DIMENSIONS = 128
LEAST_POWER = 0.05
# The entries of a link, and the columns of a schedule.
LOG_GAIN, POWER = range(2)
RATE, LINK_RATE, PRIOR_WEIGHT, FORGETTING, MOMENTUM = range(5)

_NOISE_BITS, _LONGEST_NOISE = 13, 1024
# The most that the link's two numbers change in a round, at full rate.
_LINK_STRIDE = 0.3


class Items(NamedTuple):
    """What rounds change, with a row for each item of a block. `prior_means` may have one for all."""

    means: Floats
    momentum: Floats
    curvature: Floats
    prior_means: Floats

    def block(self, start: int, stop: int) -> "Items":
        prior_means = self.prior_means[start:stop] if len(self.prior_means) > 1 else self.prior_means
        return Items(
            self.means[start:stop], self.momentum[start:stop], self.curvature[start:stop], prior_means
        )


class Given(NamedTuple):
    """What rounds only read. `prior_precisions` has a row for each item of the block, or one for all.

    Attributes:
        limits: each item's `precision_limits`.
        scales: by how much each item has more answers than its block holds.
        keys: what decides each item's noise.
        first_item: the number of the block's first item among all.
        n_fixed: so many of the block's first items stay where they are.
    """

    prior_precisions: Floats
    limits: Floats
    scales: Floats
    keys: NDArray[np.int64]
    nonnegative: bool
    first_item: int
    n_fixed: int


def precision_limits(n_answers: Doubles) -> Floats:
    """The most that an item's answers can add to its precision, in units of the prior's, over all dimensions.

    However sharp it is, an answer only cuts the plausible places in two. The squared gradient does not know that,
    and would make an item with five sharp answers nearly certain. Beyond a few dozen answers this limit is idle.
    """
    return np.asarray(0.4 * n_answers * (1 + n_answers / 20), np.float32)


@cache
def noise_table() -> Floats:
    """Normal quantiles in a fixed random order. An item's noise is a run of them, which is cheaper than drawing."""
    from scipy.special import ndtri

    size = 2**_NOISE_BITS
    order = np.argsort([np.uint64(draw(0, index)) for index in range(size)])
    return np.resize(ndtri((order + 0.5) / size), size + _LONGEST_NOISE).astype(np.float32)


@kernel
def find_variances(curvature: Floats, given: Given, prior_weight: float, variances: Floats) -> None:
    n_items, width = curvature.shape
    priors, limits = given.prior_precisions, given.limits
    stride = width if len(priors) > 1 else 0
    for item in range(n_items):
        learnt, axis = spread(0.0), 0
        while axis < width:
            learnt += load(curvature, item * width + axis) / load(priors, item * stride + axis)
            axis += LANES
        trust, axis = min(limits[item] / (total(learnt) + 1e-30), 1 / prior_weight), 0
        while axis < width:
            precision = trust * load(curvature, item * width + axis) + load(priors, item * stride + axis)
            store(variances, item * width + axis, 1.0 / precision)
            axis += LANES


@kernel
def draw_items(
    means: Floats,
    variances: Floats,
    given: Given,
    seed: int,
    clock: int,
    n_batches: int,
    noise: Floats,
    draws: Draws,
) -> None:
    """The noise comes back reversed with the next batch, and in the next pass. Most of its effect then cancels."""
    (n_items, width), (n_passes, batch) = means.shape, divmod(clock, n_batches)
    least, sign = 0.0 if given.nonnegative else -32767.0, 1.0 - 2 * ((n_passes + batch) % 2)
    seed += n_passes // 2 * n_batches + batch // 2
    for item in range(n_items):
        place = np.int64(draw(seed, given.keys[item]) >> np.uint64(64 - _NOISE_BITS))
        at, end, shift = item * width, (item + 1) * width, item * (draws.shape[1] - width)
        while at < end:
            point = load(means, at) + sqrt(load(variances, at)) * load(noise, place) * sign
            store_whole(draws, at + shift, smaller(larger(point * (1 / DRAW_UNIT), least), 32767.0))
            at, place = at + LANES, place + LANES


@kernel
def move_items(items: Items, given: Given, item_sums: Floats, n_batches: int, settings: Doubles) -> None:
    """One step of each item, by the sums of one of `n_batches` batches. `settings` is a row of a schedule."""
    means, momentum, curvature, prior_means = items
    n_items, width = means.shape
    priors, scales = given.prior_precisions, given.scales
    mean_stride, prior_stride = width if len(prior_means) > 1 else 0, width if len(priors) > 1 else 0
    rate, weight, forgetting, kept = (
        settings[RATE],
        settings[PRIOR_WEIGHT],
        settings[FORGETTING],
        settings[MOMENTUM],
    )
    least, half = 0.0 if given.nonnegative else -1e30, item_sums.shape[1] // 2
    for item in range(given.n_fixed, n_items):
        scale, axis = scales[item] * n_batches, 0
        while axis < width:
            at, summed = item * width + axis, 2 * item * half + axis
            mean, prior = load(means, at), weight * load(priors, item * prior_stride + axis)
            squares = load(item_sums, summed + half) * scale
            bend = load(curvature, at) * (1.0 - forgetting) + squares * forgetting
            slope = load(item_sums, summed) * scale - prior * (
                mean - load(prior_means, item * mean_stride + axis)
            )
            slope = load(momentum, at) * kept + slope * (1.0 - kept)
            store(curvature, at, bend)
            store(momentum, at, slope)
            # A new item or dimension has no curvature yet.
            store(means, at, larger(mean + slope * rate / (larger(bend, 0.1 * squares) + prior), least))
            axis += LANES


@kernel
def move_link(link: Doubles, sums: Doubles, dot: bool, rate: float) -> None:
    """A share of a Newton step, with the answers' squared slopes for the curvature."""
    gains, powers, both = 1.0 + sums[GAIN_GAIN], 1.0 + 1.01 * sums[POWER_POWER], sums[GAIN_POWER]
    power_step = 0.0 if dot else (gains * sums[BY_POWER] - both * sums[BY_GAIN]) / (gains * powers - both**2)
    power_step = min(max(power_step, -_LINK_STRIDE / 2), _LINK_STRIDE / 2)
    power_step = min(max(link[POWER] + power_step, LEAST_POWER), 1.0) - link[POWER]
    gain_step = (sums[BY_GAIN] - both * power_step) / gains
    link[LOG_GAIN] += rate * min(max(gain_step, -_LINK_STRIDE), _LINK_STRIDE)
    link[POWER] += rate * power_step


@kernel
def run_rounds(
    choices: Choices,
    batches: NDArray[np.int64],
    n_batches: int,
    schedule: Doubles,
    seed: int,
    clock: int,
    items: Items,
    given: Given,
    dot: bool,
    link: Doubles,
    lapses: Floats,
    noise: Floats,
    room: tuple[Floats, Draws, Sums],
) -> None:
    """A round for each range of choices in `batches`, where one block has all items, and nothing needs sending.

    A range that passes the last row goes on at the first.
    """
    (variances, draws, sums), n_rows = room, len(choices.codes)
    for step in range(len(batches)):
        find_variances(items.curvature, given, schedule[step, PRIOR_WEIGHT], variances)
        draw_items(items.means, variances, given, seed, clock + step, n_batches, noise, draws)
        sums.items[:], sums.link[:] = 0, 0
        start, stop, gain = batches[step, 0], batches[step, 1], math.exp(link[LOG_GAIN])
        for shift in (0, n_rows):
            first, last = max(start - shift, 0), min(stop - shift, n_rows)
            if first < last:
                add_gradient(
                    choices, first, last, draws, given.first_item, dot, gain, link[POWER], lapses, sums
                )
        move_items(items, given, sums.items, n_batches, schedule[step])
        move_link(link, sums.link, dot, schedule[step, LINK_RATE])
