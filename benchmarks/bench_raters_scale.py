"""`dcomp info` on a large table with raters, against release 0.1.0, which fitted no space."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import ROOT, best_times, output_of, released_source, slowdown, work_folder

ITEMS = 2000


def write(folder, n_files, n_rows, n_raters):
    """Simulated triplets. A tenth of the raters guess."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(ITEMS, 5)).astype(np.float32)
    folder.mkdir(exist_ok=True)
    for number in range(n_files):
        anchor, left, right = rng.integers(ITEMS, size=(3, n_rows), dtype=np.int32)
        raters = rng.integers(n_raters, size=n_rows, dtype=np.int32)
        to_left, to_right = (np.square(points[anchor] - points[side]).sum(axis=1) for side in (left, right))
        swap = (to_left > to_right) ^ (rng.random(n_rows) < np.where(raters % 10 == 0, 0.5, 0.1))
        near, far = np.where(swap, right, left), np.where(swap, left, right)
        rows = pa.table({"anchor": anchor, "near": near, "far": far, "rater": raters})
        distinct = (anchor != left) & (anchor != right) & (left != right)
        pq.write_table(rows.filter(distinct), folder / f"{number}.parquet")
    return folder


def against_release(released, table, name):
    times = best_times(
        {
            "now": lambda: output_of(ROOT, "-m", "dcomp", "info", table),
            "released": lambda: output_of(released, "-m", "dcomp", "info", table),
        },
        rounds=1,
    )
    return slowdown(f"info, {name}, against release 0.1.0", times["now"], times["released"], at_most=1.5)


def run(quick):
    n_files, n_rows = (1, 50_000) if quick else (6, 4_000_000)
    with work_folder() as folder:
        released = released_source(folder)
        against_release(released, write(folder / "warm-up", 1, 20_000, 10), "compiling")
        for n_raters in (200, 100_000):
            table = write(folder / f"raters-{n_raters}", n_files, n_rows, n_raters)
            yield against_release(released, table, f"{n_files * n_rows:,} rows of {n_raters:,} raters")
