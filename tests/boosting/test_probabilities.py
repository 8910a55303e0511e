import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from dcomp import Space, TripletBoost
from dcomp.errors import InputError
from dcomp.models.boosting import trial
from dcomp.models.boosting.calibration import fit_line
from dcomp.models.boosting.class_labels import training_items
from dcomp.models.boosting.indexing import indexed_by_pair
from dcomp.models.boosting.run import Run
from dcomp.models.boosting.state import Settings
from dcomp.oracles import Active, Points
from tests.boosting import simulated


def test_the_line_that_made_the_labels_is_found():
    rng = np.random.default_rng(0)
    scores = 40 * rng.normal(size=(20_000, 3))
    chosen = (softmax(0.05 * scores, axis=1).cumsum(axis=1) < rng.random((len(scores), 1))).sum(axis=1)
    assert fit_line(scores, np.eye(3, dtype=bool)[chosen], False)[:2] == pytest.approx((0.05, 0), rel=0.05)
    several = rng.random(scores.shape) < expit(0.05 * scores - 1)
    assert fit_line(scores, several, True)[:2] == pytest.approx((0.05, -1), rel=0.05)


def test_unrelated_scores_seldom_gain():
    rng = np.random.default_rng(0)
    lines = [
        fit_line(rng.normal(size=(60, 3)), np.eye(3, dtype=bool)[np.arange(60) % 3], False)
        for _ in range(100)
    ]
    assert sum(line.gain >= 2 for line in lines) <= 6


def test_a_few_items_without_mistakes_give_no_certainty():
    truth = np.eye(2, dtype=bool)[[0, 1, 0, 1]]
    assert expit(fit_line(truth.astype(float), truth, False).slope) == pytest.approx(5 / 6, abs=1e-3)


def test_probabilities_rank_labels_as_scores_do(model, answers):
    chances, ranked = model.predict_proba(answers), model.predict_top(answers, top=3, probabilities=True)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(ranked["probability"].to_numpy().reshape(-1, 3), -np.sort(-chances, axis=1))
    pd.testing.assert_frame_equal(ranked.drop(columns="probability"), model.predict_top(answers, top=3))


def test_a_held_out_label_has_no_say_in_a_trial():
    points, labels = simulated.blobs()
    oracle, held_out, found = Points(points), np.arange(0, 40, 4), []
    training, validation = training_items(labels, None, oracle.items)
    run = Run(oracle, training, validation, Settings("per-label", 0.2, 2000, 0), 100, None)
    with indexed_by_pair(oracle, training, validation) as answers:
        for _ in range(2):
            found.append(next(trial._scores_without(run, answers, held_out, (100,))))
            training.truth[held_out] = np.roll(training.truth[held_out], 1, axis=1)
    assert found[0][held_out].any(axis=1).all()
    np.testing.assert_array_equal(*found)


def test_an_active_oracle_is_asked_nothing_for_a_trial():
    points, labels = simulated.blobs()
    asked = Active(Points(points))
    model = TripletBoost(3, random_state=0).fit(asked, labels[:30])
    assert asked.n_questions <= 3 * 28
    with pytest.raises(InputError, match="no probabilities"):
        model.predict_proba(asked)


@pytest.mark.slow
@pytest.mark.parametrize(("n_answers", "via"), [(60_000, "space"), (3_000_000, "answers")])
def test_probabilities_are_calibrated_where_classes_overlap(n_answers, via):
    """Clouds are pooled: in one alone, the 300 training points can be easier than the rest by chance."""
    labels, claimed, right = pd.Series(np.arange(900) % 3), [], []
    for seed in range(5):
        points = 1.5 * np.eye(3)[labels] + np.random.default_rng(seed).normal(size=(900, 3))
        answers = Points(points).sample("triplet", n_answers, flip=0.1).persist()
        space = Space(3, similarity="distance", prior_weight=0.7).fit(answers) if via == "space" else None
        model = TripletBoost(via=via, random_state=0).fit(answers, labels[:300], space=space)
        top = model.predict_top(answers, probabilities=True)
        claimed.extend(top["probability"])
        # The true probability of the label, which is less noisy than whether the item happens to have it.
        right.extend(softmax(1.5 * points[300:], axis=1)[np.arange(600), top["label"].to_numpy(int)])
    for half in np.array_split(np.argsort(claimed), 2):
        assert np.take(claimed, half).mean() == pytest.approx(np.take(right, half).mean(), abs=0.04)
