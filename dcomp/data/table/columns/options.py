"""The options that say which column holds what. Light to import, for the command line's start."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from dcomp.base import options
from dcomp.data.table.kinds import COLUMNS
from dcomp.data.table.selection.conditions import Condition, parse_conditions
from dcomp.errors import InputError, check_count

Column = str | int
"""A column's name, or its 1-based number."""

ANSWER_KINDS = tuple(COLUMNS)
MATRIX_KINDS = ("distances", "similarities")
ORACLE_KINDS = ("points", *MATRIX_KINDS, "ratings")
ALL_KINDS = (*ANSWER_KINDS, *ORACLE_KINDS)

option = partial(options.option, kinds=ANSWER_KINDS, column=False, repeated=False, store=False, ingest=True)
"""Declare a reading option, with three more facts: the `kinds` that it applies to, whether reading a `store`
allows it, and whether an `ingest` does."""


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The options that files and frames share. `dcomp.read` explains each.

    A list may also be given as one text with commas, and is held as a tuple.
    """

    kind: str | None = option(
        str,
        "KIND",
        f"One of {', '.join(ALL_KINDS)}. Needed unless the header tells.",
        kinds=ALL_KINDS,
        store=True,
    )
    columns: Sequence[Column] | None = option(
        list,
        "A,B,C",
        "The item columns in the kind's order, by name or 1-based number.",
        kinds=ALL_KINDS,
        column=True,
    )
    choice: Column | None = option(
        str, "COLUMN", "The columns are the items as shown, and this one holds the id picked.", column=True
    )
    choice_values: Sequence[object] | None = option(
        list, "V1,V2", "The choice column holds these codes for the options, in order.", column=True
    )
    undecided: Sequence[object] = option(
        list, "VALUES", 'The codes in the choice column for "cannot decide".', default=(), column=True
    )
    ranked: bool = option(
        bool, None, "The picks among several options are in order, nearest first.", default=False
    )
    picked: int | None = option(
        int, "K", "The first K options after the anchor were picked, and the others not."
    )
    ordered: bool = option(
        bool,
        None,
        "The order of the item columns is the answer, although it does not look so.",
        default=False,
    )
    count: Column | Sequence[Column] | None = option(
        list,
        "COLUMNS",
        "Whole-number votes for each row, or one column of them for each option.",
        column=True,
    )
    vote_share: Column | None = option(
        str, "COLUMN", "The first option's share of the votes, from 0 to 1.", column=True
    )
    total: Column | None = option(
        str, "COLUMN", "All votes, of which the count or the share is the first option's.", column=True
    )
    out_of: int | None = option(int, "N", "The same as one number for all rows.")
    keep: Sequence[Column] = option(
        list, "COLUMNS", "Columns to carry along.", default=(), column=True, store=True
    )
    rater: Column | None = option(str, "COLUMN", "Who answered.", column=True, store=True)
    exclude_raters: Sequence[object] = option(
        list,
        "IDS|@FILE",
        "Raters to leave out, or a file that lists them.",
        default=(),
        column=True,
        store=True,
        ingest=False,
    )
    where: Sequence[Condition] = option(
        list,
        "CONDITION",
        'Read only such rows: phase=main, country=de,fr, status!=Rejected or "date>=2026-11-01". May be repeated.',
        default=(),
        repeated=True,
        store=True,
    )
    cap_repeats: int | None = option(
        int, "N", "Scale down the votes of any question that has more than this.", store=True, ingest=False
    )
    packed: bool = option(
        bool, None, "Each row holds several trials, in lists or in further columns.", default=False
    )
    split: str | None = option(str, "TEXT", "Cells hold lists, with this between the values: |, ; or space.")
    keep_void: bool = option(
        bool, None, "Also read previews, practice, and work that was cancelled or rejected.", default=False
    )
    strict: bool = option(
        bool, None, "Stop at rows that hold no comparison.", default=False, kinds=ALL_KINDS, store=True
    )
    skip_bad: bool = option(
        bool,
        None,
        "Skip and count malformed rows, and files that lack the columns.",
        default=False,
        kinds=ALL_KINDS,
        store=True,
    )
    keep_times: bool = False
    """Whether to carry a column of response times, if there is one under a usual name. Users have `keep`."""

    def __post_init__(self) -> None:
        for each in fields(self):
            # A comma in `count` may be part of one column's name, which only the header can tell.
            if each.metadata.get("type") is list and each.name not in ("count", "where"):
                object.__setattr__(self, each.name, as_tuple(getattr(self, each.name)) or each.default)
        object.__setattr__(self, "where", parse_conditions(self.where))
        for name in ("cap_repeats", "picked"):
            check_count(f"`{name}=`", getattr(self, name), optional=True)
        check_count("`out_of=`", self.out_of, most=2**31 - 1, optional=True)
        if self.total is not None and self.out_of is not None:
            raise InputError(
                "Give all votes in one way: as a column with `total=`, or as a number with `out_of=`."
            )
        if self.split == "":
            raise InputError('`split=` needs the text between the values, such as "|" or "space".')


def as_tuple(value: Any) -> tuple[Any, ...]:
    """The values of a list, of a text with commas, or of a single value."""
    if value is None:
        return ()
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return tuple(value) if hasattr(value, "__iter__") else (value,)
