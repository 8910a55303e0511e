import pickle
from functools import partial

import numpy as np
import pandas as pd

import dcomp
from dcomp.models.space.estimator import posterior_of
from dcomp.models.space.fitting import fit_arrays, simulation_recipe


def test_rows_follow_ids_and_a_stranger_is_at_the_prior(space):
    whole = posterior_of(space)
    some = whole.for_items(pd.Index([7, 1000, 3, 5]))
    assert some.known.tolist() == [True, False, True, True]
    assert some.answers.tolist() == [whole.answers[7], 0, whole.answers[3], whole.answers[5]]
    np.testing.assert_array_equal(some.means[:2], [whole.means[7], whole.centre])
    np.testing.assert_allclose(some.relative_variances[1], 1, rtol=1e-6)
    found = some.probabilities(np.array([[0, 0], [0, 0]]), np.array([[2, 3], [2, 1]]))
    np.testing.assert_array_equal(found[:1], whole.probabilities(np.array([[7, 7]]), np.array([[3, 5]])))
    assert np.isnan(found[1]).all()
    assert "in_lanes" in vars(some).keys() - vars(pickle.loads(pickle.dumps(some))).keys()


def test_a_fit_to_arrays_predicts_them_and_does_not_know_an_unasked_item():
    points = np.random.default_rng(0).normal(size=(15, 2))
    rows = dcomp.oracles.Points(points).sample("triplet", 800).to_array() + 1
    fitted = fit_arrays(partial(simulation_recipe, 2), "triplet", 16, rows, np.ones(800, np.float32), seed=0)
    assert fitted.known.tolist() == [False] + [True] * 15
    np.testing.assert_array_equal(fitted.answers, np.bincount(rows.ravel()))
    assert (fitted.probabilities(rows[:, [0, 0]], rows[:, 1:])[:, 0] > 0.5).mean() > 0.95
