"""Scores against DuckDB, Polars, pyarrow's decoding alone, and the NumPy definition."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
from scipy.spatial.distance import cdist

import dcomp
from benchmarks.harness import (
    Result,
    best_times,
    run_python,
    seconds,
    shared_data,
    slowdown,
    speedup,
    unseen,
    work_folder,
)
from benchmarks.rivals import duckdb_rank, polars_rank
from dcomp.base.runtime.resources import thread_count
from dcomp.data.io.writers import write_table
from tests.reference.scoring import all_triples_vectorised


def run(quick):
    rows = 5_000_000 if quick else 100_000_000
    with work_folder() as folder:
        for items, floor_bound in [(10_000, 1.5), (1_000_000, 3)]:
            yield from _rank_scores(
                simulated_parquet(folder, items, rows), f"{rows:,} rows, {items:,} items", floor_bound
            )
    yield from _exact_scores(*((500, 2000) if quick else (2000, 10_000)))
    if data := shared_data():
        yield _start_up(data / "car" / "survey_data.csv")


def points(n):
    return np.random.default_rng(0).normal(size=(n, 2))


def simulated_parquet(folder, items, rows):
    path = folder / f"triplets-{items}-{rows}"
    if not path.exists():
        write_table(dcomp.oracles.Points(points(items)).sample("triplet", rows, flip=0.1), path)
    return path


def decode(path):
    """The three columns that scoring needs: the anchor tells which questions are repeated."""

    def read(file):
        return pq.ParquetFile(file).read(["anchor", "near", "far"], use_threads=False).num_rows

    with ThreadPoolExecutor(thread_count()) as pool:
        return sum(pool.map(read, path.glob("*.parquet")))


def _rank_scores(path, size, floor_bound):
    table = dcomp.read(path)
    ours = dcomp.centrality(table, via="answers").rank_score.dropna()
    for theirs in (duckdb_rank(path), polars_rank(path).to_pandas()):
        np.testing.assert_allclose(theirs.sort_values("item").score, ours)
    times = best_times(
        {
            "read and score": lambda: dcomp.centrality(dcomp.read(path), via="answers"),
            "DuckDB": lambda: duckdb_rank(path),
            "Polars": lambda: polars_rank(path),
        },
        rounds=7 if len(table.items) < 100_000 else 2,
    )
    times |= best_times(
        {
            "score": lambda: dcomp.centrality(unseen(table), via="answers"),
            "decode": lambda: decode(path),
        },
        rounds=9,
    )
    for rival in ("DuckDB", "Polars"):
        yield speedup(
            f"Read, check and score Parquet, {size}: faster than {rival}",
            times["read and score"],
            times[rival],
            1.8 if rival == "DuckDB" else 1,
        )
    yield slowdown(
        f"Score Parquet in a pass of its own, {size}: time over pyarrow's decoding",
        times["score"],
        times["decode"],
        floor_bound,
    )


def _exact_scores(n, large):
    def ours():
        return dcomp.centrality(dcomp.oracles.Points(points(n)))

    found = ours().filter(like="_score")

    def definition():
        np.testing.assert_array_equal(all_triples_vectorised(cdist(points(n), points(n))), found)

    times = best_times({"ours": ours}, rounds=5)
    yield speedup(
        f"Three exact scores, {n:,} points: faster than NumPy", times["ours"], seconds(definition), 50
    )
    program = (
        f"import dcomp, numpy; dcomp.centrality(dcomp.oracles.Points(numpy.random.normal(size=({large}, 2))))"
    )
    elapsed, peak = run_python("-c", program)
    yield Result(
        f"Three exact scores, {large:,} points: memory",
        peak.total,
        "GiB",
        at_most=2,
        detail=f"in {elapsed:.3g} s",
    )


def _start_up(survey):
    columns = "triplet_object_1,triplet_object_2,triplet_object_3"
    score = [
        "-m",
        "dcomp",
        "score",
        survey,
        "--kind",
        "most-central",
        "--columns",
        columns,
        "--choice",
        "chosen_center",
        "--via",
        "answers",
    ]

    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    times = best_times({"score": python(*score), "import": python("-c", "import dask.dataframe")}, rounds=5)
    return slowdown(
        "`dcomp score --via answers` on the cars: time over importing dask.dataframe",
        times["score"],
        times["import"],
        3,
    )
