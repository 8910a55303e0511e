"""What a fit has done so far, and the file from which it resumes."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dcomp.base.storage.array_files import Arrays, archive_pieces, parse_archive, write_pieces
from dcomp.base.storage.failures import kind_of
from dcomp.base.storage.files import StorageOptions, Url, locate
from dcomp.errors import InputError
from dcomp.models.space.archive import CHECKPOINT
from dcomp.models.space.fitting.rounds import Items
from dcomp.models.space.fitting.state import Common, State

_LEAST_SECONDS, _SHARE_OF_TIME = 1.0, 0.1


class FitCheckpoint:
    """The states of named runs, and notes of what was measured of those that are over. Without a URL, it is idle.

    A fit that resumes makes the same decisions again, from these, and so ends with the same model.

    Attributes:
        states: those that the file held.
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
            self.save_if_due(dict)  # A place that cannot be written should fail before the work.
        elif (
            parse_archive(CHECKPOINT, self._restore, CHECKPOINT.read(url, storage_options), url)
            != fingerprint
        ):
            raise InputError(
                f"The checkpoint {url} is of a fit with other answers, features or settings. "
                "Remove it, or name another."
            )

    def save_if_due(self, fetch_states: Callable[[], Mapping[str, State]]) -> None:
        if self._url is None or (started := time.monotonic()) < self._due:
            return
        runs: dict[str, dict[str, Any]] = {}
        arrays: Arrays = {}
        for name, (common, items) in fetch_states().items():
            values = common._asdict() | items._asdict()
            runs[name] = {key: value for key, value in values.items() if not isinstance(value, np.ndarray)}
            arrays |= {f"{name}:{key}": value for key, value in values.items() if key not in runs[name]}
        header = {"fingerprint": self._fingerprint, "notes": self.notes, "runs": runs}
        write_pieces(archive_pieces(CHECKPOINT, header, arrays), self._url, self._storage_options)
        self._due = started + max(_LEAST_SECONDS, (time.monotonic() - started) / _SHARE_OF_TIME)

    def _restore(self, header: dict[str, Any], arrays: Arrays) -> str:
        runs = header["runs"] if "runs" in header else _from_format_1(header, arrays)
        for name, values in runs.items():
            own: dict[str, Any] = values | _arrays_of(name, arrays)
            self.states[name] = State(
                Common(*(own[key] for key in Common._fields)), Items(*(own[key] for key in Items._fields))
            )
        self.notes = header["notes"] if "runs" in header else {}
        return str(header["fingerprint"])


def _arrays_of(name: str, arrays: Arrays) -> Arrays:
    return {key.rpartition(":")[2]: array for key, array in arrays.items() if key.startswith(f"{name}:")}


def _from_format_1(header: dict[str, Any], arrays: Arrays) -> dict[str, dict[str, Any]]:
    """Its steps were not rounds, so it cannot resume. Its furthest fit without the first fold is a warm start."""
    states, losses = header["states"], {name: note[2] for name, note in header["notes"].items()}
    names = [name for name in states if name.endswith("/0")]
    if not names:
        return {}
    name = max(names, key=lambda each: (states[each]["clock"], -losses.get(each[:-1], np.inf)))
    own = _arrays_of(name, arrays)
    added = {"link": own["link"][:2], "informed": np.ones(own["spreads"].shape[1]), "rounds": 0}
    return {"earlier/0": states[name] | own | added}
