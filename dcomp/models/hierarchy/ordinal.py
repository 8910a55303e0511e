"""Single and complete linkage, which need only the order of pairs, and so can ask an oracle.

The distance between two clusters is that of one pair of their items, so it is held as that pair.
Ties go to the pair of smaller ids, which makes a consistent oracle's order total. No step relies
on the answers being consistent: each merge joins two clusters, so the result is always a tree.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.progress import progress
from dcomp.base.runtime.resources import worker_memory
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles.active import Active
from dcomp.data.oracles.active_memory import MOST_ITEMS, question_keys
from dcomp.data.oracles.base import Oracle
from dcomp.data.oracles.table_votes import Votes, gather_votes
from dcomp.data.table.comparisons import Comparisons
from dcomp.errors import InputError
from dcomp.models.hierarchy.kernels.merging import as_children
from dcomp.models.hierarchy.kernels.pairs import Ints, pair_count, row_starts
from dcomp.models.hierarchy.linkages import Asking, Merges
from dcomp.models.hierarchy.start import Start

Compare = Callable[[Ints, Ints, Ints, Ints], NDArray[np.int8]]

#: Sorting a table's questions takes about this much memory.
_BYTES_PER_ROW = 80


class Pairs:
    """Orders pairs of items, each written as `smaller * n + larger`."""

    def __init__(self, compare: Compare, start: Start, complete: bool) -> None:
        self.compare, self.start, self.complete = compare, start, complete
        self.n, self.asked = len(start.items), 0
        self.starts = row_starts(start.n_clusters)

    def nearer(self, first: Ints, second: Ints) -> NDArray[np.bool_]:
        if not len(first):
            return np.empty(0, bool)
        self.asked += len(first)
        signs = self.compare(*np.divmod(first, self.n), *np.divmod(second, self.n))
        return np.where(signs == 0, first < second, signs > 0)

    def linking(self, first: Ints, second: Ints) -> Ints:
        """Of two pairs between the same clusters, the one that stands for their distance."""
        return np.where(self.nearer(first, second) != self.complete, first, second)

    def nearest(self, pairs: Ints) -> int:
        """The position of the nearest pair, by a knock-out: one batch of questions for each round."""
        left = np.arange(len(pairs))
        while half := len(left) // 2:
            first, second = left[:half], left[half : 2 * half]
            left = np.concatenate(
                [np.where(self.nearer(pairs[first], pairs[second]), first, second), left[2 * half :]]
            )
        return int(left[0])

    def in_order(self, pairs: Ints) -> Ints:
        """The positions from nearest to farthest, by a merge sort with one batch for each step."""
        order, width = np.arange(len(pairs)), 1
        while width < len(pairs):
            left = np.arange(0, len(pairs) - width, 2 * width)
            right, end = left + width, np.minimum(left + 2 * width, len(pairs))
            middle, out, merged = right.copy(), left.copy(), order.copy()
            while len(runs := np.flatnonzero(out < end)):
                from_left = right[runs] == end[runs]
                both = (left[runs] < middle[runs]) & ~from_left
                from_left[both] = self.nearer(pairs[order[left[runs[both]]]], pairs[order[right[runs[both]]]])
                merged[out[runs]] = order[np.where(from_left, left[runs], right[runs])]
                left[runs] += from_left
                right[runs] += ~from_left
                out[runs] += 1
            order, width = merged, 2 * width
        return order

    def cells(self, cluster: int, others: Ints) -> Ints:
        return self.starts[np.minimum(others, cluster)] + np.maximum(others, cluster)

    def between_clusters(self) -> Ints:
        """The linking pair of every two initial clusters."""
        labels, k = self.start.labels, self.start.n_clusters
        links, members = np.empty(pair_count(k), np.int64), np.argsort(labels, kind="stable")
        ends = np.cumsum(self.start.sizes)
        for cluster in range(k - 1):
            others, best = members[ends[cluster] :], None
            for item in members[ends[cluster] - self.start.sizes[cluster] : ends[cluster]]:
                pairs = np.minimum(others, item) * self.n + np.maximum(others, item)
                best = pairs if best is None else self.linking(best, pairs)
            assert best is not None
            owners = labels[others]
            while len(best) > k - cluster - 1:
                odd = np.flatnonzero((np.arange(len(best)) - np.searchsorted(owners, owners)) % 2)
                best[odd - 1] = self.linking(best[odd - 1], best[odd])
                best, owners = np.delete(best, odd), np.delete(owners, odd)
            links[self.starts[cluster] + cluster + 1 : self.starts[cluster] + k] = best
        return links


def _spanning_tree(pairs: Pairs, links: Ints, advance: Callable[[int], None]) -> list[int]:
    """Prim's algorithm: two questions for each cluster outside the tree, at every step."""
    outside = np.arange(1, pairs.start.n_clusters)
    best, edges = links[pairs.cells(0, outside)], []
    while len(outside):
        at = pairs.nearest(best)
        edges.append(int(best[at]))
        joined, outside = int(outside[at]), np.delete(outside, at)
        best = pairs.linking(np.delete(best, at), links[pairs.cells(joined, outside)])
        advance(1)
    return edges


def _neighbour_chain(pairs: Pairs, links: Ints, advance: Callable[[int], None]) -> list[int]:
    """Follow nearest neighbours until one comes up again, and merge those two.

    A search lengthens the chain or merges, and a merge takes two clusters off it, so there are
    fewer than 3 searches for each merge, whatever the answers.
    """
    live, edges = np.arange(pairs.start.n_clusters), []
    chain: list[int] = []
    while len(live) > 1:
        chain = chain or [int(live[0])]
        others = live[live != chain[-1]]
        candidates = links[pairs.cells(chain[-1], others)]
        at = pairs.nearest(candidates)
        neighbour = int(others[at])
        if neighbour not in chain:
            chain.append(neighbour)
            continue
        chain.remove(neighbour)
        kept, gone = sorted((chain.pop(), neighbour))
        edges.append(int(candidates[at]))
        live, rest = live[live != gone], np.delete(others, at)
        cells = pairs.cells(kept, rest)
        links[cells] = pairs.linking(links[cells], links[pairs.cells(gone, rest)])
        advance(1)
    return edges


def ordinal_tree(compare: Compare, start: Start, complete: bool) -> tuple[Ints, int]:
    """The merges of the clusters, and the number of questions put."""
    pairs = Pairs(compare, start, complete)
    with progress("Asking questions", start.n_clusters - 1) as advance:
        method = _neighbour_chain if complete else _spanning_tree
        edges = np.array(method(pairs, pairs.between_clusters(), advance), np.int64)
    ends = np.column_stack(np.divmod(edges[pairs.in_order(edges)], pairs.n))
    return as_children(start.labels[ends].astype(np.int64)), pairs.asked


def merges_from_oracle(oracle: Oracle, start: Start, asking: Asking, *, complete: bool) -> Merges:
    # An active oracle keeps to its own budget.
    if asking.budget is None:
        return Merges(*ordinal_tree(oracle.compare, start, complete))
    counted = Active(oracle, budget=asking.budget)
    return Merges(ordinal_tree(counted.compare, start, complete)[0], counted.n_questions)


def merges_from_table(quadruplets: Comparisons, start: Start, *, complete: bool) -> Merges:
    """One task looks the questions up in the table, where the majority of the votes decides."""
    most = worker_memory() // _BYTES_PER_ROW
    if quadruplets.n_rows > most or len(start.items) > MOST_ITEMS:
        raise InputError(
            f"Single and complete linkage hold the table in one task, which takes up to {most:,} rows and "
            f"{MOST_ITEMS:,} items. This one has {quadruplets.n_rows:,} and {len(start.items):,}. "
            "Use regraft, adds or 4al."
        )
    finish = task(
        "build-tree", _from_votes, gather_votes(quadruplets), Shared(start, "start").node(), complete
    )
    return Merges(compute(finish, "Building the tree"))


def _from_votes(votes: Votes, start: Start, complete: bool) -> Ints:
    return ordinal_tree(partial(_look_up, votes, start.items), start, complete)[0]


def _look_up(table: Votes, items: pd.Index, *codes: Ints) -> NDArray[np.int8]:
    (known, votes), (keys, turns) = table, question_keys(*codes)
    at = np.searchsorted(known, keys)
    found = at < len(known)
    found[found] = known[at[found]] == keys[found]
    if not found.all():
        a, b, c, d = (items[column[found.argmin()]] for column in codes)
        raise InputError(
            f"This linkage needs to know whether ({a}, {b}) is nearer than ({c}, {d}), and the table has no "
            "answer to that. Single and complete linkage choose their own questions: give them points, "
            "distances or an active oracle. For answers already collected, use regraft, adds or 4al."
        )
    return np.sign(votes[at]).astype(np.int8) * turns
