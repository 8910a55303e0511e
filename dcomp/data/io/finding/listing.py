"""Listing a folder. On a local disk that follows symbolic links, and notes what cannot be looked into."""

import os
import posixpath
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dcomp.data.io.input_file import InputFile


def is_hidden(name: str) -> bool:
    """Cover __MACOSX, .DS_Store, _SUCCESS, _metadata, and the lock files of open workbooks."""
    return name.startswith((".", "_", "~$"))


class Listing:
    """What has been found below some folders, by path."""

    def __init__(self, fs: AbstractFileSystem) -> None:
        self.sizes: dict[str, int] = {}
        self.folders: set[str] = set()
        self.links: set[str] = set()
        """The folders that are symbolic links."""
        self.blocked: dict[str, str] = {}
        """The paths that may hide files, each with the cause."""
        self._fs = _LinkedDisk(self) if isinstance(fs, LocalFileSystem) else fs

    def add(self, folder: str, depth: int | None = None) -> list[str]:
        """List a folder, and give the paths of its files."""
        files = []
        found = self._fs.find(folder or "/", maxdepth=depth, withdirs=depth is not None, detail=True)
        for path, entry in found.items():
            if entry.get("type") == "directory" or path.endswith("/"):
                self.folders.add(path.rstrip("/"))
            elif path.startswith(f"{folder}/") or not folder:
                self.sizes[path] = entry["size"]
                files.append(path)
        return files


class _LinkedDisk(LocalFileSystem):  # type: ignore[misc]
    """fsspec's own walk passes over linked folders, and over those that it may not read."""

    cachable = False

    def __init__(self, listing: Listing) -> None:
        super().__init__()
        self._listing = listing

    def ls(self, path: str, detail: bool = True, **options: Any) -> list[dict[str, Any]]:
        try:
            entries = super().ls(path, detail=True, **options)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            if posixpath.basename(path) != "lost+found":
                self._listing.blocked[path] = f"cannot be listed ({error.strerror})"
            return []
        return [entry for entry in entries if not entry["islink"] or self._follow(entry)]

    def _follow(self, link: dict[str, Any]) -> bool:
        """Give a link the type of its target. False for one that leads nowhere, or round in a loop."""
        path = Path(link["name"])
        if not os.path.exists(path):
            self._listing.blocked[link["name"]] = f"is a link to {link['destination']}, which is not there"
            return False
        if path.is_dir():
            target = path.resolve()
            if any(above.resolve().is_relative_to(target) for above in path.parents):
                return False
            link["type"] = "directory"
            self._listing.links.add(link["name"])
        return True


def real_path(fs: AbstractFileSystem, path: str) -> str:
    return Path(os.path.realpath(path)).as_posix() if isinstance(fs, LocalFileSystem) else path


def each_once(files: Sequence[InputFile]) -> list[InputFile]:
    """Of the paths that lead to one file, keep that with the most keys, and else that without a link."""
    real_folder = cache(real_path)
    best: dict[str, InputFile] = {}
    for file in files:
        folder, name = posixpath.split(file.path)
        place = f"{real_folder(file.fs, folder)}/{name}" if isinstance(file.fs, LocalFileSystem) else file.url
        rival = best.setdefault(place, file)
        if (len(file.keys), file.path == place) > (len(rival.keys), rival.path == place):
            best[place] = file
    # Links to a file that is not among these stay apart: DVC and git-annex keep equal files so.
    return [
        file
        for place, file in best.items()
        if not (isinstance(file.fs, LocalFileSystem) and os.path.islink(place))
        or real_path(file.fs, place) not in best
    ]
