"""Taking the rows of some sources out of a version, with the items that only they used."""

from collections.abc import Sequence, Set
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import DataFile, Manifest
from dcomp.data.store.format.parquet import read_parquet
from dcomp.data.store.format.rows import read_rows, to_block, write_rows
from dcomp.data.store.opening import without_sources
from dcomp.data.store.writer import Workspace, Writer
from dcomp.data.table.block import Codes


def remove_sources(
    writer: Writer, base: Manifest, sources: Set[str], still_used: Codes
) -> tuple[tuple[DataFile, ...], Codes]:
    """The data files that remain, and the codes that neither they nor `still_used` need."""
    touched = [file for file in base.data if any(source in sources for source, _ in file.runs)]
    if not touched:
        return base.data, np.empty(0, np.int32)
    rewrites = [
        task(
            "rewrite-rows", partial(_rewrite, writer.space, base.kind, file, sources, writer.new_name("data"))
        )
        for file in touched
        if not all(source in sources for source, _ in file.runs)
    ]
    gone = set(touched)
    remaining = (*(file for file in base.data if file not in gone), *compute(rewrites, "Rewriting"))
    return remaining, unused_codes(writer.store, base, touched, remaining, still_used)


def unused_codes(
    store: Folder,
    base: Manifest,
    gone: Sequence[DataFile],
    remaining: Sequence[DataFile],
    still_used: ArrayLike = (),
) -> Codes:
    """The codes in the files that are `gone` that neither the `remaining` ones nor `still_used` have."""
    in_doubt = np.setdiff1d(_codes_in(store, base, gone), still_used)
    # The rows that take their place mostly keep all the items, and then the rest of the store is not read.
    earlier = set(base.data)
    for is_old in (False, True):
        if len(in_doubt):
            files = [file for file in remaining if (file in earlier) == is_old]
            in_doubt = np.setdiff1d(in_doubt, _codes_in(store, base, files))
    return in_doubt.astype(np.int32)


def _rewrite(space: Workspace, kind: str, file: DataFile, sources: Set[str], name: str) -> DataFile:
    space.check_announced()
    block = without_sources(to_block(read_parquet(space.store, file), kind), [file], sources)
    return write_rows(space.store, name, kind, block, (run for run in file.runs if run[0] not in sources))


def _codes_in(store: Folder, base: Manifest, files: Sequence[DataFile]) -> NDArray[np.intp]:
    if not files:
        return np.empty(0, np.intp)
    masks = [task("find-items", partial(_used, store, file, base.kind, base.next_code)) for file in files]
    return np.flatnonzero(np.unpackbits(compute(tree_reduce("find-items", _union, masks), "Finding items")))


def _used(store: Folder, file: DataFile, kind: str, n_codes: int) -> NDArray[np.uint8]:
    used = np.zeros(n_codes, bool)
    for column in read_rows(store, [file], kind, pa.schema([]), n_codes).codes:
        used[column] = True
    return np.packbits(used)


def _union(masks: list[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    union: NDArray[np.uint8] = np.bitwise_or.reduce(masks)
    return union
