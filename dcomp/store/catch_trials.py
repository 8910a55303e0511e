"""Each rater's catch trials, kept by source so that they leave when a source's rows do."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from dcomp.store.folder import Folder
from dcomp.store.manifest import File
from dcomp.store.parquet import read_parquet, write_parquet
from dcomp.store.sieve import Sieve
from dcomp.store.writer import Writer

Trials = Mapping[str, tuple[int, int]]

_SCHEMA = pa.schema({"source": pa.string(), "rater": pa.string(), "shown": pa.int64(), "failed": pa.int64()})


def read_catch_trials(store: Folder, file: File | None) -> Trials:
    """For each rater, the number shown and failed over all sources."""
    if file is None:
        return {}
    totals = read_parquet(store, file).group_by("rater").aggregate([("shown", "sum"), ("failed", "sum")])
    return {
        row["rater"]: (row["shown_sum"], row["failed_sum"]) for row in totals.sort_by("rater").to_pylist()
    }


def revise_catch_trials(
    writer: Writer, file: File | None, removed: Collection[str], added: Mapping[str, Trials]
) -> File | None:
    """The file without the `removed` sources and with the `added` ones."""
    rows = [
        {"source": source, "rater": rater, "shown": shown, "failed": failed}
        for source, trials in added.items()
        for rater, (shown, failed) in trials.items()
    ]
    if not rows and not removed:
        return file
    earlier = _SCHEMA.empty_table() if file is None else read_parquet(writer.store, file)
    gone = pc.is_in(earlier["source"], pa.array(list(removed), pa.string()))
    table = pa.concat_tables([earlier.filter(pc.invert(gone)), pa.Table.from_pylist(rows, _SCHEMA)])
    return write_parquet(writer.store, writer.new_name("catch-trials"), table) if len(table) else None


def sift_catch_trials(writer: Writer, file: File | None, sieve: Sieve) -> File | None:
    """The file without the raters who are deleted."""
    if file is None:
        return None
    earlier = read_parquet(writer.store, file)
    table = earlier.filter(~sieve.deleted_raters(earlier["rater"].combine_chunks()))
    if len(table) == len(earlier):
        return file
    return write_parquet(writer.store, writer.new_name("catch-trials"), table) if len(table) else None
