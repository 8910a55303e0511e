"""A tree's revenue on a table of answers, and how many of them it agrees with."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, name_some
from dcomp.models.hierarchy.kernels.ancestors import Ancestors, sum_revenue
from dcomp.models.hierarchy.kernels.pairs import Codes, writable
from dcomp.models.hierarchy.limits import check_votes
from dcomp.models.hierarchy.tree import Tree


class TreeFit(NamedTuple):
    """Sums over quadruplets: the revenue, the votes that the tree agrees with or ties, all votes, and rows."""

    revenue: int
    agreed: int
    tied: int
    votes: int
    rows: int


def leaves_for(tree: Tree, answers: Comparisons) -> Codes:
    """The leaf of each of the table's items."""
    if not isinstance(tree, Tree) or not isinstance(answers, Comparisons):
        raise InputError(
            f"Expected a Tree and then a Comparisons, not {type(tree).__name__} and {type(answers).__name__}. "
            "Tree(linkage, items) wraps a SciPy linkage, and an oracle's sample() gives a table."
        )
    leaves = codes_of(tree.items, answers.items)
    if (leaves < 0).any():
        raise InputError(
            f"The answers name items that the tree does not have: {name_some(answers.items[leaves < 0])}. "
            "Build the tree on all items: the two tables from split() share them."
        )
    return leaves


def measure_tree(tree: Tree, answers: Comparisons) -> TreeFit:
    leaves = leaves_for(tree, answers)
    ancestors = Ancestors.of(tree._children, tree._sizes)
    shared = Shared(ancestors._replace(places=ancestors.places[leaves]), "ancestors")
    parts = map_blocks(answers.to_kind("quadruplet"), "measure-tree", _measure_block, shared.node())
    result = TreeFit(*compute(tree_reduce("measure-tree-total", _add, parts), "Measuring the tree"))
    check_votes(result.votes)
    return result


def _measure_block(block: Block, ancestors: Ancestors) -> list[int]:
    (a, b, c, d), votes = block.codes, block.votes
    places, largest, levels = map(writable, ancestors)
    return [
        *sum_revenue(places, largest, levels, a, b, c, d, votes),
        int(votes.sum(dtype=np.float64)),
        len(block),
    ]


def _add(parts: list[list[int]]) -> list[int]:
    return [sum(column) for column in zip([0] * len(TreeFit._fields), *parts, strict=True)]
