"""The time and memory of a space with features, on simulated embeddings and answers.

python -m benchmarks.bench_features_scale FILE ANSWERS

runs one fit alone, and prints its figures as JSON.
"""

import json
import sys
import time
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dcomp
from benchmarks.harness import ROOT, Result, output_of, peak_memory, released_source, slowdown, work_folder

_ROWS_AT_ONCE, _DIMENSIONS = 20_000, 40


def hidden_points(n_items):
    return np.random.default_rng(0).standard_normal((n_items, _DIMENSIONS), np.float32)


def stored(folder, n_items, width, suffix):
    """The features mix 40 hidden dimensions with noise. The answers go by ten of those."""
    if (path := folder / f"features-{n_items}-{width}{suffix}").exists():
        return path
    random, points = np.random.default_rng(1), hidden_points(n_items)
    mixing = random.standard_normal((_DIMENSIONS, width), np.float32)
    parts = (
        some @ mixing + 3 * random.standard_normal((len(some), width), np.float32)
        for some in np.split(points, range(_ROWS_AT_ONCE, n_items, _ROWS_AT_ONCE))
    )
    if suffix == ".npy":
        np.save(path, np.vstack(list(parts)))
        return path
    with pq.ParquetWriter(path, pa.schema({"vector": pa.list_(pa.float32(), width)})) as writer:
        for part in parts:
            writer.write_table(pa.table({"vector": pa.FixedSizeListArray.from_arrays(part.ravel(), width)}))
    return path


def measure(path, n_answers):
    warnings.simplefilter("ignore")
    features = np.load(path, mmap_mode="r") if path.endswith(".npy") else path
    n_items = len(features) if path.endswith(".npy") else pq.read_metadata(path).num_rows
    crowd, few = (dcomp.oracles.Points(hidden_points(count)[:, :10]) for count in (n_items, 60))
    dcomp.Space().fit(few.sample("triplet", 3000), hidden_points(60))  # Compiles the kernels.
    answers = crowd.sample("triplet", n_answers, flip=0.1)
    with peak_memory() as peak:
        started, cpu = time.perf_counter(), time.process_time()
        space = dcomp.Space().fit(answers, features)
        found = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
    fresh = crowd.sample("triplet", 20_000, random_state=1)
    return found | {"gib": peak.total, "accuracy": 100 * dcomp.evaluate(space, fresh)["accuracy"].iloc[0]}


def in_own_process(path, n_answers, source=ROOT):
    return json.loads(output_of(source, "-m", __spec__.name, path, n_answers).splitlines()[-1])


def run(quick):
    small, large = (300, 3000) if quick else (3000, 1_000_000)
    with work_folder() as folder:
        path, name = stored(folder, small, 384, ".npy"), f"features, {small:,} items and 4,000 answers"
        ours, released = in_own_process(path, 4000), in_own_process(path, 4000, released_source(folder))
        yield slowdown(f"{name}: against the last release", ours["seconds"], released["seconds"], 2)
        detail = f"{released['accuracy']:.1f}% in the last release"
        yield Result(f"{name}: noise-free questions predicted", ours["accuracy"], "%", detail=detail)

        tenth, whole = (
            in_own_process(stored(folder, n, 768, ".parquet"), 4 * n) for n in (large // 10, large)
        )
        name = f"features, {large:,} items with 768 in Parquet, and {4 * large:,} answers"
        yield slowdown(f"{name}: time against a tenth", whole["seconds"], tenth["seconds"], 12)
        detail = f"{whole['gib']:.2f} GiB against {tenth['gib']:.2f} GiB"
        yield Result(
            f"{name}: memory against a tenth", whole["gib"] / tenth["gib"], at_most=12, detail=detail
        )
        yield Result(f"{name}: noise-free questions predicted", whole["accuracy"], "%")


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
