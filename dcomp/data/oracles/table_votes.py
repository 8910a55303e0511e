"""The answers that a table holds, keyed as an active oracle remembers its own."""

from __future__ import annotations

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import tree_reduce
from dcomp.data.oracles.active_memory import Keys, question_keys
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks

Votes = tuple[Keys, NDArray[np.int64]]


def gather_votes(answers: Comparisons) -> Delayed:
    """The questions that a table holds, as sorted keys, and the net votes on each."""
    parts = map_blocks(answers.to_kind("quadruplet"), "gather-votes", _block_votes)
    return tree_reduce("gather-votes-total", _add_votes, parts)


def _block_votes(block: Block) -> Votes:
    keys, turns = question_keys(*block.codes)
    voted = block.votes > 0
    return _net_votes(keys[voted], (block.votes * turns)[voted])


def _add_votes(parts: list[Votes]) -> Votes:
    keys, votes = zip(*parts, strict=True)
    return _net_votes(np.concatenate(keys), np.concatenate(votes))


def _net_votes(keys: Keys, votes: NDArray[np.int64]) -> tuple[Keys, NDArray[np.int64]]:
    """The distinct keys in order, and the sum of each one's votes."""
    distinct, where = np.unique(keys, return_inverse=True)
    sums = np.zeros(len(distinct), np.int64)
    np.add.at(sums, where, votes)
    return distinct, sums
