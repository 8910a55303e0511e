"""format1.model was trained on the simulated answers in format1.csv. format2.model went through a space
of simulated answers, and format2.csv holds its predictions. Never write any of them again: they show that what
a release saved still opens and predicts the same."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dcomp import Comparisons, Space, TripletBoost
from dcomp.errors import InputError
from dcomp.models.boosting.state import untiled
from tests.boosting import simulated
from tests.boosting.simulated import assert_same_model

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = [
    [0.4757807278905489, -0.85108778740167, -0.4448320131345681],
    [-0.9346752500905441, 0.4892970881053544, -0.43453162930324657],
    [-0.6624104649920209, -0.43591374644175906, -0.04550236856889464],
]


def test_format_1_opens_and_predicts_the_same():
    answers = Comparisons.from_frame(pd.read_csv(FIXTURES / "format1.csv"), kind="triplet")
    model = TripletBoost.load(FIXTURES / "format1.model")
    assert model.classes_.tolist() == ["high", "low", "middle"]
    assert (model.n_rounds_, model.votes, model.random_state) == (25, "per-label", 0)
    assert model.predict(answers).to_dict() == {"p2": "low", "p6": "middle", "p11": "high"}
    np.testing.assert_allclose(model.decision_function(answers), EXPECTED, rtol=1e-12)


def test_format_2_opens_and_predicts_the_same():
    model, expected = TripletBoost.load(FIXTURES / "format2.model"), pd.read_csv(FIXTURES / "format2.csv")
    assert (model.via_, model.n_rounds_, len(model.items_)) == ("space", 40, 20)
    found = model.predict_top(top=3, probabilities=True)
    assert found["label"].tolist() == expected["label"].tolist()
    np.testing.assert_allclose(found[["score", "probability"]], expected[["score", "probability"]], rtol=1e-9)


def test_the_space_in_a_model_is_a_space_file(tmp_path):
    first, header, rest = (FIXTURES / "format2.model").read_bytes().split(b"\n", 2)
    assert first == b"dcomp-model 2"
    (tmp_path / "space").write_bytes(rest[-32 - json.loads(header)["space"]["bytes"] : -32])
    inside = TripletBoost.load(FIXTURES / "format2.model").space_
    pd.testing.assert_frame_equal(Space.load(tmp_path / "space").embedding_, inside.embedding_)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"slopes": [', b'"slopes": [1, '),
        (b'"digest"', b'"digets"'),
        (b"dcomp-space 1", b"dcomp-spice 1"),
        (b'"labelled": ["p00"', b'"labelled": ["q00"'),
    ],
)
def test_a_file_of_format_2_that_contradicts_itself_is_damaged(old, new, tmp_path):
    body = (FIXTURES / "format2.model").read_bytes()[:-32].replace(old, new)
    (tmp_path / "model").write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(InputError, match="model is damaged"):
        TripletBoost.load(tmp_path / "model")


def test_a_warm_start_gives_an_old_model_probabilities():
    answers = Comparisons.from_frame(pd.read_csv(FIXTURES / "format1.csv"), kind="triplet")
    model = TripletBoost.load(FIXTURES / "format1.model")
    with pytest.raises(InputError, match="no probabilities"):
        model.predict_proba(answers)
    labels = pd.Series(model.classes_[untiled(model._model.state.weights, 3).argmax(axis=1)], model.items_)
    model.set_params(warm_start=True).fit(answers, labels)
    np.testing.assert_allclose(model.decision_function(answers), EXPECTED, rtol=1e-12)
    np.testing.assert_allclose(model.predict_proba(answers).sum(axis=1), 1)


def test_the_documented_layout_is_enough_to_read_a_file():
    first, header, rest = (FIXTURES / "format1.model").read_bytes().split(b"\n", 2)
    header, model = json.loads(header), TripletBoost.load(FIXTURES / "format1.model")
    assert first == b"dcomp-model 1"
    np.testing.assert_array_equal(np.frombuffer(rest, "<f8", 25 * 2 * 3).reshape(25, 2, 3), model.votes_)
    pairs = np.frombuffer(rest[-32 - 25 * 8 : -32], "<i4").reshape(25, 2)
    np.testing.assert_array_equal(np.array(header["items"])[pairs], model.pairs_)


@pytest.mark.parametrize("names", [[10, 2, 7], ["é\n", "007", 3], [0.5, 1.5, 2], [True, False, False]])
def test_a_saved_model_comes_back_the_same(rows, labels, names, tmp_path):
    ids = [2**63 + item if item % 2 else f"0{item}" for item in range(40)]
    answers = simulated.table(rows, items=ids)
    given = pd.Series([names[label] for label in labels], index=ids, dtype=object)[:30]
    model = TripletBoost(40, votes="shared", random_state=0).fit(answers, given)
    model.save(tmp_path / "model")
    loaded = TripletBoost.load(tmp_path / "model")
    assert_same_model(loaded, model)
    pd.testing.assert_frame_equal(loaded.predict_top(answers, top=2), model.predict_top(answers, top=2))
    assert [type(name) for name in loaded.classes_] == [type(name) for name in model.classes_]


def test_any_changed_byte_or_lost_end_is_noticed(tmp_path):
    whole, path = (FIXTURES / "format1.model").read_bytes(), tmp_path / "model"
    for at in range(0, len(whole), 7):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(InputError, match="damaged"):
                TripletBoost.load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"rounds": 25', b'"rounds": 2500000000000'),
        (b'"p9"', b'"p1"'),
        (b'"seed"', b'"sead"'),
        (b'"rounds": 25', b'"rounds": 24'),
    ],
)
def test_a_file_that_contradicts_itself_is_damaged(old, new, tmp_path):
    body = (FIXTURES / "format1.model").read_bytes()[:-32].replace(old, new)
    (tmp_path / "model").write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(InputError, match="is damaged"):
        TripletBoost.load(tmp_path / "model")


def test_newer_and_missing_files(tmp_path):
    with pytest.raises(InputError, match="no model file"):
        TripletBoost.load(tmp_path / "model")
    (tmp_path / "model").write_bytes(b"dcomp-model 3\nanything")
    with pytest.raises(InputError, match=r"format 3, from a newer dcomp.*upgrade"):
        TripletBoost.load(tmp_path / "model")
