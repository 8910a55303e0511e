import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from dcomp import Comparisons, InputError, evaluate
from dcomp.models.evaluation import reweighting
from dcomp.models.evaluation.weights import Answers, WeightsLoss
from dcomp.oracles import Points

POINTS = np.random.default_rng(0).normal(size=(40, 2))
NOISE = np.random.default_rng(1).normal(size=(40, 6))
BURIED = pd.DataFrame(np.column_stack([POINTS, 5 * NOISE + 3]))


@pytest.mark.parametrize("kind", ["triplet", "odd-one-out", "most-central", "quadruplet"])
def test_weights_find_the_features_that_matter(kind):
    answers = Points(POINTS).sample(kind, 3000, flip=0.1)
    plain, weighted = (row for _, row in evaluate(BURIED, answers, reweight=True).iterrows())
    assert (weighted.name, weighted.judged_by) == ("features (reweighted)", "reweighted")
    assert plain.accuracy < plain.chance + 0.08
    assert weighted.accuracy > 0.75
    assert weighted.answers == plain.answers == 3000
    assert weighted.gain == weighted.difference
    assert 0.1 < weighted.gain_low < weighted.difference_low
    assert np.isnan(plain.gain)


@pytest.mark.slow
def test_picks_of_several_are_judged_whole():
    shown = np.argsort(np.random.default_rng(0).random((600, 40)), axis=1)[:, :7]
    distances = np.linalg.norm(POINTS[shown[:, 1:]] - POINTS[shown[:, :1]], axis=2)
    answers = Comparisons.from_choices(
        shown[:, 0], np.take_along_axis(shown[:, 1:], distances.argsort(1), 1), 2
    )
    row = evaluate(BURIED, answers, reweight=True).iloc[1]
    assert row.chance == pytest.approx(1 / 15)
    assert row.accuracy > 0.8


def test_features_that_can_only_memorise_items_gain_nothing():
    """With a feature for each item, weights could learn who is central, but only of items that they meet."""
    answers = Points(POINTS).sample("triplet", 4000)
    candidates = {"true": pd.DataFrame(POINTS), "names": pd.DataFrame(np.eye(40) + 1e-3 * NOISE[:, :1])}
    found = evaluate(candidates, answers, reweight=True, baseline="true (reweighted)")
    assert found.accuracy["names (reweighted)"] < 0.56
    gain = found.accuracy["names (reweighted)"] - found.accuracy["names"]
    assert found.gain["names (reweighted)"] == pytest.approx(gain)
    assert found.difference["true (reweighted)"] == 0


@pytest.mark.parametrize("n_shown", [3, 4])
def test_every_question_lies_in_the_half_that_judges_it(n_shown):
    halves = reweighting.Halves.of(np.ones(2**n_shown, bool), n_shown)
    shown = np.array(list(itertools.product(range(2**n_shown), repeat=n_shown)))
    holders = halves.holding(shown, shown)
    assert halves.tested[holders[:, None], halves.groups[shown]].all()
    assert (halves.tested.mean(axis=1) == 0.5).all()


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_loss_and_its_slope_equal_their_definitions(sign):
    rng = np.random.default_rng(0)
    (first, second), votes = rng.integers(40, size=(2, 30, 3)), rng.integers(1, 4, 30).astype(float)

    def naive(parameters):
        squares = np.square(NOISE[first] - NOISE[second]) @ np.exp(parameters[0] + parameters[1:])
        odds = np.exp(-sign * np.sqrt(squares + 1e-3))
        return -votes @ np.log(odds[:, 0] / odds.sum(axis=1)) + parameters[1:] @ parameters[1:]

    parameters = rng.normal(size=7)
    loss, slope = WeightsLoss(NOISE, Answers(first, second, votes, sign))(parameters, 2.0)
    assert loss == pytest.approx(naive(parameters), rel=1e-5)
    assert slope == pytest.approx(approx_fprime(parameters, naive), abs=1e-3)


@pytest.mark.slow
def test_neither_partitions_nor_workers_change_the_result(request):
    rows = Points(POINTS).sample("triplet", 3000, flip=0.1).to_array()
    alone = evaluate(BURIED, Comparisons.from_array(rows, "triplet"), reweight=True)
    request.getfixturevalue("client")
    spread = evaluate(BURIED, Comparisons.from_array(rows[::-1], "triplet", npartitions=3), reweight=True)
    pd.testing.assert_frame_equal(spread, alone)


def test_the_share_of_the_ceiling_is_measured_from_chance():
    answers = Points(POINTS).sample("odd-one-out", 500, flip=0.3, repeats=5)
    row = evaluate(Points(POINTS + NOISE[:, :2]), answers).iloc[0]
    gain, low, high = row[["repeated_accuracy", "ceiling_low", "ceiling_high"]] - 1 / 3
    found = row[["ceiling_share_low", "ceiling_share", "ceiling_share_high"]].tolist()
    assert found == pytest.approx([gain / high, 2 * gain / (low + high), gain / low])
    assert "gain" not in row
    assert np.isnan(evaluate(Points(POINTS), Points(POINTS).sample("triplet", 50)).ceiling_share.iloc[0])


def test_what_cannot_be_reweighted_says_why():
    answers = Points(POINTS).sample("triplet", 100)
    with pytest.raises(InputError, match="too few answers to learn weights"):
        evaluate(BURIED, answers, reweight=True)
    with pytest.raises(InputError, match="none of the candidates is a table of features"):
        evaluate(Points(POINTS), answers, reweight=True)
    with pytest.raises(InputError, match="the same name"):
        evaluate({"a": BURIED, "a (reweighted)": Points(POINTS)}, answers, reweight=True)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.slow
def test_on_the_command_line(cli, tmp_path):
    answers, features = tmp_path / "answers.csv", tmp_path / "features.csv"
    Points(POINTS).sample("triplet", 1500, flip=0.1, repeats=3).to_frame().compute().to_csv(
        answers, index=False
    )
    BURIED.add_prefix("f").rename_axis("item")[:-1].to_csv(features)
    printed, plain = (
        cli("evaluate", answers, "--features", features, "--reweight", *more).stdout
        for more in ([], ["--json"])
    )
    assert json.loads(plain)[1]["left_out"] > 0
    assert "gain by weights" in printed
    assert "from chance to the ceiling" in printed
    assert json.loads(plain)[1]["gain_low"] > 0.2
