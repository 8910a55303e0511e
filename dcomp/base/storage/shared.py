"""Values that many tasks need: those from the caller's memory, and results that are kept."""

import contextlib
import pickle
import uuid
from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from typing import Any

import cloudpickle
import dask.base
import fsspec
from dask.delayed import Delayed

from dcomp.base.runtime.tasks import compute, current_client, task
from dcomp.base.storage.scratch import Scratch, TemporaryFiles, check_whole, workers_see_scratch

_LARGEST_IN_GRAPH = 500_000


class Shared:
    """One graph node for a value, however many tasks use it. The dashboard shows it as "send-" and its `name`.

    On a cluster, a large value goes through scratch space instead of the scheduler. The copy there
    lasts as long as this object or one of its nodes: keep either while a persisted result needs it.
    """

    def __init__(self, value: Any, name: str) -> None:
        self.value, self._name = value, name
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
            self._copies[owner] = get, task(f"send-{self._name}", get)
        return self._copies[owner]

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.value, self._name)


def keep(tasks: list[Delayed], title: str = "") -> list[Delayed]:
    """Run tasks once for many graphs. Their results stay where they were made."""
    if current_client():
        return list(dask.base.persist(*tasks, optimize_graph=False))
    return [Shared(result, "result").node() for result in compute(tasks, title)]


def set_aside(
    batches: list[list[Delayed]], others: list[Delayed], name: str
) -> tuple[list[list[Delayed]], list[Any]]:
    """As `keep`, for the steps of a long computation, and also gives the value of `others`, from the same graph.

    The results go to scratch space. Then Dask forgets how they were made, and does not redo all steps so far when a
    worker is lost. Each batch lasts as long as one of its nodes.
    """
    if not current_client():
        results, values = compute([batches, others])
        return [[Shared(result, name).node() for result in batch] for batch in results], values
    if not workers_see_scratch():
        last, *kept = keep([task("collect", list, others), *chain(*batches)])
        nodes = iter(kept)
        return [list(islice(nodes, len(batch))) for batch in batches], compute(last)
    with contextlib.ExitStack() as on_failure:
        folders = [on_failure.enter_context(Scratch()) for _ in batches]
        writes = [
            [task(f"set-aside-{name}", partial(_written, folder.files), each) for each in batch]
            for folder, batch in zip(folders, batches, strict=True)
        ]
        results, values = compute([writes, others])
        on_failure.pop_all()
    return [
        [task(f"load-{name}", _Spilled(each.fs, each.path, each.size, folder)) for each in batch]
        for folder, batch in zip(folders, results, strict=True)
    ], values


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
    spilled = _written(folder.files, value)
    spilled.folder = folder
    return spilled


def _written(files: TemporaryFiles, value: Any) -> _Spilled:
    # Each attempt has a file of its own, because a worker that was given up for dead may still write.
    name = uuid.uuid4().hex
    with files.create(name) as file:
        cloudpickle.dump(value, file, protocol=5)
        return _Spilled(files.fs, f"{files.path}/{name}", file.tell())
