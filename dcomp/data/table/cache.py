"""Work on a table that many steps read again: held in memory if it fits, or else in scratch files.

A method turns each block into a dict of arrays, once. Each dict becomes a `Piece`, and each later step is a
task for each piece:

    with cache_blocks(table, "hold-rows", prepare, n_bytes=24 * table.n_rows) as cache:
        for step in range(100):
            total = compute(tree_reduce("sum", sum, cache.map("gradient", gradient, Shared(point, "point").node())))

Where the pieces lie changes no result.
"""

import contextlib
import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray

from dcomp.base.runtime.resources import thread_count, worker_memory
from dcomp.base.runtime.tasks import compute, current_client, task
from dcomp.base.storage.files import read_ranges
from dcomp.base.storage.scratch import Scratch, TemporaryFiles, check_whole, workers_see_scratch
from dcomp.base.storage.shared import Shared, keep
from dcomp.data.table.base import Table
from dcomp.data.table.graph import keep_blocks, map_blocks

Prepare = Callable[..., Mapping[str, Any]]
Positions = NDArray[np.integer]

_SHARE_OF_MEMORY = 1 / 3
# A range of a local file that is so long is mapped, which spares a copy into new memory.
_BYTES_TO_MAP = 2**22


class Piece(ABC):
    """One cached dict. Its arrays must not be changed, and may be read-only."""

    in_memory: bool

    @abstractmethod
    def __getitem__(self, name: str) -> Any:
        """A whole array, or another value of the dict."""

    @abstractmethod
    def ranges(self, name: str, starts: Positions, ends: Positions) -> NDArray[Any]:
        """An array's rows from each start to its end, joined. From a file, only those bytes are read."""


class _HeldPiece(Piece):
    in_memory = True

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def ranges(self, name: str, starts: Positions, ends: Positions) -> NDArray[Any]:
        array = self._values[name]
        if len(starts) == 1:
            return np.asarray(array[starts[0] : ends[0]])
        return np.concatenate([array[:0], *map(array.__getitem__, map(slice, starts, ends))])

    def __sizeof__(self) -> int:
        """Workers decide by this when to spill, and the scheduler where to run a task."""
        return sum(value.nbytes for value in self._values.values() if isinstance(value, np.ndarray))


class _ArrayHeader(NamedTuple):
    """Where an array begins in its file, and its form."""

    offset: int
    dtype: str
    shape: tuple[int, ...]


class _StoredPiece(Piece):
    """The arrays lie in one file, as raw bytes. The dict's other values stay in this object."""

    in_memory = False

    def __init__(self, values: Mapping[str, Any], files: TemporaryFiles) -> None:
        # Each attempt has a file of its own, because a worker that was given up for dead may still write.
        file_name = uuid.uuid4().hex
        self._fs, self._path = files.fs, f"{files.path}/{file_name}"
        self._places: dict[str, _ArrayHeader] = {}
        self.others = {name: value for name, value in values.items() if not isinstance(value, np.ndarray)}
        with files.create(file_name) as file:
            for name, array in values.items():
                if name not in self.others:
                    self._places[name] = _ArrayHeader(file.tell(), array.dtype.str, array.shape)
                    file.write(array.ravel().view(np.uint8).data)

    def __getitem__(self, name: str) -> Any:
        if name in self.others:
            return self.others[name]
        return self.ranges(name, np.array([0]), np.array(self._places[name].shape[:1]))

    def ranges(self, name: str, starts: Positions, ends: Positions) -> NDArray[Any]:
        offset, dtype, shape = self._places[name]
        row_bytes = np.dtype(dtype).itemsize * math.prod(shape[1:])
        wanted = starts < ends  # HTTP has no way to ask for a range of no bytes.
        firsts, lasts = (offset + row_bytes * rows[wanted].astype(np.int64) for rows in (starts, ends))
        if (
            len(firsts) == 1
            and lasts[0] - firsts[0] >= _BYTES_TO_MAP
            and isinstance(self._fs, LocalFileSystem)
        ):
            check_whole(self._path, self._fs.size(self._path), int(lasts[0]))
            mapped = np.memmap(self._path, np.uint8, "r", int(firsts[0]), int(lasts[0] - firsts[0]))
            return np.frombuffer(mapped, dtype).reshape(-1, *shape[1:])
        content = read_ranges(self._fs, self._path, firsts.tolist(), lasts.tolist())
        check_whole(self._path, len(content), int((lasts - firsts).sum()))
        return np.frombuffer(content, dtype).reshape(-1, *shape[1:])


class Cache:
    """The pieces of a table, in its order. It can be sent to a task that builds graphs of its own."""

    def __init__(self, held: Sequence[Delayed] = (), stored: Sequence[_StoredPiece] = ()) -> None:
        self.held, self._stored = list(held), list(stored)
        n_groups = min(len(stored), thread_count())
        self._groups = _in_runs(self._stored, n_groups)
        # Values that stayed with the pieces may be large, so they go to the workers once for each graph.
        share = any(piece.others for piece in stored)
        self._group_nodes = [Shared(group, "pieces").node() for group in self._groups] if share else []

    def map(self, name: str, function: Callable[..., Any], *args: Any) -> list[Delayed]:
        """For each piece, in order, one task that calls `function(piece, *args)`."""
        if self.held:
            return [task(name, function, piece, *args) for piece in self.held]
        return [task(name, partial(function, piece), *args) for piece in self._stored]

    def groups(self, name: str) -> list[tuple[Sequence[int], Delayed]]:
        """A run of pieces for each thread, for a graph of many steps: their numbers, and a task that lists them.

        On a cluster, each run's pieces are brought to one worker, which spares the scheduler most tasks.
        """
        if self.held and current_client():
            runs = _in_runs(self.held, min(len(self.held), thread_count()))
            nodes = keep([task(name, list, run) for run in runs])
        else:
            nodes = self.map_groups(name, list)
        return list(zip(_in_runs(range(len(self.held) or len(self._stored)), len(nodes)), nodes, strict=True))

    def gather(self, name: str, function: Callable[..., Any], *args: Any) -> Delayed:
        """One task that calls `function(list of all pieces, *args)`."""
        if self.held:
            return task(name, function, self.held, *args)
        return task(name, partial(function, self._stored), *args)

    def map_groups(self, name: str, function: Callable[..., Any], *args: Any) -> list[Delayed]:
        """As few tasks as keep all threads busy, each calling `function(list of pieces, *args)`.

        It suits steps that read little of each piece. Any worker can read any file, so files are dealt into
        one group for each thread. A piece in memory lies on one worker, and is a group of its own.
        """
        if self.held:
            return [task(name, function, [piece], *args) for piece in self.held]
        if self._group_nodes:
            return [task(name, function, group, *args) for group in self._group_nodes]
        return [task(name, partial(function, group), *args) for group in self._groups]


def _in_runs(values: Sequence[Any], n_runs: int) -> list[list[Any]]:
    return [
        list(values[len(values) * at // n_runs : len(values) * (at + 1) // n_runs]) for at in range(n_runs)
    ]


@contextlib.contextmanager
def cache_blocks(
    table: Table, name: str, prepare: Prepare, *args: Any, n_bytes: float, carried: Sequence[str] = ()
) -> Iterator[Cache]:
    """Cache `prepare(block, *args)` for each block. `n_bytes` is about the size of all results together."""
    if stays_in_memory(n_bytes):
        yield Cache(keep_blocks(table, name, partial(_hold, prepare), *args, carried=carried))
        return
    with Scratch() as scratch:
        store = partial(_store, scratch.files, prepare)
        yield Cache(stored=compute(map_blocks(table, name, store, *args, carried=carried)))


@contextlib.contextmanager
def cache_parts(
    parts: Sequence[Any], name: str, prepare: Prepare, *args: Any, n_bytes: float, title: str = ""
) -> Iterator[Cache]:
    """Cache `prepare(part, *args)` for the results of other tasks, such as those of a shuffle."""
    if stays_in_memory(n_bytes):
        yield Cache(keep([task(name, partial(_hold, prepare), part, *args) for part in parts], title))
        return
    with Scratch() as scratch:
        store = partial(_store, scratch.files, prepare)
        yield Cache(stored=compute([task(name, store, part, *args) for part in parts], title))


def stays_in_memory(n_bytes: float) -> bool:
    # Workers that share no scratch space spill what they hold to their own disks.
    return n_bytes <= _SHARE_OF_MEMORY * worker_memory() * thread_count() or not workers_see_scratch()


def _hold(prepare: Prepare, *args: Any) -> Piece:
    return _HeldPiece(prepare(*args))


def _store(files: TemporaryFiles, prepare: Prepare, *args: Any) -> Piece:
    return _StoredPiece(prepare(*args), files)
