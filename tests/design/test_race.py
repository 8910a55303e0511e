import numpy as np
import pytest

import dcomp
from dcomp.models.design.questions import levelled
from dcomp.models.design.race import allotted, judged
from dcomp.models.scoring.race import RaceTally, tally
from dcomp.oracles import Points
from tests.design.simulated import answered, joined
from tests.reference.design import race_scores

POINTS = np.random.default_rng(3).normal(size=(25, 3))
POINTS[:2] = [[9, 0, 0], [0, -7, 0]]


def race(goal, kind, batches, **options):
    lists = []
    for count in batches:
        trials = dcomp.ask(
            joined(lists) if lists else None, items=25, n_questions=count, goal=goal, kind=kind, **options
        )
        lists.append(answered(trials, POINTS, 0.1))
    return joined(lists), trials


@pytest.mark.parametrize("kind", ["triplet", "most-central", "odd-one-out"])
def test_a_race_spends_on_the_contenders_and_finds_the_outliers(kind):
    trials, last = race("outliers", kind, [500, 1500, 3000, 3000], top=2)
    scores = dcomp.centrality(dcomp.Comparisons.from_frame(trials, kind))
    assert set(dcomp.outliers(scores, 2).index) == set(last.attrs["standing"]["leaders"]) == {0, 1}
    assert last["candidate"].value_counts().head(6).sum() > 0.6 * last["candidate"].count()


def test_scores_of_a_race_count_each_question_for_its_candidate_and_once():
    trials, _ = race("medoid", "triplet", [300, 1000, 1500])
    table = dcomp.Comparisons.from_frame(trials, "triplet", npartitions=3)
    scores = dcomp.centrality(table)
    assert scores["rank_score"].tolist() == pytest.approx(
        [race_scores(trials, item) for item in range(25)], abs=1e-6
    )
    expected = 0.1 + 0.8 * dcomp.centrality(Points(POINTS), "rank")["rank_score"]
    assert expected.between(scores["rank_low"], scores["rank_high"]).all()
    with pytest.warns(dcomp.DcompWarning, match='lack the column "candidate"'):
        dcomp.centrality(
            dcomp.Comparisons.from_frame(trials.drop(columns="candidate"), "triplet"), via="answers"
        )


def test_copies_of_answers_add_next_to_no_confidence():
    trials = answered(dcomp.ask(items=25, n_questions=200), POINTS)
    once, often = (
        tally(dcomp.Comparisons.from_frame(joined([trials] * n), "triplet")).worth for n in (1, 50)
    )
    assert (once <= often).all()
    assert (often < 1.1 * once).all()


@pytest.mark.parametrize(("scores", "top"), [([0.5] * 2, 1), ([0.5] * 20, 1), ([0.9] * 4 + [0.3] * 4, 3)])
def test_ties_are_seldom_settled_however_often_one_looks(scores, top):
    assert np.mean([settles(np.array(scores), top, seed) is not None for seed in range(30)]) <= 0.05


def test_a_clear_lead_is_settled_on_the_right_item():
    assert {settles(np.linspace(0.2, 0.8, 10), 1, seed) for seed in range(20)} == {9}


def settles(scores, top, seed):
    random, wins, asked = np.random.default_rng(seed), np.zeros(len(scores)), np.zeros(len(scores))
    more = np.full(len(scores), 3)
    for batch in range(40):
        wins, asked = wins + random.binomial(more, scores), asked + more
        found = RaceTally(wins / asked, asked, asked)
        leaders, confidence, _ = judged(found, 1, top)
        if confidence >= 0.95:
            return leaders[0]
        more = allotted(found, 1, top, int(20 * 1.2**batch), random)
    return None


def test_shares_level_the_lowest_first():
    random = np.random.default_rng(0)
    assert levelled(np.array([0.0, 4, 20]), np.ones(3), 10, random).tolist() == [7, 3, 0]
    assert levelled(np.zeros(2), np.array([1.0, 3]), 8, random).tolist() == [2, 6]
    assert sorted(levelled(np.zeros(5), np.ones(5), 3, random)) == [0, 0, 1, 1, 1]
