"""Writes pickles of fitted estimators, with what they gave. Run it with a release, in a folder named for it."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import dcomp


def answers():
    points = np.random.default_rng(0).normal(size=(24, 2)) + 4 * (np.arange(24) % 2)[:, None]
    names = [f"item {number:02}" for number in range(24)]
    return dcomp.oracles.Points(points, ids=names).sample("triplet", 4000, flip=0.05, random_state=0)


def labels():
    return pd.Series({f"item {number:02}": "ab"[number % 2] for number in range(18)})


def results(name, fitted):
    """What a user can get from it, as JSON holds it."""
    if name == "tree":
        return {"linkage": fitted.linkage.tolist(), "newick": fitted.to_newick()}
    if name == "hierarchy":
        return {
            "labels": fitted.labels_.tolist(),
            "revenue": fitted.revenue_,
            **results("tree", fitted.tree_),
        }
    if name == "embedding":
        return {"coordinates": fitted.embedding_.to_numpy().tolist(), "items": list(fitted.embedding_.index)}
    return {
        "predicted": fitted.predict(answers()).tolist(),
        "pairs": fitted.pairs_.astype(str).to_numpy().tolist(),
        "history": fitted.history_.fillna(-1).to_numpy().tolist(),
        "rounds": [fitted.n_rounds_, fitted.best_round_],
    }


if __name__ == "__main__":
    hierarchy = dcomp.Hierarchy(n_clusters=2).fit(answers())
    fitted = {
        "tree": hierarchy.tree_,
        "hierarchy": hierarchy,
        "embedding": dcomp.Embedding(random_state=0).fit(answers()),
        "classifier": dcomp.TripletBoost(n_rounds=60, random_state=0).fit(answers(), labels()),
    }
    for name, each in fitted.items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(each, protocol=5))
    Path("results.json").write_text(json.dumps({name: results(name, each) for name, each in fitted.items()}))
