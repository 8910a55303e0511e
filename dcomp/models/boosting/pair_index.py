"""One shard of the index from a pair of training items to the answers on it.

Each pair is filed under one of its two items, its owner. The other item is the partner.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.data.table.cache import Piece
from dcomp.models.boosting.pair_answers import PairAnswers
from dcomp.models.boosting.pair_sampling import find_partners
from dcomp.models.boosting.sort_keys import ITEM_BITS, SortKeys, majorities
from dcomp.models.boosting.state import AnsweredPairs, DrawnPairs


@dataclass(frozen=True)
class Directory:
    """Which items own pairs in a shard. Those of `owners[o]` are `starts[o] : starts[o + 1]`."""

    owners: NDArray[np.int32]
    starts: NDArray[np.int64]
    n_answers: int
    checksum: int

    def own_share(self, draw: DrawnPairs) -> tuple[DrawnPairs, NDArray[np.intp]]:
        """Keep the rounds whose pair is filed here, and say which of the owners has each."""
        draw = draw.take(np.isin(draw.pairs[:, 0], self.owners, kind="table"))
        return draw, np.searchsorted(self.owners, draw.pairs[:, 0])


def _choose(
    draw: DrawnPairs, partners: NDArray[np.int32], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    drawn = draw.pairs[:, 1].copy()
    found = find_partners(partners, starts, ends, drawn, draw.rounds, draw.weights, draw.seed)
    return found, np.column_stack([draw.pairs[:, 0], partners[found]])


def build_index(parts: Sequence[SortKeys], n_training: int) -> dict[str, Any]:
    """One shard of the index, for the table's cache: all answers on the pairs of some owners."""
    pairs, answers, n_answers, checksum = majorities(parts, ITEM_BITS, n_training)
    starts = np.searchsorted(pairs, np.arange(n_training + 1) << ITEM_BITS)
    owners = np.flatnonzero(np.diff(starts)).astype(np.int32)
    directory = Directory(owners, np.append(starts[owners], len(pairs)), n_answers, checksum)
    partners = (pairs & (1 << ITEM_BITS) - 1).astype(np.int32)
    return {"directory": directory, "partners": partners, **answers._asdict()}


def look_up(shard: Piece, draw: DrawnPairs) -> AnsweredPairs:
    """The answers for those rounds of a draw whose pairs this shard holds."""
    directory: Directory = shard["directory"]
    draw, owner = directory.own_share(draw)
    starts = directory.starts
    if shard.in_memory:
        found, pairs = _choose(draw, shard["partners"], starts[owner], starts[owner + 1])
        return AnsweredPairs(draw.rounds, pairs, PairAnswers(shard["offsets"], shard["anchors"]).take(found))
    # From a file, read only the partners of the owners drawn, and then the answers on the pairs found.
    needed, which = np.unique(owner, return_inverse=True)
    partners = shard.ranges("partners", starts[needed], starts[needed + 1]).copy()
    read_starts = np.concatenate([[0], np.cumsum(starts[needed + 1] - starts[needed])])
    found, pairs = _choose(draw, partners, read_starts[which], read_starts[which + 1])
    found += starts[owner] - read_starts[which]
    bounds = shard.ranges("offsets", 2 * found, 2 * found + 3).reshape(-1, 3)
    anchors = shard.ranges("anchors", bounds[:, 0], bounds[:, 2]).copy()
    return AnsweredPairs(draw.rounds, pairs, PairAnswers.from_sizes(np.diff(bounds), anchors))


def in_round_order(replies: Sequence[AnsweredPairs]) -> AnsweredPairs:
    """Merge the replies of several shards."""
    rounds = np.concatenate([reply.rounds for reply in replies])
    order = np.argsort(rounds)
    pairs = np.concatenate([reply.pairs for reply in replies])
    answers = PairAnswers.joined([reply.answers for reply in replies])
    return AnsweredPairs(rounds[order], pairs[order], answers.take(order))
