"""Files that a store has taken in, and that their folder or their Delta table no longer has."""

import posixpath
from collections.abc import Sequence

from dcomp.errors import DcompError, name_some, warn
from dcomp.io import lakes
from dcomp.storage.failures import explained
from dcomp.store.fingerprints import Fingerprint
from dcomp.store.manifest import Source
from dcomp.store.sieve import Sieve


def dropped_by_delta(unlisted: Sequence[Source], files: Sequence[Fingerprint], sieve: Sieve) -> list[Source]:
    """Those of the `unlisted` that the Delta tables behind `files` have overwritten, merged or deleted."""
    dropped = []
    for folder, file in _delta_tables(files).items():
        url = file.url.removesuffix(file.file.path[len(folder) :])
        inside = [each for each in unlisted if each.url and each.url.startswith(sieve.hidden(f"{url}/"))]
        if not inside:
            continue
        # The inputs may name only a part of the table, and its other parts stay.
        with explained("list", url):
            current = {url + path[len(folder) :] for path in lakes.delta_files(file.file.fs, folder, url)}
        # Or a slow run would add a file beside the one that a rival has taken in as its successor.
        if any(
            each.url.startswith(f"{url}/") and each.url not in current for each in files if each.file.snapshot
        ):
            raise DcompError(f"The Delta table {url} changed while it was being read. Run it again.")
        current = set(map(sieve.hidden, current))
        dropped += [each for each in inside if each.url not in current]
    return dropped


def warn_of_rewritten(unlisted: Sequence[Source], fresh: Sequence[Fingerprint], sieve: Sieve) -> None:
    """Spark and its kin write a partition again under new names, which looks like new rows."""
    folders = {sieve.hidden(posixpath.dirname(each.url)): each for each in fresh if not each.file.streamed}
    beside = [each for each in unlisted if each.rows and posixpath.dirname(each.url or "?/") in folders]
    present = set()
    for url in {posixpath.dirname(str(each.url)) for each in beside}:
        file = folders[url].file
        with explained("list", url):
            paths = file.fs.ls(posixpath.dirname(file.path), detail=False)
        present |= {f"{url}/{sieve.hidden(posixpath.basename(path))}" for path in paths}
    if gone := [each.url for each in beside if each.url not in present]:
        warn(
            f"The store has the rows of {name_some(gone, 3)}, which the folder no longer has, and new files have "
            "appeared there. If those hold the same answers, they now count twice. To make the store equal its "
            "sources, pass `mirror=True`."
        )


def _delta_tables(files: Sequence[Fingerprint]) -> dict[str, Fingerprint]:
    """The path of each table, with one of its files."""
    folders = {each.file.snapshot: each for each in files if each.file.snapshot}
    return {
        lakes.without_keys(each.file.fs._strip_protocol(folder)).rstrip("/"): each
        for folder, each in folders.items()
    }
