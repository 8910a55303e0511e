"""What a table is made of: its items, a recipe for each block of rows, and a few facts about them."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar, cast

import pandas as pd
import pyarrow as pa

from dcomp.data.table.block import Codes
from dcomp.data.table.first_pass import FirstPass
from dcomp.data.table.kinds import check_kind
from dcomp.data.table.partition import Partition
from dcomp.data.table.selection.conditions import Condition

Fact = TypeVar("Fact")

# The names of the facts that the table itself looks up.
ROWS, FIRST_PASS, CHECKED = "rows", "first pass", "conditions checked"


class Table:
    """The data of a `Comparisons`, which adds the methods that users call.

    The modules that implement those methods take and give this class, so none of them imports
    `Comparisons`. Once a table has been handed out, only its memo grows, through `fact`. These attributes
    are internal:

    Attributes:
        partitions: for each block of rows, how a task loads it.
        schema: the names and types of the carried columns.
        weighted: whether rows may have other than one vote.
        has_trials: whether blocks can carry the hidden column `TRIAL`.
        lasting_codes: for each item, a number that later versions of its source keep, if there is one.
        conditions: those that were put on lazy rows, each with the table that it was put on. Whether their
            values occur is checked later.
        draws: the random methods that made this table, so that the next one can draw other numbers.
        origin: the tables whose scratch files must last as long as this one.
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
        self.has_trials = has_trials
        self.lasting_codes: Codes | None = None
        self.conditions: tuple[tuple[Table, Condition], ...] = ()
        self.draws: tuple[str, ...] = ()
        self.origin: object = None
        self._memo: dict[str, Any] = {} if n_rows is None else {ROWS: n_rows}

    @property
    def known_rows(self) -> int | None:
        """The number of rows, or None until a pass has counted them."""
        return self._memo.get(ROWS)

    @property
    def first_pass(self) -> FirstPass | None:
        """The sums by item that reading kept, if any."""
        return self._memo.get(FIRST_PASS)

    @property
    def unchecked(self) -> "tuple[tuple[Table, Condition], ...]":
        """The `conditions`, until they have been checked."""
        return () if CHECKED in self._memo else self.conditions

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


def fact(table: Table, name: str, find: Callable[[], Fact]) -> Fact:
    """A fact about the table's rows. `find` is called only if the table's memo lacks it, so no pass is made twice.

    A fact must follow from the rows alone. It is never replaced, and a table of other rows starts without it.
    """
    if name not in table._memo:
        table._memo.setdefault(name, find())
    return cast(Fact, table._memo[name])


def with_partitions(table: AnyTable, partitions: Sequence[Partition], n_rows: int | None = None) -> AnyTable:
    """A table with the same items and attributes, other rows, and a new memo."""
    changed = copy.copy(table)
    changed.partitions, changed.conditions = list(partitions), table.unchecked
    changed._memo = {} if n_rows is None else {ROWS: n_rows}
    return changed


def with_row_count(table: AnyTable, n_rows: int) -> AnyTable:
    """The same table, which now knows its number of rows."""
    fact(table, ROWS, lambda: n_rows)
    return table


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
