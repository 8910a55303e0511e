"""Conditions while reading, keys in folders' names, and tables that keep a log."""

import errno
import gzip
import json
import os
import shutil
import sys
import uuid
from datetime import datetime

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dcomp
from dcomp.data.io.finding.sources import EmptyTableError, list_files
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.answers import plan
from dcomp.data.io.writers import write_table
from dcomp.data.table.encoding import scan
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
def both(tmp_path_factory):
    """The sorted rows of a source, which must be the same when read and when ingested."""

    def read(source, **options):
        store, found = tmp_path_factory.mktemp("both") / "store", sorted(rows(dcomp.read(source, **options)))
        dcomp.ingest(source, store, **options)
        assert sorted(rows(dcomp.read(store))) == found
        return found

    return read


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
    saved(tmp_path, BODY, "count=2/rater=u/a.csv")
    saved(tmp_path, "4,5,6\n", "count=2/rater=__HIVE_DEFAULT_PARTITION__/a.csv")
    assert dcomp.read(tmp_path, kind="triplet").to_frame()["rater"].count().compute() == 4
    assert rows(dcomp.read(tmp_path, kind="triplet", keep="rater", where="rater=u")) == [
        row for row in CLEAN for _ in range(2)
    ]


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


def test_a_delta_table_gives_its_current_snapshot(delta, tmp_path):
    for source in (delta, delta.parent, delta / "site=*", tmp_path / "*/answers"):
        assert sorted(rows(dcomp.read(source))) == CLEAN[:2]
    assert rows(dcomp.read(delta, where=[("site", "==", "a b%")])) == CLEAN[:1]
    assert rows(dcomp.read(next(delta.glob("site=a*")))) == CLEAN[:1]
    assert dcomp.ingest(delta, tmp_path / "store").rows == 2


@pytest.mark.parametrize(
    "pattern", ["answers/**", "answers/*/*.parquet", "**/*.parquet", "answers/*", "*/*/part*"]
)
def test_a_pattern_follows_a_delta_log(delta, both, pattern):
    assert both(delta.parent / pattern) == CLEAN[:2]
    assert {(file.snapshot, file.logged) for file in list_files(delta.parent / pattern, None)} == {
        (str(delta),) * 2
    }


def test_parts_of_a_delta_table_follow_its_log(delta, both, tmp_path):
    assert both(delta / "site=a*/*.parquet") == both(next(delta.glob("site=a*")) / "*") == CLEAN[:1]
    assert both(sorted(delta.glob("*/*.parquet"))) == CLEAN[:2]
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/linked").symlink_to(next(delta.glob("site=a*")))
    assert both(tmp_path / "inbox") == both(tmp_path / "inbox/linked") == CLEAN[:1]

    saved(delta, frame(CLEAN).to_parquet(), "ab/left-over.parquet")
    with pytest.raises(EmptyTableError, match="answers lists none of these files"):
        dcomp.read(delta / "ab")
    saved(delta, HEADER + BODY, "notes/a.csv")
    assert both(delta / "notes") == both(delta / "*/*.csv") == sorted(CLEAN)
    with pytest.raises(dcomp.InputError, match="no file matches"):
        dcomp.read(delta / "*/*.parqet")
    next(delta.glob("site=c/*")).unlink()
    with pytest.raises(dcomp.InputError, match="no such file"):
        dcomp.read(delta / "site=*/*.parquet")


def test_an_emptied_delta_table_is_empty_under_a_pattern(delta):
    import deltalake

    deltalake.DeltaTable(delta).delete()
    with pytest.raises(EmptyTableError):
        list_files(delta / "*/*.parquet", None)


def test_a_delta_table_that_gained_columns_and_was_compacted(tmp_path):
    deltalake, path = pytest.importorskip("deltalake"), tmp_path / "t"
    deltalake.write_deltalake(path, frame([("a", "b", "c")], note="1.0"))
    later = frame([("b", "c", "d")], note=" x", rater="u", rt=2.5, count=3)
    deltalake.write_deltalake(path, later, mode="append", schema_mode="merge")
    options = {"keep": ["note", "rt"], "rater": "rater"}
    dcomp.ingest(path, tmp_path / "store", append=True, **options)
    for table in (dcomp.read(path, **options), dcomp.read(tmp_path / "store")):
        found = table.to_frame().compute().sort_values("anchor")[["note", "rt", "rater", "count"]]
        assert (
            pa.table(found).to_pydict().items()
            >= {"note": ["1.0", " x"], "rt": [None, 2.5], "rater": [None, "u"], "count": [1, 3]}.items()
        )
    assert rows(quietly(path, where="rt>1")) == [("b", "c", "d")] * 3

    deltalake.DeltaTable(path).optimize.compact()
    dcomp.ingest(path, tmp_path / "store", append=True, **options)
    for table in (dcomp.read(path, **options), dcomp.read(tmp_path / "store")):
        assert sorted(table.to_frame().compute()[["note", "count"]].values.tolist()) == [
            [" x", 3],
            ["1.0", 1],
        ]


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
    with pytest.raises(dcomp.InputError, match="a Delta table, which needs the delta extra"):
        dcomp.read(delta)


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
    for source in ("", "t/data", "t/data/*.parquet", "*/*/*.parquet", "**/*.parquet"):
        with pytest.raises(dcomp.InputError, match=f"t is {title} table"):
            dcomp.read(tmp_path / source)
    saved(tmp_path, HEADER + BODY, "u/data/a.csv")
    assert (
        rows(dcomp.read(tmp_path / "*/*/*.csv")) == rows(dcomp.read(tmp_path / "t/data/a.parquet")) == CLEAN
    )


def test_a_spark_sink_gives_the_files_of_its_log(tmp_path, both):
    def batch(name, *numbers, action="add"):
        lines = [{"path": f"s3a://old/place/day=a%253Ab/part-{at}.csv", "action": action} for at in numbers]
        saved(sink, "\n".join(["v1", *map(json.dumps, lines)]), f"_spark_metadata/{name}")

    sink = tmp_path / "lake/sink"
    for at in range(5):
        saved(sink, f"{HEADER}{at},10,11\n", f"day=a%3Ab/part-{at}.csv")
    batch("8", 0)
    batch("9.compact", 1, 2)
    batch("10", 3)
    batch("11", 2, action="delete")
    batch(".12.tmp", 4)
    for source in (sink, sink.parent, sink / "*/*.csv", sink / "day=a%3Ab", sorted(sink.glob("*/*.csv"))):
        assert both(source) == [(1, 10, 11), (3, 10, 11)]
    assert {file.logged for file in list_files(sink, None)} == {str(sink)}
    (sink / "day=a%3Ab/part-1.csv").unlink()
    with pytest.warns(dcomp.DcompWarning, match="no longer has day=a%3Ab/part-1.csv"):
        assert rows(dcomp.read(sink)) == [(3, 10, 11)]
    saved(sink, 'v1\n{"pa', "_spark_metadata/10")
    with pytest.raises(dcomp.InputError, match="_spark_metadata/10 says which files"):
        dcomp.read(sink)
    (sink / "_spark_metadata/10").unlink()
    with pytest.raises(dcomp.InputError, match="lacks batch 10"):
        dcomp.read(sink)


def test_the_markers_of_databricks_decide(tmp_path, both):
    jobs = {"overwritten": 1, "committed": 2, "retried": 2, "failed": 3, "committing": 4, "vacuumed": 5}
    names = {fate: f"part-0-tid-{job}-{fate}.csv" for fate, job in jobs.items()}
    day = tmp_path / "lake/day=1"
    for at, name in enumerate(names.values()):
        saved(day, f"{HEADER}{at},10,11\n", name)
    for job in range(1, 5):
        saved(day, "", f"_started_{job}")
    saved(day, json.dumps({"added": [names["overwritten"]], "removed": []}), "_committed_1")
    saved(day, json.dumps({"added": [names["committed"]], "removed": [names["overwritten"]]}), "_committed_2")
    saved(day, "", "_committed_4")
    archive = shutil.make_archive(tmp_path / "lake", "zip", day.parent)
    fsspec.filesystem("memory").put(str(day), f"/{tmp_path.name}/day=1", recursive=True)
    remote = f"memory://{tmp_path.name}/*/*.csv"
    for source in (day.parent, day / "*.csv", sorted(day.glob("*.csv")), archive, remote):
        assert both(source) == [(1, 10, 11), (5, 10, 11)]
    saved(day, "{", "_committed_4")
    with pytest.raises(dcomp.InputError, match="_committed_4 says which files"):
        dcomp.read(day)


@pytest.fixture
def linked(tmp_path):
    """A folder with a file of its own, one behind a link, and links that lead to both again."""
    lake = tmp_path / "lake"
    saved(lake, f"{HEADER}1,10,11\n", "own/a.csv")
    saved(tmp_path, f"{HEADER}2,10,11\n", "disk/day/a.csv")
    saved(tmp_path, f"{HEADER}3,10,11\n", "beside.csv")
    links = {
        "day=2": "../disk/day",
        "again": "day=2",
        "latest": "own",
        "own/up": "..",
        "own/out": "../..",
        "own/b.csv": "a.csv",
    }
    for name, target in links.items():
        (lake / name).symlink_to(target)
    (tmp_path / "disk/day/back").symlink_to(lake)
    return lake


@pytest.mark.parametrize("pattern", ["", "*", "**", "*/*.csv", "**/a.csv"])
def test_linked_folders_are_read_once(linked, both, pattern):
    assert both(linked / pattern) == [(1, 10, 11), (2, 10, 11)]
    assert [file.keys for file in list_files(linked / pattern, None) if file.keys] == [(("day", "2"),)]


def test_a_broken_link_stops_a_mirror(linked, tmp_path):
    assert rows(dcomp.read([linked / "own", linked / "lat*/*.csv"])) == [(1, 10, 11)]
    dcomp.ingest(linked, tmp_path / "store")
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    for source in (linked, linked / "day=*/*.csv", linked / "**/*.csv"):
        with pytest.raises(dcomp.InputError, match=r"is a link to \S*day\S*, which is not there"):
            dcomp.ingest(source, tmp_path / "store", mirror=True)
    assert dcomp.read(tmp_path / "store").n_rows == 2
    assert rows(dcomp.read(linked / "o*/*.csv")) == [(1, 10, 11)]


def test_a_folder_that_may_not_be_listed_is_not_passed_over(lake, monkeypatch):
    def scandir(path, real=os.scandir):
        if path.endswith("2026-11-01"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        with pytest.raises(dcomp.InputError, match="2026-11-01 cannot be listed"):
            dcomp.read(lake)


def test_files_without_an_extension(tmp_path, both):
    saved(tmp_path, frame(CLEAN[:1]).to_parquet(), "t/day=1/20261101_093000_00007_ab3de_bucket-00000")
    saved(tmp_path, frame(CLEAN[1:2]).to_parquet(), "t/day=1/export")
    saved(tmp_path, gzip.compress(f"{HEADER}10,1,2\n".encode()), "t/000000_0.gz")
    saved(tmp_path, HEADER + "7,8,9\n", "t/a.csv")
    for name, content in [("Makefile", "all:\n"), ("day=1_$folder$", "")]:
        saved(tmp_path, content, f"t/{name}")
    assert both(tmp_path / "t") == sorted([*CLEAN[:3], (7, 8, 9)])


def test_a_key_named_count_holds_the_votes(tmp_path, both):
    frame(CLEAN[:2], count=[1, 3]).to_parquet(tmp_path / "t", partition_cols=["count"])
    assert both(tmp_path / "t") == both(tmp_path / "t", keep="count") == [CLEAN[0], *[CLEAN[1]] * 3]


@pytest.mark.skipif(
    int(pa.__version__.split(".")[0]) < 21, reason="older pyarrow cannot write the file's views"
)
@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16), pa.string_view()], ids=str)
def test_ids_and_values_in_the_types_of_lakes(tmp_path, kind):
    ids = [uuid.UUID(int=(0xF00D << 112) + at, version=4) for at in range(3)]
    cells = pa.array([str(each) if kind == pa.string_view() else each.bytes for each in ids], kind)
    names = ["anchor", "near", "far", "rater", "event"]
    more = {"until": [datetime(9999, 12, 31)], "tags": pa.array([["x"]], pa.list_(pa.string_view()))}
    columns = pa.table({name: cells[at % 3 :][:1] for at, name in enumerate(names)} | more)
    pq.write_table(columns, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    keep = ["event", *more]
    dcomp.ingest(tmp_path / "a.parquet", tmp_path / "store", keep=keep)
    expected = {name: [str(ids[at % 3])] for at, name in enumerate(names)} | {
        "until": more["until"],
        "tags": [["x"]],
    }
    for table in (
        dcomp.read(tmp_path / "a.parquet", keep=keep),
        dcomp.read(tmp_path / "store"),
        dcomp.Comparisons.from_frame(columns, keep=keep),
    ):
        write_table(table.where(["until>2262-12-31", f"event={ids[1]}"]), tmp_path / "back.parquet")
        assert pq.read_table(tmp_path / "back.parquet").to_pydict() == expected


def test_dates_in_other_spellings_are_read_or_refused(tmp_path):
    def dated(name, days):
        return saved(
            tmp_path, frame([(at, 50, 51) for at in range(len(days))], date=days).to_csv(index=False), name
        )

    dated("in/iso.csv", [f"2026-11-{day}" for day in range(13, 31)])
    dated("in/many.csv", [f"12/{day}/2026" for day in range(13, 32)])
    dated("in/few.csv", ["12/31/2026", "13/10/2026"])
    store = tmp_path / "store"
    for path in sorted((tmp_path / "in").iterdir()):
        dcomp.ingest(path, store, keep="date", append=True)
    for source in (tmp_path / "in", store):
        counts = [dcomp.read(source, where=each).n_rows for each in ("date>=2026-12-01", "date=2026-12-31")]
        assert counts == [20, 2]
    dcomp.delete(store, where="date>=2026-12-30")
    assert dcomp.read(store).n_rows == 36

    path = dated("unclear.csv", ["12/31/2026", "12/01/2026"])
    with pytest.raises(dcomp.InputError, match=r'unclear.csv, row 3: .* "12/01/2026" .* Write the dates'):
        dcomp.ingest(path, tmp_path / "other", where="date>=2026-11-01", skip_bad=True)
    assert dcomp.read(path, where=["date>=2026-11-01", "anchor=0"]).n_rows == 1
    dcomp.ingest(path, tmp_path / "other", keep="date")
    for act in (dcomp.read, dcomp.delete):
        with pytest.raises(dcomp.InputError, match='"12/01/2026"'):
            act(tmp_path / "other", where="date<2026-11-01")
    saved(tmp_path, HEADER + BODY, "keys/date=12-01-2026/a.csv")
    with pytest.raises(dcomp.InputError, match=r'a.csv: .* "12-01-2026"'):
        dcomp.read(tmp_path / "keys", where="date>=2026-11-01")


def test_workers_read_keys_conditions_and_nested_rows(tmp_path, client):
    trials = [
        {"shown": [at, 10, 11], "pick": at % 2, "phase": "main" if at else "practice"} for at in range(3)
    ]
    for site in ("a", "b"):
        saved(tmp_path, json.dumps({"subject": site, "trials": trials}), f"site={site}/a.jsonl")
    options = {"kind": "triplet", "columns": "trials.shown", "choice": "trials.pick", "choice_values": "0,1"}
    table = dcomp.read(tmp_path, **options, keep="site", where=["trials.phase=main", "site=b"])
    assert table.to_frame().compute().values.tolist() == [[1, 11, 10, "b", "b", 2], [2, 10, 11, "b", "b", 1]]
