"""The stores in format_*/ must open in every release: never rewrite them."""

import gzip
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import dcomp
from dcomp.data.store.versions import Store
from tests.reference.store import stored_rows
from tests.store.places import Place, rows_of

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


def test_a_released_store_moves_to_the_newest_format_with_all_its_versions(disk):
    shutil.copytree(FORMAT_1, disk / "store")
    before = [disk.rows(version=version) for version in (1, 2, 3)]
    many = [disk.put(f"in/{day}.csv", [(f"day{day}", "fig", "apple")]) for day in range(20)]
    disk.ingest(many, append=True)
    assert Store(disk / "store").latest().format == 3
    assert [disk.rows(version=version) for version in (1, 2, 3)] == before
    assert disk.rows() == before[2] + Counter((f"day{day}", "fig", "apple") for day in range(20))
    assert disk.read().catch_trials == {"ann": (1, 1), "bob": (1, 0)}
    assert disk.ingest(disk.put("renamed.csv", MONDAY), append=True).rows_added == 0


def test_format_2_opens_and_keeps_its_deletions_batches_and_hidden_names(disk):
    shutil.copytree(FORMAT_1.with_name("format_2"), disk / "store")
    assert disk.rows() == Counter([("a", "b", "c"), ("d", "a", "b")])
    assert disk.rows(version=2) == Counter([("a", "b", "c"), ("b", "c", "d")])
    with pytest.raises(dcomp.InputError, match="is gone"):
        disk.read(version=1)

    later = disk.put("new.csv", "anchor,near,far,rater\na,c,b,zoe-7731\na,d,b,bob\na,b,d,ann\n")
    assert disk.ingest(later, append=True).rows_kept_out == 2
    assert disk.ingest(disk.read(), append=True, batch="tuesday").rows_added == 0
    own = Place("memory://format-2").put("zoe-7731.csv", "anchor,near,far,rater\nb,a,c,ann\n")
    with pytest.raises(dcomp.InputError, match=r"Changed since.*erased-"):
        disk.ingest(own, append=True)


def test_checksums_and_offsets_are_as_documented(disk):
    rows = np.argsort(np.random.default_rng(0).random((50_000, 9)))[:, :3]
    disk.ingest(dcomp.Comparisons.from_array(rows, "triplet"))
    listed = Path(
        disk / "store",
        json.loads(Path(disk / "store/manifests/0000000001.json").read_text())["lists"]["data"],
    )
    entries = json.loads(gzip.decompress(listed.read_bytes()))
    (file,) = entries["entries"]
    content = Path(disk / "store", file["path"]).read_bytes()
    for column, checksum, offset in zip(rows.T, file["checksums"], file["offsets"], strict=True):
        assert checksum == sum(code * (2 * row + 1) for row, code in enumerate(column.tolist())) % 2**32
        assert np.frombuffer(content, "<i4", len(rows), offset).tolist() == column.tolist()

    before, file["offsets"] = disk.rows(), None
    listed.write_bytes(gzip.compress(json.dumps(entries).encode()))
    assert disk.rows() == before == stored_rows(disk / "store")


@pytest.mark.parametrize("name", ["format_2_lake", "format_3"])
def test_a_stored_lake_knows_its_rows_in_other_files_and_gets_deleted_ones_back(disk, name):
    shutil.copytree(FORMAT_1.with_name(name) / "store", disk / "store")
    lake = dcomp.read(FORMAT_1.with_name("format_2_lake") / "sources", keep="day")
    kept = Counter({row: n for row, n in rows_of(lake).items() if "item11" not in row})
    assert disk.rows() == stored_rows(disk / "store") == kept

    lake.to_frame().compute().iloc[::-1].to_parquet(disk / "compacted.parquet")
    assert disk.ingest(disk / "compacted.parquet", append=True, keep="day").rows_repeated == kept.total()
    dcomp.delete(disk / "store", "item=item11", lift=True)
    disk.ingest(disk / "compacted.parquet", append=True, keep="day")
    assert disk.rows() == rows_of(lake)
