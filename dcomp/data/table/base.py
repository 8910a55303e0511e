"""What a table is made of: its items, a recipe for each block of rows, and a few facts about them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

import pandas as pd
import pyarrow as pa

from dcomp.data.table.block import Codes
from dcomp.data.table.first_pass import FirstPass
from dcomp.data.table.kinds import check_kind
from dcomp.data.table.partition import Partition
from dcomp.data.table.selection.conditions import Condition


class Table:
    """The data of a `Comparisons`, which adds the methods that users call.

    The modules that implement those methods take and give this class, so none of them imports
    `Comparisons`. These attributes are internal:

    Attributes:
        partitions: for each block of rows, how a task loads it.
        schema: the names and types of the carried columns.
        weighted: whether rows may have other than one vote.
        has_trials: whether blocks can carry the hidden column `TRIAL`.
        first_pass: sums by item that reading kept, or None.
        lasting_codes: for each item, a number that later versions of its source keep, if there is one.
        learnt: what passes over these rows have found out, by name, so that none is made twice.
        unchecked: conditions that have not yet been checked for values that never occur, each with the table
            that it was put on.
        draws: the random methods that made this table, so that the next one can draw other numbers.
        origin: the tables whose scratch files must last as long as this one.
        known_rows: the number of rows, or None until a pass has counted them.
    """

    def __init__(
        self,
        kind: str,
        items: pd.Index,
        partitions: Sequence[Partition],
        *,
        asked: str | None = None,
        carried: pa.Schema | None = None,
        weighted: bool = False,
        n_rows: int | None = None,
        skipped: Mapping[str, int] | None = None,
        catch_trials: Mapping[str, tuple[int, int]] | None = None,
        version: int | None = None,
        has_trials: bool = False,
    ) -> None:
        self.kind = check_kind(kind)
        self.asked = asked or kind
        self.items = items.rename("item")
        self.skipped = dict(skipped or {})
        self.catch_trials = dict(catch_trials or {})
        self.version = version
        self.partitions = list(partitions)
        self.schema = pa.schema([]) if carried is None else carried
        self.weighted = weighted
        self.known_rows = n_rows
        self.has_trials = has_trials
        self.first_pass: FirstPass | None = None
        self.lasting_codes: Codes | None = None
        self.learnt: dict[str, Any] = {}
        self.unchecked: tuple[tuple[Table, Condition], ...] = ()
        self.draws: tuple[str, ...] = ()
        self.origin: object = None

    @property
    def carried(self) -> tuple[str, ...]:
        """The names of the columns that are carried along."""
        return tuple(self.schema.names)

    @property
    def n_partitions(self) -> int:
        return len(self.partitions)

    @classmethod
    def _of(cls, table: "Table") -> Self:
        """The same table as an instance of this class."""
        same = cls.__new__(cls)
        vars(same).update(vars(table))
        return same


AnyTable = TypeVar("AnyTable", bound=Table)


def with_partitions(table: AnyTable, partitions: Sequence[Partition], n_rows: int | None = None) -> AnyTable:
    """A table with the same items and facts, and other rows."""
    changed = copy.copy(table)
    changed.partitions, changed.known_rows, changed.first_pass = list(partitions), n_rows, None
    changed.learnt = {}
    return changed


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The columns of all. One whose type differs between them is carried as text."""
    types: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        types.setdefault(field.name, set()).update({plain} - {pa.null()})
    return pa.schema(
        {name: next(iter(seen)) if len(seen) == 1 else pa.string() for name, seen in types.items()}
    )


def add_catch_trials(parts: Iterable[Mapping[str, tuple[int, int]]]) -> dict[str, tuple[int, int]]:
    """Each rater's number of catch trials shown and failed, over all parts."""
    totals: dict[str, tuple[int, int]] = {}
    for part in parts:
        for rater, (shown, failed) in part.items():
            shown_before, failed_before = totals.get(rater, (0, 0))
            totals[rater] = (shown_before + shown, failed_before + failed)
    return totals
