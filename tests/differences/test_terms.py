"""`Space(by=...)`."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import clone

import dcomp
from benchmarks.simulated_raters import answers_of, frame_of, many_raters, table_of
from dcomp.models.space.estimator import with_model
from dcomp.models.space.terms import fitting as term_fitting
from dcomp.models.space.terms import units
from tests.space.studies import quick
from tests.space.test_file import FIXTURES, resealed

# Among so few items, some test questions are training questions too.
pytestmark = pytest.mark.filterwarnings("ignore:.*was fitted to")

HEEDED = np.array([[1, 0.3], [0.3, 1]])


def with_terms(space, table, by="group"):
    model = term_fitting.with_terms(space._model, table, term_fitting.units_by(table, by), 0)
    return with_model(space, model).set_params(by=by)


def log_loss(space, table):
    return -np.log(space.predict_proba(table).compute()).mean()


def two_views(kind, seed, heeded=HEEDED):
    """Each group heeds one of two directions, which lie halfway between the cloud's principal axes."""
    points = np.random.default_rng(0).normal(size=(24, 2)) @ [[1, 0.3], [0.3, 1]]
    generator = np.random.default_rng(seed)
    blocks = [
        (rater, rater % 2, answers_of(points * heeded[rater % 2], 200, generator, kind))
        for rater in range(12)
    ]
    return table_of(frame_of(blocks, kind), kind)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("triplet", {}),
        pytest.param("quadruplet", {}, marks=pytest.mark.slow),
        pytest.param("most-central", {}, marks=pytest.mark.slow),
        pytest.param("odd-one-out", {"similarity": "dot", "n_components": 3}, marks=pytest.mark.slow),
        pytest.param(
            "triplet", {"similarity": "dot", "n_components": 4, "nonnegative": True}, marks=pytest.mark.slow
        ),
    ],
)
def test_weights_predict_new_answers(kind, options):
    train, test = two_views(kind, 1), two_views(kind, 2)
    plain = quick(**{"n_components": 2} | options).fit(train)
    for by in ("rater", "group"):
        space = with_terms(plain, train, by)
        assert log_loss(space, test) < log_loss(plain, test) - 0.01
    assert pdist(space.embedding_) == pytest.approx(pdist(plain.embedding_), abs=1e-5)
    if not options:
        weights = space.weights_
        if kind == "triplet":
            # The best common space of these triplets is bent, so the directions are sought among the true points.
            true = quick(n_components=2).fit(two_views(kind, 3, np.ones((2, 2))))
            weights = with_terms(true, train).weights_
        ratios = np.sort(weights["x1"] / weights["x2"])
        assert ratios[1] / ratios[0] > 10
    found = dcomp.compare(train, "group", space=space, n_permutations=99)
    # Non-negative dimensions hold these points in other shapes, and the difference then shows in the items.
    assert found.p_values["many items" if plain.nonnegative else "dimensions"] <= 0.05


def test_fit_adds_terms_to_the_plain_space(frame, common, found):
    space = (
        clone(common)
        .set_params(by="group")
        .fit(table_of(frame.sample(frac=1, random_state=0)).repartition(3))
    )
    assert pdist(space.embedding_) == pytest.approx(pdist(common.embedding_), abs=1e-5)
    assert space.held_out_ == common.held_out_
    assert space.offsets_.equals(with_terms(common, table_of(frame)).offsets_)
    # A fit may turn the axes, but `compare` keeps those of the space that it is given.
    assert found.space.embedding_.equals(common.embedding_)
    assert space.offsets_.abs().sum(axis=1).idxmax()[1] == 3
    moved = space.embedding_for("b") / np.sqrt(space.weights_.loc["b"]) - space.embedding_
    assert moved.loc[3].tolist() == pytest.approx(space.offsets_.loc["b", 3].tolist())
    with pytest.raises(dcomp.InputError, match='knows no group "c"'):
        space.embedding_for("c")
    with pytest.raises(dcomp.InputError, match="same for everyone"):
        common.embedding_for("a")


def test_strangers_get_the_common_view(frame, common, found):
    strangers = table_of(frame.assign(group=["new", None] * 1600))
    expected = found.space.predict_proba(strangers).compute()
    assert (expected - common.predict_proba(strangers).compute()).abs().mean() < 0.002
    bare = dcomp.Comparisons.from_frame(frame.drop(columns="group"), "triplet", rater="rater")
    with pytest.warns(dcomp.DcompWarning, match="carry no such column"):
        assert found.space.predict_proba(bare).compute().equals(expected)


def test_evaluate_uses_the_terms_in_any_order(frame, common, found):
    spaces, table = {"common": common, "own": found.space}, table_of(frame)
    result, chances = dcomp.evaluate(spaces, table), found.space.predict_proba(table).compute()
    assert result.loc["own", "log_loss"] == pytest.approx(-np.log(chances).mean())
    assert result.loc["own", "accuracy"] == pytest.approx((chances > 0.5).mean())
    assert result.loc["common"].equals(dcomp.evaluate({"common": common}, table).loc["common"])
    assert result.equals(
        dcomp.evaluate(spaces, table_of(frame.sample(frac=1, random_state=0)).repartition(3))
    )


def test_terms_last_through_a_file_and_new_items(frame, found, tmp_path):
    table, path = table_of(frame), tmp_path / "a.space"
    found.space.save(path)
    loaded, expected = dcomp.Space.load(path), found.space.predict_proba(table).compute()
    assert (loaded.by, loaded.weights_.equals(found.weights)) == ("group", True)
    assert loaded.predict_proba(table).compute().equals(expected)
    # The new item sorts first, which changes every code.
    larger = loaded.extend(table_of(frame[frame["anchor"] == 5].assign(anchor=-1)))
    assert larger.offsets_.equals(loaded.offsets_)
    assert larger.predict_proba(table).compute().equals(expected)
    path.write_bytes(resealed(path.read_bytes(), b'["a", "b"]', b'["a"]'))
    with pytest.raises(dcomp.InputError, match="damaged"):
        dcomp.Space.load(path)


def test_a_file_with_terms_still_opens():
    """Its answers were simulated."""
    space, expected = (
        dcomp.Space.load(FIXTURES / "format1_terms.space"),
        pd.read_csv(FIXTURES / "format1_terms.csv"),
    )
    found = space.predict_proba(table_of(expected.drop(columns="probability"))).compute()
    assert found.to_numpy() == pytest.approx(expected["probability"].to_numpy(), abs=1e-4)


def test_a_warm_start_with_terms_needs_all_answers(frame, found):
    with pytest.raises(dcomp.InputError, match="Give all the answers"):
        copy.copy(found.space).set_params(warm_start=True).fit(
            table_of(frame[:50].assign(anchor=99, group=["a", "b"] * 25))
        )


@pytest.mark.slow
def test_weights_fitted_to_few_answers_do_not_pass_for_sharpness():
    train, test = (many_raters(300, 40, seed, n_items=60) for seed in (1, 2))
    plain = quick(n_components=5).fit(train)
    assert log_loss(with_terms(plain, train, "rater"), test) < log_loss(plain, test) - 0.02


@pytest.mark.slow
def test_an_unused_dimension_keeps_the_common_weight():
    train = many_raters(40, 300, 1, n_items=60, n_axes=2)
    weights = with_terms(quick(n_components=4).fit(train), train, "rater").weights_
    assert np.abs(np.log(weights["x4"]).mean()) < 1


@pytest.mark.slow
def test_shards_agree_with_one_task(frame, common, client, monkeypatch):
    table = table_of(frame)
    whole = with_terms(common, table)
    monkeypatch.setattr(term_fitting, "PILOT_ROWS", 2500)
    monkeypatch.setattr(units, "_SHARD_ROWS", 1000)
    one, other = (with_terms(common, each) for each in (table, table_of(frame[::-1]).repartition(3)))
    assert one.offsets_.equals(other.offsets_)
    assert one.weights_.equals(other.weights_)
    assert log_loss(one, table) == pytest.approx(log_loss(whole, table), abs=0.003)


@pytest.mark.slow
def test_picks_of_several_get_terms_and_a_test():
    def study(seed):
        generator, raters = np.random.default_rng(seed), np.arange(1200) % 8
        rows = np.argsort(generator.random((1200, 24)))[:, :5]
        rows[1::2] = rows[::2]
        seen = np.random.default_rng(0).normal(size=(24, 2))[rows] * HEEDED[raters % 2, None]
        distances = np.linalg.norm(seen[:, 1:] - seen[:, :1], axis=2) + 0.2 * generator.normal(size=(1200, 4))
        shown = np.take_along_axis(rows[:, 1:], np.argsort(distances), 1).tolist()
        shown[:100] = [each[:3] for each in shown[:100]]
        return dcomp.Comparisons.from_choices(rows[:, 0], shown, 2, ranked=True, raters=raters)

    plain = quick(n_components=2).fit(study(1))
    found = dcomp.compare(study(1), "rater", space=plain, n_permutations=99)
    assert (found.differ, found.n_kinds) == (True, 2)
    result = dcomp.evaluate({"plain": plain, "terms": found.space}, test := study(2))
    assert result.loc["terms", "log_loss_difference_high"] < -0.1
    apart = [
        dcomp.evaluate(found.space, test.filter("rater", rater))["log_loss"].iloc[0] for rater in range(8)
    ]
    assert result.loc["terms", "log_loss"] == pytest.approx(np.mean(apart))
