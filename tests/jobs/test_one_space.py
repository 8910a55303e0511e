"""One fit serves a whole job, and every route to a result gives the same one."""

import pandas as pd
import pytest

import dcomp
from tests.cli.test_score import SURVEY
from tests.jobs.nightly import Nightly
from tests.jobs.test_gate import FIT, GATE, answers, put_answers
from tests.reporting.pages import Page

pytestmark = pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
CARS = {
    "kind": "most-central",
    "choice": "chosen_center",
    "columns": "triplet_object_1,triplet_object_2,triplet_object_3",
}


def step(run, **keys):
    return f"[[steps]]\nrun = '{run}'\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


TRAIN = step("train", labels="labels.csv", rounds=20, via="space")
USERS = step("score", via="space") + step("cluster", clusters="auto") + TRAIN


@pytest.fixture
def fits(monkeypatch):
    """For each fit that starts from nothing, the dimensions that it was given. None means that it searched."""
    found, fit = [], dcomp.Space.fit

    def counted(space, *arguments, **options):
        found.extend([] if space.warm_start else [space.n_components])
        return fit(space, *arguments, **options)

    monkeypatch.setattr(dcomp.Space, "fit", counted)
    return found


@pytest.fixture
def job(disk, tmp_path):
    """Its answers are simulated."""
    rows = answers(0, 600, items=16).assign(rater=list("abcdef") * 100, site=["north", "south"] * 300)
    disk.put("in/0.csv", rows.to_csv(index=False))
    disk.put("labels.csv", "item,label\n" + "".join(f"{item},{item % 2}\n" for item in range(8)))
    return Nightly(disk, tmp_path / "job.toml")


def test_the_cars_get_the_same_groups_scores_and_neighbors_by_every_route(shared, cli, tmp_path, fits):
    survey = shared / "data/car/survey_data.csv"
    cars = dcomp.read(survey, **CARS)
    space = dcomp.Space().fit(cars)
    groups = dcomp.Hierarchy(n_clusters="auto").fit(cars, space=space).labels_
    scores = dcomp.centrality(cars, via="space", space=space)["central_score"]
    neighbors = space.similar(top=6)["neighbor"].tolist()
    assert groups.nunique() > 1

    saved, by_hand = tmp_path / "cars.space", tmp_path / "by-hand"
    space.save(saved)
    cli("cluster", survey, *SURVEY, "--space", saved, "--clusters", "auto", "--out", by_hand / "cluster")
    cli("score", survey, *SURVEY, "--space", saved, "--via", "space", "--out", by_hand / "score/scores.csv")
    cli("similar", saved, "--top", 6, "--out", by_hand / "similar/similar.csv")

    reading = "".join(f"{key} = '{value}'\n" for key, value in CARS.items())
    steps = (
        step("cluster", clusters="auto") + step("score", via="space") + step("fit") + step("similar", top=6)
    )
    job = tmp_path / "job.toml"
    job.write_text(f"store = 'store'\noutput = 'out'\n[[inputs]]\nsource = '{survey}'\n{reading}{steps}")
    for folder in (by_hand, dcomp.run_job(job).folder):
        assert pd.read_csv(f"{folder}/cluster/items.csv")["cluster"].tolist() == groups.tolist()
        found = pd.read_csv(f"{folder}/score/scores.csv", index_col="item")["central_score"].sort_index()
        assert found.tolist() == pytest.approx(scores.tolist(), abs=1e-11)
        assert pd.read_csv(f"{folder}/similar/similar.csv")["neighbor"].tolist() == neighbors

    page = Page.of(dcomp.report(cars, space=space, via="space", n_resamples=0))
    assert page.sheet()["group"].tolist() == groups.tolist()
    assert page.sheet()["central_score"].tolist() == scores.round(4).tolist()
    assert [int(page.sheet().index[row]) for rows in page.data["similar"] for row in rows] == neighbors
    assert fits.count(None) == 2, "this test's own, and the job's"


def test_a_job_makes_one_searched_fit_for_each_set_of_rows(job, fits):
    north = step("cluster", name="north", where="site=north", via="space")
    earlier = step("info") + step("compare", by="site", permutations=19) + USERS
    later = step("fit") + step("report", title="Two sites") + step("similar")
    record = job.write(earlier + later + north).run().record
    assert fits.count(None) == 2
    assert b"<title>Two sites" in job.results["report/report.html"]
    given = {name: facts["space_from"] for name, facts in record["steps"].items() if "space_from" in facts}
    assert given == {"report": "fit", "similar": "fit"}


def test_groups_hold_still_from_night_to_night_and_keep_their_numbers_after_a_deletion(job, disk, fits):
    job.write(step("score", via="space") + step("cluster", clusters=3, via="space")).run()
    before = job.results["cluster/items.csv"]
    rows = answers(1, 12, items=16).assign(rater="g", site="north")
    disk.put("in/1.csv", rows.to_csv(index=False))
    facts = job.run().record["steps"]["cluster"]
    assert (facts["warm_start"], facts["moved"], fits) == (True, 0, [None])
    assert job.results["cluster/items.csv"] == before
    dcomp.delete(disk / "store", "rater=g")
    facts = job.run().record["steps"]["cluster"]
    assert (facts["warm_start"], facts["moved"], fits) == (False, 0, [None, None])


def test_later_steps_take_the_fit_steps_space_and_the_record_says_what_that_rests_on(job, disk, fits):
    first = job.write(FIT, GATE).run().record
    put_answers(disk, 1, 50, items=16)
    steps = job.write(FIT + USERS, GATE).run().record["steps"]
    assert fits == [2]
    assert (steps["fit"]["gate_holdout"], steps["fit"]["started_from"]) == (0.2, first["folder"])
    assert [steps[name]["space_from"] for name in ("score", "cluster", "train")] == ["fit"] * 3


def test_a_classifier_takes_a_space_that_has_its_features(job, disk, fits):
    disk.put("features.csv", "item,x\n" + "".join(f"{item},{item % 5}\n" for item in range(18)))
    features = "features = 'features.csv'\n"
    outcome = job.write(FIT + features + TRAIN + features).run()
    assert (fits, outcome.record["steps"]["train"]["space_from"]) == ([2], "fit")
    assert 17 in dcomp.TripletBoost.load(f"{outcome.folder}/train/model.dcomp").space_.items


def test_a_steps_own_space_is_a_side_file_and_spares_the_fit(job, disk, cli, fits):
    cli("fit", disk / "in/0.csv", "--dim", 2, "--prior-weight", 1, "--out", disk / "own.space")
    record = job.write(USERS.replace("[[steps]]\n", "[[steps]]\nspace = 'own.space'\n")).run().record
    assert cli("info", disk / "in/0.csv", "--space", disk / "own.space").exit_code == 0
    assert fits == [2]
    assert disk / "own.space" in record["side_files"]
    refused = cli("cluster", disk / "own.space", "--space", disk / "own.space", "--out", disk / "tree")
    assert (refused.exit_code, "--space goes with a table of answers" in refused.stderr) == (2, True)
