"""Changing the features' geometry to suit the answers.

First its shape is chosen: the measure, and the weights of the sets. Then each point moves by `design @ weights`,
where the design holds the kernel's eigenvectors. So the change is a smooth function of the features: an answer also
moves the items that resemble its own, and new items move as known ones do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, logit

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.base.runtime.lanes import widened
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Codes, frozen
from dcomp.models.space.geometry import tuning
from dcomp.models.space.geometry.reduction import Reduced
from dcomp.models.space.geometry.shape import Shape
from dcomp.models.space.likelihood import Choices, pair_moments
from dcomp.models.space.prediction import softmax

_ROWS_FOR_THE_SHAPE = 2**13
_MOST_STEPS, _TOLERANCE = 40, 1e-4
_FIRST_GAIN, _LEAST_GAIN, _MOST_LAPSE = 5.0, 2.0, 0.5
_SET_DEVIATION = 2.0


def some_rows(choices: Choices, rows: NDArray[np.bool_] | slice) -> Choices:
    raters = choices.raters[rows] if len(choices.raters) else choices.raters
    return choices._replace(codes=choices.codes[rows], weights=choices.weights[rows], raters=raters)


def compacted(choices: Choices) -> tuple[Codes, Choices]:
    """The codes that occur, and the choices with each code's place among those."""
    codes = np.setdiff1d(choices.codes, [-1])
    places = np.where(choices.codes < 0, -1, np.searchsorted(codes, choices.codes))
    return codes, choices._replace(codes=frozen(places, np.int32))


def moments(choices: Choices, means: Floats, variances: Floats, *, dot: bool) -> tuple[Doubles, Doubles]:
    codes, pairs = frozen(choices.codes, np.int32), frozen(choices.pairs, np.int32)
    values, varying = pair_moments(codes, pairs, widened(means), widened(variances), dot)
    return values.astype(float), varying.astype(float)


def log_loss(choices: Choices, scores: Doubles, lapse: float | Doubles) -> tuple[float, Doubles]:
    """Summed over the rows, with its slope by each score. `scores` has a row for each option, and NaN for none."""
    attentive = softmax(choices.sign * scores)
    offered = ~np.isnan(attentive)
    meant = (1 - lapse) * attentive[0]
    own = meant + lapse / offered.sum(axis=0)
    slopes = np.where(offered, attentive, 0)
    slopes[0] -= 1
    return float(-choices.weights @ np.log(own)), slopes * (choices.sign * choices.weights * meant / own)


def _products(choices: Choices, points: Floats) -> tuple[Doubles, Doubles]:
    """The dot product of each option's pair, and each point's squared length."""
    products = moments(choices, points, np.zeros_like(points), dot=True)[0]
    return products, np.einsum("ij,ij->i", points, points).astype(float)


def _ends(choices: Choices) -> tuple[Codes, Codes]:
    """Each option's two items, by option and row."""
    return np.maximum(choices.codes.T[choices.pairs[:, 0]], 0), np.maximum(
        choices.codes.T[choices.pairs[:, 1]], 0
    )


def _similarities(products: Doubles, one: Doubles, two: Doubles, *, spherical: bool) -> Doubles:
    """The cosine, or minus half the squared distance. `one` and `two` are the squared lengths."""
    return np.asarray(products / np.sqrt(one * two + 1e-24) if spherical else products - (one + two) / 2)


def _calibration_prior(parameters: Doubles) -> float:
    """On the logarithm of the gain and the log odds of the lapse rate. It steadies both on a tiny table."""
    return float(np.square(parameters[:2] - _FIRST_CALIBRATION).sum() / 4)


_FIRST_CALIBRATION = np.array([np.log(_FIRST_GAIN), logit(tuning.FIRST_LAPSE)])


def _calibrated(choices: Choices, similarities: Doubles) -> tuple[float, Doubles]:
    """The least log loss under any gain and lapse rate, and those two."""

    def loss(at: Doubles) -> float:
        return log_loss(choices, np.exp(at[0]) * similarities, expit(at[1]))[0] + _calibration_prior(at)

    found = minimize(loss, _FIRST_CALIBRATION, method="L-BFGS-B", bounds=[(-9, 9)] * 2, tol=1e-6)
    return float(found.fun), np.array([np.exp(found.x[0]), expit(found.x[1])])


def best_shape(reduced: Reduced, values: Floats, choices: Choices) -> Shape:
    """The features' own shape, unless the answers clearly prefer another. The codes are rows of `values`."""
    codes, choices = compacted(some_rows(choices, slice(_ROWS_FOR_THE_SHAPE)))
    own, values, (one, two) = Shape.own(reduced), values[codes], _ends(choices)
    n_sets = int(reduced.sets.max()) + 1
    products, squares = _products(choices, values)
    least = _calibrated(
        choices, _similarities(products, squares[one], squares[two], spherical=own.spherical)
    )[0]
    best, least = own, least - tuning.START_PRICE
    for stretches in (own.stretches, reduced.standardising):
        by_set = [_products(choices, (values * stretches)[:, reduced.sets == at]) for at in range(n_sets)]
        products, squares = (np.stack(each, axis=-1) for each in zip(*by_set, strict=True))
        for spherical in (own.spherical, not own.spherical):
            loss, weights = _weighted(choices, products, squares[one], squares[two], spherical=spherical)
            if loss < least:
                best = Shape((stretches * np.sqrt(weights)[reduced.sets]).astype(np.float32), spherical)
                least = loss - tuning.CHANGE_PRICE
    return best


def _weighted(
    choices: Choices, products: Doubles, one: Doubles, two: Doubles, *, spherical: bool
) -> tuple[float, Doubles]:
    """The least log loss under any weights of the sets, which are the arrays' last axis, and those weights."""

    def weights_at(at: Doubles) -> Doubles:
        return np.asarray(np.exp(at[2:]) / np.exp(at[2:]).mean())

    def loss(at: Doubles) -> float:
        weights = weights_at(at)
        scores = _similarities(products @ weights, one @ weights, two @ weights, spherical=spherical)
        prior = _calibration_prior(at) + np.square(at[2:] / _SET_DEVIATION).sum() / 2
        return float(log_loss(choices, np.exp(at[0]) * scores, expit(at[1]))[0] + prior)

    start = np.append(_FIRST_CALIBRATION, np.zeros(products.shape[-1]))
    found = minimize(loss, start, method="L-BFGS-B", bounds=[(-9, 9)] * len(start), tol=1e-6)
    return float(found.fun), weights_at(found.x)


class Bending(NamedTuple):
    """What a fit of the change needs. Only the widest axes move, so the others' share of each sum is found once.

    Attributes:
        moving: each item's point along the axes that move.
        products, squares: what the other axes add to each option's dot product, and to each squared length.
        deviations: each moving axis's share of the change's prior deviation.
    """

    choices: Choices
    design: Floats
    moving: Floats
    products: Doubles
    squares: Doubles
    deviations: Floats
    spherical: bool

    @classmethod
    def of(
        cls, choices: Choices, design: Floats, points: Floats, *, spherical: bool
    ) -> tuple["Bending", Floats]:
        """Also the axes that move, as rows."""
        variances, axes = np.linalg.eigh((points.T @ points).astype(float))
        variances = np.maximum(variances[::-1][: tuning.CHANGED_AXES], 1e-30) ** tuning.CHANGE_POWER
        axes = axes[:, ::-1][:, : tuning.CHANGED_AXES].astype(np.float32)
        moving = points @ axes
        (products, squares), (own_products, own_squares) = (
            _products(choices, points),
            _products(choices, moving),
        )
        deviations = np.sqrt(variances / variances.sum()).astype(np.float32)
        rest = products - own_products, np.maximum(squares - own_squares, 0)
        return cls(choices, design, moving, *rest, deviations, spherical), axes.T

    def on(self, rows: NDArray[np.bool_]) -> "Bending":
        codes, choices = compacted(some_rows(self.choices, rows))
        return self._replace(
            choices=choices,
            design=self.design[codes],
            moving=self.moving[codes],
            products=self.products[:, rows],
            squares=self.squares[codes],
        )

    def similarities(self, weights: Floats) -> tuple[Doubles, Floats, Doubles]:
        """By option and row, after the change. Also the moved points, and their squared lengths."""
        moved = self.moving + self.design @ weights
        products, squares = _products(self.choices, moved)
        squares += self.squares + 1e-12
        one, two = _ends(self.choices)
        found = _similarities(products + self.products, squares[one], squares[two], spherical=self.spherical)
        return found, moved, squares

    def loss(self, weights: Floats, gain: float, lapse: float) -> tuple[float, Floats]:
        """The log loss, and its gradient by the weights."""
        found, moved, squares = self.similarities(weights)
        loss, slopes = log_loss(self.choices, gain * found, lapse)
        slopes, (one, two), n_items = gain * slopes, _ends(self.choices), len(moved)
        by_length = np.nan_to_num(slopes * found) if self.spherical else slopes
        inward = np.sum([np.bincount(end.ravel(), by_length.ravel(), n_items) for end in (one, two)], axis=0)
        if self.spherical:
            slopes, inward = slopes / np.sqrt(squares[one] * squares[two]), inward / squares
        pulls = csr_array((slopes.ravel().astype(np.float32), (one.ravel(), two.ravel())), (n_items, n_items))
        gradient = pulls @ moved + pulls.T @ moved - np.asarray(inward, np.float32)[:, None] * moved
        return loss, self.design.T @ gradient

    def fit(self, start: Floats, variance: float, gain: float, lapse: float) -> Floats:
        """The most probable weights under a normal prior of this summed variance."""
        scale = self.deviations * np.float32(np.sqrt(variance))

        def loss(standard: Doubles) -> tuple[float, Doubles]:
            value, gradient = self.loss(standard.reshape(start.shape).astype(np.float32) * scale, gain, lapse)
            return value + float(standard @ standard) / 2, (gradient * scale).ravel() + standard

        options = {"maxiter": _MOST_STEPS, "ftol": _TOLERANCE, "maxcor": 5}
        found = minimize(loss, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
        return np.asarray(found.x.reshape(start.shape).astype(np.float32) * scale)


def cross_validated_weights(bending: Bending, folds: NDArray[np.intp], n_folds: int) -> list[Floats] | None:
    """For each fold the weights that never saw it, and then those of all rows. None if no change helps.

    `folds` has each row's fold, or -1 for a row that is never held out.
    """
    none = np.zeros((bending.design.shape[1], bending.moving.shape[1]), np.float32)
    if not (held := [folds == fold for fold in range(n_folds)]) or not all(
        0 < each.sum() < len(folds) for each in held
    ):
        return None
    judges, shared = [bending.on(rows) for rows in held], Shared(bending, "features").node()
    order = np.concatenate([np.flatnonzero(rows) for rows in held])
    judged = bending.choices._replace(weights=bending.choices.weights[order])

    def judge(weights: Sequence[Floats]) -> tuple[float, tuple[float, float]]:
        found = [each.similarities(own)[0] for each, own in zip(judges, weights, strict=True)]
        loss, (gain, lapse) = _calibrated(judged, np.concatenate(found, axis=1))
        # Features that predict nothing as they are may do so after a change, which needs a gradient.
        return loss, (max(gain, _LEAST_GAIN), min(lapse, _MOST_LAPSE))

    weights, best = [none] * n_folds, None
    least, link = judge(weights)
    last = least
    for variance in tuning.CHANGE_VARIANCES:
        calls = [
            task("change-features", _fitted, shared, ~rows, start, variance, *link)
            for rows, start in zip(held, weights, strict=True)
        ]
        weights = compute(calls, "Changing the features")
        loss, following = judge(weights)
        if loss < least - tuning.CHANGE_PRICE:
            least, best = loss, (weights, variance, link)
        if loss > last:
            break
        last, link = loss, following
    if best is None:
        return None
    weights, variance, link = best
    everything = np.ones(len(folds), bool)
    final = task("change-features", _fitted, shared, everything, np.mean(weights, axis=0), variance, *link)
    return [*weights, compute(final, "Changing the features")]


def _fitted(
    bending: Bending, rows: NDArray[np.bool_], start: Floats, variance: float, gain: float, lapse: float
) -> Floats:
    return bending.on(rows).fit(start, variance, gain, lapse)
