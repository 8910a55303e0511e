import base64
import dataclasses
import html
import io
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dcomp
from dcomp import Comparisons, DcompWarning, InputError
from dcomp.fronts.reporting import findings, verdict
from dcomp.fronts.reporting.structure import default_resamples
from dcomp.models.evaluation.sufficiency import Sufficiency
from tests.reporting.pages import Page
from tests.reporting.samples import AWKWARD, NAMES, answers_on, noise_for, quick_space
from tests.reporting.simulated import small_findings

IMAGES = noise_for(NAMES[:-1]) | {NAMES[-2]: np.arange(12, dtype=np.uint8).reshape(3, 4)}


def page_of(answers, **options):
    return Page.of(dcomp.report(answers, **options))


def page_and_warnings(answers, **options):
    with pytest.warns(DcompWarning) as caught:
        page = page_of(answers, **options)
    return page, [str(each.message) for each in caught]


@pytest.fixture(scope="module")
def answers():
    return answers_on(NAMES).persist()


@pytest.fixture(scope="module")
def made(answers, tmp_path_factory):
    """A report with all defaults, its warnings, and the spaces that it fitted to the whole table."""
    path, fitted, fit = tmp_path_factory.mktemp("report") / "report.html", [], dcomp.Space.fit

    def counting(space, table, *more):
        fitted.extend([space] if table.n_rows == answers.n_rows else [])
        return fit(space, table, *more)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dcomp.Space, "fit", counting)
        with pytest.warns(DcompWarning) as caught:
            report = dcomp.report(answers, path, title=AWKWARD[0], images=IMAGES)
    return report, path, [str(each.message) for each in caught], fitted


@pytest.fixture(scope="module")
def page(made):
    return Page(made[1].read_text("utf-8"))


@pytest.fixture(scope="module")
def space(made):
    (only,) = made[3]
    return only


def test_opens_with_a_verdict_from_the_one_space(page, space):
    assert page.sections[0] == "verdict"
    held = space.held_out_
    assert "clearly better than guesses" in page.text("verdict")
    assert f"predicts {held['accuracy']:.1%} of {held['answers']:,} held-out answers" in page.text("verdict")
    assert "Chance is 50.0%" in page.text("verdict")
    assert page.data["curve"]["measured"][-1]["accuracy"] == held["accuracy"]


def test_scores_medoid_and_answers_are_those_of_the_library(page, answers, space):
    scores, sheet = dcomp.centrality(answers, space=space), page.sheet()
    pd.testing.assert_frame_equal(sheet[scores.columns], scores, atol=1e-4, check_index_type=False)
    assert sheet.sort_values("place").index.tolist() == dcomp.most_central(scores, 20).index.tolist()
    assert page.chips("medoid") == [
        end(scores, 6).index.tolist() for end in (dcomp.most_central, dcomp.outliers)
    ]
    shown = answers.to_frame().compute().stack().value_counts()
    assert sheet["answers"].to_dict() == shown.to_dict()


def test_groups_tree_and_similar_items_are_those_of_the_library(page, answers, space):
    model = dcomp.Hierarchy(n_clusters="auto", n_resamples=20).fit(answers, space=space)
    sheet = page.sheet()
    assert sheet["group"].tolist() == model.labels_.tolist()
    assert set(sheet.index[sheet["group"] == sheet["group"][NAMES[0]]]) == set(NAMES[::2])
    assert [cards[0] for cards in page.chips("groups")] == model.clusters_["medoid"].tolist()
    assert page.text("groups").startswith("Groups Gaps part both groups from each other.")
    assert page.text("groups").count("A gap parts it from the rest.") == 2
    assert model.clusters_summary_ in page.text("verdict")
    assert page.data["tree"]["newick"] == model.tree_.to_newick()
    assert page.data["tree"]["left"] == model.tree_.linkage[:, 0].tolist()
    assert page.data["tree"]["support"] == pytest.approx(model.support_.tolist(), abs=0.0051)
    assert sheet.index[np.ravel(page.data["similar"])].tolist() == space.similar(top=6)["neighbor"].tolist()


def test_the_map_is_the_spaces_own_with_its_caption(page, space):
    expected = space.map()
    np.testing.assert_allclose(page.sheet()[["map_x", "map_y"]], expected, atol=1e-3)
    assert expected.attrs["caption"] in page.text("map")
    assert (page.sheet()["map_x_deviation"] > 0).all()


def test_names_stand_for_the_ids_and_the_files_have_both(answers, space):
    names = {item: f"name of {item}" for item in NAMES[6:]}
    page = page_of(answers, space=space, names=names, n_resamples=0)
    assert page.sheet()["name"].to_dict() == {item: names.get(item, item) for item in NAMES}
    assert "name of item" in page.text("groups")
    assert not re.search(
        r"(?<!name of )item \d", " ".join(map(page.text, ["medoid", "groups", "dimensions"]))
    )


def test_uses_no_word_that_it_does_not_explain(page):
    said = " ".join(map(page.text, page.sections)).lower()
    assert not re.search(r"revenue|regraft|\bsoe\b|\bnan\b|\bnone\b|merges|`", said)


def test_names_stay_text_and_nothing_is_loaded_from_elsewhere(page):
    assert page.root.find(".//title").text == page.root.find(".//h1").text == AWKWARD[0]
    assert [script.get("type") for script in page.root.iter("script")] == [
        "text/plain",
        "application/json",
        "module",
    ]
    assert page.root.find(".//img") is None
    links = [
        value for element in page.root.iter() for key, value in element.items() if key in ("href", "src")
    ]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert set(page.sheet().index) == set(NAMES)


def test_each_item_has_its_own_picture_and_a_missing_one_gets_one_warning(page, made):
    for row, item in enumerate(page.sheet().index.drop(NAMES[-1])):
        address = page.pictures[str(row)]
        shown = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        np.testing.assert_array_equal(shown, IMAGES[item])
    (warning,) = made[2]
    assert "No image for item 13" in warning
    assert warning in page.cautions("items")


def test_shows_in_jupyter(made):
    report, path, *_ = made
    (source,) = re.fullmatch(r'<iframe srcdoc="([^"<]*)" [^<]*></iframe>', report._repr_html_()).groups()
    assert html.unescape(source) == path.read_text("utf-8")


def test_draws_no_structure_from_noise():
    noise = answers_on(range(30), n_questions=6000, flip=0.5)
    page, said = page_and_warnings(noise)
    assert page.sections == ["verdict", "items", "data", "terms"]
    assert "These answers look like guesses" in page.text("verdict")
    assert page.data["tree"] is page.data["similar"] is None
    assert not {"place", "group", "map_x"} & set(page.sheet())
    assert all(each in page.cautions("verdict") + page.cautions("items") for each in said)


@pytest.mark.slow
def test_results_that_were_given_do_not_hide_that_answers_are_noise(page, space):
    noise = answers_on(NAMES, n_questions=3000, flip=0.5)
    tree = dcomp.Hierarchy(n_clusters=2).fit(space).tree_
    page = page_of(noise, space=space, tree=tree, coordinates=space.embedding_)
    assert "These answers look like guesses" in page.text("verdict")
    assert page.sections == ["verdict", "items", "map", "tree", "data", "terms"]
    assert not page.data["groups"]
    for figure in ("map", "tree"):
        assert "nothing but noise" in page.cautions(figure)
        assert page.part(figure).find("details/figure") is not None


def test_one_answer_is_enough_for_a_page():
    page, _ = page_and_warnings(Comparisons.from_array([[1, 2, 3]], "triplet"))
    assert "too few, or too noisy" in page.text("verdict")
    assert page.sheet()["rank_score"].fillna(-1).tolist() == [-1, 1, 0]


def test_without_a_space_no_values_are_compared():
    frame = pd.DataFrame({"anchor": 1, "near": [2, 3], "far": 4, "team": ["a", "b"]})
    page, _ = page_and_warnings(Comparisons.from_frame(frame, "triplet", keep=["team"]), by="team")
    assert "no common view for the values of team" in page.cautions("differences")


def test_each_warning_is_given_once_and_stands_beside_what_it_concerns():
    rows = dcomp.oracles.Points(np.arange(12.0) ** 1.5).sample("triplet", share=1).to_array().tolist()
    table = Comparisons.from_array(rows + 200 * [[0, 4, 7]], "triplet")
    page, (warning,) = page_and_warnings(table, space=quick_space(table), n_resamples=0, via="answers")
    assert "whether 0 is more like 4 or 7 has 201 votes" in warning
    # The tree scales that question down, so only the counted scores suffer from it.
    assert [part for part in page.sections if warning.replace("`", "") in page.cautions(part)] == ["medoid"]
    assert "support of its branches was not measured" in page.text("tree")


def test_silenced_warnings_still_reach_the_page():
    with warnings.catch_warnings(action="ignore"):
        page = page_of(Comparisons.from_array([[1, 2, 3]], "triplet"), images={})
    assert "No image for" in page.cautions("items")


@pytest.mark.parametrize(("needed", "said"), [(2345, True), (1500, False), (900, False), (None, False)])
def test_too_few_answers_means_fewer_than_are_needed(needed, said):
    # Unconnected items make any number of answers "not enough".
    description = dataclasses.replace(
        small_findings().description, enough={"cluster": Sufficiency(False, needed, "")}
    )
    cautions = verdict.too_few(description, "cluster", "the tree")
    assert [
        "cover 1,500 distinct questions, and it takes about 2,345" in each for each in cautions
    ] == said * [True]
    assert ("would add little" not in verdict.verdict_on(description, None).points["More answers"]) == said


def test_a_given_tree_and_map_may_cover_some_of_the_items(answers, space):
    some = NAMES[-3:]
    tree = dcomp.Tree([[0, 2, 1, 2], [1, 3, 2, 3]], some)
    page = page_of(answers, space=space, tree=tree, coordinates=pd.DataFrame({"x1": [1, 2, 4]}, some))
    rows = page.sheet().index.get_indexer(some).tolist()
    assert (page.data["tree"]["left"], page.data["tree"]["right"]) == (rows[:2], [rows[2], 20])
    assert page.sheet()["map_x"].dropna().to_dict() == dict(zip(some, [1, 2, 4], strict=True))
    assert len(page.data["groups"]) == 2


def test_a_given_tree_keeps_its_groups_and_scores_can_come_from_the_space(answers, space):
    model = dcomp.Hierarchy(n_clusters=3).fit(space)
    page = page_of(answers, space=space, tree=model.tree_, via="space")
    sheet, slices = page.sheet(), model.clusters_.query("not separate")
    assert page.sheet("groups")["separate"].tolist() == model.clusters_["separate"].tolist()
    assert (
        re.findall(r"No clear gap parts it from group (\d)", page.text("groups"))
        == [*map(str, slices["nearest"])]
        != []
    )
    assert sheet["group"].tolist() == model.labels_.tolist()
    np.testing.assert_allclose(sheet["confidence"], model.confidence_, atol=0.0051)
    np.testing.assert_allclose(sheet["rank_score"], dcomp.centrality(space)["rank_score"], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "score"), [("most-central", "central"), ("odd-one-out", "outlier"), ("quadruplet", "rank")]
)
def test_every_kind_gets_scores_a_map_and_a_tree(kind, score):
    answers = dcomp.oracles.Points(np.random.default_rng(0).normal(size=(20, 2)), ids=NAMES).sample(
        kind, 1000
    )
    space = quick_space(answers)
    page = page_of(answers, space=space, n_resamples=0)
    assert {"medoid", "map", "tree"} <= set(page.sections)
    expected = dcomp.centrality(space, score)
    assert page.chips("medoid")[0][0] == dcomp.medoid(expected)


@pytest.mark.slow
def test_counted_choice_trials_claim_no_interval():
    trials = np.random.default_rng(0).random((200, 12)).argsort(axis=1)[:, :5]
    nearest = np.take_along_axis(trials[:, 1:], np.abs(trials[:, 1:] - trials[:, :1]).argsort(axis=1), 1)
    page, _ = page_and_warnings(
        Comparisons.from_choices(trials[:, 0], trials[:, 1:], nearest[:, :2]), via="answers"
    )
    assert "ranking aid" in page.cautions("medoid")
    assert "have no interval" in page.text("medoid")


@pytest.mark.slow
def test_a_non_negative_space_shows_its_top_items_and_may_know_more_items(answers):
    wider = dcomp.concat([answers, Comparisons.from_array([["extra", *NAMES[:2]]], "triplet")])
    space = dcomp.Space(3, nonnegative=True, prior_weight=0.67).fit(wider)
    page = page_of(answers, space=space, n_resamples=0)
    assert page.chips("dimensions") == space.top_items(6).groupby("dimension")["item"].agg(list).tolist()
    assert f"stability {space.dimensions_['stability'].iloc[0]:.2f}" in page.text("dimensions")


@pytest.mark.filterwarnings("ignore:These scores differ")
def test_names_the_doubtful_raters_if_asked(answers):
    careful = answers.to_frame().compute().head(300)
    contrary = careful.rename(columns={"near": "far", "far": "near"}).assign(who=AWKWARD[2])
    frame = pd.concat([*(careful.assign(who=name) for name in "abc"), contrary])
    table = Comparisons.from_frame(frame, "triplet", rater="who")
    page, expected = (
        page_of(table, space=quick_space(table), n_resamples=0, name_raters=True),
        dcomp.rater_quality(table),
    )
    assert f"1 of 4 is doubtful: {AWKWARD[2]}." in page.text("verdict")
    assert "the best possible accuracy lies between" in page.text("verdict")
    assert expected["seen"].iloc[0] in page.text("raters")
    lead = f"Raters The checks speak for leaving out {AWKWARD[2]}, who gave 25% of the answers."
    assert page.text("raters").startswith(lead)
    assert page.sheet("raters")["concerns"].to_dict() == expected["concerns"].to_dict()


@pytest.mark.slow
def test_shows_how_groups_of_raters_differ():
    points = np.random.default_rng(0).normal(size=(20, 2))
    frames = []
    for rater in range(12):
        view = points + 3 * (rater % 2) * (np.arange(20) < 2)[:, None]
        asked = dcomp.oracles.Points(view, ids=NAMES).sample("triplet", 300, flip=0.05, random_state=rater)
        frames.append(asked.to_frame().compute().assign(who=rater, team=AWKWARD[2 + rater % 2]))
    table = Comparisons.from_frame(pd.concat(frames), "triplet", rater="who", keep=["team"])
    space = quick_space(table)
    page, expected = (
        page_of(table, space=space, by="team", n_resamples=0),
        dcomp.compare(table, "team", space=space),
    )
    assert f"see the items differently (p = {expected.p_value:.2g})" in page.text("differences")
    lead = page.text("differences").partition("The 2 values")[0]
    assert "disagree about where <" in lead
    assert page.chips("differences") == [expected.items.query("moved").index[:12].tolist()]
    assert [cell.text for cell in page.part("differences").findall(".//tbody//td")] == [
        f"{share:.0%}" for share in expected.accuracy.to_numpy().ravel()
    ]
    assert page.sheet("predictions").columns.tolist() == page.sheet("differences").index.tolist()
    np.testing.assert_allclose(
        page.sheet("differences")["own_accuracy"], expected.values["own_accuracy"], atol=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("stretch", [1, 2.5])
def test_says_which_dimension_counts_more_for_whom(stretch):
    points = np.random.default_rng(0).normal(size=(20, 2)) * [1.5, 1]
    frames = []
    for rater in range(12):
        view = dcomp.oracles.Points(points * [stretch ** (rater % 2), 1])
        asked = view.sample("triplet", 300, flip=0.05, random_state=rater).to_frame().compute()
        frames.append(asked.assign(who=rater, team=["flat", "wide"][rater % 2]))
    table = Comparisons.from_frame(pd.concat(frames), "triplet", rater="who", keep=["team"])
    page = page_of(table, space=quick_space(table), by="team", n_resamples=0)
    assert page.text("raters").startswith("Raters The checks give no reason to leave anyone out.")
    if stretch == 1:
        assert page.text("differences").startswith(
            "Differences The answers show no difference between flat and wide."
        )
        return
    said = r"What sets (\d+) and \d+ apart from (\d+) and \d+ counts (\S+) times as much for (\w+) as for (\w+)\."
    *ends, ratio, most, least = re.search(said, page.text("differences")).groups()
    weights = page.sheet("differences")["weight"]
    assert float(ratio) == pytest.approx(weights[most] / weights[least], abs=0.06)
    apart = np.abs(np.subtract(*points[list(map(int, ends))]))
    assert apart.argmax() == ["wide", "flat"].index(most)


def test_says_when_there_are_too_many_items_for_a_space(answers, monkeypatch):
    monkeypatch.setattr(findings, "MOST_FITTED_ITEMS", 19)
    monkeypatch.setattr("dcomp.fronts.reporting.rendering.MOST_FITTED_ITEMS", 19)
    page = page_of(answers, via="answers")
    assert page.sections == ["verdict", "medoid", "items", "data", "terms"]
    assert "fits a space for up to 19 items" in page.cautions("verdict")


@pytest.mark.slow
def test_a_long_table_is_sampled_for_the_space(answers, monkeypatch):
    monkeypatch.setattr(findings, "_MOST_ROWS", 600)
    monkeypatch.setattr(findings, "_ROWS_AN_ITEM", 1)
    monkeypatch.setattr("dcomp.models.evaluation.description._ROWS_FOR_THE_SIGNAL", 600)
    page = page_of(answers)
    assert "fitted to a random 60% of the questions" in page.text("data")
    assert page.data["curve"]["measured"][-1]["questions"] == pytest.approx(0.9 * 600, rel=0.05)


def test_resamples_shrink_with_the_table():
    sizes = [(60, 7000), (3000, 300_000), (60, 10**7), (50_000, 10**6)]
    assert [default_resamples(*size) for size in sizes] == [20, 10, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"answers": np.eye(3)}, "not ndarray"),
        ({"out": "answers.csv"}, "ends in .html"),
        ({"images": "absent"}, "not a folder"),
        ({"names": {"stranger": "a"}}, "The names match no item"),
        ({"names": "names.csv"}, "a dict, a Series or a list"),
        ({"tree": "tree.json"}, "needs a Tree"),
        ({"tree": dcomp.Tree([[0, 1, 1, 2]], ["item 00", "stranger"])}, "do not: stranger"),
        ({"tree": dcomp.Tree([[0, 1, 1, 2]], NAMES[-2:]), "n_resamples": 5}, "its own support"),
        ({"coordinates": pd.DataFrame({"x1": [1, 2]}, index=["item 00"] * 2)}, "more than once: item 00"),
        ({"space": "a.space"}, "needs a fitted Space"),
        ({"via": "both"}, "one of answers, space, auto"),
        ({"n_resamples": -1}, "at least 0"),
        ({"by": "country"}, "country"),
        ({"answers": dcomp.oracles.Points(np.ones((5, 2))).sample("triplet", 9)}, "no votes"),
    ],
)
def test_bad_input_leaves_the_old_report(answers, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(InputError, match=message):
        dcomp.report(**{"answers": answers, "out": "report.html"} | options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_refuses_a_space_that_lacks_items(space):
    with pytest.raises(InputError, match="lacks items that the answers have: stranger"):
        dcomp.report(answers_on([*NAMES, "stranger"]), space=space)


@pytest.mark.slow
def test_needs_no_extra(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "bokeh"]))
import dcomp
from tests.reporting.samples import NAMES, answers_on, noise_for
dcomp.report(answers_on(NAMES), sys.argv[1], images=noise_for(NAMES))
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "report.html"], check=True)
    assert len(Page((tmp_path / "report.html").read_text("utf-8")).pictures) == 20


@pytest.mark.slow
def test_the_same_answers_give_the_same_bytes_in_any_order_and_on_a_cluster(answers, made, client):
    reversed_table = Comparisons.from_frame(answers.to_frame().compute()[::-1], "triplet", npartitions=5)
    with pytest.warns(DcompWarning, match="No image"):
        again = dcomp.report(reversed_table, title=AWKWARD[0], images=IMAGES)
    assert again._content == made[1].read_bytes()
