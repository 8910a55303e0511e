"""A job over time: restores, erasures, mirrors and old runs."""

import errno
import json
import os
import shutil
import warnings

import pytest

import dcomp
from dcomp.data.store.folder import Folder
from dcomp.data.store.sieve import Sieve
from dcomp.fronts.jobs import steps
from dcomp.fronts.jobs.job_file import read_job
from dcomp.fronts.jobs.records import for_the_record
from tests.jobs.nightly import SCORE, Nightly
from tests.store.places import EVERYWHERE, triplets
from tests.store.test_delete import ANN, BOB, GONE, ZOE, answers, delete, files_naming

pytestmark = pytest.mark.filterwarnings("ignore:Skipped", "ignore:No row has", "ignore:These raters")
BY_RATER = f'rater = "who"\n{SCORE}by = "rater"\n'


@pytest.fixture
def job(place, tmp_path):
    return Nightly(place, tmp_path / "job.toml")


def runs_of(job):
    return sorted({name.split("/")[1] for name in job.files if name.startswith("runs/")})


def during_the_score_step(monkeypatch, event):
    perform = steps.ScoreStep.perform

    def perform_and_then(self, turn):
        monkeypatch.setattr(steps.ScoreStep, "perform", perform)
        facts = perform(self, turn)
        event()
        return facts

    monkeypatch.setattr(steps.ScoreStep, "perform", perform_and_then)


def test_a_restored_store_is_published_again(disk, tmp_path):
    job = Nightly(disk, tmp_path / "job.toml").write()
    for day in range(4):
        disk.put(f"in/{day}.csv", triplets(day))
        job.run()
        if day == 0:
            shutil.copytree(disk / "store", disk / "backup")
    shutil.rmtree(disk / "store")
    shutil.copytree(disk / "backup", disk / "store")
    disk.put("in/4.csv", triplets(4))
    with pytest.warns(dcomp.DcompWarning, match="version 4 of .* no longer has.*repeat the deletions"):
        assert job.run().status == "published"
    assert (job.latest["store"]["version"], job.latest["store"]["rows"]) == (2, 150)
    assert job.run().status == "unchanged"


@pytest.mark.parametrize("place", EVERYWHERE, indirect=True)
def test_an_erasure_reaches_the_jobs_results(job):
    job.place.put("in/monday.csv", answers(ann=ANN, zoe=GONE))
    job.write(BY_RATER).run()
    job.place.put("in/tuesday.csv", answers(bob=BOB))
    job.write(BY_RATER, f'exclude_raters = ["{ZOE}"]').run()
    assert len(files_naming(job.place, ZOE, "out")) >= 4

    assert delete(job.place, f"rater={ZOE}", erase=True).runs_removed == 2
    assert files_naming(job.place, ZOE, "out") == files_naming(job.place, "rare", "out") == []
    assert json.loads(job.read("latest.json"))["status"] == "erased"
    outcome = job.run()
    assert (outcome.status, outcome.record["number"], outcome.record["store"]["rows"]) == ("published", 3, 60)
    assert files_naming(job.place, ZOE, "out") == files_naming(job.place, ZOE) == []
    assert job.run().status == "unchanged"


@pytest.fixture
def published(disk, tmp_path):
    disk.put("in/monday.csv", answers(ann=ANN, zoe=GONE))
    job = Nightly(disk, tmp_path / "job.toml").write(BY_RATER)
    job.run()
    return job


@pytest.mark.parametrize("named", [True, False])
def test_an_output_that_the_store_does_not_know_is_named_or_cleared_by_its_job(published, disk, named):
    shutil.rmtree(disk / "store/outputs")
    with pytest.raises(dcomp.InputError, match="not the output of a job"):
        delete(disk, f"rater={ZOE}", erase=True, outputs=disk / "in")
    assert delete(disk, f"rater={ZOE}", erase=True, outputs=[disk / "out"] * named).runs_removed == named
    assert published.run().status == "published"
    assert files_naming(disk, ZOE, "out") == []


def test_latest_names_no_missing_file_at_any_moment_of_an_erasure(published, disk, monkeypatch):
    remove, states = Folder._remove, set()

    def remove_and_look(folder, name):
        remove(folder, name)
        for record in (json.loads(published.read("latest.json")), published.latest):
            assert {f"{record['folder']}/{file}" for file in record["files"]} <= set(published.files)
            states.add(record["status"])

    monkeypatch.setattr(Folder, "_remove", remove_and_look)
    assert delete(disk, f"rater={ZOE}", erase=True).runs_removed == 1
    assert states == {"finished", "erased"}


def test_a_record_has_the_warnings_even_if_the_caller_silences_them(published, disk):
    published.write(BY_RATER, 'exclude_raters = ["nobody"]')
    with warnings.catch_warnings(record=True, action="ignore") as shown:
        noted = published.run().record["warnings"]
    assert not shown
    assert [each for each in noted if "nobody" in each]
    with pytest.warns(dcomp.DcompWarning, match="nobody"):
        published.run(force=True)


def test_a_recorded_message_has_no_credential_and_only_the_end_of_a_path(published, disk):
    job, sieve = read_job(published.file), Sieve.of(None)
    message = for_the_record(
        f"Skipped {disk / 'in/a.csv'} and s3://me:hunter22@bucket/b.csv", job, sieve, None
    )
    assert message.startswith("Skipped in/a.csv and ")
    assert "hunter22" not in message


def test_erasing_in_a_copy_leaves_the_originals_results(published, disk):
    before = published.results
    shutil.copytree(disk / "store", disk / "copy")
    with pytest.warns(dcomp.DcompWarning, match="left as they are"):
        delete(disk, f"rater={ZOE}", "copy", erase=True)
    assert published.results == before


def test_a_run_that_an_erasure_overtakes_leaves_nothing(published, disk, monkeypatch):
    shutil.rmtree(disk / "store/outputs")
    monkeypatch.setattr("dcomp.fronts.jobs.run.note_output", lambda *_: None)
    during_the_score_step(monkeypatch, lambda: delete(disk, f"rater={ZOE}", erase=True))
    assert published.run(force=True).status == "superseded"
    assert files_naming(disk, ZOE, "out") == []
    assert published.run().status == "published"


def test_a_job_mirrors_its_inputs(disk, tmp_path, caplog):
    old = disk.put("in/part-a.csv", triplets(1))
    job = Nightly(disk, tmp_path / "job.toml").write(top="mirror = true")
    job.run()
    os.remove(old)
    disk.put("in/part-b.csv", triplets(1)[:20])
    with caplog.at_level("INFO", "dcomp"):
        assert job.run(dry_run=True).status == "pending"
    assert f"Would remove the rows of {old}" in caplog.text
    assert job.run().record["store"]["rows"] == 20


@pytest.mark.parametrize("place", EVERYWHERE, indirect=True)
def test_old_runs_are_removed_and_a_running_one_is_not(job):
    job.write(top="keep_runs = 2")
    for number, (status, year) in enumerate(
        [("failed", 2020), ("running", 2021), ("failed", 2022), ("running", 9999)]
    ):
        record = {"status": status, "started": f"{year}-01-01T00:00:00+00:00"}
        job.place.put(f"out/runs/{number}/record.json", json.dumps(record))
    folders = []
    for day in range(4):
        job.place.put(f"in/{day}.csv", triplets(day))
        folders.append(job.run().folder.rpartition("/")[2])
    assert runs_of(job) == sorted(["1", "2", "3", *folders[2:]])
    assert len([name for name in job.files if name.startswith("published/")]) == 4
    assert job.write(top="keep_runs = 1").run().status == "unchanged"
    assert runs_of(job) == sorted(["2", "3", folders[3]])


def test_an_output_without_hard_links_fails_before_the_steps(published, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(steps.ScoreStep, "perform", None)
    with pytest.raises(dcomp.InputError, match="out is on a disk without hard links"):
        published.run(force=True)


@pytest.mark.slow
def test_the_info_step_describes_the_table_and_its_raters(published):
    published.write('rater = "who"\n[[steps]]\nrun = "info"').run()
    assert json.loads(published.results["info/info.json"])["rows"] == 60
    assert ZOE in published.results["info/raters.csv"].decode()
    assert published.latest["steps"]["info"]["signal"]["verdict"] != "yes"


@pytest.mark.slow
def test_a_model_starts_warm_until_it_has_grown_or_rows_have_left(disk, tmp_path):
    items = sorted({item for row in triplets(0) for item in row})
    labels = disk.put("labels.csv", "item,label\n" + "".join(f"{item},{item[0]}\n" for item in items))
    job = Nightly(disk, tmp_path / "job.toml")
    job.write(
        f'[[steps]]\nrun = "train"\nlabels = "{labels}"\nrounds = 2\nvia = "answers"\nwarm_start = true'
    )
    rounds = []
    for day in range(6):
        disk.put(f"in/{day}.csv", triplets(day))
        if day == 5:
            dcomp.delete(disk / "store", ["anchor=item0", "near=item1"])
        rounds.append(job.run().record["steps"]["train"]["rounds"])
    assert rounds == [2, 3, 4, 2, 3, 2]
