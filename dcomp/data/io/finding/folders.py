"""Which files count, of those that a folder or a pattern names. Where a table keeps a log, that decides."""

import contextlib
import fnmatch
import glob
import itertools
import logging
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from fsspec import AbstractFileSystem
from fsspec.utils import glob_translate

from dcomp.base.storage.failures import DeniedError, kind_of
from dcomp.base.storage.files import address_of
from dcomp.base.storage.redaction import without_credentials
from dcomp.data.io.finding import lakes
from dcomp.data.io.finding.listing import Listing, is_hidden, real_path
from dcomp.data.io.input_file import FORMATS, VARIABLE_FORMATS, Keys, without_compression
from dcomp.errors import InputError, name_some

INCOMPLETE = "_INCOMPLETE"
"""Marks a folder on an object store while its files are being put in place."""

_NOT_DATA = ("readme", "license", "licence", "changelog")
# As Athena and Trino, Hive, Hadoop and Firehose name their files, with no extension.
_ENGINES_NAME = re.compile(
    r"\d{8}_\d{6}_\d{5}_.+|\d{6}_\d+(_copy_\d+)?|part-(\w-)?\d{5}.*|.*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)

log = logging.getLogger("dcomp")


class Entry(NamedTuple):
    """A file's size, and what its table's log says of it. `InputFile` explains the fields."""

    size: int
    keys: Keys = ()
    snapshot: str | None = None
    logged: str | None = None
    table_columns: tuple[str, ...] = ()


Entries = dict[str, Entry]


class Finder:
    """Finds files on one file system. It reads each log once, so that all its answers are of one snapshot."""

    def __init__(self, fs: AbstractFileSystem, url: str) -> None:
        self.fs, self._url = fs, url
        self.passed_over: dict[str, None] = {}
        """The folders whose logs ruled out files that were named."""
        self._log_at, self._listed = cache(self._find_log), cache(self._read_log)
        self._names_in, self._read = cache(partial(fs.ls, detail=False)), cache(fs.cat_file)

    def in_folder(self, path: str) -> Entries:
        return self._named(_Scope(path, ()))

    def matching(self, pattern: str) -> Entries:
        """As in a folder, hidden names are left out, unless the pattern spells them."""
        steps = pattern.split("/")
        fixed = next(at for at, step in enumerate(steps) if glob.has_magic(step))
        return self._named(_Scope("/".join(steps[:fixed]), tuple(steps[fixed:])))

    def one_of_several(self, path: str, size: int) -> Entries:
        """A file that a shell may have found for a pattern."""
        folder, name = posixpath.split(path)
        is_sparks = name.startswith("part-")
        if not (is_sparks or name.endswith(".parquet")):
            return {path: Entry(size)}
        inside, table, title = self._table_above(folder)
        if title and lakes.may_list(title, (own := f"{inside}/{name}")[len(table) + 1 :]):
            if own in (listed := self._listed(table, title)):
                return {own: listed[own]}
            self.passed_over[self._label(table)] = None
            return {}
        beside: Sequence[str] = ()
        with contextlib.suppress(PermissionError):  # One may be allowed to read files, but not to list them.
            beside = self._names_in(folder) if is_sparks else ()
        return {} if self._uncommitted([path], beside) else {path: Entry(size)}

    def _named(self, scope: "_Scope") -> Entries:
        listing = Listing(self.fs)
        matched: list[str] = []
        folders = [scope.root]
        if scope.steps:
            matched = list(filter(scope.matches, listing.add(scope.root, scope.depth)))
            folders = sorted(filter(scope.matches, listing.folders)) if scope.steps[-1] != "**" else []
        contents = {folder: listing.add(folder) for folder in folders}
        for path, cause in listing.blocked.items():
            if scope.reaches(path):
                raise InputError(
                    f"{self._label(path)} {cause}, so rows may be missing. Mend it or remove it."
                )
        named = [*matched, *filter(scope.has, itertools.chain(*contents.values()))]

        entries: Entries = {}
        governed, is_emptied = [], False
        for place, inside, table, title in self._tables(scope, listing):
            within = [inside + path[len(place) :] for path in named if path.startswith(f"{place}/")]
            is_whole = inside == table and scope.has(place)
            own = [path for path in within if lakes.may_list(title, path[len(table) + 1 :])]
            if not (is_whole or own or (title == "Delta" and not within)):
                continue
            governed.append(f"{place}/")
            listed = self._listed(table, title)
            is_emptied |= not listed
            if not listed.keys() >= set(own):
                self.passed_over[self._label(table)] = None
            for path, entry in listed.items():
                if path.startswith(f"{inside}/") and scope.has(shown := place + path[len(inside) :]):
                    part = entry.snapshot and lakes.without_keys(inside) == table and self._address(inside)
                    keys = (*lakes.keys_of(shown), *entry.keys)
                    entries[path] = entry._replace(keys=keys, snapshot=part or entry.snapshot)
        if scope.steps and not (named or folders or entries or is_emptied):
            pattern = "/".join([self._label(scope.root).rstrip("/"), *scope.steps])
            raise InputError(f"{pattern}: no file matches this pattern.")

        tables = tuple(governed)
        loose = [path for path in matched if not path.startswith(tables)]
        for folder, paths in contents.items():
            if f"{folder}/{INCOMPLETE}" in listing.sizes:
                raise InputError(
                    f"{self._label(folder)} is being written, or its writer was stopped. Wait, or write it again."
                )
            if not f"{folder}/".startswith(tables):
                names = [path[len(folder) + 1 :] for path in paths if not path.startswith(tables)]
                chosen = data_files(
                    names,
                    self._label(folder),
                    partial(self._start_of, folder, listing),
                    may_lack=any(table.startswith(f"{folder}/") for table in tables),
                )
                loose += [f"{folder}/{name}" for name in chosen]
        ruled_out = self._uncommitted(loose, list(listing.sizes))
        entries |= {path: Entry(listing.sizes[path]) for path in sorted(loose) if path not in ruled_out}
        return dict(sorted(entries.items())) if scope.steps else entries

    def _tables(self, scope: "_Scope", listing: Listing) -> Iterator[tuple[str, str, str, str]]:
        """For each table in reach: a listed folder, its path within the table, the table's folder and its format."""
        start = len(scope.root) + 1
        names = [path[start:] for path in listing.sizes] + [f"{path[start:]}/" for path in listing.folders]
        found = {
            f"{scope.root}/{name}".rstrip("/"): title for name, title in lakes.logged_tables(names).items()
        }
        yield from ((table, table, table, title) for table, title in found.items() if scope.reaches(table))
        for place in (scope.root, *sorted(listing.links)):
            if place not in found and scope.reaches(place):
                inside, table, title = self._table_above(place)
                if title and table not in found:
                    yield place, inside, table, title

    def _table_above(self, folder: str) -> tuple[str, str, str]:
        """The nearest table around a folder, by its path or else by where its links lead. No format means none."""
        for inside in dict.fromkeys([folder, real_path(self.fs, folder)]):
            above, child = inside, ""
            while above.strip("/") and not is_hidden(child):
                if title := self._log_at(above, child == "data"):
                    # A link may also lead out of a table.
                    if real_path(self.fs, inside) == real_path(self.fs, above) + inside[len(above) :] or (
                        lakes.without_keys(inside) == above
                    ):
                        return inside, above, title
                    break
                above, child = posixpath.split(above)
        return folder, "", ""

    def _find_log(self, folder: str, has_data_folder: bool) -> str | None:
        # Credentials often reach no further up than the folder that was named.
        with contextlib.suppress(DeniedError):
            for title, name in lakes.LOG_FOLDERS.items():
                if kind_of(self.fs, f"{folder}/{name}", self._label(folder)) == "directory":
                    return title
            if has_data_folder and kind_of(self.fs, f"{folder}/metadata", self._label(folder)) == "directory":
                names = [path[len(folder) + 1 :] for path in self._names_in(f"{folder}/metadata")]
                return lakes.logged_tables(names).get("")
        return None

    def _read_log(self, table: str, title: str) -> Entries:
        label, address = self._label(table), self._address(table)
        if title == "Delta":
            files, columns = lakes.delta_table(self.fs, table, label)
            return {path: Entry(*facts, address, address, columns) for path, facts in files.items()}
        if title == "Spark":
            files = lakes.sink_files(self.fs, table, label)
            return {path: Entry(*facts, logged=address) for path, facts in files.items()}
        raise lakes.refusal(label, title, "whose log dcomp does not read", "Export it as plain Parquet.")

    def _uncommitted(self, paths: Sequence[str], beside: Sequence[str]) -> set[str]:
        found = lakes.uncommitted(paths, beside, self._read, self._label)
        self.passed_over |= dict.fromkeys(self._label(posixpath.dirname(path)) for path in sorted(found))
        return found

    def _start_of(self, folder: str, listing: Listing, name: str) -> bytes:
        path = f"{folder}/{name}"
        return bytes(self.fs.cat_file(path, start=0, end=4)) if listing.sizes[path] else b""

    def _address(self, path: str) -> str:
        return address_of(path, self.fs, self._url)

    def _label(self, path: str) -> str:
        return without_credentials(self._address(path))


class _Scope:
    """What a source names: all below `root`, or what the further `steps` of a pattern match and all below that."""

    def __init__(self, root: str, steps: tuple[str, ...]) -> None:
        self.root, self.steps = root, steps
        self.depth = None if "**" in steps else len(steps)
        self._pattern = re.compile(glob_translate("/".join(steps))) if steps else None
        self._spelled = list(filter(is_hidden, steps))

    def matches(self, path: str) -> bool:
        names = self._names(path)
        return bool(names and self._pattern and self._pattern.match("/".join(names)) and self._shown(names))

    def has(self, path: str) -> bool:
        while not (self.matches(path) if self.steps else path == self.root):
            path, name = posixpath.split(path)
            if is_hidden(name) or len(path) < len(self.root) or not name:
                return False
        return True

    def reaches(self, path: str) -> bool:
        """Whether anything at or below a path may be named."""
        names, single = self._names(path), itertools.takewhile("**".__ne__, self.steps)
        return self._shown(names) and all(map(fnmatch.fnmatchcase, names, single))

    def _names(self, path: str) -> list[str]:
        return list(filter(None, path[len(self.root) :].split("/")))

    def _shown(self, names: Sequence[str]) -> bool:
        hidden = filter(is_hidden, names)
        return all(any(fnmatch.fnmatchcase(name, step) for step in self._spelled) for name in hidden)


def data_files(
    names: Sequence[str], label: str, start_of: Callable[[str], bytes], *, may_lack: bool = False
) -> list[str]:
    """Pick, from the relative paths in a folder or an archive, those that hold rows."""
    visible = [name for name in names if not any(map(is_hidden, name.split("/")))]
    own = {name: posixpath.splitext(without_compression(posixpath.basename(name))[0]) for name in visible}
    suffixes = {name: suffix for name, (stem, suffix) in own.items() if stem not in _NOT_DATA}
    chosen = [
        name
        for name, suffix in suffixes.items()
        if suffix in (*FORMATS, ".zip")
        or (not suffix and (_ENGINES_NAME.fullmatch(own[name][0]) or start_of(name) == b"PAR1"))
    ]
    if not chosen and not may_lack:
        chosen = [name for name, suffix in suffixes.items() if suffix in VARIABLE_FORMATS]
    left_out = sorted(set(visible) - set(chosen))
    if not chosen and not may_lack:
        found = f" It holds {name_some(left_out)}; name such a file itself." if left_out else ""
        raise InputError(
            f"{label} has no data files ({', '.join(sorted(FORMATS | VARIABLE_FORMATS))}).{found}"
        )
    if left_out:
        log.info("%s: left out %s, which are not data files.", label, name_some(left_out))
    return chosen
