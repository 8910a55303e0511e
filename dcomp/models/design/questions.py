"""Questions as rows of item codes in the order shown, and drawing them at random."""

import numpy as np
from numpy.typing import NDArray

from dcomp.data.oracles.sampling import drawn_questions
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import COLUMNS, possible_questions
from dcomp.data.table.questions import Hashes, question_hashes, repeats_an_item

Questions = NDArray[np.int32]
Random = np.random.Generator


def width(kind: str) -> int:
    return len(COLUMNS[kind])


def hashes_of(questions: Questions, kind: str) -> Hashes:
    """The same for every way to show a question, and for its answers in a table."""
    return question_hashes(Block(list(questions.T)), kind)


def is_sound(questions: Questions, kind: str) -> NDArray[np.bool_]:
    return ~repeats_an_item(list(questions.T), kind)


def is_first(values: NDArray[np.integer]) -> NDArray[np.bool_]:
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


def uniform(
    kind: str, n_items: int, count: int, random: Random, fixed: tuple[int, NDArray[np.integer]] | None = None
) -> Questions:
    """Independent random questions. `fixed` names a column, and gives the item that each has there."""
    questions = np.empty((count, width(kind)), np.int32)
    rows = np.arange(count)
    while len(rows):
        questions[rows] = random.integers(n_items, size=(len(rows), width(kind)))
        if fixed is not None:
            questions[rows, fixed[0]] = fixed[1][rows]
        rows = rows[~is_sound(questions[rows], kind)]
    return questions


def all_questions(kind: str, n_items: int, random: Random) -> Questions:
    """Every question once, in a random order."""
    total, seed = possible_questions(kind, n_items), int(random.integers(2**62))
    return np.column_stack(drawn_questions(kind, n_items, 1, seed, 0, total))


def levelled(
    have: NDArray[np.float64], need: NDArray[np.float64], count: int, random: Random
) -> NDArray[np.int64]:
    """Whole shares that add up to `count`, and raise the lowest of `(have + share) / need` as far as they can."""
    order = np.argsort(have / need, kind="stable")
    levels = (count + np.cumsum(have[order])) / np.cumsum(need[order])
    wanted = np.maximum(levels.min() * need - have, 0)
    # Rounding the running sum, in a random order, gives each item its share on average.
    order = random.permutation(len(have))
    ends = np.floor(np.cumsum(wanted[order]) + random.random()).astype(np.int64).clip(max=count)
    ends[-1] = count
    shares = np.empty(len(have), np.int64)
    shares[order] = np.diff(ends, prepend=0)
    return shares
