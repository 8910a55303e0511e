"""The choice between the answers and a space, and what a model with a space can do."""

import copy
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from dcomp import Space, TripletBoost
from dcomp.errors import DcompWarning, InputError
from dcomp.models.boosting import prediction, run, tuning
from dcomp.oracles import Points
from tests.boosting import simulated
from tests.boosting.simulated import assert_same_model
from tests.reference import boosting as naive

POINTS, LABELS = simulated.blobs(180)
OLD, LABELLED = 150, 100
ROWS = simulated.triplets(POINTS[:OLD], 5000)
TRAINING, NEW = LABELS[:LABELLED], LABELS[OLD:]


@pytest.fixture(scope="module")
def sparse():
    return simulated.table(ROWS)


@pytest.fixture(scope="module")
def through(sparse):
    return TripletBoost(600, random_state=0).fit(sparse, TRAINING)


@pytest.fixture
def fitted_once(through, monkeypatch):
    """Spares a test the fit of the same space. It lists the checkpoints that fits were given."""
    calls = []

    def fit(self, answers, features, checkpoint=None, storage_options=None):
        calls.append(checkpoint)
        return through.space_

    monkeypatch.setattr(Space, "fit", fit)
    return calls


def about_new_items(each):
    rows = simulated.triplets(POINTS, 100_000, seed=1)
    rows = pd.DataFrame(rows[(rows[:, 0] >= OLD) & (rows[:, 1:] < OLD).all(axis=1)])
    return simulated.table(rows.groupby(0).head(each).to_numpy())


def test_a_sparse_table_goes_through_a_space(through, sparse):
    assert (through.via_, through.space_.found_signal_) == ("space", True)
    assert "held-out items" in through.via_reason_
    assert through.score(sparse, LABELS[LABELLED:OLD]) >= 0.9
    assert through.trial_accuracy_ >= 0.9
    with pytest.warns(DcompWarning) as caught:
        plain = TripletBoost(100, via="answers", random_state=0).fit(sparse, TRAINING)
    assert any("learnt little" in str(each.message) for each in caught)
    assert any(f"leave {plain.predict(sparse).isna().sum()} of" in str(each.message) for each in caught)


def test_a_dense_table_gives_the_model_of_the_answers(model, answers, labels, fitted_once, caplog):
    with caplog.at_level("INFO", "dcomp"):
        auto = clone(model).fit(answers, labels[:30])
    assert (auto.via_, auto.space_, fitted_once) == ("answers", None, [])
    assert caplog.messages == [f"By the answers: {auto.via_reason_}."]
    assert_same_model(auto, TripletBoost(300, via="answers", random_state=0).fit(answers, labels[:30]))


def test_dense_labelled_items_do_not_hide_that_the_others_lack_answers(fitted_once):
    dense = simulated.triplets(POINTS[:30], 8000)
    model = TripletBoost(300, random_state=0).fit(simulated.table(np.vstack([dense, ROWS])), LABELS[:30])
    assert model.via_ == "space"
    assert "unknown" in model.via_reason_


@pytest.mark.filterwarnings("ignore::dcomp.errors.DcompWarning")
def test_the_published_rule_means_the_answers_unless_a_way_is_given(sparse, fitted_once):
    assert TripletBoost(50, votes="shared", random_state=0).fit(sparse, TRAINING).via_ == "answers"
    assert TripletBoost(50, votes="shared", via="auto", random_state=0).fit(sparse, TRAINING).via_ == "space"


def test_one_labelled_item_of_each_class_is_enough(sparse, fitted_once):
    typical = {int(POINTS[:OLD, label].argmax()): label for label in range(3)}
    assert TripletBoost(300, random_state=0).fit(sparse, typical).score(sparse, LABELS[:OLD]) >= 0.85


def test_the_attributes_are_those_of_any_model(through, model):
    assert through.items_.tolist() == list(range(LABELLED))
    assert (through.n_rounds_, through.best_round_, through.votes_.shape) == (600, 600, (600, 2, 3))
    assert list(through.history_) == list(model.history_)
    assert (through.history_["loss"] <= through.history_["bound"]).all()
    assert (LABELS[through.pairs_["first"]].to_numpy() != LABELS[through.pairs_["second"]].to_numpy()).all()
    assert "space" in through._repr_html_()


def test_a_space_as_the_source_gives_the_same_model(through, sparse):
    direct = clone(through).fit(through.space_, TRAINING)
    assert_same_model(direct, through)
    for source in (through.space_, None):
        pd.testing.assert_frame_equal(direct.predict_proba(source), through.predict_proba(sparse))


@pytest.mark.parametrize("similarity", ["distance", "dot"])
def test_scores_are_the_votes_of_the_sides_that_the_space_gives(through, sparse, similarity, monkeypatch):
    space = through.space_
    if space.similarity_ != similarity:
        space = Space(2, similarity=similarity, prior_weight=1).fit(sparse)
    model, others = TripletBoost(203, random_state=0).fit(space, TRAINING), range(LABELLED, OLD)
    sides = [naive.space_sides(space, others, *pair) for pair in model.pairs_.to_numpy()]
    scores = model.decision_function()
    np.testing.assert_allclose(scores, naive.scores(sides, model.votes_), atol=1e-12)
    monkeypatch.setattr(prediction, "_MOST_ITEMS_PER_TASK", 7)
    pd.testing.assert_frame_equal(model.decision_function(), scores, check_exact=True)


def test_explanations_sum_to_the_score_and_mark_what_was_inferred(through, sparse):
    reasons = through.explain(sparse, label=1, top=600)
    np.testing.assert_allclose(reasons.groupby("item")["weight"].sum(), through.decision_function(sparse)[1])
    votes = pd.Series(1, pd.MultiIndex.from_arrays(ROWS.T)).groupby(level=[0, 1, 2]).sum().to_dict()
    triplets = reasons[["item", "near", "far"]].to_numpy()
    collected = [votes.get((a, b, c), 0) > votes.get((a, c, b), 0) for a, b, c in triplets]
    assert 0 < sum(collected) < len(reasons)
    assert (~reasons["inferred"]).tolist() == collected
    heaviest = reasons.sort_values("weight", key=abs, ascending=False, kind="stable").groupby("item").head(3)
    pd.testing.assert_frame_equal(
        through.explain(sparse, label=1, top=3), heaviest.sort_index().reset_index(drop=True)
    )
    assert through.explain(top=1)["inferred"].all()


def test_new_items_get_labels_from_a_few_answers_and_less_certain_ones_from_fewer(through):
    many, few = about_new_items(25), about_new_items(2)
    assert through.score(many, NEW) >= 0.85
    certain, doubtful = (through.predict_proba(table, NEW.index).max(axis=1) for table in (many, few))
    assert doubtful.mean() < certain.mean() - 0.15
    assert len(through.space_.items) == OLD


def test_new_items_may_have_ids_of_another_kind(through):
    table = about_new_items(25)
    frame = table.to_frame().compute()[["anchor", "near", "far"]].astype(str)
    renamed = type(table).from_frame(frame.assign(anchor="new " + frame["anchor"]), kind="triplet")
    assert through.score(renamed, NEW.rename(lambda item: f"new {item}")) >= 0.85


@pytest.mark.slow
def test_worker_processes_change_nothing(through, client):
    again = clone(through).fit(simulated.table(ROWS, npartitions=3), TRAINING)
    assert_same_model(again, through)
    assert again.score(about_new_items(25), NEW) >= 0.85
    assert not again.explain(simulated.table(ROWS, npartitions=3), top=600)["inferred"].all()


def test_items_that_nothing_is_known_of_are_unknown(through, sparse):
    with pytest.warns(DcompWarning, match="1 item is not in the comparisons"):
        rows = through.predict_top(sparse, [999, 120], probabilities=True)
    assert rows[["label", "probability"]].isna().to_numpy().tolist() == [[True, True], [False, False]]
    with pytest.warns(DcompWarning, match="none of the items that the model knows"):
        assert through.predict(simulated.table(ROWS[:20] + 1000)).isna().all()


@pytest.mark.slow
def test_features_label_items_without_answers(sparse, tmp_path):
    features = pd.DataFrame(POINTS)
    TripletBoost(300, random_state=0).fit(sparse, TRAINING, features=features[:OLD]).save(tmp_path / "model")
    model = TripletBoost.load(tmp_path / "model")
    predicted = model.predict(features=features[OLD:])
    assert predicted.index.tolist() == NEW.index.tolist()
    assert (predicted == NEW).mean() >= 0.9
    given = TripletBoost(300, random_state=0).fit(sparse, TRAINING, space=model.space_)
    assert_same_model(given, model)
    assert given.via_reason_ == "only a space can use features"
    with pytest.raises(InputError, match="`space=` is fitted already"):
        given.fit(sparse, TRAINING, space=model.space_, features=features)
    with pytest.raises(InputError, match="Pass `features=` again"):
        model.set_params(warm_start=True).fit(sparse, TRAINING)


def test_the_file_and_a_pickle_hold_the_space(through, model, tmp_path):
    through.save(tmp_path / "space")
    model.save(tmp_path / "answers")
    assert [(tmp_path / name).read_bytes()[:14] for name in ("answers", "space")] == [
        b"dcomp-model 1\n",
        b"dcomp-model 2\n",
    ]
    for twin in (TripletBoost.load(tmp_path / "space"), pickle.loads(pickle.dumps(through))):
        assert_same_model(twin, through)
        pd.testing.assert_frame_equal(twin.predict_proba(), through.predict_proba(), check_exact=True)


def test_a_warm_start_keeps_its_way_and_its_space(through, sparse, answers, labels, fitted_once, tmp_path):
    TripletBoost(137, random_state=0).fit(sparse, TRAINING).save(tmp_path / "model")
    warm = TripletBoost.load(tmp_path / "model").set_params(n_rounds=600, warm_start=True)
    assert_same_model(warm.fit(simulated.table(ROWS[::-1], npartitions=3), TRAINING), through)
    pd.testing.assert_frame_equal(warm.predict_proba(), through.predict_proba())
    assert len(fitted_once) == 1
    with pytest.raises(InputError, match='has `via="space"`, and keeps that way'):
        warm.set_params(via="answers").fit(sparse, TRAINING)
    plain = TripletBoost(50, warm_start=True, random_state=0).fit(answers, labels[:30])
    unrelated = TRAINING.where(TRAINING.index < 30, np.random.default_rng(0).integers(3, size=LABELLED))
    with warnings.catch_warnings(action="ignore"):
        # It stays with the answers even where they are too few, and is refused if it then learns nothing.
        with pytest.raises(InputError, match=r'learnt little.*With `via="answers"`, it is trained'):
            plain.set_params(n_rounds=60).fit(sparse, unrelated)
        assert plain.set_params(via="answers").fit(sparse, TRAINING).via_ == "answers"
    assert len(fitted_once) == 1


def test_a_given_space_replaces_a_warm_starts_and_not_a_checkpoints(through, sparse, tmp_path):
    other = Space(2, similarity="distance", prior_weight=1).fit(sparse)
    warm = copy.copy(through).set_params(n_rounds=610, warm_start=True).fit(sparse, TRAINING, space=other)
    pd.testing.assert_frame_equal(warm.space_.embedding_, other.embedding_)
    through.save(tmp_path / "checkpoint")
    with pytest.raises(InputError, match="its space differs"):
        clone(through).fit(sparse, TRAINING, space=other, checkpoint=tmp_path / "checkpoint")


def test_a_warm_start_on_new_answers_refits_the_space(through):
    warm = pickle.loads(pickle.dumps(through)).set_params(n_rounds=700, warm_start=True)
    warm.fit(simulated.table(np.vstack([ROWS, simulated.triplets(POINTS, 2000)])), TRAINING)
    pd.testing.assert_frame_equal(warm.pairs_[:600], through.pairs_)
    assert warm.score(None, NEW) >= 0.85


def test_an_interrupted_run_resumes_with_its_space(through, sparse, fitted_once, monkeypatch, tmp_path):
    path, boost = tmp_path / "checkpoint", run.boost

    def boost_once(constants, state, answers, n_rounds):
        if n_rounds != 600:  # a trial
            yield from boost(constants, state, answers, n_rounds)
            return
        yield next(boost(constants, state, answers, n_rounds))
        raise KeyboardInterrupt

    Path(f"{path}.space-fit").touch()
    with monkeypatch.context() as patched:
        patched.setattr(run, "boost", boost_once)
        with pytest.raises(KeyboardInterrupt):
            clone(through).fit(sparse, TRAINING, checkpoint=path)
    assert TripletBoost.load(path).n_rounds_ == 100
    with pytest.raises(InputError, match="labels or comparisons differ"):
        clone(through).fit(simulated.table(ROWS[:, [0, 2, 1]]), TRAINING, checkpoint=path)
    with pytest.raises(InputError, match='another run: it has `via="space"`'):
        clone(through).set_params(via="answers").fit(sparse, TRAINING, checkpoint=path)
    assert_same_model(clone(through).fit(sparse, TRAINING, checkpoint=path), through)
    assert fitted_once == [f"{path}.space-fit"]
    assert list(tmp_path.iterdir()) == [path]


def test_many_labelled_items_are_sampled_with_every_label(through, monkeypatch, tmp_path):
    monkeypatch.setattr(tuning, "MOST_BOOSTED", 20)
    monkeypatch.setattr(tuning, "FEWEST_OF_A_LABEL", 2)
    TripletBoost(300, random_state=0).fit(through.space_, TRAINING.to_dict() | {0: 7}).save(
        tmp_path / "model"
    )
    model = TripletBoost.load(tmp_path / "model")
    used = np.unique(model.pairs_)
    assert 0 in used
    assert len(used) <= 21
    assert (len(model.items_), len(model.predict())) == (LABELLED, OLD - LABELLED)


def test_early_stopping_through_a_space(through):
    model = TripletBoost(50_000, early_stopping_rounds=100, random_state=0)
    model.fit(through.space_, TRAINING, validation=LABELS[LABELLED:OLD])
    assert model.best_round_ < model.n_rounds_ < 50_000
    assert 1 - model.score(None, LABELS[LABELLED:OLD]) == pytest.approx(
        model.history_["validation_error"].min()
    )


@pytest.mark.slow
def test_coin_flips_are_called_so():
    flips = simulated.table(simulated.triplets(POINTS[:40], 2500, flip=0.5))
    with pytest.warns(DcompWarning, match="found nothing"), pytest.raises(InputError, match="from guesses"):
        TripletBoost(300, random_state=0).fit(flips, LABELS[:30])
    with pytest.warns(DcompWarning, match="guesses"):
        model = TripletBoost(300, via="answers", random_state=0).fit(flips, LABELS[:30])
    assert model.predict_proba(flips).max(axis=1).mean() < 0.55
    with pytest.warns(DcompWarning) as caught:
        model = TripletBoost(300, via="space", random_state=0).fit(flips, LABELS[:30])
    assert any("every item unknown" in str(each.message) for each in caught)
    assert model.predict(flips).isna().all()


def test_labels_that_the_answers_say_nothing_about(through):
    unrelated = dict(enumerate(np.random.default_rng(0).integers(2, size=100)))
    with pytest.raises(InputError, match="learnt little or nothing"):
        TripletBoost(300, random_state=0).fit(through.space_, unrelated)
    with pytest.warns(DcompWarning, match="learnt little or nothing"):
        model = TripletBoost(300, via="space", random_state=0).fit(through.space_, unrelated)
    assert model.predict_proba().max(axis=1).mean() < 0.6


def test_a_much_repeated_question_counts_once(rows, labels, recwarn):
    own = labels[:30]
    row = next(row for row in rows if row.max() < 30 and own[row[1]] != own[row[2]])
    twice, often = (
        TripletBoost(300, random_state=0).fit(simulated.table(np.vstack([rows, [row] * n])), own)
        for n in (2, 500)
    )
    assert often.via_ == "answers"
    np.testing.assert_array_equal(often.votes_, twice.votes_)
    assert not [each for each in recwarn if "cap_repeats" in str(each.message)]


@pytest.mark.filterwarnings("ignore:The space found nothing")
def test_too_few_triplets_in_which_a_space_finds_nothing_are_refused():
    with pytest.raises(InputError, match="Too few triplets"):
        TripletBoost(10, random_state=0).fit(
            simulated.table(simulated.triplets(POINTS[:30], 30)), LABELS[:30]
        )


def test_sources_that_a_way_cannot_use(through, model, sparse):
    features = pd.DataFrame(POINTS)
    for parameters, source, given, message in [
        ({"via": "space"}, Points(POINTS), None, "fitted to a table of answers, not to Points"),
        ({"via": "answers"}, through.space_, None, "holds no collected answers"),
        ({"via": "answers"}, sparse, features, "Only a space uses features"),
        ({}, through.space_, features, "needs a table of answers"),
    ]:
        with pytest.raises(InputError, match=message):
            TripletBoost(10, **parameters).fit(source, TRAINING, features=given)
    with pytest.raises(InputError, match="needs answers about the items"):
        model.predict()
    with pytest.raises(InputError, match="trained with them"):
        model.predict(sparse, features=features)
    with pytest.raises(InputError, match="fitted without features"):
        through.predict(features=features)
