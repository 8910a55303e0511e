"""Findings about very many items, made up without a fit. The pages of the benchmark come from here too."""

import dataclasses
import functools

import numpy as np
import pandas as pd

import dcomp
from dcomp.fronts.reporting.cautions import Cautions
from dcomp.fronts.reporting.findings import investigate
from dcomp.fronts.reporting.request import Request
from dcomp.fronts.reporting.scores import ranked
from dcomp.fronts.reporting.structure import ShownGroups, Structure
from dcomp.models.space.estimator import with_model
from dcomp.models.space.item_map import ItemMap

GROUPS = 10


@functools.cache
def small_findings():
    """Real ones, which lend their verdict and the settings of their space."""
    answers = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(20, 3))).sample("triplet", 1500)
    space = dcomp.Space(3, similarity="distance", prior_weight=0.67).fit(answers)
    return investigate(answers, Request(space=space, n_resamples=0), Cautions())


def simulated_findings(ids, *, chain=False):
    """`ids` are sorted. The tree is balanced, or a `chain` that is as deep as it has items."""
    small, items, n = small_findings(), pd.Index(ids, name="item"), len(ids)
    rng = np.random.default_rng(0)
    labels, answers = rng.integers(GROUPS, size=n), rng.poisson(300, n)
    means = (4 * rng.normal(size=(GROUPS, 3))[labels] + rng.normal(size=(n, 3))).astype(np.float32)
    space = with_model(
        dcomp.Space(),
        dataclasses.replace(
            small.space._model,
            items=items,
            means=means,
            variances=rng.uniform(0.01, 0.05, (n, 3)).astype(np.float32),
            counts=np.column_stack([answers, answers]).astype(float),
            parts=np.zeros(n, np.int32),
        ),
    )
    score, reach = rng.uniform(0.2, 0.8, n), rng.uniform(0.03, 0.08, n)
    columns = {"rank_score": score, "rank_low": score - reach, "rank_high": score + reach, "rank_n": answers}
    order = np.lexsort([means[:, 0], labels])
    tree = dcomp.Tree((_chain if chain else _balanced)(order), items)._with(labels, rng.random(n - 1))
    medoids = dict(enumerate(np.unique(labels, return_index=True)[1].tolist()))
    per_item = pd.DataFrame({"answers": answers, "component": 0}, items)
    return dataclasses.replace(
        small,
        description=dataclasses.replace(small.description, items=n, per_item=per_item),
        cautions=Cautions(),
        scores=ranked(pd.DataFrame(columns, items), counted=True, is_noise=False),
        space=space,
        structure=Structure(tree, "space", 10, ShownGroups(labels, rng.uniform(0.5, 1, n), medoids)),
        item_map=ItemMap(means[:, :2].astype(float), "plane", space.deviations_.to_numpy()[:, :2]),
    )


def _balanced(order):
    """Nodes are merged in pairs, in the order in which they came to be."""
    n = len(order)
    children = np.concatenate([order, np.arange(n, 2 * n - 2)]).reshape(-1, 2)
    sizes = [1] * n
    for left, right in children.tolist():
        sizes.append(sizes[left] + sizes[right])
    return np.column_stack([children, np.arange(1, n), sizes[n:]])


def _chain(order):
    n = len(order)
    return np.column_stack(
        [[order[0], *range(n, 2 * n - 2)], order[1:], np.arange(1, n), np.arange(2, n + 1)]
    )
