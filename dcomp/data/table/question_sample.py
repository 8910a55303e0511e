"""Remembering which questions a table holds, so that those of another table can be recognised.

Model files hold these hashes. They are made from the items' ids, and must stay the same in every release.
"""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import AnyTable, Table
from dcomp.data.table.block import Block, frozen
from dcomp.data.table.graph import after, map_blocks, question_columns
from dcomp.data.table.groups import cell_hashes
from dcomp.data.table.ids import canonical
from dcomp.data.table.kinds import CHOICES, KINDS, PREFERENCE, TRIAL
from dcomp.data.table.questions import ANSWER_BITS, Hashes, add_pair_hashes, combined
from dcomp.data.table.trials import as_asked

MOST_QUESTIONS = 2**19


class QuestionSample:
    """The smallest hashes of a table's questions, in order. A table of few questions is here whole."""

    def __init__(self, hashes: Hashes) -> None:
        self.hashes = hashes

    @classmethod
    def of(cls, hashes: Hashes) -> Self:
        # Most hashes of a large block are too large to stay, and need not be sorted.
        if len(hashes) > 2 * MOST_QUESTIONS:
            small = _distinct(hashes[hashes < np.uint64(2**64 * 3 * MOST_QUESTIONS // (2 * len(hashes)))])
            if len(small) >= MOST_QUESTIONS:
                return cls(small[:MOST_QUESTIONS].copy())
        return cls(_distinct(hashes)[:MOST_QUESTIONS].copy())

    @classmethod
    def merged(cls, samples: Sequence["QuestionSample"]) -> Self:
        return cls.of(np.concatenate([sample.hashes for sample in samples]))

    @property
    def share(self) -> float:
        """About what share of the table's questions are here."""
        return 1.0 if len(self.hashes) < MOST_QUESTIONS else float(self.hashes[-1]) / 2**64

    def holds(self, hashes: Hashes) -> NDArray[np.bool_]:
        return np.asarray(self.hashes.searchsorted(hashes, "right") > self.hashes.searchsorted(hashes))

    def __sizeof__(self) -> int:
        return self.hashes.nbytes


def sample_questions(table: Table) -> Delayed:
    """The table's `QuestionSample`."""
    table, ids = as_asked(table), Shared(id_hashes(table.items), "id-hashes").node()
    parts = map_blocks(table, "note-questions", _sample, table.kind, ids, carried=question_columns(table))
    return tree_reduce("note-questions", QuestionSample.merged, parts)


def unseen(table: AnyTable, seen: QuestionSample) -> AnyTable:
    """The questions that were surely not in the table from which `seen` was taken."""
    table = for_lasting_hashes(table)
    inputs = [Shared(id_hashes(table.items), "id-hashes"), Shared(seen, "seen")]
    return after(table, partial(_unseen, table.kind), question_columns(table), inputs)


def for_lasting_hashes(table: AnyTable) -> AnyTable:
    """The table in the kind that was asked, with its carried columns."""
    is_as_asked = table.kind == ("triplet" if table.asked == CHOICES else table.asked)
    return table if is_as_asked else as_asked(table, table.carried)


def id_hashes(items: pd.Index) -> Hashes:
    return cell_hashes(canonical(items))


def lasting_hashes(block: Block, kind: str, ids: Hashes) -> Hashes:
    """For each row of a table from `trials.as_asked`, a hash of its question that is the same in any table."""
    hashes, ids = np.full(len(block), KINDS[kind].farthest, np.uint64), frozen(ids, np.uint64)
    for one, other in KINDS[kind].offered:
        add_pair_hashes(hashes, ids, block.codes[one], block.codes[other])
    if (trials := block.carried.get(TRIAL)) is None:
        return hashes
    anchors = ids[block.codes[0]] * np.uint64(kind != PREFERENCE)
    of_trials = combined(anchors, np.asarray(trials.fill_null(0)) >> ANSWER_BITS)
    return np.where(trials.is_valid(), of_trials, hashes)


def _sample(block: Block, kind: str, ids: Hashes) -> QuestionSample:
    hashes = lasting_hashes(block, kind, ids)
    return QuestionSample.of(hashes if block.counts is None else hashes[block.counts > 0])


def _unseen(kind: str, block: Block, ids: Hashes, seen: QuestionSample) -> Block:
    hashes = lasting_hashes(block, kind, ids)
    return block.take(~seen.holds(hashes) & ((hashes <= seen.hashes[-1]) if seen.share < 1 else True))


def _distinct(hashes: Hashes) -> Hashes:
    """Several times faster than `np.unique`, which goes through a hash table."""
    in_order = np.sort(hashes)
    return np.delete(in_order, np.flatnonzero(in_order[1:] == in_order[:-1]))
