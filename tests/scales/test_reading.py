"""Preferences in files, frames and the store."""

import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcomp
from benchmarks.simulated_preferences import rankings, votes
from dcomp.data.table.encoding import scan
from tests.scales.studies import by_item, quietly, table

pytestmark = pytest.mark.filterwarnings("error::dcomp.DcompWarning")

# Ann against Bob and Cy against Ann, which the right one won, and a tie.
THREE = [("ann", "bob", False, 1), ("ann", "cy", False, 2), ("bob", "cy", True, 1)]


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "votes.csv").write_text(text.replace(" / ", "\n") + "\n")
        return dcomp.read(tmp_path / "votes.csv", **options)

    return from_text


def rows(answers, *columns):
    frame = answers.to_frame().compute()
    return list(frame[["winner", "loser", *columns]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("winner,loser,tie,position / ann,bob,no,1 / ann,cy,,2 / bob,cy,TRUE,1", {}),
        ("left,right,choice / ann,bob,ann / cy,ann,ann / bob,cy,Tie", {}),
        ("left,right,choice / ann,bob,left / cy,ann,Right / bob,cy,tie", {}),
        ("id,winner,left,right / 1,left,ann,bob / 2,right,cy,ann / 3,tie,bob,cy", {}),
        ("model_b,model_a,winner / bob,ann,model_a / ann,cy,model_b / cy,bob,tie (bothbad)", {}),
        (
            "model_a,model_b,text_a,text_b,winner / ann,bob,p,q,model_a / cy,ann,r,s,model_b / bob,cy,t,u,both_bad",
            {},
        ),
        ("Model A,Model B,Winner / ann,bob,A / cy,ann,B / bob,cy,draw", {}),
        ("Model A,Model B,Winner / ann,bob,model_a / cy,ann,model_b / bob,cy,tie", {}),
        ("home,away,winner / ann,bob,ann / cy,ann,ann / bob,cy,draw", {}),
        ("home,away,winner / ann,bob,home / cy,ann,away / bob,cy,draw", {}),
        ("player1,player2,winner / ann,bob,1 / cy,ann,2 / bob,cy,0", {"undecided": [0]}),
        (
            "p,q,key / ann,bob,f / cy,ann,j / bob,cy,space",
            {"kind": "preference", "choice": "key", "choice_values": "f,j", "undecided": "space"},
        ),
    ],
)
def test_the_usual_layouts(read, text, options):
    answers = read(text, **options)
    assert (answers.kind, rows(answers, "tie", "position")) == ("preference", THREE)
    assert answers.items.tolist() == ["ann", "bob", "cy"]


def test_an_item_may_be_called_tie_or_left(read):
    answers = read("left,right,winner / tie,scarf,tie / left,scarf,scarf / hat,left,left / hat,scarf,tie")
    assert rows(answers, "tie") == [
        ("tie", "scarf", False),
        ("scarf", "left", False),
        ("left", "hat", False),
        ("hat", "scarf", True),
    ]


def test_votes_for_each_side(read):
    answers = read("p,q,n,m / a,b,3,1", kind="preference", count="n,m")
    assert rows(answers, "count", "position") == [("a", "b", 3, 1), ("b", "a", 1, 2)]


@pytest.mark.parametrize("names", [lambda ids: ids, lambda ids: np.char.add("img_", ids.astype(str))])
@pytest.mark.parametrize(("n_items", "anchor"), [(20, "shown"), (10**6, "reference")])
def test_a_further_column_of_the_same_items_may_be_an_anchor(names, n_items, anchor):
    random = np.random.default_rng(0)
    ids = names(np.array([random.choice(n_items, 3, replace=False) for _ in range(100)]))
    frame = pd.DataFrame(ids, columns=[anchor, "winner", "loser"])
    with pytest.raises(dcomp.InputError, match=f'"{anchor}" holds the same items'):
        dcomp.Comparisons.from_frame(frame)
    assert [dcomp.Comparisons.from_frame(frame, kind).kind for kind in ("triplet", "preference")] == [
        "triplet",
        "preference",
    ]
    others = {"trial": range(100), "block": np.arange(100) % 3, "worker": np.arange(100) % 20, "note": "ok"}
    assert dcomp.Comparisons.from_frame(frame.drop(columns=anchor).assign(**others)).carried == ("rater",)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Item1,Item2,Item3,Item4,BestItem,WorstItem / a,b,c,d,c,a", {}, "cb cd ca ba da"),
        ("item1,item2,item3,item4,best,worst / a,b,c,,b,c / a,d,,,a,d", {}, "ba bc ac ad"),
        (
            "p,q,r,most,least / a,b,c,3,1",
            {"columns": "p,q,r", "choice": "most,least", "choice_values": "1,2,3"},
            "cb ca ba",
        ),
        ("p,q,r,pick / a,b,c,b", {"columns": "p,q,r", "choice": "pick"}, "ba bc"),
        (
            "p,q,r,s,one,two / a,b,c,d,d,a",
            {"columns": "p,q,r,s", "choice": "one,two", "ranked": True},
            "da db dc ab ac",
        ),
        ("rank_2,rank_1,rank_3 / a,b,c / d,a,", {}, "ba bc ac ad"),
        ("ranking / c>a>b", {"split": ">"}, "ca cb ab"),
        ('ranking,x / "[""c"", ""a"", ""b""]",0', {}, "ca cb ab"),
    ],
)
def test_larger_trials_give_the_pairs_that_they_imply(read, text, options, expected):
    answers = read(text, **options | ({"kind": "preference"} if "columns" in options else {}))
    assert Counter(map("".join, rows(answers))) == Counter(expected.split())
    assert answers.has_trials


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "item1,item2,item3,best,worst / a,b,c,a,b / a,b,c,a,",
            "row 3: it needs exactly one best and one worst",
        ),
        (
            "item1,item2,item3,best,worst / a,b,c,a,b / a,b,c,,b",
            "row 3: it needs exactly one best and one worst",
        ),
        ("item1,item2,item3,best,worst / a,b,c,a,b / a,b,c,a,a", 'row 3: "a" was picked twice'),
        (
            "item1,item2,item3,best,worst / a,b,c,a,b / a,b,c,a,d",
            'row 3: choice "d" is not one of the options',
        ),
        ("winner,loser,tie / a,b,0 / a,c,maybe", 'row 3: tie "maybe" is neither'),
        ("left,right,winner / a,b,left / a,b,right / a,c,dunno", 'row 4: choice "dunno"'),
        ("winner,loser,_trial / a,b,4.61E+18", "not as dcomp wrote it"),
        ("rank1,rank2,rank3 / 1,3,2 / 2,1,3", "do not tell which question"),
        ("a,b,winner / x,y,0 / y,z,1", "do not tell which question"),
    ],
)
def test_bad_and_unclear_rows_are_named(read, text, cause):
    with pytest.raises(dcomp.InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (
            "item1,item2,item3,item4,best,worst / a,b,c,d,a,d / a,a,c,d,c,d / b,c,d,e,e,b",
            {},
            r"1 of 3 rows \(catch trial: 1\)",
        ),
        (
            "rank1,rank2,rank3,rater / a,b,c,ann / c,b,a,bob / b,a,c,ann",
            {"exclude_raters": ["bob"]},
            r"1 of 3 rows \(excluded rater: 1\)",
        ),
        (
            "a,b,votes_a,votes_b / x,y,3,1 / y,z,2,2 / x,z,0,0",
            {"kind": "preference", "columns": ["a", "b"], "count": ["votes_a", "votes_b"]},
            r"1 of 3 rows \(no votes: 1\)",
        ),
    ],
)
def test_skipped_rows_are_counted_as_the_file_has_them(read, text, options, said):
    with pytest.warns(dcomp.DcompWarning, match=f"Skipped {said}"):
        read(text, **options)


def test_large_files_of_integers_take_the_fast_path(tmp_path, monkeypatch):
    frame = pd.concat([votes(0, 50, 2000)[0] * 3, pd.DataFrame({"winner": [7], "loser": [7]})])
    frame.to_parquet(tmp_path / "votes.parquet", index=False)
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    monkeypatch.setattr(scan, "encode", None)
    with pytest.warns(dcomp.DcompWarning, match="catch trial: 1"):
        assert dcomp.read(tmp_path / "votes.parquet").to_array().tolist() == frame.to_numpy()[:-1].tolist()


@pytest.fixture(scope="module")
def mixed():
    """Pairs with ties and sides, and rankings."""
    pairs = votes(0, 12, 400, tie_odds=0.5, bias=0.3, n_raters=4)[0]
    ranked = pd.DataFrame(rankings(0, 12, 100)[0]).add_prefix("rank").assign(rater=9)
    return pairs, ranked


def test_the_store_exports_and_frames_keep_ties_sides_and_trials(tmp_path, mixed):
    for number, frame in enumerate(mixed):
        frame.to_csv(tmp_path / f"{number}.csv", index=False)
        dcomp.ingest(tmp_path / f"{number}.csv", tmp_path / "store", append=bool(number))
    whole = dcomp.concat(map(table, mixed))
    expected = by_item(quietly(whole))[["score", "low", "high", "answers"]]
    assert expected["answers"].sum() == 2 * 400 + 4 * 100
    tables = [
        dcomp.read(tmp_path / "store"),
        dcomp.Comparisons.from_frame(whole.to_frame()),
        whole.map_partitions(pd.DataFrame.copy),
    ]
    for name in ("out.csv", "out.parquet", "out.jsonl", "out.xlsx"):
        dcomp.export(tmp_path / "store", tmp_path / name)
        tables.append(dcomp.read(tmp_path / name))
    for again in tables:
        pd.testing.assert_frame_equal(by_item(quietly(again))[expected.columns], expected, atol=0.01)


@pytest.mark.parametrize(("n_items", "step"), [(5, 1), (60, -1)])
def test_the_store_tells_a_copy_from_new_votes_on_the_same_pairs(tmp_path, n_items, step):
    first, second = (votes(0, n_items, 1200, tie_odds=0.5, bias=0.2)[0][half::2] for half in (0, 1))
    for name, frame in {"first": first, "second": second, "copy": first[::step]}.items():
        frame.to_parquet(
            tmp_path / f"{name}.parquet", index=False, compression="zstd" if name == "copy" else None
        )
        with warnings.catch_warnings(action="ignore" if name == "copy" else "error"):
            dcomp.ingest(tmp_path / f"{name}.parquet", tmp_path / "store", append=name != "first")
    assert dcomp.read(tmp_path / "store").n_rows == 1200


def test_splits_and_caps_keep_a_trial_whole(mixed):
    answers = table(pd.concat([mixed[1]] * 3))
    train, test = (each.to_frame().compute()["_trial"].value_counts() for each in answers.split())
    assert len(test) > 10
    assert train.index.intersection(test.index).empty
    assert set(answers.cap_repeats(1).to_frame().compute()["_trial"].value_counts()) == {6}


def test_methods_of_similarity_lead_to_the_scale(mixed):
    space = dcomp.Space.load(Path(__file__).parents[1] / "space/fixtures/format1.space")
    answers = table(mixed[0].assign(**{name: space.items[mixed[0][name]] for name in ("winner", "loser")}))
    features = pd.DataFrame(np.eye(12), answers.items)
    for method in [
        dcomp.Space().fit,
        dcomp.Hierarchy().fit,
        dcomp.Embedding().fit,
        dcomp.centrality,
        dcomp.pair_similarity,
        dcomp.plan,
        space.predict_proba,
        space.score,
        lambda answers: answers.to_kind("triplet"),
        lambda answers: dcomp.TripletBoost().fit(answers, pd.Series(np.arange(12) % 2, answers.items)),
        lambda answers: dcomp.compare(answers, "rater"),
        lambda answers: dcomp.evaluate(features, answers),
        lambda answers: dcomp.evaluate(space, answers),
    ]:
        with pytest.raises(dcomp.InputError, match="dcomp scale"):
            method(answers)


def test_the_public_data_sets_read_without_options(shared):
    folder = shared / "data" / "preferences"
    votes = dcomp.read(folder / "llmfao.csv.gz").to_frame().compute()
    assert (len(votes), votes["tie"].sum(), votes["rater"].nunique()) == (8931, 3471, 124)
    head = pd.read_csv(folder / "ruddit.csv.gz", nrows=2000)
    twice = int((head.iloc[:, :4].nunique(axis=1) < 4).sum())
    with pytest.warns(dcomp.DcompWarning, match=f"catch trial: {twice}"):
        assert dcomp.Comparisons.from_frame(head).n_rows == 5 * (2000 - twice)
