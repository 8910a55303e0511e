"""The graph that scores a table: sums by item for each partition, then a tree sum."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dcomp.runtime.tasks import task, tree_reduce
from dcomp.scoring import repeats
from dcomp.scoring.intervals import score_columns
from dcomp.scoring.scores_by_kind import IDENTIFIED
from dcomp.scoring.triangles import triangle_ballots, triangle_sums
from dcomp.storage.shared import Shared
from dcomp.table import first_pass
from dcomp.table.block import Block
from dcomp.table.comparisons import Comparisons
from dcomp.table.first_pass import FirstPass, SampleKeys, sample_keys
from dcomp.table.graph import map_blocks, row_count
from dcomp.table.groups import By, Groups, by_columns, find_groups
from dcomp.table.item_sums import Cells, ItemSums, add_item_sums
from dcomp.table.kinds import CHOICES
from dcomp.table.shuffle import Columns
from dcomp.table.tally import gather_ballots


class _Request(NamedTuple):
    kind: str
    asked: str
    n_items: int
    scores: Sequence[str]


def score_table(table: Comparisons, scores: Sequence[str], by: By, exact_intervals: bool) -> Delayed:
    table = table.to_kind("triplet" if table.asked == CHOICES else table.asked)
    request = _Request(table.kind, table.asked, len(table.items), scores)
    columns = by_columns(table, by)
    groups = find_groups(table, columns) if columns else None
    each_block = partial(map_blocks, table, carried=columns)
    counted_score = IDENTIFIED[table.asked][0]

    share: float | Delayed = 1.0
    if not exact_intervals and table.known_rows is None:
        share = task("size-sample", first_pass.sample_share, row_count(table))
    elif not exact_intervals:
        share = first_pass.sample_share(table.n_rows)
    keys, kept = Shared(sample_keys(table.items)).node(), table.first_pass
    if kept and not columns and kept.share >= share:
        counted = [task("count-votes", partial(_recall, request), Shared(kept).node(), keys, share)]
    else:
        counted = each_block("count-votes", partial(_count, request), groups, keys, share)
    votes = tree_reduce(
        "add-votes", add_item_sums, [task("pick-votes", operator.itemgetter(0), part) for part in counted]
    )
    repeated = triangles = None
    if counted_score in scores and table.asked != CHOICES:
        sample = [task("pick-sample", operator.itemgetter(1), part) for part in counted]
        # Short of an exact search, the ballots are few enough for one task.
        rows = None if exact_intervals else first_pass.SAMPLE_ROWS
        sample = gather_ballots(table, sample, labelled=bool(columns), rows=rows)
        repeated = _sum_parts(
            "count-repeats", partial(repeats.repeat_sums, kind=table.kind), sample, request, groups
        )
    if set(scores) - {counted_score}:
        listed = each_block("list-triangles", _list_triangles, groups)
        gathered = gather_ballots(table, listed, labelled=bool(columns))
        triangles = _sum_parts("count-triangles", triangle_sums, gathered, request, groups)
    items = Shared(table.items).node()
    return task("scores", partial(_report, request), items, groups, votes, repeated, share, triangles)


def _sum_parts(
    name: str,
    function: Callable[..., ItemSums],
    parts: list[Delayed],
    request: _Request,
    groups: Delayed | None,
) -> Delayed:
    call = partial(_sum_part, function, request.n_items)
    return tree_reduce(name, add_item_sums, [task(name, call, part, groups) for part in parts])


def _sum_part(
    function: Callable[..., ItemSums], n_items: int, part: Columns, groups: Groups | None
) -> ItemSums:
    return function(part, n_items=n_items, n_groups=len(groups) if groups else 1)


def _count(
    request: _Request, block: Block, groups: Groups | None, keys: SampleKeys, share: float
) -> tuple[ItemSums, Columns]:
    """How often each item was picked and passed over, and the ballots in which to look for repeats."""
    labels = groups.codes(block) if groups else None
    options = block.codes[request.kind == "triplet" :]
    cells = Cells(options, request.n_items, labels, len(groups) if groups else 1)
    picked, *passed = (cells.sum(option, block.counts) for option in range(len(options)))
    sums = cells.holding(picked=picked, passed=sum(passed[1:], passed[0]))
    return sums, repeats.sampled_ballots(block, request.kind, labels, keys, share)


def _recall(request: _Request, kept: FirstPass, keys: SampleKeys, share: float) -> tuple[ItemSums, Columns]:
    """What `_count` gives for all blocks together, from what reading kept."""
    picked, *passed = kept.counts[int(request.kind == "triplet") :]
    sums = ItemSums(None, {"picked": picked, "passed": np.sum(passed, axis=0)})
    return sums, repeats.sampled_ballots(kept.sample, request.kind, None, keys, share)


def _list_triangles(block: Block, groups: Groups | None) -> Columns:
    return triangle_ballots(block, groups.codes(block) if groups else None)


def _report(
    request: _Request,
    items: pd.Index,
    groups: Groups | None,
    votes: ItemSums,
    repeated: ItemSums | None,
    share: float,
    triangles: ItemSums | None,
) -> pd.DataFrame:
    keys, index = None, items
    if groups:
        keys = votes.keys
        if keys is None:
            keys = np.flatnonzero(votes.sums["picked"] + votes.sums["passed"])
        index = pd.MultiIndex.from_arrays([*groups.named(keys // len(items)), items[keys % len(items)]])
    columns: dict[str, Any] = {}
    for score in request.scores:
        if triangles is None or score == IDENTIFIED[request.asked][0]:
            sums = votes.at(keys, len(items))
            hits, evidence = sums["picked"], sums["picked"] + sums["passed"]
            inflation = np.nan if repeated is None else repeats.inflation(repeated, keys, len(items), share)
        else:
            sums = triangles.at(keys, len(items))
            hits, evidence, inflation = sums[score], sums["triangles"], 1.0
        columns |= score_columns(score, hits, evidence, evidence / inflation)
    return pd.DataFrame(columns, index=index, copy=False)
