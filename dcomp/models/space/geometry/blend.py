"""The features' geometry and the learnt coordinates side by side, on their common principal axes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.models.space.geometry import tuning
from dcomp.models.space.geometry.reduction import MOST_COMPONENTS
from dcomp.models.space.geometry.shape import RADIUS
from dcomp.models.space.geometry.tables import sampled
from dcomp.models.space.prediction import Link

_MOST_SAMPLED, _ROWS_AT_ONCE = 2**15, 8192
_LEAST_SHARE = 1e-7


class Halves(NamedTuple):
    """Both descriptions of some items. The learnt one may have no dimensions.

    Attributes:
        points: the features' geometry. An item without features is where its learnt coordinates suggest.
        covariance, residual: of the points, and of what the learnt coordinates leave open of them.
        slopes: the regression of the points on the learnt coordinates.
    """

    means: Floats
    variances: Floats
    points: Floats
    has: NDArray[np.bool_]
    covariance: Doubles
    residual: Doubles
    slopes: Floats

    @classmethod
    def of(cls, means: Floats, variances: Floats, points: Floats, has: NDArray[np.bool_]) -> "Halves":
        """It fills in the rows of `points` that `has` does not mark."""
        slopes = np.zeros((means.shape[1], points.shape[1]), np.float32)
        if not has.any():
            none = np.zeros((points.shape[1], points.shape[1]))
            return cls(means, variances, points, has, none, none, slopes)
        rows = np.flatnonzero(has)[sampled(int(has.sum()), _MOST_SAMPLED)]
        own, centre = means[rows].mean(axis=0), points[rows].mean(axis=0)
        known, centred = means[rows] - own, points[rows] - centre
        covariance = residual = (centred.T @ centred).astype(float) / len(rows)
        if not has.all():
            gram = known.T @ known + np.eye(known.shape[1]) * RADIUS**2
            slopes = np.linalg.solve(gram, known.T @ centred).astype(np.float32)
            points[~has] = centre + (means[~has] - own) @ slopes
            centred -= known @ slopes
            residual = (centred.T @ centred).astype(float) / len(rows)
        return cls(means, variances, points, has, covariance, residual, slopes)

    def score_spread(self, *, dot: bool) -> float:
        """About the deviation of the gap between two options' scores, at a gain of 1."""
        return RADIUS**2 * math.sqrt((2 if dot else 12) * np.square(self.covariance).sum() + 1e-24)


class Mixture(NamedTuple):
    """The learnt half's share of a similarity, and how that predicts answers."""

    learnt_share: float
    link: Link
    lapse: float

    @classmethod
    def guessed(cls, halves: Halves, *, dot: bool) -> "Mixture":
        gain = min(tuning.FIRST_SCORE_GAP / halves.score_spread(dot=dot), 100.0)
        return cls(0.0, Link(dot, gain, 1.0 if dot else 0.5), tuning.FIRST_LAPSE)


class Blend(NamedTuple):
    """`turn` and `shift` are as in `Geometry`. `blur` is the variance that the features leave in each dimension."""

    means: Floats
    variances: Floats
    turn: Floats
    shift: Floats
    blur: Doubles


def blended(halves: Halves, mixture: Mixture, n_components: int | None) -> Blend:
    (n_items, n_learnt), dot = halves.means.shape, mixture.link.dot
    learnt_factor, factor = math.sqrt(mixture.learnt_share), RADIUS * math.sqrt(1 - mixture.learnt_share)
    factors = np.repeat(np.array([learnt_factor, factor], np.float32), [n_learnt, halves.points.shape[1]])
    rows = sampled(n_items, _MOST_SAMPLED)
    sample = np.hstack([halves.means[rows], halves.points[rows]]) * factors
    centre = sample.mean(axis=0, dtype=float).astype(np.float32)
    turn = factors[:, None] * _axes(sample - centre, n_components, trim=mixture.learnt_share > 0)
    shift = np.zeros(turn.shape[1], np.float32) if dot else -(centre / np.maximum(factors, 1e-20)) @ turn

    of_points = turn[n_learnt:].astype(float)
    sharpness = mixture.link.gain * (1 - mixture.learnt_share) * halves.score_spread(dot=dot)
    share = min(tuning.VARIANCE_SHARE, tuning.SCORE_VARIANCE / (sharpness**2 + 1e-24))
    blur, unknown = (
        np.sum(each @ of_points * of_points, axis=0) for each in (halves.covariance, halves.residual)
    )
    blur = share * np.maximum(blur, _LEAST_SHARE)
    means, variances = np.empty((2, n_items, turn.shape[1]), np.float32)
    for start in range(0, n_items, _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        means[some] = np.hstack([halves.means[some], halves.points[some]]) @ turn + shift
        variances[some] = halves.variances[some] @ np.square(turn[:n_learnt]) + blur.astype(np.float32)
    # Where the learnt coordinates stand in for features, their doubt reaches both halves.
    through_both = np.square(turn[:n_learnt] + halves.slopes @ turn[n_learnt:])
    variances[~halves.has] = halves.variances[~halves.has] @ through_both + blur + np.maximum(unknown, 0)
    return Blend(means, variances, turn, shift, blur)


def _axes(centred: Floats, n_components: int | None, *, trim: bool) -> Floats:
    """The principal axes, widest first. Each points to its longer tail, so that refits agree on it."""
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(float))
    shares, axes = variances[::-1] / (variances.sum() or 1), axes[:, ::-1]
    if n_components is None:
        kept = (shares > _LEAST_SHARE) & (np.cumsum(shares[::-1])[::-1] > tuning.DROPPED_SHARE * trim)
        n_components = int(np.clip(kept.sum(), 1, MOST_COMPONENTS))
    axes = np.pad(axes, [(0, 0), (0, max(n_components - len(axes), 0))])[:, :n_components].astype(np.float32)
    scores = centred @ axes
    return np.asarray(np.where(np.einsum("ij,ij,ij->j", scores, scores, scores) < 0, -axes, axes))
