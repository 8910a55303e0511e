"""The published experiments. Answers about moons and digits are simulated from their features."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_moons

from dcomp import TripletBoost
from dcomp.data.oracles.base import Oracle
from dcomp.models.boosting.class_labels import split_labels
from dcomp.oracles import Points

pytestmark = pytest.mark.slow


class SimulatedSample(Oracle):
    """A tenth of all triplets with a tenth of them flipped, worked out only for the pairs that the rounds draw.

    A table of them has 50 million rows for moons, and 290 million for digits.
    """

    def __init__(self, points, seed):
        self.items, n = pd.RangeIndex(len(points)), len(points)
        self._distances, generator = cdist(points, points), np.random.default_rng(seed)
        # Each pair gets its anchors' lots from a stretch of one long list.
        self._lots = generator.choice(np.int8([0, 1, -1]), 2**24 + n, p=[0.9, 0.09, 0.01])
        starts = np.triu(generator.integers(2**24, size=(n, n)))
        self._starts = starts + starts.T

    def compare(self, anchor, first, _, second):
        signs = self._lots[self._starts[first, second] + anchor]
        asked = np.flatnonzero(signs)
        near, far = (self._distances[side[asked], anchor[asked]] for side in (first, second))
        signs[asked] *= np.sign(far - near).astype(np.int8)
        return signs


def held_out_accuracy(answers, classes, seed):
    training, test = split_labels(pd.Series(classes), 1 / 3, random_state=seed)
    return TripletBoost(100_000, via="answers", random_state=seed).fit(answers, training).score(answers, test)


def test_moons():
    accuracies = []
    for seed in range(5):
        points, classes = make_moons(1000, noise=0.1, random_state=seed)
        answers = (
            SimulatedSample(points, seed) if seed else Points(points).sample("triplet", share=0.1, flip=0.1)
        )
        accuracies.append(held_out_accuracy(answers, classes, seed))
    assert np.mean(accuracies) >= 0.98


def test_digits():
    points, classes = load_digits(return_X_y=True)
    assert held_out_accuracy(SimulatedSample(points, 0), classes, 0) >= 0.89


def test_movielens_small(shared, cli):
    result = cli("movielens", shared / "data" / "movielens-small")
    assert "2,269 films" in result.stdout
    (mean,) = [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("mean")]
    assert float(mean[0]) >= 0.76
    assert float(mean[1]) >= 0.79
