"""The votes on each distinct question, in a table or a sample of it, and the noise ceiling that they give."""

import math

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.accuracy import beats_chance
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.questions import combined
from dcomp.data.table.resampling import Stream
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import gather_ballots

MOST_ROWS_TO_SHUFFLE = 2**23
# With fewer repeated questions, or answers to them, a ceiling is off by more than about 4 points.
FEWEST_REPEATED, FEWEST_REPEATED_ANSWERS = 20, 200


def share_to_examine(table: Comparisons, exact: bool) -> float:
    return 1.0 if exact else min(1.0, MOST_ROWS_TO_SHUFFLE / max(table.n_rows, 1))


def gather_examined(
    table: Comparisons, listed: list[Delayed], share: float, *, labelled: bool
) -> list[Delayed]:
    # A filtered table would take a pass to count its rows, which a search of all of them can do without.
    rows = None if share == 1 else share * table.n_rows
    return gather_ballots(table, listed, labelled=labelled, rows=rows)


def to_examine(block: Block, kind: str, share: float) -> Block:
    return block.take(Stream("repeats").chosen(block.carrying([]), kind, share)) if share < 1 else block


def without_singles(part: Columns) -> Columns:
    """The ballots without most of those that are their question's only vote. Few remain to sort in a sparse table."""
    items = [column for name, column in part.items() if name.startswith("item")]
    n_buckets = 1 << (4 * len(items[0])).bit_length()
    buckets = (combined(np.zeros(len(items[0]), np.uint64), *items) & np.uint64(n_buckets - 1)).view(np.int64)
    kept = np.flatnonzero((np.bincount(buckets)[buckets] > 1) | (part["votes"] > 1))
    return {name: column[kept] for name, column in part.items()}


def give_a_ceiling(questions: float, answers: float, by_others: float, chance: float) -> bool:
    """Whether these repeats say what accuracy is possible. `by_others` is the share that the other votes predict.

    Independent answers agree at least as often as guesses. If they agree less, equal rows were removed.
    """
    enough = questions >= FEWEST_REPEATED and answers >= FEWEST_REPEATED_ANSWERS
    return enough and not beats_chance(chance - by_others, 0.5 / math.sqrt(questions))


def majorities(question: NDArray[np.intp], votes: Doubles) -> tuple[Doubles, Doubles]:
    """For each question, how many of its votes the majority of the other votes predicts, and that of all votes.

    Each entry is one distinct answer to a question, and questions are numbered from 0. Without one of its own
    votes, an answer can only win if it had the most. It then ties with any answers that had one vote less.
    """
    most = np.zeros(question.max(initial=-1) + 1)
    np.maximum.at(most, question, votes)
    leaders, runners_up = (np.bincount(question, votes == most[question] - behind) for behind in (0, 1))
    return np.where(leaders == 1, most / (1 + runners_up), 0.0), most
