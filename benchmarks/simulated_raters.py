"""Simulated studies in which raters or groups may see the items differently."""

import numpy as np
import pandas as pd

import dcomp
from dcomp.data.table.kinds import COLUMNS, KINDS

# For each option of a question as drawn, the order of its items once that option is picked.
ORDERS = {
    "triplet": [[0, 1, 2], [0, 2, 1]],
    "quadruplet": [[0, 1, 2, 3], [2, 3, 0, 1]],
    "odd-one-out": [[0, 1, 2], [2, 0, 1], [1, 0, 2]],
    "most-central": [[0, 1, 2], [2, 0, 1], [1, 0, 2]],
}


def answers_of(view, n_trials, generator, kind="triplet", lapse=0.2, noise=0.15):
    """Rows by someone who sees these points. Each distance is off by `noise`, and a share `lapse` is guessed."""
    shown = generator.integers(len(view), size=(2 * n_trials + 20, len(COLUMNS[kind])))
    shown = shown[(np.diff(np.sort(shown), axis=1) > 0).all(axis=1)][:n_trials]
    distances = np.column_stack(
        [np.linalg.norm(view[shown[:, one]] - view[shown[:, two]], axis=1) for one, two in KINDS[kind].pairs]
    )
    distances += noise * generator.normal(size=distances.shape)
    picks = distances.argmax(axis=1) if kind == "most-central" else distances.argmin(axis=1)
    guessed = generator.random(len(shown)) < lapse
    picks[guessed] = generator.integers(distances.shape[1], size=guessed.sum())
    return np.take_along_axis(shown, np.array(ORDERS[kind])[picks], axis=1)


def frame_of(blocks, kind="triplet"):
    """`blocks` lists the rater, the group and the rows of each."""
    raters, groups, rows = zip(*blocks, strict=True)
    sizes = [len(each) for each in rows]
    frame = pd.DataFrame(np.vstack(rows), columns=COLUMNS[kind])
    return frame.assign(rater=np.repeat(raters, sizes), group=np.repeat(groups, sizes))


def table_of(frame, kind="triplet"):
    return dcomp.Comparisons.from_frame(frame, kind, rater="rater", keep=["group"])


def moved(points, items, generator):
    """The points, with these items moved by the cloud's radius: the root of its summed variances."""
    steps = generator.normal(size=(len(items), points.shape[1]))
    view = points.copy()
    view[items] += steps / np.linalg.norm(steps, axis=1, keepdims=True) * np.sqrt(points.var(axis=0).sum())
    return view


def personal(points, generator):
    """One rater's own view: weights that vary by a factor of about 2, and each item off by a fifth of the radius."""
    return (points + 0.2 * generator.normal(size=points.shape)) * np.exp(
        0.35 * generator.normal(size=points.shape[1])
    )


def many_raters(n_raters, n_trials, seed, n_items=2000, n_axes=5, flip=0.1):
    """Each rater weighs the dimensions in their own way, and a share `flip` of the answers is wrong."""
    world, generator = np.random.default_rng(0), np.random.default_rng(seed)
    points = world.normal(size=(n_items, n_axes)).astype(np.float32)
    weights = np.exp(0.7 * world.normal(size=(n_raters, n_axes))).astype(np.float32)
    rows = generator.integers(n_items, size=(n_raters * n_trials, 3), dtype=np.int32)
    raters = np.arange(len(rows)) // n_trials
    near, far = (
        (weights[raters] * (points[rows[:, 0]] - points[rows[:, at]]) ** 2).sum(axis=1) for at in (1, 2)
    )
    swap = (near > far) ^ (generator.random(len(rows)) < flip)
    frame = pd.DataFrame(np.where(swap[:, None], rows[:, [0, 2, 1]], rows), columns=["anchor", "near", "far"])
    frame = frame.assign(rater=raters)[(np.diff(np.sort(rows), axis=1) > 0).all(axis=1)]
    return dcomp.Comparisons.from_frame(frame, "triplet", rater="rater").persist()
