"""Columns of ids are decoded as Arrow decodes them, and whatever else is left to Arrow."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dcomp
from dcomp.data.io.formats import parquet, parquet_kernels, parquet_pages
from dcomp.data.table.encoding import scan

NAMES, ROWS = ["anchor", "near", "far"], 3001


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parquet_pages, "SMALL_BATCH_ROWS", 700)
    monkeypatch.setattr(parquet, "_FEWEST_DECODED_ROWS", 1)
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)


def ids(n_items, dtype="int64", n_rows=ROWS):
    """One column has long runs of one id."""
    columns = np.random.default_rng(0).integers(n_items, size=(3, n_rows)).astype(dtype)
    return pa.table([np.sort(columns[0]), *columns[1:]], names=NAMES)


def written(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def decoded(content, names=NAMES):
    file = pq.ParquetFile(pa.BufferReader(content))
    groups, n_rows = range(file.num_row_groups), file.metadata.num_rows
    batches = parquet_pages.id_batches(file, pa.BufferReader(content), groups, names, n_rows)
    return pa.Table.from_batches(batches, pa.schema((name, pa.int32()) for name in names))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (ids(1), {}),
        (ids(2, "int8"), {"row_group_size": 1000}),
        (ids(100), {"version": "1.0"}),
        (ids(300, "uint16"), {"data_page_size": 200, "write_batch_size": 37, "write_page_checksum": True}),
        (ids(2**31, "int32"), {"use_dictionary": False}),
        (ids(2**31, "int32", 40_000), {}),
        (ids(5000), {"compression": "none", "dictionary_pagesize_limit": 4000, "write_batch_size": 100}),
    ],
)
def test_all_rows_are_decoded_as_they_were_written(table, options, nullable, version):
    table = table.cast(pa.schema(field.with_nullable(nullable) for field in table.schema))
    found = decoded(written(table, data_page_version=version, **options), NAMES[::-1])
    np.testing.assert_array_equal(found.to_pandas(), table.select(NAMES[::-1]).to_pandas())


def test_snappy_is_undone_as_arrow_undoes_it():
    random = np.random.default_rng(0)
    noise = random.bytes(70_000)
    for content in [b"", b"a" * 999, noise, noise[:3000] * 9, random.integers(300, size=9000).tobytes()]:
        packed, out = (
            np.frombuffer(pa.compress(content, "snappy"), np.uint8),
            np.zeros(len(content), np.uint8),
        )
        assert parquet_kernels._unsnap(np.frombuffer(packed.tobytes(), np.uint8), out)
        assert out.tobytes() == content


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("odd", [None, -1, 2**32 + 5, "zstd"])
def test_arrow_goes_on_where_the_kernels_stop(tmp_path, odd, version):
    frame = ids(50).to_pandas().astype("Int64")
    frame.loc[2500, "far"] = 7 if odd == "zstd" else odd
    options = {"compression": "zstd" if odd == "zstd" else "snappy", "row_group_size": 1000}
    frame.to_parquet(tmp_path / "a.parquet", data_page_version=version, **options)
    assert len(decoded((tmp_path / "a.parquet").read_bytes())) == (0 if odd == "zstd" else 2000)
    expected = dcomp.Comparisons.from_frame(frame.dropna(), "triplet").to_array()
    np.testing.assert_array_equal(dcomp.read(tmp_path, skip_bad=True).to_array(), expected)


def test_a_large_row_group_is_read_in_slices(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "SLICE_ROWS", 1100)
    pq.write_table(ids(50), tmp_path / "a.parquet")
    with pytest.warns(dcomp.DcompWarning, match="Skipped"):
        found, expected = dcomp.read(tmp_path), dcomp.Comparisons.from_frame(ids(50).to_pandas(), "triplet")
    np.testing.assert_array_equal(found.to_array(), expected.to_array())


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_damaged_file_never_gives_other_rows_than_arrow_does(version):
    sound, random, n_stopped = (
        written(ids(20, n_rows=300), data_page_version=version),
        np.random.default_rng(0),
        0,
    )
    n_bytes = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    for at in range(4, n_bytes):
        content = sound[:at] + random.bytes(1) + sound[at + 1 :]
        found = decoded(content)
        n_stopped += len(found) < 300
        try:
            expected = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        except (OSError, pa.ArrowException):
            continue
        for name in NAMES:
            assert found[name].to_pylist() == expected[name].to_pylist()[: len(found)], at
    assert n_stopped > 100
