"""A job's scores read only new files, and equal those of a full pass."""

import contextlib
import dataclasses
import io
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.table.kinds import COLUMNS
from dcomp.models.evidence import via
from tests.jobs.nightly import Nightly

pytestmark = pytest.mark.filterwarnings("ignore:The question", "ignore:These scores")
ROWS = 1500


def day(number):
    return str(datetime.now(UTC).date() - timedelta(5 - number))


def put_day(disk, number, kind="triplet", text=True, hot=0):
    """Few items, so that questions repeat across days. Each day brings one that sorts first."""
    chooser, n_items = np.random.default_rng(number), 14 if not hot else 60
    rows = np.argsort(chooser.random((ROWS, n_items)))[:, : len(COLUMNS[kind])] + 20
    rows[:hot] = np.arange(len(COLUMNS[kind])) + 20
    rows[-50:, 0] = 10 - number
    frame = pd.DataFrame(rows, columns=COLUMNS[kind]).map(lambda item: f"i{item:03}" if text else item)
    frame = frame.assign(date=day(number), site=chooser.choice(["de", "fr", ""], ROWS))
    frame = frame.assign(rater=chooser.choice(["ann", "bob", "cy"], ROWS), count=chooser.integers(1, 3, ROWS))
    disk.put(f"in/{number}.csv", frame.to_csv(index=False))


def scores_of(job, step="score"):
    frame = pd.read_parquet(io.BytesIO(job.results[f"{step}/scores.parquet"]))
    keys = [name for name in ("site", "rater", "item") if name in frame]
    return frame.fillna({"site": ""}).sort_values(keys).reset_index(drop=True)


def assert_as_a_full_pass(job, by=None, **reading):
    full = (
        dcomp.centrality(job.place.read(**reading), by=by, via="answers").reset_index().fillna({"site": ""})
    )
    full = full.sort_values([name for name in ("site", "rater", "item") if name in full]).reset_index(
        drop=True
    )
    pd.testing.assert_frame_equal(scores_of(job), full, check_dtype=False, rtol=1e-12)


def nightly(disk, keys="", top=""):
    steps = f'keep = ["date", "site"]\n[[steps]]\nrun = "score"\nvia = "answers"\nformat = "parquet"\n{keys}'
    return Nightly(disk, Path(disk / "job.toml")).write(steps, top)


def files_read(job):
    return job.run().record["steps"]["score"]["files_read"]


@pytest.fixture
def sampled(monkeypatch):
    """As for tables of millions of rows, whose repeats are looked for in a sample of the questions."""
    monkeypatch.setattr("dcomp.data.table.first_pass.MOST_ROWS_TO_SEARCH", 2 * ROWS)
    monkeypatch.setattr("dcomp.data.table.first_pass.SAMPLE_ROWS", ROWS // 2)


@pytest.mark.parametrize(
    ("kind", "text", "by"),
    [
        ("triplet", True, None),
        ("triplet", False, ["site", "rater"]),
        ("odd-one-out", True, "site"),
        ("most-central", False, None),
    ],
)
def test_each_night_reads_its_own_file_and_equals_a_full_pass(disk, sampled, kind, text, by):
    job = nightly(disk, f"by = {by!r}" if by else "")
    for number in range(4):
        put_day(disk, number, kind, text)
        read = files_read(job)
        # Once a bucket stands out, its questions are counted in all files.
        assert read in (1, number + 1)
        assert_as_a_full_pass(job, by)


def test_a_much_repeated_question_is_counted_by_file_too(disk, sampled):
    job, read = nightly(disk), []
    for number in range(5):
        put_day(disk, number, hot=100 * (number > 0))
        with pytest.warns(dcomp.DcompWarning, match="much repeated") if number else contextlib.nullcontext():
            read.append(files_read(job))
        assert_as_a_full_pass(job)
    assert read == [1, 2, 1, 1, 1]


def test_a_window_moves_without_reading_its_files_again(disk, sampled, monkeypatch):
    job = nightly(disk, 'last_days = 2\nwhere = "site!=fr"\nby = "rater"', 'exclude_raters = ["cy"]')
    for number in range(5):
        put_day(disk, number, hot=1)
        monkeypatch.setattr(
            "dcomp.fronts.jobs.run._now", lambda number=number: f"{day(number)}T02:00:00+00:00"
        )
        assert files_read(job) == 1
        where = ["site!=fr", f"date>={day(number - 2)}"]
        assert_as_a_full_pass(job, "rater", where=where, exclude_raters=["cy"])
    assert len([name for name in job.files if name.startswith("sums/")]) == 3 + 2
    assert job.run().status == "unchanged"

    monkeypatch.setattr("dcomp.fronts.jobs.run._now", lambda: f"{day(5)}T02:00:00+00:00")
    dcomp.compact(disk / "store")
    assert files_read(job) == 1
    assert_as_a_full_pass(job, "rater", where=["site!=fr", f"date>={day(3)}"], exclude_raters=["cy"])


def test_sums_follow_deletions_and_survive_damage(disk):
    job = nightly(disk)
    for number in range(3):
        put_day(disk, number, hot=1)
    assert files_read(job) == 3
    dcomp.delete(disk / "store", [f"date={day(1)}", "rater=bob"])
    assert files_read(job) == 1
    assert_as_a_full_pass(job)

    for name in job.files:
        if name.startswith("sums/") and job.read(name):
            content = bytearray(job.read(name))
            content[len(content) // 2] ^= 1
            disk.fs.pipe_file(disk / f"out/{name}", bytes(content))
    put_day(disk, 3, hot=1)
    assert files_read(job) == 4
    assert_as_a_full_pass(job)
    assert job.run(force=True).record["steps"]["score"]["files_read"] == 4


def test_a_misspelt_rater_is_still_named(disk):
    put_day(disk, 0)
    with pytest.warns(dcomp.DcompWarning, match='No row has "Bob"'):
        nightly(disk, top='exclude_raters = ["Bob"]').run()


def test_by_default_a_large_store_keeps_its_sums_and_caps_a_question(disk, monkeypatch):
    monkeypatch.setattr(via, "LIMITS", dataclasses.replace(via.LIMITS, most_fitted_rows=10))
    job = Nightly(disk, Path(disk / "job.toml")).write('[[steps]]\nrun = "score"\nformat = "parquet"')
    for number in range(2):
        rows = dcomp.oracles.Points(np.arange(30.0)[:, None] ** 2).sample("triplet", 900, random_state=number)
        frame = rows.to_frame().compute().head(800).assign(count=[1] * 799 + [2000])
        disk.put(f"in/{number}.csv", frame.to_csv(index=False))
        facts = job.run().record["steps"]["score"]
        assert (facts["via"], facts["files_read"]) == ("answers", 1)
    full = dcomp.centrality(job.place.read())
    assert "2 much repeated questions" in facts["via_reason"] == full.attrs["via_reason"]
    pd.testing.assert_frame_equal(scores_of(job), full.reset_index(), check_dtype=False, rtol=1e-12)


def test_scores_that_do_not_add_up_read_all_rows(disk):
    put_day(disk, 0)
    job = nightly(disk, "cap_repeats = 2")
    assert "files_read" not in job.run().record["steps"]["score"]
    assert_as_a_full_pass(job, cap_repeats=2)
