"""Small random tables, with repeats, contradictions and initial clusters."""

import dataclasses
from functools import cache as cache_result
from typing import NamedTuple
from unittest import mock

import dask
import numpy as np
import pandas as pd
from hypothesis import strategies as st

from dcomp import Comparisons, Hierarchy, Space
from dcomp.data.table import cache
from dcomp.models.space.estimator import model_of, with_model
from dcomp.oracles import Points
from tests.reference.trees import clusters_made


class Case(NamedTuple):
    n: int
    rows: list
    init: list

    def table(self, npartitions=1):
        rows = np.array(self.rows)
        return Comparisons.from_array(
            rows[:, :4], kind="quadruplet", counts=rows[:, 4], items=range(self.n), npartitions=npartitions
        )

    def merges_after_init(self, tree):
        made, inside = clusters_made(tree.linkage), sum(len(cluster) - 1 for cluster in self.init)
        assert all(frozenset(cluster) in made[:inside] for cluster in self.init)
        return made[inside:]


def random_case(seed, n, m, most_votes=3, init_sizes=()):
    generator = np.random.default_rng(seed)
    rows = generator.integers(n, size=(4 * m + 20, 4))
    near, far = np.sort(rows[:, :2]), np.sort(rows[:, 2:])
    rows = rows[(near[:, 0] != near[:, 1]) & (far[:, 0] != far[:, 1]) & (near != far).any(axis=1)][:m]
    rows = np.concatenate([rows, rows[: m // 4], rows[m // 6 : m // 3, ::-1]])
    rows = np.column_stack([rows, generator.integers(1, most_votes + 1, len(rows))])
    groups = np.split(generator.permutation(n), np.cumsum(init_sizes, dtype=int))[:-1]
    return Case(n, rows.tolist(), [group.tolist() for group in groups if len(group) > 1])


def cases(most_items=8):
    return st.builds(
        random_case,
        st.integers(0, 2**32),
        st.integers(4, most_items),
        st.sampled_from([1, 4, 12, 40, 150]),
        st.sampled_from([1, 3, 600_000]),
        st.sampled_from([(), (), (2,), (3, 2), (4,)]),
    )


def car_answers(shared, name="ALL.csv"):
    rows = np.loadtxt(shared / "data" / "car" / name, delimiter=",", dtype=int)
    return Comparisons.from_array(rows, kind="most-central")


def index_in(*, on_disk):
    """A block in which 4-AL's index lies in scratch files, or in memory."""
    return mock.patch.object(cache, "worker_memory", return_value=0 if on_disk else 2**40)


def blobs(sizes, apart=4, seed=0):
    """Points around a corner of a simplex for each group, and each point's group."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), len(sizes)))
    return apart * np.eye(len(sizes))[labels] + noise, labels


def _sparse_answers():
    points, truth = blobs([30, 20, 10], apart=7)
    frame = Points(points).sample("triplet", 3000, flip=0.05).to_frame().compute()
    return Comparisons.from_frame(frame.assign(rater=np.arange(len(frame)) % 6), "triplet"), truth


@cache_result
def sparse_case():
    """Simulated answers of six raters on three groups, under two votes a pair; the groups; and a fitted model."""
    answers, truth = _sparse_answers()
    with dask.config.set(scheduler="threads"):  # The first test to ask may have a cluster.
        return answers, truth, Hierarchy(n_clusters=3, n_resamples=6).fit(answers)


@cache_result
def _some_model():
    """Not that of `sparse_case`, whose tree would be cached under the limits that some callers lower."""
    with dask.config.set(scheduler="threads"):
        return model_of(Space().fit(_sparse_answers()[0]))


def space_of(points, noise=0.02, seed=0, parts=None):
    """A space as a study would give it: the points, off by this share of their spread. It costs no fit."""
    points = points / np.sqrt(points.var(axis=0).sum())
    n, width = points.shape
    model = dataclasses.replace(
        _some_model(),
        items=pd.RangeIndex(n),
        means=(points + noise * np.random.default_rng(seed).normal(size=points.shape)).astype(np.float32),
        variances=np.full(points.shape, noise**2 / 1.2, np.float32),
        counts=np.full((n, _some_model().counts.shape[1]), 600.0),
        centre=np.zeros(width, np.float32),
        spreads=np.ones((len(_some_model().spreads), width)),
        link=_some_model().link._replace(dot=False),
        prior_weight=1.0,
        parts=np.zeros(n, np.int32) if parts is None else np.asarray(parts, np.int32),
    )
    return with_model(Space(), model)
