"""Judging batches, and keeping bad ones out of the results. All answers here are simulated."""

import io
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import dcomp
from benchmarks.bench_gate_quality import World, simulate
from dcomp.data.store.intake.batches import BATCH
from dcomp.fronts.jobs.verdicts import BatchJudge
from tests.jobs.nightly import SCORE, Nightly
from tests.jobs.test_gate import FIT, answers, put_answers
from tests.store.places import Place
from tests.store.test_delete import ZOE, files_naming

pytestmark = pytest.mark.filterwarnings("ignore:In quarantine", "ignore:Some items", "ignore:These raters")
SETTINGS = {"n_components": 2, "similarity": "distance", "prior_weight": 1.0}


def held(record):
    return [each["name"] for each in record.get("quarantined", ())]


def table(job, name):
    return pd.read_csv(io.BytesIO(job.results[name]), index_col="item")


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    """A job that has run once, and a copy of its folder."""
    folder, copy = tmp_path_factory.mktemp("job"), tmp_path_factory.mktemp("copy")
    put_answers(Place(str(folder)), 0, 2000)
    job = Nightly(Place(str(folder)), folder / "job.toml").write(SCORE + FIT)
    assert job.run().record["batches"]["listed"][0]["reason"] == "there is no earlier space"
    return job, shutil.copytree(folder, copy / "job")


@pytest.fixture
def job(first_night):
    """It is restored in its own folder, because its record and its store name their paths."""
    job, copy = first_night
    shutil.rmtree(job.place.url)
    shutil.copytree(copy, job.place.url)
    return job


@pytest.fixture
def disk(request, tmp_path):
    return request.getfixturevalue("job").place if "job" in request.fixturenames else Place(str(tmp_path))


@pytest.mark.parametrize("kind", ["triplet", "most-central"])
def test_bad_batches_are_stopped_and_honest_ones_are_not(kind):
    bad, honest = simulate(World(kind, 40, 2, 2000).fit(**SETTINGS), 1)
    assert {sort: shares for sort, shares in bad.items() if min(shares) < 0.95} == {}
    assert {sort: shares for sort, shares in honest.items() if any(shares)} == {}


def test_a_space_of_noise_judges_nothing():
    world = World(n_items=40, answers=500, lapse=1).fit(**SETTINGS)
    batch = world.table(world.answer(world.questions(1000), lapse=0, swapped=True), **{BATCH: "a"})
    assert "found nothing" in BatchJudge(world.space).verdicts(batch, ["a"])["a"]["reason"]


@pytest.mark.filterwarnings("ignore:.*was fitted to")
def test_six_nights_of_swapped_answers_leave_the_space_as_good(disk, tmp_path):
    put_answers(disk, 0, 3000)
    job = Nightly(disk, tmp_path / "job.toml").write(FIT, "[gate]\nmax_accuracy_drop = 0.01")
    first = job.run()
    for night in range(1, 7):
        put_answers(disk, night, 300, swapped=True)
        last = job.run()
        assert last.quarantined == (f"in/{night}.csv",)
    assert (len(held(last.record)), last.record["store"]["rows"]) == (6, 4800)
    spaces = {run.folder: dcomp.Space.load(f"{run.folder}/fit/model.space") for run in (first, last)}
    fresh = dcomp.Comparisons.from_frame(answers(7, 5000), "triplet")
    before, after = dcomp.evaluate(spaces, fresh)["accuracy"]
    assert after == pytest.approx(before, abs=0.005)
    assert after > 0.85


def test_a_quarantine_holds_for_every_step_until_it_is_released(job, disk, cli):
    put_answers(disk, 1, 300)
    strange = pd.DataFrame([(0, 1, 99), (0, 0, 1)], columns=["anchor", "near", "far"])
    bad = pd.concat([answers(2, 500, swapped=True), strange]).assign(rater="bot")
    disk.put("in/bad.csv", bad.to_csv(index=False))
    disk.put("in/new.csv", (answers(3, 50) + 100).to_csv(index=False))
    ran = cli("run", job.file)
    assert ran.exit_code == 4
    assert "--release in/bad.csv" in ran.stderr
    verdicts = {each["name"]: each["verdict"] for each in job.latest["batches"]["listed"]}
    assert verdicts == {"in/1.csv": "passed", "in/bad.csv": "quarantined", "in/new.csv": "unjudged"}
    assert any("in/bad.csv (501 rows)" in each for each in job.latest["warnings"])
    assert cli("run", job.file).exit_code == 0

    good = dcomp.read([disk / f"in/{name}.csv" for name in (0, 1, "new")], columns="anchor,near,far")
    expected = dcomp.centrality(good, via="answers")
    dcomp.compact(disk / "store")
    os.rename(disk / "in/bad.csv", disk / "in/renamed.csv")
    more = f'{SCORE}name = "all"\nexact_intervals = true\n{SCORE}name = "raters"\nby = "rater"'
    job.write(SCORE + FIT + more, "mirror = true")
    record = job.run().record
    assert (len(held(record)), record["steps"]["fit"]["warm_start"]) == (1, True)
    pd.testing.assert_frame_equal(table(job, "score/scores.csv").sort_index(), expected, check_dtype=False)
    assert table(job, "all/scores.csv")["rank_n"].sort_index().equals(expected["rank_n"])
    assert list(table(job, "fit/coordinates.csv").index) == list(good.items)
    assert set(table(job, "raters/scores.csv")["rater"].dropna()) == {"ann"}

    with pytest.raises(dcomp.InputError, match=r'"1\.csv" names none of the batches'):
        job.run(release="1.csv")
    job.write(SCORE + FIT, "mirror = true")
    assert cli("run", job.file, "--release", held(record)[0]).exit_code == 0
    assert (held(job.latest), job.latest["released"][0]["rows"]) == ([], 501)
    assert 99 in table(job, "score/scores.csv").index
    assert job.run().status == "unchanged"


def test_small_files_are_judged_together_on_a_cluster_and_can_be_deleted(job, disk, cli, client):
    for part in range(20):
        put_answers(disk, 10 + part, 5, swapped=True)
    put_answers(disk, 1, 300)
    assert len(job.run().quarantined) == 20
    assert max(each.get("judged_together", 0) for each in job.latest["quarantined"]) > 10
    assert "Rows deleted: 100." in cli("delete", disk / "store", "--batch", "??.csv").stdout
    record = job.run().record
    assert (held(record), record["store"]["rows"], record["steps"]["fit"]["warm_start"]) == ([], 2300, True)


@pytest.mark.parametrize("form", ["pick 2 of 5", "odd-one-out as triplets"])
def test_trials_that_gave_several_rows_are_judged_as_one_question(disk, tmp_path, form):
    world = World("odd-one-out", 30, 2)

    def ingest(n_trials, swapped):
        if form == "pick 2 of 5":
            shown = np.argsort(world.random.random((n_trials, 30)))[:, :6]
            far = np.linalg.norm(world.points[shown[:, 1:]] - world.points[shown[:, :1]], axis=2)
            ranked = np.take_along_axis(shown[:, 1:], np.argsort(-far if swapped else far), axis=1)
            batch = dcomp.Comparisons.from_choices(shown[:, 0], ranked, 2)
        else:
            batch = world.table(world.answer(world.questions(n_trials), swapped=swapped)).to_kind("triplet")
        disk.ingest(batch, append=True, batch=f"{n_trials} {swapped}")

    job = tmp_path / "job.toml"
    job.write_text(f"store = '{disk / 'store'}'\noutput = 'out'\n{FIT}")
    ingest(1000, swapped=False)
    dcomp.run_job(job)
    for swapped in (True, False):
        ingest(100, swapped)
    listed = dcomp.run_job(job).record["batches"]["listed"]
    assert [(each["version"], each["verdict"]) for each in listed] == [(2, "quarantined"), (3, "passed")]
    assert all(95 <= each["questions"] <= 100 < each["rows"] for each in listed)


def test_rows_that_the_fit_leaves_out_are_not_judged(job, disk):
    put_answers(disk, 1, 500, swapped=True, rater="bot")
    assert job.write(FIT, 'exclude_raters = ["bot"]').run().quarantined == ()


def test_an_erasure_opens_no_quarantine_and_new_batches_are_still_judged(job, disk):
    put_answers(disk, 1, 100, rater=ZOE)
    bad = answers(2, 500, swapped=True).assign(rater="bot")
    disk.put(f"in/from-{ZOE}.csv", bad.to_csv(index=False))
    assert job.run().quarantined == (f"in/from-{ZOE}.csv",)
    dcomp.delete(disk / "store", f"rater={ZOE}", erase=True)
    assert [name for name in job.files if not name.endswith(".json")] == []
    put_answers(disk, 3, 500, swapped=True)
    outcome = job.write(SCORE + FIT, f'exclude_raters = ["{ZOE}"]').run()
    assert (outcome.quarantined, len(held(outcome.record))) == (("in/3.csv",), 2)
    assert sorted(outcome.record["files"]) == ["fit/coordinates.csv", "fit/model.space", "score/scores.csv"]
    assert any("erased-" in each and "raters" in each for each in outcome.record["warnings"])
    assert files_naming(disk, ZOE, "out") == []


def test_a_run_with_nothing_but_bad_batches_is_refused(job, disk, cli):
    job.write(FIT, "mirror = true")
    put_answers(disk, 1, 100, rater=ZOE)
    job.run()
    for name in (0, 1):
        os.remove(disk / f"in/{name}.csv")
    put_answers(disk, 2, 1000, swapped=True)
    refused = cli("run", job.file, "--skip-gate")
    assert (refused.exit_code, "Every batch is in quarantine" in refused.stderr) == (3, True)
    dcomp.delete(disk / "store", f"rater={ZOE}", erase=True)
    with pytest.raises(dcomp.InputError, match="nothing to judge them by"):
        job.run()
    assert job.run(skip_gate=True).status == "published"


def test_a_batch_that_is_mended_under_its_key_is_judged_again(job, disk):
    for swapped in (True, False):
        batch = dcomp.Comparisons.from_frame(answers(1, 500, swapped=swapped), "triplet")
        disk.ingest(batch, append=True, batch="tuesday", replace_changed=True)
        assert len(held(job.run().record)) == swapped


def test_a_table_cannot_carry_quarantined_rows_past_the_gate(job, disk):
    put_answers(disk, 1, 500, swapped=True)
    job.run()
    with pytest.warns(dcomp.DcompWarning, match="still counts"):
        disk.ingest(disk.read(), replace=True)
    with pytest.raises(dcomp.InputError, match="may hold those that were in quarantine"):
        job.run()
    assert json.loads(job.read("latest.json"))["number"] == 2
