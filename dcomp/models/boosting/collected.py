"""Which of some triplets a table holds, so that an explanation can tell them from inferred ones."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.ids import codes_of
from dcomp.data.table.questions import combined


def is_collected(answers: Comparisons, triplets: pd.DataFrame) -> NDArray[np.bool_]:
    """For rows of item, near and far: whether most votes of the table on that question say so."""
    item, near, far = (codes_of(answers.items, triplets[name]) for name in ("item", "near", "far"))
    if not len(item):
        return np.zeros(0, bool)
    wanted, rows = np.unique(_keys(item, near, far), return_inverse=True)
    parts = map_blocks(answers.to_kind("triplet"), "find-reasons", _leads, Shared(wanted).node())
    leads = compute(tree_reduce("sum-reasons", sum, parts), "Looking for the comparisons")
    return np.asarray(np.sign(leads[rows]) == np.where(near < far, 1, -1))


def _keys(anchor: NDArray[np.int32], near: NDArray[np.int32], far: NDArray[np.int32]) -> NDArray[np.uint64]:
    return combined(np.zeros(len(anchor), np.uint64), anchor, np.minimum(near, far), np.maximum(near, far))


def _leads(block: Block, wanted: NDArray[np.uint64]) -> NDArray[np.float64]:
    """For each wanted question, the votes for the lower code less those for the higher."""
    anchor, near, far = block.codes
    at = pd.Index(wanted).get_indexer(pd.Index(_keys(anchor, near, far)))
    found = at >= 0
    signed = np.where(near < far, block.votes, -block.votes)
    return np.asarray(np.bincount(at[found], signed[found], len(wanted)), float)
