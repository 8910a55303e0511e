"""fit, export, similar, place and evaluate, as commands and as steps of a job."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcomp

# Among so few items, some test questions are training questions too.
pytestmark = pytest.mark.filterwarnings("ignore:.*was fitted to")

N_KNOWN = 28
PLACES = pd.DataFrame(
    np.random.default_rng(0).normal(size=(30, 2)),
    index=pd.Index([f"i{number:02}" for number in range(30)], name="item"),
    columns=["x1", "x2"],
)
JOB = """
store = "store"
output = "out"
replace_changed = true
{top}
[[inputs]]
source = "in"
[[steps]]
run = "fit"
dim = 2
similarity = "distance"
prior_weight = 0.5
warm_start = true
{more}
"""


def simulated(n_items, n_questions, seed):
    points = dcomp.oracles.Points(PLACES[:n_items])
    return points.sample("triplet", n_questions, flip=0.05, random_state=seed).to_frame().compute()


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Simulated answers, features, and a space that knows all but the last two items."""
    folder = tmp_path_factory.mktemp("space")
    simulated(N_KNOWN, 1500, 0).to_csv(folder / "train.csv", index=False)
    simulated(N_KNOWN, 600, 1).to_csv(folder / "test.csv", index=False)
    simulated(30, 1500, 2).to_csv(folder / "later.csv", index=False)
    PLACES.to_csv(folder / "features.csv")
    PLACES[:N_KNOWN].to_csv(folder / "known.csv")
    space = dcomp.Space(2, similarity="distance", prior_weight=0.5)
    space.fit(dcomp.read(folder / "train.csv"), PLACES[:N_KNOWN]).save(folder / "a.space")
    return folder


@pytest.fixture(autouse=True)
def space(fitted, tmp_path, monkeypatch):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return dcomp.Space.load("a.space")


def frame(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def test_fit_writes_the_estimators_space_and_says_how_well_it_predicts(cli, space):
    settings = ["--dim", 2, "--similarity", "distance", "--prior-weight", 0.5, "--features", "known.csv"]
    result = cli("fit", "train.csv", *settings, "--checkpoint", "progress", "--out", "b.space")
    assert Path("b.space").read_bytes() == Path("a.space").read_bytes()
    assert f"{space.held_out_['accuracy']:.1%} of" in result.stdout
    assert "chance is 50.0%" in result.stdout
    assert cli("info", "a.space").stdout == result.stdout
    assert json.loads(cli("info", "a.space", "--json").stdout)["held_out"] == pytest.approx(space.held_out_)


def test_a_warm_start_keeps_the_settings_and_may_replace_its_file(cli):
    result = cli(
        "fit",
        "train.csv",
        "later.csv",
        "--features",
        "features.csv",
        "--warm-start",
        "a.space",
        "--out",
        "a.space",
    )
    space = dcomp.Space.load("a.space")
    assert (result.exit_code, len(space.items), space.n_components, space.prior_weight) == (0, 30, 2, 0.5)


@pytest.mark.slow
def test_nonnegative_dimensions_are_shown_with_their_top_items(cli):
    shown = cli("fit", "train.csv", "--nonnegative", "--out", "b.space").stdout
    cli("export", "b.space", "--out", "b.csv", "--dimensions", "dimensions.csv")
    table = pd.read_csv("dimensions.csv")
    assert list(table) == ["dimension", "share", "stability", "rank", "item", "value"]
    for _, top in table.groupby("dimension"):
        (line,) = [line for line in shown.splitlines() if ", ".join(top["item"][:6]) in line]
        assert f"{top['stability'].iloc[0]:.2f}" in line


def test_export_and_similar_give_what_the_space_does(cli, space):
    shutil.copy("a.space", "renamed")
    cli("export", "renamed", "--out", "a.csv")
    pd.testing.assert_frame_equal(pd.read_csv("a.csv", index_col="item"), space.embedding_)
    Path("items.txt").write_text("i05\ni01\n")
    listed = frame(cli("similar", "a.space", "--items", "items.txt", "--top", 3).stdout)
    pd.testing.assert_frame_equal(listed, space.similar(["i05", "i01"], 3))
    assert len(frame(cli("similar", "a.space").stdout)) == 10 * N_KNOWN


@pytest.mark.slow
def test_a_space_is_a_source_of_scores(cli, space):
    assert frame(cli("score", "a.space").stdout)["item"][0] == dcomp.medoid(dcomp.centrality(space))


def test_new_items_are_placed_by_answers_or_by_features(cli, space):
    by_answers = frame(cli("place", "a.space", "later.csv").stdout, index_col="item")
    pd.testing.assert_frame_equal(by_answers, space.transform(dcomp.read("later.csv")))
    result = cli("place", "a.space", "--features", "features.csv", "--out", "b.space")
    assert "Placed 2 new items: i28, i29." in result.stderr
    expected = pd.concat([space.embedding_, space.transform(features=PLACES).iloc[N_KNOWN:]])
    pd.testing.assert_frame_equal(dcomp.Space.load("b.space").embedding_, expected)


def test_an_item_that_few_answers_place_is_named(cli):
    Path("few.csv").write_text("anchor,near,far\ni29,i01,i02\n")
    assert "near the centre: i29." in cli("place", "a.space", "few.csv").stderr


def test_evaluate_breaks_down_and_lists_disagreements(cli, space):
    pd.read_csv("test.csv").assign(half=lambda rows: rows.index % 2).to_csv("halves.csv", index=False)
    named, answers = ["--space", "a.space", "--features", "known.csv"], dcomp.read("test.csv")
    shown = cli("evaluate", "halves.csv", *named, "--by", "half").stdout
    assert "known.csv, by half: worst first" in shown
    files = ["--out", "items.csv", "--disagreements", "wrong.csv", "--top", "3"]
    shown = cli("evaluate", "test.csv", *named, "--by", "item", *files).stdout
    expected = dcomp.evaluate({"a.space": space, "known.csv": PLACES}, answers, by="item")
    pd.testing.assert_frame_equal(pd.read_csv("items.csv"), expected.reset_index(), check_dtype=False)
    assert shown.split("difference")[1].split()[1] == expected.accuracy_high["known.csv"].idxmin()
    wrong = pd.read_csv("wrong.csv", index_col="candidate").loc["known.csv"].reset_index(drop=True)
    pd.testing.assert_frame_equal(wrong, dcomp.disagreements(PLACES, answers, top=3), check_dtype=False)


def test_evaluate_gives_a_row_for_each_candidate(cli, space):
    cli("cluster", "train.csv", "--linkage", "adds", "--out", "tree")
    named = ["--tree", "tree", "--coordinates", "known.csv", "--features", "known.csv", "--space", "a.space"]
    candidates = {
        "a.space": space,
        "known.csv": PLACES,
        "known.csv (distance)": dcomp.oracles.Points(PLACES),
        "tree": dcomp.Tree.load("tree"),
    }
    expected = dcomp.evaluate(candidates, dcomp.read("test.csv"))
    found = pd.DataFrame(json.loads(cli("evaluate", "test.csv", *named, "--json").stdout)).set_index(
        "candidate"
    )
    pd.testing.assert_frame_equal(found.replace({None: np.nan}), expected, check_dtype=False)
    shown = cli("evaluate", "test.csv", "test.csv", *named).stdout
    assert all(f"{accuracy:.1%}" in shown for accuracy in expected["accuracy"])
    assert [line.split() for line in shown.splitlines() if "chance" in line] == [["chance", "50.0%", "0.693"]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit train.csv --out b.csv", "ends in .space"),
        ("fit train.csv --dim many --out b.space", '--dim takes a whole number or "auto"'),
        ("fit train.csv --features absent.csv --out b.space", "absent.csv"),
        ("fit train.csv --checkpoint train.csv --out b.space", "would be overwritten"),
        ("fit train.csv --checkpoint b.space --out b.space", "two results"),
        ("fit train.csv --warm-start test.csv --out b.space", "test.csv"),
        ("fit a.space --out b.space", "not a space"),
        ("score a.space --where phase=main", "--where does not apply"),
        ("export a.space --store-version 1 --out b.csv", "--store-version does not apply"),
        ("similar train.csv", "train.csv"),
        ("place a.space", "or by --features"),
        ("place a.space train.csv", "no new item"),
        ("evaluate test.csv", "with --space, --features, --coordinates, --tree or --scale"),
        ("evaluate test.csv --features known.csv --out known.csv", "would be overwritten"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(cli, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def run_job(top="", more="", **options):
    Path("job.toml").write_text(JOB.format(top=top, more=more))
    return dcomp.run_job("job.toml", **options)


def test_a_job_fits_to_some_answers_and_evaluates_on_others(cli, space):
    Path("in").mkdir()
    for phase in ("train", "test"):
        pd.read_csv(f"{phase}.csv").assign(phase=phase).to_csv(f"in/{phase}.csv", index=False)
    done = run_job(
        more="""features = "known.csv"
        where = "phase=train"
        [[steps]]
        run = "similar"
        top = 3
        [[steps]]
        run = "evaluate"
        where = "phase=test"
        features = ["known.csv"]
        """
    )
    cli("export", "a.space", "--out", "a.csv")
    assert Path(done.folder, "fit/coordinates.csv").read_text() == Path("a.csv").read_text()
    assert (
        Path(done.folder, "similar/similar.csv").read_text() == cli("similar", "a.space", "--top", 3).stdout
    )
    expected = dcomp.evaluate({"fit": space, "known.csv": PLACES}, dcomp.read("test.csv"))["accuracy"]
    assert pd.read_csv(Path(done.folder, "evaluate/evaluation.csv"), index_col=0)[
        "accuracy"
    ].to_dict() == pytest.approx(expected.to_dict())
    assert done.record["steps"]["evaluate"]["candidates"]["fit"]["accuracy"] == pytest.approx(expected["fit"])
    assert done.record["steps"]["fit"]["held_out"] == pytest.approx(space.held_out_)


@pytest.mark.slow
def test_a_job_starts_warm_only_if_nothing_but_new_rows_has_changed():
    def starts_warm(**changes):
        outcome = run_job(**changes)
        assert outcome.status == "published"
        return outcome.record["steps"]["fit"]["warm_start"]

    Path("in").mkdir()
    shutil.copy("train.csv", "in/monday.csv")
    assert not starts_warm()
    shutil.copy("test.csv", "in/tuesday.csv")
    assert starts_warm()
    shutil.copy("later.csv", "in/tuesday.csv")
    assert not starts_warm()
    assert not starts_warm(force=True)
    assert not starts_warm(top="cap_repeats = 2")
    assert not starts_warm(top="cap_repeats = 2", more="seed = 1")
    assert starts_warm(top="cap_repeats = 2", more="seed = 1\n[[steps]]\nrun = 'similar'")


def test_the_matrix_and_the_closest_pairs_are_written(cli, space):
    assert cli("export", "a.space", "--matrix", "m.csv").exit_code == 0
    assert pd.read_csv("m.csv", index_col="item").to_numpy() == pytest.approx(
        space.similarity_matrix().to_numpy()
    )
    assert pd.read_csv("m.csv").columns.tolist() == ["item", *space.items]
    done = cli("export", "a.space", "--matrix", "m.npy", "--out", "x.csv", "--parts", "parts.csv")
    assert "Euclidean distance" in done.stderr
    assert np.array_equal(np.load("m.npy"), space.similarity_matrix())
    assert pd.read_csv("parts.csv")["part"].tolist() == [0] * N_KNOWN
    assert "Name a file to write" in cli("export", "a.space").stderr
    pairs = frame(cli("similar", "a.space", "--pairs", "--top", 4).stdout)
    pd.testing.assert_frame_equal(pairs, space.closest_pairs(4), check_dtype=False)
