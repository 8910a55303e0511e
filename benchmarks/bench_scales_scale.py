"""A scale of a million items from 100 million simulated preferences in Parquet, on two workers of 2 GiB."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

import dcomp
from benchmarks.harness import Result, run_python, small_cluster, work_folder
from dcomp.models.scales import cells

ANSWERS_AN_ITEM, FILES = 100, 25


def run(quick: bool) -> Iterator[Result]:
    n_items = 10_000 if quick else 1_000_000
    with work_folder() as parent:
        folder = parent / f"preferences-{n_items}"
        if not folder.exists():
            write(folder, n_items)
        _, peak = run_python("-m", "benchmarks.bench_scales_scale", folder, n_items)
        found = json.loads(folder.with_suffix(".json").read_text())
    size = f"{n_items:,} items and {ANSWERS_AN_ITEM * n_items:,} rows"
    yield Result(
        f"Reading and scaling {size}", found["seconds"], "s", detail=f"reading took {found['reading']:.0f} s"
    )
    yield Result("The largest process", peak.largest, "GiB", at_most=2, detail=f"{peak.total:.1f} GiB in all")
    yield Result("Workers that were restarted", found["restarted"], "", at_most=0)
    yield Result("Intervals that hold the true score", found["covered"], "", 0.93, 0.97)
    yield Result("The scores' correlation with the truth", found["correlation"], "")


def true_scores(n_items: int) -> np.ndarray:
    truth = np.random.default_rng(0).normal(size=n_items)
    return truth - truth.mean()


def write(folder: Path, n_items: int) -> None:
    folder.mkdir()
    truth, n_rows = true_scores(n_items), ANSWERS_AN_ITEM * n_items // FILES
    for number in range(FILES):
        random = np.random.default_rng([1, number])
        one = random.integers(n_items, size=n_rows, dtype=np.int32)
        two = (one + random.integers(1, n_items, n_rows, np.int32)) % n_items
        won = random.random(n_rows) < expit(truth[one] - truth[two])
        rows = pa.table({"winner": np.where(won, one, two), "loser": np.where(won, two, one)})
        pq.write_table(rows, folder / f"{number:02}.parquet", use_dictionary=False)


def study(folder: Path, n_items: int) -> None:
    if n_items < 1_000_000:  # A small run takes the large one's way, through a shuffle and the workers.
        cells.MOST_LOCAL_CELLS, cells.CELLS_A_PIECE = 0, 20 * n_items
    with small_cluster() as client:
        workers, started = set(client.nthreads()), time.perf_counter()
        answers = dcomp.read(folder)
        reading = time.perf_counter() - started
        scores = dcomp.Scale().fit(answers).scores_
        seconds, restarted = time.perf_counter() - started, len(workers - set(client.nthreads()))
    truth = true_scores(n_items)[scores.index]
    found = {
        "seconds": seconds,
        "reading": reading,
        "restarted": restarted,
        "covered": ((scores["low"] <= truth) & (truth <= scores["high"])).mean(),
        "correlation": np.corrcoef(scores["score"], truth)[0, 1],
    }
    folder.with_suffix(".json").write_text(json.dumps(found))


if __name__ == "__main__":
    study(Path(sys.argv[1]), int(sys.argv[2]))
