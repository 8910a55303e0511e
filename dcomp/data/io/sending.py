"""Files on the caller's disk that a cluster's workers cannot see. Small ones travel with their tasks."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dcomp.base.runtime.resources import workers_of
from dcomp.base.runtime.tasks import current_client
from dcomp.data.io import limits
from dcomp.data.io.input_file import SHARE_THE_FILE, InputFile
from dcomp.errors import InputError, name_some

# Dask warns of a graph of over 10 MB, which holds up its scheduler.
MOST_BYTES_SENT = 8 * limits.MIB


class _Sent(AbstractFileSystem):  # type: ignore[misc]
    """A file system of one file, whose content is pickled with it."""

    protocol = "sent"
    cachable = False

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return _Sent, (self.content,)

    def open(self, path: str, mode: str = "rb", **_: Any) -> IO[bytes]:
        return io.BytesIO(self.content)

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        return self.content[start:end]


def within_reach(files: Sequence[InputFile]) -> list[InputFile]:
    """The same files, in a form that every worker can read."""
    local = {file.path: file for file in files if isinstance(file.fs, LocalFileSystem)}
    if not local or not (blind := workers_without(list(local))):
        return list(files)
    if sum(map(os.path.getsize, local)) <= MOST_BYTES_SENT:
        sent = {path: _Sent(Path(path).read_bytes()) for path in local}
        return [replace(file, fs=sent[file.path]) if file.path in sent else file for file in files]
    raise InputError(
        f"The workers {name_some(blind, 3)} cannot see {name_some([file.label for file in local.values()], 3)}, and "
        f"dcomp sends them at most {limits.in_mib(MOST_BYTES_SENT)} of this machine's files. {SHARE_THE_FILE}"
    )


def workers_without(paths: Sequence[str]) -> list[str]:
    """The workers that lack some of these local files, or have others under their names."""
    client = current_client()
    if client is None:
        return []
    # One in each folder, and not too many of those, stands for the rest.
    some = list({os.path.dirname(path): path for path in paths}.values())[:100]
    answers, own = client.run(_sizes, some, workers=list(workers_of(client)), on_error="ignore"), _sizes(some)
    return sorted(worker for worker, sizes in answers.items() if sizes != own)


def _sizes(paths: Sequence[str]) -> list[int | None]:
    return [os.path.getsize(path) if os.access(path, os.R_OK) else None for path in paths]
