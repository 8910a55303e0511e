"""A frame gives the answers that the same file gives."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dcomp
from dcomp import Comparisons
from dcomp.data.table.columns.known import KNOWN_LAYOUTS
from dcomp.data.table.kinds import COLUMNS, n_options
from tests.table.strategies import SIMILARITY_KINDS

pl = pytest.importorskip("polars")


def in_kinds_order(shown, picked, kind):
    if kind == "quadruplet":
        return shown[2:] + shown[:2] if picked else shown
    anchor, options = (shown[:1], shown[1:]) if kind == "triplet" else ([], shown)
    return [*anchor, options[picked], *options[:picked], *options[picked + 1 :]]


def known_layout(known, trials):
    """The columns as this tool writes them, and the options that they need."""
    items = [shown if known.choice else in_kinds_order(shown, picked, known.kind) for shown, picked in trials]
    columns = dict(zip(known.columns, zip(*items, strict=True), strict=True))
    if known.choice:
        options = [known.choice_values or shown[-n_options(known.kind) :] for shown, _ in trials]
        columns[known.choice] = [own[picked] for own, (_, picked) in zip(options, trials, strict=True)]
    return columns, lambda order: {}


def own_layout(form, kind, trials):
    shown, picks = zip(*trials, strict=True)
    names, codes = list("pqrs")[: len(shown[0])], list("xyz")[: n_options(kind)]
    columns = dict(zip(names, zip(*shown, strict=True), strict=True)) | {
        "key": [codes[each] for each in picks]
    }
    options = {"kind": kind, "columns": names, "choice": "key", "choice_values": codes}
    if form == "numbers":
        return (
            columns,
            lambda order: (
                options
                | {
                    "columns": [order.index(name) + 1 for name in names],
                    "choice": order.index("key") + 1,
                }
            ),
        )
    if form == "list":
        columns["options"], options["columns"] = [each[1:] for each in shown], ["p", "options"]
    elif form == "dotted":
        columns["data"] = [dict(zip(names, each, strict=True)) for each in shown]
        options["columns"] = [f"data.{name}" for name in names]
    elif form == "votes":
        columns |= {code: [int(each == at) for each in picks] for at, code in enumerate(codes)}
        options = {"kind": kind, "columns": names, "count": codes}
    return columns, lambda order: options


FORMS = [
    *KNOWN_LAYOUTS,
    *zip(["names", "numbers", "list", "dotted", "votes"], [*SIMILARITY_KINDS, "quadruplet"], strict=True),
]


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS, ids=lambda form: getattr(form, "title", None) or form[0])
@settings(max_examples=3)
@given(st.sampled_from([[3, 0, 12, 7, 100], ["owl", "red car", "Zoë", "7", "a,b"]]), st.integers(0, 2**32))
def test_frames_and_files_give_the_same_answers(tmp_path_factory, form, ids, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("resolver")
    kind = getattr(form, "kind", None) or form[1]
    trials = [
        (random.permutation(ids).tolist()[: len(COLUMNS[kind])], int(random.integers(n_options(kind))))
        for _ in range(8)
    ]
    columns, options = known_layout(form, trials) if form in KNOWN_LAYOUTS else own_layout(*form, trials)
    columns |= {"Worker_ID": [f"w{at % 3}" for at in range(8)], "rt": list(range(8))}
    order = random.permutation(list(columns)).tolist()
    frame, options = pd.DataFrame(columns)[order], options(order) | {"where": "rt>1"}
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_parquet(folder / "a.parquet")
    frame.to_json(folder / "a.jsonl", orient="records", lines=True)
    arrow = pa.Table.from_pandas(frame)
    frames = [frame, arrow, pl.from_arrow(arrow), dd.from_pandas(frame, npartitions=2)]
    with warnings.catch_warnings(action="error", category=dcomp.DcompWarning):
        tables = [dcomp.read(path, **options) for path in folder.iterdir()]
        tables += [Comparisons.from_frame(each, **options) for each in frames]
    expected = [in_kinds_order(*trial, kind) for trial in trials[2:]]
    tables.append(Comparisons.from_array(expected, kind))
    for table in tables:
        assert (table.kind, list(table.items)) == (kind, list(tables[-1].items))
        assert table.to_array().astype(str).tolist() == np.array(expected).astype(str).tolist()
    for table in tables[:-1]:
        assert table.filter("rater", "w2").n_rows == 2


def test_numbers_are_labels_where_a_frame_has_such_labels():
    frame = pd.DataFrame([[9, 1, 2, 3]])
    assert Comparisons.from_frame(frame, "triplet", columns=[3, 1, 2]).to_array().tolist() == [[3, 1, 2]]
    assert Comparisons.from_frame(frame, "triplet", count=0).to_array().tolist() == [[1, 2, 3]] * 9
    with pytest.raises(dcomp.InputError, match='no column "4"'):
        Comparisons.from_frame(frame, "triplet", columns=[2, 3, 4])


def test_a_frames_own_names_and_values_stay():
    frame = pd.DataFrame(
        {"a": ["a", "d"], "b": ["b", "e"], "c": ["c", "f"], "Site, town": 1, "position": [1, 7]}
    )
    table = Comparisons.from_frame(frame, "triplet", columns=list("abc"), keep="Site, town")
    assert (table.n_rows, table.carried) == (2, ("Site, town",))
    ours = frame.rename(columns={"a": "anchor", "b": "near", "c": "far"})
    assert Comparisons.from_frame(ours, keep=["position"]).frame["position"].compute().tolist() == [1, 7]
    things = pd.DataFrame({"image1": [4], "image2": [5], "image3": [6], "choice": [6]})
    assert Comparisons.from_frame(things, "odd-one-out", choice="choice").to_array().tolist() == [[6, 4, 5]]


def test_a_table_does_not_change_with_the_arrays_behind_its_frame():
    columns = {name: np.array([at], np.int32) for at, name in enumerate(COLUMNS["triplet"])}
    table = Comparisons.from_frame(pa.table(columns))
    columns["anchor"][0] = 2
    assert table.to_array().tolist() == [[0, 1, 2]]


def test_other_objects_are_refused():
    with pytest.raises(dcomp.InputError, match=r"not LazyFrame.*collect"):
        Comparisons.from_frame(pl.LazyFrame({"anchor": [1]}))
    with pytest.raises(
        dcomp.InputError, match=r'(?s)do not tell which question.*`kind="KIND", columns=\["ITEMS"'
    ):
        Comparisons.from_frame(pd.DataFrame({"p": [10], "q": [20], "r": [30]}))


def test_what_was_asked_survives_a_frame_saved_by_pandas(tmp_path):
    triplets = Comparisons.from_array([[1, 2, 3]], "odd-one-out").to_kind("triplet")
    triplets.to_frame().compute().to_parquet(tmp_path / "a.parquet")
    assert dcomp.read(tmp_path / "a.parquet").asked == "odd-one-out"
