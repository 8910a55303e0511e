"""Improve a tree by cutting out each subtree and putting it back where revenue is highest.

With S the AddS matrix, revenue is minus the sum over nodes of `cross x size`, where `cross` is
the sum of S between a node's two children. Take a subtree X of size s out, and let R(v) be the sum
of S between X and the leaves under v. Putting X above v costs R(v) (size(v) + s), plus, for each
ancestor a of v with b its child off the path, cross(a) s + R(b) (size(a) + s). So one pass from
the leaves up finds the least cost. All sums are integers, so a move is made only for a real gain.

Nodes 0 to n - 1 are leaves, and node v >= n has the children `kids[v]`.
"""

from __future__ import annotations

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import Ints, Whole, row_starts

#: Summed rows of S that are kept. A sweep goes larger child first, so it holds about log2(n).
SLOTS = 32


@kernel
def _top_down(kids: Ints, root: Whole, n: int, order: Ints) -> None:
    """List the inner nodes, parents first."""
    order[0], count = root, 1
    for done in range(n - 1):
        for side in range(2):
            child = kids[order[done], side]
            order[count] = child
            count += child >= n


@kernel
def _sum_rows(
    matrix: Ints, starts: Ints, kids: Ints, node: int, rows: Ints, owners: Ints, out: Ints, stack: Ints
) -> None:
    """Sum the rows of S of the leaves under `node`, using up the kept sums of its descendants."""
    n = len(starts)
    out[:n] = 0
    stack[0], depth = node, 1
    while depth:
        depth -= 1
        v = stack[depth]
        slot = -1
        for candidate in range(len(owners)):
            if owners[candidate] == v:
                slot = candidate
        if slot >= 0:
            owners[slot] = -1
            for j in range(n):
                out[j] += rows[slot, j]
        elif v >= n:
            stack[depth], stack[depth + 1] = kids[v, 0], kids[v, 1]
            depth += 2
        else:
            for j in range(v):
                out[j] += matrix[np.uint64(starts[j] + v)]
            for j in range(v + 1, n):
                out[np.uint64(j)] += matrix[np.uint64(starts[v] + j)]


@kernel
def _replace(kids: Ints, parent: Ints, old: Whole, new: int) -> None:
    above = parent[new] = parent[old]
    if above >= 0:
        kids[above, np.int64(kids[above, 1] == old)] = new


@kernel
def _carry(
    kids: Ints,
    parent: Ints,
    size: Ints,
    cross: Ints,
    node: int,
    moved: int,
    sign: Whole,
    towards: Ints,
    rows: Ints,
    owners: Ints,
) -> None:
    """Add the subtree `moved` to, or take it from, all that is known of the nodes above `node`."""
    while parent[node] >= 0:
        above = parent[node]
        size[above] += sign * size[moved]
        cross[above] += sign * towards[kids[above, 0] + kids[above, 1] - node]
        for slot in range(len(owners)):
            if owners[slot] == above:
                for j in range(rows.shape[1]):
                    rows[slot, j] += sign * towards[j]
        node = above


@kernel(inline=True)
def _price(
    v: Whole, left: Whole, right: Whole, s: int, size: Ints, cross: Ints, towards: Ints, least: Ints
) -> None:
    """Set R(v), and the least that a position at or under v costs among the nodes up to v."""
    to_left, to_right, grown = towards[left], towards[right], size[v] + s
    under = min(least[left] + to_right * grown, least[right] + to_left * grown) + cross[v] * s
    towards[v] = to_left + to_right
    least[v] = min(under, (to_left + to_right) * grown)


@kernel
def _sweep(
    matrix: Ints, starts: Ints, kids: Ints, parent: Ints, size: Ints, cross: Ints, visits: Ints
) -> int:
    """Offer each node of `visits` its best position, and return the revenue gained."""
    n = len(starts)
    rows, owners = np.empty((SLOTS, n), np.int64), np.full(SLOTS, -1, np.int64)
    towards, least = np.zeros(2 * n, np.int64), np.zeros(2 * n, np.int64)
    order, stack = np.empty(n, np.int64), np.empty(n + 1, np.int64)
    root, gain = np.int64(0), 0
    while parent[root] >= 0:
        root = parent[root]
    _top_down(kids, root, n, order)
    links = kids.reshape(-1)
    for node in visits:
        joint, s = parent[node], size[node]
        if joint < 0:
            continue
        _sum_rows(matrix, starts, kids, node, rows, owners, towards, stack)
        sibling = kids[joint, 0] + kids[joint, 1] - node
        _replace(kids, parent, joint, sibling)
        if joint == root:
            root = sibling

        # The subtree is still in `order`, which does no harm: nothing leads to it.
        for leaf in range(n):
            least[leaf] = towards[leaf] * (size[leaf] + s)
        for at in range(n - 2, -1, -1):
            v = order[np.uint64(at)]
            left, right = np.uint64(links[np.uint64(2 * v)]), np.uint64(links[np.uint64(2 * v + 1)])
            _price(np.uint64(v), left, right, s, size, cross, towards, least)
        _carry(kids, parent, size, cross, sibling, node, np.int64(-1), towards, rows, owners)
        below, staying = sibling, towards[sibling] * (size[sibling] + s)
        while below != root:
            above = parent[below]
            other = kids[above, 0] + kids[above, 1] - below
            _price(above, below, other, s, size, cross, towards, least)
            staying += cross[above] * s + towards[other] * (size[above] + s)
            below = above

        saved = staying - least[root]
        gain += saved
        target = root if saved else sibling
        while saved and least[target] < towards[target] * (size[target] + s):
            one, two, grown = kids[target, 0], kids[target, 1], size[target] + s
            target = one if least[one] + towards[two] * grown <= least[two] + towards[one] * grown else two

        _replace(kids, parent, target, joint)
        if target == root:
            root = joint
        kids[joint, 0], kids[joint, 1], parent[target] = target, node, joint
        size[joint], cross[joint] = size[target] + s, towards[target]
        _carry(kids, parent, size, cross, joint, node, np.int64(1), towards, rows, owners)
        if saved:
            _top_down(kids, root, n, order)

        free, smallest = 0, size[root] + 1
        for slot in range(SLOTS):
            if saved and owners[slot] == joint:
                owners[slot] = -1
            worth = size[owners[slot]] if owners[slot] >= 0 else 0
            if worth < smallest:
                free, smallest = slot, worth
        owners[free] = node
        for j in range(n):
            rows[free, j] = towards[j]
    return gain


@kernel
def cross_sums(matrix: Ints, starts: Ints, children: Ints) -> Ints:
    """Return the sum of the matrix between the two children of each merge of a SciPy tree."""
    n = len(starts)
    cross = np.zeros(n - 1, np.int64)
    # Each node's leaves are a linked list, from `head` to `tail`.
    head, tail = np.empty(2 * n - 1, np.int64), np.empty(2 * n - 1, np.int64)
    following, others = np.empty(n, np.int64), np.empty(n, np.int64)
    for leaf in range(n):  # np.arange is slow to compile.
        head[leaf], tail[leaf], following[leaf] = leaf, leaf, -1
    for step in range(n - 1):
        left, right = children[step, 0], children[step, 1]
        count, j = 0, head[right]
        while j >= 0:
            others[count], j = j, following[j]
            count += 1
        total, i = 0, head[left]
        while i >= 0:
            for at in range(count):
                total += matrix[starts[min(i, others[at])] + max(i, others[at])]
            i = following[i]
        cross[step] = total
        following[tail[left]] = head[right]
        head[n + step], tail[n + step] = head[left], tail[right]
    return cross


def node_sizes(children: Ints, leaf_sizes: Ints) -> Ints:
    """Return the size of every node, leaves first."""
    sizes = leaf_sizes.tolist()
    for left, right in children.tolist():
        sizes.append(sizes[left] + sizes[right])
    return np.array(sizes, np.int64)


def _bottom_up(kids: Ints, parent: Ints, size: Ints) -> list[int]:
    """List all nodes so that each directly follows its subtrees, the larger one first."""
    n, pairs, sizes = (len(kids) + 1) // 2, kids.tolist(), size.tolist()
    stack, order = [int(parent.argmin())], []
    while stack:
        order.append(node := stack.pop())
        if node >= n:
            stack += sorted(pairs[node], key=sizes.__getitem__, reverse=True)
    return order[::-1]


def improve(matrix: Ints, children: Ints, sizes: Ints) -> tuple[Ints, int]:
    """Sweep until nothing gains. Return the tree, with nodes in order of size, and its revenue.

    Leaves have the given `sizes`; what lies inside a leaf is no part of the revenue.
    """
    n, starts = len(sizes), row_starts(len(sizes))
    kids = np.concatenate([np.zeros((n, 2), np.int64), children])
    parent = np.full(2 * n - 1, -1, np.int64)
    parent[children] = np.arange(n, 2 * n - 1)[:, None]
    size = node_sizes(children, sizes)
    cross = np.concatenate([np.zeros(n, np.int64), cross_sums(matrix, starts, children)])
    while _sweep(matrix, starts, kids, parent, size, cross, np.array(_bottom_up(kids, parent, size))):
        pass

    name = np.arange(2 * n - 1)
    inner = n + np.argsort(size[n:], kind="stable")
    for node in inner.tolist():
        name[node] = name[kids[node]].min()
    closeness = cross[n:] / size[kids[n:]].prod(axis=1)
    inner = n + np.lexsort((name[n:], -closeness, size[n:]))
    renamed = np.arange(2 * n - 1)
    renamed[inner] = np.arange(n, 2 * n - 1)
    return np.sort(renamed[kids[inner]], axis=1), -int(cross @ size)
