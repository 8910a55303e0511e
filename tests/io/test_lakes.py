"""Conditions while reading, keys in folders' names, and tables that keep a log."""

import json
import re
import sys

import fsspec
import pandas as pd
import pytest

import dcomp
from dcomp.io.answers import plan
from dcomp.io.options import ReadOptions
from dcomp.table.encoding import scan
from tests.io.files import BODY, CLEAN, HEADER, quietly, rows, saved

PHASES = (
    "phase,rt,anchor,near,far,worker_id\npractice,90,red,,,u,extra\nmain,1000,1,2,3,u\nmain,250,2,3,4,v\n"
)


def frame(triplets, **more):
    return pd.DataFrame(triplets, columns=["anchor", "near", "far"]).assign(**more)


@pytest.fixture(params=[0, 2**20], ids=["lazy", "held"])
def kept(request, monkeypatch):
    monkeypatch.setattr(scan, "KEPT_BYTES", request.param)


@pytest.fixture
def lake(tmp_path):
    for at, (date, country) in enumerate(
        [("2026-10-31", "de"), ("2026-11-01", "de"), ("2026-11-02", "c%C3%B4te")]
    ):
        content = frame([(at, 10, 11)]).to_parquet()
        saved(tmp_path, content, f"lake/date={date}/country={country}/part.parquet")
    return tmp_path / "lake"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("phase=main", [(1, 2, 3), (2, 3, 4)]),
        ([("RT", ">", 300)], [(1, 2, 3)]),
        (["phase!=practice", "rater=v"], [(2, 3, 4)]),
        ("anchor=2", [(2, 3, 4)]),
    ],
)
def test_rows_are_dropped_before_they_are_checked(tmp_path, kept, where, expected):
    table = dcomp.read(saved(tmp_path, PHASES), where=where, strict=True)
    assert (rows(table), table.skipped, table.carried) == (expected, {}, ("rater",))
    assert list(table.items) == sorted({item for row in expected for item in row})


def test_a_condition_on_an_item_is_not_lost_on_the_fast_path(tmp_path, kept):
    frame(CLEAN).to_parquet(tmp_path / "a.parquet")
    assert rows(dcomp.read(tmp_path / "a.parquet", where="anchor>1")) == CLEAN[1:3]


def test_slips_in_conditions(tmp_path):
    path = saved(tmp_path, PHASES)
    with pytest.warns(dcomp.DcompWarning, match='No row has "mian"'):
        assert dcomp.read(path, where="phase=main,mian").n_rows == 2
    with pytest.raises(dcomp.InputError, match="no row meets phase=test"):
        quietly(path, where="phase=test")
    with pytest.raises(dcomp.InputError, match='no column "stage"'):
        dcomp.read(path, where="stage=main")
    with pytest.raises(dcomp.InputError, match='row 5: column "far" has no item'):
        dcomp.read(saved(tmp_path, PHASES + "main,1,1,2,,u\n"), where="phase=main")
    broken = saved(tmp_path, '{"anchor": 1, "near": 2, "far": 3, "phase": "main"}\n{"anch\n', "a.jsonl")
    with pytest.raises(dcomp.InputError, match="row 2: it is not a JSON record"):
        dcomp.read(broken, where="phase=main")


def test_a_store_is_narrowed_and_capped_as_its_files_are(tmp_path):
    path = saved(tmp_path, PHASES + "main,400,1,2,3,w\n" * 5)
    dcomp.ingest(path, tmp_path / "store", where="phase=main", keep="rt")
    for source, more in [(path, ["phase=main"]), (tmp_path / "store", [])]:
        table = dcomp.read(source, where=["rt>300", *more], cap_repeats=2)
        assert (rows(table), list(table.items)) == ([(1, 2, 3)] * 2, [1, 2, 3])
    with pytest.raises(dcomp.InputError, match="A store keeps every vote"):
        dcomp.ingest(path, tmp_path / "other", cap_repeats=2)


def test_keys_are_columns(lake, kept, cli):
    table = dcomp.read(lake, keep="date", rater="country")
    assert table.to_frame().compute().values.tolist() == [
        [0, 10, 11, "2026-10-31", "de"],
        [1, 10, 11, "2026-11-01", "de"],
        [2, 10, 11, "2026-11-02", "côte"],
    ]
    assert dcomp.read(lake).carried == ()
    assert "côte" in cli("score", lake, "--by", "country").stdout


def test_a_condition_on_a_key_opens_no_other_file(lake, tmp_path):
    saved(lake, b"no Parquet", "date=2026-10-30/country=fr/part.parquet")
    where = [("date", ">=", "2026-11-01"), ("country", "in", ["de", "fr"])]
    assert (
        rows(dcomp.read(lake, where=where))
        == rows(dcomp.read(lake / "**/*.parquet", where=where))
        == [(1, 10, 11)]
    )
    assert all(piece.layout.is_plain for piece in plan(lake, ReadOptions(where=where)))
    assert dcomp.ingest(lake, tmp_path / "store", where=where, keep="date").rows == 1
    with (
        pytest.warns(dcomp.DcompWarning, match='No row has "DE"'),
        pytest.raises(dcomp.InputError, match="no folder meets"),
    ):
        dcomp.read(lake, where="country=DE")


def test_keys_beside_bare_columns_and_missing_keys(tmp_path):
    saved(tmp_path, BODY, "count=9/rater=u/a.csv")
    saved(tmp_path, "4,5,6\n", "count=9/rater=__HIVE_DEFAULT_PARTITION__/a.csv")
    assert dcomp.read(tmp_path, kind="triplet").to_frame()["rater"].count().compute() == 4
    assert rows(dcomp.read(tmp_path, kind="triplet", keep="rater", where="rater=u")) == CLEAN


@pytest.mark.parametrize("pattern", ["", "**", "**/*.csv", "*/**/*.csv", "*"])
def test_patterns_leave_out_what_a_folder_does(tmp_path, pattern):
    saved(tmp_path, HEADER + BODY, "_lake/day/a.csv")
    for name in ("_temporary/0/a.csv", "day/_temporary/0/a.csv", ".staging/a.csv"):
        saved(tmp_path, HEADER + "7,8,9\n", f"_lake/{name}")
    assert rows(dcomp.read(tmp_path / "_lake" / pattern)) == CLEAN
    assert rows(dcomp.read(tmp_path / "_lake/*/_temp*/0/*.csv")) == [(7, 8, 9)]


@pytest.fixture
def delta(tmp_path):
    """A table of two rows that replaced three."""
    write, path = pytest.importorskip("deltalake").write_deltalake, tmp_path / "lake/answers"
    write(path, frame([(7, 8, 9)] * 3, site="a b%"), partition_by=["site"])
    write(path, frame(CLEAN[:2], site=["a b%", "c"]), partition_by=["site"], mode="overwrite")
    return path


def loose_rows(error):
    return dcomp.read(re.search(r'name "(.*)"\.$', str(error.value))[1]).n_rows


def test_a_delta_table_gives_its_current_snapshot(delta, tmp_path):
    for source in (delta, delta.parent, delta / "site=*", tmp_path / "*/answers"):
        assert sorted(rows(dcomp.read(source))) == CLEAN[:2]
    assert rows(dcomp.read(delta, where=[("site", "==", "a b%")])) == CLEAN[:1]
    assert rows(dcomp.read(next(delta.glob("site=a*")))) == CLEAN[:1]
    assert dcomp.ingest(delta, tmp_path / "store").rows == 2
    with pytest.warns(dcomp.DcompWarning, match="reads its loose files"):
        assert dcomp.read(delta / "**").n_rows == 5


def test_a_delta_table_with_a_checkpoint_at_a_url(delta):
    import deltalake

    deltalake.DeltaTable(delta).create_checkpoint()
    deltalake.write_deltalake(delta, frame(CLEAN[2:3], site="c"), mode="append")
    files = {
        f"/delta/{path.relative_to(delta)}": path.read_bytes()
        for path in delta.rglob("*.*")
        if path.is_file()
    }
    fsspec.filesystem("memory").pipe(files)
    assert sorted(rows(dcomp.read("memory://delta"))) == sorted(CLEAN[:3])


def test_delta_without_its_extra(delta, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(dcomp.InputError, match="a Delta table, which needs the delta extra") as error:
        dcomp.read(delta)
    assert loose_rows(error) == 5


def test_delta_tables_whose_files_are_not_their_rows(delta):
    log = delta / "_delta_log"
    lines = map(json.loads, (log / f"{1:020}.json").read_text().splitlines())
    add = next(line["add"] for line in lines if "add" in line)
    vector = {
        "storageType": "u",
        "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^",
        "offset": 4,
        "sizeInBytes": 40,
        "cardinality": 1,
    }
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    removal = {"remove": {"path": add["path"], "dataChange": True}}
    for actions, message in [
        ([protocol, removal, {"add": add | {"deletionVector": vector}}], "deletion vectors"),
        ([{"add": add | {"path": "../other/a.parquet"}}], "files in other folders"),
        (["no action"], "log cannot be read"),
    ]:
        saved(log, "\n".join(map(json.dumps, actions)), f"{2:020}.json")
        with pytest.raises(dcomp.InputError, match=message):
            dcomp.read(delta)
    saved(log, json.dumps(protocol), f"{2:020}.json")
    assert dcomp.read(delta).n_rows == 2


@pytest.mark.parametrize(
    ("title", "log"), [("an Iceberg", "metadata/v1.metadata.json"), ("a Hudi", ".hoodie/hoodie.properties")]
)
def test_other_logged_tables_are_refused_by_name(tmp_path, title, log):
    saved(tmp_path, frame(CLEAN).to_parquet(), "t/data/a.parquet")
    saved(tmp_path, "{}", f"t/{log}")
    with pytest.raises(dcomp.InputError, match=f"t is {title} table") as error:
        dcomp.read(tmp_path)
    assert loose_rows(error) == 4


def test_workers_read_keys_conditions_and_nested_rows(tmp_path, client):
    trials = [
        {"shown": [at, 10, 11], "pick": at % 2, "phase": "main" if at else "practice"} for at in range(3)
    ]
    for site in ("a", "b"):
        saved(tmp_path, json.dumps({"subject": site, "trials": trials}), f"site={site}/a.jsonl")
    options = {"kind": "triplet", "columns": "trials.shown", "choice": "trials.pick", "choice_values": "0,1"}
    table = dcomp.read(tmp_path, **options, keep="site", where=["trials.phase=main", "site=b"])
    assert table.to_frame().compute().values.tolist() == [[1, 11, 10, "b", "b", 2], [2, 10, 11, "b", "b", 1]]
