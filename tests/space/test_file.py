import hashlib
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.models.space.estimator import facts_of
from dcomp.models.space.fitting.training import Trainer
from tests.space.studies import assert_same, questions, table, triplets, with_raters

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(scope="module")
def content(space, tmp_path_factory):
    path = tmp_path_factory.mktemp("file") / "a.space"
    space.save(path)
    return path.read_bytes()


def test_a_space_comes_back_whole_from_a_file_a_url_and_a_pickle(space, fresh, tmp_path):
    copies = [pickle.loads(pickle.dumps(space))]
    for url in (tmp_path / "a.space", f"memory://{tmp_path.name}/a.space"):
        space.save(url)
        copies.append(dcomp.Space.load(url))
    for copy in copies:
        assert_same(copy, space)
        assert (copy.get_params(), facts_of(copy)) == (space.get_params(), facts_of(space))
        assert copy.predict_proba(fresh).compute().equals(space.predict_proba(fresh).compute())


def test_format_1_still_opens():
    """The space has text ids, raters, features and non-negative dimensions. Its answers were simulated."""
    space, expected = dcomp.Space.load(FIXTURES / "format1.space"), pd.read_csv(FIXTURES / "format1.csv")
    answers = dcomp.Comparisons.from_frame(expected.iloc[:, :4], "triplet", rater="rater")
    features = pd.DataFrame({"size": [1.5], "hue": [0.25]}, ["new"])
    found = space.extend(features=features).predict_proba(answers).compute()
    assert found.to_numpy() == pytest.approx(expected["probability"].to_numpy(), abs=1e-4)
    assert space.raters_.index.tolist() == ["a", "b"]
    assert space.dimensions_["stability"].round(2).tolist() == [1, 1, 0.4]


def two_studies():
    """Simulated answers by three raters about two sets of items, which no answer connects."""
    rows = triplets(np.arange(12.0)[:, None] ** 1.5, questions(12, 300), flip=0.1)
    return with_raters(np.vstack([rows, rows + 12]), np.arange(600) % 3)


def test_format_2_still_opens():
    space, expected = dcomp.Space.load(FIXTURES / "format2.space"), pd.read_csv(FIXTURES / "format2.csv")
    answers = dcomp.Comparisons.from_frame(expected.iloc[:, :4], "triplet", rater="rater")
    assert space.predict_proba(answers).compute().to_numpy() == pytest.approx(
        expected["probability"], abs=1e-4, nan_ok=True
    )
    assert space.parts_.tolist() == [0] * 12 + [1] * 12
    assert space.raters_["lapse"].between(0, 0.5).all()
    assert space.provenance_["seed"] == 0


def test_a_checkpoint_of_format_2_resumes(tmp_path, monkeypatch):
    """It was written after the race's first heat."""
    path, cold, run = shutil.copy(FIXTURES / "format2.checkpoint", tmp_path), [], Trainer._legs
    monkeypatch.setattr(Trainer, "_legs", lambda self, runs: cold.extend(runs) or run(self, runs))
    with pytest.warns(dcomp.DcompWarning, match="parts"):
        assert dcomp.Space().fit(two_studies(), checkpoint=path).held_out_["accuracy"] > 0.8
    assert not [each for each in cold if each.name.startswith("first")]


def resealed(content, old, new):
    assert old in content
    body = content[:-32].replace(old, new, 1)
    return body + hashlib.sha256(body).digest()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "not a dcomp space file"),
        (lambda content: pickle.dumps([]), "not a dcomp space file"),
        (lambda content: content.replace(b"space 2", b"space 3", 1), "format 3, from a newer dcomp"),
        (lambda content: content[:-100], "damaged: it was cut short"),
        (lambda content: content[:-50] + bytes([content[-50] ^ 1]) + content[-49:], "damaged"),
        (lambda content: resealed(content, b'"0", ', b""), "do not fit its header"),
        (lambda content: resealed(content, b'"0", "1"', b'"1", "0"'), "not in order"),
        (lambda content: resealed(content, b"<f4", b"|O8"), "unknown type"),
        (lambda content: resealed(content, b"[60, ", b"[6000000000, "), "do not have the size"),
        (lambda content: resealed(content, b'"link"', b'"lank"'), "damaged"),
        (lambda content: resealed(content, b'"dot": false', b'"dot": [1]'), "damaged"),
        (lambda content: resealed(content, b'"gain": ', b'"gain": -'), "damaged"),
        (lambda content: resealed(content, b'"lapse": 0', b'"lapse": 7'), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(content, change, message, tmp_path):
    (tmp_path / "a.space").write_bytes(change(content))
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.Space.load(tmp_path / "a.space")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(dcomp.InputError, match=r"no space file at .*absent"):
        dcomp.Space.load(tmp_path / "absent")


def test_a_checkpoint_never_replaces_another_file(content, tmp_path):
    (tmp_path / "a.space").write_bytes(content)
    with pytest.raises(dcomp.InputError, match="not a dcomp space checkpoint file"):
        dcomp.Space().fit(table(np.array([[0, 1, 2]])), checkpoint=tmp_path / "a.space")
    assert (tmp_path / "a.space").read_bytes() == content
