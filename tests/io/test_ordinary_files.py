"""Files as people save them give the result of a clean one, or a message that names the cause."""

import bz2
import functools
import gzip
import http.server
import inspect
import io
import lzma
import threading
import zipfile

import fsspec
import numpy as np
import openpyxl
import pandas as pd
import pytest

import dcomp
from dcomp.data.io import limits
from dcomp.data.io.options import ReadOptions
from tests.io.files import BODY, CLEAN, HEADER, quietly, rows, saved

TEXT = HEADER + BODY
FRAME = pd.DataFrame(CLEAN, columns=["anchor", "near", "far"])
OTHER_NAMES = "p,q,r\n" + BODY


def savetxt(**options):
    text = io.StringIO()
    np.savetxt(text, CLEAN, **options)
    return text.getvalue()


CHANGES = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "aligned": lambda text: "  " + text.replace(",", " \t  ").replace("\n", " \n  "),
    "spaces": lambda text: text.replace(",", " ,\u00a0 "),
    "spaces before quotes": lambda text: "".join(
        '"' + line.replace(",", '", "') + '"\n' for line in text.split()
    ),
    "upper case": str.upper,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n  \n"),
    "title": lambda text: "Results of round 2\n\n" + text,
    "padded title": lambda text: "Results,,\n,,\n" + text,
    "comment": lambda text: "# made by a script, version 2\n" + text.replace(",", ";"),
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "trailing commas below": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "no last line break": str.rstrip,
    "floats": lambda text: text.replace("1,", "1.0,").replace("3\n", "3.00\n"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("text", [TEXT, OTHER_NAMES, BODY], ids=["known", "unknown", "bare"])
def test_ordinary_text(tmp_path, text, change):
    assert rows(quietly(saved(tmp_path, CHANGES[change](text)), kind="triplet")) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(),
        FRAME.set_axis(list("pqr"), axis=1).to_csv(),
        pd.DataFrame(CLEAN).to_csv(),
        savetxt(),
        savetxt(fmt="%d", header="anchor near far"),
        savetxt(fmt="%d", delimiter=",", header="anchor,near,far"),
        '"p" "q" "r"\n' + "".join(f'"{at + 1}" {a} {b} {c}\n' for at, (a, b, c) in enumerate(CLEAN)),
        HEADER + BODY[:13] + TEXT[:16] + BODY[13:],
    ],
)
def test_what_pandas_numpy_r_and_cat_write(tmp_path, text):
    assert rows(quietly(saved(tmp_path, text), kind="triplet")) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv.gz", gzip.compress(TEXT[:20].encode()) + gzip.compress(TEXT[20:].encode()), {}),
        ("A.CSV.BZ2", bz2.compress(TEXT.encode()), {}),
        ("a.tsv.xz", lzma.compress(TEXT.encode()), {}),
        ("a.csv", TEXT.encode("utf-16"), {"encoding": "utf-16"}),
        ("a.dat", TEXT.replace(",", "::"), {"sep": "::"}),
        ("a[1].csv", TEXT, {}),
        ("no extension", FRAME.to_parquet(), {}),
        (
            "a.parquet",
            FRAME.astype({"anchor": float, "near": str, "far": "category"})
            .set_axis([9, 8, 7, 6])
            .to_parquet(),
            {},
        ),
        ("lines.json", FRAME.to_json(orient="records", lines=True), {}),
        ("values.json", FRAME.to_json(orient="values"), {"kind": "triplet"}),
        ("index.json", FRAME.to_json(orient="index"), {}),
    ],
    ids=lambda value: "" if not isinstance(value, str) or len(value) > 15 else value,
)
def test_other_containers(tmp_path, name, content, options):
    assert rows(dcomp.read(saved(tmp_path, content, name), **options)) == CLEAN


@pytest.mark.parametrize("array", [np.asfortranarray(CLEAN), np.array(CLEAN, ">i2"), np.array(CLEAN, "f2")])
def test_npy_in_any_memory_layout(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert rows(dcomp.read(tmp_path / "a.npy", kind="triplet")) == CLEAN


def test_urls_globs_and_lists(tmp_path):
    fsspec.filesystem("memory").pipe(
        {"/ordinary/b.csv": TEXT.encode(), "/ordinary/a.parquet": FRAME.to_parquet()}
    )
    assert rows(dcomp.read("memory://ordinary")) == rows(dcomp.read("memory://ordinary/*")) == CLEAN * 2
    path = saved(tmp_path, TEXT)
    assert rows(dcomp.read([path, tmp_path / "*.csv", "memory://ordinary/b.csv"])) == CLEAN * 2


def test_a_web_server_that_knows_no_ranges(tmp_path):
    pytest.importorskip("aiohttp")
    saved(tmp_path, gzip.compress(TEXT.encode()), "a.csv.gz")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            assert rows(dcomp.read(f"{url}/a.csv.gz?token=hidden")) == CLEAN
            with pytest.raises(dcomp.InputError, match=r"b\.csv: no such file") as caught:
                dcomp.read(f"{url}/b.csv?token=hidden")
            assert "hidden" not in str(caught.value)
        finally:
            server.shutdown()


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Some notes"])
    for title, body in [("Day 1", CLEAN), ("Day 2", [(7.0, "007", None)])]:
        sheet = book.create_sheet(title)
        for row in [["Survey"], [], [None, *FRAME.columns], *([None, *row] for row in body)]:
            sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    with pytest.warns(dcomp.DcompWarning, match='read the sheet "Day 1" and not Day 2'):
        assert rows(dcomp.read(path)) == CLEAN
    for sheet in ("day 2", 3):
        with pytest.raises(dcomp.InputError, match='row 4: column "far" has no item'):
            dcomp.read(path, sheet=sheet)


def test_ids_are_labels(tmp_path):
    text = HEADER + f"007,7.0,NA\n{2**64 + 1},{2**64},1e5\n1e+05,-2,7.5\n"
    assert list(quietly(saved(tmp_path, text)).items) == [
        *("-2", "7", "100000", str(2**64), str(2**64 + 1)),
        *("007", "1e5", "7.5", "NA"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ant,bee,cow\nbee,dog,ant\n", 2),
        ("reference,closer,farther\nant,bee,cow\n", 1),
        ("item1,item2,item3\nitem3,item4,item5\n", 2),
        ("p,q,r\n" + "ant,bee,cow\nbee,cow,ant\n" * 15, 30),
    ],
)
def test_a_first_row_of_text_is_judged_by_the_rest(tmp_path, text, expected):
    assert dcomp.read(saved(tmp_path, text), kind="triplet").n_rows == expected


def test_a_first_row_without_its_last_cell_is_no_title(tmp_path):
    path = saved(tmp_path, "ant,bee,cow,\nbee,cow,ant,w1\ncow,ant,bee,w2\n")
    assert dcomp.read(path, kind="triplet", rater=4).n_rows == 3


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("0,1,2\n" + BODY, "pandas writes such headers"),
        (TEXT + "4,5,6\n7,8,#N/A\n", "whole numbers but for #N/A"),
        (HEADER + "ant,Ant,bee\n", "differ only in letter case.*Ant, ant"),
        (TEXT + "1,1,2\n\n", r"Skipped 2 of 6 rows \(catch trial: 1, empty row: 1\)"),
    ],
)
def test_suspicious_files_get_a_warning(tmp_path, text, warning):
    with pytest.warns(dcomp.DcompWarning, match=warning):
        dcomp.read(saved(tmp_path, text), kind="triplet")


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


TRIPLET = {"kind": "triplet"}
BAD = {
    "the table is empty": ("a.csv", "", {}),
    r"a\.csv: the table is empty": ("a.csv", HEADER, {}),
    "empty once rows are skipped": ("a.csv", HEADER + "1,1,2\n", {}),
    'Unknown kind "triplets"': ("a.csv", TEXT, {"kind": "triplets"}),
    "do not tell which question": ("a.csv", BODY, {}),
    "columns of triplet answers.*kind=.odd-one-out": ("a.csv", TEXT, {"kind": "odd-one-out"}),
    'no column "nearest".*anchor, near, far': ("a.csv", TEXT, {**TRIPLET, "columns": "anchor,nearest,far"}),
    "numbered from 1": ("a.csv", BODY, {**TRIPLET, "columns": "0,1,2"}),
    "looks like a pandas index": ("a.csv", FRAME.to_csv(), {**TRIPLET, "columns": "1,2,3"}),
    'both named "near"': ("a.csv", "anchor,near,near,far\n1,2,3,4\n", {}),
    '"anchor" is not where': ("a.csv", "p,anchor,q\n" + BODY, TRIPLET),
    "4 could be them": ("a.csv", "1,2,3,4\n", TRIPLET),
    "is a header.*`header=False`": ("a.csv", "ant,bee,cow\ndog,elk,fox\n", TRIPLET),
    "row 2: this is not UTF-8.*`encoding=`": ("a.csv", (HEADER + "é,b,c\n").encode("cp1252"), {}),
    "row 20002: this is not UTF-8": ("a.csv", (HEADER + "1,2,3\n" * 20_000 + "é,b,c\n").encode("cp1252"), {}),
    "`encoding=`.*utf-16": ("a.csv", TEXT.encode("utf-16"), {}),
    "is not an encoding": ("a.csv", TEXT, {"encoding": "rot13"}),
    'row 8: column "far" has no item.*`skip_bad=True`': ("a.csv", "Title\n\n" + TEXT + "1,2\n", {}),
    "row 6: it has 4 cells where the table has 3": ("a.csv", TEXT + "1,2,3,4\n", {}),
    "row 6: a cell starts with a quote": ("a.csv", TEXT + '1,2,"3\n4,5,6\n', {}),
    "row 6: catch trial": ("a.csv", TEXT + "1,1,2\n", {"strict": True}),
    'row 2: count "-1"': ("a.csv", "anchor,near,far,count\n1,2,3,-1\n", {}),
    r'row 2: choice "17" is not one of the items shown \(9, 23\)': (
        "a.csv",
        "center,left,right,answer\n4,9,23,17\n",
        {},
    ),
    "longer than 10,000 bytes": ("a.csv", TEXT + "1,2," + "x" * 10_001, {}),
    "a row of 200,002 cells": ("a.csv", "," * 200_001 + "x", {}),
    "starts with 20,000 empty rows": ("a.csv", "\n" * 30_000 + TEXT, {}),
    "`exclude_raters=` needs `rater=`": ("a.csv", TEXT, {"exclude_raters": "x"}),
    "`metric=` applies only to `kind=` points": ("a.csv", TEXT, {"metric": "cosine"}),
    "cannot be unpacked": ("a.csv.gz", gzip.compress(TEXT.encode())[:-9], {}),
    r"a\.zip cannot be unpacked": ("a.zip", TEXT, {}),
    "cannot be read as Parquet": ("a.parquet", FRAME.to_parquet()[:-5], {}),
    "cannot be read as a workbook": ("a.xlsx", TEXT, {}),
    r"does not read \.xls files": ("a.xls", TEXT, {}),
    "line 1, column 4: not valid JSON": ("a.json", "[1,;]", {}),
    "found no table": ("a.json", "3", {}),
    "nested too deeply": ("a.json", "[" * 100_000, {}),
    "row 3: it is not a JSON record": ("a.jsonl", '{"anchor":1,"near":2,"far":3}\n\n{"anch', {}),
    "pickled Python objects": ("a.npy", npy(np.array(CLEAN, object)), TRIPLET),
    "shorter than its header says": ("a.npy", npy(np.array(CLEAN))[:-1], TRIPLET),
    "must be text or numbers": ("a.parquet", FRAME.assign(far=[[1]] * 4).to_parquet(), {}),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_names_its_cause(tmp_path, message):
    name, content, options = BAD[message]
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.read(saved(tmp_path, content, name), **options)


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv", "no such file"), ("*.csv", "no file matches"), ("", "no data files")]
)
def test_missing_files(tmp_path, name, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.read(tmp_path / name)


def test_read_takes_every_option():
    parameters = inspect.signature(dcomp.read).parameters
    # Only commands set these.
    for_users = {
        name: value for name, value in vars(ReadOptions()).items() if name not in ("keep_times", "aligned")
    }
    assert {name: each.default for name, each in parameters.items() if name != "source"} == for_users


def test_keeping_what_the_table_has_anyway(tmp_path):
    path = saved(tmp_path, "center,left,right,answer,worker_id,Site,count\n1,2,3,3,w,x,1\n")
    table = dcomp.read(path, keep=["rater", "position", "site", "site", "count", "worker_id"])
    assert sorted(table.carried) == ["position", "rater", "site", "worker_id"]
    assert table.filter("SITE", "x").n_rows == 1


def test_skip_bad_counts_malformed_rows(tmp_path):
    table = quietly(saved(tmp_path, HEADER + "7,8\n" + BODY + "7,8,9,1\n"), skip_bad=True)
    assert (rows(table), list(table.items), table.skipped) == (CLEAN, [1, 2, 3, 10], {"malformed row": 2})


def test_bad_input_leaves_the_output_as_it_was(tmp_path, cli):
    out = saved(tmp_path, "earlier", "out.csv")
    result = cli("score", saved(tmp_path, TEXT + "1,2\n"), "--out", out)
    assert (result.exit_code, out.read_text()) == (2, "earlier")
    assert "row 6" in result.stderr


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 2**16)
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    monkeypatch.setattr(limits, "WHOLE_BYTES", 100)
    repetitive = (HEADER + "1,2,3\n" * 2**19).encode()
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", repetitive)
    FRAME.to_excel(tmp_path / "a.xlsx")
    for path, message in [
        (saved(tmp_path, "x" * 2**18, "a.csv"), "has a row of more than"),
        (saved(tmp_path, TEXT * 20 + "x" * 2**18, "b.csv"), "has a row of more than"),
        (saved(tmp_path, gzip.compress(repetitive), "a.csv.gz"), "expands to more than 200 times"),
        (tmp_path / "a.zip", "expands to more than 200 times"),
        (saved(tmp_path, FRAME.to_json(orient="records"), "a.json"), "must be read whole.*JSON Lines"),
        (tmp_path / "a.xlsx", "must be read whole.*CSV"),
    ]:
        with pytest.raises(dcomp.InputError, match=message):
            dcomp.read(path)
