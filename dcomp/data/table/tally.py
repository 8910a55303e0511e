"""Bringing together all the votes on each question."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.data.table.base import Table
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.kinds import COLUMNS
from dcomp.data.table.questions import question_hashes, questions_of
from dcomp.data.table.shuffle import Columns, regroup

ROWS_TO_TALLY_AT_ONCE = 2**21


class Tally(NamedTuple):
    """Distinct questions: their items, their label if rows have one, and the votes for each option."""

    items: list[Codes]
    labels: Codes | None
    votes: NDArray[np.int64]

    def as_ballots(self) -> Columns:
        """A row for each option that has votes."""
        rows, option = np.nonzero(self.votes)
        columns = {f"item{position}": column[rows] for position, column in enumerate(self.items)}
        columns |= {} if self.labels is None else {"label": self.labels[rows]}
        return columns | {"option": option.astype(np.int8), "votes": self.votes[rows, option]}


def ballots(block: Block, kind: str, labels: Codes | None = None) -> Columns:
    """The block's rows as a question, the option picked, and a key for shuffling by question."""
    items, option = questions_of(block, kind)
    columns: Columns = {f"item{position}": column for position, column in enumerate(items)}
    if labels is not None:
        columns["label"] = labels
    return columns | {
        "option": option,
        "votes": block.votes,
        "key": question_hashes(block, kind).astype(np.uint32),
    }


def gather_ballots(
    table: Table, parts: Sequence[Delayed], *, labelled: bool, rows: float | None = None
) -> list[Delayed]:
    """Shuffle about this many ballots (None: a whole table's), so that each question's are in one part."""
    dtypes = {f"item{position}": "int32" for position in range(len(COLUMNS[table.kind]))}
    dtypes |= {"label": "int32"} if labelled else {}
    dtypes |= {"option": "int8", "votes": "int64" if table.weighted else "int8"}
    rows = table.known_rows if rows is None else rows
    npartitions = table.n_partitions if rows is None else math.ceil(rows / ROWS_TO_TALLY_AT_ONCE)
    return regroup(parts, dtypes, "key", max(npartitions, 1))


def tally(columns: Columns, n_options: int) -> Tally:
    """Sum ballots by question and label."""
    items = [column for name, column in columns.items() if name.startswith("item")]
    labels = columns.get("label")
    group, first = number_groups(items if labels is None else [*items, labels])
    votes = np.zeros(len(first) * n_options, np.int64)
    np.add.at(votes, group * n_options + columns["option"], columns["votes"].astype(np.int64, copy=False))
    return Tally(
        [column[first] for column in items],
        None if labels is None else labels[first],
        votes.reshape(-1, n_options),
    )


def number_groups(columns: Sequence[NDArray[Any]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Number the distinct rows of non-negative columns in order. Gives each row's number, and one row of each."""
    key, span = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        width = int(column.max(initial=0)) + 1
        if span * width >= 2**63:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        key, span = key * width + column, span * width
    order = np.argsort(key)
    in_order = key[order]
    starts = np.ones(len(key), bool)
    starts[1:] = in_order[1:] != in_order[:-1]
    group = np.empty(len(key), np.intp)
    group[order] = np.cumsum(starts) - 1
    return group, order[starts]
