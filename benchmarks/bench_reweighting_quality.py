"""Reweighted features on held-out items: simulated features that hold nothing, and those of THINGS."""

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result, shared_data


def gains_of_noise(n_runs, flip):
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        answers = dcomp.oracles.Points(rng.normal(size=(60, 3))).sample(
            "triplet", 3000, flip=flip, random_state=seed
        )
        yield dcomp.evaluate(pd.DataFrame(rng.normal(size=(60, 20))), answers, reweight=True).iloc[1]


def run(quick):
    n_runs = 5 if quick else 100
    for name, flip in {"coin flips": 0.5, "answers with structure": 0.1}.items():
        rows = pd.DataFrame(gains_of_noise(n_runs, flip))
        detail = f"of {n_runs} runs; the mean gain is {rows.gain.mean():+.2%}"
        yield Result(
            f"Random features, {name}: a gain is claimed",
            (rows.gain_low > 0).mean(),
            "",
            at_most=0.05,
            detail=detail,
        )
    if not quick and (data := shared_data()):
        features = {name: pd.DataFrame(np.load(data / f"things/{name}.npy")) for name in ("clip", "word2vec")}
        found = dcomp.evaluate(features, dcomp.read(data / "things/train.csv.gz"), reweight=True)
        for name, accuracy in found.accuracy.items():
            yield Result(f"THINGS, {name}: accuracy", accuracy, "")
