import numpy as np
import pytest

import dcomp
from tests.space.studies import quick


@pytest.fixture(scope="session")
def points():
    return np.random.default_rng(0).normal(size=(60, 3))


@pytest.fixture(scope="session")
def truth(points):
    return dcomp.oracles.Points(points)


@pytest.fixture(scope="session")
def answers(truth):
    return truth.sample("triplet", 12_000, flip=0.1).persist()


@pytest.fixture(scope="session")
def fresh(truth):
    """Questions with no wrong answer."""
    return truth.sample("triplet", 4000, random_state=1).persist()


@pytest.fixture(scope="session")
def space(answers):
    return quick().fit(answers)
