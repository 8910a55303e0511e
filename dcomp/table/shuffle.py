"""Bringing together the rows that share a key.

Dask's shuffle joins, sorts and copies whatever rows it is given, several times over. So each part is
sorted by destination here, and Dask gets one row for each destination, whose cells hold the bytes of the
columns. It still does the sending, the spilling to disk and the recovery from a lost worker.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed
from numpy.typing import DTypeLike, NDArray

from dcomp.runtime.tasks import in_one_graph, task
from dcomp.table.block import frozen
from dcomp.table.shuffle_kernels import order_by_destination

Columns = dict[str, NDArray[Any]]
Dtypes = Mapping[str, DTypeLike]

_DESTINATION = "destination"


def regroup(parts: Sequence[Delayed], dtypes: Dtypes, key: str, npartitions: int) -> list[Delayed]:
    """Shuffle dicts of equally long arrays into `npartitions` such dicts, with each key's rows in one.

    The results have the columns in `dtypes`, which need not include the key, and their rows are in no
    particular order. On a cluster, the number of tasks is linear in the partitions.
    """
    if npartitions == 1:
        return [task("gather-rows", partial(_concatenate, dtypes), list(parts))]

    import dask.dataframe as dd

    pack = partial(_pack, dtypes, key, npartitions)
    parcels = dd.from_delayed(
        in_one_graph([task("pack-rows", pack, part) for part in parts]),
        meta=_parcels({name: np.empty(0, dtype) for name, dtype in dtypes.items()}, np.zeros(1, np.int64)),
        verify_meta=False,
    )
    delivered = parcels.set_index(_DESTINATION, divisions=list(range(npartitions + 1)))
    unpack = partial(_unpack, dtypes)
    return [task("unpack-rows", unpack, frame) for frame in delivered.to_delayed()]


def _concatenate(dtypes: Dtypes, parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts], dtype=dtypes[name]) for name in dtypes}


def _pack(dtypes: Dtypes, key: str, npartitions: int, columns: Columns) -> pd.DataFrame:
    keys = columns[key]
    order, bounds = order_by_destination(frozen(keys, keys.dtype.type), npartitions)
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
