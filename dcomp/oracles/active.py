"""An oracle for questions that cost money."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import dask
import numpy as np
from numpy.typing import ArrayLike, NDArray

from dcomp.errors import DcompError, InputError, check_count, name_some
from dcomp.oracles.active_memory import MOST_ITEMS, UNKNOWN, Keys, Memory, Signs, question_keys
from dcomp.oracles.base import CodeArray, Oracle
from dcomp.oracles.table_votes import gather_votes
from dcomp.runtime.tasks import compute
from dcomp.table.block import PARTITION_ROWS, Block
from dcomp.table.comparisons import Comparisons
from dcomp.table.graph import map_blocks
from dcomp.table.ids import codes_of, index_for
from dcomp.table.partition import Partition

Ask = Callable[[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]], ArrayLike]


class BudgetExceededError(DcompError):
    """A method needs more questions than the budget allows. `answers` holds those answered so far."""

    def __init__(self, message: str, answers: Comparisons | None = None) -> None:
        super().__init__(message)
        self.answers = answers


class Active(Oracle):
    """Counts questions, never asks one twice, stops at a budget, and keeps every answer.

    Args:
        source: an oracle such as `Points`, or a function `ask(near1, near2, far1, far2)`. It gets four
            equally long arrays of ids, and returns for each question True or +1 if the first pair is
            nearer, False or -1 if the second is, and 0 for a tie.
        items: for a function, the ids that it can be asked about.
        budget: the most questions to ask. Raise the attribute to go on after `BudgetExceededError`.
        batch_size: the most questions in one call. If a call fails, only its own answers are lost.
        known: answers from an earlier run. They are not asked again, and do not count as questions.

    Attributes:
        n_questions: how many questions `source` has answered.
    """

    def __init__(
        self,
        source: Oracle | Ask,
        items: Any = None,
        *,
        budget: int | None = None,
        batch_size: int = 100_000,
        known: Comparisons | None = None,
    ) -> None:
        if isinstance(source, Oracle) and items is None:
            self.items = source.items
        elif callable(source) and hasattr(items, "__len__"):
            self.items = index_for(items, len(items))[0]
        else:
            raise InputError(
                "Give either an oracle alone, or a function and the list of items that it knows."
            )
        if len(self.items) > MOST_ITEMS:
            raise InputError(f"An active oracle takes up to {MOST_ITEMS:,} items, not {len(self.items):,}.")
        check_count("The budget", budget, least=0, optional=True)
        check_count("The batch size", batch_size)
        self.budget, self.batch_size, self.n_questions = budget, batch_size, 0
        self._source, self._memory, self._lock = source, Memory(), threading.RLock()
        if items is not None:
            # The function gets the very ids that it was given, such as "7", not their normal form.
            given = np.fromiter(items, object, len(items))
            self._ids = np.empty(len(items), self.items.dtype if _all_integers(given) else object)
            self._ids[codes_of(self.items, given)] = given
        if known is not None:
            self._learn(known)

    def compare(self, near1: CodeArray, near2: CodeArray, far1: CodeArray, far2: CodeArray) -> Signs:
        shaped = np.broadcast_arrays(near1, near2, far1, far2)
        codes = [column.ravel() for column in shaped]
        keys, turns = question_keys(*codes)
        with self._lock:
            signs = self._memory.recall(keys)
            open_rows = np.flatnonzero((signs == UNKNOWN) & (turns != 0))
            if len(open_rows):
                rows = open_rows[np.sort(np.unique(keys[open_rows], return_index=True)[1])]
                self._ask([column[rows] for column in codes], keys[rows], turns[rows])
                signs[open_rows] = self._memory.recall(keys[open_rows])
        return (signs * turns).reshape(shaped[0].shape)

    @property
    def answers(self) -> Comparisons:
        """Every answer so far, as quadruplets. A tie is two rows, one vote each way."""
        with self._lock:
            keys, signs = self._memory.contents()
        turned = keys << 32 | keys >> 32
        rows = np.sort(np.concatenate([keys[signs >= 0], turned[signs <= 0]]))
        columns = [(rows >> shift).astype(np.uint16) for shift in (48, 32, 16, 0)]
        blocks = [
            Block([column[first : first + PARTITION_ROWS] for column in columns])
            for first in range(0, max(len(rows), 1), PARTITION_ROWS)
        ]
        return Comparisons("quadruplet", self.items, list(map(Partition.holding, blocks)), n_rows=len(rows))

    def sample(self, kind: str = "triplet", n_questions: int | None = None, **options: Any) -> Comparisons:
        """Like any oracle's sample, but asked here and now: a worker's copy could not keep count."""
        lazy = super().sample(kind, n_questions, **options)
        with where_asked(self):
            blocks = [compute(load) for load in map_blocks(lazy, "ask-questions", _itself)]
        return Comparisons(
            kind, self.items, list(map(Partition.holding, blocks)), n_rows=sum(map(len, blocks))
        )

    def _ask(self, codes: list[CodeArray], keys: Keys, turns: Signs) -> None:
        allowed = len(keys) if self.budget is None else min(len(keys), max(self.budget - self.n_questions, 0))
        for first in range(0, allowed, self.batch_size):
            batch = slice(first, min(first + self.batch_size, allowed))
            asked = [column[batch] for column in codes]
            if isinstance(self._source, Oracle):
                signs, replies = self._source.compare(*asked), None
            else:
                reply = self._source(*(self._ids[column] for column in asked))
                # In a list of numbers, NumPy would turn False into 0, which is a tie.
                replies = np.asarray(reply, object if isinstance(reply, list | tuple) else None)
                signs = _as_signs(replies, len(asked[0]))
            valid = signs != UNKNOWN
            self._memory.store(keys[batch][valid], (signs * turns[batch])[valid])
            self.n_questions += int(valid.sum())
            if replies is not None and not valid.all():
                row = int(valid.argmin())
                a, b, c, d = (self.items[column[row]] for column in asked)
                raise InputError(
                    f"Asked whether ({a}, {b}) is nearer than ({c}, {d}), the function answered "
                    f"{replies.tolist()[row] if replies.ndim else replies.item()!r}. "
                    "Answer True or +1, False or -1, or 0 for a tie. The other answers are kept."
                )
        if allowed < len(keys):
            raise BudgetExceededError(
                f"The budget of {self.budget:,} questions is spent, and the method needs more. "
                "Raise it and run again. In Python, this error's `answers` holds the answers so far, "
                "and the same Active oracle will not ask for them again.",
                self.answers,
            )

    def _learn(self, known: Comparisons) -> None:
        codes = codes_of(self.items, known.items)
        if (codes < 0).any():
            raise InputError(f"The known answers name other items: {name_some(known.items[codes < 0])}.")
        keys, votes = compute(gather_votes(known))
        a, b, c, d = (codes[(keys >> shift).astype(np.uint16)] for shift in (48, 32, 16, 0))
        keys, turns = question_keys(a, b, c, d)
        self._memory.store(keys, np.sign(votes).astype(np.int8) * turns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __repr__(self) -> str:
        budget = "" if self.budget is None else f" of {self.budget:,}"
        return f"<Active oracle of {len(self.items):,} items; {self.n_questions:,}{budget} questions asked>"


def where_asked(source: object) -> AbstractContextManager[Any]:
    """A block in which tasks that ask an active oracle run in this thread, where it can keep its count."""
    return dask.config.set(scheduler="sync") if isinstance(source, Active) else nullcontext()


def _itself(block: Block) -> Block:
    return block


def _all_integers(ids: NDArray[np.object_]) -> bool:
    return all(isinstance(item, int | np.integer) for item in ids)


def _as_signs(replies: NDArray[Any], count: int) -> Signs:
    if replies.size != count or replies.ndim > 1:
        raise InputError(
            f"The function was asked {count:,} questions, and returned the shape {replies.shape}. Return one "
            "answer for each. For a function that takes one question at a time, pass np.vectorize(f, otypes=[object])."
        )
    replies = replies.ravel()
    if replies.dtype == bool:
        return np.where(replies, np.int8(1), np.int8(-1))
    if replies.dtype == object:
        replies = np.array(
            [-1 if reply is False or reply is np.False_ else reply for reply in replies], object
        )
    return np.select([replies == sign for sign in (1, -1, 0)], [np.int8(1), np.int8(-1), np.int8(0)], UNKNOWN)
