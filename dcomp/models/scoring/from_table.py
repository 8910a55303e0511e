"""The graph that scores a table by counting.

Each block gives a `Summary`, and summaries add up. Scores follow from the total. So do their intervals, unless
it shows much repeated questions in a large table: those are then counted in a second pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block, Codes, Votes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.first_pass import FirstPass, SampleKeys, sample_and_buckets, sample_share
from dcomp.data.table.graph import map_blocks, row_count, sample_keys
from dcomp.data.table.groups import By, Groups, by_columns, find_groups
from dcomp.data.table.item_sums import Cells, ItemSums, add_item_sums
from dcomp.data.table.kinds import CHOICES, KINDS
from dcomp.data.table.repeats import MuchRepeated, Suspects, count_suspects, find_suspects, in_buckets, judge
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import ballots, gather_ballots
from dcomp.errors import warn
from dcomp.models.scoring.cautions import noise_caution, sampling_caution
from dcomp.models.scoring.question_sums import inflation, repeat_sums, triangle_ballots, triangle_sums
from dcomp.models.scoring.scores_by_kind import IDENTIFIED
from dcomp.models.scoring.selection import leading_score, score_columns


class Summary(NamedTuple):
    """All that counted scores need of some rows.

    Attributes:
        sums: how often each item, in each group, was `picked` and `passed` over.
        sample: the ballots on a share of the questions, in which to look for repeats.
        buckets: the votes by a hash of the question, which shows much repeated ones.
    """

    sums: ItemSums
    sample: Columns
    buckets: Votes


def summarise(
    block: Block,
    kind: str,
    n_items: int,
    keys: SampleKeys,
    share: float,
    labels: Codes | None = None,
    n_labels: int = 1,
) -> Summary:
    sums = sum_picks(block, kind, n_items, labels, n_labels)
    rows, buckets = sample_and_buckets(block, kind, keys, share)
    if len(rows) < len(block):
        block, labels = block.take(rows), None if labels is None else labels[rows]
    return Summary(sums, ballots(block, kind, labels), buckets)


def sum_picks(block: Block, kind: str, n_items: int, labels: Codes | None, n_labels: int) -> ItemSums:
    """For each group and item, the votes that `picked` it and those that `passed` it over."""
    options = block.codes[kind == "triplet" :]
    cells = Cells(options, n_items, labels, n_labels)
    picked, *passed = (cells.sum(option, block.counts) for option in range(len(options)))
    return cells.holding(picked=picked, passed=sum(passed[1:], passed[0]))


def add_summaries(parts: Sequence[Summary]) -> Summary:
    return Summary(
        add_item_sums([part.sums for part in parts]),
        {name: np.concatenate([part.sample[name] for part in parts]) for name in parts[0].sample},
        np.sum([part.buckets for part in parts], axis=0),
    )


@dataclass(frozen=True)
class Counted:
    """The counted scores of a table, and what speaks against them. `bias` is a sign of uneven sampling."""

    table: Comparisons
    frame: pd.DataFrame
    repeats: MuchRepeated | None
    bias: str | None

    @property
    def is_random(self) -> bool:
        return not (self.repeats or self.bias or self.table.asked == CHOICES)

    @cached_property
    def noise(self) -> str | None:
        return noise_caution(self.frame, leading_score(self.frame), self.table.asked)

    def warn(self) -> None:
        warn_of_choices(self.table)
        for caution in filter(None, [self.repeats, self.bias, self.noise]):
            warn(str(caution))


def warn_of_choices(table: Comparisons) -> None:
    if table.asked == CHOICES:
        warn(
            'Triplets from "pick k of n" trials are not a random sample of triplets. '
            'Their rank score is a ranking aid, and has no interval. `via="space"` gives sound scores.'
        )


class Scorer:
    """Builds the tasks for one table and one choice of scores."""

    def __init__(
        self, table: Comparisons, scores: Sequence[str], by: By = None, exact_intervals: bool = False
    ) -> None:
        self.table = table.to_kind("triplet" if table.asked == CHOICES else table.asked)
        self.columns, self.exact = by_columns(table, by), exact_intervals
        self.request = _Request(self.table.kind, table.asked, len(table.items), scores)
        self.keys = Shared(sample_keys(table)).node()

    def lazily(self) -> Delayed:
        groups, share = self._groups_and_share()
        total, *others = self._first_pass(groups, share)
        suspects = task("find-repeats", find_suspects, task("find-repeats", attrgetter("buckets"), total))
        counts = count_suspects(self.table, suspects, groups, self.columns)
        items = Shared(self.table.items).node()
        return task(
            "scores",
            partial(_report, self.request),
            items,
            self.keys,
            groups,
            share,
            suspects,
            counts,
            total,
            *others,
        )

    def now(self) -> Counted:
        """The same result, with no task for a second pass unless it is needed."""
        groups, share = self._groups_and_share()
        found = compute((groups, share, *self._first_pass(groups, share)), "Scoring")
        return self.finish(*found)

    def finish(
        self,
        groups: Groups | None,
        share: float,
        total: Summary,
        repeats: ItemSums | None = None,
        triangles: ItemSums | None = None,
        *,
        counts: Columns | None = None,
    ) -> Counted:
        """The scores from the sum of all rows' summaries.

        `counts` is what `count_suspects` would give, if the caller has it.
        """
        table, suspects = self.table, find_suspects(total.buckets)
        if suspects and counts is None:
            counts = compute(
                count_suspects(table, suspects, Shared(groups).node(), self.columns), "Counting repeats"
            )
        much_repeated, bias = judge(table, suspects, counts), None
        if groups is None and total.sample and table.asked != CHOICES and not much_repeated:
            sums = total.sums.at(None, len(table.items))
            bias = sampling_caution(total.sample, table.kind, sums["picked"], sums["picked"] + sums["passed"])
        frame = _report(
            self.request,
            table.items,
            sample_keys(table),
            groups,
            share,
            suspects,
            counts,
            total,
            repeats,
            triangles,
        )
        return Counted(table, frame, much_repeated, bias)

    def _groups_and_share(self) -> tuple[Delayed | None, float | Delayed]:
        groups = find_groups(self.table, self.columns) if self.columns else None
        if self.exact:
            return groups, 1.0
        if self.table.known_rows is None:
            return groups, task("size-sample", sample_share, row_count(self.table))
        return groups, sample_share(self.table.known_rows)

    def _first_pass(
        self, groups: Delayed | None, share: float | Delayed
    ) -> tuple[Delayed, Delayed | None, Delayed | None]:
        """The total summary, the sums of an exact search for repeats, and those over triangles."""
        table, request, kept = self.table, self.request, self.table.first_pass
        each_block = partial(map_blocks, table, carried=self.columns)
        if kept and not self.columns and isinstance(share, float) and kept.share >= share:
            parts = [
                task("count-votes", partial(_recall, request.kind), Shared(kept).node(), self.keys, share)
            ]
        else:
            parts = each_block("count-votes", partial(_summarise, request), groups, self.keys, share)
        repeats = triangles = None
        if self.exact:
            samples = [task("pick-sample", attrgetter("sample"), part) for part in parts]
            repeats = self._sum_by_question(
                "count-repeats", partial(repeat_sums, kind=table.kind), samples, groups
            )
            parts = [task("pick-votes", _without_sample, part) for part in parts]
        if set(request.scores) - {IDENTIFIED[table.asked][0]}:
            listed = each_block("list-triangles", _list_triangles, groups)
            triangles = self._sum_by_question("count-triangles", triangle_sums, listed, groups)
        return tree_reduce("add-votes", add_summaries, parts), repeats, triangles

    def _sum_by_question(
        self, name: str, function: Any, listed: list[Delayed], groups: Delayed | None
    ) -> Delayed:
        call = partial(_sum_part, function, self.request.n_items)
        gathered = gather_ballots(self.table, listed, labelled=bool(self.columns))
        return tree_reduce(name, add_item_sums, [task(name, call, part, groups) for part in gathered])


class _Request(NamedTuple):
    kind: str
    asked: str
    n_items: int
    scores: Sequence[str]


def _sum_part(function: Any, n_items: int, part: Columns, groups: Groups | None) -> ItemSums:
    sums: ItemSums = function(part, n_items=n_items, n_groups=len(groups) if groups else 1)
    return sums


def _summarise(
    request: _Request, block: Block, groups: Groups | None, keys: SampleKeys, share: float
) -> Summary:
    labelled = (groups.codes(block), len(groups)) if groups else (None, 1)
    return summarise(block.carrying(()), request.kind, request.n_items, keys, share, *labelled)


def _recall(kind: str, kept: FirstPass, keys: SampleKeys, share: float) -> Summary:
    """The summary of the whole table, from what reading kept."""
    picked, *passed = kept.counts[KINDS[kind].anchors :]
    sample = kept.sample.take(sample_and_buckets(kept.sample, kind, keys, share)[0])
    return Summary(
        ItemSums(None, {"picked": picked, "passed": np.sum(passed, axis=0)}),
        ballots(sample, kind),
        kept.buckets,
    )


def _without_sample(summary: Summary) -> Summary:
    return summary._replace(sample={})


def _list_triangles(block: Block, groups: Groups | None) -> Columns:
    return triangle_ballots(block, groups.codes(block) if groups else None)


def _report(
    request: _Request,
    items: pd.Index,
    keys: SampleKeys,
    groups: Groups | None,
    share: float,
    suspects: Suspects | None,
    counts: Columns | None,
    total: Summary,
    repeats: ItemSums | None,
    triangles: ItemSums | None,
) -> pd.DataFrame:
    cells, index = None, items
    if groups:
        cells = total.sums.keys
        if cells is None:
            cells = np.flatnonzero(total.sums.sums["picked"] + total.sums.sums["passed"])
        index = pd.MultiIndex.from_arrays([*groups.named(cells // len(items)), items[cells % len(items)]])

    def sums_of(columns: Columns, rows: Any = slice(None)) -> ItemSums:
        part = {name: column[rows] for name, column in columns.items()}
        return _sum_part(partial(repeat_sums, kind=request.kind), len(items), part, groups)

    def counted_inflation(votes: Votes) -> Any:
        if request.asked == CHOICES:
            return np.nan
        if share == 1 or suspects is None or counts is None:
            return inflation(repeats or sums_of(total.sample), share, None, cells, votes)
        sampled = sums_of(total.sample, ~in_buckets(total.sample, request.kind, keys, suspects.full))
        exact = sums_of(counts, in_buckets(counts, request.kind, keys, suspects.full))
        return inflation(sampled, share, exact, cells, votes)

    columns: dict[str, Any] = {}
    for score in request.scores:
        if triangles is None or score == IDENTIFIED[request.asked][0]:
            sums = total.sums.at(cells, len(items))
            evidence = sums["picked"] + sums["passed"]
            columns |= score_columns(score, sums["picked"], evidence, evidence / counted_inflation(evidence))
        else:
            sums = triangles.at(cells, len(items))
            columns |= score_columns(score, sums[score], sums["triangles"], sums["triangles"] / 1.0)
    return pd.DataFrame(columns, index=index, copy=False)
