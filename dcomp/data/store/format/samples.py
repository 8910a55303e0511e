"""Hashes of rows, and the few of them that a manifest keeps, by which rows are recognised in another file."""

import base64
import functools
import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.data.store.format.kernels import (
    ANSWER_BITS,
    Hashes,
    digest_of,
    flagged,
    hash_rows,
    hash_texts,
    set_flags,
)
from dcomp.data.store.format.manifest import Sample
from dcomp.data.table.block import Block, frozen
from dcomp.data.table.kinds import KINDS, RATER, TRIAL
from dcomp.data.table.questions import combined
from dcomp.data.table.ties import options_of

_FEWEST, _MOST = 32, 256
_HEAD = 32


class Bloom(NamedTuple):
    """A Bloom filter with one bit for each hash. It rules out nearly all other hashes at one look each."""

    flags: NDArray[np.uint8]

    @classmethod
    def of(cls, hashes: Hashes, capacity: int) -> "Bloom":
        bloom = cls(np.zeros(2 ** min(capacity.bit_length() + 3, 25), np.uint8))
        set_flags(np.ascontiguousarray(hashes), bloom.flags, bloom._shift)
        return bloom

    @classmethod
    def union(cls, blooms: Sequence["Bloom"]) -> "Bloom":
        return cls(functools.reduce(np.bitwise_or, (each.flags for each in blooms)))

    @property
    def _shift(self) -> np.uint64:
        return np.uint64(62 - len(self.flags).bit_length())

    def rows(self, hashes: Hashes) -> NDArray[np.int64]:
        """The positions of the hashes that it may have."""
        return flagged(hashes, self.flags, self._shift)


def row_hashes(block: Block, kind: str) -> Hashes:
    """The high bits stand for the question and the rater, so the answers to one question sort together."""
    rated = RATER in block.carried
    # Arrow's allocator reuses the memory of the previous block, where NumPy's would map new pages.
    hashes = (
        _rater_hashes(block.carried[RATER])
        if rated
        else np.frombuffer(pa.allocate_buffer(8 * len(block)), np.uint64)
    )
    if (shape := KINDS[kind].shape) is not None:
        hash_rows(shape, block.codes[0], block.codes[1], block.codes[2], block.codes[-1], rated, hashes)
    else:
        question, option = options_of(block, kind)
        hashes = combined(hashes if rated else np.zeros_like(hashes), *question)
        hashes = hashes << ANSWER_BITS | option.astype(np.uint64)
    if block.counts is not None:
        hashes |= ((block.counts - 1) % 4 << 2).view(np.uint64)
    return hashes


def _rater_hashes(raters: pa.Array) -> Hashes:
    """Reading has normalised the ids, so their bytes will do."""
    if pa.types.is_dictionary(raters.type):
        known = np.append(_rater_hashes(raters.dictionary), np.uint64(0))
        return np.asarray(known.take(raters.indices.fill_null(-1).to_numpy()))
    texts = raters.cast(pa.string()).fill_null("")
    _, offsets, content = texts.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return hash_texts(frozen(offsets, np.int32), frozen(np.frombuffer(content or b"", np.uint8), np.uint8))


def samples_of(block: Block, kind: str, runs: Sequence[tuple[str, int]]) -> tuple[Sample, ...]:
    """For each stretch of the block's rows."""
    hashes = row_hashes(block, kind)
    return tuple(_sample(hashes[rows], block, rows) for rows in stretches(runs))


def stretches(runs: Iterable[tuple[str, int]]) -> Iterator[slice]:
    start = 0
    for _, rows in runs:
        yield slice(start, start + rows)
        start += rows


def drawn(hashes: Hashes, size: int) -> Hashes:
    """A seeded sample in random order, so that any start of it is a sample too."""
    return hashes[_positions(len(hashes), size)]


@functools.lru_cache(64)
def _positions(n_rows: int, size: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False)


def hashes_in(sample: Sample, most: int) -> Hashes:
    # Three hashes take 32 characters.
    return np.frombuffer(base64.b64decode(sample.hashes[: 32 * -(-most // 3)]), "<u8")[:most]


def _sample(hashes: Hashes, block: Block, rows: slice) -> Sample:
    head = hashes[:_HEAD].astype("<u8")
    some = drawn(hashes, min(max(math.isqrt(len(hashes)), _FEWEST), _MOST))
    return Sample(
        hashes=base64.b64encode(some.astype("<u8").tobytes()).decode(),
        digest=f"{digest_of(hashes):016x}",
        # A sorted file of few questions starts as every other does.
        head=hashlib.sha256(head.tobytes()).hexdigest()[:16]
        if len(set(head.tolist())) > _HEAD // 2
        else None,
        columns=tuple(
            name
            for name, cells in block.carried.items()
            if name != TRIAL and cells[rows].null_count < len(hashes)
        ),
    )
