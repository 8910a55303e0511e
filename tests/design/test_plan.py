import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.base.statistics.accuracy import Accuracy
from dcomp.models.evidence.curve import Curve
from dcomp.oracles import Points

SHARES = np.array([0.125, 0.25, 0.5, 0.75, 0.9])


@pytest.mark.parametrize("exponent", [0.1, 0.5, 1.0])
def test_the_range_of_a_forecast_covers_the_truth(exponent):
    def truth(multiple):
        return 0.7 + 0.02 * (1 - multiple**-exponent) / exponent

    covered, misses = [], []
    for seed in range(40):
        values = truth(SHARES) + np.random.default_rng(seed).normal(0, 0.004, 5)
        curve = Curve(
            tuple(SHARES), tuple(Accuracy("", value, 0.003, 0.5, 1, True) for value in values), exponent < 0.3
        )
        low, middle, high = np.quantile(curve.forecasts(np.array([4.0]), seed), [0.05, 0.5, 0.95])
        covered.append(low <= truth(4) <= high)
        misses.append(abs(middle - truth(4)))
    assert np.mean(covered) >= 0.8
    assert np.median(misses) < 0.01


@pytest.mark.slow
def test_a_pilot_predicts_the_study_and_is_drawn(cli, tmp_path):
    points = Points(np.random.default_rng(0).normal(size=(60, 4)))
    pilot, study, fresh = (
        points.sample("triplet", n, flip=0.1, random_state=n) for n in (4000, 16_000, 20_000)
    )
    pd.DataFrame(pilot.to_array(), columns=["anchor", "near", "far"]).to_csv(
        tmp_path / "pilot.csv", index=False
    )
    result = cli(
        "plan",
        tmp_path / "pilot.csv",
        "--accuracy",
        0.99,
        "--out",
        tmp_path / "curve.csv",
        "--plot",
        tmp_path / "plan.svg",
    )
    assert "over 64,000" in result.stdout
    assert "<svg" in (tmp_path / "plan.svg").read_text()
    (predicted,) = pd.read_csv(tmp_path / "curve.csv").query("answers == 16000")["accuracy"]
    assert predicted == pytest.approx(
        dcomp.evaluate(dcomp.Space().fit(study), fresh)["accuracy"].iloc[0], abs=0.02
    )


@pytest.mark.slow
def test_a_simulated_study_needs_more_with_more_dimensions_and_cannot_beat_its_noise():
    plan = dcomp.plan(items=40, kind="odd-one-out", dimensions=[2, 8], wrong=[0.1, 0.3], accuracy=0.8)
    few, noisy, many, _ = plan.needed["answers"]
    assert few < many < noisy == np.inf
    assert plan.at(few)["accuracy"][0] == pytest.approx(0.8, abs=0.01)
    assert (1 - plan.curve["wrong"] - plan.curve["accuracy"]).min() == pytest.approx(0, abs=0.005)
    assert "out of reach" in repr(plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": None}, "number of items with"),
        ({"items": 2}, "at least 3"),
        ({"accuracy": 75}, "between 0 and 1"),
        ({"accuracy": 0.4}, "Guessing gives 50.0%"),
        ({"dimensions": [0]}, "from 1 to 50"),
        ({"wrong": [0.5]}, "which is guessing"),
        ({"answers": "pilot.csv"}, "a pilot's table"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.plan(**{"items": 10} | options)
