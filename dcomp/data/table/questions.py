"""The question that a row answers, whichever way it was answered."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hashing import draw, mix
from dcomp.base.runtime.jit import kernel
from dcomp.data.table.block import Block, Codes, frozen
from dcomp.data.table.kinds import TRIAL, TRIPLE_KINDS

Hashes = NDArray[np.uint64]

ANSWER_BITS = 24
"""The low bits of a trial's key come from its answer, and the others from its question."""


def picked_first(shown: Sequence[Codes], picked: NDArray[np.int8], kind: str) -> list[Codes]:
    """The items as shown, put in the kind's order by the option that was picked (from 0)."""
    if kind in TRIPLE_KINDS:
        first, second, third = shown
        chosen = np.where(picked == 0, first, np.where(picked == 1, second, third))
        return [chosen, np.where(picked == 0, second, first), np.where(picked == 2, second, third)]
    if kind == "triplet":
        return [shown[0], *_swapped(shown[1], shown[2], picked == 1)]
    (near1, far1), (near2, far2) = (_swapped(shown[at], shown[at + 2], picked == 1) for at in (0, 1))
    return [near1, near2, far1, far2]


def _swapped(one: Codes, two: Codes, rows: NDArray[np.bool_]) -> tuple[Codes, Codes]:
    """`np.where` branches, and is several times slower when the rows are unpredictable."""
    difference = (one ^ two) * rows
    return one ^ difference, two ^ difference


def repeats_an_item(codes: Sequence[Codes]) -> NDArray[np.bool_]:
    """The rows that compare an item, or a pair, with itself."""
    if len(codes) == 3:
        first, second, third = codes
        repeats: NDArray[np.bool_] = (first == second) | (first == third) | (second == third)
        return repeats
    near1, near2, far1, far2 = codes
    same_pair = ((near1 == far1) & (near2 == far2)) | ((near1 == far2) & (near2 == far1))
    return np.asarray((near1 == near2) | (far1 == far2) | same_pair)


def questions_of(block: Block, kind: str) -> tuple[tuple[Codes, ...], NDArray[np.int8]]:
    """Each row's items in one fixed order for its question, and which option won (from 0)."""
    if kind in TRIPLE_KINDS:
        picked, one, two = block.codes
        low, high = np.minimum(one, two), np.maximum(one, two)
        in_order = np.minimum(picked, low), np.clip(picked, low, high), np.maximum(picked, high)
        return in_order, (picked > low).view(np.int8) + (picked > high).view(np.int8)
    if kind == "triplet":
        anchor, near, far = block.codes
        return (anchor, np.minimum(near, far), np.maximum(near, far)), (near > far).view(np.int8)
    near1, near2, far1, far2 = block.codes
    nearer = np.minimum(near1, near2), np.maximum(near1, near2)
    farther = np.minimum(far1, far2), np.maximum(far1, far2)
    swap = (nearer[0] > farther[0]) | ((nearer[0] == farther[0]) & (nearer[1] > farther[1]))
    pairs = zip(farther + nearer, nearer + farther, strict=True)
    return tuple(np.where(swap, swapped, kept) for swapped, kept in pairs), swap.view(np.int8)


def question_hashes(block: Block, kind: str, seed: int = 0) -> NDArray[np.uint64]:
    """64 random bits for each row, the same for all rows of one question."""
    hashes = np.empty(len(block), np.uint64)
    salt = np.uint64(draw(seed, 0))
    first, second, third, *fourth = block.codes
    if kind in TRIPLE_KINDS:
        _hash_triples(first, second, third, salt, hashes)
    elif kind == "triplet":
        _hash_two_pairs(first, second, first, third, salt, hashes)
    else:
        _hash_two_pairs(first, second, third, fourth[0], salt, hashes)
    return hashes


def asked_hashes(block: Block, kind: str, asked: str, seed: int = 0) -> Hashes:
    """Like `question_hashes`, but by the question that was asked, which may have given several rows."""
    if TRIAL in block.carried:
        return combined(
            np.full(len(block), draw(seed, 0), np.uint64), block.codes[0], trial_keys(block) >> ANSWER_BITS
        )
    if asked in TRIPLE_KINDS and kind != asked:
        # The two triplets of one answer have the same three items. As quadruplets they repeat the anchor.
        return question_hashes(Block([*block.codes[:2], block.codes[-1]]), asked, seed)
    return question_hashes(block, kind, seed)


def trial_keys(block: Block) -> NDArray[np.int64]:
    """For triplets from "pick k of n": equal for the rows of trials with the same question and answer.

    Where the trial is not known, as after an export, a triplet is a trial of its own.
    """
    trials = block.carried.get(TRIAL)
    if trials is not None and not trials.null_count:
        return np.asarray(trials)
    anchor, near, far = *block.codes[:2], block.codes[-1]
    own = question_hashes(Block([anchor, near, far]), "triplet").view(np.int64) << ANSWER_BITS | (near > far)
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
