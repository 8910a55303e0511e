"""What one pass over a table learns: the votes on each item, and a sample of distinct rows.

The sample keeps the rows with the smallest hashes, repeats merged. It does not depend on row order
or partitioning, and a table with few distinct rows fits in it whole, however often they repeat.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import mix
from dcomp.base.runtime.jit import kernel
from dcomp.data.table.block import frozen
from dcomp.models.embedding.kernels import Codes, Quadruplets, Sums


class Sketch(NamedTuple):
    sample: Quadruplets
    complete: bool
    item_votes: Sums


def sketch_of(rows: Quadruplets, n_items: int, size: int) -> Sketch:
    return Sketch(*_smallest_hashes(rows, size), votes_by_item(rows, n_items))


def merge(sketches: list[Sketch], size: int) -> Sketch:
    if len(sketches) == 1:
        return sketches[0]
    codes = np.concatenate([part.sample.codes for part in sketches])
    votes = np.concatenate([part.sample.votes for part in sketches])
    sample, complete = _smallest_hashes(Quadruplets(codes, votes), size)
    complete = complete and all(part.complete for part in sketches)
    return Sketch(sample, complete, np.sum([part.item_votes for part in sketches], axis=0))


def votes_by_item(rows: Quadruplets, n_items: int) -> Sums:
    votes = np.zeros(n_items, np.int64)
    for column in rows.codes.T:
        np.add.at(votes, column, rows.votes)
    return votes


def _smallest_hashes(rows: Quadruplets, size: int) -> tuple[Quadruplets, bool]:
    order = np.argsort(_hashes(frozen(rows.codes, np.int32)))
    codes = rows.codes[order]
    halves = codes.view(np.int64)
    differs = (halves[1:, 0] != halves[:-1, 0]) | (halves[1:, 1] != halves[:-1, 1])
    starts = np.flatnonzero(np.concatenate([[len(codes) > 0], differs]))
    votes = np.add.reduceat(rows.votes[order], starts)
    return Quadruplets(codes[starts[:size]], votes[:size].copy()), len(starts) <= size


@kernel
def _hashes(codes: Codes) -> NDArray[np.uint64]:
    hashes = np.empty(len(codes), np.uint64)
    half = np.uint64(32)
    for row in range(len(codes)):
        near = np.uint64(codes[row, 0]) << half | np.uint64(codes[row, 1])
        far = np.uint64(codes[row, 2]) << half | np.uint64(codes[row, 3])
        hashes[row] = mix(mix(near) ^ far)
    return hashes
