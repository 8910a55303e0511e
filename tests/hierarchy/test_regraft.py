import numpy as np
import pytest
from hypothesis import given
from scipy.cluster.hierarchy import linkage

from dcomp import Comparisons, Hierarchy, Tree, regraft
from dcomp.datasets import make_planted
from dcomp.errors import InputError
from dcomp.metrics import aari, revenue
from tests.hierarchy.cases import car_answers, cases, random_case
from tests.reference import trees as naive

pytestmark = [
    pytest.mark.filterwarnings("ignore::dcomp.errors.DcompWarning"),
    pytest.mark.usefixtures("untested_for_noise"),
]


@given(case=cases(most_items=10))
def test_no_single_move_improves_the_result(case):
    model = Hierarchy("regraft", init=case.init).fit(case.table())
    tree = naive.clusters_made(model.tree_.linkage)
    assert model.revenue_ == naive.revenue(tree, case.rows)
    assert model.revenue_ >= Hierarchy("adds", init=case.init).fit(case.table()).revenue_
    assert all(
        naive.revenue(other, case.rows) <= model.revenue_ for other in naive.regraftings(tree, case.init)
    )
    sizes = [len(cluster) for cluster in case.merges_after_init(model.tree_)]
    assert sizes == sorted(sizes)


@pytest.mark.parametrize("seed", range(6))
def test_any_given_tree_improves_until_it_is_stable(seed):
    table = random_case(seed, 150, 3000).table()
    given = Tree(linkage(np.random.default_rng(seed).random((150, 3)), ["single", "ward"][seed % 2]))
    better = regraft(given, table)
    assert revenue(better, table) > revenue(given, table)
    assert regraft(better, table) == better
    model = Hierarchy("regraft", via="answers").fit(table)
    assert model.revenue_ == revenue(model.tree_, table)


def test_tree_and_answers_need_the_same_items():
    tree = Tree([[0, 1, 1, 2], [2, 4, 2, 3], [3, 5, 3, 4]], list("abcd"))
    with pytest.raises(InputError, match="the answers do not: d"):
        regraft(tree, Comparisons.from_array([list("abc")], "triplet"))
    with pytest.raises(InputError, match="the tree does not have: e"):
        regraft(tree, Comparisons.from_array([list("abe")], "triplet"))


def test_revenue_on_the_cars(shared):
    assert Hierarchy("regraft").fit(car_answers(shared)).revenue_ >= 168_000


@pytest.mark.slow
def test_faint_planted_hierarchy_is_found():
    scores = {"regraft": [], "4al": []}
    for seed in range(5):
        oracle, truth = make_planted(delta=0.04, random_state=seed)
        rows = oracle.sample("quadruplet", share=0.01, random_state=seed).frame.compute()
        answers = Comparisons.from_frame(rows, "quadruplet")
        for name, found in scores.items():
            found.append(aari(Hierarchy(name).fit(answers).tree_, truth))
    assert np.mean(scores["regraft"]) >= 0.85
    assert 0.4 < np.mean(scores["4al"]) < 0.6
