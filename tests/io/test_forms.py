"""Forms that answers take in this field, and tables that cannot be answers."""

import contextlib
import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.io.formats import blocks
from dcomp.data.table.columns.known import KNOWN_LAYOUTS
from dcomp.data.table.encoding import scan
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import KINDS
from tests.io.files import CASES, as_csv, quietly, rows, saved
from tests.io.test_surveys import messages, refusal
from tests.reference.reading import triplets_of_trial


def spelled(text):
    return [tuple(row.split()) for row in text.split("; ")]


@pytest.mark.parametrize(
    "name",
    [
        *("guess-mlds.csv", "guess-derived-columns.csv", "ties.csv", "ratings.data", "codes-as-header.csv"),
        *("k-of-n.mat", "share.csv", "ranked.csv", "sorted-options.csv"),
    ],
)
def test_nothing_is_guessed(name):
    message = refusal(CASES / name)
    (call,) = re.findall(r"`dcomp\.read\(.*\)`", message)
    assert 'kind="KIND", columns=["ITEMS"], choice="CHOICE", choice_values=["CODES"]' in call
    assert ("no header" in message) == (name in ("ratings.data", "k-of-n.mat", "sorted-options.csv"))


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("sorted-options.csv", None, "columns 2, 3 are sorted by id in every row.*`ordered=True`"),
        ("k-of-n.mat", "1,2,3", "columns 4, 5 look like votes.*`total=`"),
        ("share.csv", "ref,p0,p1", '"judge" looks like votes.*`vote_share=`'),
        ("ranked.csv", "ref,stim1,stim2", '"clicked" looks like the answer.*`ranked=True`'),
        ("ties.csv", "Input.query,Input.docA,Input.docB", '"Answer.radio" looks like the answer'),
        ("guess-derived-columns.csv", "query_item,ref_left,ref_right", '"response" looks like the answer'),
    ],
)
def test_what_cannot_be_answers_is_refused(tmp_path, name, columns, message):
    assert re.search(message, refusal(CASES / name, kind="triplet", columns=columns))
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.ingest(CASES / name, tmp_path / "store", kind="triplet", columns=columns)
    assert quietly(CASES / name, kind="triplet", columns=columns, ordered=True).n_rows > 0


@pytest.mark.parametrize("kind", ["triplet", "quadruplet", "odd-one-out"])
@pytest.mark.parametrize("name", [int, "img{}.png".format], ids=["numbers", "names"])
def test_sorted_options_are_judged_by_every_row(tmp_path, kind, name):
    random, roles = np.random.default_rng(0), KINDS[kind].columns
    ids = np.sort([random.choice(40, len(roles), replace=False) for _ in range(300)])
    frame = pd.DataFrame(ids, columns=list("pqrs")[: len(roles)]).map(name)
    for rows_of in (frame, frame[:30], frame.iloc[:, ::-1]):
        rows_of.to_parquet(tmp_path / "a.parquet")
        assert "sorted by id" in refusal(tmp_path / "a.parquet", kind=kind)
    for fine in (frame[:29], frame.set_axis(roles, axis=1)):
        assert dcomp.Comparisons.from_frame(fine, kind).n_rows == len(fine)
    frame.iloc[-1] = frame.iloc[-1, ::-1].tolist()
    assert dcomp.Comparisons.from_frame(frame, kind, npartitions=3).n_rows == 300


@pytest.mark.parametrize("header", ["a,b,target", "ref,loser,winner", "anchor,left,right"])
def test_names_that_contradict_the_order(tmp_path, header):
    path = saved(tmp_path, f"{header}\n1,2,3\n")
    assert re.search("named as an anchor|do not fit|named after the sides", refusal(path, kind="triplet"))
    assert rows(dcomp.read(path, kind="triplet", columns=header, ordered=True)) == [(1, 2, 3)]


@pytest.mark.parametrize(
    ("name", "values", "is_answer"),
    [
        ("y", [-1, 1], True),
        ("x", ["Left", "Right", "Tie"], True),
        ("Q7", ["Image A", "Image B"], True),
        ("winner", ["model_a", "model_b", "tie", "tie (bothbad)"], True),
        ("trial_response", [0, 1], True),
        ("pct", [0, 20, 60, 100], True),
        ("votes_a", range(6), True),
        ("n_votes", range(1, 6), False),
        ("response_time", [300, 400], False),
        ("difficulty", ["easy", "hard"], False),
        ("weight", [1, 2], False),
        ("task", [1e20, 0.5], False),
    ],
)
def test_only_a_plain_answer_in_an_unused_column_is_refused(name, values, is_answer):
    random = np.random.default_rng(0)
    frame = pd.DataFrame([random.permutation(30)[:3] for _ in range(60)], columns=["ref", "a", "b"])
    frame[name] = random.choice(values, 60)
    with (
        pytest.raises(dcomp.InputError, match=f'"{name}" looks like')
        if is_answer
        else contextlib.nullcontext()
    ):
        assert dcomp.Comparisons.from_frame(frame, "triplet", columns="ref,a,b").n_rows == 60


def test_k_of_n_votes_and_shares(tmp_path):
    frame = (
        dcomp.read(CASES / "k-of-n.mat", kind="triplet", columns="1,3,2", count=4, total=5)
        .to_frame()
        .compute()
    )
    assert frame.groupby("position")["count"].sum().tolist() == [630, 630]
    assert len({*frame["anchor"], *frame["near"], *frame["far"]}) == 9
    table = dcomp.read(CASES / "share.csv", kind="triplet", columns="ref,p1,p0", vote_share="judge", out_of=5)
    assert (
        rows(table)[:10] == spelled("elm oak cat") * 5 + spelled("cat car bus") + spelled("cat bus car") * 4
    )
    assert len(rows(table)) == 60
    path = saved(tmp_path, "p,q,r,k,n\n1,2,3,1,3\n2,3,4,NA,3\n1,2,4,4,3\n")
    options = {"kind": "triplet", "count": "k", "total": "n"}
    assert "row 4: it has 4 votes out of 3" in refusal(path, **options)
    assert rows(quietly(path, **options, skip_bad=True)) == [(1, 2, 3), (1, 3, 2), (1, 3, 2)]
    assert "`out_of=`" in refusal(path, kind="triplet", columns="p,q,r", vote_share="k")


def test_cannot_decide():
    options = {"kind": "triplet", "columns": "3,4,5", "choice": "Answer.radio", "choice_values": "a,b"}
    assert 'undecided=["s"]' in refusal(CASES / "ties.csv", **options)
    table, warned = messages(CASES / "ties.csv", **options, undecided="S", strict=True)
    assert (table.n_rows, table.skipped, rows(table)[0]) == (20, {"undecided": 20}, ("fox", "fir", "oak"))
    assert "undecided: 20" in warned


def test_positives_and_negatives(tmp_path):
    right = spelled("owl hen bus; owl hen van; bus van owl; bus van hen; bus van fox; hen owl van")
    frame = pd.read_json(CASES / "list-cells.jsonl", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    for path in (CASES / "list-cells.jsonl", tmp_path / "a.parquet", tmp_path / "a.csv"):
        assert (
            rows(dcomp.read(path)) == rows(dcomp.read(path, kind="triplet", columns="query,pos,neg")) == right
        )
    frame[["pos", "neg"]] = frame[["pos", "neg"]].map(lambda ids: [{"text": each} for each in ids])
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    assert rows(dcomp.read(tmp_path / "a.jsonl", kind="triplet", columns="query,pos.text,neg.text")) == right
    assert rows(dcomp.read(CASES / "negatives.csv"))[:3] == right[:3]
    assert dcomp.read(CASES / "negatives.csv").n_rows == 8


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize("form", ["ids", "codes", "columns", "order", "list"])
def test_picks_in_a_file_are_those_of_from_choices(tmp_path, monkeypatch, form, ranked):
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    random = np.random.default_rng(1)
    trials = [random.permutation(20)[:6].tolist() for _ in range(12)]
    picks = [random.permutation(trial[1:])[:2].tolist() for trial in trials]
    frame, options = (
        pd.DataFrame(trials, columns=list("pqrstu")),
        {"columns": list("pqrstu"), "choice": "pick"},
    )
    frame["pick"] = list(map(json.dumps, picks))
    if form == "codes":
        frame["pick"] = [
            "|".join(" abcde"[own.index(each)] for each in two)
            for own, two in zip(trials, picks, strict=True)
        ]
        options |= {"choice_values": list("abcde"), "split": "|"}
    elif form == "columns":
        frame[["one", "two"]], options["choice"] = picks, "one,two"
    elif form == "list":
        frame["shown"], options["columns"] = [json.dumps(trial[1:]) for trial in trials], "p,shown"
    elif form == "order":
        first = [[own[0], *two, *set(own[1:]) - set(two)] for own, two in zip(trials, picks, strict=True)]
        frame, options = pd.DataFrame(first, columns=list("pqrstu")), {"columns": list("pqrstu"), "picked": 2}
    frame.assign(rater="ann").to_csv(tmp_path / "a.csv", index=False)
    table = dcomp.read(tmp_path / "a.csv", kind="triplet", ranked=ranked, **options)
    right = [
        row
        for own, two in zip(trials, picks, strict=True)
        for row in triplets_of_trial(own[0], own[1:], two, ranked)
    ]
    assert (sorted(rows(table)), table.asked, table.carried) == (sorted(right), "choices", ("rater",))
    same = dcomp.Comparisons.from_choices(
        [own[0] for own in trials], [own[1:] for own in trials], picks, ranked=ranked
    )
    assert sorted(rows(table.split(0.5)[0])) == sorted(rows(same.split(0.5)[0]))


def test_rankings(tmp_path):
    options = {"kind": "triplet", "columns": "ref,stim1,stim2,stim3,stim4", "choice": "clicked"}
    assert "row 2: every option was picked" in refusal(CASES / "ranked.csv", **options)
    table = dcomp.read(CASES / "ranked.csv", **options, ranked=True)
    assert rows(table)[:6] == spelled(
        "elm fox fir; elm fox oak; elm fox cat; elm fir oak; elm fir cat; elm oak cat"
    )
    dcomp.ingest(CASES / "ranked.csv", tmp_path / "store", **options, ranked=True)
    stored = dcomp.read(tmp_path / "store")
    assert (stored.n_rows, stored.asked, stored.has_trials, stored.carried) == (36, "choices", True, ())
    text = "ref,stim1,stim2,stim3,stim4,clicked\na,b,c,d,,c\na,b,c,d,e,NA\na,b,c,d,e,same\na,b,c,d,e,f\n"
    assert 'row 5: choice "f" is not one' in refusal(saved(tmp_path, text), **options, undecided="same")
    table = quietly(tmp_path / "answers.csv", **options, undecided="same", skip_bad=True)
    assert rows(table) == spelled("a c b; a c d")
    assert table.skipped == {"unanswered question": 1, "undecided": 1, "malformed row": 1}


def test_a_stray_word_in_a_trial_list(tmp_path):
    right = spelled("owl hen bus; bus van owl; van bus hen")
    assert 'row 4: choice "skip"' in refusal(CASES / "trials-skip.csv")
    assert rows(quietly(CASES / "trials-skip.csv", skip_bad=True)) == right
    table = quietly(CASES / "trials-na.csv")
    assert (rows(table), table.skipped) == (right, {"unanswered question": 1})
    table = quietly(saved(tmp_path, "anchor,left,right,choice\nDE,FR,NA,NA\nDE,FR,US,NA\nDE,FR,US,US\n"))
    assert rows(table) == spelled("DE NA FR; DE US FR")
    votes = saved(tmp_path, "p,q,r,x,y\n1,2,3,NA,1\n1,2,4,1,\n1,3,4,NA,NA\n")
    assert rows(quietly(votes, kind="triplet", count="x,y")) == [(1, 3, 2), (1, 2, 4)]


def test_the_tools_own_marks_of_void_work():
    options = {"kind": "triplet", "columns": "ref,a,b", "choice": "Q1", "choice_values": "1,2"}
    table = quietly(CASES / "qualtrics-numeric.csv", **options)
    assert (rows(table), table.skipped) == (spelled("owl hen bus; van bus hen"), {"preview": 1})
    options |= {"columns": "data.target,data.left,data.right", "choice_values": "left,right"}
    table = quietly(
        CASES / "label-studio-skipped.json", **options | {"choice": "annotations.result.value.choices"}
    )
    assert (rows(table), table.skipped) == (spelled("owl hen bus; van bus hen"), {"cancelled": 1})


@pytest.mark.parametrize(
    ("column", "good", "void", "reason"),
    [
        ("Status", "IP Address", "Survey Preview", "preview"),
        ("Status", "APPROVED", "RETURNED", "rejected"),
        ("Participant Status", "complete", "RejectedManual", "rejected"),
        ("trial_type", "main", "Practice", "practice"),
        ("is_practice", False, True, "practice"),
        ("practice_loop.thisN", None, 0, "practice"),
        ("status", 0, 1, None),
        ("topic", "theory", "practice", None),
    ],
)
def test_void_work_is_left_out_wherever_it_stands(tmp_path, monkeypatch, column, good, void, reason):
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    frame = pd.DataFrame(
        [(1, 2, 3, good)] * 250 + [(4, 5, 6, void)], columns=["anchor", "near", "far", column]
    )
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    for table in map(quietly, tmp_path.iterdir()):
        assert (len(rows(table)), table.skipped) == ((250, {reason: 1}) if reason else (251, {}))


DISTRACTORS = {
    "rt": lambda random, n: random.uniform(0.2, 3, n).round(3),
    "trial_index": lambda random, n: np.arange(n),
    "v9": lambda random, n: np.arange(n) // 20,
    "comment": lambda random, n: random.choice(["", "", "", "", "yes", "hard one"], n),
    "condition": lambda random, n: random.choice(["a", "b"], n),
    "gender": lambda random, n: random.integers(1, 3, n),
    "confidence": lambda random, n: random.integers(0, 6, n),
    "stamp": lambda random, n: random.integers(10**9, 2 * 10**9, n),
}


@pytest.mark.parametrize("seed", range(2 * len(KNOWN_LAYOUTS)))
def test_random_layouts_are_read_exactly_or_refused(tmp_path, seed):
    """Each known layout under its own names, and under others, where only the user can say what it means."""
    random, known = np.random.default_rng(seed), KNOWN_LAYOUTS[seed // 2]
    kind, n = KINDS[known.kind], 40
    ids = np.array([list(range(3, 28)), [f"item {at}" for at in range(25)]][random.integers(2)], object)
    shown = np.array([random.permutation(ids)[: len(kind.columns)] for _ in range(n)])
    picks = random.integers(len(kind.options), size=n)
    orders = [
        (*range(kind.anchors), *option, *(at for each in kind.options if each != option for at in each))
        for option in kind.options
    ]
    right = np.take_along_axis(shown, np.array(orders)[picks], axis=1)
    names = [name.replace("*", "1") for name in known.columns]
    columns = dict(zip(names, (shown if known.choice else right).T, strict=True))
    if known.choice:
        columns[known.choice] = (
            np.array(known.choice_values)[picks] if known.choice_values else right[:, kind.anchors]
        )
    if seed % 2:
        columns = {f"{'wxyzv'[at]}{at * at}": cells for at, cells in enumerate(columns.values())}
    own = list(columns)
    columns |= {
        name: DISTRACTORS[name](random, n) for name in random.choice(list(DISTRACTORS), 4, replace=False)
    }
    order = random.permutation(list(columns)).tolist()
    path = saved(
        tmp_path, as_csv(order, zip(*map(columns.get, order), strict=True), delimiter=",;\t"[seed % 3])
    )

    other = "quadruplet" if known.kind == "triplet" else "triplet"
    (call,) = re.findall(
        r"`(dcomp\.read\(.*\))`", refusal(path, header=True, **({} if seed % 2 else {"kind": other}))
    )
    options = {}
    if seed % 2:
        assert '"KIND"' in call
        options = {"kind": known.kind, "columns": own[: len(names)]}
        if known.choice:
            assert f'"{own[-1]}" looks like the answer' in refusal(path, **options)
            options |= {"choice": own[-1], "choice_values": known.choice_values}
    with warnings.catch_warnings(action="error", category=dcomp.DcompWarning):
        for table in [dcomp.read(path, **options), *([] if seed % 2 else [eval(call)])]:
            assert (table.kind, rows(table)) == (known.kind, list(map(tuple, right)))


@pytest.mark.parametrize("block", [2**26, 200])
@pytest.mark.parametrize("separator", ["\t", ","])
def test_quotes_that_are_text(tmp_path, monkeypatch, separator, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    header, body = (CASES / "literal-quotes.tsv").read_text().split("\n", 1)
    path = saved(tmp_path, "\n".join([header, *["a\tb\tc"] * 50, body]).replace("\t", separator))
    assert re.search("row 52: a quote.*`quotes=False`", refusal(path, skip_bad=True))
    right = [("owl", '"big hen', "van"), ("bus", "van", "owl"), ("van", 'screen 20"', "hen")]
    assert rows(dcomp.read(path, quotes=False))[50:] == right
    assert dcomp.read(path, quotes=True).n_rows == 51
    texts = [("owl", "well, yes\nno, never", "van"), ("a\n\nb", 'say "x",y,z\np,q,r', "c,d")] * 20
    assert rows(dcomp.read(saved(tmp_path, as_csv(header.split(), texts, delimiter=separator)))) == texts


def test_one_id_is_one_item_in_every_format(tmp_path):
    assert len(dcomp.read(CASES / "nbsp.csv").items) == 4
    assert len(dcomp.read(saved(tmp_path, "anchor,near,far\nZo\u00eb,b,c\nb,Zoe\u0308,c\n")).items) == 3
    for at, ids in enumerate(
        [np.float32([0.1, 2.5, 7]), pd.to_datetime(["2026-01-01", "2026-01-02", "2026-03-01"])]
    ):
        frame, folder = (
            pd.DataFrame({role: ids[[place]] for place, role in enumerate(["anchor", "near", "far"])}),
            tmp_path / str(at),
        )
        folder.mkdir()
        frame.to_csv(folder / "a.csv", index=False)
        frame.to_parquet(folder / "a.parquet")
        (frame if at else frame.astype(str).astype(float)).to_excel(folder / "a.xlsx", index=False)
        assert len(dcomp.read(folder).items) == 3
    # What was stored under two spellings stays two items.
    assert codes_of(pd.Index(["a b", "a\u00a0b", "c\u00a0d"]), ["a\u00a0b", "a b", "c d"]).tolist() == [
        1,
        0,
        2,
    ]


def test_workers_read_the_same(client):
    options = {"kind": "triplet", "columns": "1,2,3,4,5", "choice": "clicked", "ranked": True}
    assert len(rows(dcomp.read(CASES / "ranked.csv", **options))) == 36
    assert "sorted by id" in refusal(CASES / "sorted-options.csv", kind="triplet")
