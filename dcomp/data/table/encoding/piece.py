"""A run of rows of a user's table, before its ids have codes."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import pyarrow as pa

from dcomp.data.table.columns.layout import Layout
from dcomp.data.table.partition import Input


class SourcePiece(NamedTuple):
    """Consecutive rows of one source, which `load(*inputs)` gives as an Arrow table.

    `first_row` is the number by which users know its first row. None continues from the piece before.
    """

    source: str
    load: Callable[..., pa.Table]
    layout: Layout
    first_row: int | None = None
    inputs: tuple[Input, ...] = ()
    label: str | None = None
    """What messages call the source, if not by its URL."""

    @property
    def name(self) -> str:
        return self.label or self.source


@runtime_checkable
class Columnar(Protocol):
    """A `load` that can leave out columns, and perhaps give its rows a few at a time."""

    def only(self, names: Sequence[str]) -> "Columnar": ...

    def __call__(self) -> pa.Table: ...

    def batches(self) -> tuple[int, Iterable[pa.RecordBatch]] | None:
        """The number of rows and their batches, if the columns hold integers."""
