"""Keeping credentials out of messages, logs, manifests and records."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

SECRET_NAME = re.compile(
    r"secret|token|passw|credential|connection_string|authorization|(^|_)key(_id)?$", re.IGNORECASE
)
# Azure writes container@account, which has no colon and is no secret. The ? of a glob such as
# day-?/year=2020 starts no query. Each is found on its own, because a URL's path may hold spaces.
_LOGIN = r"(?<=://)[^/{end}]*:[^/{end}]*@"
_QUERY = r"\?(?!/[^&]*$)[^{end}]*=[^{end}]*"
_IN_A_URL = re.compile(f"{_LOGIN}|{_QUERY}".format(end=r"\n"))
# In a message, only a space or a quote tells where a URL ends.
_IN_A_MESSAGE = re.compile(_LOGIN.format(end=r"\s") + "|" + _QUERY.format(end=r"\s\"'"))
# A shorter value would match ordinary words.
_SHORTEST_SECRET = 8


def without_credentials(url: str) -> str:
    """One whole URL, without its password and its query."""
    return _IN_A_URL.sub("", url) if "://" in url else url


def redact(text: str, storage_options: Mapping[str, Any] | None = None) -> str:
    """A message without the credentials of its URLs, and with the secrets of environment and options masked."""
    for _, secret in (*secrets_in(os.environ), *secrets_in(storage_options or {})):
        if isinstance(secret, str) and len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _IN_A_MESSAGE.sub("", text) if "://" in text else text


def secrets_in(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The settings, at any depth, whose names say that they hold a credential."""
    for name, value in settings.items():
        if SECRET_NAME.search(name):
            yield name, value
        if isinstance(value, Mapping):
            yield from secrets_in(value)
