"""Fitting an embedding on Dask.

One pass sketches the table. Each start then runs whole, in one task, on the sketch's sample. If the
sample is the whole table, that is the fit. Otherwise the best start is refined on all rows, with one
reduction over the partitions a step.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.progress import progress
from dcomp.base.runtime.tasks import compute, task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles.points import distances_of_pairs
from dcomp.data.table.block import Block
from dcomp.data.table.cache import Piece, cache_blocks
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks, question_columns
from dcomp.data.table.trials import share_predicted, trials_of, with_whole_trials
from dcomp.errors import InputError
from dcomp.models.embedding import sketch as sketches
from dcomp.models.embedding.kernels import (
    Codes,
    FixedPoint,
    Floats,
    Loss,
    Quadruplets,
    Sums,
    loss_and_gradient,
)
from dcomp.models.embedding.solver import Objective, Solution, SolverSettings, best, refine, solve

# A step on this many rows takes about as long as a round trip through a scheduler.
SAMPLE_ROWS = 500_000
# With fewer rows for each coordinate, a fit to the sample is mostly noise, and a poor start.
_SAMPLE_ROWS_A_COORDINATE = 10
# Past this, the fixed-point sums would be too coarse.
_MOST_VOTES = 10**12
_ROW_BYTES = 24
# Small tables have the most local minima, and the cheapest starts: by default they get more.
_FEWEST_STARTS, _MOST_REPEATS, _CHEAP_ROWS = 3, 10, 5000


class TableCounts(NamedTuple):
    """The votes on each item, and the distinct rows, which are None for a table that is larger than the sample."""

    item_votes: Sums
    distinct_rows: int | None


def fit(table: Comparisons, settings: SolverSettings, n_starts: int | None) -> tuple[Solution, TableCounts]:
    """The best of the seeded starts, on a table of quadruplets."""
    parts = map_blocks(table, "sample-answers", _sketch, len(table.items), SAMPLE_ROWS)
    sketch = tree_reduce("merge-samples", partial(sketches.merge, size=SAMPLE_ROWS), parts)
    numbers = range(n_starts or _FEWEST_STARTS)
    starts = [
        task("fit-embedding", partial(_fit_sample, settings, number, n_starts is None), sketch)
        for number in numbers
    ]
    outcome = task("pick-embedding", _outcome, sketch, starts)
    start, counts = compute([outcome], "Embedding")[0]
    if start is not None and counts.distinct_rows is not None:
        return start, counts

    runs = 1 if start is not None else len(numbers)
    with (
        cache_blocks(table, "hold-answers", _columns, n_bytes=_ROW_BYTES * table.n_rows) as cache,
        progress("Embedding all rows", runs * settings.max_iter) as advance,
    ):

        def evaluate(loss: Loss, points: Floats, units: FixedPoint) -> Sums:
            advance(1)
            shared = Shared((loss, points, units), "loss")
            sums = cache.map("embedding-gradient", _gradient, shared.node())
            total: Sums = compute(tree_reduce("sum-gradients", sum, sums))
            return total

        objective = Objective(evaluate, counts.item_votes)
        if start is not None:
            return refine(objective, settings, start.points), counts
        return best([solve(objective, settings, number) for number in numbers]), counts


def agreement(table: Comparisons, points: Floats) -> tuple[int, int]:
    """How many of the table's answers the points predict, and how many are about items that have points."""
    table, shared = with_whole_trials(table), Shared(points, "points").node()
    parts = map_blocks(table, "check-answers", _agreeing, table.kind, shared, carried=question_columns(table))
    agreed, judged = compute(tree_reduce("sum-agreement", sum, parts), "Checking answers")
    return int(agreed), int(judged)


def check_dimension(n_items: int, n_components: int) -> None:
    if 0 < n_items <= n_components:
        raise InputError(
            f"The answers compare {n_items:,} items, which span at most {n_items - 1:,} dimensions, "
            f"not {n_components:,}. Ask for fewer dimensions."
        )


def _rows(block: Block) -> Quadruplets:
    return Quadruplets(np.column_stack(block.codes), block.votes)


def _sketch(block: Block, n_items: int, size: int) -> sketches.Sketch:
    return sketches.sketch_of(_rows(block), n_items, size)


def _agreeing(block: Block, kind: str, points: Floats) -> Sums:
    sums = np.zeros(2, np.int64)
    for trials in trials_of(block, kind):
        judged = trials.among(~np.isnan(points[:, 0]))
        predicted = share_predicted(judged, -distances_of_pairs(points, judged.first, judged.second)) == 1
        sums += judged.votes[predicted].sum(), judged.votes.sum()
    return sums


def _fit_sample(
    settings: SolverSettings, number: int, repeat: bool, sketch: sketches.Sketch
) -> Solution | None:
    _check_votes(sketch.item_votes, settings.n_components)
    rows = sketch.sample
    coordinates = np.count_nonzero(sketch.item_votes) * settings.n_components
    if not sketch.complete and len(rows.votes) < _SAMPLE_ROWS_A_COORDINATE * coordinates:
        return None
    item_votes = sketches.votes_by_item(rows, len(sketch.item_votes))
    objective = Objective(partial(loss_and_gradient, rows), item_votes)
    repeats = min(max(_CHEAP_ROWS // len(rows.votes), 1), _MOST_REPEATS) if repeat else 1
    return best([solve(objective, settings, number + _FEWEST_STARTS * turn) for turn in range(repeats)])


def _check_votes(item_votes: Sums, n_components: int) -> None:
    compared = int(np.count_nonzero(item_votes))
    if compared == 0:
        raise InputError("The table holds no votes, so there is nothing to embed.")
    check_dimension(compared, n_components)
    if item_votes.sum(dtype=float) > 4 * _MOST_VOTES:
        raise InputError(f"An embedding takes at most {_MOST_VOTES:,} votes. Scale the counts down.")


def _outcome(sketch: sketches.Sketch, starts: list[Solution | None]) -> tuple[Solution | None, TableCounts]:
    solved = [start for start in starts if start is not None]
    distinct_rows = len(sketch.sample.votes) if sketch.complete else None
    counts = TableCounts(sketch.item_votes, distinct_rows)
    return best(solved) if solved else None, counts


def _columns(block: Block) -> dict[str, Codes | Sums]:
    return _rows(block)._asdict()


def _gradient(piece: Piece, position: tuple[Loss, Floats, FixedPoint]) -> Sums:
    return loss_and_gradient(Quadruplets(piece["codes"], piece["votes"]), *position)
