"""Preferences that name no winner."""

from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.data.table.base import AnyTable, fact, with_row_count
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.graph import after
from dcomp.data.table.kinds import PREFERENCE, TIE
from dcomp.data.table.questions import questions_of


def tied_rows(block: Block) -> NDArray[np.bool_]:
    if TIE not in block.carried:
        return np.zeros(len(block), bool)
    return np.asarray(block.carried[TIE].cast(pa.bool_()).fill_null(False))


def options_of(block: Block, kind: str) -> tuple[tuple[Codes, ...], NDArray[np.int8]]:
    """As `questions_of`, with a tie of preferences as a third option."""
    question, option = questions_of(block, kind)
    return question, np.where(tied_rows(block), np.int8(2), option) if kind == PREFERENCE else option


def decided(table: AnyTable) -> AnyTable:
    """The same rows, in which ties have no votes. Whatever counts picks takes this, since a tie picks nothing."""
    if table.kind != PREFERENCE or TIE not in table.carried:
        return table
    return fact(table, "without ties", partial(_without_ties, table))


def _without_ties(table: AnyTable) -> AnyTable:
    result = after(table, _silenced, needs=[TIE])
    result.weighted = True
    return result if table.known_rows is None else with_row_count(result, table.known_rows)


def _silenced(block: Block) -> Block:
    return Block(block.codes, block.votes * ~tied_rows(block), block.carried)
