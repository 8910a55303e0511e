"""Each item's most similar items, by scikit-learn's exact search.

The prior pulls a doubtful item to the centre, where its mean is near many others. Its expected distance is not:
that adds its variance. One more coordinate turns both that and the dot product into a plain Euclidean search.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared

_QUERIES_A_TASK = 20_000


def nearest(
    means: Floats, variances: Doubles | None, queries: NDArray[Any], candidates: NDArray[Any], top: int
) -> NDArray[np.intp]:
    """By expected distance, with each item's summed `variances`. Without them, by the dot product."""
    points = means[candidates].astype(float)
    if variances is None:
        lengths = np.square(points).sum(axis=1)
        extra = lengths.max() - lengths
    else:
        extra = variances[candidates]
    shared_points, shared_means = (
        Shared(np.column_stack([points, np.sqrt(extra)])),
        Shared(means[queries]),
    )
    index = task("index-items", _index, shared_points.node(), min(top + 1, len(candidates)))
    starts = range(0, len(queries), _QUERIES_A_TASK)
    parts = [task("find-similar", _search, index, shared_means.node(), start) for start in starts]
    found = candidates[np.concatenate(compute(parts, "Finding similar items"))]
    found[found == queries[:, None]] = -1
    return np.take_along_axis(found, np.argsort(found < 0, axis=1, kind="stable"), axis=1)[:, :top]


def _index(points: Doubles, n_neighbors: int) -> Any:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=n_neighbors).fit(points)


def _search(index: Any, means: NDArray[Any], start: int) -> NDArray[np.intp]:
    queries = np.pad(means[start : start + _QUERIES_A_TASK].astype(float), [(0, 0), (0, 1)])
    return np.asarray(index.kneighbors(queries, return_distance=False))
