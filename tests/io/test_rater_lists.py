import json

import pandas as pd
import pytest

import dcomp
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.rater_lists import with_listed_raters
from tests.raters.studies import study


def listed(*given, **options):
    return with_listed_raters(ReadOptions(exclude_raters=given, **options)).exclude_raters


@pytest.mark.parametrize(
    "text",
    [
        "ann\n7\n",
        "\ufeffann\r\n\r\n 7 \r\n",
        "ann, 7",
        "Participant ID\nann\n7\n",
        "why;Rater\nslow;ann\n;\nfast;7\n",
        "who,id\nann,1\n7,2\n",
        "Left out in May\n\nrater,why\nann,slow\n7,fast\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "out.txt").write_text(text, encoding="utf-8", newline="")
    assert listed("bo", f"@{tmp_path}/out.txt", rater="who") == ("bo", "ann", "7")


@pytest.mark.parametrize("text", ["", "\n", "rater,concerns,seen\n"])
def test_an_empty_list_leaves_nobody_out(tmp_path, text):
    (tmp_path / "out.csv").write_text(text)
    assert listed(f"@{tmp_path}/out.csv") == ()


def test_a_handle_stays_an_id_and_a_missing_or_unclear_file_is_an_error(tmp_path):
    assert listed("@ann.lee") == ("@ann.lee",)
    with pytest.raises(dcomp.InputError, match=r"missing\.csv"):
        listed(f"@{tmp_path}/missing.csv")
    (tmp_path / "two.csv").write_text("ann,bo\ncy,di\n")
    with pytest.raises(dcomp.InputError, match='none is headed "rater"'):
        listed(f"@{tmp_path}/two.csv")


@pytest.mark.filterwarnings("ignore:Some text starts with")
@pytest.mark.slow
def test_info_writes_a_list_that_commands_take(cli, tmp_path):
    answers, out = tmp_path / "answers.csv", tmp_path / "doubtful.csv"
    frame = study(honest=5, guesser=2, n_items=20, n_trials=200, dimensions=2).assign(RT=900)
    frame.replace({"guesser0": "=1+1", "guesser1": "Lee, J."}).to_csv(answers, index=False)
    printed = cli("info", answers, "--doubtful", out, "--threshold", "attention=0.6").stdout
    assert "Lee, J.: Seems to guess" in printed
    assert "Listed 2 doubtful raters" in printed
    again = json.loads(
        cli("info", answers, "--exclude-raters", f"@{out}", "--doubtful", out, "--json").stdout
    )
    assert again["rows"] == 1000
    assert [rater["time"] for rater in again["raters"]] == pytest.approx([900] * 5, rel=1e-4)
    dcomp.ingest(answers, tmp_path / "store")
    cli("export", tmp_path / "store", "--exclude-raters", f"@{out}", "--out", tmp_path / "kept.csv")
    assert len(pd.read_csv(tmp_path / "kept.csv")) == 1000
