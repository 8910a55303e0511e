"""What goes into a run's record besides its results, and what must stay out of it."""

import contextlib
import importlib.metadata
import platform
import warnings
from collections.abc import Iterator
from typing import Any

from dcomp.base.runtime.build import BUILD
from dcomp.base.storage.files import StorageOptions
from dcomp.base.storage.redaction import redact
from dcomp.data.store.sieve import Sieve
from dcomp.errors import DcompWarning
from dcomp.fronts.jobs.job_file import Job, with_keys

_PACKAGES = ("dask", "distributed", "fsspec", "numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


def package_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {"dcomp": BUILD, "python": platform.python_version(), **versions}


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
