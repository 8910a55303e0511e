"""One partition of a table, as kernels take it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

Codes = NDArray[np.int32]
Votes = NDArray[np.int64]

PARTITION_ROWS = 2**22
MOST_VOTES_IN_A_ROW = 2**31 - 1


def frozen(values: ArrayLike, dtype: type[np.generic]) -> NDArray[Any]:
    """A contiguous read-only view. Arrow's arrays are read-only, and numba compiles for each flavour."""
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


class Block:
    """Item codes in the kind's column order, vote counts (None: one each) and carried columns."""

    def __init__(
        self,
        codes: Sequence[ArrayLike],
        counts: ArrayLike | None = None,
        carried: Mapping[str, pa.Array] | None = None,
    ) -> None:
        self.codes: tuple[Codes, ...] = tuple(frozen(column, np.int32) for column in codes)
        self.counts: Votes | None = None if counts is None else frozen(counts, np.int64)
        self.carried: dict[str, pa.Array] = dict(carried or {})

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """The rows of blocks that carry the same columns, one block after the other."""
        if len(blocks) == 1:
            return blocks[0]
        weighted = any(block.counts is not None for block in blocks)
        return cls(
            [np.concatenate(columns) for columns in zip(*(block.codes for block in blocks), strict=True)],
            np.concatenate([block.votes for block in blocks]) if weighted else None,
            {name: pa.concat_arrays([block.carried[name] for block in blocks]) for name in blocks[0].carried},
        )

    def __len__(self) -> int:
        return len(self.codes[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.codes, self.counts, self.carried)

    def __sizeof__(self) -> int:
        """Workers decide by this when to spill to disk."""
        arrays = [*self.codes, self.counts, *self.carried.values()]
        return sum(array.nbytes for array in arrays if array is not None)

    @property
    def votes(self) -> Votes:
        return frozen(np.ones(len(self), np.int64), np.int64) if self.counts is None else self.counts

    def itself(self) -> "Block":
        return self

    def take(self, rows: NDArray[Any]) -> "Block":
        """The rows at these positions, or under this mask."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Block(
            [column[rows] for column in self.codes],
            None if self.counts is None else self.counts[rows],
            {name: column.take(rows) for name, column in self.carried.items()},
        )

    def with_codes(self, *codes: ArrayLike) -> "Block":
        return Block(codes, self.counts, self.carried)

    def carrying(self, names: Sequence[str]) -> "Block":
        return Block(self.codes, self.counts, {name: self.carried[name] for name in names})

    def recoded(self, new_codes: NDArray[np.integer]) -> "Block":
        """The same rows, with `new_codes[c]` for every code c."""
        lookup = new_codes.astype(np.int32, copy=False)
        return self.with_codes(*(lookup.take(column) for column in self.codes))
