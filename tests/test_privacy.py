"""What results give away. Markers are planted in the input, and looked for in all that is written."""

import dataclasses

import pandas as pd
import pytest

import dcomp
from dcomp.data.io.writers import write_table
from tests.reporting.samples import NAMES, answers_on

LABELS = {name: at % 2 for at, name in enumerate(NAMES)}


@pytest.fixture(scope="module")
def answers():
    frame = answers_on(NAMES).to_frame().compute()
    raters = [f"MARKER{at % 4}@example.org" for at in range(len(frame))]
    frame = frame.assign(rater=raters, team=frame.index % 2)
    return dcomp.Comparisons.from_frame(frame, kind="triplet", rater="rater", keep=["team"])


@pytest.fixture(scope="module")
def space(answers):
    return dcomp.Space(2, similarity="distance", prior_weight=1, by="rater").fit(answers)


def test_a_space_can_be_saved_without_its_raters(space, tmp_path):
    space.without_raters().save(tmp_path / "space")
    assert b"MARKER" not in (tmp_path / "space").read_bytes()
    opened = dcomp.Space.load(tmp_path / "space")
    assert (opened.raters_, opened.weights_, opened.by) == (None, None, None)
    pd.testing.assert_frame_equal(opened.embedding_, space.embedding_)
    assert (len(space.raters_), len(space.weights_), space.by) == (4, 4, "rater")


@pytest.mark.parametrize("fitted", [True, False])
def test_a_classifier_names_no_rater(answers, space, fitted, tmp_path):
    model = dcomp.TripletBoost(20, via="space", random_state=0)
    model.fit(space if fitted else answers, LABELS, checkpoint=tmp_path / "checkpoint").save(
        tmp_path / "model"
    )
    assert model.space_.raters_ is None
    assert [b"MARKER" in path.read_bytes() for path in tmp_path.iterdir()] == [False, False]

    inference = dataclasses.replace(model._model.inference, space=space)
    model._model = dataclasses.replace(model._model, inference=inference)  # As an earlier release left it.
    model.save(tmp_path / "model")
    assert b"MARKER" not in (tmp_path / "model").read_bytes()


def test_a_comparison_of_groups_names_no_rater_and_keeps_its_permissions(
    cli, answers, space, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dcomp.fronts.commands.compare._PLOTS", {})
    write_table(answers, "answers.csv")
    space.save("a.space")
    (out := tmp_path / "out").mkdir()
    (out / "summary.json").touch(0o600)
    cli("compare", "answers.csv", "--by", "team", "--space", "a.space", "--permutations", 19, "--out", out)
    assert not any(b"MARKER" in path.read_bytes() for path in out.iterdir())
    assert {path.stat().st_mode & 0o777 for path in out.iterdir()} == {0o600}
    assert dcomp.Space.load(out / "terms.space").weights_.index.tolist() == [0, 1]
