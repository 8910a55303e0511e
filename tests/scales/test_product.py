"""Scales through the rest of the product."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dcomp
from benchmarks.simulated_preferences import differences, rankings, votes
from tests.scales.studies import PLAIN, by_item, quietly, table, widths

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::dcomp.DcompWarning")


@pytest.fixture(scope="module")
def study():
    frame, truth = votes(0, 15, 2400, spread=1.5, tie_odds=0.5, bias=0.3, n_raters=12, guessers=1 / 6)
    return frame.assign(rater="person" + frame["rater"].astype(str), task=frame.index % 2), truth


@pytest.fixture(scope="module")
def answers(study):
    return table(study[0], keep="task")


@pytest.fixture
def source(study, tmp_path):
    study[0].to_csv(tmp_path / "votes.csv", index=False)
    return tmp_path / "votes.csv"


def test_rater_quality_finds_guessers_and_counts_ties_as_answers(study):
    frame = study[0]
    undecided = frame.head(30).assign(rater="shy", tie=True, position=1)
    raters = dcomp.rater_quality(table(pd.concat([frame, undecided])))
    assert set(raters.index[raters["doubtful"]]) == {"person0", "person1"}
    assert "the others' scale predicts" in raters.loc["person0", "seen"]
    assert raters["answers"].to_dict() == frame["rater"].value_counts().to_dict() | {"shy": 30}
    assert raters.loc["person5", "predicted"] == len(frame.query("rater == 'person5' and not tie"))


def test_rater_quality_counts_a_ranking_once():
    frame = pd.DataFrame(rankings(0, 15, 240)[0]).add_prefix("rank").assign(rater=np.arange(240) % 4)
    raters = dcomp.rater_quality(table(frame))
    assert (raters["answers"].tolist(), raters["doubtful"].any()) == ([60] * 4, False)


def test_evaluate_takes_scales_and_scores(study, answers):
    (train, test), truth = answers.split(0.3), pd.Series(study[1])
    scale = dcomp.Scale(**PLAIN).fit(train)
    found = dcomp.evaluate({"scale": scale, "truth": truth, "upside down": -truth}, test)
    rows = test.to_frame().compute().query("not tie")
    gaps = by_item(scale)["score"].to_numpy()[rows[["winner", "loser"]]] @ [1, -1]
    right = (study[1][rows["winner"]] > study[1][rows["loser"]]).mean()
    assert found["accuracy"].tolist() == pytest.approx([(gaps > 0).mean(), right, 1 - right])
    assert found.loc["scale", "log_loss"] == pytest.approx(-np.log(expit(gaps)).mean())
    assert found["answers"].tolist() == [len(rows)] * 3
    assert (
        dcomp.evaluate(truth, test, by="task")["answers"].tolist()
        == rows["task"].value_counts(sort=False).sort_index().tolist()
    )
    worst = dcomp.disagreements(-truth, test).iloc[0]
    assert truth[worst["winner"]] > truth[worst["loser"]]


def test_evaluate_gives_each_group_its_own_scale_and_takes_levels():
    frame = votes(0, 8, 600, spread=2)[0]
    both = pd.concat(
        [frame.assign(g="a"), frame.rename(columns={"winner": "loser", "loser": "winner"}).assign(g="b")]
    )
    grouped, alone = table(both, keep="g"), table(frame)
    found = [
        dcomp.evaluate(dcomp.Scale(by=by, **PLAIN).fit(each), each).iloc[0]
        for by, each in [("g", grouped), (None, alone)]
    ]
    assert found[0][["accuracy", "log_loss"]].tolist() == pytest.approx(
        found[1][["accuracy", "log_loss"]].tolist()
    )

    levels = dcomp.Comparisons.from_frame(differences(0, 9, 3, repeats=2)[0])
    chances = (scale := dcomp.Scale().fit(levels)).predict_proba(levels).compute()
    assert dcomp.evaluate(scale, levels)["log_loss"].iloc[0] == pytest.approx(-np.log(chances).mean())
    with pytest.raises(dcomp.InputError, match="cannot predict preference"):
        dcomp.evaluate(scale, alone)


def test_evaluate_takes_a_ranking_as_one_observation():
    trials, truth = rankings(0, 30, 150, size=6)
    ranked = table(pd.DataFrame(trials).add_prefix("rank"))
    found = dcomp.evaluate(pd.Series(truth), ranked).iloc[0]
    assert (found["questions"], found["answers"], np.isnan(found["ceiling_high"])) == (150, 150 * 15, True)


def test_describe(study, answers):
    found = dcomp.describe(answers)
    assert (found.votes, found.ties, found.components) == (2400, study[0]["tie"].sum(), 1)
    assert found.signal.accuracy == dcomp.Scale().fit(answers).held_out_["accuracy"]
    assert found.enough["scale"].enough
    few = dcomp.describe(table(votes(0, 30, 400)[0])).enough["scale"]
    assert not few.enough
    assert 500 < few.needed < 2000


def test_a_first_batch_is_balanced_and_reads_back(tmp_path):
    trials = dcomp.ask(items=list("abcde"), kind="preference", n_questions=40)
    assert list(trials.columns) == ["left", "right", "choice", "purpose"]
    assert set(trials[["left", "right"]].apply(frozenset, axis=1).value_counts()) == {4}
    assert set(trials["left"].value_counts()) == {8}
    trials.assign(choice=["left", "right", "tie", "left"] * 10).to_csv(tmp_path / "list.csv", index=False)
    later = dcomp.ask(dcomp.read(tmp_path / "list.csv"), items=list("abcdef"), n_questions=30, raters=2)
    assert len(later) == 30
    assert (later["left"] != later["right"]).all()
    assert later[["left", "right"]].stack().value_counts().index[0] == "f"
    assert len(dcomp.ask(items=2, kind="preference", n_questions=5)) == 5


def test_chosen_pairs_are_close_and_go_where_the_doubt_is():
    frame, truth = votes(0, 60, 2500, unequal=0.5)
    ranks, answers = (-truth).argsort().argsort(), table(frame)
    for_all, for_top = (
        dcomp.ask(answers, n_questions=300, top=top, random_share=0)[["left", "right"]].to_numpy()
        for top in (None, 5)
    )
    assert max(np.abs(truth[shown] @ [1, -1]).mean() for shown in (for_all, for_top)) < 0.8
    doubt = widths(dcomp.Scale().fit(answers)).to_numpy()
    assert (doubt[for_all] > np.median(doubt)).mean() > 0.9
    assert (ranks[for_top] < 15).mean() > 0.85


def test_a_program_judges_in_both_orders_and_resumes(tmp_path):
    calls = []

    def judge(left, right):
        calls.extend(zip(left, right, strict=True))
        lead = left - right + 0.6 * np.random.default_rng(len(calls)).logistic(size=len(left)) + 1
        return np.select([lead > 0.5, lead < -0.5], ["left", "right"], "tie")

    def collected(budget):
        options = {"kind": "preference", "both_orders": True, "budget": budget, "store": tmp_path / "store"}
        return dcomp.collect(dcomp.oracles.Active(judge, range(6), **options), n_batches=2)

    collected(200)
    answers = collected(400)
    assert (answers.n_rows, len(calls)) == (400, 400)
    assert sorted(calls) == sorted(each[::-1] for each in calls)
    scale = quietly(answers)
    assert scale.scores_.index.tolist() == [5, 4, 3, 2, 1, 0]
    assert scale.side_bias_.low > 0
    assert answers.to_frame()["tie"].sum().compute() > 20


def test_the_command(cli, source, tmp_path, answers):
    out, kept, picture = (tmp_path / name for name in ("scores.csv", "a.scale", "scale.svg"))
    result = cli("scale", source, "--out", out, "--save", kept, "--plot", picture)
    assert "Being shown first adds" in result.stderr
    expected = dcomp.Scale().fit(answers).scores_
    pd.testing.assert_frame_equal(pd.read_csv(out, index_col="item"), expected, check_dtype=False)
    assert picture.read_text().startswith("<?xml")
    by_file, by_scores = json.loads(cli("evaluate", source, "--scale", kept, "--scale", out, "--json").stdout)
    assert by_file["accuracy"] == by_scores["accuracy"] > 0.7
    assert cli("scale", source, "--by", "task").stdout.startswith("task,item,score,low,high,rank,")
    assert "Seems to guess" in cli("info", source).stdout
    refused = cli("cluster", source, "--out", tmp_path / "tree")
    assert (refused.exit_code, "dcomp scale" in refused.stderr) == (2, True)


def test_the_command_on_levels_with_names(cli, tmp_path):
    frame, names = (
        differences(0, 7, 3, repeats=4)[0],
        np.array(["none", "faint", "weak", "mid", "clear", "strong", "full"]),
    )
    frame.assign(**{name: names[frame[name] - 1] for name in ("S1", "S2", "S3")}).to_csv(
        tmp_path / "triads.csv", index=False
    )
    (tmp_path / "order.txt").write_text("\n".join(names))
    lines = cli("scale", tmp_path / "triads.csv", "--order", tmp_path / "order.txt").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == ["item", *names]


def test_a_job_step(source, tmp_path):
    steps = '[[steps]]\nrun = "scale"\nby = ["task"]\n[[steps]]\nrun = "evaluate"\n'
    (tmp_path / "job.toml").write_text(
        f'store = "store"\noutput = "runs"\n[[inputs]]\nsource = "votes.csv"\n{steps}'
    )
    dcomp.run_job(tmp_path / "job.toml")
    (scores,), (evaluation,) = (
        list((tmp_path / "runs").rglob(name)) for name in ("scores.csv", "evaluation.csv")
    )
    assert pd.read_csv(scores).groupby("task").size().tolist() == [15, 15]
    assert pd.read_csv(evaluation)["candidate"].tolist() == ["scale"]


def test_the_plot_draws_each_interval_and_an_open_end_to_the_edge():
    from matplotlib.figure import Figure

    scale = quietly(table([("a", "b", 7), ("b", "a", 3), ("$top$", "a", 4)]))
    ax = dcomp.plot.scale(scale, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$top$", "a", "b"]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, scale.scores_[["low", "high"]].clip(upper=ax.get_xlim()[1]))


def test_the_report_keeps_text_as_text_and_numbers_the_raters(study, tmp_path):
    frame = study[0].assign(
        **{name: "<img src=x>" + study[0][name].astype(str) for name in ("winner", "loser")}
    )
    frame = frame.assign(session=frame["rater"] + "@home")
    for by in (None, "rater", "session"):
        with warnings.catch_warnings(action="ignore" if by else "error", category=dcomp.DcompWarning):
            made = dcomp.report(table(frame, keep="session"), tmp_path / "page.html", by=by)
        page = (tmp_path / "page.html").read_text()
        assert "&lt;img src=x&gt;" in page
        assert not re.search("<img|<script|person", page)
        assert set(made.rater_key[["Rater 1", "Rater 2"]]) == {"person0", "person1"}
    assert "The answers put the items in an order" in page
