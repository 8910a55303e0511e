"""The gate. All answers here are simulated."""

import json

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.question_sample import sample_questions
from dcomp.data.table.resampling import LASTING, hold_out
from tests.jobs.nightly import Nightly
from tests.store.places import rows_of, triplets

FIT = '[[steps]]\nrun = "fit"\ndim = 2\nsimilarity = "distance"\nprior_weight = 1.0\nwarm_start = true\n'
GATE = "[gate]\nmax_accuracy_drop = 0.0\nholdout = 0.2\n"


def answers(seed, n_rows, *, world=0, items=40, swapped=False):
    """Noisy answers about points in a plane. Each `world` has other points."""
    points, chooser = np.random.default_rng(world).normal(size=(items, 2)), np.random.default_rng(seed + 100)
    rows = np.argsort(chooser.random((n_rows, items)))[:, :3]
    near, far = (np.linalg.norm(points[rows[:, 0]] - points[rows[:, at]], axis=1) for at in (1, 2))
    turned = (near + chooser.normal(0, 0.5, n_rows) > far) != swapped
    rows[turned] = rows[turned][:, [0, 2, 1]]
    return pd.DataFrame(rows, columns=["anchor", "near", "far"])


def put_answers(disk, name, n_rows, *, rater="ann", **options):
    disk.put(f"in/{name}.csv", answers(name, n_rows, **options).assign(rater=rater).to_csv(index=False))


def test_a_fall_in_rows_is_refused_unless_they_were_deleted(disk, tmp_path, cli):
    for day in range(4):
        put_answers(disk, day, 100, rater=f"r{day}")
    job = Nightly(disk, tmp_path / "job.toml").write(top="mirror = true\n[gate]\nmax_rows_drop = 0.1")
    job.run()
    dcomp.delete(disk / "store", "rater=r0")
    assert job.run().record["gate"] == {"rows": {"before": 400, "deleted": 100, "now": 300}}
    dcomp.delete(disk / "store", "rater=r1", erase=True)
    assert job.run().status == "published"

    before = job.results
    disk.fs.rm_file(disk / "in/3.csv")
    for _ in range(2):
        refused = cli("run", job.file, "--json-logs")
        ending = json.loads(refused.stderr.splitlines()[-1])
        assert (refused.exit_code, ending["event"]) == (3, "refused")
        assert "has 100 rows, where the published run had 200" in ending["message"]
    assert "--skip-gate" in ending["message"]
    assert job.results == before
    assert cli("run", job.file, "--skip-gate").exit_code == 0
    assert job.latest["store"]["rows"] == 100


def test_a_sudden_rise_in_rows_is_refused(disk, tmp_path):
    job = Nightly(disk, tmp_path / "job.toml").write(top="[gate]\nmax_rows_rise = 0.5")
    for day, n_rows in enumerate([100, 50]):
        put_answers(disk, day, n_rows)
        assert job.run().status == "published"
    put_answers(disk, 2, 76)
    with pytest.raises(
        dcomp.InputError, match=r"has 226 rows, where .* had 150\. The job allows a rise of 50"
    ):
        job.run()


def test_an_erasure_does_not_let_refused_answers_through(disk, tmp_path):
    put_answers(disk, 0, 1500)
    put_answers(disk, 1, 50, rater="zoe")
    job = Nightly(disk, tmp_path / "job.toml").write(FIT, f"{GATE}quarantine = false")
    job.run()
    put_answers(disk, 2, 3000, swapped=True)
    for erased in (False, True):
        if erased:
            dcomp.delete(disk / "store", "rater=zoe", erase=True)
        with pytest.raises(dcomp.InputError, match="held-out answers from before"):
            job.run()


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
def test_small_falls_add_up_against_the_best_run_even_after_an_erasure(disk, tmp_path):
    limits = "[gate]\nmax_accuracy_drop_from_best = 0.05\nholdout = 0.3\nquarantine = false"
    job = Nightly(disk, tmp_path / "job.toml").write(FIT, limits)
    for day, (n_rows, rater) in enumerate([(1500, "ann"), (20, "zoe")]):
        put_answers(disk, day, n_rows, rater=rater)
        best = job.run().record["best"]
    dcomp.delete(disk / "store", "rater=zoe", erase=True)
    with pytest.raises(dcomp.InputError, match=f"best run, of version {best['fit']['version']}, predicted 8"):  # noqa: PT012
        for day in range(2, 12):
            put_answers(disk, day, 300, swapped=True)
            job.run()
    assert day > 2
    assert job.run(skip_gate=True).record["best"]["fit"]["accuracy"] < 0.7


def test_a_fit_by_a_column_sees_no_held_out_question(disk, tmp_path):
    disk.put("in/0.csv", answers(0, 1000).assign(site=["a", "b"] * 500).to_csv(index=False))
    outcome = Nightly(disk, tmp_path / "job.toml").write(f'{FIT}by = "site"', GATE).run()
    assert dcomp.Space.load(f"{outcome.folder}/fit/model.space").n_answers_.sum() < 0.85 * 3000


def test_a_question_is_on_the_same_side_in_any_table():
    rows = triplets(1, rows=400)
    tables = [
        dcomp.Comparisons.from_frame(pd.DataFrame(each, columns=["anchor", "near", "far"]), "triplet")
        for each in (rows, [(anchor, far, near) for anchor, near, far in rows] + triplets(2, "a"))
    ]
    held, other = (
        {(a, *sorted(rest)) for a, *rest in rows_of(hold_out(t, 0.3, stream=LASTING)[1])} for t in tables
    )
    rest = {(a, *sorted(others)) for a, *others in rows_of(hold_out(tables[0], 0.3, stream=LASTING)[0])}
    assert held <= other
    assert not other & rest
    assert 0.2 < len(held) / len(held | rest) < 0.4


@pytest.mark.slow
def test_good_nights_pass_and_a_flood_of_bad_answers_is_refused(disk, tmp_path):
    steps = f'{FIT}[[steps]]\nrun = "evaluate"\nheld_out = true\n'
    job = Nightly(disk, tmp_path / "job.toml").write(steps, f"{GATE}quarantine = false")
    for day in range(4):
        put_answers(disk, day, 300 if day else 4000)
        outcome = job.run()
        assert outcome.record["steps"]["fit"]["warm_start"] == (day > 0)
    check = outcome.record["gate"]["accuracy of fit"]
    assert 700 < check["earlier_answers"]["answers"] < check["all_answers"]["answers"] < 1200
    assert outcome.record["steps"]["evaluate"]["candidates"]["fit"]["fitted_questions"] == 0
    held_out = compute(sample_questions(hold_out(disk.read(), 0.2, stream=LASTING)[1]))
    assert (
        not dcomp.Space.load(f"{outcome.folder}/fit/model.space")
        ._model.questions.holds(held_out.hashes)
        .any()
    )

    # The new space predicts the flood, and so most of today's answers, better than the old one does.
    put_answers(disk, 4, 15_000, world=1, rater="bot")
    with pytest.raises(dcomp.InputError, match=r"held-out answers from before.*beyond sampling error"):
        job.run()
    assert job.latest["number"] == 4

    dcomp.delete(disk / "store", "rater=bot")
    assert job.run().status == "published"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
def test_nights_of_pure_noise_are_no_fall(disk, tmp_path):
    job = Nightly(disk, tmp_path / "job.toml").write('[[steps]]\nrun = "fit"\n', GATE)
    for day in range(3):
        rows = np.argsort(np.random.default_rng(day).random((1000, 40)))[:, :3]
        disk.put(f"in/{day}.csv", [tuple(map(str, row)) for row in rows])
        assert job.run().status == "published"
    assert job.latest["gate"]["accuracy of fit"]["all_answers"]["now"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
def test_a_gate_that_is_added_later_judges_on_questions_that_the_old_space_lacks(disk, tmp_path):
    put_answers(disk, 0, 3000)
    job = Nightly(disk, tmp_path / "job.toml").write(FIT)
    job.run()
    put_answers(disk, 1, 1000)
    record = job.write(FIT, GATE).run().record
    check = record["gate"]["accuracy of fit"]
    assert not record["steps"]["fit"]["warm_start"]
    assert check["earlier_answers"] is None
    assert 100 < check["all_answers"]["answers"] < 250


@pytest.mark.slow
def test_a_deletion_starts_cold_and_may_cost_accuracy(disk, tmp_path):
    put_answers(disk, 0, 6000)
    put_answers(disk, 1, 250, rater="bob")
    job = Nightly(disk, tmp_path / "job.toml").write(FIT, GATE)
    job.run()
    dcomp.delete(disk / "store", "rater=ann")
    record = job.run().record
    assert not record["steps"]["fit"]["warm_start"]
    assert record["gate"]["accuracy of fit"]["earlier_answers"]["answers"] < 100


@pytest.mark.parametrize(
    ("steps", "top", "message"),
    [
        ('[[steps]]\nrun = "score"', GATE, "no fit step"),
        (FIT, "[gate]", "give a limit"),
        ('[[steps]]\nrun = "score"', "[gate]\nquarantine = true", "no fit step"),
        (FIT, "[gate]\nmax_row_drop = 0.1", 'gate.*Did you mean "max_rows_drop"'),
        (f'{FIT}[[steps]]\nrun = "evaluate"\nheld_out = true', "", "held_out needs a"),
        (f'{FIT}date_column = "day"', "", "date_column needs last_days"),
    ],
)
def test_keys_that_do_not_fit_are_refused(disk, tmp_path, steps, top, message):
    with pytest.raises(dcomp.InputError, match=message):
        Nightly(disk, tmp_path / "job.toml").write(steps, top).run()
