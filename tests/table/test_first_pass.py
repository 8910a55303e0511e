"""Scores and descriptions from the sums that reading kept equal those of a pass of their own."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.table import first_pass
from dcomp.data.table.encoding import scan
from dcomp.data.table.kinds import COLUMNS
from dcomp.models.evaluation import description

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")
IDS = {
    "from 0": np.arange(40, dtype=np.int32),
    "from 1": np.arange(1, 41),
    "with gaps": np.arange(40, dtype=np.uint16) ** 3,
    "large": np.arange(40) * 2**17,
    "negative": np.arange(-1, 39),
}


@pytest.fixture(autouse=True)
def large_from_1000_rows(monkeypatch):
    monkeypatch.setattr(description, "can_fit", lambda seen: False)
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    monkeypatch.setattr(first_pass, "MOST_ROWS_TO_SEARCH", 1000)
    monkeypatch.setattr(first_pass, "SAMPLE_ROWS", 900)


def write(folder, ids, kind, copies_of_a_catch_trial=1):
    """Three files with repeats and catch trials. The first lacks the high ids, and the last id is in no answer."""
    random = np.random.default_rng(0)
    rows = random.integers(39, size=(1500, 3)).repeat(random.integers(1, 5, 1500), axis=0)
    rows = np.vstack([rows[rows.max(axis=1).argsort()], [[39, 39, 0]] * copies_of_a_catch_trial])
    frame = pd.DataFrame(ids[rows], columns=COLUMNS[kind])
    for number, part in enumerate(np.array_split(frame.index, 3)):
        frame.loc[part].to_parquet(folder / f"{number}.parquet", index=False)
    return frame


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["triplet", "odd-one-out"])
@pytest.mark.parametrize("ids", IDS)
def test_kept_sums_give_what_a_second_pass_does(tmp_path, ids, kind):
    frame = write(tmp_path, IDS[ids], kind)
    table, in_memory = dcomp.read(tmp_path), dcomp.Comparisons.from_frame(frame, kind)
    assert (table.first_pass is None) == (ids in ("large", "negative"))
    assert (table.skipped, list(table.items)) == (in_memory.skipped, list(in_memory.items))
    pd.testing.assert_frame_equal(
        dcomp.centrality(table, via="answers"), dcomp.centrality(in_memory, via="answers"), check_exact=True
    )
    pd.testing.assert_frame_equal(dcomp.describe(table).per_item, dcomp.describe(in_memory).per_item)
    pd.testing.assert_frame_equal(
        dcomp.centrality(table.sample(0.5), via="answers"),
        dcomp.centrality(in_memory.sample(0.5), via="answers"),
    )


def test_scores_do_not_open_the_files_again(tmp_path, client):
    frame = write(tmp_path, IDS["from 1"], "triplet")
    table = dcomp.read(tmp_path)
    for file in tmp_path.iterdir():
        file.unlink()
    expected = dcomp.centrality(dcomp.Comparisons.from_frame(frame, "triplet"), via="answers")
    pd.testing.assert_frame_equal(dcomp.centrality(table, via="answers"), expected)


def test_a_sample_that_catch_trials_left_too_small_is_drawn_again(tmp_path):
    frame = write(tmp_path, IDS["from 0"], "triplet", copies_of_a_catch_trial=4000)
    expected = dcomp.centrality(dcomp.Comparisons.from_frame(frame, "triplet"), via="answers")
    pd.testing.assert_frame_equal(
        dcomp.centrality(dcomp.read(tmp_path), via="answers"), expected, check_exact=True
    )
