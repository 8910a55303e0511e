"""The store in format_1/ was written by release 0.1.0. It must open in every release: never rewrite it."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np

import dcomp
from tests.reference.store import stored_rows

FORMAT_1 = Path(__file__).parent / "format_1"
MONDAY = (
    "a,b,c,picked,who,n,day\npear,7,fig,fig,ann,2,mon\npear,pear,fig,fig,ann,1,mon\n7,fig,pear,,bob,1,mon\n"
)


def test_format_1_opens():
    table = dcomp.read(FORMAT_1)
    assert (table.kind, table.asked, table.version) == ("triplet", "triplet", 3)
    assert list(table.items) == ["7", "10", "apple", "fig", "pear"]
    assert table.skipped == {"catch trial": 2, "unanswered question": 1}
    assert table.catch_trials == {"ann": (1, 1), "bob": (1, 0)}
    columns = ["anchor", "near", "far", "count", "rater", "position", "day"]
    assert table.to_frame().compute()[columns].to_numpy().tolist() == [
        ["pear", "fig", "7", 2, "ann", 2, "mon"],
        ["apple", "10", "pear", 5, "bob", 1, "tue"],
    ]
    assert list(dcomp.read(FORMAT_1, version=1).items) == ["7", "fig", "pear"]


def test_format_1_still_knows_its_sources_and_takes_appends(disk):
    shutil.copytree(FORMAT_1, disk / "store")
    assert disk.ingest(disk.put("renamed.csv", MONDAY), append=True).rows_added == 0
    disk.ingest(disk.put("new.csv", [("8", "fig", "apple")]), append=True)
    disk.vacuum(keep=1, grace=0)
    expected = Counter([("pear", "fig", "7"), ("apple", "10", "pear"), ("8", "fig", "apple")])
    assert disk.rows() == stored_rows(disk / "store") == expected


def test_checksums_and_offsets_are_as_documented(disk):
    rows = np.argsort(np.random.default_rng(0).random((50_000, 9)))[:, :3]
    disk.ingest(dcomp.Comparisons.from_array(rows, "triplet"))
    manifest = json.loads(Path(disk / "store/manifests/0000000001.json").read_text())
    (file,) = manifest["data"]
    content = Path(disk / "store", file["path"]).read_bytes()
    for column, checksum, offset in zip(rows.T, file["checksums"], file["offsets"], strict=True):
        assert checksum == sum(code * (2 * row + 1) for row, code in enumerate(column.tolist())) % 2**32
        assert np.frombuffer(content, "<i4", len(rows), offset).tolist() == column.tolist()

    file["offsets"] = None
    disk.put("store/manifests/0000000002.json", json.dumps(manifest | {"version": 2}))
    assert disk.rows() == disk.rows(version=1) == stored_rows(disk / "store")
