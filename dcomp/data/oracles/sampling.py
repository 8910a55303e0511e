"""Lazy tables of an oracle's answers to random questions."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import seed_from
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles import sampling_kernels as kernels
from dcomp.data.table.block import PARTITION_ROWS, Block, Codes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import KINDS, Kind, check_kind, compared, n_options, possible_questions
from dcomp.data.table.partition import Partition
from dcomp.data.table.questions import picked_first
from dcomp.errors import InputError

MOST_ROWS = 10**12
_ROWS_AT_ONCE = 2**18


class Answering(Protocol):
    """What sampling needs of an `Oracle`."""

    items: pd.Index

    def compare(self, near1: Any, near2: Any, far1: Any, far2: Any) -> NDArray[np.int8]: ...


class _Simulation(NamedTuple):
    kind: str
    flip: float
    repeats: int
    seed: int


def sample_table(
    oracle: Answering,
    kind: str,
    n_questions: int | None,
    share: float | None,
    flip: float,
    repeats: int,
    random_state: int | None,
    npartitions: int | None,
) -> Comparisons:
    possible = possible_questions(check_kind(kind), len(oracle.items))
    if possible == 0:
        fewest = next(n for n in itertools.count() if possible_questions(kind, n))
        raise InputError(f"A comparison needs {fewest} items, but there are only {len(oracle.items)}.")
    if KINDS[kind].pairs and KINDS[kind].shape is None and possible > kernels.MOST_NUMBERED:
        raise InputError(f"These items allow too many {kind} questions to draw from. Take fewer items.")
    if share is not None and n_questions is None:
        if not 0 < share <= 1:
            raise InputError(f"The share of questions must be above 0 and at most 1, not {share}.")
        n_questions = possible if share == 1 else max(1, round(share * possible))
    elif share is not None or n_questions is None:
        raise InputError("Give either a number of questions or a share of all questions.")
    for name, value in {"questions": n_questions, "repeats": repeats, "partitions": npartitions}.items():
        if value is not None and not (value >= 1 and value % 1 == 0):
            raise InputError(f"The number of {name} must be a whole number of at least 1, not {value}.")
    if not 0 <= flip <= 1:
        raise InputError(f"The flip rate must lie between 0 and 1, not {flip}.")
    rows = int(n_questions) * int(repeats)
    if rows > MOST_ROWS:
        raise InputError(f"That would be {rows:,} rows, and the limit is {MOST_ROWS:,}. Ask fewer questions.")

    survey = _Simulation(kind, float(flip), int(repeats), seed_from(random_state))
    parts = int(npartitions or math.ceil(rows / PARTITION_ROWS))
    bounds = [rows * part // parts for part in range(parts + 1)]
    shared = (Shared(oracle, "oracle"),)
    partitions = [Partition(partial(_load, survey, *span), shared) for span in itertools.pairwise(bounds)]
    return Comparisons(kind, oracle.items, partitions)


def _load(survey: _Simulation, start: int, stop: int, carried: Sequence[str], oracle: Answering) -> Block:
    bounds = [start, *range(start + _ROWS_AT_ONCE, stop, _ROWS_AT_ONCE), stop]
    return Block.joined([Block(_answer(survey, oracle, *span)) for span in itertools.pairwise(bounds)])


def _answer(survey: _Simulation, oracle: Answering, start: int, stop: int) -> Sequence[Codes]:
    shown = drawn_questions(survey.kind, len(oracle.items), survey.repeats, survey.seed, start, stop)
    # An active oracle may answer a question about three items whole.
    picked = getattr(oracle, "_options", partial(true_option, oracle))(survey.kind, shown)
    if survey.flip:
        kernels.flip_answers(picked, n_options(survey.kind), survey.flip, survey.seed, start)
    answered = picked >= 0
    return [column[answered] for column in picked_first(shown, picked, survey.kind)]


def drawn_questions(kind: str, n_items: int, repeats: int, seed: int, start: int, stop: int) -> list[Codes]:
    """The columns of some rows of an endless list, which has each question `repeats` times in a row.

    No question comes up again until all have.
    """
    possible, shape = possible_questions(kind, n_items), KINDS[kind].shape
    if shape is None:
        return _numbered(KINDS[kind], n_items, kernels.draw_numbers(possible, repeats, seed, start, stop))
    numbered = possible if possible <= kernels.MOST_NUMBERED else 0
    return list(kernels.draw_questions(shape, n_items, numbered, repeats, seed, start, stop))


def _numbered(kind: Kind, n_items: int, numbers: NDArray[np.int64]) -> list[Codes]:
    """The questions with these numbers, by the combinatorial number system. Each option must be one item."""
    numbers, anchor = np.divmod(numbers, n_items**kind.anchors)
    columns = [anchor] * kind.anchors
    for size in range(len(kind.options), 0, -1):
        below = np.array([math.comb(item, size) for item in range(n_items)])
        item = below.searchsorted(numbers, "right") - 1
        numbers = numbers - below[item]
        columns.append(item + kind.anchors * (item >= anchor))
    return [column.astype(np.int32) for column in columns]


def true_option(oracle: Answering, kind: str, shown: list[Codes]) -> NDArray[np.int8]:
    """The option whose pair is the nearest, or the farthest, from 0. It is -1 where a tie leaves none."""
    pairs, toward = KINDS[kind].pair_of_option, -1 if KINDS[kind].farthest else 1
    wins = np.ones((len(pairs), len(shown[0])), bool)
    for one, two in reversed(list(itertools.combinations(range(len(pairs)), 2))):
        # Each of three options is shown first once, since a judge may favour that side.
        if (len(pairs) + two - one) % 2 == 0:
            one, two = two, one
        signs = oracle.compare(*(shown[at] for at in compared(pairs[one], pairs[two])))
        wins[one] &= signs == toward
        wins[two] &= signs == -toward
    return np.asarray(sum(won.view(np.int8) * np.int8(at) for at, won in enumerate(wins, 1)) - np.int8(1))
