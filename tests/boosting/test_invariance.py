"""One seed gives one model, however the answers are held and whoever does the work."""

import itertools
import os
import signal

import dask
import numpy as np
import pandas as pd
import pytest

from dcomp import Comparisons, TripletBoost
from dcomp.data.oracles.base import Oracle
from dcomp.models.boosting import oracle_answers, run, tuning
from dcomp.oracles import Active, BudgetExceededError, Points
from tests.boosting import simulated
from tests.boosting.simulated import assert_same_model


@pytest.fixture
def short_trials(monkeypatch):
    """Trials change no round, and at their full length would take most of these tests' tasks."""
    monkeypatch.setattr(tuning, "FEWEST_TRIAL_ROUNDS", 60)


@pytest.fixture
def same_results(model, answers, labels, short_trials):
    scores, reasons = model.decision_function(answers), model.explain(answers)

    def check(other_answers):
        other = TripletBoost(300, random_state=0).fit(other_answers, labels[:30])
        assert_same_model(model, other)
        pd.testing.assert_frame_equal(other.decision_function(other_answers), scores, check_exact=True)
        pd.testing.assert_frame_equal(other.explain(other_answers), reasons, check_exact=True)

    return check


def test_row_order_partitions_and_counts_change_nothing(same_results, rows):
    same_results(simulated.table(np.random.default_rng(0).permutation(rows), npartitions=7))
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    same_results(simulated.table(distinct, counts=counts, npartitions=2))
    same_results(simulated.table(rows).to_kind("quadruplet"))


@pytest.mark.parametrize("stored", [False, True])
def test_shards_change_nothing(same_results, rows, little_memory, stored, tmp_path):
    little_memory(stored=stored)
    with dask.config.set({"dcomp.scratch": str(tmp_path)}):
        same_results(simulated.table(rows, npartitions=4))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_more_shards_than_items_in_scratch_at_a_url(same_results, rows, little_memory):
    little_memory(stored=True, rows_per_shard=300)
    with dask.config.set({"dcomp.scratch": "memory://boosting"}):
        same_results(simulated.table(rows, npartitions=2))


@pytest.mark.slow
@pytest.mark.parametrize("stored", [None, False, True])
def test_worker_processes_change_nothing(same_results, rows, little_memory, stored, client):
    if stored is not None:
        little_memory(stored=stored)
    same_results(simulated.table(rows, npartitions=5))


@pytest.mark.slow
@pytest.mark.parametrize("held", ["whole", "persisted", "stored", "oracle"])
def test_a_killed_worker_changes_nothing(held, rows, labels, little_memory, monkeypatch, short_trials):
    from distributed import Client

    source = Points(simulated.blobs()[0]) if held == "oracle" else simulated.table(rows, npartitions=4)
    expected = TripletBoost(400, random_state=0).fit(source, labels[:30])
    if held in ("persisted", "stored"):
        little_memory(stored=held == "stored")
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        boost, killed = run.boost, []

        def boost_and_kill(*arguments):
            for stretch in boost(*arguments):
                if not killed:
                    fullest = max(client.has_what().items(), key=lambda worker: len(worker[1]))[0]
                    killed.append(client.run(os.getpid)[fullest])
                    os.kill(killed[0], signal.SIGKILL)
                yield stretch

        monkeypatch.setattr(run, "boost", boost_and_kill)
        assert_same_model(TripletBoost(400, random_state=0).fit(source, labels[:30]), expected)
        assert killed


class ByComparingOnly(Oracle):
    def __init__(self, oracle):
        self.items, self._oracle = oracle.items, oracle

    def compare(self, *codes):
        return self._oracle.compare(*codes)


def test_an_oracle_equals_the_table_of_all_its_triplets(monkeypatch):
    points, labels = simulated.blobs(20)
    oracle, every = Points(points), np.array(list(itertools.permutations(range(20), 3)))
    anchor, near, far = every.T
    table = simulated.table(every[oracle.compare(anchor, near, anchor, far) > 0])
    expected = TripletBoost(200, random_state=3).fit(table, labels[:14])
    scores = expected.decision_function(table, range(20))

    def check(source):
        model = TripletBoost(200, random_state=3).fit(source, labels[:14])
        assert_same_model(model, expected)
        pd.testing.assert_frame_equal(model.decision_function(source, range(20)), scores, check_exact=True)

    check(oracle)
    check(ByComparingOnly(oracle))
    monkeypatch.setattr(oracle_answers, "_LARGEST_KEPT_MATRIX", 0)
    monkeypatch.setattr(oracle_answers, "_QUESTIONS_AT_ONCE", 50)
    check(oracle)


@pytest.mark.slow
def test_an_active_oracle_keeps_count_beside_a_cluster(client):
    points, labels = simulated.blobs(20)
    active, booster = Active(Points(points), budget=100), TripletBoost(60, random_state=0)
    with pytest.raises(BudgetExceededError):
        booster.fit(active, labels[:14])
    active.budget = None
    assert_same_model(
        booster.fit(active, labels[:14]), TripletBoost(60, random_state=0).fit(Points(points), labels[:14])
    )
    n_pairs = len(booster.pairs_.drop_duplicates())
    assert active.n_questions == 12 * n_pairs
    booster.predict(active)
    assert active.n_questions == 18 * n_pairs


@pytest.mark.parametrize("kind", ["most-central", "odd-one-out", "quadruplet"])
def test_every_kind_trains(kind):
    points, labels = simulated.blobs(45)
    answers = Points(points).sample(kind, share=0.5)
    assert TripletBoost(1000, random_state=0).fit(answers, labels[:30]).score(answers, labels[30:]) >= 0.8


def test_other_items_and_their_labels_cannot_reach_training(model, answers, rows, labels):
    assert_same_model(
        model,
        TripletBoost(300, random_state=0).fit(simulated.table(rows[rows.max(axis=1) < 30]), labels[:30]),
    )
    for validation in (labels[30:], pd.Series("unheard of", index=range(30, 40))):
        watched = TripletBoost(300, random_state=0).fit(answers, labels[:30], validation=validation)
        np.testing.assert_array_equal(watched.votes_, model.votes_)
        pd.testing.assert_frame_equal(watched.pairs_, model.pairs_)


def test_text_ids_and_the_order_of_labels_change_nothing(model, rows, labels):
    names = np.array([f"item {number:02}" for number in range(40)])
    answers = Comparisons.from_frame(
        pd.DataFrame(names[rows], columns=["anchor", "near", "far"]), kind="triplet"
    )
    named = TripletBoost(300, random_state=0).fit(answers, labels[:30].set_axis(names[:30])[::-1].to_dict())
    np.testing.assert_array_equal(named.votes_, model.votes_)


def test_no_seed_means_zero_as_on_the_command_line(model, answers, labels):
    np.testing.assert_array_equal(TripletBoost(300).fit(answers, labels[:30]).votes_, model.votes_)


def test_another_seed_gives_another_model(model, answers, labels):
    assert not TripletBoost(300, random_state=1).fit(answers, labels[:30]).pairs_.equals(model.pairs_)
