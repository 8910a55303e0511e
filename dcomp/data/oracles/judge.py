"""Putting questions to a function or an oracle as a person would see them, and reading its replies."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.data.oracles.active_memory import UNKNOWN, Signs
from dcomp.data.oracles.base import Oracle
from dcomp.data.oracles.calling import NO_ANSWER, TIE, Picks
from dcomp.data.oracles.sampling import true_option
from dcomp.data.table.kinds import BASIC_KINDS, KINDS, PREFERENCE, TIE_WORDS, fold
from dcomp.errors import InputError

Questions = NDArray[np.int32]
"""A row of item codes for each question, in the order shown."""


def option_columns(kind: str) -> NDArray[np.int64]:
    """For each option from left to right, the columns of its items."""
    return np.array(KINDS[kind].options)


def rotated(questions: Questions, kind: str, steps: NDArray[np.integer]) -> Questions:
    """Each question with its options moved to the left by so many places, and round."""
    columns = option_columns(kind)
    order = (np.arange(len(columns)) + steps[:, None]) % len(columns)
    shown = questions.copy()
    shown[:, columns] = questions[:, columns][np.arange(len(questions))[:, None], order]
    return shown


class Judge(NamedTuple):
    """`ids` are what a function gets for the codes. With `by_sign`, it answers quadruplets by +1, -1 or 0."""

    source: Oracle | Callable[..., Any]
    ids: NDArray[Any]
    kind: str
    by_sign: bool

    def picks(self, questions: Questions) -> Picks:
        """One call."""
        if isinstance(self.source, Oracle):
            picks = true_option(self.source, self.kind, list(questions.T))
            return np.where(picks < 0, np.int8(TIE), picks) if self.kind in BASIC_KINDS else picks
        shown = self.ids[questions]
        reply = self.source(*shown.T.copy())
        if self.by_sign:
            signs = as_signs(as_replies(reply), len(questions))
            return np.select([signs == 1, signs == -1, signs == 0], [0, 1, TIE], NO_ANSWER).astype(np.int8)
        replies = (
            list(reply) if isinstance(reply, list | tuple) else np.asarray(reply, object).ravel().tolist()
        )
        _check_shape((len(replies),), len(questions))
        kind = KINDS[self.kind]
        options = shown[:, kind.anchors :].tolist() if kind.picks_an_item else [[]] * len(shown)
        return np.array([self._option(*each) for each in zip(replies, options, strict=True)], np.int8)

    def _option(self, reply: object, ids: list[Any]) -> int:
        """An id goes before the word for a side, which an item may also be called."""
        if isinstance(reply, bool) or not isinstance(reply, str | Real):
            return NO_ANSWER
        text, words = str(reply).strip(), KINDS[self.kind].sides
        named = [at for at, item in enumerate(ids) if reply == item or text == str(item).strip()]
        if not named and self.kind == PREFERENCE and fold(text) in TIE_WORDS:
            return TIE
        return named[0] if named else words.index(text.lower()) if text.lower() in words else NO_ANSWER


def as_replies(reply: Any) -> NDArray[Any]:
    # In a list of numbers, NumPy would turn False into 0, which is a tie.
    return np.asarray(reply, object if isinstance(reply, list | tuple) else None)


def as_signs(replies: NDArray[Any], count: int) -> Signs:
    _check_shape(replies.shape, count)
    replies = replies.ravel()
    if replies.dtype == bool:
        return np.where(replies, np.int8(1), np.int8(-1))
    if replies.dtype == object:
        replies = np.array(
            [-1 if reply is False or reply is np.False_ else reply for reply in replies], object
        )
    return np.select([replies == sign for sign in (1, -1, 0)], [np.int8(1), np.int8(-1), np.int8(0)], UNKNOWN)


def _check_shape(shape: tuple[int, ...], count: int) -> None:
    if shape != (count,) and (shape, count) != ((), 1):
        raise InputError(
            f"The function was asked {count:,} questions, and returned the shape {shape}. Return one "
            "answer for each. For a function that takes one question at a time, pass np.vectorize(f, otypes=[object])."
        )
