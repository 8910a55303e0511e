import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.models.space.estimator import facts_of
from tests.space.studies import accuracy, questions, quick, table, triplets


@pytest.fixture(scope="module")
def points():
    return np.random.default_rng(0).normal(size=(200, 3))


@pytest.fixture(scope="module")
def features(points):
    generator = np.random.default_rng(1)
    blurred = points + 0.3 * generator.normal(size=points.shape)
    values = np.hstack([blurred @ generator.normal(size=(3, 8)), generator.normal(size=(200, 4))])
    return pd.DataFrame(values * np.geomspace(1e-3, 1e3, 12)).add_prefix("f")


@pytest.fixture(scope="module")
def old(points):
    return table(triplets(points, questions(160, 15_000), flip=0.1))


@pytest.fixture(scope="module")
def space(old, features):
    return quick().fit(old, features[:160])


def about_new(points, n_rows, seed, flip=0.0):
    return table(triplets(points, questions(160, n_rows, seed, anchors=np.arange(160, 200)), flip))


def test_they_are_placed_by_answers_by_features_and_best_by_both(space, points, features):
    few, test = about_new(points, 40 * 30, 1, flip=0.1), about_new(points, 4000, 2)
    by_answers, by_features, by_both = (
        accuracy(space.extend(*given), test) for given in [(few, None), (None, features), (few, features)]
    )
    assert min(by_answers, by_features) > 0.8
    assert by_both > max(by_answers, by_features) + 0.01

    placed, extended = space.transform(few, features), space.extend(few, features)
    assert placed.index.tolist() == list(range(200))
    assert extended.embedding_.equals(pd.concat([space.embedding_, placed[160:]]))
    assert placed[:160].equals(space.embedding_)
    assert len(space.items) == 160
    assert extended.n_answers_[160:].tolist() == [30] * 40


@pytest.mark.parametrize("n_others", [1, 6000])
def test_a_place_does_not_depend_on_what_else_is_placed(space, points, n_others):
    own = triplets(points, questions(160, 6, 3, anchors=[190]))
    others = triplets(points, questions(160, n_others, 4, anchors=np.arange(160, 190)))
    alone, among = (space.transform(table(rows)).loc[190] for rows in (own, np.vstack([others, own])))
    np.testing.assert_allclose(among, alone, atol=1e-3)
    assert np.linalg.norm(alone) > 0.1


def test_features_follow_their_names_and_survive_the_file(space, features, tmp_path):
    space.save(tmp_path / "a.space")
    reordered = features[::-1][features.columns[::-1]]
    assert (
        dcomp.Space.load(tmp_path / "a.space")
        .transform(None, reordered)
        .equals(space.transform(None, features))
    )


@pytest.mark.slow
def test_features_of_some_items_help_a_sparse_table(points, features):
    sparse, test = (
        table(triplets(points, questions(160, 1800), 0.1)),
        table(triplets(points, questions(160, 4000, 1))),
    )
    halves = [features.iloc[:130, :6], features.iloc[40:, 6:].drop(range(135, 140))]
    plain, helped = quick().fit(sparse), quick().fit(sparse, halves)
    assert accuracy(helped, test) > accuracy(plain, test) + 0.02
    assert len(helped.items) == 200
    assert helped.n_answers_[160:].eq(0).all()


@pytest.mark.slow
def test_useless_features_do_no_harm(space, old, points):
    test, noise = (
        table(triplets(points, questions(160, 8000, 1))),
        np.random.default_rng(2).normal(size=(160, 300)),
    )
    assert accuracy(quick().fit(old, noise), test) > accuracy(quick().fit(old), test) - 0.005


def test_a_warm_start_adds_answers_under_the_same_features(space, features, points, tmp_path):
    space.save(tmp_path / "a.space")
    more, test = about_new(points, 1200, 1, flip=0.1), about_new(points, 4000, 2)
    warm = dcomp.Space.load(tmp_path / "a.space").set_params(warm_start=True).fit(more, features)
    assert "added" in facts_of(warm)["warm start"]
    assert accuracy(warm, test) > accuracy(space.extend(None, features), test) + 0.01


@pytest.mark.slow
def test_a_warm_start_keeps_using_features(space, old, features, points, tmp_path):
    space.save(tmp_path / "a.space")
    warm = dcomp.Space.load(tmp_path / "a.space").set_params(warm_start=True).fit(old, features)
    test = about_new(points, 4000, 2)
    assert accuracy(warm, test) == pytest.approx(accuracy(space.extend(None, features), test), abs=0.01)


def test_bad_features_are_refused(space, old, features):
    holed = features.copy()
    holed.iloc[3, 1] = np.nan
    for bad, message in [
        (holed, "NaN in row 4, column 2"),
        (features.assign(name="x"), "table of numbers"),
        (features.rename(index=lambda item: f"{item}.jpg"), "match no item"),
        (pd.concat([features, features[:1]]), "repeated: 0"),
        ({"clip": features, "words": features.iloc[:, :0]}, 'features "words" need one row'),
    ]:
        with pytest.raises(dcomp.InputError, match=message):
            quick().fit(old, bad)
    with pytest.raises(dcomp.InputError, match="fitted with the features f5, f6"):
        space.transform(features=features.iloc[:, :5])
    with pytest.raises(dcomp.InputError, match="Give one or both"):
        space.transform()
    with pytest.raises(dcomp.InputError, match="name no item that the space knows"):
        space.transform(table(np.array([["a", "b", "c"]])))
