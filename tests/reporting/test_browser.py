import os
import shutil

import pytest

import dcomp
from tests.reporting.samples import AWKWARD, NAMES, answers_on, noise_for

pytestmark = pytest.mark.browser


@pytest.fixture
def tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Without a path, Playwright uses the browser that `playwright install` fetched.
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("DCOMP_CHROMIUM") or shutil.which("chromium")
        )
        yield browser.new_page(viewport={"width": 1200, "height": 900})
        browser.close()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    rows = answers_on(NAMES).frame.compute().to_numpy()
    answers = dcomp.Comparisons.from_array(rows, "triplet", items=[*sorted(NAMES), "never asked"])
    with pytest.warns(dcomp.DcompWarning, match="never asked"):
        dcomp.report(answers, path, title=AWKWARD[0], images=noise_for(answers.items))
    return path.as_uri()


def column(tab, number):
    return tab.locator(f"#score-table tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_opens_without_errors_or_requests_and_shows_names_as_text(tab, report):
    problems, requests = [], []
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(report)
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [report]
    assert tab.title() == AWKWARD[0]
    assert set(column(tab, 2)) == {*NAMES, "never asked"}
    assert "$5 or $6" in tab.locator("#tree text").all_text_contents()
    assert tab.locator("#tree use").first.bounding_box()["width"] > 40


def test_sorts_both_ways_with_missing_scores_last(tab, report):
    tab.goto(report)
    for descending in (False, True):
        tab.get_by_role("button", name="rank score").click()
        *scores, missing = column(tab, 3)
        assert scores == sorted(scores, key=float, reverse=descending)
        assert missing == ""
    tab.get_by_role("button", name="item").press("Enter")
    assert column(tab, 2) == sorted([*NAMES, "never asked"])


@pytest.mark.parametrize(
    ("typed", "found"), [("ITEM 1", 4), ("$", 1), ("<script", 1), ("&amp;", 1), (".*", 0)]
)
def test_searches_names_literally(tab, report, typed, found):
    tab.goto(report)
    tab.get_by_label("Search items").fill(typed)
    assert len(column(tab, 2)) == found
    assert tab.get_by_role("status").inner_text() == f"{found} of 21 rows match"
    tab.get_by_label("Search items").fill("")
    assert len(column(tab, 2)) == 21


def test_fits_a_phone(tab, report):
    tab.set_viewport_size({"width": 375, "height": 700})
    tab.goto(report)
    assert tab.evaluate("document.documentElement.scrollWidth") == 375


def test_the_dashboard_names_tasks_for_what_they_do(client, tab, tmp_path):
    tab.goto(client.dashboard_link.replace("status", "individual-task-stream"))
    tab.wait_for_function("window.Bokeh?.documents.length > 0")
    dcomp.report(answers_on(NAMES), tmp_path / "report.html")
    names = "[...Bokeh.documents[0].all_models].flatMap(model => [...(model.data?.name ?? [])])"
    tab.wait_for_function(f"{names}.includes('sum-predictions')")
    shown = set(tab.evaluate(names))
    assert {"count-votes", "sample-answers", "fit-embedding"} <= shown
    assert not [name for name in shown if not name.replace("-", "").isalpha() or "lambda" in name]
