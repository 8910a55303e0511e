"""4-AL, one merge at a time. An epoch is a run of merges on one index of the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dcomp.models.hierarchy.kernels.four_al import (
    Change,
    Index,
    PackedRows,
    add_rows,
    apply_entries,
    build_index,
    contract,
    decode,
    most_rows,
    weights,
)
from dcomp.models.hierarchy.kernels.merging import best_pair, keep_rows, merge_pair
from dcomp.models.hierarchy.kernels.pairs import CHUNK, Codes, Floats, Ints, pair_count, row_starts, writable

#: Weights are scaled up again once the largest has shrunk by this factor.
RESCALE_AFTER = 2**10
#: Rows are added up again once merges have read the whole index this many times.
REREAD_LIMIT = 12
#: Finding a name's entries takes about as long as reading this many.
SEEK_COST = 50


class Precision(NamedTuple):
    """The fixed point, in which a pair of clusters whose sizes multiply to `unit` has the top weight."""

    votes: int
    #: The most votes per pair of items that two clusters have. Merging averages, so it never rises.
    densest: float
    unit: int

    @classmethod
    def of(cls, votes: int, densest: float, sizes: Ints) -> Precision:
        return cls(votes, densest, _least_product(sizes))

    @property
    def scale(self) -> float:
        """As large as lets no sum overflow, and lets a float hold each weight."""
        return float(min(2**62 // self.votes, 2**50) * self.unit)

    @property
    def slack(self) -> float:
        """The most by which rounding sets two equal scores apart, since a weight is off by at most 1."""
        return 2.0 * min(self.densest, self.votes / self.unit)

    def is_coarse(self, sizes: Ints | Floats) -> bool:
        """Tell whether it is time to rescale. This depends on the merges alone."""
        return _least_product(sizes) >= self.unit * RESCALE_AFTER

    def rescaled(self, sizes: Ints) -> Precision:
        return self._replace(unit=_least_product(sizes)) if self.is_coarse(sizes) else self


def _least_product(sizes: Ints | Floats) -> int:
    return int(np.partition(sizes, 1)[:2].prod()) if len(sizes) > 1 else 1


class Merge(NamedTuple):
    """What a reader of the index needs to work out the change that one merge makes."""

    #: The row of the matrix for each indexed name.
    labels: Codes
    width: int
    #: For each of the two clusters, the indexed names in it, and the step in weight by partner.
    sides: list[tuple[Ints, Ints]]


class Sums(NamedTuple):
    """The matrix, as the kernels that change it take it."""

    matrix: Ints
    starts: Ints
    sizes: Floats
    bounds: Floats


class Epoch:
    """The merges made on one index, as pairs of the names that it uses. Overwrites `matrix`."""

    def __init__(self, matrix: Ints, sizes: Ints, precision: Precision, lengths: Ints) -> None:
        self.matrix, self.precision, self.lengths = matrix, precision, lengths
        self.starts = row_starts(len(sizes))
        self.sizes = sizes.astype(np.float64)
        self.bounds = np.full(len(sizes), np.inf)
        self.names = np.arange(len(sizes))
        self.labels = np.arange(len(sizes), dtype=np.int32)
        self.merges: list[Ints] = []
        self.entries, self.read = int(lengths.sum()), 0

    def __sizeof__(self) -> int:
        return self.matrix.nbytes + self.labels.nbytes + self.lengths.nbytes

    @property
    def n_clusters(self) -> int:
        return len(self.labels) - len(self.merges)

    def merge_next(self, update: Callable[[Merge, Sums], None]) -> None:
        """Choose a pair, have `update` add the change that its merge makes, and merge it."""
        sizes, scale = self.sizes, self.precision.scale
        p, q = best_pair(self.matrix, self.starts, sizes, self.bounds, self.precision.slack)
        joined = weights(scale, sizes[p] + sizes[q], sizes)
        joined[[p, q]] = 0
        sides = []
        for row in (p, q):
            steps = joined - weights(scale, sizes[row], sizes)
            # Rows about (p, q) itself are listed under both, and must be taken back once.
            steps[[p, row]] = 0
            sides.append((np.flatnonzero(self.labels == row), steps[self.labels]))
        members = np.concatenate([names for names, _ in sides])
        read = int(self.lengths[members].sum())

        # Past some point, reading every row again costs less than keeping its bound up to date.
        tracked = self.bounds if read < len(self.matrix) else np.empty(0)
        update(Merge(self.labels.copy(), len(sizes), sides), Sums(self.matrix, self.starts, sizes, tracked))
        if not len(tracked):
            self.bounds[sizes > 0] = np.inf
        merge_pair(self.matrix, self.starts, sizes, self.bounds, p, q)

        self.labels[members] = p
        self.merges.append(self.names[[p, q]])
        self.read += read + SEEK_COST * len(members)
        if 8 * self.n_clusters <= 7 * len(sizes):
            self._close_gaps()

    def _close_gaps(self) -> None:
        """Drop the rows of merged clusters. Changes land at random, so a smaller matrix is much faster."""
        live = self.sizes > 0
        kept = np.flatnonzero(live)
        keep_rows(self.matrix, self.starts, kept)
        self.matrix, self.starts = self.matrix[: pair_count(len(kept))], row_starts(len(kept))
        self.sizes, self.bounds, self.names = self.sizes[kept], self.bounds[kept], self.names[kept]
        self.labels = (np.cumsum(live, dtype=np.int32) - 1)[self.labels]

    def is_spent(self) -> bool:
        """Tell whether to stop, because the weights are coarse or the index has grown wasteful."""
        return bool(self.merges) and (
            self.n_clusters == 1
            or self.precision.is_coarse(self.sizes[self.sizes > 0])
            or self.read > REREAD_LIMIT * self.entries + pair_count(len(self.labels))
            or (2 * self.n_clusters <= len(self.labels) and 16 * most_rows(self.n_clusters) < self.entries)
        )

    def outcome(self) -> tuple[Ints, Codes, Ints]:
        """Return the names left, the position among them of each indexed name, and their sizes."""
        live = self.sizes > 0
        places = np.cumsum(live, dtype=np.int32) - 1
        return self.names[live], places[self.labels], self.sizes[live].astype(np.int64)


def read_changes(index: Index, merge: Merge) -> Iterable[Change]:
    """Yield the change that a merge makes, in pieces that stay in the processor's cache."""
    step, labels = 16 * CHUNK, writable(merge.labels)
    for names, steps in merge.sides:
        for first, last in zip(index.offsets[names].tolist(), index.offsets[names + 1].tolist(), strict=True):
            for start in range(first, last, step):
                yield decode(index.entries[start : min(start + step, last)], labels, writable(steps))


def update_from(indexes: Sequence[Index], merge: Merge, sums: Sums) -> None:
    """Add the change that a merge makes."""
    for offsets, entries in indexes:
        for names, steps in merge.sides:
            apply_entries(*sums, writable(offsets), _read_only(entries), names, merge.labels, steps)


def _read_only(array: Ints) -> Ints:
    """Entries from a file or another worker are, so all are made so, for one compiled version."""
    view = array.view()
    view.flags.writeable = False
    return view


def four_al(parts: Sequence[PackedRows], sizes: Ints, precision: Precision) -> Ints:
    """Return the pairs of names that 4-AL merges, in order."""
    names = np.arange(len(sizes))
    merges = [np.empty((0, 2), np.int64)]
    while len(sizes) > 1:
        precision = precision.rescaled(sizes)
        matrix = np.zeros(pair_count(len(sizes)), np.int64)
        for part in parts:
            add_rows(matrix, part, sizes, precision.scale)
        index = build_index(parts, len(sizes))
        epoch = Epoch(matrix, sizes, precision, np.diff(index.offsets))
        while not epoch.is_spent():
            epoch.merge_next(partial(update_from, [index]))
        merges.append(names[np.array(epoch.merges)])
        left, labels, sizes = epoch.outcome()
        del index, matrix, epoch
        names, parts = names[left], [contract(parts, labels)]
    return np.concatenate(merges)
