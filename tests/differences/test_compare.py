import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes

import dcomp
from benchmarks.simulated_raters import answers_of, frame_of, personal, table_of
from dcomp.models.differences.design import design_of
from dcomp.models.differences.front import _tested
from dcomp.models.space.terms import units
from dcomp.models.space.terms.fitting import units_by
from tests.space.studies import quick


def verdict_of(frame, space, by="group", seed=0):
    """The test alone."""
    table = table_of(frame)
    found = units_by(table, by)
    return _tested(table, space._model.posterior, found, design_of(found), 99, seed)[0]


def assert_same(one, other):
    for name in ("values", "accuracy", "items", "weights", "coordinates"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)
    assert one.summary == other.summary


def test_the_item_that_moves_is_named_and_placed(found, views, common):
    assert (found.design, found.differ, found.n_kinds) == ("between", True, None)
    assert found.items.index[found.items["moved"]].tolist() == [3]
    assert found.items["shift"].idxmax() == 3
    assert "1 item moves beyond chance: 3." in found.summary
    assert found.values[["answers", "raters"]].to_numpy().tolist() == [[1600, 8]] * 2
    assert (found.values["own_log_loss"] < found.values["common_log_loss"]).all()
    assert found.accuracy.idxmax().to_dict() == {"a": "a", "b": "b"}
    assert np.diag(found.accuracy) == pytest.approx(found.values["own_accuracy"])
    for own, other in ("ab", "ba"):
        seen = found.coordinates.loc[own]
        assert procrustes(views[own], seen)[2] < procrustes(views[other], seen)[2] / 2
        assert np.abs(seen - found.space.embedding_).drop(3).mean(axis=None) < 0.05
    assert (common.by, common.weights_) == (None, None)


def test_groups_that_cut_across_the_views_do_not_differ(frame, common):
    assert verdict_of(frame.assign(group=frame["rater"] // 8), common).p_value > 0.05


@pytest.mark.parametrize(
    ("change", "name", "can_tell"),
    [
        (lambda frame: frame.assign(rater=frame["rater"] // 2), "within", True),
        (lambda frame: frame.assign(rater=frame["rater"] // 8), "answers", True),
        (lambda frame: frame.assign(rater=frame["rater"].replace(1, 0)), "between", True),
        (lambda frame: frame[frame["rater"] < 6], "between", False),
        (lambda frame: frame[frame["rater"] < 10], "between", True),
    ],
)
def test_the_test_follows_the_design(frame, common, change, name, can_tell):
    design = design_of(units_by(table_of(change(frame)), "group"))
    assert (design.name, design.can_tell) == (name, can_tell)
    assert (verdict_of(change(frame), common).item_p_values[3] <= 0.05) == can_tell


def test_answers_without_raters_are_tested_with_a_warning(frame, common):
    counted = frame.drop(columns="rater").value_counts().reset_index()
    table = dcomp.Comparisons.from_frame(counted, "triplet", count="count", keep=["group"])
    with pytest.warns(dcomp.DcompWarning, match="name no raters"):
        found = dcomp.compare(table, "GROUP", space=common, n_permutations=99)
    assert (found.design, found.by, found.items.index[0], found.differ) == ("answers", "group", 3, True)
    assert found.values["answers"].tolist() == [1600, 1600]


@pytest.mark.slow
def test_a_careless_rater_has_no_view_of_their_own(views):
    generator = np.random.default_rng(0)
    lapses = [1, 1, 0.7, 0.5, *[0.05] * 8]
    frame = frame_of(
        [(at, "a", answers_of(views["a"], 200, generator, lapse=each)) for at, each in enumerate(lapses)]
    )
    assert verdict_of(frame, quick(n_components=2).fit(table_of(frame)), "rater").p_value > 0.05


def test_blanks_are_left_out_with_a_warning(frame, common):
    blanks = frame.assign(
        group=frame["group"].where(frame["rater"] > 0), rater=frame["rater"].where(frame["rater"] != 1)
    )
    with pytest.warns(dcomp.DcompWarning) as told:
        verdict = verdict_of(blanks, common)
    assert [str(each.message) for each in told] == [
        'Left out 200 answers with a blank in "group".',
        "The test leaves out 200 answers with no rater.",
    ]
    assert verdict.item_scores.tolist() == verdict_of(frame[frame["rater"] > 1], common).item_scores.tolist()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame.assign(group="all"), {}, 'The column "group" has only the value all'),
        (lambda frame: frame.assign(group=None), {}, "has no value"),
        (lambda frame: frame.assign(group=["c"] * 3 + ["d"] * 3197), {}, r"Too few answers.*: c \(3\)"),
        (lambda frame: frame.assign(rater=range(3200)), {"by": "rater"}, "at least two of its values need 5"),
        (lambda frame: frame, {"by": "age"}, 'no column "age".*group'),
        (lambda frame: frame, {"by": ["group", "rater"]}, "one carried column"),
        (lambda frame: frame, {"n_permutations": 5}, "at least 19"),
        (lambda frame: frame, {"n_permutations": 10**9}, "limited to 100,000"),
        (lambda frame: frame, {"space": "a.space"}, "a fitted Space"),
        (lambda frame: frame.replace({"anchor": {3: 99}}), {}, "lacks items that the answers have: 99"),
    ],
)
def test_bad_input_is_named(frame, common, change, options, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.compare(table_of(change(frame)), **{"by": "group", "space": common} | options)


def test_a_sample_holds_whole_raters_of_every_group(frame):
    many = frame.assign(rater=np.arange(3200) // 4, group=np.where(np.arange(3200) < 40, "rare", "usual"))
    found = units_by(table_of(many), "group")
    shares = found.sample(found.raters, 1000, 0)
    assert (set(shares), shares @ found.rows, shares[found.values == 0].min()) == ({0, 1}, 1000, 1)
    assert units._level(np.array([10.0, 500, 300]), 210) == 100


def test_plots_show_what_was_found(found):
    from matplotlib.figure import Figure

    matrix, moved, weights = Figure().subplots(3)
    dcomp.plot.prediction_matrix(found, ax=matrix)
    assert [text.get_text() for text in matrix.texts] == [
        f"{each:.1%}" for each in found.accuracy.to_numpy().flat
    ]
    assert [text.get_text() for text in dcomp.plot.moved_items(found, names={3: "$x"}, ax=moved).texts] == [
        "$x"
    ]
    lines = dcomp.plot.dimension_weights(found, ax=weights).lines[1:]
    assert [line.get_ydata().tolist() for line in lines] == found.weights.to_numpy().tolist()
    with pytest.raises(dcomp.InputError, match=r"the result of dcomp\.compare"):
        dcomp.plot.moved_items(found.space)


@pytest.mark.slow
def test_row_order_partitions_and_workers_change_nothing(frame, common, found, client):
    table = table_of(frame.sample(frac=1, random_state=0)).repartition(3)
    assert_same(dcomp.compare(table, "group", space=common, n_permutations=199), found)


@pytest.mark.slow
@pytest.mark.parametrize("split", [True, False])
def test_kinds_of_raters_need_a_gap(split):
    generator = np.random.default_rng(0)
    points = generator.normal(size=(30, 2))
    views = [
        points * [[1, 0.3], [0.3, 1]][rater < 8] if split else personal(points, generator)
        for rater in range(20)
    ]
    frame = frame_of([(rater, "", answers_of(view, 250, generator)) for rater, view in enumerate(views)])
    found = dcomp.compare(table_of(frame), "rater", space=quick().fit(table_of(frame)), n_permutations=99)
    assert (found.design, found.differ, found.n_kinds) == ("raters", True, 1 + split)
    assert found.values["kind"].dropna().tolist() == ([2] * 8 + [1] * 12 if split else [1] * 20)


@pytest.mark.slow
def test_guesses_have_no_view_to_compare(views, tmp_path):
    generator = np.random.default_rng(0)
    frame = frame_of(
        [(rater, rater % 2, answers_of(views["a"], 50, generator, lapse=1)) for rater in range(8)]
    )
    with pytest.warns(dcomp.DcompWarning, match="found nothing"):
        quick(by="group").fit(table_of(frame)).save(tmp_path / "a.space")
    space = dcomp.Space.load(tmp_path / "a.space")
    assert (space.weights_.shape, set(space.predict_proba(table_of(frame)).compute())) == ((2, 0), {0.5})
    with pytest.raises(dcomp.InputError, match="no common view"):
        dcomp.compare(table_of(frame), "group", space=space)


@pytest.mark.slow
def test_the_commands_write_their_files_and_keep_text_as_text(cli, frame, common, tmp_path):
    frame.rename(columns={"rater": "who"}).replace({"group": {"a": "=1+1"}}).to_csv(
        tmp_path / "a.csv", index=False
    )
    source, out = [tmp_path / "a.csv", "--rater", "who"], tmp_path / "out"
    common.save(tmp_path / "a.space")
    options = [*source, "--space", tmp_path / "a.space", "--permutations", 99, "--out", out]
    told = cli("compare", *options, "--by", "group")
    assert "see the items differently" in told.stdout
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["differ"], summary["moved_items"]) == (True, [3])
    for name in ("values", "accuracy", "weights", "coordinates"):
        assert set(pd.read_csv(out / f"{name}.csv")["value"]) == {"'=1+1", "b"}
    assert len(list(out.glob("*.png"))) == 3

    assert "16 raters" in cli("compare", *options, "--by", "who").stdout
    refused = cli("compare", *options, "--by", "group", "--where", "group=b")
    assert (refused.exit_code, "Give --by a column" in refused.stderr) == (2, True)
    assert json.loads((out / "summary.json").read_text())["by"] == "rater"

    fitted = cli(
        "fit", *source, "--by", "group", "--warm-start", tmp_path / "a.space", "--out", tmp_path / "b.space"
    )
    assert "weights for 2 values of group" in fitted.stdout
    spaces = ["--space", tmp_path / "a.space", "--space", tmp_path / "b.space"]
    cli("evaluate", *source, *spaces, "--out", tmp_path / "scores.csv")
    assert pd.read_csv(tmp_path / "scores.csv")["log_loss_difference_high"][1] < 0
    frame.drop(columns="group").to_csv(tmp_path / "bare.csv", index=False)
    assert "carry no such column" in cli("evaluate", tmp_path / "bare.csv", *spaces).stderr


@pytest.mark.slow
@pytest.mark.parametrize("labels", [[False, True], pd.to_datetime(["2026-01-01", "2026-02-01"])])
def test_values_of_any_type_are_compared_and_saved(frame, common, labels, tmp_path):
    table = table_of(frame.assign(group=np.array(labels)[frame["rater"] % 2]))
    found = dcomp.compare(table, "group", space=common, n_permutations=99)
    found.space.save(tmp_path / "a.space")
    own, plain = (
        each.predict_proba(table).compute() for each in (dcomp.Space.load(tmp_path / "a.space"), common)
    )
    assert (found.differ, own.mean() > plain.mean() + 0.002) == (True, True)


@pytest.mark.slow
def test_one_dimension_is_enough():
    generator, line = np.random.default_rng(0), np.linspace(-2, 2, 12)[:, None]
    views = line, np.where(np.arange(12)[:, None] == 2, 1.0, line)
    table = table_of(frame_of([(at, at % 2, answers_of(views[at % 2], 150, generator)) for at in range(12)]))
    space = quick(n_components=1).fit(table)
    for by in ("group", "rater"):
        found = dcomp.compare(table, by, space=space, n_permutations=99)
        assert (found.differ, found.items.index[0], found.p_values["dimensions"]) == (True, 2, 1)
    from matplotlib.figure import Figure

    assert dcomp.plot.moved_items(found, ax=Figure().subplots()).texts[0].get_text() == "2"


def test_the_weights_are_on_the_axes_of_the_given_space():
    """The groups stretch the two diagonals, so the common axes show nothing of it."""
    generator, half = np.random.default_rng(0), np.array([[1, 1], [-1, 1]]) / 2**0.5
    points = generator.normal(size=(24, 2))
    points = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0] * [6, 4] @ half
    views = {"a": points * [1.5, 0.6], "b": points * [0.6, 1.5]}
    answers = table_of(
        frame_of([(n, "ab"[n % 2], answers_of(views["ab"[n % 2]], 200, generator)) for n in range(12)])
    )
    spreads = []
    for space in (quick(n_components=2, by=by).fit(answers) for by in (None, "group")):
        found = dcomp.compare(answers, "group", space=space, n_permutations=199)
        pd.testing.assert_frame_equal(found.space.embedding_, space.embedding_, check_exact=True)
        assert found.between_axes == (space.by is None)
        assert found.values["disparity"].min() > 0.05
        spreads.append(np.ptp(found.weights["x1"]))
    assert spreads[0] < 0.4 < 0.8 < spreads[1]
