"""What the answers can place at all: who is linked to whom, and whose score has a bound."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.item_sums_kernels import sum_weights
from dcomp.data.table.parts import Parts, by_size
from dcomp.models.scales.cells import Sums
from dcomp.models.scales.kernels import FIRST, SECOND, TIED, Cells

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]


class Census(NamedTuple):
    """Votes, counted in several ways.

    Attributes:
        answers, wins, losses: by item. A tie is among both the wins and the losses.
        by_side: the wins of the item shown second, of one whose side is unknown, and of the one shown first.
        parts: each item's set of linked items, from 0 for the largest.
    """

    answers: Counts
    wins: Counts
    losses: Counts
    by_rater: Counts
    by_side: Counts
    ties: int
    parts: Codes


def take_census(sums: Sums) -> Census:
    answers, wins, losses, by_rater, by_side, ties, parts = sums.total(
        "count-answers", _count, sums.n_items, sums.n_raters, combine=_merged
    )
    return Census(answers, wins, losses, by_rater, by_side, int(ties), by_size(parts.roots))


def _count(pieces: Iterable[Cells], n_items: int, n_raters: int) -> tuple[object, ...]:
    (answers, wins, losses), by_rater = np.zeros((3, n_items), np.int64), np.zeros(n_raters, np.int64)
    by_side, ties, parts = np.zeros(3, np.int64), 0, Parts(np.arange(n_items, dtype=np.int32))
    for cells in pieces:
        block, votes = Block(list(cells.codes.T), cells.votes), cells.votes
        parts.add(block)
        for place, codes in enumerate(block.codes):
            # The two pairs of a quadruplet may share an item, which counts once.
            is_new = place < 2 or (codes != block.codes[0]) & (codes != block.codes[1])
            answers += sum_weights(codes, frozen(votes * is_new, np.int64), n_items)
        for codes, (win, loss) in zip(block.codes, [(FIRST, SECOND), (SECOND, FIRST)], strict=False):
            wins += sum_weights(codes, frozen(votes * (cells.outcome != loss), np.int64), n_items)
            losses += sum_weights(codes, frozen(votes * (cells.outcome != win), np.int64), n_items)
        by_rater += sum_weights(cells.rater, votes, n_raters) if len(cells.rater) else votes.sum()
        by_side += np.bincount(1 + cells.side * (TIED - cells.outcome), votes, 3).astype(np.int64)
        ties += votes @ (cells.outcome == TIED)
    return answers, wins, losses, by_rater, by_side, ties, parts


def _merged(counts: list[tuple[Counts, ...]]) -> tuple[object, ...]:
    *sums, parts = zip(*counts, strict=True)
    whole = Parts(np.arange(len(sums[0][0]), dtype=np.int32))
    for each in parts:
        whole.absorb(each)
    return *map(sum, sums), whole


def open_ends(sums: Sums, census: Census) -> Mask:
    """Two rows: the items whose score no answer bounds from below, and from above.

    The likelihood has a finite optimum only among items that each lead to the other through a chain of wins or ties
    (Ford, 1957). So each part's bounds start from its item with the most of both wins and losses.
    """
    order = np.lexsort([-np.minimum(census.wins, census.losses), census.parts])
    starts = order[np.flatnonzero(np.diff(census.parts[order], prepend=-1))]
    bounded = np.zeros((2, sums.n_items), bool)
    bounded[:, starts] = True
    # An item with no win has no lower bound, so no pass is spent on looking for one.
    while (~bounded & np.array([census.wins > 0, census.losses > 0])).any():
        more = sums.total("follow-wins", _spread, bounded, combine=lambda found: reduce(np.logical_or, found))
        if (more == bounded).all():
            break
        bounded = more
    alone = starts[np.bincount(census.parts, bounded.all(axis=0)) == 1]
    bounded[:, alone] = [census.losses[alone] == 0, census.wins[alone] == 0]
    return ~bounded


def _spread(pieces: Iterable[Cells], bounded: Mask) -> Mask:
    """Whoever beat an item that has a lower bound has one too, and likewise for losers and upper bounds."""
    bounded = bounded.copy()
    for cells in pieces:
        for reached, (forward, backward) in zip(bounded, [(SECOND, FIRST), (FIRST, SECOND)], strict=True):
            # Most items are one or two steps away, which leaves few cells for the search of a graph.
            for is_last in (False, False, True):
                one, two = cells.codes.T
                at_one, at_two = reached[one], reached[two]
                to_two, to_one = ~at_two & (cells.outcome != backward), ~at_one & (cells.outcome != forward)
                if not ((to_two & at_one).any() or (to_one & at_two).any()):
                    break
                if is_last:
                    _search(reached, np.append(one[to_two], two[to_one]), np.append(two[to_two], one[to_one]))
                else:
                    reached[two[to_two & at_one]] = reached[one[to_one & at_two]] = True
    return bounded


def _search(reached: Mask, sources: Codes, targets: Codes) -> None:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    start = np.int32(len(reached))
    edges = np.ones(len(sources)), (np.where(reached[sources], start, sources), targets)
    graph = csr_array(edges, shape=(start + 1, start + 1))
    reached[breadth_first_order(graph, start, return_predecessors=False)[1:]] = True
