"""The question that a row answers, whichever way it was answered."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import draw, mix
from dcomp.base.runtime.jit import kernel
from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.kinds import (
    ANCHORED,
    KINDS,
    PREFERENCE,
    TRIAL,
    TRIPLE,
    TWO_PAIRS,
    Places,
    triplets_per_answer,
)

Hashes = NDArray[np.uint64]

ANSWER_BITS = 24
"""The low bits of a trial's key come from its answer, and the others from its question."""


def picked_first(shown: Sequence[Codes], picked: NDArray[np.int8], kind: str) -> list[Codes]:
    """The items as shown, put in the kind's order by the option that was picked (from 0)."""
    codes, options = list(shown), KINDS[kind].options
    for option in reversed(range(1, len(options))):
        moves_up = picked >= option
        for one, two in zip(options[option - 1], options[option], strict=True):
            codes[one], codes[two] = _swapped(codes[one], codes[two], moves_up)
    return codes


def _swapped(one: Codes, two: Codes, rows: NDArray[np.bool_]) -> tuple[Codes, Codes]:
    """`np.where` branches, and is several times slower when the rows are unpredictable."""
    difference = (one ^ two) * rows
    return one ^ difference, two ^ difference


def repeats_an_item(codes: Sequence[Codes], kind: str) -> NDArray[np.bool_]:
    """The rows that compare an item, or a pair, with itself: the catch trials."""
    options = KINDS[kind].options
    if KINDS[kind].picks_an_item:
        same = [one == two for one, two in itertools.combinations(codes, 2)]
    else:
        same = [codes[one] == codes[two] for one, two in options]
        same += [
            ((codes[a] == codes[c]) & (codes[b] == codes[d]))
            | ((codes[a] == codes[d]) & (codes[b] == codes[c]))
            for (a, b), (c, d) in itertools.combinations(options, 2)
        ]
    return np.asarray(functools.reduce(np.logical_or, same))


def fails_catch_trial(codes: Sequence[Codes], kind: str) -> NDArray[np.bool_]:
    """The rows whose answer denies that an item is nearest to itself."""
    if KINDS[kind].pair is None:
        return np.zeros(len(codes[0]), bool)
    # A pair is farther if its items differ, and that is reversed where the farthest was asked for.
    picked, *others = ((codes[one] != codes[two]) != KINDS[kind].farthest for one, two in KINDS[kind].pairs)
    return np.asarray(picked & ~np.all(others, axis=0))


def questions_of(block: Block, kind: str) -> tuple[tuple[Codes, ...], NDArray[np.int8]]:
    """Each row's items in one fixed order for its question, and which option won (from 0)."""
    keys = [_option_key(block, columns) for columns in KINDS[kind].options]
    winner = functools.reduce(np.add, [(keys[0] > key).view(np.int8) for key in keys[1:]])
    for one, two in itertools.combinations(range(len(keys)), 2):
        keys[one], keys[two] = np.minimum(keys[one], keys[two]), np.maximum(keys[one], keys[two])
    if not KINDS[kind].picks_an_item:
        keys = [half.astype(np.int32) for key in keys for half in (key >> 32, key)]
    return (*block.codes[: KINDS[kind].anchors], *keys), winner


def _option_key(block: Block, columns: Places) -> NDArray[Any]:
    """A number by which options sort: an item's code, or both codes of a pair with the lower first."""
    one, two = block.codes[columns[0]], block.codes[columns[-1]]
    return one if len(columns) == 1 else np.minimum(one, two).astype(np.int64) << 32 | np.maximum(one, two)


def question_hashes(block: Block, kind: str, seed: int = 0) -> NDArray[np.uint64]:
    """64 random bits for each row, the same for all rows of one question."""
    hashes, salt = np.empty(len(block), np.uint64), np.uint64(draw(seed, 0))
    codes, shape = block.codes, KINDS[kind].shape
    if shape == TRIPLE:
        _hash_triples(codes[0], codes[1], codes[2], salt, hashes)
    elif shape in (ANCHORED, TWO_PAIRS):
        _hash_two_pairs(codes[0], codes[1], codes[2 if shape == TWO_PAIRS else 0], codes[-1], salt, hashes)
    else:
        return combined(np.full(len(block), salt), *questions_of(block, kind)[0])
    return hashes


def asked_hashes(block: Block, kind: str, asked: str, seed: int = 0) -> Hashes:
    """Like `question_hashes`, but by the question that was asked, which may have given several rows."""
    if TRIAL in block.carried:
        anchors = block.codes[: len(block.codes) > 2]
        return combined(
            np.full(len(block), draw(seed, 0), np.uint64), *anchors, trial_keys(block) >> ANSWER_BITS
        )
    if kind != asked and triplets_per_answer(asked) > 1:
        # The two triplets of one answer have the same three items. As quadruplets they repeat the anchor.
        return question_hashes(Block([*block.codes[:2], block.codes[-1]]), asked, seed)
    return question_hashes(block, kind, seed)


def trial_keys(block: Block) -> NDArray[np.int64]:
    """For trials that gave several rows: equal for the rows of trials with the same question and answer.

    Where the trial is not known, as after an export, a row is a trial of its own.
    """
    trials = block.carried.get(TRIAL)
    if trials is not None and not trials.null_count:
        return np.asarray(trials)
    codes = (*block.codes[:2], *block.codes[2:][-1:])
    hashes = question_hashes(Block(codes), "triplet" if len(codes) == 3 else PREFERENCE)
    own = hashes.view(np.int64) << ANSWER_BITS | (codes[-2] > codes[-1])
    return own if trials is None else np.where(trials.is_valid(), trials.fill_null(0), own)


def combined(hashes: Hashes, *columns: NDArray[Any]) -> Hashes:
    """Hashes that also depend on these columns of integers."""
    for column in columns:
        hashes = _mix_in(frozen(hashes, np.uint64), frozen(column.astype(np.uint64, copy=False), np.uint64))
    return hashes


@kernel
def add_pair_hashes(hashes: Hashes, ids: Hashes, first: Codes, second: Codes) -> None:
    """Add a hash of each pair's ids. Sums ignore the order of a pair's items, and of a question's pairs."""
    for row in range(len(hashes)):
        hashes[row] += mix(ids[first[row]] + ids[second[row]])


@kernel
def _mix_in(hashes: Hashes, values: Hashes) -> Hashes:
    mixed = np.empty(len(hashes), np.uint64)
    for row in range(len(hashes)):
        mixed[row] = mix(hashes[row] ^ draw(0, values[row]))
    return mixed


@kernel(inline=True)
def _pair_key(one: np.int32, two: np.int32) -> np.uint64:
    return (np.uint64(min(one, two)) << np.uint64(32)) | np.uint64(max(one, two))


@kernel
def _hash_two_pairs(
    near1: Codes, near2: Codes, far1: Codes, far2: Codes, salt: np.uint64, hashes: NDArray[np.uint64]
) -> None:
    for row in range(len(hashes)):
        one, two = _pair_key(near1[row], near2[row]), _pair_key(far1[row], far2[row])
        hashes[row] = mix(mix(min(one, two) ^ salt) + max(one, two))


@kernel
def _hash_triples(
    first: Codes, second: Codes, third: Codes, salt: np.uint64, hashes: NDArray[np.uint64]
) -> None:
    for row in range(len(hashes)):
        low, high = min(second[row], third[row]), max(second[row], third[row])
        middle = min(max(first[row], low), high)
        ends = _pair_key(min(first[row], low), max(first[row], high))
        hashes[row] = mix(mix(ends ^ salt) + np.uint64(middle))
