"""Run every method on a little data, so that numba's cache holds the kernels before the first job."""

import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import dcomp

warnings.simplefilter("ignore", dcomp.DcompWarning)
places = np.random.default_rng(0).normal(size=(40, 2))
features = pd.DataFrame(places, index=[f"item-{number}" for number in range(40)])
points = dcomp.oracles.Points(features)
labels = pd.Series(np.arange(30) % 3, index=points.items[:30])
dcomp.centrality(points)

with tempfile.TemporaryDirectory() as folder:
    for kind in ("triplet", "quadruplet", "most-central", "odd-one-out"):
        for weighted in (False, True):
            rows = points.sample(kind, 3000, flip=0.1).to_frame().compute().assign(rater="simulated")
            source, store = Path(folder, f"{kind}-{weighted}.csv"), Path(folder, f"{kind}-{weighted}")
            (rows.assign(count=2) if weighted else rows).to_csv(source, index=False)
            dcomp.ingest(source, store, kind=kind)
            answers = dcomp.read(store)
            dcomp.describe(answers)
            if kind != "quadruplet":
                dcomp.centrality(
                    answers, "rank,central,outlier" if kind == "triplet" else None, via="answers"
                )
                dcomp.centrality(answers, by="rater", via="answers")
            for linkage in ("regraft", "4al", "4kal"):
                dcomp.Hierarchy(linkage).fit(answers)
            for votes in ("per-label", "shared"):
                dcomp.TripletBoost(100, votes=votes).fit(answers, labels).predict_top(answers)
            space = dcomp.Space().fit(answers)
            dcomp.evaluate(
                {"space": space, "features": features, "tree": dcomp.Hierarchy().fit(answers)}, answers
            )
    dcomp.TripletBoost(100, via="space").fit(answers, labels).explain(answers)
    dcomp.Embedding().fit_transform(answers)
    dcomp.centrality(answers, via="space")
    # Only a Parquet file that is too large to keep is decoded page by page.
    ids = np.arange(6_000_000)[:, None] % 100 + np.arange(3)
    pd.DataFrame(ids, columns=["anchor", "near", "far"]).to_parquet(Path(folder, "long.parquet"))
    with mock.patch("dcomp.data.table.encoding.scan.KEPT_BYTES", 0):
        dcomp.centrality(dcomp.read(Path(folder, "long.parquet")), via="answers")
    for via in ("answers", "space"):
        dcomp.Hierarchy(n_clusters=2, n_resamples=1, via=via).fit(answers)
    dcomp.centrality(answers.where("rater=simulated").cap_repeats(1))
    for similarity in ("distance", "dot"):
        space = dcomp.Space(similarity=similarity).fit(answers, features)
        space.set_params(warm_start=True).fit(answers, features).similar()
    dcomp.Space(nonnegative=True).fit(answers)
    # Only a large table is fitted in blocks.
    with mock.patch("dcomp.models.space.fitting.blocks.MANY_ITEMS", 1):
        dcomp.Space(2).fit(answers)
