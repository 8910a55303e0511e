"""Each item's nearest items in its part, by expected distance, found in tasks.

The distance serves under the dot product too. By that product, a few items far from the centre would be everyone's
neighbours, and an item would not be nearest to its own copy. The prior pulls a doubtful item to the centre, where
its mean is near many others. Its expected distance is not, because that adds its variance.

A large search uses an inverted file: k-means puts the candidates in cells, and a query meets only its nearest cells.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Codes, frozen
from dcomp.models.space.neighbour_kernels import keep_nearest

#: A search of more pairs meets about so many candidates for each query, or so many for each neighbour that it wants.
MOST_EXACT_PAIRS, CANDIDATES_MET, CANDIDATES_A_NEIGHBOUR = 2**32, 2**15, 64
_ITEMS_A_TASK, _CELLS_A_TASK, _FEWEST_QUERIES = 2**16, 2**22, 2**11
_TILE = (512, 512)
_SAMPLED_A_CELL, _LLOYD_STEPS = 32, 6
# Well above the rounding of a float32 product.
_SLACK = 1e-4
_TITLE = "Finding similar items"


class Places(NamedTuple):
    """Some items, each with its code, its part and its summed variance."""

    means: Floats
    codes: Codes
    parts: Codes
    variances: Doubles

    def take(self, rows: NDArray[Any] | slice) -> "Places":
        codes, parts = (frozen(each[rows], np.int32) for each in (self.codes, self.parts))
        return Places(
            frozen(self.means[rows], np.float32), codes, parts, frozen(self.variances[rows], np.float64)
        )

    @property
    def floors(self) -> Doubles:
        """Just under each item's expected squared length."""
        return np.asarray((np.einsum("ij,ij->i", self.means, self.means) + self.variances) * (1 - _SLACK))


class Neighbours(NamedTuple):
    """A row for each query. Where it has too few, the code is -1 and the distance infinite."""

    codes: Codes
    distances: Doubles


def nearest(places: Places, queries: NDArray[Any], candidates: NDArray[Any], top: int) -> Neighbours:
    """`queries` and `candidates` are rows of `places`. The nearest comes first, and of equals the lower code."""
    top = min(top, len(candidates))
    found = Neighbours(np.full((len(queries), top), -1, np.int32), np.full((len(queries), top), np.inf))
    # BLAS threads would spin beside Dask's.
    with threadpool_limits(1, "blas"):
        searches = [
            (asking[block], search)
            for asking, offered in _by_part(places.parts, queries, candidates)
            for block, search in _searches(places, queries[asking], offered, top)
        ]
        results = compute([search for _, search in searches], _TITLE)
    for rows, _ in searches:
        found.codes[rows], found.distances[rows] = results.pop(0)
    return found


def closest(places: Places, among: NDArray[Any], top: int) -> tuple[Codes, Codes, Doubles]:
    """The `top` nearest pairs among these rows, each with its lower code first, and their distances.

    An item is asked for more neighbours only while its farthest one is among the pairs so far.
    """
    keys, distances = np.zeros(0, np.int64), np.zeros(0)
    asking, wanted = among, 4 + 2 * top // max(len(among), 1)
    while len(asking):
        found = nearest(places, asking, among, wanted)
        rows, ranks = np.nonzero(found.codes >= 0)
        ends = np.sort([places.codes[asking[rows]], found.codes[rows, ranks]], axis=0).astype(np.int64)
        keys, first = np.unique(np.append(keys, ends[0] << 32 | ends[1]), return_index=True)
        distances = np.append(distances, found.distances[rows, ranks])[first]
        kept = np.argsort(distances, kind="stable")[:top]
        keys, distances = keys[kept], distances[kept]
        asking = asking[found.distances[:, -1] < (distances[-1] if len(keys) == top else np.inf)]
        wanted *= 4
    return (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32), distances


def _by_part(
    parts: Codes, queries: NDArray[Any], candidates: NDArray[Any]
) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
    """For each search, positions among the queries, and its candidates. Small parts share a search."""
    sizes = np.bincount(parts[candidates], minlength=parts.max(initial=0) + 1)
    small = sizes < _FEWEST_QUERIES
    searches = np.where(small, -1 - np.cumsum(sizes * small) // _FEWEST_QUERIES, np.arange(len(sizes)))
    asking, offered = searches[parts[queries]], searches[parts[candidates]]
    for search in np.intersect1d(asking, offered):
        yield np.flatnonzero(asking == search), candidates[offered == search]


def _searches(
    places: Places, queries: NDArray[Any], candidates: NDArray[Any], top: int
) -> Iterator[tuple[slice, Delayed]]:
    """Each block of queries takes its best so far through the shards of candidates, one after another."""
    n_met = max(CANDIDATES_MET, CANDIDATES_A_NEIGHBOUR * top)
    size = max(min(_ITEMS_A_TASK, _CELLS_A_TASK // max(places.means.shape[1], 1)), 1)
    centres, cells = None, np.zeros(len(candidates), np.intp)
    if len(queries) * len(candidates) > MOST_EXACT_PAIRS and len(candidates) > 2 * n_met:
        centres, cells = _cells(places, candidates, size)
    order = np.argsort(cells, kind="stable")
    shards = [
        Shared((places.take(candidates[order[at : at + size]]), cells[order[at : at + size]]), "items").node()
        for at in range(0, len(order), size)
    ]
    n_probes = math.ceil((cells.max() + 1) * min(n_met / len(candidates), 1))
    step = max(min(size, _CELLS_A_TASK // max(top, n_probes), max(len(queries) // 16, _FEWEST_QUERIES)), 1)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        asking, best = Shared(places.take(queries[block]), "items").node(), None
        probes = None if centres is None else task("choose-cells", _probes, asking, centres, n_probes)
        for shard in shards:
            best = task("find-similar", _search, asking, probes, shard, best, top)
        yield block, task("rank-similar", _ranked, best)


def _cells(places: Places, candidates: NDArray[Any], size: int) -> tuple[Delayed, NDArray[np.intp]]:
    """The centres of about as many cells as each has candidates, and each candidate's cell."""
    n_cells = math.isqrt(len(candidates))
    sample = np.random.default_rng(0).permutation(candidates)[: _SAMPLED_A_CELL * n_cells]
    found = compute(task("find-cells", _k_means, Shared(places.means[sample], "means").node(), n_cells))
    centres = Shared(found, "cell-centres").node()
    pieces = (
        Shared(places.means[candidates[at : at + size]], "means") for at in range(0, len(candidates), size)
    )
    cells = compute([task("fill-cells", _nearest_centres, each.node(), centres, 1) for each in pieces])
    return centres, np.concatenate(cells)[:, 0]


def _k_means(points: Floats, n_cells: int) -> Floats:
    centres = points[:n_cells].copy()
    for _ in range(_LLOYD_STEPS):
        cells, sums = _nearest_centres(points, centres, 1)[:, 0], np.zeros(centres.shape)
        np.add.at(sums, cells, points)
        sizes = np.bincount(cells, minlength=n_cells)
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres


def _nearest_centres(points: Floats, centres: Floats, count: int) -> NDArray[np.intp]:
    halves, found = np.square(centres).sum(axis=1) / 2, np.empty((len(points), count), np.intp)
    for start in range(0, len(points), _TILE[0]):
        rows = slice(start, start + _TILE[0])
        gaps = halves - points[rows] @ centres.T
        found[rows] = gaps.argmin(axis=1)[:, None] if count == 1 else gaps.argpartition(count - 1)[:, :count]
    return found


def _probes(queries: Places, centres: Floats, count: int) -> Any:
    """A sparse matrix that lists, for each cell, the queries that meet it."""
    from scipy.sparse import csr_array

    cells = _nearest_centres(queries.means, centres, count).astype(np.int32)
    starts = np.arange(len(cells) + 1, dtype=np.int32) * count
    return csr_array((np.ones(cells.size, bool), cells.ravel(), starts), (len(cells), len(centres))).tocsc()


def _search(
    queries: Places, probes: Any, shard: tuple[Places, NDArray[np.intp]], before: Neighbours | None, top: int
) -> Neighbours:
    """Heaps of squared distances. They are copied, so that Dask can redo the task."""
    (candidates, cells), queries = shard, queries.take(slice(None))
    shape = len(queries.codes), top
    codes = np.full(shape, -1, np.int32) if before is None else before.codes.copy()
    best = np.full(shape, np.inf) if before is None else before.distances.copy()
    floors, their_floors = queries.floors, candidates.floors.astype(np.float32)
    numbers, starts = np.unique(cells, return_index=True)
    for cell, start, end in zip(numbers, starts, [*starts[1:], len(cells)], strict=True):
        asking = (
            np.arange(len(best))
            if probes is None
            else probes.indices[probes.indptr[cell] : probes.indptr[cell + 1]].astype(np.intp)
        )
        for left in range(start, end, _TILE[1]):
            columns = slice(left, min(left + _TILE[1], end))
            offered = candidates.take(columns)
            doubled, bounds = 2 * offered.means.T, (floors, their_floors[columns])
            for first in range(0, len(asking), _TILE[0]):
                rows = asking[first : first + _TILE[0]]
                products = queries.means[rows] @ doubled
                keep_nearest(products, bounds, rows, (*queries,), (*offered,), best, codes)
    return Neighbours(codes, best)


def _ranked(heaps: Neighbours) -> Neighbours:
    order = np.lexsort((heaps.codes, heaps.distances))
    squares = np.take_along_axis(heaps.distances, order, axis=1)
    return Neighbours(np.take_along_axis(heaps.codes, order, axis=1), np.sqrt(squares))
