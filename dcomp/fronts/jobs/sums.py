"""What counted scores need of some data files, in a form that stays valid as the store grows.

Items are known by the store's codes, which never change, and groups by their values.
"""

import io
import json
import zipfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.data.table.block import Block, Codes, Votes
from dcomp.data.table.first_pass import SampleKeys, bucket_numbers, sample_and_buckets
from dcomp.data.table.groups import Groups
from dcomp.data.table.item_sums import Cells
from dcomp.data.table.kinds import COLUMNS, COUNT, KINDS
from dcomp.data.table.selection.matching import Mask

FORMAT = 1

_TABLES = ("cells", "sample", "watched_rows")
_ARRAYS = ("used", "buckets", "watched")


class Depth(NamedTuple):
    """How much of the rows to keep: those on a `share` of the questions, and on the `watched` buckets' questions."""

    share: float
    watched: Mask

    def covers(self, other: "Depth") -> bool:
        return self.share >= other.share and bool((self.watched | ~other.watched).all())


class Sums(NamedTuple):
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

    def thinned(self, depth: Depth, kind: str, keys: SampleKeys) -> "Sums":
        """The same, with only the rows that a lesser depth asks for."""
        sampled = sample_and_buckets(block_of(self.sample, kind), kind, keys, depth.share)[0]
        watched = depth.watched[bucket_numbers(block_of(self.watched_rows, kind), kind, keys)]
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
    def from_bytes(cls, content: bytes) -> "Sums | None":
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
) -> Sums:
    """The block carries the groups' columns, named by their place."""
    labels, values = _labelled(block)
    options = block.codes[KINDS[kind].anchors :]
    cells = Cells(options, n_codes, labels, max(1, len(values)))
    picked, *others = (cells.sum(option, block.counts) for option in range(len(options)))
    passed = sum(others[1:], others[0])
    (present,) = np.nonzero(picked + passed)
    own_keys = cells.holding().keys
    cell = present if own_keys is None else own_keys[present]
    groups = {name: values[name].take(cell // n_codes) for name in values.column_names}
    totals = {"picked": picked[present].astype(np.int64), "passed": passed[present].astype(np.int64)}

    sampled, buckets = sample_and_buckets(block, kind, keys, depth.share)
    watched = (
        depth.watched[bucket_numbers(block, kind, keys)] if depth.watched.any() else np.zeros(0, np.intp)
    )
    used = np.zeros(n_codes, bool)
    for column in block.codes:
        used[column] = True
    return Sums(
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


def add_sums(parts: Sequence[Sums]) -> Sums:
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


def block_of(rows: pa.Table, kind: str) -> Block:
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
