"""Each rater's catch trials, kept by source so that they leave when a source's rows do."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import File, Source
from dcomp.data.store.format.parquet import read_parquet, write_parquet
from dcomp.data.store.sieve import Sieve
from dcomp.data.store.writer import Writer
from dcomp.data.table.base import add_catch_trials

Trials = Mapping[str, tuple[int, int]]

_SCHEMA = pa.schema({"source": pa.string(), "rater": pa.string(), "shown": pa.int64(), "failed": pa.int64()})


def read_catch_trials(store: Folder, file: File | None, without: Collection[str] = ()) -> Trials:
    """For each rater, the number shown and failed over all sources but those `without`."""
    if file is None:
        return {}
    totals = (
        _without(read_parquet(store, file), without)
        .group_by("rater")
        .aggregate([("shown", "sum"), ("failed", "sum")])
    )
    return {
        row["rater"]: (row["shown_sum"], row["failed_sum"]) for row in totals.sort_by("rater").to_pylist()
    }


def _without(trials: pa.Table, sources: Collection[str]) -> pa.Table:
    return trials.filter(pc.invert(pc.is_in(trials["source"], pa.array(list(sources), pa.string()))))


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
    table = pa.concat_tables([_without(earlier, removed), pa.Table.from_pylist(rows, _SCHEMA)])
    return write_parquet(writer.store, writer.new_name("catch-trials"), table) if len(table) else None


def counted_once(
    store: Folder, file: File | None, sources: Sequence[Source], new: Set[str], added: Mapping[str, Trials]
) -> tuple[list[Source], dict[str, Trials]]:
    """The `new` sources and their catch trials, without the rows set aside that came with copies of others' rows.

    Such rows are only counted, and cannot be compared. A source that holds all the rows of others loses their
    counts. Any other loses the share of its rows that were repeats.
    """
    by_id, trials = {each.id: each for each in sources}, dict(added)
    held: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    if file and any(by_id[each].repeated for each in new):
        for row in read_parquet(store, file).to_pylist():
            held[row["source"]][row["rater"]] = row["shown"], row["failed"]
    for source in [each for each in sources if each.id in new and each.repeated]:
        others = [by_id[each] for each in source.relies_on if each in by_id]
        own, skipped = trials.get(source.id, {}), Counter(source.skipped)
        if source.rows and sum(each.rows for each in others) == source.repeated:
            theirs = add_catch_trials(trials.get(each.id, held[each.id]) for each in others)
            skipped -= sum((Counter(each.skipped) for each in others), Counter())
            left = {rater: np.subtract(counts, theirs.get(rater, 0)).clip(0) for rater, counts in own.items()}
        else:
            share = source.rows / (source.rows + source.repeated)
            skipped = +Counter({reason: round(rows * share) for reason, rows in skipped.items()})
            left = {rater: np.multiply(counts, share).round() for rater, counts in own.items()}
        trials[source.id] = {
            rater: (int(shown), int(min(failed, shown))) for rater, (shown, failed) in left.items() if shown
        }
        by_id[source.id] = replace(source, skipped=dict(skipped))
    return [each for each in by_id.values() if each.id in new], trials


def sift_catch_trials(writer: Writer, file: File | None, sieve: Sieve) -> File | None:
    """The file without the raters who are deleted."""
    if file is None:
        return None
    earlier = read_parquet(writer.store, file)
    table = earlier.filter(~sieve.deleted_raters(earlier["rater"].combine_chunks()))
    if len(table) == len(earlier):
        return file
    return write_parquet(writer.store, writer.new_name("catch-trials"), table) if len(table) else None
