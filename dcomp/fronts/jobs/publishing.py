"""A job's output: one folder for each run, and numbered records of which the highest is the latest."""

import json
from pathlib import PurePosixPath
from typing import Any

from dcomp.base.storage.failures import MissingFileError
from dcomp.base.storage.json_text import json_text
from dcomp.data.store.folder import Folder
from dcomp.data.store.versions import Log, Store
from dcomp.errors import DcompError

FORMAT = 1
LATEST_COPY = "latest.json"
SUMS = "sums"
ERASED = "erased"
_VERSION_KEYS = ("id", "version", "created")

Record = dict[str, Any]


def to_json(record: Record) -> bytes:
    return json_text(record, indent=2).encode() + b"\n"


def same_basis(one: Record, other: Record) -> bool:
    """Whether two runs had the same rows, parameters and other files."""
    return all(one["store"][key] == other["store"][key] for key in _VERSION_KEYS) and all(
        one.get(key) == other.get(key) for key in ("parameters", "side_files", "quarantined")
    )


class Output(Folder):
    """The folder that a job publishes to. docs/jobs.md shows what it holds."""

    @property
    def published(self) -> Log:
        return Log(self, "published")

    def latest(self) -> Record | None:
        number = self.published.newest()
        if not number:
            return None
        where = f"{self}/{self.published.name(number)}"
        try:
            record: Record = json.loads(self.published.read(number))
            newer = record["format"] > FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise DcompError(
                f"{where} is damaged ({error}). Restore it, or give the job a new output."
            ) from error
        if newer:
            raise DcompError(f"{where} is from a newer release of dcomp. Upgrade dcomp.")
        return record | {"number": number}

    def is_intact(self, record: Record) -> bool:
        """Whether a run's files are all there, which a bucket's expiry rule may have changed."""
        return record["status"] != ERASED and bool(record["files"].items() <= self.files_of(record).items())

    def record_in(self, folder: str) -> Record | None:
        """The record of a run, published or not, if it has a readable one."""
        try:
            record: Record = json.loads(self.read(f"{folder}/record.json"))
        except (MissingFileError, ValueError):
            return None
        return record

    def remove_run(self, folder: str) -> None:
        """The record goes last, so that what an interruption leaves can still be judged."""
        names = self.sizes(folder).keys() - {f"{folder}/record.json"}
        self.remove(names)
        self.remove([f"{folder}/record.json"])
        parents = {str(parent) for name in names for parent in PurePosixPath(name).parents[:-2]}
        for parent in sorted({*parents, folder}, reverse=True):
            self.remove_empty(parent)

    def files_of(self, record: Record) -> dict[str, int]:
        return {
            name.removeprefix(f"{record['folder']}/"): size
            for name, size in self.sizes(record["folder"]).items()
        }

    def save(self, record: Record) -> None:
        self.write(f"{record['folder']}/record.json", to_json(record))

    def publish(self, record: Record, number_at_start: int, store: Store) -> bool:
        """Make a finished run the latest, unless a newer one is. `number_at_start` was the latest when it began."""
        while True:
            latest = self.latest()
            if latest and latest["number"] != number_at_start and not _overtakes(record, latest, store):
                return False
            number = latest["number"] + 1 if latest else 1
            entry = to_json(record | {"number": number})
            if self.published.add(number, entry, drafts=record["folder"]):
                return True

    def refresh_copy(self) -> None:
        """Make latest.json a copy of the newest record. Check again after writing, since another run may publish."""
        while True:
            try:
                copy = self.read(LATEST_COPY)
            except MissingFileError:
                copy = None
            newest = self.published.read(self.published.newest())
            if copy == newest:
                return
            self.write(LATEST_COPY, newest)


def _overtakes(record: Record, latest: Record, store: Store) -> bool:
    """Whether a run may be published over one that was published after its start."""
    ours, theirs = record["store"], latest["store"]
    if ours["id"] == theirs["id"] and ours["version"] != theirs["version"]:
        # After a restore from a backup, the higher version may be one that the store no longer has.
        ours_stands, theirs_stands = (store.had(*map(each.get, _VERSION_KEYS)) for each in (ours, theirs))
        return ours_stands and (ours["version"] > theirs["version"] or not theirs_stands)
    # The later one read the later job file.
    return bool(record["started"] > latest["started"] and not same_basis(record, latest))
