"""Keeping kernels' machine code on disk, for as long as all that went into it is unchanged.

A kernel's machine code includes the kernels that it calls and the values of the constants that it names, but
numba's own cache watches only the kernel's file. This one is keyed on all of them. It also reads folders that
cannot be written, such as those of an image, which numba's passes over. It keeps no index, which two processes
could garble, but one file for each kernel and signature:

    MODULE.KERNEL.PYTHON.SOURCES.SIGNATURE.kernel

The cache is only ever a saving: where it cannot be read or written, the kernel is compiled.

numba has no public way to save machine code. `Dispatcher._cache`, `CompileResult._reduce` and `_rebuild` are
private, so pyproject.toml allows no numba that is newer than the tests have seen.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_SUFFIX = "kernel"


class KernelCache(NullCache):  # type: ignore[misc]
    """Raises RuntimeError for a function that has no source file."""

    def __init__(self, function: FunctionType) -> None:
        self._function, self._source = function, Path(inspect.getfile(function)).absolute()
        if not self._source.is_file():
            raise RuntimeError(f"{function.__qualname__} has no source file.")
        # Read now, because an upgrade may replace the file while this process still runs the old code.
        _digest_of_file(inspect.getfile(function))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        key = self._key(sig, target_context.codegen())
        for folder in filter(None, [self._writable, *filter(_is_read_only, self._folders)]):
            # Unpickling can raise nearly anything.
            with contextlib.suppress(Exception):
                checksum, content = pickle.loads((folder / self._name(key)).read_bytes())
                # Damaged machine code would crash the process, or give wrong results.
                if hashlib.sha256(content).digest() == checksum:
                    saved_key, machine_code = pickle.loads(content)
                    if saved_key == key:
                        _log("loaded from", folder / self._name(key))
                        return CompileResult._rebuild(target_context, *machine_code)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        # Dynamic globals are addresses in this process.
        if self._writable is None or cres.library.has_dynamic_globals:
            return
        key, draft = self._key(sig, cres.codegen), self._writable / f"{uuid.uuid4().hex}.part"
        content = dumps((key, cres._reduce()))
        with contextlib.suppress(OSError):
            try:
                draft.write_bytes(pickle.dumps((hashlib.sha256(content).digest(), content)))
                os.replace(draft, self._writable / self._name(key))
            finally:
                draft.unlink(missing_ok=True)
            _log("saved to", self._writable / self._name(key))
            for path in self._writable.iterdir():
                if self._is_stale(path.name):
                    path.unlink(missing_ok=True)

    @functools.cached_property
    def _folders(self) -> list[Path]:
        """numba's folders, in its order: under $NUMBA_CACHE_DIR, beside the source, and in the user's cache."""
        package = self._source.parent
        own = f"{package.name}_{hashlib.sha1(bytes(package), usedforsecurity=False).hexdigest()}"
        named = [Path(numba.config.CACHE_DIR, own)] if numba.config.CACHE_DIR else []
        return [*named, package / "__pycache__", Path(user_cache_dir("numba", appauthor=False), own)]

    @functools.cached_property
    def _writable(self) -> Path | None:
        for folder in self._folders:
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                if not _is_read_only(folder):
                    return folder
        return None

    @functools.cached_property
    def _stem(self) -> list[str]:
        """Found on first use, since a kernel may name what its module defines further down."""
        options = _digest_of_file(str(Path(__file__).with_name("jit.py")))
        sources = _short_digest(
            [numba.__version__, options, *sorted(set(_ingredients(self._function, set())))]
        )
        return [self._source.stem, self._function.__name__, str(sys.implementation.cache_tag), sources]

    def _key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        """As in numba: the signature, the processor, the bytecode and the values of a closure."""
        cells = tuple(cell.cell_contents for cell in self._function.__closure__ or ())
        parts = self._function.__code__.co_code, dumps(cells) if cells else b""
        return sig, codegen.magic_tuple(), tuple(hashlib.sha256(part).hexdigest() for part in parts)

    def _name(self, key: Any) -> str:
        return ".".join([*self._stem, _short_digest(key), _SUFFIX])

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


def _log(event: str, path: Path) -> None:
    if numba.config.DEBUG_CACHE:
        print(f"[cache] data {event} {path}")


def _is_read_only(folder: Path) -> bool:
    return not os.access(folder, os.W_OK)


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
