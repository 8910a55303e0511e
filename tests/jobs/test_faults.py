"""Killed jobs, killed workers and failing storage. What was published stays as it was."""

import errno
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

import dcomp
from dcomp.data.store.versions import Store
from dcomp.fronts.cli.app import build_app
from dcomp.fronts.jobs import steps
from tests.jobs.nightly import SCORE, Nightly
from tests.jobs.test_run import EVERY_STEP, MONDAY, TUESDAY, put_two_groups
from tests.killing import KillOnce
from tests.store.crashing import finish, killed_at, needs_fork, processes, start
from tests.store.places import Place, s3_options

TWO_STEPS = SCORE + SCORE + "name = 'again'\n"


@pytest.fixture
def job(disk, tmp_path):
    """A job that has published once, and has a new file to take in."""
    disk.put("in/monday.csv", MONDAY)
    job = Nightly(disk, tmp_path / "job.toml").write(TWO_STEPS)
    job.run()
    disk.put("in/tuesday.csv", TUESDAY)
    return job


@needs_fork
@pytest.mark.slow
@pytest.mark.parametrize("place", ["disk"], indirect=True)
def test_a_job_killed_at_any_step(place, tmp_path):
    place.put("in/monday.csv", MONDAY)
    clean = Nightly(place, tmp_path / "clean.toml", "clean-").write(TWO_STEPS)
    clean.run()
    old, tuesday = clean.results, place.put("in/tuesday.csv", TUESDAY)
    clean.run()
    new, seen = clean.results, []
    place.fs.rm(tuesday)
    job = Nightly(place, tmp_path / "job.toml", "killed/").write(TWO_STEPS)
    job.run()
    shutil.copytree(place / "killed", place / "monday")
    place.put("in/tuesday.csv", TUESDAY)
    for step in itertools.count(1):
        shutil.rmtree(place / "killed")
        shutil.copytree(place / "monday", place / "killed")
        if not killed_at(step, place.url, job.run):
            break
        state = place.read("killed/store").version, [old, new].index(job.results)
        seen.append(state)
        assert job.run().status == ("unchanged" if state == (2, 1) else "published")
        assert job.results == new
        assert json.loads(job.read("latest.json")) == job.latest
        assert place.rows("killed/store") == place.rows("clean-store")
    assert [state for state, _ in itertools.groupby(seen)] == [(1, 0), (2, 0), (2, 1)]


def wait_in_the_second_step(arguments, reached):
    write_frame = steps.write_frame

    def write_and_wait(frame, url, **options):
        write_frame(frame, url, **options)
        if "/again/" in url:
            reached.set()
            time.sleep(60)

    steps.write_frame = write_and_wait
    build_app()(arguments)


def interrupt(job, how):
    reached = processes().Event()
    process = start(wait_in_the_second_step, ["run", str(job.file)], reached)
    assert reached.wait(60)
    os.kill(process.pid, how)
    return finish(process)


@needs_fork
@pytest.mark.slow
def test_a_job_killed_between_its_ingest_and_its_publishing_publishes_on_retry(job):
    before = job.results
    assert interrupt(job, signal.SIGKILL) == -signal.SIGKILL
    assert (job.place.read().version, job.results) == (2, before)
    retry = job.run()
    assert (retry.status, retry.record["ingest"]["rows_added"], job.latest["store"]["rows"]) == (
        "published",
        0,
        60,
    )


@needs_fork
@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 1), (signal.SIGINT, 130)])
def test_a_signal_stops_a_job_cleanly(job, how, status):
    before, files = job.results, job.files
    assert interrupt(job, how) == status
    (record,) = (name for name in job.files - files if not name.startswith("sums/"))
    assert json.loads(job.read(record))["status"] == "stopped"
    assert job.results == before
    assert job.run().status == "published"


@needs_fork
@pytest.mark.slow
@pytest.mark.parametrize("fault", ["scheduler", "sigint"])
def test_every_line_is_json_and_there_is_one_ending(job, fault):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    # A scheduler without workers holds the job in its first graph.
    serve = ["distributed.cli.dask_scheduler", "--host", "127.0.0.1", "--port", port, "--no-dashboard"]
    scheduler = subprocess.Popen([sys.executable, "-m", *serve, "--dashboard-address", "127.0.0.1:0"])
    flags = ["--json-logs", "--scheduler", f"127.0.0.1:{port}", "--wait-for-workers", "0", "--timeout", "120"]
    main = "from dcomp.fronts.cli.app import main; main()"
    run = subprocess.Popen(
        [sys.executable, "-c", main, "run", job.file, *flags], stderr=subprocess.PIPE, text=True
    )
    try:
        lines = []
        for line in run.stderr:
            assert line.startswith("{"), line + run.stderr.read()
            lines.append(json.loads(line))
            if lines[-1]["event"] == "started":
                time.sleep(1)
                scheduler.kill() if fault == "scheduler" else run.send_signal(signal.SIGINT)
        assert run.wait() == (1 if fault == "scheduler" else 130)
    finally:
        for process in (run, scheduler):
            process.kill()
            process.wait()
    (ending,) = (line for line in lines if line["event"] not in ("started", "note"))
    assert ending["event"] == ("failed" if fault == "scheduler" else "stopped")
    assert "Traceback" not in ending["message"]


@needs_fork
def test_runs_that_overlap_publish_the_newest_rows(job):
    assert [finish(process) for process in [start(job.run) for _ in range(3)]] == [0, 0, 0]
    assert (job.latest["number"], job.latest["store"]["rows"]) == (2, 60)
    assert json.loads(job.read("latest.json")) == job.latest


def test_a_disk_that_fills_during_a_step(job, cli, monkeypatch):
    before, replace = job.results, Path.replace

    def replace_unless_full(draft, target):
        if "/again/" in str(target):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", replace_unless_full)
    failed = cli("run", job.file)
    assert failed.exit_code == 1
    assert "again: No space left on device" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert job.results == before


def test_a_truncated_data_file(job):
    before = job.results
    os.truncate(job.place / f"store/{Store(job.place / 'store').latest().data[0].path}", 10)
    with pytest.raises(dcomp.DcompError, match="is damaged"):
        job.run(force=True)  # Or the file's kept sums would do.
    assert job.results == before


@pytest.mark.parametrize("name", ["store/manifests/0000000002.json", "out/published/0000000002.json"])
def test_files_from_a_newer_release(job, name):
    job.place.put(name, '{"format": 9}')
    before = job.place.files("")
    with pytest.raises(dcomp.DcompError, match="newer release"):
        job.run()
    assert job.place.files("") == before


@pytest.mark.parametrize("bucket", ["denied", "missing"])
def test_an_output_bucket_that_is_denied_or_missing(job, moto, bucket):
    job.file.write_text(job.file.read_text().replace(job.place / "out", f"s3://{bucket}/out"))
    with pytest.raises(dcomp.DcompError, match=f"Cannot .* s3://{bucket}/out"):
        dcomp.run_job(job.file, storage_options=s3_options(moto))
    assert bucket not in Place("s3://", s3_options(moto)).fs.ls("")


@needs_fork
@pytest.mark.slow
def test_workers_killed_during_ingest_scoring_4al_and_training(disk, tmp_path, monkeypatch):
    put_two_groups(disk, files=6)
    steps = EVERY_STEP.replace("rounds =", 'via = "answers"\nrounds =')
    clean = Nightly(disk, tmp_path / "clean.toml", "clean-").write(steps)
    clean.run()

    # As for a table that is far larger than a worker: many partitions, and a map-reduce for each merge.
    monkeypatch.setattr("dcomp.data.store.opening._MOST_FILES_IN_A_PARTITION", 1)
    monkeypatch.setattr("dcomp.models.hierarchy.four_al.worker_memory", lambda: 160_000)
    monkeypatch.setattr("dcomp.models.hierarchy.four_al.usable_memory", lambda _: 0)
    monkeypatch.setattr("dcomp.data.table.cache.worker_memory", lambda: 160_000)
    names = {"write-rows": 1, "count-votes": 3, "read-merged-rows": 10, "boost-rounds": 1}
    kills = tmp_path / "kills"
    kills.mkdir()
    job = Nightly(disk, tmp_path / "job.toml").write(steps)
    with (
        dask.config.set(scheduler=None),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        client.register_plugin(KillOnce(names, kills))
        job.run()
    assert {path.name for path in kills.iterdir()} == set(names)
    assert job.results == clean.results
