"""Seeded starts and their descent, by SciPy's L-BFGS, whoever sums the loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from dcomp.models.embedding.kernels import FixedPoint, Floats, Loss, Sums, units_for

Evaluate = Callable[[Loss, Floats, FixedPoint], Sums]

# Two starts in three begin with spare dimensions, in which groups of points can pass each other. That
# avoids most folded minima. The third has none, because the others tend to end in the same place.
_SPARE_DIMENSIONS = (2, 1, 0)
_ROUGH_ITERATIONS = 30
_ROUGH_TOLERANCE = 1e-3
_START_SPREAD = 0.1


@dataclass(frozen=True)
class SolverSettings:
    method: str
    n_components: int
    max_iter: int
    tol: float
    seed: int

    @property
    def loss(self) -> Loss:
        return Loss(self.method, float(max(self.n_components - 1, 1)))


class Objective(NamedTuple):
    """The summed loss of some rows, with the votes that involve each item (four a vote)."""

    evaluate: Evaluate
    item_votes: Sums


class Solution(NamedTuple):
    points: Floats
    loss: float
    iterations: int
    converged: bool


def solve(objective: Objective, settings: SolverSettings, number: int) -> Solution:
    """Descend from the random start with this number."""
    asked = objective.item_votes > 0
    shape = int(asked.sum()), settings.n_components + _SPARE_DIMENSIONS[number % len(_SPARE_DIMENSIONS)]
    start = np.zeros((len(asked), shape[1]))
    start[asked] = np.random.default_rng([settings.seed, number]).normal(0, _START_SPREAD, shape)
    rough = _descend(objective, settings.loss, start, _ROUGH_ITERATIONS, _ROUGH_TOLERANCE).points
    flattened = np.zeros((len(asked), settings.n_components))
    flattened[asked] = principal_axes(rough[asked])[:, : settings.n_components]
    return refine(objective, settings, flattened)


def refine(objective: Objective, settings: SolverSettings, start: Floats) -> Solution:
    return _descend(objective, settings.loss, start, settings.max_iter, settings.tol)


def best(solutions: list[Solution]) -> Solution:
    return min(solutions, key=lambda solution: solution.loss)


def principal_axes(points: Floats) -> Floats:
    """The same distances, centred, widest axis first, each axis pointing at its farthest item."""
    centred = points - points.mean(axis=0)
    turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    farthest = turned[np.abs(turned).argmax(axis=0), np.arange(turned.shape[1])]
    return np.asarray(turned * np.where(farthest < 0, -1, 1))


def _descend(objective: Objective, loss: Loss, start: Floats, max_iter: int, tol: float) -> Solution:
    votes = objective.item_votes
    total = sum(votes.tolist()) // 4
    # An item's curvature grows with its votes. Steps scaled to match suit rare and common items alike.
    step = 1 / np.sqrt(np.maximum(votes, 1))[:, None]

    def value_and_slope(scaled: Floats) -> tuple[float, Floats]:
        points = scaled.reshape(start.shape) * step
        units = units_for(loss, points, total)
        sums = objective.evaluate(loss, points, units)
        slope = sums[:-1].reshape(start.shape) * step / units.gradient
        return sums[-1] / units.loss / total, slope.ravel() / total

    # In these units the first step, which has length 1, moves the items by about 1 each.
    step *= np.sqrt(total)
    result = minimize(
        value_and_slope,
        (start / step).ravel(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": max_iter, "maxfun": 25 * max_iter, "ftol": tol, "gtol": 0.0},
    )
    points = result.x.reshape(start.shape) * step
    # Status 1 is the iteration limit. Status 2, no step helps, is a minimum to the sums' precision.
    return Solution(points, float(result.fun), int(result.nit), result.status != 1)
