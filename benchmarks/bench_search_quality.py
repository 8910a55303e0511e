"""The space's search against a wide grid of its own settings, and its time on small tables beside the release."""

import itertools
import warnings

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

import dcomp
from benchmarks.harness import (
    ROOT,
    Result,
    best_times,
    output_of,
    released_source,
    shared_data,
    slowdown,
    unseen,
    work_folder,
)

GRID = list(itertools.product(("distance", "dot"), (1.15, 0.67, 0.37, 0.12, 0.02), (4, 12, 32)))
# Items, dimensions and answers.
SMALL = [(20, 2, 500), (60, 3, 12_000), (100, 5, 3000), (100, 5, 50_000)]


def run(quick):
    with work_folder() as folder:
        sources = ROOT, released_source(folder)
        times = [
            [output_of(source, __file__).split() for source in sources] for _ in range(1 if quick else 2)
        ]
    for (n_items, _, n_rows), pair in zip(SMALL, np.array(times, float).min(axis=0).T, strict=True):
        yield slowdown(f"search, {n_items} items and {n_rows:,} answers: time over the release's", *pair, 0.5)
    for name, (train, test) in tables().items():
        yield against_grid(name, train.persist(), test.persist(), GRID[:2] if quick else GRID)


def against_grid(name, train, test, grid):
    """The grid's best is picked on the test answers, which favours it."""

    def accuracy(space):
        return 100 * dcomp.evaluate(space.fit(train), test)["accuracy"].iloc[0]

    found = {each: accuracy(dcomp.Space(each[2], similarity=each[0], prior_weight=each[1])) for each in grid}
    best, ours = max(found, key=found.get), accuracy(dcomp.Space())
    noise = np.sqrt(ours * (100 - ours) / test.n_rows)
    detail = f"{ours:.2f}% against {found[best]:.2f}% with {best}; a standard error is {noise:.2f}"
    return Result(
        f"search, {name}: behind the grid", found[best] - ours, "points", None, max(0.5, noise), detail
    )


def tables():
    found = {"mined triplets": mined()}
    if data := shared_data():
        faces = pd.read_csv(data / "faces36" / "triplets.csv.gz").query("sampleAlg != 'check'")
        found |= {
            "THINGS": [dcomp.read(data / "things" / f"{part}.csv.gz") for part in ("train", "test")],
            "material": [dcomp.read(data / "material" / f"{part}.csv") for part in ("train", "test")],
            "cars": dcomp.read(data / "car" / "ALL.csv", kind="most-central").split(0.3),
            "faces36": dcomp.Comparisons.from_frame(
                faces, "triplet", columns=["head", "winner", "loser"]
            ).split(0.3),
        }
    return found


def mined():
    """True triplets of 3,000 Gaussian points: `near` is one of the anchor's five nearest, and `far` is random."""
    generator = np.random.default_rng(1)
    points, anchors = generator.normal(size=(3000, 12)), generator.integers(3000, size=50_500)
    nearest = NearestNeighbors(n_neighbors=5).fit(points).kneighbors(return_distance=False)
    near, far = (
        nearest[anchors, generator.integers(5, size=len(anchors))],
        generator.integers(3000, size=len(anchors)),
    )
    lengths = [np.linalg.norm(points[anchors] - points[other], axis=1) for other in (near, far)]
    rows = np.column_stack([anchors, near, far])[lengths[0] < lengths[1]]
    return [dcomp.Comparisons.from_array(part, "triplet") for part in (rows[:40_000], rows[40_000:])]


if __name__ == "__main__":
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    for n_items, n_components, n_rows in SMALL:
        truth = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(n_items, n_components)))
        answers = truth.sample("triplet", n_rows, flip=0.1).persist()
        print(best_times({"fit": lambda answers=answers: dcomp.Space().fit(unseen(answers))}, 2)["fit"])
