"""Answers by pair from an oracle, computed only for the pairs asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.data.oracles.base import MetricOracle, Oracle
from dcomp.data.oracles.ratings import Ratings
from dcomp.models.boosting.pair_answers import PairAnswers, from_signs
from dcomp.models.boosting.state import AnsweredPairs, DrawnPairs

_QUESTIONS_AT_ONCE = 2**19
_LARGEST_KEPT_MATRIX = 2**24


class OracleAnswers:
    """Puts the same anchors against one pair after another.

    `anchors` and `references` are the oracle's codes. Pairs hold places among the references, and
    answers hold places among the anchors. As in a table, an item has no answer on a pair that it is in.
    """

    def __init__(self, oracle: Oracle, anchors: NDArray[np.int32], references: NDArray[np.int32]) -> None:
        self._oracle, self._anchors, self._references = oracle, anchors, references
        self._split: Callable[[NDArray[np.int32]], Any] | None = None
        self._matrix: NDArray[np.float64] | None = None
        if isinstance(oracle, Ratings):
            self._split = oracle._splitter(anchors)
        elif isinstance(oracle, MetricOracle) and len(anchors) * len(references) <= _LARGEST_KEPT_MATRIX:
            self._matrix = oracle.distances(references, anchors)

    def answers(self, pairs: NDArray[np.int32]) -> Iterator[tuple[slice, PairAnswers]]:
        """Yield the answers for a few of the pairs at a time, so that they take little memory."""
        step = max(1, _QUESTIONS_AT_ONCE // len(self._anchors))
        for start in range(0, len(pairs), step):
            part = slice(start, start + step)
            yield part, self._answer(pairs[part])

    def replies(self, draw: DrawnPairs) -> Iterator[AnsweredPairs]:
        for part, answers in self.answers(draw.pairs):
            yield AnsweredPairs(draw.rounds[part], draw.pairs[part], answers)

    def _answer(self, pairs: NDArray[np.int32]) -> PairAnswers:
        codes = self._references[pairs]
        if self._split is not None:
            return PairAnswers(*self._split(codes))
        outside = (self._anchors != codes[:, :1]) & (self._anchors != codes[:, 1:])
        if self._matrix is not None:
            signs = _nearer(self._matrix[pairs[:, 0]], self._matrix[pairs[:, 1]]) * outside
        elif isinstance(self._oracle, MetricOracle):
            signs = _nearer(*(self._oracle.distances(side, self._anchors) for side in codes.T)) * outside
        else:
            pair, place = np.nonzero(outside)
            anchor = self._anchors[place]
            signs = np.zeros(outside.shape, np.int8)
            signs[outside] = self._oracle.compare(anchor, codes[pair, 0], anchor, codes[pair, 1])
        return PairAnswers(*from_signs(signs))


def _nearer(to_first: NDArray[np.float64], to_second: NDArray[np.float64]) -> NDArray[np.int8]:
    return (to_first < to_second).view(np.int8) - (to_second < to_first).view(np.int8)
