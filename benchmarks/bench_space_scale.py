"""The space on simulated triplets about ten groups of points, a tenth of them flipped, read from a store.

    python -m benchmarks.bench_space_scale ITEMS ANSWERS [embedding]

runs one fit alone, and prints its figures as JSON.
"""

import json
import resource
import subprocess
import sys
import time

import dcomp
from benchmarks.harness import ROOT, Result, slowdown, speedup, work_folder
from benchmarks.simulated import FLIP, clustered_points


def stored(folder, n_items, n_rows):
    path = folder / f"space-{n_items}-{n_rows}"
    if not path.exists():
        dcomp.ingest(clustered_points(n_items)[0].sample("triplet", n_rows, flip=FLIP), path)
    return path


def measure(n_items, n_rows, method="space"):
    with work_folder() as folder:
        answers, oracle = dcomp.read(stored(folder, n_items, n_rows)), clustered_points(n_items)[0]
        model = dcomp.Space() if method == "space" else dcomp.Embedding(n_components=10, n_init=1)
        model.fit(clustered_points(50)[0].sample("triplet", 5000))  # Compiles the kernels.
        started, cpu = time.perf_counter(), time.process_time()
        model.fit(answers)
        found = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
    found["gib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    fresh = oracle.sample("triplet", 200_000, random_state=1)
    found["accuracy"] = 100 * dcomp.evaluate(model, fresh)["accuracy"].iloc[0]
    return found | {"dimensions": model.embedding_.shape[1]}


def in_own_process(*arguments):
    command = [sys.executable, "-m", __spec__.name, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=ROOT).splitlines()[-1])


def accuracy(name, found, at_least=None):
    detail = f"{found['dimensions']} dimensions; {found['seconds']:.0f} s, {found['cpu']:.0f} s of CPU"
    return Result(f"{name}: noise-free questions predicted", found["accuracy"], "%", at_least, detail=detail)


def run(quick):
    n_items, many_items = (1000, 20_000) if quick else (50_000, 1_000_000)
    name = f"space, {n_items:,} items and {100 * n_items:,} answers"
    base, rival = in_own_process(n_items, 100 * n_items), in_own_process(n_items, 100 * n_items, "embedding")
    yield accuracy(name, base, 88)
    result = speedup(f"{name}: faster than t-STE in 10 dimensions", base["seconds"], rival["seconds"], 5)
    result.detail += f"; t-STE predicts {rival['accuracy']:.1f}%"
    yield result

    name, dense = (
        f"space, {n_items:,} items and {1000 * n_items:,} answers",
        in_own_process(n_items, 1000 * n_items),
    )
    yield accuracy(name, dense, round(base["accuracy"], 2))
    yield slowdown(f"{name}: against a tenth of the answers", dense["seconds"], base["seconds"], 3)

    name = f"space, {many_items:,} items and {100 * many_items:,} answers"
    large = in_own_process(many_items, 100 * many_items)
    yield accuracy(name, large, 88)
    yield Result(f"{name}: memory", large["gib"], "GiB", at_most=8)
    yield slowdown(f"{name}: against {n_items:,} items", large["seconds"], base["seconds"], 30)


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])))
