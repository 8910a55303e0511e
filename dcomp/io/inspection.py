"""The first look at a source: every file's outline, made on the workers."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from dcomp.errors import InputError, name_some, warn
from dcomp.io import input_file, limits
from dcomp.io.contents import Chunk, Contents
from dcomp.io.formats import blocks, excel, json_rows, npy, text
from dcomp.io.input_file import InputFile
from dcomp.io.options import ReadOptions
from dcomp.io.sources import STORE_MARKER, EmptyTableError, Source, list_files
from dcomp.runtime.tasks import compute, task
from dcomp.storage.scratch import Scratch, workers_see_scratch

Result = TypeVar("Result")

_MAGIC = {b"PAR1": "parquet", b"\x93NUM": "npy"}


def inspect_files(source: Source, options: ReadOptions) -> list[Contents]:
    """Outline the files that hold rows, with large text files cut into blocks."""
    encoding = input_file.checked_encoding(options.encoding)
    files = [
        replace(file, encoding=encoding) if file.format in (None, "text", "json", "jsonl") else file
        for file in list_files(source, options.storage_options)
    ]
    if marker := next((file for file in files if file.name == STORE_MARKER), None):
        raise InputError(
            f"{posixpath.dirname(marker.label)} is a store, which cannot be read along with other files. "
            "Name it alone, or ingest the others into it."
        )
    # A metric may be a function that workers cannot import, and they need no credentials twice.
    options = replace(options, metric=None, storage_options=None)
    found = _run("read-header", [partial(_outline, file, options) for file in files])
    large = [at for at, outline in enumerate(found) if outline is None]
    for at, copy in zip(large, _unpacked([files[at] for at in large]), strict=True):
        found[at] = _outline(copy, options)  # Here, so that its chunks hold the lease.

    outlines = [outline for outline in found if outline is not None and outline.names]
    empty = [outline.file.label for outline in found if outline is not None and not outline.names]
    if not outlines:
        raise EmptyTableError(f"{name_some(empty)}: the table is empty.")
    if empty:
        warn(f"These files are empty: {name_some(empty)}.")
    notes = [note for outline in outlines for note in outline.notes]
    for note in notes[:3]:
        warn(note if len(notes) <= 3 else f"{note} ({len(notes):,} files have such notes.)")
    return _in_blocks(outlines)


def _outline(file: InputFile, options: ReadOptions) -> Contents | None:
    """None means that the file must be unpacked into scratch space first."""
    try:
        size = input_file.content_size(file)
        if size is None:
            return None
        name = file.format or _MAGIC.get(input_file.read_range(file, 0, min(size, 4)), "text")
        if name == "parquet":
            from dcomp.io.formats import parquet  # Its import would slow the start for other files.

            return parquet.outline(file, size, options)
        return _OUTLINERS[name](file, size, options)
    except PermissionError:
        raise InputError(f"{file.label}: permission to read it is denied.") from None
    except FileNotFoundError:
        raise InputError(
            f"{file.label}: no such file. On a cluster, every worker must see it at this path."
        ) from None


_OUTLINERS = {
    "text": text.outline,
    "json": json_rows.outline,
    "jsonl": json_rows.outline_lines,
    "npy": npy.outline,
    "xlsx": excel.outline,
}


class _Lease:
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
            "scratch space that all workers see. Pass --scratch URL, or unpack it first."
        )
    scratch = Scratch()
    calls = [
        partial(input_file.unpack, file, scratch.fs, f"{scratch.path}/{at}") for at, file in enumerate(files)
    ]
    try:
        copies = compute([task("unpack", call) for call in calls], "Unpacking")
    except BaseException:
        scratch.close()
        raise
    return [replace(copy, scratch=_Lease(scratch)) for copy in copies]


def _in_blocks(outlines: Sequence[Contents]) -> list[Contents]:
    """Cut the large text files. Any other file's chunks are known from its outline."""
    large = {
        at: chunk
        for at, outline in enumerate(outlines)
        for chunk in outline.chunks
        if isinstance(chunk, text.TextChunk | json_rows.LinesChunk)
        and not chunk.span.file.packed
        and len(chunk.span.stretches()) > 1
    }
    if not large:
        return list(outlines)
    scans = [
        [
            task("find-rows", partial(blocks.scan_stretch, chunk.span, *edges))
            for edges in chunk.span.stretches()
        ]
        for chunk in large.values()
    ]
    cut = list(outlines)
    for (at, chunk), found in zip(large.items(), compute(scans, "Finding rows"), strict=True):
        chunks: list[Chunk] = [chunk.within(span) for span in blocks.cut(chunk.span, found)]
        cut[at] = replace(cut[at], chunks=chunks)
    return cut


def _run(name: str, calls: Sequence[Callable[[], Result]]) -> list[Result]:
    if len(calls) <= 1:  # A round trip to the scheduler would take longer than the call.
        return [call() for call in calls]
    results: list[Result] = compute([task(name, call) for call in calls], "Opening files")
    return results
