"""The checks of raters that need no shared questions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import dcomp
from dcomp.data.table.kinds import KINDS
from dcomp.fronts.reporting.verdict import verdict_on
from dcomp.models.space.guessing import attention, rough_space, tuning
from dcomp.models.space.guessing.lapses import in_thin_table, lapse_rates
from tests.raters.studies import study

SMALL = {"n_items": 30, "n_trials": 200, "dimensions": 2}


def quality(frame, npartitions=None, keep=(), **options):
    table = dcomp.Comparisons.from_frame(frame, "triplet", npartitions=npartitions, keep=keep)
    return dcomp.rater_quality(table, **options)


def sorts(found, where):
    return found.index[where].str.rstrip("0123456789").value_counts().to_dict()


@pytest.fixture(scope="module")
def small():
    return study(honest=8, guesser=1, **SMALL)


def test_guessers_are_found_among_raters_who_share_no_questions():
    found = quality(study(honest=30, tired=2, guesser=8))
    assert sorts(found, found.doubtful) == {"guesser": 8}
    assert set(found.concerns[:8]) == {"disagrees with others"}
    assert set(found.pattern[:8]) == {"guessing"}
    assert found.seen.iloc[0].startswith("Seems to guess: the others' space predicts")
    assert set(found.seen[8:]) == {""}
    lapses = found.lapse.groupby(found.index.str.rstrip("0123456789")).mean()
    assert lapses.to_dict() == pytest.approx({"honest": 0.1, "tired": 0.4, "guesser": 1}, abs=0.08)


@pytest.mark.parametrize(("options", "slope"), [(2, 1.0), (2, 0.6), (3, 1.5)])
def test_lapse_rates_are_told_from_vague_answers_and_their_intervals_hold(options, slope):
    rng = np.random.default_rng(0)
    lapses, slopes = rng.beta(1, 2, size=(200, 1)), slope * rng.lognormal(0, 0.2, size=(200, 1))
    chances = (1 - lapses) / (1 + (options - 1) * np.exp(slopes * tuning.DEPTHS)) + lapses / options
    offered = np.full(chances.shape, 40)
    offered[0] = 0
    found = lapse_rates(offered, rng.binomial(offered, chances), options)
    (rate, low, high), truth = found[1:].T, lapses[1:, 0]
    assert np.isnan(found[0]).all()
    assert np.abs(rate - truth).mean() < 0.1
    assert 0.92 <= ((low <= truth) & (truth <= high)).mean() < 1


def test_a_space_shows_the_same_lapse_rates_and_takes_no_view_for_guessing(tmp_path):
    frame = study(honest=5, minority=4, guesser=1, lapse=0.04, **SMALL)
    dcomp.Space(2, similarity="distance", prior_weight=0.7).fit(
        dcomp.Comparisons.from_frame(frame, "triplet")
    ).save(tmp_path / "space")
    space, columns = dcomp.Space.load(tmp_path / "space"), ["lapse", "lapse_low", "lapse_high"]
    pd.testing.assert_frame_equal(space.raters_[columns], quality(frame)[columns].sort_index())
    assert space.raters_.lapse.to_numpy() == pytest.approx([1] + [0.04] * 9, abs=0.15)
    assert space.lapse_ == pytest.approx(0.136, abs=0.06)


def test_six_guessers_among_ten_are_found_and_spoil_the_verdict():
    table = dcomp.Comparisons.from_frame(study(honest=4, guesser=6, n_items=40), "triplet")
    found, described = dcomp.rater_quality(table), dcomp.describe(table)
    assert sorts(found, found.doubtful) == {"guesser": 6}
    assert found.lapse[6:].mean() == pytest.approx(0.1, abs=0.1)
    verdict = verdict_on(described, found)
    assert (verdict.tone, verdict_on(described, found[6:]).tone) == ("mixed", "yes")
    assert verdict.headline.endswith("but 60% come from 6 doubtful raters of 10.")
    assert (
        "about 62% seem to be guesses" in verdict_on(described, found.assign(doubtful=False, lapse=0.62))[0]
    )


def test_a_thin_table_gives_no_rate_that_may_be_the_spaces_own_error():
    rates = np.array([[0.4, 0.2, 0.6]] * 3 + [[0.95, 0.85, 1]])
    np.testing.assert_allclose(in_thin_table(rates), [[np.nan, 0, 0.6]] * 3 + [[0.95, 0.75, 1]])


def test_in_pure_noise_nobody_stands_out_and_the_intervals_hold_chance():
    found = quality(study(guesser=40, **SMALL))
    assert not found.concerns.any()
    assert found.lapse.isna().all()
    assert ((found.accuracy_low < 0.5) & (found.accuracy_high > 0.5)).mean() >= 0.85


def test_a_minority_is_not_guessing_and_a_reversed_rater_is_named():
    found = quality(study(honest=12, minority=3, guesser=2, reversed=1, **SMALL))
    assert sorts(found, found.pattern == "minority") == {"minority": 3}
    assert sorts(found, found.doubtful) == {"guesser": 2, "reversed": 1}
    assert found.pattern["reversed0"] == "opposite"
    assert found.lapse[found.pattern == "minority"].max() < 0.3
    assert not found.lapse["reversed0"] > 0.5


@pytest.mark.slow
def test_a_lone_view_shows_in_the_raters_own_answers():
    found = quality(study(honest=6, minority=1, n_items=30, n_trials=400, dimensions=2))
    assert found.pattern["minority0"] == "minority"
    assert not found.doubtful.any()


def test_no_answer_of_a_rater_trains_the_space_that_judges_them(small):
    """Reversing one rater's answers changes any space that saw them, but mirrors their own accuracy exactly."""
    own = small.rater == "honest3"
    reversed_ = small.assign(choice=small.choice.where(~own, small.left + small.right - small.choice))
    before, after = (quality(frame).accuracy["honest3"] for frame in (small, reversed_))
    assert before > 0.8
    assert before + after == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("kind", ["triplet", "odd-one-out", "most-central", "quadruplet"])
def test_prediction_sums_equal_their_definition(kind):
    points = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(20, 2)))
    rows = points.sample(kind, 600, flip=0.1).to_array()
    raters, votes = np.arange(len(rows)) % 3, np.arange(len(rows)) % 2 + 1
    block = rough_space.coded(rough_space.Block(rows.T, votes), raters)
    space, expected = rough_space.fit(block, kind, 20), np.zeros((rough_space.N_SUMS, 3))
    for row, rater, count in zip(rows, raters, votes, strict=True):
        first, second = row[np.transpose(KINDS[kind].pairs)][:, None]
        (p,) = space.probabilities(first, second, farthest=kind == "most-central")
        expected[:4, rater] += count * np.array([1, p.argmax() == 0, p[0] - 1 / len(p), p @ p - 1 / len(p)])
        for option in np.flatnonzero(p < 1 / len(p)):
            group = np.abs(logit(1 / len(p)) - logit(max(p[option], 1e-9)) - tuning.DEPTHS).argmin()
            expected[[4 + group, 4 + len(tuning.DEPTHS) + group], rater] += count, count * (option == 0)
    assert rough_space.sum_predictions(block, kind, space, 3) == pytest.approx(expected, abs=1e-3)
    assert (expected[1] / expected[0] > 0.8).all()


@pytest.mark.slow
def test_a_huge_table_is_sampled_alike_for_any_partitions_and_workers(small, client, monkeypatch):
    monkeypatch.setattr(attention, "MOST_ROWS_TO_FIT", 1500)
    monkeypatch.setattr(attention, "_MOST_ROWS_TO_PREDICT", 1500)
    timed = small.assign(rt=np.random.default_rng(0).lognormal(size=len(small)))
    found = quality(timed, keep="rt")
    assert found.predicted.between(120, 180).all()
    assert sorts(found, found.doubtful) == {"guesser": 1}
    again = quality(timed.sample(frac=1, random_state=0), 3, keep="rt")
    pd.testing.assert_frame_equal(again, found, check_exact=False, rtol=1e-12)
    assert (quality(small, exact=True).predicted == 200).all()


@pytest.mark.slow
def test_the_triplets_of_one_pick_are_not_taken_for_independent_answers():
    rng = np.random.default_rng(0)
    points, shown = rng.normal(size=(30, 2)), np.argsort(rng.random((2400, 30)), axis=1)[:, :9]
    raters, distances = (
        np.arange(2400) % 60,
        np.linalg.norm(points[shown[:, 1:]] - points[shown[:, :1]], axis=2),
    )
    distances[raters >= 20] = rng.random(((raters >= 20).sum(), 8))
    options = np.take_along_axis(shown[:, 1:], distances.argsort(axis=1), axis=1)
    table = dcomp.Comparisons.from_choices(shown[:, 0], options, 2, raters=raters)
    found = dcomp.rater_quality(table).sort_index()
    assert not found.doubtful[:20].any()
    assert found.doubtful[20:].all()
    assert ((found.accuracy_low < 0.5) & (found.accuracy_high > 0.5))[20:].mean() >= 0.85


@pytest.mark.parametrize("stored", ["", "honest[0-3]"])
def test_a_file_that_stores_the_winner_on_the_left_shows_no_preference(small, stored):
    rows, frame = small.rater.str.match(stored), small.copy()
    frame.loc[rows, "right"] = small.left + small.right - small.choice
    frame.loc[rows, "left"] = small.choice
    found = quality(frame)
    assert not found.concerns.str.contains("position").any()
    assert (found.position.isna() == found.index.str.match(stored)).all()


def test_a_favourite_side_is_a_fault_only_with_poor_answers(small):
    frame, first = small.copy(), (small.rater == "honest0") & (small.index % 4 > 0)
    frame.loc[first, "right"] = small.left + small.right - small.choice
    frame.loc[first, "left"] = small.choice
    frame.loc[small.rater == "guesser0", "choice"] = small.left
    found = quality(frame)
    assert found.concerns[["honest0", "guesser0"]].str.endswith("prefers one position").all()
    assert found.doubtful[["honest0", "guesser0"]].tolist() == [False, True]


def test_times_are_found_by_name_and_speed_alone_is_no_fault(small):
    times = np.where(small.rater.isin(["honest0", "guesser0"]), "0,25", "2")
    times[::7] = "NA"
    found = quality(small.assign(RT=times), keep="RT")
    assert found.time[["honest0", "honest1"]].tolist() == pytest.approx([0.25, 2], rel=1e-4)
    assert (found.concerns["honest0"], found.doubtful["honest0"]) == ("answers very fast", False)
    assert found.seen["honest0"] == "Typical response time 0.250, against 2.00 for the median rater."
    assert found.concerns["guesser0"] == "disagrees with others, answers very fast"
    with pytest.warns(dcomp.DcompWarning, match='"when" holds no positive numbers'):
        quality(small[:20].assign(when="soon"), keep="when", times="when")


def test_thresholds_can_be_set(small):
    assert not quality(small, thresholds={"errors": 50}).concerns.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thresholds": {"speed": 1}}, 'Unknown threshold "speed"'),
        ({"thresholds": {"attention": 50}}, "from 0 to 1, not 50"),
        ({"thresholds": {"time": np.nan}}, "from 0 to 1, not nan"),
        ({"thresholds": 0.3}, "a dict of thresholds"),
        ({"times": "rt"}, "`keep=`"),
    ],
)
def test_bad_options_are_named(small, options, message):
    with pytest.raises(dcomp.InputError, match=message):
        quality(small, **options)


def test_a_single_rater_has_no_others(small):
    (row,) = quality(small[small.rater == "guesser0"]).itertuples()
    assert (row.predicted, row.concerns, np.isnan(row.accuracy)) == (0, "", True)
