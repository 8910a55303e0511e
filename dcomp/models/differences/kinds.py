"""Kinds of raters: groups that stand apart in their score vectors.

Raters who merely vary, from one extreme to the other, are of one kind.
"""

import warnings

import numpy as np
from scipy.sparse import csr_array

from dcomp.base.runtime.arrays import Doubles
from dcomp.data.table.block import Codes
from dcomp.models.differences import tuning
from dcomp.models.differences.kernels import Segments
from dcomp.models.differences.score_vectors import Picks

_COMPONENTS = 2


def kinds_of(picks: Picks, n_values: int, seed: int) -> Codes:
    """Each value's kind, from 1 for the most common, or 0 where its answers say too little."""
    weights = np.bincount(picks.values, picks.metric.sizes, n_values).astype(float)
    judged = np.flatnonzero(weights >= tuning.LEAST_WEIGHT * np.median(weights[weights > 0]))
    kinds = np.zeros(n_values, np.int32)
    kinds[judged] = 1
    if len(judged) >= 2 * tuning.FEWEST_RATERS:
        vectors = [_by_value(each, picks.values, n_values)[judged] for each in (picks.metric, picks.items)]
        kinds[judged] += _clusters([_leading(each, weights[judged], seed) for each in vectors], seed)
    return kinds


def _by_value(segments: Segments, values: Codes, n_values: int) -> csr_array:
    """A row for each value, with its summed scores in all segments."""
    width, n_segments = segments.scores.shape[2], len(segments.starts) - 1
    columns = np.arange(n_segments).repeat(np.diff(segments.starts))[:, None] * width + np.arange(width)
    places = values[segments.sources].repeat(width), columns.ravel()
    return csr_array((segments.scores[:, 0].ravel(), places), (n_values, n_segments * width))


def _leading(vectors: csr_array, weights: Doubles, seed: int) -> Doubles:
    """The principal components of the score vector for each answer, found with each rater's noise made equal."""
    from sklearn.utils.extmath import randomized_svd

    roots = np.sqrt(weights)[:, None]
    left, lengths, _ = randomized_svd(csr_array(vectors / roots), _COMPONENTS, random_state=seed % 2**32)
    components = (left / roots)[:, lengths > 1e-3 * lengths[0]]
    return np.asarray(components / (components.std(axis=0) + 1e-30))


def _clusters(views: list[Doubles], seed: int) -> Codes:
    """The clearest clusters that any view of the raters shows, numbered from the largest."""
    # Differences in the metric show in the items' scores too, so the two views are not put side by side.
    found = [_mixture(points[:, :width], seed) for points in views for width in range(1, points.shape[1] + 1)]
    labels = max(found, key=lambda each: each[0])[1] if found else np.zeros(len(views[0]), int)
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels], np.int32)


def _mixture(points: Doubles, seed: int) -> tuple[float, np.ndarray]:
    """The best mixture whose clusters are large and well apart: its gain in BIC over one cluster, and its labels."""
    from scipy.spatial.distance import pdist
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    fewest = max(tuning.FEWEST_RATERS, tuning.LEAST_SHARE * len(points))
    best, single = (tuning.BIC_PRICE, np.zeros(len(points), int)), GaussianMixture().fit(points).bic(points)
    for n_kinds in range(2, int(min(tuning.MOST_KINDS, len(points) // fewest)) + 1):
        mixture = GaussianMixture(n_kinds, covariance_type="tied", n_init=2, random_state=seed % 2**32)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            labels = mixture.fit_predict(points)
        apart = pdist(mixture.means_, "mahalanobis", VI=mixture.precisions_).min() >= tuning.SEPARATION
        gain = single - mixture.bic(points) - tuning.BIC_PRICE * (n_kinds - 2)
        if apart and np.bincount(labels, minlength=n_kinds).min() >= fewest and gain > best[0]:
            best = gain, labels
    return best
