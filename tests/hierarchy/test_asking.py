"""The linkages that choose their own questions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.cluster.hierarchy import linkage as scipy_linkage
from scipy.spatial.distance import pdist, squareform

from dcomp import Comparisons, Hierarchy, pair_similarity
from dcomp.errors import InputError
from dcomp.models.hierarchy.landmarks import plan
from dcomp.oracles import Active, BudgetExceededError, Distances, Points
from tests.hierarchy.cases import cases
from tests.reference import trees as naive

#: Questions per n^2, beside those that sort the merges.
COST = {"single": 1, "complete": 2}


def most_questions(linkage, n):
    return COST[linkage] * n**2 + n * np.ceil(np.log2(n))


@pytest.mark.parametrize("linkage", COST)
@pytest.mark.parametrize("n", [2, 3, 17, 120])
def test_equal_to_scipy_within_the_stated_questions(linkage, n):
    points = np.random.default_rng(n).random((n, 3))
    oracle = Active(Points(points))
    model = Hierarchy(linkage).fit(oracle)
    assert np.array_equal(model.tree_.linkage[:, [0, 1, 3]], scipy_linkage(points, linkage)[:, [0, 1, 3]])
    assert oracle.n_questions <= model.n_rows_ <= most_questions(linkage, n)


@pytest.mark.parametrize(("linkage", "pick"), [("single", min), ("complete", max)])
@given(case=cases(), seed=st.integers(0, 99), ties=st.booleans())
def test_definition_with_initial_clusters_and_ties(linkage, pick, case, seed, ties):
    values = np.random.default_rng(seed).integers(1, 3 if ties else 10**6, case.n * (case.n - 1) // 2)
    oracle = Active(Distances(squareform(values)))
    tree = Hierarchy(linkage, init=case.init).fit(oracle).tree_
    untied = squareform(values + np.arange(len(values)) / 100)
    assert case.merges_after_init(tree) == naive.agglomerate(
        naive.extreme_score(untied, pick), case.n, case.init
    )
    assert Hierarchy(linkage, init=case.init).fit(oracle.answers).tree_ == tree


@pytest.mark.parametrize("linkage", COST)
@pytest.mark.parametrize("seed", range(4))
def test_random_answers_still_give_a_tree(linkage, seed):
    generator = np.random.default_rng(seed)
    oracle = Active(lambda a, b, c, d: generator.random(len(a)) < 0.5, range(40))
    model = Hierarchy(linkage).fit(oracle)
    assert is_valid_linkage(model.tree_.linkage)
    assert model.n_rows_ <= most_questions(linkage, 40)


@pytest.mark.parametrize("linkage", COST)
def test_a_table_is_read_by_majority_and_a_missing_answer_is_named(linkage):
    points = Points(np.random.default_rng(0).random((7, 2)), ids=list("abcdefg"))
    rows = points.sample("quadruplet", share=1).to_frame().compute().to_numpy()
    noisy = Comparisons.from_array(np.concatenate([rows, rows[:, ::-1], rows]), "quadruplet", npartitions=3)
    assert Hierarchy(linkage).fit(noisy).tree_ == Hierarchy(linkage).fit(points).tree_
    with pytest.raises(InputError, match=r"whether \([a-g], [a-g]\) is nearer than \([a-g], [a-g]\)"):
        Hierarchy(linkage).fit(points.sample("quadruplet", 30))


@given(case=cases(), seed=st.integers(0, 99), landmarks=st.integers(1, 4), references=st.integers(1, 6))
def test_active_kernel_follows_the_definition(case, seed, landmarks, references):
    distances = squareform(pdist(np.random.default_rng(seed).integers(4, size=(case.n, 2))))
    oracle = Distances(distances)
    options = {"n_landmarks": landmarks, "n_references": references, "random_state": seed}
    chosen = plan(oracle, landmarks, references, None, seed)
    assert len({frozenset(pair) for pair in chosen.references.tolist() if pair[0] != pair[1]}) == references
    kernel = naive.active_kernel(distances, chosen.landmarks, list(map(tuple, chosen.references)))
    assert np.array_equal(pair_similarity(oracle, "4kal-active", **options), kernel)
    tree = Hierarchy("4kal-active", init=case.init, **options).fit(oracle).tree_
    assert case.merges_after_init(tree) == naive.agglomerate(naive.average_score(kernel), case.n, case.init)


@pytest.mark.parametrize("linkage", ["4kal-active", "regraft"])
@pytest.mark.parametrize("budget", [100, 2_000, 30_000])
def test_a_budget_is_used_but_never_passed(linkage, budget):
    oracle = Active(Points(np.random.default_rng(0).random((30, 2))), budget=budget)
    Hierarchy(linkage).fit(oracle)
    assert budget / 2 < oracle.n_questions <= budget


def test_a_plan_beyond_the_budget_asks_nothing():
    oracle = Active(Points(np.random.default_rng(0).random((30, 2))), budget=500)
    with pytest.raises(BudgetExceededError, match="Nothing was asked"):
        Hierarchy("4kal-active", n_landmarks=10, n_references=10).fit(oracle)
    assert oracle.n_questions == 0


def test_the_estimators_budget_hands_back_the_answers():
    with pytest.raises(BudgetExceededError) as caught:
        Hierarchy("single", budget=50).fit(Points(np.random.default_rng(0).random((30, 2))))
    assert caught.value.answers.n_rows == 50


def test_random_questions_to_a_function_need_a_budget():
    with pytest.raises(InputError, match="budget"):
        Hierarchy().fit(Active(lambda *_: pytest.fail("asked"), range(9)))
