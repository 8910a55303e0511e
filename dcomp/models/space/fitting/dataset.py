"""A table, made ready for fitting: thinned if it is larger than a fit can use, shuffled into shards, and cached.

The number of shards and the rows of each depend on the answers and the seed, not on the partitions.
"""

import contextlib
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.resources import thread_count, worker_memory, worker_size
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.cache import Piece, cache_parts
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks, question_columns
from dcomp.data.table.groups import Labels, find_labels
from dcomp.data.table.kinds import CHOICES, COLUMNS, PURPOSE, RATER, TRIAL
from dcomp.data.table.purposes import RANDOM, has_purpose, rows_by_purpose
from dcomp.data.table.questions import trial_keys
from dcomp.data.table.resampling import Stream
from dcomp.data.table.shuffle import regroup
from dcomp.errors import InputError
from dcomp.models.space.fitting import rows
from dcomp.models.space.fitting.recipes import FitSize, rows_in_fit
from dcomp.models.space.fitting.state import Context
from dcomp.models.space.likelihood import Choices, choices_of

SHARD_ROWS = 2**22
# A table keeps about so many questions for each item, but at least `SHARD_ROWS` in all.
QUESTIONS_AN_ITEM = 1500

# A shard has at least so many rows for each item, so that its counts by item are the smaller part.
_SHARD_ROWS_AN_ITEM = 4
_FOLD_SHARE, _MOST_FOLDS = 0.1, 10
_WANTED_HELD_OUT, _MOST_HELD_OUT, _FRONT_ROWS = 10_000, 100_000, 200_000


class Fold(NamedTuple):
    """Held-out questions: a range of the first shard's rows."""

    start: int
    stop: int


class Reader(NamedTuple):
    """Turns a cached shard into choices. `lookup` gives each code's row in the fit, where they differ."""

    kind: str
    lookup: Codes | None

    def choices(self, piece: Piece | dict[str, Any], with_raters: bool) -> Choices:
        codes = piece["codes"] if self.lookup is None else self.lookup[piece["codes"]]
        return choices_of(self.kind, codes, piece["weights"], piece["raters"] if with_raters else None)


@dataclass(frozen=True)
class Dataset:
    """The shards, and what the client knows of them.

    Attributes:
        answered: the table's code of each item in the fit. Items without answers are left out.
        counts: the answers and the distinct questions of each of them.
        rater_answers: by the code that `raters` gives, or one total.
        front: the first rows of the first shard, from which folds are taken.
        digest: differs between tables that would give different fits.
        n_columns, unweighted: the most items that a row has, and whether every row has the weight 1.
        marks_chosen: whether the last bit of `questions` is set for those outside the random share.
        whole_rounds: as in `FitSize`.
    """

    kind: str
    n_codes: int
    shards: list[Delayed]
    sizes: list[int]
    in_memory: bool
    answered: NDArray[np.intp]
    counts: Doubles
    raters: Labels | None
    rater_answers: Doubles
    front: rows.Columns
    digest: str
    n_columns: int
    unweighted: bool
    marks_chosen: bool = False
    whole_rounds: bool = False

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def n_answers(self) -> float:
        return float(self.rater_answers.sum())

    @property
    def size(self) -> FitSize:
        return FitSize(len(self.answered), self.counts[:, 0].mean(), self.n_rows, self.whole_rounds)

    def size_without(self, fold: Fold) -> FitSize:
        n_items, answers_an_item, n_rows, whole_rounds = self.size
        left = n_rows - (fold.stop - fold.start)
        return FitSize(n_items, answers_an_item * left / n_rows, left, whole_rounds)

    def context(self, seed: int) -> Context:
        return Context.of(seed, self.rater_answers, self.counts[:, 0])

    def reader(self) -> Reader:
        if np.array_equal(self.answered, np.arange(self.n_codes)):
            return Reader(self.kind, None)
        return Reader(self.kind, rows_in_fit(self.answered, self.n_codes))

    def reordered(self, order: NDArray[np.intp]) -> Self:
        return replace(self, answered=self.answered[order], counts=self.counts[order])

    def folds(self) -> list[Fold]:
        """Tenths of the questions: one on a large table, and up to all ten on a small one."""
        questions = self.front["questions"]
        size = min(_FOLD_SHARE * self.n_rows, _MOST_HELD_OUT)
        n_folds = min(round(_WANTED_HELD_OUT / size + 0.5), _MOST_FOLDS)
        firsts = np.append(np.flatnonzero(np.append(True, np.diff(questions) != 0)), len(questions))
        wanted = np.minimum(np.round(size * np.arange(n_folds + 1)), len(questions))
        edges = np.unique(firsts[np.searchsorted(firsts, wanted)]).tolist()
        return [Fold(*ends) for ends in itertools.pairwise(edges) if ends != (0, self.n_rows)]

    def all_but(self, share: float) -> Fold:
        """The fold that leaves about this share of the rows. The table must be one shard."""
        questions, stop = self.front["questions"], round((1 - share) * self.n_rows)
        if stop < len(questions):
            stop = int(np.searchsorted(questions, questions[stop], side="right"))
        return Fold(0, stop)

    def held_out(self, fold: Fold) -> tuple[Choices, NDArray[np.uint32]]:
        """A fold's choices as far as `front` has them, and the question of each."""
        part = {name: column[fold.start : fold.stop] for name, column in self.front.items()}
        return self.reader().choices(part, self.raters is not None), part["questions"]

    def batches(self, without: Fold | None) -> NDArray[np.int64]:
        """A shard's number and a range of its rows, for each batch. One that spans the fold goes round it."""
        gap = without or Fold(0, 0)
        sizes = [self.sizes[0] - (gap.stop - gap.start), *self.sizes[1:]]
        batch_rows, batches = self.size_without(gap).batch_rows, []
        for shard, size in enumerate(sizes):
            edges = np.linspace(0, size, max(round(size / batch_rows), int(size > 0)) + 1).astype(np.int64)
            # The rows of the first shard begin after the fold, and go on at its start.
            edges += gap.stop * (shard == 0)
            batches.append(np.column_stack([np.full(len(edges) - 1, shard), edges[:-1], edges[1:]]))
        return np.concatenate(batches)


def as_asked(answers: object) -> Comparisons:
    if not isinstance(answers, Comparisons):
        raise InputError(
            f"A space needs a table of comparisons, not {type(answers).__name__}. Make one with "
            "dcomp.read, Comparisons.from_array or from_frame, or an oracle's sample."
        )
    return answers.to_kind("triplet" if answers.asked == CHOICES else answers.asked)


class _Routing(NamedTuple):
    """How a partition's rows go to their shards. `keep` is the share of each item's questions that stay."""

    kind: str
    weighted: bool
    seed: int
    raters: Labels | None
    keep: Doubles | None


@contextlib.contextmanager
def prepared(table: Comparisons, seed: int, *, fewest_raters: int = 2) -> Iterator[Dataset]:
    """The dataset of a table in the kind that was asked. It lasts as long as this block.

    Fewer raters than `fewest_raters` are not told apart from unknown ones.
    """
    n_items, n_rows = len(table.items), table.n_rows
    raters = compute(find_labels(table, RATER), "Listing raters") if RATER in table.carried else None
    raters = raters if raters is not None and len(raters.index) >= fewest_raters else None
    keep, limit = None, max(QUESTIONS_AN_ITEM * n_items, SHARD_ROWS)
    # Rows of one trial have different items, and must stay together.
    if n_rows > limit and not question_columns(table):
        keep, n_rows = _thinning(table, seed, limit * len(COLUMNS[table.kind]) / n_items)

    dtypes: dict[str, Any] = dict.fromkeys(COLUMNS[table.kind], np.int32)
    dtypes |= {"votes": np.float32} if table.weighted else {}
    dtypes |= {RATER: np.int32} if raters is not None else {}
    dtypes |= dict.fromkeys(question_columns(table), np.int64)
    dtypes |= {PURPOSE: np.uint8} if rows_by_purpose(table).keys() > {RANDOM} else {}
    routing = Shared(_Routing(table.kind, table.weighted, seed, raters, keep), "routing")
    carried = [name for name in (RATER, TRIAL, PURPOSE) if name in dtypes]
    parts = map_blocks(table, "route-answers", _routed, routing.node(), carried=carried)
    n_shards = max(round(n_rows / max(SHARD_ROWS, _SHARD_ROWS_AN_ITEM * n_items)), 1)
    # A small table's fit reads all shards on one worker, so they are held only if one worker has room for them.
    n_workers = max(worker_memory() * thread_count() / worker_size(), 1)
    n_bytes = n_rows * 4 * (len(dtypes) + 2) * n_workers
    shuffled = regroup(parts, dtypes, "key", n_shards, n_bytes=n_bytes)
    with cache_parts(
        shuffled, "arrange-answers", _arranged, table.kind, seed, n_bytes=n_bytes, title="Shuffling answers"
    ) as cache:
        shards = cache.map("locate-answers", _itself)
        summaries = cache.map("count-answers", _summary, n_items, len(raters) if raters is not None else 0)
        front = task("hold-out-answers", _front, shards[0], raters is not None)
        total, front = compute([tree_reduce("count-answers", _merged, summaries, fan_in=4), front])
        answered = np.flatnonzero(total.counts[:, 0] > 0)
        digest = hashlib.sha256(b"".join(total.digests)).hexdigest()
        yield Dataset(
            table.kind,
            n_items,
            shards,
            total.sizes,
            bool(cache.held),
            answered,
            total.counts[answered],
            raters,
            total.rater_answers,
            front,
            digest,
            total.n_columns,
            total.unweighted,
            PURPOSE in dtypes,
        )


def _thinning(table: Comparisons, seed: int, enough: float) -> tuple[Doubles, int]:
    """The share of each item's questions that gives it enough, and about how many rows that leaves.

    A question stays as likely as its rarest item asks, so that rare items lose nothing.
    """
    parts = map_blocks(table, "count-questions", _sketch, table.kind, len(table.items), seed)
    sketches, item_rows = compute(
        tree_reduce("count-questions", _merged_sketches, parts, fan_in=4), "Counting"
    )
    keep = np.minimum(1, enough / rows.distinct_questions(sketches))
    width = len(COLUMNS[table.kind])
    return keep, int(min(table.n_rows, 1.5 * keep @ item_rows / width))


def _sketch(block: Block, kind: str, n_items: int, seed: int) -> tuple[NDArray[np.float32], NDArray[Any]]:
    sketches = np.ones((n_items, rows.SKETCH_SIZE), np.float32)
    hashes = Stream("distinct questions", seed).hashes(block, kind)
    for column in block.codes:
        rows.lower_sketches(column, hashes, sketches)
    return sketches, np.sum([np.bincount(column, minlength=n_items) for column in block.codes], axis=0)


def _merged_sketches(parts: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    sketches, item_rows = zip(*parts, strict=True)
    return np.minimum.reduce(sketches), sum(item_rows)


def _routed(block: Block, routing: _Routing) -> rows.Columns:
    kind = routing.kind
    if block.counts is not None and not block.counts.all():
        block = block.take(block.counts > 0)
    if routing.keep is not None:
        shares = np.maximum.reduce([routing.keep[column] for column in block.codes])
        block = block.take(Stream("thinning", routing.seed).chosen(block, kind, shares))
    columns: rows.Columns = dict(zip(COLUMNS[kind], block.codes, strict=True))
    columns["key"] = Stream("fit", routing.seed).hashes(block, kind)
    if routing.weighted:
        columns["votes"] = block.votes.astype(np.float32)
    if routing.raters is not None:
        columns[RATER] = routing.raters.codes(block)
    if TRIAL in block.carried:
        columns[TRIAL] = trial_keys(block)
    if PURPOSE in block.carried:
        columns[PURPOSE] = (~has_purpose(block, (RANDOM,))).view(np.uint8)
    return columns


def _arranged(columns: rows.Columns, kind: str, seed: int) -> rows.Columns:
    trials = columns.get(TRIAL)
    block = Block(
        [columns[name] for name in COLUMNS[kind]], None, {} if trials is None else {TRIAL: pa.array(trials)}
    )
    hashes = Stream("fit", seed).hashes(block, kind)
    if PURPOSE in columns:
        hashes = hashes & ~np.uint64(2**32) | columns[PURPOSE].astype(np.uint64) << np.uint64(32)
    return rows.arranged(kind, block.codes, hashes, columns.get("votes"), columns.get(RATER), trials)


def _itself(piece: Piece) -> Piece:
    return piece


class _Summary(NamedTuple):
    sizes: list[int]
    digests: list[bytes]
    counts: Doubles
    rater_answers: Doubles
    n_columns: int
    unweighted: bool


def _summary(piece: Piece, n_items: int, n_raters: int) -> _Summary:
    codes, weights = frozen(piece["codes"], np.int32), frozen(piece["weights"], np.float32)
    raters = piece["raters"] if n_raters else np.zeros(0, np.int32)
    digest = hashlib.sha256()
    for column in (codes, weights, raters):
        digest.update(column.ravel().data)
    counts = rows.count_by_item(codes, weights, frozen(piece["questions"], np.uint32), n_items)
    by_rater = np.bincount(raters, weights, n_raters) if n_raters else weights.sum(dtype=float, keepdims=True)
    unweighted = bool((weights == 1).all())
    return _Summary(
        [len(codes)], [digest.digest()], counts, by_rater.astype(float), codes.shape[1], unweighted
    )


def _merged(parts: list[_Summary]) -> _Summary:
    sizes, digests, counts, by_rater, widths, unweighted = zip(*parts, strict=True)
    flat = [[each for part in lists for each in part] for lists in (sizes, digests)]
    return _Summary(
        flat[0],
        flat[1],
        sum(counts[1:], counts[0]),
        sum(by_rater[1:], by_rater[0]),
        max(widths),
        all(unweighted),
    )


def _front(piece: Piece, with_raters: bool) -> rows.Columns:
    questions = piece["questions"]
    last = questions[: _FRONT_ROWS + 1][-1:]
    end = np.searchsorted(questions, last, side="right")
    names = ["codes", "weights", "questions", *(["raters"] if with_raters else [])]
    return {name: piece.ranges(name, np.zeros_like(end), end) for name in names}
