"""Answers by pair that a space infers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.base.runtime.hashing import draw
from dcomp.models.boosting import tuning
from dcomp.models.boosting.pair_answers import PairAnswers, from_signs
from dcomp.models.boosting.planes import blurred_signs
from dcomp.models.boosting.state import AnsweredPairs, DrawnPairs
from dcomp.models.space.posterior import Posterior

_QUESTIONS_AT_ONCE = 2**19
_SPARE_NOISE = 2**16


def planes_of(posterior: Posterior, pairs: NDArray[np.int32]) -> Floats:
    """For each pair of rows, the plane whose side 0 is expected to be more similar to the first."""
    means, constants = posterior.means[pairs.T], np.zeros(len(pairs))
    if not posterior.link.dot:
        first, second = (np.square(means, dtype=float) + posterior.variances[pairs.T]).sum(axis=2)
        constants = (second - first) / 2
    return np.column_stack([means[0] - means[1], constants.astype(np.float32)])


def digest_of(posterior: Posterior) -> str:
    return hashlib.sha256(posterior.means.tobytes() + posterior.variances.tobytes()).hexdigest()


def normal_noise(seed: int, size: int) -> Floats:
    """Unlike NumPy's normal numbers, these are the same in every NumPy."""
    from scipy.special import ndtri

    bits = np.random.PCG64(seed).random_raw(size) >> np.uint64(12)
    return np.asarray(ndtri((bits + 0.5) * 2.0**-52), np.float32)


class SpaceAnswers:
    """Puts the same anchors against one pair after another. The first `n_training` are the pairs' items too.

    Each round draws the training items' places afresh. Exact places would let the rounds carve out a region
    for every item that lies among another class, by chance or by a wrong label.

    An item of the anchor's own part counts as nearer than one of another. Between two of other parts it abstains.
    """

    def __init__(self, anchors: Posterior, n_training: int, seed: int) -> None:
        self._anchors, self._seed = anchors, int(draw(seed, 0) >> np.uint64(1))
        self._points = np.ascontiguousarray(anchors.means.T)
        self._variances = np.zeros_like(self._points)
        blur = tuning.BLUR * _squared_gap(anchors.means[:n_training])
        blur *= (tuning.FEW_DIMENSIONS / max(len(self._points), tuning.FEW_DIMENSIONS)) ** 2
        self._variances[:, :n_training] = anchors.variances[:n_training].T + blur
        self._noise = normal_noise(self._seed, len(anchors.means) + _SPARE_NOISE)

    def replies(self, drawn: DrawnPairs) -> Iterator[AnsweredPairs]:
        step, planes = (
            max(1, _QUESTIONS_AT_ONCE // self._points.shape[1]),
            planes_of(self._anchors, drawn.pairs),
        )
        for start in range(0, len(planes), step):
            part = slice(start, start + step)
            rounds = drawn.rounds[part]
            signs = blurred_signs(
                self._points, self._variances, planes[part], rounds, self._noise, self._seed
            )
            if not self._anchors.is_connected:
                first, second = self._anchors.parts[drawn.pairs[part].T, None] == self._anchors.parts
                signs = np.where(first & second, signs, first.view(np.int8) - second.view(np.int8))
            yield AnsweredPairs(rounds, drawn.pairs[part], PairAnswers(*from_signs(signs)))


def _squared_gap(means: Floats) -> float:
    """The median squared distance to the nearest other item, for each dimension."""
    from scipy.spatial.distance import cdist

    if len(means) < 2 or not means.shape[1]:
        return 0.0
    squares = cdist(means[:: len(means) // tuning.MEASURED_GAPS + 1], means, "sqeuclidean")
    return float(np.median(np.partition(squares, 1, axis=1)[:, 1])) / int(means.shape[1])
