"""Bringing together the rows that share a key.

Dask's shuffle joins, sorts and copies whatever rows it is given, several times over. So each part is
sorted by destination here, and Dask gets one row for each destination, whose cells hold the bytes of the
columns. It still does the sending, the spilling to disk and the recovery from a lost worker. A few parcels
that memory can hold go without it, each in a task of its own.
"""

import math
import pickle
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed
from numpy.typing import DTypeLike, NDArray

from dcomp.base.runtime.tasks import in_one_graph, task
from dcomp.data.table.base import AnyTable, Table, with_partitions
from dcomp.data.table.block import Block, frozen
from dcomp.data.table.cache import stays_in_memory
from dcomp.data.table.graph import Step, empty_block, map_blocks, map_numbered_blocks, stored_columns
from dcomp.data.table.partition import Computed, Partition, PerClient
from dcomp.data.table.questions import asked_hashes
from dcomp.data.table.shuffle_kernels import order_by_destination

Columns = dict[str, NDArray[Any]]
Dtypes = Mapping[str, DTypeLike]

ROWS_AT_ONCE = 2**21
FEW_PARCELS = 512
_DESTINATION, _BLOCK = "destination", "block"


def regroup(
    parts: Sequence[Delayed],
    dtypes: Dtypes,
    key: str,
    npartitions: int,
    *,
    numbered: bool = False,
    n_bytes: float = math.inf,
) -> list[Delayed]:
    """Shuffle dicts of equally long arrays into `npartitions` such dicts, with each key's rows in one.

    The results have the columns in `dtypes`, which need not include the key, and their rows are in no
    particular order. On a cluster, the number of tasks is linear in the partitions. With `numbered`,
    the key is the number of a row's result. `n_bytes` is about the size of all rows.
    """
    if npartitions == 1:
        return [task("gather-rows", partial(_concatenate, dtypes), list(parts))]

    if len(parts) * npartitions <= FEW_PARCELS and n_bytes < math.inf and stays_in_memory(n_bytes):
        split = [
            task("pack-rows", partial(_split, dtypes, key, npartitions, numbered), part) for part in parts
        ]
        sent = [[task("send-rows", itemgetter(at), each) for each in split] for at in range(npartitions)]
        return [task("gather-rows", partial(_concatenate, dtypes), parcels) for parcels in sent]

    packed = [task("pack-rows", partial(_pack, dtypes, key, npartitions, numbered), part) for part in parts]
    return [
        task("unpack-rows", partial(_unpack, dtypes), parcels)
        for parcels in _deliver(packed, dtypes, npartitions)
    ]


def shuffled(table: AnyTable, npartitions: int | None = None, finish: Step = Block.itself) -> AnyTable:
    """The table with each question's rows in one partition, which then passes through `finish`."""
    if npartitions is None:
        npartitions = table.n_partitions if table.known_rows is None else table.known_rows // ROWS_AT_ONCE + 1
    blocks = PerClient(partial(_shuffle_blocks, table, npartitions, finish))
    return with_partitions(table, [Partition.given(Computed(blocks, at)) for at in range(npartitions)])


def _shuffle_blocks(table: Table, npartitions: int, finish: Step) -> list[Delayed]:
    carried = stored_columns(table)
    if npartitions == 1:
        blocks = map_blocks(table, "load-rows", Block.itself, carried=carried)
        return [task("gather-rows", partial(_join, finish), blocks)]
    pack = partial(_pack_block, table.kind, table.asked, npartitions)
    packed = map_numbered_blocks(table, "pack-rows", pack, carried=carried)
    unpack = partial(_unpack_block, finish, empty_block(table))
    return [
        task("unpack-rows", unpack, parcels) for parcels in _deliver(packed, {_BLOCK: np.uint8}, npartitions)
    ]


def _deliver(packed: list[Delayed], dtypes: Dtypes, npartitions: int) -> list[Delayed]:
    import dask.dataframe as dd

    parcels = dd.from_delayed(
        in_one_graph(packed),
        meta=_parcels({name: np.empty(0, dtype) for name, dtype in dtypes.items()}, np.zeros(1, np.int64)),
        verify_meta=False,
    )
    return list(parcels.set_index(_DESTINATION, divisions=list(range(npartitions + 1))).to_delayed())


def _join(finish: Step, blocks: list[Block]) -> Block:
    return finish(Block.joined(blocks))


def _pack_block(kind: str, asked: str, npartitions: int, number: int, block: Block) -> pd.DataFrame:
    """Carried columns may have any type, so each destination's rows travel as one pickled block."""
    keys = frozen(asked_hashes(block, kind, asked).astype(np.uint32), np.uint32)
    order, bounds = order_by_destination(keys, npartitions, False)
    parts = np.split(order, bounds[1:-1])
    pickles = [pickle.dumps((number, block.take(rows))) if len(rows) else b"" for rows in parts]
    return _parcels({_BLOCK: np.frombuffer(b"".join(pickles), np.uint8)}, np.cumsum([0, *map(len, pickles)]))


def _unpack_block(finish: Step, empty: Block, parcels: pd.DataFrame) -> Block:
    """Parcels arrive in any order, and a row must have the same place each time that its table is computed."""
    blocks = dict(pickle.loads(cell.as_buffer()) for cell in pa.array(parcels[_BLOCK]))
    return _join(finish, [blocks[number] for number in sorted(blocks)] or [empty])


def _concatenate(dtypes: Dtypes, parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts], dtype=dtypes[name]) for name in dtypes}


def _split(dtypes: Dtypes, key: str, npartitions: int, numbered: bool, columns: Columns) -> list[Columns]:
    order, bounds = order_by_destination(frozen(columns[key], columns[key].dtype.type), npartitions, numbered)
    return [{name: columns[name].take(rows) for name in dtypes} for rows in np.split(order, bounds[1:-1])]


def _pack(dtypes: Dtypes, key: str, npartitions: int, numbered: bool, columns: Columns) -> pd.DataFrame:
    keys = columns[key]
    order, bounds = order_by_destination(frozen(keys, keys.dtype.type), npartitions, numbered)
    return _parcels({name: np.asarray(columns[name], dtypes[name]).take(order) for name in dtypes}, bounds)


def _parcels(columns: Columns, bounds: NDArray[np.int64]) -> pd.DataFrame:
    """A row for each destination d that gets something: the rows from `bounds[d]` to `bounds[d + 1]`."""
    destinations = np.flatnonzero(np.diff(bounds))
    offsets = np.append(bounds[destinations], bounds[-1])
    cells = {
        name: pa.Array.from_buffers(
            pa.large_binary(),
            len(destinations),
            [None, pa.py_buffer(offsets * column.itemsize), pa.py_buffer(column)],
        )
        for name, column in columns.items()
    }
    frame = pd.DataFrame({name: pd.arrays.ArrowExtensionArray(cell) for name, cell in cells.items()})
    return frame.assign(**{_DESTINATION: destinations})


def _unpack(dtypes: Dtypes, parcels: pd.DataFrame) -> Columns:
    return {
        name: np.concatenate(
            [
                np.empty(0, dtype),
                *(np.frombuffer(cell.as_buffer(), dtype) for cell in pa.array(parcels[name])),
            ]
        )
        for name, dtype in dtypes.items()
    }
