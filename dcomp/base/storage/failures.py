"""Failures of a disk or an object store, told apart in the same way for every provider.

None of them is an `InputError`, so the command line exits with status 1, and a scheduler tries again.
"""

import contextlib
import errno
import os
from collections.abc import Iterator

from fsspec import AbstractFileSystem

from dcomp.base.storage.files import StorageOptions, Url
from dcomp.base.storage.redaction import redact
from dcomp.errors import DcompError

# Their errors share no base class.
_PROVIDERS = {"aiobotocore", "aiohttp", "azure", "botocore", "fsspec", "gcsfs", "google"}
_EXPIRED = ("ExpiredToken", "InvalidToken", "TokenRefreshRequired")


class StorageError(DcompError):
    """The disk or the object store refused or failed."""


class DeniedError(StorageError):
    """The credentials do not allow it."""


class MissingFileError(StorageError):
    """A file, or the bucket that should hold it, is not there."""


class FullError(StorageError):
    """There is no room left."""


class ExistsError(StorageError):
    """A file was to be created, and is there already or is being written."""


class UnsupportedError(StorageError):
    """The server does not take the request as it was made."""


@contextlib.contextmanager
def explained(action: str, url: str, storage_options: StorageOptions = None) -> Iterator[None]:
    """Turn a failure of the storage into an error that says what to check."""
    try:
        yield
    except Exception as error:
        if not is_storage_failure(error):
            raise
        kind, advice = _diagnosis(error)
        # A library that wraps the server's answer often has only the path to say itself.
        worded = _root(error) if isinstance(error, FileNotFoundError) and not is_missing(error) else error
        text = str(getattr(worded, "strerror", None) or worded).partition("\nRequestId")[0]
        cause = " ".join(text.split()).rstrip(".") or type(error).__name__
        # The original is not chained, because its text may hold a signed URL.
        raise kind(redact(f"Cannot {action} {url}: {cause}. {advice}", storage_options)) from None


def kind_of(filesystem: AbstractFileSystem, path: str, url: Url) -> str | None:
    """What is at a path: "file", "directory", or None. fsspec's `isfile` takes a server's failure for absence."""
    with contextlib.suppress(MissingFileError), explained("read", os.fspath(url)):
        try:
            return str(filesystem.info(path)["type"])
        except FileNotFoundError as error:
            # Absence is the usual answer, and a message would search the environment for secrets to mask.
            if not is_missing(error):
                raise
    return None


def is_storage_failure(error: BaseException) -> bool:
    if isinstance(error, DcompError) or _library(error) == "distributed":
        return False
    if type(error) in (RuntimeError, ValueError):
        # adlfs wraps Azure's errors in these.
        return _library(_root(error)) == "azure"
    return isinstance(error, OSError) or _library(error) in _PROVIDERS


def is_missing(error: BaseException) -> bool:
    """Whether the file is really absent. fsspec says so of a web server that is down or that refuses, too."""
    unanswered = _library(_root(error)) == "aiohttp" and _status(error) is None
    return (
        isinstance(error, FileNotFoundError | NotADirectoryError)
        and _status(error) in (None, 404, 410)
        and not unanswered
    )


def is_lasting(error: BaseException) -> bool:
    """Whether asking again would fail again: the file is absent, or the credentials are wrong or missing."""
    return _diagnosis(error)[0] in (MissingFileError, DeniedError) or "NoCredentials" in type(error).__name__


def _diagnosis(error: BaseException) -> tuple[type[StorageError], str]:
    status = _status(error)
    if is_missing(error) or status == 404:
        return MissingFileError, "Check the address, and that the bucket exists."
    if status == 401 or any(code in str(_root(error)) for code in _EXPIRED):
        return StorageError, "The credentials are missing or have expired. Renew them, and run it again."
    # gcsfs keeps nothing of a 403 but this word.
    if status == 403 or isinstance(error, PermissionError) or str(error).startswith("Forbidden: "):
        return DeniedError, "Check the credentials and their permissions."
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return FullError, "Free some space, and run it again."
    if status in (409, 412) or isinstance(error, FileExistsError):
        return ExistsError, "Check what is there, and whether another program is writing it."
    if status in (405, 501):
        return UnsupportedError, f"The server answered {status}: it does not offer this. Check the address."
    if status == 400:
        # S3 says no more than this of an expired token, if the request was for a file's size.
        return (
            UnsupportedError,
            "If the credentials have expired, renew them. Otherwise check the address and region.",
        )
    if status is not None and (status in (408, 429) or status >= 500):
        return StorageError, f"The server answered {status}, which usually passes. Run it again later."
    return StorageError, "Check the address, the credentials and that the storage is up."


def _status(error: BaseException) -> int | None:
    """The HTTP status behind an error, by its name in Azure's, aiohttp's, gcsfs's and botocore's errors."""
    root = _root(error)
    if _library(root) not in _PROVIDERS:
        return None
    response = getattr(root, "response", None)
    if isinstance(response, dict):
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")  # type: ignore[no-any-return]
    found = (getattr(root, name, None) for name in ("status_code", "status", "code"))
    return next((status for status in found if isinstance(status, int)), None)


def _root(error: BaseException) -> BaseException:
    """The provider's own error behind this one, or else this one."""
    cause: BaseException | None = error
    while cause is not None and _library(cause) not in _PROVIDERS:
        cause = cause.__cause__
    return cause or error


def _library(error: BaseException) -> str:
    return type(error).__module__.partition(".")[0]
