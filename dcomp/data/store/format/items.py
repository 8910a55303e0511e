"""The item table: every id in sorted order, with the code that the data files use for it."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import File
from dcomp.data.store.format.parquet import read_parquet, write_parquet
from dcomp.data.table.block import Codes, frozen
from dcomp.data.table.ids import canonical, common_type, positions_in, sorted_index
from dcomp.errors import InputError

_MOST_CODES = 2**31 - 1


class ItemTable(NamedTuple):
    """An id keeps its code while any row uses it, and a code is never given out twice."""

    ids: pa.Array
    codes: Codes
    next_code: int

    @classmethod
    def empty(cls) -> Self:
        return cls(pa.array([], pa.int64()), np.empty(0, np.int32), 0)

    @classmethod
    def read(cls, store: Folder, file: File, next_code: int) -> Self:
        table = read_parquet(store, file)
        return cls(table["id"].combine_chunks(), table["code"].to_numpy(), next_code)

    def write(self, store: Folder, name: str) -> File:
        return write_parquet(
            store, name, pa.table({"code": self.codes, "id": self.ids}), plain=["code", "id"]
        )

    def to_index(self) -> pd.Index:
        if pa.types.is_integer(self.ids.type):
            return pd.Index(self.ids.to_numpy(), name="item")
        # Text sorts last. Without any, the ids are whole numbers that only their size keeps as text.
        if sorted_index(self.ids[-1:]).inferred_type != "string":
            return sorted_index(self.ids)
        return pd.Index(self.ids.to_pandas(), name="item")

    @property
    def in_code_order(self) -> bool:
        return bool(np.array_equal(self.codes, np.arange(len(self.codes), dtype=np.int32)))

    def positions(self) -> Codes:
        """For each code, its item's place in sorted order, or -1 if the code is no longer used."""
        positions = np.full(self.next_code, -1, np.int32)
        positions[self.codes] = np.arange(len(self.codes), dtype=np.int32)
        return frozen(positions, np.int32)

    def including(self, ids: pa.Array) -> tuple["ItemTable", Codes]:
        """The table with these sorted, distinct ids in it, and their codes. It is `self` if none is new."""
        places = positions_in(ids, self.ids)
        codes = np.full(len(ids), -1, np.int32)
        codes[places[places >= 0]] = self.codes[places >= 0]
        new = codes < 0
        next_code = self.next_code + int(new.sum())
        if next_code == self.next_code:
            return self, codes
        if next_code > _MOST_CODES:
            raise InputError(f"A store holds at most {_MOST_CODES:,} items.")
        codes[new] = np.arange(self.next_code, next_code)
        if not len(self.ids):
            return ItemTable(ids, codes, next_code), codes
        every_id = pa.concat_arrays(common_type([self.ids, ids.filter(new)]))
        in_order = canonical(sorted_index(every_id))
        every_code = np.concatenate([self.codes, codes[new]])
        return ItemTable(in_order, every_code[positions_in(every_id, in_order)], next_code), codes

    def without(self, codes: Codes) -> "ItemTable":
        if not len(codes):
            return self
        kept = ~np.isin(self.codes, codes)
        return ItemTable(canonical(self.ids.filter(kept)), self.codes[kept], self.next_code)
