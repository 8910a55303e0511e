"""Values that many tasks need: those from the caller's memory, and results that are kept."""

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import dask.base
import fsspec
from dask.delayed import Delayed

from dcomp.base.runtime.tasks import compute, current_client, task
from dcomp.base.storage.scratch import Scratch, check_whole, workers_see_scratch

_LARGEST_IN_GRAPH = 500_000


class Shared:
    """One graph node for a value, however many tasks use it.

    On a cluster, a large value goes through scratch space instead of the scheduler. The copy there
    lasts as long as this object or one of its nodes: keep either while a persisted result needs it.
    """

    def __init__(self, value: Any) -> None:
        self.value = value
        self._copies: dict[str | None, tuple[Callable[[], Any], Delayed]] = {}

    def node(self) -> Delayed:
        return self._copy()[1]

    def getter(self) -> Callable[[], Any]:
        """What the node calls, for a task that cannot depend on other tasks."""
        return self._copy()[0]

    def _copy(self) -> tuple[Callable[[], Any], Delayed]:
        client = current_client()
        owner = client.id if client else None
        if owner not in self._copies:
            spill = client and _pickled_size(self.value) > _LARGEST_IN_GRAPH and workers_see_scratch()
            get = _spill(self.value) if spill else _Held(self.value)
            self._copies[owner] = get, task("share", get)
        return self._copies[owner]

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.value,)


def keep(tasks: list[Delayed], title: str = "") -> list[Delayed]:
    """Run tasks once for many graphs. Their results stay where they were made."""
    if current_client():
        return list(dask.base.persist(*tasks, optimize_graph=False))
    return [Shared(result).node() for result in compute(tasks, title)]


def _pickled_size(value: Any) -> int:
    buffers: list[pickle.PickleBuffer] = []
    header = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(header) + sum(memoryview(buffer).nbytes for buffer in buffers)


class _Held:
    """Hides a value from Dask, which would search lists and dataclasses for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


class _Spilled:
    """Loads a value from scratch space. Only the caller's copy keeps the folder alive."""

    def __init__(
        self, fs: fsspec.AbstractFileSystem, path: str, size: int, folder: Scratch | None = None
    ) -> None:
        self.fs, self.path, self.size, self.folder = fs, path, size, folder

    def __call__(self) -> Any:
        with self.fs.open(self.path, "rb") as file:
            try:
                return pickle.load(file)
            except (EOFError, pickle.UnpicklingError):
                check_whole(self.path, self.fs.size(self.path), self.size)
                raise

    def __reduce__(self) -> tuple[Any, ...]:
        return _Spilled, (self.fs, self.path, self.size)


def _spill(value: Any) -> _Spilled:
    folder = Scratch()
    with folder.files.create("value") as file:
        cloudpickle.dump(value, file, protocol=5)
        size = file.tell()
    return _Spilled(folder.fs, f"{folder.path}/value", size, folder)
