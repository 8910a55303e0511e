"""Files that a store has taken in, and that their folder or their Delta table no longer has."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from fsspec import AbstractFileSystem

from dcomp.base.storage.failures import explained, kind_of
from dcomp.base.storage.files import StorageOptions, address_of, locate
from dcomp.base.storage.redaction import without_credentials
from dcomp.data.io import lakes
from dcomp.data.store.fingerprints import Fingerprint
from dcomp.data.store.manifest import Source
from dcomp.data.store.sieve import Sieve
from dcomp.errors import DcompError


class Place(NamedTuple):
    """What an input names, up to its first wildcard. The store records URLs without the means to reach them."""

    fs: AbstractFileSystem
    path: str
    url: str

    @classmethod
    def of(cls, source: str, storage_options: StorageOptions) -> Self:
        fs, path = locate(source, storage_options)
        path = re.sub(r"/?[^/]*[*?[].*", "", path).rstrip("/")
        return cls(fs, path, without_credentials(address_of(path, fs, source)))

    def path_of(self, url: str) -> str | None:
        """The path of a URL on the same disk or in the same bucket."""
        scheme, _, location = self.url.rpartition("://")
        root = f"{scheme}://{location.partition('/')[0]}" if scheme else ""
        below = self.url.removeprefix(root)
        reachable = url.startswith(f"{root}/") and self.path.endswith(below) and "http" not in scheme
        return self.path.removesuffix(below) + url.removeprefix(root) if reachable else None


def is_gone(places: Sequence[Place], source: Source) -> bool:
    """Whether a source's file is known to be no longer there."""
    for place in places:
        if source.url and (path := place.path_of(source.url)):
            return kind_of(place.fs, path, source.url) is None
    return False


def dropped_by_delta(
    unlisted: Sequence[Source], files: Sequence[Fingerprint], places: Sequence[Place], sieve: Sieve
) -> list[Source]:
    """Those of the `unlisted` that the Delta tables which the inputs name have overwritten, merged or deleted."""
    # A table that was emptied lists no file, so it is known by its earlier ones or by the input itself.
    tables = {each.url.rsplit("/", each.depth)[0] for each in files if each.file.snapshot}
    logs = {log for each in unlisted if (log := each.log)}
    for place in places:
        tables |= {log for log in logs if f"{log}/".startswith(f"{place.url}/")}
        tables.add(lakes.without_keys(place.url))
    dropped: dict[str, Source] = {}
    for url in sorted(tables - {each.url for each in files}):
        start = sieve.hidden(f"{url}/")
        inside = [each for each in unlisted if each.url and each.url.startswith(start)]
        fs, folder = next(((each.fs, path) for each in places if (path := each.path_of(url))), (None, ""))
        if not inside or fs is None or not kind_of(fs, f"{folder}/{lakes.DELTA_LOG}", url):
            continue
        # The inputs may name only a part of the table, and its other parts stay.
        with explained("list", url):
            current = {url + path[len(folder) :] for path in lakes.delta_files(fs, folder, url)}
        # Or a slow run would add a file beside the one that a rival has taken in as its successor.
        if any(
            each.url.startswith(f"{url}/") and each.url not in current for each in files if each.file.snapshot
        ):
            raise DcompError(f"The Delta table {url} changed while it was being read. Run it again.")
        current = set(map(sieve.hidden, current))
        dropped |= {each.id: each for each in inside if each.url not in current}
    return list(dropped.values())
