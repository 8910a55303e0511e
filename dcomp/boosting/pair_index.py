"""A table's answers arranged by pair, in memory or in a file that is read by byte range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.boosting.answers import Answers
from dcomp.boosting.ballots import ITEM_BITS, Ballots, count_ballots
from dcomp.boosting.drawing import find_partners
from dcomp.boosting.state import Draw, Reply
from dcomp.storage.files import read_ranges


@dataclass(frozen=True)
class Directory:
    """Which items own pairs in a shard. Those of `owners[o]` are `starts[o] : starts[o + 1]`."""

    owners: NDArray[np.int32]
    starts: NDArray[np.int64]
    n_answers: int
    checksum: int

    def own_share(self, draw: Draw) -> tuple[Draw, NDArray[np.intp]]:
        """Keep the rounds whose pair is filed here, and say which of the owners has each."""
        draw = draw.take(np.isin(draw.pairs[:, 0], self.owners, kind="table"))
        return draw, np.searchsorted(self.owners, draw.pairs[:, 0])


def _choose(
    draw: Draw, partners: NDArray[np.int32], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    drawn = draw.pairs[:, 1].copy()
    found = find_partners(partners, starts, ends, drawn, draw.rounds, draw.weights, draw.seed)
    return found, np.column_stack([draw.pairs[:, 0], partners[found]])


@dataclass(frozen=True)
class PairIndex:
    """One shard: all answers on the pairs of some owners."""

    directory: Directory
    partners: NDArray[np.int32]
    answers: Answers

    @classmethod
    def build(cls, parts: Sequence[Ballots], n_training: int) -> PairIndex:
        pairs, answers, n_answers, checksum = count_ballots(parts, ITEM_BITS, n_training)
        starts = np.searchsorted(pairs, np.arange(n_training + 1) << ITEM_BITS)
        owners = np.flatnonzero(np.diff(starts)).astype(np.int32)
        starts = np.append(starts[owners], len(pairs))
        directory = Directory(owners, starts, n_answers, checksum)
        return cls(directory, (pairs & (1 << ITEM_BITS) - 1).astype(np.int32), answers)

    def __sizeof__(self) -> int:  # Dask asks, to know when to spill and where to run
        return self.partners.nbytes + self.answers.offsets.nbytes + self.answers.anchors.nbytes

    def reply(self, draw: Draw) -> Reply:
        draw, owner = self.directory.own_share(draw)
        starts = self.directory.starts
        found, pairs = _choose(draw, self.partners, starts[owner], starts[owner + 1])
        return Reply(draw.rounds, pairs, self.answers.take(found))

    def replies(self, draw: Draw) -> Iterator[Reply]:
        yield self.reply(draw)

    def store(self, fs: Any, path: str) -> StoredIndex:
        with fs.open(path, "wb") as file:
            for array in (self.partners, *self.answers):
                file.write(array.data.cast("B"))
        return StoredIndex(self.directory, fs, path)


@dataclass(frozen=True)
class StoredIndex:
    """A shard in a file: its partners, offsets and anchors, one after the other."""

    directory: Directory
    fs: Any
    path: str

    def reply(self, draw: Draw) -> Reply:
        draw, owner = self.directory.own_share(draw)
        starts = self.directory.starts
        n_pairs = int(starts[-1])
        needed, which = np.unique(owner, return_inverse=True)
        partners = self._read(np.int32, 0, starts[needed], starts[needed + 1])
        read_starts = np.concatenate([[0], np.cumsum(starts[needed + 1] - starts[needed])])
        found, pairs = _choose(draw, partners, read_starts[which], read_starts[which + 1])
        found += starts[owner] - read_starts[which]
        bounds = self._read(np.int64, 4 * n_pairs, 2 * found, 2 * found + 3).reshape(-1, 3)
        anchors = self._read(np.int32, 20 * n_pairs + 8, bounds[:, 0], bounds[:, 2])
        return Reply(draw.rounds, pairs, Answers.from_sizes(np.diff(bounds), anchors))

    def _read(
        self, dtype: type[np.integer], origin: int, starts: NDArray[Any], ends: NDArray[Any]
    ) -> NDArray[Any]:
        size = np.dtype(dtype).itemsize
        byte_ranges = (origin + size * starts).tolist(), (origin + size * ends).tolist()
        return np.frombuffer(bytearray().join(read_ranges(self.fs, self.path, *byte_ranges)), dtype)


def in_round_order(replies: Sequence[Reply]) -> Reply:
    """Merge the replies of several shards."""
    rounds = np.concatenate([reply.rounds for reply in replies])
    order = np.argsort(rounds)
    pairs = np.concatenate([reply.pairs for reply in replies])
    answers = Answers.joined([reply.answers for reply in replies])
    return Reply(rounds[order], pairs[order], answers.take(order))
