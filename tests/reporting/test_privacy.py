"""A page gets mailed. Markers are planted in ids and paths, and looked for in the whole decoded page."""

import dataclasses
import io
import warnings

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.fronts.reporting.cautions import Cautions
from dcomp.fronts.reporting.findings import investigate
from dcomp.fronts.reporting.numbering import numbered
from dcomp.fronts.reporting.rendering import render
from dcomp.fronts.reporting.request import Request
from tests.reporting.pages import Page
from tests.reporting.samples import NAMES, answers_on, quick_space

RATERS = [f"{letter}.CANARY@example.org" for letter in "abcde"]
CONTRARY = RATERS[3]

pytestmark = pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")


@pytest.fixture(scope="module")
def frame():
    rows = answers_on(NAMES, n_questions=1500).to_frame().compute().assign(rater=np.resize(RATERS, 1500))
    contrary = rows["rater"] == CONTRARY
    rows.loc[contrary, ["near", "far"]] = rows.loc[contrary, ["far", "near"]].to_numpy()
    return rows.assign(phone="phone of " + rows["rater"])


@pytest.fixture(scope="module")
def answers(frame):
    return dcomp.Comparisons.from_frame(frame, "triplet", rater="rater", keep=["phone"]).persist()


@pytest.fixture(scope="module")
def space(answers):
    return quick_space(answers)


@pytest.fixture(scope="module")
def findings(answers, space):
    return investigate(answers, Request(space=space, by="rater", n_resamples=0), Cautions())


def page_from(findings):
    shown, key = numbered(findings)
    return Page(render(shown, "Title", None)), key


def test_the_key_leads_from_each_number_to_that_raters_figures(findings):
    page, key = page_from(findings)
    assert "CANARY" not in page.decoded
    assert "CANARY" in Page(render(findings, "Title", None)).decoded
    assert "1 of 5 is doubtful: Rater 1." in page.text("verdict")
    assert (key["Rater 1"], sorted(key)) == (CONTRARY, RATERS)
    differences = findings.differences
    for sheet, expected in [
        (page.sheet("raters")["accuracy"], findings.raters["accuracy"][key]),
        (page.sheet("differences")["own_accuracy"], differences.values["own_accuracy"][key]),
        (page.sheet("predictions"), differences.accuracy.loc[key, key]),
    ]:
        assert sheet.index.tolist() == key.index.tolist()
        np.testing.assert_allclose(sheet, expected, atol=1e-4)


def test_the_page_is_the_same_whoever_gave_which_answers(findings):
    """Even if the ids decided which of them were compared in pairs."""

    def page_with(ids, n_paired):
        names, found = dict(zip(RATERS, ids, strict=True)), findings.differences
        values = found.values.rename(index=names).sort_index()
        paired = values.index[:n_paired]
        found = dataclasses.replace(
            found,
            values=values.assign(disparity=values["disparity"][paired]),
            accuracy=found.accuracy.rename(index=names, columns=names).loc[paired, paired],
        )
        raters = findings.raters.rename(index=names).sort_index()
        return page_from(dataclasses.replace(findings, raters=raters, differences=found))[0].decoded

    for n_paired in (5, 3):
        assert page_with(RATERS, n_paired) == page_with(RATERS[::-1], n_paired)


def test_ids_that_are_numbers_in_one_table_and_text_in_another(findings):
    numbers = {rater: 987650 + at for at, rater in enumerate(RATERS)}
    found = findings.differences
    found = dataclasses.replace(
        found,
        values=found.values.rename(index=numbers),
        accuracy=found.accuracy.rename(index=numbers, columns=numbers),
    )
    raters = findings.raters.rename(index=lambda rater: str(numbers[rater]))
    page, _ = page_from(dataclasses.replace(findings, raters=raters, differences=found))
    assert page.decoded == page_from(findings)[0].decoded


def test_another_column_that_tells_who_answered_is_numbered_too(answers, space):
    report = dcomp.report(answers, space=space, by="phone", n_resamples=0)
    page = Page.of(report)
    assert "CANARY" not in page.decoded + report._repr_html_()
    assert sorted(report.rater_key[page.sheet("differences").index]) == [
        f"phone of {each}" for each in RATERS
    ]


def test_the_command_keeps_paths_and_raters_to_the_terminal(cli, frame, space, tmp_path):
    folder = tmp_path / "CANARY study"
    folder.mkdir()
    frame.to_csv(folder / "CANARY-1.csv", index=False)
    (folder / "CANARY-empty.csv").touch()
    (folder / "CANARY-notes.csv").write_text("name,age\nCANARY,30\n")
    space.save(tmp_path / "CANARY.space")
    out = tmp_path / "report.html"
    command = [
        "report",
        folder,
        "--skip-bad",
        "--space",
        tmp_path / "CANARY.space",
        "--resamples",
        0,
        "--out",
        out,
    ]
    command += ["--exclude-raters", "gone.CANARY", "--where", "phone!=CANARY"]

    result = cli(*command)
    page = Page(out.read_text("utf-8"))
    assert "CANARY" not in page.decoded
    assert tmp_path.name not in page.decoded
    assert all(each in result.stderr for each in ("CANARY-notes.csv", "CANARY-empty.csv", "gone.CANARY"))
    for words in ("files were skipped", "are empty", "were to be left out", "a value that no row has"):
        assert words in page.cautions("data")
    assert pd.read_csv(io.StringIO(result.stdout), index_col="label")["id"]["Rater 1"] == CONTRARY

    assert cli(*command, "--rater-key", tmp_path / "key.csv").stdout == ""
    assert (tmp_path / "key.csv").read_text() == result.stdout

    assert cli(*command, "--name-raters").stdout == ""
    page = Page(out.read_text("utf-8"))
    assert sorted(page.sheet("raters").index) == RATERS
    assert "CANARY study" not in page.decoded


def test_an_unforeseen_warning_about_the_files_is_not_quoted():
    cautions = Cautions()
    with pytest.warns(dcomp.DcompWarning, match="CANARY"), cautions.about("reading"):
        warnings.warn("/home/CANARY/a.csv is odd.", dcomp.DcompWarning, stacklevel=1)
    (told,) = cautions["reading"]
    assert "CANARY" not in told
