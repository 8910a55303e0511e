"""Training on 500 million stored triplets with two workers of 2 GiB, and again with a worker killed.

The answers are simulated from 5,000 points in ten clusters, and a tenth of them are flipped.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result, peak_memory, small_cluster, work_folder
from dcomp.models.boosting.class_labels import split_labels

N_ITEMS, N_CLASSES = 5000, 10


def run(quick: bool) -> Iterator[Result]:
    n_rows = 50_000_000 if quick else 500_000_000
    rng = np.random.default_rng(0)
    classes = rng.integers(N_CLASSES, size=N_ITEMS)
    points = 4 * np.eye(N_CLASSES)[classes] + rng.normal(size=(N_ITEMS, N_CLASSES))
    training, test = split_labels(pd.Series(classes), 0.2)
    name = f"Training on {n_rows / 1e6:.0f} million stored triplets, two workers of 2 GiB"

    with work_folder() as folder:
        store = folder / f"boost-clusters-{n_rows}"
        if not store.exists():
            dcomp.ingest(dcomp.oracles.Points(points).sample("triplet", n_rows, flip=0.1), store)
        with small_cluster() as client, peak_memory() as peak:
            workers, started = client.run(os.getpid), time.perf_counter()
            model = dcomp.TripletBoost(via="answers", random_state=0).fit(dcomp.read(store), training)
            trained = time.perf_counter()
            accuracy = model.score(dcomp.read(store), test)
            yield Result(
                f"{name}: time",
                trained - started,
                "s",
                detail=f"and {time.perf_counter() - trained:.0f} s to predict",
            )
            yield Result(
                f"{name}: workers lost", len(workers.items() - client.run(os.getpid).items()), "", at_most=0
            )
        yield Result(f"{name}: largest process", peak.largest, "GiB", at_most=2)
        best = np.mean(points[test.index].argmax(axis=1) == test.to_numpy())
        yield Result(
            f"{name}: held-out accuracy", accuracy, "", detail=f"the nearest true centre gives {best:.3f}"
        )
        survivor = _with_killed_workers(store, training, folder / "boost-checkpoint")
        differing = (survivor.votes_ != model.votes_).any(axis=(1, 2)) | (
            survivor.pairs_ != model.pairs_
        ).any(axis=1)
        yield Result(f"{name}: rounds changed by two killed workers", differing.sum(), "", at_most=0)


def _with_killed_workers(store: Path, labels: pd.Series, checkpoint: Path) -> "dcomp.TripletBoost":
    """Kill one worker while the table is being arranged, and one when the rounds have begun."""
    checkpoint.unlink(missing_ok=True)
    finished, killed = threading.Event(), []
    with small_cluster() as client:

        def arranging() -> bool:
            return client.run_on_scheduler(_tasks_done, "arrange-by-pair") > 0

        def kill() -> None:
            for is_time in (arranging, checkpoint.exists):
                while not is_time():
                    if finished.wait(0.05):
                        return
                killed.append(min(client.run(os.getpid, on_error="ignore").values()))
                os.kill(killed[-1], signal.SIGKILL)

        killer = threading.Thread(target=kill)
        killer.start()
        try:
            model = dcomp.TripletBoost(via="answers", random_state=0).fit(
                dcomp.read(store), labels, checkpoint=checkpoint
            )
        finally:
            finished.set()
            killer.join()
    checkpoint.unlink()
    if len(killed) != 2:
        raise RuntimeError("Training ended before both workers were killed.")
    return model


def _tasks_done(prefix: str, dask_scheduler) -> int:
    tasks = dask_scheduler.task_prefixes.get(prefix)
    return tasks.states["memory"] if tasks else 0
