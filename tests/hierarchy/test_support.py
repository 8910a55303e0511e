import json
import re

import dask
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage

from dcomp import Hierarchy, Tree
from dcomp.errors import InputError
from dcomp.models.hierarchy.support import Branches, Resampling
from dcomp.models.space.estimator import posterior_of
from dcomp.models.space.fitting import bootstrap, recipes
from tests.hierarchy.cases import sparse_case
from tests.reference.trees import clusters_made, transfer_distance

GROUPS = [frozenset(range(*ends)) for ends in ((0, 30), (30, 50), (50, 60))]


def of_groups(model, support):
    made = clusters_made(model.tree_.linkage)
    return [support[np.argmin([len(group ^ branch) for branch in made])] for group in GROUPS]


@given(seed=st.integers(0, 2**32), n=st.integers(2, 40), method=st.sampled_from(["single", "ward"]))
def test_transfer_distances_follow_the_definition(seed, n, method):
    generator = np.random.default_rng(seed)
    points = generator.random((n, 2))
    one, other = linkage(points, method), linkage(points + 0.2 * generator.random((n, 2)), "average")
    found = Branches.of(one[:, :2].astype(int)).distances_to(other[:, :2].astype(int))
    assert found.tolist() == [transfer_distance(each, clusters_made(other)) for each in clusters_made(one)]


@pytest.mark.usefixtures("untested_for_noise")
@pytest.mark.parametrize("name", ["regraft", "4al"])
def test_support_compares_the_trees_of_resampled_tables(name):
    answers = sparse_case()[0]
    model = Hierarchy(name, via="answers", n_resamples=3).fit(answers)
    tables = [Resampling(3, False, 0).table(answers, number) for number in range(3)]
    trees = [clusters_made(Hierarchy(name, via="answers").fit(table).tree_.linkage) for table in tables]
    for merge, branch in enumerate(clusters_made(model.tree_.linkage)[:-1]):
        distance = np.mean([transfer_distance(branch, tree) for tree in trees])
        assert model.support_[merge] == pytest.approx(1 - distance / min(len(branch) - 1, 60 - len(branch)))
        assert model.strict_support_[merge] == np.mean([branch in tree for tree in trees])


def test_through_a_space_real_groups_have_support_and_the_rest_little():
    _, _, model = sparse_case()
    assert min(of_groups(model, model.support_)) > 0.9
    assert model.strict_support_.median() < 0.5
    assert (model.support_ >= model.strict_support_ - 1e-12).all()


def test_raters_are_resampled_whole_and_copies_are_not_capped(monkeypatch):
    answers, _, model = sparse_case()
    loaded, advance = [], recipes.advance

    def watched(state, stage, n_rounds, batches, load, context):
        loaded.append(load(0))
        return advance(state, stage, 20, batches, load, context)

    monkeypatch.setattr(recipes, "advance", watched)
    repeated = answers.map_partitions(lambda frame: frame.assign(count=16))
    for by_rater in (False, True):
        with bootstrap.refits(repeated, posterior_of(model.space_), 0, by_rater=by_rater) as refit:
            refit(1).compute(scheduler="sync")
    by_question, by_rater = loaded[0], loaded[-1]
    assert {0, 16, 32, 48} <= set(by_question.weights)
    copies = [np.unique(by_rater.weights[by_rater.raters == rater]).item() / 16 for rater in range(6)]
    assert sum(copies) == 6
    assert max(copies) > 1


def test_merges_inside_initial_clusters_have_no_support(tmp_path):
    model = Hierarchy("adds", init=[[0, 1, 2]], n_resamples=2, resample_by="rater").fit(sparse_case()[0])
    assert model.support_.isna().tolist() == [True] * 2 + [False] * 57
    model.tree_.save(tmp_path / "tree.json")
    assert Tree.load(tmp_path).support.equals(model.support_)


def test_the_files_hold_support_and_groups(tmp_path):
    _, _, model = sparse_case()
    shown = [float(share) for share in re.findall(r"\)([0-9.]+):", model.tree_.to_newick())]
    assert sorted(shown) == pytest.approx(sorted(model.support_.iloc[:-1]), abs=6e-4)
    model.tree_.save(path := tmp_path / "tree.json")
    assert Tree.load(path).labels.equals(model.labels_)
    record = json.loads(path.read_text())
    for damage in ({"labels": [0]}, {"labels": [0.5] * 60}, {"support": [2] * 59}, {"support": "high"}):
        path.write_text(json.dumps(record | damage))
        with pytest.raises(InputError, match="damaged"):
            Tree.load(path)


@pytest.mark.slow
@pytest.mark.parametrize("via", ["answers", "space"])
def test_workers_and_partitions_change_nothing(client, via):
    answers, _, expected = sparse_case()
    if via == "answers":
        with dask.config.set(scheduler="threads"):
            expected = Hierarchy(n_clusters=3, n_resamples=6, via=via).fit(answers)
    spread = Hierarchy(n_clusters=3, n_resamples=6, via=via).fit(answers.repartition(3))
    assert spread.tree_ == expected.tree_
    assert spread.labels_.equals(expected.labels_)
    assert spread.support_.equals(expected.support_)
