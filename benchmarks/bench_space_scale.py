"""The space on simulated triplets about ten groups of points, a tenth of them flipped, beside the last release.

Each fit reads a store, and runs in a process of its own with either source, so this file uses only public names there.

    python -m benchmarks.bench_space_scale STORE ITEMS threads|workers COUNT [SPACE]

runs one fit alone, prints its figures as JSON, and may save its space.
"""

import contextlib
import hashlib
import json
import resource
import sys
import time

import dask
import numpy as np
import psutil

import dcomp
from benchmarks.harness import (
    ROOT,
    Result,
    best_times,
    output_of,
    released_source,
    slowdown,
    small_cluster,
    speedup,
    work_folder,
)
from benchmarks.simulated import FLIP, clustered_points

# A fit has only one of each at a time.
SERIAL_TASKS = ("join-", "learn-link", "judge-fit", "hold-out")


def run(quick):
    yield from kernel(20_000 if quick else 1_000_000)
    with work_folder() as folder:
        yield from on_every_core(folder, 40_000 if quick else 100_000)
        if not quick:
            yield from a_million(folder)


def on_every_core(folder, n_items):
    name = f"space, {n_items:,} items and {100 * n_items:,} answers"
    runs = [
        fitted(folder, n_items, scheduler, count) for scheduler in ("threads", "workers") for count in (1, 2)
    ]
    one, two, worker, workers = runs
    release = fitted(folder, n_items, "threads", 2, source=released_source(folder))
    yield accuracy(name, two, release)
    yield Result(f"{name}: different models", len({each["model"] for each in runs}), "", at_most=1)
    yield speedup(f"{name}: two threads against one", two["seconds"], one["seconds"], 1.7)
    yield speedup(f"{name}: two workers against one", workers["seconds"], worker["seconds"], 1.6)
    yield speedup(f"{name}: two workers against one thread", workers["seconds"], one["seconds"], 1.6)
    yield slowdown(f"{name}: two threads against the release", two["seconds"], release["seconds"], 0.75)


def a_million(folder):
    name, (found, _) = (
        "space, a million items and 100 million answers",
        on_two_workers(folder, 10**6, again=True),
    )
    release = fitted(folder, 10**6, "threads", 2, source=released_source(folder))
    yield accuracy(name, found, release)
    yield slowdown(
        f"{name}: two workers of 2 GiB against the release", found["seconds"], release["seconds"], 1
    )
    yield Result(
        f"{name}: client", found["gib"], "GiB", at_most=1, detail=f"the release takes {release['gib']:.1f}"
    )
    detail = ", ".join(f"{task} {seconds:.0f} s" for task, seconds in found["tasks"].items() if seconds > 2)
    yield Result(
        f"{name}: serial CPU time", 100 * found["serial"] / found["cpu"], "%", at_most=5, detail=detail
    )


def kernel(n_items, n_rows=2_000_000, width=16):
    """One block's round, against copying as many bytes."""
    from dcomp.base.runtime.arrays import aligned_copy
    from dcomp.data.table.block import frozen
    from dcomp.models.space.fitting.block_kernels import in_round_order
    from dcomp.models.space.fitting.gradient import Sums, add_gradient
    from dcomp.models.space.likelihood import choices_of

    generator, n_own = np.random.default_rng(0), 2**14
    codes = generator.integers(n_items, size=(n_rows, 3), dtype=np.int32)
    codes[np.arange(n_rows), generator.integers(3, size=n_rows)] = generator.integers(n_own, size=n_rows)
    given = frozen([], np.float32), frozen(np.zeros(n_rows), np.uint8), np.arange(n_rows, dtype=np.int32)
    codes = codes[in_round_order(codes, *given, 0, n_own, n_items, 1)[0]]
    draws = aligned_copy(generator.normal(0, 700, (n_items, width)).astype(np.int16))
    sums = Sums.zeros(n_own, width, 1)
    choices, lapses = choices_of("triplet", codes, np.zeros(0)), np.array([0.1], np.float32)
    # A row's codes, and a cache line for each of the two items that are not of the block.
    source, target = np.ones((2, n_rows * (12 + 2 * 64)), np.uint8)
    times = best_times(
        {
            "round": lambda: add_gradient(choices, 0, n_rows, draws, 0, False, 3.0, 0.5, lapses, sums),
            "copy": lambda: np.copyto(target, source),
        }
    )
    speeds = {name: source.nbytes / seconds / 1e9 for name, seconds in times.items()}
    detail = f"{1e9 * times['round'] / n_rows:.0f} ns a row: {speeds['round']:.1f} GB/s against {speeds['copy']:.1f}"
    share = 100 * speeds["round"] / speeds["copy"]
    yield Result(
        f"space, the gradient among {n_items:,} items: of one core's bandwidth", share, "%", detail=detail
    )


def accuracy(name, found, release):
    detail = f"{found['dimensions']} dimensions; the release predicts {release['accuracy']:.2f}%"
    return Result(f"{name}: noise-free questions predicted", found["accuracy"], "%", 89.5, detail=detail)


def fitted(folder, n_items, scheduler, count, *saved, source=ROOT):
    if not (store := folder / f"space-{n_items}").exists():
        # The release writes it, because it may not read today's format.
        output_of(released_source(folder), __file__, store, n_items)
    return json.loads(output_of(source, __file__, store, n_items, scheduler, count, *saved).splitlines()[-1])


def on_two_workers(folder, n_items, *, again):
    """The fit's figures, and its file. Both stay in the folder, for the benchmark of what follows a fit."""
    figures, space = folder / f"{n_items}.json", folder / f"{n_items}.space"
    if again or not figures.exists():
        figures.write_text(json.dumps(fitted(folder, n_items, "workers", 2, space)))
    return json.loads(figures.read_text()), space


def measure(store, n_items, scheduler, count, saved=None):
    with small_cluster(count) if scheduler == "workers" else dask.config.set(num_workers=count) as client:
        _compile()
        answers, before = dcomp.read(store), _durations(client)
        started, cpu, own_cpu = time.perf_counter(), _cpu_seconds(), time.process_time()
        space = dcomp.Space().fit(answers)
        found = {"seconds": time.perf_counter() - started, "cpu": _cpu_seconds() - cpu}
        found["gib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        found["tasks"] = {name: seconds - before.get(name, 0) for name, seconds in _durations(client).items()}
        # This process is the client and the scheduler.
        serial = sum(seconds for name, seconds in found["tasks"].items() if name.startswith(SERIAL_TASKS))
        found["serial"] = time.process_time() - own_cpu + serial
    if saved:
        space.save(saved)
    fresh = clustered_points(n_items)[0].sample("triplet", 200_000, random_state=1)
    found["accuracy"] = 100 * dcomp.evaluate(space, fresh)["accuracy"].iloc[0]
    found["model"] = hashlib.sha256(space.embedding_.to_numpy().tobytes()).hexdigest()
    return found | {"dimensions": space.n_components_}


def _compile():
    """On every worker, and for a table in blocks too."""
    answers = clustered_points(50)[0].sample("triplet", 5000)
    dcomp.Space().fit(answers)
    with contextlib.suppress(ImportError):
        from unittest import mock

        from dcomp.models.space.fitting import blocks

        with mock.patch.multiple(blocks, MANY_ITEMS=1, BLOCK_ITEMS=8):
            dcomp.Space(2, similarity="dot", prior_weight=1).fit(answers)


def _cpu_seconds():
    return sum(
        sum(each.cpu_times()[:2]) for each in [psutil.Process(), *psutil.Process().children(recursive=True)]
    )


def _durations(client):
    prefixes = client.cluster.scheduler.task_prefixes if hasattr(client, "cluster") else {}
    return {name: each.all_durations["compute"] for name, each in list(prefixes.items())}


if __name__ == "__main__":
    store, n_items = sys.argv[1], int(sys.argv[2])
    if len(sys.argv) == 3:
        dcomp.ingest(clustered_points(n_items)[0].sample("triplet", 100 * n_items, flip=FLIP), store)
    else:
        print(json.dumps(measure(store, n_items, sys.argv[3], int(sys.argv[4]), *sys.argv[5:])))
