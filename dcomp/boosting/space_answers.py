"""Answers by pair that a space infers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.boosting.pair_answers import PairAnswers, from_signs
from dcomp.boosting.planes import Floats, blurred_signs
from dcomp.boosting.state import AnsweredPairs, DrawnPairs
from dcomp.runtime.hashing import draw
from dcomp.space.estimator import Space
from dcomp.space.state import PLAIN

_QUESTIONS_AT_ONCE = 2**19
_SPARE_NOISE = 2**16
# Training blurs an item by its doubt, and by this many times the squared gap between neighbours. Past a few
# dimensions, neighbours are nearly as far apart as classes are, and so the gap counts for less.
_BLUR, _FEW_DIMENSIONS = 2.0, 3
_MEASURED_GAPS = 256


class Places(NamedTuple):
    """Where some items lie in a space: the means and variances of their coordinates, a row for each."""

    means: Floats
    variances: Floats
    dot: bool

    @classmethod
    def of(cls, space: Space) -> Places:
        model = space._model
        return cls(model.means, model.variances, model.link.dot)

    def take(self, rows: NDArray[np.integer]) -> Places:
        return Places(self.means[rows], self.variances[rows], self.dot)

    def planes(self, pairs: NDArray[np.int32]) -> Floats:
        """For each pair of rows, the plane whose side 0 is expected to be more similar to the first."""
        first, second = self.take(pairs[:, 0]), self.take(pairs[:, 1])
        constants = np.zeros(len(pairs)) if self.dot else (second._squares() - first._squares()) / 2
        return np.column_stack([first.means - second.means, constants.astype(np.float32)])

    def digest(self) -> str:
        return hashlib.sha256(self.means.tobytes() + self.variances.tobytes()).hexdigest()

    def _squares(self) -> NDArray[np.float64]:
        return np.asarray((np.square(self.means, dtype=float) + self.variances).sum(axis=1))


def is_placed(space: Space) -> NDArray[np.bool_]:
    """Which items the space knows something about, from answers or from features."""
    model = space._model
    return np.asarray(
        ((model.counts[:, 0] > 0) | (model.means != model.centre).any(axis=1)) & model.found_signal
    )


def doubts(space: Space, variances: Floats) -> NDArray[np.float64]:
    """Each row's variance, as a share of that of an item about which nothing is known."""
    return np.asarray(variances.sum(axis=1, dtype=float) / (space._model.spreads[PLAIN].sum() or 1))


def normal_noise(seed: int, size: int) -> Floats:
    """Unlike NumPy's normal numbers, these are the same in every NumPy."""
    from scipy.special import ndtri

    bits = np.random.PCG64(seed).random_raw(size) >> np.uint64(12)
    return np.asarray(ndtri((bits + 0.5) * 2.0**-52), np.float32)


class SpaceAnswers:
    """Puts the same anchors against one pair after another. The first `n_training` are the pairs' items too.

    Each round draws the training items' places afresh. Exact places would let the rounds carve out a region
    for every item that lies among another class, by chance or by a wrong label.
    """

    def __init__(self, anchors: Places, n_training: int, seed: int) -> None:
        self._anchors, self._seed = anchors, int(draw(seed, 0) >> np.uint64(1))
        self._points = np.ascontiguousarray(anchors.means.T)
        self._variances = np.zeros_like(self._points)
        blur = _BLUR * _squared_gap(anchors.means[:n_training])
        blur *= (_FEW_DIMENSIONS / max(len(self._points), _FEW_DIMENSIONS)) ** 2
        self._variances[:, :n_training] = anchors.variances[:n_training].T + blur
        self._noise = normal_noise(self._seed, len(anchors.means) + _SPARE_NOISE)

    def replies(self, drawn: DrawnPairs) -> Iterator[AnsweredPairs]:
        step, planes = max(1, _QUESTIONS_AT_ONCE // self._points.shape[1]), self._anchors.planes(drawn.pairs)
        for start in range(0, len(planes), step):
            part = slice(start, start + step)
            rounds = drawn.rounds[part]
            signs = blurred_signs(
                self._points, self._variances, planes[part], rounds, self._noise, self._seed
            )
            yield AnsweredPairs(rounds, drawn.pairs[part], PairAnswers(*from_signs(signs)))


def _squared_gap(means: Floats) -> float:
    """The median squared distance to the nearest other item, for each dimension."""
    from scipy.spatial.distance import cdist

    if len(means) < 2 or not means.shape[1]:
        return 0.0
    squares = cdist(means[:: len(means) // _MEASURED_GAPS + 1], means, "sqeuclidean")
    return float(np.median(np.partition(squares, 1, axis=1)[:, 1])) / int(means.shape[1])
