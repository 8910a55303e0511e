"""The graphs that score points or distances over all triples."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dcomp.base.runtime.resources import thread_count
from dcomp.base.runtime.tasks import task, tree_reduce
from dcomp.base.storage.shared import Shared
from dcomp.data.oracles.base import MetricOracle
from dcomp.errors import InputError
from dcomp.models.scoring import exact_kernels as kernels
from dcomp.models.scoring.exact_kernels import WORD, Counts, Floats
from dcomp.models.scoring.selection import score_columns

MOST_ITEMS = 200_000
MOST_ITEMS_TO_SWEEP = 50_000

STRIPE_CELLS = 2**20
BAND_EDGES = 2**22
# Every band reads all the distances, so past this the bands grow instead.
_MOST_BANDS = 32
_LENGTHS_SAMPLED = 2**14
NEW_CELLS = 2**24


def score_all_triples(oracle: MetricOracle, scores: Sequence[str]) -> Delayed:
    """Stripes of rows are measured once and sorted. Bands of edge length are then swept independently."""
    n, sweep = len(oracle.items), set(scores) != {"rank"}
    _check_size(n, smallest=3, largest=MOST_ITEMS_TO_SWEEP if sweep else MOST_ITEMS)
    shared = Shared(oracle, "items").node()
    stripes = [
        task("sort-distances", _sort_stripe, shared, *span, sweep)
        for span in _stripes(n, WORD if sweep else 1)
    ]
    sorted_counts = tree_reduce(
        "add-counts", sum, [task("pick-counts", operator.itemgetter(0), s) for s in stripes]
    )
    swept = None
    if sweep:
        edges = [task("pick-edges", operator.itemgetter(1), stripe) for stripe in stripes]
        n_bands = min(_MOST_BANDS, max(math.ceil(n * n / 2 / BAND_EDGES), min(thread_count(), len(stripes))))
        stride = n * n // 2 // _LENGTHS_SAMPLED | 1
        bounds = task(
            "choose-bands", _band_bounds, [task("sample-edges", _sample, e, stride) for e in edges], n_bands
        )
        bands = [task("sweep-triangles", _sweep, edges, bounds, band) for band in range(n_bands)]
        swept = tree_reduce("add-counts", sum, bands)
    return task(
        "scores",
        partial(_report_all_triples, scores),
        Shared(oracle.items, "ids").node(),
        sorted_counts,
        swept,
    )


def score_new_items(oracle: MetricOracle, scores: Sequence[str], new: object) -> Delayed:
    """Each batch of new items meets each stripe of the reference distances."""
    n = len(oracle.items)
    _check_size(n, smallest=2, largest=MOST_ITEMS_TO_SWEEP)
    ids, described = oracle._check_new(new)
    shared = Shared(oracle, "items").node()
    stripes = [(span[0], task("measure-distances", _measure, shared, *span)) for span in _stripes(n, 1)]
    batches = []
    for batch in np.array_split(
        described, max(math.ceil(len(ids) * n / NEW_CELLS), min(thread_count(), len(ids)), 1)
    ):
        from_new = task("measure-new-items", _measure_new, shared, Shared(batch, "new-items").node())
        count = partial(_count_for_new, set(scores) != {"rank"})
        parts = [task("score-new-items", count, stripe, start, from_new) for start, stripe in stripes]
        batches.append(tree_reduce("add-counts", sum, parts))
    return task("scores", partial(_report_new, scores, n), Shared(ids.rename("item"), "ids").node(), batches)


def _check_size(n: int, smallest: int, largest: int) -> None:
    if n < smallest:
        raise InputError(f"Scores need at least {smallest} items, but there are only {n}.")
    if n > largest:
        raise InputError(
            f"These scores over all triples take at most {largest:,} items, but there are {n:,}. Score a sample "
            "of questions instead (the oracle's sample method, or dcomp simulate), which works at any size."
        )


def _stripes(n: int, multiple: int) -> list[tuple[int, int]]:
    height = max(1, STRIPE_CELLS // n // multiple) * multiple
    return list(itertools.pairwise([*range(0, n, height), n]))


def _measure(oracle: MetricOracle, start: int, stop: int) -> Floats:
    """Whole rows of distances, in which each row's own item sorts first."""
    rows = oracle.distances(np.arange(start, stop), np.arange(len(oracle.items)))
    np.fill_diagonal(rows[:, start:], -np.inf)
    return rows


def _sort_stripe(
    oracle: MetricOracle, start: int, stop: int, keep_edges: bool
) -> tuple[Counts, Floats | None]:
    rows = _measure(oracle, start, stop)
    counts = kernels.count_farther_and_nearer(rows, rows.argsort(axis=1))
    if not keep_edges:
        return counts, None
    # Each edge once: NaN fails every comparison.
    edges = rows[:, start:].copy()
    edges[:, : stop - start][np.tri(stop - start, dtype=bool)] = np.nan
    return counts, edges


def _sample(edges: Floats, stride: int) -> Floats:
    lengths = edges.ravel()[::stride]
    return lengths[~np.isnan(lengths)]


def _band_bounds(samples: list[Floats], n_bands: int) -> Floats:
    """A length that is common becomes a bound, so that no band has many edges strictly inside."""
    lengths = np.sort(np.concatenate([*samples, [np.inf]]))
    return np.concatenate([[-np.inf], lengths[np.arange(1, n_bands) * len(lengths) // n_bands], [np.inf]])


def _sweep(stripes: list[Floats], bounds: Floats, band: int) -> Counts:
    n, (low, high) = stripes[0].shape[1], bounds[band : band + 2]
    below, top = np.zeros((2, n, math.ceil(n / WORD)), np.uint64)
    inside = []
    for stripe in stripes:
        width = stripe.shape[1]
        kernels.link_up_to(stripe, n - width, low, below)
        kernels.link_up_to(stripe, n - width, high, top)
        cells = np.flatnonzero((stripe > low) & (stripe < high))
        rows, columns = np.divmod(cells.astype(np.int32), np.int32(width))
        inside.append((rows + (n - width), columns + (n - width), stripe.ravel()[cells]))
    xs, ys, lengths = (np.concatenate(parts) for parts in zip(*inside, strict=True))
    del inside
    order = lengths.argsort()
    return kernels.sweep_band(xs[order], ys[order], lengths[order], below, top)


def _measure_new(oracle: MetricOracle, described: Floats) -> Floats:
    return np.ascontiguousarray(oracle._distances_from(described))


def _count_for_new(all_scores: bool, stripe: Floats, start: int, from_new: Floats) -> Counts:
    """Ordered pairs, for the rank, central and outlier scores."""
    counts = np.zeros((3, len(from_new)), np.int64)
    for y, row in enumerate(np.sort(stripe, axis=1), start):
        counts[0] += len(row) - row.searchsorted(from_new[:, y], side="right")
    if all_scores:
        counts[1:] = 2 * kernels.count_for_new(stripe, start, from_new)
    return counts


def _report_all_triples(
    scores: Sequence[str], items: pd.Index, by_rows: Counts, swept: Counts | None
) -> pd.DataFrame:
    pairs = (len(items) - 1) * (len(items) - 2)
    farther, nearer = by_rows
    hits = {"rank": farther}
    if swept is not None:
        hits |= {"central": pairs - swept[0], "outlier": 2 * nearer - swept[1]}
    return _report(scores, items, hits, pairs)


def _report_new(scores: Sequence[str], n: int, ids: pd.Index, batches: list[Counts]) -> pd.DataFrame:
    rank, central, outlier = np.concatenate(batches, axis=1)
    return _report(scores, ids, {"rank": rank, "central": central, "outlier": outlier}, n * (n - 1))


def _report(scores: Sequence[str], index: pd.Index, hits: dict[str, Counts], pairs: int) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for score in scores:
        columns |= score_columns(score, hits[score], np.full(len(index), pairs), None)
    return pd.DataFrame(columns, index=index)
