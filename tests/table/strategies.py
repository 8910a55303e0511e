"""Random small tables, with repeats and contradictions."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

import pandas as pd
from hypothesis import strategies as st

import dcomp
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.graph import map_numbered_blocks
from dcomp.data.table.kinds import COLUMNS, PREFERENCE
from dcomp.data.table.operations.exports import FrameMaker

SIMILARITY_KINDS = tuple(kind for kind in COLUMNS if kind != PREFERENCE)


class Answers(NamedTuple):
    kind: str
    rows: list
    counts: list
    groups: list
    weighted: bool
    npartitions: int

    def table(self):
        frame = pd.DataFrame(self.rows, columns=COLUMNS[self.kind]).assign(rater=self.groups)
        frame = frame.assign(count=self.counts) if self.weighted else frame
        return dcomp.Comparisons.from_frame(frame, self.kind, npartitions=self.npartitions)

    def of_group(self, group):
        kept = [position for position, name in enumerate(self.groups) if name == group]
        return [self.rows[position] for position in kept], [self.counts[position] for position in kept]


@st.composite
def answers(draw, kinds=SIMILARITY_KINDS, most_items=6):
    kind = draw(st.sampled_from(kinds))
    ids = [10 * code - 20 for code in range(draw(st.integers(3, most_items)))]
    row = st.permutations(ids).map(lambda items: tuple(items[:3]))
    if kind == "quadruplet":
        pairs = st.tuples(row, row).map(lambda two: two[0][:2] + two[1][:2])
        row = pairs.filter(lambda items: set(items[:2]) != set(items[2:]))
    rows = draw(st.lists(row, min_size=1, max_size=40))
    weighted = draw(st.booleans())

    def one_for_each_row(values):
        return draw(st.lists(values, min_size=len(rows), max_size=len(rows)))

    counts = one_for_each_row(st.integers(1, 9 if weighted else 1))
    return Answers(
        kind, rows, counts, one_for_each_row(st.sampled_from("abc")), weighted, draw(st.integers(1, 10))
    )


def frame_of(table):
    """The rows of `to_frame`, without the time that Dask takes to plan a dataframe."""
    parts = map_numbered_blocks(table, "load-rows", FrameMaker.of(table), table.items, carried=table.carried)
    return pd.concat(compute(parts))


def rows_of(table):
    """The rows with the user's ids, in sorted order."""
    return sorted(frame_of(table).itertuples(index=False, name=None))


def votes(table):
    """The votes for each row of ids and carried values."""
    frame = frame_of(table)
    counts = frame.pop("count") if "count" in frame else [1] * len(frame)
    total = Counter()
    for row, count in zip(frame.itertuples(index=False, name=None), counts, strict=True):
        total[row] += count
    return total


MOMENTS = st.integers(0, 12).map(lambda step: datetime(2026, 10, 30) + timedelta(hours=8 * step))
CELLS_AND_VALUES = [
    (st.integers(-12, 12), st.integers(-12, 12) | st.sampled_from([2.5, 3.0])),
    (st.sampled_from([-1.5, 0.1, 9.0, 10.0, 1e21]), st.sampled_from([0.1, 9, 10, 1e21])),
    (MOMENTS, MOMENTS | MOMENTS.map(datetime.date)),
    (MOMENTS.map(datetime.date), MOMENTS.map(datetime.date)),
]


@st.composite
def cells_and_conditions(draw):
    cells, values = draw(st.sampled_from(CELLS_AND_VALUES))
    op = draw(st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "in", "not in"]))
    value = draw(st.lists(values | st.none(), max_size=3) if "in" in op else values)
    return draw(st.lists(cells | st.none(), min_size=1, max_size=40)), op, value
