"""Rater terms on real answers, and the cost of terms and of permutations beside a plain fit."""

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result, best_times, shared_data, slowdown, unseen


def real_tables(data):
    faces = pd.read_csv(data / "faces36" / "triplets.csv.gz").query("sampleAlg != 'check'")
    faces["half"] = faces["worker_id"] % 2
    yield (
        "faces36",
        dcomp.Comparisons.from_frame(
            faces, "triplet", columns=["head", "winner", "loser"], rater="worker_id", keep=["half"]
        ),
    )
    yield "THINGS", dcomp.read(data / "things" / "raters.csv.gz")


def terms(name, table, rounds):
    """`predict_proba` gives the common space each rater's lapse rate, which is the harder rival."""
    (train, test), spaces = (part.persist() for part in table.split(0.2)), {}
    fits = {
        by: lambda by=by: spaces.update({by: dcomp.Space(by=by).fit(unseen(train))}) for by in (None, "rater")
    }
    times = best_times(fits, rounds)
    common, own = (
        row for _, row in dcomp.evaluate({"common": spaces[None], "own": spaces["rater"]}, test).iterrows()
    )
    with_lapses = -np.log(spaces[None].predict_proba(test).compute()).mean()
    detail = (
        f"{own['log_loss']:.4f} against {with_lapses:.4f}, or {common['log_loss']:.4f} with one lapse rate"
    )
    gain = with_lapses - own["log_loss"]
    yield Result(f"rater terms, {name}: log loss below the common space's", gain, "", 1e-4, detail=detail)
    detail = (
        f"{own['accuracy']:.2%} against {common['accuracy']:.2%}; "
        f"95% interval {100 * own['difference_low']:.2f} to {100 * own['difference_high']:.2f}"
    )
    yield Result(f"rater terms, {name}: accuracy gained", 100 * own["difference"], "points", 0, detail=detail)
    yield slowdown(f"rater terms, {name}: time over a plain fit", times["rater"], times[None], 2)


def permutations(table, rounds):
    """The whole of `compare` is timed, given the space. The halves are the odd and the even raters."""
    space = dcomp.Space().fit(table)
    contenders = {by: lambda by=by: dcomp.compare(unseen(table), by, space=space) for by in ("rater", "half")}
    times = best_times(contenders | {"fit": lambda: dcomp.Space().fit(unseen(table))}, rounds)
    for by in contenders:
        yield slowdown(
            f"compare, faces36 by {by}, 1,000 permutations: time over a plain fit",
            times[by],
            times["fit"],
            20,
        )


def run(quick):
    if (data := shared_data()) is None:
        return
    for name, table in real_tables(data):
        yield from terms(name, table, 1 if quick else 2)
        if name == "faces36":
            yield from permutations(table.persist(), 1 if quick else 2)
        if quick:
            return
