"""The neighbours and closest pairs of a million simulated items, narrow and wide."""

import time

import numpy as np

from benchmarks.harness import Result, peak_memory
from dcomp.models.space.posterior import Posterior

N_CHECKED, N_PLANTED, TOP = 500, 100, 10


def simulated(n_items, n_components, n_groups):
    """Groups that overlap, with axes that narrow as a fitted space's do. The last items are copies of the first."""
    random, widths = np.random.default_rng(0), (1 + np.arange(n_components, dtype=np.float32)) ** -0.5
    points = random.standard_normal((n_items, n_components), np.float32)
    points += random.standard_normal((n_groups, n_components), np.float32)[np.arange(n_items) % n_groups]
    points[-N_PLANTED:] = points[:N_PLANTED] + 0.02 * random.standard_normal((N_PLANTED, n_components))
    points *= widths
    return Posterior.of(points, np.broadcast_to(np.float32(1e-4), points.shape))


def measured(n_items, n_components, n_groups):
    posterior, codes = simulated(n_items, n_components, n_groups), np.arange(n_items)
    name, checked = (
        f"neighbours, {n_items:,} items in {n_components} dimensions",
        codes[:: n_items // N_CHECKED],
    )
    exact = posterior.neighbours(checked, codes, TOP)
    with peak_memory() as peak:
        started, cpu = time.perf_counter(), time.process_time()
        found = posterior.neighbours(codes, codes, TOP)[checked]
        wall, cpu = time.perf_counter() - started, time.process_time() - cpu
    recall = (found[:, :, None] == exact[:, None]).any(axis=2).mean()
    yield Result(f"{name}: of the ten nearest, found", 100 * recall, "%", at_least=90)
    yield Result(
        f"{name}: cores in use", cpu / wall, detail=f"{wall:.0f} s, {cpu:.0f} CPU s, {peak.total:.1f} GiB"
    )
    if n_components <= 16:
        first, second, _ = posterior.closest_pairs(codes, N_PLANTED)
        yield Result(f"{name}: planted copies found", np.sum(second - first == n_items - N_PLANTED), "", 90)


def run(quick):
    n_items = 100_000 if quick else 1_000_000
    yield from measured(n_items, 16, 10)
    yield from measured(n_items, 256, 1000)
