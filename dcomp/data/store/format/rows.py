"""Data files: blocks of comparisons in the store's codes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dcomp.data.store.folder import Folder
from dcomp.data.store.format.kernels import copy_codes, recode_in_place
from dcomp.data.store.format.manifest import DataFile
from dcomp.data.store.format.parquet import damaged, fetch, parse, to_parquet
from dcomp.data.store.format.samples import samples_of
from dcomp.data.store.format.statistics import statistics_of
from dcomp.data.table.block import PARTITION_ROWS, Block, Codes, frozen
from dcomp.data.table.kinds import COLUMNS, COUNT


class HasRows(Protocol):
    @property
    def rows(self) -> int: ...


Rows = TypeVar("Rows", bound=HasRows)


def to_table(block: Block, kind: str) -> pa.Table:
    numbers = dict(zip(COLUMNS[kind], block.codes, strict=True))
    counts = {} if block.counts is None else {COUNT: block.counts}
    fields = [
        pa.field(name, pa.from_numpy_dtype(column.dtype), False)
        for name, column in (numbers | counts).items()
    ]
    fields += [pa.field(name, column.type) for name, column in block.carried.items()]
    return pa.table(numbers | counts | block.carried, schema=pa.schema(fields))


def to_block(table: pa.Table, kind: str) -> Block:
    carried = [name for name in table.column_names if name not in (*COLUMNS[kind], COUNT)]
    return Block(
        [table[name].to_numpy() for name in COLUMNS[kind]],
        table[COUNT].to_numpy() if COUNT in table.column_names else None,
        {name: table[name].combine_chunks() for name in carried},
    )


def write_rows(
    store: Folder, name: str, kind: str, block: Block, runs: Iterable[tuple[str, int]]
) -> DataFile:
    content = to_parquet(to_table(_without_unused_categories(block), kind), plain=COLUMNS[kind])
    store.write(name, content)
    spare = _new_column(len(block))
    checksums = tuple(copy_codes(column, spare)[0] for column in block.codes)
    runs = tuple(runs)
    facts = _offsets(content, block), statistics_of(block), samples_of(block, kind, runs)
    return DataFile(name, len(block), content.size, runs, checksums, *facts)


def _without_unused_categories(block: Block) -> Block:
    """Parquet would store them all, and one may be the id of a rater who was erased."""
    carried = {
        name: cells.dictionary_decode().dictionary_encode() if pa.types.is_dictionary(cells.type) else cells
        for name, cells in block.carried.items()
    }
    return Block(block.codes, block.counts, carried)


def _offsets(content: pa.Buffer, block: Block) -> tuple[int, ...] | None:
    """Where each item column lies as a bare array, which it does if Arrow wrote it as one page."""
    group = pq.read_metadata(content).row_group(0)
    chunks = map(group.column, range(len(block.codes)))
    offsets = tuple(chunk.data_page_offset + chunk.total_compressed_size - 4 * len(block) for chunk in chunks)
    pairs = zip(offsets, block.codes, strict=True)
    return (
        offsets
        if all(content.slice(at, codes.nbytes) == pa.py_buffer(codes) for at, codes in pairs)
        else None
    )


def _new_column(rows: int) -> Codes:
    """Arrow's allocator reuses the memory of the previous block, where NumPy's would map new pages."""
    return np.frombuffer(pa.allocate_buffer(4 * rows), np.int32)


def read_rows(
    store: Folder, files: Sequence[DataFile], kind: str, carried: pa.Schema, lookup: Codes | int
) -> Block:
    """The files as one block. `lookup` recodes it, or is the number of codes if they are to stay."""
    return Block.joined([_read_file(store, file, kind, carried, lookup) for file in files])


def _read_file(store: Folder, file: DataFile, kind: str, carried: pa.Schema, lookup: Codes | int) -> Block:
    content = fetch(store, file)
    categories = [field.name for field in carried if pa.types.is_dictionary(field.type)]
    table = parse(
        store, file, content, [*(() if file.offsets else COLUMNS[kind]), COUNT, *carried.names], categories
    )
    stored = (
        [np.frombuffer(content, np.int32, file.rows, offset) for offset in file.offsets]
        if file.offsets
        else [table[name].to_numpy() for name in COLUMNS[kind]]
    )
    codes = [_new_column(file.rows) for _ in stored]
    for source, column, expected in zip(stored, codes, file.checksums, strict=True):
        checksum, highest = copy_codes(frozen(source, np.int32), column)
        if checksum != expected:
            raise damaged(store, file, "its item codes do not match their checksum")
        # Kernels index by code without checking, so no code leaves here unchecked.
        if isinstance(lookup, int):
            known = highest < lookup
        else:
            known = highest < len(lookup) and recode_in_place(column, frozen(lookup, np.int32))
        if not known:
            raise damaged(store, file, "it uses codes that the item table lacks")
    columns = {
        field.name: table[field.name].combine_chunks().cast(field.type)
        if field.name in table.column_names
        else pa.nulls(file.rows, field.type)
        for field in carried
    }
    return Block(codes, table[COUNT].to_numpy() if COUNT in table.column_names else None, columns)


def in_groups(files: Iterable[Rows], most_files: int) -> Iterator[list[Rows]]:
    """Consecutive files, as many at a time as make one partition."""
    group: list[Rows] = []
    rows = 0
    for file in files:
        if group and (rows + file.rows > PARTITION_ROWS or len(group) == most_files):
            yield group
            group, rows = [], 0
        group.append(file)
        rows += file.rows
    if group:
        yield group
