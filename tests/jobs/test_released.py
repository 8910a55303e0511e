"""format_1/ holds a job file of the first release, with the store and the results that it made."""

import json
from pathlib import Path

import fsspec
import pandas as pd
import pytest

import dcomp

RELEASED = Path(__file__).with_name("format_1")


@pytest.fixture
def memory():
    """The job's files, at the addresses that its record names."""
    fs = fsspec.filesystem("memory")
    for path in RELEASED.rglob("*"):
        if path.is_file():
            fs.pipe_file(f"/released/{path.relative_to(RELEASED).as_posix()}", path.read_bytes())
    yield fs
    fs.rm("/released", recursive=True)


def test_an_upgrade_starts_no_run(memory):
    outcome = dcomp.run_job(RELEASED / "job.toml")
    assert outcome.status == "unchanged"
    assert outcome.record == json.loads((RELEASED / "results/latest.json").read_text())


@pytest.mark.slow
def test_the_next_run_follows_the_released_one_with_the_same_results(memory):
    before = dcomp.run_job(RELEASED / "job.toml")
    after = dcomp.run_job(RELEASED / "job.toml", force=True)
    assert (after.status, after.record["number"]) == ("published", 2)
    assert after.record["files"].keys() >= before.record["files"].keys()
    for name in ("score/scores.csv", "cluster/linkage.csv"):
        assert memory.cat_file(f"{after.folder}/{name}") == memory.cat_file(f"{before.folder}/{name}")
    # This table is sparse, so the classifier now goes through a space, which adds the probability.
    old, new = (pd.read_csv(memory.open(f"{run.folder}/predict/predictions.csv")) for run in (before, after))
    assert (list(new.columns), set(new["item"])) == ([*old.columns, "probability"], set(old["item"]))
