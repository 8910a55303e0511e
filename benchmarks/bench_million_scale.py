"""A tree, groups and labels for a million items from a fitted space, beside its fit. The answers are simulated.

All of it runs on two workers of 2 GiB. The space is kept in the work folder, with the time that its fit took.
"""

import os
from collections.abc import Iterator

import pandas as pd
from sklearn.metrics import adjusted_rand_score

import dcomp
from benchmarks.bench_space_scale import on_two_workers
from benchmarks.harness import Result, peak_memory, run_python, slowdown, small_cluster, work_folder
from benchmarks.simulated import CLUSTERS, FLIP, clustered_points
from dcomp.models.boosting.class_labels import split_labels

ANSWERS_AN_ITEM = 100


def run(quick: bool) -> Iterator[Result]:
    n_items = 20_000 if quick else 1_000_000
    points, truth = clustered_points(n_items)
    answers = points.sample("triplet", ANSWERS_AN_ITEM * n_items, flip=FLIP)
    signal = dcomp.describe(answers).signal
    yield Result(
        f"Tables of {n_items:,} items called noise", signal.verdict == "no", "", None, 0, str(signal)
    )

    with work_folder() as folder:
        figures, space = on_two_workers(folder, n_items, again=False)
        fit = figures["seconds"]
        yield from _costs(
            "a tree and groups", fit, ["cluster", space, "--clusters", "auto", "--out", folder], at_most=0.25
        )
        groups = pd.read_csv(folder / "items.csv")["cluster"]
        yield Result("Groups chosen", groups.nunique(), "", CLUSTERS, CLUSTERS)
        yield Result("Their adjusted Rand index", adjusted_rand_score(truth, groups), "")

        training, test = split_labels(truth, 0.3)
        labels, model, predictions = (folder / name for name in ("labels.csv", "model", "predictions.csv"))
        training.to_csv(labels)
        yield from _costs(
            f"training on {len(training):,} labels, and labelling the other items",
            fit,
            ["train", space, "--labels", labels, "--model", model],
            ["predict", "--model", model, "--out", predictions],
        )
        predicted = pd.read_csv(predictions, index_col="item")["label"]
        yield Result("Their accuracy", (predicted[test.index] == test).mean(), "")


def _costs(name: str, fit: float, *commands: list[object], at_most: float = 1) -> Iterator[Result]:
    with small_cluster() as client, peak_memory() as peak:
        workers = client.run(os.getpid)
        taken = sum(
            run_python("-m", "dcomp", *each, "--scheduler", client.scheduler.address)[0] for each in commands
        )
        lost = len(workers.items() - client.run(os.getpid).items())
    yield slowdown(f"Time of {name}, over that of the fit", taken, fit, at_most=at_most)
    yield Result(f"Largest process in {name}", peak.largest, "GiB", at_most=2, detail=f"{lost} workers lost")
