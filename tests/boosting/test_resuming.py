"""Warm starts and checkpoints."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from dcomp import TripletBoost
from dcomp.errors import InputError
from dcomp.models.boosting import run
from dcomp.oracles import Points
from tests.boosting import simulated
from tests.boosting.simulated import assert_same_model


@pytest.mark.parametrize("first_rounds", [1, 137, 299, 300])
def test_a_warm_start_gives_the_model_of_one_run(answers, labels, first_rounds, tmp_path):
    data = {"answers": answers, "labels": labels[:30], "validation": labels[30:]}
    TripletBoost(first_rounds, random_state=0).fit(**data).save(tmp_path / "model")
    warm = TripletBoost.load(tmp_path / "model").set_params(n_rounds=300, warm_start=True).fit(**data)
    assert_same_model(warm, TripletBoost(300, random_state=0).fit(**data))


def test_a_warm_start_on_more_items_and_answers(answers, rows, labels):
    model = TripletBoost(100, via="answers", warm_start=True, random_state=0).fit(
        simulated.table(rows[:5000]), labels[10:30]
    )
    before = model.pairs_
    model.set_params(n_rounds=400).fit(answers, labels[:30])
    pd.testing.assert_frame_equal(model.pairs_[:100], before)
    y = np.where(labels[:30].to_numpy()[:, None] == np.arange(3), 1, -1)
    margins = y * model.decision_function(answers, range(30)).to_numpy()
    assert model.history_["bound"].iloc[-1] == pytest.approx(np.exp(-margins).mean())
    assert model.history_["loss"].iloc[-1] == np.mean(margins <= 0)


def test_warm_starts_that_cannot_work(answers, labels):
    model = TripletBoost(50, warm_start=True, random_state=0).fit(answers, labels[:30])
    with pytest.raises(InputError, match="now not training items: 0"):
        model.fit(answers, labels[1:30])
    with pytest.raises(InputError, match="has the classes 0, 1, 2"):
        model.fit(answers, labels[:30] + 1)
    with pytest.raises(InputError, match="has 50 rounds"):
        model.set_params(n_rounds=20).fit(answers, labels[:30])


@pytest.mark.parametrize("patience", [None, 400])
def test_an_interrupted_run_resumes_from_a_url(answers, labels, monkeypatch, tmp_path, patience):
    data = {"answers": answers, "labels": labels[:30], "validation": labels[30:]}
    url, boost = f"memory://{tmp_path.name}/checkpoint", run.boost

    def boost_once(*arguments):
        yield next(boost(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(run, "boost", boost_once)
        with pytest.raises(KeyboardInterrupt):
            TripletBoost(2000, early_stopping_rounds=patience).fit(**data, checkpoint=url)
    left = TripletBoost.load(url)
    assert left.n_rounds_ == 100
    resumed = TripletBoost(2000, early_stopping_rounds=patience).fit(**data, checkpoint=url)
    unbroken = TripletBoost(2000, early_stopping_rounds=patience, random_state=left.random_state).fit(**data)
    assert_same_model(resumed, unbroken)
    assert_same_model(TripletBoost.load(url), unbroken)


def test_the_checkpoint_of_another_run_is_refused_and_kept(answers, rows, labels, tmp_path):
    path, (points, _) = tmp_path / "checkpoint", simulated.blobs()
    for source, other in (
        (answers, simulated.table(rows[:, [0, 2, 1]])),
        (Points(points), Points(points[::-1])),
    ):
        path.unlink(missing_ok=True)
        TripletBoost(20, random_state=0).fit(source, labels[:30], checkpoint=path)
        saved = path.read_bytes()
        with pytest.raises(InputError, match="its seed is 0, not 1"):
            TripletBoost(40, random_state=1).fit(source, labels[:30], checkpoint=path)
        for data in ((other, labels[:30]), (source, labels[:31])):
            with pytest.raises(InputError, match="labels or comparisons differ"):
                TripletBoost(40, random_state=0).fit(*data, checkpoint=path)
        assert path.read_bytes() == saved


@pytest.mark.slow
def test_a_killed_command_resumes_to_the_same_file(rows, labels, tmp_path):
    pd.DataFrame(rows, columns=["anchor", "near", "far"]).to_csv(tmp_path / "answers.csv", index=False)
    labels.rename_axis("item").rename("label").to_csv(tmp_path / "labels.csv")
    train = [sys.executable, "-c", "from dcomp.fronts.cli.app import main; main()", "train", "answers.csv"]
    train += ["--labels", "labels.csv", "--rounds", "400000"]
    resumable = [*train, "--checkpoint", "checkpoint", "--model", "resumed"]
    with subprocess.Popen(resumable, cwd=tmp_path) as process:
        while not (tmp_path / "checkpoint").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert TripletBoost.load(tmp_path / "checkpoint").n_rounds_ < 400_000
    subprocess.run(resumable, cwd=tmp_path, check=True)
    subprocess.run([*train, "--model", "unbroken"], cwd=tmp_path, check=True)
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()
