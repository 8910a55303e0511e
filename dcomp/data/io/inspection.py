"""The first look at each file, on the workers: its format, its header, and the chunks that hold its rows."""

import contextlib
import importlib
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.scratch import Scratch, scratch_options, workers_see_scratch
from dcomp.data.io import input_file, limits
from dcomp.data.io.finding.sources import HDF5_RECIPE, STORE_MARKER, EmptyTableError, Source, list_files
from dcomp.data.io.formats import blocks, json_rows, text
from dcomp.data.io.formats.contents import Chunk, Contents
from dcomp.data.io.input_file import InputFile
from dcomp.data.io.options import ORACLE_KINDS, ReadOptions
from dcomp.data.io.sending import within_reach
from dcomp.data.table.columns.header import NoAnswersError
from dcomp.errors import InputError, name_some, warn

# The module in `formats`, and its function. They are imported on first use, since some are slow to load.
_FORMATS = {
    "text": ("text", "inspect"),
    "json": ("json_rows", "inspect"),
    "jsonl": ("json_rows", "inspect_lines"),
    "parquet": ("parquet", "inspect"),
    "xlsx": ("excel", "inspect"),
    "npy": ("npy", "inspect"),
    "npz": ("variables", "inspect"),
    "mat": ("variables", "inspect"),
}
_MAGIC = {b"PAR1": "parquet", b"\x93NUM": "npy"}
_FULLY_SAMPLED = 3


def inspect_files(source: Source, options: ReadOptions) -> list[Contents]:
    """The contents of the files of a source, each of which must hold a table or be empty."""
    found = inspect_each(list_files(source, options.storage_options), options)
    if cause := next((each.no_table for each in found if each.no_table), None):
        raise InputError(cause)
    return found


def inspect_each(files: Sequence[InputFile], options: ReadOptions) -> list[Contents]:
    """The contents of the files that are not empty, with large text files cut into blocks."""
    if marker := next((file for file in files if file.name == STORE_MARKER), None):
        raise InputError(
            f"{posixpath.dirname(marker.label)} is a store, which cannot be read along with other files. "
            "Name it alone, or ingest the others into it."
        )
    encoding = input_file.checked_encoding(options.encoding)
    files = [replace(file, encoding=encoding) if file.is_text else file for file in within_reach(files)]
    # A metric may be a function that workers cannot import, and they need no credentials twice.
    storage_options, options = options.storage_options, replace(options, metric=None, storage_options=None)
    calls = [partial(_inspect, file, options, at >= _FULLY_SAMPLED) for at, file in enumerate(files)]
    # For one file, a round trip to the scheduler would take longer than the call.
    found = (
        compute([task("read-header", each) for each in calls], "Opening files") if calls[1:] else [calls[0]()]
    )
    large = [at for at, contents in enumerate(found) if contents is None]
    with scratch_options(storage_options, like=files[large[0]].url if large else ""):
        copies = _unpacked([files[at] for at in large])
    for at, copy in zip(large, copies, strict=True):
        # On the client, so that the chunks keep the scratch folder alive.
        found[at] = _inspect(copy, options, brief=False)

    filled = [each for each in found if each is not None and (each.names or each.no_table)]
    empty = [each.label for each in found if each is not None and not (each.names or each.no_table)]
    if not filled:
        raise EmptyTableError(f"{name_some(empty)}: the table is empty.")
    if empty:
        warn(f"These files are empty: {name_some(empty)}.")
    notes = [note for contents in filled for note in contents.notes]
    for note in notes[:3]:
        warn(note if len(notes) <= 3 else f"{note} ({len(notes):,} files have such notes.)")
    return _in_blocks(filled)


def _inspect(file: InputFile, options: ReadOptions, brief: bool) -> Contents | None:
    """None means that the file must be unpacked into scratch space first."""
    try:
        size = input_file.content_size(file)
        if size is None:
            return None
        name = _format(file, size)
        if options.variable and name not in ("json", "jsonl", "npz", "mat"):
            raise InputError(f"{file.label} holds one table. `variable=` is for .mat, .npz and JSON files.")
        if options.id is not None and options.kind not in ORACLE_KINDS and name not in ("npz", "mat"):
            raise InputError(f"{file.label}: `id=` is for points and matrices, and for .mat and .npz files.")
        module, function = _FORMATS[name]
        inspect = getattr(importlib.import_module(f"dcomp.data.io.formats.{module}"), function)
        contents: Contents = inspect(file, size, options)
    except NoAnswersError as error:
        return Contents.empty(file, no_table=str(error))
    if brief:  # Samples travel to the client, thousands at a time.
        return replace(contents, first_rows=[[cell[:200] for cell in row] for row in contents.sample[:40]])
    return contents


def _format(file: InputFile, size: int) -> str:
    """The format that the name promises. Where that is any text, or nothing, the first bytes tell."""
    if file.format is not None and not file.name.endswith((".txt", ".dat", ".data")):
        return file.format
    start = input_file.read_range(file, 0, min(size, 256))
    if start.startswith(b"\x89HDF"):
        raise InputError(f"{file.label}: dcomp does not read HDF5. {HDF5_RECIPE}")
    return "json" if json_rows.START.match(start) else _MAGIC.get(start[:4], "text")


class _KeptScratch:
    """Keeps a scratch folder for as long as the caller's pieces last. Workers get no copy."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()


def _unpacked(files: Sequence[InputFile]) -> list[InputFile]:
    if not files:
        return []
    if not workers_see_scratch():
        raise InputError(
            f"{files[0].label} unpacks to more than {limits.in_mib(input_file.IN_MEMORY_BYTES)}, so it needs "
            "scratch space that all workers see. Pass `scratch=`, which in Python is Dask's setting "
            "dcomp.scratch, or unpack it first."
        )
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(Scratch())
        calls = [partial(input_file.unpack, file, scratch.files, str(at)) for at, file in enumerate(files)]
        copies = compute([task("unpack", call) for call in calls], "Unpacking")
        stack.pop_all()
    return [replace(copy, scratch=_KeptScratch(scratch)) for copy in copies]


def _in_blocks(files: Sequence[Contents]) -> list[Contents]:
    """Cut the large text files between rows. The chunks of any other file are known already."""
    large = {
        at: chunk
        for at, contents in enumerate(files)
        for chunk in contents.chunks
        if isinstance(chunk, text.TextChunk | json_rows.LinesChunk)
        and not chunk.span.file.packed
        and len(chunk.span.stretches()) > 1
    }
    if not large:
        return list(files)
    scans = [
        [
            task("find-rows", partial(blocks.scan_stretch, chunk.span, *edges))
            for edges in chunk.span.stretches()
        ]
        for chunk in large.values()
    ]
    cut = list(files)
    for (at, chunk), found in zip(large.items(), compute(scans, "Finding rows"), strict=True):
        chunks: list[Chunk] = [chunk.within(span) for span in blocks.cut(chunk.span, found)]
        cut[at] = replace(cut[at], chunks=chunks)
    return cut
