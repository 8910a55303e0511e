"""Terms for 100,000 simulated raters with 50 answers each, about 2,000 items."""

import numpy as np

import dcomp
from benchmarks.harness import Result, best_times, peak_memory, seconds, slowdown, unseen
from benchmarks.simulated_raters import many_raters


def run(quick):
    n_raters = 10_000 if quick else 100_000
    train, test, spaces = many_raters(n_raters, 50, 1), many_raters(n_raters, 2, 2), {}
    fits = {
        by: lambda by=by: spaces.update({by: dcomp.Space(by=by).fit(unseen(train))}) for by in (None, "rater")
    }
    name = f"rater terms, {n_raters:,} raters"
    with peak_memory() as peak:
        times = best_times(fits, rounds=2)
    yield slowdown(f"{name}: time over a plain fit", times["rater"], times[None], 2)
    yield Result(f"{name}: memory", peak.total, "GiB", at_most=4)
    common, own = (-np.log(space.predict_proba(test).compute()).mean() for space in spaces.values())
    detail = f"{own:.4f} against {common:.4f}"
    yield Result(f"{name}: log loss below the common space's", common - own, "", 1e-4, detail=detail)
    took = seconds(lambda: dcomp.compare(unseen(train), "rater", space=spaces[None]))
    yield slowdown(f"compare, {n_raters:,} raters: time over a plain fit", took, times[None])
