"""--where, --cap-repeats and --by, in commands and in jobs."""

import io
from pathlib import Path

import pandas as pd
import pytest

import dcomp
from tests.test_public_surface import commands, flags

HEADER = "anchor,near,far,phase,site\n"
MAIN = "a,b,c,main,x\n" * 6 + "a,c,b,main,y\n" * 2 + "b,a,d,main,y\nc,d,a,main,x\n"
PILOT = "a,d,b,pilot,x\nd,a,c,pilot,y\n"
JOB = 'store = "store"\noutput = "out"\n{top}\n[[inputs]]\nsource = "all.csv"\n[[steps]]\nrun = "score"\n{step}\n'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("all.csv").write_text(HEADER + MAIN + PILOT)
    Path("main.csv").write_text(HEADER + MAIN)


def job_scores(top="", step=""):
    Path("job.toml").write_text(JOB.format(top=top, step=step))
    outcome = dcomp.run_job("job.toml")
    return outcome.status, Path(outcome.folder, "score/scores.csv").read_text()


def test_every_command_that_reads_answers_can_choose_among_them():
    lacking = [
        name
        for name, command in commands().items()
        if not {"--where", "--cap-repeats"} <= set(flags(command))
    ]
    assert sorted(lacking) == ["delete", "demo", "movielens", "run", "similar", "vacuum"]


def test_conditions_add_up(cli):
    expected = cli("score", "main.csv").stdout
    assert (
        cli("score", "all.csv", "--where", "phase=main").stdout == expected != cli("score", "all.csv").stdout
    )
    assert cli("score", "all.csv", "--where", "phase!=pilot", "--where", "site=x,y").stdout == expected
    assert cli("score", "all.csv", "--where", "phase=main", "--where", "site=x").stdout != expected


def test_export_chooses_and_caps(cli):
    dcomp.ingest("all.csv", "store", keep=["phase"])
    assert (
        cli("export", "store", "--where", "phase=main", "--cap-repeats", 4, "--out", "rows.csv").exit_code
        == 0
    )
    votes = pd.read_csv("rows.csv").groupby(["anchor", "near", "far"])["count"].sum()
    assert votes.to_dict() == {("a", "b", "c"): 3, ("a", "c", "b"): 1, ("b", "a", "d"): 1, ("c", "d", "a"): 1}


def test_a_file_under_other_conditions_counts_as_changed(cli):
    ingest = ["ingest", "all.csv", "--to", "store", "--append"]
    assert "Rows: 10." in cli(*ingest, "--where", "phase=main").stdout
    assert "Files skipped" in cli(*ingest, "--where", "phase == main").stdout
    refused = cli(*ingest)
    assert (refused.exit_code, "--replace-changed" in refused.stderr) == (2, True)
    assert "Rows: 12." in cli(*ingest, "--replace-changed").stdout
    assert "Pass --cap-repeats when you read it" in cli(*ingest, "--cap-repeats", 2).stderr


def test_several_columns_make_the_groups(cli):
    listed, repeated = (
        cli("score", "all.csv", "--by", "phase,site"),
        cli("score", "all.csv", "--by", "phase", "--by", "site"),
    )
    assert listed.stdout == repeated.stdout == job_scores(step='by = ["phase", "site"]')[1]
    scores = pd.read_csv(io.StringIO(listed.stdout), index_col=["phase", "site", "item"])
    assert (scores.loc[("main", "x", "b"), "rank_score"], scores.loc[("main", "y", "b"), "rank_score"]) == (
        1,
        0,
    )
    assert (
        "== phase: main, site: y ==" in cli("score", "all.csv", "--by", "phase,site", "--out", "s.csv").stdout
    )


def test_a_column_may_have_a_comma_in_its_name(cli):
    Path("comma.csv").write_text(HEADER.replace("site", '"site, if any"') + MAIN)
    assert cli("score", "comma.csv", "--by", "site, if any").stdout.startswith('"site, if any",')


def test_a_job_runs_again_for_other_conditions(cli):
    top = 'where = "site=x,y"\ncap_repeats = 2'
    assert job_scores(top, 'where = ["phase=main"]') == (
        "published",
        cli("score", "main.csv", "--cap-repeats", 2).stdout,
    )
    assert job_scores(top, 'where = "phase=main"')[0] == "unchanged"
    assert job_scores(top, "cap_repeats = 4") == (
        "published",
        cli("score", "all.csv", "--cap-repeats", 4).stdout,
    )


def test_a_job_names_its_own_keys(cli):
    with pytest.raises(dcomp.InputError, match='"where": "phase" is not a condition'):
        job_scores('where = "phase"')
    Path("all.csv").write_text(HEADER + MAIN + "a,b,,main,x\n")
    with pytest.raises(dcomp.InputError, match="`skip_bad = true`"):
        job_scores()
    assert "`skip_bad = true`" in cli("run", "job.toml").stderr
