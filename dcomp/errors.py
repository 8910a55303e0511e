"""The errors and warnings that dcomp raises on purpose."""

import importlib
import itertools
import sys
import warnings
from collections.abc import Collection
from numbers import Integral
from types import FrameType, ModuleType


class DcompError(Exception):
    """An expected failure, with a message that is meant for the user."""


class InputError(DcompError, ValueError):
    """Bad input or wrong usage. The command line exits with status 2."""


class DcompWarning(UserWarning):
    """The work went on, but the user should know something about its result."""


def warn(message: str) -> None:
    """Warn at the caller's line, the first one outside dcomp and its `with` blocks."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("dcomp.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DcompWarning, stacklevel=level)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DcompError(f"This needs the {extra} extra, for {module}. {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    return f'Install it with: pip install ".[{extra}]", in a clone of dcomp.'


def check_type(value: object, expected: type | tuple[type, ...], what: str) -> None:
    """Name a likely slip, such as a table passed where its scores belong."""
    if not isinstance(value, expected):
        raise InputError(f"This needs {what}, not {type(value).__name__}.")


def check_count(what: str, value: object, least: int = 1, *, optional: bool = False) -> None:
    if not ((optional and value is None) or (isinstance(value, Integral) and int(value) >= least)):
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")


def name_some(ids: Collection[object], limit: int = 5) -> str:
    """The first few ids, for a message."""
    named = ", ".join(str(item) for item in itertools.islice(ids, limit))
    return named if len(ids) <= limit else f"{named} and {len(ids) - limit:,} more"
