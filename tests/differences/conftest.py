import numpy as np
import pytest

import dcomp
from benchmarks.simulated_raters import answers_of, frame_of, table_of
from tests.space.studies import quick


@pytest.fixture(scope="session")
def views():
    """Group b sees item 3 elsewhere."""
    points = np.random.default_rng(0).normal(size=(24, 2))
    return {
        "a": points,
        "b": points + np.outer(np.arange(24) == 3, -2.5 * points[3] / np.linalg.norm(points[3])),
    }


@pytest.fixture(scope="session")
def frame(views):
    generator = np.random.default_rng(1)
    return frame_of(
        [(rater, "ab"[rater % 2], answers_of(views["ab"[rater % 2]], 200, generator)) for rater in range(16)]
    )


@pytest.fixture(scope="session")
def common(frame):
    return quick(n_components=2).fit(table_of(frame))


@pytest.fixture(scope="session")
def found(frame, common):
    return dcomp.compare(table_of(frame), "group", space=common, n_permutations=199)
