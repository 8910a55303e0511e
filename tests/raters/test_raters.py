import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import dcomp
from tests.reference import quality as naive
from tests.table.strategies import answers


@given(answers())
def test_agreement_equals_the_definition(drawn):
    found = dcomp.rater_quality(drawn.table())
    votes = naive.votes_by_question(drawn.kind, drawn.rows, drawn.counts, drawn.groups)
    assert set(found.index) == set(drawn.groups)
    for rater, row in found.iterrows():
        shares = naive.agreement_with_others(votes, rater)
        assert (row.answers, row.compared) == (sum(drawn.of_group(rater)[1]), len(shares))
        assert row.agreement == pytest.approx(np.mean(shares) if shares else np.nan, nan_ok=True)
    assert found.position.isna().all()


@pytest.fixture
def survey(tmp_path):
    """Eight careful simulated raters, one who clicks at random, and one who always clicks left."""
    rng = np.random.default_rng(0)
    places = rng.normal(size=10)
    sheets = []
    for rater in [*(f"careful{number}" for number in range(8)), "random", "left"]:
        center, left, right = np.array([rng.permutation(10)[:3] for _ in range(210)]).T
        left[:5], right[5:10] = center[:5], center[5:10]
        left_nearer = abs(places[center] - places[left]) < abs(places[center] - places[right])
        slips = (rng.random(210) < 0.1) & (np.arange(210) >= 10)
        picks_left = {"random": rng.random(210) < 0.5, "left": True}.get(rater, left_nearer ^ slips)
        answer = np.where(picks_left, left, right)
        sheets.append(
            pd.DataFrame({"Center": center, "Left": left, "Right": right, "Answer": answer, "who": rater})
        )
    pd.concat(sheets).to_csv(tmp_path / "survey.csv", index=False)
    return tmp_path / "survey.csv"


def test_the_random_and_the_left_clicker_come_out_worst(survey):
    with pytest.warns(dcomp.DcompWarning, match="catch trial: 100"):
        found = dcomp.rater_quality(dcomp.read(survey, rater="who"))
    assert list(found.index[:2]) == ["left", "random"]
    assert found.concerns["left"] == "fails catch trials, disagrees with others, prefers one position"
    assert found.concerns["random"] == "fails catch trials, disagrees with others"
    assert set(found.concerns[2:]) == {""}
    left = found.loc["left"]
    assert (left.answers, left.catch_trials, left.failed_catch_trials) == (200, 10, 5)
    assert (left.position, left.position_share) == (1, 1)


@pytest.mark.slow
def test_info_shows_raters_and_can_leave_them_out(cli, survey):
    assert "left: Seems to guess" in cli("info", survey, "--rater", "who").stdout
    everyone, careful = (
        json.loads(cli("info", survey, "--rater", "who", "--json", *options).stdout)
        for options in ([], ["--exclude-raters", "left,random"])
    )
    assert (everyone["rows"], careful["rows"]) == (2000, 1600)
    assert [rater["concerns"] for rater in careful["raters"]] == [""] * 8
    assert careful["agreement"] > everyone["agreement"] + 0.05


def test_a_rater_with_only_catch_trials_is_listed():
    frame = pd.DataFrame({"anchor": [1, 1], "near": [2, 2], "far": [3, 1], "rater": [7, 8]})
    with pytest.warns(dcomp.DcompWarning):
        found = dcomp.rater_quality(dcomp.Comparisons.from_frame(frame, "triplet"))
    assert found.loc[8, ["answers", "failed_catch_trials"]].tolist() == [0, 1]


def test_a_table_without_raters_says_so():
    with pytest.raises(dcomp.InputError, match="`rater=`"):
        dcomp.rater_quality(dcomp.Comparisons.from_array([[1, 2, 3]], "triplet"))


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("stored", [False, True])
def test_a_misspelt_rater_to_leave_out_gets_a_warning(survey, stored, tmp_path):
    if stored:
        dcomp.ingest(survey, tmp_path / "store", rater="who")
    source, options = (tmp_path / "store", {}) if stored else (survey, {"rater": "who"})
    with pytest.warns(dcomp.DcompWarning, match=r"gave no answers: lefty\."):
        assert dcomp.read(source, exclude_raters=["random", "lefty"], **options).n_rows == 1800
