import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import dcomp
from dcomp import TripletBoost
from dcomp.errors import DcompWarning, InputError
from dcomp.models.boosting.class_labels import split_labels
from dcomp.models.evidence.facts import Evidence
from dcomp.oracles import Points
from tests.boosting import simulated
from tests.boosting.simulated import assert_same_model
from tests.reference import boosting as naive


def test_predicts_the_items_that_were_not_trained_on(model, answers, labels):
    predicted = model.predict(answers)
    assert predicted.index.tolist() == list(range(30, 40))
    assert predicted.tolist() == model.decision_function(answers).idxmax(axis=1).tolist()
    assert model.score(answers, labels[30:]) == pytest.approx((predicted == labels[30:]).mean())
    assert model.score(answers, labels[30:]) >= 0.8


def test_items_keep_their_order_and_may_repeat(model, answers):
    scores = model.decision_function(answers, [35, 2, 35])
    np.testing.assert_array_equal(scores, model.decision_function(answers, range(40)).loc[[35, 2, 35]])
    assert model.predict(answers, 35).index.tolist() == [35]
    assert model.predict_top(answers, []).empty


def test_a_later_table_with_new_items_and_fewer_old_ones(model, answers, rows):
    later = rows[(rows[:, 0] >= 30) & (rows[:, 1:] < 30).all(axis=1) & (rows != 4).all(axis=1)]
    frame = pd.DataFrame(later, columns=["anchor", "near", "far"]).astype(str)
    frame["anchor"] = "new " + frame["anchor"]
    scores = model.decision_function(type(answers).from_frame(frame, kind="triplet"))
    assert scores.index.tolist() == [f"new {item}" for item in range(30, 40)]
    sides_of = naive.table_sides(later)
    sides = [sides_of(range(30, 40), *pair) for pair in model.pairs_.to_numpy()]
    np.testing.assert_allclose(scores, naive.scores(sides, model.votes_), atol=1e-12)


def test_an_item_without_evidence_is_unknown(model, rows):
    first, second = model.pairs_.iloc[0]
    # Item 50 is never an anchor, and the answers about item 51 cancel out.
    answers = simulated.table(np.vstack([rows, [[0, 1, 50], [51, first, second], [51, second, first]]]))
    with pytest.warns(DcompWarning, match="1 item is not in the comparisons.*99"):
        table = model.predict_top(answers, [50, 51, 99, 30], top=2)
    assert table["item"].tolist() == [50, 51, 99, 30, 30]
    assert table["label"].isna().tolist() == table["score"].isna().tolist() == [True] * 3 + [False] * 2
    assert (table["votes"] > 0).tolist() == [False] * 3 + [True] * 2
    assert (
        model.predict(answers, [50, 51]).tolist()
        == model.predict(answers, [50, 51], multilabel=True).tolist()
        == [None] * 2
    )
    assert model.decision_function(answers, [50, 51]).isna().all(axis=None)
    assert model.score(answers, {50: 0, 51: 0}) == 0
    assert model.explain(answers, [50, 51]).empty


def test_comparisons_of_other_items_altogether(model, rows):
    with pytest.warns(DcompWarning, match="no pair of the items that the model was trained on"):
        assert model.predict(simulated.table(rows + 100)).isna().all()


def test_votes_count_the_classifiers_that_do_not_abstain(model, answers, rows):
    sides_of = naive.table_sides(rows)
    sides = np.array([sides_of(range(30, 40), *pair) for pair in model.pairs_.to_numpy()])
    voting = model.votes_.any(axis=2)
    expected = ((sides > 0) * voting[:, :1] + (sides < 0) * voting[:, 1:]).sum(axis=0)
    assert model.predict_top(answers)["votes"].tolist() == expected.tolist()


def test_explanations_are_the_heaviest_terms_of_the_score(model, answers, rows):
    everything = model.explain(answers, label=1, top=1000)
    np.testing.assert_allclose(
        everything.groupby("item")["weight"].sum(), model.decision_function(answers)[1]
    )
    sides_of = naive.table_sides(rows)
    assert all(
        sides_of([item], near, far) == [1]
        for item, near, far in everything[["item", "near", "far"]].to_numpy()
    )
    heaviest = (
        everything.sort_values("weight", key=abs, ascending=False, kind="stable").groupby("item").head(3)
    )
    pd.testing.assert_frame_equal(
        model.explain(answers, label=1, top=3), heaviest.sort_index().reset_index(drop=True)
    )
    assert model.explain(answers, top=1)["label"].tolist() == model.predict(answers).tolist()
    with pytest.raises(InputError, match="no label 'x'"):
        model.explain(answers, label="x")


def test_several_labels_for_an_item():
    points = np.random.default_rng(0).uniform(-1, 1, (120, 2))
    sets = pd.Series([["any"] + ["east"] * int(x > 0) + ["north"] * int(y > 0) for x, y in points])
    model = TripletBoost(2000, random_state=0).fit(Points(points), sets[:90])
    assert model.multilabel_
    assert (
        np.mean([sorted(guess) == sets[item] for item, guess in model.predict(Points(points)).items()]) > 0.8
    )
    assert (
        model.predict(Points(points), multilabel=False).tolist()
        == model.predict(Points(points)).str[0].tolist()
    )
    assert_same_model(model, TripletBoost(2000, random_state=0).fit(Points(points), sets[:90].explode()))


def test_missing_labels_leave_items_out(model, answers, labels):
    with_gaps = labels.where(labels.index < 30)
    for given in (with_gaps, with_gaps.to_numpy(), dcomp.aligned(labels[:30].tolist())):
        same = TripletBoost(300, random_state=0).fit(answers, given)
        assert_same_model(model, same)
        assert same.classes_.dtype == np.int64
    assert with_gaps.isna().sum() == 10


def test_early_stopping_predicts_with_the_best_rounds(answers, labels):
    model = TripletBoost(50_000, early_stopping_rounds=200, random_state=0).fit(
        answers, labels[:25], validation=labels[25:]
    )
    errors = model.history_["validation_error"].dropna()
    assert model.best_round_ == errors.idxmin()
    assert model.n_rounds_ == errors.index[errors.index >= model.best_round_ + 200][0]
    assert 1 - model.score(answers, labels[25:]) == pytest.approx(errors.min())
    shorter = TripletBoost(model.best_round_, random_state=0).fit(answers, labels[:25])
    pd.testing.assert_frame_equal(model.decision_function(answers), shorter.decision_function(answers))


def test_early_stopping_is_the_same_on_shards(answers, labels, little_memory):
    stopping = TripletBoost(50_000, early_stopping_rounds=30, random_state=0)
    whole = clone(stopping).fit(answers, labels[:25], validation=labels[25:])
    little_memory(stored=True)
    assert_same_model(whole, stopping.fit(answers, labels[:25], validation=labels[25:]))


def test_follows_scikit_learn(model, answers):
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).predict(answers)
    assert not hasattr(clone(model), "classes_")
    assert_same_model(pickle.loads(pickle.dumps(model)), model)


def test_labels_stay_text_in_html(answers, labels):
    model = TripletBoost(5, random_state=0).fit(answers, labels.map({0: "<b>", 1: "x", 2: "y"}))
    assert "&lt;b&gt;" in model._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({0: "a", 1: "a", 2: "a"}, "same labels"),
        ({0: ["a", "b"], 1: ["b", "a"]}, "same labels"),
        ({"x": "a", "y": "b"}, r"None of the labelled items \(x, y\)"),
        ({0: None, 1: []}, "every label is missing"),
        ({0: "a", 1: "b"}, "nothing to learn from"),
        ({0: "a", 1: b"b"}, "text or a number"),
        (pd.DataFrame({"item": [0], "label": [1]}), "Series or dict"),
        (np.eye(3), "Series or dict"),
    ],
)
def test_bad_labels(answers, given, message):
    with pytest.raises(InputError, match=message):
        TripletBoost(10, via="answers", random_state=0).fit(answers, given)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_rounds": 0}, "number of rounds"),
        ({"n_rounds": 10**9}, "over 4 GiB"),
        ({"via": "both"}, "answers, space, auto"),
        ({"votes": "both"}, "per-label"),
        ({"learning_rate": float("nan")}, "learning rate"),
        ({"batch_size": 1.5}, "batch size"),
        ({"early_stopping_rounds": 5}, "needs validation items"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_bad_parameters(answers, labels, parameters, message):
    with pytest.raises(InputError, match=message):
        TripletBoost(**parameters).fit(answers, labels)


def test_bad_arguments(answers, rows, labels):
    with pytest.raises(InputError, match="not ndarray"):
        TripletBoost(10, random_state=0).fit(rows, labels)
    with pytest.raises(InputError, match="both training and validation: 29"):
        TripletBoost(10, random_state=0).fit(answers, labels[:30], validation=labels[29:])


def test_labelled_items_that_the_source_lacks_are_dropped(model, answers, labels):
    with pytest.warns(DcompWarning, match="Left out 1 labelled item that.*77"):
        same = TripletBoost(300, random_state=0).fit(answers, labels[:30].to_dict() | {77: 5})
    assert_same_model(model, same)


def test_too_few_triplets(rows, labels, recwarn, monkeypatch):
    monkeypatch.setattr(Evidence, "noise", None)  # It would fit a space, for another warning.
    TripletBoost(10, via="answers", random_state=0).fit(
        simulated.table(rows[:350]), labels
    )  # 40 sqrt(40) = 253
    assert not [each for each in recwarn if "Too few" in str(each.message)]
    with pytest.warns(DcompWarning, match="Too few triplets.*= 253"):
        TripletBoost(10, via="answers", random_state=0).fit(
            simulated.table(np.tile(rows[:180], (10, 1))), labels
        )


def test_a_split_ignores_the_labels_and_keeps_an_item_whole():
    lists = pd.Series([[number % 3, 9] for number in range(50)])
    rest, aside = split_labels(lists, 0.3, random_state=4)
    assert (rest.index.nunique(), aside.index.nunique(), len(aside)) == (35, 15, 30)
    assert set(split_labels(pd.Series("x", range(49, -1, -1)), 0.3, random_state=4)[1].index) == set(
        aside.index
    )
    for share in (0.001, 1.0):
        with pytest.raises(InputError, match="share"):
            split_labels(lists, share)
