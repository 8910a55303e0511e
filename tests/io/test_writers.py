import csv
import gzip
import json
import ntpath
import random
import warnings
from decimal import Decimal
from types import SimpleNamespace

import fsspec
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dcomp
from dcomp.data.io import writers
from dcomp.data.io.writers import write_frame, write_table
from dcomp.data.table.block import Block
from dcomp.data.table.graph import after
from dcomp.data.table.ids import as_text
from tests.io.files import CLEAN, as_csv, quietly, rows, saved

ANSWERS = pd.DataFrame(
    {
        "p": ["007", 'a "b", c', "Zoë", "7"],
        "q": ["NA", "two\nlines", "7", "-3"],
        "r": [str(2**63), "007", "x;y", "NA"],
        "side": [1, 2, 3, 1],
        "count": [1, 3, 1, 2],
        "rater": ["ann", "bo", "ann", "007"],
    }
)
FORMULAS = ["=1+1", "+cmd", "-x", "@SUM(A1)", "-3", "plain"]


def small(npartitions=1):
    return dcomp.Comparisons.from_array(np.array(CLEAN), "triplet", npartitions=npartitions)


def failing(table):
    def stop_at_ten(block: Block):
        if 3 in block.codes[0]:
            raise OSError("disk full")
        return block

    return after(table, stop_at_ten)


@pytest.mark.parametrize(
    "name",
    [
        "a.csv",
        "a.tsv.gz",
        "a.csv.bz2",
        "a.csv.zst",
        "a.json",
        "a.jsonl.xz",
        "a.parquet",
        "a.xlsx",
        "a.npy",
        "a",
    ],
)
def test_a_table_comes_back_as_it_was(tmp_path, name):
    table = dcomp.Comparisons.from_frame(
        ANSWERS, "odd-one-out", choice="side", choice_values=[1, 2, 3], npartitions=6
    )
    write_table(table, tmp_path / name)
    back = dcomp.read(tmp_path / name)
    assert back.kind == "odd-one-out"
    pd.testing.assert_frame_equal(
        *(each.to_frame().compute().reset_index(drop=True) for each in (back, table))
    )


PIECES = [*"'''==+-@ \t\r\n\",;|#[{\\.0e1aé😀\x85\u202e", "NA", "null", "true", "_x0041_", "anchor"]
MEANING = {
    "real": float,
    "whole": lambda cell: int(Decimal(cell)),
    "truth": lambda cell: str(cell).lower(),
    **dict.fromkeys(["zoned", "naive", "day"], lambda cell: pd.Timestamp(cell).value),
}


@pytest.fixture(scope="module")
def awkward():
    """Random ids and carried values of each type, with blanks."""
    draw, n_rows = random.Random(7), 150
    texts = ["".join(draw.choices(PIECES, k=draw.randint(1, 4))) for _ in range(10 * n_rows)]
    ids = [text for text in dict.fromkeys(as_text(texts)) if text]
    columns = {
        name: ids[at::5][:n_rows] for at, name in enumerate(["anchor", "near", "far", "rater", "text"])
    }
    moments = [draw.randrange(-(2**32), 2**32) * 10**6 + draw.choice([0, 1, 5000]) for _ in range(n_rows)]
    reals = [draw.choice([draw.random(), -draw.random() * 1e300, np.inf, -np.inf, 3.0]) for _ in moments]
    typed = {
        "real": pa.array(reals),
        "whole": pa.array([draw.randrange(-(2**63), 2**63) >> draw.randrange(63) for _ in moments]),
        "truth": pa.array([draw.random() < 0.5 for _ in moments]),
        "zoned": pa.array(map(abs, moments), pa.timestamp("us", "Asia/Tokyo")),
        "naive": pa.array(moments, pa.timestamp("us")),
        "day": pa.array(moments, pa.timestamp("us")).cast(pa.date32()),
    }
    for name, cells in typed.items():
        columns[name] = cells.take([None if draw.random() < 0.1 else row for row in range(n_rows)])
    with warnings.catch_warnings(action="ignore"):
        return dcomp.Comparisons.from_frame(pa.table(columns), keep=["text", *typed], npartitions=3)


def meanings(table, path):
    """A table's cells, whatever their types. Text formats carry everything as text."""
    write_table(table, path)
    return {
        name: [None if pd.isna(cell) or cell == "" else MEANING.get(name, str)(cell) for cell in cells]
        for name, cells in pq.read_table(path).to_pydict().items()
    }


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "npy"])
def test_what_is_written_is_read_back_equal(tmp_path, awkward, suffix):
    write_table(awkward, path := tmp_path / f"a.{suffix}")
    back = dcomp.read(path, keep=["text", *MEANING])
    assert meanings(back, tmp_path / "back.parquet") == meanings(awkward, tmp_path / "own.parquet")

    if suffix in ("csv", "tsv"):
        with path.open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=",\t"[suffix == "tsv"]) for cell in row]
        for cell in cells:
            if cell.lstrip().startswith(tuple("=+-@")):
                float(cell)
    elif suffix == "xlsx":
        assert "f" not in {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row}
    elif suffix == "json":
        json.loads(path.read_bytes(), parse_constant=pytest.fail)


@pytest.mark.filterwarnings("ignore::dcomp.DcompWarning")
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_formulas_and_line_ends_come_back_through_a_store(tmp_path, name):
    triplets = [("-a", "=b", "'=b"), ("''=b", "@c", "two\r\nlines")]
    write_table(dcomp.Comparisons.from_array(triplets, "triplet"), tmp_path / name)
    dcomp.ingest(tmp_path / name, tmp_path / "store")
    assert sorted(rows(dcomp.read(tmp_path / "store"))) == sorted(triplets)


def test_a_foreign_apostrophe_stays(tmp_path):
    ids = ["'tis", "'s-Hertogenbosch", "'90s", "'-3", "'", "'a'"]
    assert rows(dcomp.read(saved(tmp_path, as_csv(["anchor", "near", "far"], [ids[:3], ids[3:]])))) == [
        tuple(ids[:3]),
        tuple(ids[3:]),
    ]


def test_a_guard_is_taken_off_behind_a_space(tmp_path):
    assert rows(dcomp.read(saved(tmp_path, "anchor, near, far\n'-a, '=b, 'c\n"))) == [("-a", "=b", "'c")]


def test_json_has_no_nan_or_infinity(tmp_path):
    cells = pa.array([np.nan, np.inf, -np.inf])
    columns = {"x": cells, "nested": pa.ListArray.from_arrays([0, 1, 2, 3], cells)}
    write_frame(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype), tmp_path / "a.json")
    assert [
        [row["x"], *json.loads(row["nested"])] for row in json.loads((tmp_path / "a.json").read_text())
    ] == [[cell] * 2 for cell in (None, "inf", "-inf")]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.xlsx", "a\x1b"), ("a.xlsx", "long" * 10_000), ("a.csv", "a\0"), ("a.npy", "a\0")],
    ids=lambda text: text[:6],
)
def test_text_that_a_format_would_alter_is_refused(tmp_path, name, text):
    with pytest.raises(dcomp.InputError, match="cannot hold the text"):
        write_frame(pd.DataFrame({"item": [text]}), tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_parquet_remembers_the_question_and_text_warns_that_it_cannot(tmp_path):
    table = dcomp.Comparisons.from_array(np.array(CLEAN), "most-central").to_kind("triplet")
    write_table(table, tmp_path / "a.parquet")
    assert dcomp.read(tmp_path / "a.parquet").asked == "most-central"
    with pytest.warns(dcomp.DcompWarning, match="Only Parquet records"):
        write_table(table, tmp_path / "a.csv")


def test_results_are_plain_text_with_a_named_index(tmp_path):
    scores = pd.DataFrame({"score": [0.1 + 0.2, np.nan]}, index=pd.Index([2**62 + 1, 3], name="item"))
    write_frame(scores, tmp_path / "a.csv.gz")
    write_frame(scores, tmp_path / "a.json")
    assert gzip.decompress(
        (tmp_path / "a.csv.gz").read_bytes()
    ) == b"item,score\n%d,0.30000000000000004\n3,\n" % (2**62 + 1)
    assert json.loads((tmp_path / "a.json").read_text())[1] == {"item": 3, "score": None}


def test_formulas_are_disarmed_in_csv_and_exact_in_parquet(tmp_path):
    frame = pd.DataFrame({"item": FORMULAS, "=x": -1.5})
    with pytest.warns(dcomp.DcompWarning, match="Parquet keeps ids exact"):
        write_frame(frame, tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv")
    assert written["item"].tolist() == ["'=1+1", "'+cmd", "'-x", "'@SUM(A1)", "-3", "plain"]
    assert written["'=x"].tolist() == [-1.5] * 6
    write_frame(frame, tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet")["item"].tolist() == FORMULAS


@pytest.mark.parametrize("ids", [[*FORMULAS, "#N/A"], [2**62 + 1, 7]])
def test_ids_are_text_cells_in_workbooks(tmp_path, ids):
    write_frame(pd.DataFrame({"item": ids, "score": 0.5}), tmp_path / "a.xlsx")
    cells = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_rows(min_row=2))
    assert [(item.value, item.data_type, score.value) for item, score in cells] == [
        (str(each), "s", 0.5) for each in ids
    ]


def test_control_characters_do_not_reach_the_terminal(capsys):
    with pytest.warns(dcomp.DcompWarning, match="Control characters"):
        write_frame(pd.DataFrame({"item": ["a\x1b[2J\x9b\rb"], "n": 1}), None)
    assert capsys.readouterr().out == "item,n\na\\x1b[2J\\x9b\\rb,1\n"


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a"])
def test_a_failed_write_changes_nothing(tmp_path, name):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    for _ in ("no earlier output", "an earlier output"):
        before = contents()
        with pytest.raises(OSError, match="disk full"):
            write_table(failing(small(4)), tmp_path / name)
        assert contents() == before
        write_table(small(), tmp_path / name)


@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_is_replaced_whole(tmp_path, remote):
    url = f"memory://{tmp_path.name}/out" if remote else f"{tmp_path}/out[1]"
    write_table(small(4), url)
    write_table(small(2), url)
    fs, path = fsspec.url_to_fs(url)
    assert (len(fs.find(path)), rows(dcomp.read(url))) == (2, CLEAN)
    fs.pipe_file(f"{path}/_INCOMPLETE", b"")
    with pytest.raises(dcomp.InputError, match="writer was stopped"):
        dcomp.read(url)
    write_table(small(), url)
    assert rows(dcomp.read(url)) == CLEAN


def test_a_folder_of_other_files_is_not_touched(tmp_path):
    saved(tmp_path, "mine", "notes.txt")
    with pytest.raises(dcomp.InputError, match=r"holds other files \(notes\.txt\)"):
        write_table(small(), tmp_path)


def test_a_huge_table_becomes_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "ONE_PARQUET_FILE_ROWS", 3)
    write_table(small(20), tmp_path / "a.parquet")
    assert (tmp_path / "a.parquet").is_dir()
    assert rows(quietly(tmp_path / "a.parquet")) == CLEAN


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(dcomp.InputError, match="cannot write this format"):
        write_table(small(), tmp_path / "a.xls")


def test_a_dot_in_a_windows_folder_is_no_extension(monkeypatch):
    monkeypatch.setattr(writers, "os", SimpleNamespace(path=ntpath))
    assert writers._wants_folder(small(), r"C:\Users\j.doe\rows", None)
    assert writers.destination(r"C:\Users\j.doe\rows").format == "text"
    assert writers.destination(r"C:\Users\j.doe\rows.parquet").format == "parquet"
    assert writers.destination("s3://bucket/j.doe/rows.tsv").separator == "\t"
