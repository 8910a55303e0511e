"""Keeping kernels' machine code on disk, for as long as all that went into it is unchanged.

A kernel's machine code includes the kernels that it calls and the values of the constants that it names, but
numba's own cache watches only the kernel's file. This one is keyed on all of them. It uses numba's folders and
its way of saving machine code, with one file for each kernel and signature:

    MODULE.KERNEL.PYTHON.SOURCES.SIGNATURE.kernel

The cache is only ever a saving: where it cannot be read or written, the kernel is compiled.
"""

import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile

_SUFFIX = "kernel"


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Raises RuntimeError if no folder can be written."""

    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        self._cache_file = _KernelFiles(self.cache_path, function)
        # Read now, because an upgrade may replace the file while this process still runs the old code.
        _digest_of_file(inspect.getfile(function))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Unpickling can raise nearly anything.
        with contextlib.suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _KernelFiles(IndexDataCacheFile):  # type: ignore[misc]
    """It keeps no index, which two processes that compile different signatures could garble."""

    def __init__(self, folder: str, function: FunctionType) -> None:
        super().__init__(folder, function.__name__, None)
        self._folder, self._function, self._source = Path(folder), function, Path(inspect.getfile(function))

    @functools.cached_property
    def _stem(self) -> list[str]:
        """Found on first use, since a kernel may name what its module defines further down."""
        options = _digest_of_file(str(Path(__file__).with_name("jit.py")))
        sources = _short_digest(
            [numba.__version__, options, *sorted(set(_ingredients(self._function, set())))]
        )
        return [self._source.stem, self._function.__name__, str(sys.implementation.cache_tag), sources]

    def _name(self, key: Any) -> str:
        """numba's key is the signature and the processor."""
        return ".".join([*self._stem, _short_digest(key), _SUFFIX])

    def load(self, key: Any) -> Any:
        checksum, content = self._load_data(self._name(key))
        # Damaged machine code would crash the process, or give wrong results.
        if hashlib.sha256(content).digest() != checksum:
            return None
        saved_key, machine_code = pickle.loads(content)
        return machine_code if saved_key == key else None

    def save(self, key: Any, machine_code: Any) -> None:
        content = self._dump((key, machine_code))
        self._save_data(self._name(key), (hashlib.sha256(content).digest(), content))
        for path in self._folder.iterdir():
            if self._is_stale(path.name):
                path.unlink(missing_ok=True)

    def _is_stale(self, name: str) -> bool:
        """Whether a file is of an older form of this kernel, of one that is gone, or of numba's own format."""
        parts = name.split(".")
        if parts[-1] != _SUFFIX or len(parts) != len(self._stem) + 2:
            return parts[-1] in ("nbi", "nbc")
        if parts[0] != self._source.stem:
            return not self._source.with_stem(parts[0]).exists()
        return parts[1] not in self._function.__globals__ or (
            parts[:3] == self._stem[:3] and parts[3] != self._stem[3]
        )


def _ingredients(function: FunctionType, seen: set[FunctionType]) -> Iterator[str]:
    """A text for each source file and each constant that goes into a kernel, through all that it calls."""
    if function in seen:
        return
    seen.add(function)
    yield _digest_of_file(inspect.getfile(function))
    names, package = set(_names_in(function.__code__)), function.__module__.partition(".")[0]
    namespaces = [function.__globals__]
    for namespace in namespaces:
        for name in names & namespace.keys():
            value = namespace[name]
            # numba's wrappers, of kernels and of intrinsics, keep the function that they were made from.
            plain = getattr(value, "py_func", None) or getattr(value, "__wrapped__", value)
            if isinstance(value, ModuleType):
                if value.__name__.partition(".")[0] == package and not any(
                    vars(value) is each for each in namespaces
                ):
                    namespaces.append(vars(value))
            elif isinstance(plain, FunctionType) and plain.__module__.partition(".")[0] == package:
                yield from _ingredients(plain, seen)
            else:
                yield f"{namespace['__name__']}.{name} = {_as_text(value)}"
    yield f"{function.__qualname__} defaults to {_as_text(function.__defaults__)}"


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _as_text(value: object) -> str:
    """The same in every process, so never a `repr` that may hold an address."""
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_as_text, value))})"
    if isinstance(value, int | float | complex | str | bytes):
        return repr(value)
    return f"{type(value).__name__} {getattr(value, '_fields', '')}"


@functools.cache
def _digest_of_file(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _short_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
