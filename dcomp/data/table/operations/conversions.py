"""The same answers in another kind."""

import copy
from functools import partial

import numpy as np

from dcomp.data.table.base import AnyTable, with_row_count
from dcomp.data.table.block import Block
from dcomp.data.table.graph import Step, after
from dcomp.data.table.kinds import BASIC_KINDS, KINDS, Places, check_kind, triplets_per_answer
from dcomp.errors import InputError


def converted(table: AnyTable, kind: str) -> AnyTable:
    """The same answers in another kind."""
    result = copy.copy(table)
    for step in conversion_steps(table.kind, check_kind(kind), table.asked):
        result = after(result, step)
    result.kind = kind
    if table.known_rows is not None and (kind == table.kind or table.asked != "quadruplet"):
        before, now = (
            1 if name == table.asked else triplets_per_answer(table.asked) for name in (table.kind, kind)
        )
        return with_row_count(result, table.known_rows * now // before)
    return result


def conversion_steps(kind: str, target: str, asked: str) -> list[Step]:
    """The steps from one kind to another. Every route passes through triplets."""
    if kind == target:
        return []
    if target not in (*BASIC_KINDS, asked):
        raise InputError(
            f"{kind} answers cannot be turned into {target} answers: a row does not say which of "
            "its items would have been picked. Convert them to triplet or quadruplet."
        )
    return _to_triplets(kind, target) + _from_triplets(target)


def with_row_per_answer(table: AnyTable) -> AnyTable:
    """The table in the kind that was asked, if a conversion made several rows of each answer."""
    return converted(table, table.asked) if triplets_per_answer(table.asked) > 1 else table


def _to_triplets(kind: str, target: str) -> list[Step]:
    if kind in BASIC_KINDS:
        return [_quadruplets_to_triplets] if kind == "quadruplet" else []
    declared = KINDS[kind]
    if declared.pairs and not declared.triplets:
        raise InputError(
            f"{kind} answers cannot be turned into {target} answers, which would not tell the question that was "
            "asked. Fit a space to them, and give the method that."
        )
    return [partial(_implied, declared.triplets)]


def _from_triplets(kind: str) -> list[Step]:
    if kind in BASIC_KINDS:
        return [_triplets_to_quadruplets] if kind == "quadruplet" else []
    return [partial(_restored, KINDS[kind].triplets)]


def _implied(triplets: tuple[Places, ...], block: Block) -> Block:
    rows = np.arange(len(block))
    repeated = Block([rows], block.counts, block.carried).take(np.tile(rows, len(triplets)))
    columns = zip(*triplets, strict=True)
    return repeated.with_codes(*(np.concatenate([block.codes[at] for at in each]) for each in columns))


def _restored(triplets: tuple[Places, ...], block: Block) -> Block:
    """The inverse of `_implied`. An answer's two triplets have the others swapped, and the inequality keeps one."""
    rows = block.with_codes(*(block.codes[at] for at in np.argsort(triplets[0])))
    return rows if len(triplets) == 1 else rows.take(rows.codes[1] < rows.codes[2])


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
