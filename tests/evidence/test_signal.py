import json
import warnings

import numpy as np
import pytest

import dcomp
from dcomp.base.statistics.accuracy import Accuracy
from dcomp.data.table.graph import after
from dcomp.models.evidence.curve import Curve
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.signal import by_cross_validation, by_picks, can_fit, conclude, sample_for_signal
from dcomp.oracles import Points
from tests.table.strategies import votes


def cloud(n_items):
    return Points(np.random.default_rng(0).normal(size=(n_items, 2)))


def test_coin_flips_are_noise_and_never_enough(cli, tmp_path):
    cli("simulate", "--items", 40, "--questions", 12_000, "--flip", 0.5, "--out", tmp_path / "coins.csv")
    facts = json.loads(cli("info", tmp_path / "coins.csv", "--json").stdout)
    assert (facts["signal"]["verdict"], facts["signal"]["chance"], facts["signal"]["ceiling"]) == (
        "no",
        0.5,
        None,
    )
    assert facts["signal"]["accuracy"] == pytest.approx(0.5, abs=0.025)
    assert [verdict["enough"] for verdict in facts["enough"].values()] == [False] * 5
    assert "no more than those of guesses" in cli("score", tmp_path / "coins.csv", "--via", "answers").stderr
    assert "look like guesses" in cli("embed", tmp_path / "coins.csv").stderr


def test_a_ring_has_signal_although_no_item_is_more_typical():
    angles = np.linspace(0, 2 * np.pi, 31)[:30] + np.random.default_rng(0).normal(0, 0.001, 30)
    table = Points(np.column_stack([np.cos(angles), np.sin(angles)])).sample("triplet", 3000, flip=0.1)
    assert not by_picks(sample_for_signal(table, 10_000)).beats_chance
    assert Evidence(table).cautions() == []


@pytest.mark.parametrize(
    ("kind", "flip"), [("triplet", 1 / 2), ("quadruplet", 1 / 2), ("odd-one-out", 2 / 3)]
)
def test_counts_by_item_find_a_signal_and_none_in_noise(kind, flip):
    def found(flip, seed):
        return by_picks(
            sample_for_signal(cloud(50).sample(kind, 4000, flip=flip, repeats=2, random_state=seed), 10_000)
        )

    assert found(0.1, 0).beats_chance
    deviations = [
        (each.value - each.chance) / each.error for each in (found(flip, seed) for seed in range(25))
    ]
    assert (np.mean(deviations), np.std(deviations)) == pytest.approx((0, 1), abs=0.5)


def test_a_thin_sample_is_never_called_noise():
    seen = sample_for_signal(cloud(2000).sample("triplet", 60_000, flip=0.5), 10_000)
    assert not can_fit(seen)
    assert conclude(seen, by_picks(seen), None).verdict == "unclear"
    seen = sample_for_signal(cloud(2000).sample("triplet", 60_000, flip=0.1), 10_000)
    assert conclude(seen, by_picks(seen), None).verdict == "yes"


def test_chosen_questions_alone_are_never_called_noise():
    table = cloud(20).sample("triplet", 3000, flip=0.5)
    at_chance = Accuracy("a space", 0.5, 0.005, 0.5, 3000, False)
    chosen = table.map_partitions(lambda rows: rows.assign(purpose="chosen"))
    assert [
        conclude(sample_for_signal(each, 10_000), None, at_chance).verdict for each in (table, chosen)
    ] == [
        "no",
        "unclear",
    ]


def test_the_sample_does_not_depend_on_partitions_and_stays_small_under_copies():
    copies = dcomp.Comparisons.from_array([[1, 2, 3]] * 5000, "triplet")
    table = dcomp.concat([cloud(30).sample("triplet", 2000), copies])
    first, second = (sample_for_signal(table.repartition(n), 7000) for n in (1, 5))
    assert (len(first.block), first.block.votes.sum()) == (len(second.block), 7000)
    assert len(first.block) <= 2001
    assert by_picks(first) == by_picks(second)


def test_the_sample_counts_the_rows_in_its_own_pass():
    table, loads = cloud(30).sample("triplet", 9000, npartitions=12).persist(), []
    uncounted = after(table, lambda block: loads.append(1) or block)
    assert votes(sample_for_signal(uncounted, 500).sample) == votes(sample_for_signal(table, 500).sample)
    assert (uncounted.n_rows, len(loads)) == (9000, 12)


def test_a_curve_is_extended_and_inverted():
    def truth(share):
        return 1 - 0.25 * np.exp(0.2 * share**-0.7)

    shares = (0.125, 0.25, 0.5, 0.75, 0.9)
    curve = Curve(shares, tuple(Accuracy("a space", truth(each), 0.001, 0.3, 1, True) for each in shares))
    assert curve.at(4) == pytest.approx(truth(4), abs=0.005)
    assert (curve.share_for(curve.at(3)), curve.share_for(0.9)) == (pytest.approx(3, rel=0.01), np.inf)


def test_enough_takes_more_where_the_curve_is_less_sure():
    def curve(error):
        shares = (0.125, 0.25, 0.5, 0.75, 0.9)
        points = (Accuracy("a space", 0.8 - 0.01 / share, error, 0.5, 1, True) for share in shares)
        return Curve(shares, tuple(points))

    sure, unsure = curve(0.001), curve(0.04)
    assert sure.share_that_suffices(0.9, 0.5) == pytest.approx(1 / 3.06, rel=0.25)
    assert sure.share_that_suffices(0.9, 0.95) < 1 < unsure.share_that_suffices(0.9, 0.95)
    wide, narrow = unsure.range_at(2), sure.range_at(2)
    assert wide.low < narrow.low < 0.795 < narrow.high < wide.high


def test_guessed_settings_seldom_take_guesses_for_a_signal():
    def finds(flip, seed):
        table = cloud(20).sample("triplet", 600, flip=flip, random_state=seed)
        return by_cross_validation(sample_for_signal(table, 10_000)).beats_chance

    assert finds(0.2, 0)
    assert not any(finds(0.5, seed) for seed in range(8))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("car/ALL.csv", {"kind": "most-central"}),
        ("mlds/kk1.csv", {}),
        ("mlds/kktriad.csv", {}),
        (
            "things/test_triplets.csv",
            {"kind": "odd-one-out", "columns": [1, 2, 3], "choice": 4, "choice_values": [1, 2, 3]},
        ),
    ],
)
def test_real_answers_have_signal(shared, name, options):
    with warnings.catch_warnings(action="ignore"):
        table = dcomp.read(shared / "data" / name, **options)
    assert dcomp.describe(table).signal.verdict == "yes"
