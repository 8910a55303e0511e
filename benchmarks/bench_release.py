"""What the checks for noise and repeats, and all else that is new, cost the jobs of release 0.1.0.

Each job runs in a process of its own, with either source in turn. This file uses only what both have.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_moons

import dcomp
from benchmarks.harness import ROOT, output_of, released_source, slowdown, work_folder

TITLES = {
    "score": "Open and score a store of 100 million triplets",
    "read": "Read 5 million CSV rows with text ids",
    "4al": "4-AL on 1,000 items and 5 million rows",
    "regraft": "Regraft on those",
    "boost": "100,000 rounds of TripletBoost on 15 million stored triplets of moons",
}


def run(quick):
    with work_folder() as parent:
        folder, sources = parent / f"release-{quick}", [ROOT, released_source(parent)]
        if not folder.exists():
            _make_tables(folder, 50 if quick else 1)
        for job, title in TITLES.items():
            times = [
                [float(output_of(source, __file__, job, folder)) for source in sources] for _ in range(2)
            ]
            target = 1.1 if job == "score" else None
            yield slowdown(f"{title}: time over release 0.1.0's", *np.min(times, axis=0), at_most=target)


def _make_tables(folder, divisor):
    def answers(points, rows):
        return dcomp.oracles.Points(points).sample("triplet", rows // divisor, flip=0.1)

    cloud = np.random.default_rng(0).normal(size=(10_000, 3))
    dcomp.ingest(answers(cloud, 100_000_000), folder / "large")
    dcomp.ingest(answers(cloud[:1000], 5_000_000), folder / "dense")
    dcomp.ingest(answers(make_moons(500, noise=0.1, random_state=0)[0], 15_000_000), folder / "moons")
    dcomp.ingest(answers(pd.DataFrame(cloud).add_prefix("item-", axis=0), 5_000_000), folder / "named")
    dcomp.export(folder / "named", folder / "named.csv")


def _best_time(job, folder):
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    labels = pd.Series(make_moons(500, noise=0.1, random_state=0)[1][:333])
    work = {
        "score": lambda: dcomp.centrality(dcomp.read(folder / "large")),
        "read": lambda: dcomp.read(folder / "named.csv"),
        "4al": lambda: dcomp.Hierarchy("4al").fit(dcomp.read(folder / "dense")),
        "regraft": lambda: dcomp.Hierarchy().fit(dcomp.read(folder / "dense")),
        "boost": lambda: dcomp.TripletBoost(random_state=0).fit(dcomp.read(folder / "moons"), labels),
    }[job]
    times = []
    for _ in range(5):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    print(_best_time(sys.argv[1], Path(sys.argv[2])))
