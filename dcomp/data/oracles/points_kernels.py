"""Distances between listed pairs of points."""

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel


@kernel
def paired_euclidean(
    points: NDArray[np.float64], first: NDArray[np.int32], second: NDArray[np.int32]
) -> NDArray[np.float64]:
    distances = np.empty(len(first))
    for pair in range(len(first)):
        squares = 0.0
        for feature in range(points.shape[1]):
            squares += (points[first[pair], feature] - points[second[pair], feature]) ** 2
        distances[pair] = np.sqrt(squares)
    return distances
