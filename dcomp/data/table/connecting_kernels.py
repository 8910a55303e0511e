"""Which items, or clusters of items, are linked by a chain of answers."""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

Codes = NDArray[np.int32]


@kernel
def connect(roots: Codes, labels: Codes, left: Codes, right: Codes, votes: NDArray[np.int64]) -> None:
    """Join the groups of the two items of each row with votes.

    `roots` maps each cluster straight to the smallest cluster of its group, before and after.
    """
    groups = 0
    for cluster in range(len(roots)):
        groups += roots[cluster] == cluster
    for row in range(len(left)):
        if groups == 1:
            break
        a, b = roots[labels[left[row]]], roots[labels[right[row]]]
        if a == b or votes[row] == 0:
            continue
        while roots[a] != a:
            roots[a] = roots[roots[a]]
            a = roots[a]
        while roots[b] != b:
            roots[b] = roots[roots[b]]
            b = roots[b]
        if a != b:
            roots[max(a, b)] = min(a, b)
            groups -= 1
        roots[labels[left[row]]] = roots[labels[right[row]]] = min(a, b)
    for cluster in range(len(roots)):
        roots[cluster] = roots[roots[cluster]]
