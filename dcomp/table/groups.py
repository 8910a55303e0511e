"""Codes for the values of a carried column, such as groups or raters."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed

from dcomp.errors import name_some, warn
from dcomp.runtime.tasks import task, tree_reduce
from dcomp.table.base import Table
from dcomp.table.block import Block, Codes
from dcomp.table.graph import map_blocks
from dcomp.table.ids import canonical, distinct, positions_in, sorted_index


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


def find_labels(table: Table, column: str) -> Delayed:
    found = map_blocks(table, "list-groups", partial(_values, column), carried=[column])
    return task("list-groups", partial(Labels, column), tree_reduce("list-groups", distinct, found))


def warn_of_absent_raters(absent: Collection[object]) -> None:
    if absent:
        warn(f"These raters were to be left out, but gave no answers: {name_some(sorted(map(str, absent)))}.")


def _values(column: str, block: Block) -> pa.Array:
    return canonical(pc.unique(block.carried[column]))
