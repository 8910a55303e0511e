"""Scores from a store, ingesting CSV, and appends, against DuckDB and Polars."""

import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

import dcomp
from benchmarks.harness import Result, best_times, seconds, slowdown, speedup, work_folder
from benchmarks.rivals import duckdb_rank, polars_rank

FILE_ROWS = 4_000_000


def run(quick: bool) -> Iterator[Result]:
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    scale = 25 if quick else 1
    with work_folder() as folder:
        for n_items, target in ((10_000, 2), (1_000_000, 8)):
            yield from scores(folder, 100_000_000 // scale, n_items, target)
        for n_items, target in ((10_000, 1), (1_000_000, 2.5)):
            yield ingest(folder, 16_000_000 // scale, n_items, target)
        for n_items in (10_000, 1_000_000):
            yield append(folder, 100_000_000 // scale, n_items)


def random_triplets(n_rows: int, n_items: int, seed: int) -> pa.Table:
    """Three different items in each row."""
    generator = np.random.default_rng(seed)
    anchor = generator.integers(n_items, size=n_rows, dtype=np.int32)
    near = generator.integers(1, n_items, size=n_rows, dtype=np.int32)
    far = generator.integers(1, n_items - 1, size=n_rows, dtype=np.int32)
    far += far >= near
    return pa.table({"anchor": anchor, "near": (anchor + near) % n_items, "far": (anchor + far) % n_items})


def in_files(n_rows: int, n_items: int) -> Iterator[pa.Table]:
    for start in range(0, n_rows, FILE_ROWS):
        yield random_triplets(min(FILE_ROWS, n_rows - start), n_items, start)


def parquet_and_store(folder: Path, n_rows: int, n_items: int) -> tuple[Path, Path]:
    """The same rows twice. Integer ids without compression are the fastest that the others can read."""
    plain, store = folder / f"plain-{n_rows}-{n_items}", folder / f"store-{n_rows}-{n_items}"
    if not store.exists():
        plain.mkdir(exist_ok=True)
        for number, rows in enumerate(in_files(n_rows, n_items)):
            pq.write_table(
                rows, plain / f"{number}.parquet", compression="none", use_dictionary=n_items < 100_000
            )
        dcomp.ingest(plain, store)
    return plain, store


def with_text_ids(rows: pa.Table) -> pa.Table:
    return pa.table(
        {
            name: pc.binary_join_element_wise("item-", rows[name].cast(pa.string()), "")
            for name in rows.column_names
        }
    )


def csv_file(folder: Path, n_rows: int, n_items: int) -> Path:
    path = folder / f"answers-{n_rows}-{n_items}.csv"
    if not path.exists():
        plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        with path.open("wb") as file:
            file.write(b"anchor,near,far\n")
            for rows in in_files(n_rows, n_items):
                pyarrow.csv.write_csv(with_text_ids(rows), file, plain)
    return path


def linked_copy(store: Path, copy: Path) -> Path:
    """A store's files never change, so a copy can share them."""
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(store, copy, copy_function=lambda source, target: Path(target).hardlink_to(source))


def day_of_answers(folder: Path, n_items: int) -> list[Path]:
    """100,000 rows. The one new item sorts first, so that codes and sorted order no longer agree."""
    rows = random_triplets(100_000, n_items, 1)
    pq.write_table(rows, folder / "day.parquet")
    pq.write_table(pa.table({"anchor": [-1], "near": [1], "far": [2]}), folder / "new.parquet")
    return [folder / "day.parquet", folder / "new.parquet"]


def scores(folder: Path, n_rows: int, n_items: int, target: float) -> Iterator[Result]:
    plain, store = parquet_and_store(folder, n_rows, n_items)
    appended = linked_copy(store, folder / "appended")
    dcomp.ingest(day_of_answers(folder, n_items), appended, append=True)
    theirs = polars_rank(plain).sort("item")["score"]
    np.testing.assert_allclose(
        dcomp.centrality(dcomp.read(store), via="answers")["rank_score"].dropna(), theirs
    )
    times = best_times(
        {
            "store": lambda: dcomp.centrality(dcomp.read(store), via="answers"),
            "appended": lambda: dcomp.centrality(dcomp.read(appended), via="answers"),
            "DuckDB": lambda: duckdb_rank(plain),
            "Polars": lambda: polars_rank(plain),
        },
        rounds=2,
    )
    rival = min(("DuckDB", "Polars"), key=times.get)
    name = f"Rank scores from a store, {n_rows:,} rows and {n_items:,} items, against {rival}"
    yield speedup(name, times["store"], times[rival], target)
    yield speedup(
        "The same after an append with a new item, which makes reading recode",
        times["appended"],
        times[rival],
    )


def ingest(folder: Path, n_rows: int, n_items: int, target: float) -> Result:
    source, store, copy = csv_file(folder, n_rows, n_items), folder / "ingested", folder / "copy.parquet"
    ours, theirs = [], []
    for _ in range(2):
        shutil.rmtree(store, ignore_errors=True)
        copy.unlink(missing_ok=True)
        ours.append(seconds(lambda: dcomp.ingest(source, store)))
        theirs.append(seconds(lambda: duckdb.sql(f"COPY (FROM '{source}') TO '{copy}'")))
    name = f"Time to ingest {n_rows:,} CSV rows with {n_items:,} text ids, over DuckDB's copy to Parquet"
    return slowdown(name, min(ours), min(theirs), target)


def append(folder: Path, n_rows: int, n_items: int) -> Result:
    day, times = day_of_answers(folder, n_items), {n_rows: [], n_rows // 25: []}
    # In turns, because an append waits for the disk, which may still be busy with the stores just made.
    for rows in 7 * list(times):
        copy = linked_copy(parquet_and_store(folder, rows, n_items)[1], folder / "appended")
        times[rows].append(seconds(lambda copy=copy: dcomp.ingest(day, copy, append=True)))
    name = f"Time to append 100,000 rows to {n_rows:,} over {n_rows // 25:,}, with {n_items:,} items"
    return slowdown(name, *map(min, times.values()), at_most=1.25)
