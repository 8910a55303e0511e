"""The time of the main jobs, against the last release's.

Each job runs in a process of its own, with either source in turn. This file uses only public names.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs, make_moons

import dcomp
from benchmarks.harness import ROOT, output_of, released_source, seconds, slowdown, work_folder

TITLES = {
    "score": "Open and score a store of 100 million triplets",
    "read": "Read 5 million CSV rows with text ids",
    "4al": "4-AL on 1,000 items and 5 million rows",
    "regraft": "Regraft on those",
    "boost": "100,000 rounds of TripletBoost on 15 million stored triplets of moons",
    "space": "Fit a space to 100,000 triplets of 1,000 items",
    "groups": "The default tree of those, with ten groups",
    "describe": "Describe those",
    "report": "The report on 10,000 triplets of 200 items",
}
# A job is repeated this often, or until its rounds have taken this long.
ROUNDS, ENOUGH_SECONDS = 5, 1


def run(quick):
    with work_folder() as parent:
        folder, sources = parent / f"release-{quick}", [ROOT, released_source(parent)]
        if not folder.exists():
            # The release writes the stores, because it may not read today's format.
            output_of(sources[1], __file__, "tables", folder, 50 if quick else 1)
        for job, title in TITLES.items():
            times = [
                [float(output_of(source, __file__, job, folder)) for source in sources] for _ in range(2)
            ]
            yield slowdown(f"{title}: time over the release's", *np.min(times, axis=0), at_most=1.2)


def _make_tables(folder, divisor):
    def answers(points, rows):
        return dcomp.oracles.Points(points).sample("triplet", max(rows // divisor, 2000), flip=0.1)

    cloud = np.random.default_rng(0).normal(size=(10_000, 3))
    dcomp.ingest(answers(cloud, 100_000_000), folder / "large")
    dcomp.ingest(answers(cloud[:1000], 5_000_000), folder / "dense")
    dcomp.ingest(answers(make_moons(500, noise=0.1, random_state=0)[0], 15_000_000), folder / "moons")
    dcomp.ingest(answers(pd.DataFrame(cloud).add_prefix("item-", axis=0), 5_000_000), folder / "named")
    dcomp.export(folder / "named", folder / "named.csv")
    blobs = make_blobs(1000, n_features=5, centers=10, random_state=0)[0]
    dcomp.ingest(answers(blobs, 100_000), folder / "sparse")
    dcomp.ingest(answers(blobs[:200], 10_000), folder / "study")


def _best_time(job, folder):
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    labels = pd.Series(make_moons(500, noise=0.1, random_state=0)[1][:333])
    work = {
        "score": lambda: dcomp.centrality(dcomp.read(folder / "large")),
        "read": lambda: dcomp.read(folder / "named.csv"),
        "4al": lambda: dcomp.Hierarchy("4al").fit(dcomp.read(folder / "dense")),
        "regraft": lambda: dcomp.Hierarchy("regraft").fit(dcomp.read(folder / "dense")),
        "boost": lambda: dcomp.TripletBoost(random_state=0).fit(dcomp.read(folder / "moons"), labels),
        "space": lambda: dcomp.Space().fit(dcomp.read(folder / "sparse")),
        "groups": lambda: dcomp.Hierarchy(n_clusters=10).fit(dcomp.read(folder / "sparse")),
        "describe": lambda: dcomp.describe(dcomp.read(folder / "sparse")),
        "report": lambda: dcomp.report(dcomp.read(folder / "study"), folder / "report.html"),
    }[job]
    work()  # Loads the kernels, or compiles them.
    times = []
    while len(times) < ROUNDS and sum(times) < ENOUGH_SECONDS:
        times.append(seconds(work))
    return min(times)


if __name__ == "__main__":
    if sys.argv[1] == "tables":
        _make_tables(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        print(_best_time(sys.argv[1], Path(sys.argv[2])))
