"""From scores to probabilities, by a slope that was fitted to held-out items.

One slope serves all labels, so the probabilities rank an item's labels as its scores do. With several labels for
an item there is also an offset, and a lift for a score that stands out among the item's own: an item with few
votes has only small scores, yet its first label is far likelier than its last.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

_LOG_SLOPES = (-9.0, 6.0)  # for scores of unit spread


@dataclass(frozen=True)
class Calibration:
    """Platt scaling, with a slope, an offset and a lift for each level of an item's posterior variance.

    `doubts`, as model files name them, are those levels in ascending order: each a share of the variance of an item
    without answers. By the answers, the only level is 0.
    `accuracy` is that of the trial, on its `n_items` held-out items.
    """

    doubts: list[float]
    slopes: list[float]
    offsets: list[float]
    lifts: list[float]
    accuracy: float
    n_items: int

    def __post_init__(self) -> None:
        table = np.array([self.doubts, self.slopes, self.offsets, self.lifts], float)
        if table.ndim != 2 or not table.size or not np.isfinite(table).all():
            raise ValueError("its calibration is not a table of numbers")

    def probabilities(self, scores: Doubles, variances: Doubles, multilabel: bool) -> Doubles:
        rows = (self.slopes, self.offsets, self.lifts)
        slopes, offsets, lifts = (np.interp(variances, self.doubts, row)[:, None] for row in rows)
        logits = slopes * scores + (offsets + lifts * _standardised(scores) if multilabel else 0)
        return np.exp(_log_probabilities(logits, multilabel))


class Line(NamedTuple):
    """`gain` is the log likelihood that the line adds to that of always giving the labels' shares."""

    slope: float
    offset: float
    lift: float
    gain: float


def spread(scores: Doubles) -> float:
    """How far an item's scores typically lie from their mean."""
    return float(np.sqrt(scores.var(axis=1).mean())) if len(scores) else 0.0


def fit_line(scores: Doubles, truth: NDArray[np.bool_], multilabel: bool) -> Line:
    """The likeliest slope, and with several labels an offset and a lift.

    As in Platt's scaling, the truth is softened by an item's worth, or no mistakes would mean certainty.
    """
    from scipy.optimize import minimize

    (n_items, n_labels), unit = truth.shape, spread(scores) or 1.0
    even = 0.5 if multilabel else 1 / n_labels
    smoothing = 2 / ((truth.size if multilabel else n_items) + 2)
    wanted = (1 - smoothing) * truth + smoothing * even
    relative = _standardised(scores)

    def loss(logits: Doubles) -> float:
        lacking = (1 - wanted) * _log_probabilities(-logits, True) if multilabel else 0
        return -float((wanted * _log_probabilities(logits, multilabel) + lacking).sum())

    def loss_and_gradient(line: Doubles) -> tuple[float, Doubles]:
        scaled = np.exp(line[0]) * scores / unit
        logits = scaled + line[1] + line[2] * relative
        excess = np.exp(_log_probabilities(logits, multilabel)) - wanted
        return loss(logits), np.array([(excess * term).sum() for term in (scaled, 1, relative)])

    bounds = [_LOG_SLOPES, *([(-30, 30), (0, 30)] if multilabel else [(0, 0), (0, 0)])]
    best = minimize(loss_and_gradient, np.zeros(3), jac=True, bounds=bounds, method="L-BFGS-B")
    shares = wanted.mean(axis=0)
    plain = loss(np.broadcast_to(np.log(shares / (1 - shares) if multilabel else shares), truth.shape))
    slope = float(np.exp(best.x[0]) / unit) if scores.any() else 0.0
    return Line(slope, float(best.x[1]), float(best.x[2]), plain - float(best.fun))


def _standardised(scores: Doubles) -> Doubles:
    deviations = scores.std(axis=1, keepdims=True)
    return np.asarray((scores - scores.mean(axis=1, keepdims=True)) / np.where(deviations > 0, deviations, 1))


def _log_probabilities(logits: Doubles, multilabel: bool) -> Doubles:
    if multilabel:
        return np.asarray(-np.logaddexp(0, -logits))
    logits = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))
