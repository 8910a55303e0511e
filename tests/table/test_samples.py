"""Named streams, held-out questions and bounded samples."""

import itertools

import numpy as np
import pandas as pd
import pytest

from dcomp import Comparisons
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.block import Block
from dcomp.data.table.question_sample import sample_questions, unseen
from dcomp.data.table.resampling import LASTING, Stream, hold_out
from dcomp.data.table.samples import bounded_sample, sample_by_value

QUESTIONS = np.array([each for each in itertools.permutations(range(20), 3) if each[1] < each[2]])


def table_of(rows, npartitions=1, **columns):
    frame = pd.DataFrame(rows, columns=["anchor", "near", "far"]).assign(**columns)
    return Comparisons.from_frame(frame, keep=list(columns)).repartition(npartitions)


def rows_of(table):
    return set(map(tuple, table.to_array()))


def test_streams_are_independent_and_their_shares_nest():
    block = Block(list(QUESTIONS.T))
    streams = [Stream("one"), Stream("other"), Stream("one", 1), Stream("one", 0, 1), Stream("test set")]
    numbers = [each.numbers(block, "triplet") for each in streams]
    assert np.abs(np.corrcoef(numbers) - np.eye(len(streams))).max() < 0.06
    few, many = (streams[0].chosen(block, "triplet", share) for share in (0.1, 0.4))
    assert many[few].all()
    assert [few.mean(), many.mean()] == pytest.approx([0.1, 0.4], abs=0.03)


def test_lasting_questions_keep_their_side_among_other_items():
    rest, held = map(rows_of, hold_out(table_of(QUESTIONS), 0.3, stream=LASTING))
    fewer = QUESTIONS[(QUESTIONS > 0).all(axis=1)]
    assert rows_of(hold_out(table_of(fewer), 0.3, stream=LASTING)[1]) == {
        each for each in held if 0 not in each
    }
    assert len(rest | held) == len(rest) + len(held) == len(QUESTIONS)


def test_unseen_questions_are_those_that_a_sample_lacks():
    seen = compute(sample_questions(table_of(QUESTIONS[:1000])))
    assert rows_of(unseen(table_of(QUESTIONS), seen)) == set(map(tuple, QUESTIONS[1000:]))


def test_a_bounded_sample_keeps_whole_questions_whatever_the_partitions():
    rows = np.vstack([QUESTIONS, QUESTIONS[:, [0, 2, 1]]])
    one, other = (bounded_sample(table_of(each, n), 1000) for each, n in [(rows, 1), (rows[::-1], 5)])
    kept = rows_of(one.table)
    assert kept == rows_of(other.table) == {(anchor, far, near) for anchor, near, far in kept}
    assert len(kept) == pytest.approx(1000, rel=0.15)
    assert (other.share, other.sums) == (1000 / len(rows), len(rows))


def test_a_sample_of_trials_is_independent_of_the_users_split():
    trials = np.random.default_rng(0).random((2000, 30)).argsort(axis=1)[:, :4]
    training, _ = Comparisons.from_choices(trials[:, 0], trials[:, 1:], 1).split(0.5)
    assert len(bounded_sample(training, 500).block) == pytest.approx(500, rel=0.2)


def test_each_value_gets_its_own_number_of_questions():
    rows = np.vstack([QUESTIONS, np.tile(QUESTIONS[:7], (100, 1))])
    batch = np.where(np.arange(len(rows)) < len(QUESTIONS), "many", "repeated")
    found = []
    for n_partitions in (1, 4):
        block = sample_by_value(table_of(rows, n_partitions, wave=batch), "wave", 50)
        found.append(sorted(zip(block.carried["wave"].to_pylist(), block.votes, *block.codes, strict=True)))
    assert found[0] == found[1]
    assert [each[:2] for each in found[0]] == [("many", 1)] * 50 + [("repeated", 100)] * 7
