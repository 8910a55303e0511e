"""The evidence that groups are parted by gaps, and are not slices of one cloud.

Two groups are projected on the line that best tells them apart. A gap is a stretch between their centres that is
less crowded than some stretch on each side. No projection of a Gaussian cloud or a uniform cube has one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from dcomp.models.hierarchy import tuning
from dcomp.models.hierarchy.kernels.pairs import Floats
from dcomp.models.hierarchy.positions import means_by

# The centres lie at 0 and 1. A stretch runs between any two edges.
_EDGES = np.arange(-4, 17) / 12
_FROM, _TO = np.triu_indices(len(_EDGES), 1)
_BETWEEN = (_EDGES[_FROM] >= 0) & (_EDGES[_TO] <= 1)
_SIDES = _FROM[_BETWEEN, None] >= _TO, _TO[_BETWEEN, None] <= _FROM
_GAP_WIDTHS = tuning.GAP_DEPTH * (_TO - _FROM)[_BETWEEN, None]
_GAP_SHARES = _GAP_WIDTHS / (_GAP_WIDTHS + _TO - _FROM)


def separation(points: Floats, labels: NDArray[Any]) -> float:
    """The evidence, less its price, for the weakest gaps that would join all groups. One group scores 0."""
    labels = np.unique(labels, return_inverse=True)[1]
    groups = [points[labels == label] for label in range(labels.max() + 1)]
    if len(groups) == 1:
        return 0.0
    centres = means_by(labels, points)
    nearest = np.argsort(cdist(centres, centres), axis=1, kind="stable")[:, : tuning.GAP_NEIGHBOURS + 1]
    evidence = np.full((len(groups), len(groups)), tuning.GAP_CEILING)
    for first, second in {(min(a, b), max(a, b)) for a, row in enumerate(nearest) for b in row if a != b}:
        evidence[first, second] = min(gap_between(groups[first], groups[second]), tuning.GAP_CEILING)
    # SciPy takes 0 for a missing edge.
    weakest = minimum_spanning_tree(np.triu(evidence + 1, 1)).data - 1
    return float((weakest - tuning.GAP_PRICE).sum() - tuning.FIRST_GAP_PRICE)


def gap_between(first: Floats, second: Floats) -> float:
    """The log likelihood ratio of the clearest gap, against the weaker of its two sides."""
    origin, step = first.mean(axis=0), second.mean(axis=0) - first.mean(axis=0)
    if not step.any():
        return 0.0
    residuals = np.vstack([first - origin, second - origin - step])
    scatter = residuals.T @ residuals
    ridge = tuning.GAP_RIDGE * np.trace(scatter) / len(residuals) + 1e-9 * step @ step
    line = np.linalg.solve(scatter + ridge * np.eye(len(step)), step)
    places = (np.vstack([first, second]) - origin) @ line / (step @ line)
    below = np.searchsorted(np.sort(places), _EDGES)
    side = below[_TO] - below[_FROM]
    gap = side[_BETWEEN, None]
    both = np.maximum(gap + side, 1)
    expected = both * _GAP_SHARES
    ratios = (xlogy(gap, gap / expected) + xlogy(side, side / (both - expected))) * (gap < expected)
    return float(np.minimum(*((ratios * beside).max(axis=1) for beside in _SIDES)).max())
