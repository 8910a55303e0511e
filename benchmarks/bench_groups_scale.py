"""What `via="auto"` costs on a dense table, and what it does where workers have no room for the matrix."""

from collections.abc import Iterator

from sklearn.metrics import adjusted_rand_score

import dcomp
from benchmarks.harness import Result, cpu_seconds, slowdown, small_cluster, unseen
from benchmarks.simulated import CLUSTERS, FLIP, clustered_points


def run(quick: bool) -> Iterator[Result]:
    yield from dense(*((600, 2_000_000) if quick else (2000, 20_000_000)))
    yield from small_workers(2000 if quick else 10_000)


def dense(n_items: int, n_answers: int) -> Iterator[Result]:
    answers, times = clustered_points(n_items)[0].sample("triplet", n_answers, flip=FLIP).persist(), {}
    # The first round loads the kernels.
    for via in ("answers", "auto") * 2:
        times[via] = cpu_seconds(
            dcomp.Hierarchy("regraft", n_clusters=CLUSTERS, via=via).fit, unseen(answers)
        )
    name = f"CPU time of regraft via auto over answers, for ten groups of {n_items:,} items from {n_answers:,} answers"
    yield slowdown(name, times["auto"], times["answers"], at_most=1.5)
    taken = cpu_seconds(dcomp.Hierarchy(n_clusters="auto").fit, unseen(answers))
    name = "CPU time of the default tree with its number of groups, over regraft by the answers"
    yield slowdown(name, taken, times["answers"])


def small_workers(n_items: int) -> Iterator[Result]:
    oracle, truth = clustered_points(n_items)
    with small_cluster(2, "1GiB") as client:
        workers = set(client.nthreads())
        model = dcomp.Hierarchy(n_clusters=CLUSTERS).fit(oracle.sample("triplet", 100 * n_items, flip=FLIP))
        lost = len(workers - set(client.nthreads()))
    detail = f"via {model.via_}, ARI {adjusted_rand_score(truth, model.labels_):.3f}"
    yield Result(f"Workers of 1 GiB lost on {n_items:,} items", lost, "", at_most=0, detail=detail)
