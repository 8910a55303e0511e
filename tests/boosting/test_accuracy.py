"""The published experiments. Answers about moons and digits are simulated from their features."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_moons

from dcomp import TripletBoost
from dcomp.models.boosting.class_labels import split_labels
from dcomp.oracles import Points

pytestmark = pytest.mark.slow


def held_out_accuracy(points, classes, n_rounds, seed):
    answers = Points(points).sample("triplet", share=0.1, flip=0.1, random_state=seed)
    training, test = split_labels(pd.Series(classes), 1 / 3, random_state=seed)
    return (
        TripletBoost(n_rounds, via="answers", random_state=seed).fit(answers, training).score(answers, test)
    )


def test_moons():
    moons = [make_moons(1000, noise=0.1, random_state=seed) for seed in range(5)]
    assert np.mean([held_out_accuracy(*data, 100_000, seed) for seed, data in enumerate(moons)]) >= 0.98


def test_digits():
    assert held_out_accuracy(*load_digits(return_X_y=True), 100_000, seed=0) >= 0.89


def test_movielens_small(shared, cli):
    result = cli("movielens", shared / "data" / "movielens-small")
    assert "2,269 films" in result.stdout
    (mean,) = [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("mean")]
    assert float(mean[0]) >= 0.76
    assert float(mean[1]) >= 0.79
