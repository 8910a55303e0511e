import dask
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cosine
from scipy.special import softmax

import dcomp
from dcomp import Comparisons, DcompWarning, Embedding, InputError, evaluate
from dcomp.base.runtime.tasks import compute
from dcomp.data.table import question_sample, shuffle, tally
from dcomp.data.table.ids import codes_of
from dcomp.models.evaluation import candidates as forms
from dcomp.models.evaluation.front import in_words
from dcomp.oracles import Active, Points, Ratings
from tests.reference import evaluation as naive
from tests.reference import trees as naive_trees

KINDS = ["triplet", "quadruplet", "most-central", "odd-one-out", "ranked picks", "unranked picks"]
POINTS = np.random.default_rng(0).normal(size=(7, 3))
GRID = np.round(POINTS)
TREE = dcomp.Tree(linkage(POINTS, "average"))


def between(points):
    return lambda a, b: np.linalg.norm(points[a] - points[b])


def leaves_under(a, b):
    return min(len(cluster) for cluster in naive_trees.clusters_made(TREE.linkage) if {a, b} <= cluster)


class Softmax:
    """What `evaluate` needs of a space, with probabilities that a test can work out."""

    def __init__(self, points, fitted_to=None):
        self.embedding_ = points
        nothing = question_sample.QuestionSample(np.zeros(0, np.uint64))
        self.questions = compute(question_sample.sample_questions(fitted_to)) if fitted_to else nothing

    def candidate(self, items):
        codes = codes_of(pd.RangeIndex(len(self.embedding_)), items)
        probabilities = Softmax(self.embedding_[codes]).probabilities
        return forms.Candidate("probability", codes >= 0, None, probabilities, self.questions)

    def probabilities(self, first, second, farthest=False):
        distances = np.linalg.norm(self.embedding_[first] - self.embedding_[second], axis=2)
        return softmax(distances if farthest else -distances, axis=1)


@pytest.fixture(autouse=True)
def _softmax_counts_as_a_space(monkeypatch):
    def candidate(given, items, usual=forms._candidate):
        return given.candidate(items) if isinstance(given, Softmax) else usual(given, items)

    monkeypatch.setattr(forms, "_candidate", candidate)


def embedding_of(points):
    model = Embedding()
    model.embedding_ = pd.DataFrame(points)
    return model


def random_answers(kind, seed=0, size=300):
    """A table with votes and repeats, and each of its answers as the reference's trial."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 3, size)
    if "picks" not in kind:
        rows = [tuple(rng.choice(7, 4 if kind == "quadruplet" else 3, replace=False)) for _ in counts]
        table = Comparisons.from_array(np.array(rows), kind, counts=counts, npartitions=3)
        trials = [naive.trial_of(kind, row) for row in rows]
    else:
        ranked, shown = (
            kind == "ranked picks",
            [list(rng.choice(7, rng.integers(3, 7), replace=False)) for _ in counts],
        )
        picks = [
            list(rng.choice(len(row) - 1, rng.integers(1, len(row) - 1), replace=False)) for row in shown
        ]
        table = Comparisons.from_choices(
            [row[0] for row in shown],
            [row[1:] for row in shown],
            [[row[1 + at] for at in own] for row, own in zip(shown, picks, strict=True)],
            ranked=ranked,
            counts=counts,
            padding=None,
        )
        trials = [
            ([(row[0], item) for item in row[1:]], own, ranked, False)
            for row, own in zip(shown, picks, strict=True)
        ]
    return table, [trial for trial, count in zip(trials, counts, strict=True) for _ in range(count)]


def candidates():
    return {
        "space": Softmax(POINTS),
        "other space": Softmax(GRID),
        "embedding": embedding_of(POINTS[:, :2]),
        "features": pd.DataFrame(POINTS)[::-1],
        "tree": TREE,
        "grid": Points(GRID),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_follows_its_definition(kind):
    table, trials = random_answers(kind)
    found = evaluate(candidates(), table)
    repeated = [trial for repeats in naive.by_question(trials) if len(repeats) > 1 for trial in repeats]
    distances = {
        "space": between(POINTS),
        "embedding": between(POINTS[:, :2]),
        "features": lambda a, b: cosine(POINTS[a], POINTS[b]),
        "tree": leaves_under,
        "grid": between(GRID),
    }
    for name, distance in distances.items():
        row = found.loc[name]
        assert row.accuracy == pytest.approx(np.mean([naive.accuracy(trial, distance) for trial in trials]))
        assert row.repeated_accuracy == pytest.approx(
            np.mean([naive.accuracy(trial, distance) for trial in repeated])
        )
        assert row.difference == pytest.approx(row.accuracy - found.accuracy["space"])
        assert row.accuracy_low < row.accuracy < row.accuracy_high
    row, chances = found.loc["space"], [naive.chance(trial) for trial in trials]
    assert row.log_loss == pytest.approx(
        np.mean([naive.log_loss(trial, between(POINTS)) for trial in trials])
    )
    assert found.log_loss_difference["other space"] == pytest.approx(
        found.log_loss["other space"] - row.log_loss
    )
    assert found.log_loss.notna().tolist() == [True, True, False, False, False, False]
    assert (row.chance, row.chance_log_loss) == pytest.approx((np.mean(chances), -np.mean(np.log(chances))))
    assert (row.ceiling_low, row.ceiling_high) == pytest.approx(naive.ceiling(trials))
    counts = len(trials), len(naive.by_question(trials)), len(repeated), 0
    assert (row.answers, row.questions, row.repeated_answers, row.left_out) == counts
    assert embedding_of(POINTS[:, :2]).score(table) == pytest.approx(found.accuracy["embedding"])


@pytest.mark.parametrize("kind", ["odd-one-out", "unranked picks"])
def test_partitions_and_conversions_change_no_bit(kind, monkeypatch):
    table, _ = random_answers(kind)
    expected, score = evaluate(candidates(), table), embedding_of(POINTS).score(table)
    monkeypatch.setattr(shuffle, "ROWS_AT_ONCE", 150)
    for same in (table.repartition(5), table.to_kind("quadruplet")):
        pd.testing.assert_frame_equal(evaluate(candidates(), same), expected, check_exact=True)
        assert embedding_of(POINTS).score(same) == score


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["most-central", "ranked picks"])
def test_worker_processes_change_no_bit(kind, client, monkeypatch):
    table, _ = random_answers(kind)
    with dask.config.set(scheduler="sync"):
        expected = evaluate(candidates(), table)
    monkeypatch.setattr(shuffle, "ROWS_AT_ONCE", 150)
    pd.testing.assert_frame_equal(evaluate(candidates(), table), expected, check_exact=True)


def test_an_oracle_without_distances_is_asked():
    ratings = pd.DataFrame({"user": 1, "item": range(7), "rating": GRID[:, 0]})
    found = evaluate(
        {"ratings": Ratings(ratings), "points": Points(GRID[:, 0])}, random_answers("odd-one-out")[0]
    )
    assert found.accuracy["ratings"] == pytest.approx(found.accuracy["points"])


def test_coin_flips_asked_twice_have_a_majority_of_three_quarters():
    rng = np.random.default_rng(0)
    oracle = Points(rng.normal(size=(60, 2)))
    row = evaluate(oracle, oracle.sample("triplet", 20_000, flip=0.5, repeats=2)).loc["points"]
    assert (row.ceiling_low, row.ceiling_high, row.accuracy) == pytest.approx((0.5, 0.75, 0.5), abs=0.01)
    assert row.accuracy_low < row.chance == 0.5 < row.accuracy_high


def test_without_repeats_there_is_no_ceiling():
    row = evaluate(TREE, Points(POINTS).sample("triplet", 50)).loc["tree"]
    assert row[["ceiling_low", "ceiling_high", "repeated_accuracy", "fitted_questions"]].isna().all()
    assert in_words(row).startswith(f"{row.accuracy:.1%} of 50 answers (95% interval")
    assert in_words(row).endswith("chance is 50.0%)")


def test_all_are_judged_on_the_items_that_all_have():
    table, trials = random_answers("triplet")
    features = pd.DataFrame(POINTS * (np.arange(7) != 5)[:, None]).rename_axis("item").reset_index()[:6]
    with pytest.warns(DcompWarning, match=r'Left out \d+ of \d+ answers.*"some" lacks 5, 6'):
        found = evaluate({"all": Points(POINTS), "some": features}, table, baseline="some")
    kept = [trial for trial in trials if np.max(trial[0]) < 5]
    assert found.answers.tolist() == [len(kept)] * 2
    assert found.left_out["all"] == len(trials) - len(kept)
    assert found.accuracy["all"] == pytest.approx(
        np.mean([naive.accuracy(trial, between(POINTS)) for trial in kept])
    )
    assert found.difference_high["some"] == 0 < found.difference_high["all"]


@pytest.mark.parametrize("kind", KINDS)
def test_questions_that_a_space_was_fitted_to_are_named(kind, recwarn):
    table, trials = random_answers(kind, size=40)
    training, test = next(iter(table.folds(2)))
    space = Softmax(POINTS, training.to_kind("quadruplet"))
    assert evaluate(space, test).fitted_questions.item() == 0
    assert not recwarn
    fitted = len(naive.by_question(trials)) - evaluate(space, test).questions.item()
    with pytest.warns(DcompWarning, match=f"fitted to {fitted} of these {len(naive.by_question(trials))} q"):
        evaluate(space, table)


def test_a_question_is_recognised_among_other_items_and_answered_another_way():
    space = Softmax(POINTS, Comparisons.from_array([["2", "4", "6"], ["x", "4", "2"]], "odd-one-out"))
    with pytest.warns(DcompWarning, match="fitted to 1 of these 2 questions"):
        evaluate(space, Comparisons.from_array([[6, 2, 4], [0, 1, 2]], "odd-one-out"))


def test_the_hashes_that_model_files_hold_never_change():
    table = Comparisons.from_array([["a", "b", "7"]], "triplet")
    assert compute(question_sample.sample_questions(table)).hashes.tolist() == [2373144824789311315]


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_large_fit_is_recognised_from_a_sample_of_its_questions(monkeypatch, repeats):
    monkeypatch.setattr(question_sample, "MOST_QUESTIONS", 500)
    points = np.random.default_rng(0).normal(size=(40, 2))
    training, both = (
        Points(points).sample("triplet", n, repeats=repeats, npartitions=2) for n in (5000, 10_000)
    )
    space = Softmax(points, training)
    assert np.array_equal(space.questions.hashes, Softmax(points, training.repartition(9)).questions.hashes)
    with pytest.warns(DcompWarning, match="fitted to about"):
        assert evaluate(space, both).fitted_questions.item() == pytest.approx(5000, rel=0.15)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "nothing to evaluate"),
        ({"x": POINTS}, '"x".*not ndarray'),
        (Embedding(), "not fitted"),
        (dcomp.Hierarchy(), "not fitted"),
        (Active(Points(POINTS)), "active oracle"),
        (pd.DataFrame(POINTS).where(POINTS < 1), "features hold NaN in row"),
        (pd.DataFrame(POINTS).assign(name="car"), "table of numbers"),
        (pd.DataFrame(POINTS, index=[0, 0, 1, 2, 3, 4, 5]), "repeated: 0"),
        (pd.DataFrame(POINTS, index=list("abcdefg")), "match no item"),
        (pd.DataFrame(POINTS[:2]), 'No answer.*"features" lacks 2, 3'),
        (pd.DataFrame(), "empty"),
    ],
)
def test_bad_candidates_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        evaluate(given, random_answers("triplet")[0])


def test_bad_answers_and_baselines_are_refused():
    table = random_answers("triplet")[0]
    with pytest.raises(InputError, match="candidates first"):
        evaluate(table, TREE)
    with pytest.raises(InputError, match='baseline "oak"'):
        evaluate(TREE, table, baseline="oak")
    with pytest.raises(InputError, match="no answers"):
        evaluate(TREE, table.sample(1e-9))


@pytest.mark.parametrize("kind", KINDS)
def test_an_item_is_judged_on_the_answers_that_show_it(kind, monkeypatch):
    monkeypatch.setattr(shuffle, "ROWS_AT_ONCE", 200)
    table, trials = random_answers(kind)
    found = evaluate({"space": Softmax(POINTS), "tree": TREE}, table, by="item")
    assert found.index.names == ["candidate", "item"]
    for item in 0, 6:
        own = [trial for trial in trials if item in np.ravel(trial[0])]
        space, tree = found.loc["space", item], found.loc["tree", item]
        assert (tree.answers, tree.questions) == (len(own), len(naive.by_question(own)))
        for value, measure, *distance in [
            (tree.accuracy, naive.accuracy, leaves_under),
            (tree.accuracy - tree.difference, naive.accuracy, between(POINTS)),
            (space.log_loss, naive.log_loss, between(POINTS)),
            (tree.chance, naive.chance),
        ]:
            assert value == pytest.approx(np.mean([measure(each, *distance) for each in own]), abs=1e-5)


@pytest.mark.parametrize("kind", ["odd-one-out", "ranked picks"])
def test_a_value_of_a_column_is_judged_as_its_rows_alone_would_be(kind):
    rng = np.random.default_rng(0)
    rows = np.array([rng.choice(7, 4, replace=False) for _ in range(200)])
    rater = np.append(rng.choice(["ann", "bo", None], 199), "once")
    if kind == "ranked picks":
        table = Comparisons.from_choices(rows[:, 0], rows[:, 1:], 2, ranked=True, raters=rater)
    else:
        frame = pd.DataFrame(rows[:, :3], columns=["odd", "other1", "other2"]).assign(rater=rater)
        table = Comparisons.from_frame(frame, kind, rater="rater", npartitions=3)
    found = evaluate(candidates(), table, by="rater", baseline="other space")
    assert found.loc["tree"].answers.sum() == 200
    for name in "bo", "once":
        alone = evaluate(candidates(), table.where(("rater", "==", name)), baseline="other space")
        pd.testing.assert_frame_equal(found.xs(name, level="rater"), alone[found.columns], atol=1e-5)
    with pytest.raises(InputError, match='carries no column "country"'):
        evaluate(TREE, table, by="country")


@pytest.mark.parametrize("kind", KINDS[:4])
def test_disagreements_follow_their_definition(kind, monkeypatch):
    monkeypatch.setattr(tally, "ROWS_TO_TALLY_AT_ONCE", 200)
    table, trials = random_answers(kind)
    for candidate, distance in (Softmax(POINTS), between(POINTS)), (TREE, leaves_under):
        found = dcomp.disagreements(candidate, table, top=1000)
        expected = naive.severities(trials, distance)
        assert found.severity.tolist() == pytest.approx(expected)
        assert dcomp.disagreements(candidate, table, top=7).equals(found.head(7))
        for row in found.head(7).itertuples(index=False):
            ids = row[: found.columns.get_loc("votes") - ("predicted" in found)]
            assert naive.accuracy(naive.trial_of(kind, ids), distance) == 0
            if "predicted" in found:
                anchor = ids[: kind == "triplet"]
                own = (*anchor, row.predicted, *{*ids} - {*anchor, row.predicted})
                assert naive.accuracy(naive.trial_of(kind, own), distance) > 0


def test_a_misplaced_item_is_the_worst_and_leads_the_disagreements():
    points = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3))).rename(index="item {}".format)
    table = Points(points).sample("triplet", 3000)
    assert dcomp.disagreements(Points(points), table).empty
    points.loc["item 7"] *= -3
    assert evaluate(Points(points), table, by="item").accuracy_high.idxmin() == ("points", "item 7")
    assert dcomp.disagreements(Points(points), table).eq("item 7").any(axis=1).tolist() == [True] * 100
    with pytest.warns(DcompWarning, match="lacks item 7"):
        assert dcomp.disagreements(Points(points.drop("item 7")), table).empty


def test_a_single_feature_is_judged_by_distance():
    sizes = pd.DataFrame({"size": 2.0 ** np.arange(7)})
    row = evaluate(sizes, Points(sizes).sample("triplet", 50)).iloc[0]
    assert (row.accuracy, row.judged_by) == (1, "distance")


def test_things_has_its_published_ceiling(shared):
    rows = np.loadtxt(shared / "data/things/test_triplets.csv", int)
    frame = pd.DataFrame(rows[:, :3] - 1, columns=["a", "b", "c"]).assign(odd=rows[:, 3])
    table = Comparisons.from_frame(
        frame, "odd-one-out", columns=["a", "b", "c"], choice="odd", choice_values=[1, 2, 3]
    )
    row = evaluate(pd.DataFrame(np.load(shared / "data/things/clip.npy")), table).iloc[0]
    assert round(row.ceiling_high, 3) == 0.672
    assert row.chance < row.repeated_accuracy < row.ceiling_low < row.ceiling_high


def test_random_answers_about_three_items_score_a_third():
    points = np.random.default_rng(0).normal(size=(60, 2))
    for kind in ("odd-one-out", "most-central"):
        answers = Points(points).sample(kind, 20_000, flip=2 / 3)
        assert embedding_of(points).score(answers) == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["most-central", "ranked picks"])
def test_a_saved_space_is_judged_by_its_own_probabilities_and_knows_its_questions(kind, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 2))
    if kind == "most-central":
        table = Points(points).sample(kind, 3000, flip=0.1)
    else:
        shown = np.array([rng.choice(30, 5, replace=False) for _ in range(1500)])
        distances = np.linalg.norm(points[shown[:, 1:]] - points[shown[:, :1]], axis=2)
        order = np.argsort(distances + rng.gumbel(size=distances.shape) / 4)
        table = Comparisons.from_choices(
            shown[:, 0], np.take_along_axis(shown[:, 1:], order, 1), 2, ranked=True
        )
    training, test = table.split(0.3)
    dcomp.Space(2, similarity="distance").fit(training).save(tmp_path / "a.space")
    space = dcomp.Space.load(tmp_path / "a.space")
    row = evaluate({"truth": Points(points), "space": space}, test).loc["space"]
    assert row.fitted_questions == 0
    assert row.difference == pytest.approx(0, abs=0.06)
    assert row.log_loss_high < row.chance_log_loss
    if kind == "most-central":
        assert row.log_loss == pytest.approx(-np.log(space.predict_proba(test).compute()).mean(), rel=1e-4)
    with pytest.warns(DcompWarning, match="was fitted to"):
        row = evaluate(space, training).loc["space"]
    assert row.fitted_questions == row.questions


def test_points_without_ids_must_not_look_shifted():
    points = np.random.default_rng(0).normal(size=(12, 2))
    table = Points(points, ids=range(1, 13)).sample("triplet", 200)
    with pytest.raises(InputError, match=r"a shift by one.*`ids=`"):
        evaluate(Points(points), table)
    assert evaluate(Points(points, ids=range(1, 13)), table).accuracy.iloc[0] == 1
