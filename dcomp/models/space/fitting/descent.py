"""Steps of mean-field variational Bayes.

The aim is the expected log likelihood minus `prior_weight` times the divergence of the posterior from the prior.
Each coordinate's best variance is then `prior_weight / (curvature + prior_weight * prior precision)`. The
curvature of the log likelihood is estimated by the running mean of the squared gradient, as in Khan et al. (2018),
"Fast and scalable Bayesian deep learning by weight-perturbation in Adam". A step draws every item once, takes the
gradient of one batch there, and moves each mean by a share of its Newton step.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.hashing import draw
from dcomp.base.runtime.jit import kernel
from dcomp.base.runtime.lanes import LANES, larger, load, spread, sqrt, store, total
from dcomp.models.space.likelihood import Choices, add_gradient

MOST_DIMENSIONS = 128
LEAST_POWER = 0.05
# The entries of `Moving.link`, and the columns of a schedule.
LOG_GAIN, POWER, _GAIN_SCALE, _POWER_SCALE = range(4)
RATE, LINK_RATE, PRIOR_WEIGHT, FORGETTING = range(4)

_MOMENTUM = 0.7
_NOISE_BITS = 13


class Moving(NamedTuple):
    """What steps change. The matrices have a row for each item, and `guesses` one for each rater."""

    means: Floats
    momentum: Floats
    curvature: Floats
    link: Doubles
    guesses: Doubles


class Given(NamedTuple):
    """What steps only read. The prior has a row for each item, or one for all. The first `n_fixed` items stay."""

    prior_means: Floats
    prior_precisions: Floats
    limits: Floats
    lapses: Floats
    dot: bool
    nonnegative: bool
    n_fixed: int


def precision_limits(n_answers: Doubles) -> Floats:
    """The most that an item's answers can add to its precision, in units of the prior's, over all dimensions.

    However sharp it is, an answer only cuts the plausible places in two. The squared gradient does not know that,
    and would make an item with five sharp answers nearly certain. Beyond a few dozen answers this limit is idle.
    """
    return np.asarray(0.4 * n_answers * (1 + n_answers / 20), np.float32)


def posterior_variances(
    curvature: Floats, prior_precisions: Floats, limits: Floats, prior_weight: float
) -> Floats:
    """Those from which `descend` draws."""
    learnt = np.einsum("ij,ij->i", curvature, np.broadcast_to(1 / prior_precisions, curvature.shape))
    precisions = curvature * np.minimum(limits / (learnt + 1e-20), 1 / prior_weight)[:, None]
    precisions += prior_precisions
    return np.asarray(np.reciprocal(precisions, out=precisions))


@cache
def noise_table() -> Floats:
    """Normal quantiles in a fixed random order. An item's noise is a run of them, which is cheaper than drawing."""
    from scipy.special import ndtri

    size = 2**_NOISE_BITS
    order = np.argsort([np.uint64(draw(0, index)) for index in range(size)])
    return np.resize(ndtri((order + 0.5) / size), size + MOST_DIMENSIONS).astype(np.float32)


@kernel
def descend(
    choices: Choices,
    batches: NDArray[np.int64],
    n_batches: float,
    schedule: Doubles,
    seed: int,
    moving: Moving,
    given: Given,
    noise: Floats,
    points: Floats,
    gradient: Floats,
) -> None:
    """A step for each row of `batches`, which holds a range of choices. `n_batches` of them make the table."""
    means, momentum, curvature, link, guesses = moving
    prior_means, prior_precisions, limits, lapses, dot, nonnegative, n_fixed = given
    n_items, width = means.shape
    mean_stride = width if len(prior_means) > 1 else 0
    precision_stride = width if len(prior_precisions) > 1 else 0
    least = 0.0 if nonnegative else -1e30
    for step in range(len(batches)):
        weight, forgetting = schedule[step, PRIOR_WEIGHT], schedule[step, FORGETTING]
        for item in range(n_items):
            place = np.int64(draw(seed + step, item) >> np.uint64(64 - _NOISE_BITS))
            learnt = spread(0.0)
            for axis in range(0, width, LANES):
                learnt += load(curvature, item * width + axis) / load(
                    prior_precisions, item * precision_stride + axis
                )
            trust = min(weight * limits[item] / (total(learnt) + 1e-30), 1.0)
            for axis in range(0, width, LANES):
                at = item * width + axis
                prior = weight * load(prior_precisions, item * precision_stride + axis)
                precision = trust * load(curvature, at) + prior
                point = load(means, at) + sqrt(weight / precision) * load(noise, place + axis)
                store(points, at, larger(point, least))
                store(gradient, at, 0.0)

        start, stop, gain = batches[step, 0], batches[step, 1], math.exp(link[LOG_GAIN])
        _, by_gain, by_power = add_gradient(
            choices, start, stop, points, dot, gain, link[POWER], lapses, gradient, guesses
        )

        # A batch's Newton step has a noise of sqrt(n_batches) posterior deviations.
        rate = schedule[step, RATE] / math.sqrt(n_batches)
        for item in range(n_fixed, n_items):
            for axis in range(0, width, LANES):
                at = item * width + axis
                slope, mean = load(gradient, at), load(means, at)
                prior = weight * load(prior_precisions, item * precision_stride + axis)
                bend = load(curvature, at) * (1.0 - forgetting) + slope * slope * (n_batches * forgetting)
                slope = slope * n_batches - prior * (mean - load(prior_means, item * mean_stride + axis))
                slope = load(momentum, at) * _MOMENTUM + slope * (1.0 - _MOMENTUM)
                store(curvature, at, bend)
                store(momentum, at, slope)
                store(means, at, larger(mean + slope * rate / (bend + prior), least))

        rate = schedule[step, LINK_RATE]
        link[_GAIN_SCALE] += 0.1 * (by_gain**2 - link[_GAIN_SCALE])
        link[_POWER_SCALE] += 0.1 * (by_power**2 - link[_POWER_SCALE])
        link[LOG_GAIN] += rate * by_gain / math.sqrt(link[_GAIN_SCALE] + 1e-9)
        power = link[POWER] + 0.3 * rate * by_power / math.sqrt(link[_POWER_SCALE] + 1e-9)
        link[POWER] = min(max(power, LEAST_POWER), 1.0)
