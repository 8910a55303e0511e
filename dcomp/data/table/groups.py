"""Codes for the values of a carried column, such as groups or raters."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import task, tree_reduce
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.graph import carried_name, map_blocks
from dcomp.data.table.ids import canonical, distinct, positions_in, sorted_index
from dcomp.data.table.questions import Hashes, combined
from dcomp.data.table.selection.matching import is_comparable, texts_of
from dcomp.errors import InputError

By = str | Sequence[str] | None


def by_columns(table: Table, by: By) -> tuple[str, ...]:
    """The carried columns that a user named."""
    if by is not None and not isinstance(by, str | list | tuple):
        raise InputError(f"`by=` takes the name of a carried column, or a list of names, not {by!r}.")
    names = [by] if isinstance(by, str) else by or []
    return tuple(dict.fromkeys(carried_name(table, name) for name in names))


def value_hashes(block: Block, columns: Sequence[str]) -> Hashes:
    """64 bits for each row, which depend only on its values in these columns. 7 and "7" are the same."""
    return combined(np.zeros(len(block), np.uint64), *(cell_hashes(block.carried[name]) for name in columns))


def cell_hashes(cells: pa.Array, salt: str = "0123456789123456") -> Hashes:
    """`salt` has 16 characters. Stores keep these hashes, so they must never change."""
    if not is_comparable(cells.type):
        cells = pa.array(map(repr, cells.to_pylist()), pa.string())
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    encoded = cells.dictionary_encode(null_encoding="encode")
    texts = canonical(texts_of(encoded.dictionary)).cast(pa.string()).fill_null("")
    hashes: Hashes = pd.util.hash_array(texts.to_numpy(zero_copy_only=False), hash_key=salt, categorize=False)
    return np.asarray(hashes[np.asarray(encoded.indices)])


class Labels:
    """A column's distinct values, which are normalised and sorted as ids are. Blank comes last."""

    def __init__(self, column: str, values: pa.Array) -> None:
        self.column = column
        self.index = sorted_index(values).rename(column)
        self._known = canonical(self.index)

    def __len__(self) -> int:
        return len(self.index) + 1

    def codes(self, block: Block) -> Codes:
        values = block.carried[self.column].dictionary_encode(null_encoding="encode")
        found = positions_in(self._known, canonical(values.dictionary))
        codes: Codes = np.where(found < 0, np.int32(len(self.index)), found)[np.asarray(values.indices)]
        return codes

    def named(self, codes: np.ndarray) -> pd.Index:
        if (codes < len(self.index)).all():
            return self.index[codes]
        return pd.Index([*self.index, None], dtype=object, name=self.column)[codes]


class Groups:
    """The combinations of values that occur in one or more columns, numbered in sorted order."""

    def __init__(self, combinations: pa.Table) -> None:
        self._columns = [
            Labels(name, combinations[name].combine_chunks()) for name in combinations.column_names
        ]
        self._shape = [len(labels) for labels in self._columns]
        if math.prod(self._shape) >= 2**63:
            raise InputError("The columns in `by=` allow over 2**63 combinations. Name fewer columns.")
        carried = {name: combinations[name].combine_chunks() for name in combinations.column_names}
        self._keys = np.unique(self._keys_of(Block([], None, carried)))

    def __len__(self) -> int:
        return max(len(self._keys), 1)

    def codes(self, block: Block) -> Codes:
        keys = self._keys_of(block)
        dense = not len(keys) or self._keys[-1] == len(self._keys) - 1
        return (keys if dense else self._keys.searchsorted(keys)).astype(np.int32, copy=False)

    def named(self, codes: np.ndarray) -> list[pd.Index]:
        """For each column, the values of these groups."""
        own_codes = np.unravel_index(self._keys[codes], self._shape)
        return [labels.named(each) for labels, each in zip(self._columns, own_codes, strict=True)]

    def _keys_of(self, block: Block) -> NDArray[np.integer]:
        codes = [labels.codes(block) for labels in self._columns]
        return codes[0] if len(codes) == 1 else np.ravel_multi_index(codes, self._shape)


def find_groups(table: Table, columns: Sequence[str]) -> Delayed:
    found = map_blocks(table, "list-groups", _combinations, carried=columns)
    return task("list-groups", Groups, tree_reduce("list-groups", _distinct_rows, found))


def _combinations(block: Block) -> pa.Table:
    return _distinct_rows([pa.table(block.carried)])


def _distinct_rows(parts: list[pa.Table]) -> pa.Table:
    # Parts from other workers may be misaligned, which Arrow complains of on standard error.
    rows = pa.concat_tables(parts).combine_chunks()
    return rows.group_by(rows.column_names, use_threads=False).aggregate([])


def find_labels(table: Table, column: str) -> Delayed:
    found = map_blocks(table, "list-groups", partial(_values, column), carried=[column])
    return task("list-groups", partial(Labels, column), tree_reduce("list-groups", distinct, found))


def _values(column: str, block: Block) -> pa.Array:
    return canonical(pc.unique(block.carried[column]))
