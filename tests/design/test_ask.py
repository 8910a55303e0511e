import json
import warnings
from dataclasses import replace

import dask
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import spearmanr

import dcomp
from dcomp.data.table.kinds import possible_questions
from dcomp.models.design.balanced import balanced, fewest_to_connect
from dcomp.models.design.information import SHAPES, for_kernels, information
from dcomp.models.design.questions import hashes_of, is_sound, uniform
from dcomp.models.evidence.facts import Evidence
from dcomp.models.space.estimator import posterior_of
from dcomp.models.space.posterior import Link, Posterior
from dcomp.oracles import Points
from tests.design.simulated import answered, shown_in
from tests.reference.design import mutual_information
from tests.table.strategies import SIMILARITY_KINDS

POINTS = np.random.default_rng(0).normal(size=(40, 2))


def table_of(trials, **options):
    return dcomp.Comparisons.from_frame(trials, "triplet", **options)


def distinct(trials, kind="triplet"):
    return set(hashes_of(shown_in(trials).astype(np.int32), kind).tolist())


def quick_space(answers):
    return dcomp.Space(2, similarity="distance", prior_weight=0.7).fit(answers)


@pytest.fixture(scope="module")
def pilot():
    trials = answered(dcomp.ask(items=30, n_questions=1500), POINTS, 0.05)
    return trials, table_of(trials), quick_space(table_of(trials))


@pytest.fixture(scope="module")
def second(pilot):
    trials = dcomp.ask(pilot[1], n_questions=3000, raters=5, random_share=0.2, space=pilot[2])
    return answered(trials, POINTS, 0.05)


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
@pytest.mark.parametrize("n_items", [3, 4, 7, 16, 101])
def test_a_first_design_is_balanced_connected_and_without_repeats(kind, n_items):
    fewest, total = fewest_to_connect(kind, n_items), possible_questions(kind, n_items)
    for count in {min(each, total) for each in (fewest, fewest + 1, n_items, 12 * n_items)}:
        questions = balanced(kind, n_items, count, np.random.default_rng(count))
        assert is_sound(questions, kind).all()
        assert len(set(hashes_of(questions, kind))) == count
        assert np.ptp(np.bincount(questions.ravel(), minlength=n_items)) <= (1 if n_items > 100 else 2)
        links = np.ones(questions.size), (questions[:, 0].repeat(questions.shape[1]), questions.ravel())
        assert connected_components(coo_array(links, (n_items, n_items)), directed=False)[0] == 1


def test_a_first_list_has_the_users_ids_on_balanced_sides():
    names = [f"item {number}" for number in range(50)]
    trials = dcomp.ask(items=names, n_questions=1000)
    assert list(trials.columns) == ["anchor", "left", "right", "choice", "purpose"]
    assert trials["choice"].isna().all()
    assert trials["anchor"].value_counts().to_dict() == dict.fromkeys(names, 20)
    assert (trials["left"].value_counts() - trials["right"].value_counts()).abs().max() <= 2
    assert trials.equals(dcomp.ask(items=names[::-1], n_questions=1000))
    assert not trials.equals(dcomp.ask(items=names, n_questions=1000, random_state=1))


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
def test_raters_get_equal_parts_whose_catch_trials_find_the_careless(kind):
    trials = dcomp.ask(items=40, n_questions=603, kind=kind, raters=["ann", "bo", "cy"])
    counts = pd.crosstab(trials["rater"], trials["purpose"])
    assert counts.drop_duplicates().to_dict("records") == [{"catch": 10, "random": 171, "shared": 20}]
    assert len(distinct(trials[trials["purpose"] == "shared"], kind)) == 20
    assert len(distinct(trials[trials["purpose"] != "catch"], kind)) == 20 + 3 * 171
    trials = answered(trials, POINTS)
    trials.loc[trials["rater"] == "bo", "choice"] = "left"
    with pytest.warns(dcomp.DcompWarning, match="Skipped 30 of"):
        dcomp.Comparisons.from_frame(trials.drop(columns="purpose"), kind)
    with warnings.catch_warnings(action="error", category=dcomp.DcompWarning):
        table = dcomp.Comparisons.from_frame(trials, kind)
    quality = dcomp.rater_quality(table)
    assert quality["failed_catch_trials"][["ann", "cy"]].tolist() == [0, 0]
    assert "fails catch trials" in quality["concerns"]["bo"]


@pytest.mark.parametrize("kind", SIMILARITY_KINDS)
@pytest.mark.parametrize("dot", [False, True])
def test_the_score_of_a_question_ranks_as_mutual_information_does(kind, dot):
    random = np.random.default_rng(0)
    means, variances = random.normal(size=(60, 3)), random.uniform(0.003, 0.05, (60, 3))
    posterior = Posterior.of(means, variances, link=Link(dot, 2.0, 0.6), lapse=0.1)
    questions = uniform(kind, 60, 150, random)
    fast, exact = (
        information(for_kernels(posterior), SHAPES[kind], questions),
        mutual_information(posterior, kind, questions),
    )
    assert spearmanr(fast, exact).statistic > 0.97


def test_chosen_questions_are_new_and_close_and_do_not_depend_on_partitions(pilot, second):
    trials, _, space = pilot
    singles = second[second["purpose"].isin(["chosen", "random"])]
    assert len(distinct(singles) - distinct(trials)) == len(singles) == 2550
    near, far = (
        np.linalg.norm(POINTS[second["anchor"]] - POINTS[second[side]], axis=1) for side in ("left", "right")
    )
    gaps = pd.Series(abs(near - far)).groupby(second["purpose"]).median()
    assert gaps["chosen"] < gaps["random"] / 2
    again = dcomp.ask(
        table_of(trials[::-1], npartitions=3), n_questions=3000, raters=5, random_share=0.2, space=space
    )
    assert again.drop(columns="choice").equals(second.drop(columns="choice"))
    assert set(dcomp.ask(second, n_questions=20, raters=2, space=space)["rater"]) == {6, 7}


@pytest.mark.slow
def test_workers_choose_the_same_questions(pilot, client):
    options = {"n_questions": 5000, "space": pilot[2]}
    on_cluster = dcomp.ask(table_of(pilot[0], npartitions=3), **options)
    race = dcomp.ask(table_of(pilot[0], npartitions=3), n_questions=500, goal="outliers")
    with dask.config.set(scheduler="threads"):
        assert on_cluster.equals(dcomp.ask(pilot[1], **options))
        assert race.equals(dcomp.ask(pilot[1], n_questions=500, goal="outliers"))


def test_a_space_that_barely_knows_a_dimension_chooses_among_fewer_questions(pilot):
    from dcomp.models.design.informative import candidates_for

    model = posterior_of(pilot[2])
    spreads = np.broadcast_to(model.means.var(axis=0), model.means.shape)
    weak_last = np.where(np.arange(model.n_components) == model.n_components - 1, 0.5, 1e-4)
    found = [candidates_for(replace(model, variances=spreads * share)) for share in (1e-4, 0.1, weak_last)]
    assert found == [150, pytest.approx(44, abs=1), pytest.approx(12, abs=1)]


def test_new_items_come_first_and_dropped_ones_not_at_all(pilot):
    options = {"items": range(2, 35), "random_share": 0, "space": pilot[2]}
    trials = dcomp.ask(pilot[1], n_questions=50, **options)
    assert trials["anchor"].value_counts().to_dict() == dict.fromkeys(range(30, 35), 10)
    assert trials[["left", "right"]].isin(range(2, 30)).all().all()
    with pytest.warns(dcomp.DcompWarning, match="2 items must wait"):
        dcomp.ask(pilot[1], n_questions=3, **options)


def test_the_last_questions_are_found_and_no_more(pilot):
    trials = answered(dcomp.ask(items=8, n_questions=160), POINTS)
    rest = dcomp.ask(trials, n_questions=8, space=pilot[2])
    assert len(distinct(trials) | distinct(rest)) == 168
    with pytest.raises(dcomp.InputError, match="leave only 8 unasked"):
        dcomp.ask(trials, n_questions=9, space=pilot[2])


def test_figures_come_from_the_random_share_and_the_ceiling_from_the_shared_questions(second):
    fair = second[second["purpose"] == "random"]
    found, expected = (dcomp.evaluate(Points(POINTS), table_of(each)).iloc[0] for each in (second, fair))
    assert (found["accuracy"], found["answers"]) == (expected["accuracy"], len(fair))
    assert (found["repeated_answers"], expected["repeated_answers"]) == (300, 0)
    assert dcomp.centrality(table_of(second), via="answers").equals(
        dcomp.centrality(table_of(fair), via="answers")
    )
    held_out = quick_space(table_of(second)).held_out_
    assert held_out["answers"] == len(fair)
    assert held_out["accuracy"] > 0.88


@pytest.mark.filterwarnings("error::dcomp.DcompWarning")
@pytest.mark.slow
def test_shared_questions_sway_no_method():
    trials = answered(dcomp.ask(items=30, n_questions=4000, raters=25, catch_share=0), POINTS)
    is_shared = trials["purpose"] == "shared"
    wrong = trials.assign(choice=trials["choice"].mask(is_shared, "left"))
    labels = pd.Series(POINTS[:20, 0] > 0)

    def results(table):
        yield quick_space(table).embedding_
        yield dcomp.Hierarchy("adds").fit(table).tree_.linkage
        yield dcomp.TripletBoost(200, via="answers", random_state=0).fit(table, labels).votes_
        yield dcomp.Embedding(random_state=0).fit(table).embedding_

    for found, expected in zip(results(table_of(wrong)), results(table_of(trials[~is_shared])), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert Evidence(table_of(wrong)).cautions() == []
    assert "votes, where the usual" in Evidence(table_of(wrong.drop(columns="purpose"))).cautions()[0]


def test_with_no_random_share_nobody_is_called_a_guesser(second):
    chosen = second[second["purpose"] == "chosen"].assign(choice="left")
    chosen.iloc[::50, chosen.columns.get_loc("choice")] = (
        "right"  # Or the file would seem to put winners first.
    )
    with pytest.warns(dcomp.DcompWarning, match="none was drawn at random"):
        assert not dcomp.rater_quality(table_of(chosen))["concerns"].any()
    assert dcomp.rater_quality(table_of(chosen.drop(columns="purpose")))["concerns"].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": 5, "n_questions": 31}, "allow only 30 triplet questions"),
        ({"items": 100, "n_questions": 49}, "takes 50 triplet questions just to connect"),
        ({"items": 100, "n_questions": 52, "raters": 2}, "shared questions leave 44"),
        ({"items": ["a", "b", "c", "a "]}, "repeated: a"),
        ({"items": ["a", "b", "c", None]}, "1 blank id"),
        ({"items": ["a", "b"]}, "needs 3 different items"),
        ({"items": "items.csv"}, "list of ids"),
        ({"items": None}, "needs the items"),
        ({"n_questions": 0}, "at least 1"),
        ({"n_questions": 10**9}, "at most 10,000,000"),
        ({"goal": "mediod"}, "Unknown goal"),
        ({"goal": "medoid", "kind": "quadruplet"}, "give no score"),
        ({"goal": "outliers", "top": 10}, "below the number of items"),
        ({"top": 2}, "goes with"),
        ({"raters": 21}, "cannot be split among 21"),
        ({"raters": ["a", "a"]}, "all different"),
        ({"raters": 0}, "at least 1"),
        ({"random_share": 10}, "from 0 to 1"),
        ({"answers": dcomp.Comparisons.from_array([["a", "b", "c"]], "triplet")}, "has none of them"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.ask(**{"items": 10, "n_questions": 20} | options)


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_the_command_goes_round_the_loop(cli, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    sizes = {"ant": 0, "-ing": 1, "squid": 2.1, "a, b": 3.3, "whale": 4.6}
    (tmp_path / "items.txt").write_text("".join(f'"{name}"\n' for name in sizes))
    options = ["--items", "items.txt", "--goal", "medoid", "--kind", "most-central"]
    for batch, count in enumerate([10, 3000]):
        path = tmp_path / f"batch{batch}.{suffix}"
        result = cli("ask", *[f"batch*.{suffix}"] * batch, *options, "--questions", count, "--out", path)
        assert result.exit_code == 0, result.stderr
        trials = pd.read_csv(path) if suffix == "csv" else pd.DataFrame(json.loads(path.read_text()))
        trials["choice"] = [
            sorted(row, key=lambda name: sizes[name.lstrip("'")])[1] for row in shown_in(trials)
        ]
        trials.to_csv(path, index=False) if suffix == "csv" else trials.to_json(path, orient="records")
    result = cli("ask", f"batch*.{suffix}", *options, "--questions", 0)
    assert result.stdout.startswith("Settled, with ")
    assert result.stdout.endswith("the medoid is squid.\n")
    assert "Not on the list" not in result.stderr
    assert cli("score", f"batch*.{suffix}", "--via", "answers").stdout.splitlines()[1].startswith('"squid",')
    assert "may hold answers" in cli("ask", *options, "--questions", 5, "--out", path).stderr


def test_the_command_refuses_an_item_file_with_duplicates(cli, tmp_path):
    (tmp_path / "items.csv").write_text("Image\ncat\ndog\nowl\ncat\n")
    result = cli("ask", "--items", tmp_path / "items.csv", "--questions", 3)
    assert result.exit_code == 2
    assert "more than once: cat" in result.stderr
