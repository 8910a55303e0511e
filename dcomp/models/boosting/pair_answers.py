"""Answers by pair: the one form in which tables and oracles reach training and prediction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel


class PairAnswers(NamedTuple):
    """Who is nearer to which item of some pairs.

    Side s of pair p holds `anchors[offsets[2p + s] : offsets[2p + s + 1]]`, in ascending order:
    those nearer to the pair's first item on side 0, and to its second on side 1.
    """

    offsets: NDArray[np.int64]
    anchors: NDArray[np.int32]

    @property
    def n_pairs(self) -> int:
        return len(self.offsets) // 2

    @classmethod
    def from_sizes(cls, sizes: NDArray[np.integer], anchors: NDArray[np.int32]) -> PairAnswers:
        """Build from the number of anchors on each side of each pair."""
        offsets = np.zeros(sizes.size + 1, np.int64)
        np.cumsum(sizes.ravel(), out=offsets[1:])
        return cls(offsets, anchors)

    @classmethod
    def joined(cls, parts: Sequence[PairAnswers]) -> PairAnswers:
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls.from_sizes(sizes, np.concatenate([part.anchors for part in parts]))

    def take(self, pairs: NDArray[np.int64]) -> PairAnswers:
        bounds = self.offsets[2 * pairs[:, None] + np.arange(3)]
        anchors = take_ranges(self.anchors, bounds[:, 0].copy(), bounds[:, 2].copy())
        return self.from_sizes(np.diff(bounds), anchors)


@kernel
def take_ranges(
    values: NDArray[np.int32], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Concatenate values[start:end] over the ranges."""
    size = 0
    for r in range(len(starts)):
        size += ends[r] - starts[r]
    taken = np.empty(size, np.int32)
    size = 0
    for r in range(len(starts)):
        source, target = values[starts[r] : ends[r]], taken[size:]
        for at in range(len(source)):
            target[at] = source[at]
        size += len(source)
    return taken


@kernel
def from_signs(signs: NDArray[np.int8]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The fields of `PairAnswers`, from a row for each pair with +1, -1 or 0 for each anchor."""
    offsets = np.zeros(2 * len(signs) + 1, np.int64)
    anchors = np.empty(signs.size + 1, np.int32)
    size = 0
    for side in range(2 * len(signs)):
        wanted = 1 - 2 * (side % 2)
        for anchor, sign in enumerate(signs[side // 2]):
            anchors[np.uint64(size)] = anchor
            size += sign == wanted
        offsets[side + 1] = size
    return offsets, anchors[:size]
