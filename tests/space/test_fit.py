import dask
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes
from sklearn.base import clone

import dcomp
from dcomp.data.table import cache
from dcomp.models.space.estimator import facts_of
from dcomp.models.space.fitting import dataset, front, memory, training
from tests.space.studies import (
    accuracy,
    assert_resumes,
    assert_same,
    questions,
    quick,
    table,
    triplets,
    with_raters,
)


def test_with_no_options_it_finds_the_truth_and_says_what_it_chose(answers, fresh, points):
    space = dcomp.Space().fit(answers)
    assert (space.similarity_, space.n_components_, space.found_signal_) == ("distance", 3, True)
    assert procrustes(points, space.embedding_)[2] < 0.01
    assert accuracy(space, fresh) > 0.97
    assert space.lapse_ == pytest.approx(0.2, abs=0.03)
    held = space.held_out_
    assert held["chance"] == pytest.approx(0.5)
    assert 0.86 < held["accuracy_low"] < held["accuracy"] < held["accuracy_high"] < 0.9
    assert "chance is 50.0%" in facts_of(space)["held-out accuracy"] in space._repr_html_()
    assert space.dimensions_["share"].is_monotonic_decreasing


@pytest.mark.slow
def test_it_chooses_the_dot_product_where_that_made_the_answers():
    generator = np.random.default_rng(0)
    points, rows = generator.normal(size=(60, 3)), questions(60, 100_000)
    odds = np.einsum("ij,ij->i", points[rows[:, 0]], points[rows[:, 1]] - points[rows[:, 2]])
    rows = np.where((generator.logistic(size=len(rows)) < odds)[:, None], rows, rows[:, [0, 2, 1]])
    space = dcomp.Space().fit(table(rows))
    assert (space.similarity_, space.n_components_) == ("dot", 3)


@pytest.mark.parametrize("kind", ["quadruplet", "odd-one-out", "most-central"])
@pytest.mark.slow
def test_every_kind_gives_the_same_truth(truth, fresh, kind):
    answers = truth.sample(kind, 12_000, flip=0.1)
    space = quick().fit(answers)
    assert accuracy(space, fresh) > 0.95
    assert space.held_out_["chance"] == pytest.approx(1 / 2 if kind == "quadruplet" else 1 / 3)
    assert space.predict_proba(answers).compute().mean() > 0.7
    if kind == "odd-one-out":
        assert_same(space, quick().fit(answers.to_kind("triplet")))


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.slow
def test_picks_are_choices_among_all_that_were_left(points, fresh, ranked):
    generator = np.random.default_rng(0)
    trials = np.argsort(generator.random((1500, 60)), axis=1)[:, :7]
    distances = np.linalg.norm(points[trials[:, 1:]] - points[trials[:, :1]], axis=2)
    shown = np.take_along_axis(
        trials[:, 1:], np.argsort(distances + 0.1 * generator.gumbel(size=(1500, 6))), 1
    )
    answers = dcomp.Comparisons.from_choices(trials[:, 0], shown, 2, ranked=ranked)
    with dataset.prepared(answers.repartition(3), 0) as prepared:
        assert prepared.n_answers == 3000
    space = quick().fit(answers)
    assert space.held_out_["chance"] == pytest.approx((1 / 6 + 1 / 5) / 2 if ranked else 1 / 5)
    assert accuracy(space, fresh) > 0.96


@pytest.mark.slow
def test_votes_row_order_and_partitions_change_no_bit(space, answers):
    rows = answers.to_array()
    with dask.config.set(scheduler="sync"):
        assert_same(space, quick().fit(table(np.random.default_rng(0).permutation(rows), npartitions=5)))
    assert not quick(random_state=1).fit(answers).embedding_.equals(space.embedding_)
    votes = np.random.default_rng(0).integers(0, 3, 3000)
    assert_same(
        quick().fit(table(rows[:3000], counts=votes)), quick().fit(table(rows[:3000].repeat(votes, axis=0)))
    )


@pytest.fixture
def sharded(monkeypatch):
    """A table of 40,000 rows is then thinned, shuffled into shards and fitted in many tasks."""
    monkeypatch.setattr(dataset, "SHARD_ROWS", 8000)
    monkeypatch.setattr(dataset, "QUESTIONS_AN_ITEM", 400)
    monkeypatch.setattr(training, "ROWS_A_TASK", 130_000)


@pytest.mark.slow
def test_shards_give_one_model_in_memory_on_disk_and_on_a_cluster(
    truth, fresh, sharded, monkeypatch, request
):
    def fit(npartitions):
        return quick().fit(truth.sample("triplet", 40_000, flip=0.1, npartitions=npartitions))

    held = fit(1)
    assert 15_000 < held.n_answers_.sum() / 3 < 37_000
    assert accuracy(held, fresh) > 0.97
    monkeypatch.setattr(training, "ROWS_A_TASK", 170_000)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "_SHARE_OF_MEMORY", 0)
        assert_same(held, fit(3))
    request.getfixturevalue("client")
    assert_same(held, fit(4))
    assert accuracy(held, fresh) > 0.97


def test_clean_answers_about_near_neighbours_get_a_weak_prior_and_many_dimensions():
    generator = np.random.default_rng(0)
    points, anchors = generator.normal(size=(500, 12)), generator.integers(500, size=9000)
    nearest = np.argsort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)
    near, far = generator.integers(1, 6, 9000), generator.integers(6, 500, 9000)
    rows = np.column_stack([anchors, nearest[anchors, near], nearest[anchors, far]])
    space = dcomp.Space().fit(table(rows[:7000]))
    assert space.prior_weight_ < 0.2
    assert space.n_components_ > 12
    assert accuracy(space, table(rows[7000:])) > 0.98


def test_thinning_spares_rare_items_and_repeated_questions(points, sharded):
    common, rare = questions(59, 100_000), questions(59, 30, anchors=[59])
    with dataset.prepared(table(triplets(points, np.vstack([common, rare]))), 0) as prepared:
        assert prepared.n_answers < 60_000
        assert prepared.counts[59, 0] == 30
    with dataset.prepared(
        table(np.unique(triplets(points, common[:600]), axis=0).repeat(100, axis=0)), 0
    ) as prepared:
        assert prepared.n_rows > 590


def test_a_question_asked_a_million_times_does_not_bend_the_space(space, answers, points, fresh):
    distances = np.linalg.norm(points - points[0], axis=1)
    wrong = [0, distances.argmax(), np.argsort(distances)[1]]
    bent = quick().fit(table(np.vstack([answers.to_array(), wrong]), counts=[1] * 12_000 + [10**6]))
    assert accuracy(bent, fresh) > accuracy(space, fresh) - 0.005
    assert bent.predict_proba(table(np.array([wrong]))).compute()[0] < 0.2
    assert bent.lapse_ < space.lapse_ + 0.02


@pytest.mark.slow
def test_guessers_get_high_lapse_rates_and_count_for_little(points, fresh):
    raters = np.arange(6000) // 200
    guessing = raters < 12
    rows = triplets(points, questions(60, 6000), flip=np.where(guessing, 0.5, 0.05))
    answers = with_raters(rows, [f"r{rater:02}" for rater in raters])
    space = quick().fit(answers)
    lapses = space.raters_["lapse"]
    assert lapses[:12].min() > 0.6
    assert lapses[12:].max() < 0.3
    assert space.raters_["answers"].tolist() == [200] * 30
    honest, blind = (accuracy(quick().fit(table(some)), fresh) for some in (rows[~guessing], rows))
    assert accuracy(space, fresh) > max(honest - 0.01, blind)
    surprise = np.abs(space.predict_proba(answers).compute().to_numpy() - 0.5)
    assert surprise[guessing].mean() < 0.15 < 0.3 < surprise[~guessing].mean()


def test_on_coin_flips_it_finds_nothing_and_predicts_chance(truth, fresh, tmp_path):
    with pytest.warns(dcomp.DcompWarning, match="found nothing.*cannot be told from chance"):
        space = dcomp.Space().fit(truth.sample("triplet", 50_000, flip=0.5))
    space.save(tmp_path / "nothing.space")
    space = dcomp.Space.load(tmp_path / "nothing.space")
    assert (space.found_signal_, space.n_components_, space.embedding_.shape) == (False, 0, (60, 0))
    assert set(space.predict_proba(fresh).compute()) == {0.5}
    assert not space.compare(*np.arange(60).reshape(4, 15)).any()
    assert "found nothing" in facts_of(space)["result"]
    with pytest.warns(dcomp.DcompWarning, match="found nothing"):
        assert space.similar(0).empty
    assert space.transform(table(np.array([[99, 1, 2]]))).shape == (1, 0)


@pytest.mark.parametrize("rows", [[[0, 1, 2]], [[0, 1, 2], [0, 2, 1]], [[0, 1, 2], [1, 0, 3], [2, 3, 0]]])
def test_a_few_answers_allow_no_conclusion(rows):
    with pytest.warns(dcomp.DcompWarning, match="found nothing"):
        space = quick(n_components=2).fit(table(np.array(rows)))
    assert np.isfinite(space.embedding_).all(axis=None)
    assert set(space.predict_proba(table(np.array(rows))).compute()) == {0.5}


@pytest.mark.slow
def test_a_given_dimension_is_kept(answers, fresh):
    flat, roomy = (quick(n_components=n).fit(answers) for n in (2, 7))
    assert (flat.embedding_.shape, roomy.embedding_.shape) == ((60, 2), (60, 7))
    assert 0.8 < accuracy(flat, fresh) < 0.95 < accuracy(roomy, fresh)


def test_items_without_answers_stay_at_the_prior(answers):
    ids = [f"item {number:03}" for number in range(200)]
    space = quick().fit(table(answers.to_array() * 3, items=ids))
    unanswered = space.n_answers_ == 0
    assert unanswered.sum() == 140
    assert space.embedding_[unanswered].abs().max(axis=None) < 1e-3
    spread = space.embedding_[~unanswered].var() + np.square(space.deviations_[~unanswered]).mean().to_numpy()
    assert space.deviations_[unanswered].mean().to_numpy() == pytest.approx(np.sqrt(spread), rel=0.1)
    assert space.held_out_["accuracy"] > 0.86


@pytest.mark.parametrize("seed", range(3))
def test_no_dimension_is_empty(seed):
    points = np.random.default_rng(seed).normal(size=(200, 10)) * 0.75 ** np.arange(10)
    space = dcomp.Space().fit(dcomp.oracles.Points(points).sample("triplet", 10_000, flip=0.1))
    assert (space.embedding_.std() > 0.05 * space.deviations_.mean().to_numpy()).all()


def test_nonnegative_dimensions_are_the_planted_ones():
    generator = np.random.default_rng(0)
    planted = generator.uniform(1, 2, (80, 4)) * (generator.random((80, 4)) < 0.3)
    rows = questions(80, 50_000)
    scores = np.stack(
        [(planted[rows[:, i]] * planted[rows[:, j]]).sum(axis=1) for i, j in [(1, 2), (0, 2), (0, 1)]]
    )
    odd = (scores + generator.gumbel(size=scores.shape)).argmax(axis=0)
    rows = np.take_along_axis(rows, (odd[:, None] + np.arange(3)) % 3, axis=1)
    space = dcomp.Space(nonnegative=True).fit(dcomp.Comparisons.from_array(rows, "odd-one-out"))
    assert space.embedding_.min(axis=None) >= 0
    assert space.n_components_ in (4, 5)
    matches = np.corrcoef(planted.T, space.embedding_.T)[:4, 4:]
    assert matches.max(axis=1).min() > 0.97
    for dimension, found in enumerate(matches.argmax(axis=1)):
        assert space.dimensions_["stability"].iloc[found] > 0.95
        assert planted[space.top_items(5).query(f"dimension == 'x{found + 1}'")["item"], dimension].min() > 1


@pytest.mark.slow
def test_a_killed_fit_resumes_to_the_same_model(answers, tmp_path, monkeypatch):
    answers, path = table(answers.to_array()[:1500]), tmp_path / "checkpoint"
    monkeypatch.setattr(dataset, "_MOST_FOLDS", 2)
    monkeypatch.setattr(training, "ROWS_A_TASK", 70_000)
    assert_resumes(dcomp.Space(), answers, path, monkeypatch)

    before = path.read_bytes()
    for space, other in [(dcomp.Space(random_state=1), answers), (dcomp.Space(), answers.sample(0.9))]:
        with pytest.raises(dcomp.InputError, match="other answers, features or settings"):
            space.fit(other, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "at least 1"),
        ({"n_components": 60}, "span at most 59"),
        ({"n_components": 10**6}, "at most 120 dimensions"),
        ({"similarity": "cosine"}, "Unknown similarity"),
        ({"similarity": "distance", "nonnegative": True}, "use the dot product"),
        ({"prior_weight": float("nan")}, "must be a number"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_bad_settings_are_refused(answers, options, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.Space(**options).fit(answers)


def test_bad_tables_are_refused(answers, monkeypatch):
    with pytest.raises(dcomp.InputError, match="needs a table of comparisons, not DataFrame"):
        dcomp.Space().fit(pd.DataFrame())
    with pytest.raises(dcomp.InputError, match="no votes"):
        dcomp.Space().fit(table(np.array([[0, 1, 2]]), counts=[0]))
    monkeypatch.setattr(memory, "worker_size", lambda: 30_000)
    monkeypatch.setattr(front, "sample_questions", None)
    with pytest.raises(dcomp.InputError, match=r"60 items in 16 dimensions needs .* GiB on one worker"):
        dcomp.Space().fit(answers)


def test_a_clone_is_not_fitted(space):
    copy = clone(space)
    assert copy.get_params() == space.get_params()
    assert not hasattr(copy, "embedding_")
    with pytest.raises(ValueError, match="not fitted"):
        copy.similar()
