"""Learning a weight for each feature from answers, on plain arrays.

A pair's distance is the root of its weighted squared differences, and an answer's probability is a softmax over
minus the distances of its pairs. The logarithms of the weights are shrunk toward their common level.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.data.table.block import Codes

Floats = NDArray[np.float64]

# From equal weights to nearly free ones.
_PENALTIES = (np.inf, 10.0, 2.0, 0.4)
_STEPS, _LARGEST_LOG = 25, 12.0
# Differences held at once: 64 MiB.
_MOST_CELLS, _MOST_ROWS = 2**24, 2**15
_SOFTENING = 1e-3


class Answers(NamedTuple):
    """In a random order. By row and option, the two items of a pair. The first option was picked.

    `sign` is 1 if the nearest pair was asked for, and -1 if the farthest.
    """

    first: Codes
    second: Codes
    votes: Floats
    sign: float

    def among(self, items: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The rows that are about these items alone."""
        return np.asarray((items[self.first] & items[self.second]).all(axis=1))

    def take(self, rows: NDArray[np.bool_] | slice) -> "Answers":
        return Answers(self.first[rows], self.second[rows], self.votes[rows], self.sign)


class WeightsLoss:
    """The summed log loss of some answers. Its parameters are the common level, and each feature's departure."""

    def __init__(self, points: Floats, answers: Answers) -> None:
        n_options, n_features = answers.first.shape[1], points.shape[1]
        answers = answers.take(slice(min(_MOST_CELLS // (n_options * n_features), _MOST_ROWS)))
        self.votes, self.sign, points32 = answers.votes, answers.sign, points.astype(np.float32)
        self.squares = points32[answers.first.T.ravel()]
        self.squares -= points32[answers.second.T.ravel()]
        np.square(self.squares, out=self.squares)

    def __call__(self, parameters: Floats, penalty: float = 0.0) -> tuple[float, Floats]:
        weights = np.exp(parameters[0] + parameters[1:])
        squared = (self.squares @ weights.astype(np.float32)).reshape(-1, len(self.votes))
        distances = np.sqrt(squared.astype(float) + _SOFTENING)
        scores = -self.sign * distances
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        loss = self.votes @ (np.log(odds.sum(axis=0)) - scores[0])
        by_score = odds / odds.sum(axis=0)
        by_score[0] -= 1
        by_square = by_score * self.votes * (-self.sign / 2) / distances
        slope = (by_square.ravel().astype(np.float32) @ self.squares) * weights
        departures = parameters[1:]
        return loss + penalty / 2 * departures @ departures, np.append(
            slope.sum(), slope + penalty * departures
        )

    def minimised(self, start: Floats, penalty: float) -> Floats:
        from scipy.optimize import minimize

        # The level's curvature grows with the answers, and unscaled it would take most of the steps.
        scales = np.ones(len(start))
        scales[0] = 1 / np.sqrt(max(self.votes.sum() / 100, 1))
        reach = np.append(_LARGEST_LOG, np.full(len(start) - 1, _LARGEST_LOG * np.isfinite(penalty))) / scales

        def scaled(values: Floats) -> tuple[float, Floats]:
            loss, slope = self(values * scales, penalty if np.isfinite(penalty) else 0.0)
            return loss, slope * scales

        bounds, options = np.column_stack([-reach, reach]), {"maxiter": _STEPS, "ftol": 1e-5}
        found = minimize(scaled, start / scales, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return np.asarray(found.x * scales)


def learn(forms: Sequence[Floats], answers: Answers, aside: NDArray[np.bool_]) -> tuple[int, Floats]:
    """The better of these forms of the features, by its position, and its weights.

    The form and the penalty are chosen by the answers about the items set `aside`, and then all answers are fitted.
    """
    inner = answers.among(~aside)
    if inner.all() or not inner.any():
        return 0, np.ones(forms[0].shape[1])
    tried = []
    for number, points in enumerate(forms):
        training, check = WeightsLoss(points, answers.take(inner)), WeightsLoss(points, answers.take(~inner))
        parameters, before = np.zeros(points.shape[1] + 1), np.inf
        for penalty in _PENALTIES:
            parameters = training.minimised(parameters, penalty)
            loss = check(parameters)[0]
            if loss >= before:
                break
            tried.append((before := loss, number, penalty, parameters))
    _, number, penalty, parameters = min(tried, key=lambda each: each[:2])
    return number, np.exp(WeightsLoss(forms[number], answers).minimised(parameters, penalty)[1:])
