"""Tables on which scales easily go wrong."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from benchmarks.simulated_preferences import rankings, two_camps, votes
from tests.scales.studies import PLAIN, by_item, covered, quietly, table, widths

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::dcomp.DcompWarning")

CORE = [("a", "b", 70), ("b", "a", 30), ("b", "c", 70), ("c", "b", 30), ("a", "c", 85), ("c", "a", 15)]


@pytest.mark.parametrize("settings", [{}, PLAIN])
def test_an_item_that_only_won_or_lost_has_a_finite_score_and_an_open_end(settings):
    scores = dcomp.Scale(**settings).fit(table([*CORE, ("top", "a", 6), ("c", "last", 6)])).scores_
    assert scores.index.tolist() == ["top", "a", "b", "c", "last"]
    assert np.isfinite(scores["score"]).all()
    assert (scores.loc["top", "high"], scores.loc["last", "low"]) == (np.inf, -np.inf)
    assert np.isfinite(scores.loc[["a", "b", "c"], ["low", "high"]]).all(axis=None)
    assert np.isfinite([scores.loc["top", "low"], scores.loc["last", "high"]]).all() or settings
    assert (scores.loc[["a", "b", "c"]].eval("high - low") < 2.5).all()


def test_a_group_that_only_won_has_open_ends_too():
    rows = [*CORE, ("x", "y", 5), ("y", "x", 5), ("x", "a", 4)]
    assert np.isinf(by_item(dcomp.Scale().fit(table(rows)))["high"]).tolist() == [False] * 3 + [True] * 2


def test_an_item_without_answers_has_no_rank_and_changes_no_other():
    answers = table([(*row, "kept") for row in CORE] + [("a", "gone", 1, "not")], "use", keep="use")
    scores = dcomp.Scale().fit(answers.filter("use", "kept")).scores_
    assert scores.loc["gone", ["score", "low", "high", "answers"]].tolist() == [0, -np.inf, np.inf, 0]
    assert scores.loc["gone", "rank"] is pd.NA
    pd.testing.assert_frame_equal(scores.drop("gone"), dcomp.Scale().fit(table(CORE)).scores_, atol=0.003)


def test_sets_that_no_answer_links_get_no_common_ranking():
    with pytest.warns(dcomp.DcompWarning, match="No answer links some items to the rest: x, y"):
        scale = dcomp.Scale().fit(table([*CORE, ("x", "y", 80), ("y", "x", 20)]))
    scores = scale.scores_
    assert scores[["part", "rank", "rank_high"]].to_numpy().tolist() == [
        [0, 1, 1],
        [0, 2, 2],
        [0, 3, 3],
        [1, 1, 1],
        [1, 2, 2],
    ]
    assert scores.groupby("part")["score"].mean().abs().max() < 1e-8
    assert scale.differences([("a", "x")]).iloc[0, 2:].tolist() == pytest.approx(
        [np.nan, -np.inf, np.inf], nan_ok=True
    )
    assert scale.predict_proba(table([("a", "x", 1), ("a", "b", 1)])).compute().isna().tolist() == [
        True,
        False,
    ]


def test_the_prior_is_no_evidence_in_the_intervals():
    loose, tight = (dcomp.Scale(prior_weight=weight).fit(table(CORE)) for weight in (0, 100))
    assert by_item(tight)["score"].abs().max() < 0.6 * by_item(loose)["score"].abs().max()
    assert (widths(tight) > 0.8 * widths(loose)).all()
    assert by_item(loose)["score"].between(by_item(tight)["low"], by_item(tight)["high"]).all()


@pytest.mark.parametrize("settings", [{}, PLAIN])
def test_a_tie_is_one_comparison_and_favours_neither_side(settings):
    rows = [(*row, False) for row in CORE]
    one, other = (
        dcomp.Scale(**settings).fit(table([*rows, (*pair, 40, True)], "tie")) for pair in ("ac", "ca")
    )
    pd.testing.assert_frame_equal(one.scores_, other.scores_)
    assert by_item(one)["answers"].tolist() == [240, 200, 240]
    only_ties = quietly(table([("a", "b", 9, True), ("b", "c", 1, True)], "tie"), **settings).scores_
    assert (only_ties["score"].tolist(), only_ties["rank"].tolist()) == ([0, 0, 0], [1, 1, 1])


def test_a_difference_has_an_interval_that_ignores_the_zero():
    scale = dcomp.Scale(**PLAIN).fit(table([("a", "b", 70), ("b", "a", 30), ("b", "c", 2), ("c", "b", 1)]))
    _, _, gap, low, high = scale.differences([("a", "b")]).iloc[0]
    assert gap == pytest.approx(np.log(7 / 3))
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(1 / 70 + 1 / 30), rel=1e-3)
    # The third item blurs the mean, and with it both scores, but not their order.
    assert scale.scores_.loc["a", "low"] < scale.scores_.loc["b", "high"]
    assert scale.scores_.loc["b", "rank_low"] == 2
    with pytest.raises(dcomp.InputError, match="no score for d"):
        scale.differences([("a", "d")])


def test_a_weight_is_no_evidence():
    frame = pd.DataFrame(CORE, columns=["winner", "loser", "count"])
    pd.testing.assert_frame_equal(
        dcomp.Scale().fit(table(frame.assign(weight=3))).scores_, dcomp.Scale().fit(table(frame)).scores_
    )
    with pytest.raises(dcomp.InputError, match="fractions"):
        table(frame.assign(count=frame["count"] + 0.5))


def test_a_chain_without_upsets_has_its_order_and_open_gaps():
    scale = dcomp.Scale().fit(table([(at, at + 1, 10) for at in range(5)]))
    assert scale.scores_.index.tolist() == list(range(6))
    assert np.isinf(widths(scale)).all()
    assert (scale.differences([(at, at + 1) for at in range(5)])["high"] == np.inf).all()


@pytest.mark.parametrize("n_items", [20, 1200])
def test_the_prior_does_not_flatten_a_chain(n_items):
    links = [(at, at + 1) for at in range(n_items - 1)]
    scale = quietly(table([(*link, 15) for link in links] + [(*link[::-1], 5) for link in links]))
    scores = by_item(scale)
    assert (-scores["score"].diff().iloc[1:]).between(0.85 * np.log(3), np.log(3)).all()
    # The first item's distance from the mean is a weighted sum of the links, each with the information 20 * 3 / 16.
    error = np.sqrt(np.square(np.arange(n_items) / n_items).sum() / 3.75)
    assert widths(scale).iloc[0] == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_nor_a_chain_of_few_noisy_answers():
    wins = np.random.default_rng(0).binomial(10, 0.72, 100)
    rows = [
        row for at, won in enumerate(wins) for row in [(at, at + 1, won), (at + 1, at, 10 - won)] if row[2]
    ]
    scores = by_item(quietly(table(rows)))["score"]
    assert scores.iloc[0] - scores.iloc[-1] == pytest.approx(100 * np.log(0.72 / 0.28), rel=0.3)


def test_the_prior_stays_where_few_answers_nearly_sort_the_items():
    frame, truth = votes(0, 300, 3000, spread=2.5)
    assert by_item(dcomp.Scale().fit(table(frame)))["score"].std() < truth.std()


def test_two_items_alone_with_raters_and_sides():
    frame, truth = votes(0, 2, 2000, spread=2, bias=0.5, n_raters=10)
    scale = dcomp.Scale().fit(table(frame))
    assert covered(scale, truth).all()
    assert scale.side_bias_.low < 0.5 < scale.side_bias_.high
    assert scale.raters_["lapse"].max() < 0.1


@pytest.mark.parametrize("positions", [(1, 1), (1, 2)], ids=["winner first", "each keeps its side"])
def test_sides_that_say_nothing_are_not_fitted(positions):
    scale = dcomp.Scale(prior_weight=0).fit(
        table([("a", "b", 70, positions[0]), ("b", "a", 30, positions[1])], "position")
    )
    assert scale.side_bias_ is None
    assert scale.scores_["score"].diff().iloc[1] == pytest.approx(-np.log(7 / 3))


def test_guessers_are_found_and_do_not_shorten_the_scale():
    frame, truth = votes(0, 20, 6000, spread=1.5, tie_odds=0.4, n_raters=20, guessers=0.3)
    scale, plain = dcomp.Scale().fit(table(frame)), dcomp.Scale(lapses=False).fit(table(frame))
    assert (scale.raters_["lapse"] > 0.7).tolist() == [True] * 6 + [False] * 14
    slopes = [by_item(each)["score"] @ truth / (truth @ truth) for each in (scale, plain)]
    assert slopes[0] == pytest.approx(1, abs=0.06)
    assert slopes[1] < 0.7
    assert scale.held_out_["log_loss"] < plain.held_out_["log_loss"]


@pytest.mark.parametrize("side", [1, 2])
def test_raters_who_keep_to_a_side_are_guessers_and_no_side_bias(side):
    frame, truth = votes(0, 20, 6000, bias=0.2, n_raters=20, guessers=0.2, guessed_side=side)
    scale = dcomp.Scale().fit(table(frame))
    assert (scale.raters_["lapse"] > 0.9).tolist() == [True] * 4 + [False] * 16
    assert scale.side_bias_.low < 0.2 < scale.side_bias_.high
    assert by_item(scale)["score"] @ truth / (truth @ truth) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("share", "correlation", "n_raters", "n_rows"),
    [(0.3, 0, 20, 6000), (0.3, -1, 20, 6000), (0.5, -1, 20, 6000), (0.3, -1, 600, 18_000)],
)
def test_raters_with_another_view_count_in_full(share, correlation, n_raters, n_rows):
    frame, truth = two_camps(1, share, correlation, n_raters, n_rows)
    scale = quietly(table(frame))
    assert scale.raters_["lapse"].mean() < 0.1
    assert (by_item(scale)["score"] - truth).std() < 0.2
    assert covered(scale, truth).mean() >= 0.9


def test_another_view_is_told_from_guessing_and_neither_is_predicted(cli, tmp_path):
    frame, _ = two_camps(1, 0.2, -1)
    flips = (frame["rater"] >= 17) & (np.random.default_rng(0).random(len(frame)) < 0.5)
    frame.loc[flips, ["winner", "loser"]] = frame.loc[flips, ["loser", "winner"]].to_numpy()
    scale = quietly(table(frame))
    assert (scale.raters_["lapse"] > 0.5).tolist() == [False] * 17 + [True] * 3
    leads = (scale.predict_proba(table(frame)).compute() - 0.5).abs().to_numpy()
    assert leads[frame["rater"] < 4].mean() < 0.01 < 0.05 < leads[frame["rater"].between(4, 16)].mean()

    frame.to_csv(tmp_path / "votes.csv", index=False)
    said = cli("scale", tmp_path / "votes.csv").stderr
    assert "guesses for 3 of 20 raters" in said
    assert "4 of 20 raters, who may have another view" in said


def test_an_interval_holds_its_score_where_the_prior_pulls_hard():
    scores = dcomp.Scale(prior_weight=500).fit(table(CORE)).scores_
    assert (scores["low"] == scores["score"]).any()
    assert scores.eval("low <= score <= high").all()


def test_a_rater_who_answers_again_adds_less_than_a_new_one():
    frame, _ = votes(0, 10, 600, n_raters=30)
    once, again = (dcomp.Scale(lapses=False).fit(table(frame.assign(count=times))) for times in (1, 9))
    assert (widths(again) / widths(once)).mean() == pytest.approx(1, abs=0.15)


def test_a_ranking_counts_as_one_trial():
    trials, truth = rankings(0, 20, 300, size=8)
    answers = dcomp.Comparisons.from_frame(pd.DataFrame(trials).add_prefix("rank"))
    scale, as_pairs = (
        dcomp.Scale().fit(answers),
        quietly(table(answers.to_frame().compute()[["winner", "loser"]])),
    )
    assert by_item(scale)["answers"].tolist() == np.bincount(trials.ravel()).tolist()
    assert 1.4 < (widths(scale) / widths(as_pairs)).mean() < 3**0.5
    assert covered(scale, truth).mean() >= 0.85


def test_circles_are_named_and_not_called_noise():
    beats = [("rock", "scissors"), ("scissors", "paper"), ("paper", "rock")]
    with pytest.warns(dcomp.DcompWarning, match="run in circles") as caught:
        scale = dcomp.Scale().fit(
            table([(*pair, 90) for pair in beats] + [(*pair[::-1], 10) for pair in beats])
        )
    said = str(caught[0].message).replace(", which", "")
    assert len(caught) == 1
    assert all(f"{winner} beats {loser}" in said for winner, loser in beats)
    assert scale.misfits_.set_index(["item", "other"]).loc["paper", "rock"].tolist() == pytest.approx(
        [100, 0.9, 0.5]
    )


def test_circles_show_where_no_pair_has_many_answers():
    frame, _ = votes(0, 60, 6000, spread=0)
    wrong = ((frame["winner"] - frame["loser"]) % 3 == 1) & (frame.index % 5 < 3)
    frame.loc[wrong] = frame.loc[wrong, ["loser", "winner"]].to_numpy()
    with pytest.warns(dcomp.DcompWarning, match="One scale does not fit these answers: the shares"):
        dcomp.Scale().fit(table(frame))


def test_coin_flips_are_called_noise():
    for seed in range(3):
        with pytest.warns(dcomp.DcompWarning, match="look like guesses"):
            scale = dcomp.Scale().fit(table(votes(seed, spread=0, bias=1.0)[0]))
        assert not scale.found_signal_
        assert (scale.scores_["rank_high"] - scale.scores_["rank_low"]).median() > 20


@pytest.mark.slow
def test_intervals_cover_the_truth():
    found = []
    for seed in range(60):
        frame, truth = votes(seed, tie_odds=0.7, bias=0.3, n_raters=30, guessers=0.2, unequal=1)
        found += covered(quietly(table(frame)), truth).tolist()
    assert 0.93 <= np.mean(found) <= 0.97
