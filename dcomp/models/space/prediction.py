"""Probabilities of answers, averaged over the posterior.

The average of a softmax over normal scores is close to a softmax of their means, divided by the root of 1 plus a
multiple of their variance (MacKay, 1992). So doubtful items get probabilities near chance, and no draw is needed.
"""

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.data.table.block import Codes, frozen
from dcomp.models.space import tuning
from dcomp.models.space.likelihood import SOFTENING, pair_moments


class Link(NamedTuple):
    """From coordinates to choices. `sharpness` multiplies all scores, and comes from held-out answers."""

    dot: bool
    gain: float
    power: float
    sharpness: float = 1.0


def option_scores(codes: Codes, pairs: Codes, means: Floats, variances: Floats, link: Link) -> Doubles:
    """The logarithm of the odds that a pair is picked as the nearest, by option and row. NaN if it lacks an item."""
    scores, factors = scores_and_factors(codes, pairs, means, variances, link)
    return np.asarray(scores * factors)


def scores_and_factors(
    codes: Codes, pairs: Codes, means: Floats, variances: Floats, link: Link
) -> tuple[Doubles, Doubles]:
    """The expected similarities by option and row, and each row's factor for its doubt and the sharpness."""
    # Copies that arrive from another process may be read-only, and numba would compile again for them.
    means, variances = (np.require(each, requirements="W") for each in (means, variances))
    moments = pair_moments(frozen(codes, np.int32), frozen(pairs, np.int32), means, variances, link.dot)
    return linked(moments[0].astype(float), moments[1].astype(float), link)


def linked(values: Doubles, varying: Doubles, link: Link) -> tuple[Doubles, Doubles]:
    """`scores_and_factors` from what `pair_moments` gives."""
    if link.dot:
        scores, varying = link.gain * values, link.gain**2 * varying
    else:
        raised = (values + SOFTENING) ** link.power
        scores = -link.gain / link.power * raised
        varying = varying * np.square(link.gain * raised / (values + SOFTENING))
    offered = ~np.isnan(varying)
    doubt = np.sum(varying, axis=0, where=offered) / np.maximum(offered.sum(axis=0), 1)
    return scores, link.sharpness / np.sqrt(1 + tuning.MODERATION * doubt)


def softmax(scores: Doubles) -> Doubles:
    odds = np.exp(scores - np.fmax.reduce(scores, axis=0))
    return np.asarray(odds / np.nansum(odds, axis=0))
