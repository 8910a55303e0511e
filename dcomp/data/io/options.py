"""The options of every reader, each declared once. Light to import, for the command line's start."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from dcomp.data.table.columns.options import (
    ALL_KINDS,
    ANSWER_KINDS,
    MATRIX_KINDS,
    ORACLE_KINDS,
    Column,
    ColumnOptions,
    option,
)
from dcomp.errors import InputError

__all__ = ["INGEST_OPTIONS", "MATRIX_KINDS", "ORACLE_KINDS", "Column", "ReadOptions"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions(ColumnOptions):
    """How to read a source: the options for columns, and those that only files need."""

    header: bool | None = option(bool, None, "Whether the first row names the columns.", kinds=ALL_KINDS)
    sep: str | None = option(str, "CHAR", "The separator between cells.", kinds=ALL_KINDS)
    quotes: bool | None = option(
        bool, None, "Whether quotes enclose cells, as is usual, or are part of the text.", kinds=ALL_KINDS
    )
    encoding: str | None = option(str, "NAME", "The encoding of text that is not UTF-8.", kinds=ALL_KINDS)
    decimal: str | None = option(
        str, "CHAR", "The decimal mark in points, distances and ratings.", kinds=ALL_KINDS, store=True
    )
    sheet: str | int | None = option(
        str, "SHEET", "The sheet of a workbook, by name or 1-based number.", kinds=ALL_KINDS, column=True
    )
    variable: Any = option(
        list,
        "NAMES",
        "The array of a .mat or .npz file, or the list of a JSON file. Several are put side by side.",
        kinds=ALL_KINDS,
    )
    aligned: bool = option(
        bool,
        None,
        "The features and labels are of the right items, although their numbers look shifted.",
        default=False,
        kinds=ALL_KINDS,
        store=True,
        ingest=False,
    )
    metric: Any = option(
        str,
        "NAME",
        "For points: a metric of SciPy's. By default, euclidean.",
        kinds=("points",),
        ingest=False,
    )
    id: Column | None = option(
        str,
        "COLUMN",
        "For points: the column that names them. For a .mat or .npz file: the list of the items' names.",
        kinds=(*ANSWER_KINDS, "points", *MATRIX_KINDS),
    )
    min_ratings: int | None = option(
        int, "N", "For ratings: leave out items with fewer.", kinds=("ratings",), ingest=False
    )
    version: int | None = option(
        int, "N", "For a store: an earlier version.", flag="--store-version", store=True, ingest=False
    )
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)  # It holds secrets.

    def given(self) -> dict[str, Mapping[str, Any]]:
        """The metadata of each option that differs from its default, by name."""
        return {
            each.name: each.metadata
            for each in fields(self)
            if each.metadata and getattr(self, each.name) != each.default
        }

    def check_kind(self) -> None:
        """Refuse an unknown kind, and options that do not apply to the kind."""
        if self.kind not in (None, *ALL_KINDS):
            raise InputError(f'Unknown kind "{self.kind}". The kinds are: {", ".join(ALL_KINDS)}.')
        for name, facts in self.given().items():
            if name != "version" and (self.kind or ANSWER_KINDS[0]) not in facts["kinds"]:
                raise InputError(f"`{name}=` applies only to `kind=` {', '.join(facts['kinds'])}.")


INGEST_OPTIONS = tuple(each.name for each in fields(ReadOptions) if each.metadata.get("ingest"))
"""The options that say how files go into a store. The others apply when the store is read."""
