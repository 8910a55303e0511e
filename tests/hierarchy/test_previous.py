"""Groups that hold still."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import dcomp
from dcomp import Hierarchy, Tree
from dcomp.errors import InputError
from dcomp.models.hierarchy.groups import Request, find_groups
from dcomp.models.space.estimator import model_of
from dcomp.models.space.posterior import Posterior
from dcomp.oracles import Points
from tests.hierarchy.cases import blobs, space_of, sparse_case

POINTS, TRUTH = blobs([60, 60, 60], apart=8)
FORMAT_2 = (
    '{"format":"dcomp-tree","version":2,"items":["a","b","c"],"linkage":[[0,2,1.0,2],[1,3,2.0,3]],'
    '"labels":[7,0,-1]}\n'
)


def earlier(labels):
    n = len(labels)
    chain = [[0, 1, 1, 2], *([leaf, n + leaf - 2, leaf, leaf + 1] for leaf in range(2, n))]
    return Tree(chain)._with(np.asarray(labels), None)


def test_groups_keep_their_numbers_and_what_moved_is_listed():
    before = np.array([9, 2, 500])[TRUTH]
    before[[0, 70]] = 500
    model = Hierarchy(n_clusters="auto").fit(space_of(POINTS), previous=earlier(before[:-5]))
    assert model.labels_.tolist() == np.array([9, 2, 500])[TRUTH].tolist()
    assert model.moves_[["previous", "cluster"]].to_dict("index") == {
        0: {"previous": 500, "cluster": 9},
        70: {"previous": 500, "cluster": 2},
    }
    assert model.clusters_.index.tolist() == [2, 9, 500]
    assert set(model.clusters_["nearest"]) <= {2, 9, 500}
    assert model.tree_.cut(3).equals(model.labels_)


def test_a_clear_gap_splits_a_group_and_a_lost_one_joins_two():
    before = np.where(TRUTH == 2, 5 + (POINTS[:, 0] > 0.5), 3)
    model = Hierarchy(n_clusters="auto").fit(space_of(POINTS), previous=earlier(before))
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    assert set(model.labels_) == {3, 5, 7}
    assert len(model.moves_) == 60 + (before == 6).sum()


def test_a_doubtful_gap_changes_nothing_either_way():
    def groups(apart, before=None):
        points = np.random.default_rng(0).normal(size=(200, 2)) + np.outer(np.arange(200) // 100, [apart, 0])
        return find_groups(
            Posterior.of(points, 0 * points), np.ones(200, int), Request(None, 0, before)
        ).labels

    seen = next(apart for apart in np.arange(3, 7, 0.1) if groups(apart).any())
    one, two = np.zeros(200, int), groups(seen)
    assert (groups(seen, one).max(), groups(seen - 0.1, two).max()) == (0, 1)
    assert (groups(8, one).max(), groups(1, two).max()) == (1, 0)


def test_slices_stay_where_they_were_unless_real_groups_show():
    cloud = np.random.default_rng(0).normal(size=(180, 2))
    before = (cloud @ [1, 2] > 0).astype(int)
    assert Hierarchy(n_clusters=2).fit(space_of(cloud), previous=earlier(before)).moves_.empty
    model = Hierarchy(n_clusters=2).fit(
        space_of(cloud + np.outer(np.arange(180) % 2, [0, 9])[:, ::-1]), previous=earlier(before)
    )
    assert adjusted_rand_score(np.arange(180) % 2, model.labels_) == 1


def test_the_space_goes_on_from_the_earlier_one_but_keeps_no_other_answers():
    answers, _, first = sparse_case()
    oracle = Points(blobs([30, 20, 10], apart=7)[0])
    more = dcomp.concat([answers, answers.split(0.01)[1]])
    second = Hierarchy(n_clusters=3).fit(more, previous=first)
    assert (model_of(second.space_).start, second.moves_.empty) == ("refitted", True)
    assert second.space_.embedding_.corrwith(first.space_.embedding_).head(2).min() > 0.99
    assert model_of(first.space_).start != "refitted"
    other = Hierarchy(n_clusters=3).fit(oracle.sample("triplet", 1500, random_state=5), previous=first)
    assert other.space_.n_answers_.sum() == 3 * 1500
    assert other.labels_.equals(first.labels_)


@pytest.mark.parametrize(
    ("previous", "message"),
    [
        (Hierarchy(), "not fitted"),
        (pd.Series([0, 1]), "not Series"),
        (Tree([[0, 1, 1, 2]], ["a", "b"])._with(np.arange(2), None), "none of these items"),
    ],
)
def test_a_wrong_previous_is_refused(previous, message):
    with pytest.raises(InputError, match=message):
        Hierarchy(n_clusters=2).fit(space_of(POINTS), previous=previous)


def test_the_second_format_holds_numbers_with_holes_and_items_without_a_group(tmp_path):
    (path := tmp_path / "tree.json").write_text(FORMAT_2)
    tree = Tree.load(path)
    assert tree.cut(2).to_dict() == {"a": 7, "b": 0, "c": -1}
    tree.save(path)
    assert path.read_text() == FORMAT_2
