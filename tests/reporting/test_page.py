import base64
import io
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.cluster.hierarchy import linkage

import dcomp
from dcomp import Comparisons, DcompWarning, InputError
from dcomp.reporting import page as reporting
from dcomp.reporting import scores as score_sections
from tests.reporting.samples import AWKWARD, NAMES, answers_on, noise_for


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, name, attributes):
        self.builder.start(name, dict(attributes))
        if name in ("meta", "link", "input"):
            self.builder.end(name)

    def handle_endtag(self, name):
        self.builder.end(name)

    def handle_data(self, text):
        self.builder.data(text)


def parse(path):
    parser = Parser()
    parser.feed(path.read_text("utf-8").split("\n", 1)[1])
    return parser.builder.close()


@pytest.fixture
def page_of(tmp_path):
    def make(answers, **options):
        dcomp.report(answers, tmp_path / "report.html", **options)
        return parse(tmp_path / "report.html")

    return make


def part(page, anchor):
    return page.find(f".//*[@id='{anchor}']")


def text(element):
    return "".join(element.itertext())


def rows(page, table="score-table"):
    return [[text(cell) for cell in row] for row in part(page, table).find("tbody")]


@pytest.mark.parametrize(
    ("kind", "score"), [("triplet", "rank"), ("most-central", "central"), ("odd-one-out", "outlier")]
)
def test_shows_the_scores_medoid_and_outliers_of_each_kind(page_of, kind, score):
    answers = answers_on(NAMES, kind)
    page, scores = page_of(answers), dcomp.centrality(answers)
    expected = dcomp.most_central(scores, 20)
    assert [row[1:3] for row in rows(page)] == [
        [item, f"{value:.3f}"] for item, value in expected[f"{score}_score"].items()
    ]
    central, odd = ([name.text for name in cards.iter("bdi")] for cards in part(page, "medoid").iter("ol"))
    assert text(page.find(".//strong")) == central[0] == dcomp.plot.placement.short_name(dcomp.medoid(scores))
    assert odd == [dcomp.plot.placement.short_name(item) for item in dcomp.outliers(scores, 6).index]
    assert "1,000" in text(part(page, "quality"))
    assert len(part(page, "tree").findall(".//text")) == len(part(page, "map").findall(".//circle")) == 20


def test_names_stay_text_and_nothing_is_loaded_from_elsewhere(page_of):
    page = page_of(answers_on(NAMES), title=AWKWARD[0], images=noise_for(NAMES))
    assert page.find(".//title").text == page.find(".//h1").text == AWKWARD[0]
    assert len(page.findall(".//script")) == 1
    assert page.find(".//img") is None
    for anchor in ("scores", "tree", "map"):
        assert all(name in text(part(page, anchor)) for name in AWKWARD if len(name) <= 40)
    links = [value for element in page.iter() for key, value in element.items() if key in ("href", "src")]
    assert all(link.startswith(("#", "data:")) for link in links)


def test_each_row_shows_its_own_picture(page_of):
    images = noise_for(NAMES) | {NAMES[-1]: np.arange(12, dtype=np.uint8).reshape(3, 4)}
    page = page_of(answers_on(NAMES), images=images)
    for row in part(page, "score-table").find("tbody"):
        address = part(page, row.find(".//use").get("href")[1:]).find("image").get("href")
        shown = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        np.testing.assert_array_equal(shown, images[row.find(".//bdi").text])


def test_a_missing_picture_gets_a_placeholder_and_one_warning(page_of):
    with pytest.warns(DcompWarning, match="No image for item 13") as caught:
        page = page_of(answers_on(NAMES), images=noise_for(NAMES[:-1]))
    assert len(caught) == 1
    assert len(page.findall(".//symbol")) == 20


def test_quadruplets_get_a_tree_and_a_map_but_no_scores(page_of):
    page = page_of(answers_on(NAMES, "quadruplet"), images=noise_for(NAMES))
    assert [section.get("id") for section in page.iter("section")] == ["quality", "tree", "map"]
    assert "identify no centrality score" in text(page)


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
def test_one_answer_is_enough_for_a_page_and_an_unscored_item_comes_last(page_of):
    page = page_of(Comparisons.from_array([[1, 2, 3]], "triplet"))
    assert [row[:3] for row in rows(page)] == [["1", "2", "1.000"], ["2", "3", "0.000"], ["", "1", ""]]
    assert "not be enough for the scores" in text(page)
    assert not re.search(r"\bnan\b", text(page.find(".//main")))


def test_choice_trials_claim_no_interval(page_of):
    trials = np.random.default_rng(0).random((100, 12)).argsort(axis=1)[:, :5]
    with pytest.warns(DcompWarning, match="ranking aid"):
        page = page_of(Comparisons.from_choices(trials[:, 0], trials[:, 1:], trials[:, 1:3]))
    assert "have no interval" in text(part(page, "medoid"))
    assert {row[3] for row in rows(page)} == {""}


def test_lists_raters_with_the_doubtful_first(page_of):
    careful = answers_on(NAMES, n_questions=300).to_frame().compute()
    contrary = careful.rename(columns={"near": "far", "far": "near"}).assign(who=AWKWARD[0])
    frame = pd.concat([*(careful.assign(who=name) for name in "abc"), contrary])
    listed = rows(page_of(Comparisons.from_frame(frame, "triplet", rater="who")), "rater-table")
    assert listed[0][:4] == [AWKWARD[0], "disagrees with others", "300", "0% of 300"]
    assert len(listed) == 4


def test_a_large_table_shows_its_extremes_and_says_what_is_left_out(page_of, monkeypatch):
    monkeypatch.setattr(score_sections, "_ROWS_AN_END", 7)
    monkeypatch.setattr(reporting, "MOST_TREE_ITEMS", 19)
    monkeypatch.setattr(reporting, "MOST_MAP_ITEMS", 19)
    page = page_of(answers_on(NAMES))
    assert [int(row[0]) for row in rows(page)] == [*range(1, 8), *range(14, 21)]
    assert "Showing 14 of 20 items" in text(page)
    assert text(page).count("Left out") == 2


def test_many_questions_are_sampled_for_the_map(page_of, monkeypatch):
    monkeypatch.setattr(reporting, "MOST_MAP_QUESTIONS", 500)
    assert "a sample of about 500 questions" in text(part(page_of(answers_on(NAMES)), "map"))


def test_the_same_answers_give_the_same_bytes(tmp_path):
    frame = answers_on(NAMES).to_frame().compute()
    dcomp.report(Comparisons.from_frame(frame, "triplet"), tmp_path / "a.html")
    dcomp.report(Comparisons.from_frame(frame[::-1], "triplet", npartitions=5), tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"answers": np.eye(3)}, "not ndarray"),
        ({"out": "answers.csv"}, "ends in .html"),
        ({"images": "absent"}, "not a folder"),
        ({"tree": "tree.json"}, "needs a Tree"),
        ({"tree": dcomp.Tree([[0, 1, 1, 2]], ["item 00", "stranger"])}, "do not: stranger"),
        ({"coordinates": pd.DataFrame({"x1": [1, 2]}, index=["item 00"] * 2)}, "more than once: item 00"),
        ({"answers": dcomp.oracles.Points(np.ones((5, 2))).sample("triplet", 9)}, "no votes"),
    ],
)
def test_bad_input_leaves_the_old_report(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(InputError, match=message):
        dcomp.report(**{"answers": answers_on(NAMES), "out": "report.html"} | options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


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
    assert len(parse(tmp_path / "report.html").findall(".//symbol")) == 20


@pytest.mark.slow
def test_runs_on_a_cluster(tmp_path, request):
    dcomp.report(answers_on(NAMES), tmp_path / "threads.html")
    request.getfixturevalue("client")
    dcomp.report(answers_on(NAMES), tmp_path / "cluster.html")
    assert (tmp_path / "threads.html").read_bytes() == (tmp_path / "cluster.html").read_bytes()


class EndlessNoise(dict):
    """Pictures that cannot be compressed."""

    def get(self, item):
        return np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)


@pytest.mark.slow
def test_a_million_items_stay_under_ten_megabytes(page_of, tmp_path):
    n = 1_000_000
    triplets = (
        np.arange(3 * n)[:, None] + np.random.default_rng(0).integers(1, n // 4, (3 * n, 3)).cumsum(axis=1)
    ) % n
    page = page_of(Comparisons.from_array(triplets, "triplet", items=pd.RangeIndex(n)), images=EndlessNoise())
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert re.search(r"Showing 2,0\d\d of 1,000,000 items", text(page))
    assert "only the rows near each end have pictures" in text(page)


@pytest.mark.slow
def test_long_names_with_a_tree_a_map_and_pictures_stay_under_ten_megabytes(page_of, tmp_path):
    names = [f"{number:04}{'&' * 300}" for number in range(4000)]
    points = pd.DataFrame(np.random.default_rng(0).random((4000, 2)) * (1.5, 1), index=names)
    tree = dcomp.Tree(linkage(points), names)
    page = page_of(
        answers_on(names, n_questions=100_000), images=EndlessNoise(), tree=tree, coordinates=points
    )
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert "summarised as 48 subtrees" in text(page)
    assert "a sample of 3,000 of the 4,000 items" in text(page)


def test_names_a_much_repeated_question(page_of):
    rows = dcomp.oracles.Points(np.arange(12.0) ** 1.5).sample("triplet", share=1).to_array().tolist()
    assert "much repeated" not in text(part(page_of(Comparisons.from_array(rows, "triplet")), "quality"))
    page = page_of(Comparisons.from_array(rows + 200 * [[0, 4, 7]], "triplet"))
    assert "whether 0 is more like 4 or 7 has 201 votes" in text(part(page, "quality"))
