"""format_1/ holds a job file of the first release, with the store and the results that it made.

second_release/ holds the same of the next release, after two nights of simulated answers.
"""

import dataclasses
import json
from pathlib import Path

import fsspec
import pandas as pd
import pytest

import dcomp
from dcomp.models.evidence import via
from tests.jobs.test_gate import answers

RELEASED = Path(__file__).with_name("format_1")
SECOND = RELEASED.with_name("second_release")


@pytest.fixture
def memory(request, monkeypatch):
    """The job's files, at the addresses that its record names. Its store passes for one that is too large to fit."""
    monkeypatch.setattr(via, "LIMITS", dataclasses.replace(via.LIMITS, most_fitted_rows=10))
    fs = fsspec.filesystem("memory")
    folder = getattr(request, "param", RELEASED)
    for path in folder.rglob("*"):
        if path.is_file():
            fs.pipe_file(f"/released/{path.relative_to(folder).as_posix()}", path.read_bytes())
    yield fs
    fs.rm("/released", recursive=True)


def test_an_upgrade_starts_no_run(memory):
    outcome = dcomp.run_job(RELEASED / "job.toml")
    assert outcome.status == "unchanged"
    assert outcome.record == json.loads((RELEASED / "results/latest.json").read_text())


@pytest.mark.parametrize("memory", [SECOND], indirect=True, ids=["second"])
@pytest.mark.filterwarnings("ignore:In quarantine")
def test_a_job_of_the_second_release_carries_on_with_its_sums_its_space_and_its_gate(memory):
    outcome = dcomp.run_job(SECOND / "job.toml")
    assert outcome.status == "unchanged"
    assert outcome.record == json.loads((SECOND / "results/latest.json").read_text())
    for day in (2, 3):
        rows = answers(day, 300, swapped=day == 3).assign(rater="ann")
        memory.pipe_file(f"/released/incoming/{day}.csv", rows.to_csv(index=False).encode())
    outcome = dcomp.run_job(SECOND / "job.toml")
    steps, gate = outcome.record["steps"], outcome.record["gate"]
    assert (outcome.record["number"], outcome.quarantined) == (3, ("incoming/3.csv",))
    assert (steps["score"]["files_read"], steps["fit"]["warm_start"]) == (1, True)
    assert gate["rows"] == {"before": 1700, "deleted": 0, "now": 2000}
    assert gate["accuracy of fit"]["earlier_answers"]["now"] > 0.8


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
