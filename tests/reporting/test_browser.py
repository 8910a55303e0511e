import base64
import dataclasses
import io
import os
import re
import shutil
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dcomp
from dcomp.data.io.writers import write_frame
from dcomp.fronts.reporting.rendering import render
from tests.reporting.pages import Page
from tests.reporting.samples import AWKWARD, NAMES, answers_on, quick_space
from tests.reporting.simulated import simulated_findings

pytestmark = pytest.mark.browser

FORMULAS = ["=1+1", "@SUM(A1)", "-5", "+cmd", "a,b;c", "two\nlines", "bell\x07"]
FILES = [f"/stimuli/session_a/IMG_{number:04}_cropped_and_normalised_512x512.png" for number in range(47)]
SIXTY = sorted([*AWKWARD, *FORMULAS, *FILES])
SPELLINGS = ["ice_cream", "Café", "cafe", "Smørrebrød", "T-shirt"]
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
SVG = "{http://www.w3.org/2000/svg}"
BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Without a path, Playwright uses the browser that `playwright install` fetched.
        chromium = os.environ.get("DCOMP_CHROMIUM") or shutil.which("chromium")
        yield (started := playwright.chromium.launch(executable_path=chromium))
        started.close()


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if its script complains or it asks for another file."""
    tabs, problems = [], []

    def opened(path, **options):
        tab = browser.new_page(**{"viewport": {"width": 1240, "height": 900}} | options)
        tabs.append(tab)
        tab.set_default_timeout(20_000)
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("pageerror", lambda error: problems.append(error))
        own = ("data:", "blob:", path.as_uri())
        tab.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        tab.goto(path.as_uri())
        tab.frames[-1].wait_for_selector("body.ready")
        settle(tab)
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert problems == []


@pytest.fixture(scope="module")
def sixty(tmp_path_factory):
    """A real report on sixty items with pictures and awkward names."""
    path, answers = tmp_path_factory.mktemp("sixty") / "report.html", answers_on(SIXTY, n_questions=4000)
    images = {name: np.full((6, 8), 4 * number, np.uint8) for number, name in enumerate(SIXTY)}
    report = dcomp.report(
        answers, path, title=AWKWARD[0], images=images, space=quick_space(answers), n_resamples=4
    )
    path.with_name("notebook.html").write_text(f'<meta charset="utf-8">{report._repr_html_()}', "utf-8")
    return path


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    path = tmp_path_factory.mktemp("many") / "report.html"
    path.write_text(render(simulated_findings(range(3000)), "Many", None), "utf-8")
    return path


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    path = tmp_path_factory.mktemp("named") / "report.html"
    names = pd.Index([*SPELLINGS, *(f"A_rather_long_name_No_{number:06}" for number in range(295))])
    findings = dataclasses.replace(simulated_findings(range(300)), names=names)
    path.write_text(render(findings, "Named", None), "utf-8")
    return path


def settle(tab):
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    tab.frames[-1].wait_for_selector("[aria-busy]", state="detached")


def search(tab, typed):
    tab.get_by_label("Search items").fill(typed)
    settle(tab)


def selected(tab):
    return tab.locator("#selected h2").text_content()


def table_column(tab, kind):
    return tab.locator(f"#items .scroll td.{kind}").all_text_contents()


def tree_rows(tab):
    return tab.locator("#tree .scroll .row text").all_text_contents()


def labels_of(path):
    page = Page(path.read_text("utf-8"))
    return [label or name for label, name in zip(page.data["labels"], page.sheet().index, strict=True)]


def inside(inner, outer):
    return all(
        outer[corner] - 1 <= inner[corner] and inner[corner] + inner[size] <= outer[corner] + outer[size] + 1
        for corner, size in (("x", "width"), ("y", "height"))
    )


def is_in_view(tab, selector, frame):
    return inside(tab.locator(selector).bounding_box(), tab.locator(frame).bounding_box())


def download(tab, name):
    with tab.expect_download() as waiting:
        tab.locator(f'[data-file="{name}"]').click()
    assert waiting.value.suggested_filename == name
    return waiting.value.path().read_bytes().decode("utf-8-sig")


def test_shows_names_as_text_and_keeps_them_apart(visit, sixty):
    tab = visit(sixty)
    assert tab.title() == AWKWARD[0]
    labels = table_column(tab, "item")
    assert len(set(labels)) == 60
    assert {"a &amp; b & c", "]]><!-- 猫"} <= set(labels)
    assert all(any(f"{number:04}" in label for label in labels) for number in range(47))
    assert sorted(tree_rows(tab)) == sorted(labels)
    for typed, found in [("img_001", 10), ("$", 1), ("<script", 1), (".*", 0), ("", 60)]:
        search(tab, typed)
        assert len(table_column(tab, "item")) == found


def test_a_searched_item_comes_first_and_is_selected_everywhere(visit, many):
    tab, page = visit(many), Page(many.read_text("utf-8"))
    search(tab, "7")
    assert table_column(tab, "item")[0] == selected(tab) == "7"
    assert all(name.startswith("7") for name in table_column(tab, "item"))
    search(tab, "1573")
    facts = page.sheet().loc["1573"]
    values = [each.split()[0] for each in tab.locator("#selected dd").all_text_contents()]
    assert values[-3:] == [f"{facts['answers']:.0f}", f"{facts['group']:.0f}", f"{facts['confidence']:.0%}"]
    similar = [str(row) for row in page.data["similar"][1573]]
    assert tab.locator("#selected .chip").all_text_contents() == similar
    assert tab.locator("#map .selection text").text_content() == "1573"
    assert tab.locator("#map .selection ellipse").count() == 1
    assert tab.locator("#tree .marked").text_content() == "1573"
    assert is_in_view(tab, "#tree .marked", "#tree .scroll")

    tab.locator("#selected .chip").first.click()
    settle(tab)
    assert tab.locator("#items [aria-current] td.item").text_content() == similar[0]
    assert is_in_view(tab, "#items [aria-current]", "#items .scroll")
    assert tab.locator("#tree .marked").text_content() == similar[0]


def test_search_passes_over_accents_and_separators_and_finds_ids_too(visit, named):
    tab = visit(named)
    for typed, found in [
        ("ice cream", ["ice_cream"]),
        ("cafe", ["cafe", "Café"]),
        ("Café", ["Café", "cafe"]),
        ("SMORREBROD", ["Smørrebrød"]),
        ("t shirt", ["T-shirt"]),
    ]:
        search(tab, typed)
        assert (table_column(tab, "item"), selected(tab)) == (found, found[0])
    search(tab, "3")
    assert (selected(tab), tab.locator("#selected dd").first.text_content()) == ("Smørrebrød", "3")


def listed_ids(tab, file):
    with tab.expect_download() as waiting:
        tab.locator('#items [data-file="members.csv"]').click()
    assert waiting.value.suggested_filename == file
    return pd.read_csv(waiting.value.path(), dtype=str)["item"].tolist()


def test_a_group_filters_the_table_marks_the_map_and_downloads(visit, named):
    tab, sheet = visit(named), Page(named.read_text("utf-8")).sheet()
    members = sheet[sheet["group"] == 3]
    for button in ('#groups [data-members="3"]', '#map .legend [data-members="3"]'):
        tab.locator(button).click()
        settle(tab)
        assert table_column(tab, "item") == members.sort_values("place")["name"].tolist()
        assert (
            f"300 items in view, {len(members)} of them marked"
            in tab.locator("#map [role=status]").text_content()
        )
        assert set(tab.locator("#map .plane .names text").all_text_contents()) <= set(members["name"])
        assert listed_ids(tab, "group-3.csv") == members.index.tolist()
        tab.locator("#selected .chip").first.click()
        settle(tab)
        assert (selected(tab), len(table_column(tab, "item"))) == (members["name"].iloc[0], len(members))
        tab.get_by_role("button", name="Show all items").click()
        settle(tab)
        assert tab.locator("#items table").first.get_attribute("aria-rowcount") == "301"
    tab.locator('#selected [data-members="3"]').click()
    tab.locator("#groups .card:first-of-type .chip").first.click()
    assert tab.locator("#items .members").is_hidden()


def test_a_branch_that_is_a_group_goes_by_its_name(visit, sixty):
    tab, tree = visit(sixty), Page(sixty.read_text("utf-8")).data["tree"]
    tab.locator(f'#tree .fork[data-fork="{tree["left"][-1]}"]').dispatch_event("click")
    assert re.fullmatch("Group [01]", tab.locator("#selected .members strong").text_content())
    assert tab.locator('#groups [aria-pressed="true"]').count() == 1


def test_a_branch_lists_its_items(visit, named):
    tab, tree = visit(named), Page(named.read_text("utf-8")).data["tree"]

    def leaves(node):
        return [node] if node < 300 else leaves(tree["left"][node - 300]) + leaves(tree["right"][node - 300])

    node, rows = tree["left"][-1], tree_rows(tab)
    tab.locator(f'#tree .fork[data-fork="{node}"]').click()
    settle(tab)
    assert tree_rows(tab) == rows
    assert listed_ids(tab, "branch.csv") == [str(each) for each in sorted(leaves(node))]
    tab.keyboard.press("Escape")
    tab.locator("#tree .scroll").press("Home")
    tab.keyboard.press("Enter")
    assert len(listed_ids(tab, "branch.csv")) == int(rows[0].split()[0])


@pytest.mark.parametrize("width", [390, 720, 820, 1100])
def test_no_name_is_cut_and_the_panel_covers_no_selection(visit, named, width):
    tab = visit(named, viewport={"width": width, "height": 700})
    cut = (
        "all => all.filter(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight + 2).length"
    )
    assert tab.locator("#items .scroll td.item span, .chip").evaluate_all(cut) == 0
    assert all(box["right"] < width for box in tab.locator("#tree .scroll .row text").evaluate_all(BOXES))
    for clicked, marked in [
        ("#medoid .chip >> nth=0", "#medoid .chip.selected"),
        ("#items .scroll tbody tr >> nth=5", "#items [aria-current]"),
        ("#map .plane .names text >> nth=0", "#map .ring"),
    ]:
        tab.keyboard.press("Escape")
        settle(tab)
        box = tab.locator(clicked).bounding_box()
        tab.evaluate(f"scrollBy(0, {box['y'] - 640})")
        box = tab.locator(clicked).bounding_box()
        tab.mouse.click(box["x"] + 5, box["y"] + 5)
        settle(tab)
        mark, panel = (tab.locator(each).bounding_box() for each in (marked, "#selected"))
        assert mark["y"] + mark["height"] <= panel["y"] or mark["x"] + mark["width"] <= panel["x"]


def test_the_table_sorts_and_scrolls_to_its_last_row(visit, many):
    tab, scores = visit(many), Page(many.read_text("utf-8")).sheet()["rank_score"]
    for expected in (scores.min(), scores.max()):
        tab.get_by_role("button", name="rank score").click()
        settle(tab)
        assert float(table_column(tab, "decimal")[0].split()[0]) == pytest.approx(expected, abs=6e-4)
    tab.get_by_role("button", name="item", exact=True).press("Enter")
    settle(tab)
    tab.locator("#items .scroll").evaluate("frame => frame.scrollTop = 1e7")
    settle(tab)
    assert table_column(tab, "item")[-2:] == ["2998", "2999"]
    assert is_in_view(tab, "#items .scroll tbody tr:last-child", "#items .scroll")


def test_branches_open_and_close_and_show_their_support(visit, many):
    tab, tree = visit(many), Page(many.read_text("utf-8")).data["tree"]

    def sizes():
        return [int(row.split()[0].replace(",", "")) for row in tree_rows(tab)]

    before, row = sizes(), tab.locator("#tree .scroll .row").first
    node = 2 * 3000 - 2
    while str(node) in tab.locator("#tree .fork").evaluate_all("all => all.map(each => each.dataset.fork)"):
        node = tree["left"][node - 3000]
    assert sum(before) == 3000
    assert row.locator("title").text_content().endswith(f"support {tree['support'][node - 3000]:.0%}")
    assert tab.locator("#tree .scroll .support text").count() > 20
    row.click()
    settle(tab)
    assert [sum(sizes()[:2]), *sizes()[2:]] == before
    tab.locator(f'#tree .fork[data-fork="{node}"]').click()
    settle(tab)
    assert sizes() == before
    tab.get_by_role("button", name="Open all").click()
    settle(tab)
    assert tab.locator("#tree .scroll").evaluate("frame => frame.scrollHeight") == 3000 * 24


def test_the_map_zooms_and_follows_the_selection(visit, many):
    tab = visit(many)

    def in_view():
        return int(tab.locator("#map [role=status]").text_content().split()[0].replace(",", ""))

    assert in_view() == 3000
    search(tab, "1573")
    for _ in range(4):
        tab.get_by_label("Zoom in").click()
    assert 0 < in_view() < 300
    for item in ("1573", "2", "3"):
        search(tab, item)
        assert is_in_view(tab, "#map .ring", "#map .plane")
    tab.locator("#map .plane").hover()
    ring = tab.locator("#map .ring").bounding_box()
    tab.mouse.move(ring["x"], ring["y"])
    tab.mouse.down()
    tab.mouse.move(ring["x"] + 30, ring["y"])
    tab.mouse.up()
    assert tab.locator("#map .ring").bounding_box()["x"] == pytest.approx(ring["x"] + 30, abs=1)
    tab.get_by_role("button", name="Whole map").click()
    assert in_view() == 3000
    assert len(tab.locator("#map .legend li").all()) == len(tab.locator("#tree .legend li").all()) == 10


@pytest.mark.parametrize("options", [{}, PHONE])
def test_the_map_shows_every_picture_and_names_the_one_pointed_at(visit, sixty, options):
    tab = visit(sixty, **options)
    tab.locator("#map .plane").scroll_into_view_if_needed()
    images, plane = tab.locator("#map .plane image"), tab.locator("#map .plane").bounding_box()
    boxes, names = images.evaluate_all(BOXES), images.all_text_contents()
    assert sorted(names) == sorted(labels_of(sixty))
    assert all(inside(box, plane) for box in boxes)
    for one, other in combinations(boxes, 2):
        assert abs(one["x"] - other["x"]) >= one["width"] or abs(one["y"] - other["y"]) >= one["height"]
    for box, name in list(zip(boxes, names, strict=True))[::6]:
        tab.mouse.move(box["x"] + 2, box["y"] + 2)
        assert tab.locator("#map .pointed text").text_content() == name
    tab.mouse.click(box["x"] + 2, box["y"] + 2)
    settle(tab)
    assert tab.locator("#tree .marked").text_content() == name


def test_the_keyboard_reaches_and_works_the_table_the_map_and_the_tree(visit, many):
    tab, sheet = visit(many), Page(many.read_text("utf-8")).sheet()

    def tab_to(label):
        for _ in range(20):
            tab.keyboard.press("Tab")
            if tab.evaluate("document.activeElement.ariaLabel") == label:
                return
        pytest.fail(f"The Tab key does not reach {label}.")

    tab.get_by_role("navigation").get_by_text("Items").press("Enter")
    tab_to("Table of items")
    tab.keyboard.press("End")
    assert selected(tab) == sheet["place"].idxmax()
    tab_to("Map of the items")
    for key, axis, sign in [("ArrowRight", "map_x", 1), ("ArrowDown", "map_y", -1)]:
        before = selected(tab)
        tab.keyboard.press(key)
        assert sign * (sheet[axis][selected(tab)] - sheet[axis][before]) > 0
    tab.keyboard.press("+")
    assert not tab.locator("#map [role=status]").text_content().startswith("3,000")
    tab_to("Tree of the items")
    tab.keyboard.press("ArrowLeft")
    assert "items, such as" in tab.locator("#tree [role=status]").text_content()
    tab.keyboard.press("Home")
    for _ in range(13):
        tab.keyboard.press("ArrowRight")
    settle(tab)
    assert selected(tab) == tree_rows(tab)[0]
    tab.keyboard.press("Escape")
    assert tab.locator("#selected h2").count() == 0


@pytest.mark.parametrize("name", ["sixty", "many"])
def test_a_phone_shows_the_trees_names_and_the_selection(visit, request, name):
    tab = visit(request.getfixturevalue(name), **PHONE)
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    names = tab.locator("#tree .scroll .row text").evaluate_all(BOXES)
    assert len(names) >= 24
    assert all(box["left"] > 100 and box["right"] < 380 and box["height"] >= 12 for box in names)
    tab.locator("#medoid .chip").first.tap()
    assert inside(tab.locator("#selected").bounding_box(), {"x": 0, "y": 500, "width": 390, "height": 344})


@pytest.mark.parametrize(("name", "rows", "most_sheets"), [("sixty", 60, 10), ("many", 24, 8)])
def test_prints_on_a_few_sheets_of_a4_with_the_trees_names(visit, request, name, rows, most_sheets):
    tab = visit(request.getfixturevalue(name), color_scheme="dark")
    assert 3 <= len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4"))) <= most_sheets
    # A4, less the margins.
    tab.set_viewport_size({"width": 688, "height": 1016})
    tab.emulate_media(media="print")
    names = tab.locator("#tree .printed .row text").evaluate_all(BOXES)
    assert len(names) == rows
    assert all(box["width"] > 0 and box["right"] <= 688 for box in names)
    assert tab.locator("#map .printed .dots").is_visible()
    assert tab.locator("#map .printed image").count() == (60 if name == "sixty" else 0)
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_the_theme_follows_the_system_until_the_reader_chooses(visit, many):
    tab = visit(many, color_scheme="dark")

    def brightness(selector, colour):
        value = tab.locator(selector).first.evaluate(f"each => getComputedStyle(each).{colour}")
        return np.mean([int(part) for part in re.findall(r"\d+", value)])

    def black_dots():
        address = tab.locator("#map canvas").evaluate("canvas => canvas.toDataURL()")
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))
        return ((pixels[..., 3] == 255) & (pixels[..., :3].max(axis=2) < 64)).sum()

    assert brightness("body", "backgroundColor") < 50 < 200 < brightness("#tree .scroll .row text", "fill")
    assert black_dots() == 0
    tab.get_by_role("button", name="Light or dark").click()
    assert brightness("#tree .scroll .row text", "fill") < 50 < 200 < brightness("body", "backgroundColor")
    assert black_dots() > 0


def test_tables_and_the_tree_download_with_text_as_text(visit, sixty, tmp_path):
    tab, page = visit(sixty), Page(sixty.read_text("utf-8"))
    items = pd.read_csv(io.StringIO(download(tab, "items.csv")), index_col="item")
    with pytest.warns(dcomp.DcompWarning, match="apostrophe"):
        write_frame(pd.DataFrame({"item": page.sheet().index}), tmp_path / "ids.csv")
    assert items.index.tolist() == pd.read_csv(tmp_path / "ids.csv")["item"].tolist()
    assert {"'=1+1", "-5", "two\nlines"} <= set(items.index)
    pd.testing.assert_frame_equal(items.reset_index(drop=True), page.sheet().reset_index(drop=True))
    similar = pd.read_csv(io.StringIO(download(tab, "similar.csv")))
    assert similar["neighbor"].tolist() == items.index[np.ravel(page.data["similar"])].tolist()
    assert pd.read_csv(io.StringIO(download(tab, "groups.csv")))["size"].sum() == 60
    assert set(pd.read_csv(io.StringIO(download(tab, "dimensions.csv")))["item"]) <= set(items.index)
    newick = download(tab, "tree.nwk")
    assert newick == page.data["tree"]["newick"] + "\n"
    assert "'\"quoted\" ''twice'''" in newick


def test_each_figure_downloads_as_a_file_that_stands_alone(visit, sixty):
    tab = visit(sixty, color_scheme="dark")
    for name, pictures, word in [
        ("map", 60, "Group 1 (30 items)"),
        ("tree", 60, AWKWARD[2]),
        ("accuracy", 0, "chance"),
    ]:
        source = download(tab, f"{name}.svg")
        root = ElementTree.fromstring(source)
        texts = ["".join(each.itertext()) for each in root.iter(f"{SVG}text")]
        assert texts[0] == f"{AWKWARD[0]}: {name}"
        assert word in texts
        assert [each.get("href")[:11] for each in root.iter(f"{SVG}image")] == pictures * ["data:image/"]
        assert not re.search("<script|<img|var\\(|NaN", source)


def test_works_inside_a_notebooks_frame(visit, sixty):
    tab = visit(sixty.with_name("notebook.html"))
    frame = tab.frame_locator("iframe")
    frame.get_by_role("navigation").get_by_text("Tree").click()
    frame.get_by_label("Search items").fill("=1+1")
    settle(tab)
    assert frame.locator("#tree .marked").text_content() == "=1+1"
    with tab.expect_download():
        frame.get_by_role("button", name="Newick").click()


def test_the_dashboard_names_tasks_for_what_they_do(client, browser):
    tab = browser.new_page()
    tab.goto(client.dashboard_link.replace("status", "individual-task-stream"))
    tab.wait_for_function("window.Bokeh?.documents.length > 0")
    answers = answers_on(NAMES)
    dcomp.report(answers, space=quick_space(answers), n_resamples=2)
    names = "[...Bokeh.documents[0].all_models].flatMap(model => [...(model.data?.name ?? [])])"
    tab.wait_for_function(f"{names}.includes('find-similar')")
    shown = set(tab.evaluate(names))
    assert {"fit-space", "add-draws"} <= shown
    assert not [name for name in shown if not name.replace("-", "").isalpha() or "lambda" in name]
