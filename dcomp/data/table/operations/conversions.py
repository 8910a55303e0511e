"""The same answers in another kind."""

import copy
from functools import partial

import numpy as np

from dcomp.data.table.base import AnyTable, with_row_count
from dcomp.data.table.block import Block
from dcomp.data.table.graph import Step, after
from dcomp.data.table.kinds import TRIPLE_KINDS, check_kind
from dcomp.errors import InputError


def converted(table: AnyTable, kind: str) -> AnyTable:
    """The same answers in another kind."""
    result = copy.copy(table)
    for step in conversion_steps(table.kind, check_kind(kind), table.asked):
        result = after(result, step)
    result.kind = kind
    if table.known_rows is not None and (kind == table.kind or table.asked != "quadruplet"):
        rows_per_answer = {name: 1 if name == table.asked else 2 for name in (kind, table.kind)}
        ratio = rows_per_answer[kind] / rows_per_answer[table.kind] if table.asked in TRIPLE_KINDS else 1
        return with_row_count(result, int(table.known_rows * ratio))
    return result


def conversion_steps(kind: str, target: str, asked: str) -> list[Step]:
    """The steps from one kind to another. Every route passes through triplets."""
    if kind == target:
        return []
    if target in TRIPLE_KINDS and target != asked:
        raise InputError(
            f"{kind} answers cannot be turned into {target} answers: a row does not say which of "
            "its items would have been picked. Convert them to triplet or quadruplet."
        )
    to_triplets: dict[str, list[Step]] = {
        "triplet": [],
        "quadruplet": [_quadruplets_to_triplets],
        "most-central": [partial(_two_triplets_each, (1, 0, 2), (2, 0, 1))],
        "odd-one-out": [partial(_two_triplets_each, (1, 2, 0), (2, 1, 0))],
    }
    from_triplets: dict[str, list[Step]] = {
        "triplet": [],
        "quadruplet": [_triplets_to_quadruplets],
        "most-central": [_back_to_most_central],
        "odd-one-out": [_back_to_odd_one_out],
    }
    return to_triplets[kind] + from_triplets[target]


def _two_triplets_each(first: tuple[int, ...], second: tuple[int, ...], block: Block) -> Block:
    rows = np.arange(len(block))
    doubled = Block([rows], block.counts, block.carried).take(np.concatenate([rows, rows]))
    columns = zip(first, second, strict=True)
    return doubled.with_codes(*(np.concatenate([block.codes[one], block.codes[two]]) for one, two in columns))


def _triplets_to_quadruplets(block: Block) -> Block:
    anchor, near, far = block.codes
    return block.with_codes(anchor, near, anchor, far)


def _quadruplets_to_triplets(block: Block) -> Block:
    near1, near2, far1, far2 = block.codes
    first_shared = (near1 == far1) | (near1 == far2)
    second_shared = (near2 == far1) | (near2 == far2)
    anchor = np.where(first_shared, near1, near2)
    near = np.where(first_shared, near2, near1)
    far = np.where(far1 == anchor, far2, far1)
    return block.with_codes(anchor, near, far).take(first_shared | second_shared)


# Each answer became two triplets with the others swapped: the inequality keeps one of the two.
def _back_to_most_central(block: Block) -> Block:
    anchor, near, far = block.codes
    return block.with_codes(near, anchor, far).take(anchor < far)


def _back_to_odd_one_out(block: Block) -> Block:
    anchor, near, far = block.codes
    return block.with_codes(far, anchor, near).take(anchor < near)
