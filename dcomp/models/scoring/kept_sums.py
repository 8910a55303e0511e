"""The `Summary` of some data files, in a form that stays valid as the store grows.

Items are known by the store's codes, which never change, and groups by their values.
"""

import io
import json
import zipfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.data.table.block import Block, Codes, Votes
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.first_pass import SampleKeys, bucket_numbers, sample_and_buckets, sample_share
from dcomp.data.table.first_pass_kernels import N_BUCKETS
from dcomp.data.table.groups import Groups
from dcomp.data.table.item_sums import ItemSums
from dcomp.data.table.kinds import COLUMNS, COUNT
from dcomp.data.table.repeats import add_counts, find_suspects
from dcomp.data.table.selection.matching import Mask
from dcomp.data.table.shuffle import Columns
from dcomp.data.table.tally import ballots
from dcomp.models.scoring.from_table import Counted, Scorer, Summary, sum_picks
from dcomp.models.scoring.scores_by_kind import IDENTIFIED

FORMAT = 1

# A larger sample is kept than is needed, so that a window whose rows vary from day to day stays covered.
_SPARE = 2
_TABLES = ("cells", "sample", "watched_rows")
_ARRAYS = ("used", "buckets", "watched")


class Depth(NamedTuple):
    """How much of the rows to keep: those on a `share` of the questions, and on the `watched` buckets' questions."""

    share: float
    watched: Mask

    def covers(self, other: "Depth") -> bool:
        return self.share >= other.share and bool((self.watched | ~other.watched).all())


class KeptSums(NamedTuple):
    """Each table has the groups' columns, named by their place: "0", "1" and so on.

    Attributes:
        files: the keys of the data files that it adds up.
        rows: their rows that meet the conditions.
        found: the conditions' values that occur, each by its place. A value itself may be an erased id.
        used: the codes that the rows have.
        cells: for each group and `code`, the votes in which it was `picked` and `passed` over.
        buckets: the votes by a hash of the question.
        sample, watched_rows: the rows that `share` and `watched` ask for, as in `Depth`.
    """

    files: frozenset[str]
    rows: int
    found: frozenset[str]
    used: Codes
    cells: pa.Table
    buckets: Votes
    share: float
    sample: pa.Table
    watched: Mask
    watched_rows: pa.Table

    @property
    def depth(self) -> Depth:
        return Depth(self.share, self.watched)

    def thinned(self, depth: Depth, kind: str, keys: SampleKeys) -> "KeptSums":
        """The same, with only the rows that a lesser depth asks for."""
        sampled = sample_and_buckets(_block_of(self.sample, kind), kind, keys, depth.share)[0]
        watched = depth.watched[bucket_numbers(_block_of(self.watched_rows, kind), kind, keys)]
        return self._replace(
            share=depth.share,
            sample=self.sample.take(sampled),
            watched=depth.watched,
            watched_rows=self.watched_rows.filter(watched),
        )

    def to_bytes(self) -> bytes:
        facts = {
            "files": sorted(self.files),
            "rows": self.rows,
            "found": sorted(self.found),
            "share": self.share,
        }
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr(f"dcomp-sums-{FORMAT}.json", json.dumps(facts))
            for name in (*_TABLES, *_ARRAYS):
                value = getattr(self, name)
                table, sink = value if name in _TABLES else pa.table({name: value}), pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, table.schema) as stream:
                    stream.write_table(table.combine_chunks())
                archive.writestr(name, sink.getvalue().to_pybytes())
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "KeptSums | None":
        """None if they are damaged or of another format, and so have to be made again."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                facts = json.loads(archive.read(f"dcomp-sums-{FORMAT}.json"))
                parts = {
                    name: pa.ipc.open_stream(archive.read(name)).read_all() for name in (*_TABLES, *_ARRAYS)
                }
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError, NotImplementedError, RuntimeError):
            return None
        parts |= {name: parts[name][name].to_numpy() for name in _ARRAYS}
        return cls(
            files=frozenset(facts["files"]),
            rows=facts["rows"],
            found=frozenset(facts["found"]),
            share=facts["share"],
            **parts,
        )


def sums_of(
    block: Block, kind: str, n_codes: int, keys: SampleKeys, depth: Depth, file: str, found: frozenset[str]
) -> KeptSums:
    """The block carries the groups' columns, named by their place."""
    labels, values = _labelled(block)
    cells, sums = sum_picks(block, kind, n_codes, labels, max(1, len(values)))
    (present,) = np.nonzero(sums["picked"] + sums["passed"])
    cell = present if cells is None else cells[present]
    groups = {name: values[name].take(cell // n_codes) for name in values.column_names}
    totals = {name: each[present].astype(np.int64) for name, each in sums.items()}

    sampled, buckets = sample_and_buckets(block, kind, keys, depth.share)
    watched = (
        depth.watched[bucket_numbers(block, kind, keys)] if depth.watched.any() else np.zeros(0, np.intp)
    )
    used = np.zeros(n_codes, bool)
    for column in block.codes:
        used[column] = True
    return KeptSums(
        frozenset([file]),
        len(block),
        found,
        np.flatnonzero(used).astype(np.int32),
        pa.table(groups | {"code": (cell % n_codes).astype(np.int32)} | totals),
        buckets,
        depth.share,
        _table_of(block.take(sampled), kind),
        depth.watched,
        _added([_table_of(block.take(watched), kind)], [COUNT]),
    )


def add_sums(parts: Sequence[KeptSums]) -> KeptSums:
    """The parts have the same depth, and no file in common."""
    if len(parts) == 1:
        return parts[0]
    return parts[0]._replace(
        files=frozenset().union(*(part.files for part in parts)),
        rows=sum(part.rows for part in parts),
        found=frozenset().union(*(part.found for part in parts)),
        used=np.unique(np.concatenate([part.used for part in parts])),
        cells=_added([part.cells for part in parts], ["picked", "passed"]),
        buckets=np.sum([part.buckets for part in parts], axis=0),
        sample=pa.concat_tables(part.sample for part in parts),
        watched_rows=_added([part.watched_rows for part in parts], [COUNT]),
    )


def deep_total(
    add_up: Callable[[Depth], KeptSums], rows: int, last: KeptSums | None, kind: str, keys: SampleKeys
) -> tuple[KeptSums, KeptSums]:
    """The total as deep as scores need it, and as deep as it is worth keeping for the next run.

    The depth is known only from the total. It is guessed from the expected `rows` and the `last` total, and a
    guess that falls short costs a second call of `add_up`.
    """
    least = sample_share(rows)
    share = min(last.share if last and least <= last.share else 1.0, _SPARE * least)
    depth = Depth(share, last.watched if last else np.zeros(N_BUCKETS, bool))
    while True:
        total = add_up(depth)
        suspects = find_suspects(total.buckets)
        watched = suspects.full | suspects.ordinary if suspects else np.zeros(N_BUCKETS, bool)
        needed, wider = Depth(sample_share(total.rows), watched), _worth_watching(total.buckets, watched)
        if depth.covers(needed):
            kept = Depth(depth.share, depth.watched & wider)
            return total.thinned(needed, kind, keys), total.thinned(kept, kind, keys)
        depth = Depth(min(1.0, _SPARE * needed.share), wider)


def finished(
    table: Comparisons, total: KeptSums, positions: Codes, by: Sequence[str], *, cap: bool
) -> Counted:
    """The scores of a table whose rows were summed. `positions` gives its code for each of the store's."""

    def group_columns(rows: pa.Table) -> dict[str, pa.Array]:
        return {name: rows[str(at)].combine_chunks() for at, name in enumerate(by)}

    def labels_of(rows: pa.Table) -> Codes | None:
        return groups.codes(Block([], None, group_columns(rows))) if groups else None

    def ballots_of(rows: pa.Table) -> Columns:
        return ballots(_block_of(rows, table.kind).recoded(positions), table.kind, labels_of(rows))

    groups = None
    if by:
        # Rows without votes make no cell, but may be in the sample.
        every = pa.concat_tables(
            pa.table(group_columns(rows)) for rows in (total.cells, total.sample, total.watched_rows)
        )
        groups = Groups(every.group_by(list(by), use_threads=False).aggregate([]))
    cells, labels = positions[total.cells["code"].to_numpy()].astype(np.int64), labels_of(total.cells)
    keys, places = np.unique(
        cells if labels is None else labels * np.int64(len(table.items)) + cells, return_inverse=True
    )
    sums = {name: np.zeros(len(keys), np.int64) for name in ("picked", "passed")}
    for name, values in sums.items():
        np.add.at(values, places, total.cells[name].to_numpy())
    summary = Summary(ItemSums(keys, sums), ballots_of(total.sample), total.buckets, total.rows)
    scorer = Scorer(table, [IDENTIFIED[table.asked][0]], list(by), cap=cap)
    return scorer.finish(groups, total.share, summary, counts=add_counts([ballots_of(total.watched_rows)]))


def _worth_watching(buckets: Votes, needed: np.ndarray) -> np.ndarray:
    """The buckets that are needed, and those that may be tomorrow: the fuller ones, and more of the first."""
    roots = np.sqrt(buckets)
    usual = np.median(roots)
    wider: np.ndarray = needed | (roots > usual + 3 * max(0.5, 1.48 * np.median(np.abs(roots - usual))))
    if needed.any():
        wider[: _SPARE * int(np.argmin(np.append(needed, False)))] = True
    return wider


def _block_of(rows: pa.Table, kind: str) -> Block:
    """The rows of `sample` or `watched_rows`, without their groups."""
    return Block([rows[name].to_numpy() for name in COLUMNS[kind]], rows[COUNT].to_numpy())


def _table_of(block: Block, kind: str) -> pa.Table:
    return pa.table(block.carried | dict(zip(COLUMNS[kind], block.codes, strict=True)) | {COUNT: block.votes})


def _labelled(block: Block) -> tuple[Codes | None, pa.Table]:
    """A number for each row's group, and each group's values."""
    if not block.carried:
        return None, pa.table({})
    rows = pa.table(block.carried)
    groups = Groups(rows.group_by(rows.column_names, use_threads=False).aggregate([]))
    labels = groups.codes(block)
    examples: NDArray[Any] = np.zeros(len(groups) if len(block) else 0, np.intp)
    examples[labels] = np.arange(len(block))
    return labels, rows.take(examples)


def _added(tables: Sequence[pa.Table], amounts: Sequence[str]) -> pa.Table:
    """One row for those that differ only in their amounts."""
    rows = pa.concat_tables(tables)
    keys = [name for name in rows.column_names if name not in amounts]
    total = rows.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in amounts])
    return total.select([*keys, *(f"{name}_sum" for name in amounts)]).rename_columns([*keys, *amounts])
