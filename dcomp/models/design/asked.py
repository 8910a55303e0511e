"""Keeping a batch free of questions that were asked before. The table is searched where it lies."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table
from dcomp.data.table.block import Block
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.kinds import possible_questions
from dcomp.data.table.questions import Hashes, question_hashes
from dcomp.errors import InputError, counted
from dcomp.models.design.questions import Questions, Random, all_questions, hashes_of, is_first, width

Slots = NDArray[np.intp]
Propose = Callable[[Slots, int], Questions]
"""Gives a question for each of these slots of the batch, in this attempt (from 0). A slot may come several times."""

# Each attempt takes a pass over the table, so later ones bring several proposals for each open slot.
_PROPOSALS = (1, 4, 16)
_MOST_TO_LIST = 2**24


class AskedQuestions:
    """The questions of one kind that a table has, and those that the batch has taken so far."""

    def __init__(self, kind: str, n_items: int, table: Table | None, random: Random) -> None:
        self.kind, self.n_items, self.random = kind, n_items, random
        self._table = table if table is not None and table.kind == kind else None
        self._taken = np.zeros(0, np.uint64)

    def check_room(self, count: int, n_rows: int) -> None:
        """Refuse a batch of more distinct questions than are left, before any long work."""
        total = possible_questions(self.kind, self.n_items)
        if count > total:
            raise InputError(
                f"{counted(self.n_items, 'item')} allow only {counted(total, f'{self.kind} question')}, and this "
                f"batch needs {count:,} different ones. Ask for fewer, or give the list to several people."
            )
        if count + n_rows > total and total <= _MOST_TO_LIST:
            self._unasked(count)

    def fill(self, count: int, propose: Propose) -> Questions:
        """A new question for each of `count` slots. Where proposals keep failing, any that is left will do."""
        keys = partial(_question_keys, self.kind)
        questions, slots = first_new(self.kind, count, propose, self._keys, partial(self._is_known, keys))
        self._take(np.delete(questions, slots, axis=0))
        if len(slots):
            questions[slots] = self._unasked(len(slots))
            self._take(questions[slots])
        return questions

    def _keys(self, questions: Questions, slots: Slots) -> Hashes:
        return hashes_of(questions, self.kind)

    def _take(self, questions: Questions) -> None:
        self._taken = np.append(self._taken, hashes_of(questions, self.kind))

    def _is_known(self, keys: Callable[[Block], Hashes], wanted: Hashes) -> NDArray[np.bool_]:
        # By sorting, because the table that NumPy 2.0 would use overflows on hashes.
        known = np.isin(wanted, self._taken, kind="sort")
        return known if self._table is None else known | is_in_table(self._table, keys, (), wanted)

    def _unasked(self, count: int) -> Questions:
        total = possible_questions(self.kind, self.n_items)
        if total > _MOST_TO_LIST:
            raise InputError(
                f"Nearly all of the {total:,} {self.kind} questions have been asked. Ask for fewer."
            )
        pool = all_questions(self.kind, self.n_items, self.random)
        pool = pool[~self._is_known(partial(_question_keys, self.kind), hashes_of(pool, self.kind))]
        if len(pool) < count:
            raise InputError(
                f"Of the {counted(total, f'{self.kind} question')} about these items, the answers leave only "
                f"{len(pool):,} unasked, and this batch needs {count:,}. Ask for fewer, or add items."
            )
        return pool[:count]


def first_new(
    kind: str,
    count: int,
    propose: Propose,
    keys_of: Callable[[Questions, Slots], Hashes],
    is_known: Callable[[Hashes], NDArray[np.bool_]],
) -> tuple[Questions, Slots]:
    """For each slot the first proposal whose key is new, and the slots that found none."""
    questions, open_slots = np.zeros((count, width(kind)), np.int32), np.arange(count)
    used = np.zeros(0, np.uint64)
    for attempt, tries in enumerate(_PROPOSALS):
        if not len(open_slots):
            break
        slots = np.tile(open_slots, tries)
        proposed = propose(slots, attempt)
        keys = keys_of(proposed, slots)
        new = np.flatnonzero(is_first(keys) & ~np.isin(keys, used, kind="sort") & ~is_known(keys))
        new = new[is_first(slots[new])]
        questions[slots[new]], used = proposed[new], np.append(used, keys[new])
        open_slots = np.setdiff1d(open_slots, slots[new])
    return questions, open_slots


def is_in_table(
    table: Table, keys: Callable[[Block], Hashes], carried: Sequence[str], wanted: Hashes
) -> NDArray[np.bool_]:
    """Which of the wanted keys some row has."""
    distinct, places = np.unique(wanted, return_inverse=True)
    found = map_blocks(
        table, "find-asked", partial(_found, keys), Shared(distinct, "questions").node(), carried=carried
    )
    return np.asarray(compute(tree_reduce("find-asked", np.logical_or.reduce, found))[places])


def _found(keys: Callable[[Block], Hashes], block: Block, wanted: Hashes) -> NDArray[np.bool_]:
    have = np.sort(keys(block))
    if not len(have):
        return np.zeros(len(wanted), bool)
    return np.asarray(have[np.searchsorted(have, wanted).clip(max=len(have) - 1)] == wanted)


def _question_keys(kind: str, block: Block) -> Hashes:
    return question_hashes(block, kind)
