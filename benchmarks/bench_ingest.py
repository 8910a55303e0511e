"""The time to ingest new files, against the last release's.

Each case runs in a process of its own, with either source in turn. This file uses only what both have.
"""

import itertools
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import dcomp
from benchmarks.bench_store import random_triplets
from benchmarks.harness import ROOT, output_of, released_source, slowdown, work_folder

# The files and rows in the store, the new ones, their format, and whether they name raters.
CASES = {
    "A first ingest of 16 million rows in Parquet": ((0, 0), (4, 4_000_000), "parquet", False),
    "The same, with raters": ((0, 0), (4, 4_000_000), "parquet", True),
    "A first ingest of 4 million rows in CSV": ((0, 0), (4, 1_000_000), "csv", True),
    "A first ingest of 300 small CSV files": ((0, 0), (300, 500), "csv", True),
    "Append a million rows to 4 million": ((1, 4_000_000), (1, 1_000_000), "parquet", False),
    "Append a million rows to 40 million": ((10, 4_000_000), (1, 1_000_000), "parquet", False),
    "Append 5,000 rows to 10 such files": ((10, 5000), (1, 5000), "csv", True),
    "Append 5,000 rows to 1,000 such files": ((1000, 5000), (1, 5000), "csv", True),
}


def run(quick):
    with work_folder() as parent:
        sources = [ROOT, released_source(parent)]
        for title in CASES:
            times = [
                [
                    float(output_of(source, __file__, title, parent / "ingest", 20 if quick else 1))
                    for source in sources
                ]
                for _ in range(2)
            ]
            yield slowdown(f"{title}: time over the release's", *np.min(times, axis=0), at_most=1.2)


def _best_time(title, folder, divisor, clock=time.perf_counter):
    (held, new, suffix, rated), seeds = CASES[title], itertools.count()

    def write(name, n_files, n_rows):
        (folder / name).mkdir(parents=True)
        for seed in itertools.islice(seeds, n_files):
            rows = random_triplets(max(n_rows // divisor, 100), 10_000, seed)
            if rated:
                raters = np.random.default_rng(seed).integers(200, size=len(rows))
                rows = rows.append_column("rater", pa.array([f"r{each}" for each in range(200)]).take(raters))
            {"csv": pyarrow.csv.write_csv, "parquet": pq.write_table}[suffix](
                rows, folder / name / f"{seed}.{suffix}"
            )
        return folder / name

    shutil.rmtree(folder, ignore_errors=True)
    if held[0]:
        dcomp.ingest(write("held", *held), folder / "store")
    times = []
    for turn in range(8 if held[0] else 4):
        files = write(f"new-{turn}", *new)
        started = clock()
        dcomp.ingest(files, folder / ("store" if held[0] else f"store-{turn}"), append=True)
        times.append(clock() - started)
    return min(times)


if __name__ == "__main__":
    print(_best_time(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])))
