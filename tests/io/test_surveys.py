"""Files as survey tools save them: read rightly, or with a warning or a refusal that shows the way."""

import json
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import dcomp
from dcomp.data.io.formats import blocks
from dcomp.data.table.encoding import scan, unpacking
from tests.io.files import as_csv, quietly, rows, saved

TRIALS = [
    ("owl", "hen", "bus", 0),
    ("bus", "hen", "van", 1),
    ("van", "owl", "bus", 1),
    ("hen", "owl", "van", 0),
]
RIGHT = [("owl", "hen", "bus"), ("bus", "van", "hen"), ("van", "bus", "owl"), ("hen", "owl", "van")]
SIDES = ["left", "right"]
HALVES = [TRIALS[:2], TRIALS[2:]]


def coded(codes, header="ref,a,b,pick"):
    return as_csv(header.split(","), [(*shown, codes[side]) for *shown, side in TRIALS])


def record(trial):
    return dict(zip(["target", "left", "right", "response"], trial, strict=True))


def task(trial):
    result = [{"value": {"text": ["hard"]}}, {"value": {"choices": [SIDES[trial[3]]]}}]
    data = dict(zip(["target", "left", "right"], trial, strict=False))
    return {"id": 1, "data": data, "annotations": [{"completed_by": 4, "result": result}]}


def packed(join):
    columns = [zip(*[(*shown, "ab"[side]) for *shown, side in half], strict=True) for half in HALVES]
    header = ["WorkerId", "Input.ref", "Input.a", "Input.b", "Answer.pick"]
    return as_csv(header, [[f"W{at}", *map(join, own)] for at, own in enumerate(columns)])


def qualtrics(names, body):
    texts = ["Response ID", *(f"Which is it?\n{name}" for name in names)]
    ids = [json.dumps({"ImportId": name}) for name in ["_recordId", *names]]
    return as_csv(["ResponseId", *names], [texts, ids, *([f"R_{at}", *row] for at, row in enumerate(body))])


# The name in docs/inputs.md's commands, or another, and the file.
TOOLS = {
    "keys.csv": coded("fj", "ref,opt1,opt2,resp.keys"),
    "arrows.csv": coded(["ArrowLeft", "ArrowRight"]),
    "truth.csv": coded([True, False], "query,first,second,verdict"),
    "sides-first.csv": as_csv(
        ["right", "response", "left", "target"], [(y, SIDES[side], x, a) for a, x, y, side in TRIALS]
    ),
    "picked.csv": as_csv(["ref", "a", "b", "chosen"], [(*row[:3], row[1 + row[3]]) for row in TRIALS]),
    "psychopy.csv": as_csv(
        ["ref", "opt1", "opt2", "welcome.keys", "resp.keys", "resp.rt", "trials.thisN", "participant", ""],
        [
            ["", "", "", "space", "", "", "", "p1", ""],
            *([*shown, "", [SIDES[side]], [0.52], at, "p1", ""] for at, (*shown, side) in enumerate(TRIALS)),
            ["owl", "hen", "van", "", "None", "", 4, "p1", ""],
        ],
    ),
    "jspsych.csv": as_csv(
        ["trial_type", "stimulus", "response", "choices", "subject_id"],
        [
            ["html-button-response", "Hello", 0, '["Continue"]', "w1"],
            ["html-keyboard-response", "+", "null", "", "w1"],
            *(["image-button-response", a, side, json.dumps([x, y]), "w1"] for a, x, y, side in TRIALS),
        ],
    ),
    "jspsych.json": json.dumps(
        [{"stimulus": a, "choices": [x, y], "response": side} for a, x, y, side in TRIALS]
    ),
    "jspsych6.csv": as_csv(
        ["stimulus", "choices", "button_pressed", "rt"],
        [(a, f"{x},{y}", side, 300 + len(a + x)) for a, x, y, side in TRIALS],
    ),
    "counters.csv": as_csv(
        ["id", "trials.thisN", "trials.thisIndex", "x", "y", "z", "key"],
        [(at, at, 3 - at, *shown, "fj"[side]) for at, (*shown, side) in enumerate(TRIALS)],
    ),
    "survey-plugin.csv": as_csv(
        ["target", "left", "right", "response"],
        [(*shown, json.dumps({"Q0": SIDES[side]})) for *shown, side in TRIALS],
    ),
    "jatos.txt": "".join(json.dumps(list(map(record, half))) + "\n" for half in HALVES),
    "jatos-joined.txt": "".join(json.dumps(list(map(record, half))) for half in HALVES),
    "jatos-indented.txt": "".join(json.dumps(list(map(record, half)), indent=1) + "\n" for half in HALVES),
    "by-person.jsonl": "".join(
        json.dumps({"subject": at, "trials": list(map(record, half))}) + "\n"
        for at, half in enumerate(HALVES)
    ),
    "tasks.json": json.dumps(list(map(task, TRIALS))),
    "qualtrics.csv": qualtrics(["ref", "a", "b", "Q1"], [(*shown, side + 1) for *shown, side in TRIALS]),
    "packed.csv": packed(" ".join),
    "bars.csv": packed("|".join),
    "lists.csv": packed(json.dumps),
    "k-of-n.csv": as_csv(["ref", "a", "b", "k", "n"], [(*shown, 1 - side, 1) for *shown, side in TRIALS]),
    "gorilla.csv": as_csv(
        ["Participant Private ID", "Participant Status", "Zone Type", "Response", "ref", "a", "b"],
        [
            (7, status, zone, shown[1 + side], *shown)
            for *shown, side in TRIALS
            for status in ("complete", "rejected")
            for zone in ("fixation", "response_button_image")
        ],
    ),
    "wide.csv": as_csv(
        [
            "WorkerId",
            *(f"{name}{at}" for at in (1, 2) for name in ("Input.ref", "Input.a", "Input.b", "Answer.pick")),
        ],
        [["W", *(cell for *shown, side in half for cell in (*shown, SIDES[side]))] for half in HALVES],
    ),
    "votes.csv": as_csv(
        ["ref", "a", "b", "a_votes", "b_votes"], [(*shown, 1 - side, side) for *shown, side in TRIALS]
    ),
    "votes-swapped.csv": as_csv(
        ["right_vote", "left_vote", "ref_path", "left_path", "right_path"],
        [(side, 1 - side, *shown) for *shown, side in TRIALS],
    ),
}


def messages(source, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", dcomp.DcompWarning)
        table = dcomp.read(source, **options)
    return table, "\n".join(str(each.message) for each in caught)


def refusal(source, **options):
    with pytest.raises(dcomp.InputError) as caught:
        quietly(source, **options)
    return str(caught.value)


def chosen(columns, choice, codes="left,right", **options):
    return {"kind": "triplet", "columns": columns, "choice": choice, "choice_values": codes, **options}


TURK = ("Input.ref,Input.a,Input.b", "Answer.pick", "a,b")
OPTIONS = {
    "keys.csv": chosen("ref,opt1,opt2", "resp.keys", "f,j"),
    "arrows.csv": chosen("ref,a,b", "pick", "ArrowLeft,ArrowRight"),
    "truth.csv": chosen("query,first,second", "verdict", "True,False"),
    "sides-first.csv": chosen("target,left,right", "response"),
    "picked.csv": chosen("ref,a,b", "chosen", None),
    "psychopy.csv": chosen("ref,opt1,opt2", "resp.keys"),
    **dict.fromkeys(["jspsych.csv", "jspsych.json"], chosen("stimulus,choices", "response", "0,1")),
    "jspsych6.csv": chosen("stimulus,choices", "button_pressed", "0,1", split=","),
    "counters.csv": chosen("x,y,z", "key", "f,j"),
    "survey-plugin.csv": chosen("target,left,right", "response.Q0"),
    **dict.fromkeys(
        ["jatos.txt", "jatos-joined.txt", "jatos-indented.txt"],
        chosen("target,left,right", "response", "0,1"),
    ),
    "by-person.jsonl": chosen("trials.target,trials.left,trials.right", "trials.response", "0,1"),
    "tasks.json": chosen(
        "data.target,data.left,data.right",
        "annotations.result.value.choices",
        rater="annotations.completed_by",
    ),
    "qualtrics.csv": chosen("ref,a,b", "Q1", "1,2"),
    "packed.csv": chosen(*TURK, split="space"),
    "bars.csv": chosen(*TURK, split="|"),
    "lists.csv": chosen(*TURK, packed=True),
    "wide.csv": chosen("Input.ref*,Input.a*,Input.b*", "Answer.pick*"),
    "k-of-n.csv": {"kind": "triplet", "columns": "ref,a,b", "count": "k", "total": "n"},
    "gorilla.csv": chosen("ref,a,b", "Response", None, where="Zone Type=response_button_image"),
    "votes.csv": {"kind": "triplet", "columns": "ref,a,b", "count": "a_votes,b_votes"},
    "votes-swapped.csv": {
        "kind": "triplet",
        "columns": "ref_path,left_path,right_path",
        "count": "left_vote,right_vote",
    },
}


@pytest.mark.parametrize("name", TOOLS)
def test_an_unknown_layout_gets_blanks_and_is_read_once_they_are_filled(tmp_path, name):
    path = saved(tmp_path, TOOLS[name], name)
    assert 'kind="KIND", columns=["ITEMS"]' in refusal(path, header=True)
    table = quietly(path, **OPTIONS[name])
    assert (table.kind, rows(table)) == ("triplet", RIGHT)
    options = {key: OPTIONS[name].get(key) for key in ("kind", "columns", "split")}
    assert re.search("looks? like (the answer|votes)", refusal(path, **options))


def test_the_error_describes_the_columns_and_has_a_command_to_fill_in(tmp_path, cli):
    path = saved(tmp_path, TOOLS["keys.csv"], "my answers.csv")
    error = cli("ingest", path, "--kind", "triplet", "--header", "--to", tmp_path / "store").stderr
    assert re.search(r'ref: 4 different texts, such as "bus"\s+opt1: only "hen", "owl"', error)
    (command,) = re.findall(r"^ *dcomp (.*)", error, re.MULTILINE)
    assert cli(*shlex.split(command)).exit_code == 2
    command = command.replace("ITEMS", "ref,opt1,opt2").replace("CHOICE", "resp.keys").replace("CODES", "f,j")
    assert cli(*shlex.split(command)).exit_code == 0
    assert sorted(rows(dcomp.read(tmp_path / "store"))) == sorted(RIGHT)


@pytest.mark.parametrize(
    "name",
    [
        "psychopy.csv",
        "qualtrics.csv",
        "jatos.txt",
        "tasks.json",
        "votes.csv",
        "jspsych.csv",
        "packed.csv",
        "wide.csv",
        "k-of-n.csv",
        "gorilla.csv",
    ],
)
def test_the_manuals_command_for_each_tool(tmp_path, cli, name):
    manual = (Path(__file__).parents[2] / "docs/inputs.md").read_text()
    options = re.findall(rf"`dcomp score {re.escape(name)} (.*?)`", manual)[0]
    path, out = saved(tmp_path, TOOLS[name], name), tmp_path / "store"
    assert cli("ingest", path, *shlex.split(options), "--to", out).exit_code == 0
    assert sorted(rows(dcomp.read(out))) == sorted(RIGHT)


@pytest.mark.parametrize("name", ["tasks.json", "wide.csv", "votes.csv", "by-person.jsonl", "jspsych.csv"])
def test_ingest_and_a_table_that_is_read_again_agree(tmp_path, monkeypatch, name):
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    path, options = saved(tmp_path, TOOLS[name], name), OPTIONS[name]
    with warnings.catch_warnings(action="ignore", category=dcomp.DcompWarning):
        dcomp.ingest(path, tmp_path / "store", **options)
    assert rows(quietly(path, **options)) == RIGHT
    assert sorted(rows(dcomp.read(tmp_path / "store"))) == sorted(RIGHT)


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize(
    "codes", [SIDES, [0, 1], [1, 2], [True, False], "fj", "zm", "xn", ["A", "B"], [1.0, -1.0]]
)
def test_an_unused_answer_is_refused(tmp_path, codes, form):
    frame = pd.DataFrame(
        [(*shown, codes[side], 0.3) for *shown, side in TRIALS], columns=[*"pqr", "v7", "rt"]
    )
    with pytest.raises(dcomp.InputError, match='"v7" looks like the answer'):  # noqa: PT012
        if form == "frame":
            dcomp.Comparisons.from_frame(frame, "triplet", columns=list("pqr"))
        else:
            getattr(frame, f"to_{form}")(tmp_path / f"a.{form}")
            dcomp.read(tmp_path / f"a.{form}", kind="triplet", columns="p,q,r")


@pytest.mark.parametrize("codes", [[True, False], [1, 0]])
def test_a_response_beside_ordered_columns_confirms_them(tmp_path, codes):
    path = saved(tmp_path, coded(codes, "anchor,near,far,response"))
    assert '"response" looks like the answer' in refusal(path)
    assert rows(dcomp.read(path, choice="response", choice_values=codes)) == RIGHT
    assert rows(dcomp.read(path, ordered=True)) == [trial[:3] for trial in TRIALS]
    assert messages(path, keep="response")[1] == ""


def test_other_slips_in_the_columns_are_named(tmp_path):
    path = saved(tmp_path, TOOLS["keys.csv"])
    assert '"resp.keys" was taken for items' in refusal(path, kind="triplet", columns="opt1,opt2,resp.keys")
    path, options = saved(tmp_path, TOOLS["wide.csv"]), chosen("Input.ref1,Input.a1,Input.b1", "Answer.pick1")
    assert re.search(r"Input.ref2 are not read.*Input.ref\*", messages(path, **options)[1])


def test_columns_that_are_no_answer_get_no_warning(tmp_path):
    body = [(*RIGHT[at % 4], 1 + at // 20, "main", at, at * 37 % 900, RIGHT[at % 4][1]) for at in range(40)]
    path = saved(
        tmp_path, as_csv(["anchor", "near", "far", "session", "phase", "trial", "rt", "picked"], body)
    )
    assert messages(path)[1] == ""


def test_a_row_for_each_person(tmp_path):
    path = saved(tmp_path, "0,1,2,3,4,1,2,0,4\n0,2,1,3,4,1,2,4,0\n", "rows.txt")
    six = [(0, 1, 2), (3, 4, 1), (2, 0, 4), (0, 2, 1), (3, 4, 1), (2, 4, 0)]
    assert rows(dcomp.read(path, kind="triplet", packed=True)) == six
    assert "only 3 of its 9 columns" in messages(path, kind="triplet", columns="1,2,3", ordered=True)[1]
    ragged = saved(tmp_path, "0,1,2\n3,4,1,2,0,4,0,2,1\n3,4,1\n2,4,0\n")
    assert rows(quietly(ragged, kind="triplet", packed=True)) == six
    flat = saved(tmp_path, '{"all": [0,1,2,3,4,1,2,0,4]}\n{"all": [[0,2,1],[3,4,1],[2,4,0]]}\n', "a.jsonl")
    assert rows(dcomp.read(flat, kind="triplet", packed=True)) == six


def test_each_annotation_is_an_answer(tmp_path):
    first, second = map(task, TRIALS[:2])
    first["annotations"] += [
        {"completed_by": 5, "result": [], "was_cancelled": True},
        {"completed_by": 6, "result": [{"value": {"choices": ["right"]}}]},
    ]
    path = saved(tmp_path, json.dumps([first, {**second, "annotations": []}, second]), "tasks.json")
    table = quietly(path, **OPTIONS["tasks.json"])
    assert table.to_frame().compute().values.tolist() == [
        ["owl", "hen", "bus", "4", 1],
        ["owl", "bus", "hen", "6", 2],
        ["bus", "van", "hen", "4", 2],
    ]
    assert table.skipped == {"cancelled": 1, "unanswered question": 1}
    wrong = refusal(path, kind="triplet", columns="data.target,data.left,data.rihgt")
    assert "Inside are data.target, data.left, data.right" in wrong


def test_votes_for_each_option(tmp_path):
    path = saved(tmp_path, "p,q,r,x,y,z,rater\n1,2,3,7,1,0,u\n2,3,4,0,0,0,u\n2,2,4,0,2,3,u\n")
    table = quietly(path, kind="odd-one-out", count="x,y,z")
    assert table.to_frame().compute().values.tolist() == [[1, 2, 3, 7, "u", 1], [2, 1, 3, 1, "u", 2]]
    assert (table.skipped, table.catch_trials) == ({"no votes": 1, "catch trial": 1}, {"u": (5, 2)})
    assert "takes one column or 2" in refusal(path, kind="triplet", count="x,y,z")
    listed = saved(tmp_path, '{"shown": [1, 2, 3], "votes": [1, 2]}\n', "a.jsonl")
    assert rows(dcomp.read(listed, kind="triplet", count="votes")) == [(1, 2, 3), (1, 3, 2), (1, 3, 2)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('s,c\na,"[""b"",""c""]"\na,"[""b"",""c"",""d""]"\n', {"columns": "s,c"}, "row 3: it has 4 items"),
        ('s,c\na,[1]\na,"[1,2]"\n', {"columns": "s,c", "kind": "quadruplet"}, "row 2: it has 2 items"),
        ("s,c\na,b\n", {"columns": "s,c"}, "need 3 item columns"),
        (
            "p,q,r\n1|2,2|3,3|4\n1|2,2,3|4\n",
            {"split": "|"},
            'row 3: it holds 2 trials, but "q" has values for 1',
        ),
        ("a1,b1,c1,a2,b2\n1,2,3,4,5\n", {"columns": "a*,b*,c*"}, r"where \* is 2"),
    ],
)
def test_lists_of_the_wrong_length(tmp_path, text, options, message):
    assert re.search(message, refusal(saved(tmp_path, text), header=True, **{"kind": "triplet"} | options))


def test_long_text_is_not_repeated_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MOST_REPEATED_BYTES", 2**20)
    line = {"note": "x" * 10_000, "all": [[1, 2, 3]] * 200}
    path = saved(tmp_path, json.dumps(line), "a.jsonl")
    assert "1 MiB, which is the limit" in refusal(path, kind="triplet", packed=True, keep="note")


FIRST = "anchor,near,far,rater\nowl,hen,bus,u\nhen,owl,van,u\n"


@pytest.mark.parametrize("options", [{}, {"skip_bad": True}, {"where": "rater=u"}])
@pytest.mark.parametrize(
    "second",
    ["anchor,far,near,rater", "rater,anchor,near,far", "id,anchor,near,far,rater", '"ANCHOR","FAR","NEAR"'],
)
def test_a_second_header_in_another_order_is_refused(tmp_path, second, options):
    assert "row 4: a second header" in refusal(
        saved(tmp_path, f"{FIRST}{second}\nbus,hen,van,u\n"), **options
    )


def test_a_second_header_in_a_late_block_a_sheet_or_with_sides(tmp_path, monkeypatch):
    sides = coded(SIDES, "ref,left,right,key")
    path = saved(tmp_path, sides + sides.replace("left,right,key", "right,left,key"))
    assert "row 6: a second" in refusal(path, kind="triplet", choice="key", choice_values=SIDES)
    book = openpyxl.Workbook()
    for line in f"{FIRST}far,near,anchor,rater\nbus,hen,van,u".split():
        book.active.append(line.split(","))
    book.save(tmp_path / "a.xlsx")
    assert "row 4: a second header" in refusal(tmp_path / "a.xlsx")
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    assert "row 104: a second" in refusal(
        saved(tmp_path, FIRST + "a,b,c,u\n" * 100 + "near,far,anchor,rater\n")
    )


def test_headers_that_change_nothing_and_items_that_look_like_them(tmp_path):
    table = quietly(saved(tmp_path, FIRST + "\ufeffAnchor,Near,Far,Rater\nbus,van,hen,u\n"))
    assert (table.n_rows, table.skipped) == (3, {"repeated header": 1})
    letters = saved(tmp_path, "a,b,c\nb,a,c\nc,d,e\nd,e,a\ne,b,d\n")
    assert dcomp.read(letters, kind="triplet", header=True).n_rows == 4
    words = saved(tmp_path, "anchor,near,far\nnear,far,wide\nwide,tall,deep\ndeep,near,tall\n")
    assert dcomp.read(words).n_rows == 3
    assert "look like a header" in messages(saved(tmp_path, FIRST + "winner,loser,head,puid\n"))[1]


def test_qualtrics_rows_are_no_answers(tmp_path):
    text = qualtrics(["anchor", "near", "far"], RIGHT)
    table, warned = messages(saved(tmp_path, text))
    assert (rows(table), warned) == (RIGHT, "")
    assert rows(quietly(saved(tmp_path, text.replace("\r\n", "\r\n,,,\r\n")))) == RIGHT
    assert rows(quietly(saved(tmp_path, text * 2))) == RIGHT * 2
    pd.read_csv(saved(tmp_path, text)).drop(1).to_excel(tmp_path / "a.xlsx", index=False)
    assert rows(dcomp.read(tmp_path / "a.xlsx")) == RIGHT
    with pytest.warns(dcomp.DcompWarning, match="look like a header.*ImportId"):
        dcomp.Comparisons.from_frame(pd.read_csv(tmp_path / "answers.csv"))


@pytest.mark.parametrize("skip_bad", [False, True])
@pytest.mark.parametrize(
    ("text", "options", "fix"),
    [
        (coded([1, 2]), {"choice_values": "0,1"}, "1, 2"),
        (coded([0, 1]), {"choice_values": "1,2"}, "0, 1"),
        (coded("fj"), {"choice_values": "f,k"}, "f, j"),
        ("ref,a,b,pick\n0,1,2,1\n3,4,5,0\n5,2,0,0\n2,1,0,1\n", {}, "0, 1"),
        (coded(SIDES), {}, "left, right"),
    ],
)
def test_wrong_codes_are_not_skipped(tmp_path, text, options, fix, skip_bad):
    path, options = (
        saved(tmp_path, text),
        {"kind": "triplet", "choice": "pick", "skip_bad": skip_bad, **options},
    )
    message = refusal(path, **options)
    assert re.search(f"holds {fix}, .*`choice_values=`", message)
    assert "skip_bad" not in message
    with pytest.raises(dcomp.InputError, match="wrong answers"):
        dcomp.ingest(path, tmp_path / "store", **options)


def test_skipping_is_for_a_few_bad_rows(tmp_path):
    options = {"kind": "triplet", "choice": "pick", "choice_values": "0,1"}
    path = saved(tmp_path, coded([0, 1]) + "owl,hen,van,timeout\n" * 2)
    assert "skip_bad=True" in refusal(path, **options)
    assert rows(quietly(path, **options, skip_bad=True)) == RIGHT
    assert "skip_bad" not in refusal(saved(tmp_path, "anchor,near,far\n" + "1,2,\n" * 5))
    shares = saved(tmp_path, "anchor,near,far,count\n1,2,3,1\n" + "1,2,4,0.6\n" * 3)
    assert "fractions or negative" in refusal(shares, skip_bad=True)
    for name, codes in [("a", [0, 1]), ("b", [0, 1]), ("c", [1, 2])]:
        saved(tmp_path, coded(codes), f"all/{name}.csv")
    assert "c.csv on its own" in refusal(tmp_path / "all", **options, skip_bad=True)


def test_rejected_work_is_counted_in_the_whole_file(tmp_path):
    body = [("Approved", *RIGHT[0])] * 300 + [("Rejected", *RIGHT[1])] * 2
    path = saved(tmp_path, as_csv(["AssignmentStatus", "anchor", "near", "far"], body))
    table, warned = messages(path, strict=True)
    assert (table.n_rows, table.skipped) == (300, {"rejected": 2})
    assert "keep_void=True" in warned
    assert dcomp.read(path, keep_void=True).n_rows == 302
    assert dcomp.read(path, where="AssignmentStatus=Rejected").n_rows == 2


def test_raters_and_quitting_in_things_and_mlds(tmp_path):
    things = dcomp.read(saved(tmp_path, "image1,image2,image3,choice,subject_id\n4,5,6,3,s1\n"))
    assert things.to_frame().compute().values.tolist() == [[6, 4, 5, "s1", 3]]
    mlds = quietly(saved(tmp_path, "resp,S1,S2,S3,Obs\n1,1,2,3,kk\n0,1,2,4,kk\n-1,2,3,4,kk\n"))
    assert mlds.to_frame().compute().values.tolist() == [[2, 1, 3, "kk", 1], [2, 4, 1, "kk", 2]]
    assert mlds.skipped == {"unanswered question": 1}
    assert rows(dcomp.read(saved(tmp_path, "subject,verb,object\n1,2,3\n"), kind="triplet")) == [(1, 2, 3)]


def test_anchor_positive_negative_in_any_order(tmp_path):
    assert rows(dcomp.read(saved(tmp_path, "negative,anchor,positive\na bus,an owl,a hen\n"))) == [
        ("an owl", "a hen", "a bus")
    ]


@pytest.mark.parametrize("name", ["a", "z"])
@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "consent.keys,participant\nspace,p2\n"),
        ("csv", "center,left,right\nowl,bus,hen\n"),
        ("csv", "started,browser\nyes,firefox\n"),
        ("json", '[{"center": "owl", "le'),
        ("txt", '[{"trial_type": "consent"}]\n'),
    ],
)
@pytest.mark.parametrize(
    "options",
    [{}, {"kind": "triplet"}, {"columns": "center,left,right", "choice": "answer", "choice_values": SIDES}],
)
def test_a_participant_who_quit_early(tmp_path, name, suffix, text, options):
    saved(tmp_path, coded(SIDES, "center,left,right,answer"), "m.csv")
    saved(tmp_path, text, f"{name}.{suffix}")
    assert re.search(rf"{name}\.{suffix}.*skip_bad=True", refusal(tmp_path, **options))
    table, warned = messages(tmp_path, **options, skip_bad=True)
    assert rows(table) == RIGHT
    assert f"{name}.{suffix}" in warned


def test_a_quitter_alone_among_new_files_and_a_slip_in_all(tmp_path):
    options = {
        "kind": "triplet",
        "columns": "ref,a,b",
        "choice": "pick",
        "choice_values": "f,j",
        "skip_bad": True,
    }
    saved(tmp_path, coded("fj"), "in/a.csv")
    dcomp.ingest(tmp_path / "in", tmp_path / "store", **options)
    saved(tmp_path, "consent\nyes\n", "in/b.csv")
    with pytest.warns(dcomp.DcompWarning, match=r"b\.csv"):
        assert dcomp.ingest(tmp_path / "in", tmp_path / "store", append=True, **options).rows == 4
    assert 'no column "pik"' in refusal(tmp_path / "in", **options | {"choice": "pik"})


@pytest.mark.parametrize(
    "text",
    [
        '"anchor" "near" "far"\n"4" 1 2 5\n"9" 1 4 5\n"12" 2 3 7\n',
        '"p" "q" "r"\n"9" 1 2 5\n"9.1" 1 4 5\n"first" 2 3 7\n',
        "anchor\tnear\tfar\n4\t1\t2\t5\n9\t1\t4\t5\n12\t2\t3\t7\n",
        "anchor,near,far\n1,2,5,\n1,4,5,\n2,3,7,\n",
    ],
)
def test_row_names_as_r_writes_them(tmp_path, text):
    table, warned = messages(saved(tmp_path, text, "a.txt"), kind="triplet")
    assert (rows(table), warned) == ([(1, 2, 5), (1, 4, 5), (2, 3, 7)], "")


def test_a_trailing_comma_is_no_row_name(tmp_path):
    assert rows(dcomp.read(saved(tmp_path, "anchor,near,far\n1,5,6,\n2,7,8,\n"))) == [(1, 5, 6), (2, 7, 8)]


def test_parallel_lists(tmp_path):
    lists = {"answers": [[0, 1, 2], [3, 2, 1]], "agreement": [[1, 0], [0, 2]], "equal": [[1, 2, 3]]}
    path = saved(tmp_path, json.dumps(lists), "a.json")
    assert "answers (2 rows), agreement (2 rows), equal (1 row)" in refusal(path)
    assert rows(dcomp.read(path, kind="triplet", variable="equal")) == [(1, 2, 3)]
    table = dcomp.read(path, kind="triplet", variable="answers,agreement", count="agreement.1,agreement.2")
    assert rows(table) == [(0, 1, 2), (3, 1, 2), (3, 1, 2)]
    assert "same number of rows" in refusal(path, variable="answers,equal")
    path = saved(tmp_path, json.dumps({"rows": lists["answers"], "response": [True, False]}), "a.json")
    assert 'variable=["rows", "response"]' in messages(path, kind="triplet")[1]
    path = saved(tmp_path, json.dumps({"data": {"deep": lists["answers"]}}), "a.json")
    assert rows(dcomp.read(path, kind="triplet", variable="data.deep")) == [(0, 1, 2), (3, 2, 1)]


def test_json_lines_in_blocks_number_their_rows_on(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    line = json.dumps([{"anchor": 1, "near": 2, "far": 3}] * 2) + "\n"
    assert "row 61: it is not a JSON record" in refusal(saved(tmp_path, line * 30 + line[:20], "a.txt"))
    assert np.shape(rows(quietly(tmp_path / "a.txt", skip_bad=True))) == (60, 3)
