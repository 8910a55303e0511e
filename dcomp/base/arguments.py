"""NumPy's numbers as arguments. They overflow, and are no JSON, so the public API turns them into Python's."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

Public = TypeVar("Public", bound=Callable[..., Any])

# A longer list holds data, not settings.
_LONGEST = 64


def plain_numbers(public: Public) -> Public:
    """Decorates a function, or a class for its constructor and its public methods."""
    if not isinstance(public, type):

        @functools.wraps(public)
        def with_plain_numbers(*arguments: Any, **options: Any) -> Any:
            return public(*map(_plain, arguments), **{name: _plain(each) for name, each in options.items()})

        return cast(Public, with_plain_numbers)

    inherited = {name: getattr(public, name) for name in ("set_params",) if hasattr(public, name)}
    for name, member in (inherited | vars(public)).items():
        if name == "__init__" or not name.startswith("_"):
            if isinstance(member, classmethod):
                setattr(public, name, classmethod(plain_numbers(member.__func__)))
            elif inspect.isfunction(member):
                setattr(public, name, plain_numbers(member))
    return cast(Public, public)


def _plain(value: Any, depth: int = 2) -> Any:
    """A container without NumPy's numbers stays the same object, which scikit-learn's `clone` insists on."""
    # By name, since the command line starts without importing NumPy.
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        return value.item() if value.dtype.kind in "biuf" else value
    if not depth or type(value) not in (list, tuple, dict) or len(value) > _LONGEST:
        return value
    before = list(value.values() if isinstance(value, dict) else value)
    after = [_plain(each, depth - 1) for each in before]
    if all(old is new for old, new in zip(before, after, strict=True)):
        return value
    return dict(zip(value, after, strict=True)) if isinstance(value, dict) else type(value)(after)
