import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from dcomp.models.boosting.class_labels import training_items
from dcomp.models.boosting.indexing import indexed_in_space
from dcomp.models.boosting.planes import closer_pairs
from dcomp.models.boosting.prediction import MergedClassifiers, ReasonsWanted, score_places
from dcomp.models.boosting.run import Run
from dcomp.models.boosting.stand_ins import stand_ins
from dcomp.models.boosting.state import Settings
from dcomp.models.space.posterior import Posterior

LABELS, N_TRAINING = np.arange(800) % 20, 80


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    points = (0.6 * rng.normal(size=(20, 64))[LABELS] + rng.normal(size=(800, 64))).astype(np.float32)
    posterior = Posterior.of(points, np.full_like(points, 0.1))
    return posterior, *training_items(pd.Series(LABELS[:N_TRAINING]), None, posterior.items)


def trained(wide, n_rounds, previous=None):
    run = Run(*wide, Settings("per-label", 0.2, 2000, 0), n_rounds, None)
    return run.fit(indexed_in_space(*wide, 0), previous)


def test_few_labels_do_as_well_as_a_logistic_regression(wide):
    posterior, model = wide[0], trained(wide, 5000)
    known, unknown = np.split(posterior.means, [N_TRAINING])
    classifiers = MergedClassifiers.of(model.rounds, 5000, model.items, posterior.items)
    found = score_places(unknown, posterior.parts[N_TRAINING:], posterior, classifiers, ReasonsWanted())
    rival = LogisticRegression().fit(known, LABELS[:N_TRAINING]).score(unknown, LABELS[N_TRAINING:])
    assert np.mean(found.scores.argmax(axis=1) == LABELS[N_TRAINING:]) > rival - 0.02 > 0.5


def test_a_run_that_goes_on_equals_a_longer_one(wide):
    whole, resumed = trained(wide, 300), trained(wide, 300, trained(wide, 137))
    np.testing.assert_array_equal(whole.rounds.pairs, resumed.rounds.pairs)
    np.testing.assert_array_equal(whole.rounds.votes, resumed.rounds.votes)


def test_an_item_stands_in_only_for_its_nearest_training_item(wide):
    points, turns = wide[0].means, np.array(stand_ins(*wide[:2]))
    nearest = np.linalg.norm(points[:, None] - points[:N_TRAINING], axis=2).argmin(axis=1)
    assert (turns[0] == np.arange(N_TRAINING)).all()
    assert (nearest[turns] == turns[0]).all()
    assert len(np.unique(turns)) > 3 * N_TRAINING


def test_closer_pairs_keep_one_item_and_differ_in_their_labels(wide):
    points, pairs = wide[0].means, np.column_stack([np.arange(500), np.arange(500) + 1]).astype(np.int32)
    closer = closer_pairs(points, LABELS.astype(np.int32), pairs, np.arange(500), 5, 0)
    before, after = (np.linalg.norm(np.subtract(*points[each.T]), axis=1) for each in (pairs, closer))
    assert (closer[:, :1] == pairs).any(axis=1).all()
    assert (LABELS[closer[:, 0]] != LABELS[closer[:, 1]]).all()
    assert (after <= before).all()
    assert (after < before).mean() == pytest.approx(5 / 6, abs=0.06)
