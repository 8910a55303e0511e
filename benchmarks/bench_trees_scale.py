"""What the linkages can do with limited memory, on simulated answers. Takes several GB of disk."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import dask.base
import numpy as np
import psutil
from distributed import wait

import dcomp
from benchmarks.harness import GIB, Result, peak_memory, run_python, seconds, small_cluster, work_folder
from dcomp.data.io.writers import write_table
from dcomp.models.hierarchy import four_al


def run(quick: bool) -> Iterator[Result]:
    with work_folder() as folder:
        yield from default_linkage(folder, *((1_000, 10_000_000) if quick else (10_000, 200_000_000)))
        yield from four_al_beyond_memory(folder, *((200, 20_000_000) if quick else (1_000, 140_000_000)))


def simulated_files(folder: Path, n: int, rows: int) -> Path:
    """Quadruplets about points around 32 centres, as Parquet files of 2 million rows."""
    path = folder / f"quadruplets-{n}-{rows}"
    if not path.exists():
        generator = np.random.default_rng(0)
        points = 2 * generator.normal(size=(32, 6))[generator.integers(32, size=n)] + generator.normal(
            size=(n, 6)
        )
        write_table(
            dcomp.oracles.Points(points).sample("quadruplet", rows, npartitions=rows // 2_000_000), path
        )
    return path


def default_linkage(folder: Path, n: int, rows: int) -> Iterator[Result]:
    source = simulated_files(folder, n, rows)
    taken, peak = run_python("-m", "dcomp", "cluster", source, "--out", folder / "tree")
    name = f"Memory of dcomp cluster on {n:,} items and {rows:,} rows"
    yield Result(name, peak.total, "GiB", at_most=8, detail=f"{taken:.0f} s")


def four_al_beyond_memory(folder: Path, n: int, rows: int) -> Iterator[Result]:
    source, run_epoch, compute = simulated_files(folder, n, rows), four_al.run_epoch, dask.base.compute
    epochs, returned = [], []

    def bytes_read() -> int:
        return sum(client.run(lambda: psutil.Process().io_counters().read_chars).values())

    def measured(epoch, *arguments):
        wait(epoch := epoch.persist())
        before = bytes_read()
        outcome = run_epoch(epoch, *arguments)
        epochs.append((outcome[0], bytes_read() - before))
        return outcome

    def weighed(*arguments):
        result = compute(*arguments)
        returned.append(len(pickle.dumps(result)))
        return result

    with (
        small_cluster(2, "1GiB") as client,
        mock.patch.object(four_al, "run_epoch", measured),
        mock.patch.object(dask.base, "compute", weighed),
        peak_memory() as peak,
    ):
        taken = seconds(lambda: dcomp.Hierarchy("4al").fit(dcomp.read(source)))
    size, merges = f"{n:,} items and {rows:,} rows", sum(len(made) for made, _ in epochs)
    detail = (
        f"{16 * rows / GIB:.2f} GiB of codes, two workers of 1 GiB, {merges} map-reduce merges, {taken:.0f} s"
    )
    yield Result(f"Largest process in 4-AL on {size}", peak.largest, "GiB", at_most=1, detail=detail)
    yield Result("All results that the caller gets in that fit", sum(returned) / 1e6, "MB")

    (made, read), sizes, merged_items = epochs[0], np.ones(n), 0
    for kept, gone in made:
        sizes[kept] += sizes[gone]
        merged_items += sizes[kept]
    # Every item stands in the same share of the simulated rows.
    per_row = read / (merged_items * 4 * rows / n)
    name = f"Bytes that a merge reads for each row of its two clusters, in the first {len(made)} merges"
    yield Result(name, per_row, "bytes", at_most=16)
