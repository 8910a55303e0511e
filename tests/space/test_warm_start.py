import numpy as np
import pytest

import dcomp
from dcomp.models.space.estimator import facts_of
from dcomp.models.space.fitting import front
from tests.space.studies import accuracy, assert_same, questions, quick, table, triplets


@pytest.fixture(scope="module")
def old(points):
    return triplets(points, questions(55, 5000), flip=0.1)


@pytest.fixture(scope="module")
def new(points):
    return triplets(points, questions(60, 2000, seed=1), flip=0.1, seed=1)


@pytest.fixture(scope="module")
def file(old, tmp_path_factory):
    path = tmp_path_factory.mktemp("warm") / "old.space"
    quick().fit(table(old)).save(path)
    return path


@pytest.fixture
def warm(file):
    return dcomp.Space.load(file).set_params(warm_start=True)


@pytest.mark.parametrize("whole", [True, False])
def test_it_takes_new_answers_and_items_without_a_search(warm, old, new, fresh, whole, monkeypatch):
    cold = quick().fit(table(np.vstack([old, new])))
    monkeypatch.setattr(front, "Search", None)
    warm.fit(table(np.vstack([old, new]) if whole else new))
    assert ("fitted again" if whole else "added") in facts_of(warm)["warm start"]
    assert warm.n_answers_.to_numpy() == pytest.approx(cold.n_answers_.to_numpy())
    assert accuracy(warm, fresh) > accuracy(cold, fresh) - (0.005 if whole else 0.01)


def test_old_answers_do_not_count_twice(warm, old):
    assert warm.fit(table(old[:4000])).n_answers_.sum() == 3 * 4000


@pytest.mark.slow
def test_it_searches_again_once_the_table_has_grown(warm, old, answers):
    grown = table(np.vstack([old, answers.to_array()]))
    assert_same(warm.fit(grown), quick().fit(grown))


def test_new_answers_alone_cannot_change_the_settings(warm, new):
    with pytest.raises(dcomp.InputError, match="Give all the answers"):
        warm.set_params(n_components=2).fit(table(new))
