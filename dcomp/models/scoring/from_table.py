"""The graph that scores a table by counting.

Each block gives a `Summary`, and summaries add up. Scores follow from the total. So do their intervals, unless
it shows much repeated questions: those are then counted in a second pass, which also serves to cap them.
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
from dcomp.data.table.questions import question_hashes
from dcomp.data.table.repeats import (
    MuchRepeated,
    Suspects,
    before_and_after_cap,
    count_suspects,
    find_suspects,
    in_buckets,
    judge,
)
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import Tally, ballots, gather_ballots
from dcomp.errors import warn
from dcomp.models.evidence.via import ItemDensity, Way
from dcomp.models.scoring.cautions import caution_by_group, noise_caution
from dcomp.models.scoring.question_sums import inflation, repeat_sums, triangle_ballots, triangle_sums
from dcomp.models.scoring.scores_by_kind import IDENTIFIED
from dcomp.models.scoring.selection import leading_score, score_columns, with_way


class Summary(NamedTuple):
    """All that counted scores need of some rows.

    Attributes:
        sums: how often each item, in each group, was `picked` and `passed` over.
        sample: the ballots on a share of the questions, in which to look for repeats.
        buckets: the votes by a hash of the question, which shows much repeated ones.
        n_rows: how many rows they are.
    """

    sums: ItemSums
    sample: Columns
    buckets: Votes
    n_rows: int


def summarise(
    block: Block,
    kind: str,
    n_items: int,
    keys: SampleKeys,
    share: float,
    labels: Codes | None = None,
    n_labels: int = 1,
) -> Summary:
    sums, n_rows = sum_picks(block, kind, n_items, labels, n_labels), len(block)
    rows, buckets = sample_and_buckets(block, kind, keys, share)
    if len(rows) < len(block):
        block, labels = block.take(rows), None if labels is None else labels[rows]
    return Summary(sums, ballots(block, kind, labels), buckets, n_rows)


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
        sum(part.n_rows for part in parts),
    )


@dataclass(frozen=True)
class Counted:
    """The counted scores of a table, and what speaks against them.

    Attributes:
        is_capped: whether the `repeats` were scaled down.
        bias: a sign of uneven sampling.
    """

    asked: str
    frame: pd.DataFrame
    repeats: MuchRepeated | None
    is_capped: bool
    bias: str | None
    density: ItemDensity

    @cached_property
    def noise(self) -> str | None:
        return noise_caution(self.frame, leading_score(self.frame), self.asked)

    def result(self, way: Way) -> pd.DataFrame:
        """The scores, which say why they were counted."""
        if self.repeats and self.is_capped:
            way = way._replace(reason=f"{way.reason}, with {self.repeats.scaled_down}")
        return with_way(self.frame, way)

    def warn(self) -> None:
        warn_of_choices(self.asked)
        for caution in filter(None, [not self.is_capped and self.repeats, self.bias, self.noise]):
            warn(str(caution))


def warn_of_choices(asked: str) -> None:
    if asked == CHOICES:
        warn(
            'Triplets from "pick k of n" trials are not a random sample of triplets. '
            "Their counted rank score is a ranking aid, and has no interval."
        )


class Scorer:
    """Builds the tasks for one table and one choice of scores. With `cap`, much repeated questions are scaled down."""

    def __init__(
        self,
        table: Comparisons,
        scores: Sequence[str],
        by: By = None,
        *,
        exact_intervals: bool = False,
        cap: bool = False,
    ) -> None:
        self.table = table.to_kind("triplet" if table.asked == CHOICES else table.asked)
        self.columns, self.exact = by_columns(table, by), exact_intervals
        self.request = _Request(self.table.kind, table.asked, len(table.items), scores, cap)
        self.keys = Shared(sample_keys(table), "item-keys").node()

    def lazily(self) -> Delayed:
        """The task that gives a `Counted`."""
        groups, share = self._groups_and_share()
        total, *others = self._first_pass(groups, share)
        suspects = task("find-repeats", find_suspects, task("find-repeats", attrgetter("buckets"), total))
        counts = count_suspects(self.table, suspects, groups, self.columns)
        items = Shared(self.table.items, "ids").node()
        return task(
            "scores",
            partial(_conclude, self.request),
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
                count_suspects(table, suspects, Shared(groups, "groups").node(), self.columns),
                "Counting repeats",
            )
        keys = sample_keys(table)
        return _conclude(
            self.request, table.items, keys, groups, share, suspects, counts, total, repeats, triangles
        )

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
                task(
                    "count-votes",
                    partial(_recall, request.kind),
                    Shared(kept, "first-pass").node(),
                    self.keys,
                    share,
                )
            ]
        else:
            parts = each_block("count-votes", partial(_summarise, request), groups, self.keys, share)
        repeats = triangles = None
        if self.exact:
            samples = [task("pick-sample", attrgetter("sample"), part) for part in parts]
            repeats = self._sum_by_question(
                "count-repeats", partial(repeat_sums, kind=table.kind), samples, groups
            )
            usual = task("size-sample", sample_share, row_count(table))
            parts = [task("pick-votes", _thinned, usual, part) for part in parts]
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
    cap: bool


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
        int(picked.sum()),
    )


def _thinned(share: float, summary: Summary) -> Summary:
    """With as much of its sample as the check for uneven sampling needs."""
    rows = summary.sample["key"] <= share * 2.0**32
    return summary._replace(sample={name: column[rows] for name, column in summary.sample.items()})


def _list_triangles(block: Block, groups: Groups | None) -> Columns:
    return triangle_ballots(block, groups.codes(block) if groups else None)


def _conclude(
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
) -> Counted:
    """`repeats` comes from an exact search, if there was one."""
    kind, n_items, n_groups = request.kind, len(items), len(groups) if groups else 1

    def sums_of(columns: Columns, rows: Any = slice(None)) -> ItemSums:
        return repeat_sums({name: column[rows] for name, column in columns.items()}, kind, n_items, n_groups)

    picks, sample, exact = total.sums, total.sample, None
    if share < 1 and suspects and counts is not None:
        sampled = sums_of(sample, ~in_buckets(sample, kind, keys, suspects.full))
        exact = sums_of(counts, in_buckets(counts, kind, keys, suspects.full))
    else:
        sampled = repeats or sums_of(sample)

    much_repeated = judge(kind, items, keys, suspects, counts)
    if much_repeated and counts is not None and request.cap:
        before, after = before_and_after_cap(much_repeated, counts)
        picks = _replacing(picks, *(_picks_of(each, kind, n_items, n_groups) for each in (before, after)))
        change = [sums_of(each.as_ballots()) for each in (before, after)]
        sampled, exact = (
            (sampled, _replacing(exact, *change)) if exact else (_replacing(sampled, *change), None)
        )
        others = ~np.isin(sample["key"], question_hashes(Block(before.items), kind).astype(np.uint32))
        sample = {name: column[others] for name, column in sample.items()}

    cells, index = None, items
    if groups:
        cells = picks.keys
        if cells is None:
            cells = np.flatnonzero(picks.sums["picked"] + picks.sums["passed"])
        index = pd.MultiIndex.from_arrays([*groups.named(cells // n_items), items[cells % n_items]])
    by_cell = picks.at(cells, n_items)
    picked, votes = by_cell["picked"], by_cell["picked"] + by_cell["passed"]

    columns: dict[str, Any] = {}
    for score in request.scores:
        if triangles is None or score == IDENTIFIED[request.asked][0]:
            factor = np.nan if request.asked == CHOICES else inflation(sampled, share, exact, cells, votes)
            columns |= score_columns(score, picked, votes, votes / factor)
        else:
            sums = triangles.at(cells, n_items)
            columns |= score_columns(score, sums[score], sums["triangles"], sums["triangles"] / 1.0)

    bias = None
    if request.asked != CHOICES and (request.cap or not much_repeated):
        bias = caution_by_group(sample, kind, n_items, cells, picked, votes)
    fewest = (
        picked.sum() if cells is None else min(pd.Series(picked).groupby(cells // n_items).sum(), default=0)
    )
    is_random = request.asked != CHOICES and bias is None
    density = ItemDensity(total.n_rows, n_items, n_groups, int(fewest), is_random)
    frame = pd.DataFrame(columns, index=index, copy=False)
    return Counted(request.asked, frame, much_repeated, request.cap, bias, density)


def _picks_of(questions: Tally, kind: str, n_items: int, n_groups: int) -> ItemSums:
    """What `sum_picks` gives for these questions' rows."""
    options, votes = questions.items[KINDS[kind].anchors :], questions.votes
    labels = None if questions.labels is None else np.tile(questions.labels, len(options))
    cells = Cells([np.concatenate(options)], n_items, labels, n_groups)
    return cells.holding(
        picked=cells.sum(0, votes.T.ravel()), passed=cells.sum(0, (votes.sum(axis=1) - votes.T).ravel())
    )


def _replacing(total: ItemSums, old: ItemSums, new: ItemSums) -> ItemSums:
    return add_item_sums([total, old._replace(sums={name: -each for name, each in old.sums.items()}), new])
