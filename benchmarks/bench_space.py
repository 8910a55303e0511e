"""The space with its default settings on the public data sets, beside t-STE."""

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result, best_times, shared_data, slowdown, unseen

DIMENSIONS = (2, 3, 5, 10, 16)


def judged(name, space, test, accuracy=None, log_loss=None):
    found = dcomp.evaluate(space, test).iloc[0]
    detail = f"{space.n_components_} dimensions, {space.similarity_}; log loss {found['log_loss']:.4f}"
    yield Result(
        f"space, {name}: test answers predicted", 100 * found["accuracy"], "%", accuracy, detail=detail
    )
    if log_loss:
        yield Result(f"space, {name}: log loss", found["log_loss"], "", at_most=log_loss)


def miscalibration(name, space, test):
    """Every option of every test question goes into a bin of 0.1 by its probability."""
    rows = test.to_array()
    orders = [[0, 1, 2], [0, 2, 1]] if test.kind == "triplet" else [[0, 1, 2], [1, 2, 0], [2, 0, 1]]
    options = dcomp.Comparisons.from_array(np.vstack([rows[:, order] for order in orders]), test.kind)
    claimed = space.predict_proba(options).compute().to_numpy()
    bins = pd.Series(claimed - (np.arange(len(claimed)) < len(rows))).groupby(np.floor(10 * claimed))
    gaps = bins.mean()[bins.size() >= 5000].abs()
    detail = f"{len(gaps)} bins of at least 5,000"
    return Result(f"space, {name}: worst calibration", 100 * gaps.max(), "points", at_most=2, detail=detail)


def against_tste(name, space, train, test, dimensions=DIMENSIONS):
    """t-STE's dimension is picked on the test answers, which favours it."""
    rivals = {n: dcomp.Embedding(n_components=n).fit(train).score(test) for n in dimensions}
    best, ours = max(rivals, key=rivals.get), dcomp.evaluate(space, test)["accuracy"].iloc[0]
    detail = f"{ours:.2%} against {rivals[best]:.2%} in {best} dimensions"
    return Result(
        f"space, {name}: ahead of t-STE", 100 * (ours - rivals[best]), "points", -0.3, detail=detail
    )


def things(folder, quick):
    train, test = (dcomp.read(folder / f"{part}.csv.gz").persist() for part in ("train", "test"))
    space = dcomp.Space().fit(train)
    yield from judged("THINGS", space, test, 61.8, 0.853)
    yield miscalibration("THINGS", space, test)
    if quick:
        return
    sparse = dcomp.Space(nonnegative=True).fit(train)
    yield from judged("THINGS, non-negative", sparse, test, 61.4)
    matches = np.corrcoef(sparse.embedding_.T, np.load(folder / "spose49.npy").T)[:-49, -49:].max(axis=1)
    stable = (sparse.dimensions_["stability"] > 0.9).sum()
    detail = (
        f"{stable} with a stability over 0.9; {(matches > 0.7).sum()} correlate over 0.7 with a published one"
    )
    yield Result(
        "space, THINGS, non-negative: dimensions", sparse.n_components_, "", at_most=30, detail=detail
    )

    yield against_tste("THINGS", space, train, test, (5, 10, 16))
    fits = {
        "space": lambda: dcomp.Space().fit(unseen(train)),
        "t-STE": lambda: dcomp.Embedding(n_components=10).fit(unseen(train)),
    }
    times = best_times(fits, rounds=2)
    yield slowdown("space, THINGS: time over t-STE in 10 dimensions", times["space"], times["t-STE"], 1.5)


def run(quick):
    if (data := shared_data()) is None:
        return
    yield from things(data / "things", quick)
    train, test = (dcomp.read(data / "material" / f"{part}.csv") for part in ("train", "test"))
    space = dcomp.Space().fit(train)
    yield from judged("material", space, test, 79)
    if quick:
        return
    yield against_tste("material", space, train, test)

    faces = pd.read_csv(data / "faces36" / "triplets.csv.gz").query("sampleAlg != 'check'")
    tables = {
        "cars": dcomp.read(data / "car" / "ALL.csv", kind="most-central"),
        "faces36": dcomp.Comparisons.from_frame(
            faces, "triplet", columns=["head", "winner", "loser"], rater="worker_id"
        ),
    }
    for name, table in tables.items():
        train, test = table.split(0.3)
        yield against_tste(f"{name}, 30% held out", dcomp.Space().fit(train), train, test)
    clean = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(200, 3)))
    train, test = clean.sample("triplet", 200_000), clean.sample("triplet", 100_000, random_state=1)
    yield against_tste("simulated, no wrong answer", dcomp.Space().fit(train), train, test, (3, 5))
