"""The time and memory of trees and groups through a space, and what `via="auto"` costs on a dense table."""

import time
from collections.abc import Iterator

import pandas as pd
from sklearn.metrics import adjusted_rand_score

import dcomp
from benchmarks.harness import Result, run_python, slowdown, small_cluster, work_folder
from benchmarks.simulated import CLUSTERS, FLIP, clustered_points


def run(quick: bool) -> Iterator[Result]:
    yield from dense(*((600, 2_000_000) if quick else (2000, 20_000_000)))
    yield from small_workers(2000 if quick else 10_000)
    yield from from_a_space(20_000 if quick else 1_000_000)


def dense(n_items: int, n_answers: int) -> Iterator[Result]:
    answers, times = clustered_points(n_items)[0].sample("triplet", n_answers, flip=FLIP).persist(), {}
    # The first round loads the kernels, and makes the pass for the warnings, which both ways share.
    for via in ("answers", "auto") * 2:
        started = time.process_time()
        dcomp.Hierarchy(n_clusters=CLUSTERS, via=via).fit(answers)
        times[via] = time.process_time() - started
    name = f"CPU time of auto over answers, for ten groups of {n_items:,} items from {n_answers:,} answers"
    yield slowdown(name, times["auto"], times["answers"], at_most=1.5)


def small_workers(n_items: int) -> Iterator[Result]:
    oracle, truth = clustered_points(n_items)
    with small_cluster(2, "1GiB") as client:
        workers = set(client.nthreads())
        model = dcomp.Hierarchy(n_clusters=CLUSTERS).fit(oracle.sample("triplet", 100 * n_items, flip=FLIP))
        lost = len(workers - set(client.nthreads()))
    detail = f"via {model.via_}, ARI {adjusted_rand_score(truth, model.labels_):.3f}"
    yield Result(f"Workers of 1 GiB lost on {n_items:,} items", lost, "", at_most=0, detail=detail)


def from_a_space(n_items: int) -> Iterator[Result]:
    oracle, truth = clustered_points(n_items)
    with work_folder() as folder:
        started = time.perf_counter()
        dcomp.Space().fit(oracle.sample("triplet", 100 * n_items, flip=FLIP)).save(
            space := folder / "groups.space"
        )
        fit = time.perf_counter() - started
        taken, peak = run_python(
            "-m", "dcomp", "cluster", space, "--clusters", "auto", "--out", folder / "tree"
        )
        labels = pd.read_csv(folder / "tree" / "items.csv")["cluster"]
    name = f"a tree and groups of {n_items:,} items from a space"
    yield slowdown(f"Time of {name}, over that of its fit", taken, fit, at_most=1)
    detail = f"{labels.nunique()} groups, ARI {adjusted_rand_score(truth, labels):.3f}"
    yield Result(f"Memory of {name}", peak.total, "GiB", at_most=8, detail=detail)
