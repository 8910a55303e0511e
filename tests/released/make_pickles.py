"""Writes pickles and files of estimators and oracles, with what they gave. The answers are simulated.

Run it with a release's dcomp, in a folder named for that release's commit. It rewrites no file.
Use the lowest versions of the dependencies, since pandas opens only the pickles of its own and earlier releases.
"""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import dcomp

NAMES = [f"item {number:02}" for number in range(24)]
POINTS = np.random.default_rng(0).normal(size=(24, 2)) + 4 * (np.arange(24) % 2)[:, None]
QUESTIONS = np.random.default_rng(1).permuted(np.tile(np.arange(24), (20, 1)), axis=1)[:, :3].T


def points():
    return dcomp.oracles.Points(POINTS, ids=NAMES)


@cache
def answers():
    return points().sample("triplet", 4000, flip=0.05, random_state=0)


@cache
def rated():
    """Few answers, because a space keeps a hash of each question. Group "b" takes one item for another."""
    frame = points().sample("triplet", 1200, flip=0.05, random_state=1).to_frame().compute().astype(str)
    frame = frame.reset_index(drop=True).assign(rater=np.arange(1200) % 12)
    swapped = frame.replace({NAMES[0]: NAMES[1], NAMES[1]: NAMES[0]})
    frame = frame.where(frame["rater"] < 6, swapped).assign(group=np.where(frame["rater"] < 6, "a", "b"))
    return dcomp.Comparisons.from_frame(frame, "triplet", rater="rater", keep=["group"])


def labels():
    return pd.Series({name: "ab"[number % 2] for number, name in enumerate(NAMES[:18])})


def features():
    return pd.DataFrame(np.vstack([POINTS, [[1, 2]]]), [*NAMES, "new"], ["size", "hue"])


def judge(anchor, left, right):
    return np.minimum(left, right)


def space(**options):
    return dcomp.Space(**{"n_components": 2, "similarity": "distance", "prior_weight": 0.8} | options)


def classifier(n_rounds=60, **options):
    return dcomp.TripletBoost(n_rounds, random_state=0, **options)


def asked(oracle):
    anchor, left, right = QUESTIONS[:, :10]
    oracle.compare(anchor, left, anchor, right)
    return oracle


def ratings():
    cells = pd.MultiIndex.from_product([range(5), NAMES], names=["user", "item"]).to_frame(index=False)
    return dcomp.oracles.Ratings(cells.assign(rating=np.random.default_rng(2).integers(1, 6, len(cells))))


EVERY_RELEASE = {
    "tree": lambda: dcomp.Hierarchy(n_clusters=2).fit(answers()).tree_,
    "hierarchy": lambda: dcomp.Hierarchy(n_clusters=2).fit(answers()),
    "embedding": lambda: dcomp.Embedding(random_state=0).fit(answers()),
    "classifier": lambda: classifier().fit(answers(), labels()),
    "hierarchy-unfitted": lambda: dcomp.Hierarchy("4al", init=[NAMES[:2]], n_clusters=3),
    "embedding-unfitted": lambda: dcomp.Embedding("soe", 3),
    "classifier-unfitted": lambda: classifier(votes="shared"),
    "active": lambda: asked(dcomp.oracles.Active(points(), budget=100)),
    "distances": lambda: dcomp.oracles.Distances(np.abs(POINTS[:, :1] - POINTS[:, 0]), ids=NAMES),
    "ratings": ratings,
}
SINCE_SPACES = {
    "space": lambda: dcomp.Space().fit(rated()),
    "space-unfitted": lambda: space(by="group"),
    "space-features": lambda: space().fit(rated(), features()),
    "space-by": lambda: space(by="group").fit(rated()),
    "space-nonnegative": lambda: space(similarity="dot", nonnegative=True).fit(rated()),
    "space-draw": lambda: next(space(similarity="dot").fit(rated()).draws(1)),
    "hierarchy-space": lambda: dcomp.Hierarchy(n_clusters=2, via="space", n_resamples=2).fit(rated()),
    "classifier-space": lambda: classifier(via="space").fit(rated(), labels(), features=features()),
    "active-judge": lambda: asked(
        dcomp.oracles.Active(judge, NAMES, kind="triplet", both_orders=True, store="memory://judged")
    ),
}
# The file that `save` writes of some, and what opens it.
FILES = {
    "space.space": "Space",
    "space-features.space": "Space",
    "space-by.space": "Space",
    "space-nonnegative.space": "Space",
    "classifier.model": "TripletBoost",
    "classifier-space.model": "TripletBoost",
    "tree.tree": "Tree",
}
# Fits that keep a checkpoint. The stored one is from part of the way.
RESUMED = {
    "resumed-space": lambda url: space().fit(rated(), checkpoint=url),
    "resumed-classifier": lambda url, n_rounds=60: classifier(n_rounds, via="answers").fit(
        answers(), labels(), checkpoint=url
    ),
    "resumed-classifier-space": lambda url, n_rounds=60: classifier(n_rounds, via="space").fit(
        rated(), labels(), checkpoint=url
    ),
}


def results(thing):
    """What a user can get from it, as JSON holds it."""
    if isinstance(thing, pd.DataFrame | pd.Series):
        return {"index": results(thing.index), "values": results(thing.to_numpy())}
    if isinstance(thing, np.ndarray | np.generic | pd.Index):
        return results(thing.tolist())
    if isinstance(thing, list | tuple):
        return [results(each) for each in thing]
    if isinstance(thing, dict):
        return {name: results(each) for name, each in thing.items()}
    if type(thing).__module__.startswith("dcomp"):
        return results(_attributes(thing) | _uses(thing))
    return None if pd.isna(thing) else thing


def _attributes(thing):
    public = [name for name in dir(thing) if not name.startswith("_")]
    names = [name for name in public if name.endswith("_") or name in ("linkage", "labels", "support")]
    found = {name: getattr(thing, name) for name in names if hasattr(thing, name)}
    return found | ({"parameters": thing.get_params()} if hasattr(thing, "get_params") else {})


def _uses(thing):
    name, (anchor, left, right) = type(thing).__name__, QUESTIONS
    if name == "Tree":
        return {"newick": thing.to_newick()}
    if name == "TripletBoost" and hasattr(thing, "classes_"):
        calibrated = not np.isnan(getattr(thing, "trial_accuracy_", np.nan))
        uses = ["predict", "decision_function", *["predict_proba"] * calibrated]
        return {use: getattr(thing, use)(answers()) for use in uses}
    if name == "Space" and hasattr(thing, "embedding_"):
        return {
            "similar": thing.similar(NAMES[:2], 3),
            "predict_proba": thing.predict_proba(rated()).compute().to_numpy()[:24],
            "drawn": next(thing.draws(1)).distances(anchor[:2], left[:2]),
        }
    if name == "Active":
        return {
            "asked": thing.n_questions,
            "signs": thing.compare(anchor, left, anchor, right),
            "asked after": thing.n_questions,
            "rows": thing.answers.n_rows,
        }
    return (
        {"signs": thing.compare(anchor, left, anchor, right)}
        if name != "Space" and hasattr(thing, "compare")
        else {}
    )


def _write(name, content):
    if not Path(name).exists():
        Path(name).write_bytes(content)


def _write_checkpoints():
    for name, fit in RESUMED.items():
        # A space saves at most once a second, so a short fit leaves the checkpoint of its first steps.
        fit(f"{name}.checkpoint", *([] if name == "resumed-space" else [30]))
        _write(f"{name}.json", json.dumps(results(fit(None))).encode())


def main():
    has_spaces = hasattr(dcomp, "Space")
    for name, make in (EVERY_RELEASE | (SINCE_SPACES if has_spaces else {})).items():
        _write(f"{name}.pickle", pickle.dumps(make(), protocol=5))
        thing = pickle.loads(Path(f"{name}.pickle").read_bytes())
        _write(f"{name}.json", json.dumps(results(thing)).encode())
    if has_spaces:
        for path in (Path(name) for name in FILES if not Path(name).exists()):
            pickle.loads(path.with_suffix(".pickle").read_bytes()).save(path)
        if not Path("resumed-space.checkpoint").exists():
            _write_checkpoints()


if __name__ == "__main__":
    # A pickle names `judge` by its module, which must not be `__main__`.
    from tests.released import make_pickles

    make_pickles.main()
