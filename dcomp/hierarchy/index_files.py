"""4-AL's index of one partition, in scratch space: the offsets, then the entries, all as int64."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from fsspec.implementations.local import LocalFileSystem

from dcomp.hierarchy.kernels.epoch import Merge
from dcomp.hierarchy.kernels.four_al import Change, Index, add_changes, decode
from dcomp.hierarchy.kernels.pairs import Ints, writable
from dcomp.storage.files import read_ranges

_WORD = np.dtype("<i8")


def write(filesystem: Any, path: str, index: Index) -> None:
    # A worker that was given up for dead may still be writing, so a file appears only when whole.
    draft = f"{path}.{uuid.uuid4().hex}" if isinstance(filesystem, LocalFileSystem) else path
    with filesystem.open(draft, "wb") as file:
        for array in (index.offsets + len(index.offsets), index.entries):
            file.write(array.astype(_WORD, copy=False).view(np.uint8).data)
    if draft != path:
        filesystem.mv(draft, path)


def read_change(filesystem: Any, paths: Sequence[str], merge: Merge) -> Change:
    """The change that a merge makes, from just the byte ranges of the two clusters."""
    return add_changes(
        (change for path in paths for change in _changes(filesystem, path, merge)), merge.width
    )


def _changes(filesystem: Any, path: str, merge: Merge) -> Iterator[Change]:
    labels = writable(merge.labels)
    for names, steps in merge.sides:
        spans = np.reshape(_read(filesystem, path, names, names + 2), (-1, 2))
        spans = spans[spans[:, 0] < spans[:, 1]]
        for entries in _read(filesystem, path, spans[:, 0], spans[:, 1]):
            yield decode(entries, labels, writable(steps))


def _read(filesystem: Any, path: str, firsts: Ints, lasts: Ints) -> list[Ints]:
    starts, ends = (firsts * _WORD.itemsize).tolist(), (lasts * _WORD.itemsize).tolist()
    return [np.frombuffer(piece, _WORD) for piece in read_ranges(filesystem, path, starts, ends)]
