"""The sets of items that answers hold together, where an item or two in common are not enough.

Two sets that share one item can turn about it, and with two they can be mirrored, without changing any answer.
Such items are a vertex cut of the graph that links the items of each row. A sample of the rows proposes cuts,
and a pass over all rows checks them, so no set is ever split by the luck of the sample.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.storage.shared import Shared
from dcomp.data.table.base import Table, fact
from dcomp.data.table.block import Block, Codes
from dcomp.data.table.graph import after
from dcomp.data.table.parts import parts_of
from dcomp.data.table.samples import bounded_sample

Graph = Any
Labels = NDArray[np.integer]

MOST_SHARED_ITEMS = 2
#: Any item with one answer hangs by two others. A set counts if so many of its items have so many partners each.
FEWEST_ITEMS, FEWEST_PARTNERS = 6, 5
_ROWS_AN_ITEM, _FEWEST_ROWS, _MOST_ROWS = 4, 2**16, 2**19
_MOST_SEARCHES, _WALK_STEPS, _ROUNDS = 64, 30, 4


def firm_parts(table: Table) -> Labels:
    """A label for each item. An item that two sets share goes to the one in which it has more partners."""
    return fact(table, "firm parts", lambda: _firm_parts(table))


def _firm_parts(table: Table) -> Labels:
    roots = parts_of(table).roots
    # With more items, a sample that one task can hold shows too few partners of each.
    if not 2 * FEWEST_ITEMS <= len(roots) <= _MOST_ROWS // 2:
        return roots
    graph, is_whole = sampled_graph(table)
    sides, cut = _sides(graph)
    if not is_whole and _splits(sides, roots).any():
        # The few rows that link two sides are the very ones that a sample misses.
        graph = graph + sampled_graph(after(table, _between, inputs=[Shared(sides, "sides")]))[0]
        sides, cut = _sides(graph)
    if not cut.any():
        return roots
    pieces = parts_of(after(table, _without, inputs=[Shared(cut, "cut-items")])).roots
    cores = np.where(sides >= 0, pieces, -1)
    split = _splits(cores, roots)
    labels = adopted(np.where(split & np.isin(pieces, cores), pieces, -1), graph)
    return np.where(split, np.where(labels >= 0, labels, pieces), roots)


def sampled_graph(table: Table) -> tuple[Graph, bool]:
    """Which items share a row of a sample, as a symmetric sparse matrix, and whether that was the whole table."""
    from scipy.sparse import coo_array

    n_items = len(table.items)
    sample = bounded_sample(table, int(np.clip(_ROWS_AN_ITEM * n_items, _FEWEST_ROWS, _MOST_ROWS)))
    codes = sample.block.take(sample.block.votes > 0).codes
    ends = np.hstack([np.array(pair) for pair in itertools.permutations(codes, 2)])
    ends = ends[:, ends[0] != ends[1]]
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (n_items, n_items))
    return graph.tocsr(), sample.share == 1


def adopted(labels: Labels, graph: Graph) -> Labels:
    """Items with the label -1 take the one that most of their partners have, if any lie within a few links."""
    from scipy.sparse import coo_array

    labels = labels.copy()
    for _ in range(_ROUNDS):
        having, lacking = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0)
        if not len(having) or not len(lacking):
            break
        members = coo_array((np.ones(len(having)), (having, labels[having])), (len(labels), labels.max() + 1))
        votes = (graph[lacking] @ members).tocoo()
        order = np.lexsort([votes.col, -votes.data, votes.row])
        rows, first = np.unique(votes.row[order], return_index=True)
        labels[lacking[rows]] = votes.col[order[first]]
    return labels


def _splits(sides: Labels, roots: Codes) -> NDArray[np.bool_]:
    """Whether each item's connected part holds several sides."""
    one_each = np.unique(sides, return_index=True)[1]
    return np.asarray(np.bincount(roots[one_each[sides[one_each] >= 0]], minlength=len(roots))[roots] > 1)


def _sides(graph: Graph) -> tuple[Labels, NDArray[np.bool_]]:
    """Each item's side, or -1 if it has few partners or is in a cut, and whether it is in one."""
    sides, cut = np.full(graph.shape[0], -1), np.zeros(graph.shape[0], bool)
    waiting = _sets(graph, np.flatnonzero(np.diff(graph.indptr) >= FEWEST_PARTNERS))
    for number in itertools.count():
        if not waiting:
            break
        members, pieces = waiting.pop(0), []
        if number < _MOST_SEARCHES and len(members) >= 2 * FEWEST_ITEMS:
            found = members[_small_cut(graph[members][:, members])]
            pieces = _sets(graph, np.setdiff1d(members, found)) if len(found) else []
        if pieces:
            cut[found] = True
            waiting += pieces
        else:
            sides[members] = number
    return sides, cut


def _sets(graph: Graph, among: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The connected sets among these items that are large enough to count, from the largest."""
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(graph[among][:, among], directed=False)[1]
    sets = np.split(among[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    return sorted((each for each in sets if len(each) >= FEWEST_ITEMS), key=len, reverse=True)


def _small_cut(graph: Graph) -> NDArray[np.intp]:
    """The few items, if there are such, that part the two ends of a connected graph (Menger's theorem).

    The ends are those of the Fiedler vector, which a lazy random walk finds. Each item is a pair of nodes with a
    capacity of 1 between them, and a last node feeds the first end with just more than a small cut lets through.
    """
    from scipy.sparse import block_array, csr_array, eye_array
    from scipy.sparse.csgraph import breadth_first_order, maximum_flow

    n_items, degrees, links = graph.shape[0], np.diff(graph.indptr), graph.astype(np.float64)
    values = np.random.default_rng(0).normal(size=n_items)
    for _ in range(_WALK_STEPS):
        values = values + 2 * (links @ values) / degrees
        values -= np.average(values, weights=degrees)
    ample, first, last = MOST_SHARED_ITEMS + 1, values.argmin(), values.argmax()
    feed = csr_array(([ample], ([0], [first])), (1, n_items))
    blocks = [[None, eye_array(n_items), None], [ample * links, None, None], [None, feed, csr_array((1, 1))]]
    network = block_array(blocks, format="csr", dtype=np.int32)
    network.indices, network.indptr = network.indices.astype(np.int32), network.indptr.astype(np.int32)
    flow = maximum_flow(network, 2 * n_items, last)
    reached = np.zeros(2 * n_items + 1, bool)
    if flow.flow_value < ample:
        reached[breadth_first_order(network - flow.flow > 0, 2 * n_items, return_predecessors=False)] = True
    return np.flatnonzero(reached[:n_items] & ~reached[n_items:-1])


def _between(block: Block, sides: Labels) -> Block:
    """The rows that do not lie within one side."""
    own = np.array([sides[column] for column in block.codes])
    return block.take((own != own[0]).any(axis=0) | (own[0] < 0))


def _without(block: Block, cut: NDArray[np.bool_]) -> Block:
    """In each row, another of its items stands in for those of the cut."""
    codes = np.array(block.codes)
    other = np.where(cut[codes], -1, codes).max(axis=0)
    return block.with_codes(*np.where(cut[codes], other, codes)).take(other >= 0)
