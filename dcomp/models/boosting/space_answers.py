"""Answers by pair that a space infers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Floats
from dcomp.base.runtime.hashing import draw
from dcomp.models.boosting import tuning
from dcomp.models.boosting.class_labels import LabelledItems
from dcomp.models.boosting.pair_answers import PairAnswers, from_signs
from dcomp.models.boosting.planes import blurred_signs, closer_pairs
from dcomp.models.boosting.stand_ins import stand_ins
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
    """Puts the training and the validation items against one pair of training items after another.

    Each round draws the training items' places afresh. Exact places would let the rounds carve out a region
    for every item that lies among another class, by chance or by a wrong label.

    In a wide space, most of that blur leads where no item lies, and most pairs are about as far apart as any. So
    there unlabelled items also stand in for each item by turns, and pairs are drawn closer together.

    An item of the anchor's own part counts as nearer than one of another. Between two of other parts it abstains.
    """

    def __init__(
        self, posterior: Posterior, training: LabelledItems, validation: LabelledItems, seed: int
    ) -> None:
        self.anchors = anchors = posterior.take(np.append(training.codes, validation.codes))
        self._seed, self._label_sets = int(draw(seed, 0) >> np.uint64(1)), training.label_sets()
        n_training, is_wide = len(training.codes), posterior.n_components >= tuning.WIDE
        self._n_rivals = is_wide * min(len(training.classes) // tuning.LABELS_A_RIVAL, tuning.MOST_RIVALS)
        turns = stand_ins(posterior, training) if is_wide else [training.codes]
        self._points = [posterior.means[np.append(each, validation.codes)].T.copy() for each in turns]
        self._variances = np.zeros_like(self._points[0])
        blur = tuning.BLUR * _squared_gap(anchors.means[:n_training])
        blur *= (tuning.FEW_DIMENSIONS / max(posterior.n_components, tuning.FEW_DIMENSIONS)) ** 2
        self._variances[:, :n_training] = anchors.variances[:n_training].T + blur
        self._noise = normal_noise(self._seed, len(anchors.means) + _SPARE_NOISE)

    def replies(self, drawn: DrawnPairs) -> Iterator[AnsweredPairs]:
        pairs, n_anchors = drawn.pairs, len(self.anchors.means)
        if self._n_rivals:
            sets = self._label_sets
            pairs = closer_pairs(
                self.anchors.means, sets, pairs, drawn.rounds, self._n_rivals, self._seed + 1
            )
        step, planes = max(1, _QUESTIONS_AT_ONCE // n_anchors), planes_of(self.anchors, pairs)
        for start in range(0, len(planes), step):
            part = slice(start, start + step)
            rounds = drawn.rounds[part]
            signs = np.empty((len(rounds), n_anchors), np.int8)
            for turn, points in enumerate(self._points):
                own = rounds % len(self._points) == turn
                signs[own] = blurred_signs(
                    points, self._variances, planes[part][own], rounds[own], self._noise, self._seed
                )
            if not self.anchors.is_connected:
                first, second = self.anchors.parts[pairs[part].T, None] == self.anchors.parts
                signs = np.where(first & second, signs, first.view(np.int8) - second.view(np.int8))
            yield AnsweredPairs(rounds, pairs[part], PairAnswers(*from_signs(signs)))


def _squared_gap(means: Floats) -> float:
    """The median squared distance to the nearest other item, for each dimension."""
    from scipy.spatial.distance import cdist

    if len(means) < 2 or not means.shape[1]:
        return 0.0
    squares = cdist(means[:: len(means) // tuning.MEASURED_GAPS + 1], means, "sqeuclidean")
    return float(np.median(np.partition(squares, 1, axis=1)[:, 1])) / int(means.shape[1])
