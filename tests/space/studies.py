"""Simulated answers, and ways to judge a space."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import dcomp
from dcomp.data.table.kinds import n_options
from dcomp.models.space.fitting import checkpoint, training


def quick(**options):
    """A space that has only its dimension left to choose."""
    return dcomp.Space(**{"similarity": "distance", "prior_weight": 0.7} | options)


def accuracy(space, table):
    """The share of triplets or quadruplets whose answer the space holds more likely than the other."""
    assert n_options(table.kind) == 2
    return float((space.predict_proba(table).compute() > 0.5).mean())


def triplets(points, rows, flip=0.0, seed=0):
    """The rows as answers: the nearer option comes second, but for a share `flip`."""
    anchor, one, two = (points[column] for column in rows.T)
    swap = np.linalg.norm(anchor - one, axis=1) > np.linalg.norm(anchor - two, axis=1)
    swap ^= np.random.default_rng(seed).random(len(rows)) < flip
    return np.where(swap[:, None], rows[:, [0, 2, 1]], rows)


def questions(n_items, n_rows, seed=0, anchors=None):
    """Random rows of three different items, or rows of each of the anchors and two of the first `n_items`."""
    generator = np.random.default_rng(seed)
    rows = np.argsort(generator.random((n_rows, n_items)), axis=1)[:, :3]
    if anchors is not None:
        rows[:, 0] = np.resize(anchors, n_rows)
    return rows


def table(rows, **options):
    return dcomp.Comparisons.from_array(rows, "triplet", **options)


def with_raters(rows, raters):
    frame = pd.DataFrame(rows, columns=["anchor", "near", "far"]).assign(rater=raters)
    return dcomp.Comparisons.from_frame(frame, "triplet", rater="rater")


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.embedding_, other.embedding_, check_exact=True)
    pd.testing.assert_frame_equal(one.deviations_, other.deviations_, check_exact=True)
    assert (one.held_out_, one.lapse_) == (other.held_out_, other.lapse_)


def assert_resumes(space, answers, path, monkeypatch):
    """A fit that is killed after every leg does each leg once, and gives the model of an unbroken one."""
    monkeypatch.setattr(checkpoint, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_SHARE_OF_TIME", np.inf)
    legs, allowed, run = [], np.inf, training.Trainer._legs

    def counted(self, runs):
        if len(legs) >= allowed:
            raise KeyboardInterrupt
        legs.append([each.name for each in runs])
        return run(self, runs)

    monkeypatch.setattr(training.Trainer, "_legs", counted)
    unbroken, needed = clone(space).fit(answers), legs.copy()
    legs.clear()
    for allowed in range(1, len(needed)):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            clone(space).fit(answers, checkpoint=path)
    allowed = np.inf
    assert_same(unbroken, clone(space).fit(answers, checkpoint=path))
    assert legs == needed
