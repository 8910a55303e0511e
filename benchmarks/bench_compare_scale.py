"""Terms for 100,000 simulated raters with 50 answers each, about 2,000 items."""

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result, best_times, peak_memory, seconds, slowdown


def study(n_raters, n_trials, seed):
    """Each rater weighs five dimensions in their own way, and a tenth of the answers are flipped."""
    world, generator = np.random.default_rng(0), np.random.default_rng(seed)
    points = world.normal(size=(2000, 5)).astype(np.float32)
    weights = np.exp(0.7 * world.normal(size=(n_raters, 5))).astype(np.float32)
    rows = generator.integers(2000, size=(n_raters * n_trials, 3), dtype=np.int32)
    raters = np.arange(len(rows)) // n_trials
    near, far = (
        (weights[raters] * (points[rows[:, 0]] - points[rows[:, at]]) ** 2).sum(axis=1) for at in (1, 2)
    )
    swap = (near > far) ^ (generator.random(len(rows)) < 0.1)
    frame = pd.DataFrame(np.where(swap[:, None], rows[:, [0, 2, 1]], rows), columns=["anchor", "near", "far"])
    frame = frame.assign(rater=raters)[(np.diff(np.sort(rows), axis=1) > 0).all(axis=1)]
    return dcomp.Comparisons.from_frame(frame, "triplet", rater="rater").persist()


def run(quick):
    n_raters = 10_000 if quick else 100_000
    train, test, spaces = study(n_raters, 50, 1), study(n_raters, 2, 2), {}
    fits = {by: lambda by=by: spaces.update({by: dcomp.Space(by=by).fit(train)}) for by in (None, "rater")}
    name = f"rater terms, {n_raters:,} raters"
    with peak_memory() as peak:
        times = best_times(fits, rounds=1)
    yield slowdown(f"{name}: time over a plain fit", times["rater"], times[None], 2)
    yield Result(f"{name}: memory", peak.total, "GiB", at_most=4)
    common, own = (-np.log(space.predict_proba(test).compute()).mean() for space in spaces.values())
    detail = f"{own:.4f} against {common:.4f}"
    yield Result(f"{name}: log loss below the common space's", common - own, "", 1e-4, detail=detail)
    took = seconds(lambda: dcomp.compare(train, "rater", space=spaces[None]))
    yield slowdown(f"compare, {n_raters:,} raters: time over a plain fit", took, times[None])
