"""An oracle for questions that cost money."""

from __future__ import annotations

import math
import os
import threading
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.tasks import compute
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.oracles import active_log
from dcomp.data.oracles.active_memory import MOST_ITEMS, UNKNOWN, Keys, Memory, Signs, question_keys
from dcomp.data.oracles.base import CodeArray, Oracle
from dcomp.data.oracles.calling import NO_ANSWER, Calls, Limits, Picks, Rows
from dcomp.data.oracles.judge import Judge, Questions, as_replies, as_signs, rotated
from dcomp.data.oracles.sampling import true_option
from dcomp.data.oracles.table_votes import gather_votes
from dcomp.data.table.block import PARTITION_ROWS, Block, Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.ids import canonical, codes_of, index_for
from dcomp.data.table.kinds import (
    BASIC_KINDS,
    CANDIDATE,
    KINDS,
    POSITION,
    PREFERENCE,
    PURPOSE,
    SHOWN,
    check_kind,
    n_options,
)
from dcomp.data.table.partition import Partition
from dcomp.data.table.purposes import CHOSEN, RANDOM
from dcomp.data.table.questions import question_hashes, repeats_an_item
from dcomp.errors import DcompError, InputError, arguments, check_count, check_type, counted, name_some, warn
from dcomp.migrations import Fields, Pickled

if TYPE_CHECKING:
    from dcomp.data.oracles.active_store import AnswerStore

MOST_CALLS = 1000


class BudgetExceededError(DcompError):
    """A method needs more questions than the budget allows. `answers` holds those answered so far."""

    def __init__(self, message: str, answers: Comparisons | None = None) -> None:
        super().__init__(message)
        self.answers = answers


@plain_numbers
class Active(Pickled, Oracle):
    """Counts questions, never asks one twice, stops at a budget, and keeps every answer.

    Args:
        source: an oracle such as `Points`, or a function `ask(near1, near2, far1, far2)`. It gets four
            equally long arrays of ids, and returns for each question True or +1 if the first pair is
            nearer, False or -1 if the second is, and 0 for a tie.
        items: for a function, the ids that it can be asked about.
        budget: the most calls to make, answered or not. A call with several questions counts for each, and
            one that meets a rate limit is free. Raise the attribute to go on after `BudgetExceededError`.
        batch_size: the most questions in one call. If a call fails, only its own answers are lost.
        known: answers from an earlier run. They are not asked again, and do not count as questions.
        kind: makes the function a judge of this kind of question. It gets an array of ids for each item as
            shown, such as `anchor, left, right`. For each question it returns the id that it picks, or "left",
            "middle" or "right", and for preferences also "tie". Anything else is no answer.
        both_orders: show every question with each option first, which takes two calls, or three for three options.
        concurrency: the most calls at a time, each in a thread.
        retries: how often to ask again after an exception, with growing pauses, or after no answer. Then
            a call of one question is skipped, and the exception of a larger one is raised.
        store: a path or URL of a store, which gets each call's answers before the next call takes its place.
            The answers that it holds already are not asked again, and their calls count against the budget.
        storage_options: for the store's file system.

    Attributes:
        n_questions: how many questions `source` has answered.
        n_calls: how much of the budget is spent.
    """

    _public_name = "dcomp.oracles:Active"

    def __init__(
        self,
        source: Oracle | Callable[..., Any],
        items: Any = None,
        *,
        budget: int | None = None,
        batch_size: int = 100_000,
        known: Comparisons | None = None,
        kind: str | None = None,
        both_orders: bool = False,
        concurrency: int = 1,
        retries: int = 0,
        store: Url | None = None,
        storage_options: StorageOptions = None,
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
        check_count("`concurrency=`", concurrency)
        check_count("`retries=`", retries, least=0)
        if concurrency > MOST_CALLS:
            raise InputError(f"`concurrency=` is at most {MOST_CALLS:,}, not {concurrency:,}.")
        self.budget, self.batch_size, self.n_questions, self.n_calls = budget, batch_size, 0, 0
        self.kind = None if kind is None else check_kind(kind)
        self.both_orders, self.concurrency, self.retries = bool(both_orders), concurrency, retries
        self._log: list[Block] = []
        self._store: AnswerStore | None = None
        self._skipped: list[Questions] = []
        self._purpose, self._spare_answers, self._stored_calls, self._has_answered = CHOSEN, 0, 0, False
        self._source, self._memory, self._lock = source, Memory(), threading.RLock()
        if items is not None:
            # The function gets the very ids that it was given, such as "7", not their normal form.
            given = np.fromiter(items, object, len(items))
            self._ids = np.empty(len(items), self.items.dtype if _all_integers(given) else object)
            self._ids[codes_of(self.items, given)] = given
        if known is not None and self.kind is None:
            self._learn(known)
        elif known is not None:
            self._log.append(active_log.gathered(known, self._kind, self.items, "The known answers"))
        if store is not None:
            self._resume(os.fspath(store), storage_options)
        if self._log and self._kind in BASIC_KINDS:
            self._learn(self._table(self._log))

    def compare(self, near1: CodeArray, near2: CodeArray, far1: CodeArray, far2: CodeArray) -> Signs:
        if self._kind not in BASIC_KINDS:
            raise InputError(
                f"A judge of {self.kind} questions cannot compare two given pairs. Collect its answers first, with "
                "dcomp.collect or its sample method, and give the method those."
            )
        shaped = np.broadcast_arrays(near1, near2, far1, far2)
        codes = [column.ravel() for column in shaped]
        keys, turns = question_keys(*codes)
        with self._lock:
            signs = self._memory.recall(keys)
            open_rows = np.flatnonzero((signs == UNKNOWN) & (turns != 0))
            if len(open_rows):
                rows = open_rows[np.sort(np.unique(keys[open_rows], return_index=True)[1])]
                asked = [column[rows] for column in codes]
                if self._is_plain:
                    self._ask(asked, keys[rows], turns[rows])
                else:
                    self._ask_all(np.column_stack(_as_triplets(*asked) if self.kind == "triplet" else asked))
                signs[open_rows] = self._memory.recall(keys[open_rows])
                signs[signs == UNKNOWN] = 0  # Only a sample skips questions, and it gives no row for a tie.
        return (signs * turns).reshape(shaped[0].shape)

    def answer(self, trials: pd.DataFrame) -> Comparisons:
        """Put a trial list from `dcomp.ask` to the judge, and return its answers. Catch trials are left out."""
        check_type(trials, pd.DataFrame, "a trial list from dcomp.ask")
        kinds = [kind for kind, columns in SHOWN.items() if set(columns) <= set(trials.columns)]
        # A list of triplets has the columns of preferences too.
        if self.kind is None or self.kind not in kinds[: 1 if self.kind == PREFERENCE else None]:
            advice = (
                f"Make the oracle with {arguments(kind=kinds[0])}" if kinds else "Give a list from dcomp.ask"
            )
            raise InputError(f"This oracle cannot answer a list with {name_some(trials.columns)}. {advice}.")
        ids = trials[list(SHOWN[self.kind])]
        questions = np.column_stack([codes_of(self.items, column) for _, column in ids.items()])
        if (questions < 0).any():
            raise InputError(
                f"The list names other items: {name_some(pd.unique(ids.to_numpy()[questions < 0]))}."
            )
        notes = pa.table(
            {
                name: canonical(trials.get(name, [None] * len(trials))).cast(pa.string())
                for name in (PURPOSE, CANDIDATE)
            }
        )
        sound = ~repeats_an_item(list(questions.T), self.kind)
        with self._lock:
            before = len(self._log)
            self._put(questions[sound], notes.filter(sound))
            return self._table(self._log[before:])

    @property
    def answers(self) -> Comparisons:
        """Every answer so far, in the oracle's `kind`, or else as quadruplets. A tie is one vote each way."""
        with self._lock:
            if self.kind is not None:
                return self._table(self._log)
            keys, signs = self._memory.contents()
        turned = keys << 32 | keys >> 32
        rows = np.sort(np.concatenate([keys[signs >= 0], turned[signs <= 0]]))
        columns = [(rows >> shift).astype(np.uint16) for shift in (48, 32, 16, 0)]
        blocks = [
            Block([column[first : first + PARTITION_ROWS] for column in columns])
            for first in range(0, max(len(rows), 1), PARTITION_ROWS)
        ]
        return Comparisons("quadruplet", self.items, list(map(Partition.holding, blocks)), n_rows=len(rows))

    @property
    def skipped(self) -> pd.DataFrame:
        """The questions that got no answer, with their items as shown. `answer` takes them, to ask again."""
        columns = SHOWN[self._kind]
        codes = np.concatenate([np.zeros((0, len(columns)), np.int32), *self._skipped])
        return pd.DataFrame({name: self.items[each] for name, each in zip(columns, codes.T, strict=True)})

    def sample(self, kind: str = "triplet", n_questions: int | None = None, **options: Any) -> Comparisons:
        """Like any oracle's sample, but asked here and now: a worker's copy could not keep count."""
        if self.kind == PREFERENCE:
            raise InputError("Give a judge of preferences to dcomp.collect, and its answers to dcomp.Scale.")
        lazy = super().sample(kind, n_questions, **options)
        self._purpose = RANDOM
        try:
            with where_asked(self):
                blocks = [compute(load) for load in map_blocks(lazy, "ask-questions", _itself)]
        finally:
            self._purpose = CHOSEN
        return Comparisons(
            kind, self.items, list(map(Partition.holding, blocks)), n_rows=sum(map(len, blocks))
        )

    def _ask(self, codes: list[CodeArray], keys: Keys, turns: Signs) -> None:
        allowed = self._allowed(len(keys))
        for first in range(0, allowed, self.batch_size):
            batch = slice(first, min(first + self.batch_size, allowed))
            asked = [column[batch] for column in codes]
            self.n_calls += len(asked[0])
            if isinstance(self._source, Oracle):
                signs, replies = self._source.compare(*asked), None
            else:
                replies = as_replies(self._source(*(self._ids[column] for column in asked)))
                signs = as_signs(replies, len(asked[0]))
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
            raise self._over_budget()

    @property
    def _kind(self) -> str:
        return self.kind or "quadruplet"

    @property
    def _n_orders(self) -> int:
        return n_options(self._kind) if self.both_orders else 1

    @property
    def _is_plain(self) -> bool:
        """Without the options of a judge, millions of questions go straight to the source and into memory."""
        return not (self.kind or self.both_orders or self.concurrency > 1 or self.retries or self._store)

    def _options(self, kind: str, shown: list[Codes]) -> Picks:
        """What `sample` needs: the option picked, or -1."""
        if kind in BASIC_KINDS or kind != self.kind:
            return true_option(self, kind, shown)
        with self._lock:
            _, is_known, hashes = active_log.majority_picks(kind, active_log.joined(kind, self._log), shown)
            rows = np.unique(hashes, return_index=True)[1]
            self._ask_all(np.column_stack(shown)[np.sort(rows[~is_known[rows]])])
            return active_log.majority_picks(kind, active_log.joined(kind, self._log), shown)[0]

    def _ask_all(self, questions: Questions) -> None:
        """A method's own questions, which come in an order that says something about the answer."""
        questions = questions.astype(np.int32)
        if self.kind is not None:
            steps = question_hashes(Block(list(questions.T)), self.kind) % np.uint64(n_options(self.kind))
            questions = rotated(questions, self.kind, steps.astype(np.intp))
        notes = {
            PURPOSE: pa.repeat(self._purpose, len(questions)),
            CANDIDATE: pa.nulls(len(questions), pa.string()),
        }
        self._put(questions, pa.table(notes), must_answer=self._purpose != RANDOM)

    def _put(self, questions: Questions, notes: pa.Table, *, must_answer: bool = False) -> None:
        """Ask within the budget, and keep the answers."""
        n_orders, allowed = self._n_orders, self._allowed(len(questions))
        origins = np.arange(allowed).repeat(n_orders)
        shown = rotated(questions[origins], self._kind, np.tile(np.arange(n_orders), allowed))
        calls = self._call(shown, notes.take(origins))
        missing = questions[:allowed][(calls.picks == NO_ANSWER).reshape(-1, n_orders).all(axis=1)]
        if len(missing):
            self._skipped.append(missing.astype(np.int32))
        if allowed < len(questions):
            raise self._over_budget()
        if not len(missing):
            return
        summary = (
            f"The judge gave no answer to {len(missing):,} of {counted(len(questions), 'question')}, such as "
            f"the one about {name_some(self.items[missing[0]])}."
        )
        if not must_answer:
            cause = f" The last error was {calls.error!r}." if calls.error else ""
            return warn(f"{summary} Its attribute `skipped` lists them.{cause}")
        if calls.error or not self._allowed(1):
            raise calls.error or self._over_budget()
        choices = "an id shown, or its side" if self.kind else "True or +1, False or -1, or 0 for a tie"
        raise InputError(f"{summary} Answer {choices}. The other answers are kept.")

    def _call(self, shown: Questions, notes: pa.Table) -> Calls:
        kind, before = self._kind, self.n_calls
        judge = Judge(self._source, getattr(self, "_ids", np.empty(0)), kind, self.kind is None)
        left = math.inf if self.budget is None else self.budget - before
        limits = Limits(self.batch_size, self.concurrency, self.retries, left)
        calls = Calls(len(shown), lambda rows: judge.picks(shown[rows]), limits, self._has_answered)
        blocks: list[Block] = []
        unsaved: list[tuple[Comparisons, str]] = []

        def save() -> None:
            while self._store is not None and unsaved:
                self._store.append(*unsaved[0])
                del unsaved[0]

        def keep(rows: Rows, picks: Picks) -> None:
            blocks.append(active_log.as_block(kind, shown[rows], picks, notes.take(rows)))
            self._count(len(rows))
            if self._store is not None:
                n_calls, self._stored_calls = before + calls.made - self._stored_calls, before + calls.made
                table = active_log.for_store(kind, self.items, blocks[-1], n_calls)
                unsaved.append((table, f"active-{uuid.uuid4().hex}"))
                save()

        try:
            calls.run(keep)
        finally:
            self.n_calls, self._has_answered = before + calls.made, calls.has_answered
            if blocks and kind in BASIC_KINDS:
                self._remember(Block.joined(blocks))
            if blocks and self.kind is not None:
                self._log.append(Block.joined(blocks))
            save()  # Ctrl-C may have cut an append short.
        return calls

    def _refused_items(self, least: int) -> pd.Index:
        """The items that are in at least so many skipped questions, and in no answer."""
        skips = np.zeros(len(self.items), np.int64)
        for questions in self._skipped:
            skips += np.bincount(questions.ravel(), minlength=len(skips))
        for block in self._log:
            skips[np.concatenate(block.codes)] = 0
        return self.items[skips >= least]

    def _remember(self, block: Block) -> None:
        keys, turns = question_keys(*(block.codes[at] for pair in KINDS[self._kind].pairs for at in pair))
        keys, question = np.unique(keys, return_inverse=True)
        self._memory.store(keys, np.sign(np.bincount(question, turns)).astype(np.int8))

    def _count(self, n_answers: int) -> None:
        whole, self._spare_answers = divmod(self._spare_answers + n_answers, self._n_orders)
        self.n_questions += whole

    def _resume(self, url: str, storage_options: StorageOptions) -> None:
        self._store = _answer_store(url, storage_options)
        if (held := self._store.held()) is not None:
            self._log.append(active_log.gathered(held, self._kind, self.items, "The store's answers"))
            self._count(len(self._log[-1]) - self._log[-1].carried[POSITION].null_count)
            self.n_calls = self._stored_calls = active_log.calls_behind(held)

    def _table(self, blocks: list[Block]) -> Comparisons:
        return active_log.as_table(self._kind, self.items, active_log.joined(self._kind, blocks))

    def _allowed(self, wanted: int) -> int:
        """How many of these questions the budget still pays for, if none needs a retry."""
        if self.budget is None:
            return wanted
        return min(wanted, max(self.budget - self.n_calls, 0) // self._n_orders)

    @property
    def _planned(self) -> int | None:
        """How many questions a method may plan on. With retries, a tenth of the budget is held back for them."""
        if self.budget is None:
            return None
        return (self.budget - bool(self.retries) * self.budget // 10) // self._n_orders

    @property
    def _unit(self) -> str:
        return "questions" if self._is_plain else "calls"

    def _over_budget(self) -> BudgetExceededError:
        return BudgetExceededError(
            f"The budget of {self.budget:,} {self._unit} is spent, and the method needs more. "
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

    @staticmethod
    def _packed(fields: Fields) -> Fields:
        del fields["_lock"]
        return fields | {
            "_memory": fields["_memory"].contents(),
            "_log": [(block.codes, block.counts, block.carried) for block in fields["_log"]],
            "_store": fields["_store"] and tuple(fields["_store"]),
        }

    @staticmethod
    def _unpacked(fields: Fields) -> Fields:
        memory, log = Memory(), [Block(*block) for block in fields["_log"]]
        memory.store(*fields["_memory"])
        store = fields["_store"] and _answer_store(*fields["_store"])
        return fields | {"_memory": memory, "_log": log, "_store": store, "_lock": threading.RLock()}

    def __setstate__(self, state: Fields) -> None:
        super().__setstate__(state)
        if "n_calls" not in state:  # Its budget counted answered questions.
            self.n_calls = self._stored_calls = self.n_questions * self._n_orders + self._spare_answers
            self.budget = self.budget and self.budget * self._n_orders

    def __repr__(self) -> str:
        budget = "" if self.budget is None else f" of {self.budget:,}"
        return f"<Active oracle of {len(self.items):,} items; {self.n_calls:,}{budget} {self._unit} so far>"


def where_asked(source: object) -> AbstractContextManager[Any]:
    """A block in which tasks that ask an active oracle run in this thread, where it can keep its count."""
    return dask.config.set(scheduler="sync") if isinstance(source, Active) else nullcontext()


def _answer_store(url: str, storage_options: StorageOptions) -> AnswerStore:
    from dcomp.data.oracles.active_store import AnswerStore

    return AnswerStore(url, storage_options)


def _as_triplets(a: CodeArray, b: CodeArray, c: CodeArray, d: CodeArray) -> list[CodeArray]:
    first_is_shared = (a == c) | (a == d)
    anchor, left = np.where(first_is_shared, a, b), np.where(first_is_shared, b, a)
    if not ((anchor == c) | (anchor == d)).all():
        raise InputError(
            "This method compares pairs that share no item, which a judge of triplets cannot. Give it "
            '`kind="quadruplet"`, or collect its answers first and give the method those.'
        )
    return [anchor, left, np.where(anchor == c, d, c)]


def _itself(block: Block) -> Block:
    return block


def _all_integers(ids: NDArray[np.object_]) -> bool:
    return all(isinstance(item, int | np.integer) for item in ids)
