"""The passive 4K-AL kernel (Ghoshdastidar, Perrot and von Luxburg, 2019).

K(i, j) sums q(ir; kl) q(jr; kl) over reference pairs kl and items r. For one reference, the items
compared with it alongside r form a short list, and K gains the products within that list. So rows
are grouped by reference, and each new member of a list meets those before it. Where the lists are
long, they are laid out as the rows of a matrix, and a member meets a whole row with vector instructions.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import Codes, Ints, Whole

#: Whole rows are faster than lists once a reference's votes fill one in this many cells.
_SPARSEST_ROWS = 64


@kernel
def add_gram(
    matrix: Ints,
    diagonal: Ints,
    starts: Ints,
    labels: Codes,
    pairs: NDArray[Whole],
    references: NDArray[Whole],
    votes: NDArray[Whole],
    bits: int,
    runs: Ints,
) -> float:
    """Add the products of all `votes` that a pair is nearer than a reference.

    A pair of items is packed as `smaller << bits | larger`. Every vote on a reference must be here.
    `runs` is room for three numbers a vote.
    Returns a bound on any sum of the cells added, by which the caller can rule out an overflow.
    """
    n, low = len(labels), (1 << bits) - 1
    # A counting sort by the reference's first item leaves runs that fit in the cache.
    ends = np.zeros(n + 1, np.int64)
    for row in range(len(votes)):
        ends[(references[row] >> bits) + 1] += 1
    longest = 0
    for item in range(n):
        longest = max(longest, ends[item + 1])
        ends[item + 1] += ends[item]
    for row in range(len(votes)):
        at = ends[references[row] >> bits]
        ends[references[row] >> bits] = at + 1
        runs[at, 0], runs[at, 1], runs[at, 2] = references[row] & low, pairs[row], votes[row]

    last_row, earlier_row = np.full(n, -1, np.int64), np.empty(longest, np.int64)
    own = np.empty((longest, 3), np.int64)
    stamp, last_member = np.full(n, -1, np.int64), np.empty(n, np.int64)
    members = np.empty((2 * longest, 3), np.int64)
    many = n * len(diagonal) // _SPARSEST_ROWS + n
    # Net votes past 32 bits would also pass the bound.
    net = np.zeros((n if longest >= many else 0, len(diagonal)), np.int32)
    first, bound = 0, 0.0
    for item in range(n):
        for row in range(first, ends[item]):
            earlier_row[row - first] = last_row[runs[row, 0]]
            last_row[runs[row, 0]] = row
        for reference in range(first, ends[item]):
            row, count, mass = last_row[runs[reference, 0]], 0, 0.0
            last_row[runs[reference, 0]] = -1
            while row >= 0:
                own[count, 0], own[count, 1], own[count, 2] = (
                    runs[row, 1] >> bits,
                    runs[row, 1] & low,
                    runs[row, 2],
                )
                mass += abs(runs[row, 2])
                row, count = earlier_row[row - first], count + 1
            if count >= many:
                _add_rows(matrix, diagonal, starts, labels, own[:count], net)
            elif count:
                _add_lists(
                    matrix, diagonal, starts, labels, own, count, reference, stamp, last_member, members
                )
            bound += 2 * mass * mass
        first = ends[item]
    return bound


@kernel(inline=True)
def _add_lists(
    matrix: Ints,
    diagonal: Ints,
    starts: Ints,
    labels: Codes,
    own: Ints,
    count: int,
    reference: int,
    stamp: Ints,
    last_member: Ints,
    members: Ints,
) -> None:
    """Add the products of one reference's rows: the first `count` of `own`, each two items and a vote.

    The list of r belongs to the reference `stamp[r]`. A member is (cluster, net votes, earlier member).
    """
    used = 0
    for row in range(count):
        a, b, vote = own[row, 0], own[row, 1], own[row, 2]
        for r, i in ((a, np.int64(labels[b])), (b, np.int64(labels[a]))):
            head = last_member[r] if stamp[r] == reference else -1
            member, known = head, False
            while member >= 0:
                j, product = members[member, 0], members[member, 1] * vote
                if i == j:
                    diagonal[i] += 2 * product
                    members[member, 1] += vote
                    known = True
                else:
                    matrix[np.uint64(starts[min(i, j)] + max(i, j))] += product
                member = members[member, 2]
            diagonal[i] += vote * vote
            if not known:
                members[used, 0], members[used, 1], members[used, 2] = i, vote, head
                stamp[r], last_member[r] = reference, used
                used += 1


@kernel
def _add_rows(
    matrix: Ints, diagonal: Ints, starts: Ints, labels: Codes, own: Ints, net: NDArray[np.int32]
) -> None:
    """The same through `net`, the votes by item and cluster, which is zero before and after."""
    for row in range(len(own)):
        a, b, vote = own[row, 0], own[row, 1], own[row, 2]
        net[a, labels[b]] += vote
        net[b, labels[a]] += vote
    k = np.uint64(len(diagonal))
    for r in range(len(net)):
        for i in range(len(diagonal)):
            vote = np.int64(net[r, i])
            if vote:
                diagonal[i] += vote * vote
                start = np.uint64(starts[i])
                for j in range(np.uint64(i + 1), k):
                    matrix[start + j] += vote * np.int64(net[r, j])
                net[r, i] = 0
