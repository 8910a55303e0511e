"""Counted scores of pandas' default Parquet, and of a store with a million items, against DuckDB and Polars."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import dcomp
from benchmarks.bench_store import FILE_ROWS, parquet_and_store
from benchmarks.harness import Result, best_times, speedup, work_folder
from benchmarks.rivals import duckdb_rank, polars_rank


def run(quick: bool) -> Iterator[Result]:
    warnings.simplefilter("ignore", dcomp.DcompWarning)  # The store's answers are random.
    n_rows = 24_000_000 if quick else 100_000_000
    with work_folder() as folder:
        files = pandas_files(folder, n_rows, 10_000)
        title = f"Read, check and score pandas' default Parquet, {n_rows:,} rows and 10,000 items"
        yield against(title, files, files, {"DuckDB": duckdb_rank}, 1.8, rounds=7)
        plain, store = parquet_and_store(folder, n_rows, 1_000_000)
        title = f"Open and score a store, {n_rows:,} rows and a million items"
        yield against(title, store, plain, {"DuckDB": duckdb_rank, "Polars": polars_rank}, 8, rounds=4)


def pandas_files(folder: Path, n_rows: int, n_items: int) -> Path:
    """Simulated answers, with no option set: int64, dictionaries, Snappy and row groups of a million rows."""
    if not (path := folder / f"pandas-{n_rows}-{n_items}").exists():
        path.mkdir()
        points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(n_items, 2)))
        for number in range(n_rows // FILE_ROWS):
            rows = points.sample("triplet", FILE_ROWS, flip=0.1, random_state=number).to_array()
            frame = pd.DataFrame(rows.astype(np.int64), columns=["anchor", "near", "far"])
            frame.to_parquet(path / f"{number}.parquet")
    return path


def against(title, source, files, rivals, target, rounds) -> Result:
    """Default settings, which count a table of this size."""
    found = {}
    contenders = {name: lambda name=name: found.update({name: rivals[name](files)}) for name in rivals}
    contenders["ours"] = lambda: found.update(ours=dcomp.centrality(dcomp.read(source)))
    times = best_times(contenders, rounds)
    np.testing.assert_allclose(found["ours"].rank_score.dropna(), found["DuckDB"].sort_values("item").score)
    rival = min(rivals, key=times.get)
    return speedup(f"{title}: faster than {rival}", times["ours"], times[rival], target)
