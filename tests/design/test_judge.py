import pickle
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import dcomp
from dcomp.data.oracles import calling
from dcomp.data.table.kinds import KINDS, n_options
from dcomp.data.table.purposes import rows_by_purpose
from dcomp.oracles import Active, BudgetExceededError, Points
from tests.design.simulated import true_sides
from tests.table.strategies import SIMILARITY_KINDS

ROOT = Path(__file__).parents[2]
POINTS = np.random.default_rng(0).normal(size=(12, 2))


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(calling, "FIRST_PAUSE", 0.001)


def truthful(kind, *shown):
    return np.array(KINDS[kind].sides)[true_sides(POINTS, kind, *shown)]


def accuracy(answers):
    return (true_sides(POINTS, answers.kind, *answers.to_array().T) == 0).mean()


def trials(count, kind="triplet"):
    return dcomp.ask(items=12, n_questions=count, kind=kind)


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_a_function_or_an_oracle_answers_lists_and_samples_of_every_kind(kind):
    for judge in Active(partial(truthful, kind), range(12), kind=kind), Active(Points(POINTS), kind=kind):
        answers = judge.answer(trials(30, kind))
        assert (answers.kind, answers.n_rows, accuracy(answers)) == (kind, 30, 1)
        sample = judge.sample(kind, 50)
        assert np.array_equal(sample.to_array(), Points(POINTS).sample(kind, 50).to_array())
        asked = judge.n_questions
        judge.sample(kind, 50)
        assert 50 <= asked == judge.n_questions == judge.answers.n_rows <= 80
        assert rows_by_purpose(pickle.loads(pickle.dumps(judge)).answers) == {"random": asked}


def test_a_reply_is_an_id_or_a_side_and_nothing_else():
    listed = dcomp.ask(items=["left", "7", "c"], n_questions=3)
    by_id = Active(lambda anchor, left, right: right, ["left", "7", "c"], kind="triplet").answer(listed)
    assert by_id.to_array()[:, 1].tolist() == listed["right"].tolist()
    for reply in None, True, "both", {"choice": "left"}, 99, float("nan"):
        judge = Active(lambda *shown, reply=reply: [reply] * len(shown[0]), range(12), kind="triplet")
        with pytest.warns(dcomp.DcompWarning, match="no answer to 8 of 8"):
            assert judge.answer(trials(8)).n_rows == judge.n_questions == 0


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_both_orders_cancel_a_liking_for_the_first_option(kind):
    judge = Active(lambda *shown: ["left"] * len(shown[0]), range(12), kind=kind, both_orders=True)
    rows = judge.answer(trials(10, kind)).to_array()
    assert judge.n_questions == 10
    assert len(np.unique(rows, axis=0)) == len(rows) == 10 * n_options(kind)
    if kind == "triplet":
        anchor, near, far = rows.T
        assert not judge.compare(anchor, near, anchor, far).any()


def test_a_function_of_signs_takes_the_new_options_too(tmp_path):
    oracle, codes = Points(POINTS), np.random.default_rng(0).integers(12, size=(4, 40))
    options = {"both_orders": True, "concurrency": 2, "store": tmp_path / "store"}
    first = Active(oracle.compare, range(12), **options)
    assert np.array_equal(first.compare(*codes), oracle.compare(*codes))
    second = Active(pytest.fail, range(12), **options)
    assert np.array_equal(second.compare(*codes), oracle.compare(*codes))
    assert second.n_questions == first.n_questions > 0


def test_calls_overlap_up_to_the_limit():
    meeting, lock, running = threading.Barrier(3, timeout=30), threading.Lock(), [0, 0]

    def judge(*shown):
        with lock:
            running[:] = running[0] + 1, max(running[1], running[0] + 1)
        meeting.wait()
        with lock:
            running[0] -= 1
        return truthful("triplet", *shown)

    Active(judge, range(12), kind="triplet", concurrency=3, batch_size=2).answer(trials(18))
    assert running[1] == 3


def test_retries_ask_only_what_is_still_open_and_then_give_up():
    asked = Counter()

    def flaky(*shown):
        asked.update(questions := list(zip(*shown, strict=True)))
        if asked[questions[0]] == 1:
            raise TimeoutError("busy")
        replies = truthful("triplet", *shown).tolist()
        return ["?", *replies[1:]] if asked[questions[0]] == 2 else replies

    assert accuracy(Active(flaky, range(12), kind="triplet", retries=2).answer(trials(8))) == 1
    assert sorted(asked.values()) == [2] * 7 + [3]

    def failing(*shown):
        asked.update(["call"])
        return truthful("triplet", *shown) if asked["call"] == 1 else 1 / 0

    judge = Active(failing, range(12), kind="triplet", retries=2, batch_size=5)
    with pytest.raises(ZeroDivisionError):
        judge.answer(trials(8))
    assert (judge.answers.n_rows, asked["call"]) == (5, 4)


def test_the_budget_holds_for_lists():
    judge = Active(Points(POINTS), kind="odd-one-out", budget=22, both_orders=True)
    with pytest.raises(BudgetExceededError) as raised:
        judge.answer(trials(10, "odd-one-out"))
    assert (judge.n_questions, judge.n_calls, raised.value.answers.n_rows) == (7, 21, 21)


def test_wrong_uses_are_named(tmp_path):
    triplets = Active(Points(POINTS), kind="triplet", store=tmp_path / "store")
    triplets.answer(trials(8))
    for message, use in {
        'kind="odd-one-out"': lambda: triplets.answer(trials(8, "odd-one-out")),
        "other items: 12": lambda: triplets.answer(dcomp.ask(items=13, n_questions=8)),
        "share no item": lambda: triplets.compare(*np.arange(4)[:, None]),
        "cannot compare": lambda: Active(Points(POINTS), kind="most-central").compare(*np.arange(4)[:, None]),
        "store's answers are to triplet": lambda: Active(Points(POINTS), store=tmp_path / "store"),
        "kind and a budget": lambda: dcomp.collect(triplets),
        "allow only 660": lambda: dcomp.collect(Active(Points(POINTS), kind="triplet", budget=661)),
        "just to connect": lambda: dcomp.collect(Active(Points(POINTS), kind="triplet", budget=5)),
        "returned the shape": lambda: Active(lambda *_: [], range(12), kind="triplet", retries=9).answer(
            trials(8)
        ),
    }.items():
        with pytest.raises(dcomp.InputError, match=message):
            use()


def test_the_loop_stops_when_settled_or_when_the_judge_is_broken():
    judge = Active(Points(np.arange(5.0)[:, None] ** 1.1), kind="most-central", budget=20_000)
    answers = dcomp.collect(judge, goal="medoid", n_batches=20)
    assert dcomp.medoid(dcomp.centrality(answers)) == 2
    assert judge.n_questions < 20_000
    broken = Active(lambda *shown: ["?"] * len(shown[0]), range(12), kind="triplet", budget=500)
    with pytest.warns(dcomp.DcompWarning), pytest.raises(dcomp.DcompError, match="answered only 0 of 32"):
        dcomp.collect(broken)


KILLED = """
import itertools, os, signal, sys, dcomp
from dcomp.oracles import Active
calls = itertools.count(1)
def judge(anchor, left, right):
    os.write(1, b"call\\n")
    if next(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return left
options = dict(kind="triplet", budget=40, batch_size=1, concurrency=3, store=sys.argv[1])
dcomp.collect(Active(judge, range(12), **options), goal="medoid", n_batches=2)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_repeats_at_most_the_calls_in_flight(tmp_path):
    runs = [
        subprocess.run(
            [sys.executable, "-c", KILLED, tmp_path / "store", fatal], capture_output=True, cwd=ROOT
        )
        for fatal in ("27", "0")
    ]
    assert [run.returncode for run in runs] == [-9, 0]
    assert 40 <= sum(run.stdout.count(b"call") for run in runs) <= 43
    assert 38 <= dcomp.read(tmp_path / "store").n_rows <= 40
