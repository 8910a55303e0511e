"""Scaling down the votes of questions that were asked more often than a limit."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import seed_from
from dcomp.data.table.base import AnyTable
from dcomp.data.table.block import PARTITION_ROWS, Block, Votes
from dcomp.data.table.cache import stays_in_memory
from dcomp.data.table.groups import value_hashes
from dcomp.data.table.kinds import CHOICES, TRIAL
from dcomp.data.table.operations.conversions import converted, with_row_per_answer
from dcomp.data.table.operations.reshaping import persisted
from dcomp.data.table.questions import Hashes, asked_hashes, combined, trial_keys
from dcomp.data.table.shuffle import shuffled
from dcomp.data.table.ties import options_of
from dcomp.errors import check_count

Positions = NDArray[np.intp]

_ROW_BYTES = 24


def capped(table: AnyTable, limit: int, random_state: int | None = 0) -> AnyTable:
    """The table in which no question has more than `limit` votes. This takes a shuffle."""
    check_count("The most votes for a question", limit)
    as_asked = with_row_per_answer(table)
    cap = partial(_cap, as_asked.kind, table.asked, int(limit), seed_from(random_state))
    result = shuffled(as_asked, finish=cap)
    result.weighted = True
    return converted(result, table.kind)


def capped_and_cached(table: AnyTable, limit: int) -> AnyTable:
    """Like `capped`, but a table that fits in memory is shuffled once, and not again for each pass."""
    result = capped(table, limit)
    n_rows = PARTITION_ROWS * table.n_partitions if table.known_rows is None else table.known_rows
    return persisted(result) if stays_in_memory(n_rows * _ROW_BYTES * (1 + len(table.carried))) else result


def _cap(kind: str, asked: str, limit: int, seed: int, block: Block) -> Block:
    """The block holds all the rows of its questions."""
    _, question = np.unique(asked_hashes(block, kind, asked), return_inverse=True)
    suspect = np.bincount(question, block.votes)[question] > limit
    if not suspect.any():
        return block
    return Block.joined([block.take(~suspect), _scaled(kind, asked, limit, seed, block.take(suspect))])


def _scaled(kind: str, asked: str, limit: int, seed: int, block: Block) -> Block:
    """Share the limit among a question's answers, then each answer's share among those who gave it.

    Rows that are equal in every column are merged. A *response* is what must stay or go as one: such a
    row, or for "pick k of n" all the rows of one trial.
    """
    question = asked_hashes(block, kind, asked, seed)
    in_trials = asked == CHOICES or TRIAL in block.carried
    answer = combined(question, trial_keys(block) if in_trials else options_of(block, kind)[1])
    response = combined(answer, value_hashes(block, list(block.carried)))
    row = combined(response, *block.codes)
    order = np.lexsort([row, response, answer, question])
    merged = _starts(row[order])
    rows, votes = order[merged], np.add.reduceat(block.votes[order], merged)

    responses = _starts((response if in_trials else row)[rows])
    firsts, response_votes = rows[responses], np.maximum.reduceat(votes, responses)
    answers = _starts(answer[firsts])
    answer_votes = np.add.reduceat(response_votes, answers)
    shares = largest_remainders(answer_votes, _starts(question[firsts[answers]]), limit)
    offsets = (answer[firsts[answers]] & np.uint64(2**32 - 1)) * 2.0**-32
    kept = _at_even_steps(response_votes, answers, shares, offsets)

    votes = np.minimum(votes, _spread(kept, responses, len(rows)))
    distinct = block.take(rows)
    return Block(distinct.codes, votes, distinct.carried).take(votes > 0)


def largest_remainders(votes: Votes, starts: Positions, limit: int) -> Votes:
    """For each run of votes, the whole numbers that sum to the limit and lie nearest to their proportions.

    On a tie the earlier one gains, and the order is that of a seeded hash.
    """
    totals = np.add.reduceat(votes, starts)
    allowed = np.minimum(totals, min(limit, 2**62))
    exact = votes * _spread(allowed / totals, starts, len(votes))
    shares = np.floor(exact).astype(np.int64)
    left_over = _spread(allowed - np.add.reduceat(shares, starts), starts, len(votes))
    first = _spread(starts, starts, len(votes))
    place = np.lexsort([shares - exact, first]).argsort() - first
    return np.asarray(shares + (place < left_over))


def _at_even_steps(votes: Votes, starts: Positions, shares: Votes, offsets: NDArray[np.float64]) -> Votes:
    """Systematic sampling: lay a run's votes end to end, and take its share of them at even steps."""
    until = np.cumsum(votes)
    until -= _spread(until[starts] - votes[starts], starts, len(votes))
    share, offset, total = (
        _spread(each, starts, len(votes)) for each in (shares, offsets, np.add.reduceat(votes, starts))
    )

    def taken(position: Votes) -> Votes:
        return np.asarray(np.minimum(np.floor(position * (share / total) + offset), share), np.int64)

    return taken(until) - taken(until - votes)


def _starts(keys: Hashes) -> Positions:
    """Where each run of equal keys starts."""
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))


def _spread(values: NDArray[Any], starts: Positions, size: int) -> NDArray[Any]:
    """Each run's value, for each of its members."""
    return values.repeat(np.diff(starts, append=size))
