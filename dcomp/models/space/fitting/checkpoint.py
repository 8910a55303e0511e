"""What a fit has done so far, and the file from which it resumes."""

import dataclasses
import time
from typing import Any

import numpy as np

from dcomp.base.storage.array_files import Arrays, write_pieces
from dcomp.base.storage.failures import kind_of
from dcomp.base.storage.files import StorageOptions, Url, locate
from dcomp.errors import InputError
from dcomp.models.space.archive import CHECKPOINT, archive_pieces, parse_archive
from dcomp.models.space.fitting.state import State

_LEAST_SECONDS, _SHARE_OF_TIME = 1.0, 0.1


class FitCheckpoint:
    """The states of named runs, and what was measured of those that are over. Without a URL, it is only memory.

    A fit that resumes makes the same decisions again, from these, and so ends with the same model.
    """

    def __init__(
        self, fingerprint: str = "", url: Url | None = None, storage_options: StorageOptions = None
    ) -> None:
        self.states: dict[str, State] = {}
        self.notes: dict[str, Any] = {}
        self._fingerprint, self._url, self._storage_options = fingerprint, url, storage_options
        self._due = 0.0
        if url is None:
            return
        filesystem, path = locate(url, storage_options)
        filesystem.invalidate_cache(path)
        if kind_of(filesystem, path, url) is None:
            self.save()  # A place that cannot be written should fail before the work.
        elif (
            parse_archive(CHECKPOINT, self._restore, CHECKPOINT.read(url, storage_options), url)
            != fingerprint
        ):
            raise InputError(
                f"The checkpoint {url} is of a fit with other answers, features or settings. "
                "Remove it, or name another."
            )

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if self._url is None:
            return
        started, states = time.monotonic(), {}
        arrays: Arrays = {}
        for name, state in self.states.items():
            values = {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
            states[name] = {key: value for key, value in values.items() if not isinstance(value, np.ndarray)}
            arrays |= {f"{name}:{key}": value for key, value in values.items() if key not in states[name]}
        header = {"fingerprint": self._fingerprint, "notes": self.notes, "states": states}
        write_pieces(archive_pieces(CHECKPOINT, header, arrays), self._url, self._storage_options)
        self._due = started + max(_LEAST_SECONDS, (time.monotonic() - started) / _SHARE_OF_TIME)

    def _restore(self, header: dict[str, Any], arrays: Arrays) -> str:
        for name, values in header["states"].items():
            own = {
                key.rpartition(":")[2]: array for key, array in arrays.items() if key.startswith(f"{name}:")
            }
            self.states[name] = State(**(values | own))
        self.notes = header["notes"]
        return str(header["fingerprint"])
