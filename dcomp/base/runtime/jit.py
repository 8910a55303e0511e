"""The one place that holds numba's options."""

import contextlib
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast, overload

import numba

from dcomp.base.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, fastmath: bool = False, inline: bool = False) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, fastmath: bool = False, inline: bool = False) -> Any:
    """Compile a function on its first call, and keep the machine code on disk.

    Kernels release the GIL and start no threads: Dask supplies the parallelism, and numba's own
    can abort under Dask's threads.
    """

    def compile_lazily(plain: Function) -> Function:
        compiled = numba.njit(
            nogil=True, error_model="numpy", fastmath=fastmath, inline="always" if inline else "never"
        )(plain)
        # With a read-only install and no writable home there is nowhere to cache.
        with contextlib.suppress(RuntimeError):
            compiled._cache = KernelCache(cast(FunctionType, plain))
        return cast(Function, compiled)

    return compile_lazily if function is None else compile_lazily(function)
