"""Keeping credentials out of messages, logs, manifests and records."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

SECRET_NAME = re.compile(
    r"secret|token|passw|credential|connection_string|authorization|(^|_)key(_id)?$", re.IGNORECASE
)
# Azure writes container@account, which has no colon and is no secret.
_LOGIN = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@")
# Found apart from its URL, whose path may hold spaces. In a glob such as day-?/year=2020 it is no query.
_QUERY = re.compile(r"\?[^\s\"'/=]*=[^\s\"']*")
# A shorter value would match ordinary words.
_SHORTEST_SECRET = 8


def without_credentials(text: str) -> str:
    """The text without the passwords and query strings of its URLs."""
    return _QUERY.sub("", _LOGIN.sub("", text)) if "://" in text else text


def redact(text: str, storage_options: Mapping[str, Any] | None = None) -> str:
    """Like `without_credentials`, and with the secrets of the environment and the options masked."""
    for _, secret in (*secrets_in(os.environ), *secrets_in(storage_options or {})):
        if isinstance(secret, str) and len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return without_credentials(text)


def secrets_in(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The settings, at any depth, whose names say that they hold a credential."""
    for name, value in settings.items():
        if SECRET_NAME.search(name):
            yield name, value
        if isinstance(value, Mapping):
            yield from secrets_in(value)
