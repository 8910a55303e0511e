"""The optimum, against its definition."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import dcomp
from benchmarks.simulated_preferences import differences, votes
from dcomp.base.statistics.intervals import Z
from dcomp.data.table.block import frozen
from dcomp.models.scales import cells, covariance, kernels, model, solver, tuning
from dcomp.models.scales.information import Information, Terms
from tests.reference import scales as reference
from tests.scales.studies import PLAIN, by_item, quietly, table, widths

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::dcomp.DcompWarning")

FIXTURES = Path(__file__).parent / "fixtures"


def everything(n_rows=1500):
    return votes(3, 12, n_rows, tie_odds=0.6, bias=0.4, n_raters=8, guessers=0.25, taste=0.3)[0]


@pytest.mark.parametrize("prior", [0, 2.0])
def test_plain_scores_are_the_optimum(prior):
    frame, _ = votes(0, 10, 600, tie_odds=0.5, bias=0.3, n_raters=4, unequal=0.7)
    scale = dcomp.Scale(**PLAIN | {"prior_weight": prior}).fit(table(frame))
    expected = reference.bradley_terry(*frame[["winner", "loser", "tie"]].to_numpy(int).T, 10, prior=prior)
    np.testing.assert_allclose(by_item(scale)["score"], expected, atol=1e-5)
    assert by_item(scale)["answers"].tolist() == np.bincount(frame[["winner", "loser"]].stack()).tolist()


def test_ties_and_the_side_bias_are_the_optimum_and_predict_it():
    frame, _ = votes(1, 10, 800, tie_odds=0.8, bias=0.6)
    answers = table(frame)
    scale = dcomp.Scale(prior_weight=0.5).fit(answers)
    scores, bias, (win, tie, _) = reference.davidson(
        *frame[["winner", "loser", "tie"]].to_numpy(int).T,
        3 - 2 * frame["position"].to_numpy(),
        10,
        prior=0.5,
        side_prior=tuning.SIDE_PRECISION,
        tie_prior=tuning.TIE_PRECISION,
    )
    np.testing.assert_allclose(by_item(scale)["score"], scores, atol=1e-5)
    assert scale.side_bias_.value == pytest.approx(bias, abs=1e-5)
    assert scale.side_bias_.low < 0.6 < scale.side_bias_.high
    np.testing.assert_allclose(scale.predict_proba(answers).compute(), win + tie / 2, atol=1e-5)


@pytest.mark.parametrize("rates", [[0.0], [0.0, 0.5, 1.0]])
@pytest.mark.parametrize("counts", [np.arange(200) % 5, np.ones(3000, int)], ids=["summed", "single"])
def test_the_kernels_differentiate_the_likelihood(rates, counts):
    random = np.random.default_rng(0)
    columns = {name: random.integers(3, size=len(counts)) for name in ("outcome", "side", "rater", "item0")}
    own = cells.as_cells(cells.as_arrays(columns | {"item1": columns["item0"] + 1, "votes": counts}))
    beliefs = random.dirichlet(np.ones(len(rates)), 3)

    def at(point):
        by_rater = (
            np.exp(point[-1]) * np.array([0.5, 1, 2]),
            np.array([0.1, 0.3, 0.5]),
            np.array(rates),
            np.array([0.3, -0.2, 0.8])[: len(rates)],
            beliefs,
        )
        scores, *others = (frozen(each, float) for each in (point[:-2], *by_rater, beliefs @ rates))
        return kernels.Parameters(scores, point[-2], *others)

    point = random.normal(size=6)
    found = Information.of(cells.Sums(4, 3, own), Terms(side=True, ties=True), at(point))
    assert (found.log_likelihoods * beliefs).sum() == pytest.approx(reference.log_likelihood(own, at(point)))
    slopes = approx_fprime(point, lambda point: reference.log_likelihood(own, at(point)), 1e-7)
    np.testing.assert_allclose(found.slopes, slopes, atol=1e-3)
    np.testing.assert_allclose(found.times(np.eye(6)), found.matrix(), atol=1e-9)
    if len(rates) == 1:
        for fast, general in zip(
            *(
                each(own, at(point), -1, np.zeros((0, 0)))
                for each in (kernels.without_lapses, kernels.with_lapses)
            ),
            strict=True,
        ):
            np.testing.assert_allclose(fast, general, atol=1e-9)


def test_intervals_are_those_of_the_fisher_information():
    frame, _ = votes(2, 15, 900, unequal=0.7)
    scale = dcomp.Scale(**PLAIN).fit(table(frame))
    expected = reference.standard_errors(frame["winner"], frame["loser"], by_item(scale)["score"].to_numpy())
    np.testing.assert_allclose(widths(scale), 2 * Z * expected, rtol=1e-3)


@pytest.mark.parametrize("size", [3, 4])
def test_a_difference_scale_is_a_probit_regression(size):
    frame, truth = differences(size, 9, size, repeats=3)
    expected = reference.difference_scale(frame.iloc[:, :size].to_numpy() - 1, frame["resp"])
    scores = dcomp.Scale().fit(dcomp.Comparisons.from_frame(frame)).scores_
    np.testing.assert_allclose(scores["score"], expected, atol=1e-4)
    assert scores.iloc[0][["score", "low", "high"]].tolist() == [0, 0, 0]
    assert np.corrcoef(scores["score"], truth)[0, 1] > 0.98


@pytest.mark.parametrize("name", ["kk1", "kktriad"])
def test_the_published_difference_scales(shared, name):
    frame = pd.read_csv(path := shared / "data" / "mlds" / f"{name}.csv")
    expected = reference.difference_scale(frame.drop(columns="resp").to_numpy() - 1, frame["resp"])
    np.testing.assert_allclose(dcomp.Scale().fit(dcomp.read(path)).scores_["score"], expected, atol=1e-4)


def test_levels_take_their_order_from_numbers_or_from_the_user():
    frame, _ = differences(0, 8, repeats=2)
    expected = dcomp.Scale().fit(dcomp.Comparisons.from_frame(frame)).scores_["score"].tolist()

    def renamed(names):
        levels = {name: np.array(names)[frame[name] - 1] for name in ("S1", "S2", "S3", "S4")}
        return dcomp.Comparisons.from_frame(frame.assign(**levels))

    numbers, words = ["-2.5", "-1", "0.25", "0.5", "2", "10", "10.5", "1e2"], list("zebrafin")
    for scale, names in [
        (dcomp.Scale().fit(renamed(numbers)), numbers),
        (dcomp.Scale(order=words).fit(renamed(words)), words),
    ]:
        assert scale.scores_.index.tolist() == names
        assert scale.scores_["score"].tolist() == pytest.approx(expected, abs=1e-5)
    for order, cause in [
        (None, "`order=`"),
        (words[1:], "lacks levels.*z"),
        ([*words, "z"], "each level once"),
    ]:
        with pytest.raises(dcomp.InputError, match=cause):
            dcomp.Scale(order=order).fit(renamed(words))
    with pytest.warns(dcomp.DcompWarning, match="falls below its zero"):
        dcomp.Scale().fit(dcomp.Comparisons.from_frame(frame.assign(resp=1 - frame["resp"])))


def test_an_observer_who_never_errs_gets_the_shape_and_no_bounds():
    frame, truth = differences(1, 8)
    values = truth[frame.iloc[:, :4].to_numpy() - 1]
    sure = frame.assign(resp=(values @ [1, -1, -1, 1] > 0).astype(int))
    scores = dcomp.Scale().fit(dcomp.Comparisons.from_frame(sure)).scores_
    assert np.corrcoef(scores["score"], truth)[0, 1] > 0.99
    assert scores["high"].iloc[-1] == np.inf


def test_votes_count_as_rows_and_their_order_changes_nothing():
    frame = everything()
    expected = dcomp.Scale().fit(table(frame))
    counted = frame.value_counts().reset_index().sample(frac=1, random_state=0)
    for answers in (table(counted), table(frame[::-1], npartitions=5)):
        scale = dcomp.Scale().fit(answers)
        pd.testing.assert_frame_equal(scale.scores_, expected.scores_, check_exact=True)
        assert scale.held_out_ == expected.held_out_


def test_many_partitions_are_summed_on_their_way(monkeypatch):
    frame = votes(0, 4, 2000, tie_odds=0.5)[0]
    expected = dcomp.Scale().fit(table(frame)).scores_
    monkeypatch.setattr(cells, "MOST_LOCAL_CELLS", 240)
    pd.testing.assert_frame_equal(
        dcomp.Scale().fit(table(frame, npartitions=40)).scores_, expected, check_exact=True
    )


def in_pieces(monkeypatch):
    monkeypatch.setattr(cells, "MOST_LOCAL_CELLS", 0)
    monkeypatch.setattr(cells, "CELLS_A_PIECE", 400)


def assert_alike(scale, expected):
    found, wanted = by_item(scale), by_item(expected)
    pd.testing.assert_frame_equal(
        found[["score", "low", "high"]], wanted[["score", "low", "high"]], atol=0.02
    )
    assert found["answers"].equals(wanted["answers"])
    assert scale.held_out_["accuracy"] == pytest.approx(expected.held_out_["accuracy"], abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("in_memory", [True, False])
def test_cells_on_worker_processes_give_the_same_scale(monkeypatch, client, in_memory):
    frame = votes(0, 12, 1200, tie_odds=0.5)[0] if in_memory else everything()
    expected = dcomp.Scale().fit(table(frame, npartitions=3))
    in_pieces(monkeypatch)
    monkeypatch.setattr(tuning, "MOST_ROWS_FOR_FOLDS", 0)
    monkeypatch.setattr(tuning, "LARGE_FOLDS", (0.5, 0.5))
    monkeypatch.setattr("dcomp.data.table.cache.stays_in_memory", lambda _: in_memory)
    assert_alike(dcomp.Scale().fit(table(frame, npartitions=3)), expected)


def test_cached_cells_give_the_same_scale(monkeypatch):
    frame = pd.concat(
        [votes(0, 12, 1200, tie_odds=0.5)[0], pd.DataFrame({"winner": [12], "loser": [3], "tie": False})]
    )
    expected = dcomp.Scale().fit(table(frame))
    in_pieces(monkeypatch)
    assert_alike(dcomp.Scale().fit(table(frame, npartitions=3)), expected)


@pytest.mark.parametrize("design", ["random", "chain", "parts"])
def test_probes_give_the_exact_intervals_among_many_items(monkeypatch, design):
    frame, _ = votes(0, 120, 5000, bias=0.3)
    if design != "random":
        random = np.random.default_rng(0)
        near = (
            np.minimum(frame["winner"], 118) + 1
            if design == "chain"
            else frame["winner"] // 6 * 6 + random.integers(6, size=5000)
        )
        flip = random.random(5000) < 0.4
        frame = pd.DataFrame(
            {"winner": near.where(flip, frame["winner"]), "loser": frame["winner"].where(flip, near)}
        )
        frame = frame.query("winner != loser")
    exact = quietly(table(frame))
    for module in (covariance, model):
        monkeypatch.setattr(module, "MOST_EXACT_ITEMS", 10)
    probed = quietly(table(frame))
    ratios = widths(probed) / widths(exact)
    assert ratios.mean() == pytest.approx(1, abs=0.05)
    assert ratios.between(0.8, 1.2).all()
    scores = probed.scores_.assign(part=probed.scores_.get("part", 0))
    for row in scores.itertuples():
        own = scores[scores["part"] == row.part]
        assert (row.rank_low, row.rank_high) == (1 + sum(own["low"] > row.high), sum(own["high"] >= row.low))


def test_a_fit_that_has_not_converged_is_never_returned(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_ROUNDS", 2)
    with pytest.raises(dcomp.DcompError, match="not converged"):
        dcomp.Scale().fit(table(votes(0, spread=2)[0]))


def test_each_group_gets_a_scale_of_its_own():
    frames = {"day": votes(0, 8, 500)[0], "night": votes(1, 6, 500)[0] + 4}
    frame = pd.concat(frames, names=["time"]).reset_index(0)
    scale = dcomp.Scale(by="time", **PLAIN).fit(answers := table(frame, keep="time"))
    assert scale.scores_.index.names == ["time", "item"]
    for name, own in frames.items():
        alone = dcomp.Scale(**PLAIN).fit(table(own))
        pd.testing.assert_frame_equal(scale.scores_.loc[name], alone.scores_, atol=1e-4)
        chances = scale.predict_proba(answers.filter("time", name)).compute()
        np.testing.assert_allclose(chances, alone.predict_proba(table(own)).compute(), atol=1e-5)
    gaps = scale.differences([(("day", 4), ("day", 5)), (("day", 4), ("night", 5))])["difference"]
    assert gaps.isna().tolist() == [False, True]
    strange = table(
        [(4, 5, 1, "dawn"), (0, 5, 1, "night"), (4, 99, 1, "day"), (4, 5, 1, "day")], "time", keep="time"
    )
    assert scale.predict_proba(strange).compute().isna().tolist() == [True, True, True, False]


def test_a_file_and_a_pickle_hold_the_whole_scale(tmp_path):
    frame = everything().assign(task=lambda rows: np.where(rows.index % 2, "=a", None))
    scale = dcomp.Scale(by="task", random_state=3).fit(answers := table(frame, keep="task"))
    scale.save(path := tmp_path / "a.scale")
    for again in (dcomp.Scale.load(path), pickle.loads(pickle.dumps(scale))):
        for name in ("scores_", "raters_", "misfits_"):
            pd.testing.assert_frame_equal(getattr(again, name), getattr(scale, name), check_exact=True)
        assert (again.held_out_, again.side_bias_, again.random_state) == (
            scale.held_out_,
            scale.side_bias_,
            3,
        )
        assert again.predict_proba(answers).compute().equals(scale.predict_proba(answers).compute())
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(dcomp.InputError, match="damaged"):
        dcomp.Scale.load(path)


def test_a_file_of_format_1_opens():
    scale = dcomp.Scale.load(FIXTURES / "format1.scale")
    expected = pd.read_csv(FIXTURES / "format1.csv", index_col="item")
    pd.testing.assert_frame_equal(scale.scores_, expected, check_dtype=False)
    chances = scale.predict_proba(table([(*expected.index[[0, -1]], 1)])).compute()
    assert 0.6 < chances.iloc[0] < 1
    assert (len(scale.raters_), scale.held_out_["verdict"]) == (8, "yes")


@pytest.mark.parametrize(
    ("settings", "rows", "kind", "cause"),
    [
        ({}, [(1, 2, 3)], "odd-one-out", "Fit a space"),
        ({"order": [1, 2]}, [(1, 2)], "preference", "their own order"),
        ({"prior_weight": -1}, [(1, 2)], "preference", "from 0 up"),
        ({"by": "scene"}, [(1, 2)], "preference", 'no column "scene"'),
    ],
)
def test_what_cannot_be_scaled_is_refused(settings, rows, kind, cause):
    with pytest.raises(dcomp.InputError, match=cause):
        dcomp.Scale(**settings).fit(dcomp.Comparisons.from_array(rows, kind))
