"""Parquet, read by runs of row groups."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.parquet as pq

from dcomp.data.io.formats import blocks
from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.formats.parquet_pages import SMALL_BATCH_ROWS, id_batches
from dcomp.data.io.input_file import InputFile, seekable
from dcomp.data.io.options import ReadOptions
from dcomp.data.table.columns.header import SAMPLE_ROWS, Row, sample_of
from dcomp.data.table.columns.nested import follow
from dcomp.data.table.ids import plain
from dcomp.data.table.kinds import COUNT, fold
from dcomp.data.table.operations.exports import FACTS
from dcomp.errors import InputError

SLICE_ROWS = 2**24
_TABLE_BATCH_ROWS = 2**22
# With fewer, compiling the kernels could take longer than they ever save.
_FEWEST_DECODED_ROWS = 2**18
ASKED_KEY = "dcomp.asked"
"""The key in a file's metadata for the question that was asked, if the rows were converted."""


@dataclass(frozen=True)
class ParquetChunk:
    """Consecutive row groups, or a slice of one that is too large for a task."""

    file: InputFile
    schema: pa.Schema
    row_groups: range
    rows: range
    """Counted from the start of the first row group."""
    first_row: int
    absent: tuple[str, ...] = ()
    """The columns of the schema that the file lacks. They are blank."""

    def read(self, positions: Sequence[int]) -> pa.Table:
        """Read only these columns; text stays in the dictionary form that it is stored in."""
        batches = list(self._batches(positions, _TABLE_BATCH_ROWS))
        return pa.Table.from_batches(batches).replace_schema_metadata()

    def batches(self, positions: Sequence[int]) -> tuple[int, Iterable[pa.RecordBatch]] | None:
        """Read columns of integers in batches that fit in the processor's cache."""
        if not all(pa.types.is_integer(self.schema.types[at]) for at in positions):
            return None
        return len(self.rows), self._id_batches(positions)

    def _id_batches(self, positions: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """Arrow reads on from the first row that `id_batches` does not give."""
        names, done = [self.schema.names[at] for at in positions], 0
        if _is_local(self.file) and not self.rows.start and len(self.rows) >= _FEWEST_DECODED_ROWS:
            with _opened(self.file) as parquet, self.file.reached(), pa.OSFile(self.file.path) as stream:
                for batch in id_batches(parquet, stream, self.row_groups, names, len(self.rows)):
                    done += len(batch)
                    yield batch
        if rest := self.rows[done:]:
            yield from replace(self, rows=rest)._batches(positions, SMALL_BATCH_ROWS)

    def streamed(self, positions: Sequence[int], size: int) -> Iterator[pa.RecordBatch]:
        """Batches of so many rows, without holding a whole row group."""
        return self._batches(positions, size, streaming=True)

    def sample(self) -> Sequence[Row]:
        with _opened(self.file, streaming=True) as parquet:
            first = itertools.islice(parquet.iter_batches(SAMPLE_ROWS, self.row_groups, use_threads=False), 1)
            return [row for batch in first for row in sample_of(pa.table(self._as(self.schema.names, batch)))]

    def _as(self, names: Sequence[str], batch: pa.RecordBatch) -> pa.RecordBatch:
        if names == batch.schema.names:  # They need not be unique.
            columns = batch.columns
        else:
            columns = [pa.nulls(len(batch)) if name in self.absent else batch[name] for name in names]
        if self.file.table_columns:  # The rows that a table had before it gained counts stay one vote each.
            columns = [
                _or_one(each) if fold(name) == COUNT else each
                for name, each in zip(names, columns, strict=True)
            ]
        return pa.record_batch([_as_read(column) for column in columns], names=names)

    def _batches(
        self, positions: Sequence[int], size: int, *, streaming: bool = False
    ) -> Iterator[pa.RecordBatch]:
        fields = [self.schema.field(at) for at in positions]
        names = [field.name for field in fields]
        stored = [name for name in names if name not in self.absent]
        start, stop = self.rows.start, self.rows.stop
        texts = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
        with _opened(self.file, as_dictionary=texts, streaming=streaming) as parquet:
            # Arrow cannot seek within a row group, so the rows before a slice are decoded and dropped.
            for batch in parquet.iter_batches(size, self.row_groups, stored, use_threads=False):
                if not set(stored) <= set(batch.schema.names):
                    break
                if start < len(batch):
                    yield self._as(names, batch[max(start, 0) : stop])
                start, stop = start - len(batch), stop - len(batch)
                if stop <= 0:
                    return
        raise InputError(f"{self.file.label} changed while it was being read. Read it again.")


def inspect(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Read the footer, and group the row groups into chunks."""
    with _opened(file) as parquet:
        schema, footer = parquet.schema_arrow.remove_metadata(), parquet.metadata
        sizes = [footer.row_group(at).num_rows for at in range(footer.num_row_groups)]
        asked = _asked(footer.metadata or {})
    known = set(map(fold, schema.names))
    absent = tuple(name for name in file.table_columns if fold(name) not in known)
    schema = pa.schema([*schema, *(pa.field(name, pa.null()) for name in absent)])
    chunks = []
    first, rows, first_row = 0, 0, 1
    for at, n_rows in enumerate(sizes):
        rows += n_rows
        if at + 1 == len(sizes) or rows + sizes[at + 1] > blocks.BLOCK_ROWS:
            for start in range(0, rows, SLICE_ROWS):
                own = range(start, min(start + SLICE_ROWS, rows))
                chunks.append(
                    ParquetChunk(file, schema, range(first, at + 1), own, first_row + start, absent)
                )
            first, rows, first_row = at + 1, 0, first_row + rows
    return Contents(label=file.label, file=file, names=tuple(schema.names), chunks=chunks, asked=asked)


def _is_local(file: InputFile) -> bool:
    return "file" in file.fs.protocol and not file.packed


def _or_one(counts: pa.Array) -> pa.Array:
    counts = counts.cast(pa.int64()) if pa.types.is_null(counts.type) else counts
    return (
        counts.fill_null(1)
        if pa.types.is_integer(counts.type) or pa.types.is_floating(counts.type)
        else counts
    )


def _as_read(column: pa.Array) -> pa.Array:
    """Text that the writer held as views takes the form of all other text, so that it gives the same values."""
    return plain(column).dictionary_encode() if column.type == pa.string_view() else plain(column)


def _asked(metadata: Mapping[bytes, bytes]) -> str | None:
    """The question as dcomp recorded it, or as pandas saved it with a frame that `to_frame` made."""
    asked = metadata.get(ASKED_KEY.encode(), b"").decode(errors="replace")
    return asked or follow(metadata.get(b"PANDAS_ATTRS", b"").decode(errors="replace"), [FACTS, "asked"])


@contextlib.contextmanager
def _opened(
    file: InputFile, as_dictionary: Sequence[str] = (), *, streaming: bool = False
) -> Iterator[pq.ParquetFile]:
    """With `streaming`, a column is fetched a page at a time and not a whole row group at once."""
    with contextlib.ExitStack() as stack:
        local = _is_local(file)
        with file.reached():
            stream = stack.enter_context(pa.OSFile(file.path) if local else seekable(file))
        try:
            yield pq.ParquetFile(
                stream,
                read_dictionary=as_dictionary,
                pre_buffer=not (local or streaming),
                buffer_size=2**16 * streaming,
                # Arrow's default, nanoseconds, wraps around outside the years 1677 to 2262.
                coerce_int96_timestamp_unit="us",
            )
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None) or isinstance(error, MemoryError):
                raise
            raise InputError(
                f"{file.label} cannot be read as Parquet ({error}). If it was cut short, copy it again."
            ) from None
