import json
import logging

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import dcomp
from tests.io.files import BODY, CLEAN, HEADER, as_csv, quietly, rows, saved, triplet_files

IDS = [0, 7, -3, 2**63 + 1, "007", "NA", "None", "red car", 'say "hi"', "a,b;c", "two\nlines", "Zoë", "1.5"]


def as_text(triplets):
    return [tuple(map(str, row)) for row in triplets]


@settings(max_examples=12, phases=[Phase.generate])  # Shrinking would write thousands of files.
@given(st.lists(st.tuples(st.permutations(IDS), st.booleans()), min_size=1, max_size=12))
def test_one_set_of_triplets_reads_the_same_in_every_layout(tmp_path_factory, trials):
    triplets = [tuple(ids[:3]) for ids, _ in trials]
    files = triplet_files(tmp_path_factory.mktemp("layouts"), triplets, [swap for _, swap in trials])
    tables = {path.name: quietly(path, **options) for path, options in files}
    for name, table in tables.items():
        assert (table.kind, as_text(rows(table))) == ("triplet", as_text(triplets)), name
        assert table.items.equals(tables["ours.csv"].items), name


@settings(max_examples=10)
@given(st.lists(st.tuples(st.permutations(IDS), st.integers(0, 2)), min_size=1, max_size=8))
def test_triples_and_quadruplets_read_the_same_in_their_layouts(tmp_path_factory, trials):
    folder = tmp_path_factory.mktemp("layouts")
    triples = [ids[:3] for ids, _ in trials]
    shown = [([*ids[1 : 1 + at], ids[0], *ids[1 + at : 3]], at) for ids, at in trials]
    things = as_csv(
        ["image1", "image2", "image3", "choice"], [(*ids, at + 1) for ids, at in shown], delimiter="\t"
    )
    table = quietly(saved(folder, things))
    assert (table.kind, as_text(rows(table))) == ("odd-one-out", as_text(triples))
    assert table.frame["position"].compute().tolist() == [at + 1 for _, at in shown]
    by_id = saved(folder, as_csv(["p", "q", "r", "picked"], [(*ids, ids[at]) for ids, at in shown]))
    assert as_text(rows(quietly(by_id, kind="most-central", choice="picked"))) == as_text(triples)
    mlds = [(1, *ids[:4]) if at else (0, *ids[2:4], *ids[:2]) for ids, at in trials]
    table = quietly(saved(folder, as_csv(["resp", "S1", "S2", "S3", "S4"], mlds)))
    assert (table.kind, as_text(rows(table))) == ("quadruplet", as_text(ids[:4] for ids, _ in trials))


def test_names_and_positions_are_preferred_and_the_layout_is_announced(tmp_path, caplog):
    path = saved(tmp_path, "head,winner,loser,worker_id,Center,Left,Right,Answer\n0,1,2,w7,ant,cow,bee,bee\n")
    with caplog.at_level(logging.INFO, "dcomp"):
        table = dcomp.read(path)
    assert table.to_frame().compute().values.tolist() == [["ant", "bee", "cow", "w7", 2]]
    assert "Center/Left/Right/Answer layout" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "Center,Left,Right,Answer\n1,3,2,Right\n",
        "head,winner,loser,left,right\n1,2,3,b.png,c.png\n",
        "resp,S1,S2,S3\nFALSE,3,1,2\n",
    ],
)
def test_known_layouts_as_labs_vary_them(tmp_path, text):
    assert rows(dcomp.read(saved(tmp_path, text))) == [(1, 2, 3)]


def test_next_json_counts_unanswered_queries(tmp_path):
    answers = {
        "participant_responses": {"ann": [{"q": [1, 2, 0]}, {"alg_label": "x"}], "bo": [{"q": [2, 0, 1]}]}
    }
    table = quietly(saved(tmp_path, json.dumps(answers), "next.json"))
    assert table.to_frame().compute().values.tolist() == [[0, 1, 2, "ann"], [1, 2, 0, "bo"]]
    assert table.skipped == {"unanswered question": 1}


@pytest.mark.parametrize("name", ["jspsych.csv", "jspsych.json"])
def test_jspsych_rows_that_are_not_trials(tmp_path, name):
    trials = [
        {"stimulus": "<p>Welcome,\n" + "x" * 20_000 + "</p>", "response": "0"},
        {},
        {"stimulus": "a", "left": "b", "right": "c", "response": "1"},
        {"stimulus": "a", "left": "b", "right": "d", "response": None},
    ]
    header = ["stimulus", "response", "left", "right"]
    cells = [["null" if trial.get(key, "") is None else trial.get(key) for key in header] for trial in trials]
    path = saved(tmp_path, json.dumps(trials) if "json" in name else as_csv(header, cells), name)
    table = quietly(
        path, kind="triplet", columns="stimulus,left,right", choice="response", choice_values=[0, 1]
    )
    assert (rows(table), list(table.items)) == ([("a", "c", "b")], ["a", "b", "c"])
    assert table.skipped == {"not a trial": 1, "empty row": 1, "unanswered question": 1}


@pytest.mark.parametrize("options", [{}, {"columns": [1, 2, 3]}, {"columns": "p,q,r"}])
def test_a_folder_is_matched_by_name(tmp_path, options):
    saved(tmp_path, "p,q,r,group\n1,2,3,x\n", "a.csv")
    saved(tmp_path, "GROUP;R;P;Q\n y ;6;4;5\n", "day 2/b.csv")
    for clutter in ("README.txt", ".hidden.csv", "_SUCCESS", "~$a.xlsx", "notes.pdf"):
        saved(tmp_path, "no table", clutter)
    table = dcomp.read(tmp_path, kind="triplet", keep="Group", **options)
    assert table.to_frame().compute().values.tolist() == [[1, 2, 3, "x"], [4, 5, 6, "y"]]
    assert table.carried == ("Group",)


def test_files_of_different_tools_and_formats_make_one_table(tmp_path):
    saved(tmp_path, "far,count,anchor,near\n3,2,1,2\n", "a.csv")
    saved(tmp_path, '{"head": "x", "winner": 1.0, "loser": "2", "puid": 5}\n', "b.jsonl")
    assert rows(dcomp.read(tmp_path)) == [("1", "2", "3"), ("1", "2", "3"), ("x", "1", "2")]


def test_a_file_with_only_some_of_the_names_is_refused(tmp_path):
    saved(tmp_path, "p,q,r\n" + BODY, "a.csv")
    saved(tmp_path, "q,p,s\n" + BODY, "b.csv")
    with pytest.raises(dcomp.InputError, match=r"b\.csv has only some of the item columns"):
        dcomp.read(tmp_path, kind="triplet")


def test_excluded_raters_leave_no_trace(tmp_path):
    path = saved(tmp_path, "anchor,near,far,WorkerId\n1,2,3,7.0\n4,5,,bot\n8,9,1,bot\n")
    with pytest.warns(dcomp.DcompWarning) as caught:
        table = dcomp.read(path, exclude_raters="bot,typo", strict=True)
    assert (rows(table), list(table.items), table.skipped) == ([(1, 2, 3)], [1, 2, 3], {"excluded rater": 2})
    assert "gave no answers: typo" in str(caught[-1].message)
    assert rows(quietly(path, exclude_raters=[7], skip_bad=True)) == [(8, 9, 1)]


def test_bare_things_files_must_be_told_the_order(tmp_path):
    path = saved(tmp_path, "4 5 6\n", "trainset.txt")
    with pytest.raises(dcomp.InputError, match=r"columns=\[3, 1, 2\]"):
        dcomp.read(path, kind="odd-one-out")
    assert rows(dcomp.read(path, kind="odd-one-out", columns="3,1,2")) == [(6, 4, 5)]


def test_the_public_files(shared):
    data = shared / "data"
    things = dcomp.read(
        data / "things/test_triplets.csv",
        kind="odd-one-out",
        columns="1,2,3",
        choice=4,
        choice_values="1,2,3",
    )
    assert (things.n_rows, len(things.items), rows(things)[2]) == (20_000, 1_503, (757, 584, 948))
    assert [len(dcomp.read(data / f"material/{name}.csv").to_array()) for name in ("train", "test")] == [
        92_892,
        11_800,
    ]
    for name, n_rows in [("kk1", 330), ("kktriad", 165)]:
        levels = dcomp.read(data / f"mlds/{name}.csv").to_kind("quadruplet").to_array()
        near, far = np.abs(levels[:, 0] - levels[:, 1]), np.abs(levels[:, 2] - levels[:, 3])
        assert len(levels) == n_rows
        assert (near < far).sum() > 1.5 * (near > far).sum()
    shown = [f"triplet_object_{option}" for option in (1, 2, 3)]
    survey = dcomp.read(
        data / "car/survey_data.csv", kind="most-central", columns=shown, choice="chosen_center"
    )
    bare = dcomp.read(data / "car/ALL.csv", kind="most-central")
    assert [(center, sorted(others)) for center, *others in rows(survey)] == [
        (center, sorted(others)) for center, *others in rows(bare)
    ]
    assert dcomp.read(data / "car/T_ALL_REDUCED.csv", kind="most-central").n_rows == 6_056
    assert {"frog", "frog (2)"} < set(quietly(data / "zoo/zoo.csv", kind="points").items)
    assert len(dcomp.read(data / "glass/glass.csv", kind="points", columns=range(1, 10)).items) == 214


def test_the_command_line_names_the_layout(tmp_path, cli):
    result = cli("score", saved(tmp_path, HEADER + BODY))
    assert result.exit_code == 0
    assert "dcomp layout" in result.stderr
    assert len(result.stdout.splitlines()) == 1 + len({item for row in CLEAN for item in row})


def test_a_file_for_each_participant_gives_one_partition(tmp_path):
    for at in range(40):
        votes = (",count", ",2") if at == 5 else ("", "")
        saved(tmp_path, f"anchor,near,far,rater{votes[0]}\n{at},100,101,r{at}{votes[1]}\n", f"{at:02}.csv")
    table = dcomp.read(tmp_path)
    assert table.n_partitions == 1
    assert table.to_frame().compute().values.tolist() == [
        [at, 100, 101, 1 + (at == 5), f"r{at}"] for at in range(40)
    ]
