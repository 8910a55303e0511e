"""Running a workflow on the Dask cluster that its options name."""

import contextlib
from collections.abc import Iterator

import dask

from dcomp.base.runtime.cluster import connect
from dcomp.base.storage.scratch import check_scratch_in_use


def configured_scheduler() -> str | None:
    """The address in Dask's own settings, into which it reads DASK_SCHEDULER_ADDRESS."""
    address: str | None = dask.config.get("scheduler-address", None)
    return address


@contextlib.contextmanager
def on_cluster(
    scheduler: str | None = None,
    workers: int | None = None,
    wait_for_workers: int | None = None,
    timeout: float | None = None,
    scratch: str | None = None,
) -> Iterator[None]:
    """With neither `scheduler` nor `workers`, the block runs on the caller's client or on threads."""
    with (
        dask.config.set({"dcomp.scratch": scratch} if scratch else {}),
        connect(scheduler, workers, wait_for=wait_for_workers, timeout=timeout, check=check_scratch_in_use),
    ):
        yield
