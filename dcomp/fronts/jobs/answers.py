"""The answers that a job's steps read: some batches of one version, and some of their questions."""

import dataclasses
from functools import partial
from typing import Self

import numpy as np

from dcomp.base.storage.shared import Shared
from dcomp.data.reading import narrowed
from dcomp.data.store.opening import table_of
from dcomp.data.store.versions import Store
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import after, question_columns
from dcomp.data.table.kinds import CHOICES
from dcomp.data.table.question_sample import QuestionSample, id_hashes, lasting_hashes
from dcomp.data.table.questions import Hashes, combined
from dcomp.data.table.selection.filtering import with_used_items
from dcomp.data.table.trials import as_asked
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.jobs.retiring import without_items


@dataclasses.dataclass(frozen=True)
class JobAnswers(AnswerSource):
    """A version of a store.

    Attributes:
        without: the ids of the batches to leave out.
        share, held_out: the share of the questions that the gate holds out, and whether to read those or the
            others. With a share of 0, all are read.
        hidden: items to leave out, with every question that shows one.
    """

    without: frozenset[str] = frozenset()
    share: float = 0.0
    held_out: bool = False
    hidden: tuple[str, ...] = ()

    def but(self, **changes: object) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def open(self) -> Comparisons:
        store = Store(self.urls[0], self.storage_options)
        table = table_of(store, store.require(self.options.version), without=self.without)
        table = narrowed(with_used_items(table) if self.without else table, self.options)
        if self.share:
            table = side_of(table, self.share, held_out=self.held_out)
        return without_items(table, self.hidden)


def side_of(
    table: Comparisons, share: float, *, held_out: bool, seen: QuestionSample | None = None
) -> Comparisons:
    """A question's side depends only on its ids, so it is the same in every run."""
    if table.kind != ("triplet" if table.asked == CHOICES else table.asked):
        table = as_asked(table, table.carried)
    step = partial(_on_side, table.kind, share, held_out)
    return after(table, step, question_columns(table), [Shared(id_hashes(table.items)), Shared(seen)])


def _on_side(
    kind: str, share: float, held_out: bool, block: Block, ids: Hashes, seen: QuestionSample | None
) -> Block:
    hashes = lasting_hashes(block, kind, ids)
    # Hashed again, because a space remembers the questions whose hashes are smallest.
    chosen = (combined(np.ones(len(block), np.uint64), hashes) < np.uint64(share * 2**64)) == held_out
    if seen is not None:
        chosen &= ~seen.holds(hashes) & ((hashes <= seen.hashes[-1]) if seen.share < 1 else True)
    return block.take(chosen)
