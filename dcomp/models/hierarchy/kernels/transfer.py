"""How far each branch of one tree is from the nearest branch of another (Lemoine et al., 2018).

A branch is the set of leaves under a node. Its distance is the fewest leaves that must be added or removed to
make it a branch of the other tree. A single leaf is less than its size away, so only nodes that share a leaf
with it, and have less than twice its size, can be nearer. Those are reached by walking up from its leaves.
"""

from __future__ import annotations

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.models.hierarchy.kernels.pairs import Ints


@kernel
def transfer_distances(leaves: Ints, firsts: Ints, sizes: Ints, parents: Ints, other_sizes: Ints) -> Ints:
    """Branch b is `leaves[firsts[b]:][:sizes[b]]`. The other tree gives each node's parent, or -1, and size."""
    distances = np.empty(len(sizes), np.int64)
    waiting, shared = np.zeros(len(parents), np.int8), np.zeros(len(parents), np.int32)
    for branch in range(len(sizes)):
        size = sizes[branch]
        members = leaves[firsts[branch] : firsts[branch] + size]
        for leaf in members:
            node = parents[leaf]
            while node >= 0 and other_sizes[node] < 2 * size:
                waiting[node] += 1
                if waiting[node] == 2:
                    break
                node = parents[node]
        # A node is complete when the last of its children that were counted above arrives.
        least = size - 1
        for leaf in members:
            node, count = parents[leaf], 1
            while node >= 0 and other_sizes[node] < 2 * size:
                waiting[node] -= 1
                if waiting[node]:
                    shared[node] = count
                    break
                count += shared[node]
                shared[node] = 0
                least = min(least, size + other_sizes[node] - 2 * count)
                node = parents[node]
        distances[branch] = least
    return distances
