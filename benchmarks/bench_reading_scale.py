"""Memory that does not grow with the file, and a billion rows written by the workers."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dcomp
from benchmarks.bench_reading import csv_file
from benchmarks.harness import Result, peak_memory, run_python, small_cluster, work_folder
from dcomp.data.io.writers import write_table


def gzipped(path: Path) -> Path:
    packed = path.with_suffix(".csv.gz")
    if not packed.exists():
        codec = pa.Codec("gzip", compression_level=1)
        with path.open("rb") as plain, packed.open("wb") as out:
            while chunk := plain.read(2**24):
                out.write(codec.compress(chunk))
    return packed


def run(quick: bool) -> Iterator[Result]:
    sizes = (3_000_000, 9_000_000) if quick else (25_000_000, 75_000_000)
    with work_folder() as folder:
        plain = [csv_file(folder, n_rows, 10_000) for n_rows in sizes]
        for name, paths in {"CSV": plain, "gzipped CSV": [gzipped(path) for path in plain]}.items():
            small, large = (
                run_python("-m", "dcomp", "score", path, "--via", "answers")[1].total for path in paths
            )
            detail = f"{small:.2f} GiB for {sizes[0]:,} rows, {large:.2f} GiB for {sizes[1]:,}"
            bound = None if quick else 1.25
            yield Result(
                f"Memory to score {name} with three times the rows",
                large / small,
                at_most=bound,
                detail=detail,
            )
        yield write_folder(folder / "written", 20_000_000 if quick else 1_000_000_000)


def write_folder(path: Path, n_rows: int) -> Result:
    points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(2000, 2)))
    with small_cluster(), peak_memory() as peak:
        started = time.perf_counter()
        write_table(points.sample("triplet", n_rows), path)
        elapsed = time.perf_counter() - started
    written = sum(pq.read_metadata(file).num_rows for file in path.iterdir())
    shutil.rmtree(path)
    if written != n_rows:
        raise AssertionError(f"{written:,} rows were written, not {n_rows:,}")
    name = f"Largest process while two workers write {n_rows:,} simulated rows"
    return Result(name, peak.largest, "GiB", at_most=2, detail=f"{elapsed:.0f} s")
