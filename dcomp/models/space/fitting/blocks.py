"""The rows of a large table, by blocks of items.

A block is a run of items, and holds each row that names one of them. So a triplet stands in up to three blocks.
The blocks depend on the answers and the seed, not on the workers.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import frozen
from dcomp.data.table.cache import Cache, Piece, cache_parts
from dcomp.data.table.shuffle import regroup
from dcomp.models.space.fitting.block_kernels import deal_rows, in_round_order
from dcomp.models.space.fitting.dataset import Dataset, Reader
from dcomp.models.space.fitting.rows import Columns
from dcomp.models.space.likelihood import Choices, choices_of

# A round of a smaller table is too short for a scheduler. One with this many items is too large for one task.
FEWEST_ITEMS, FEWEST_ROWS, MANY_ITEMS = 2**15, 2**21, 2**18
BLOCK_ITEMS, BLOCK_ROWS = 2**15, 2**23
# A task deals so many rows, which is more than a fold has. Dask's shuffle copies its result several times over.
DEALT_ROWS = 2**19
# An item takes a sample of its questions, if it has more than this, and than so many times the mean.
ENOUGH_QUESTIONS, TIMES_THE_MEAN = 2**14, 8


class Blocks(NamedTuple):
    """Block b has the items from `edges[b]` to `edges[b + 1]`, and its rows in the b-th piece of `cache`.

    Attributes:
        n_rows: those of all blocks together.
    """

    kind: str
    edges: list[int]
    cache: Cache
    n_batches: int
    n_rows: int


def needs_blocks(n_items: int, n_rows: int) -> bool:
    return n_items >= MANY_ITEMS or (n_items >= FEWEST_ITEMS and n_rows >= FEWEST_ROWS)


class _Dealing(NamedTuple):
    """`shares` of its questions go to each item's block. The first `n_held_out` rows of the table are a fold."""

    reader: Reader
    dtypes: dict[str, Any]
    n_columns: int
    block_of: NDArray[np.int32]
    shares: NDArray[np.float32]
    n_batches: int
    n_held_out: int


@contextlib.contextmanager
def in_blocks(dataset: Dataset) -> Iterator[Blocks]:
    """They can leave out the dataset's first fold. They last as long as this context."""
    questions, n_batches, folds = dataset.counts[:, 1], dataset.size.n_batches, dataset.folds()
    shares = np.minimum(
        1, max(ENOUGH_QUESTIONS, TIMES_THE_MEAN * questions.mean()) / np.maximum(questions, 1)
    )
    load = shares * questions * dataset.n_columns * dataset.n_rows / questions.sum()
    # A power of two divides evenly among most numbers of threads.
    n_blocks = 2 ** math.ceil(math.log2(max(len(load) / BLOCK_ITEMS, load.sum() / BLOCK_ROWS, 2)))
    work = np.cumsum(load + load.mean() / 8)
    edges = np.unique([0, *np.searchsorted(work, work[-1] * np.arange(1, n_blocks) / n_blocks), len(load)])
    n_blocks = len(edges) - 1

    dtypes: dict[str, Any] = {str(column): np.int32 for column in range(dataset.n_columns)}
    dtypes |= {"run": np.uint32, "section": np.uint8}
    dtypes |= {} if dataset.unweighted else {"weights": np.float32}
    dtypes |= {} if dataset.raters is None else {"raters": np.int32}
    block_of = np.arange(n_blocks, dtype=np.int32).repeat(np.diff(edges))
    n_held_out = folds[0].stop if folds else 0
    dealing = Shared(
        _Dealing(
            dataset.reader(),
            dtypes,
            dataset.n_columns,
            block_of,
            shares.astype(np.float32),
            n_batches,
            n_held_out,
        ),
        "blocks",
    )
    runs = [
        (shard, start, min(start + DEALT_ROWS, size))
        for shard, size in zip(dataset.shards, dataset.sizes, strict=True)
        for start in range(0, size, DEALT_ROWS)
    ]
    dealt = [
        task("deal-answers-to-blocks", _dealt, *run, number, dealing.node())
        for number, run in enumerate(runs)
    ]
    n_bytes = load.sum() * 4 * (len(dtypes) - 2)
    answers = Shared(dataset.counts[:, 0], "answers-by-item").node()
    parts = [
        task("sort-answers-by-item", _sorted, part, start, stop, dataset.n_columns, n_batches, answers)
        for part, (start, stop) in zip(
            regroup(dealt, dtypes, "block", n_blocks, numbered=True, n_bytes=n_bytes),
            itertools.pairwise(edges.tolist()),
            strict=True,
        )
    ]
    with cache_parts(parts, "hold-block", dict, n_bytes=n_bytes, title="Sorting answers by item") as cache:
        sizes = compute(cache.map("count-block", _size))
        yield Blocks(dataset.kind, edges.tolist(), cache, n_batches, sum(sizes))


def batch_of(piece: Piece, kind: str, number: int, *, with_fold: bool) -> Choices:
    """The rows that a block takes in one round."""
    sections = piece["sections"]
    starts, ends = sections[[2 * number + (not with_fold)]], sections[[2 * number + 2]]
    found = {name: piece.ranges(name, starts, ends) for name in piece["columns"]}
    return choices_of(
        kind, found["codes"], found.get("weights", np.zeros(0, np.float32)), found.get("raters")
    )


def _dealt(shard: Piece, start: int, stop: int, number: int, given: _Dealing) -> Columns:
    """The `number`-th run of the table's rows. A batch has two sections: its rows of the fold, and then the others."""
    names = ["codes", "weights", "questions", *(["raters"] if "raters" in given.dtypes else [])]
    run = {name: shard.ranges(name, np.array([start]), np.array([stop])) for name in names}
    choices, questions = given.reader.choices(run, "raters" in run), run["questions"]
    lookups = frozen(given.block_of, np.int32), frozen(given.shares, np.float32)
    rows, blocks = deal_rows(choices.codes, frozen(questions, np.uint32), *lookups)
    sections = (2 * ((questions >> 1) % given.n_batches) + 1).astype(np.uint8)
    sections[: given.n_held_out * (number == 0)] -= 1
    dealt = {"block": blocks, "run": np.full(len(rows), number, np.uint32), "section": sections.take(rows)}
    for column in range(given.n_columns):
        is_there = column < choices.codes.shape[1]
        dealt[str(column)] = choices.codes[:, column][rows] if is_there else np.full(len(rows), -1, np.int32)
    return dealt | {
        name: getattr(choices, name).take(rows) for name in ("weights", "raters") if name in given.dtypes
    }


def _sorted(
    part: Columns, start: int, stop: int, n_columns: int, n_batches: int, answers: Doubles
) -> dict[str, Any]:
    # The runs arrive in any order, but each has its rows in their own.
    runs = np.split(np.arange(len(part["run"]), dtype=np.int32), np.flatnonzero(np.diff(part["run"])) + 1)
    by_run = np.concatenate(sorted(runs, key=lambda rows: part["run"][rows[:1]].tolist()))
    codes = np.column_stack([part[str(column)] for column in range(n_columns)])
    weights = frozen(part.get("weights", []), np.float32)
    order, sections, held = in_round_order(
        codes, weights, frozen(part["section"], np.uint8), by_run, start, stop, len(answers), 2 * n_batches
    )
    columns = {"codes": codes.take(order, axis=0)}
    columns |= {name: part[name].take(order) for name in ("weights", "raters") if name in part}
    scales = np.maximum(answers[start:stop] / np.maximum(held, 1e-9), 1).astype(np.float32)
    return columns | {"columns": list(columns), "sections": sections, "scales": scales}


def _size(piece: Piece) -> int:
    return int(piece["sections"][-1])
