import gzip
import io
import warnings
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dcomp
from dcomp.data.store.versions import Store
from tests.reference.store import stored_rows
from tests.store.crashing import killed_at, needs_fork
from tests.store.places import EVERYWHERE, triplets
from tests.store.test_races import just_before_the_commit

ANN, BOB, GONE = triplets(1, "ann"), triplets(2, "bob"), triplets(3, "rare")
ZOE = "zoe-7731"
READING = {"rater": "who", "keep": "email,day"}

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")


def answers(**by_rater):
    """Each rater also meets one catch trial."""
    lines = [
        f"{','.join(row)},{rater},{rater}@example.com,{day}\n"
        for name, rows in by_rater.items()
        for rater in [ZOE if name == "zoe" else name]
        for day, row in enumerate([*rows, ("shared0", "shared0", "shared1")])
    ]
    return "anchor,near,far,who,email,day\n" + "".join(lines)


def delete(place, where, store="store", **options):
    return dcomp.delete(place / store, where, storage_options=place.options, **options)


def files_naming(place, text, folder="store"):
    """The files that hold a text, in their name or content, once that is unpacked."""
    found = []
    for name in place.files(folder):
        content = place.fs.cat_file(place / f"{folder}/{name}")
        if name.endswith(".gz"):
            content = gzip.decompress(content)
        elif name.endswith(".parquet"):
            columns = [
                each for column in pq.read_table(io.BytesIO(content)).columns for each in column.chunks
            ]
            content += str([getattr(column, "dictionary", column).to_pylist() for column in columns]).encode()
        found += [name] * (text in name or text.encode() in content)
    return found


@pytest.fixture
def lake(disk):
    disk.put("in/monday.csv", answers(ann=ANN, zoe=GONE))
    disk.put("in/tuesday.csv", answers(bob=BOB))
    disk.ingest(disk / "in", **READING)
    return disk


def test_deleted_rows_leave_with_their_items_and_catch_trials(place):
    place.ingest(place.put("in/monday.csv", answers(ann=ANN, zoe=GONE)), **READING)
    assert delete(place, f"rater={ZOE}", dry_run=True).rows_deleted == 30
    assert place.read().version == 1

    done = delete(place, f"rater={ZOE}")
    assert (done.version, done.rows, done.rows_deleted) == (2, 30, 30)
    assert place.rows() == stored_rows(place / "store", place.options) == Counter(ANN)
    assert list(place.read().items) == sorted({item for row in ANN for item in row})
    assert list(place.read().catch_trials) == ["ann"]
    assert place.rows(version=1) == Counter(ANN + GONE)


@pytest.mark.parametrize("erase", [False, True])
@pytest.mark.parametrize("how", ["again", "changed", "renamed", "replace", "new", "table"])
def test_deleted_rows_stay_out(lake, how, erase):
    delete(lake, f"rater={ZOE}", erase=erase)
    options, source, kept_out = {"append": True, **READING}, lake / "in", 30
    if how == "again":
        kept_out = 0
    elif how == "changed":
        lake.put("in/monday.csv", answers(zoe=GONE, ann=ANN))
        options["replace_changed"] = True
    elif how == "renamed":
        lake.fs.rm_file(lake / "in/monday.csv")
        lake.put("in/part-2.csv", answers(zoe=GONE, ann=ANN))
        options["mirror"] = True
    elif how == "replace":
        options = {"replace": True, **READING}
    elif how == "new":
        lake.put(f"in/{ZOE}.csv", answers(zoe=GONE))
    else:
        source = dcomp.read(lake.put("late.csv", answers(zoe=GONE)), **READING)
        options = {"append": True, "batch": f"by {ZOE}"}
    assert lake.ingest(source, **options).rows_kept_out == kept_out
    assert lake.rows() == Counter(ANN + BOB)
    assert not [item for item in lake.read().items if item.startswith("rare")]
    assert set(lake.read().catch_trials) == {"ann", "bob"}
    assert not erase or not files_naming(lake, ZOE)
    assert lake.ingest(lake / "in", append=True, **READING).files_added == ()


def test_rows_without_the_column_of_a_deletion_are_refused(lake):
    delete(lake, f"rater={ZOE}")
    with pytest.raises(dcomp.InputError, match=r'by their "rater".*monday\.csv.*could come back.*`rater=`'):
        lake.ingest(lake / "in", replace=True, columns="anchor,near,far")
    assert lake.rows() == Counter(ANN + BOB)


def test_a_store_that_always_had_rows_without_the_column_takes_more(lake):
    lake.ingest(lake.put("anonymous-1.csv", triplets(4)), append=True)
    delete(lake, f"rater={ZOE}")
    with pytest.warns(dcomp.DcompWarning, match="count as blank"):
        assert lake.ingest(lake.put("anonymous-2.csv", triplets(5)), append=True).rows_added == 30


@pytest.mark.parametrize(
    ("where", "is_deleted"),
    [
        (["day<10"], lambda rows: rows.day.astype(int) < 10),
        (["RATER=ann,bob", "day>=25"], lambda rows: (rows.rater != ZOE) & (rows.day.astype(int) >= 25)),
        (["rater!=ann"], lambda rows: rows.rater != "ann"),
        (["anchor=shared0"], lambda rows: rows.anchor == "shared0"),
        (["item=shared0"], lambda rows: (rows[["anchor", "near", "far"]] == "shared0").any(axis=1)),
    ],
)
@pytest.mark.parametrize("erase", [False, True])
def test_a_deletion_and_a_later_ingest_leave_the_rows_that_pandas_does(lake, where, is_deleted, erase):
    dcomp.compact(lake / "store")
    rows = lake.read().to_frame().compute()
    expected = Counter(rows[~is_deleted(rows)][["anchor", "near", "far"]].itertuples(index=False, name=None))
    delete(lake, where, erase=erase)
    assert lake.rows() == expected
    # Each source's stretch of the merged file is still known.
    lake.put("in/monday.csv", answers(zoe=GONE, ann=ANN))
    lake.ingest(lake / "in", append=True, replace_changed=True, **READING)
    assert lake.rows() == expected
    assert list(lake.read().items) == sorted({item for row in expected for item in row})


@pytest.mark.parametrize("place", EVERYWHERE, indirect=True)
def test_an_erasure_leaves_nothing_in_clear(place):
    place.put("in/monday.csv", answers(ann=ANN, zoe=GONE))
    own = place.put(f"in/{ZOE}/answers.csv", answers(zoe=GONE[:5]))
    place.ingest(place / "in", **READING)
    dcomp.compact(place / "store", storage_options=place.options)
    delete(place, [f"rater={ZOE}", "day=0"])
    place.put("store/writers/20200101T000000Z-v1-0123456789ab", "")
    place.put("store/staging/20200101T000000Z-v1-0123456789ab/000001.arrow", ZOE)
    assert len(files_naming(place, ZOE)) >= 6

    assert delete(place, f"rater={ZOE}", erase=True).rows_deleted == 33
    assert files_naming(place, ZOE) == files_naming(place, "rare") == []
    assert place.rows() == stored_rows(place / "store", place.options) == Counter(ANN)
    with pytest.raises(dcomp.InputError, match=r"Version 1 of .* is gone, because rows were erased"):
        place.read(version=1)
    # The file whose name was hidden is still known, and may change.
    assert place.ingest(own, append=True, **READING).files_added == ()
    place.put(f"in/{ZOE}/answers.csv", answers(zoe=GONE[:6], bob=BOB))
    assert place.ingest(place / "in", mirror=True, **READING).rows_added == 30
    assert place.vacuum().oldest_version == 4
    assert files_naming(place, ZOE) == []


def test_an_erasure_reaches_categories_that_no_row_uses(disk):
    frame = pd.DataFrame(ANN + GONE, columns=["anchor", "near", "far"])
    table = dcomp.Comparisons.from_frame(
        frame.assign(rater=["ann"] * 30 + [ZOE] * 30), "triplet", npartitions=2
    )

    # As the first release stored a categorical column.
    def with_all_categories(block):
        raters = pa.array(pd.Categorical(block.carried["rater"].to_pylist(), ["ann", ZOE]))
        return type(block)(block.codes, block.counts, {"rater": raters})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dcomp.data.store.format.rows._without_unused_categories", with_all_categories)
        patch.setattr(table, "schema", pa.schema({"rater": pa.dictionary(pa.int8(), pa.string())}))
        disk.ingest(table)
    assert len(files_naming(disk, ZOE)) == 2
    delete(disk, f"rater={ZOE}", erase=True)
    assert files_naming(disk, ZOE) == []
    assert list(disk.read().to_frame().compute()["rater"]) == ["ann"] * 30


def test_a_short_id_is_hidden_only_where_it_stands_alone(disk):
    for name in ("7", "17"):
        disk.put(f"in/p{name}.csv", answers(**{name: triplets(name)}))
    disk.ingest(disk / "in", **READING)
    assert delete(disk, "rater=7", erase=True).rows == 30
    names = [source.url.rpartition("/")[2][:7] for source in Store(disk / "store").latest().sources]
    assert names == ["p17.csv", "erased-"]


@needs_fork
@pytest.mark.slow
def test_an_erasure_killed_at_any_step_is_finished_by_the_next(lake):
    lake.ingest(lake / "in/monday.csv", "appended", **READING)
    lake.ingest(lake / "in", "appended", append=True, **READING)
    for step in range(1, 100):
        store = lake.copy("appended", f"store{step}")
        if not killed_at(step, lake.url, delete, lake, f"rater={ZOE}", store, erase=True):
            break
        assert lake.rows(store) in (Counter(ANN + GONE + BOB), Counter(ANN + BOB))
        with warnings.catch_warnings(action="ignore"):
            delete(lake, f"rater={ZOE}", store, erase=True)
        assert (files_naming(lake, ZOE, store), lake.rows(store)) == ([], Counter(ANN + BOB))
    assert 10 < step < 99


def test_an_append_that_loses_to_a_deletion_obeys_it(lake):
    with just_before_the_commit(lambda: delete(lake, f"rater={ZOE}")):
        lake.ingest(lake.put("late.csv", answers(zoe=GONE[:9], cy=triplets(4))), append=True, **READING)
    assert lake.rows() == Counter(ANN + BOB + triplets(4))


def test_a_deletion_that_loses_to_an_append_covers_it(lake):
    late = lake.put("late.csv", answers(zoe=triplets("late", rows=9)))
    with just_before_the_commit(lambda: lake.ingest(late, append=True, **READING)):
        assert delete(lake, f"rater={ZOE}").rows_deleted == 39
    assert lake.rows() == Counter(ANN + BOB)


def test_a_deletion_can_be_lifted_and_an_erasure_cannot(lake):
    delete(lake, "rater=ann")
    delete(lake, f"rater={ZOE}", erase=True)
    with pytest.raises(dcomp.InputError, match=r"cannot be lifted\. It has: rater=ann\."):
        delete(lake, f"rater={ZOE}", lift=True)
    delete(lake, "rater=ann", lift=True)
    lake.ingest(lake / "in", replace=True, **READING)
    assert lake.rows() == Counter(ANN + BOB)


def test_a_deletion_that_meets_nothing_warns_and_stands(lake):
    with pytest.warns(dcomp.DcompWarning, match="No row of the latest version"):
        assert delete(lake, "rater=cy").rows_deleted == 0
    assert lake.ingest(lake.put("cy.csv", answers(cy=ANN)), append=True, **READING).rows_kept_out == 30


@pytest.mark.parametrize(
    ("where", "options", "message"),
    [
        ([], {}, "Say which rows"),
        ("country=de", {}, 'no column "country". It has: anchor, near, far, item, '),
        ("day>=0", {"erase": True}, "Every row meets"),
        ("rater=Ann", {"erase": True}, "No row of any version .* meets rater=Ann.* Nothing was erased"),
        ("rater=Ann", {"erase": True, "dry_run": True}, "Nothing was erased"),
        (["rater=ann", "day=99"], {"erase": True}, "Nothing was erased"),
        ([], {"batch": "friday.csv"}, "names none of the batches .* in/tuesday.csv, in/monday.csv"),
        ("rater=ann", {"outputs": "out"}, "needs `erase=True`"),
        ("rater=ann", {"erase": True, "lift": True}, "goes with neither"),
    ],
)
def test_a_refused_deletion_changes_nothing(lake, where, options, message):
    before = lake.files("store")
    with pytest.raises(dcomp.InputError, match=message):
        delete(lake, where, **options)
    assert lake.files("store") == before


@pytest.mark.parametrize("how", ["deletion", "deletion and vacuum", "mirror", "catch trial"])
def test_rows_that_have_left_can_still_be_erased_but_a_typo_erases_nothing(lake, how):
    if how.startswith("deletion"):
        delete(lake, f"rater={ZOE},bob")
    else:
        lake.put("in/monday.csv", answers(ann=ANN, **({"zoe": []} if how == "catch trial" else {})))
        lake.ingest(lake / "in", mirror=True, **READING)
    if how in ("deletion and vacuum", "catch trial"):
        lake.vacuum(keep=1, grace=0)
    before = lake.files("store")
    with pytest.raises(dcomp.InputError, match="Nothing was erased"):
        delete(lake, f"rater={ZOE}x", erase=True)
    assert lake.files("store") == before
    assert files_naming(lake, ZOE)
    for _ in range(2):
        assert delete(lake, f"rater={ZOE}", erase=True).rows_deleted == 0
        assert files_naming(lake, ZOE) == []


def test_a_batch_is_deleted_by_its_name_or_key(lake):
    table = dcomp.read(lake.put("late.csv", answers(cy=triplets(4))), **READING)
    lake.ingest(table, append=True, batch="late")
    dcomp.compact(lake / "store")
    assert delete(lake, (), batch=["monday.csv", "late"]).rows_deleted == 90
    assert lake.ingest(lake / "in", append=True, **READING).rows_added == 0
    assert (lake.rows(), list(lake.read().catch_trials)) == (Counter(BOB), ["bob"])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Rows were deleted")
        assert lake.ingest(lake / "in", replace=True, **READING).rows_kept_out == 60


def test_the_command(lake, cli):
    counted = cli("delete", lake / "store", "--where", f"rater={ZOE}", "--where", "day<5", "--dry-run")
    assert "Rows to delete: 5." in counted.stdout
    assert "Rows deleted: 30." in cli("delete", lake / "store", "--where", f"rater={ZOE}", "--erase").stdout
    again = cli("ingest", lake / "in", "--to", lake / "store", "--replace", "--rater", "who")
    assert "Rows kept out, because they were deleted from the store: 30." in again.stdout
    assert cli("delete", lake / "store", "--where", "country=de").exit_code == 2
