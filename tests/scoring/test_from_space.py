"""Scores through a space, and the warnings that point there."""

import warnings

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.models.scoring import from_space
from dcomp.models.scoring.scores_by_kind import SCORES
from dcomp.models.space.posterior import Posterior
from dcomp.oracles import Points

CLOUD = np.random.default_rng(0).normal(size=(60, 2))
EXACT = dcomp.centrality(Points(CLOUD))


@pytest.fixture(scope="module")
def space():
    """Fitted to quadruplets, which counting cannot score. Item 60 is an outlier with five answers."""
    rare = dcomp.Comparisons.from_array([[0, at, 60, at] for at in range(1, 6)], "quadruplet")
    answers = dcomp.concat([Points(CLOUD).sample("quadruplet", 12_000, flip=0.1), rare])
    return dcomp.Space(2, similarity="distance", prior_weight=0.8).fit(answers)


def scored(points, **others):
    points = points.astype(np.float32)
    posterior = Posterior.of(points, 0 * points, **others)
    return from_space.score_posterior(posterior, SCORES).compute().filter(like="_score")


@pytest.mark.parametrize("n_items", [20, 21])
def test_a_draw_is_scored_as_its_points_are(n_items):
    expected = dcomp.centrality(Points(CLOUD[:n_items].astype(np.float32))).filter(like="_score")
    np.testing.assert_allclose(scored(CLOUD[:n_items]), expected, atol=1e-12)


@pytest.mark.parametrize("items_in_a_task", [13, 60])
def test_each_part_is_scored_alone_and_an_item_without_answers_is_not(monkeypatch, items_in_a_task):
    monkeypatch.setattr(from_space, "_ITEMS_IN_A_TASK", items_in_a_task)
    monkeypatch.setattr("dcomp.models.scoring.tuning.MOST_DRAWS", 2)
    parts, answers, points = np.arange(60, dtype=np.int32) % 3 * 2, np.ones(60), CLOUD.astype(np.float32)
    parts[[7, 8]], answers[:7], points[:7] = 1, 0, 0
    found = scored(points, parts=parts, answers=answers)
    assert found.head(9).isna().all(axis=None)
    for part in (0, 2, 4):
        own = (parts == part) & (answers > 0)
        expected = dcomp.centrality(Points(points[own])).filter(like="_score")
        np.testing.assert_allclose(found[own], expected, atol=1e-12)


def test_a_space_gives_every_score_with_intervals_that_cover(space):
    scores = dcomp.centrality(space)
    assert list(scores.columns) == list(EXACT.columns)
    for name in ("rank", "central", "outlier"):
        low, high = scores[f"{name}_low"].head(60), scores[f"{name}_high"].head(60)
        assert EXACT[f"{name}_score"].between(low, high).mean() >= 0.85
        assert (high - low).median() < 0.12


def test_an_item_with_five_answers_is_in_neither_list(space, cli, tmp_path):
    scores = dcomp.centrality(space, "rank")
    assert scores.rank_n[60] == 5
    assert 60 not in dcomp.most_central(scores, 61).index
    space.save(tmp_path / "cloud.space")
    assert (
        cli("score", tmp_path / "cloud.space", "--out", tmp_path / "scores.csv", "--via", "answers").exit_code
        == 0
    )
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "scores.csv", index_col=0).rank_score.sort_index(), scores.rank_score
    )


def answers_to(questions):
    anchor, left, right = questions[(np.diff(np.sort(questions)) > 0).all(axis=1)].T
    nearer = Points(CLOUD).compare(anchor, left, anchor, right) > 0
    return dcomp.Comparisons.from_array(np.column_stack([anchor, left, right]), "triplet", responses=nearer)


@pytest.mark.slow
def test_uneven_sampling_biases_counts_and_not_a_space():
    weights = np.exp(CLOUD[:, 0]) + 0.3
    table = answers_to(np.random.default_rng(0).choice(60, (12_000, 3), p=weights / weights.sum()))
    with pytest.warns(dcomp.DcompWarning, match='far more often.*`via="space"`'):
        counted = dcomp.centrality(table, via="answers")
    errors = [
        (each.rank_score - EXACT.rank_score).abs().mean()
        for each in (counted, dcomp.centrality(table, via="auto"))
    ]
    assert errors[1] < 0.02 < 0.05 < errors[0]


@pytest.mark.slow
def test_each_group_gets_a_space_of_its_own():
    sides = [Points(each).sample("triplet", 3000) for each in (CLOUD[:30], CLOUD[30:])]
    table = dcomp.concat([each.map_partitions(pd.DataFrame.assign, side=at) for at, each in enumerate(sides)])
    scores = dcomp.centrality(table, by="side", via="space")
    for at, points in enumerate((CLOUD[:30], CLOUD[30:])):
        np.testing.assert_allclose(
            scores.loc[at].rank_score, dcomp.centrality(Points(points)).rank_score, atol=0.08
        )


def test_close_calls_are_detected_and_random_questions_are_not():
    questions = np.random.default_rng(0).integers(60, size=(30_000, 3))
    close = np.linalg.norm(CLOUD[questions[:, 1]] - CLOUD[questions[:, 2]], axis=1) < 1
    with pytest.warns(dcomp.DcompWarning, match="not drawn at random"):
        dcomp.centrality(answers_to(questions[close]), via="answers")
    with warnings.catch_warnings(action="error"):
        for seed, (kind, n_questions) in enumerate(
            8 * [("triplet", 900), ("odd-one-out", 2000), ("triplet", 90_000)]
        ):
            dcomp.centrality(
                Points(CLOUD).sample(kind, n_questions, repeats=1 + seed % 2, random_state=seed),
                via="answers",
            )


def test_close_calls_in_many_dimensions_are_detected_and_random_questions_are_not():
    random = np.random.default_rng(0)
    points = random.normal(size=(400, 10))
    anchor, left, right = questions = random.integers(400, size=(3, 150_000))
    gaps = np.subtract(*(np.linalg.norm(points[anchor] - points[side], axis=1) for side in (right, left)))
    sound = (np.diff(np.sort(questions, axis=0), axis=0) > 0).all(axis=0)

    def table(rows):
        return dcomp.Comparisons.from_array(
            questions.T[sound & rows], "triplet", responses=gaps[sound & rows] > 0
        )

    with pytest.warns(dcomp.DcompWarning, match="similar scores"):
        dcomp.centrality(table((abs(gaps) < 0.15) | (np.arange(len(gaps)) < 10_000)), via="answers")
    with warnings.catch_warnings(action="error"):
        for part in range(10):
            dcomp.centrality(table(np.arange(len(gaps)) % 10 == part), via="answers")


def test_random_questions_pass_where_ids_are_in_order_of_centrality():
    ordered = Points(CLOUD[np.argsort(EXACT.rank_score.to_numpy())])
    with warnings.catch_warnings(action="error"):
        dcomp.centrality(ordered.sample("triplet", 20_000), via="answers")


def test_uneven_sampling_is_detected_in_the_training_part_of_a_large_table(monkeypatch):
    monkeypatch.setattr("dcomp.models.scoring.tuning.CHECKED_QUESTIONS", 1000)
    weights = np.exp(CLOUD[:, 0]) + 0.3
    table = answers_to(np.random.default_rng(0).choice(60, (12_000, 3), p=weights / weights.sum()))
    for part in table.split(0.5):
        with pytest.warns(dcomp.DcompWarning, match="far more often"):
            dcomp.centrality(part, via="answers")


def test_scores_of_coin_flips_get_a_warning():
    for seed in range(20):
        with pytest.warns(dcomp.DcompWarning, match="their order is noise"):
            dcomp.centrality(
                Points(CLOUD).sample("triplet", 3000, flip=0.5, random_state=seed), via="answers"
            )


@pytest.mark.parametrize("score", ["rank", "outlier"])
def test_far_points_stand_apart_and_the_edge_of_a_cloud_does_not(score):
    assert dcomp.outliers(EXACT, score=score, only_apart=True).empty
    scores = dcomp.centrality(Points(np.vstack([CLOUD, [[12, 0], [0, -13]]])))
    assert set(dcomp.outliers(scores, score=score, only_apart=True).index) == {60, 61}


@pytest.mark.parametrize(("noise", "claimed"), [(0.1, 0.1), (0.1, 0.16), (0.16, 0.1), (1.5, 1.5)])
def test_halves_correct_a_posterior_that_misjudges_the_noise(noise, claimed):
    from dcomp.models.scoring.halves import ScoreMoments, checked_variances

    random = np.random.default_rng(0)
    truth = random.normal(size=(1, 20_000))
    first, second = truth + noise * random.normal(size=(2, *truth.shape))

    def posterior(seen, variance):
        return ScoreMoments(seen / (1 + variance), np.full(seen.shape, variance / (1 + variance)))

    whole = posterior((first + second) / 2, claimed**2 / 2)
    checked = checked_variances(whole, *(posterior(half, claimed**2) for half in (first, second)))
    assert checked.mean() == pytest.approx(np.mean((whole.means - truth) ** 2), rel=0.1)
    assert (abs(np.log(checked / whole.variances)).max() < 0.05) == (noise == claimed)
