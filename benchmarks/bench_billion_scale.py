"""A billion stored triplets on two workers of 2 GiB, checked against the truth. Needs 20 GB of disk."""

import os
import shutil
import warnings

from scipy.cluster.hierarchy import linkage
from sklearn.metrics import adjusted_rand_score

import dcomp
from benchmarks.harness import (
    Result,
    best_times,
    peak_memory,
    run_python,
    seconds,
    small_cluster,
    speedup,
    unseen,
    work_folder,
)
from benchmarks.simulated import CLUSTERS, FLIP, clustered_points

N_ITEMS = 5000


def run(quick):
    warnings.filterwarnings("error", "Sending large graph")
    half = 10_000_000 if quick else 500_000_000
    oracle, centres = clustered_points(N_ITEMS)
    with work_folder() as folder:
        store, dense = folder / "billion", folder / "dense"
        try:
            for seed in range(2):
                dcomp.ingest(oracle.sample("triplet", half, flip=FLIP, random_state=seed), store, append=True)
            dcomp.ingest(clustered_points(500)[0].sample("quadruplet", half // 5, flip=FLIP), dense)
            whole, first_half = dcomp.read(store), dcomp.read(store, version=1)
            yield from _against_the_truth(oracle, centres, whole, first_half)
            yield from _commands(store)
            yield from _second_worker(whole, dcomp.read(dense))
        finally:
            for made in (store, dense):
                shutil.rmtree(made, ignore_errors=True)


def _against_the_truth(oracle, centres, whole, first_half):
    found = {}
    jobs = {
        "scores": lambda: dcomp.centrality(whole),
        "regraft": lambda: dcomp.Hierarchy("regraft", n_clusters=CLUSTERS).fit(first_half).tree_,
        "adds": lambda: dcomp.Hierarchy("adds").fit(first_half).tree_,
    }
    with small_cluster() as client, peak_memory() as peak:
        workers = client.run(os.getpid)
        times = {name: seconds(lambda name=name: found.update({name: jobs[name]()})) for name in jobs}
        lost = len(workers.items() - client.run(os.getpid).items())

    scores, expected = found["scores"], FLIP + (1 - 2 * FLIP) * dcomp.centrality(oracle, "rank").rank_score
    covered = expected.between(scores.rank_low, scores.rank_high).mean()
    error = (scores.rank_score - expected).abs().max()
    detail = f"largest error {error:.4f}; {covered:.1%} of the intervals cover the exact score"
    yield Result(f"Score {whole.n_rows:,} stored triplets", times["scores"], "s", detail=detail)

    fresh = oracle.sample("triplet", 1_000_000, random_state=2)

    def quality(tree):
        agreement, match = (
            dcomp.metrics.tree_agreement(tree, fresh),
            adjusted_rand_score(centres, tree.cut(CLUSTERS)),
        )
        groups = (
            "" if tree.labels is None else f", of its groups {adjusted_rand_score(centres, tree.labels):.3f}"
        )
        return f"agreement {agreement:.3f}, ARI of its cut {match:.3f}{groups}"

    best = quality(dcomp.Tree(linkage(oracle._points, "average")))
    for name in ("regraft", "adds"):
        title = f"The `{name}` tree of {N_ITEMS:,} items from {first_half.n_rows:,}"
        yield Result(
            title, times[name], "s", detail=f"{quality(found[name])}; from the true distances, {best}"
        )
    yield Result("Largest process in those three", peak.largest, "GiB", at_most=2)
    yield Result("Workers lost in those three", lost, "", at_most=0)

    with small_cluster():
        chosen = dcomp.Hierarchy(n_clusters="auto").fit(first_half)
    match = adjusted_rand_score(centres, chosen.labels_)
    yield Result("Groups chosen from those answers", chosen.n_clusters_, "", CLUSTERS, CLUSTERS)
    yield Result("Their adjusted Rand index", match, "", at_least=0.93)


def _commands(store):
    for command in "info", "score":
        best = min(run_python("-m", "dcomp", command, store)[0] for _ in range(2))
        yield Result(f"`dcomp {command}` on threads", best, "s")


def _second_worker(whole, dense):
    jobs = {
        f"scores of {whole.n_rows:,} triplets": lambda: dcomp.centrality(unseen(whole)),
        f"AddS matrix of {whole.n_rows:,} triplets": lambda: dcomp.pair_similarity(unseen(whole), "adds"),
        f"passive kernel of {dense.n_rows:,} quadruplets on 500 items": lambda: dcomp.pair_similarity(
            unseen(dense), "4kal"
        ),
    }
    times = {}
    for workers in (1, 2):
        with small_cluster(workers):
            times[workers] = best_times(jobs, rounds=2)
    for name in jobs:
        yield speedup(f"Two workers against one: {name}", times[2][name], times[1][name], at_least=1.6)
