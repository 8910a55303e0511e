"""Recognising a store, and finding its manifests in a log of numbered files, of which the highest counts."""

import os
import re

from dcomp.base.storage.failures import DeniedError, MissingFileError
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.io.finding.sources import STORE_MARKER
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import Manifest, read_head
from dcomp.errors import DcompError, InputError

_ENTRY = re.compile(r"\d{10}\.json")


class Log:
    """Each number is created exclusively and never removed: a slow writer could create it again."""

    def __init__(self, folder: Folder, subfolder: str) -> None:
        self.folder, self.subfolder = folder, subfolder

    def name(self, number: int) -> str:
        return f"{self.subfolder}/{number:010d}.json"

    def newest(self) -> int:
        """The highest number, or 0."""
        entries = filter(_ENTRY.fullmatch, self.folder.children(self.subfolder))
        return max((int(entry.removesuffix(".json")) for entry in entries), default=0)

    def read(self, number: int) -> bytes:
        return self.folder.read(self.name(number))

    def add(self, number: int, entry: bytes, *, drafts: str, provided: str | None = None) -> bool:
        """Whether this entry took the number before another writer did."""
        return self.folder.create(self.name(number), entry, drafts=drafts, provided=provided)


# Written before anything else, so that the files of an unfinished first ingest are never taken
# for a plain folder of Parquet.
MARKER = STORE_MARKER
MARKER_TEXT = b"This is a dcomp store. The highest-numbered file in manifests/ lists its content.\n"
WRITERS = "writers"
# Every file that a writer makes is AREA/WRITER/NAME.
AREAS = ("data", "items", "catch-trials", "lists", "staging")
WRITER_ID = re.compile(r"(?P<started>\d{8}T\d{6}Z)-v(?P<version>\d+)-[0-9a-f]{12}")


class VersionGoneError(DcompError):
    """A version's manifest, or one of its lists, is not there."""


def is_store(url: Url, storage_options: StorageOptions = None) -> bool:
    """Whether a path or URL is a store, even one that has no version yet."""
    # A web server may answer for any name, and cannot list a store's versions.
    if os.fspath(url).startswith(("http://", "https://")):
        return False
    folder = Folder(url, storage_options)
    if folder.local:
        return os.path.isfile(f"{folder.path}/{MARKER}")
    try:
        return folder.holds(MARKER)
    except DeniedError:
        # Credentials for a single object are denied everything beside it.
        return False


class Store(Folder):
    """The folder of a store."""

    @property
    def manifests(self) -> Log:
        return Log(self, "manifests")

    def manifest(self, version: int) -> Manifest:
        try:
            return Manifest.read(self, self.manifests.name(version))
        except MissingFileError as error:
            raise VersionGoneError(
                f"Version {version} of {self} lacks a file. If it is an earlier version, a vacuum has removed "
                f"it; otherwise restore the file. {str(error).partition(': ')[0]}."
            ) from None

    def latest(self) -> Manifest | None:
        version = self.manifests.newest()
        while version:
            try:
                return self.manifest(version)
            except (VersionGoneError, InputError):
                # Since the listing, a new version and then a vacuum or an erasure may have come.
                listed, version = version, self.manifests.newest()
                if version == listed:
                    raise
        return None

    def had(self, store_id: str, version: int, created: str) -> bool:
        """Whether this version is part of the store's history, which it is not after a restore from before it."""
        try:
            head = read_head(self, self.manifests.name(version))
        except MissingFileError:
            return False
        return (head.get("store"), head.get("created")) == (store_id, created)

    def require(self, version: int | None = None) -> Manifest:
        """This version, or the latest. It must exist."""
        if version is None and (latest := self.latest()):
            return latest
        newest = self.manifests.newest()
        if not newest and self.holds(MARKER):
            raise InputError(f"The store {self} has no version yet: its first ingest has not finished.")
        if not newest:
            raise InputError(
                f"There is no store at {self}. Check the address, or make one with dcomp ingest."
            )
        if version is not None and not 1 <= version <= newest:
            raise InputError(f"The store {self} has no version {version}. Its versions are 1 to {newest}.")
        return self.manifest(version or newest)

    def contents(self) -> list[str]:
        """The names at the top, without a store's own subfolders if empty, which some servers go on listing."""
        ours = (*AREAS, WRITERS, self.manifests.subfolder)
        return [name for name in self.children() if name not in ours or self.sizes(name)]

    def check_usable(self) -> None:
        """Refuse to start a store among someone's files."""
        # The marker is looked for last: a rival writer makes it before any other name.
        names = [name for name in self.contents() if not name.startswith(".")]
        announced = WRITERS in names and any(map(WRITER_ID.fullmatch, self.children(WRITERS)))
        if names and not announced and not self.holds(MARKER):
            raise InputError(f"{self} holds other files and is not a store. Name a new or empty folder.")
