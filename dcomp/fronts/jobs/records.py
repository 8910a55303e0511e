"""What goes into a run's record besides its results, what must stay out of it, and what a later run learns from it."""

import contextlib
import glob
import importlib.metadata
import platform
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from dcomp.base.runtime.build import BUILD
from dcomp.base.storage.failures import explained, kind_of
from dcomp.base.storage.files import StorageOptions, locate
from dcomp.base.storage.redaction import redact
from dcomp.data.io.input_file import InputFile
from dcomp.data.store.fingerprints import content_id, fingerprint
from dcomp.data.store.format.manifest import Manifest
from dcomp.data.store.sieve import Sieve
from dcomp.errors import DcompWarning, InputError
from dcomp.fronts.jobs.gate import held_out_by
from dcomp.fronts.jobs.job_file import Job, with_keys
from dcomp.fronts.jobs.publishing import Record
from dcomp.fronts.jobs.quarantine import Quarantine, rows_used_by
from dcomp.fronts.jobs.steps import Step

_PACKAGES = ("dask", "distributed", "fsspec", "numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


def package_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"dcomp": BUILD, "python": platform.python_version(), **versions}


def content_fingerprint(manifest: Manifest) -> str:
    """Stands for the sources' content and the rows that are left of it. It takes no pass over the store."""
    sources = sorted(f"{each.id} {each.rows}\n" for each in manifest.sources)
    return content_id(line.encode() for line in [*sources, str(manifest.n_rows)])


def hidden(value: Any, sieve: Sieve) -> Any:
    """A part of a record, without the ids that were erased."""
    if isinstance(value, dict):
        return {key: hidden(each, sieve) for key, each in value.items()}
    if isinstance(value, list):
        return [hidden(each, sieve) for each in value]
    return sieve.hidden(value) if isinstance(value, str) else value


def for_the_record(message: str, job: Job, sieve: Sieve, storage_options: StorageOptions) -> str:
    """The message without credentials and erased ids. Paths start at the store, the output or an input."""
    message = redact(with_keys(message), storage_options)
    places = [job.store, job.output, *(each.source for each in job.inputs)]
    for parent in sorted({place.rstrip("/").rpartition("/")[0] for place in places}, key=len, reverse=True):
        if "/" in parent.strip("/"):
            message = message.replace(f"{parent}/", "")
    # Word by word first, so that the rest stays readable. An id may have spaces, though.
    return sieve.hidden(" ".join(map(sieve.hidden, message.split(" "))))


@contextlib.contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """The list gets each warning, even one of dcomp's that the caller has silenced. The caller gets it at once."""
    noted: list[str] = []
    filters, show = list(warnings.filters), warnings.showwarning

    def note(message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: Any) -> None:
        if str(message) in noted:
            return
        noted.append(str(message))
        with warnings.catch_warnings():
            warnings.filters, warnings.showwarning = filters, show
            warnings.warn_explicit(message, category, filename, lineno)

    with warnings.catch_warnings(action="always", category=DcompWarning):
        warnings.showwarning = note  # type: ignore[assignment]
        yield noted


class SideFiles:
    """Keeps in `hashes` a hash of each file, glob or folder, other than the store, that the results depend on."""

    def __init__(self, storage_options: StorageOptions) -> None:
        self.storage_options = storage_options
        self.hashes: dict[str, str] = {}
        self._seen: dict[tuple[str | None, str | None], str] = {}

    def refresh(self, addresses: Iterable[str | None]) -> None:
        for address in filter(None, addresses):
            found = fingerprint(self._list(address), self._seen)
            self._seen |= {(file.url, file.stamp): file.id for file in found}
            # A picture is found by its name, so names count as content.
            self.hashes[address] = content_id(f"{file.file.name} {file.id}\n".encode() for file in found)

    def _list(self, address: str) -> list[InputFile]:
        with explained("read", address, self.storage_options):
            fs, path = locate(address, self.storage_options)
            fs.invalidate_cache()
            if kind_of(fs, path, address) == "file":
                paths = [path]
            else:
                paths = [
                    file
                    for each in (fs.glob(path) if glob.has_magic(path) else [path])
                    for file in fs.find(each)
                ]
        if not paths:
            raise InputError(f"{address}: no such file or folder.")
        streamed = address.startswith(("http://", "https://"))
        return [
            InputFile(each, each, each.rpartition("/")[2], fs, each, 0, streamed=streamed)
            for each in sorted(paths)
        ]


def may_start_warm(step: Step, record: Record, previous: Record, quarantine: Quarantine) -> bool:
    """Whether only new rows have come since. Otherwise, answers that are no longer wanted could keep their effect."""
    now, before, sieve = record["parameters"], previous["parameters"], Sieve.of(quarantine.manifest)
    keys = ("exclude_raters", "where", "cap_repeats", *["today"] * bool(step.last_days))
    side_files = [sieve.hidden(url) for url in step.side_files if step.run == "train"]
    return (
        sum(source.rows for source in quarantine.accepted) == rows_used_by(previous)
        and all(before.get(key) == now.get(key) for key in keys)
        and hidden(step.model_dump(mode="json", exclude_none=True), sieve) in before["steps"]
        and held_out_by(before) == held_out_by(now)
        and all(previous["side_files"].get(url) == record["side_files"][url] for url in side_files)
    )
