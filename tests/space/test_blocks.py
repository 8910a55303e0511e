"""The fit of a large table, in rounds over blocks of items. The limits are lowered, so that a small table is one."""

import logging
import os
import re

import dask
import dask.callbacks
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import dcomp
from dcomp.base.runtime import progress
from dcomp.base.runtime.tasks import compute
from dcomp.base.storage import shared
from dcomp.data.table import cache
from dcomp.data.table.block import frozen
from dcomp.models.space import tuning
from dcomp.models.space.fitting import blocks, dataset, memory, training
from dcomp.models.space.fitting.block_kernels import in_round_order
from tests.space.studies import (
    accuracy,
    assert_resumes,
    assert_same,
    questions,
    quick,
    table,
    triplets,
    with_raters,
)


@pytest.fixture(autouse=True)
def in_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MANY_ITEMS", 1)
    monkeypatch.setattr(blocks, "BLOCK_ITEMS", 16)
    monkeypatch.setattr(blocks, "DEALT_ROWS", 3000)
    monkeypatch.setattr(dataset, "SHARD_ROWS", 5000)
    monkeypatch.setattr(dataset, "_SHARD_ROWS_AN_ITEM", 1)
    monkeypatch.setattr(tuning, "FEWEST_ITEMS_FOR_LONG_ROUNDS", 1)


@pytest.fixture(scope="module")
def rated(points):
    raters = np.arange(12_000) // 1000
    return with_raters(triplets(points, questions(60, 12_000), flip=np.where(raters < 2, 0.5, 0.1)), raters)


def rows_by_block(answers, *, with_fold=True):
    with dataset.prepared(answers, 0) as prepared, blocks.in_blocks(prepared) as found:
        pieces = compute(found.cache.map("pieces", lambda piece: piece))
        batches = [
            [blocks.batch_of(piece, found.kind, at, with_fold=with_fold) for at in range(found.n_batches)]
            for piece in pieces
        ]
        rows = [np.vstack([each.codes for each in own]) for own in batches]
        every = np.vstack([shard["codes"] for shard in compute(prepared.shards)])
        return every[0 if with_fold else prepared.folds()[0].stop :], found.edges, rows, pieces


@pytest.mark.parametrize("with_fold", [True, False])
def test_a_block_has_each_row_that_names_one_of_its_items_once(answers, with_fold):
    every, edges, found, pieces = rows_by_block(answers, with_fold=with_fold)
    assert len(found) == 4
    for start, stop, rows, piece in zip(edges, edges[1:], found, pieces, strict=False):
        wanted = every[((every >= start) & (every < stop)).any(axis=1)]
        assert sorted(rows.tolist()) == sorted(wanted.tolist())
        assert piece["scales"] == pytest.approx(1)


def test_an_item_in_every_question_takes_a_sample_of_them(monkeypatch):
    monkeypatch.setattr(blocks, "ENOUGH_QUESTIONS", 1000)
    monkeypatch.setattr(blocks, "BLOCK_ITEMS", 20)
    points = np.random.default_rng(0).normal(size=(300, 2))
    about_hub = triplets(points, questions(299, 20_000, anchors=[299]), flip=0.1)
    answers = table(np.vstack([triplets(points, questions(299, 8000, seed=1), flip=0.1), about_hub]))
    every, _, found, pieces = rows_by_block(answers)
    assert len(found[-1]) < 1.5 * np.median([len(rows) for rows in found]) < len(about_hub) / 2
    assert pieces[-1]["scales"][-1] == pytest.approx(
        (every == 299).sum() / (found[-1] == 299).sum(), rel=0.05
    )
    fresh = table(triplets(points, questions(299, 2000, seed=2, anchors=[299])))
    assert accuracy(quick(n_components=2).fit(answers), fresh) > 0.95


def test_one_model_whatever_the_partitions_threads_and_memory(rated, fresh, monkeypatch):
    names = set()
    with dask.callbacks.Callback(pretask=lambda key, *_: names.add(dask.utils.key_split(key))):
        space = dcomp.Space().fit(rated)
    assert {"draw-items", "join-draws", "move-items", "judge-fit"} <= names
    assert (space.similarity_, space.n_components_) == ("distance", 3)
    assert accuracy(space, fresh) > 0.96
    monkeypatch.setattr(cache, "_SHARE_OF_MEMORY", 0)
    monkeypatch.setattr(training, "runs_at_once", lambda *_: 1)
    with dask.config.set(num_workers=3):
        assert_same(space, dcomp.Space().fit(rated.repartition(3)))


@pytest.mark.slow
@pytest.mark.parametrize("scratch", [True, False])
def test_a_lost_worker_changes_nothing(rated, monkeypatch, scratch):
    expected, legs, run = quick().fit(rated), [], training.Trainer._legs
    if not scratch:
        monkeypatch.setattr(shared, "workers_see_scratch", lambda: False)
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": logging.CRITICAL,
    }
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:

        def losing_a_worker(self, runs):
            legs.append(runs)
            if len(legs) == 2:
                # It ends itself while the leg runs.
                dying = "import os, threading; threading.Timer(0.2, os._exit, [1]).start()"
                client.run(exec, dying, {}, workers=list(client.nthreads())[:1])
            return run(self, runs)

        before = set(client.run(os.getpid).values())
        monkeypatch.setattr(training.Trainer, "_legs", losing_a_worker)
        assert_same(expected, quick().fit(rated))
        assert not before <= set(client.run(os.getpid, on_error="ignore").values())


@pytest.mark.slow
def test_a_killed_fit_resumes_to_the_same_model(answers, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "ROWS_A_GRAPH", 100_000)
    assert_resumes(dcomp.Space(similarity="distance"), answers, tmp_path / "checkpoint", monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["quadruplet", "odd-one-out", "most-central", "choices"])
def test_every_kind_gives_the_truth(truth, points, fresh, kind):
    if kind == "choices":
        trials = np.argsort(np.random.default_rng(0).random((3000, 60)), axis=1)[:, :7]
        order = np.argsort(np.linalg.norm(points[trials[:, 1:]] - points[trials[:, :1]], axis=2))
        shown = np.take_along_axis(trials[:, 1:], order, 1)
        answers = dcomp.Comparisons.from_choices(trials[:, 0], shown, 2, ranked=True)
    else:
        answers = truth.sample(kind, 12_000, flip=0.1)
    assert accuracy(quick().fit(answers), fresh) > 0.94


@pytest.mark.slow
def test_features_terms_warm_starts_and_new_items_go_by_blocks_too(points, rated, fresh):
    known = table(triplets(points, questions(50, 4000), flip=0.1))
    assert accuracy(quick().fit(known, pd.DataFrame(points)), fresh) > 0.92
    space = quick().fit(known)
    assert accuracy(space.extend(rated), fresh) > 0.93
    more = dcomp.concat([known, table(triplets(points, questions(60, 1500, seed=3), flip=0.1))])
    assert accuracy(space.set_params(warm_start=True).fit(more), fresh) > 0.93
    assert quick(by="rater").fit(rated).weights_.shape == (12, 3)
    sparse = dcomp.Space(nonnegative=True, prior_weight=0.5).fit(rated)
    assert sparse.embedding_.min(axis=None) >= 0
    assert accuracy(sparse, fresh) > 0.8


def test_the_log_tells_the_round_the_loss_and_the_time_left(answers, monkeypatch, caplog):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOGS", 0)
    with caplog.at_level(logging.INFO, "dcomp"):
        quick().fit(answers)
    last = [each for each in caplog.records if getattr(each, "event", "") == "progress"][-1]
    assert re.fullmatch(
        r"Fitting all answers: round (\d+) of \1, held-out loss 0.3\d+; about 0 s left", last.message
    )
    assert last.fields["done"] == last.fields["total"]


def test_items_that_do_not_fit_the_workers_are_refused_with_what_they_need(monkeypatch):
    monkeypatch.setattr(memory, "worker_size", lambda: 2 * 2**30)
    monkeypatch.setattr(memory, "_n_workers", lambda: 2)
    assert memory.most_dimensions(10**6, 16) >= 16
    with pytest.raises(
        dcomp.InputError, match=r"10,000,000 items in 16 dimensions needs 4.77 GiB on each of 2 workers"
    ):
        memory.most_dimensions(10**7, 16)


def test_rows_are_sorted_by_section_band_and_run():
    generator, (start, stop, n_items) = np.random.default_rng(0), (500, 200_500, 300_000)
    codes = generator.integers(n_items, size=(5000, 3), dtype=np.int32)
    codes[:, 1] = generator.integers(start, stop, 5000)
    codes[::7, 2] = -1
    sections, rows = generator.integers(3, size=5000, dtype=np.uint8), np.arange(5000, dtype=np.int32)
    no_weights = frozen([], np.float32)
    order, starts, _ = in_round_order(
        codes, no_weights, frozen(sections, np.uint8), rows, start, stop, n_items, 3
    )

    def key(row):
        own = [code for code in codes[row] if start <= code < stop]
        lowest = min((code for code in codes[row] if code >= 0 and code not in own), default=n_items)
        return sections[row], lowest // 2**16, (own[-1] - start) // 4

    assert order.tolist() == sorted(rows, key=key)
    assert starts.tolist() == [0, *np.cumsum(np.bincount(sections))]
