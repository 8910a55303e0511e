"""The speed of the linkages, against plain NumPy and SciPy and against cblearn."""

import subprocess
from collections.abc import Iterator

import numpy as np
import scipy.sparse

import dcomp
from benchmarks.harness import Result, best_times, cblearn_python, shared_data, slowdown, speedup, unseen
from dcomp.datasets import make_planted

CBLEARN = """
import sys, time
import numpy as np
from cblearn.cluster import ComparisonHC

center, one, two = np.loadtxt(sys.argv[1], delimiter=",", dtype=int).T - 1
triplets = np.concatenate([np.column_stack([one, center, two]), np.column_stack([two, center, one])])
ComparisonHC(n_clusters=1).fit(triplets[triplets.max(axis=1) < 12])  # so that compiling is not timed
started = time.perf_counter()
ComparisonHC(n_clusters=1).fit(triplets)
print(time.perf_counter() - started)
"""


def run(quick: bool) -> Iterator[Result]:
    yield from four_al(*((50, 1_000_000) if quick else (250, 20_000_000)))
    yield from passive_kernel(400_000 if quick else 4_000_000)
    if not quick:
        yield from cars()


def planted_rows(cluster_size: int, rows: int) -> tuple[int, list[np.ndarray], dcomp.Comparisons]:
    """The same simulated quadruplets as columns and as a table."""
    oracle, _ = make_planted(cluster_size=cluster_size)
    array, n = oracle.sample("quadruplet", rows).frame.compute().to_numpy(), len(oracle.items)
    return n, list(np.ascontiguousarray(array.T)), dcomp.Comparisons.from_array(array, "quadruplet")


def four_al(cluster_size: int, rows: int) -> Iterator[Result]:
    n, (a, b, c, d), table = planted_rows(cluster_size, rows)

    def bincount() -> np.ndarray:
        sums = (np.bincount(a * n + b, minlength=n * n) - np.bincount(c * n + d, minlength=n * n)).reshape(
            n, n
        )
        return sums + sums.T

    assert np.array_equal(bincount(), dcomp.pair_similarity(table))
    fits = {
        name: lambda name=name: dcomp.Hierarchy(name, via="answers").fit(unseen(table))
        for name in ("4al", "regraft")
    }
    times, size = best_times({"bincount": bincount, **fits}, rounds=2), f"{n:,} items and {rows:,} rows"
    yield slowdown(f"4-AL on {size}, in np.bincount passes", times["4al"], times["bincount"], at_most=20)
    yield slowdown(f"Regraft on {size}, in runs of 4-AL", times["regraft"], times["4al"], at_most=1)


def passive_kernel(rows: int) -> Iterator[Result]:
    n, (a, b, c, d), table = planted_rows(30, rows)

    def sparse_product() -> np.ndarray:
        near, far = np.minimum(a, b) * n + np.maximum(a, b), np.minimum(c, d) * n + np.maximum(c, d)
        columns = np.concatenate([far * n + b, far * n + a, near * n + d, near * n + c])
        votes = np.repeat(np.array([1, -1], np.int32), 2 * len(a))
        features = scipy.sparse.csr_array((votes, (np.concatenate([a, b, c, d]), columns)), shape=(n, n**3))
        return (features @ features.T).toarray()

    assert np.array_equal(sparse_product(), dcomp.pair_similarity(table, "4kal"))
    times = best_times(
        {"scipy": sparse_product, "ours": lambda: dcomp.Hierarchy("4kal").fit(unseen(table))}, rounds=2
    )
    name = f"Passive 4K-AL on {n} items and {rows:,} rows, against the scipy.sparse product"
    yield speedup(name, times["ours"], times["scipy"], at_least=3)


def cars() -> Iterator[Result]:
    if (data := shared_data()) is None:
        return
    path = data / "car" / "T_ALL_REDUCED.csv"
    rows = np.loadtxt(path, delimiter=",", dtype=int)
    table = dcomp.Comparisons.from_array(rows, "most-central")
    ours = best_times({"ours": lambda: dcomp.Hierarchy("4al").fit(unseen(table))}, rounds=5)["ours"]
    theirs = float(subprocess.check_output([cblearn_python(), "-c", CBLEARN, path]).split()[-1])
    yield speedup("4-AL on the cars, against cblearn's ComparisonHC", ours, theirs, at_least=1000)
