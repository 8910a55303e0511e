"""Stopping the writes of a graph that has failed.

When a task fails, or the user interrupts, Dask raises at once and leaves the other tasks running. If the
caller then removed their folder, a late task could write into it again. So tasks write inside a fence, and
the caller closes the fence before it removes anything.
"""

import contextlib
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator

from dcomp.base.runtime.tasks import current_client
from dcomp.errors import DcompError

_SECONDS_BETWEEN_CHECKS = 0.02

# Each process has its own copy of these.
_lock = threading.Lock()
_closed: set[str] = set()
_inside: Counter[str] = Counter()


class Fence:
    """A name that the caller and its tasks share. Every copy of it, in any process, is the same fence."""

    def __init__(self) -> None:
        self._name = uuid.uuid4().hex

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Run the block, unless the fence is closed."""
        with _lock:
            if self._name in _closed:
                raise DcompError("This task belongs to work that has already failed, so it writes nothing.")
            _inside[self._name] += 1
        try:
            yield
        finally:
            with _lock:
                _inside[self._name] -= 1
                if not _inside[self._name]:
                    del _inside[self._name]

    def close(self) -> None:
        """Let no task enter from now on, and wait for those inside, here and on every worker in reach."""
        while _close_here(self._name) | _close_on_workers(self._name):
            time.sleep(_SECONDS_BETWEEN_CHECKS)


def _close_here(name: str) -> bool:
    """Close the fence in this process, and tell whether a task is still inside."""
    with _lock:
        _closed.add(name)
        return name in _inside


def _close_on_workers(name: str) -> bool:
    # The failure may be the loss of the cluster itself, and that first error is the one to report.
    with contextlib.suppress(Exception):
        client = current_client()
        if client and client.status == "running":
            return any(client.run(_close_here, name, on_error="ignore").values())
    return False
