"""Why each trial of a list from `dcomp.ask` was put, and the part of a table that is a fair sample.

Chosen questions are close calls by design, and shared ones are repeated by every rater. Either would distort
a count or an accuracy. A row whose purpose is blank, or none of these, is taken for a random one.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.data.table.base import AnyTable, Table, fact, with_row_count
from dcomp.data.table.block import Block
from dcomp.data.table.graph import after, map_blocks
from dcomp.data.table.kinds import PURPOSE, PURPOSES
from dcomp.errors import warn

RANDOM, CHOSEN, SHARED, CATCH, MEDOID, OUTLIERS = PURPOSES
RACES = (MEDOID, OUTLIERS)
ADAPTIVE = (CHOSEN, *RACES)
NO_RANDOM_SHARE = (
    "All of these questions were chosen, and none was drawn at random. Chosen questions are close calls by design, "
    "so they understate accuracy and agreement, and distort counted scores. Ask some with `random_share=` above 0."
)
_COUNTS = "rows by purpose"


def random_share(table: AnyTable, *, with_shared: bool = False) -> AnyTable:
    """The rows whose questions were drawn at random. A table that has no others is returned as it is.

    `with_shared` keeps the questions that all raters got, for measures of agreement. If the table
    `lacks_random_share`, this warns, and keeps the chosen questions too.
    """
    if lacks_random_share(table):
        warn(NO_RANDOM_SHARE)
    else:
        table = _leaving_out(table, ADAPTIVE)
    return table if with_shared else without_shared(table)


def without_shared(table: AnyTable) -> AnyTable:
    """What every method learns from. All raters' votes on a few questions would outweigh the others."""
    return _leaving_out(table, (SHARED,))


def _leaving_out(table: AnyTable, unwanted: tuple[str, ...]) -> AnyTable:
    """The other rows, if there are any."""
    rows = rows_by_purpose(table)
    dropped = sum(rows.get(purpose, 0) for purpose in unwanted)
    if dropped in (0, sum(rows.values())):
        return table
    kept = after(table, partial(_without, unwanted), needs=[PURPOSE])
    fact(kept, _COUNTS, lambda: {purpose: n for purpose, n in rows.items() if purpose not in unwanted})
    return with_row_count(kept, sum(rows.values()) - dropped)


def lacks_random_share(table: Table) -> bool:
    """Whether the table has chosen questions and no random ones. Then poor accuracy is no sign of noise."""
    rows = rows_by_purpose(table)
    return RANDOM not in rows and any(purpose in rows for purpose in ADAPTIVE)


def rows_by_purpose(table: Table) -> dict[str, int]:
    """The rows of each purpose that occurs, which takes one pass. It is empty if the table names none."""
    if PURPOSE not in table.carried:
        return {}
    return dict(fact(table, _COUNTS, partial(_counted, table)))


def has_purpose(block: Block, purposes: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.isin(_numbers(block), [PURPOSES.index(purpose) for purpose in purposes])


def _counted(table: Table) -> dict[str, int]:
    parts = map_blocks(table, "count-purposes", _count, carried=[PURPOSE])
    counts = compute(tree_reduce("count-purposes", sum, parts))
    return {name: int(n) for name, n in zip(PURPOSES, counts, strict=True) if n}


def _numbers(block: Block) -> NDArray[np.int32]:
    """Each row's place in `PURPOSES`."""
    cells = block.carried[PURPOSE]
    if pa.types.is_nested(cells.type):
        return np.zeros(len(block), np.int32)
    found = pc.index_in(pc.utf8_lower(cells.cast(pa.string())), pa.array(PURPOSES))
    return np.asarray(found.fill_null(PURPOSES.index(RANDOM)))


def _count(block: Block) -> NDArray[np.int64]:
    return np.bincount(_numbers(block), minlength=len(PURPOSES))


def _without(purposes: tuple[str, ...], block: Block) -> Block:
    return block.take(~has_purpose(block, purposes))
