"""The threads and memory of the caller's cluster, or else of this machine."""

from typing import TYPE_CHECKING

import dask
import dask.system

from dcomp.base.runtime.tasks import current_client

if TYPE_CHECKING:
    from distributed import Client

_PROCESS_BYTES = 400 * 2**20


def workers_of(client: "Client") -> dict[str, int]:
    """Each worker's threads. A cluster that has none yet is given a task, which makes an adaptive one start some."""
    if not (workers := client.nthreads()):
        client.submit(int, pure=False).result()
        workers = client.nthreads()
    return dict(workers)


def thread_count() -> int:
    """How many tasks can run at once."""
    if client := current_client():
        return max(1, sum(workers_of(client).values()))
    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def machine_memory() -> int:
    """The bytes that this process may use, which in a container is the container's limit."""
    from distributed.system import MEMORY_LIMIT

    return int(MEMORY_LIMIT)


def worker_memory() -> int:
    """The bytes of memory for each thread of the smallest worker, or of this machine."""
    shares = [limit // threads for limit, threads in _workers() if limit]
    return int(min(shares, default=machine_memory() // dask.system.CPU_COUNT))


def worker_size() -> int:
    """The bytes of the largest worker, or of this machine."""
    return int(max((limit or machine_memory() for limit, _ in _workers()), default=machine_memory()))


def usable_memory(limit: int) -> int:
    """The bytes that a process with this limit has for large arrays.

    Dask pauses a worker at four fifths of its limit. The libraries, the kernels and a block of rows take their part.
    """
    return max(limit * 4 // 5 - _PROCESS_BYTES, limit // 16)


def _workers() -> list[tuple[int | None, int]]:
    """Each worker's memory limit and threads. Unless told otherwise, some releases of Dask list only five."""
    client = current_client()
    workers = client.scheduler_info(n_workers=-1)["workers"].values() if client and workers_of(client) else ()
    return [(worker["memory_limit"], worker["nthreads"]) for worker in workers]
