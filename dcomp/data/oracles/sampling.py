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
from dcomp.data.table.kinds import TRIPLE_KINDS, check_kind, n_options
from dcomp.data.table.partition import Partition
from dcomp.data.table.questions import picked_first
from dcomp.errors import InputError

MOST_ROWS = 10**12
_ROWS_AT_ONCE = 2**18


class Answering(Protocol):
    """What sampling needs of an `Oracle`."""

    items: pd.Index

    def compare(self, near1: Any, near2: Any, far1: Any, far2: Any) -> NDArray[np.int8]: ...


class _Survey(NamedTuple):
    kind: str
    possible: int
    flip: float
    repeats: int
    seed: int


def possible_questions(kind: str, n: int) -> int:
    if kind == "triplet":
        return n * math.comb(max(n - 1, 0), 2)
    return math.comb(n, 3) if kind in TRIPLE_KINDS else math.comb(math.comb(n, 2), 2)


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
        raise InputError(f"A comparison needs 3 items, but there are only {len(oracle.items)}.")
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

    survey = _Survey(kind, possible, float(flip), int(repeats), seed_from(random_state))
    parts = int(npartitions or math.ceil(rows / PARTITION_ROWS))
    bounds = [rows * part // parts for part in range(parts + 1)]
    shared = (Shared(oracle),)
    partitions = [Partition(partial(_load, survey, *span), shared) for span in itertools.pairwise(bounds)]
    return Comparisons(kind, oracle.items, partitions)


def _load(survey: _Survey, start: int, stop: int, carried: Sequence[str], oracle: Answering) -> Block:
    bounds = [start, *range(start + _ROWS_AT_ONCE, stop, _ROWS_AT_ONCE), stop]
    return Block.joined([Block(_answer(survey, oracle, *span)) for span in itertools.pairwise(bounds)])


def _answer(survey: _Survey, oracle: Answering, start: int, stop: int) -> Sequence[Codes]:
    shape = {"triplet": kernels.TRIPLET, "quadruplet": kernels.QUADRUPLET}.get(survey.kind, kernels.TRIPLE)
    numbered = survey.possible if survey.possible <= kernels.MOST_NUMBERED else 0
    shown = list(
        kernels.draw_questions(shape, len(oracle.items), numbered, survey.repeats, survey.seed, start, stop)
    )
    # An active oracle may answer a question about three items whole.
    picked = getattr(oracle, "_options", partial(true_option, oracle))(survey.kind, shown)
    if survey.flip:
        kernels.flip_answers(picked, n_options(survey.kind), survey.flip, survey.seed, start)
    answered = picked >= 0
    return [column[answered] for column in picked_first(shown, picked, survey.kind)]


def true_option(oracle: Answering, kind: str, shown: list[Codes]) -> NDArray[np.int8]:
    """The option that the oracle picks, from 0, or -1 where a tie leaves none."""
    if kind in TRIPLE_KINDS:
        a, b, c = shown
        at_a, at_b, at_c = oracle.compare(a, b, a, c), oracle.compare(b, c, b, a), oracle.compare(c, a, c, b)
        # The centre is the nearer option for both others, and the odd one the farther.
        toward = 1 if kind == "most-central" else -1
        wins = [
            (before == toward) & (after == -toward)
            for before, after in [(at_c, at_b), (at_a, at_c), (at_b, at_a)]
        ]
        return np.select(wins, [np.int8(0), np.int8(1), np.int8(2)], np.int8(-1))
    signs = oracle.compare(*(shown if kind == "quadruplet" else [shown[0], shown[1], shown[0], shown[2]]))
    return np.asarray((signs < 0).view(np.int8) - (signs == 0).view(np.int8))
