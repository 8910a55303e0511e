"""Numbered, immutable JSON files, of which the highest counts."""

import re

from dcomp.data.store.folder import Folder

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
