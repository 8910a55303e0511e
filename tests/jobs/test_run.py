import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.fronts.jobs import run
from dcomp.fronts.jobs.publishing import Output
from tests.jobs.nightly import SCORE, Nightly
from tests.store.places import KEY, SECRET, triplets

MONDAY, TUESDAY = triplets(1, "monday"), triplets(2, "tuesday")
EVERY_STEP = f"""{SCORE}
[[steps]]
run = "cluster"
linkage = "4al"
clusters = 2
[[steps]]
run = "train"
labels = "labels.csv"
rounds = 300
holdout = 0.25
[[steps]]
run = "predict"
top = 2
"""


@pytest.fixture
def job(disk, tmp_path):
    disk.put("in/monday.csv", MONDAY)
    return Nightly(disk, tmp_path / "job.toml").write()


def put_two_groups(place, files=1):
    """Simulated answers about 24 points in two groups, of which 16 have labels."""
    points = np.random.default_rng(0).normal(size=(24, 2)) + 6 * (np.arange(24) % 2)[:, None]
    for seed in range(files):
        rows = dcomp.oracles.Points(points).sample("triplet", 1500, flip=0.05, random_state=seed)
        place.put(f"in/{seed}.csv", rows.to_frame().compute().to_csv(index=False))
    place.put("labels.csv", "item,label\n" + "".join(f"{item},{'ab'[item % 2]}\n" for item in range(16)))


def test_a_run_publishes_once_for_each_change(place, tmp_path):
    place.put("in/monday.csv", MONDAY)
    job = Nightly(place, tmp_path / "job.toml").write()
    first = job.run()
    files = job.files | place.files("store")
    assert (first.status, job.run().status) == ("published", "unchanged")
    assert job.files | place.files("store") == files

    place.put("in/tuesday.csv", TUESDAY)
    second = job.run()
    assert second.record == job.latest == json.loads(job.read("latest.json"))
    assert (job.latest["number"], job.latest["store"]["version"], job.latest["store"]["rows"]) == (2, 2, 60)
    assert job.latest["ingest"] == {
        "files_added": 1,
        "files_skipped": 1,
        "rows_added": 30,
        "rows_removed": 0,
        "rows_kept_out": 0,
        "rows_repeated": 0,
    }
    scores = pd.read_csv(io.BytesIO(job.results["score/scores.csv"]), index_col="item")
    assert scores["rank_score"].to_dict() == pytest.approx(
        dcomp.centrality(place.read(), via="answers")["rank_score"].to_dict()
    )
    assert f"{first.record['folder']}/score/scores.csv" in job.files
    for name in job.files:
        assert KEY.encode() not in job.read(name)
        assert SECRET.encode() not in job.read(name)


@pytest.mark.slow
def test_the_steps_write_what_the_commands_do(disk, tmp_path, cli):
    put_two_groups(disk)
    job = Nightly(disk, tmp_path / "job.toml").write(EVERY_STEP)
    record = job.run().record
    store, model = disk / "store", disk / "by-hand/train/model.dcomp"
    cli("score", store, "--out", disk / "by-hand/score/scores.csv", "--via", "answers")
    cli("cluster", store, "--linkage", "4al", "--clusters", 2, "--out", disk / "by-hand/cluster")
    cli("train", store, "--labels", disk / "labels.csv", "--rounds", 300, "--holdout", 0.25, "--model", model)
    cli("predict", store, "--model", model, "--top", 2, "--out", disk / "by-hand/predict/predictions.csv")
    assert job.results == {name: Path(disk / "by-hand", name).read_bytes() for name in disk.files("by-hand")}

    assert record["parameters"]["steps"][2]["rounds"] == record["steps"]["train"]["rounds"] == 300
    assert record["packages"]["numpy"] == np.__version__
    assert record["seconds"]["total"] >= record["steps"]["cluster"]["seconds"] > 0

    os.utime(disk / "labels.csv")
    assert job.run().status == "unchanged"
    disk.put("labels.csv", Path(disk / "labels.csv").read_text().replace("15,b", "15,a"))
    assert job.run().status == "published"


def test_what_makes_a_job_run_again(job):
    job.run()
    assert (
        job.write(SCORE + "# A comment.\nformat = 'csv'\n[dask]\ntimeout = 5\n").run().status == "unchanged"
    )
    assert job.write(SCORE + "format = 'parquet'").run().status == "published"
    assert job.run(force=True).status == "published"
    os.remove(job.place / f"out/{job.latest['folder']}/score/scores.parquet")
    assert job.run().status == "published"

    job.place.fs.rm(job.place / "store", recursive=True)
    assert job.run().status == "published"
    assert (job.latest["number"], job.latest["store"]["version"]) == (5, 1)


def test_a_dry_run_writes_nothing(job, cli):
    told = cli("run", job.file, "--dry-run")
    assert told.exit_code == 0
    assert "Would take in" in told.stderr
    assert job.place.files("") == {"job.toml", "in/monday.csv"}
    job.run()
    assert job.run(dry_run=True).status == "unchanged"
    assert job.write(SCORE + "name = 'other'").run(dry_run=True).status == "pending"


def overlap(monkeypatch, meanwhile):
    """Let something happen after the next run has computed, and before it publishes."""
    publish = Output.publish

    def publish_late(*arguments):
        monkeypatch.setattr(Output, "publish", publish)
        meanwhile()
        return publish(*arguments)

    monkeypatch.setattr(Output, "publish", publish_late)


def test_a_slow_run_does_not_displace_newer_rows(job, monkeypatch):
    overlap(monkeypatch, lambda: job.place.put("in/tuesday.csv", TUESDAY) and job.run())
    assert job.run().status == "superseded"
    assert (job.latest["number"], job.latest["store"]["version"]) == (1, 2)


def test_a_slow_run_does_not_displace_newer_parameters(job, monkeypatch):
    overlap(monkeypatch, lambda: job.write(SCORE + "name = 'newer'").run())
    assert job.run().status == "superseded"
    assert list(job.results) == ["newer/scores.csv"]


def test_a_clock_that_is_behind_does_not_hold_up_a_later_run(job, monkeypatch):
    job.run()
    monkeypatch.setattr(run, "_now", lambda: "2001-01-01T00:00:00.000000+00:00")
    assert job.write(SCORE + "name = 'later'").run().status == "published"


def test_small_files_are_merged_before_they_pile_up(job, monkeypatch):
    monkeypatch.setattr(run, "_MOST_SMALL_FILES", 1)
    job.place.put("in/tuesday.csv", TUESDAY)
    assert job.run().record["store"]["version"] == 2
    assert job.run().status == "unchanged"


def test_excluded_raters_stay_in_the_store(job):
    job.place.put("in/monday.csv", "anchor,near,far,rater\na,b,c,ann\na,c,b,bob\n")
    job.write(top="exclude_raters = ['bob']").run()
    scores = pd.read_csv(io.BytesIO(job.results["score/scores.csv"]), index_col="item")
    assert (scores.loc["b", "rank_score"], job.latest["store"]["rows"]) == (1, 2)


def test_json_logs(job, cli):
    job.place.put("in/tuesday.csv", [*TUESDAY, ("a", "a", "b")])
    done = cli("run", job.file, "--json-logs")
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    events = [line["event"] for line in lines if line["event"] != "note"]
    assert events == ["started", "ingested", "step-started", "step-finished", "published"]
    assert any(line["level"] == "warning" and "catch trial" in line["message"] for line in lines)
    assert (done.exit_code, done.stdout) == (0, "")

    job.place.put("in/monday.csv", TUESDAY)
    failed = cli("run", job.file, "--json-logs")
    last = json.loads(failed.stderr.splitlines()[-1])
    assert (failed.exit_code, last["level"], last["event"]) == (2, "error", "failed")
    assert "replace_changed = true" in last["message"]


@pytest.mark.parametrize("flags", [[], ["--json-logs"]])
def test_even_a_traceback_shows_no_credential(job, cli, monkeypatch, flags):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setattr("dcomp.fronts.jobs.steps.write_frame", lambda *_, **__: int(SECRET))
    failed = cli("run", job.file, *flags)
    (record,) = (name for name in job.files if not name.startswith("sums/"))
    for text in (failed.stderr, job.read(record).decode()):
        assert "invalid literal" in text
        assert SECRET not in text
    assert failed.exit_code == 1


@pytest.mark.slow
def test_a_job_on_the_callers_cluster_with_a_performance_report(job, client):
    job.run(performance_report=True)
    assert b"count-votes" in job.results["performance.html"]


@pytest.mark.slow
def test_later_steps_reuse_a_space_of_the_same_answers(disk, tmp_path):
    points = np.random.default_rng(0).normal(size=(24, 2))
    for site, stretch in ("north", [3, 1]), ("south", [1, 3]):
        rows = dcomp.oracles.Points(points * stretch).sample("triplet", 1500, flip=0.05).to_frame().compute()
        rows = rows.assign(site=site, rater=[f"{site} {row % 6}" for row in range(len(rows))])
        disk.put(f"in/{site}.csv", rows.to_csv(index=False))
    fit = "[[steps]]\nrun = 'fit'\ndim = 2\nsimilarity = 'distance'\nprior_weight = 1.0\n"
    steps = f"{fit}by = 'site'\n{fit}name = 'part'\nwhere = 'site=north'\n"
    steps += "[[steps]]\nrun = 'compare'\nby = 'site'\npermutations = 199\n"
    job = Nightly(disk, tmp_path / "job.toml").write(steps)
    facts = job.run().record["steps"]
    assert (facts["fit"]["by"], facts["compare"]["differ"]) == ("site", True)
    assert facts["compare"]["space_from"] == "fit"
    assert json.loads(job.results["compare/summary.json"])["design"] == "between"
